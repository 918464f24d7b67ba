"""Message content that all agents write alike: text parts, images and tool arguments."""

import base64
import io
import struct
from typing import Any

from ctxlab.readers.events import Block
from ctxlab.readers.io.values import compact, mapping, mappings, string
from ctxlab.tables.models import image_tokens

IMAGE_TYPES = ("image", "input_image", "image_url")
HEADER_CHARACTERS = 400_000  # a JPEG states its size after its metadata


def _image_size(part: dict[str, Any]) -> tuple[int, int]:
    import imagesize

    url = part.get("image_url")
    data = string(mapping(part.get("source")).get("data") or part.get("data") or mapping(url).get("url") or url)
    encoded = data[data.find(",", 0, 100) + 1 :][:HEADER_CHARACTERS]
    try:
        width, height = imagesize.get(io.BytesIO(base64.b64decode(encoded[: len(encoded) // 4 * 4])))
    except (ValueError, struct.error):
        return 0, 0
    return int(width), int(height)


def content_block(kind: str, content: Any, model: str | None) -> Block:
    """A block from a string or a list of parts. A part that is neither text nor a measurable image makes it opaque."""
    if isinstance(content, str):
        return Block(kind, content)
    block, texts = Block(kind), []
    for part in mappings(content):
        if isinstance(part.get("text"), str):
            texts.append(part["text"])
        elif part.get("type") in IMAGE_TYPES and min(size := _image_size(part)) > 0:
            block.extra_tokens += image_tokens(*size, model)
        else:
            block.opaque = True
    block.text = "\n".join(texts)
    return block


def call_text(tool: str, arguments: Any) -> str:
    if not isinstance(arguments, dict):
        return f"{tool}\n{compact(arguments)}"
    return "\n".join([tool, *(f"{key}: {compact(value)}" for key, value in arguments.items())])


def mcp_server(tool: str) -> str | None:
    return (tool.split("__")[1] or None) if tool.startswith("mcp__") else None
