"""Codex: history that is copied or shared between rollouts, subagents, and the newer records."""

import gzip
import json
import runpy
from datetime import timedelta

import pytest

import ctxlab
from ctxlab.locations import ROOT
from ctxlab.readers import registry
from ctxlab.readers.events import Request
from ctxlab.readers.log import Log
from ctxlab.tables.prices import Service
from tests.scripts import Codex, assert_adds_up, labels_at, write_lines


def uuid(n, version=7):
    return f"00000000-{n:04x}-{version}000-8000-000000000000"


THREAD, FORK, SECOND, THIRD = uuid(10), uuid(50), uuid(20), uuid(30)


def turn(script, text, turn_id=None):
    return script.record("event_msg", type="task_started", turn_id=turn_id).prompt(text).say(f"Did {text}")


def point(script, rollout):
    """Where the script stands, as a base to go on from."""
    end = script.records[0].get("ordinal", 0) + len(script.records)
    return {"thread_id": rollout, "end_ordinal_exclusive": end}, script.window, script.total


def going_on(start, hours, id=THREAD, **meta):
    base, window, total = start
    script = Codex(window, id=id, history_base=base, **meta).idle(60 * hours)
    script.total = total
    script.records[0] |= {"ordinal": base["end_ordinal_exclusive"], "timestamp": script.time.isoformat()}
    return script


def save(script, folder, *ids):
    first = script.records[0].get("ordinal", 0)
    records = [record | {"ordinal": n} for n, record in enumerate(script.records, first)]
    return write_lines(folder / f"rollout-{'_'.join(ids)}.jsonl", records)


def prompts_at_last_call(s):
    return s.window(call=s.calls["call"].max()).filter(kind="prompt")["preview"].to_list()


@pytest.fixture
def rewound():
    first = turn(Codex(id=THREAD), "one")
    start = point(first, THREAD)
    return turn(first, "mistake"), turn(going_on(start, 1), "two"), start


@pytest.mark.parametrize("place", ["sessions/2026/06/02", "sessions/2026/05/01", "archived_sessions"])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_rewound_thread_is_one_session(home, rewound, place, compressed):
    base = save(rewound[0], home / ".codex" / place, THREAD)
    if compressed:
        base.with_suffix(".jsonl.gz").write_bytes(gzip.compress(base.read_bytes()))
        base.unlink()
    save(rewound[1], home / ".codex/sessions/2026/06/02", THREAD, SECOND)
    s = ctxlab.load(THREAD)
    assert (s.calls.height, prompts_at_last_call(s), s.problems.height) == (3, ["one", "two"], 0)
    assert ctxlab.load_history().sessions.select("session_id", "calls").rows() == [(THREAD, 3)]
    assert_adds_up(s)


def test_a_rewind_past_an_earlier_one_keeps_the_calls_between(tmp_path, rewound):
    save(rewound[0], tmp_path, THREAD), save(rewound[1], tmp_path, THREAD, SECOND)
    s = ctxlab.load(save(turn(going_on(rewound[2], 2), "three"), tmp_path, THREAD, THIRD))
    assert (s.calls.height, prompts_at_last_call(s)) == (4, ["one", "three"])
    assert ctxlab.load_history(tmp_path).sessions["calls"].to_list() == [4]


def test_a_rewind_undoes_a_compaction(tmp_path, rewound):
    save(turn(rewound[0].compact(), "later"), tmp_path, THREAD)
    s = ctxlab.load(save(rewound[1], tmp_path, THREAD, SECOND))
    assert (prompts_at_last_call(s), labels_at(s, 4).get("summary", 0)) == (["one", "two"], 0)


def test_a_fork_has_its_chain_of_bases_in_the_window_but_not_their_calls(tmp_path, rewound):
    first, second, _ = rewound
    fork = turn(going_on(point(second, SECOND), 2, FORK, forked_from_id=THREAD), "forked")
    save(first, tmp_path, THREAD), save(turn(second, "after"), tmp_path, THREAD, SECOND)
    s = ctxlab.load(save(fork, tmp_path, FORK))
    assert (s.calls.height, s.summary()["turns"], prompts_at_last_call(s)) == (1, 1, ["one", "two", "forked"])
    assert ctxlab.load_history(tmp_path).sessions.select("session_id", "calls").rows() == [(THREAD, 4), (FORK, 1)]
    assert ctxlab.discover(tmp_path).filter(session_id=FORK)["first_prompt"].item() == "forked"


def test_a_missing_base_is_reported_until_it_turns_up(tmp_path, rewound):
    path = save(turn(going_on(rewound[2], 1, FORK, forked_from_id=THREAD), "forked"), tmp_path, FORK)
    assert THREAD in ctxlab.load_history(path).problems["message"][0]
    save(rewound[0], tmp_path, THREAD)
    assert ctxlab.load_history(path).problems.is_empty()


def test_a_base_cut_short_is_reported(tmp_path, rewound):
    del rewound[0].records[5:]
    save(rewound[0], tmp_path, THREAD)
    assert "ends before" in ctxlab.load(save(rewound[1], tmp_path, THREAD, SECOND)).problems["message"][0]


def test_bases_in_a_circle_lose_no_call(tmp_path):
    for hours, (own, other) in enumerate([(SECOND, THIRD), (THIRD, SECOND)], 1):
        start = {"thread_id": other, "end_ordinal_exclusive": 3}, 1000 * hours, 0
        save(turn(going_on(start, hours), "round"), tmp_path, THREAD, own)
    h = ctxlab.load_history(tmp_path)
    assert h.sessions["calls"].to_list() == [2]
    assert "cannot read the history" in h.problems["message"][0]


def test_a_rewound_thread_keeps_the_subagents_of_its_earlier_days(tmp_path, rewound):
    save(rewound[0], tmp_path / "2026/05/01", THREAD)
    save(turn(Codex(500, id=FORK, parent_thread_id=THREAD), "help"), tmp_path / "2026/05/01", FORK)
    s = ctxlab.load(save(rewound[1], tmp_path / "2026/06/02", THREAD, SECOND))
    assert s.threads["thread"].to_list() == ["main", FORK]


def spawned(agent_path="/root/helper"):
    return {"source": {"subagent": {"thread_spawn": {"parent_thread_id": THREAD, "agent_path": agent_path}}}}


def copy_of(parent, keep=lambda _: True, **meta):
    """A child that opens with its parent's records, written a second apart."""
    child = Codex(parent.window, id=FORK, **meta)
    del child.records[1:]
    child.total = parent.total
    for record in filter(keep, parent.records):
        child.record(record["type"], **record["payload"])
    return child


@pytest.mark.parametrize("ids", [(uuid(11), uuid(51)), (uuid(99, 4), uuid(1, 4)), ("1", "2"), (None, None)])
@pytest.mark.parametrize(
    "meta", [{"forked_from_id": THREAD}, spawned(), spawned() | {"subagent_history_start_ordinal": 99}]
)
@pytest.mark.parametrize("items", [True, False])
def test_a_copy_ends_where_the_parent_has_no_such_record(tmp_path, ids, meta, items):
    parent = turn(Codex(id=THREAD), "one", ids[0]).run("make").say()
    child = copy_of(parent, lambda record: items or record["type"] != "response_item", **meta)
    path = save(turn(child, "own", ids[1]).run("ls").say(), tmp_path, FORK)
    save(parent, tmp_path, THREAD)
    assert ctxlab.load(path).calls["input_tokens"].to_list()[0] == parent.window + 1
    summary = ctxlab.load_history(tmp_path).summary()
    assert (summary["calls"], summary["estimated_calls"]) == (6, 0)


def test_a_copy_that_nothing_announces_is_found_in_the_parent(tmp_path):
    parent = turn(Codex(id=THREAD), "one", uuid(11))
    child = copy_of(parent, lambda record: record["type"] != "session_meta", **spawned())
    save(turn(child, "own", uuid(51)), tmp_path, FORK)
    assert ctxlab.load(save(parent, tmp_path, THREAD)).calls["thread"].to_list() == ["main", FORK]


def test_a_fresh_subagent_whose_figures_equal_its_parents_is_no_copy(tmp_path):
    save(turn(Codex(id=FORK, **spawned()), "one", "1"), tmp_path, FORK)
    assert ctxlab.load(save(turn(Codex(id=THREAD), "one", "1"), tmp_path, THREAD)).calls.height == 2


def test_without_the_parent_a_slow_copy_ends_at_a_pause(tmp_path):
    child = copy_of(turn(Codex(id=THREAD), "one", uuid(9, 4)).say(times=5), forked_from_id=THREAD)
    for n, record in enumerate(child.records):
        record["timestamp"] = (child.time + timedelta(seconds=0.3 * n)).isoformat()
    assert turn(child.idle(1), "own", uuid(8, 4)).load(tmp_path).calls.height == 1


def test_a_fork_that_repeats_its_parents_last_count_made_no_call(tmp_path):
    parent = turn(Codex(id=THREAD), "one", uuid(11))
    usage = {"input_tokens": 1000, "output_tokens": 2}
    child = Codex(id=FORK, forked_from_id=THREAD).record("event_msg", type="task_started", turn_id=uuid(51))
    info = {"last_token_usage": usage, "total_token_usage": usage | {"input_tokens": 5000}}
    child.record("event_msg", type="token_count", info=info).prompt().say()
    save(parent, tmp_path, THREAD)
    assert ctxlab.load(save(child, tmp_path, FORK)).calls.height == 1


def test_subagents_are_known_by_path(tmp_path):
    parent = Codex(id=THREAD).prompt().tool("spawn_agent", {}, json.dumps({"task_name": "/root/helper"}))
    parent.record("inter_agent_communication", author="/root/helper", recipient="/root", content="Found it.").say()
    path = save(parent, tmp_path, THREAD)
    assert "no transcript for 1" in ctxlab.load(path).problems["message"].item()
    task = {"author": "/root", "recipient": "/root/helper", "content": [{"text": "Look."}]}
    save(Codex(id=FORK, **spawned()).record("response_item", type="agent_message", **task).say(), tmp_path, FORK)
    s = ctxlab.load(path)
    assert s.problems.is_empty()
    assert s.items.filter(kind="handback")["subagent"].to_list() == [FORK]
    assert s.items.filter(thread=FORK, kind="prompt")["preview"].to_list() == ["Look."]


@pytest.mark.parametrize(
    ("text", "label", "kind"),
    [
        ("<environment_context> is a tag; what is it for?", "user.text", "prompt"),
        ("Use tabs.", "agents_md.instructions", "instructions"),
        ("Nearly out of budget.", "novel.reminder", "injected"),
        ("<environment_context>", "unknown", "injected"),
        ("Use tabs.", "unknown", "prompt"),
        ("<heartbeat>\n<automation_id>a</automation_id>", "user.text", "injected"),
        ("<heartbeat>Check.</heartbeat>", None, "injected"),
        ("Check.", "user.heartbeat", "injected"),
    ],
)
def test_a_parts_label_says_who_wrote_it(tmp_path, text, label, kind):
    script = Codex().prompt(text)
    script.records[-1]["payload"]["internal_chat_message_metadata_passthrough"] = {"content_item_kinds": [label]}
    assert script.say().load(tmp_path).items.filter(preview=text)["kind"].to_list() == [kind]


def answer(script):
    return script.record("response_item", type="message", role="assistant", content="Done.")


def test_running_totals_alone_give_each_call_even_if_they_start_again(tmp_path):
    script = Codex().prompt()
    for total in (1000, 2100, 3300, 1300):
        info = {"total_token_usage": {"input_tokens": total}}
        answer(script).record("event_msg", type="token_count", info=info).record(
            "event_msg", type="token_count", info=info
        )
    assert script.load(tmp_path).calls["input_tokens"].to_list() == [1000, 1100, 1200, 1300]


def test_a_response_id_that_a_server_reuses_loses_no_call(tmp_path):
    for name in (THREAD, FORK):
        script = Codex(id=name).prompt()
        for size in (1000, 1100):
            answer(script).record("token_usage_record", thread_id=name, response_id="r", usage={"input_tokens": size})
        save(script, tmp_path, name)
    assert ctxlab.load_history(tmp_path).summary()["input_tokens"] == 4200


def test_an_imported_turn_is_context_but_no_call(tmp_path):
    script = answer(Codex().record("event_msg", type="task_started", turn_id="external-import-turn-1").prompt("old"))
    s = turn(script, "new").load(tmp_path)
    assert (s.calls.height, s.summary()["turns"], prompts_at_last_call(s)) == (1, 1, ["old", "new"])


def test_each_call_has_the_tier_that_was_set_before_it(tmp_path):
    script = Codex(model_provider="azure").prompt().say()
    for settings in ({"service_tier": "priority"}, {}):
        script.record("event_msg", type="thread_settings_applied", thread_settings=settings).say()
    path, events = script.save(tmp_path), []
    registry.read(registry.sources_in(path)[0], Log(path, lambda _, event: events.append(event)))
    services = [event.service for event in events if isinstance(event, Request)]
    assert services == [Service("azure"), Service("azure", tier="priority"), Service("azure")]


@pytest.mark.parametrize(("tool", "arguments"), [("exec", "text(await tools.web__run({}))"), ("web.run", {"q": "a"})])
def test_the_web_tool_is_a_search(tmp_path, tool, arguments):
    s = Codex().prompt().tool(tool, arguments, "A page. " * 100).say().load(tmp_path)
    assert labels_at(s, 2)["search"] > 200


def test_the_output_of_exec_names_the_rollout_to_open(home, tmp_path):
    path = write_lines(tmp_path / "out.jsonl", [{"type": "thread.started", "thread_id": THREAD}])
    with pytest.raises(ctxlab.TranscriptError, match=rf"codex exec --json.*open rollout-\*-{THREAD}"):
        ctxlab.load(path)
    rollout = save(Codex(id=THREAD), home / ".codex/sessions/2026/06/01", THREAD)
    with pytest.raises(ctxlab.TranscriptError) as refusal:
        ctxlab.load(path)
    assert str(refusal.value).endswith(f"open {rollout}")


def test_the_schema_check_lists_only_what_the_reader_does_not_know(tmp_path):
    def union(*names):
        return {"oneOf": [{"properties": {"type": {"enum": [name]}}} for name in names]}

    schema = union("response_item", "realtime_item", "novelty")
    schema["definitions"] = {"ResponseItem": union("message", "image_generation_call", "dream")}
    unhandled = runpy.run_path(str(ROOT / "tools/codex_schema.py"))["unhandled"]
    assert unhandled(schema, tmp_path) == ["novelty", "response_item/dream"]
