import json
import random
import sys

from ctxlab.context import tokens
from tests.scripts import RECORDINGS


def strings(value):
    if isinstance(value, str):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from strings(child)


def test_the_fast_counter_agrees_with_tiktoken():
    chance, alphabet = random.Random(1), "aZ9 \t\n\r'._/=é价格🙂\u0301\u2028"
    records = [
        json.loads(line) for agent in ("codex", "claude") for line in RECORDINGS[agent].read_bytes().splitlines()
    ]
    texts = {*strings(records), "<|endoftext|>", *("".join(chance.choices(alphabet, k=200)) for _ in range(500))}
    texts = [text for text in texts if len(text) <= tokens.SLICE]
    encode = tokens.reference_encoding().encode_ordinary
    assert len(texts) > 2000
    assert [tokens.count_tokens(text) for text in texts] == [len(encode(text)) for text in texts]


def test_tiktoken_counts_where_the_fast_counter_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "toktok", None)
    assert tokens._counter.__wrapped__()("hello world") == 2
