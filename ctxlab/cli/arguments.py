"""The command line. Results go to standard output; unusable input exits 2 with one line."""

import argparse
import atexit
import gc
import io
import json
import os
import shlex
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ctxlab.advice.thresholds import BRIEF_TOKENS
from ctxlab.cli import commands
from ctxlab.errors import Abandoned, TranscriptError
from ctxlab.report import FORMAT_CHECKERS
from ctxlab.report.notebooks import TEXT_PARAMETERS

STOPS = (signal.SIGINT, signal.SIGTERM)
SESSION = "a transcript's path, a session's id or a prefix of it, or `latest`"
OWN = f"{SESSION}; by default, the calling agent's, or else this project's latest"
MANY = f"{SESSION}; or a folder or a glob"
PATHS = "files, folders or globs; by default, the agents' usual places"


def _words(text: str) -> list[str]:
    """As a shell splits them, but a backslash is itself: it may be in a regular expression or a Windows path."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return list(lexer)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"a quote in {text} is never closed") from error


def _value(name: str, text: str) -> Any:
    """JSON, a Python constant, or else text. A parameter that takes text gets it, whatever it looks like."""
    try:
        value = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text
    structured = value is None or (isinstance(value, list | dict) and name not in ("pattern", "project"))
    return text if name in TEXT_PARAMETERS and not structured else value


def _assignments(text: str) -> dict[str, Any]:
    pairs = [word.partition("=") for word in _words(text)]
    if odd := [name for name, equals, _ in pairs if not equals]:
        raise argparse.ArgumentTypeError(f"{odd[0]!r} is not name=value")
    return {name: _value(name, value) for name, _, value in pairs}


def _notebooks(text: str) -> list[str]:
    """Numbers, names and paths. A path with a space in it may be quoted, or stand alone."""
    return [text] if Path(text).is_file() else [name for word in _words(text) for name in word.split(",") if name]


def _page_or_folder(text: str) -> Path:
    """A closing slash means a folder, whatever its name looks like."""
    if text.endswith(("/", os.sep)):
        Path(text).mkdir(parents=True, exist_ok=True)
    return Path(text)


def _stop(number: int, _: object) -> None:
    for name in STOPS:  # a second one must not cut the tidying up short
        signal.signal(name, signal.SIG_IGN)
    raise KeyboardInterrupt(number)


@contextmanager
def _stoppable() -> Iterator[None]:
    """SIGTERM unwinds as Ctrl-C does, so that workers and kernels end with the command."""
    before = {name: signal.signal(name, _stop) for name in STOPS}
    try:
        yield
    finally:
        for name, handler in before.items():
            if signal.getsignal(name) is _stop:
                signal.signal(name, handler)


def share(text: str) -> float:
    value = float(text.removesuffix("%"))
    value = value / 100 if text.endswith("%") or value > 1 else value
    if not 0 < value <= 1:
        raise ValueError(text)
    return value


def _parser() -> argparse.ArgumentParser:
    prices, loading, as_json, pages, many, edits = (argparse.ArgumentParser(add_help=False) for _ in range(6))
    edits.add_argument("--undo", action="store_true", help="take back this command's last change to the settings")
    edits.add_argument("--yes", action="store_true", help="change the settings without asking")
    prices.add_argument("--prices", metavar="FILE", help="your own prices, as JSON")
    loading.add_argument(
        "--session", dest="session_id", metavar="ID", help="which session, in a file that holds several"
    )
    for group in (loading, many):
        group.add_argument("--repo", metavar="PATH", help="a git checkout or bundle with the commits")
        for role in ("supporting", "unrelated"):
            purpose = f"count these files as {role}; HASH:GLOB holds for one commit"
            group.add_argument(f"--{role}", action="append", metavar="GLOB", help=purpose)
    many.add_argument("paths", nargs="*", metavar="PATH", help=PATHS)
    many.add_argument("--since", metavar="YYYY-MM-DD", help="sessions that began on or after this day")
    many.add_argument("--until", metavar="YYYY-MM-DD", help="sessions that began on or before this day")
    many.add_argument("--project", metavar="TEXT", help="sessions of the project with this name or folder")
    many.add_argument("--agent", action="append", help="as `ctxlab list` names it; may be repeated")
    as_json.add_argument("--json", action="store_true", help="print JSON")
    pages.add_argument(
        "-o", "--output", type=_page_or_folder, metavar="PATH", help="the page or its folder (default: reports/)"
    )
    pages.add_argument(
        "--params",
        dest="parameters",
        type=_assignments,
        default={},
        metavar="'NAME=VALUE ...'",
        help="notebook parameters",
    )
    pages.add_argument("--redact", action="store_true", help="leave out all transcript text, paths and commit subjects")
    pages.add_argument(
        "--keep-notebooks", dest="keep", action="store_true", help="keep them, executed, beside the page"
    )
    parser = argparse.ArgumentParser(prog="ctxlab", description="See what filled a coding agent's context window.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, run: Callable[[argparse.Namespace], None], purpose: str, *parents: argparse.ArgumentParser
    ) -> Any:
        subparser = subparsers.add_parser(name, help=purpose, description=purpose, parents=parents)
        subparser.set_defaults(run=run)
        return subparser.add_argument

    add = command("report", commands.report, "write a session's report as one HTML page", pages, loading, prices)
    add("sessions", nargs="*", metavar="SESSION", help=f"{MANY}; by default, a sample")
    add("--notebooks", type=_notebooks, default=[], metavar="'01 03 mine.ipynb'", help="only these, yours included")
    add = command("lab", commands.lab, "open working copies of the notebooks in JupyterLab", loading, prices)
    add("session", nargs="?", metavar="SESSION", help=f"{SESSION}; by default, a sample")
    add("--options", type=shlex.split, default=[], metavar="'--no-browser ...'", help="for JupyterLab itself")
    add = command(
        "summary", commands.summary, "print a session's headline figures, plan and findings", as_json, loading, prices
    )
    add("session", metavar="SESSION", help=SESSION)
    add = command("list", commands.listing, "list sessions, newest first", as_json)
    add("paths", nargs="*", metavar="PATH", help=PATHS)
    add = command(
        "history", commands.history, "total many sessions, counting each call once", many, as_json, pages, prices
    )
    add("--report", action="store_true", help="write the history's page")
    add = command(
        "plan", commands.plan, "say what to change: at most three steps for each agent", many, as_json, edits, prices
    )
    add("--changed-on", metavar="YYYY-MM-DD", help="show instead whether a change made on this day worked")
    add("--apply", action="store_true", help="show each step as a change to the agent's settings, and ask to make it")
    command("setup", commands.setup, "add the status line and the handoff hook to the agent's settings", edits)
    add = command("export", commands.export, "write the tables as Parquet or CSV", loading, prices)
    add("sessions", nargs="+", metavar="SESSION", help=MANY)
    add("-o", "--output", type=Path, required=True, metavar="DIR")
    add("--redact", action="store_true", help="every figure and no text, to share or to pool")
    add("--by-folder", action="store_true", help="with --redact: take each folder that is named as one project")
    add("--format", choices=("parquet", "csv"), default="parquet")
    add = command("status", commands.status, "say whether to go on, compact or start again", as_json, loading, prices)
    add("session", nargs="?", metavar="SESSION", help=OWN)
    add("--line", action="store_true", help="as Claude Code's status line, from the JSON on standard input")
    add("--follow", action="store_true", help="print again whenever the transcript grows")
    add("--threshold", type=share, default=0.7, help="warn past this share of where the agent compacts (default: 0.7)")
    add("--limit", type=int, metavar="TOKENS", help="the window's size, if the log does not give it")
    add = command("handoff", commands.handoff, "print a Markdown brief to start a clean session with", loading, prices)
    add("session", nargs="?", metavar="SESSION", help=OWN)
    add("--hook", action="store_true", help="as an agent's SessionEnd and SessionStart hook, for /clear")
    add("--agent", default="claude", help="whose hook it is (default: claude)")
    add("--budget", type=int, default=BRIEF_TOKENS, metavar="TOKENS", help="its size at most (default: %(default)s)")
    add = command("text", commands.text, "print an item's whole text, unmasked", loading, prices)
    add("session", metavar="SESSION", help=SESSION)
    add("item", type=int, metavar="ITEM", help="its number in the report or the items table")
    add = command("cache", commands.cache, "show where the cache is and what it holds")
    add("--clear", action="store_true", help="delete all of it")
    command("mcp", commands.mcp, "serve summary, status, handoff, report and plan to an agent over stdio")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    for name in FORMAT_CHECKERS:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    os.environ.setdefault("NBFORMAT_VALIDATOR", "jsonschema")  # the other takes longer to compile than to run
    # Imports make many objects that live to the end. Scanning them, then and at exit, takes a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        args = _parser().parse_args(argv)
        with _stoppable() if args.run is not commands.mcp else nullcontext():
            args.run(args)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (TranscriptError, ValueError) as error:
        commands.tell(error)
        return 2
    except OSError as error:
        commands.tell(f"{error.filename}: {error.strerror}" if error.filename else error)
        return 2
    except KeyboardInterrupt as interrupt:
        code = 128 + int(interrupt.args[0] if interrupt.args else signal.SIGINT)
        if isinstance(interrupt, Abandoned):
            os._exit(code)
        return code
    return 0
