"""pi's system prompt and tools, which each system message patches."""

from ctxlab.readers.content import content_block, mcp_server
from ctxlab.readers.events import Block
from ctxlab.readers.io.values import Record, compact, mapping, mappings, string

# By kind of block and name: the block, and the hash of its text, which outlasts the block's release.
System = dict[tuple[str, str], tuple[Block, int]]


def patched(system: System, message: Record, whole: bool = False) -> System:
    """A `whole` message replaces all before it. What it leaves unchanged keeps its block."""
    result = {} if whole else dict(system)
    known = {(kind, version): block for (kind, _), (block, version) in system.items()}

    def put(kind: str, name: str, text: str) -> None:
        server = mcp_server(name) if kind == "tool_definitions" else None
        result.pop((kind, name), None)
        if text:
            block = known.pop((kind, hash(text)), Block(kind, text, server=server))
            result[kind, name] = block, hash(text)

    text = content_block("system_prompt", message.get("content"), None).text
    put("system_prompt", f"content {hash(text)}", text)
    for name, section in mapping(message.get("sections")).items():
        put("system_prompt", name, string(section))
    for tool in mappings(message.get("toolsRemoved")):
        put("tool_definitions", string(tool.get("name")), "")
    for tool in mappings(message.get("toolsAdded")):
        put("tool_definitions", string(tool.get("name")), compact(tool))
    return result
