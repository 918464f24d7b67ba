"""Following a page from a figure to its evidence, and what no page may say."""

import itertools
import re
import shlex

import numpy as np
import polars as pl
import pytest

import ctxlab
from ctxlab import analysis, charts
from ctxlab.cli import main
from ctxlab.display import tables
from ctxlab.locations import ROOT, SAMPLE, SAMPLES
from tests.pages import report, visit, words
from tests.scripts import CASES, Codex, filler, source

A = source("a", 40)


def shown_text(page):
    return page.locator("ctxlab-explorer pre").text_content()


def test_the_first_screen_names_the_session_and_shows_its_figures_and_its_bill(browser, sample):
    page, row = visit(browser, sample, viewport={"width": 1280, "height": 800})[0], ctxlab.load(SAMPLE).summary()
    assert page.locator("h2", has_text="Where the money went").bounding_box()["y"] < 400
    opening = page.locator("main").inner_text().partition("Beside the article")[0]
    assert all(fact in opening for fact in (row["session_id"], row["started"][:10], "Codex", "Cost", "earlier commits"))
    assert not re.search("article|episode", opening)
    assert page.locator("main").inner_text().count("The totals are lower bounds") <= 1


def test_any_commit_can_be_picked_and_leads_to_its_files(browser, tmp_path):
    log = Codex()
    for n in range(35):
        log.prompt(f"Change number {n}.").read(f"f{n}.js", A).read(f"f{n}.js", A, 1, 5).edit(
            f"f{n}.js", A[:1], ["x"]
        ).commit()
    s = log.commit().say().load(tmp_path)
    page, trouble = visit(browser, report(tmp_path, tmp_path / "session.jsonl", "--notebooks", "03 05"))
    view, (*_, first, second) = page.locator("ctxlab-commits"), s.commits["sha"]
    assert view.locator("option").count() == 36
    view.locator("select").select_option(label=f"35. {second} Fix it")
    assert all(
        text in view.inner_text() for text in (first, "Change number 34.", "1–40", "duplicate lines", "That cost $")
    )
    view.locator("a", has_text="f34.js").first.click()
    assert A[39] in shown_text(page)
    page.locator("a[data-episode='2']").first.click()
    assert "Change number 1." in view.inner_text()
    assert trouble == []


def test_a_chart_and_a_finding_lead_to_an_items_text(browser, tmp_path):
    path = Codex().prompt().output(10).run("rg cart", f"needle{filler(3500)}").say(times=4).save(tmp_path)
    page, trouble = visit(browser, report(tmp_path, path, "--notebooks", "00 05"))
    explorer = page.locator("ctxlab-explorer")
    page.locator(".chart .mark-rect.role-mark path").first.click()
    assert explorer.locator(".heading").inner_text().startswith("Call 1,")
    page.locator("li a", has_text="rg cart").click()
    assert "needle" in shown_text(page)
    assert explorer.locator(".heading").inner_text().startswith("Call 3,")
    assert 0 <= explorer.bounding_box()["y"] < 100
    assert trouble == []


def test_search_finds_text_in_any_window_and_the_command_for_the_rest_works(browser, tmp_path, capsys):
    log = Codex().prompt().run("cat notes", f"A Needle here{filler(6000)} the end").say().compact().say()
    page, _ = visit(browser, report(tmp_path, log.save(tmp_path, "my session.jsonl"), "--notebooks", "05"))
    page.locator("ctxlab-explorer input[type=search]").fill("needle")
    page.locator("ctxlab-explorer .found div").click()
    assert page.locator("ctxlab-explorer mark").inner_text() == "Needle"
    command = page.locator("ctxlab-explorer .source").inner_text().partition("For all of it: ctxlab ")[2]
    capsys.readouterr()
    assert main(shlex.split(command)) == 0
    assert capsys.readouterr().out.endswith("the end\n")


def test_a_cut_table_can_be_expanded_sorted_and_filtered(browser, sample):
    page = visit(browser, sample)[0]
    table = page.locator("ctxlab-table", has=page.locator("th", has_text="growth tokens"))
    calls = table.locator("tbody tr:visible td:first-child")
    assert calls.count() == 5
    table.locator("button").click()
    table.locator("th", has_text="call").click()
    numbers = [int(text) for text in calls.all_inner_texts()]
    assert len(numbers) > 30 and numbers == sorted(numbers, reverse=True)
    table.locator("input").fill("money.py")
    assert 0 < calls.count() < 10


def test_the_last_row_of_a_long_table_leads_to_its_text_and_stays_text(browser, tmp_path):
    log, last = Codex().prompt(), "echo '<img src=x onerror=alert(1)> née'"
    for n in range(300):
        log.run(f"echo {n}", filler(20))
    s = log.run(last, "fin").say().load(tmp_path)
    path = report(tmp_path, tmp_path / "session.jsonl", "--notebooks", "05")
    page, trouble = visit(browser, path)
    table = page.locator("ctxlab-table[data-rest]")
    table.locator("button", has_text=f"Show all {s.items.height} rows").click()
    assert table.locator("tbody tr:visible").count() == s.items.height > tables.PLAIN_ROWS
    assert table.bounding_box()["height"] < page.viewport_size["height"]
    table.locator("input").fill("née")
    table.locator("tr:visible", has_text="tool_output").locator("a", has_text=last).click()
    assert shown_text(page).endswith("fin")
    assert page.locator("img").count() == 0 and trouble == []
    assert words(path).count("<tr hidden>") >= s.items.height - 5


def test_a_table_past_its_limit_says_so():
    assert "Only" not in tables.table(pl.DataFrame({"n": range(tables.MOST_ROWS)})).html
    assert "Only the first 10,000 of 10,001 rows" in tables.table(pl.DataFrame({"n": range(tables.MOST_ROWS + 1)})).html


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_phone_can_read_it(browser, sample, scheme):
    page = visit(browser, sample, viewport={"width": 390, "height": 800}, color_scheme=scheme)[0]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".chart .role-axis-label text").first.bounding_box()["height"] >= 11
    assert page.locator("ctxlab-explorer th", has_text="what").bounding_box()["width"] > 150
    ink = page.locator(".chart .role-axis-label text").first.evaluate("text => getComputedStyle(text).fill")
    assert ink == ("rgb(255, 255, 255)" if scheme == "dark" else "rgb(0, 0, 0)")


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    assert main(["report", str(SAMPLES), str(CASES), "-o", str(folder)]) == 0
    return folder


def test_a_batchs_index_is_the_history_page_and_leads_to_a_session(browser, batch):
    page, trouble = visit(browser, batch / "index.html")
    assert page.locator("h2").first.inner_text() == "Where the money went"
    link = page.locator("ctxlab-table a[href$=html]").first
    key = link.inner_text()
    link.click()
    assert key in page.locator("main p").first.inner_text()
    assert trouble == []


EMPTY_SECTIONS = """() => [...document.querySelectorAll("main h2")].filter((heading) => {
  for (let next = heading.nextElementSibling; next && next.tagName !== "H2"; next = next.nextElementSibling) {
    if (next.matches(".chart") || (next.matches(".output") && next.innerText.trim())) return false;
  }
  return true;
}).map((heading) => heading.innerText)"""


def test_no_page_says_none_or_nan_or_has_an_empty_section(browser, batch):
    pages, page = sorted(batch.glob("*.html")), browser.new_page()
    assert len(pages) == 1 + ctxlab.discover(SAMPLES, CASES).height
    for path in pages:
        page.goto(path.as_uri())
        page.evaluate(
            "document.querySelectorAll('td:has(a), td[title]').forEach((cell) => cell.remove())"
        )  # quotations
        assert not re.findall(r".{0,30}\b(?:None|nan|NaN|inf|null|undefined)\b", page.locator("main").inner_text()), (
            path.name
        )
        assert page.evaluate(EMPTY_SECTIONS) == [], path.name


def test_a_history_gives_a_command_that_works_and_a_redacted_one_holds_no_private_text(tmp_path):
    h = ctxlab.load_history(SAMPLES)
    for name, flags in (("whole", []), ("shared", ["--redact"])):
        assert main(["history", str(SAMPLES), "-o", str(tmp_path / f"{name}.html"), *flags]) == 0
    whole, shared = words(tmp_path / "whole.html"), words(tmp_path / "shared.html")
    command = shlex.split(re.findall("ctxlab (report [^<]+)</code>", whole)[0])
    assert main([*command, "--notebooks", "01", "-o", str(tmp_path)]) == 0
    columns = (
        h.sessions["session_id"],
        h.sessions["project"],
        h.sessions["first_prompt"],
        h.commits["subject"],
        h.commits["sha"],
        h.files["path"],
    )
    private = {text[:13] for text in pl.concat(columns).drop_nulls() if len(text) > 6} | {str(ROOT), "samples"}
    assert len([text for text in private if text in whole]) > 10
    assert [text for text in private if text in shared] == []
    assert "This page is redacted" in shared
    assert set(re.findall(r"\$\d[\d.,]+\d", shared)) <= set(re.findall(r"\$\d[\d.,]+\d", whole))


def test_clones_and_worktrees_are_one_project(tmp_path):
    remote = {"git": {"repository_url": "https://user:hunter2@example.org/team/shop.git"}}
    places = {"/a/shop": remote, "/b/work": remote, "/a/shop/.claude/worktrees/fix": {}, "/c/shop": {}, "/a/blog": {}}
    for n, (folder, meta) in enumerate(places.items()):
        Codex(cwd=folder, id=f"s{n}", **meta).prompt(f"Number {n}").say().save(tmp_path, f"{n}.jsonl")
    projects = analysis.compare(ctxlab.load_history(tmp_path), "project")
    assert projects.select("project", "sessions").rows() == [("team/shop", 4), ("/a/blog", 1)]


# Machado, Oliveira and Fernandes (2009), at full severity.
SIGHTS = {
    "usual": np.eye(3),
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
}
TO_XYZ = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]])


@pytest.mark.parametrize("sight", SIGHTS)
def test_the_labels_colours_are_told_apart(sight):
    def cielab(colour):
        rgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
        x, y, z = np.cbrt(TO_XYZ @ np.clip(SIGHTS[sight] @ ((rgb + 0.055) / 1.055) ** 2.4, 0, 1))
        return np.array([116 * y, 500 * (x - y), 200 * (y - z)])

    pairs = itertools.combinations(map(cielab, charts.COLOURS.values()), 2)
    assert min(np.linalg.norm(one - other) for one, other in pairs) > 18


def test_a_jump_leads_to_what_arrived_and_back_returns_from_it_and_from_a_commit(browser, tmp_path):
    log = Codex().prompt()
    for _ in range(30):
        log.output(10)
    log.say().prompt().run("make", f"needle{filler(9000)}").edit("a.js", [], A).commit().say()
    page, trouble = visit(browser, path := report(tmp_path, log.save(tmp_path), "--notebooks", "02 03 05"))
    for mark, view, text in (
        (page.locator(".chart").nth(1).locator(".role-mark path").last, "ctxlab-explorer pre", "needle"),
        (page.locator(".chart .mark-symbol.role-mark path").first, "ctxlab-commits", "Git counts 1 file"),
    ):
        mark.scroll_into_view_if_needed()
        before = page.evaluate("scrollY")
        mark.click()
        assert text in page.locator(view).inner_text() and page.evaluate("scrollY") > before
        page.go_back()
        page.wait_for_function(f"scrollY === {before}")
        assert page.url == path.as_uri()
    assert trouble == []


def test_no_table_hides_a_figure_on_a_phone(browser, sample):
    page = visit(browser, sample, viewport={"width": 390, "height": 800})[0]
    edges = "cells => cells.map((cell) => cell.getBoundingClientRect().right)"
    assert max(page.locator("main ctxlab-table td, nav a").evaluate_all(edges)) <= 390


def test_a_correction_reaches_a_batchs_index(tmp_path):
    for name in "ab":
        log = Codex(id=name).prompt(name).read("notes.txt", source("n", 200)).edit("a.js", [], A).commit().say()
        log.save(tmp_path / "in", f"{name}.jsonl")
    plain, corrected = (ctxlab.load_history(tmp_path / "in", supporting=globs).summary() for globs in ([], ["*"]))
    assert main(["report", str(tmp_path / "in"), "--supporting", "*", "--notebooks", "01", "-o", str(tmp_path)]) == 0
    assert corrected["density"] > plain["density"]
    assert f"about {corrected['density']:.1%}" in words(tmp_path / "index.html")
