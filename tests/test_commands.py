"""Summary, status, the default session and the MCP server."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ctxlab
from ctxlab.cli import main
from ctxlab.context.tokens import count_tokens
from ctxlab.display.plans import plan_text
from ctxlab.live.status import status
from ctxlab.locations import ROOT, SAMPLE
from ctxlab.tables.dictionary import data_dictionary
from ctxlab.tables.masking import mask
from tests.scripts import CASES, Claude, Codex, write_lines


def test_results_go_to_standard_output_and_problems_to_standard_error(capsys):
    assert main(["summary", str(CASES / "codex/half-written.jsonl"), "--json"]) == 0
    output, error = capsys.readouterr()
    assert json.loads(output)["calls"] == 6
    assert "half-written.jsonl:14:" in error


def test_status_counts_what_has_arrived_since_the_last_call(tmp_path, capsys):
    script = Codex(limit=10_000).prompt().output(5000)
    now = status(script.load(tmp_path))
    assert (now["window_tokens"], now["labels"]["not yet sent"], now["warning"]) == (6013, 5010, False)
    assert main(["status", str(script.output(1000).save(tmp_path))]) == 0
    assert "Warning: the agent will soon compact" in capsys.readouterr().out
    assert status(script.compact().load(tmp_path))["window_tokens"] == script.window


def test_status_follows_a_transcript_that_is_being_written(tmp_path):
    script = Codex().prompt().output(100)
    path = script.save(tmp_path)
    command = [sys.executable, "-m", "ctxlab", "status", path, "--follow", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        try:
            sizes = [json.loads(follower.stdout.readline())["window_tokens"]]
            with path.open("a") as file:
                file.write(
                    "".join(f"{json.dumps(record)}\n" for record in script.output(200).records[-3:]) + '{"timest'
                )
            sizes.append(json.loads(follower.stdout.readline())["window_tokens"])
        finally:
            follower.terminate()
    assert sizes == [1113, 1323]


@pytest.mark.parametrize(
    "text",
    [
        "sk-proj-SECRETabcdef0123",
        "ghp_SECRETabcdef0123",
        "密钥sk-proj-SECRETabcdef0123",
        "AKIASECRET0123456789",
        'DB_PASSWORD="SECRET-hunter2"',
        '{"api_key": "SECRET0123"}',
        "Authorization: Bearer SECRET.0123",
        "postgres://me:SECRET@localhost/shop",
        "-----BEGIN RSA PRIVATE KEY-----\nSECRET0123+/=\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_likely_secrets_are_masked(tmp_path, text):
    s = Codex().prompt(f"Use {text} here").run(f"echo '{text}'").load(tmp_path)
    assert "SECRET" not in mask(text) + str(s.items.rows()) + str(s.turns.rows()) + str(s.summary())
    assert s.text(s.turns["item"][0]) == f"Use {text} here"


def ask_mcp(*calls, **variables):
    """The server's tools, and its answer to each call."""
    from mcp import Client, StdioServerParameters

    async def ask():
        server = StdioServerParameters(command=sys.executable, args=["-m", "ctxlab", "mcp"], env=os.environ | variables)
        async with Client(server) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            return names, [await client.call_tool(*call) for call in calls]

    return asyncio.run(ask())


def test_the_sdks_client_calls_each_tool(home):
    calls = [(name, {"session": str(SAMPLE)}) for name in ("summary", "status", "handoff", "report")]
    names, (*answers, refusal, no_plan) = ask_mcp(*calls, ("status", {"session": "absent.jsonl"}), ("plan", {}))
    summary, fullness, brief, page = texts = [answer.content[0].text for answer in answers]
    assert names == ["summary", "status", "handoff", "report", "plan"]
    assert "49 calls" in summary and "compacts by itself" in fullness and "# Handoff" in brief
    assert "What happened" in Path(page).read_text(encoding="utf-8")
    assert Path(f"{page}.source").read_text() == str(SAMPLE)
    assert max(map(count_tokens, texts)) <= 1000
    assert refusal.is_error and "absent.jsonl: no such file" in refusal.content[0].text
    assert no_plan.is_error and "no session was found" in no_plan.content[0].text


@pytest.fixture
def three_sessions(home):
    """From the oldest to the newest."""
    paths = [
        Claude("mine").prompt("Mend the cart").answer(1000).save(home / ".claude/projects/shop", "mine.jsonl"),
        Codex(id="inner").prompt("Mend the stock").say().save(home / ".codex/sessions", "rollout-inner.jsonl"),
        Claude("other").prompt("Mend the label").answer(3000).save(home / ".claude/projects/shop", "other.jsonl"),
    ]
    for n, path in enumerate(paths, 1):
        os.utime(path, (n * 1e8, n * 1e8))


@pytest.mark.parametrize(
    ("variables", "request_"),
    [
        ({"CLAUDE_CODE_SESSION_ID": "mine"}, "cart"),
        ({"CODEX_THREAD_ID": "inner"}, "stock"),
        ({"CLAUDE_CODE_SESSION_ID": "mine", "CODEX_THREAD_ID": "inner"}, "stock"),
    ],
)
def test_the_default_session_is_the_calling_one(three_sessions, monkeypatch, capsys, variables, request_):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert main(["handoff"]) == 0
    assert f"Mend the {request_}" in capsys.readouterr().out


def test_outside_an_agent_the_default_session_is_this_projects_latest(home, tmp_path, monkeypatch, capsys):
    for folder in ("shop/.git", "shop/src", "shop/web", "shop/vendor/.git", "notes/drafts", "empty"):
        (home / folder).mkdir(parents=True)
    for n, folder in enumerate(["shop", "notes", "shop/web", "shop/vendor", ""]):
        path = (
            Codex(cwd=str(home / folder), id=f"s{n}")
            .prompt()
            .say()
            .save(home / ".codex/sessions", f"rollout-{n}.jsonl")
        )
        os.utime(path, (1e8 + n,) * 2)
    for folder, name in (("shop/src", "s2"), ("notes/drafts", "s1"), ("", "s4")):
        monkeypatch.chdir(home / folder)
        assert main(["status"]) == main(["handoff"]) == 0
        assert re.findall(r"Session `?(\w+)`?, in .*home", capsys.readouterr().out) == [name, name]
    monkeypatch.chdir(home / "empty")
    assert main(["handoff"]) == 2 and "no session of this project" in capsys.readouterr().err


def test_a_calling_session_with_no_log_is_not_replaced_by_another(three_sessions, monkeypatch, capsys):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "absent")
    assert main(["status"]) == 2
    assert "absent: no such file, and no such session" in capsys.readouterr().err


def test_mcp_follows_its_agent_through_a_clear_and_names_an_unwritable_cache(three_sessions, home):
    write_lines(home / f".claude/sessions/{os.getpid()}.json", [{"sessionId": "mine"}])
    (home / "file").touch()
    calls = ("handoff", {}), ("report", {}), ("plan", {})
    _, (brief, page, plan) = ask_mcp(*calls, CLAUDE_CODE_SESSION_ID="other", CTXLAB_CACHE=str(home / "file/cache"))
    assert "Mend the cart" in brief.content[0].text
    assert page.is_error and f"{home / 'file/cache/reports'}: cannot write to the cache (" in page.content[0].text
    h = ctxlab.load_history()
    assert plan.content[0].text == plan_text(h)


def test_the_data_dictionary_is_current():
    assert (ROOT / "docs/tables.md").read_text(encoding="utf-8") == data_dictionary(), "run `make docs`"


def test_importing_ctxlab_changes_nothing_else():
    check = "import sys, ctxlab; ctxlab.load; assert not {'rfc3987_syntax', 'altair', 'pandas'} & sys.modules.keys()"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_a_cancelled_report_writes_no_page(home, monkeypatch):
    from ctxlab.cli import mcp_server

    started, start = [], asyncio.create_subprocess_exec

    async def noted(*words, **options):
        started.append(await start(*words, **options))
        return started[0]

    async def cancel():
        task = asyncio.create_task(mcp_server.report(str(SAMPLE)))
        while not started:
            await asyncio.sleep(0.01)
        task.cancel()
        return await started[0].wait()

    monkeypatch.setattr(asyncio, "create_subprocess_exec", noted)
    assert asyncio.run(cancel()) != 0
    assert list(Path(os.environ["CTXLAB_CACHE"]).glob("reports/*.html")) == []
