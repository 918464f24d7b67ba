"""What ctxlab knows of models beyond genai-prices. docs/prices.md gives the source of each fact."""

import math
import re
from datetime import UTC, datetime
from functools import cache

# Dollars for a million tokens and the window, for models that the price list lacks.
UNLISTED: dict[str, tuple[dict[str, float], int]] = {
    "claude-opus-5-6": (
        {"input": 4, "cache_read": 0.2, "cache_write": 5, "cache_write_1h": 8, "output": 20},
        1_000_000,
    ),
}
# Multiples of the standard price that the list lacks.
FAST_MODE = {"claude-opus-4-6": 6.0}
US_ONLY = 1.1
# After these days, one seller answers the name with another model, and the list gives that model's price.
REROUTED = {"gemini-2.5-pro": ("google", datetime(2026, 11, 30, 12, tzinfo=UTC))}
SHORT_CACHE, HOUR_CACHE = 300, 3600


@cache
def generation(model: str | None, family: str) -> tuple[int, int] | None:
    """(4, 7) for claude-opus-4-7, or (5, 5) for gpt-5.5, under any provider's spelling. None for another family."""
    found = re.search(rf"{family}-(?:[a-z]+-)?(\d\d?)(?:[-.](\d\d?)(?!\d))?", model or "")
    return (int(found[1]), int(found[2] or 0)) if found else None


def cache_seconds(model: str | None) -> int:
    """How long a prefix can stay cached with no call, unless the caller pays for longer."""
    gpt = generation(model, "gpt") or (0, 0)
    return 1800 if gpt >= (5, 6) else 24 * 3600 if gpt == (5, 5) else 600 if gpt >= (4, 0) else SHORT_CACHE


def image_tokens(width: int, height: int, model: str | None) -> int:
    """Any other maker's model is taken to count as the older Claude models do."""
    patches = math.ceil(width / 32) * math.ceil(height / 32)
    if (generation(model, "gpt") or (0, 0)) >= (5, 5):
        return math.ceil(1.2 * min(patches, 10_000))
    if (model or "").rpartition("/")[2].startswith(("gpt", "o3", "o4", "codex")):
        return min(patches, 1536)
    if (generation(model, "claude") or (0, 0)) >= (4, 7):
        return min(math.ceil(width / 28) * math.ceil(height / 28), 4784)
    shrink = min(1, 1568 / max(width, height))
    return min(math.ceil(width * height * shrink**2 / 750), 1600)
