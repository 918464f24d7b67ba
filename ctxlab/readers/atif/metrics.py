"""A step's usage, and the totals of steps whose usage is not that of one call."""

from ctxlab.readers.events import Usage
from ctxlab.readers.io.values import Record, count, mapping

WRITTEN = ("cache_creation_input_tokens", "cache_write_tokens", "cache_write_input_tokens")
REASONING = ("reasoning_tokens", "reasoning_output_tokens", "thoughts_tokens")


def _any_of(extra: Record, names: tuple[str, ...]) -> int:
    return max(count(extra.get(name)) for name in names)


def usage_of(step: Record, agent: str, states_cache: bool) -> Usage | None:
    """Converters leave out a zero, so no figure for the cache is zero if the file `states_cache` anywhere."""
    metrics = mapping(step.get("metrics"))
    extra = mapping(metrics.get("extra"))
    total, output = count(metrics.get("prompt_tokens")), count(metrics.get("completion_tokens"))
    written, reasoning = _any_of(extra, WRITTEN), _any_of(extra, REASONING)
    if agent.startswith("opencode"):
        total, output = total + written, output + reasoning
    elif agent == "gemini-cli":
        moved = min(count(extra.get("tool_tokens")), output)
        total, output = total + moved, output - moved
    cached = count(metrics.get("cached_tokens")) if states_cache or written else None
    hour = count(mapping(extra.get("cache_creation")).get("ephemeral_1h_input_tokens"))
    return Usage(total, cached, output, written, hour, min(reasoning, output) or None) if total else None


def final_usage(document: Record) -> Usage | None:
    final = mapping(document.get("final_metrics"))
    total, cached, output = (count(final.get(f"total_{name}_tokens")) for name in ("prompt", "cached", "completion"))
    return Usage(total, cached, output) if total else None


def summed(usages: list[Usage]) -> Usage:
    return Usage(sum(u.input for u in usages), sum(u.cached or 0 for u in usages), sum(u.output for u in usages))
