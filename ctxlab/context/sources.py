"""What put some tokens into the window, by a name that is the same in every session."""

from ctxlab.actions.paths import relative, resolve
from ctxlab.context.model import Item, Part
from ctxlab.readers.tools import POLLS, SHELLS, plain_name

Source = tuple[str | None, str | None]  # its kind, and its name
# The agent's own text, by kind of item.
AGENTS_OWN = {
    "system_prompt": "system prompt",
    "tool_definitions": "tool definitions",
    "instructions": "instruction files",
    "skills": "skill list",
    "hook": "hooks",
    "injected": "reminders",
    "unlogged": "not logged: system prompt and tools",
    "unlogged_history": "not logged: earlier history",
}
NAMED = {"instructions": "file", "skills": "skill", "hook": "hook"}
FETCHERS = ("curl", "wget", "gh")


def source_of(item: Item, part: Part) -> Source:
    block = item.block
    if part.file is not None:
        return "file", part.file.name
    if block.server:
        return "server", block.server
    if program := part.program or item.program:
        return "command", program
    if block.name and block.kind in NAMED:
        return NAMED[block.kind], relative(resolve(block.name), resolve(block.cwd))
    if block.tool:
        return "tool", block.tool
    return ("agent", AGENTS_OWN[block.kind]) if block.kind in AGENTS_OWN else (None, None)


def origin_of(item: Item) -> str | None:
    """Where an output came from, which decides what can be done about it."""
    block, tool = item.block, plain_name(item.block.tool or "")
    if block.kind != "tool_output":
        return None
    if block.server:
        return "server"
    if item.action == "search":
        return "web" if "web" in tool or "fetch" in tool or item.program.split(" ")[0] in FETCHERS else "search"
    return "command" if item.action in ("run", "commit") and (tool in SHELLS or tool in POLLS) else None
