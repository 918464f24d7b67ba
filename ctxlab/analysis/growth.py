"""How a window grew, and with what."""

import polars as pl

from ctxlab.tables.frames import Frames, per_session
from ctxlab.tables.labels import UNJUDGED


@per_session
def labelled_calls(s: Frames, thread: str = "main") -> pl.DataFrame:
    """Each `turn` call's labels. Reads in an episode with no edits were never judged, so are not shown as unrelated."""
    calls = s.calls.filter(thread=thread, kind="turn").select("call", "turn", "episode")
    rows = s.composition.join(calls, on="call").join(s.episodes.select("episode", "density"), on="episode")
    unjudged = (pl.col("label") == "unrelated") & pl.col("density").is_null()
    label = pl.when(unjudged).then(pl.lit(UNJUDGED)).otherwise("label")
    return rows.select("call", "turn", label.alias("label"), "tokens").sort("call", "label")
