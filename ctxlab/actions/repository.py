"""The session's real commits, through git commands that only read.

The folder may be named by a transcript, so git runs no hook, filter, pager or fetch that it configures.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ctxlab.errors import TranscriptError

SAFE = ("--no-pager", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false", "-c", "protocol.allow=never")
ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
TIMEOUT_SECONDS = 60
MAX_COMMITS = 20_000
CLOCK_SLACK_SECONDS = 120


def _git(folder: Path, *arguments: str, protocols: str = "") -> str | None:
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    environment |= ENVIRONMENT | {"GIT_ALLOW_PROTOCOL": protocols}
    try:
        done = subprocess.run(
            ["git", *SAFE, "-C", str(folder), *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace") if done.returncode == 0 else None


@dataclass(frozen=True)
class RealCommit:
    sha: str
    time: int
    subject: str


@dataclass(frozen=True)
class Change:
    path: str  # from the repository's top
    insertions: int
    deletions: int


@dataclass
class Repository:
    folder: Path
    named: bool  # the user named it, so a subject alone may identify a commit

    @cached_property
    def commits(self) -> list[RealCommit]:
        text = _git(self.folder, "log", "--all", "--reflog", f"-{MAX_COMMITS}", "--format=%H %ct %s") or ""
        rows = (line.split(" ", 2) for line in text.split("\n"))
        return [RealCommit(row[0], int(row[1]), row[2]) for row in rows if len(row) == 3 and row[1].isdecimal()]

    @cached_property
    def prefix(self) -> str:
        """Where the folder lies below the repository's top."""
        return (_git(self.folder, "rev-parse", "--show-prefix") or "").strip()

    def by_hash(self, sha: str) -> RealCommit | None:
        return next((commit for commit in self.commits if commit.sha.startswith(sha)), None)

    def by_circumstance(
        self, subject: str | None, issued: float | None, finished: float | None, taken: set[str]
    ) -> RealCommit | None:
        """The one commit with this subject, made while the command ran."""
        free = [commit for commit in self.commits if commit.sha not in taken and subject in (None, commit.subject)]
        if issued and finished:
            slack = CLOCK_SLACK_SECONDS if subject else 1
            timely = [commit for commit in free if issued - slack <= commit.time <= finished + slack]
            if timely and (subject or len(timely) == 1):
                return min(timely, key=lambda commit: abs(commit.time - finished))
        return free[0] if self.named and subject and len(free) == 1 else None

    def changes(self, sha: str) -> list[Change]:
        options = (
            "--root",
            "-r",
            "-z",
            "--numstat",
            "--no-commit-id",
            "--no-renames",
            "--no-ext-diff",
            "--no-textconv",
        )
        rows = (entry.split("\t", 2) for entry in (_git(self.folder, "diff-tree", *options, sha) or "").split("\0"))
        return [
            Change(row[2], int(row[0].strip("-") or 0), int(row[1].strip("-") or 0)) for row in rows if len(row) == 3
        ]

    def file(self, path: str, time: float | None) -> str | None:
        """The file as last committed before that time. A path from another machine is matched by its ending."""
        commit = next((c.sha for c in self.commits if time and c.time <= time), "HEAD")
        parts = path.split("/")
        name = next((name for n in range(len(parts)) if (name := "/".join(parts[n:])) in self._names), None)
        return _git(self.folder, "cat-file", "blob", f"{commit}:{name}") if name else None

    @cached_property
    def _names(self) -> set[str]:
        return set((_git(self.folder, "ls-tree", "-r", "-z", "--name-only", "--full-tree", "HEAD") or "").split("\0"))


@contextmanager
def named_repository(path: Path) -> Iterator[Repository]:
    """A checkout, or a bundle, which is unpacked into a temporary folder."""
    if path.is_file():
        with tempfile.TemporaryDirectory() as folder:
            clone = "clone", "--quiet", "--bare", "--template=", "--", str(path.resolve()), "."
            if _git(Path(folder), *clone, protocols="file") is None:
                raise TranscriptError(f"{path}: not a git bundle, or git is not installed")
            yield Repository(Path(folder), named=True)
    elif _git(path, "rev-parse", "--git-dir") is None:
        raise TranscriptError(f"{path}: not a git repository, or git is not installed")
    else:
        yield Repository(path, named=True)


def git_folder(cwd: str) -> Path | None:
    """The .git of a working directory that exists on this machine. A network share is never touched."""
    if not cwd or cwd.startswith(("//", "\\\\")) or "\0" in cwd or not (folder := Path(cwd)).is_absolute():
        return None
    try:
        return next((p / ".git" for p in (folder, *folder.parents) if folder.is_dir() and (p / ".git").exists()), None)
    except OSError:
        return None


def git_folders(cwd: str) -> list[Path]:
    """Where git keeps the state of a working directory. A worktree's .git is a file that names its own folder."""
    if (git := git_folder(cwd)) is None or git.is_dir():
        return [git] if git else []
    named = _git(git.parent, "rev-parse", "--git-dir", "--git-common-dir") or ""
    return [git.parent / line for line in named.splitlines()]
