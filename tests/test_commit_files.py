"""A commit's files, from what git printed."""

import pytest

from tests.scripts import Codex, source

A = source("a", 40)


def edited(*names):
    log = Codex().prompt()
    for name in names:
        log.edit(name, [], source(name, 3))
    return log


def banner(files, more="", sha="abc1234"):
    return f"[main {sha}] Fix it\n {files} files changed, 7 insertions(+), 2 deletions(-)\n{more}"


def committed(log, tmp_path):
    s = log.say().load(tmp_path)
    return sorted(s.commit_files["path"]), dict(s.files["path", "role"].rows())


LONG = 'Changes not staged for commit:\n  (use "git add")\n\tmodified:   a.js\n\tmodified:   x/go.sum\n'
LISTINGS = {
    "git status": LONG,
    "git status -s": " M a.js\n M x/go.sum\n",
    "git diff --stat": " a.js     | 3 +++\n x/go.sum | 90 +++---\n 2 files changed\n",
    "git diff --name-only": "a.js\nx/go.sum\n",
    "git diff --numstat": "3\t0\ta.js\n4\t2\tx/go.sum\n",
}


@pytest.mark.parametrize("command", LISTINGS)
def test_a_file_that_no_edit_shows_is_found_in_a_listing(tmp_path, command):
    log = edited("a.js").run(command, LISTINGS[command]).run("git add -A && git commit -m 'Fix it'", banner(2))
    assert committed(log, tmp_path)[0] == ["a.js", "x/go.sum"]


def test_what_was_not_staged_belongs_to_the_next_commit_or_to_none(tmp_path):
    log = edited("a.js", "b.js", "c.js").run("git add a.js && git commit -m One", banner(1))
    s = log.run("git commit -m Two b.js", banner(1, sha="def5678")).say().load(tmp_path)
    assert s.commit_files["sha", "path", "added"].rows() == [("abc1234", "a.js", 7), ("def5678", "b.js", 7)]
    assert s.commits["files_changed", "insertions", "deletions"].row(0) == (1, 7, 2)
    assert s.files.filter(role="abandoned")["path"].to_list() == ["c.js"]


def test_a_failed_add_stages_nothing(tmp_path):
    log = edited("a.js").run("git add gone.js", "fatal: pathspec 'gone.js' did not match any files", 128)
    log.run("git add . && git commit -m 'Fix it'", banner(2, " create mode 100644 made.json\n"))
    assert committed(log, tmp_path)[0] == ["a.js", "made.json"]


@pytest.mark.parametrize("report", [" rename {old => new}/a.js (90%)\n", " create mode 100644 new/a.js\n"])
def test_a_moved_file_is_direct_under_both_names(tmp_path, report):
    log = edited("old/a.js").run("mv old/a.js new/a.js").run("git add -A; git commit -m 'Fix it'", banner(1, report))
    assert committed(log, tmp_path) == (["new/a.js"], {"old/a.js": "direct", "new/a.js": "direct"})


def test_a_later_show_names_the_files_from_the_top_of_the_repository(tmp_path):
    log = Codex(cwd="/srv/shop/web").prompt().edit("a.js", [], A).run("git commit -am 'Fix it'", banner(2))
    log.run("git show --stat HEAD", f"commit abc1234{'0' * 33}\n\n web/a.js | 2 ++\n web/b.js | 1 -\n")
    assert committed(log, tmp_path)[0] == ["a.js", "b.js"]


def test_files_that_the_log_never_names_are_not_made_up(tmp_path):
    s = edited("a.js").run("git add -A && git commit -m 'Fix it'", banner(9)).say().load(tmp_path)
    assert (s.commit_files.height, s.commits["files_changed"].item()) == (1, 9)


def test_a_commit_of_the_agents_work_by_someone_else_is_found_in_the_log(tmp_path):
    log = edited("a.js").run("git commit -am One", banner(1)).edit("b.js", [], A)
    log.run("git commit -am Two", "nothing to commit, working tree clean", 1)
    s = log.run("git log --oneline -2", "def5678 (HEAD -> main) Theirs\nabc1234 One\n").say().load(tmp_path)
    assert s.commit_files["sha", "path"].rows() == [("abc1234", "a.js"), ("def5678", "b.js")]


def test_a_file_can_be_corrected_for_one_commit(tmp_path):
    log = Codex()
    for sha in ("abc1234", "def5678"):
        log.prompt().read("n.txt", A).edit(f"{sha}.js", [], ["x"]).run("git commit -am x", banner(1, sha=sha))
    s = log.say().load(tmp_path, supporting=["def5678:n.txt"], unrelated=["*.txt"])
    assert s.files.filter(path="n.txt")["role"].to_list() == ["unrelated", "supporting"]


def test_an_edit_gives_the_lines_that_it_wrote(tmp_path):
    s = Codex().prompt().read("a.js", A).edit("a.js", A[9:10], ["x", "y"], A[8:9]).say().load(tmp_path)
    assert s.edits["written"].item() == "10-11"


@pytest.mark.parametrize("folder", ["/d/shop", "/mnt/d/shop", "/cygdrive/d/shop"])
def test_a_unix_shell_on_windows_names_the_same_files(tmp_path, folder):
    log = Codex(cwd="D:\\shop").prompt().edit("a.js", [], A)
    log.run(f"cd {folder} && git add a.js b.js && git commit -m 'Fix it'", banner(2))
    assert committed(log, tmp_path) == (["a.js", "b.js"], {"a.js": "direct", "b.js": "direct"})


def test_a_folder_of_one_letter_is_no_drive_on_unix(tmp_path):
    log = Codex(cwd="/d/shop").prompt().edit("a.js", [], A).run("git add /d/shop/a.js && git commit -m x", banner(1))
    assert log.say().load(tmp_path).sessions["project"].item() == "/d/shop"
    assert committed(log, tmp_path)[0] == ["a.js"]
