"""A copy of a session with all its figures and none of its words. Names are numbered, so rows group as before."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from ctxlab.locations import NUMBERING
from ctxlab.readers.agents import Source
from ctxlab.readers.references import digest
from ctxlab.readers.registry import AGENTS
from ctxlab.tables.columns import SESSION_ID, TEXT
from ctxlab.tables.projects import project_names
from ctxlab.tables.schema import TABLES

# The agents' own tools say nothing about the user's work. Any other tool's name might.
COMMON_TOOLS = {tool for agent in AGENTS.values() for tool in agent.tools.split()}
# A longer name, such as an ARN, a path or a fine-tuned model's, names an account or a project too.
_PLAIN_MODEL = re.compile(r"(?!ft:)(?!.*\d{10})([\w.-]+/)?[\w.-]+(:\w+|@\d+)?(\[1m\])?")
_FAMILY = re.compile(r"(claude(-[a-z]+)?|gpt|gemini)-\d\d?([-.]\d\d?(?!\d))?")


@dataclass
class Numbering:
    names: dict[str, dict[str, str]] = field(default_factory=dict)  # by kind, what stands for each name so far
    projects: Mapping[str, str] = field(default_factory=dict)  # by session, where the user has grouped them

    def _stand_in(self, kind: str, name: str) -> str:
        if kind == "message":  # our own words, but for the details after a colon or in brackets
            return re.split(r": | \(", name)[0]
        public = {"thread": name == "main", "tool": name in COMMON_TOOLS, "model": _PLAIN_MODEL.fullmatch(name)}
        if kind == "agent" or public.get(kind):
            return name
        kind = kind.removeprefix("listed ")
        given = self.names.setdefault(kind, {})
        if kind == "skill" and not any(agent.omission("listed skill", name) for agent in AGENTS.values()):
            return given.setdefault(name, f"skill {len(given) + 1}: fixed")  # a plan leaves such a name alone too
        family = f" ({found[0]})" if kind == "model" and (found := _FAMILY.search(name)) else ""
        return given.setdefault(name, f"{kind} {len(given) + 1}{family}")

    def _numbered(self, kind: str, names: pl.Series) -> pl.Expr:
        distinct = names.drop_nulls().unique(maintain_order=True)
        return pl.col(names.name).replace({name: self._stand_in(kind, name) for name in distinct})

    def _with_projects(self, sessions: pl.DataFrame) -> pl.DataFrame:
        """Numbers would hide which folders are one project, so each folder takes its project's name first."""
        known = self.names.setdefault("folder", {})
        for folder, name in zip(sessions["project"], project_names(sessions), strict=True):
            known.setdefault(folder or "", name or "")
        grouped = pl.col("session_id").replace_strict(self.projects, default=None, return_dtype=TEXT)
        return sessions.with_columns(
            project=pl.coalesce(grouped, pl.col("project").replace(known)), repository=pl.lit(None, TEXT)
        )

    def redacted(self, name: str, frame: pl.DataFrame) -> pl.DataFrame:
        frame = self._with_projects(frame) if name == "sessions" else frame
        changes = []
        for column in (SESSION_ID, *TABLES[name].columns):
            if column.private == "text":
                changes.append(pl.lit(None, TEXT).alias(column.name))
            elif column.private == "source":
                kinds = frame.drop_nulls("source_kind").partition_by("source_kind", as_dict=True)
                each = (
                    pl.when(source_kind=kind).then(self._numbered(str(kind), rows["source"]))
                    for (kind,), rows in kinds.items()
                )
                changes.append(pl.coalesce(*each, pl.lit(None, TEXT)).alias(column.name))
            elif column.private:
                changes.append(self._numbered(column.private, frame[column.name]))
        return frame.with_columns(changes)


def shared_numbering(sources: Mapping[str, Source] | None = None) -> Numbering:
    """In a batch of reports, the one that all its pages use. `sources` is a page's own session, by its id."""
    numbering = Numbering(json.loads(Path(path).read_bytes()) if (path := os.environ.get(NUMBERING)) else {})
    for key, source in (sources or {}).items():  # two files may hold one id
        if name := numbering.names.get("page", {}).get(digest(source)):
            numbering.names["session"][key] = name
    return numbering
