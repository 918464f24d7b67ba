"""`plan --apply`, `setup` and `--undo`, and the record that says whether it worked."""

import json
import shutil
import tomllib

import pytest

import ctxlab
from ctxlab.advice import record
from ctxlab.cli import main
from ctxlab.locations import data_folder
from tests.scripts import CASES
from tests.test_plan import long_claude, long_codex

pytestmark = pytest.mark.usefixtures("home")
KEY = "model_auto_compact_token_limit"
TOML = f'# Mine.\r\n{KEY} = 900000 # too high\r\n\r\n[tui]\r\ntheme = "x"\r\n'


@pytest.fixture
def config(home):
    long_codex().save(home / ".codex/sessions", "rollout-long.jsonl")
    (home / "dotfile.toml").write_bytes(TOML.encode())
    (path := home / ".codex/config.toml").symlink_to(home / "dotfile.toml")
    return path


def test_a_key_is_replaced_through_a_link_and_all_else_is_kept_and_it_can_be_undone(config):
    trigger = ctxlab.plan(ctxlab.load_history())["trigger_tokens"][0]
    assert main(["plan", "--apply", "--yes"]) == 0
    assert config.is_symlink() and config.read_bytes().decode() == TOML.replace("900000", str(trigger))
    assert main(["plan", "--undo", "--yes"]) == 0
    assert config.read_bytes().decode() == TOML
    assert record.outcome(ctxlab.load_history()) is None


def test_nothing_changes_with_nobody_to_ask(config, capsys):
    main(["plan", "--apply"])
    assert config.read_bytes().decode() == TOML
    assert f"+{KEY}" in capsys.readouterr().out


def test_undoing_keeps_what_the_user_has_changed_since(config):
    main(["plan", "--apply", "--yes"])
    config.write_text(config.read_text().replace('"x"', '"y"'))
    main(["plan", "--undo", "--yes"])
    assert tomllib.loads(config.read_text()) == {KEY: 900_000, "tui": {"theme": "y"}}


def test_a_file_that_does_not_parse_is_named_and_left_alone(config, capsys):
    config.write_text("a = = 1")
    assert main(["plan", "--apply", "--yes"]) != 0
    assert "config.toml" in capsys.readouterr().err and config.read_text() == "a = = 1"


def test_a_key_that_would_win_is_lowered_too(home):
    long_claude().save(home / ".claude/projects/shop")
    path = home / ".claude/settings.json"
    path.write_text(json.dumps({"modelSettings": {"claude-opus-4-8": {"autoCompactWindow": 900_000}}}))
    main(["plan", "--apply", "--yes"])
    settings = json.loads(path.read_text())
    assert settings["modelSettings"]["claude-opus-4-8"]["autoCompactWindow"] == settings["autoCompactWindow"] < 400_000


@pytest.mark.parametrize("theirs", [{}, {"statusLine": {"type": "command", "command": "mine"}}])
def test_setup_adds_each_thing_once_and_never_replaces_a_status_line(home, theirs):
    (home / ".claude").mkdir()
    (path := home / ".claude/settings.json").write_text(json.dumps(theirs))
    assert main(["setup", "--yes"]) == main(["setup", "--yes"]) == 0
    settings = json.loads(path.read_text())
    assert settings["statusLine"]["command"].endswith("mine" if theirs else "status --line")
    assert {event: len(hooks) for event, hooks in settings["hooks"].items()} == {"SessionEnd": 1, "SessionStart": 1}
    main(["setup", "--undo", "--yes"])
    assert path.read_text() == json.dumps(theirs)


def test_the_record_holds_no_text_and_the_plan_then_opens_with_the_answer(config, capsys):
    main(["plan", "--apply", "--yes"])
    assert "shop" not in (data_folder() / record.NAME).read_text()
    capsys.readouterr()
    main(["plan"])
    assert "too early to tell" in capsys.readouterr().out.split("\n\n")[0]


def test_version_1_of_the_record_gives_an_answer_when_the_earlier_sessions_are_gone(home):
    data_folder().mkdir(parents=True)
    shutil.copy(CASES / "applied-1.json", data_folder() / record.NAME)
    for n in range(5):
        log = long_codex(f"new{n}", 120 + 10 * n, day=30 + n, compact_at=125_000)
        log.save(home / ".codex/sessions", f"rollout-{n}.jsonl")
    steps, costs = record.outcome(ctxlab.load_history()).found
    assert steps["taken"].to_list() == ["yes"]
    assert costs.filter(measure="dollars a call").select("sessions_before", "verdict").row(0) == (5, "better")
