"""Which commits a command's output shows to have been made."""

import re
from dataclasses import dataclass

from ctxlab.actions.steps import Commit
from ctxlab.readers.events import CUT, Output

_BANNER = re.compile(r"^\[(?:detached HEAD|\S+)(?: \([^)\n]+\))? ([0-9a-f]{7,40})\] ?(.*)", re.MULTILINE)
_FAILURE = re.compile(
    r"nothing to commit(?!, working)|no changes added to commit|nothing added to commit|Aborting commit"
    r"|^fatal: |^error: (pathspec|gpg|Committing)|hook (failed|exited)|script failed|\.{5}Failed$"
    r"|Author identity unknown",
    re.MULTILINE,
)
_BRIEF_BANNER = re.compile(r"^ok (?:✓ )?([0-9a-f]{7,40})$", re.MULTILINE)  # all that the rtk wrapper lets through
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_LOGGED = re.compile(r"^[* ]*([0-9a-f]{7,40}) (?:\([^)\n]*\) )?(.+)$", re.MULTILINE)
_LOGGED_IN_FULL = re.compile(r"^commit ([0-9a-f]{40}).*\n(?:\S.*\n)+\n    (.+)$", re.MULTILINE)


@dataclass(slots=True)
class Made:
    sha: str | None
    subject: str | None


def plain(text: str) -> str:
    return (_COLOUR.sub("", text) if "\x1b" in text else text).replace("\r", "\n")


def announced(text: str) -> list[Made]:
    return [Made(sha, subject.strip() or None) for sha, subject in _BANNER.findall(plain(text))]


def between_commits(text: str) -> list[str]:
    """What was printed before the first commit's line, and after each."""
    return _BANNER.split(plain(text))[::3]


def unstaged(text: str) -> list[str] | None:
    """The paths that `git add` refused as ignored. None if it failed whole."""
    if re.search(r"^fatal: (pathspec|Unable to create)", text, re.MULTILINE):
        return None
    found = re.search(r"ignored by one of your .gitignore files:\n((?:(?!hint|Use -f).+\n)+)", text)
    return found[1].splitlines() if found else []


def logged_hashes(text: str) -> dict[str, str]:
    """The newest hash for each subject in the output of `git log` or `git show`."""
    pairs = _LOGGED.findall(plain(text)) + _LOGGED_IN_FULL.findall(text)
    return {subject.strip(): sha for sha, subject in reversed(pairs)}


def made_on_top(text: str, sha: str) -> Made | None:
    """The newest commit in the output of `git log`, if that one comes straight after it."""
    listed = _LOGGED.findall(plain(text)) or _LOGGED_IN_FULL.findall(text)
    return Made(listed[0][0], listed[0][1].strip()) if len(listed) > 1 and listed[1][0][:7] == sha[:7] else None


def unannounced(commit: Commit, output: Output, shows_status: bool) -> Made | None:
    """The commit that a finished command made without printing git's usual line, if the output bears that out."""
    text = plain(output.text)
    if not commit.sure or output.failed or _FAILURE.search(text):
        return None
    if "nothing to commit" in text and not shows_status:
        return None
    if brief := _BRIEF_BANNER.search(text):
        return Made(brief[1], commit.subject)
    if commit.subject and (sha := logged_hashes(text).get(commit.subject)):
        return Made(sha, commit.subject)
    if output.exit_code or not (commit.quiet or CUT in text):
        return None
    if not (commit.decides_exit and output.exit_code == 0) and commit.subject and len(_LOGGED.findall(text)) > 1:
        return None  # a log follows, and the commit is not in it
    bare = re.search(r"^[0-9a-f]{7,40}$", text, re.MULTILINE)
    return Made(bare[0] if bare else None, commit.subject)
