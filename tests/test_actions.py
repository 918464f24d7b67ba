"""What commands read, edit and commit."""

import pytest

from tests.scripts import Codex, source, text_of

A, B = source("a", 30), source("b", 20)


def numbered(lines, start):
    return "".join(f"{n:6}\t{line}\n" for n, line in enumerate(lines, start))


def spans(s):
    return s.spans.select("path", "start", "end").rows()


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("cat a.js", text_of(A), [("a.js", 1, 30)]),
        ("cat < a.js", text_of(A), [("a.js", 1, 30)]),
        ("cat -n a.js", numbered(A, 1), [("a.js", 1, 30)]),
        ("sed -n '5,99p' a.js", text_of(A[4:]), [("a.js", 5, 30)]),
        ("sed -n '1,2p;9,10p' a.js", text_of(A[:2] + A[8:10]), [("a.js", 1, 2), ("a.js", 9, 10)]),
        ("nl -ba a.js | sed -n '3,7p'", numbered(A[2:7], 3), [("a.js", 3, 7)]),
        ("head -n 20 a.js | tail -n +11", text_of(A[10:20]), [("a.js", 11, 20)]),
        ("tail -5 a.js", text_of(A[-5:]), [("a.js", None, None)]),
        ("awk 'NR>=4 && NR<=6' a.js", text_of(A[3:6]), [("a.js", 4, 6)]),
        ("cd src && head -3 '../my dir/a.js' 2>/dev/null", text_of(A[:3]), [("my dir/a.js", 1, 3)]),
        ("(cd src; head -1 a.js); head -1 b.js", text_of([A[0], B[0]]), [("src/a.js", 1, 1), ("b.js", 1, 1)]),
        ("cd src && cat a.js 2>&1 | head -2", text_of(A[:2]), [("src/a.js", 1, 2)]),
        ("bash -lc 'F=a.js; cat $F'", text_of(A), [("a.js", 1, 30)]),
        ("cat a.js; echo ---; cat b.js", text_of([*A, "---", *B]), [("a.js", 1, 30), ("b.js", 1, 20)]),
        (
            'for f in a.js b.js; do echo "# $f"; cat "$f"; done',
            text_of(["# a.js", *A, "# b.js", *B]),
            [("a.js", 1, 30), ("b.js", 1, 20)],
        ),
        (
            "head -2 a.js b.js",
            text_of(["==> a.js <==", *A[:2], "", "==> b.js <==", *B[:2]]),
            [("a.js", 1, 2), ("b.js", 1, 2)],
        ),
        ("cat gone.js b.js", f"cat: gone.js: No such file or directory\n{text_of(B)}", [("b.js", 1, 20)]),
        ("sed -n '1,99p' b.js; rg -n x", text_of([*B, "src/c.js:4:x"]), [("b.js", 1, 20)]),
        (
            "cat a.js",
            f"Total output lines: 30\n\n{text_of(A[:4])}le…9 tokens truncated…;\n{text_of(A[-3:])}",
            [("a.js", 1, 4), ("a.js", 28, 30)],
        ),
        ("Get-Content a.js | Select-Object -Skip 2 -First 3", text_of(A[2:5]), [("a.js", 3, 5)]),
        ("(Get-Content -Path a.js)[10..12]", text_of(A[10:13]), [("a.js", 11, 13)]),
        ("cat a.js | grep cart", text_of(A[:2]), []),
        ("cat a.js > b.js", "", []),
        ("echo 'cat a.js'", "cat a.js\n", []),
        ("git diff a.js", text_of(A), []),
    ],
)
def test_reads(tmp_path, command, output, expected):
    s = Codex().prompt().run(command, output).say().load(tmp_path)
    assert spans(s) == expected
    assert s.problems.is_empty()


def test_a_boundary_is_estimated_unless_text_or_length_marks_it(tmp_path):
    blind = Codex().prompt().run("cat a.js b.js", text_of(A + B)).say().load(tmp_path)
    assert blind.spans["estimated"].to_list() == [True, True]
    known = Codex().prompt().read("b.js", B, 1, 5).run("cat a.js b.js", text_of(A + B)).say().load(tmp_path)
    assert known.spans.select("path", "lines", "estimated").rows()[1:] == [("a.js", 30, False), ("b.js", 20, False)]


@pytest.mark.parametrize(
    "script",
    [
        'for (const f of ["a.js", "b.js"]) text((await tools.exec_command({cmd: `cat ${f}`})).output);',
        'const cmds = ["cat a.js", "cat " + "b.js"]; await Promise.all(cmds.map(cmd => tools.exec_command({cmd})));',
        '// tools.exec_command({cmd: "cat c.js"})\ntools.exec_command({"cmd": \'cat a.js\'});'
        ' tools.exec_command({cmd: "cat b.js"})',
    ],
)
def test_commands_inside_javascript(tmp_path, script):
    s = (
        Codex()
        .prompt()
        .tool("exec", script, ["Script completed\nOutput:\n", text_of(A), text_of(B)])
        .say()
        .load(tmp_path)
    )
    assert spans(s) == [("a.js", 1, 30), ("b.js", 1, 20)]


@pytest.mark.parametrize(
    ("command", "direct"),
    [
        ("sed -i 's/x/y/' a.js", ["a.js"]),
        ("sed -i '' -e 's/x/y/' a.js", ["a.js"]),
        ("perl -pi -e 's/x/y/' a.js", ["a.js"]),
        ("cat > new.js <<'EOF'\nlet x = 1;\nEOF", ["new.js"]),
        ("echo x | tee -a new.js", ["new.js"]),
        ("python3 - <<'EOF'\np = 'a.js'\nopen(p, 'w').write('x')\nEOF", ["a.js"]),
        ("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: new.js\n+x\n*** End Patch\nEOF", ["new.js"]),
        ("echo x > /tmp/note.md", []),
        ("pytest > out.log", []),
        ("sed -i 's/x/y/' a.js && git checkout -- a.js", []),
    ],
)
def test_edits_through_the_shell(tmp_path, command, direct):
    assert Codex().prompt().run(command).say().load(tmp_path).files.filter(role="direct")["path"].to_list() == direct


@pytest.mark.parametrize(
    ("command", "output", "code", "expected"),
    [
        ("git commit -m Fix && git push", "[main (root-commit) abc1234] Fix\nrejected", 1, [("abc1234", "Fix")]),
        ("git -C sub commit -q -m Fix", "", 0, [(None, "Fix")]),
        (
            "git commit -qm \"$(cat <<'EOF'\nFix\n\nBody\nEOF\n)\" && git log --oneline -2",
            "abc1234 Fix\n1234abc Old\n",
            0,
            [("abc1234", "Fix")],
        ),
        ("git commit -m Fix 2>&1 | tail -1", " 1 file changed\n", 0, [(None, "Fix")]),
        ("git commit -q -m Fix; git log --oneline -2", "lint failed\n1234abc Old\n2345abc Older\n", 0, []),
        ("git commit -m Fix | tail -1", "nothing to commit, working tree clean\n", 0, []),
        ("git commit -q -m Fix", "pre-commit says no\n", 1, []),
        ("git commit --dry-run", "", 0, []),
        ("cat notes.txt", "[main abc1234] Fix\n", 0, []),
        ("echo 'git commit -q'", "git commit -q\n", 0, []),
    ],
)
def test_commits(tmp_path, command, output, code, expected):
    assert (
        Codex().prompt().run(command, output, code).say().load(tmp_path).commits.select("sha", "subject").rows()
        == expected
    )


def test_a_quiet_commit_that_ends_in_a_later_poll(tmp_path):
    script = (
        Codex()
        .prompt()
        .tool("exec_command", {"cmd": "git commit -qm Fix"}, "Process running with session ID 7\nOutput:\n")
    )
    script.tool("write_stdin", {"session_id": 7}, "Process exited with code 0\nOutput:\n").say()
    assert script.load(tmp_path).commits.select("call", "subject").rows() == [(2, "Fix")]
