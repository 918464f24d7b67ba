"""Which files each commit holds: follow git's index through the log, and check it against git's own count."""

import posixpath
from collections import defaultdict
from enum import IntEnum
from fnmatch import fnmatchcase

from ctxlab.actions.listings import STAGED, UNTRACKED, Named
from ctxlab.actions.paths import has_suffix, resolve
from ctxlab.actions.steps import Stage
from ctxlab.context.lines import File
from ctxlab.context.model import Call, CommitFile, CommitMade, Listed, Trace


class Evidence(IntEnum):
    """Weakest first. Below SWEPT, a file is taken only where git counts more files than the rest explain."""

    SAME_SUBJECT = 0
    EDITED = 1
    CHANGED = 2
    PERHAPS_A_FOLDER = 3
    SWEPT = 4
    NAMED = 5
    SWEPT_AND_LISTED = 6
    NAMED_AND_CHANGED = 7
    STAGED = 8
    SHOWN = 9


WORDS = dict.fromkeys((Evidence.EDITED, Evidence.CHANGED), "changed and not yet committed, so a guess")
WORDS |= dict.fromkeys((Evidence.PERHAPS_A_FOLDER, Evidence.NAMED, Evidence.NAMED_AND_CHANGED), "staged by name")
WORDS |= dict.fromkeys((Evidence.SWEPT, Evidence.SWEPT_AND_LISTED), "changed, and staged with its folder")
WORDS |= {Evidence.SAME_SUBJECT: "in an earlier commit with this subject"}
WORDS |= {Evidence.STAGED: "listed as staged", Evidence.SHOWN: "listed in the commit"}


class Names:
    """From git's names, which mostly start at the top of a repository that the log never names, to the session's."""

    def __init__(self, trace: Trace) -> None:
        self.workspace, self.tops = trace.workspace, dict[str, str]()
        self.by_name: dict[str, set[str]] = defaultdict(set)
        staged = (path for call in trace.calls for step in call.git if isinstance(step, Stage) for path in step.paths)
        for path in (*(file.path for file in self.workspace.files.values()), *map(self.absolute, staged)):
            self.by_name[posixpath.basename(path)].add(path)

    def absolute(self, path: str) -> str:
        return resolve(path, self.workspace.root)

    def path(self, name: str, cwd: str, from_top: bool = True) -> str | None:
        cwd, ending = self.absolute(cwd or "."), f"/{name.removeprefix('.../')}"
        alike = [path for path in self.by_name[posixpath.basename(name)] if f"/{path}".endswith(ending)]
        if name.startswith("..."):  # git has shortened it
            return max(alike, key=lambda path: (path.startswith(cwd), path), default=None)
        if not from_top or resolve(name, cwd) in alike:
            self.by_name[posixpath.basename(name)].add(resolve(name, cwd))
            return resolve(name, cwd)
        if above := [top for path in alike if f"{cwd}/".startswith(f"{(top := path.removesuffix(ending))}/")]:
            self.tops[cwd] = max(above, key=len)
        elif len(alike) == 1 and "/" in name:  # the agent stood elsewhere
            return alike[0]
        top = self.tops.get(cwd, cwd.partition(f"/{name.partition('/')[0]}/")[0] if "/" in name else cwd)
        self.by_name[posixpath.basename(name)].add(path := resolve(name, top))
        return path

    def located(self, listed: Listed) -> dict[str, Named]:
        """Each file, with `old_name` as a path too. The first pass may only learn where the top is."""
        for _ in range(2):
            paths = [self.path(one.name, listed.cwd, listed.what != "status") for one in listed.names]
        found: dict[str, Named] = {}
        for path, one in zip(paths, listed.names, strict=True):
            if path and not one.name.endswith("/") and (path not in found or one.state == STAGED):
                old = one.old_name and self.path(one.old_name, listed.cwd, listed.what != "status")
                found[path] = one._replace(old_name=old)
        return found


class Index:
    def __init__(self, trace: Trace) -> None:
        self.names, self.workspace = Names(trace), trace.workspace
        self.changed: dict[str, Evidence] = {}
        self.staged: dict[str, Evidence] = {}
        self.untracked: set[str] = set()
        self.created: set[str] = set()
        self.details: dict[str, Named] = {}
        self.last: list[CommitFile] = []
        self.by_subject: dict[str | None, list[CommitFile]] = {}

    def edited(self, file: File, how: str = "", creates: bool = False) -> None:
        path = file.path
        if how == "restore" or (how == "delete" and path in self.created and path not in self.staged):
            self.changed.pop(path, None)
        elif not file.scratch:
            self.created.update([path] if creates else [])
            self.changed[path] = self.changed.pop(path, Evidence.EDITED)

    def listed(self, listed: Listed) -> None:
        found = self.names.located(listed)
        if listed.whole and listed.what == "status":
            folders = tuple(self.names.absolute(resolve(n.name, listed.cwd)) + "/" for n in listed.names)
            here = f"{self.names.absolute(listed.cwd or '.')}/"
            self.changed = {
                path: sure
                for path, sure in self.changed.items()
                if path.startswith(folders) or not path.startswith(here)
            }
        if listed.whole and found and listed.what in ("status", "staged"):
            self.staged.clear()
        for path, one in found.items():
            self.changed[path] = Evidence.CHANGED
            self.details |= {path: one} if one.old_name else {}
            self.untracked.add(path) if one.state == UNTRACKED else self.untracked.discard(path)
            if one.state == STAGED or listed.what == "staged":
                self.staged[path] = Evidence.STAGED
                self.details[path] = one

    def stage(self, step: Stage) -> None:
        for spec in map(self.names.absolute, step.paths):
            within = [
                p
                for p in {*self.changed, *self.staged}
                if f"{p}/".startswith(f"{spec.rstrip('/')}/") or spec == "." or ("*" in spec and fnmatchcase(p, spec))
            ]
            for path in sorted(within):
                if step.how == "unstage":
                    self.staged.pop(path, None)
                elif path == spec:
                    self._raise(path, Evidence.NAMED_AND_CHANGED)
                elif step.how == "add" or path not in self.untracked:
                    listed = self.changed.get(path) == Evidence.CHANGED
                    self._raise(path, Evidence.SWEPT_AND_LISTED if listed else Evidence.SWEPT)
                if path in self.details:
                    self.details[path] = self.details[path]._replace(added=None, removed=None)
            if not within and step.how != "unstage" and "*" not in spec and not self._is_folder(spec):
                is_file = has_suffix(spec) or self.workspace.known(spec)
                self._raise(spec, Evidence.NAMED if is_file else Evidence.PERHAPS_A_FOLDER)

    def _is_folder(self, path: str) -> bool:
        known = (self.workspace.root, *(other for paths in self.names.by_name.values() for other in paths))
        return path in (".", "/", self.workspace.root) or any(other.startswith(f"{path}/") for other in known)

    def _raise(self, path: str, evidence: Evidence) -> None:
        self.staged[path] = max(self.staged.get(path, evidence), evidence)

    def _candidates(self, commit: CommitMade, shown: dict[str, Named]) -> dict[str, Evidence]:
        found = (self.changed if commit.of_index else {}) | self.staged
        # The agent may have edited files of no repository, or of another.
        tops = tuple(f"{top}/" for top in (self.workspace.root, commit.cwd, *self.names.tops.values()) if top) or ""
        found = {
            p: sure for p, sure in found.items() if p.startswith(tops) or sure not in (Evidence.EDITED, Evidence.SWEPT)
        }
        found = {one.file.path: Evidence.SAME_SUBJECT for one in self.by_subject.get(commit.subject, ())} | found
        if commit.amends:
            found |= {one.file.path: Evidence.STAGED for one in self.last}
        if commit.reports_new_files:
            found = {path: evidence for path, evidence in found.items() if path not in self.untracked}
        found |= dict.fromkeys(shown, Evidence.SHOWN)
        moved = {one.old_name for one in (self.details | shown).values()}
        return {
            path: evidence
            for path, evidence in found.items()
            if path in shown
            or not (
                path in moved
                or (evidence == Evidence.PERHAPS_A_FOLDER and any(p.startswith(f"{path}/") for p in found))
            )
        }

    def commit(self, commit: CommitMade) -> None:
        shown: dict[str, Named] = {}
        for listed in commit.listings:
            shown |= self.names.located(listed)
        found = self._candidates(commit, shown)
        ranked = sorted(found, key=found.__getitem__)[::-1]  # of equals, the last edited
        paths = [path for path in ranked if found[path] >= Evidence.SWEPT]
        if commit.totals:
            paths, others = ranked[: commit.totals.files_changed], ranked[commit.totals.files_changed :]
            commit.guessed = bool(paths and others) and found[paths[-1]] == found[others[0]]
        elif not paths:
            paths = [path for path in ranked if found[path] >= Evidence.EDITED]
        for path in paths:
            one = shown.get(path) or self.details.get(path) or Named(path)
            size = commit.totals[1:] if commit.totals and commit.totals.files_changed == 1 else (one.added, one.removed)
            old = self.workspace.named(one.old_name) if one.old_name else None
            commit.files.append(CommitFile(self.workspace.named(path), *size, WORDS[found[path]], old))
            for gone in (path, one.old_name or path):
                self.changed.pop(gone, None)
                self.untracked.discard(gone)
                self.created.discard(gone)
        self.by_subject |= {commit.subject: commit.files} if commit.subject else {}
        self.staged, self.details, self.last = {}, {}, commit.files


def _attach_listings(trace: Trace) -> None:
    """What a later `git show` or `git log` says of a commit."""
    commits: list[CommitMade] = []
    for event in (event for call in trace.calls for event in call.git):
        if isinstance(event, CommitMade):
            commits.append(event)
        elif isinstance(event, Listed) and event.what == "commit":
            meant = (c for c in reversed(commits) if not event.sha or (c.sha or "")[:7] == event.sha[:7])
            if commit := next(meant, None):
                commit.listings.append(event)
                commit.totals = commit.totals or event.totals


def find_commit_files(trace: Trace, delegated: list[tuple[Call, File]]) -> None:
    """Fills in `files` for each commit."""
    if not any(call.commits for call in trace.calls):
        return
    _attach_listings(trace)
    index, by_subagents = Index(trace), defaultdict(list)
    for call, file in delegated:
        by_subagents[call].append(file)
    for call in trace.calls:
        for file in by_subagents[call]:
            index.edited(file)
        for edit in call.edits:
            if edit.outcome != "failed":
                index.edited(edit.file, "restore" if edit.outcome == "reverted" else edit.how, edit.creates)
        for event in call.git:
            if isinstance(event, Stage):
                index.stage(event)
            elif isinstance(event, Listed) and event.what != "commit":
                index.listed(event)
            elif isinstance(event, CommitMade) and event in call.commits:
                index.commit(event)
