"""Time a command in a scratch home, and watch the memory of all its processes."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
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


def timed(command: list[str], home: Path, cold: bool = False) -> float:
    done = run(command, home, cold)
    if done.code:
        raise SystemExit(f"{' '.join(command)} failed: {done.output[-500:]}")
    return done.seconds


def in_turns(rounds: int, **timers: Callable[[], float]) -> dict[str, list[float]]:
    """Each timer once in every round, so that a slow minute on a shared machine slows all of them."""
    times: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            times[name].append(timer())
    return times


def ratio(ours: list[float], theirs: list[float]) -> str:
    """The median of the rounds' ratios, and their range."""
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
