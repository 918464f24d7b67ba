"""Benchmark runs: mini-swe-agent, ATIF and submitted patches."""

import copy
import gzip
import json
from contextlib import suppress
from pathlib import Path

import pytest

import ctxlab
from ctxlab.actions.diffs import diff_changes
from ctxlab.errors import TranscriptError
from ctxlab.readers import registry
from ctxlab.readers.events import CUT
from ctxlab.readers.log import Log
from ctxlab.readers.mini.shell import shell_output
from ctxlab.readers.registry import AGENTS

RECORDED = Path(__file__).with_name("runs")
CODE = "".join(f"value_{n} = compute({n})\n" for n in range(20))
PATCH = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1,2 @@\n-x\n+y\n+z\n"


def save(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=2))
    return path


def roles(s):
    return dict(s.files.select("path", "role").rows())


def old_run(*commands, submission=PATCH, task="shop-1", created=1_760_000_000):
    """As 1.x writes it. A command of None is a reply with two fences, which is not run."""
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Fix it."}]
    for n, command in enumerate([*commands, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"]):
        usage = {"prompt_tokens": 100 + 300 * n, "completion_tokens": 20, "prompt_tokens_details": None}
        text = f"```bash\n{command}\n```" if command else "```bash\ncat b.py\n```\n```bash\nls\n```"
        response = {"id": f"chat-{n}", "created": created and created + n, "usage": usage}
        output = f"<returncode>0</returncode>\n<output>\n{CODE if text.count('cat') else ''}</output>"
        messages += [{"role": "assistant", "content": text, "extra": {"response": response}}]
        messages += [{"role": "user", "content": output if command else "One action, please."}]
    messages[-1]["content"] = submission
    info = {"exit_status": "Submitted", "submission": submission, "config": {"environment": {"cwd": "/testbed"}}}
    return {"info": info, "messages": messages, "trajectory_format": "mini-swe-agent-1", "instance_id": task}


@pytest.mark.parametrize("layout", ["tools", "text", "responses"])
def test_each_recorded_layout_gives_the_agents_own_counts(layout):
    path = RECORDED / f"{layout}.traj.json.gz"
    stated, s = json.loads(gzip.decompress(path.read_bytes()))["info"]["model_stats"], ctxlab.load(path)
    row = s.sessions.row(0, named=True)
    assert (row["task"], row["turns"], row["commits"], row["problems"]) == ("sample__shop-0", 1, 1, 0)
    assert row["calls"] == stated["api_calls"] == 7  # one reply was dropped from the history
    assert row["cost_usd"] == pytest.approx(stated["instance_cost"])
    assert roles(s)["cart.py"] == "direct" and roles(s)["try.txt"] == "abandoned" and "users.py" in roles(s)
    assert s.items.filter(kind="tool_output")["action"].to_list() == ["read", "read", "edit", "edit", "edit"]


def test_the_patch_says_which_files_are_direct(tmp_path):
    run = old_run("cat a.py", "cat sub/a.py", None, "echo 1 > notes.py", "python fix.py")
    s = ctxlab.load(save(tmp_path / "run.json", run))
    assert (roles(s)["a.py"], roles(s)["notes.py"]) == ("direct", "abandoned")
    assert roles(s)["sub/a.py"] != "direct" and "b.py" not in roles(s)
    assert s.episodes["committed"].to_list() == [True] and s.turns.height == 1
    assert s.find("diff --git").is_empty()  # the last message was never sent


def test_a_file_of_the_same_name_elsewhere_is_not_the_patched_one(tmp_path):
    s = ctxlab.load(save(tmp_path / "run.json", old_run("cat sub/a.py")))
    assert s.files.filter(role="direct")["path"].to_list() == ["a.py"]


@pytest.mark.parametrize("submission", ["", "All done."])
def test_without_a_patch_the_edits_decide(tmp_path, submission):
    s = ctxlab.load(save(tmp_path / "run.json", old_run("echo 1 > b.py", submission=submission)))
    assert s.commits.is_empty() and roles(s) == {"b.py": "direct"}


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        (PATCH.replace("\n", "\r\n"), [("a.py", 2, 1)]),
        ("diff --git a/x y.png b/x y.png\nBinary files differ\n" + PATCH, [("x y.png", 0, 0), ("a.py", 2, 1)]),
        ("diff --git a/o b/new\nrename from o\nrename to new\n", [("o", 0, 0), ("new", 0, 0)]),
        ('diff --git "a/\\303\\251" "b/\\303\\251"\nnew file mode 100644\n', [("é", 0, 0)]),
        ("diff --git a/g b/g\n--- a/g\n+++ /dev/null\n@@ -1 +0,0 @@\n--- a comment\n", [("g", 0, 1)]),
        ("--- a.py.bak\t2026\n+++ a.py\t2026\n@@ -1 +1 @@\n-x\n+y\n", [("a.py", 1, 1)]),
    ],
)
def test_the_files_of_a_diff(text, changes):
    assert [(c.path, c.insertions, c.deletions) for c in diff_changes(text)] == changes


def test_a_cut_output_loses_its_broken_lines():
    tags = "<returncode>1</returncode>\n<output_head>\na\nb\n</output_head>\n<output_tail>\nc\nd\n\n</output_tail>"
    for text in (tags, json.dumps({"returncode": 1, "output_head": "a\nb", "output_tail": "c\nd\n"})):
        assert (shell_output(text).text, shell_output(text).exit_code) == (f"a\n{CUT}\nd\n", 1)


def test_runs_that_look_alike_all_count_and_a_copy_does_not(tmp_path, home):
    runs = [old_run("ls"), old_run("ls"), old_run("ls", task="shop-2"), old_run("ls", created=1_770_000_000)]
    for n, run in enumerate([*runs, old_run("ls", created=None), old_run("pwd", created=None)]):
        save(tmp_path / f"runs/{n}.traj.json", run)
    assert ctxlab.load_history(tmp_path / "runs").sessions["calls"].to_list() == [2] * 5


def test_a_run_without_a_user_is_told_to_type_nothing():
    assert [AGENTS[name].attended for name in ("codex", "atif", "mini-swe-agent")] == [True, False, False]


def user(text="Fix it.", **fields):
    return {"source": "user", "message": text, **fields}


def reply(tokens=None, tool=None, arguments=None, result="", **fields):
    step = {"source": "agent", "message": "On it."}
    if tokens:
        step["metrics"] = {"prompt_tokens": tokens, "completion_tokens": 10, "cached_tokens": 0}
    if tool:
        step["tool_calls"] = [{"tool_call_id": "c", "function_name": tool, "arguments": arguments}]
        step["observation"] = {"results": [{"content": result}]}
    return step | fields


def atif(*steps, agent="other", **fields):
    about = {"name": agent, "version": "1", "model_name": "gpt-5", "extra": {"cwd": "/app"}}
    return {"schema_version": "ATIF-v1.7", "agent": about, "steps": list(steps), **fields}


def load(folder, *steps, **fields):
    return ctxlab.load(save(folder / "trajectory.json", atif(*steps, **fields)))


def spawning(reference, **fields):
    return {"observation": {"results": [{"subagent_trajectory_ref": [reference]}]}, **fields}


NUMBERED = "".join(f"{n}\t{line}\n" for n, line in enumerate(CODE.splitlines(), 1))
SCREEN = f"New Terminal Output:\nroot@box:/app# cat a.py\n{CODE}root@box:/app# \n\n"
COMPACTION = {"source": "system", "extra": {"context_management": {"type": "compaction", "boundary": "replace"}}}
READS = [
    ("claude-code", reply(100, "Read", {"file_path": "/app/a.py"}, NUMBERED + '\n[metadata] {"unsent": 1}')),
    ("claude-code", reply(100, "Bash", {"command": "cat a.py"}, f"{CODE}\n[stdout]\nunsent\n{CODE}")),
    ("claude-code", reply(100, "Bash", {"command": "cat a.py"}, json.dumps({"type": "text", "text": CODE}))),
    ("codex", reply(100, "exec_command", {"cmd": "cat a.py"}, f"Exit code: 0\nOutput:\n{CODE}")),
    ("mini-swe-agent", reply(100, "bash", {"command": "cat a.py"}, f"<output>\n{CODE}</output>")),
    ("terminus-2", reply(100, "bash_command", {"keystrokes": "cat a.py\n"}, SCREEN)),
    (
        "terminus-2",
        reply(
            100,
            message=json.dumps({"commands": [{"keystrokes": "cat a.py\n"}]}),
            observation={"results": [{"content": SCREEN}]},
        ),
    ),
    ("openhands", reply(100, "str_replace_editor", {"command": "view", "path": "/app/a.py"}, f"Here:\n{NUMBERED}")),
    ("gemini-cli", reply(100, "read_file", {"file_path": "a.py"}, CODE)),
]


@pytest.mark.parametrize(("agent", "step"), READS)
def test_each_agents_read_gives_the_files_lines(tmp_path, agent, step):
    s = load(tmp_path, user(), step, reply(400), agent=agent)
    assert s.holdings.select("path", "lines").group_by("path").sum().rows() == [("a.py", 20)]
    assert s.find("unsent").is_empty() and s.problems.is_empty()


def test_a_codex_patch_is_an_edit(tmp_path):
    patch = {"input": "*** Begin Patch\n*** Add File: b.py\n+x = 1\n*** End Patch"}
    assert roles(load(tmp_path, user(), reply(100, "apply_patch", patch, "Done"), agent="codex")) == {"b.py": "direct"}


@pytest.mark.parametrize(
    ("agent", "extra", "counts"),
    [
        ("opencode", {"cache_write_tokens": 50, "reasoning_tokens": 7}, (150, 17, 50)),
        ("gemini-cli", {"tool_tokens": 4, "thoughts_tokens": 3}, (104, 6, 0)),
        ("claude-code", {"cache_creation_input_tokens": 50}, (100, 10, 50)),
    ],
)
def test_each_converters_usage_is_made_to_conform(tmp_path, agent, extra, counts):
    step = reply(100)
    step["metrics"]["extra"] = extra
    calls = load(tmp_path, user(), step, agent=agent).calls
    assert calls.select("input_tokens", "output_tokens", "cache_write_tokens").rows() == [counts]


@pytest.mark.parametrize(
    ("steps", "fields", "calls", "estimated"),
    [
        ([reply(), reply(), reply(9000)], {}, 3, 3),
        ([reply(1000), reply(8000, llm_call_count=3), reply(llm_call_count=0)], {}, 4, 3),
        ([reply(), reply()], {"final_metrics": {"total_prompt_tokens": 9000}}, 2, 2),
        ([reply(9000), reply()], {"agent": "claude-code"}, 1, 0),
    ],
)
def test_lumped_usage_keeps_its_total_and_is_no_window(tmp_path, steps, fields, calls, estimated):
    row = load(tmp_path, user(), *steps, **fields).sessions
    assert row.select("input_tokens", "calls", "estimated_calls").row(0) == (9000, calls, estimated)


@pytest.mark.parametrize("linear", [False, True])
def test_a_compaction_in_one_file_or_two(tmp_path, home, linear):
    helper = atif(user(is_copied_context=True), reply(is_copied_context=True), user("Sum up."), reply(700))
    save(tmp_path / "run/trajectory.summarization-1-summary.json", helper)
    marker = COMPACTION | spawning({"trajectory_path": "trajectory.summarization-1-summary.json"})
    first = [user(), READS[5][1], reply(400), marker]
    if linear:
        copied = [step | {"is_copied_context": True} for step in (user(), reply(), user("So far: little."))]
        save(tmp_path / "run/trajectory.cont-1.json", atif(*copied, reply(130), agent="terminus-2"))
        s = load(tmp_path / "run", *first, agent="terminus-2", continued_trajectory_ref="trajectory.cont-1.json")
    else:
        s = load(tmp_path / "run", *first, user("So far: little."), reply(130), agent="terminus-2")
    counts = s.sessions.select("calls", "input_tokens", "turns", "compactions", "subagents", "problems")
    assert counts.row(0) == (4, 1330, 1, 1, 0, 0)
    assert set(s.composition.filter(call=3)["label"]) >= {"task", "summary"}
    assert s.items.filter(kind="tool_output")["last_call"].to_list() == [2]
    assert ctxlab.load_history(tmp_path / "run").sessions["input_tokens"].to_list() == [1330]


def test_subagents_in_a_file_inside_or_mixed_in(tmp_path):
    save(tmp_path / "one.json", atif(user(), reply(1), continued_trajectory_ref="trajectory.json"))
    aside = {"extra": {"is_sidechain": True}}
    steps = [reply(1000, **spawning({"trajectory_path": "/logs/one.json"})), user(**aside), reply(100, **aside)]
    steps += [reply(2000, **spawning({"trajectory_id": "two"}))]
    s = load(tmp_path, user(), *steps, subagent_trajectories=[atif(user(), reply(10), trajectory_id="two")])
    assert s.sessions.select("input_tokens", "subagents", "turns", "problems").row(0) == (3111, 3, 1, 0)


@pytest.mark.parametrize("reference", ["https://example.com/one.json", "../outside.json", "gone.json", "a\0b"])
def test_a_reference_that_leads_elsewhere_is_reported(tmp_path, reference):
    save(tmp_path / "outside.json", atif(user(), reply(5)))
    step = reply(100, **spawning({"trajectory_path": reference}))
    s = load(tmp_path / "run", user(), step, continued_trajectory_ref=reference)
    assert s.sessions.select("input_tokens", "missing_subagents", "problems").row(0) == (100, 1, 2)


def test_a_harbor_job_counts_each_trial_once_and_names_its_task(tmp_path, home):
    for trial in ("short__a1", "a-cut-na__b2"):
        save(tmp_path / f"job/{trial}/agent/trajectory.json", atif(user(), reply(100)))
        save(tmp_path / f"job/{trial}/agent/mini-swe-agent.trajectory.json", old_run("ls"))
    save(tmp_path / "job/a-cut-na__b2/result.json", {"task_name": "a-cut-name"})
    found = ctxlab.load_history(tmp_path / "job").sessions
    assert sorted(found.select("agent", "task").rows()) == [("atif", "a-cut-name"), ("atif", "short")]


@pytest.mark.parametrize("document", [old_run("ls"), atif(user(), reply(100))])
def test_a_run_that_is_cut_short_says_so(tmp_path, document):
    (path := tmp_path / "run.json").write_text(json.dumps(document, indent=2)[:-60])
    with pytest.raises(TranscriptError, match=r"run\.json: .*cut short"):
        ctxlab.load(path)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("wrong", [None, -7, "x", [[]], {"a": {}}])
def test_no_field_of_a_wrong_type_raises(tmp_path, wrong):
    steps = [user(), READS[0][1], READS[5][1], COMPACTION | spawning({"trajectory_id": "t"}), user(), reply(50)]
    documents = [atif(*steps, agent=name) for name in ("claude-code", "codex", "terminus-2", "mini-swe-agent", "x")]
    documents += [old_run("ls"), json.loads(gzip.decompress((RECORDED / "responses.traj.json.gz").read_bytes()))]
    read = 0
    for document in copy.deepcopy(documents):
        for holder, key in list(places(document))[:150]:
            holder[key], kept = wrong, holder[key]
            (path := tmp_path / "run.json").write_text(json.dumps(document))
            holder[key] = kept
            with suppress(TranscriptError):
                registry.read(registry.sources_in(path)[0], log := Log(path, lambda *_: None))
                read += bool(log.calls)
    assert read > 400


def test_what_the_user_of_an_interactive_run_types_is_a_prompt(tmp_path):
    run = old_run("cat a.py", "ls")
    run["messages"][3] = {"role": "user", "content": "Not that.", "extra": {"interrupt_type": "UserRejection"}}
    s = ctxlab.load(save(tmp_path / "run.json", run))
    assert s.turns.height == 2 and s.holdings.is_empty()
