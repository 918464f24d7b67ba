"""`plan --apply`, `setup` and their `--undo`: show each edit as a diff, ask, and keep what it takes to undo it."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ctxlab import wording as w
from ctxlab.advice import record
from ctxlab.advice.editing import Edit, Journal, changes_for, edit_of, reversal, text_of
from ctxlab.advice.plan import planned
from ctxlab.readers.agents import Agent, Change
from ctxlab.readers.references import command
from ctxlab.readers.registry import AGENTS
from ctxlab.readers.settings import parsed, value_at
from ctxlab.tables.frames import Frames

NOBODY = "Nothing was changed, since there is no terminal to ask at. Add --yes to agree to all of it."


class Editor:
    """Collects the edits that the user agrees to, one for each file, and writes none until all are settled."""

    def __init__(self, yes: bool) -> None:
        self.yes, self.edits = yes, dict[Path, Edit]()
        self.can_ask = sys.stdin.isatty()

    def text(self, path: Path) -> str | None:
        return self.edits[path].after if path in self.edits else text_of(path)

    def offer(self, title: str, edit: Edit) -> bool:
        if edit.after == edit.before:
            print(f"{title}: {edit.path} already says so.")
            return False
        print(w.printable(f"{title}\n{edit.diff()}\n"), flush=True)
        try:
            agreed = self.yes or (self.can_ask and input("Make this change? [y/N] ").strip().lower() in ("y", "yes"))
        except EOFError:
            agreed = False
        if agreed:
            earlier = self.edits.get(Path(edit.path))
            merged = earlier and replace(earlier, after=edit.after, changes=earlier.changes + edit.changes)
            self.edits[Path(edit.path)] = merged or edit
        return agreed

    def change(self, title: str, path: Path, changes: list[Change]) -> bool:
        return self.offer(title, edit_of(path, self.text(path), changes))

    def write(self) -> None:
        for edit in self.edits.values():
            edit.write()
            print(f"Changed {edit.path}.")
        if not self.edits:
            print("Nothing was changed." if self.yes or self.can_ask else NOBODY)


def _stronger_elsewhere(agent: Agent, file: Path) -> Iterator[str]:
    """What beats the user's own file, and is not ours to edit."""
    if os.environ.get(agent.trigger_variable):
        yield f"the variable {agent.trigger_variable} in your shell"
    for path in (Path.cwd() / name for name in agent.project_settings):
        if path.is_file() and path.resolve() != file.resolve():
            values = parsed(path, path.read_bytes())
            if any(value_at(values, key) is not None for key in agent.trigger_keys(values, None)):
                yield str(path)


def apply(h: Frames, yes: bool) -> None:
    files = {name: file() for name in h.sessions["agent"].unique() if (file := AGENTS[name].settings_file)}
    for path in files.values():
        text_of(path)  # a plan that could not read the settings may be wrong
    editor, taken, steps = Editor(yes), [], planned(h)[0]
    for step in steps:
        agent, lever = AGENTS[step.row["agent"]], step.lever
        if not lever.changes:
            print(f"{agent.title}: {lever.title}. This is a habit, with nothing to set. {lever.how}\n")
            continue
        path = files[agent.name]
        changes = changes_for(agent, lever, parsed(path, (editor.text(path) or "").encode()))
        for other in _stronger_elsewhere(agent, path) if lever.trigger else ():
            print(f"Note: {other} also sets where {agent.title} compacts, and wins. Take it out for this to work.")
        if editor.change(f"{agent.title}: {lever.title}. Risk: {lever.risk}", path, changes):
            taken.append(step)
    if taken:
        Journal("plan").add(list(editor.edits.values()), record.record(h, taken))
    editor.write() if steps else print("The plan has no step, so nothing was changed.")
    if taken:
        print("New sessions will use it. `ctxlab plan` will say if it worked; `ctxlab plan --undo` takes it back.")


def _hooks(agent: Agent, values: dict[str, Any]) -> list[Change]:
    words = ("handoff", "--hook", *(() if agent.name == "claude" else ("--agent", agent.name)))
    entry: dict[str, Any] = {"matcher": "clear"} if agent.names_cleared else {}
    entry["hooks"] = [{"type": "command", "command": command(*words, anywhere=True)}]
    keys = (("hooks", event) for event in ("SessionEnd", "SessionStart"))
    return [Change(key, entry, appends=True) for key in keys if "handoff --hook" not in str(value_at(values, key))]


def setup(yes: bool) -> None:
    editor, line = Editor(yes), command("status", "--line", anywhere=True)
    agents = [(agent, agent.settings_file()) for agent in AGENTS.values() if agent.settings_file and agent.has_hooks]
    if not (present := [pair for pair in agents if pair[1].parent.is_dir()]):
        raise ValueError(f"found no folder of settings: {w.listed([str(path.parent) for _, path in agents])}")
    for agent, path in present:
        values = parsed(path, (text_of(path) or "").encode())
        if agent.status_line and (theirs := value_at(values, agent.status_line)) is None:
            change = Change(agent.status_line, {"type": "command", "command": line})
            editor.change(f"{agent.title}: show the verdict in the status line", path, [change])
        elif agent.status_line and "status --line" not in str(theirs):
            print(f"{agent.title}: your own status line stays. To add the verdict, pass its input on to: {line}\n")
        editor.change(f"{agent.title}: bring a brief of the old session after /clear", path, _hooks(agent, values))
    if editor.edits:
        Journal("setup").add(list(editor.edits.values()), None)
    editor.write()


def undo(name: str, yes: bool) -> None:
    """The last run of that command."""
    if not (journal := Journal(name)).runs:
        print("There is nothing to undo.")
        return
    editor, (edits, recorded) = Editor(yes), journal.last()
    reversals = [edit for edit in map(reversal, edits) if edit.after != edit.before]
    agreed = [editor.offer("Take back ctxlab's changes", edit) for edit in reversals]
    editor.write()
    if all(agreed):
        journal.drop_last()
        if recorded:
            record.forget(recorded)
