"""Run the real agents with and without each setting that a plan can advise, and compare with the replay.

    python -m benchmarks.levers RIG NPM_PREFIX [SEED]

The rig plays the model on a loopback server; it is not part of this repository. Each setting is written by the code
behind `ctxlab plan --apply`, over a file that holds a looser value. Exits with 1 if a run does not finish, or a
forecast is more than 5% off.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ctxlab
from ctxlab.advice import levers
from ctxlab.advice.editing import changes_for, edit_of
from ctxlab.advice.levers import Lever
from ctxlab.advice.plan import unused_overhead
from ctxlab.advice.subjects import Subject
from ctxlab.policies import Costs
from ctxlab.readers.agents import Agent
from ctxlab.readers.registry import AGENTS
from ctxlab.readers.settings import InForce, parsed

SUMMARY_TOKENS = 1500  # the rig's
TOLERANCE = 0.05
OLDER = {
    "claude": '{"autoCompactWindow": 400000, "modelSettings": {"claude-opus-5-6": {"autoCompactWindow": 400000}}}',
    "codex": "model_auto_compact_token_limit = 260000  # by hand\n",
}


def run(rig: list[str], agent: Agent, scenario: str, out: Path, lever: Lever | None = None) -> dict:
    (home := out.with_suffix(".home")).mkdir()
    file = home / Path(agent.settings_name).name
    file.write_text(text := OLDER[agent.name])
    if lever:
        edit_of(file, text, changes_for(agent, lever, parsed(file, text.encode()))).write()
    command = [sys.executable, *rig, agent.name, str(out), "--scenario", scenario, "--home", str(home)]
    subprocess.run(command, capture_output=True, check=False)
    return json.loads((out / "result.json").read_bytes())


def tried(agent: Agent, scenario: str, s: ctxlab.Session) -> Iterator[Lever | None]:
    if scenario == "long":
        yield from (levers.compaction(agent, size) for size in (125_000, 200_000))
    elif scenario == "subagent":
        yield levers.compaction(agent, 100_000)
    elif scenario == "commands":
        yield levers.output_limit(agent)
        yield levers.hour_cache(agent) if "hour_cache" in agent.settings else None
    else:
        yield levers.trim_overhead(agent, unused_overhead(s, list(s.sources), InForce(agent)))


def forecast(s: ctxlab.Session, agent: Agent, lever: Lever) -> float:
    """The input of the whole run, as the plan replays it."""
    subject = Subject(s, levers.thread_facts(s).to_dicts(), InForce(agent), is_own=True)
    # The script never reads anything again. What the agent itself puts back shows in the first run's compaction.
    left = (s.compactions.filter(kind="summary")["tokens_after"] - s.calls["input_tokens"][0]).mean() or 0
    costs = Costs(summary_tokens=SUMMARY_TOKENS, left_tokens=left)
    saved = subject.saved_today(costs).tokens + subject.saving([], lever, costs, 0).tokens
    return s.sessions["input_tokens"].item() - saved


def main(script: str, prefix: str, seed: str = "0") -> int:
    rig, passed = [script, "--agents", prefix, "--seed", seed], []
    for agent in (AGENTS["claude"], AGENTS["codex"]):
        for scenario in ("long", "subagent", "commands", "overhead"):
            with tempfile.TemporaryDirectory() as scratch:
                before = run(rig, agent, scenario, plain := Path(scratch, "plain"))
                s = ctxlab.load(plain / before["transcripts"][0])
                for n, lever in enumerate(filter(None, tried(agent, scenario, s))):
                    after = run(rig, agent, scenario, out := Path(scratch, str(n)), lever)
                    works = lever.name != "hour_cache" or b'"1h"' in (out / "requests.jsonl").read_bytes()
                    sizes = before["input_tokens"], after["input_tokens"], forecast(s, agent, lever)
                    error, at = sizes[2] / sizes[1] - 1, (one["window_tokens"] for one in after["summaries"])
                    cells = agent.title, scenario, lever.title, *(f"{size / 1000:,.0f}K" for size in sizes)
                    print(
                        f"| {' | '.join(cells)} | {error:+.1%} | {', '.join(f'{n / 1000:.0f}K' for n in at)} |",
                        flush=True,
                    )
                    passed.append(after["finished"] and works and abs(error) <= TOLERANCE)
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
