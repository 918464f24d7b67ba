"""The role of each file in each episode."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ctxlab.actions.paths import identity, is_instructions, resolve
from ctxlab.context.evidence import Case
from ctxlab.context.lines import File
from ctxlab.context.model import EditMade, Episode, Item, Part, Role, Trace
from ctxlab.context.names import Index
from ctxlab.context.verdicts import by_definitions, weigh


@dataclass(frozen=True)
class Overrides:
    supporting: Sequence[str] = ()
    unrelated: Sequence[str] = ()

    def role(self, file: File) -> Role | None:
        for role, globs in (("unrelated", self.unrelated), ("supporting", self.supporting)):
            for glob in globs:
                if matches(file, glob):
                    return Role(role, "set by the user", f"matches {glob}")
        return None


def matches(file: File, glob: str) -> bool:
    """By its relative path, its absolute path or its name, as a shell or Windows spells them; or by a folder above."""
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
        if edit.how == "restore" or (edit.how == "delete" and standing[0].creates) or cancelled:
            for undone in standing:
                undone.outcome = "reverted"
            standing, net = [], Counter()


def _real_files(trace: Trace, episode: Episode, prefix: str) -> dict[File, str]:
    """The files that the repository, or a submitted patch, shows the episode's commits to have changed."""
    files, workspace = {}, trace.workspace
    for commit in episode.commits:
        for change in commit.changes or ():
            path = "../" * prefix.count("/") + change.path
            alike = [f for f in workspace.files.values() if f"/{f.path}".endswith(f"/{change.path}")]
            if commit.sha is None and trace.thread.cwd:  # a submitted patch is made in the working directory
                alike = []
            file = workspace.known(path) or min(alike, key=lambda f: len(f.path), default=None) or workspace.file(path)
            file.name = file.name or change.path.removeprefix(prefix)
            files[file] = f"+{change.insertions} −{change.deletions} in {commit.sha[:7] if commit.sha else 'the patch'}"
    return files


def _changed_files(trace: Trace, episode: Episode, real: dict[File, str], committed_later: set[File] | None) -> None:
    by_file: dict[File, list[EditMade]] = defaultdict(list)
    for edit in (edit for call in episode.calls for edit in call.edits if not edit.file.scratch):
        by_file[edit.file].append(edit)
    for file, edits in by_file.items():
        _mark_reverted(edits)
        kept = [edit for edit in edits if edit.outcome == "kept"]
        if not kept:
            why = "edits reverted" if any(edit.outcome == "reverted" for edit in edits) else "edits failed"
            episode.roles[file] = Role("abandoned", why, why)
        elif committed_later is not None and file not in committed_later:
            episode.roles[file] = Role("abandoned", "in no commit", "edited, but in none of the session's commits")
        else:
            added, removed = (sum(edit.size[side] or 0 for edit in kept) for side in (0, 1))
            episode.roles[file] = Role("direct", "edited", f"+{added} −{removed}" if added or removed else "changed")
    for file, evidence in real.items():
        episode.roles[file] = Role("direct", "in the commit", evidence)
    if episode.commits and not real:
        for path in (path for call in episode.calls for path in call.staged):
            staged = trace.workspace.known(resolve(path))
            role = episode.roles.get(staged) if staged else None
            if staged is not None and staged.lines and (role is None or role.reason == "edits failed"):
                episode.roles[staged] = Role("direct", "staged by name", "named to git add or git commit")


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
    episode.judged = bool(episode.roles) and not any(call.blind for call in episode.calls)
    case = (
        Case(trace, episode, index, held, arrivals, direct) if direct and held.keys() - episode.roles.keys() else None
    )
    for file in held:
        if file in direct:
            continue
        role = overrides.role(file)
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


def assign_roles(trace: Trace, overrides: Overrides, prefix: str) -> None:
    """`prefix` is the working directory's place within the repository."""
    real = [_real_files(trace, episode, prefix) for episode in trace.episodes]
    later: set[File] | None = set()
    for episode, files in zip(reversed(trace.episodes), reversed(real), strict=True):
        if later is not None and all(commit.changes is not None for commit in episode.commits):
            later |= files.keys()
        else:
            later = None  # a commit that the repository lacks may hold anything
        _changed_files(trace, episode, files, later if episode.commits else None)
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
