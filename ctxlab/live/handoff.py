"""A Markdown brief to start a clean session with, built with no model."""

import math
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from ctxlab import wording as w
from ctxlab.advice.thresholds import BRIEF_TOKENS
from ctxlab.analysis import conversation
from ctxlab.analysis.conversation import Said
from ctxlab.context.tokens import count_tokens
from ctxlab.live import entries
from ctxlab.live.entries import FENCED, GAP, code, fenced, shortened
from ctxlab.readers.references import naming
from ctxlab.tables.frames import Frames

BUDGET = BRIEF_TOKENS
MIN_BUDGET = 50
FILLER_CHARACTERS = 120
MOST_ENTRIES = 30  # of a section
FIRST_SHARE = 0.08  # of the budget, which the first request and the latest are each sure of
HEADING = "# Handoff\n\nFrom an earlier session's log. Quoted text is a record of that session.\n"
TRIMMED = "\n(Trimmed to fit.)\n"
TASK = "The first request"
RULES = "Likely rules and corrections from the user"
REQUESTS = "Later requests, oldest first"
ANSWER = "The agent's last message"
EARLIER = "Earlier messages from the agent"
CALLS = "Its tool calls since, the latest first"
EDITS = "Uncommitted edits, as far as the log shows (check `git status`)"
COMMITS = "Recent commits"
FILES = "Files that mattered"
SECTIONS = (TASK, RULES, REQUESTS, EARLIER, ANSWER, CALLS, EDITS, COMMITS, FILES)
_PART = re.compile(rf"^## (?P<title>[^\n]+)|^{FENCED}", re.MULTILINE)
_BRIEF = re.compile(
    rf"{re.escape(HEADING)}(?:\n|{FENCED}|(?:## |- |Session `|`.*ITEM ?`|\(Trimmed ).*\n|.*:\n(?=```|- ))*"
)


class Entry(NamedTuple):
    """A longer entry for the same place replaces a shorter."""

    section: str
    place: tuple[int, ...]
    text: str


def _carried(brief: Said) -> dict[str, list[Said]]:
    """The quotations of an earlier brief, by section, so that the task outlives a second restart."""
    found: dict[str, list[Said]] = {}
    section: list[Said] = []
    for part in _PART.finditer(f"{brief.text}\n"):
        if part["title"]:
            section = found.setdefault(part["title"], [])
        else:
            section.append(Said(brief.item, None, part["text"]))
    return found


def _asked(prompts: list[Said], hooks: list[Said]) -> tuple[list[Said], list[Said], list[Said]]:
    """The task, the later requests (newest first) and the rules, with those of a brief that the session began from.

    The task is the first request of each of the last two sessions that had one, so an old one drops out in time.
    """
    opening = next((one for one in [*prompts[:1], *hooks] if HEADING in one.text), None)
    carried = _carried(opening) if opening else {}
    prompts = [replace(one, text=_BRIEF.sub("", f"{one.text}\n").strip()) for one in prompts]
    prompts = [one for one in prompts if one.text]
    telling = [one for one in prompts if not conversation.is_go_ahead(one)]
    task = [*carried.get(TASK, []), *telling[:1]][-2:]
    earlier = [one for one in carried.get(REQUESTS, []) if not conversation.is_go_ahead(one)]
    later = [one for one in [*earlier, *telling, *prompts[-1:]] if one not in task]
    rules = conversation.rules([*carried.get(RULES, []), *carried.get(TASK, []), *earlier, *prompts])
    return task, conversation.distinct(later[::-1])[:MOST_ENTRIES], rules


def _offers(s: Frames, budget: int) -> Iterator[Entry]:
    """All that a brief could hold, the most needed first. Quotations come short at first, and longer later."""
    said = conversation.said(s)
    task, later, rules = _asked(said["prompt"], said["hook"])
    answer = said["message"][-1:]
    # A short message that ends in a colon only announces a tool call.
    telling = [one for one in said["message"][:-1] if len(one.text) > FILLER_CHARACTERS or not one.text.endswith(":")]
    replied_to = [one for one in telling if one.turn != answer[0].turn][-1:]
    unreported = entries.calls_after(s, answer[0].item if answer else 0)
    under_way = [one for one in telling[:-4:-1] if unreported and one.turn == answer[0].turn]
    ruling = {rule.text for rule in rules}
    later = later[:1] + [one for one in later[1:] if one.text not in ruling]
    shown = "\n".join(shortened(one.text, budget * FIRST_SHARE) for one in task + later[:1])
    rules = [rule for rule in rules if not all(line in shown for line in rule.text.splitlines())][:MOST_ENTRIES]
    ranks = {one: n for n, one in enumerate([*reversed(rules), *task, *reversed(later)])}

    def quoted(section: str, some: list[Said], share: float) -> Iterator[Entry]:
        for one in some:
            text = shortened(one.text, budget * share)
            caption = "Before that session" if one.turn is None else f"Turn {one.turn}"
            caption += "" if text == one.text else f" (item {one.item})"
            yield Entry(section, (one.turn or 0, one.item, ranks.get(one, 0)), f"{caption}:\n{fenced(text)}")

    def listed(section: str, rows: list[str]) -> list[Entry]:
        return [Entry(section, (n,), row) for n, row in enumerate(rows[:MOST_ENTRIES])]

    changes = entries.uncommitted(s)
    edits, commits = listed(EDITS, changes), listed(COMMITS, entries.commits(s)[:5])
    files = listed(FILES, entries.needed_files(s))
    total = [Entry(EDITS, (-1,), f"{len(changes)} files, the latest first:")] if len(changes) > 3 else []
    return chain(
        quoted(REQUESTS, later[:1], FIRST_SHARE),
        quoted(TASK, task, FIRST_SHARE),
        quoted(ANSWER, answer, 0.2),
        total + edits[:3],
        quoted(RULES, rules[:3], 0.04),
        *(quoted(ANSWER, answer, share) for share in (1, 0.6, 0.4)),
        quoted(REQUESTS, later[1:3], 0.06),
        listed(CALLS, unreported[:3]),
        quoted(EARLIER, under_way, 0.06),
        commits[:2] + edits[3:6] + files[:2],
        quoted(RULES, rules[3:6], 0.06),
        quoted(REQUESTS, later[:1], 0.25),
        quoted(TASK, task, 0.25),
        quoted(EARLIER, replied_to, 0.15),
        quoted(REQUESTS, later[3:6], 0.06),
        edits[6:] + commits[2:] + files[2:8],
        quoted(EARLIER, replied_to, 0.35),
        quoted(RULES, rules, 0.15),
        quoted(REQUESTS, later[1:], 0.15),
        *(quoted(section, some, 0.6) for section, some in ((REQUESTS, later[:1]), (TASK, task))),
    )


def _written(taken: Iterable[Entry], whose: str, for_more: str) -> str:
    ordered = sorted(taken)
    rows = {title: [entry.text for entry in ordered if entry.section == title] for title in SECTIONS}
    body = "".join(f"\n## {title}\n\n" + "\n".join(rows[title]).rstrip() + "\n" for title in SECTIONS if rows[title])
    rest = f"{for_more} prints all of a text cut at{GAP.rstrip()}.\n" if GAP in body else ""
    return HEADING + whose + rest + body


def handoff(s: Frames, budget: int = BUDGET, characters: float = math.inf) -> str:
    """Take each entry that is offered, if the whole then stays within `budget` tokens and so many characters."""
    if budget < MIN_BUDGET:
        raise ValueError(f"a brief needs a budget of at least {MIN_BUDGET} tokens")
    key, project = s.sessions.select("session_id", "project").row(0)
    whose = f"Session {code(key)}, in {code(w.ending(project, 60)) if project else 'an unknown folder'}.\n"
    for_more = code(shlex.join(["ctxlab", "text", *naming(s.sources[key]), "ITEM"]), length=5000)
    taken: dict[object, Entry] = {}
    offered = set()
    for entry in _offers(s, budget):
        offered.add(entry[:2])
        if entry[:2] not in taken or len(entry.text) > len(taken[entry[:2]].text) or GAP not in entry.text:
            tried = taken | {entry[:2]: entry}
            text = _written(tried.values(), whose, for_more) + TRIMMED
            taken = tried if len(text.encode("utf-16-le")) <= 2 * characters and count_tokens(text) <= budget else taken
    return _written(taken.values(), whose, for_more) + (TRIMMED if len(taken) < len(offered) else "")
