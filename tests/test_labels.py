"""What counts as an edit, a read and the task."""

import polars as pl
import pytest

from ctxlab.analysis import rediscovered
from tests.scripts import Codex, filler, labels_at, source, text_of

CART = source("cart", 60)


def committed():
    return Codex().prompt().read("src/cart.js", CART).edit("src/cart.js", CART[:1], ["let fixed = 1;"]).commit()


@pytest.mark.parametrize("command", ["rm -rf build", "git checkout main", "git rm -r old", "mv build dist"])
def test_tidying_up_is_no_edit_and_opens_no_episode(tmp_path, command):
    s = committed().run(command).say().load(tmp_path)
    assert (s.episodes.height, s.edits.height) == (1, 1)
    assert s.items.filter(title=command)["action"].unique().to_list() == ["run"]


@pytest.mark.parametrize(
    ("command", "moved"),
    [("git mv src lib", "lib/cart.js"), ("mv src/cart.js lib/", "lib/cart.js"), ("git mv src/cart.js a.js", "a.js")],
)
def test_a_move_changes_the_files_at_both_ends(tmp_path, command, moved):
    s = Codex().prompt().read("src/cart.js", CART).run(command).commit().say().load(tmp_path)
    assert set(s.files.filter(role="direct")["path"]) == {"src/cart.js", moved}


@pytest.mark.parametrize(("follow_up", "stands"), [("continue", True), ("weiter, bitte", True), (filler(70), False)])
def test_a_standing_prompt_outlives_only_a_short_follow_up(tmp_path, follow_up, stands):
    log = Codex().prompt(filler(100)).read("a.js", CART).edit("a.js", CART[:1], ["a"]).commit().say()
    s = log.prompt(follow_up).read("b.js", CART).edit("b.js", CART[:1], ["b"]).commit().say().load(tmp_path)
    assert s.window(turn=2).filter(item=s.turns["item"][0])["label"].item() == (
        "task" if stands else "previous_episode"
    )


def test_unlogged_growth_at_a_compaction_lasts_until_the_next(tmp_path):
    log = Codex().prompt().output(2000).say().compact()
    log.window += 8000
    s = log.say(times=2).compact().say().load(tmp_path)
    assert s.items.filter(kind="restored").select("tokens", "first_call", "last_call").rows() == [(8000, 3, 4)]
    assert s.summary()["unexplained_share"] == 0


def test_a_read_just_before_a_compaction_is_not_fetched_again(tmp_path):
    log = Codex().prompt().read("a.js", CART).say().read("a.js", CART).compact().say()
    assert rediscovered(log.load(tmp_path)).is_empty()
    assert rediscovered(log.read("a.js", CART).say().load(tmp_path))["lines"].to_list() == [60]


def test_one_moved_line_does_not_cut_the_map_of_a_file_short(tmp_path):
    lines = source("long", 300)
    opening = [*lines[:10], "", *lines[30:60]]
    lines[250] = opening[10] = "const aLineThatIsLongEnoughToBeMatchedAlone = true;"
    s = Codex().prompt().read("a.js", lines).run("sed -n '1,41p' a.js", text_of(opening)).say().load(tmp_path)
    assert s.lines["end"].max() == 41 + 240


def test_an_old_revision_does_not_overwrite_what_is_known(tmp_path):
    log = Codex().prompt().read("a.js", CART).run("git show v1:a.js | head -40", text_of(source("old", 40)))
    s = log.edit("a.js", CART[:1], ["a"]).say().load(tmp_path)
    assert s.spans.select("start", "lines").rows() == [(1, 60), (None, 40)]
    assert s.holdings.filter(pl.col("overwritten_call").is_not_null(), by_read=True)["lines"].sum() == 1


@pytest.mark.parametrize(
    ("command", "label"),
    [
        ("curl -s https://example.org/docs", "search"),
        ("gh pr view 4 --json body", "search"),
        ("gh issue view 4", "task"),
        ("curl -s http://localhost:3000/health", "diagnostic"),
        ("curl -X POST https://example.org/hook", "diagnostic"),
    ],
)
def test_a_fetched_page_is_no_diagnostic(tmp_path, command, label):
    assert labels_at(Codex().prompt().run(command, filler(500)).say().load(tmp_path), 2)[label] >= 500
