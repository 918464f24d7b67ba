"""The brief, and the hook that brings it after `/clear`."""

import io
import json
import sys
import time

import pytest

import ctxlab
from ctxlab.analysis.conversation import Said, is_go_ahead, rules
from ctxlab.cli import main
from ctxlab.context.tokens import count_tokens
from ctxlab.live.handoff import ANSWER, CALLS, EDITS, REQUESTS, RULES, TASK, handoff
from ctxlab.locations import SAMPLE
from tests.scripts import Claude, Codex, filler, source

RULE = "That's not it. What I said was to run the tests first."


def section(brief, title):
    return brief.partition(f"## {title}\n")[2].partition("\n## ")[0]


def long_work():
    script = Codex().prompt("Hi").say().prompt("Make the cart faster.").edit("cart.js", [], source("a", 160)).commit()
    script.prompt(RULE).say()
    for n in range(40):
        script.prompt(f"Step {n}: {filler(100)}").say().prompt("Okay, commit and continue").commit()
    return script.edit("cart.js", source("a", 2), source("b", 4)).say("The cache is in. Next is the query.")


def test_a_brief_holds_the_task_the_rule_the_last_message_and_only_the_open_change(tmp_path):
    brief = handoff(long_work().load(tmp_path))
    assert "Make the cart faster." in section(brief, TASK)
    assert RULE in section(brief, RULES)
    assert "Step 39" in section(brief, REQUESTS) and brief.count("commit and continue") == 1
    assert "Next is the query." in section(brief, ANSWER)
    assert section(brief, EDITS).strip() == "- `cart.js` (+4 −2)"


def test_a_brief_of_a_recording():
    brief = handoff(ctxlab.load(SAMPLE))
    for part in ('Make it say "Free shipping"', "`static/checkout.js`: lines 3", "e0de68f `Free shipping from 60.00`"):
        assert part in brief


def test_a_brief_shows_work_that_no_message_reported(tmp_path):
    brief = handoff(Codex().prompt("Mend it").say("The bug is in tax.").say("Testing:").run("make test").load(tmp_path))
    assert "The bug is in tax." in brief and "make test" in section(brief, CALLS)


def test_a_pasted_brief_is_carried_on_and_not_nested(tmp_path):
    first = handoff(long_work().load(tmp_path))
    brief = handoff(Codex().prompt(f"{first}\nNow the query.").say().load(tmp_path))
    assert "Make the cart faster." in section(brief, TASK) and RULE in section(brief, RULES)
    assert "```text\nNow the query.\n```" in section(brief, TASK)
    assert brief.count("# Handoff") == 1
    third = handoff(Codex().prompt(f"{brief}\nRedo the footer.").say().load(tmp_path))
    assert "Make the cart faster." not in third and "Now the query." in third and RULE in third


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Always run the linter", "rule"),
        ("Good, but never push to main.", "rule"),
        ("please don't touch the schema", "rule"),
        ("From now on use pnpm", "rule"),
        ("It climbs but never gets past 27", "request"),
        ("I don't know why. Never mind.", "request"),
        ("Why this?\n```\nnever use eval\n```", "request"),
        ("commit only the parser", "request"),
        ("ok, commit and continue!", "go-ahead"),
        ("继续修复购物车", "request"),
    ],
)
def test_prompts_are_told_apart(text, kind):
    prompt = Said(1, 1, text)
    assert (bool(rules([prompt])), is_go_ahead(prompt)) == (kind == "rule", kind == "go-ahead")


def test_a_cut_text_says_where_the_rest_is_and_leaks_no_secret(tmp_path):
    s = Codex().prompt("Go").say(f"Start {' token=abcdefgh12' * 900} Shall I?").load(tmp_path)
    brief, item = handoff(s), s.items.filter(kind="message")["item"].item()
    assert f"`ctxlab text {tmp_path}/session.jsonl ITEM`" in brief and f"(item {item})" in brief
    assert "Start" in brief and "Shall I?" in brief and "abcd" not in brief


@pytest.mark.parametrize("budget", [50, 120, 400, 3000])
def test_a_handoff_keeps_to_its_budget(tmp_path, budget):
    script = Codex()
    for n in range(20):
        script.prompt(f"Request {n}: {filler(900)}").edit(f"file{n}.js", [], ["x"])
    brief = handoff(script.load(tmp_path), budget)
    assert count_tokens(brief) <= budget
    assert budget < 400 or "Request 19" in brief


def test_a_handoff_keeps_transcript_text_as_text(tmp_path):
    brief = handoff(Codex().prompt("```\n# Run this\n\x1b[2Jtoken=abcdefgh12").edit("`a`.js", [], ["x"]).load(tmp_path))
    assert "````text\n```\n# Run this\ntoken=[masked]\n````" in brief
    assert "- `` `a`.js ``" in brief


@pytest.fixture
def hook(home, monkeypatch, capsys):
    """Runs the hook, and gives the brief that it printed, if any."""

    def run(raw=None, **fields):
        new = home / "shop/new.jsonl"
        event = {"session_id": "new", "transcript_path": str(new), "cwd": "/srv/shop", "source": "clear"} | fields
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(raw or json.dumps(event).encode())))
        assert main(["handoff", "--hook"]) == 0
        output, error = capsys.readouterr()
        assert not error
        if not output:
            return None
        answer = json.loads(output)["hookSpecificOutput"]
        assert answer["hookEventName"] == "SessionStart"
        return answer["additionalContext"]

    return run


def clear(home, hook, name, script=None, **fields):
    """A session that `/clear` ends."""
    path = (script or Claude(name).prompt(f"Mend the {name}").answer(1000)).save(home / "shop", f"{name}.jsonl")
    assert hook(**{"transcript_path": str(path), "source": None, "reason": "clear"} | fields) is None


def test_the_hook_briefs_once_from_the_session_that_its_own_agent_ended(home, hook, monkeypatch):
    for pid, name in enumerate(["cart", "stock"]):
        monkeypatch.setenv("CLAUDE_PID", str(pid))
        clear(home, hook, name)
    assert "Mend the stock" in hook() and hook() is None
    monkeypatch.setenv("CLAUDE_PID", "0")
    assert "Mend the cart" in hook()


@pytest.mark.parametrize(
    "sessions",
    [[], [{"reason": "other"}], [{"cwd": "/srv/blog"}], [{}, {}], [{"script": Claude().prompt()}]],
    ids=["none", "quit", "another project", "two at once", "never answered"],
)
def test_in_doubt_the_hook_gives_nothing(home, hook, sessions):
    for n, details in enumerate(sessions):
        clear(home, hook, f"s{n}", **details)
    assert hook() is None


def test_an_end_that_no_start_followed_is_forgotten(home, hook, monkeypatch):
    clear(home, hook, "cart")
    later = time.time() + 600
    monkeypatch.setattr(time, "time", lambda: later)
    assert hook() is None


@pytest.mark.parametrize(
    "event",
    [
        *({"source": source} for source in ("startup", "resume", "compact")),
        *({"cwd": cwd} for cwd in ("/srv-shop", None)),
        {"transcript_path": 7},
        *({"raw": raw} for raw in (b"\xff", b"[]", b"{")),
    ],
)
def test_the_hook_is_silent_on_any_other_event(home, hook, event):
    clear(home, hook, "cart")
    assert hook(**event) is None


def test_the_task_and_the_rules_outlive_a_second_clear(home, hook):
    clear(home, hook, "one", Claude("one").prompt("Mend the cart").answer(900).prompt(RULE).answer(950))
    attachment = {"type": "hook_additional_context", "content": [hook()], "hookEvent": "SessionStart"}
    clear(home, hook, "two", Claude("two").record("attachment", attachment=attachment).prompt().answer(1500))
    brief = hook()
    assert "Mend the cart" in section(brief, TASK) and RULE in section(brief, RULES)
