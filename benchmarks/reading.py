"""The first part of a cold history: our readers and the token counter, with no labels and no tables."""

from loky import ProcessPoolExecutor

from ctxlab.context.tokens import count_tokens
from ctxlab.readers import registry
from ctxlab.readers.agents import Source
from ctxlab.readers.events import Block, Event
from ctxlab.readers.log import Log, Thread


def tokens_in(source: Source) -> int:
    counts = []

    def listen(_: Thread, event: Event) -> None:
        if isinstance(event, Block):
            counts.append(count_tokens(event.text))
            event.release()

    registry.read(source, Log(source.path, listen))
    return sum(counts)


if __name__ == "__main__":
    from ctxlab.readers.discovery import find_sources

    with ProcessPoolExecutor() as pool:
        print(sum(pool.map(tokens_in, find_sources((), print))))
