"""Apply each tool call's steps, once its output is in, to what is known of the files."""

import re
import zlib
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from msgspec.structs import replace

from ctxlab.actions.commands import Task, tasks_of
from ctxlab.actions.paths import SAVED_TO, has_suffix, is_spilled_output, relative, resolve
from ctxlab.actions.repository import Repository
from ctxlab.actions.splitting import Piece, split_output
from ctxlab.actions.steps import Commit, Echo, Edit, Read, Run, Stage, Step
from ctxlab.context.committing import Commits, Process
from ctxlab.context.friction import Failures
from ctxlab.context.lines import Change, File, Line, split_lines, text_of
from ctxlab.context.model import EditMade, Item, Part, Trace, wholly
from ctxlab.context.searches import Seen
from ctxlab.context.tokens import count_tokens
from ctxlab.context.traces import stack_trace
from ctxlab.readers.events import CUT, Output, ReadFile
from ctxlab.readers.outputs import numbered_output

PURPOSE_LABELS = {
    "search": "search",
    "run": "diagnostic",
    "plan": "narration",
    "delegate": "narration",
    "instructions": "overhead",
    "ask": "task",
}
TITLE_LENGTH = 300
REPEATED_FRAMES = 3
SNIPPET_LINES = 3
REMARK_LINES = 6  # a shorter answer to a read may only say that the file is empty or unchanged
_PATCH_FAILED = re.compile(r"verification failed|Failed to (find|apply)|Invalid (patch|context)", re.IGNORECASE)
_LINE_COUNT = re.compile(r"^ *(\d{1,9}) (\S+)$", re.MULTILINE)


def action_of(steps: list[Step]) -> str:
    steps = [Run() if isinstance(step, Read) and is_spilled_output(step.path) else step for step in steps]
    kinds = {type(step) for step in steps if not isinstance(step, Commit) or step.sure}
    for kind, name in ((Commit, "commit"), (Edit, "edit"), (Read, "read")):
        if kind in kinds:
            return name
    purposes = {step.purpose for step in steps if isinstance(step, Run)}
    return purposes.pop() if len(purposes) == 1 else "run"


def _last_program(steps: Sequence[Step]) -> str:
    return next((step.program for step in reversed(steps) if isinstance(step, Run) and step.program), "")


def _printer_of(piece: Piece, steps: Sequence[Step], pieces: list[Piece]) -> str:
    """Where nothing parts the output of `build && test`, the last is taken to have printed it. Git's is recognised."""
    if not isinstance(step := piece.step, Run):
        return ""
    later = dropwhile(lambda other: other is not step, steps)
    silent = takewhile(lambda other: other is step or all(p.step is not other for p in pieces), later)
    alike = [s for s in silent if isinstance(s, Run) and s.purpose == step.purpose and not s.program.startswith("git ")]
    return _last_program([step, *alike])


def _joined(outputs: list[Output]) -> Output:
    text = "".join(o.text if o.text.endswith("\n") or not o.text else f"{o.text}\n" for o in outputs)
    running = next((output.running for output in outputs if output.running), None)
    return replace(outputs[-1], text=text, running=running, total_lines=None)


class Effects:
    def __init__(self, trace: Trace, repository: Repository | None) -> None:
        self.trace, self.workspace, self.repository = trace, trace.workspace, repository
        self.issued: dict[str | None, tuple[Item, list[Task]]] = {}
        self.running: dict[str, Process] = {}
        self.commits = Commits()
        self.saved: dict[str, str] = {}  # the commands whose output went to a file, by its name
        self.uncommitted: dict[File, list[Line]] = {}
        self.outputs: dict[tuple[str, int], Item] = {}
        self.failures, self.seen = Failures(trace), Seen()

    @property
    def now(self) -> int:
        return len(self.trace.calls) - 1

    def issue(self, item: Item) -> None:
        block = item.block
        tasks = tasks_of(block.intents, block.cwd, block.tool)
        steps = [step for task in tasks for step in task.steps]
        steps = [step for step in steps if not isinstance(step, Edit) or self._targets(step)]
        named = (
            [step.path] if isinstance(step, Read) else self._targets(step) if isinstance(step, Edit) else []
            for step in steps
        )
        paths = [path for some in named for path in some if not is_spilled_output(path)]
        if (call := item.issuer) is not None:
            call.touched += map(self.workspace.file, paths)
            call.searches |= any(isinstance(step, Run) and step.purpose == "search" for step in steps)
        polled = [self.running[task.polls].item.title for task in tasks if task.polls in self.running]
        names = ", ".join(dict.fromkeys(relative(path, self.workspace.root) for path in paths))
        if not names and (saved := next((step.path for step in steps if isinstance(step, Read)), None)):
            name = saved.rpartition("/")[2]
            names = f"saved output of {self.saved.get(name, name)}"
        title = "; ".join(task.title for task in tasks if task.title) or "; ".join(polled) or names
        # An MCP tool's arguments say little without its name, which is the preview's first line.
        title = title or (item.preview if block.server else item.preview.partition("\n")[2])
        item.title = " ".join(title[:TITLE_LENGTH].strip().replace("\n", "; ").split())
        item.action = action_of(steps)
        item.program = _last_program(
            [*steps, *(s for t in tasks if t.polls in self.running for s in self.running[t.polls].steps)]
        )
        self.issued[block.call_id] = item, tasks
        self.failures.issue(item, "\n".join(task.title for task in tasks))

    def complete(self, item: Item) -> None:
        block = item.block
        issuer, tasks = self.issued.pop(block.call_id, (item, []))
        item.title, item.action, item.issuer = issuer.title, issuer.action, issuer.issuer
        item.program = issuer.program
        block.tool, block.server, block.call_id = issuer.block.tool, issuer.block.server, issuer.block.call_id
        if saved := SAVED_TO.search(block.text, 0, 600):
            # Printing a saved output can save it again.
            first = next((title for name, title in self.saved.items() if name in issuer.title), issuer.title)
            self.saved[saved[1]] = first or issuer.block.tool or saved[1]
        processes = [self._process(task, issuer) for task in tasks] or [Process([], issuer)]
        outputs = list(block.outputs) or [Output()]
        item.cut = any(CUT in output.text for output in outputs)
        if len(outputs) != len(processes) and len(processes) > 1:  # a script need not print one thing for each
            printing = [process for process in processes if not all(isinstance(s, Edit) for s in process.steps)]
            printed = [output for output in outputs if output.text != "{}"]
            if len(printing) == len(printed) and not outputs[-1].failed:
                outputs = [printed.pop(0) if process in printing else Output() for process in processes]
            else:
                processes = [Process([step for process in processes for step in process.steps], issuer)]
        if len(outputs) != len(processes):
            outputs = [_joined(outputs)]
        for process, output in zip(processes, outputs, strict=True):
            self._settle(process, output, item)
        self.failures.complete(processes[0].item, item, outputs)
        if self._is_barren(tasks, item, outputs):
            self.trace.thread.log.barren[block.tool or "attachment"] += 1
        if len(item.parts) > 1:
            for part in item.parts:
                part.weight = part.weight or count_tokens(text_of(part.lines)) + len(part.lines)
        if not item.parts:
            failed = item.action == "edit" and any(output.failed for output in outputs)
            default = "narration" if item.action == "edit" else PURPOSE_LABELS.get(item.action or "", "diagnostic")
            item.parts = wholly("abandoned" if failed else default)
        if item.action in ("search", "run"):
            self._compare(item, outputs)

    @staticmethod
    def _is_barren(tasks: list[Task], result: Item, outputs: list[Output]) -> bool:
        """A read or an edit that worked, and of which the reader made nothing. A shell's output may be anything."""
        if any(output.failed or output.missing or output.exit_code for output in outputs):
            return False
        reads = [s for task in tasks if not task.title for s in task.steps if isinstance(s, Read)]
        long = result.block.text.count("\n") > REMARK_LINES and not (result.block.opaque or result.block.extra_tokens)
        unread = long and any(not is_spilled_output(s.path) for s in reads) and not any(p.lines for p in result.parts)
        return unread or any(task.misread for task in tasks)

    def _process(self, task: Task, item: Item) -> Process:
        if task.polls is None:
            return Process(task.steps, item)
        return self.running.get(task.polls) or self.commits.unsettled or Process([Commit(sure=False), Run()], item)

    def _compare(self, item: Item, outputs: list[Output]) -> None:
        text = "".join(output.text for output in outputs)
        item.trace_lines, frames = stack_trace(text) if item.action == "run" else (0, 0)
        if text.strip():
            key = ("", frames) if item.trace_lines >= REPEATED_FRAMES else (item.title, zlib.crc32(text.encode()))
            item.same_as, self.outputs[key] = self.outputs.get(key), item

    def _settle(self, process: Process, output: Output, item: Item) -> None:
        steps = process.steps
        if output.running:
            self.running[output.running] = process
        printing = [step for step in steps if isinstance(step, Read | Echo | Run)]
        if output.missing:
            pieces = [piece for step in printing if isinstance(step, Read) for piece in self._supplied(step, item)]
        elif process.printed or output.failed or (output.exit_code and len(steps) == 1 and output.text.count("\n") < 4):
            rest = next((step for step in reversed(printing) if isinstance(step, Run)), Run())
            pieces = [Piece(rest, [output.text])] if printing and output.text else []
        else:
            pieces = split_output(printing, output.text, output.total_lines, self.workspace) if printing else []
        process.printed = process.printed or bool(output.text.strip())
        for step in [] if process.started else steps:
            if isinstance(step, Edit):
                self._edit(step, process, output)
            elif isinstance(step, Read):
                for piece in pieces:
                    if piece.step is step:
                        self._deliver(piece, output, item)
                pieces = [piece for piece in pieces if piece.step is not step]
        if steps and not (printing or output.failed) and isinstance(last := steps[-1], Edit) and not last.by_shell:
            self._show_snippet(last, output, item)
        for piece in pieces:
            self._deliver(piece, output, item, _printer_of(piece, printing, pieces))
        process.started = True
        if self.commits.take(process, output, item):
            self.uncommitted.clear()

    def _supplied(self, step: Read, item: Item) -> list[Piece]:
        """The lines of a read that the log does not hold, from the edits so far or else from the repository."""
        if is_spilled_output(step.path):
            return []
        file = self.workspace.file(step.path)
        if file.length is None and self.repository and (text := self.repository.file(file.path, item.block.time)):
            file.read(1, split_lines(text), True, self.now)
        if file.length is None or None in file.slots:
            if item.issuer:
                item.issuer.blind = True
            return []
        lines = [line.text for line in file.slots if line][(step.start or 1) - 1 :][: step.most]
        item.raw_tokens += count_tokens("\n".join(lines))
        item.guessed, item.block.opaque = True, False
        return [Piece(step, lines, step.start or 1, guessed=True, whole=False)] if lines else []

    def _deliver(self, piece: Piece, output: Output, item: Item, program: str = "") -> None:
        step = piece.step
        if isinstance(step, Echo):
            return
        if isinstance(step, Read) and not is_spilled_output(step.path):
            file = self.workspace.file(step.path)
            short = step.to_end and (step.most is None or len(piece.lines) < step.most) and not output.running
            at_end = piece.whole and not piece.guessed and (output.at_end or short)
            lines, start = file.read(
                None if step.revision else output.start or piece.start,
                piece.lines,
                at_end and not step.revision,
                self.now,
            )
            unasked = item.block.kind == "notice" and any(isinstance(i, ReadFile) for i in item.block.intents)
            item.hold(Part("unrelated", 0, file, lines, not unasked, start, piece.guessed))
            return
        text = "\n".join(piece.lines)
        label = PURPOSE_LABELS[step.purpose] if isinstance(step, Run) else "diagnostic"
        weight = item.raw_tokens if len(text) + 1 >= len(output.text) else count_tokens(text)
        item.hold(Part(label, weight, source=("command", program) if program else None))
        if label == "search" and not output.failed:
            self.seen.compare(item, text, self.trace.items, self.now)
        if isinstance(step, Run) and step.program == "wc":
            for length, name in _LINE_COUNT.findall(text):
                if file_known := self.workspace.known(resolve(name, item.block.cwd)):
                    file_known.length = file_known.length or int(length)

    def _targets(self, step: Edit) -> list[str]:
        """The files that an edit changes. A shell's path may be a folder, a branch or a build product."""
        if not (step.tracked or step.how in ("restore", "move") or (step.how == "delete" and step.by_shell)):
            return [step.path]
        path, file = resolve(step.path, self.workspace.root), self.workspace.known(step.path)
        if step.how == "restore":
            return [f.path for f in self.uncommitted if f"{f.path}/".startswith(f"{path}/")]
        # Without git, only a file of which the session has seen lines is taken to be no build product.
        if (file and file.lines) or (step.tracked and has_suffix(path)):
            sources = [path]
        else:
            known = self.uncommitted if step.how == "delete" else self.workspace.files.values()
            sources = [f.path for f in known if f.path.startswith(f"{path}/") and (f.lines or f in self.uncommitted)]
        if step.how != "move":
            return sources
        into = sources == [path] and not has_suffix(step.new) and has_suffix(path)
        moved = f"{step.new}/{path.rpartition('/')[2]}" if into else step.new
        return sources + [moved + source.removeprefix(path) for source in sources]

    def _show_snippet(self, step: Edit, output: Output, item: Item) -> None:
        """Some edit tools answer with the numbered lines around the change."""
        if (snippet := numbered_output(output.text)).text.count("\n") >= SNIPPET_LINES:
            file = self.workspace.file(step.path)
            item.hold(
                Part("narration", 0, file, file.read(snippet.start, split_lines(snippet.text), False, self.now)[0])
            )

    def _edit(self, step: Edit, process: Process, output: Output) -> None:
        call, alone = process.item.issuer, all(isinstance(other, Edit | Stage) for other in process.steps)
        failed = output.failed or bool(output.exit_code and alone) or (step.how == "patch" and _failed_patch(output))
        files = [] if failed and step.by_shell else [self.workspace.file(path) for path in self._targets(step)]
        half = len(files) // 2
        moves = dict(zip(files[:half], files[half:], strict=False)) if step.how == "move" else {}
        # A file that is moved over another was only a draft of it.
        if step.how == "delete" and step.new and not (target := self.workspace.file(step.new)).lines:
            moves = dict.fromkeys(files, target)
        for file in files:
            change = None if failed else self._change(step, file)
            if failed and not step.by_shell:
                process.item.hold(Part("abandoned", 1))
            elif change and change.shown:
                process.item.hold(
                    Part("narration", sum(len(line.key) + 4 for line in change.shown), file, change.shown),
                )
            if not failed and step.how != "restore":
                self.uncommitted.setdefault(file, []).extend(change.added if change else ())
            if call is not None and not (failed and step.by_shell):
                creates = step.creates or (
                    step.how == "write" and bool(change and len(change.added) == len(file.lines))
                )
                size = (len(change.added), len(change.removed)) if change else (None, None)
                outcome = "failed" if failed else "kept"
                written = file.numbers(change.added) if change else None
                made = EditMade(process.item, file, step.how, change, creates, outcome, size, written, moves.get(file))
                call.edits.append(made)

    def _change(self, step: Edit, file: File) -> Change | None:
        if step.how == "patch":
            return file.patch(step.hunks, self.now)
        if step.how == "replace":
            return file.replace(step.old, step.new, step.everywhere, self.now)
        if step.how in ("write", "append"):
            return (file.write if step.how == "write" else file.append)(step.new, self.now)
        gone = {"delete": file.lines, "restore": self.uncommitted.get(file, [])}.get(step.how, [])
        file.forget(gone, self.now)
        return None


def _failed_patch(output: Output) -> bool:
    return bool(_PATCH_FAILED.search(output.text[:300]))
