"""Get items' whole text back. The tables hold only previews, so this reads the transcript again."""

from collections.abc import Callable, Container

from ctxlab.context.secrets import Secrets
from ctxlab.readers import registry
from ctxlab.readers.agents import Source
from ctxlab.readers.events import Block, Event, Rewrite
from ctxlab.readers.log import Log, Thread

Key = tuple[str, int]  # thread and serial


def read_texts(source: Source, take: Callable[[Key, Block], None]) -> None:
    """Hand over each block once, in one pass, keeping none of its text."""
    seen: set[Key] = set()

    def listen(thread: Thread, event: Event) -> None:
        for block in event.blocks if isinstance(event, Rewrite) else [event] if isinstance(event, Block) else []:
            if (key := (thread.name, block.serial)) not in seen:
                seen.add(key)
                take(key, block)
            block.release()

    registry.read(source, Log(source.path, listen))


def masked_texts(source: Source, wanted: Container[Key], characters: int | None) -> dict[Key, str]:
    """A secret may first show after the text that repeats it, so every block is looked at."""
    secrets, texts = Secrets(), dict[Key, str]()

    def take(key: Key, block: Block) -> None:
        text = secrets.see(block, characters if key in wanted else 0)
        if key in wanted:
            texts[key] = text

    read_texts(source, take)
    return {key: text[:characters] for key, text in zip(texts, secrets.mask(list(texts.values())), strict=True)}
