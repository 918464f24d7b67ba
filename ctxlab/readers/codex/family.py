"""The rollouts that belong with a Codex rollout: those that it goes on from, its parent's, and its subagents'."""

from pathlib import Path

from ctxlab.readers.agents import Source
from ctxlab.readers.codex.files import Header, children_in, folders_around, header, with_id

Lineage = dict[Header, Header | None]  # each file and its base, in the order of reading


def _base(file: Header) -> Header | None:
    named = (other for other in with_id(file.base, file.path) if other.rollout == file.base)
    return next((other for other in named if other.path != file.path), None)


def lineage(live: Header) -> Lineage:
    """The files of a thread up to this one, each after its base. A base that is missing or circular is None.

    A second rewind can go back past the first. No base then leads to the file between, but its calls were paid for.
    """
    earlier = {
        (other.started, other.base, other.cut): other  # one of each set of copies
        for other in (with_id(live.thread, live.path) if live.base else ())
        if other.thread == live.thread and other.base and other.order[:2] < live.order[:2]
    }
    found: Lineage = {}
    read = set()
    for last in (*earlier.values(), live):
        chain: Lineage = {}
        file: Header | None = last
        while file and (file.thread, file.order) not in read:
            read.add((file.thread, file.order))
            base = _base(file) if file.base else None
            chain[file] = None if base in chain or base == live else base
            file = chain[file]
        found |= reversed(chain.items())
    return found


def origin(file: Header) -> list[Path]:
    """The files of the thread whose records this one may repeat."""
    name = "" if file.base else file.forked_from or file.parent
    threads = [other for other in with_id(name, file.path) if other.thread == name != file.thread] if name else []
    return [other.path for other in lineage(threads[-1])] if threads else []


def subagents(live: Header) -> dict[str, Header]:
    """The newest file of each descendant, by thread id."""
    own = [file.path for file in lineage(live) if file.thread == live.thread] if live.thread else []
    folders = dict.fromkeys(folder for path in own for folder in folders_around(path, while_written=True))
    indexes = [children_in(folder) for folder in folders]
    found: dict[str, Header] = {}
    parents = [live.thread]
    for parent in parents:
        children = sorted((child for index in indexes for child in index.get(parent, ())), key=lambda c: c.order)
        newest = {child.thread: child for child in children if child.thread not in parents}
        parents += newest
        found |= newest
    return found


def companions(source: Source) -> list[Path]:
    """The files whose calls are this session's."""
    live = header(source.path.resolve())
    earlier = [file.path for file in lineage(live) if file.thread == live.thread and file.order < live.order]
    children = subagents(live).values()
    return earlier + [file.path for child in children for file in lineage(child) if file.thread == child.thread]


def borrowed(source: Source) -> list[Path]:
    """The files that this session's history comes from."""
    live = header(source.path.resolve())
    return [path for file in lineage(live) for path in (file.path, *origin(file)) if path != live.path]
