"""List the types of record in the installed Codex's own schema that ctxlab does not handle. Exits with 1 if any."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ctxlab.readers import registry
from ctxlab.readers.agents import Source
from ctxlab.readers.log import Log


def installed_schema(codex: str, scratch: Path) -> dict[str, Any]:
    """Codex runs in a scratch home, with no variable of yours but PATH, by which its launcher finds Node."""
    environment = {"PATH": os.environ.get("PATH", ""), "HOME": str(scratch), "CODEX_HOME": str(scratch)}
    command = [codex, "app-server", "generate-internal-json-schema", "--out", str(scratch)]
    subprocess.run(command, env=environment, cwd=scratch, check=True, capture_output=True, timeout=60)
    return json.loads((scratch / "RolloutLine.json").read_bytes())


def types_in(union: dict[str, Any]) -> list[str]:
    return [name for variant in union["oneOf"] for name in variant["properties"]["type"]["enum"]]


def unhandled(schema: dict[str, Any], scratch: Path) -> list[str]:
    """The reader is given one record of each type, so there is no second list to keep in step with it."""
    items = types_in(schema["definitions"]["ResponseItem"])
    records = [{"type": kind, "payload": {}} for kind in types_in(schema) if kind != "response_item"]
    records += [{"type": "response_item", "payload": {"type": kind}} for kind in items]
    path = scratch / "rollout.jsonl"
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records), encoding="utf-8")
    registry.read(Source(path, "codex"), log := Log(path, lambda *_: None))
    return sorted(log.unknown)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("codex", nargs="?", default="codex", help="the program; by default, the one on PATH")
    name = parser.parse_args().codex
    if not (codex := shutil.which(name)):
        parser.exit(2, f"{name}: no such program\n")
    with tempfile.TemporaryDirectory() as folder:
        try:
            missing = unhandled(installed_schema(str(Path(codex).absolute()), Path(folder)), Path(folder))
        except (OSError, subprocess.SubprocessError, ValueError, KeyError) as error:
            parser.exit(2, f"{codex}: gave no schema that can be read ({error})\n")
    print("\n".join(missing) or "ctxlab handles every type of record and of response item in this Codex's schema.")
    return bool(missing)


if __name__ == "__main__":
    sys.exit(main())
