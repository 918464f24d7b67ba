"""Get items' whole text back. The tables hold only previews, so this reads the transcript again."""

from collections.abc import Callable

from ctxlab.readers import registry
from ctxlab.readers.agents import Source
from ctxlab.readers.events import Block, Event, Rewrite
from ctxlab.readers.log import Log, Thread

Key = tuple[str, int]  # thread and serial


def read_texts(source: Source, take: Callable[[Key, str], None]) -> None:
    """Hand over each block's text once, in one pass, keeping none of it."""
    seen: set[Key] = set()

    def listen(thread: Thread, event: Event) -> None:
        for block in event.blocks if isinstance(event, Rewrite) else [event] if isinstance(event, Block) else []:
            if (key := (thread.name, block.serial)) not in seen:
                seen.add(key)
                take(key, block.text)
            block.release()

    registry.read(source, Log(source.path, listen))
