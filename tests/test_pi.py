"""pi's system messages, edits to the context, calls outside the window, subagents and archives."""

import pytest

import ctxlab
from ctxlab.tables.prices import Service
from tests.scripts import assert_adds_up, filler, main, write_lines
from tests.test_claude import inputs, read


class Pi:
    """Entries are numbered from 1, and chained to the last unless `parentId` says otherwise."""

    def __init__(self, session="session-1", start=0):
        self.records, self.start = [{"type": "session", "version": 3, "id": session, "cwd": "/srv/shop"}], start

    def entry(self, kind, **fields):
        n = len(self.records)
        links = {"id": str(n), "parentId": str(n - 1) if n > 1 else None, "timestamp": 1_780_000_000 + self.start + n}
        self.records.append({"type": kind} | links | fields)
        return self

    def message(self, role, content="", **fields):
        return self.entry("message", message={"role": role, "content": content} | fields)

    def turn(self, tokens, prompt="Go on.", usd=0, **fields):
        usage = {"input": tokens, "output": 2, "cost": {"total": usd}}
        fields |= {"model": "claude-sonnet-4-5", "provider": "anthropic", "usage": usage}
        return self.message("user", prompt).message("assistant", [{"type": "text", "text": "Done."}], **fields)

    def save(self, folder, name="session.jsonl"):
        return write_lines(folder / name, self.records)

    def load(self, folder):
        return ctxlab.load(self.save(folder))


def previews(s, call, kind):
    return sorted(s.window(call=call).filter(kind=kind)["preview"])


def test_system_messages_patch_the_prompt_and_a_compaction_replaces_it(tmp_path):
    script = Pi().message("system", sections={"a": "A", "b": "B"}, toolsAdded=[{"name": "read"}]).turn(100)
    script.message("system", sections={"a": None, "c": "C"}, toolsRemoved=[{"name": "read"}]).turn(110)
    script.entry("compaction", summary="So far.", firstKeptEntryId="7", systemMessage={"content": "D"})
    s = script.turn(100).load(tmp_path)
    assert [previews(s, call, "system_prompt") for call in (1, 2, 3)] == [["A", "B"], ["B", "C"], ["D"]]
    assert [len(previews(s, call, "tool_definitions")) for call in (1, 2, 3)] == [1, 0, 0]
    assert_adds_up(s)


@pytest.mark.parametrize(
    ("replacement", "left"),
    [(None, []), ("Cut.", ["Cut."]), ({"content": [{"type": "text", "text": "Cut."}]}, ["Cut."])],
)
def test_an_edit_holds_on_its_branch_only(tmp_path, replacement, left):
    script = Pi().turn(1100, "Long" + filler(1000)).entry("context_edit", targetId="1", replacement=replacement)
    script.turn(110, "Next.").turn(1110, "Again.")
    script.records[6]["parentId"] = "2"
    s = script.load(tmp_path)
    assert previews(s, 2, "prompt") == [*left, "Next."]
    assert [text[:4] for text in previews(s, 3, "prompt")] == ["Agai", "Long"]
    assert s.summary()["turns"] == 3


def test_calls_outside_the_window_are_paid_once_and_leave_it_alone(tmp_path):
    script = Pi().turn(1000).entry("usage", model="other", usage={"cacheRead": 900})
    script.message("toolResult", "ok", usage={"input": 300}).entry("branch_summary", usage={"input": 400})
    script.entry("compaction", summary="So far.", usage={"input": 500}).turn(1010).save(tmp_path)
    script.records[0]["id"] = "fork"
    script.turn(1020).save(tmp_path, "fork.jsonl")
    calls = ctxlab.load_history(tmp_path).calls
    assert sorted(main(calls)["input_tokens"]) == [1000, 1010, 1020]
    assert sorted(calls.filter(calls["thread"] != "main").select("input_tokens", "kind", "model").rows()) == [
        (300, "side", None),
        (400, "side", "claude-sonnet-4-5"),
        (500, "compaction", "claude-sonnet-4-5"),
        (900, "side", "other"),
    ]


def test_a_cost_of_zero_states_nothing(tmp_path):
    log, _ = read(Pi().turn(100, usd=0.25).turn(110).save(tmp_path))
    assert [call.stated_usd for call in log.calls] == [0.25, None]
    assert log.calls[0].service == Service("anthropic")


def test_a_relays_one_response_id_joins_nothing(tmp_path):
    Pi("one").turn(100, responseId="x").turn(110, responseId="x").save(tmp_path, "one.jsonl")
    Pi("two", start=60).turn(100, responseId="x").save(tmp_path, "two.jsonl")
    assert ctxlab.load_history(tmp_path).calls.height == 3


def test_a_nested_session_is_a_subagent_and_its_artifact_is_nothing(tmp_path):
    script = Pi().turn(1000)
    script.save(tmp_path)
    script.records[0]["id"] = "child"
    script.turn(1100).save(tmp_path / "session/run/run-0")
    copies = [{"recordType": "message", "role": "assistant", "message": script.records[-1]["message"]}]
    artifact = write_lines(tmp_path / "session/subagent-artifacts/run_transcript.jsonl", copies)
    assert inputs(ctxlab.load_history(tmp_path)) == {"main": [1000], "child": [1100]}
    with pytest.raises(ctxlab.TranscriptError, match="not a transcript"):
        ctxlab.load(artifact)


@pytest.mark.parametrize(("reported", "calls"), [(1100, [500, 600, 1000]), (300, [300, 500, 600, 1000])])
def test_a_tools_usage_is_not_counted_if_it_is_its_subagents(tmp_path, reported, calls):
    Pi("child", start=10).turn(500).turn(600).save(tmp_path / "session/run")
    script = Pi().turn(1000)
    script.start = 60
    s = script.message("toolResult", "ok", usage={"input": reported}).load(tmp_path)
    assert sorted(s.calls["input_tokens"]) == calls


def test_a_session_that_was_reset_is_found(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENCLAW_STATE_DIR", str(tmp_path))
    Pi("old").turn(100).save(tmp_path / "agents/main/sessions", "old.jsonl.reset.2026-09-14T09-17-16.000Z")
    assert "old" in ctxlab.discover()["session_id"]
