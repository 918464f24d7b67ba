"""Choose at most three steps for each agent, each priced against today's agent and after the steps before it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from ctxlab.advice import levers
from ctxlab.advice.levers import Lever, Source
from ctxlab.advice.replay.costs import Range, fit_costs
from ctxlab.advice.replay.runner import FEWER_TURNS, MORE_TURNS
from ctxlab.advice.snippets import snippet
from ctxlab.advice.subjects import Saving, Subject, levers_in_force, total
from ctxlab.advice.thresholds import WORTH_LEAVING, Thresholds, default_for, keep
from ctxlab.analysis.findings import findings
from ctxlab.context.collector import collector_paused
from ctxlab.locations import shown_path
from ctxlab.readers.registry import AGENTS
from ctxlab.readers.settings import InForce, in_force, is_own, value_at
from ctxlab.tables.frames import ITEM, Frames, sessions_in

MOST_STEPS = 3
MIN_SHARE, MIN_USD, MIN_TOKENS = 0.02, 0.25, 200_000  # a step that saves less is not worth taking
MOST_OF_THE_SAVING = 0.7
EXAMPLES = 3
CHEAP, USUAL, DEAR = range(3)
TURNS = (FEWER_TURNS, 0, MORE_TURNS)
SCHEMA = pl.Schema(
    {"agent": pl.String(), "step": pl.Int64(), "lever": pl.String(), "how": pl.String(), "trigger_tokens": pl.Int64()}
    | dict.fromkeys(("saved_usd", "saved_usd_low", "saved_usd_high"), pl.Float64())
    | dict.fromkeys(("saved_tokens", "saved_tokens_low", "saved_tokens_high", "sessions"), pl.Int64())
    | {"saved_share": pl.Float64()}
    | dict.fromkeys(("title", "paste", "risk"), pl.String())
    | {"examples": pl.List(pl.String()), "signal_lost_tokens": pl.Int64(), "baseline_usd": pl.Float64()}
)
TRIAL = "agent", "step", "lever", "title", "trigger_tokens", "saved_usd", "saved_tokens", "saved_share"
TRIALS = pl.Schema({name: SCHEMA[name] for name in (*TRIAL, "signal_lost_tokens", "sessions", "baseline_usd")})


class Step(NamedTuple):
    lever: Lever
    row: dict[str, Any]


@dataclass
class Planner:
    """For the sessions of one agent. It plans in dollars if most of their input is priced, and otherwise in tokens."""

    settings: InForce
    subjects: list[Subject]
    costs: Range
    unused: set[Source]
    overhead: int  # the largest, since one setting serves every session
    place: str  # the settings file, as the user should read it
    chosen: list[Lever] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.agent, rows = self.settings.agent, [subject.row for subject in self.subjects]
        tokens = sum(row["input_tokens"] for row in rows)
        self.priced = 2 * sum(row["input_tokens"] for row in rows if row["priced_cost_usd"]) > tokens
        logged = sum(row["priced_cost_usd"] or 0 for row in rows) if self.priced else tokens
        self.whole: float = logged - self.worth(total([s.saved_today(self.costs.usual) for s in self.subjects]))

    def _triggers(self) -> list[int]:
        """Those that leave room for work, and that are below the one in force."""
        threads = [thread for subject in self.subjects for thread in subject.threads]
        latest = max(self.subjects, key=lambda subject: str(subject.row["started"] or ""))
        started = latest.row["started"] and latest.row["started"].timestamp()
        most = levers.TRIGGERS[-1] + 1
        lowered = any((thread["trigger"] or 0) < min(thread["usual"] or 0, most) for thread in latest.threads)
        if lowered and self.settings.modified > (started or 0):  # no session has been made with it yet
            return []
        highest = max(thread["trigger"] or thread["peak"] for thread in threads)
        highest = min(highest, self.settings.tokens("compact_at") or highest)
        least = 2 * (self.overhead + self.costs.dear.left_tokens)
        return [size for size in levers.TRIGGERS if least <= size < highest]

    def groups(self) -> list[list[Lever]]:
        """Of alternatives, of which a plan takes one at most. Within a group, the later is the gentler."""
        agent, taken = self.agent, {lever.name for lever in levers_in_force(self.settings)}
        if not agent.attended:
            return []
        others = [levers.after_pause(agent), levers.after_commit(agent), levers.trim_overhead(agent, self.unused)]
        if "hour_cache" in agent.settings and "hour_cache" not in taken:
            others.append(levers.hour_cache(agent))
        if "limit_outputs" in agent.settings:  # it saves nothing where as low a limit is in force
            others.append(levers.output_limit(agent))
        triggers = [lever for size in self._triggers() if (lever := levers.compaction(agent, size))]
        return [group for group in (triggers, *([lever] for lever in others if lever)) if group]

    def savings(self, lever: Lever, case: int = USUAL, as_installed: bool = False) -> list[Saving]:
        """For each session, after the steps chosen so far."""
        return [s.saving(self.chosen, lever, self.costs[case], TURNS[case], as_installed) for s in self.subjects]

    def worth(self, saved: Saving) -> float:
        return saved.usd if self.priced else saved.tokens

    def saving(self, lever: Lever, case: int = USUAL, as_installed: bool = False) -> float:
        return self.worth(total(self.savings(lever, case, as_installed)))

    def _large(self, lever: Lever) -> bool:
        return self.saving(lever) >= max(MIN_SHARE * self.whole, MIN_USD if self.priced else MIN_TOKENS)

    def _sound(self, lever: Lever) -> bool:
        return all(self.saving(lever, case) > 0 for case in (DEAR, CHEAP))

    def _gentlest(self, group: list[Lever]) -> Lever | None:
        """The last alternative that keeps most of the best one's saving, and that saves enough.

        A trigger that the user has set competes too, or else each plan would tighten the one before.
        """
        set_at = self.settings.tokens("compact_at") if group[0].name == "compact_at" else None
        kept = levers.compaction(self.agent, set_at) if set_at else None
        worths = {lever: self.saving(lever, as_installed=bool(kept)) for lever in [*group, *filter(None, [kept])]}
        enough = [lever for lever in reversed(worths) if worths[lever] >= MOST_OF_THE_SAVING * max(worths.values())]
        return None if kept in enough else next(filter(self._large, enough), None)

    def trial(self, lever: Lever) -> dict[str, Any]:
        savings = self.savings(lever)
        saved = total(savings)
        return {
            "agent": self.agent.name,
            "lever": lever.name,
            "title": lever.title,
            "trigger_tokens": lever.trigger,
            "saved_usd": saved.usd if self.priced else None,
            "saved_tokens": round(saved.tokens),
            "saved_share": self.worth(saved) / self.whole,
            "signal_lost_tokens": max(round(saved.lost_tokens), 0),
            "sessions": sum(saving != Saving() for saving in savings),
            "baseline_usd": self.whole if self.priced else None,
        }

    def _row(self, lever: Lever) -> dict[str, Any]:
        tokens, usd, _ = zip(*(total(self.savings(lever, case)) for case in (CHEAP, USUAL, DEAR)), strict=True)
        worths = zip(map(self.worth, self.savings(lever)), self.subjects, strict=True)
        ranked = sorted((pair for pair in worths if pair[0] > 0), key=lambda pair: -pair[0])
        dollars = {"saved_usd_low": min(usd), "saved_usd_high": max(usd)}
        paste = snippet(self.agent.settings_name, lever.changes) if lever.changes else lever.typed
        return (
            self.trial(lever)
            | (dollars if self.priced else {})
            | {
                "step": len(self.chosen) + 1,
                "how": f"Set this in {self.place}. {lever.how}".strip() if lever.changes else lever.how,
                "saved_tokens_low": round(min(tokens)),
                "saved_tokens_high": round(max(tokens)),
                "paste": paste,
                "risk": lever.risk,
                "examples": [subject.row["session_id"] for _, subject in ranked[:EXAMPLES]],
            }
        )

    def run(self) -> tuple[list[Step], list[dict[str, Any]]]:
        """The steps; and each lever by itself, as the first step was chosen among them."""
        groups, steps = self.groups(), list[Step]()
        trials = [self.trial(lever) for group in groups for lever in group]
        while len(steps) < MOST_STEPS:
            # Levers compete for the same tokens, so one that is too small now will not grow after another step.
            groups = [group for group in groups if any(map(self._large, group))]
            offers = [(lever, group) for group in groups if (lever := self._gentlest(group))]
            if not offers:
                break
            lever, taken = max(offers, key=lambda offer: self.saving(offer[0]))
            if self._sound(lever):
                steps.append(Step(lever, self._row(lever)))
                self.chosen.append(lever)
                groups.remove(taken)
            else:
                taken.remove(lever)
        numbers = {step.lever.title: step.row["step"] for step in steps}
        return steps, [trial | {"step": numbers.get(trial["title"])} for trial in trials if trial["sessions"]]


def unused_overhead(s: Frames, keys: list[str], settings: InForce) -> set[Source]:
    """What these sessions sent with every request, that none of them used, and that the settings still let through."""
    own = pl.col("session_id").is_in(keys)
    labels = s.labels.filter(own).drop_nulls("source").join(s.items.select(*ITEM, "kind"), on=ITEM)
    sent = labels.filter((pl.col("kind") == "tool_definitions") | (pl.col("source_kind") == "listed skill"))
    calls = s.items.filter(own, kind="tool_call")
    used = {
        *(("tool", name) for name in calls["tool"].unique()),
        *(("server", name) for name in calls["server"].unique()),
    }
    used |= {("listed skill", name) for name in labels.filter(source_kind="skill")["source"].unique()}
    unused = set()
    for source in set(sent.select("source_kind", "source").unique().rows()) - used:
        if change := settings.agent.omission(*source):
            value = value_at(settings.values, change.key)
            if value is None or (change.appends and isinstance(value, list) and change.value not in value):
                unused.add(source)
    return unused


@collector_paused()
def _planned(s: Frames, as_installed: bool) -> tuple[list[Step], list[dict[str, Any]]]:
    """The agent with the most input comes first. A log with no usage at all is too far off to plan from."""
    facts = levers.thread_facts(s).partition_by("session_id", as_dict=True)
    settings = {
        name: InForce(AGENTS[name]) if as_installed else in_force(AGENTS[name]) for name in set(s.sessions["agent"])
    }
    subjects: dict[str, list[Subject]] = defaultdict(list)
    theirs: set[str] = set()
    for one in sessions_in(s):
        key, name, lower_bound = one.sessions.select("session_id", "agent", "lower_bound").row(0)
        own = not as_installed and key in s.sources and is_own(AGENTS[name], s.sources[key].path)
        theirs.update([name] if own else [])
        if not lower_bound:
            subject = Subject(one, facts[key,].to_dicts(), settings[name] if own else InForce(AGENTS[name]), own)
            subjects[name].append(subject)
    resumed = s.items.filter(kind="unlogged_history").select("session_id")
    opening = s.composition.filter(call=1, label="overhead").join(resumed, on="session_id", how="anti")
    overhead, costs = dict(opening.select("session_id", "tokens").rows()), fit_costs(s)
    steps, trials = list[Step](), list[dict[str, Any]]()
    for name in sorted(subjects, key=lambda name: -sum(subject.row["input_tokens"] for subject in subjects[name])):
        agent, keys = AGENTS[name], [subject.row["session_id"] for subject in subjects[name]]
        used = settings[name] if name in theirs else InForce(agent)
        named = agent.settings_file and name in theirs and not s.redacted and shown_path(agent.settings_file())
        largest = max(overhead.get(key, 0) for key in keys)
        found = Planner(
            used, subjects[name], costs, unused_overhead(s, keys, used), largest, named or agent.settings_name
        ).run()
        steps, trials = steps + found[0], trials + found[1]
        for subject in subjects[name]:
            subject.s.settle()
    return steps, trials


def planned(s: Frames, as_installed: bool = False) -> tuple[list[Step], list[dict[str, Any]]]:
    """`as_installed` reads no settings. A page asks several times, so the answer is kept until they change."""
    state = [(settings.values, settings.modified) for settings in map(in_force, AGENTS.values())]
    return s.at_hand(f"plan {as_installed or state}", lambda: _planned(s, as_installed))


def plan(s: Frames) -> pl.DataFrame:
    """What to change, for a session or a history: for each agent, at most three steps, whose savings add up.

    Every figure is an estimate, against the agent as it runs today. No rows means that nothing is worth changing.
    """
    return pl.DataFrame([step.row for step in planned(s)[0]], schema=SCHEMA)


def trials(s: Frames) -> pl.DataFrame:
    """Each lever that the plan tried, by itself. `step` is its place in the plan, or null if it was not chosen."""
    return pl.DataFrame(planned(s)[1], schema=TRIALS)


def replayed_findings(s: Frames) -> pl.DataFrame:
    """`findings`, each with its lever only if the plan's replay of that lever saves something."""
    saving = trials(s).filter(pl.col("saved_share") > 0)["lever"].to_list()
    return findings(s).with_columns(lever=pl.when(pl.col("lever").is_in(saving)).then("lever"))


def keep_thresholds(h: Frames) -> None:
    """For `status`, from the plan for all the user's own sessions. A lever that was not tried keeps its default."""
    tried = trials(h)
    for name in set(h.sessions["agent"]):
        agent, own, usual = AGENTS[name], tried.filter(agent=name), default_for(name)
        theirs = (
            any(is_own(agent, source.path) for source in h.sources.values()) if agent.settings_file else not h.paths
        )
        if theirs and not h.narrowed.keys() - {"agent"}:
            triggers, pauses = own.drop_nulls("trigger_tokens"), own.filter(lever="new_session_after_pause")
            otherwise = in_force(agent).tokens("compact_at") or (None if triggers.height else usual.compact_tokens)
            restart = WORTH_LEAVING if pauses["step"].count() else None if pauses.height else usual.restart_tokens
            keep(name, Thresholds(next(iter(triggers.drop_nulls("step")["trigger_tokens"]), otherwise), restart))
