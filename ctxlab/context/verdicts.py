"""From the evidence on a file to its role: a logistic model, and its reason in words. See docs/roles.md."""

from collections.abc import Iterator
from math import exp, log1p

from ctxlab.context.evidence import Evidence
from ctxlab.context.model import Role
from ctxlab.context.role_weights import INTERCEPT, WEIGHTS

SHOWN_NAMES = 4


class Verdict(Role):
    """A role that the model gave."""

    probability: float  # that the file is supporting
    features: dict[str, float]


def features(found: Evidence) -> dict[str, float]:
    return {
        "defines": float(bool(found.defined)),
        "borrows": log1p(len(found.borrowed)),
        "shares": log1p(len(found.shared)),
        "overlap": found.overlap,
        "module": float(bool(found.module)),
        "named": float(bool(found.named or found.importer)),
        "gap": log1p(found.gap),
        "prose": float(found.prose),
        "test": float(found.test),
    }


def _listed(names: list[str]) -> str:
    return ", ".join(names[:SHOWN_NAMES])


def by_definitions(names: list[str]) -> Role:
    return Role("supporting", "defines names that the edits use", f"defines {_listed(names)}")


def _by_rule(found: Evidence) -> Role | None:
    """Links that are plain to see, and too rare among the labels to be given a weight."""
    if found.partner:
        return Role("supporting", "test and subject", f"pairs with {found.partner}")
    if found.imported:
        return Role("supporting", "imports a changed file", f"imports {found.imported}")
    if "by the user" in found.named:
        return Role("supporting", "named by the user", "named by the user")
    return None


def _links(found: Evidence) -> Iterator[tuple[str, str]]:
    """The reason and the evidence for each link to the edits, the most specific first."""
    if found.defined:
        role = by_definitions(found.defined)
        yield role.reason, role.evidence
    if found.borrowed:
        yield "uses names that the edits touch", f"uses {_listed(found.borrowed)}"
    if found.importer:
        yield "imported by a changed file", f"imported by {found.importer}"
    if found.module:
        yield "named in the edits", f"the edits mention {found.module}"
    if found.shared:
        yield "shares names with the edits", f"shares {_listed(found.shared)}"
    for where in found.named:
        yield f"named {where}", f"named {where}"


def weigh(found: Evidence) -> Role:
    if ruled := _by_rule(found):
        return ruled
    values = features(found)
    probability = 1 / (1 + exp(-INTERCEPT - sum(WEIGHTS[name] * value for name, value in values.items())))
    link = next(_links(found), None)
    if probability >= 0.5:
        role, (reason, evidence) = "supporting", link or ("worded like the edits", "shares many words with the edits")
    elif link:
        role, reason, evidence = "unrelated", "weak link", f"too weak a link: {link[1]}"
    else:
        role, reason, evidence = "unrelated", "no link", "no link to the edits"
    return Verdict(role, reason, evidence, probability, values)
