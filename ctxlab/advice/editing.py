"""Change an agent's settings file as its owner would by hand, and take the change back."""

import copy
import difflib
import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import tomlkit

from ctxlab.advice.levers import Lever
from ctxlab.advice.snippets import put
from ctxlab.locations import data_folder
from ctxlab.readers.agents import Agent, Change
from ctxlab.readers.settings import InForce, parsed, value_at
from ctxlab.store.files import write_private, writing


@dataclass
class Edit:
    """One file's text before and after. None is no file."""

    path: str
    before: str | None
    after: str | None
    changes: list[Change]

    def diff(self) -> str:
        old, new = ((text or "").splitlines() for text in (self.before, self.after))
        return "\n".join(difflib.unified_diff(old, new, self.path, self.path, lineterm="", n=1))

    def write(self) -> None:
        """Through a symbolic link, with the file's permissions, and only if nobody has changed it meanwhile."""
        if text_of(path := Path(self.path)) != self.before:
            raise ValueError(f"{path}: changed while you were reading, so it is left alone; run the command again")
        target = path.resolve()
        if self.after is None:
            target.unlink()
            return
        with writing(target, target.stat().st_mode & 0o7777 if target.exists() else 0o600) as file:
            file.write(self.after.encode())


def text_of(path: Path) -> str | None:
    """Raises ValueError if it does not parse."""
    if not path.exists():
        return None
    parsed(path, data := path.read_bytes())
    return data.decode()


def _opened(path: Path, text: str | None) -> Any:
    bare = (text or "").removeprefix("\ufeff")
    return tomlkit.parse(bare) if path.suffix == ".toml" else parsed(path, bare.encode())


def _dumped(path: Path, settings: Any, like: str | None) -> str:
    """With the indent, the line ends and the byte-order mark that the file had."""
    like = like or "\n"
    if path.suffix == ".toml":
        text = tomlkit.dumps(settings)
    else:
        indent = re.search(r'\n([ \t]+)"', like)
        text = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False) + like[len(like.rstrip()) :]
    text = re.sub(r"\r?\n", "\r\n", text) if "\r\n" in like else text
    return f"\ufeff{text}" if like.startswith("\ufeff") else text


def edit_of(path: Path, text: str | None, changes: Iterable[Change]) -> Edit:
    settings, changes = _opened(path, text), list(changes)
    original = copy.deepcopy(settings)
    for change in changes:
        try:
            put(settings, change)
        except (TypeError, AttributeError) as error:
            raise ValueError(
                f"{path}: {'.'.join(change.key)} is not of the usual shape, so it is left alone"
            ) from error
    return Edit(str(path), text, text if settings == original else _dumped(path, settings, text), changes)


def changes_for(agent: Agent, lever: Lever, values: dict[str, Any]) -> list[Change]:
    """The lever's changes, and the same value for every key that would beat it. A stricter value is kept."""
    if lever.name not in ("compact_at", "limit_outputs"):
        return list(lever.changes)
    (change,), settings = lever.changes, InForce(agent, values)
    others = agent.trigger_keys(values, None) if lever.name == "compact_at" else []
    keys = [change.key, *(key for key in others if key != change.key and value_at(values, key) is not None)]
    wanted = agent.settings[lever.name].tokens(change.value)
    looser = (key for key in keys if (settings.tokens(lever.name, key) or wanted + 1) > wanted)
    return [Change(key, str(change.value) if key[0] == "env" else change.value) for key in looser]


def _take_back(settings: Any, change: Change, original: dict[str, Any]) -> None:
    now, was = value_at(settings, change.key), value_at(original, change.key)
    if change.appends and isinstance(now, list) and change.value in now and change.value not in (was or ()):
        now.remove(change.value)
    elif not change.appends and now == change.value:
        holder = value_at(settings, change.key[:-1])
        if was is None:
            del holder[change.key[-1]]
        else:
            holder[change.key[-1]] = was
    for length in range(len(change.key), 0, -1):  # the lists and objects that we made, if they are now empty
        key = change.key[:length]
        if value_at(settings, key) in ([], {}) and value_at(original, key) is None:
            del value_at(settings, key[:-1])[key[-1]]


def reversal(edit: Edit) -> Edit:
    """The file exactly as it was; or if it has been changed since, without those of our changes that still stand."""
    if (text := text_of(path := Path(edit.path))) in (edit.after, None):
        return Edit(edit.path, text, text and edit.before, [])
    settings, original = _opened(path, text), parsed(path, (edit.before or "").encode())
    standing = copy.deepcopy(settings)
    for change in reversed(edit.changes):
        _take_back(settings, change, original)
    return Edit(edit.path, text, text if settings == standing else _dumped(path, settings, text), [])


class Journal:
    """The edits that one command has made, oldest first, so that each run can be undone."""

    def __init__(self, command: str) -> None:
        self.path = data_folder() / f"undo-{command}.json"
        try:
            self.runs: list[dict[str, Any]] = json.loads(self.path.read_bytes())["runs"] if self.path.exists() else []
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{self.path}: damaged, so nothing can be undone; delete it to go on") from error

    def last(self) -> tuple[list[Edit], str | None]:
        """Its edits, and the time of its record."""
        edits = [Edit(**edit) for edit in self.runs[-1]["edits"]]
        for edit, stored in zip(edits, self.runs[-1]["edits"], strict=True):
            edit.changes = [Change(tuple(c["key"]), c["value"], c["appends"]) for c in stored["changes"]]
        return edits, self.runs[-1]["record"]

    def add(self, edits: list[Edit], record: str | None) -> None:
        self._store([*self.runs, {"edits": list(map(asdict, edits)), "record": record}])

    def drop_last(self) -> None:
        self._store(self.runs[:-1])

    def _store(self, runs: list[dict[str, Any]]) -> None:
        write_private(self.path, json.dumps({"ctxlab_undo": 1, "runs": runs}).encode())
        self.runs = runs
