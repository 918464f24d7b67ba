"""A plan in words, for a page and for a terminal."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from ctxlab import wording as w
from ctxlab.advice.choices import choices
from ctxlab.advice.follow_up import ENOUGH_SESSIONS, TOO_EARLY, FollowUp, follow_up
from ctxlab.advice.plan import keep_thresholds, plan, trials
from ctxlab.advice.record import outcome
from ctxlab.display.html import Html, bullets, escape, pasteable, say
from ctxlab.display.openings import history_command, session_links
from ctxlab.display.tables import table
from ctxlab.readers.registry import AGENTS
from ctxlab.tables.frames import Frames

NO_STEP = "Nothing is worth changing: no step would be sure to save enough to pay for what it costs."
NO_USER = "A benchmark run gets no plan: the steps are the habits and settings of an agent's user."
NO_USAGE = "No plan can be made without a log of the tokens that were used."
BASIS = "Savings are estimates from a replay, which cannot predict quality. Each is priced after those above it."
ONE_SESSION = "These are estimates, each by itself, against the agent as it runs today. A setting holds for all your"
ONE_SESSION += " sessions, so take it from the plan for all of them:"
WORTH_SAYING = 0.02  # of an agent's cost
SAME_COST = 0.005  # a baseline within this share of the logged cost needs no mention


def _amount(row: dict[str, Any], end: str = "") -> str:
    priced = row["saved_usd"] is not None
    return w.dollars(row[f"saved_usd{end}"]) if priced else f"{w.tokens(row[f'saved_tokens{end}'])} tokens"


def _saving(step: dict[str, Any]) -> str:
    whole = "input" if step["saved_usd"] is None else "cost"
    span = f"{_amount(step, '_low')} to {_amount(step, '_high')}"
    lost = f"{w.tokens(step['signal_lost_tokens'])} tokens of" if step["signal_lost_tokens"] else "no"
    share = f"{step['saved_share']:.0%} of the {whole}"
    return f"saves about {_amount(step)} ({span}), or {share}, and loses {lost} needed lines"


def _today(s: Frames, step: dict[str, Any]) -> str | None:
    """What today's agent would spend, if that is not what the logs show."""
    today = step["baseline_usd"]
    logged = float(s.sessions.filter(~pl.col("lower_bound"), agent=step["agent"])["priced_cost_usd"].sum())
    return None if today is None or abs(today - logged) < SAME_COST * logged else w.dollars(today)


def _heading(s: Frames, step: dict[str, Any]) -> str:
    title, these = AGENTS[step["agent"]].title, "this session" if s.is_session else "these sessions"
    today = _today(s, step)
    return f"For {title}, which as it runs today would spend about {today} on {these}:" if today else f"For {title}:"


def _no_step(s: Frames) -> str:
    attended = [row for row in s.sessions.to_dicts() if AGENTS[row["agent"]].attended]
    if s.sessions.height and not attended:
        return NO_USER
    return NO_USAGE if all(row["lower_bound"] for row in attended) else NO_STEP


def _applying(s: Frames, steps: list[dict[str, Any]]) -> str | None:
    has_settings = any(step["lever"] in AGENTS[step["agent"]].settings for step in steps)
    return history_command(s, "plan", "--apply") if has_settings else None


def choice_sentences(s: Frames) -> list[str]:
    said = []
    for row in choices(s).iter_rows(named=True):
        agent, whole = AGENTS[row["agent"]], row["cost_usd"]
        if not agent.attended or not whole:
            continue
        of = f"of {agent.title}'s {w.dollars(whole)}"
        if row["cheaper_usd"] < (1 - WORTH_SAYING) * whole:
            cheaper = w.dollars(row["cheaper_usd"])
            said.append(f"On {row['cheaper_model']}, the same tokens would cost {cheaper} in place {of}.")
        if row["thinking_usd"] > WORTH_SAYING * whole:
            said.append(f"Thinking was about {w.dollars(row['thinking_usd'])} {of}, written and carried.")
        if row["unlogged_overhead_usd"] > WORTH_SAYING * whole:
            way = f"type {agent.shows_overhead}" if agent.shows_overhead else "compare a session with no plugins"
            unseen = w.dollars(row["unlogged_overhead_usd"])
            said.append(f"About {unseen} {of} was overhead that the logs do not itemise. To see what it is, {way}.")
    return said


def plan_text(s: Frames) -> str:
    lines, steps = [], plan(s).to_dicts()
    for step in steps:
        lines += [f"\n{_heading(s, step)}"] if step["step"] == 1 else []
        examples = ", ".join(key[:13] for key in step["examples"])
        paste = step["paste"] if step["lever"] in AGENTS[step["agent"]].settings else ""
        reach = f"It changes {w.counted(step['sessions'], 'session')}, most of all {examples}."
        lines.append(f"{step['step']}. {step['title']}: {_saving(step)}.")
        lines += [f"   {text}" for text in (step["how"], paste, f"Risk: {step['risk']}", reach) if text]
    lines += [f"\n{BASIS}" if steps else _no_step(s)]
    lines += [f"To see and make the changes: {applying}"] if (applying := _applying(s, steps)) else []
    lines += ["\nOutside the plan:", *(f"- {line}" for line in said)] if (said := choice_sentences(s)) else []
    return w.printable("\n".join(lines).strip())


def show_plan(s: Frames, pages: Mapping[str, str] | None = None) -> Html:
    """The steps of `ctxlab.plan`, each with what to set and what it risks. `pages` is as for `session_links`."""
    if not s.is_session:
        keep_thresholds(s)
    if not (steps := plan(s).to_dicts()):
        return say(_no_step(s))
    parts, lead = [], session_links(s, pages)
    for step in steps:
        how = re.sub("`([^`]+)`", r"<code>\1</code>", escape(step["how"]))
        paste = pasteable(step["paste"]).html if step["lever"] in AGENTS[step["agent"]].settings else ""
        examples = " ".join(lead(key).html for key in step["examples"])
        reach = f"It changes {w.counted(step['sessions'], 'session')}, most of all {examples}"
        parts += [f"<p>{escape(_heading(s, step))}</p>"] if step["step"] == 1 else []
        parts.append(
            f'<ol start="{step["step"]}"><li><b>{escape(step["title"])}</b>: {escape(_saving(step))}.<br>{how} {paste}'
            f'<div style="font-size:13px">Risk: {escape(step["risk"])} {reach}</div></li></ol>'
        )
    applying = _applying(s, steps)
    return (
        Html("".join(parts)) + say(BASIS) + (pasteable(applying, "To see and make the changes:") if applying else None)
    )


def _best_trials(s: Frames) -> pl.DataFrame:
    """Of a lever's alternatives, the one that the plan took, or else the one that saves most."""
    ranked = trials(s).sort(pl.col("step").is_not_null(), "saved_share", descending=True, maintain_order=True)
    return ranked.unique(["agent", "lever"], keep="first").sort("saved_share", "lever", descending=True)


def levers_text(s: Frames) -> str:
    rows = _best_trials(s).filter(pl.col("saved_share") >= 0.005).to_dicts()
    lines = [
        f"- {row['title']}: {_amount(row)}, losing {w.tokens(row['signal_lost_tokens'])} tokens of needed lines"
        for row in rows
    ]
    return (
        "\n".join(["What each lever would have saved here:", *lines, f"{ONE_SESSION} ctxlab plan"])
        if rows
        else _no_step(s)
    )


def show_levers(s: Frames) -> Html:
    """What each lever would have saved in one session. The setting is left to the plan for all sessions."""
    if (rows := _best_trials(s)).is_empty():
        return say("No lever would have changed this session." if _no_step(s) == NO_STEP else _no_step(s))
    measure = "saved_tokens" if rows["saved_usd"].has_nulls() else "saved_usd"
    today = _today(s, rows.row(0, named=True))
    shown = table(rows.with_columns(lever="title"), "lever", measure, "saved_share", "signal_lost_tokens")
    shown += say(f"Shares are of the {today} that the agent would spend as it runs today.") if today else None
    return shown + pasteable(history_command(None if s.redacted else s, "plan", everything=True), ONE_SESSION)


def show_choices(s: Frames) -> Html:
    """What a cheaper model and thinking are worth, and the overhead that the logs hide."""
    return bullets(*said) if (said := choice_sentences(s)) else say("There is nothing to add here.")


def _change_words(row: dict[str, Any]) -> str:
    if row["change_low"] is None:
        return f"{row['measure']}, {TOO_EARLY}"
    span = f"{row['change']:+.0%}; 95% interval {row['change_low']:+.0%} to {row['change_high']:+.0%}"
    return f"{row['measure']}, {row['verdict']} ({span})"


def follow_up_sentences(found: FollowUp, when: str) -> list[str]:
    said = []
    for (agent,), costs in found.costs.group_by("agent", maintain_order=True):
        before, after = costs.select(pl.max("sessions_before", "sessions_after")).row(0)
        opening = f"Did it work for {AGENTS[str(agent)].title}? With {w.counted(after, 'session')} since {when}"
        if min(before, after) < ENOUGH_SESSIONS:
            said.append(f"{opening} and {before} before, it is {TOO_EARLY}: each side needs {ENOUGH_SESSIONS}.")
            continue
        said.append(f"{opening}, against {before} before: {'; '.join(map(_change_words, costs.to_dicts()))}.")
        steps = found.steps.filter(agent=agent)["title", "taken"].rows()
        said += [f"{title}: do the logs show it at work? {taken.capitalize()}." for title, taken in steps]
    return said


def outcome_sentences(s: Frames, changed_on: str | None = None) -> list[str]:
    """Of the change on that day, or else of the last plan that was applied. Empty if there is none."""
    if changed_on:
        return follow_up_sentences(follow_up(s, changed_on), str(w.day(changed_on)))
    last = outcome(s)
    return follow_up_sentences(last.found, f"you applied the plan on {last.applied:%Y-%m-%d}") if last else []


def show_outcome(s: Frames, changed_on: str | None = None) -> Html:
    """Whether the change on that day worked, or else the last plan that was applied. Nothing if there is none."""
    said = outcome_sentences(s, changed_on)
    return say(*said, "The work changes too, so this is no experiment.") if said else Html("")
