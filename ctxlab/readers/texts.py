"""Get items' whole text back. The tables hold only previews, so this reads the transcript again."""

from collections.abc import Mapping

from ctxlab.readers import registry
from ctxlab.readers.agents import Source
from ctxlab.readers.events import Block, Event, Rewrite
from ctxlab.readers.log import Log, Thread

Key = tuple[str, int]  # thread and serial


def read_texts(source: Source, lengths: Mapping[Key, int | None]) -> dict[Key, tuple[str, int]]:
    """For each wanted block, its text up to that many characters, and its whole length."""
    texts: dict[Key, tuple[str, int]] = {}

    def listen(thread: Thread, event: Event) -> None:
        for block in event.blocks if isinstance(event, Rewrite) else [event] if isinstance(event, Block) else []:
            if (key := (thread.name, block.serial)) in lengths and key not in texts:
                texts[key] = block.text[: lengths[key]], len(block.text)
            block.release()

    registry.read(source, Log(source.path, listen))
    return texts
