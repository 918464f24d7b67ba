"""The verdict, from the command and in the status line."""

import json
import subprocess
import sys

import pytest

from ctxlab.advice.replay import costs
from ctxlab.advice.thresholds import Thresholds, keep
from ctxlab.cli import main
from ctxlab.live import verdict
from ctxlab.tables.prices import Rates
from tests.test_plan import long_claude

pytestmark = pytest.mark.usefixtures("home")


def test_the_verdict_charges_a_compaction_what_the_plan_does():
    usual = [costs.DEFAULTS[costs.COMPACTED, name][1] for name in ("summary_tokens", "left_tokens")]
    assert [*usual, costs.COMPACTION_TOKENS[1], costs.COMPACTION_CALLS[1]] == [
        *(verdict.SUMMARY_TOKENS, verdict.LEFT_TOKENS, verdict.READ_AGAIN_TOKENS, verdict.MORE_CALLS)
    ]


@pytest.mark.parametrize(("warm", "usd"), [(True, 0.2 + 0.1), (False, 2.1)])
def test_the_next_call_costs_what_the_cache_does_not_hold(warm, usd):
    rates = Rates(above_tokens=0, input=10, cache_read=1, cache_write=10, cache_write_1h=10, output=0)
    now = verdict.Moment(210_000, 200_000, 20_000, 0, 0, warm, "input", (rates,), 280_000)
    found = verdict.judged(now, Thresholds())
    assert (found["verdict"], found["call_usd"], found["warning"]) == ("compact", pytest.approx(usd), True)


@pytest.mark.parametrize(
    ("thresholds", "word", "said"),
    [
        ((200_000, None), "go_on", "go on"),
        ((50_000, None), "compact", "compact now"),
        ((50_000, 60_000), "restart", "start again"),
    ],
)
def test_the_command_and_the_line_follow_the_last_plan(tmp_path, capsys, thresholds, word, said):
    path = long_claude(calls=30).save(tmp_path)
    keep("claude", Thresholds(*thresholds))
    main(["status", str(path), "--json"])
    assert json.loads(capsys.readouterr().out)["verdict"] == word
    assert line(json.dumps({"transcript_path": str(path)})).stdout.startswith(said)


def line(given):
    command = [sys.executable, "-X", "importtime", "-m", "ctxlab", "status", "--line"]
    return subprocess.run(command, input=given, capture_output=True, encoding="utf-8", check=True)


def test_a_second_line_loads_no_large_library(tmp_path):
    given = json.dumps({"transcript_path": str(long_claude(calls=3).save(tmp_path))})
    first, second = line(given), line(given)
    assert first.stdout == second.stdout and "$" in second.stdout
    assert [name for name in ("polars", "pandas", "genai_prices") if name in second.stderr] == []


@pytest.mark.parametrize("given", ["", "[]", '{"transcript_path": "/no/such/file"}'])
def test_the_line_is_never_an_error(given):
    assert line(given).stdout.count("\n") == 1
