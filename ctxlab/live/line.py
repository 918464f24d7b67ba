"""`ctxlab status --line`: the verdict as Claude Code's status line.

It runs after every message, so it reads only what Claude Code hands it and the log's tail, and loads no large library.
"""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from ctxlab import wording as w
from ctxlab.advice.thresholds import COMPACT, thresholds_for
from ctxlab.live.verdict import WORDS, Moment, judged
from ctxlab.locations import cache_folder
from ctxlab.readers.claude import AGENT
from ctxlab.readers.claude.billing import served_name, usage_of, window_of
from ctxlab.readers.claude.tail import tail
from ctxlab.readers.events import Request
from ctxlab.readers.io.values import Record, count, mapping, string
from ctxlab.readers.settings import in_force
from ctxlab.store.files import write_private
from ctxlab.tables.models import HOUR_CACHE, SHORT_CACHE
from ctxlab.tables.prices import Rates, keys_for, listing, read_overrides

USUAL_OVERHEAD = 25_000  # the log's tail does not show it
PRICES_SECONDS = 7 * 24 * 3600


def _tiers(call: Request) -> tuple[Rates, ...]:
    """Kept from an earlier run, since the price list takes longer to load than all the rest."""
    overrides, path = read_overrides(None), cache_folder() / "status/prices.json"
    key = repr((call.model, call.service, [overrides[key] for key in keys_for(call.model, overrides)]))
    known: Record = {}
    with suppress(OSError, ValueError):
        known = json.loads(path.read_bytes()) if time.time() - path.stat().st_mtime < PRICES_SECONDS else {}
    if key not in known:
        known[key] = listing(call.model, None, overrides, call.service).tiers
        with suppress(OSError):
            write_private(path, json.dumps(known).encode())
    return tuple(Rates(*rates) for rates in known[key])


def _moment(given: Record) -> Moment | None:
    calls, waiting = tail(Path(string(given.get("transcript_path"))))
    window, cache = mapping(given.get("context_window")), mapping(given.get("prompt_cache"))
    chosen = string(mapping(given.get("model")).get("id"))
    last = calls[-1] if calls else Request(served_name(chosen))
    # What Claude Code hands over is newer than the log, which it writes a moment later.
    usage = usage_of(mapping(window.get("current_usage")), True) or last.usage
    if usage is None:
        return None
    usages = [call.usage for call in calls if call.usage] or [usage]
    hourly = cache.get("ttl") == "1h" or any(one.written_1h for one in usages)
    idle = max(time.time() - (last.time or time.time()), 0)
    idle = idle if last.usage is None or last.usage.input == usage.input else 0
    warm = cache["warm"] if isinstance(cache.get("warm"), bool) else idle <= (HOUR_CACHE if hourly else SHORT_CACHE)
    large = usage.input > count(window_of(chosen))  # then the model has its long window
    limit = window_of(chosen) if not large else 1_000_000
    return Moment(
        window_tokens=usage.input + usage.output + waiting,
        cached_tokens=usage.input,
        overhead_tokens=min(USUAL_OVERHEAD, usage.input),
        output_tokens=median(one.output for one in usages),
        idle_seconds=idle,
        cache_warm=warm,
        writes="cache_write_1h" if hourly else "cache_write",
        tiers=_tiers(last),
        compacts_at_tokens=in_force(AGENT).trigger(served_name(chosen) or last.model, limit),
    )


def line(given: Record) -> str:
    if (moment := _moment(given)) is None:
        return "ctxlab: waiting for a call"
    now = judged(moment, thresholds_for(AGENT.name))
    size, trigger, pays = w.tokens(now["window_tokens"]), now["compacts_at_tokens"], now["compacting_pays_after_calls"]
    parts = [
        WORDS[now["verdict"]]
        + (f" (pays after {w.counted(pays, 'call')})" if pays and now["verdict"] == COMPACT else ""),
        f"{size} of {w.tokens(trigger)}{' !' if now['warning'] else ''}" if trigger else size,
        None if now["call_usd"] is None else f"next call ~{w.dollars(now['call_usd'])}",
        "cache warm" if now["cache_warm"] else "cache cold",
    ]
    return " · ".join(filter(None, parts))


def print_line() -> None:
    """Whatever goes wrong, it prints one line and no error."""
    text = "ctxlab: no status"
    with suppress(Exception):
        text = text if sys.stdin.isatty() else line(json.load(sys.stdin.buffer))
    sys.stdout.buffer.write(f"{text}\n".encode())
