"""The role of each file in each episode."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ctxlab.actions.paths import identity, is_instructions, resolve
from ctxlab.context.evidence import Case
from ctxlab.context.lines import File
from ctxlab.context.model import CommitMade, EditMade, Episode, Item, Part, Role, Trace
from ctxlab.context.names import Index
from ctxlab.context.verdicts import by_definitions, weigh

_ONE_COMMIT = re.compile(r"([0-9a-f]{7,40}):(.+)")


@dataclass(frozen=True)
class Overrides:
    supporting: Sequence[str] = ()
    unrelated: Sequence[str] = ()

    def role(self, file: File, episode: Episode) -> Role | None:
        """A glob for one commit beats those for all."""
        pairs = [*(("unrelated", glob) for glob in self.unrelated), *(("supporting", glob) for glob in self.supporting)]
        for role, glob in sorted(pairs, key=lambda pair: not _ONE_COMMIT.match(pair[1])):
            if matches(file, glob, episode.commits):
                return Role(role, "set by the user", f"matches {glob}")
        return None


def matches(file: File, glob: str, commits: list[CommitMade]) -> bool:
    """By its relative path, its absolute path or its name, as a shell or Windows spells them; or by a folder above."""
    if found := _ONE_COMMIT.match(glob):
        if not any(commit.sha and commit.sha[:7] == found[1][:7] for commit in commits):
            return False
        glob = found[2]
    glob = identity(resolve(str(Path(glob).expanduser()) if glob.startswith("~/") else glob))
    names = [file.name, identity(file.path), file.name.rpartition("/")[2]]
    globs = {glob, glob.replace("**/", ""), "*" if glob == "." else f"{glob}/*"}
    return any(name == glob or any(fnmatchcase(name, spelling) for spelling in globs) for name in names)


def _mark_reverted(edits: list[EditMade]) -> None:
    """A file's edits are reverted once they cancel out, or git restores it, or it is created and deleted."""
    standing: list[EditMade] = []
    net: Counter[str] = Counter()
    for edit in edits:
        if edit.outcome == "failed":
            continue
        standing.append(edit)
        if edit.change is not None and len(edits) > 1:
            net.update([line.text for line in edit.change.added])
            net.subtract([line.text for line in edit.change.removed])
        cancelled = len(standing) > 1 and not any(net.values()) and all(e.change is not None for e in standing)
        deleted = edit.how == "delete" and (edit.moved_to is None or edit.moved_to.scratch)
        if edit.how == "restore" or (deleted and standing[0].creates) or cancelled:
            for undone in standing:
                undone.outcome = "reverted"
            standing, net = [], Counter()


def _committed_files(episode: Episode) -> dict[File, str]:
    files = {}
    for commit in episode.commits:
        where = commit.sha[:7] if commit.sha else "the commit" if commit.changes is None else "the patch"
        for one in commit.files:
            size = "" if one.added is None else f"+{one.added} −{one.removed} "
            files[one.file] = f"{size}in {where}" + ("" if commit.changes else f": {one.evidence}")
            files |= {one.moved_from: f"moved to {one.file.name} in {where}"} if one.moved_from else {}
    return files


def _edits_by_file(episode: Episode) -> dict[File, list[EditMade]]:
    by_file: dict[File, list[EditMade]] = defaultdict(list)
    for edit in (edit for call in episode.calls for edit in call.edits if not edit.file.scratch):
        by_file[edit.file].append(edit)
    return by_file


def mark_reverted(trace: Trace) -> None:
    for episode in trace.episodes:
        for edits in _edits_by_file(episode).values():
            _mark_reverted(edits)


def _changed_files(episode: Episode, real: dict[File, str], committed_later: set[File] | None) -> None:
    for file, edits in _edits_by_file(episode).items():
        kept = [edit for edit in edits if edit.outcome == "kept"]
        if not kept:
            why = "edits reverted" if any(edit.outcome == "reverted" for edit in edits) else "edits failed"
            episode.roles[file] = Role("abandoned", why, why)
        elif committed_later is not None and not committed_later & {file, kept[-1].moved_to}:
            episode.roles[file] = Role("abandoned", "in no commit", "edited, but in none of the session's commits")
        else:
            added, removed = (sum(edit.size[side] or 0 for edit in kept) for side in (0, 1))
            episode.roles[file] = Role(
                "direct", "edited", f"its edits add up to +{added} −{removed}" if added or removed else "changed"
            )
    for file, evidence in real.items():
        episode.roles[file] = Role("direct", "in the commit", evidence)


def _read_files(trace: Trace, episode: Episode, items: list[Item], index: Index, overrides: Overrides) -> None:
    held: dict[File, list[Part]] = defaultdict(list)
    arrivals: dict[File, list[int]] = defaultdict(list)
    for item in items:
        for part in item.parts:
            if part.file is not None and (not part.file.scratch or part.by_read):
                held[part.file].append(part)
                if item.episode is episode:
                    arrivals[part.file].append(item.first)
    direct = {file: role for file, role in episode.roles.items() if role.role == "direct"}
    # A commit of work that was done elsewhere says nothing about this window.
    worked = any(file in held or role.reason != "in the commit" for file, role in episode.roles.items())
    worked = worked or any(not edit.file.scratch for call in episode.calls for edit in call.edits)
    worked = worked or any(file in direct for call in episode.calls for file in call.touched)
    direct = direct if worked else {}
    episode.judged = worked and not any(call.blind for call in episode.calls)
    case = (
        Case(trace, episode, index, held, arrivals, direct) if direct and held.keys() - episode.roles.keys() else None
    )
    for file in held:
        if file in direct:
            continue
        role = overrides.role(file, episode)
        if role is None and file not in episode.roles and (file in arrivals or (case and case.defined[file])):
            if is_instructions(file.name):
                role = Role("unrelated", "instructions", "an instruction file, which counts as overhead")
            elif case is None:
                role = Role("unrelated", "not judged", "no edits to judge by")
            elif file in arrivals:
                role = weigh(case.evidence(file))
            elif names := case.definitions(file):  # left by an earlier episode: the model was fitted to no such file
                role = by_definitions(names)
        if role is not None and (file in arrivals or (role.role == "supporting" and episode.judged)):
            episode.roles[file] = role


def assign_roles(trace: Trace, overrides: Overrides) -> None:
    real = [_committed_files(episode) for episode in trace.episodes]
    later: set[File] | None = set()
    for episode, files in zip(reversed(trace.episodes), reversed(real), strict=True):
        if later is not None and all(commit.is_complete for commit in episode.commits):
            later |= files.keys()
        else:
            later = None  # a commit whose files are not all known may hold anything
        _changed_files(episode, files, later if episode.commits else None)
    index = Index()
    brought: dict[Episode | None, list[Item]] = defaultdict(list)
    for item in trace.items:
        if any(part.file for part in item.parts):
            brought[item.episode].append(item)
    window = brought[None]
    for episode in trace.episodes:
        window = [item for item in window if item.last >= episode.calls[0].index] + brought[episode]
        index.keep(part for item in window for part in item.parts)
        _read_files(trace, episode, window, index, overrides)
