"""Make data/runs and tests/runs: the real mini-swe-agent, with a scripted model, on made-up tasks.

Run it from the checkout, with the Python of a scratch environment that holds mini-swe-agent:

    env -i PATH=/usr/bin:/bin HOME="$(mktemp -d)" LITELLM_LOCAL_MODEL_COST_MAP=True VENV/bin/python tools/sample_runs.py

A task's hidden difficulty makes the model look around for longer, and makes its fix likelier to be wrong. Nothing that
it reads changes the fix. The `quiet` set differs only in asking for less output.
"""

import gzip
import json
import random
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import litellm
import litellm.cost_calculator  # the agent uses it, and only a real request would load it
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel
from minisweagent.models.litellm_response_model import LitellmResponseModel
from minisweagent.models.litellm_textbased_model import LitellmTextbasedModel

MODEL, TASKS = "gpt-5-mini", 40
REPOSITORIES = ("shop", "depot")
MODULES = ("cart", "fees", "stock", "tax", "users", "orders")
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git add -A && git diff --cached"
AS_JSON = '{"returncode": {{ output.returncode }}, "output": {{ output.output | tojson }}}'
CHECK = """import sys
import {name}
for n in range(30):
    print(f"case {{n}}: {name}_1({{n}}) gave {{{name}.{name}_1(n)}}, wanted {{n * 7}}")
sys.exit({name}.{name}_1(1) != 7)
"""


class Scripted:
    """Stands in for the provider, and for nothing else. A command of None is a reply that cannot be parsed."""

    script: Iterator[str | None]
    task: str
    sent = 0

    def _query(self, messages: list[dict[str, Any]], **_: Any) -> Any:
        command, text = next(self.script), "Next step."
        size = litellm.token_counter(text=json.dumps(messages).replace("\\n", "\n"))
        cached, self.sent = self.sent // 128 * 128, size
        output, name = litellm.token_counter(text=f"{text} {command}") + 5, f"{self.task}-{size}"
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        if isinstance(self, LitellmResponseModel):
            items = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]
            items += [{"type": "function_call", "call_id": name, **function}] if command else []
            usage = {"input_tokens": size, "output_tokens": output, "total_tokens": size + output}
            usage["input_tokens_details"] = {"cached_tokens": cached}
            return litellm.ResponsesAPIResponse(
                id=name, created_at=0, object="response", model=MODEL, output=items, usage=usage
            )
        message: dict[str, Any] = {"role": "assistant", "content": text}
        if command and isinstance(self, LitellmTextbasedModel):
            message["content"] += f"\n\n```mswea_bash_command\n{command}\n```"
        elif command:
            message["tool_calls"] = [{"id": name, "type": "function", "function": function}]
        usage = litellm.Usage(size, output, size + output, prompt_tokens_details={"cached_tokens": cached})
        return litellm.ModelResponse(id=name, model=MODEL, choices=[{"message": message}], usage=usage)


def make_repository(folder: Path, name: str, chance: random.Random) -> None:
    for module in MODULES:
        numbers = range(1, chance.randint(4, 16))
        functions = (f"def {module}_{n}(amount):\n    return amount * {n + 10}\n" for n in numbers)
        (folder / f"{module}.py").write_text("\n\n".join(functions))
    (folder / "check.py").write_text(CHECK.format(name=name))
    commit = "git init -q && git add -A && git -c user.name=sample -c user.email=a@example.com commit -qm Start"
    subprocess.run(commit, shell=True, cwd=folder, check=True)


def commands(name: str, difficulty: float, right: bool, quiet: bool, chance: random.Random) -> list[str | None]:
    check = "python3 -B check.py" + (" | tail -2" if quiet else "")
    detours = [check, f"cat {name}.py", f"grep {'-l' if quiet else '-n'} amount *.py"]
    wandering = [chance.choice([*detours, f"cat {chance.choice(MODULES)}.py"]) for _ in range(round(9 * difficulty))]
    fix = f"sed -i 's/amount \\* 11$/amount * {7 if right else 8}/' {name}.py"
    return [f"grep -n {name}_1 *.py", f"cat {name}.py", *wandering, fix, SUBMIT]


def run(task: str, name: str, script: list[str | None], path: Path, kind: type, **config: Any) -> bool:
    """Save the trajectory, and say whether the task's own check then passes."""
    model = type(kind.__name__, (Scripted, kind), {})(model_name=MODEL, **config)
    model.script, model.task = iter(script), task
    with tempfile.TemporaryDirectory() as folder:
        make_repository(Path(folder), name, random.Random(task))
        templates = {"system_template": "Work in the shell, a command at a time.", "instance_template": "{{task}}"}
        agent = DefaultAgent(model, LocalEnvironment(cwd=folder), **templates)
        agent.run(f"{name}_1 should multiply by seven. Fix it, then submit with: {SUBMIT}")
        text = json.dumps(agent.serialize({"instance_id": task})).replace(folder, "/testbed")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode(), mtime=0))
        return subprocess.run(["python3", "-B", "check.py"], cwd=folder, capture_output=True).returncode == 0


def make_set(label: str) -> None:
    rows = ["task,resolved"]
    for number in range(1, TASKS + 1):
        task = f"sample__{REPOSITORIES[number % 2]}-{number}"
        chance = random.Random(task)
        name, difficulty = chance.choice(MODULES), chance.random()
        right = random.Random(label + task).random() > difficulty
        script = commands(name, difficulty, right, label == "quiet", chance)
        resolved = run(task, name, script, Path(f"data/runs/{label}/{task}.traj.json.gz"), LitellmModel)
        rows.append(f"{task},{str(resolved).lower()}")
    Path(f"data/runs/{label}.csv").write_text("\n".join(rows) + "\n")


def make_layouts() -> None:
    script = ["cat cart.py", None, "cat users.py", "echo 1 > try.txt", "sed -i s/11/7/ cart.py", "rm try.txt", SUBMIT]
    for layout, kind, config in (
        ("tools", LitellmModel, {"observation_template": AS_JSON}),
        ("text", LitellmTextbasedModel, {}),
        ("responses", LitellmResponseModel, {}),
    ):
        run("sample__shop-0", "cart", script, Path(f"tests/runs/{layout}.traj.json.gz"), kind, **config)


if __name__ == "__main__":
    make_layouts()
    make_set("plain")
    make_set("quiet")
