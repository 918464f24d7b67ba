"""Follow commit commands to their end, which may show in a later poll or only in a later `git log`."""

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.actions.commits import Made, announced, logged_hashes, summarised_paths, unannounced
from ctxlab.actions.steps import Commit, Run, Step
from ctxlab.context.model import CommitMade, Item
from ctxlab.readers.events import Output


class Process(Struct, eq=False):
    """A task that has been issued. Its output may come in several results."""

    steps: list[Step]
    item: Item
    started: bool = False  # its edits are applied
    printed: bool = False
    committed: bool = False
    output: str = ""  # so far, if it may commit

    @property
    def sure_commits(self) -> list[Commit]:
        return [step for step in self.steps if isinstance(step, Commit) and step.sure]


class Commits:
    def __init__(self) -> None:
        self.unsettled: Process | None = None  # the last commit command whose end the log has not shown
        self.hashes: set[str] = set()
        self.unnamed: list[CommitMade] = []
        self.count = 0

    def take(self, process: Process, output: Output, item: Item) -> bool:
        """Whether this output showed a new commit."""
        before, programs = self.count, {step.program for step in process.steps if isinstance(step, Run)}
        if item.issuer is not None and any(isinstance(step, Commit) for step in process.steps):
            sure = process.sure_commits
            process.output = process.output[-20_000:] + output.text
            made = announced(output.text)
            if output.missing:
                made = [Made(None, commit.subject) for commit in sure]
            elif not (made or process.committed or output.running):
                whole = replace(output, text=process.output)
                made = [m for commit in sure if (m := unannounced(commit, whole, "git status" in programs))]
            for commit in made:
                self._record(commit, process, item, output.missing)
            item.issuer.staged += summarised_paths(output.text) if made else []
            if sure:
                self.unsettled = None if process.committed or output.exit_code is not None else process
        if (self.unnamed or self.unsettled) and programs & {"git log", "git show"}:
            self._read_log(logged_hashes(output.text), item)
        return self.count > before

    def _read_log(self, logged: dict[str, str], item: Item) -> None:
        for unnamed in self.unnamed:
            if (sha := logged.get(unnamed.subject or "")) and sha[:7] not in self.hashes:
                unnamed.sha = sha
                self.hashes.add(sha[:7])
        self.unnamed = [commit for commit in self.unnamed[-20:] if commit.sha is None]
        if (process := self.unsettled) is not None:
            for commit in process.sure_commits:
                if sha := logged.get(commit.subject or ""):
                    self._record(Made(sha, commit.subject), process, item, False)
            self.unsettled = None if process.committed else process

    def _record(self, made: Made, process: Process, item: Item, doubted: bool) -> None:
        process.committed = True
        if item.issuer is None or (made.sha and made.sha[:7] in self.hashes):
            return
        commit = CommitMade(made.sha, made.subject, process.item.block.time, item.block.time, item.block.line, doubted)
        commit.amends = any(step.amends for step in process.sure_commits[:1])
        item.issuer.commits.append(commit)
        self.count += 1
        # An amended commit's hash is gone, so only the newest commit with a subject may be named by it.
        self.unnamed = [earlier for earlier in self.unnamed if earlier.subject != made.subject]
        if made.sha:
            self.hashes.add(made.sha[:7])
        else:
            self.unnamed.append(commit)
