"""Time a command in a scratch home, and watch the memory of all its processes."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

CTXLAB = [sys.executable, "-m", "ctxlab"]
SAMPLE_SECONDS = 0.05


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    code: int
    output: str


def environment(home: Path) -> dict[str, str]:
    """Neither we nor a peer may see this machine's own logs or settings."""
    kept = {name: os.environ[name] for name in ("PATH", "LANG", "SYSTEMROOT", "TMPDIR") if name in os.environ}
    folders = {
        "HOME": "",
        "USERPROFILE": "",
        "CLAUDE_CONFIG_DIR": ".claude",
        "CODEX_HOME": ".codex",
        "CTXLAB_CACHE": "cache",
    }
    return kept | {name: str(home / folder) for name, folder in folders.items()}


def _resident(pid: int) -> int:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
    return 0


def run(command: list[str], home: Path, cold: bool = False, watch: bool = False, cap_mb: float = float("inf")) -> Run:
    """`cold` first empties the cache of sessions. Watching memory costs time, so timed runs do not."""
    if cold:
        shutil.rmtree(home / "cache/sessions", ignore_errors=True)
    with tempfile.TemporaryFile("w+") as output:
        began, peak = time.perf_counter(), 0.0
        process = subprocess.Popen(command, env=environment(home), cwd=home, stdout=output, stderr=subprocess.STDOUT)
        while watch and process.poll() is None:
            if (peak := max(peak, _resident(process.pid) / 1e6)) > cap_mb:
                process.kill()
            time.sleep(SAMPLE_SECONDS)
        code = process.wait()
        seconds = time.perf_counter() - began
        output.seek(0)
        return Run(seconds, peak, code, output.read())


def timed(command: list[str], home: Path, repeats: int, cold: bool = False) -> float:
    """The median of some runs, all of which must succeed."""
    runs = [run(command, home, cold) for _ in range(repeats)]
    if failed := [one for one in runs if one.code]:
        raise SystemExit(f"{' '.join(command)} failed: {failed[0].output[-500:]}")
    return median(one.seconds for one in runs)
