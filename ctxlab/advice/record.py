"""The record of an applied plan: its day, its steps and the earlier sessions' figures, with no text.

It is a stored format, since an agent may delete those sessions before the answer is in. docs/plan.md has its layout.
"""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any, NamedTuple

import polars as pl

from ctxlab.advice.follow_up import FIGURES, FollowUp, compared, described, figures
from ctxlab.advice.plan import Step
from ctxlab.locations import data_folder
from ctxlab.readers.registry import AGENTS
from ctxlab.readers.settings import is_own
from ctxlab.store.files import write_private
from ctxlab.tables.frames import Frames

VERSION = 1
NAME = "applied.json"


class Outcome(NamedTuple):
    applied: datetime
    found: FollowUp


def _plans() -> list[dict[str, Any]]:
    if not (path := data_folder() / NAME).exists():
        return []
    try:
        stored = json.loads(path.read_bytes())
        version, plans = stored["ctxlab_applied"], list(stored["plans"])
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path}: the record of applied plans is damaged; delete it to start a new one") from error
    if version != VERSION:
        raise ValueError(f"{path}: version {version} of the record needs a newer ctxlab")
    return plans


def _store(plans: list[dict[str, Any]]) -> None:
    write_private(data_folder() / NAME, json.dumps({"ctxlab_applied": VERSION, "plans": plans}, indent=1).encode())


def _scope(h: Frames) -> str:
    """Sessions of one project must not be compared with earlier ones of all."""
    return hashlib.sha256(str(h.narrowed.get("project", "")).encode()).hexdigest()[:12]


def _own(h: Frames) -> list[str]:
    agents = h.sessions.select("session_id", "agent").rows()
    return [key for key, agent in agents if key in h.sources and is_own(AGENTS[agent], h.sources[key].path)]


def record(h: Frames, steps: list[Step]) -> str:
    """Returns the time, by which `forget` finds it."""
    stored, time = [described(step) for step in steps], datetime.now(UTC).isoformat()
    before = figures(h, stored).filter(pl.col("agent").is_in([step["agent"] for step in stored])).select(*FIGURES)
    plan = {"time": time, "scope": _scope(h), "own": bool(_own(h)), "steps": stored, "before": before.to_dicts()}
    _store([*_plans(), plan])
    return time


def forget(time: str) -> None:
    _store([plan for plan in _plans() if plan["time"] != time])


def outcome(h: Frames) -> Outcome | None:
    """Of the last plan that was applied for sessions such as these."""
    own = _own(h)
    plans = [plan for plan in _plans() if plan["scope"] == _scope(h) and plan["own"] == bool(own)]
    if not plans or not (agents := {step["agent"] for step in plans[-1]["steps"]} & set(h.sessions["agent"])):
        return None
    time, steps, wanted = datetime.fromisoformat(plans[-1]["time"]), plans[-1]["steps"], pl.col("agent").is_in(agents)
    after = figures(h, steps).filter(wanted, pl.col("started") > time, pl.col("session_id").is_in(own) | (not own))
    found = compared(steps, pl.DataFrame(plans[-1]["before"], FIGURES).filter(wanted), after)
    return Outcome(time, found._replace(steps=found.steps.filter(wanted)))
