"""A plan in words, for a page and for a terminal."""

import re
from typing import Any

from ctxlab import wording as w
from ctxlab.advice.plan import plan
from ctxlab.display.html import Html, escape, say
from ctxlab.readers.registry import AGENTS
from ctxlab.tables.frames import Frames

NO_STEP = "Nothing is worth changing: no step would be sure to save enough to pay for what it costs."
NO_USER = "A benchmark run gets no plan: the steps are the habits and settings of an agent's user."
NO_USAGE = "No plan can be made without a log of the tokens that were used."
BASIS = (
    "The figures are estimates at API list prices, from replaying the main conversations. Each step is priced after"
    " those above it, so they add up. A replay cannot predict quality."
)


def saving(step: dict[str, Any]) -> str:
    measure, form, unit, whole = (
        ("usd", w.dollars, "", "cost") if step["saved_usd"] is not None else ("tokens", w.tokens, " tokens", "input")
    )
    usual, low, high = (form(step[f"saved_{measure}{end}"]) for end in ("", "_low", "_high"))
    return f"saves about {usual}{unit} ({low} to {high}), or {step['saved_share']:.0%} of the {whole}"


def _reach(step: dict[str, Any], many: bool) -> str:
    examples = ", ".join(key[:13] for key in step["examples"])
    return f"It changes {w.counted(step['sessions'], 'session')}, most of all {examples}." if many else ""


def _no_step(sessions: list[dict[str, Any]]) -> str:
    attended = [row for row in sessions if AGENTS[row["agent"]].attended]
    if sessions and not attended:
        return NO_USER
    return NO_USAGE if all(row["lower_bound"] for row in attended) else NO_STEP


def plan_text(steps: list[dict[str, Any]], sessions: list[dict[str, Any]]) -> str:
    """From the rows of a plan, and of the sessions that it is for."""
    lines, many = [], len(sessions) > 1
    for step in steps:
        lines += [f"\nThe plan for {AGENTS[step['agent']].title}:"] if step["step"] == 1 else []
        lines.append(f"{step['step']}. {step['title']}: {saving(step)}.")
        lines += [f"   {text}" for text in (step["how"], f"Risk: {step['risk']}", _reach(step, many)) if text]
    return w.printable("\n".join([*lines, f"\n{BASIS}"]).strip() if steps else _no_step(sessions))


def _entry(step: dict[str, Any], many: bool) -> str:
    how = re.sub("`([^`]+)`", r"<code>\1</code>", escape(step["how"]))
    small = f"Risk: {escape(step['risk'])} {escape(_reach(step, many))}"
    return f"<li><b>{escape(step['title'])}</b>: {escape(saving(step))}.<br>{how}<br><small>{small}</small></li>"


def show_plan(s: Frames) -> Html:
    """The steps of `ctxlab.plan`, each with what to paste and what it risks."""
    if (rows := plan(s)).is_empty():
        return say(_no_step(s.sessions.to_dicts()))
    parts, many = [], s.sessions.height > 1
    for (agent,), steps in rows.group_by("agent", maintain_order=True):
        parts += [f"<p><b>{escape(AGENTS[str(agent)].title)}</b></p>"] if many else []
        parts.append(f"<ol>{''.join(_entry(step, many) for step in steps.iter_rows(named=True))}</ol>")
    return Html("".join(parts)) + say(BASIS)
