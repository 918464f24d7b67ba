"""The order of the layers, and the recipe for a new agent."""

import ast
import json
import re
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter

from ctxlab.locations import PACKAGE, ROOT
from tests.scripts import write_lines

LAYERS = "errors locations wording tables readers actions context store analysis advice live charts display"
LAYERS += " history loading policies notebook report cli __main__ __init__"


def imports():
    """Each module's imports within the package, those in functions included."""
    paths = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    found = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                base = node.module if isinstance(node, ast.ImportFrom) else alias.name
                tried = f"{base}.{alias.name}", f"{base}.{alias.name}.__init__", base, f"{base}.__init__"
                found[module].update([name for name in tried if name in paths][:1])
    return found


def test_each_layer_imports_only_from_those_above_it():
    rank = {layer: n for n, layer in enumerate(LAYERS.split())}
    pairs = [(module, other) for module, others in imports().items() for other in others]
    assert len(pairs) > 300
    assert [(one, other) for one, other in pairs if rank[other.split(".")[1]] > rank[one.split(".")[1]]] == []


def test_there_is_no_import_circle():
    found = imports()
    assert len(list(TopologicalSorter(found).static_order())) == len(found)


def test_an_agent_added_by_the_documented_recipe_is_in_a_history(home, tmp_path):
    recipe = (ROOT / "docs/development.md").read_text(encoding="utf-8").partition("## Adding an agent")[2]
    readers = shutil.copytree(PACKAGE, tmp_path / "ctxlab") / "readers"
    (readers / "toy").mkdir()
    (readers / "toy/__init__.py").write_text(re.search(r"```python\n(.*?)```", recipe, re.DOTALL)[1])
    registry = (readers / "registry.py").read_text()
    listed = registry.replace("codex.AGENT,", "codex.AGENT, toy.AGENT,")
    (readers / "registry.py").write_text(
        listed.replace("from ctxlab.readers import ", "from ctxlab.readers import toy, ")
    )
    tools = [{"name": "run", "id": "1", "arguments": {"command": "git commit -m x"}, "result": "[main abc1234] x"}]
    write_lines(home / ".toy/one.jsonl", [{"toy": 1, "asked": "Hi", "input": 900, "output": 2, "tools": tools}])
    for choice in ([], ["--agent", "toy"]):
        printed = subprocess.check_output([sys.executable, "-m", "ctxlab", "history", "--json", *choice], cwd=tmp_path)
        assert [(row["agent"], row["input_tokens"], row["commits"]) for row in json.loads(printed)["sessions"]] == [
            ("toy", 900, 1)
        ]
    assert b"Toy session" in subprocess.check_output(
        [sys.executable, "-m", "ctxlab", "summary", "latest"], cwd=tmp_path
    )
