"""All that ctxlab knows of an agent is in one record, which the agent's folder holds and `registry` lists."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ctxlab.readers.io.values import Record
from ctxlab.readers.log import Log
from ctxlab.readers.tools import Tools


@dataclass(frozen=True)
class Source:
    """One session: a file, and which of its sessions if it can hold several."""

    path: Path
    format: str
    session: str | None = None


@dataclass(frozen=True)
class Format:
    """A format is recognised by one of `record` (JSON), `tables` (SQLite) and `text` (the file's opening)."""

    name: str
    read: Callable[[Source, Log], None]
    record: Callable[[Record], bool] | None = None
    tables: frozenset[str] | None = None
    text: Callable[[str], bool] | None = None
    sessions: Callable[[Path], list[str]] | None = None
    companions: Callable[[Source], list[Path]] | None = None  # the other files that are part of the session
    borrowed: Callable[[Source], list[Path]] | None = None  # other files that `read` opens, which may be sessions
    # For an agent that keeps one session in several formats: the id that they share, from the source alone.
    shared_id: Callable[[Source], str | None] = field(default=lambda _: None)


Key = tuple[str, ...]  # a place in a settings file


@dataclass(frozen=True)
class Change:
    key: Key
    value: Any
    appends: bool = False  # the key holds a list, which gains the value


@dataclass(frozen=True)
class Setting:
    """One that a plan may advise. It must have been run on the real agent: see docs/plan.md."""

    key: Key
    value: Callable[[int], Any] = int  # from the size in tokens at which it is to act
    tokens: Callable[[int], int] = int  # and back
    note: str = ""
    # Of a limit on outputs: the tools that it touches, if not all, and what is left of a longer one, if not the limit.
    tools: tuple[str, ...] = ()
    left_tokens: int = 0


@dataclass(frozen=True)
class Agent:
    name: str  # as in `sessions.agent` and --agent
    title: str
    formats: tuple[Format, ...]  # where one session is in several, the earlier tells more
    usual_files: Callable[[], Iterable[Path]] = tuple
    # For a record of something else that the agent writes: what the file is, and what to open instead.
    refusal: Callable[[Record], str | None] = field(default=lambda _: None)
    toolset: Tools = field(default_factory=Tools)
    tools: str = ""  # the built-in ones, whose names a redacted page may keep
    # Regular expressions for paths: its own notes, the long outputs that it saves, and its instruction files.
    notes: str = ""
    saved_outputs: str = ""
    instructions: str = ""
    standard_window: str = ""  # the models that it runs with 200K tokens unless asked for more, as a regular expression
    session_variable: str = ""  # the variable that gives the session's id to the programs that it starts
    # The id of the session that it is in now, for a program that has outlived the one in that variable.
    current_session: Callable[[], str | None] = field(default=lambda: None)
    attended: bool = True  # False for a benchmark's agent, which has no user to take advice
    # What its user types.
    new_session: str = "a new session"
    compact: str | None = None
    shows_overhead: str | None = None
    brief: str = ""  # how else a handoff can reach a new session
    settings: Mapping[str, Setting] = field(default_factory=dict)  # by lever
    settings_file: Callable[[], Path] | None = None
    settings_name: str = ""  # where that file usually is
    # For a model and its window's limit: where it compacts with no setting, and at the latest.
    triggers: Callable[[str, int | None], tuple[int | None, int | None]] = field(default=lambda *_: (None, None))
    # The keys of these settings that set the trigger for a model, or for any if it is None. The strongest is first.
    trigger_keys: Callable[[dict[str, Any], str | None], list[Key]] = field(default=lambda *_: [])
    new_weight: float = 1  # how many times it counts the tokens that are not yet sent, against that trigger
    trigger_variable: str = ""  # one in the environment that beats them all
    # What takes a source of overhead out of every request, by the source's kind and name, if anything safely does.
    omission: Callable[[str, str], Change | None] = field(default=lambda *_: None)
    project_settings: tuple[str, ...] = ()  # files in a project that beat the user's own
    status_line: Key = ()
    has_hooks: bool = False  # by which a brief can reach the session after /clear
    # Whether its SessionEnd hook runs at /clear. If not, the session is known from its start.
    names_cleared: bool = False
    process_variable: str = ""  # the variable that gives its process id to a hook
    cheaper_model: str = ""  # its maker's mid-priced one


def folder_from(variable: str, default: Path) -> Path:
    return Path(value).expanduser() if (value := os.environ.get(variable)) else default
