"""Each kind of finding fires on one session, and not on its near twin."""

import pytest

import ctxlab
from ctxlab.analysis import offenders
from ctxlab.analysis.findings import KINDS, findings
from ctxlab.notebook import replayed_findings
from tests.scripts import Claude, Codex, filler, source, text_of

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


def unused_server(bad):
    tools = [{"name": "mcp__tracker__find", "description": filler(3000), "input_schema": {}}]
    log = Claude().record("attachment", attachment={"type": "prompt_snapshot", "tools": tools}).prompt()
    return log.tool(4000, "Bash" if bad else "mcp__tracker__find", {}, "ok").answer(50, cache_read_input_tokens=4000)


def cached(share):
    log = Claude().prompt()
    for n in range(12):
        held = round(share * (20_000 + 100 * (n - 1))) if n else 0
        log.answer(20_000 + 100 * n - held, cache_read_input_tokens=held)
    return log


SESSIONS = {
    "no_cache": lambda bad: cached(0 if bad else 1),
    "cache_miss": lambda bad: (Codex(15_000).prompt().say().model("gpt-5.4") if bad else Codex().prompt()).say(times=2),
    "past_commit": past_commit,
    "wide_search": lambda bad: Codex().prompt().output(3500, "rg cart" if bad else "make").say(times=3),
    "large_page": lambda bad: Codex().prompt().output(6000 if bad else 2000, "curl https://example.org").say(times=3),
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
    "unused_server": unused_server,
    "rediscovery": rediscovery,
    "cache_expiry": lambda bad: (Codex(15_000).prompt().say().idle(25 * 60) if bad else Codex().prompt().say()).say(),
}


def test_every_kind_has_a_session():
    assert KINDS.keys() == SESSIONS.keys()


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


def test_a_look_before_an_edit_or_at_lines_that_it_wrote_is_no_waste(tmp_path):
    looked = Codex().prompt().read("a.js", A).say().read("a.js", A).output(10).edit("a.js", A[:1], ["x"])
    wrote = Codex().prompt().edit("a.js", [], A).say().read("a.js", A)
    for script in (looked, wrote):
        assert "reread" not in findings(script.say(times=3).load(tmp_path))["kind"]


def test_a_finding_names_a_lever_only_if_it_would_cut_it(tmp_path):
    def lever(script):
        return findings(script.say(times=3).load(tmp_path))["lever"].item()

    assert lever(Codex().prompt().output(6000, "git diff main")) == "limit_outputs"
    assert lever(Codex(15_000).prompt().say().idle(25 * 60).prompt()) == "new_session_after_pause"
    assert lever(Codex(40_000).prompt()) is None
    assert lever(Codex(15_000).model("gpt-5.4").prompt().say().idle(12).prompt()) is None


def test_offenders_are_grouped_across_sessions(tmp_path):
    for name, command in (("a", "cd app && go test ./cart"), ("b", "env CGO=0 go test -v ./...")):
        Codex(id=name).prompt(name).output(3000, command).read("a.js", A).read("a.js", A).say().save(
            tmp_path, f"{name}.jsonl"
        )
    found = offenders(ctxlab.load_history(tmp_path))
    assert sorted(found.select("kind", "name", "sessions").rows()) == [("command", "go test", 2), ("file", "a.js", 2)]


def test_a_page_names_no_lever_whose_replay_saves_nothing(tmp_path):
    """A window of a few thousand tokens never reaches any trigger."""
    s = past_commit(bad=True).load(tmp_path)
    assert dict(s.findings()["kind", "lever"].rows())["past_commit"] == "compact_at"
    assert dict(replayed_findings(s)["kind", "lever"].rows())["past_commit"] is None
    s = Codex().prompt().output(9000).say(times=40).load(tmp_path)
    assert replayed_findings(s)["lever"].to_list() == ["limit_outputs"]
