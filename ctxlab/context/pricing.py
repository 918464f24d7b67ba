"""Each call's prices: the user's, the list's, or else those that the agent's own record of its cost implies."""

from collections import defaultdict

from ctxlab.context.model import Trace
from ctxlab.readers.events import Request, Usage
from ctxlab.readers.log import Log
from ctxlab.tables.prices import Overrides, Rates, listing, scaled

# A record of cost gives only a total, so it is shared out as most price lists do: relative to fresh input.
USUAL_SHAPE = Rates(0, input=1, cache_read=0.1, cache_write=1.25, cache_write_1h=2, output=5)


def _weight(usage: Usage) -> float:
    cached, shape = usage.cached or 0, USUAL_SHAPE
    written = (usage.written - usage.written_1h) * shape.cache_write + usage.written_1h * shape.cache_write_1h
    return (
        usage.input - cached - usage.written + cached * shape.cache_read + written + usage.output * shape.output
    ) / 1e6


class Pricing:
    def __init__(self, log: Log, traces: list[Trace], overrides: Overrides) -> None:
        self.overrides = overrides
        self.implied_for: set[str | None] = set()  # the models whose calls have been priced from the agent's record
        records_by_model: dict[str | None, list[tuple[Usage, float]]] = defaultdict(list)
        for model, record in log.stated.items():
            records_by_model[model.removesuffix("[1m]")].append(record)
        for request in (call.request for trace in traces for call in trace.calls):
            if request.usage and request.stated_usd:  # an agent states 0 for a model that it has no price for
                records_by_model[request.model].append((request.usage, request.stated_usd))
        self.implied = {
            model: scaled((USUAL_SHAPE,), sum(usd for _, usd in records) / weight)
            for model, records in records_by_model.items()
            if (weight := sum(_weight(usage) for usage, _ in records)) > 0
        }

    def tiers(self, request: Request) -> tuple[Rates, ...]:
        if tiers := listing(request.model, request.time, self.overrides, request.service).tiers:
            return tiers
        if request.model in self.implied:
            self.implied_for.add(request.model)
        return self.implied.get(request.model, ())
