"""The steps of a git command line."""

import re

from ctxlab.actions.paths import resolve
from ctxlab.actions.reads import is_literal, operands
from ctxlab.actions.steps import UNKNOWN, Command, Commit, Edit, Run, Stage, Step

VALUED = ("-m", "-am", "-qm", "-sm", "-F", "-C", "-c", "--message", "--file", "--author", "--date", "--trailer")


def _subject(words: list[str], stdin: str | None) -> str | None:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if re.fullmatch(r"-[a-z]*m|--message", word):
            message = following
        elif word.startswith("--message="):
            message = word.partition("=")[2]
        elif re.fullmatch(r"-[a-z]*F-?|--file(=-)?", word):
            message = stdin or ""
        else:
            continue
        subject = message.strip().partition("\n")[0].strip()
        return subject if subject and UNKNOWN not in subject else None
    return None


def _parts(command: Command, cwd: str) -> tuple[str, list[str], str]:
    """The verb, its arguments, and the folder that it runs in."""
    words = command.words[1:]
    while words and words[0].startswith("-"):
        if words[0] == "-C" and len(words) > 1:
            cwd = resolve(words[1], cwd)
        words = words[2 if words[0] in ("-C", "-c") else 1 :]
    return words[0] if words else "", words[1:], cwd


def shown_files(command: Command, cwd: str) -> list[str]:
    """The files that `git show REV:path` prints; none unless that is all it prints."""
    verb, words, cwd = _parts(command, cwd)
    named = [re.fullmatch(r"[^:]*:(?:\d:)?([^/].*[^/])", word) for word in operands(words) if word != "blob"]
    if verb not in ("show", "cat-file") or not all(named):
        return []
    return [resolve(found[1], cwd) for found in named if found]


def git_steps(command: Command, cwd: str, hidden: bool) -> list[Step]:
    """`hidden` says that a pipe or a redirection may have kept git's output from the log."""
    verb, words, cwd = _parts(command, cwd)
    paths = [resolve(word, cwd) for word in operands(words, VALUED) if is_literal(word)]
    run = Run("search" if verb in ("grep", "ls-files", "ls-tree") else "run", f"git {verb}")
    if verb == "commit" and not {"--dry-run", "--help", "-h"} & set(words):
        quiet = any(re.fullmatch(r"-[a-z]*q[a-zF]*|--quiet", word) for word in words)
        commit = Commit(
            _subject(words, command.stdin), quiet or hidden, decides_exit=not hidden, amends="--amend" in words
        )
        return [Stage(paths), commit, run]
    if verb in ("cherry-pick", "revert", "merge", "rebase", "am", "pull", "ci", "cm"):
        return [Commit(sure=False), run]
    if verb == "add":
        return [Stage(paths)]
    if verb == "mv" and len(paths) > 1:
        return [Edit(path, "move", new=paths[-1], by_shell=True, tracked=True) for path in paths[:-1]]
    if verb == "rm" and "--cached" not in words:
        return [Edit(path, "unknown", by_shell=True, tracked=True) for path in paths]
    if verb == "reset" and "--hard" in words:
        return [Edit(resolve(".", cwd), "restore", by_shell=True), run]
    if verb == "checkout" and "--" in words and operands(words[: words.index("--")]) in ([], ["HEAD"]):
        paths = [resolve(word, cwd) for word in words[words.index("--") + 1 :]]
    elif verb == "checkout" and not any(word.startswith("-") for word in words) and len(paths) == 1:
        return [Edit(paths[0], "restore", by_shell=True), run]  # a branch's name matches no edited file
    elif verb != "restore" or any(word.startswith(("--staged", "-S", "--source", "-s")) for word in words):
        return [run]
    return [Edit(path, "restore", by_shell=True) for path in paths]
