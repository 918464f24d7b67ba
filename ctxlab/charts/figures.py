"""Charts of shares, ratios and costs."""

import altair as alt
import polars as pl

from ctxlab.analysis.savings import ARTICLE, SOUNDER
from ctxlab.charts.theme import (
    BLUE,
    COLOURS,
    DOLLARS,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PERCENT,
    RED,
    TOKENS,
    Chart,
    chart,
    count_axis,
    palette,
    tooltips,
)

MOST_EPISODES = 60
MOST_POINTS = 3000
PARTS = {"cache read": "#8fc1ee", "cache write": BLUE, "fresh input": "#1f3d63", "output": ORANGE}
MEASURES = {"cost_usd": ("cost at list prices", DOLLARS, "$,.2f"), "input_tokens": ("input tokens", TOKENS, ",")}


def bars(frame: pl.DataFrame, name: str, value: str, title: str) -> Chart:
    """One bar for each row, in the frame's order. Labels keep their colours."""
    if frame.is_empty():
        return None
    axis, form = (PERCENT, ".1%") if frame[value].dtype.is_float() else (TOKENS, ",")
    base = chart(frame.select(name, value)).encode(
        x=alt.X(f"{value}:Q", title=title, axis=axis), y=alt.Y(f"{name}:N", sort=None, title=None)
    )
    colour = palette("label", COLOURS, frame, legend=None) if name == "label" else alt.ColorValue(BLUE)
    numbers = base.mark_text(align="left", dx=4, color=INK).encode(text=alt.Text(f"{value}:Q", format=form))
    return (base.mark_bar().encode(color=colour) + numbers).properties(width=560)


def bill(parts: pl.DataFrame) -> Chart:
    shares = parts.select("part", tokens="token_share", money="cost_share")
    rows = shares.unpivot(index="part", variable_name="by", value_name="share").drop_nulls()
    return (
        chart(rows.with_columns(order=pl.col("part").replace_strict({part: n for n, part in enumerate(PARTS)})))
        .mark_bar()
        .encode(
            x=alt.X("share:Q", title=None, axis=PERCENT, scale=alt.Scale(domain=[0, 1])),
            y=alt.Y("by:N", sort=None, title=None),
            color=palette("part", PARTS, rows),
            order=alt.Order("order:Q"),
            tooltip=tooltips("part:N", "by:N", alt.Tooltip("share:Q", format=".2%")),
        )
        .properties(height=alt.Step(42))
    )


def episode_signal(episodes: pl.DataFrame) -> Chart:
    """Both ratios for each episode, with whiskers from direct files only to every file read."""
    known = episodes.drop_nulls("density").tail(MOST_EPISODES)
    if known.is_empty():
        return None
    colours = {"strict ratio": ORANGE, "density": GREEN}
    rows = pl.concat(
        known.select("episode", figure=pl.lit(name), share=column, low=f"{column}_low", high=f"{column}_high")
        for name, column in zip(colours, ("strict_ratio", "density"), strict=True)
    )
    tooltip = tooltips(
        "episode:O",
        "figure:N",
        *(alt.Tooltip(f"{name}:Q", format=".1%") for name in ("share", "low", "high")),
    )
    base = chart(rows).encode(
        x=alt.X("episode:O", axis=alt.Axis(labelAngle=0, labelOverlap=True)),
        xOffset=alt.XOffset("figure:N", sort=list(colours)),
        tooltip=tooltip,
    )
    y = alt.Y("share:Q", title="share that was signal (estimated)", axis=PERCENT)
    whiskers = base.mark_rule(color=INK).encode(y=alt.Y("low:Q"), y2=alt.Y2("high:Q"))
    width = min(700, 90 * known.height)
    return (base.mark_bar().encode(y=y, color=palette("figure", colours, rows)) + whiskers).properties(width=width)


def shares_by_count(frame: pl.DataFrame, x: str, y: str, title: str) -> Chart:
    if frame.is_empty():
        return None
    rows = frame.select(x, y).tail(MOST_POINTS)
    return (
        chart(rows)
        .mark_line(point={"color": GREEN}, color=GREEN)
        .encode(
            x=alt.X(f"{x}:Q", scale=alt.Scale(zero=False, nice=False, padding=12), axis=count_axis(rows.height)),
            y=alt.Y(f"{y}:Q", title=title, axis=PERCENT),
            tooltip=tooltips(f"{x}:Q", alt.Tooltip(f"{y}:Q", format=".1%")),
        )
        .properties(height=180)
    )


def savings_curve(curve: pl.DataFrame, target: float) -> Chart:
    if curve.is_empty():
        return None
    tooltip = tooltips("way:N", alt.Tooltip("target:Q", format=".0%"), alt.Tooltip("saved_share:Q", format=".1%"))
    lines = (
        chart(curve.select("way", "target", "saved_share"))
        .mark_line(point=True)
        .encode(
            x=alt.X("target:Q", title="target share of signal", axis=PERCENT),
            y=alt.Y("saved_share:Q", title="input saved (estimated)", axis=PERCENT, scale=alt.Scale(domain=[0, 1])),
            color=palette("way", {ARTICLE: ORANGE, SOUNDER: GREEN}, curve),
            tooltip=tooltip,
        )
    )
    return lines + chart(pl.DataFrame({"target": [float(target)]})).mark_rule(strokeDash=[6, 4], color=INK).encode(
        x=alt.X("target:Q")
    )


def _measure(results: pl.DataFrame) -> str:
    return "input_tokens" if results["cost_usd"].has_nulls() else "cost_usd"


def cost_against_loss(results: pl.DataFrame) -> Chart:
    """Side by side, not as a scatter, in which the policies that change nothing would hide one another."""
    measure = _measure(results)
    title, axis, form = MEASURES[measure]
    recorded = pl.col(measure).filter(pl.col("policy") == "as_recorded").first()
    verdict = (
        pl.when(~pl.col("reachable"))
        .then(pl.lit("unreachable"))
        .when(pl.col(measure) == recorded)
        .then(pl.lit("as recorded"))
        .otherwise(pl.when(pl.col(measure) < recorded).then(pl.lit("less")).otherwise(pl.lit("more")))
    )
    rows = results.select("policy", measure, "signal_lost_tokens", verdict=verdict).sort(measure, maintain_order=True)
    tooltip = tooltips(
        "policy:N", alt.Tooltip(f"{measure}:Q", format=form), alt.Tooltip("signal_lost_tokens:Q", format=",")
    )
    colour = palette("verdict", {"less": GREEN, "as recorded": GREY, "more": RED, "unreachable": "#cfe0f2"}, rows)
    base = chart(rows).mark_bar().encode(color=colour, tooltip=tooltip)
    cost = base.encode(
        x=alt.X(f"{measure}:Q", title=f"{title} (estimated)", axis=axis), y=alt.Y("policy:N", sort=None, title=None)
    )
    if rows["signal_lost_tokens"].has_nulls():
        return cost.properties(width=560)
    lost = alt.X("signal_lost_tokens:Q", title="needed tokens lost, and read again", axis=TOKENS)
    return cost.properties(width=340) | base.encode(x=lost, y=alt.Y("policy:N", sort=None, axis=None)).properties(
        width=230
    )


def sweep(points: pl.DataFrame) -> Chart:
    if points.is_empty():
        return None
    measure = _measure(points)
    title, axis, form = MEASURES[measure]
    tooltip = tooltips(
        "threshold_tokens:Q", alt.Tooltip(f"{measure}:Q", format=form), "summaries:Q", "signal_lost_tokens:Q"
    )
    return (
        chart(points.select("threshold_tokens", measure, "summaries", "signal_lost_tokens"))
        .mark_line(point=True)
        .encode(
            x=alt.X("threshold_tokens:Q", title="summarise when the window passes", axis=TOKENS),
            y=alt.Y(f"{measure}:Q", title=f"{title} (estimated)", axis=axis),
            tooltip=tooltip,
        )
        .properties(height=200)
    )


def weekly(weeks: pl.DataFrame) -> Chart:
    rows = weeks.drop_nulls("week").select(pl.col("week").cast(pl.String), "sessions", "input_tokens", "density")
    if rows.is_empty():
        return None
    tooltip = tooltips(
        "week:O",
        "sessions:Q",
        alt.Tooltip("input_tokens:Q", format=","),
        alt.Tooltip("density:Q", format=".1%"),
    )
    x = alt.X("week:O", title="week beginning (those with any calls)", axis=alt.Axis(labelAngle=-45, labelOverlap=True))
    base = chart(rows).encode(x=x, tooltip=tooltip).properties(width=330, height=200)
    tokens = base.mark_bar().encode(y=alt.Y("input_tokens:Q", title="input tokens", axis=TOKENS))
    density = alt.Y("density:Q", title="density (estimated)", axis=PERCENT)
    return tokens | base.mark_line(point={"color": GREEN}, color=GREEN).encode(y=density)


def density_by_length(episodes: pl.DataFrame) -> Chart:
    rows = episodes.drop_nulls("density").select("calls", "density", "subject").tail(MOST_POINTS)
    if rows.is_empty():
        return None
    return (
        chart(rows)
        .mark_circle(color=GREEN, size=45, opacity=0.55)
        .encode(
            x=alt.X("calls:Q", title="calls in the episode", scale=alt.Scale(type="log")),
            y=alt.Y("density:Q", title="density (estimated)", axis=PERCENT),
            tooltip=tooltips("subject:N", "calls:Q", alt.Tooltip("density:Q", format=".1%")),
        )
    )
