"""Write pages, and open them in Chromium."""

import base64
import html
import re
import zlib

from ctxlab.cli import main
from ctxlab.report.page import vega_bundle


def report(folder, *arguments):
    assert main(["report", *map(str, arguments), "-o", str(folder / "page.html")]) == 0
    return folder / "page.html"


def words(page):
    """All that the page holds, chart data and packed rows included, with every kind of escaping undone."""
    text = page.read_text(encoding="utf-8").replace(vega_bundle(), "")
    text = re.sub('data-rest="([^"]+)"', lambda packed: zlib.decompress(base64.b64decode(packed[1])).decode(), text)
    text = re.sub(r"\\u00([0-9a-f]{2})", lambda code: chr(int(code[1], 16)), re.sub("</?span>", "", text))
    return html.unescape(text).replace('\\"', '"').replace("\\n", "\n")


def visit(browser, path, **settings):
    """The page once its charts are drawn, and whatever went wrong or was requested."""
    page, trouble = browser.new_page(**settings), []
    page.on("request", lambda request: not request.url.startswith(path.parent.as_uri()) and trouble.append(request.url))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.goto(path.as_uri())
    for chart in page.locator(".chart").all():
        chart.locator("svg.marks").wait_for()
    return page, trouble
