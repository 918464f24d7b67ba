"""HTML for notebooks. Everything goes through `escape`, so a transcript's text stays text."""

import html
import json
import os
import re
from dataclasses import dataclass

from ctxlab import wording as w
from ctxlab.locations import IN_REPORT, asset

CAVEATS = "data-caveats"
SCRIPTS = ("tables.js", "explorer.js", "commits.js", "copy.js")


_carriers: dict[str, object] = {}  # the cell that holds each script


@dataclass
class Html:
    html: str

    def _repr_html_(self) -> str:
        """A notebook has no head to put a script in, so the first output that needs one carries it."""
        from IPython import get_ipython

        # JupyterLab names the cell, whose stored output is about to be replaced.
        cell = getattr(get_ipython(), "parent_header", {}).get("metadata", {}).get("cellId") or object()
        needed = [name for name in SCRIPTS if script(name) in self.html and _carriers.setdefault(name, cell) == cell]
        scripts = "" if IN_REPORT in os.environ else "".join(f"<script>{asset(name)}</script>" for name in needed)
        return re.sub(r"<!--\w+\.js-->", "", self.html) + scripts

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


def pasteable(text: str, *sentences: str) -> Html:
    """A command or a snippet, with a button that copies it."""
    code = f'<code style="user-select:all;overflow-wrap:anywhere">{escape(text)}</code>'
    shown = f"<ctxlab-copy>{code}</ctxlab-copy>{script('copy.js')}"
    return Html(f"<p>{escape(' '.join(sentences))} {shown}</p>" if sentences else shown)


def folded(name: str, text: str) -> Html:
    """A name that opens on a command."""
    summary = f'<summary style="white-space:nowrap">{escape(name)}</summary>'
    return Html(f'<details style="display:inline-block;vertical-align:top">{summary}{pasteable(text).html}</details>')


def script(name: str) -> str:
    """A mark that the output needs this script. A page has them all in its head."""
    return f"<!--{name}-->"


def view(name: str, data: object) -> Html:
    """One of our custom elements, with its data and its script."""
    packed = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    for character in "&<>'":  # these could end the attribute, or be read as markup
        packed = packed.replace(character, f"\\u{ord(character):04x}")
    return Html(f"<ctxlab-{name} data-view='{packed}'></ctxlab-{name}>{script(f'{name}.js')}")
