"""Measure ctxlab on a folder of transcripts, beside ccusage, codeburn and claude-code-log where they are installed."""

import argparse
import json
import os
import shlex
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import median

import zstandard

from benchmarks.copies import lengthened, multiply, sessions_in
from benchmarks.measuring import CTXLAB, in_turns, ratio, run, timed
from ctxlab.readers.io.files import MAX_EXPANDED_BYTES
from ctxlab.readers.io.records import MAX_LINE_BYTES
from tests.scripts import Codex, source

PEERS = Path(__file__).parents[1] / ".peers"
HISTORY = [*CTXLAB, "history", "--json"]
REPLAY = """
import sys, time, ctxlab
load, replay = ctxlab.load, ctxlab.replay
began = time.perf_counter(); s = load(sys.argv[1]); loaded = time.perf_counter(); replay(s)
print(loaded - began, time.perf_counter() - loaded)
"""
LOAD_TIME = """
import sys, time, ctxlab.locations
ctxlab.load(ctxlab.locations.SAMPLE)  # so that the libraries are loaded
began = time.perf_counter(); ctxlab.load(sys.argv[1]); print(time.perf_counter() - began)
"""
COMPARED = (
    *(("cold", other) for other in ("earlier", "ccusage", "codeburn")),
    ("filtered", "cold"),
    ("cold page", "earlier cold page"),
    *((ours, "ccusage") for ours in ("warm", "first page", "warm page")),
)
PLAN = """
import sys, time, ctxlab
s, plan = ctxlab.load(sys.argv[1]), ctxlab.plan
began = time.perf_counter()
plan(s)
print(s.calls.height, time.perf_counter() - began)
"""
LOAD = "import sys, ctxlab; print(ctxlab.load(sys.argv[1]).calls.height)"


def peer(name: str) -> str | None:
    return shutil.which(
        name, path=os.pathsep.join([str(PEERS / "node_modules/.bin"), str(PEERS / "bin"), os.environ["PATH"]])
    )


def medians(times: dict[str, list[float]]) -> str:
    return ", ".join(f"{name} {median(seconds):.2f} s" for name, seconds in times.items())


def largest(args: argparse.Namespace, agent: str) -> Path | None:
    return max(
        (files[0] for files in sessions_in(args.folder)[agent]), key=lambda path: path.stat().st_size, default=None
    )


def _since(sessions: list[dict[str, str]]) -> tuple[str, int]:
    """The day that keeps nearest to 2% of the sessions, and how many that is."""
    days = sorted(row["started"][:10] for row in sessions if row["started"])
    kept = {day: sum(other >= day for other in days) for day in days}
    return min(kept.items(), key=lambda pair: abs(pair[1] - 0.02 * len(sessions)))


def history(args: argparse.Namespace, home: Path) -> Iterator[str]:
    once = sum(file.stat().st_size for group in sessions_in(args.folder).values() for files in group for file in files)
    size = multiply(args.folder, home, max(round(args.megabytes * 1e6 / once), 1))
    peak = run(HISTORY, home, cold=True, watch=True).peak_mb
    found, page = json.loads(run(HISTORY, home).output), [*CTXLAB, "history", "-o", "history.html"]
    totals, (since, kept) = found["totals"], _since(found["sessions"])
    yield f"{size / 1e6:.0f} MB, {totals['sessions']} sessions, {totals['input_tokens'] / 1e9:.2f}B input tokens"
    cached = sum(path.stat().st_size for path in (home / "cache/sessions").iterdir())
    yield f"a cache of {cached / 1e6:.0f} MB; the filter keeps {kept} sessions"
    timers = {
        "filtered": lambda: timed([*HISTORY, "--since", since], home, cold=True),
        "cold page": lambda: timed(page, home, cold=True),
        "cold": lambda: timed(HISTORY, home, cold=True),
        "warm": lambda: timed(HISTORY, home),
        "first page": lambda: timed(page, home),
        "warm page": lambda: timed(page, home),
    }
    if ccusage := peer("ccusage"):
        command = [ccusage, "daily", "--json", "--offline"]
        seen = json.loads(run(command, home).output)["totals"]["totalTokens"]
        yield f"{run([ccusage, '--version'], home).output.strip()} finds {seen / 1e9:.2f}B tokens"
        timers["ccusage"] = lambda: timed(command, home)
    if codeburn := peer("codeburn"):
        timers["codeburn"] = lambda: codeburn_cold(codeburn, home)
    if args.against:
        earlier = ["env", f"PYTHONPATH={args.against}", *HISTORY]
        timers["earlier"] = lambda: timed(earlier, home, cold=True)
        timers["earlier cold page"] = lambda: timed([*earlier[:2], *page], home, cold=True)
    times = in_turns(args.repeats, **timers)
    yield f"{medians(times)}; peak {peak:.0f} MB over all processes"
    for ours, theirs in COMPARED:
        if theirs in times:
            yield f"{ours} ÷ {theirs} {ratio(times[ours], times[theirs])}"


def codeburn_cold(program: str, home: Path) -> float:
    """With an empty cache, and with no way to fetch prices."""
    shutil.rmtree(home / ".cache/codeburn", ignore_errors=True)
    offline = ["env", "NODE_OPTIONS=--import=data:text/javascript,globalThis.fetch=undefined"]
    return timed([*offline, program, "report", "--from", "2000-01-01", "--to", "2100-01-01", "--format", "json"], home)


def many_files(args: argparse.Namespace, home: Path) -> Iterator[str]:
    """One episode that reads them all, and edits every tenth."""
    for files in (500, 5000):
        log = Codex(limit=10**8).prompt()
        for n in range(files):
            log.read(f"src/f{n}.js", source(f"f{n}", 30))
        for n in range(0, files, 10):
            log.edit(f"src/f{n}.js", source(f"f{n}", 1), [f"let changed{n} = 1;"])
        log.commit().say().save(home, f"{files}.jsonl")

    def load(files: int) -> float:
        return float(run([sys.executable, "-c", LOAD_TIME, f"{files}.jsonl"], home, cold=True).output)

    times = in_turns(args.repeats, few=lambda: load(500), many=lambda: load(5000))
    yield f"500 and 5,000 files, without start-up: {medians(times)}; ratio {ratio(times['many'], times['few'])}"


def scaling(args: argparse.Namespace, home: Path) -> Iterator[str]:
    few, many = (multiply(args.folder, home / str(n), n) and timed(HISTORY, home / str(n), cold=True) for n in (1, 10))
    yield f"ten times the sessions: {few:.2f} s to {many:.2f} s, ratio {many / few:.1f}"
    for agent in ("codex", "claude"):
        if path := largest(args, agent):
            seconds = []
            for times in (1, 10, 100):
                with (home / "long.jsonl").open("wb") as file:
                    file.writelines(lengthened(path, times))
                seconds.append(timed([sys.executable, "-c", LOAD, "long.jsonl"], home, cold=True))
            one, ten, hundred = seconds
            yield (
                f"{agent} session × 1, 10, 100: {one:.2f}, {ten:.2f}, {hundred:.2f} s, ratios {ten / one:.1f},"
                f" {hundred / ten:.1f}"
            )


def planning(args: argparse.Namespace, home: Path) -> Iterator[str]:
    path, seconds = largest(args, "claude"), []
    for times in (8, 16, 32) if path else ():
        with (home / "long.jsonl").open("wb") as file:
            file.writelines(lengthened(path, times))
        calls, taken = run([sys.executable, "-c", PLAN, "long.jsonl"], home, cold=True).output.split()
        seconds.append(f"{int(calls):,} calls in {float(taken):.2f} s")
    yield ", ".join(seconds)


def status_line(args: argparse.Namespace, home: Path) -> Iterator[str]:
    if not (path := largest(args, "claude")):
        return
    log = home / ".claude/projects/p/s.jsonl"
    log.parent.mkdir(parents=True)
    last = shutil.copyfile(path, log).read_bytes().splitlines(keepends=True)[-1]
    given = {"session_id": "s", "transcript_path": str(log), "cwd": str(home), "version": "2.1.358"}
    given |= {"model": {"id": "claude-opus-4-8", "display_name": "Opus"}}
    (home / "given.json").write_text(
        json.dumps(given | {"workspace": {"current_dir": str(home), "project_dir": str(home)}})
    )

    def once_grown(*command: str) -> float:
        with log.open("ab") as file:
            file.write(last)
        return timed(["sh", "-c", f"{shlex.join(command)} < given.json"], home)

    timers = {"ctxlab": lambda: once_grown(*CTXLAB, "status", "--line")}
    if ccusage := peer("ccusage"):
        timers["ccusage"] = lambda: once_grown(ccusage, "statusline", "--no-cache", "--offline")
    yield f"{log.stat().st_size / 1e6:.1f} MB; the first run, which loads the prices, {timers['ctxlab']():.2f} s"
    yield medians(times := in_turns(3 * args.repeats, **timers))
    if ccusage:
        yield f"ctxlab ÷ ccusage {ratio(times['ctxlab'], times['ccusage'])}"


def report(args: argparse.Namespace, home: Path) -> Iterator[str]:
    if not (path := largest(args, "claude")):
        return
    shutil.copyfile(path, home / "session.jsonl")
    command = [*CTXLAB, "report", "session.jsonl", "-o", "ours.html"]
    first, timers = timed(command, home), {"report": lambda: timed(command, home, cold=True)}
    yield f"a page of {(home / 'ours.html').stat().st_size / 1e6:.1f} MB, in {first:.2f} s on first use"
    if converter := peer("claude-code-log"):
        pages = (f"theirs{n}.html" for n in count())  # it would not write a page that exists
        timers["peer"] = lambda: timed([converter, "session.jsonl", "-o", next(pages)], home)
        timers["peer"]()  # its first use
    times = in_turns(args.repeats, **timers)
    yield medians(times)
    if converter:
        yield f"report ÷ claude-code-log {ratio(times['report'], times['peer'])}"
    runs = [
        run([sys.executable, "-c", REPLAY, "session.jsonl"], home, cold=True).output.split()
        for _ in range(args.repeats)
    ]
    load, replay = (median(map(float, column)) for column in zip(*runs, strict=True))
    yield f"cold load {load:.2f} s, replay of all policies {replay:.2f} s, ratio {replay / load:.2f}"


def limits(args: argparse.Namespace, home: Path) -> Iterator[str]:
    for path in filter(None, (largest(args, "codex"), largest(args, "claude"))):
        with (home / "huge.jsonl").open("wb") as file:
            file.writelines(lengthened(path, 2**30 // path.stat().st_size + 1))
        huge = run([sys.executable, "-c", LOAD, "huge.jsonl"], home, watch=True, cap_mb=2000)
        yield (
            f"1 GiB from {path.name}: exit {huge.code}, {huge.output.strip()[-80:]} calls, {huge.seconds:.0f} s,"
            f" peak {huge.peak_mb:.0f} MB"
        )
    (home / "line").write_bytes(b'{"type":"' + b"a" * MAX_LINE_BYTES + b'"}\n')
    (home / "nesting").write_bytes(b'{"a":' * 10**6 + b"1" + b"}" * 10**6 + b"\n")
    (home / "junk").write_bytes(b"x\n" * 10**8)
    with zstandard.open(home / "expansion", "wb") as bomb:
        bomb.write(b'{"type":"session_meta","payload":{}}\n')
        for _ in range(2 * MAX_EXPANDED_BYTES // 2**20):
            bomb.write(b"\n" * 2**20)
    with closing(sqlite3.connect(home / "lock", isolation_level=None)) as writer:
        writer.executescript("CREATE TABLE sessions (id); CREATE TABLE messages (id); BEGIN EXCLUSIVE")
        for name in ("line", "nesting", "junk", "expansion", "lock"):
            refusal = run([*CTXLAB, "summary", f"./{name}"], home, watch=True, cap_mb=2000)
            cause = refusal.output.strip().partition(f"{name}: ")[2]
            yield f"{name}: exit {refusal.code} in {refusal.seconds:.1f} s, peak {refusal.peak_mb:.0f} MB: {cause}"


def cache_model(args: argparse.Namespace, home: Path) -> Iterator[str]:
    os.environ["CTXLAB_CACHE"] = str(home / "cache")
    from ctxlab import load_history
    from ctxlab.advice.replay.runner import Replayer
    from ctxlab.advice.replay.simulation import Simulation
    from ctxlab.policies import AsRecorded

    errors: dict[str, list[float]] = {"with": [], "without": []}
    for s in load_history(args.folder):
        costs = s.calls.filter(thread="main")["cost_usd"]
        if len(costs) >= 30 and not costs.has_nulls():
            replayer = Replayer(s)
            for name, misses in (("with", replayer.misses), ("without", None)):
                modelled = sum(call.cost_usd or 0 for call in Simulation(replayer.recording, misses).run(AsRecorded()))
                errors[name].append(abs(modelled / float(costs.sum()) - 1))
    for name, found in errors.items():
        if found:
            within = f"{sum(error <= 0.05 for error in found)} of {len(found)} within 5%"
            yield f"{name} the logged misses: median error {median(found):.1%}, worst {max(found):.1%}, {within}"


def main() -> None:
    parts = {
        part.__name__: part
        for part in (history, report, planning, status_line, cache_model, many_files, scaling, limits)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda name: Path(name).expanduser().resolve() if name else None)
    parser.add_argument("--only", action="append", choices=parts, help="by default, all; limits writes a 1 GiB file")
    parser.add_argument("--megabytes", type=int, default=190, help="the size to multiply the history to")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="an earlier ctxlab, for the cold history")
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()
    if args.folder is None or not any(sessions_in(args.folder).values()):
        parser.error("name a folder with Codex or Claude Code transcripts: make bench FOLDER=...")
    for name in args.only or parts:
        with tempfile.TemporaryDirectory() as home:
            for line in parts[name](args, Path(home)):
                print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
