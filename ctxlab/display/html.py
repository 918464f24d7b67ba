"""HTML for notebooks. Everything goes through `escape`, so a transcript's text stays text."""

import html
import json
from dataclasses import dataclass

from ctxlab import wording as w
from ctxlab.locations import asset

CAVEATS = "data-caveats"
SCRIPTS = ("tables.js", "explorer.js", "commits.js")


@dataclass
class Html:
    html: str

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return "<HTML>"

    def __add__(self, other: "Html | None") -> "Html":
        return Html(self.html + (other.html if other else ""))


def escape(text: object) -> str:
    """JupyterLab would typeset anything between two dollar signs, or after a backslash, as mathematics."""
    return html.escape(w.printable(str(text))).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def say(*sentences: str | None) -> Html:
    """A paragraph. Everything is escaped, so a transcript's text stays text; None is left out."""
    return Html(f"<p>{escape(' '.join(filter(None, sentences)))}</p>")


def caution(*sentences: str | None) -> Html:
    """A page shows only its first."""
    style = "border-left:4px solid #e8892b;padding:.3em .8em"
    return Html(f'<p {CAVEATS} style="{style}">{escape(" ".join(filter(None, sentences)))}</p>')


def bullets(*sentences: str | None) -> Html:
    return Html(f"<ul>{''.join(f'<li>{escape(sentence)}</li>' for sentence in sentences if sentence)}</ul>")


def link(text: str, **place: int | None) -> str:
    """Text that leads to an `item`, a `call` or an `episode`, wherever the view of that is on the page too."""
    attributes = "".join(f' data-{name}="{int(number)}"' for name, number in place.items() if number is not None)
    return f"<a{attributes}>{escape(text)}</a>" if attributes else escape(text)


def script(name: str) -> str:
    """Each output carries its own, since a notebook has no head to put it in. A page keeps one copy."""
    return f"<script>{asset(name)}</script>"


def view(name: str, data: object) -> Html:
    """One of our custom elements, with its data and its script."""
    packed = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    for character in "&<>'":  # these could end the attribute, or be read as markup
        packed = packed.replace(character, f"\\u{ord(character):04x}")
    return Html(f"<ctxlab-{name} data-view='{packed}'></ctxlab-{name}>{script(f'{name}.js')}")
