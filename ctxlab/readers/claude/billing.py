"""What Claude Code logs of a call's tokens, how it was served, its own totals and the window's size."""

import re

from ctxlab.readers.events import Usage
from ctxlab.readers.io.values import Record, count, mapping, string
from ctxlab.readers.log import dollars
from ctxlab.tables.prices import Service

SMALL_WINDOW, LARGE_WINDOW = 200_000, 1_000_000
LARGE_MARK = "[1m]"
# These have the small window unless their id bears the mark: every Claude 3, and Claude 4 up to 4.6.
_SMALL_BY_DEFAULT = re.compile(r"claude-(3|(opus|sonnet|haiku)-4([-.][0-6](?!\d)|-\d{8}|@|$))")


def usage_of(fields: Record, confirmed: bool) -> Usage | None:
    cached, written = count(fields.get("cache_read_input_tokens")), count(fields.get("cache_creation_input_tokens"))
    total = count(fields.get("input_tokens")) + cached + written
    hour = count(mapping(fields.get("cache_creation")).get("ephemeral_1h_input_tokens"))
    return Usage(total, cached, count(fields.get("output_tokens")), written, hour, None, confirmed) if total else None


def service_of(fields: Record, earlier: Service) -> Service:
    """`earlier` is what the response's earlier lines said."""
    return Service(
        speed=string(fields.get("speed")) or earlier.speed,
        tier=string(fields.get("service_tier")) or earlier.tier,
        region=string(fields.get("inference_geo")) or earlier.region,
    )


def served_name(model_id: str) -> str:
    """The name under which responses report the model that the user chose."""
    return re.sub(r"(?i)\[1m\]", "", model_id)


def window_of(model_id: str) -> int | None:
    """The window that the id of the chosen model shows. A response's model lacks the mark, and shows nothing."""
    if LARGE_MARK in model_id.lower():
        return LARGE_WINDOW
    return SMALL_WINDOW if _SMALL_BY_DEFAULT.search(model_id) else None


def stated_window(record: Record, model: str | None) -> int | None:
    """The window of this model, from a `cost-state` or `result` record."""
    windows = [
        count(mapping(fields).get("contextWindow")) or (LARGE_WINDOW if served_name(name) != name else 0)
        for name, fields in mapping(record.get("modelUsage")).items()
        if served_name(name) == model
    ]
    return max(windows, default=0) or None


def stated_totals(record: Record) -> dict[str, tuple[Usage, float]]:
    """The running totals of a `cost-state` or `result` record, less those whose cost the agent had to guess."""
    totals: dict[str, tuple[Usage, float]] = {}
    for name, value in {} if record.get("hasUnknownModelCost") else mapping(record.get("modelUsage")).items():
        fields = mapping(value)
        if (usd := dollars(fields.get("costUSD"))) is None or fields.get("costBasis") == "unknown":
            continue
        usage, before = totals.get(served_name(name), (Usage(0), 0.0))
        cached, written = count(fields.get("cacheReadInputTokens")), count(fields.get("cacheCreationInputTokens"))
        usage.input += count(fields.get("inputTokens")) + cached + written
        usage.cached = (usage.cached or 0) + cached
        usage.output += count(fields.get("outputTokens"))
        usage.written += written
        usage.written_1h += count(fields.get("cacheCreationEphemeral1hInputTokens"))
        if usage.input:
            totals[served_name(name)] = usage, before + usd
    return totals
