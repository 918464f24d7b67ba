"""What each command does. Each imports what it needs when it runs, so that none pays for another's libraries."""

import json
import sys
import time
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctxlab import wording
from ctxlab.errors import EmptySessionError, TranscriptError
from ctxlab.locations import names_many

if TYPE_CHECKING:
    from ctxlab.history import History, Session
    from ctxlab.readers.agents import Source

PROBLEMS_SHOWN = 5
FOLLOW_SECONDS = 1.0
LOADING = ("repo", "supporting", "unrelated", "prices")
FILTERS = ("since", "until", "project", "agent", *LOADING)


def tell(message: object) -> None:
    print(f"ctxlab: {wording.excerpt(str(message), 2000)}", file=sys.stderr)


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name))}


def _source(args: Namespace, name: str | None) -> "Source":
    from ctxlab.readers.discovery import own_session, resolve

    return resolve(name, args.session_id) if (name := name or args.session_id) else own_session()


def _loaded(args: Namespace, name: str | None) -> "Session":
    from ctxlab.context.options import options_from
    from ctxlab.loading import load_source

    return load_source(_source(args, name), options_from(**_given(args, *LOADING)))


def _load(args: Namespace, name: str | None) -> "Session":
    """With its problems told."""
    s = _loaded(args, name)
    problems = s.problems.drop_nulls("file")
    # Where reading stopped matters more than the lines that were skipped on the way.
    problems = problems.sort(~problems["message"].str.starts_with("stopped"), maintain_order=True)
    for line, message, file in problems.select("line", "message", "file").head(PROBLEMS_SHOWN).iter_rows():
        tell(f"{file}{f':{line}' if line else ''}: {message}")
    if problems.height > PROBLEMS_SHOWN:
        tell(f"{problems.height - PROBLEMS_SHOWN} more are in the problems table")
    for message in s.unmatched:
        tell(message)
    return s


def summary(args: Namespace) -> None:
    from ctxlab.cli.terminal import summary_text

    s = _load(args, args.session)
    print(json.dumps(s.summary(), indent=2) if args.json else summary_text(s))


def report(args: Namespace) -> None:
    from ctxlab.report.reports import write_report

    parameters = _given(args, "session_id", "redact", *LOADING) | args.parameters
    print(
        write_report([name for name in args.sessions if name], args.output, args.notebooks, parameters, tell, args.keep)
    )


def lab(args: Namespace) -> None:
    from ctxlab.report.lab import open_lab, working_copies

    folder = working_copies(args.session, _given(args, "session_id", *LOADING))
    tell(f"your working copies are in {folder}")
    open_lab(folder, args.options)


def listing(args: Namespace) -> None:
    from ctxlab.cli.terminal import listing_text
    from ctxlab.readers.discovery import find_sources, list_sessions
    from ctxlab.tables.frames import json_safe

    failures: list[TranscriptError] = []
    sessions = list_sessions(find_sources(args.paths, failures.append), failures.append)
    if args.paths and failures and sessions.is_empty():
        raise failures[0]
    for failure in failures:
        tell(f"skipped {failure}")
    if args.json:
        print(json.dumps([json_safe(row) for row in sessions.iter_rows(named=True)], indent=2))
    else:
        print(listing_text(sessions) if sessions.height else "No session was found.")


def _paths(args: Namespace) -> list[str]:
    return [str(Path(path).expanduser().absolute()) for path in args.paths if path]


def _tell_of(h: "History") -> None:
    """What is missing from its totals, and which options had no effect."""
    missing = [f"skipped {message}" for message in h.skipped["message"]] + [
        f"{row['source']}: {wording.counted(row['unread'], 'damaged part')} not read, so its totals are partial"
        for row in h.sessions.iter_rows(named=True)
        if row["unread"]
    ]
    for message in [*missing[:PROBLEMS_SHOWN], *h.unmatched]:
        tell(message)
    if len(missing) > PROBLEMS_SHOWN:
        tell(f"{len(missing) - PROBLEMS_SHOWN} more files were skipped or are damaged; `history --json` lists them")


def _load_history(paths: list[str], options: dict[str, Any]) -> "History":
    from ctxlab.loading import load_history

    _tell_of(h := load_history(*paths, **options))
    if not len(h) and (
        asked := [f"{name}={value}" for name, value in options.items() if name not in LOADING and value]
    ):
        raise TranscriptError(f"{', '.join(paths) or 'the usual places'}: no session matches {' '.join(asked)}")
    return h


def setup(args: Namespace) -> None:
    from ctxlab.cli import applying

    applying.undo("setup", args.yes) if args.undo else applying.setup(args.yes)


def plan(args: Namespace) -> None:
    from ctxlab.advice.plan import keep_thresholds
    from ctxlab.cli import applying

    if args.undo:
        applying.undo("plan", args.yes)
        return
    h = _load_history(_paths(args), _given(args, *FILTERS))
    keep_thresholds(h)
    applying.apply(h, args.yes) if args.apply else _print_plan(args, h)


def _print_plan(args: Namespace, h: "History") -> None:
    from ctxlab.advice.follow_up import follow_up
    from ctxlab.advice.plan import plan
    from ctxlab.advice.record import outcome
    from ctxlab.cli.terminal import bill_text
    from ctxlab.display.plans import outcome_sentences, plan_text
    from ctxlab.display.sentences import total_sentences

    if args.changed_on and args.json:
        print(
            json.dumps(
                {key: rows.to_dicts() for key, rows in follow_up(h, args.changed_on)._asdict().items()}, indent=2
            )
        )
    elif args.changed_on:
        print("\n".join(outcome_sentences(h, args.changed_on)) or "No session was found.")
    elif args.json:
        last = outcome(h)
        applied = last and {"applied": last.applied.isoformat()} | {
            k: v.to_dicts() for k, v in last.found._asdict().items()
        }
        found = {"steps": plan(h).to_dicts(), "totals": h.summary(), "skipped": list(h.skipped["message"])}
        print(json.dumps(found | {"follow_up": applied}, indent=2))
    else:
        parts = ["\n".join(outcome_sentences(h)), "\n".join(total_sentences(h.summary())[:3])]
        print("\n\n".join(filter(None, parts + ([bill_text(h), plan_text(h)] if len(h) else []))))


def history(args: Namespace) -> None:
    options = _given(args, *FILTERS) | {name: value for name, value in args.parameters.items() if name in FILTERS}
    paths = _paths(args)
    if args.report or args.output:
        from ctxlab.report.reports import write_history

        def load() -> None:
            if not len(_load_history(paths, options)):
                raise TranscriptError(f"{', '.join(paths) or 'the usual places'}: no session was found")

        print(
            write_history(
                args.output, {"paths": paths} | options | _given(args, "redact") | args.parameters, args.keep, load
            )
        )
        return
    h = _load_history(paths, options)
    h = h.without_words() if args.redact else h
    if args.json:
        from ctxlab.tables.frames import json_safe

        sessions = [json_safe(row) for row in h.sessions.iter_rows(named=True)]
        print(
            json.dumps({"totals": h.summary(), "sessions": sessions, "skipped": list(h.skipped["message"])}, indent=2)
        )
    else:
        from ctxlab.cli.terminal import largest_sessions_text
        from ctxlab.display.sentences import total_sentences

        print("\n".join(total_sentences(h.summary())) + (f"\n\n{largest_sessions_text(h.sessions)}" if len(h) else ""))


def export(args: Namespace) -> None:
    from ctxlab.context.options import options_from
    from ctxlab.loading import history_of
    from ctxlab.readers.discovery import find_named
    from ctxlab.readers.registry import files_of
    from ctxlab.store.redaction import Numbering
    from ctxlab.tables.export import write_export

    if args.by_folder and not args.redact:
        raise ValueError("--by-folder names the projects of a redacted export, so it needs --redact")
    if len(args.sessions) == 1 and not names_many(args.sessions[0]):
        h: History = _load(args, args.sessions[0])
    else:
        failures: list[TranscriptError] = []
        files = {source: files_of(source) for source in find_named(args.sessions, failures.append)}
        h = history_of(files, options_from(**_given(args, *LOADING)), failures)
        if not len(h):
            raise TranscriptError(next(iter(h.skipped["message"]), f"{args.sessions[0]}: holds no transcript"))
        _tell_of(h)
    folders = [Path(name).expanduser().resolve() for name in args.sessions] if args.by_folder else []
    grouped = {key: str(f) for key, source in h.sources.items() for f in folders if source.path.is_relative_to(f)}
    h = h.without_words(Numbering(projects=grouped)) if args.redact else h
    count = write_export([h] if h.is_session else h, args.output, args.format, args.redact)
    tell(f"exported {wording.counted(count, 'session')}")
    print(args.output)


def text(args: Namespace) -> None:
    whole = _load(args, args.session).text(args.item)
    print(wording.printable(whole) if sys.stdout.isatty() else whole)


def handoff(args: Namespace) -> None:
    if args.hook:
        from ctxlab.live.hook import run_hook

        run_hook(args.agent, args.budget, lambda path: _loaded(args, str(path)))
        return
    from ctxlab.live.handoff import handoff

    print(handoff(_load(args, args.session), args.budget), end="")


def status(args: Namespace) -> None:
    if args.line:
        from ctxlab.live.line import print_line

        print_line()
        return
    from ctxlab.context.options import options_from
    from ctxlab.live.status import status, status_text
    from ctxlab.loading import load_source
    from ctxlab.store.cache import slot_for

    source, options = _source(args, args.session), options_from(**_given(args, *LOADING))
    seen, shown = None, None
    while True:
        began = time.monotonic()
        if (slot := slot_for(source, options)) != seen:
            try:
                now = status(load_source(source, options), args.threshold, args.limit)
            except TranscriptError as error:
                if not args.follow or (shown is None and not isinstance(error, EmptySessionError)):
                    raise
                tell(f"{error}; waiting")
            else:
                if now != shown:
                    print(json.dumps(now) if args.json else status_text(now), flush=True)
                shown = now
            seen = slot
        if not args.follow:
            return
        time.sleep(max(FOLLOW_SECONDS, 3 * (time.monotonic() - began)))  # a long transcript must not hog a core


def cache(args: Namespace) -> None:
    from ctxlab.locations import cache_folder
    from ctxlab.store.cache import contents, prune, size_limit

    prune()
    files = contents()
    sessions = wording.counted(sum(path.suffix == ".tables" for path in files), "session")
    held = f"{sessions}, {sum(path.stat().st_size for path in files) / 1e6:,.1f} MB"
    for path in files if args.clear else ():
        path.unlink(missing_ok=True)
    print(
        f"{cache_folder()}: " + (f"cleared {held}" if args.clear else f"{held} of at most {size_limit() / 1e6:,.0f} MB")
    )


def mcp(_: Namespace) -> None:
    try:
        from ctxlab.cli.mcp_server import server
    except ModuleNotFoundError as error:
        raise ValueError('the MCP server needs the mcp extra: pip install ".[mcp]" in the checkout') from error
    server.run("stdio")
