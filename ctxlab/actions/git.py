"""The steps of a git command line."""

import re

from ctxlab.actions.paths import has_suffix, resolve
from ctxlab.actions.reads import is_literal, operands
from ctxlab.actions.steps import UNKNOWN, Command, Commit, Edit, Listing, Run, Stage, Step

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


def _staging(verb: str, words: list[str], cwd: str) -> list[Step]:
    paths = [resolve(word, cwd) for word in operands(words, VALUED) if word and UNKNOWN not in word and word[0] != ":"]
    flags = "".join(word[1:] for word in words if re.fullmatch(r"-[a-zA-Z]+", word))
    if verb in ("reset", "restore"):
        return [Stage([path for path in paths if not path.endswith("/HEAD")] or ["/"], "unstage")]
    if verb == "commit":
        return [Stage(["/"] if "a" in flags or "--all" in words else paths, "update")]
    if "n" in flags or "--dry-run" in words:
        return []
    everything = "A" in flags or "u" in flags or {"--all", "--update"} & set(words)
    return [Stage(paths or (["/"] if everything else []), "update" if "u" in flags or "--update" in words else "add")]


def _listing(verb: str, words: list[str], cwd: str, hidden: bool) -> list[Step]:
    named, given = operands(words[: words.index("--")] if "--" in words else words, ("-n",)), set(words)
    whole, names = not hidden and "--" not in words, "--name-only" in given
    if verb == "status":
        short = any(re.match(r"-[a-z]*s[a-z]*$|--short|--porcelain", word) for word in words)
        return [Listing("status", cwd, whole and not named and not any(w.startswith("-u") for w in words), short)]
    revisions = [
        word
        for word in named
        if word != "HEAD"
        and (".." in word or not is_literal(word) or "~" in word or "^" in word or not has_suffix(word))
    ]
    if verb == "diff" and not revisions and "--no-index" not in given:
        return [Listing("staged" if given & {"--cached", "--staged"} else "changed", cwd, whole and not named, names)]
    last = verb == "diff" and re.fullmatch(r"HEAD(~1?|\^)([ .]+HEAD)", " ".join(named))
    lists = any(re.match(r"--(stat|numstat|name-|patch)|-p$", word) for word in words)
    headed = not any(re.match(r"--(format|pretty)=(?!%[hH]|oneline|fuller|short)", word) for word in words)
    if last or ((verb == "show" or (verb == "log" and lists)) and (headed or not revisions)):
        return [Listing("commit", cwd, whole and not any(map(has_suffix, named)), names)]
    return []


def git_steps(command: Command, cwd: str, hidden: bool) -> list[Step]:
    """`hidden` says that a pipe or a redirection may have kept git's output from the log."""
    verb, words, cwd = _parts(command, cwd)
    paths = [resolve(word, cwd) for word in operands(words, VALUED) if is_literal(word)]
    run = Run("search" if verb in ("grep", "ls-files", "ls-tree") else "run", f"git {verb}")
    if verb == "commit" and not {"--dry-run", "--help", "-h"} & set(words):
        quiet = any(re.fullmatch(r"-[a-z]*q[a-zF]*|--quiet", word) for word in words)
        commit = Commit(
            _subject(words, command.stdin), quiet or hidden, decides_exit=not hidden, amends="--amend" in words, cwd=cwd
        )
        return [*_staging(verb, words, cwd), commit, run]
    if verb in ("cherry-pick", "revert", "merge", "rebase", "am", "pull", "ci", "cm"):
        return [Commit(sure=False, cwd=cwd), run]
    if verb == "add":
        return _staging(verb, words, cwd)
    if verb in ("status", "diff", "show", "log"):
        return [*_listing(verb, words, cwd, hidden), run]
    if (verb == "reset" and not {"--hard", "--soft"} & set(words)) or (verb == "restore" and "--staged" in words):
        return [*_staging(verb, words, cwd), run]
    if verb == "mv" and len(paths) > 1:
        moves = (Edit(path, "move", new=paths[-1], by_shell=True, tracked=True) for path in paths[:-1])
        return [*moves, Stage(paths[-1:])]
    if verb == "rm" and "--cached" not in words:
        return [*(Edit(path, "unknown", by_shell=True, tracked=True) for path in paths), Stage(paths)]
    if verb == "reset" and "--hard" in words:
        return [Edit(resolve(".", cwd), "restore", by_shell=True), run]
    if verb == "checkout" and "--" in words and operands(words[: words.index("--")]) in ([], ["HEAD"]):
        paths = [resolve(word, cwd) for word in words[words.index("--") + 1 :]]
    elif verb == "checkout" and not any(word.startswith("-") for word in words) and len(paths) == 1:
        return [Edit(paths[0], "restore", by_shell=True), run]  # a branch's name matches no edited file
    elif verb != "restore" or any(word.startswith(("--staged", "-S", "--source", "-s")) for word in words):
        return [run]
    return [Edit(path, "restore", by_shell=True) for path in paths]
