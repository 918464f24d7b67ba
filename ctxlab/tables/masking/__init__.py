"""Mask likely secrets, by kind. Every pattern is bounded, so that the time is linear in the text."""

from collections.abc import Sequence
from typing import Any, TypeVar

from ctxlab.tables.masking import assignments, files, forms, keys

Text = TypeVar("Text", str, str | None)
_HINTS = sorted({"private", *files.HINTS, *forms.HINTS, *assignments.HINTS})


def mask(text: str, origin: str | None = None) -> str:
    """`origin` is the command or the path that the text came from. By default, its own opening says."""
    text = keys.private_keys(text) if "PRIVATE KEY" in text or "Private-Lines" in text else text
    text = files.file_values(text, text[:300] if origin is None else origin)
    return assignments.assignments(forms.known_forms(text))


def mask_all(texts: Sequence[Text]) -> list[Text]:
    """Most short texts hold none of the words that any rule needs, and many come twice."""
    lowered = {text: text.lower() for text in set(texts) if text}
    together = "\n".join(lowered.values())
    hints = [hint for hint in _HINTS if hint in together]
    masked: dict[Any, Any] = {
        text: mask(text) for text, lower in lowered.items() if any(map(lower.__contains__, hints))
    }
    return [masked.get(text, text) for text in texts]
