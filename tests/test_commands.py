"""Summary, status, handoff and the MCP server."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import ctxlab
from ctxlab.analysis.handoff import handoff
from ctxlab.analysis.status import status
from ctxlab.cli import main
from ctxlab.context.tokens import count_tokens
from ctxlab.locations import ROOT, SAMPLE
from ctxlab.tables.dictionary import data_dictionary
from ctxlab.tables.masking import mask
from tests.scripts import CASES, Codex, filler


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
    assert "Warning: the window is past 70%" in capsys.readouterr().out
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


def test_a_handoff_holds_the_open_episode_and_recent_commits():
    brief = handoff(ctxlab.load(SAMPLE))
    for part in ('Make it say "Free shipping"', "`static/checkout.js`: lines 3", "e0de68f `Free shipping from 60.00`"):
        assert part in brief
    assert "150% coupon" not in brief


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


def test_the_sdks_client_calls_each_tool():
    from mcp import Client, StdioServerParameters

    async def ask():
        server = StdioServerParameters(command=sys.executable, args=["-m", "ctxlab", "mcp"], env=dict(os.environ))
        async with Client(server) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            answers = {name: await client.call_tool(name, {"session": str(SAMPLE)}) for name in names}
            return {name: answer.content[0].text for name, answer in answers.items()}, await client.call_tool(
                "status", {"session": "absent.jsonl"}
            )

    answers, refusal = asyncio.run(ask())
    assert list(answers) == ["summary", "status", "handoff", "report"]
    assert "49 calls" in answers["summary"] and "258.4K" in answers["status"] and "# Handoff" in answers["handoff"]
    assert "What happened" in Path(answers["report"]).read_text(encoding="utf-8")
    assert max(map(count_tokens, answers.values())) < 800
    assert refusal.is_error and "absent.jsonl: no such file" in refusal.content[0].text


def test_the_data_dictionary_is_current():
    assert (ROOT / "docs/tables.md").read_text(encoding="utf-8") == data_dictionary(), "run `make docs`"


def test_importing_ctxlab_changes_nothing_else():
    check = "import sys, ctxlab; ctxlab.load; assert not {'rfc3987_syntax', 'altair', 'pandas'} & sys.modules.keys()"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
