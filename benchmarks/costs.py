"""Measure what starting again costs, and test the range on sessions that it was not fitted to.

    python -m benchmarks.costs FOLDER...

Prints the quartiles that ctxlab/advice/replay/costs.py takes as defaults. Then it fits each half of the sessions,
and exits with 1 if a range misses the median of the other half.
"""

import sys

import polars as pl

import ctxlab
from ctxlab.advice.replay.costs import quartiles, starts


def main(paths: list[str]) -> int:
    cases = [starts(s) for s in sorted(ctxlab.load_history(*paths), key=lambda s: s.sessions["session_id"][0])]
    together = pl.concat(cases)
    for (start, measure), values in quartiles(together, least=1).items():
        count = together.filter(start=start)[measure].count()
        print(f"{start}, {measure}: {', '.join(f'{value:,.0f}' for value in values)} ({count} cases)")
    halves, tested, missed = (pl.concat(cases[0::2]), pl.concat(cases[1::2])), 0, 0
    for fitted, held_out in (halves, halves[::-1]):
        seen = quartiles(held_out)
        for key, (low, _, high) in quartiles(fitted).items():
            if key in seen:
                covered = low <= seen[key][1] <= high
                tested, missed = tested + 1, missed + (not covered)
                print(
                    f"{', '.join(key)}: {low:,.0f} to {high:,.0f}",
                    "covers" if covered else "MISSES",
                    f"{seen[key][1]:,.0f}",
                )
    print(f"{tested - missed} of {tested} ranges cover the held-out median")
    return int(bool(missed) or not tested)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
