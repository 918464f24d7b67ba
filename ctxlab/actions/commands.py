"""From a tool call's intents to the steps that it took."""

import re
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from ctxlab.actions.bash import interpret_escapes, parse_bash
from ctxlab.actions.disclosures import disclosure
from ctxlab.actions.git import git_steps, shown_files
from ctxlab.actions.javascript import tool_calls
from ctxlab.actions.patches import parse_patch
from ctxlab.actions.paths import is_windows, resolve
from ctxlab.actions.powershell import CMDLET, parse_powershell
from ctxlab.actions.reads import is_literal, operands, parse_reads
from ctxlab.actions.steps import UNKNOWN, Command, Commit, Disclosure, Echo, Edit, Pipeline, Read, Run, Step
from ctxlab.readers.codex.tools import TOOLS as SCRIPT_TOOLS
from ctxlab.readers.events import Intent, Other, Patch, Poll, Purpose, ReadFile, Replace, Script, Shell, WriteFile

MAX_SCRIPT = 2**20  # a longer one is not parsed, and counts as one unknown command
SEARCHES = {"rg", "grep", "egrep", "fgrep", "ag", "ack", "find", "fd", "ls", "tree", "wc", "ast-grep", "findstr"}
PRINTERS = {"cat", "sed", "nl", "head", "tail", "awk"}
SILENT = {
    "mkdir",
    "touch",
    "export",
    "set",
    "true",
    ":",
    "sleep",
    "chmod",
    "source",
    ".",
    "unset",
    "test",
    "exit",
    "ln",
}
WRAPPERS = {"sudo", "time", "command", "env", "nohup", "rtk", "exec", "builtin", "timeout", "noglob"}
SHELLS = {"bash", "sh", "zsh", "dash", "pwsh", "powershell"}
_SCRIPT_WRITES = re.compile(r"write_text\(|open\([^\n]*['\"][wa]['\"]|writeFileSync\(")
_SCRIPT_PATH = re.compile(r"""(?:Path\(|open\(|FileSync\(|\b(?:p|f|fn|path|file) *= *)['"]([\w./-]+\.\w{1,8})['"]""")
_SUBCOMMAND = re.compile(
    r"(gh|go|npm|pnpm|yarn|bun|cargo|make|just|mise|docker|uv|poetry|bundle|npx|kubectl|dotnet)( run| exec)?"
    r" [a-z][\w:-]*(?![^ ])"
)
_FETCHES = re.compile(r"(curl|wget) .*https?://|gh (api|search|(pr|issue|repo|release) (view|list))\b")
_SENDS_OR_LOCAL = re.compile(
    r" (-X ?(?!GET)\w|-[dF] |-f \w+=|--(data|form|field))|//(localhost|127\.|0\.0\.0\.0|\[::1)"
)


class Task(Struct):
    """One command, read, edit or poll within a tool call. Each has an output of its own."""

    title: str
    steps: list[Step]
    polls: str | None = None
    disclosures: list[Disclosure] = []
    misread: bool = False  # a read or an edit in which no file was found


def _unwrapped(command: Command) -> Command:
    words = command.words
    while len(words) > 1 and words[0] in WRAPPERS:
        words = words[1:]
        while words and re.match(r"-|\w+=|\d+[smh]?$", words[0]):
            words = words[1:]
    if words[:2] == ["mise", "exec"] and "--" in words:
        words = words[words.index("--") + 1 :]
    program = re.split(r"[/\\]", words[0])[-1].removesuffix(".exe") if words else UNKNOWN
    return replace(command, words=[program, *words[1:]])


def _echoed(command: Command) -> str | None:
    program, words = command.words[0], command.words[1:]
    if program == "echo":
        text = " ".join(word for word in words if word not in ("-e", "-n"))
        return (interpret_escapes(text) if "-e" in words else text) + "\n"
    if program == "printf" and words and words[0].count("%") == words[0].count("%s") == len(words) - 1:
        return interpret_escapes(words[0]) % tuple(words[1:])
    return command.stdin if command.words == ["cat"] else None


def _edits(commands: list[Command], cwd: str) -> list[Edit]:
    """The files that a pipeline changes by means other than git."""
    edits, content = [], _echoed(commands[0])
    known = content is not None and UNKNOWN not in content and len(commands) <= 1 + (commands[-1].words[0] == "tee")
    for command in commands:
        program, words = command.words[0], command.words[1:]
        written = operands(words) if program == "tee" else []
        written = [command.stdout] if command.stdout and not written else written
        if known:
            how = "append" if command.appends or "-a" in words else "write"
            edits += [Edit(path, how, new=content or "") for path in written]  # type: ignore[arg-type]
        elif commands[0].words[0] in PRINTERS | {"echo", "printf", "jq"} or commands[0].words[0] == UNKNOWN:
            edits += [Edit(path, "unknown") for path in written]
        if program in ("apply_patch", "applypatch"):
            edits += parse_patch(command.stdin or " ".join(words), "")
        elif program in ("sed", "perl") and any(re.match(r"-[0-9a-zE]*i|--in-place", word) for word in words):
            scripts = tuple(word for word in words if re.fullmatch(r"-\w*e", word))
            edits += [Edit(path, "unknown") for path in list(filter(None, operands(words, scripts)))[not scripts :]]
        elif program == "rm":
            edits += [Edit(path, "delete") for path in operands(words)]
        elif program in ("mv", "cp") and len(paths := operands(words)) == 2 and "." in paths[1].rpartition("/")[2]:
            edits += [Edit(paths[0], "delete", new=resolve(paths[1], cwd))] if program == "mv" else []
            edits.append(Edit(paths[1], "unknown"))
        elif program == "mv" and (paths := operands(words)) and is_literal(paths[-1]):
            edits += [Edit(path, "move", new=resolve(paths[-1], cwd)) for path in paths[:-1]]
        elif program.startswith(("python", "node")) and _SCRIPT_WRITES.search(code := command.stdin or " ".join(words)):
            edits += [Edit(path, "unknown") for path in dict.fromkeys(_SCRIPT_PATH.findall(code))]
    edits = [edit for edit in edits if is_literal(edit.path) and not edit.path.startswith("/dev/")]
    for edit in edits:
        edit.path, edit.by_shell = resolve(edit.path, cwd), True
    return edits


def _program(words: list[str]) -> str:
    """As "pytest", "go test" or "npm run lint": without its folder, its options and its operands."""
    if words[0].startswith("python") and words[1:2] == ["-m"] and words[2:]:
        words = words[2:]
    found = _SUBCOMMAND.match(" ".join(words[:3]))
    return found[0] if found else words[0] if re.fullmatch(r"[\w.+-]{1,60}", words[0]) else ""


def _lookup(words: list[str]) -> Purpose | None:
    """What a command that only fetches a page is for. An issue is taken to be the task."""
    if words[:3] == ["gh", "issue", "view"]:
        return "ask"
    line = " ".join(words)
    return "search" if _FETCHES.match(line) and not _SENDS_OR_LOCAL.search(line) else None


def _pipeline_steps(pipeline: Pipeline, commands: list[Command], cwd: str) -> list[Step]:
    first, printing = commands[0], commands[-1].stdout is None
    program = first.words[0]
    shown = shown_files(first, cwd) if program == "git" and printing else []
    if shown and (reads := parse_reads([Command(["cat", *shown]), *commands[1:]], cwd)):
        return [replace(step, revision=True) if isinstance(step, Read) else step for step in reads]
    if (at := next((n for n, command in enumerate(commands) if command.words[0] == "git"), None)) is not None:
        git = commands[at]
        git.stdin = git.stdin or (_echoed(first) if at else None)
        steps = git_steps(git, cwd, hidden=not printing or at < len(commands) - 1)
        for step in steps:
            if isinstance(step, Commit):
                step.decides_exit = step.decides_exit and pipeline.guards_rest
        return steps
    if edits := _edits(commands, cwd):
        return [*edits, Run("run", program)] if program.startswith(("python", "node", "apply")) else [*edits]
    if not printing or program in SILENT or program in ("rm", "mv", "cp"):
        return []
    if reads := parse_reads(commands, cwd):
        return reads
    if len(commands) == 1 and (text := _echoed(first)) is not None:
        return [Echo(text.removesuffix("\n").split("\n"))]
    if program in SEARCHES or program in PRINTERS:  # a printer here filters, or prints files that it does not name
        return [Run("search", program)]
    if purpose := _lookup(first.words):
        return [Run(purpose, _program(first.words))]
    return [
        *[Commit(sure=False)] * any("commit" in word for word in first.words[:4]),
        Run("run", _program(first.words)),
    ]


@lru_cache(maxsize=256)
def shell_steps(script: str, cwd: str, powershell: bool) -> tuple[Step | Disclosure, ...]:
    if len(script) > MAX_SCRIPT:
        return (Run(),)
    steps: list[Step | Disclosure] = []
    earlier: list[str] = []
    for pipeline in parse_powershell(script) if powershell else parse_bash(script):
        commands = [_unwrapped(command) for command in pipeline.commands]
        program, *words = commands[0].words
        if program in ("cd", "pushd"):
            earlier += [cwd] * (program == "pushd")
            cwd = resolve((operands(words) or ["~"])[0], cwd)
        elif program == "popd":
            cwd = earlier.pop() if earlier else cwd
        elif program in SHELLS and len(words) > 1 and re.fullmatch(r"-\w*c|-command", words[-2].lower()):
            steps += shell_steps(words[-1], cwd, program in ("pwsh", "powershell"))
        elif found := disclosure(commands, cwd):
            own = _pipeline_steps(pipeline, commands, cwd)
            steps += [found, *(replace(s, discloses=found.prints) if isinstance(s, Run) else s for s in own)]
        else:
            steps += _pipeline_steps(pipeline, commands, cwd)
    return tuple(_named(step) if isinstance(step, Read) and UNKNOWN in step.path else step for step in steps)


def _named(read: Read) -> Step:
    """A file in a folder that only the shell knew keeps the known end of its path, if there is one."""
    ending = read.path.rpartition(UNKNOWN)[2].partition("/")[2]
    return replace(read, path=f"…/{ending}") if ending else Run("search")


def _shell_task(intent: Shell, cwd: str, tool: str | None) -> Task:
    cwd = resolve(intent.cwd, cwd) if intent.cwd and UNKNOWN not in intent.cwd else cwd
    wrapped = re.match(r"'?\S*\b(ba|z|pw|power)sh(ell)?(\.exe)?\b", intent.command) or intent.command[:1] == "'"
    powershell = not wrapped and tool != "Bash" and (is_windows(cwd) or bool(CMDLET.search(intent.command)))
    try:
        steps = list(shell_steps(intent.command, cwd, powershell))
    except RecursionError:
        steps = [Run()]
    disclosures = [step for step in steps if isinstance(step, Disclosure)]
    title = intent.command.replace(UNKNOWN, "…")
    return Task(title, [step for step in steps if not isinstance(step, Disclosure)], disclosures=disclosures)


@lru_cache(maxsize=16)  # each call is asked for twice: for its effects, and for its secrets
def tasks_of(intents: tuple[Intent, ...], cwd: str, tool: str | None) -> list[Task]:
    tasks = []
    for intent in intents:
        match intent:
            case Shell():
                tasks.append(_shell_task(intent, cwd, tool))
            case Script(source):
                try:
                    calls = tool_calls(source) if len(source) <= MAX_SCRIPT else []
                except RecursionError:
                    calls = []
                tasks += [
                    task
                    for name, argument in calls
                    for task in tasks_of(SCRIPT_TOOLS.intents(name, argument), cwd, name)
                ]
            case Poll(handle):
                tasks.append(Task("", [], handle))
            case ReadFile(path, start, limit):
                read = Read(resolve(path, cwd), start if start > 0 else None, limit, to_end=False)
                tasks.append(Task("", [read]))
            case Replace(path, old, new, everywhere):
                edit = Edit(resolve(path, cwd), "replace" if old else "write", old=old, new=new, everywhere=everywhere)
                tasks.append(Task("", [edit]))
            case WriteFile(path, content):
                edit = Edit(resolve(path, cwd), "unknown" if content is None else "write", new=content or "")
                tasks.append(Task("", [edit]))
            case Patch(text, folder):
                edits = parse_patch(text, resolve(folder, cwd) if folder else cwd)
                tasks.append(Task("", [*edits], misread=not edits))
            case Other(purpose):
                tasks.append(Task("", [Run(purpose)], misread=intent.misread))
    return tasks
