"""The figures of "How dirty is your context window?" (Echo, yeahecho.com, 2026), for any sessions."""

import polars as pl

from ctxlab.analysis.totals import weighted
from ctxlab.tables.frames import Frames
from ctxlab.tables.projects import project_names

TARGET = 0.5
# Its own: one session's tokens and its largest turn shown, three turns' ratio, and all its author's dollars.
ARTICLE = {
    "input_share": 0.997,
    "input_cost_share": 1 - 167 / 1470,
    "largest_growth_tokens": 38_100,
    "strict_ratio": 0.015,
    "saved_share": 1 - 0.015 / TARGET,
}


def article_figures(s: Frames, by: str | None = "session_id") -> pl.DataFrame:
    """A row for each `session_id` or `project`, or with None one for all, with the columns of ARTICLE.

    `largest_growth_tokens` is the most that one turn after the first added to a session's window, and for a project
    the median of that. `saved_share` is the article's saving at 50% signal. A log with no usage is left out.
    """
    sessions = s.sessions.with_columns(project_names(s.sessions)).filter(~pl.col("lower_bound"))
    groups = sessions.select("session_id", group=by or pl.lit(0))

    def per_group(table: pl.DataFrame, **figures: pl.Expr) -> pl.DataFrame:
        return table.join(groups, on="session_id").group_by("group").agg(**figures)

    sent, cost = pl.sum("input_tokens"), pl.sum("cost_usd")
    turns = s.turns.filter(thread="main").drop_nulls("window_tokens")
    growth = turns.group_by("session_id").agg(growth=pl.col("window_tokens").sort_by("turn").diff().max().clip(0))
    rows = per_group(
        s.calls,
        sessions=pl.col("session_id").n_unique(),
        input_share=sent / (sent + pl.sum("output_tokens_estimated")),
        input_cost_share=pl.when(cost > 0).then(1 - pl.sum("output_usd") / cost),
    )
    for more in (
        per_group(growth, largest_growth_tokens=pl.median("growth").round().cast(pl.Int64)),
        per_group(s.episodes, strict_ratio=weighted("strict_ratio", "window_tokens")),
    ):
        rows = rows.join(more, on="group", how="left")
    saved = pl.when(pl.col("strict_ratio") > 0).then((1 - pl.col("strict_ratio") / TARGET).clip(0))
    rows = rows.with_columns(saved_share=saved).sort("group")
    return rows.rename({"group": by}) if by else rows.drop("group")
