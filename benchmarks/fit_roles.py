"""Fit the model of supporting files, and score it on sessions left out of the fit. See docs/roles.md.

    python -m benchmarks.fit_roles --labels LABELS.json ROOT [--labels ...] [--write]

A label file is a JSON list of {"transcript", "sha", "path", "role"}: a transcript's path under ROOT, a commit in it,
a file that was read for that commit, and "supporting" or "unrelated".
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from ctxlab.context import role_weights, roles
from ctxlab.context.build import build
from ctxlab.context.model import Episode, Role
from ctxlab.context.options import Options
from ctxlab.context.verdicts import Verdict
from ctxlab.readers.discovery import resolve
from ctxlab.tables.labels import SIGNAL

PENALTY = 20.0  # on the squared weights of the standardised features
NEWTON_STEPS = 25
RESAMPLES = 2000


class Example(NamedTuple):
    source: str  # the label file
    session: Path
    supporting: bool
    role: Role | None  # what ctxlab says, if it lists the file


def episodes_of(transcript: Path) -> list[Episode]:
    """The tables do not hold the features, so watch a build go by."""
    with mock.patch.object(roles, "assign_roles", wraps=roles.assign_roles) as watched:
        build(resolve(transcript, None), Options())
    return [episode for call in watched.call_args_list for episode in call.args[0].episodes]


def read_examples(sources: list[tuple[Path, Path]]) -> Iterator[Example]:
    by_session = defaultdict(list)
    for labels, root in sources:
        for row in json.loads(labels.read_text(encoding="utf-8")):
            by_session[(root / row["transcript"]).resolve()].append((str(labels), row))
    for session, rows in by_session.items():
        episodes = episodes_of(session)
        for source, row in rows:
            behind = (e for e in episodes if any((c.sha or "").startswith(row["sha"][:7]) for c in e.commits))
            found = (role for episode in behind for file, role in episode.roles.items() if file.name == row["path"])
            yield Example(source, session, row["role"] == "supporting", next(found, None))


def fit(examples: list[Example]) -> tuple[float, dict[str, float]]:
    """Ridge logistic regression on the files that the model judges, with the two roles weighted equally."""
    judged = [(e.role.features, e.supporting) for e in examples if isinstance(e.role, Verdict)]
    if len({supporting for _, supporting in judged}) < 2:
        raise SystemExit("too few labels: both roles are needed, whichever session is left out")
    x, y = np.array([list(values.values()) for values, _ in judged]), np.array([truth for _, truth in judged])
    mean, spread = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
    z = np.column_stack([np.ones(len(x)), (x - mean) / spread])
    share = np.where(y, 0.5 / y.mean(), 0.5 / (1 - y.mean()))
    penalty, w = np.diag([0, *[PENALTY] * x.shape[1]]), np.zeros(z.shape[1])
    for _ in range(NEWTON_STEPS):
        p = 1 / (1 + np.exp(-z @ w))
        w -= np.linalg.solve((z.T * share * p * (1 - p)) @ z + penalty, z.T @ (share * (p - y)) + penalty @ w)
    weights = w[1:] / spread
    return float(w[0] - weights @ mean), dict(zip(judged[0][0], weights.tolist(), strict=True))


def is_right(example: Example, intercept: float, weights: dict[str, float]) -> bool:
    """A file that ctxlab does not list is a miss, whatever its label."""
    role = example.role
    if isinstance(role, Verdict):
        score = intercept + sum(weights[name] * value for name, value in role.features.items())
        return (score >= 0) == example.supporting
    return role is not None and (role.role in SIGNAL) == example.supporting


def cross_validate(examples: list[Example]) -> np.ndarray:
    """Whether each example is judged rightly by a model fitted to the other sessions."""
    models = {out: fit([e for e in examples if e.session != out]) for out in {e.session for e in examples}}
    return np.array([is_right(e, *models[e.session]) for e in examples])


def report(name: str, examples: list[Example], right: np.ndarray) -> str:
    """The interval comes from drawing whole sessions with replacement."""
    truth = np.array([e.supporting for e in examples])
    names, session = np.unique([str(e.session) for e in examples], return_inverse=True)
    draws = np.random.default_rng(0).multinomial(len(names), [1 / len(names)] * len(names), RESAMPLES)[:, session]
    with np.errstate(invalid="ignore"):  # a draw may lack one of the roles
        drawn = sum(draws @ (right & side) / (draws @ side) for side in (truth, ~truth)) / 2
    low, high = np.nanquantile(drawn, [0.025, 0.975])
    supporting, unrelated = right[truth].mean(), right[~truth].mean()
    return (
        f"{name}: {len(examples)} files in {len(names)} sessions; balanced accuracy {(supporting + unrelated) / 2:.3f}"
        f" (95%: {low:.2f} to {high:.2f}); recall of supporting {supporting:.2f}, of unrelated {unrelated:.2f}"
    )


def as_module(intercept: float, weights: dict[str, float]) -> str:
    rows = "".join(f'    "{name}": {round(weight, 3)},\n' for name, weight in weights.items())
    head = '"""The weights of the model in verdicts.py. benchmarks/fit_roles.py writes this file."""'
    return f"{head}\n\nINTERCEPT = {round(intercept, 3)}\nWEIGHTS = {{\n{rows}}}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--labels", nargs=2, action="append", type=Path, required=True, metavar=("LABELS", "ROOT"))
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    arguments = parser.parse_args()
    examples = list(read_examples(arguments.labels))
    right = cross_validate(examples)
    print(report("Each session left out in turn", examples, right))
    for source in sorted({e.source for e in examples}):
        print(
            report(source, [e for e in examples if e.source == source], right[[e.source == source for e in examples]])
        )
    unlisted, modelled = sum(e.role is None for e in examples), sum(isinstance(e.role, Verdict) for e in examples)
    print(f"The model judged {modelled} files and rules {len(examples) - modelled - unlisted}; {unlisted} not found.")
    print(module := as_module(*fit(examples)))
    if arguments.write:
        Path(role_weights.__file__).write_text(module, encoding="utf-8")


if __name__ == "__main__":
    main()
