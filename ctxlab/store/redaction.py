"""A copy of a session with all its figures and none of its words."""

import re

import polars as pl

from ctxlab.readers.registry import AGENTS
from ctxlab.tables.columns import SESSION_ID, TEXT
from ctxlab.tables.frames import Frames
from ctxlab.tables.schema import TABLES, Tables

# The agents' own tools say nothing about the user's work. Any other tool's name might.
COMMON_TOOLS = {tool for agent in AGENTS.values() for tool in agent.tools.split()}


def _alias(kind: str, value: str, given: dict[str, str]) -> str:
    if value == "main" or (kind == "tool" and value in COMMON_TOOLS):
        return value
    if kind == "message":  # our own words, but for the details after a colon or in brackets
        return re.split(r": | \(", value)[0]
    return given.setdefault(value, f"{kind} {len(given) + 1}")


Aliases = dict[str, dict[str, str]]  # by kind, those given so far


def redacted_table(name: str, frame: pl.DataFrame, aliases: Aliases) -> pl.DataFrame:
    changes = []
    for column in (SESSION_ID, *TABLES[name].columns):
        if column.private == "text":
            changes.append(pl.lit(None, TEXT).alias(column.name))
        elif column.private:
            values = frame[column.name].drop_nulls().unique(maintain_order=True)
            given = aliases.setdefault(column.private, {})
            changes.append(pl.col(column.name).replace({v: _alias(column.private, v, given) for v in values}))
    return frame.with_columns(changes)


def redacted(s: Frames) -> Tables:
    aliases: Aliases = {}
    return {name: redacted_table(name, getattr(s, name), aliases) for name in TABLES}
