"""API list prices from genai-prices, or the user's own. They are not a subscription's bill."""

import json
import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from ctxlab.errors import TranscriptError
from ctxlab.tables.models import FAST_MODE, REROUTED, UNLISTED, US_ONLY, generation

Overrides = dict[str, dict[str, float]]
Prices = Mapping[str, Mapping[str, float]] | str | os.PathLike[str] | None


class Service(Struct, frozen=True):
    """How a call was served, as far as that bears on its price. Each is in the log's own words."""

    provider: str | None = None  # such as openrouter
    speed: str | None = None  # such as fast
    tier: str | None = None  # such as priority
    region: str | None = None  # such as us


STANDARD = Service()
PRICED_TIERS = ("priority", "fast", "flex", "ultrafast")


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
    except json.JSONDecodeError as error:
        raise TranscriptError(f"{origin}:{error.lineno}: not JSON: {error.msg} at column {error.colno}") from error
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


def _tiers(price: Any) -> tuple[Rates, ...]:
    prices = {key: p for key in Rates._fields[1:] if (p := getattr(price, f"{key}_mtok")) is not None}
    if not {"input", "output"} <= prices.keys():
        return ()
    starts = sorted({0, *(tier.start for p in prices.values() for tier in getattr(p, "tiers", ()))})
    return tuple(_rates(start, {key: _at_tier(p, start) for key, p in prices.items()}) for start in starts)


def scaled(tiers: tuple[Rates, ...], factor: float) -> tuple[Rates, ...]:
    return tuple(Rates(rates.above_tokens, *(rate * factor for rate in rates[1:])) for rates in tiers)


def _entry(model: str, provider: str | None) -> Any:
    """The list's entry: the logged provider's, else that of the provider whose spelling it is, else the maker's."""
    import genai_prices

    spelling = "aws" if re.search(r"\banthropic\.claude", model) else "openrouter" if "/" in model else None
    names = [(model, provider), (model, spelling)]
    if ":" not in model:  # a variant such as :batch has a price of its own
        names.append((model.rpartition("/")[2], None))
    for name, seller in dict.fromkeys(names):
        with suppress(LookupError):
            return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), name, provider_id=seller).model
    return None


def _served(entry: Any, moment: datetime, context: dict[str, str]) -> tuple[Rates, ...]:
    """The prices of a faster or slower service, or none if the list does not know them."""
    standard = _tiers(entry.get_prices(moment))
    # The list dates a service from when it began to record it, so an earlier call takes today's multiple.
    for day in (moment, datetime.now(UTC)) if standard else ():
        usual, special = _tiers(entry.get_prices(day)), _tiers(entry.get_prices(day, context))
        if special != usual:
            return special if day is moment else scaled(standard, special[0].input / usual[0].input)
    factor = FAST_MODE.get(entry.id) if context.get("speed") else None
    return scaled(standard, factor) if factor else ()


@cache
def _listed(model: str, day: date | None, service: Service) -> Listing:
    model, moment = model.removesuffix("[1m]"), datetime.combine(day, time(12), UTC) if day else datetime.now(UTC)
    is_claude = generation(model, "claude") is not None
    context = {"speed": "fast"} if service.speed == "fast" else {}
    if service.tier in PRICED_TIERS and not is_claude:  # Anthropic's priority tier is a contract, not a price
        context["service_tier"] = service.tier
    entry = _entry(model, service.provider)
    if model.endswith(":free"):
        return Listing((_rates(0, {"input": 0, "output": 0}),), entry and entry.context_window)
    if entry is not None:
        seller, last_day = REROUTED.get(entry.id, (service.provider, moment))
        moment = moment if seller == service.provider else min(moment, last_day)
        tiers = _served(entry, moment, context) if context else _tiers(entry.get_prices(moment))
        window = entry.context_window
    elif known := UNLISTED.get(re.sub(r"-\d{8}$", "", model)):
        tiers, window = () if context else (_rates(0, known[0]),), known[1]
    else:
        return Listing((), None)
    return Listing(scaled(tiers, US_ONLY) if is_claude and service.region == "us" else tiers, window)


def keys_for(model: str | None, overrides: Overrides) -> list[str]:
    """Those that match the model: its exact name first, and then the globs, from the one that spells out most."""
    keys = [key for key in overrides if key == model or fnmatchcase(model or "", key)]
    return sorted(keys, key=lambda key: (key != model, -len(key.replace("*", ""))))


def listing(model: str | None, when: float | None, overrides: Overrides, service: Service = STANDARD) -> Listing:
    """The model's prices on that day."""
    day = datetime.fromtimestamp(when, UTC).date() if when else None
    listed = _listed(model, day, service) if model else Listing((), None)
    keys = keys_for(model, overrides) if overrides else []
    return Listing((_rates(0, overrides[keys[0]]),), listed.window) if keys else listed
