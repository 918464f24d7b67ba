"""A window explorer that needs no kernel: the items' intervals go into the page, and a script picks from them."""

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis.windows import WHAT, pick_call
from ctxlab.display.html import Html, say, view
from ctxlab.readers.references import command, naming
from ctxlab.tables.frames import FIRST_KIND, Frames, one_session
from ctxlab.tables.labels import COLOURS, NAMES

TEXT_BUDGET = 1_800_000  # characters for all items together
LONGEST_TEXT = 20_000
MOST_RUNS = 20_000


def _fair_length(lengths: list[int], budget: int) -> int:
    """The longest cut at which all the texts fit the budget."""
    for n, length in enumerate(sorted(lengths)):
        if length * (len(lengths) - n) > budget:
            return budget // (len(lengths) - n)
        budget -= length
    return LONGEST_TEXT


def explorer(s: Frames, call: int | None = None, text_budget: int = TEXT_BUDGET) -> Html:
    """Opens at `call`, by default the fullest. A very long session is shown only around it."""
    one_session(s, "explorer")
    call = pick_call(s, call)
    distance = pl.max_horizontal(pl.col("first_call") - call, call - pl.col("last_call"), 0)
    reach = s.labels.select(distance.sort().slice(MOST_RUNS, 1).first()).item()
    runs = s.labels if reach is None else s.labels.filter(distance < max(reach, 1))
    calls = s.calls if reach is None else s.calls.filter((pl.col("call") - call).abs() < max(reach, 1))
    items = s.items if reach is None else s.items.join(runs, on="item", how="semi", maintain_order="left")
    longest = min(LONGEST_TEXT, 40 * text_budget // max(items.height, 1))
    texts = dict.fromkeys(items["item"], "")
    if s.sources and not s.redacted:
        texts |= dict(s.texts(items, characters=longest + 1, masked=True).select("item", "text").iter_rows())
    cut = min(_fair_length(list(map(len, texts.values())), text_budget), longest)
    described = {}
    for item, *facts, what in items.select("item", "position", FIRST_KIND, "turn", "file", "line", WHAT).rows():
        described[item] = [
            *facts,
            w.excerpt(what, 100),
            w.printable(texts[item])[:cut],
            len(texts[item]) > cut,
        ]
    data = {
        "start": call,
        "redacted": s.redacted,
        "labels": {label: (NAMES[label], colour) for label, colour in COLOURS.items()},
        "command": next((command("text", *naming(source)) for source in s.sources.values() if not s.redacted), None),
        "calls": calls.select("call", "thread", "turn", "input_tokens", pl.col("usage") == "estimated").rows(),
        "runs": runs.group_by("item", "label", "first_call", "last_call", maintain_order=True)
        .agg(pl.sum("tokens"))
        .rows(),
        "items": described,
    }
    note = say(
        f"This session is too long for one page, so only calls {calls['call'][0]:,} to {calls['call'][-1]:,} are here."
    )
    return view("explorer", data) + (None if reach is None else note)
