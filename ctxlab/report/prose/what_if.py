"""Sentences on replays."""

import polars as pl

from ctxlab import wording as w
from ctxlab.analysis.advice import MIN_SAVING, Recommendation
from ctxlab.display.html import Html, caution, say
from ctxlab.session import Session


def calibration(s: Session, results: pl.DataFrame, limit: int) -> Html:
    modelled, logged = (
        results.filter(policy="as_recorded")["cost_usd"][0],
        s.calls.filter(thread="main")["cost_usd"].sum(),
    )
    assumed = "" if limit == s.threads["limit_tokens"][0] else "an assumed "
    check = (
        "The main thread is not wholly priced, so the policies are compared by tokens,"
        " which favours those that void the cache."
    )
    if modelled:
        check = (
            "With no policy,"
            f" the cache model gives {w.dollars(modelled)} against {w.dollars(float(logged))} from the log."
        )
    unchanged = results.filter(pl.col("input_tokens") == pl.col("input_tokens").first())["policy"][1:]
    idle = f"These change nothing in this session: {', '.join(unchanged)}." if len(unchanged) else None
    return say(check, f"Thresholds are shares of {assumed or 'the '}limit of {w.tokens(limit)} tokens.", idle)


def recommendation(best: Recommendation | None) -> Html:
    if best is None:
        return say(f"No policy that you could adopt saves {MIN_SAVING:.0%} or more here, so change nothing.")
    lost, what = best.row["signal_lost_tokens"], "cost" if best.measure == "cost_usd" else "input"
    loss = "What it would have lost is unknown."
    if lost is not None:
        loss = (
            f"That includes reading {w.tokens(lost)} needed tokens again."
            if lost
            else "It loses no line that an edit needed."
        )
    return caution(
        best.how,
        f"Replayed as {best.row['policy']},"
        f" this cuts the main thread's {what} by an estimated {w.percent(best.saved_share)}.",
        loss,
    )
