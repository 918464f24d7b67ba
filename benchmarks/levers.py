"""Run the real agents with and without each setting that a plan can advise, and compare with the replay.

    python -m benchmarks.levers RIG.py NPM_PREFIX

The rig plays the model on a loopback server; it is not part of this repository. Each setting is the very text that a
plan says to paste. Exits with 1 if a run does not finish, or a prediction is more than 10% off.
"""

import json
import subprocess
import sys
import tempfile
from itertools import chain, product
from pathlib import Path

import ctxlab
from ctxlab.advice.levers import TRIGGERS, Lever, levers
from ctxlab.policies import Costs
from ctxlab.readers.registry import AGENTS

RIGS_OWN = Costs(summary_tokens=1500)  # its script never reads anything again
TOLERANCE = 0.1


def run(rig: list[str], agent: str, scenario: str, out: Path, paste: str = "") -> dict[str, int]:
    settings = out.with_suffix(".settings")
    settings.write_text(f"{{{paste}}}" if agent == "claude" else paste)
    command = [sys.executable, *rig, agent, str(out), "--scenario", scenario, "--settings", str(settings)]
    subprocess.run(command, capture_output=True, check=False)
    return json.loads((out / "result.json").read_bytes())


def compare(rig: list[str], agent: str, scenario: str, plain: Path, lever: Lever) -> bool:
    """Prints a row of the table, and says whether it is as it should be."""
    out = plain.with_name(f"{plain.name}-{lever.name}{lever.trigger}")
    before, after = json.loads((plain / "result.json").read_bytes()), run(rig, agent, scenario, out, lever.paste)
    replayed = ctxlab.replay(ctxlab.load(plain / "transcript.jsonl"), [lever.policy(RIGS_OWN)], costs=RIGS_OWN)
    sizes = before["input_tokens"], after["input_tokens"], replayed["input_tokens"].item()
    asked = [b'"1h"' in (folder / "requests.jsonl").read_bytes() for folder in (plain, out)]
    works = bool(after["finished"]) and (lever.name != "hour_cache" or asked == [False, True])
    error = sizes[2] / sizes[1] - 1
    cells = AGENTS[agent].title, f"`{lever.paste}`", scenario, "yes" if works else "no"
    print(f"| {' | '.join([*cells, *(f'{size / 1000:,.0f}K' for size in sizes)])} | {error:+.1%} |")
    return works and abs(error) <= TOLERANCE


def main(script: str, prefix: str) -> int:
    rig, passed = [script, "--agents", prefix], []
    with tempfile.TemporaryDirectory() as scratch:
        for agent, scenario in product(("claude", "codex"), ("reads", "commands")):
            run(rig, agent, scenario, plain := Path(scratch, f"{agent}-{scenario}"))
            for lever in chain(*levers(AGENTS[agent], 0)):
                # The task's window peaks near 150K, so it can show the two lowest triggers.
                if lever.name in AGENTS[agent].settings and (lever.trigger or 0) <= TRIGGERS[1]:
                    passed.append(compare(rig, agent, scenario, plain, lever))
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
