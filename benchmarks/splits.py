"""How often the follow-up sees a change where there was none.

    python -m benchmarks.splits FOLDER... [--seed N]

It splits the sessions at random, 200 times, and asks of every lever whether it was taken. Exits with 1 if one ever is,
or if more than 7% of the intervals on the cost exclude zero.
"""

import argparse
import random
import sys

import polars as pl

import ctxlab
from ctxlab.advice.follow_up import ENOUGH_SESSIONS, compared, figures

SPLITS, MOST_FALSE = 200, 0.07


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    h, chance = ctxlab.load_history(*args.folders), random.Random(args.seed)
    steps = [step | {"marks": []} for step in ctxlab.trials(h).to_dicts() if step["lever"] != "trim_overhead"]
    sessions, found = figures(h, steps), []
    for _ in range(SPLITS):
        shuffled = sessions.sample(fraction=1, shuffle=True, seed=chance.randrange(2**32))
        cut = chance.randint(2 * ENOUGH_SESSIONS, sessions.height - 2 * ENOUGH_SESSIONS)
        found.append(compared(steps, shuffled[:cut], shuffled[cut:]))
    taken = pl.concat(one.steps for one in found).filter(pl.col("taken").is_in(["yes", "partly"]))
    print(f"{taken.height} of {SPLITS * len(steps):,} steps were judged taken", *taken["title"].unique())
    costs = pl.concat(one.costs for one in found).drop_nulls("change_low")
    rates = costs.group_by("measure").agg(false=pl.col("verdict").is_in(["better", "worse"]).mean(), intervals=pl.len())
    for measure, false, count in rates.sort("measure").iter_rows():
        print(f"{measure}: {false:.1%} of {count} intervals exclude zero")
    return int(bool(taken.height) or rates.filter(pl.col("measure") != "failed edits")["false"].max() > MOST_FALSE)


if __name__ == "__main__":
    sys.exit(main())
