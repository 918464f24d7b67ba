"""Analyses that are long, subtle or used twice: tables in, a Polars frame out.

Each takes a Session, a History or an export. It gives every row its `session_id`, or says that it pools the sessions.
Only the names in `__all__` are public; the submodules are not.
"""

from importlib import import_module
from typing import Any

from ctxlab.analysis.article import ARTICLE, article_figures
from ctxlab.analysis.bill import bill
from ctxlab.analysis.burial import standing_rules, trace
from ctxlab.analysis.cache_misses import cache_misses
from ctxlab.analysis.carrying import by_file, overhead
from ctxlab.analysis.compare import by_project, compare
from ctxlab.analysis.frictions import friction, friction_by_call, within_sessions
from ctxlab.analysis.growth import labelled_calls
from ctxlab.analysis.latency import latency
from ctxlab.analysis.losses import lost_items, rediscovered
from ctxlab.analysis.offenders import offenders
from ctxlab.analysis.savings import savings
from ctxlab.analysis.shuffling import shuffled_searches
from ctxlab.analysis.signal import episodes_with_commits, judged_composition, noise_by_kind, rough_signal
from ctxlab.analysis.spending import priced_sum, spending
from ctxlab.analysis.windows import WHAT
from ctxlab.tables.frames import known_sum
from ctxlab.tables.labels import MEANINGS as LABELS
from ctxlab.tables.labels import NEEDED, NOISE, SIGNAL
from ctxlab.tables.projects import project_names

__all__ = [
    "ARTICLE",
    "LABELS",
    "NEEDED",
    "NOISE",
    "SIGNAL",
    "WHAT",
    "article_figures",
    "associations",
    "bill",
    "by_file",
    "by_project",
    "cache_misses",
    "compare",
    "episodes_with_commits",
    "follow_up",
    "friction",
    "friction_by_call",
    "judged_composition",
    "known_sum",
    "labelled_calls",
    "latency",
    "lost_items",
    "noise_by_kind",
    "offenders",
    "overhead",
    "paired",
    "priced_sum",
    "project_names",
    "rediscovered",
    "rough_signal",
    "savings",
    "shuffled_searches",
    "spending",
    "standing_rules",
    "trace",
    "within_sessions",
]

# Imported on first use: these load NumPy, and `follow_up` builds on the plan.
_LATER = {
    "associations": "analysis.outcomes.estimators",
    "follow_up": "advice.follow_up",
    "paired": "analysis.outcomes.estimators",
}


def __getattr__(name: str) -> Any:
    if name not in _LATER:
        raise AttributeError(f"module 'ctxlab.analysis' has no attribute {name!r}")
    return getattr(import_module(f"ctxlab.{_LATER[name]}"), name)
