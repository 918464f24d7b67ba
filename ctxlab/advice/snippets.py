"""Changes to settings, as text that is valid by itself."""

import json
from collections.abc import Iterable
from typing import Any

from ctxlab.readers.agents import Change


def put(settings: Any, change: Change) -> None:
    """Into a JSON object, or a TOML document."""
    *outer, name = change.key
    for key in outer:
        if key not in settings:
            settings[key] = {}
        settings = settings[key]
    if not change.appends:
        settings[name] = change.value
    elif name not in settings:
        settings[name] = [change.value]
    elif change.value not in settings[name]:
        settings[name].append(change.value)


def snippet(file: str, changes: Iterable[Change]) -> str:
    settings: dict[str, Any] = {}
    for change in changes:
        put(settings, change)
    if file.endswith(".toml"):
        import tomlkit

        return tomlkit.dumps(settings).strip()
    return json.dumps(settings, ensure_ascii=False)
