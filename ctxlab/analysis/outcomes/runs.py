"""One row for each run: its outcome, its size, and what filled its windows."""

import csv
import os
from pathlib import Path
from typing import Any

import polars as pl

from ctxlab.readers.io.files import open_text
from ctxlab.tables.frames import Frames
from ctxlab.tables.labels import NOISE

VERDICTS = dict.fromkeys(("true", "yes", "1", "1.0"), True) | dict.fromkeys(("false", "no", "0", "0.0"), False)
HEADER = "the first line must name the columns task and resolved, with no title row above it"
BY_PATCH = ("unrelated", "abandoned", "previous_episode")  # unknown where a run has no edits to judge them by
MEASURES = ("density", "density_high", *NOISE)


def _as_frame(outcomes: Any) -> tuple[pl.DataFrame, str]:
    if not isinstance(outcomes, str | os.PathLike):
        return outcomes if isinstance(outcomes, pl.DataFrame) else pl.from_pandas(outcomes), "the outcomes"
    import pandas as pd

    with open_text(path := Path(outcomes).expanduser()) as stream:
        try:
            frame = pd.read_csv(stream, sep=None, engine="python", dtype=str, keep_default_na=False, index_col=False)
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{path}: {HEADER}") from error
    return pl.from_pandas(frame), str(path)


def read_outcomes(outcomes: Any) -> pl.DataFrame:
    """From a CSV file or a frame. A row with no verdict is left out."""
    if outcomes is None:
        raise ValueError("the runs need their outcomes: a CSV file or a frame with the columns task and resolved")
    frame, name = _as_frame(outcomes)
    spelt = {column.strip().lower(): column for column in frame.columns}
    if not spelt.keys() >= {"task", "resolved"}:
        raise ValueError(f"{name}: {HEADER}; the columns are {frame.columns[:6]}")
    wanted = [column for column in ("task", "resolved", "repository", "session_id") if column in spelt]
    frame = frame.select(pl.col(spelt[c]).cast(pl.String).str.strip_chars().replace("", None).alias(c) for c in wanted)
    if empty := [column for column in ("task", "resolved") if not frame[column].count()]:
        raise ValueError(f"{name}: the column {empty[0]} has no values")
    frame = frame.select(column for column in frame if column.count())
    frame = frame.drop_nulls(["task", "resolved"]).with_columns(pl.col("resolved").str.to_lowercase())
    if odd := frame.filter(~pl.col("resolved").is_in(list(VERDICTS))).select("task", "resolved").rows():
        raise ValueError(f"{name}: resolved is {odd[0][1]!r} for {odd[0][0]}; it must be true, false, 1, 0 or empty")
    frame = frame.with_columns(pl.col("resolved").replace_strict(VERDICTS, return_dtype=pl.Boolean)).unique()
    keys = frame["session_id" if "session_id" in frame.columns else "task"]
    if (repeated := keys.filter(keys.is_duplicated()).sort()).len():
        raise ValueError(f"{name}: {repeated[0]} has several outcomes; give each run a row, with its session_id")
    return frame


def scored_runs(h: Frames, outcomes: Any) -> pl.DataFrame:
    """The runs that have an outcome. Each kind of noise is a share of the run's input."""
    verdicts = read_outcomes(outcomes)
    key = "session_id" if "session_id" in verdicts.columns else "task"
    runs = verdicts.join(h.sessions, on=key, suffix="_logged")
    if runs.is_empty():
        raise ValueError(f"none of the {h.sessions.height:,} runs has a {key} that the outcomes name")
    if (repeated := runs[key].filter(runs[key].is_duplicated()).sort()).len():
        raise ValueError(f"{repeated[0]} has several runs but one outcome; give each run a row, with its session_id")
    shares = h.composition.group_by("session_id").agg(
        (pl.col("tokens").filter(pl.col("label") == label).sum() / pl.col("tokens").sum()).alias(label)
        for label in NOISE
    )
    changed = h.files.filter(role="direct").group_by("session_id").agg(changed_files=pl.col("path").n_unique())
    runs = runs.join(shares, on="session_id").join(changed, on="session_id", how="left")
    return runs.select(
        *("session_id", "task", "resolved", "calls", "input_tokens", "cost_usd"),
        pl.coalesce("repository", pl.col("task").str.extract(r"^(.+__.+)-\d+$"), pl.lit("unknown")),
        pl.col("changed_files").fill_null(0),
        *(pl.when(pl.col("density").is_not_null()).then(name) if name in BY_PATCH else name for name in MEASURES),
    ).sort("task", "session_id")
