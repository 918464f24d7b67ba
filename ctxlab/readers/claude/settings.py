"""Claude Code's settings, as version 2.1.358 heeds them. Each was run on the real program: see docs/plan.md."""

from typing import Any

from ctxlab.readers.agents import Change, Key, Setting
from ctxlab.readers.claude.billing import LARGE_WINDOW, SMALL_WINDOW, served_name, window_of
from ctxlab.readers.io.values import mapping
from ctxlab.tables.models import generation

RESERVE = 33_000  # it compacts this far below its window
USUAL_WINDOW = 400_000  # with no setting, from Opus 4.7 on
WINDOW, VARIABLE = "autoCompactWindow", "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
OPTIONAL_TOOLS = ("Workflow", "ScheduleWakeup", "ReportFindings", "ListAgents")
# Without this skill, its text moves into the Workflow tool, and the request grows.
KEPT_SKILLS = ("workflow-authoring",)

SETTINGS = {
    "compact_at": Setting(
        (WINDOW,),
        lambda trigger: trigger + RESERVE,
        lambda window: window - RESERVE,
        f"Claude Code compacts about {RESERVE:,} tokens below that value.",
    ),
    "hour_cache": Setting(("promptCacheTtl",), lambda _: "1h"),
    "limit_outputs": Setting(
        ("bashOutputMaxChars",),
        lambda tokens: 4 * tokens,
        lambda characters: characters // 4,
        "A longer shell output becomes a short preview and a path. Read is not touched.",
        tools=("Bash", "PowerShell"),
        left_tokens=600,
    ),
    "trim_overhead": Setting((), note="You can still run a hidden skill by typing its name."),
}


def triggers(model: str, limit: int | None) -> tuple[int | None, int | None]:
    if (version := generation(model, "claude")) is None and limit is None:
        return None, None
    recent = (version or (0, 0)) >= (4, 7)
    limit = limit or window_of(model) or (LARGE_WINDOW if recent else SMALL_WINDOW)
    return (min(limit, USUAL_WINDOW) if recent else limit) - RESERVE, limit - RESERVE


def trigger_keys(values: dict[str, Any], model: str | None) -> list[Key]:
    models = [name for name in mapping(values.get("modelSettings")) if model is None or served_name(name) == model]
    return [("env", VARIABLE), *(("modelSettings", name, WINDOW) for name in models), (WINDOW,)]


def omission(kind: str, name: str) -> Change | None:
    if kind == "server" or (kind == "tool" and name in OPTIONAL_TOOLS):
        return Change(("permissions", "deny"), f"mcp__{name}" if kind == "server" else name, appends=True)
    if kind == "listed skill" and name not in KEPT_SKILLS and ":" not in name:  # a plugin's has not been run
        return Change(("skillOverrides", name), "user-invocable-only")
    return None
