"""Follow commit commands to their end, which may show in a later poll or only in a later `git log`."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.actions import listings
from ctxlab.actions.commits import Made, announced, between_commits, logged_hashes, made_on_top, unannounced, unstaged
from ctxlab.actions.steps import Commit, Listing, Run, Stage, Step
from ctxlab.context.model import CommitMade, Item, Listed
from ctxlab.readers.events import CUT, Output


class Process(Struct, eq=False):
    """A task that has been issued. Its output may come in several results."""

    steps: list[Step]
    item: Item
    started: bool = False  # its edits are applied
    printed: bool = False
    committed: bool = False
    output: str = ""  # so far, if it may commit
    followed: int = 0  # how many of its steps have been put among its call's git events

    @property
    def sure_commits(self) -> list[Commit]:
        return [step for step in self.steps if isinstance(step, Commit) and step.sure]


def _listed(step: Listing, text: str, ends_well: bool) -> Iterator[Listed]:
    whole = step.whole and ends_well and CUT not in text
    if step.what == "status":
        names = listings.status(text, step.brief)
        yield Listed(step.what, step.cwd, names, whole and bool(names or "nothing to commit" in text))
    elif step.what == "commit":
        for sha, part in listings.by_commit(text):
            names = list(listings.diff(part, step.brief))
            yield Listed(step.what, step.cwd, names, whole, sha, listings.totals(part) if step.whole else None)
    else:
        yield Listed(step.what, step.cwd, list(listings.diff(text, step.brief)), whole)


def _reported(commit: CommitMade, step: Commit, text: str) -> CommitMade:
    """With what git printed under the commit's own line."""
    report = re.search(r"\A\n(?: (?:Author|Date|Committer): .*\n)*((?: \S.*\n?)+)", text)
    commit.of_index, commit.cwd = step.sure, step.cwd
    if report:
        commit.totals = listings.totals(report[1])
        commit.listings.append(Listed("commit", step.cwd, listings.summary(report[1])))
        commit.reports_new_files = commit.totals is not None and not step.quiet and CUT not in text
    return commit


def _events(process: Process, output: Output, made: list[CommitMade | None]) -> Iterator[Stage | Listed | CommitMade]:
    """In the order of the steps. Each listing is looked for between the commits that stand around it."""
    texts, steps = between_commits(output.text), process.steps
    kinds = {step.what for step in steps if isinstance(step, Listing)}
    refused = unstaged(texts[0])
    for step in steps[process.followed :]:
        if isinstance(step, Commit) and made and (step.sure or not process.sure_commits):
            texts = texts[1:] or texts
            yield from [_reported(commit, step, texts[0])] if (commit := made.pop(0)) else []
        elif isinstance(step, Commit) and output.running:
            break
        elif isinstance(step, Stage) and refused is not None:
            yield replace(step, paths=[p for p in step.paths if not any(f"/{name}/" in f"/{p}/" for name in refused)])
        elif isinstance(step, Listing):
            mixed = step.what == "staged" and "changed" in kinds  # nothing shows where one diff ends
            unsure = output.running or output.missing or output.failed or (len(texts) == 1 and process.committed)
            yield from _listed(replace(step, what="changed") if mixed else step, texts[0], not unsure)
        process.followed += 1
    for commit, text in zip(made, texts[1:] + [""] * len(made), strict=False):  # from a loop, or from a later poll
        yield from [_reported(commit, (process.sure_commits or [Commit(sure=False)])[-1], text)] if commit else []


class Commits:
    def __init__(self) -> None:
        self.unsettled: Process | None = None  # the last commit command whose end the log has not shown
        self.hashes: set[str] = set()
        self.unnamed: list[CommitMade] = []
        self.count = 0
        self.latest: str | None = None  # the last commit's hash
        self.refused: Process | None = None  # a commit command since then that found nothing left to commit

    def take(self, process: Process, output: Output, item: Item) -> bool:
        """Whether this output showed a new commit."""
        before, programs = self.count, {step.program for step in process.steps if isinstance(step, Run)}
        new: list[CommitMade | None] = []
        if item.issuer is not None and any(isinstance(step, Commit) for step in process.steps):
            sure = process.sure_commits
            process.output = process.output[-20_000:] + output.text
            made = announced(output.text)
            if output.missing:
                made = [Made(None, commit.subject) for commit in sure]
            elif not (made or process.committed or output.running):
                whole = replace(output, text=process.output)
                made = [m for commit in sure if (m := unannounced(commit, whole, "git status" in programs))]
            new = [self._record(commit, process, item, output.missing) for commit in made]
            if sure:
                self.unsettled = None if process.committed or output.exit_code is not None else process
            if sure and not process.committed and "nothing to commit" in output.text:
                self.refused = process
        elif self.refused and self.latest and item.issuer and "git log" in programs:
            # Someone else has just committed the agent's work.
            found = made_on_top(output.text, self.latest)
            item.issuer.git += filter(None, [self._record(found, self.refused, item, False) if found else None])
        if (self.unnamed or self.unsettled) and programs & {"git log", "git show"}:
            self._read_log(logged_hashes(output.text), item)
        if item.issuer is not None and (new or any(isinstance(step, Stage | Listing) for step in process.steps)):
            item.issuer.git += _events(process, output, new)
        return self.count > before

    def _read_log(self, logged: dict[str, str], item: Item) -> None:
        for unnamed in self.unnamed:
            if (sha := logged.get(unnamed.subject or "")) and sha[:7] not in self.hashes:
                unnamed.sha = sha
                self.hashes.add(sha[:7])
        self.unnamed = [commit for commit in self.unnamed[-20:] if commit.sha is None]
        if (process := self.unsettled) is not None:
            for commit in process.sure_commits:
                sha = logged.get(commit.subject or "")
                if sha and item.issuer and (made := self._record(Made(sha, commit.subject), process, item, False)):
                    item.issuer.git.append(made)
            self.unsettled = None if process.committed else process

    def _record(self, made: Made, process: Process, item: Item, doubted: bool) -> CommitMade | None:
        process.committed = True
        if item.issuer is None or (made.sha and made.sha[:7] in self.hashes):
            return None
        commit = CommitMade(made.sha, made.subject, process.item.block.time, item.block.time, item.block.line, doubted)
        commit.amends = any(step.amends for step in process.sure_commits[:1])
        item.issuer.commits.append(commit)
        self.count, self.latest, self.refused = self.count + 1, made.sha, None
        # An amended commit's hash is gone, so only the newest commit with a subject may be named by it.
        self.unnamed = [earlier for earlier in self.unnamed if earlier.subject != made.subject]
        if made.sha:
            self.hashes.add(made.sha[:7])
        else:
            self.unnamed.append(commit)
        return commit
