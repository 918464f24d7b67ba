"""Analyses that are long, subtle or used twice: tables in, a Polars frame out.

Each takes a Session, a History or an export. It gives every row its `session_id`, or says that it pools the sessions.
Only the names in `__all__` are public; the submodules are not.
"""

from ctxlab.analysis.burial import standing_rules, trace
from ctxlab.analysis.caching import cache_misses
from ctxlab.analysis.carrying import by_file, overhead
from ctxlab.analysis.frictions import friction, friction_by_call, within_sessions
from ctxlab.analysis.growth import labelled_calls
from ctxlab.analysis.losses import lost_items, rediscovered
from ctxlab.analysis.outcomes.estimators import associations, paired
from ctxlab.analysis.plans.followup import follow_up
from ctxlab.analysis.repeats import offenders
from ctxlab.analysis.signal import episodes_with_commits, judged_composition, noise_by_kind, rough_signal
from ctxlab.analysis.targets import savings
from ctxlab.analysis.timing import latency
from ctxlab.analysis.trends import compare
from ctxlab.analysis.usage import bill
from ctxlab.analysis.windows import WHAT
from ctxlab.tables.frames import known_sum
from ctxlab.tables.labels import MEANINGS as LABELS
from ctxlab.tables.labels import NEEDED, NOISE, SIGNAL
from ctxlab.tables.projects import project_names

__all__ = [
    "LABELS",
    "NEEDED",
    "NOISE",
    "SIGNAL",
    "WHAT",
    "associations",
    "bill",
    "by_file",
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
    "project_names",
    "rediscovered",
    "rough_signal",
    "savings",
    "standing_rules",
    "trace",
    "within_sessions",
]
