"""API list prices from genai-prices, or the user's own. They are not a subscription's bill."""

import json
import math
import os
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ctxlab.errors import TranscriptError

Overrides = dict[str, dict[str, float]]
Prices = Mapping[str, Mapping[str, float]] | str | os.PathLike[str] | None


class Rates(NamedTuple):
    """Dollars for a million tokens, in a call whose input exceeds `above_tokens`."""

    above_tokens: int
    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float


class Listing(NamedTuple):
    tiers: tuple[Rates, ...]  # empty if the model is unpriced
    window: int | None


def rates_at(tiers: tuple[Rates, ...], input_tokens: float) -> Rates:
    for rates in reversed(tiers):
        if input_tokens > rates.above_tokens:
            return rates
    return tiers[0]


def _rates(above: int, given: Mapping[str, float]) -> Rates:
    """A rate that is not given is that of plain input."""
    write = given.get("cache_write", given["input"])
    read, hour = given.get("cache_read", given["input"]), given.get("cache_write_1h", write)
    return Rates(above, given["input"], read, write, hour, given["output"])


def read_overrides(prices: Prices) -> Overrides:
    """From a mapping, a JSON file, or the file that CTXLAB_PRICES names."""
    prices = prices or os.environ.get("CTXLAB_PRICES") or {}
    origin = "prices" if isinstance(prices, Mapping) else os.fspath(prices)
    try:
        table = prices if isinstance(prices, Mapping) else json.loads(Path(prices).expanduser().read_bytes())
        overrides = {model: {key: float(rate) for key, rate in rates.items()} for model, rates in table.items()}
    except OSError as error:
        raise TranscriptError(f"{origin}: {error.strerror}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise TranscriptError(f'{origin}: prices must look like {{"model": {{"input": 3, "output": 15}}}}') from error
    for model, rates in overrides.items():
        named = {"input", "output"} <= rates.keys() <= set(Rates._fields[1:])
        if not named or not all(0 <= rate < math.inf for rate in rates.values()):
            optional = "cache_read, cache_write and cache_write_1h"
            raise TranscriptError(
                f"{origin}: {model} needs input and output rates of 0 or more, and may add {optional}"
            )
    return overrides


def _at_tier(price: Any, above: int) -> float:
    if not hasattr(price, "tiers"):
        return float(price)
    return float(next((tier.price for tier in reversed(price.tiers) if tier.start <= above), price.base))


@cache
def _listed(model: str, day: date | None) -> Listing:
    import genai_prices

    moment = datetime.combine(day, time(12), UTC) if day else None
    for name in dict.fromkeys((model, model.rpartition("/")[2].removesuffix("[1m]"))):
        try:
            found = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), name, genai_request_timestamp=moment)
        except LookupError:
            continue
        prices = {key: p for key in Rates._fields[1:] if (p := getattr(found.model_price, f"{key}_mtok")) is not None}
        starts = sorted({0, *(tier.start for price in prices.values() for tier in getattr(price, "tiers", ()))})
        priced = {"input", "output"} <= prices.keys()
        tiers = (_rates(start, {key: _at_tier(p, start) for key, p in prices.items()}) for start in starts if priced)
        return Listing(tuple(tiers), found.model.context_window)
    return Listing((), None)


def listing(model: str | None, when: float | None, overrides: Overrides) -> Listing:
    """The model's prices on that day. An override's key may be a glob."""
    listed = _listed(model, datetime.fromtimestamp(when, UTC).date() if when else None) if model else Listing((), None)
    for pattern, rates in overrides.items():
        if pattern == model or fnmatchcase(model or "", pattern):
            return Listing((_rates(0, rates),), listed.window)
    return listed
