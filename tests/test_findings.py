"""Each kind of finding fires on one session, and not on its near twin."""

import pytest

from ctxlab.analysis.review import CHECKS, findings
from tests.scripts import Codex, filler, source, text_of

A = source("a", 400)


def trace(frames, name="f"):
    return "Traceback (most recent call last):\n" + text_of(
        f'  File "{name}{n}.py", line {n}, in go\n    go()' for n in range(frames)
    )


def past_commit(bad):
    script = Codex().prompt().read("a.js", A).edit("a.js", A[:1], ["x"])
    return (script.commit().say().prompt() if bad else script.say().prompt()).say(times=30)


def reverted_work(bad):
    script = Codex().prompt().edit("a.js", A[:1], A[1:200])
    return (script.edit("a.js", A[1:200], A[:1]) if bad else script.edit("a.js", A[1:200], ["y"])).say(times=3)


def rediscovery(bad):
    return Codex().prompt().read("a.js", A).say().compact().read("a.js" if bad else "b.js", A).say(times=3)


SESSIONS = {
    "past_commit": past_commit,
    "wide_search": lambda bad: Codex().prompt().output(3500, "rg cart" if bad else "make").say(times=3),
    "oversized_output": lambda bad: Codex().prompt().output(6000 if bad else 3000).say(times=3),
    "stack_traces": lambda bad: (
        Codex().prompt().run("pytest", trace(20), 1).run("pytest", trace(20, "f" if bad else "g"), 1).say(times=12)
    ),
    "reread": lambda bad: (
        Codex().prompt().read("a.js", A, 1, 200).read("a.js", A, *((1, 200) if bad else (201, 400))).say(times=3)
    ),
    "reverted_work": reverted_work,
    "long_prompt": lambda bad: Codex().prompt(filler(4000 if bad else 500)).say(times=3),
    "heavy_overhead": lambda bad: Codex(40_000 if bad else 15_000).prompt().say(times=3),
    "rediscovery": rediscovery,
    "cache_expiry": lambda bad: Codex(15_000).prompt().say().idle(25 * 60 if bad else 1).prompt().say(),
}


def test_every_kind_has_a_session():
    assert [check.__name__ for check in CHECKS] == list(SESSIONS)


@pytest.mark.parametrize("kind", SESSIONS)
def test_it_fires(tmp_path, kind):
    (finding,) = SESSIONS[kind](True).load(tmp_path).summary()["findings"]
    assert finding["kind"] == kind
    assert finding["usd"] > 0 and finding["turn"] >= 1


@pytest.mark.parametrize("kind", SESSIONS)
def test_it_does_not_fire_on_a_clean_session(tmp_path, kind):
    assert SESSIONS[kind](False).load(tmp_path).summary()["findings"] == []


def test_one_long_trace_is_enough(tmp_path):
    assert findings(Codex().prompt().run("pytest", trace(90), 1).say(times=3).load(tmp_path))["kind"].to_list() == [
        "stack_traces"
    ]


@pytest.mark.parametrize(("model", "measure"), [("gpt-5.5", "usd"), ("local-model", "tokens")])
def test_at_most_five_ranked_by_dollars_or_else_tokens(tmp_path, model, measure):
    script = (
        Codex(40_000)
        .model(model)
        .prompt(filler(4000))
        .output(6000, "rg x")
        .output(9000)
        .read("a.js", A)
        .read("a.js", A)
    )
    s = script.idle(25 * 60).say(times=5).load(tmp_path)
    assert findings(s, most=10).height == 6
    assert findings(s)[measure].to_list() == sorted(findings(s, most=10)[measure], reverse=True)[:5]
