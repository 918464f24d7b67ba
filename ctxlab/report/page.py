"""Executed notebooks as one page that works offline."""

import base64
import contextlib
import hashlib
import html
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from ctxlab import wording as w
from ctxlab.locations import asset
from ctxlab.store.cache import private_folder, write_private

# In a process of its own: it holds the interpreter's lock throughout, which would leave the kernel unanswered.
BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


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


def render(notebooks: dict[str, Any], title: str) -> str:
    """The page's policy lets only our own scripts run, by their hashes, and allows no request."""
    scripts = [vega_bundle(), asset("charts.js")]
    hashes = (base64.b64encode(_sha256(script)).decode() for script in [*scripts, asset("explorer.js")])
    allowed = " ".join(f"'sha256-{digest}'" for digest in hashes)
    page: str = _template().render(
        notebooks=notebooks, title=title, style=asset("page.css"), scripts=scripts, allowed=allowed
    )
    return page


def prepare() -> None:
    """Do ahead of time the slow parts of the first `render`."""
    vega_bundle()
    _template()


def index(pages: list[tuple[str, dict[str, Any]]], skipped: list[str]) -> str:
    """A list of reports, each given as its file name and its session's row."""
    rows = []
    for name, row in sorted(pages, key=lambda page: -page[1]["input_tokens"]):
        cost = "unpriced" if row["cost_usd"] is None else w.dollars(row["cost_usd"])
        about = "about " * bool(row["estimated_calls"])
        cells = row["agent"], str(row["started"] or "")[:10], w.excerpt(row["first_prompt"], 60), row["commits"]
        figures = about + w.tokens(row["input_tokens"]), cost, w.percent(row["density"])
        link = f'<td><a href="./{quote(name)}">{html.escape(name.removesuffix(".html")[:20])}</a></td>'
        rows.append(f"<tr>{link}{''.join(f'<td>{html.escape(str(cell))}</td>' for cell in (*cells, *figures))}</tr>")
    headings = (
        "session",
        "agent",
        "began",
        "first prompt",
        "commits",
        "input tokens",
        "list price",
        "density (estimated)",
    )
    failures = "".join(f"<li>Skipped {html.escape(message)}</li>" for message in skipped)
    return (
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>ctxlab reports</title>'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        f"<style>{asset('page.css')}th {{ text-align: left; }}</style><main><h1>{w.counted(len(pages), 'report')}</h1>"
        f"<table><tr>{''.join(f'<th>{name}</th>' for name in headings)}</tr>{''.join(rows)}</table>"
        f"<ul>{failures}</ul></main></html>"
    )
