"""HTML for notebooks. Everything goes through `escape`, so a transcript's text stays text."""

import html
from dataclasses import dataclass

from ctxlab import wording as w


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
    style = "border-left:4px solid #e8892b;padding:.3em .8em"
    return Html(f'<p style="{style}">{escape(" ".join(filter(None, sentences)))}</p>')


def bullets(*sentences: str | None) -> Html:
    return Html(f"<ul>{''.join(f'<li>{escape(sentence)}</li>' for sentence in sentences if sentence)}</ul>")
