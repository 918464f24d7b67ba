"""Executed notebooks as one page that works offline."""

import base64
import contextlib
import hashlib
import html
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from ctxlab.display.html import CAVEATS, SCRIPTS
from ctxlab.locations import asset
from ctxlab.store.files import private_folder, write_private

# In a process of its own: it holds the interpreter's lock throughout, which would leave the kernel unanswered.
BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"
_PREPARING = threading.Lock()


def _sha256(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


@cache
def vega_bundle() -> str:
    """Bundling takes seconds, so the result is cached under its checksum."""
    folder, name = private_folder("scripts"), f"vega-{version('vl-convert-python')}"
    for path in folder.glob(f"{name}-*.js"):
        with contextlib.suppress(OSError, UnicodeError):
            if path.stem.endswith(_sha256(bundle := path.read_bytes().decode()).hex()):
                return bundle
    made = subprocess.run([sys.executable, "-P", "-c", BUNDLE], check=True, capture_output=True)
    bundle = made.stdout.decode().replace("</script", "<\\/script")
    with contextlib.suppress(OSError):
        write_private(folder / f"{name}-{_sha256(bundle).hex()}.js", bundle.encode())
    return bundle


@cache
def _template() -> Any:
    import jinja2
    import mistune

    environment = jinja2.Environment()
    environment.filters["markdown"] = mistune.html
    environment.filters["inert_markdown"] = mistune.create_markdown(escape=True, plugins=["table"])
    return environment.from_string(asset("page.html.j2"))


def _shows(cell: Any) -> bool:
    return any(output.get("data", {}).get("text/html") != "" for output in cell.get("outputs", ()))


def _cells(notebook: Any) -> list[Any]:
    """Those that belong on a page. One tagged `caption` goes if the cell after it shows nothing."""
    tagged = [(cell, cell.metadata.get("tags", ())) for cell in notebook.cells]
    cells = [(cell, tags) for cell, tags in tagged if "lab-only" not in tags]
    following: list[Any] = [*(cell for cell, _ in cells[1:]), {}]
    return [
        cell for (cell, tags), after in zip(cells, following, strict=False) if "caption" not in tags or _shows(after)
    ]


def _once() -> Callable[[str], str]:
    """A filter for outputs, which leaves out a caveat that the page has already made."""
    warned = False

    def keep(output: str) -> str:
        nonlocal warned
        repeated = warned and output.startswith(f"<p {CAVEATS}")
        warned = warned or f' {CAVEATS} style="' in output
        return "" if repeated else re.sub(r"<span>([$\\])</span>", r"\1", output)  # only JupyterLab needs those

    return keep


def render(notebooks: dict[str, Any], title: str, to_share: str | None) -> str:
    """The page's policy lets only our own scripts run, by their hashes, and allows no request.

    `to_share` is the command that writes its redacted twin; None if it is that twin.
    """
    with _PREPARING:
        scripts = [*map(asset, SCRIPTS), vega_bundle(), asset("charts.js")]
    allowed = " ".join(f"'sha256-{base64.b64encode(_sha256(text)).decode()}'" for text in scripts)
    sections = {name: _cells(notebook) for name, notebook in notebooks.items()}
    page: str = _template().render(
        sections=sections,
        once=_once(),
        title=title,
        style=asset("page.css"),
        scripts=scripts,
        allowed=allowed,
        to_share=to_share,
    )
    return page


def prepare() -> None:
    """Do ahead of time the slow parts of the first `render`."""
    with _PREPARING:
        vega_bundle()
        _template()


def plain_index(pages: Iterable[str]) -> str:
    """Links to the pages of a batch that did not finish. It needs no kernel."""
    links = "".join(f'<li><a href="./{quote(name)}">{html.escape(name)}</a></li>' for name in sorted(pages))
    body = f"<h1>An unfinished batch</h1><p>These reports were written.</p><ul>{links}</ul>"
    cell = {"cell_type": "code", "outputs": [{"data": {"text/html": body}}]}
    page: str = _template().render(
        sections={"index": [cell]}, once=str, title="ctxlab: reports", style=asset("page.css"), allowed="'none'"
    )
    return page
