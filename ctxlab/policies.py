"""Context policies for `ctxlab.replay`. docs/replay.md gives the source of each default.

A policy is anything that can be called with a Window before each call. It may keep state, since each replay takes
a copy of it, and its `name`, or else its own name, labels its row.
"""

from ctxlab.advice.replay.books import Entry
from ctxlab.advice.replay.costs import Costs
from ctxlab.advice.replay.policies import (
    AsRecorded,
    CapOutputs,
    Checkpoint,
    CompactAt,
    DropDuplicateReads,
    DropOldest,
    FollowStatus,
    HeadAndTail,
    Hindsight,
    HourCache,
    LimitOutputs,
    MaskOutputs,
    NewSessionAfterPause,
    NewSessionAtCommit,
    Policy,
    SummariseAt,
    SummaryAndTail,
    built_in,
)
from ctxlab.advice.replay.window import Window

__all__ = [
    "AsRecorded",
    "CapOutputs",
    "Checkpoint",
    "CompactAt",
    "Costs",
    "DropDuplicateReads",
    "DropOldest",
    "Entry",
    "FollowStatus",
    "HeadAndTail",
    "Hindsight",
    "HourCache",
    "LimitOutputs",
    "MaskOutputs",
    "NewSessionAfterPause",
    "NewSessionAtCommit",
    "Policy",
    "SummariseAt",
    "SummaryAndTail",
    "Window",
    "built_in",
]
