"""What put some tokens into the window, by a name that is the same in every session."""

from collections import Counter

from ctxlab.actions.paths import relative, resolve
from ctxlab.context.model import Item, Part
from ctxlab.readers.events import Block
from ctxlab.readers.registry import AGENTS
from ctxlab.readers.tools import plain_name

COMMANDS = {
    name for agent in AGENTS.values() for name, role in agent.toolset.roles.items() if role in ("shells", "polls")
}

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
FETCHERS = ("curl", "wget", "gh")


def shared_parts(block: Block, label: str) -> tuple[Part, ...]:
    """One for each thing that the log names in the block, and one for the rest."""
    sizes: Counter[tuple[str, str] | None] = Counter()
    for share in block.shares:
        name = relative(resolve(share.name), resolve(block.cwd)) if share.kind == "file" else share.name
        sizes[share.kind, name] += len(block.text) if share.characters is None else share.characters
    sizes[None] = len(block.text) - sizes.total()
    return tuple(Part(label, size, source=source) for source, size in sizes.items() if size > 0)


def source_of(item: Item, part: Part) -> Source:
    block = item.block
    if part.file is not None:
        return "file", part.file.name
    if block.server:
        return "server", block.server
    if part.source or item.program:
        return part.source or ("command", item.program)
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
    return "command" if item.action in ("run", "commit") and (tool in COMMANDS) else None
