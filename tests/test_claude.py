"""Claude Code's copies, ids, record order, prompts, stream-json and own figures."""

import copy

import pytest

import ctxlab
from ctxlab.readers import registry
from ctxlab.readers.claude.order import causes_first
from ctxlab.readers.events import Block, ReadFile, Usage
from ctxlab.readers.log import Log
from ctxlab.tables.prices import Service
from tests.scripts import Claude, assert_adds_up, main, write_lines


def read(path):
    events = []
    log = Log(path, lambda _, event: events.append(event))
    registry.read(registry.sources_in(path)[0], log)
    return log, [event for event in events if isinstance(event, Block)]


def inputs(s):
    return dict(s.calls.group_by("thread").agg("input_tokens").rows())


def relayed(script, name):
    for record in script.records:
        if record["type"] == "assistant":
            record["message"]["id"] = name
    return script


def test_a_fork_pays_only_for_its_own_calls_whatever_its_name(tmp_path):
    folder = tmp_path / "session/subagents"
    child = Claude("child").prompt().answer(2000)
    child.save(folder, "agent-z.jsonl")
    for record in child.records:
        record |= {"uuid": f"new-{record['uuid']}", "parentUuid": None, "requestId": "req_new"}
    child.prompt().answer(2100).save(folder, "agent-a.jsonl")
    write_lines(folder / "agent-a.meta.json", [{"isFork": True}])
    assert inputs(Claude().prompt().answer(1000).load(tmp_path)) == {"main": [1000], "z": [2000], "a": [2100]}


@pytest.mark.parametrize("name", ["x", "chatcmpl-0000000000000000", "msg_01" + "A" * 22])
def test_responses_with_one_id_are_separate_calls(tmp_path, name):
    script = Claude().prompt().tool(1000, "Bash", {"command": "make"}, "ok").answer(1100).prompt().answer(1200)
    assert inputs(relayed(script, name).load(tmp_path)) == {"main": [1000, 1100, 1200]}


def test_a_relays_sessions_are_told_from_copies(tmp_path):
    first = relayed(Claude("one").prompt().answer(1000), "x")
    first.save(tmp_path, "one.jsonl")
    relayed(Claude("two", start=60).prompt().answer(1000), "x").save(tmp_path, "two.jsonl")
    first.session = "resumed"
    relayed(first.prompt().answer(1100), "x").save(tmp_path, "resumed.jsonl")
    assert sorted(ctxlab.load_history(tmp_path).calls["input_tokens"]) == [1000, 1000, 1100]


def test_results_between_the_lines_of_a_response_do_not_split_it(tmp_path):
    script = Claude().prompt().tool(1000, "Bash", {"command": "a"}, "ok").tool(1000, "Bash", {"command": "b"}, "ok")
    assert inputs(relayed(script, "x").load(tmp_path)) == {"main": [1000]}


@pytest.mark.parametrize("linked", [True, False])
def test_a_result_ahead_of_its_call_is_still_its_result(tmp_path, linked):
    edit = {"file_path": "/srv/shop/a.js", "old_string": "one", "new_string": "two"}
    script = Claude().prompt().tool(1000, "Edit", edit, "Updated.").answer(1100)
    prompt, call, result, answer = script.records
    result["parentUuid"] = call["uuid"] if linked else prompt["uuid"]
    script.records = [prompt, answer, result, call]
    s = script.load(tmp_path)
    assert inputs(s) == {"main": [1000, 1100]}
    assert s.edits["outcome"].to_list() == ["kept"]


def test_records_that_name_each_other_all_come_out():
    records = [{"uuid": "a", "parentUuid": "b"}, {"uuid": "b", "parentUuid": "a"}, {"uuid": "c", "parentUuid": "gone"}]
    assert sorted(line for line, _ in causes_first(enumerate(records))) == [0, 1, 2]


def test_a_log_that_opens_on_a_response_has_an_unlogged_history(tmp_path):
    s = Claude().answer(90_000).load(tmp_path)
    assert s.items.filter(kind="unlogged_history")["tokens"].sum() == 90_000


@pytest.mark.parametrize("queued", [True, False])
@pytest.mark.parametrize(
    ("text", "prompts"),
    [
        ("<ide_selection>a</ide_selection>\n<system-reminder>b</system-reminder>\nFix it.", ["Fix it."]),
        ("[Request interrupted by user]\nFix it.", ["Fix it."]),
        ("<ide_opened_file>a.js</ide_opened_file>\n", []),
        ("<system-reminder>a <system-reminder>b</system-reminder> c</system-reminder>", []),
        ("SubagentStop hook feedback:\nRun the tests.", []),
        ("The hook feedback is wrong.", ["The hook feedback is wrong."]),
        ('Another Claude session sent a message while you were working:\n<teammate-message id="a">', []),
    ],
)
def test_what_is_a_prompt(tmp_path, text, prompts, queued):
    script = Claude().prompt("Begin.").answer(1000)
    if queued:
        script.record("attachment", attachment={"type": "queued_command", "prompt": text})
    else:
        script.prompt(text)
    _, blocks = read(script.answer(1100).save(tmp_path))
    assert [block.text for block in blocks if block.kind == "prompt"] == ["Begin.", *prompts]


@pytest.mark.parametrize(
    ("then", "fields", "kind"),
    [
        ("A goal is set.", {"isMeta": True}, "prompt"),
        ("Fix it.", {}, "injected"),
        ("<task-notification>done</task-notification>", {}, "injected"),
        ("A scheduled task.", {"isMeta": True, "timestamp": "2026-06-01T09:00:00Z"}, "injected"),
    ],
)
def test_a_local_command_is_a_prompt_only_if_it_starts_the_work(tmp_path, then, fields, kind):
    script = Claude().prompt("<command-name>/x</command-name>").prompt("<local-command-stdout>Set.")
    _, blocks = read(script.prompt(then, **fields).answer(1000).save(tmp_path))
    assert blocks[0].kind == kind


def test_what_attachments_send(tmp_path):
    task = {"id": "7", "status": "pending", "subject": "Fix it", "description": "At length."}
    changed = {"type": "edited_text_file", "filename": "/a.js", "snippet": "3\ta\n4\t\n...\n9\tb"}
    script = Claude().prompt().record("attachment", attachment={"type": "task_reminder", "content": [task]})
    _, (_, reminder, notice, _) = read(script.record("attachment", attachment=changed).answer(1000).save(tmp_path))
    assert reminder.text == "#7. [pending] Fix it"
    assert notice.intents == (ReadFile("/a.js", 3), ReadFile("/a.js", 9))
    assert [(output.start, output.text) for output in notice.outputs] == [(3, "a\n\n"), (9, "b\n")]


def as_stream(script, parent=None):
    rows = copy.deepcopy(script.records)
    for row in rows:
        del row["parentUuid"], row["sessionId"]
        row |= {"session_id": "stream", "parent_tool_use_id": parent}
        if "toolUseResult" in row:
            row["tool_use_result"] = row.pop("toolUseResult")
    return rows


def test_stream_json(tmp_path):
    last = {"input_tokens": 700, "output_tokens": 5}
    call, *rest = as_stream(Claude().tool(1000, "Agent", {"description": "Look"}, "Seen.", usage=last).answer(1100))
    child = as_stream(Claude("child").prompt().tool(500, "Bash", {"command": "ls"}, "a.js"), "toolu_0")
    totals = {"claude-sonnet-4-5": {"inputTokens": 3300, "costUSD": 0.01, "contextWindow": 200_000}}
    end = {"type": "result", "session_id": "stream", "modelUsage": totals}
    second_turn = as_stream(Claude("next").answer(1200))
    s = ctxlab.load(write_lines(tmp_path / "out.jsonl", [call, *child, *rest, end, *second_turn]))
    assert inputs(s) == {"main": [1000, 1100, 1200], "toolu_0": [500, 700]}
    assert main(s.calls)["turn"].to_list() == [1, 1, 2]
    assert main(s.threads)["limit_tokens"].item() == 200_000
    assert s.sessions["session_id"].item() == "stream"
    assert s.problems.is_empty()
    assert_adds_up(s)


@pytest.mark.parametrize(
    ("model", "limit"),
    [
        ("claude-opus-4-6", 200_000),
        ("claude-sonnet-4-20250514", 200_000),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 200_000),
        ("claude-sonnet-4-6[1m]", 1_000_000),
        ("claude-opus-4-8", None),
    ],
)
def test_the_chosen_model_shows_the_window(tmp_path, model, limit):
    script = Claude().record("attachment", attachment={"type": "model", "identity": {"modelId": model}})
    assert read(script.prompt().answer(1000).save(tmp_path))[0].thread().limit == limit


@pytest.mark.parametrize("unknown", [True, False])
def test_the_agents_own_figures(tmp_path, unknown):
    totals = {"inputTokens": 900, "cacheReadInputTokens": 100, "outputTokens": 10, "costUSD": 0.5}
    script = Claude().prompt().answer(1000, speed="fast", service_tier="priority", inference_geo="us")
    script.record("cost-state", hasUnknownModelCost=unknown, modelUsage={"m": totals, "m[1m]": totals})
    log, _ = read(script.save(tmp_path))
    assert log.calls[0].service == Service(None, "fast", "priority", "us")
    assert log.stated == ({} if unknown else {"m": (Usage(2000, 200, 20), 1.0)})
