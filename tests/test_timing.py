"""The estimator of latency, on made-up calls whose true effect is known."""

import numpy as np
import polars as pl
import pytest

from ctxlab import analysis
from ctxlab.analysis.latency import fit, latency, quick_steps
from tests.scripts import Codex, source


def steps(seconds_per_100k, sessions, seed):
    """Fuller windows get longer answers, and fuller sessions a slower server: neither is the window's own effect."""
    random, frames = np.random.default_rng(seed), []
    for n in range(sessions):
        window = np.linspace(20_000, 200_000, 80) + 20_000 * n
        output = random.exponential(window / 500)
        uncached = random.exponential(3000, 80)
        seconds = n + 0.015 * output + uncached / 20_000 + seconds_per_100k * window / 1e5 + random.exponential(1, 80)
        columns = {"window": window, "uncached": uncached, "output": output, "earlier_output": np.roll(output, 1)}
        names = {"session_id": str(n), "thread": "main", "model": "m", "call": range(80), "turn": np.arange(80) // 4}
        frames.append(pl.DataFrame(columns | names | {"seconds": seconds}))
    return pl.concat(frames)


@pytest.mark.parametrize("sessions", [1, 30])
@pytest.mark.parametrize("planted", [0, 1.5])
def test_it_finds_a_planted_effect_and_none_where_there_are_only_confounders(planted, sessions):
    draws = [steps(planted, sessions, seed) for seed in range(20)]
    found = pl.concat(map(fit, draws)).filter(term="window")
    assert np.polyfit(draws[0]["window"] / 1e5, draws[0]["seconds"], 1)[0] > planted + 1.5  # the plain slope is fooled
    assert ((found["seconds_low"] < planted) & (found["seconds_high"] > planted)).sum() >= 16
    assert ((found["seconds_low"] > 0).sum() > 16) == bool(planted)


def test_only_calls_after_instant_tools_count_and_few_tell_nothing(tmp_path):
    lines = source("a", 20)
    log = (
        Codex()
        .prompt()
        .read("a.js", lines)
        .run("make test", "ok")
        .run("rg cart", "a.js")
        .run("curl https://example.org", "x")
    )
    s = log.edit("a.js", lines[:1], ["x"]).say().load(tmp_path)
    assert quick_steps(s)["call"].to_list() == [2, 4]
    assert latency(s).is_empty()
    assert analysis.savings(s, [0.5])["saved_hours"].is_null().to_list() == [False, True]
