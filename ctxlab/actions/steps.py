"""The steps that a tool call breaks into. Paths are absolute wherever the working directory is known."""

from typing import Literal

from msgspec import Struct

from ctxlab.readers.events import Purpose


class Read(Struct):
    path: str
    start: int | None = 1  # None if only the output can tell
    most: int | None = None  # how many lines it prints at most; None to the end of the file
    numbered: bool = False
    to_end: bool = True  # if it prints fewer than `most` lines, it has reached the end of the file
    revision: bool = False  # of a committed version, whose line numbers may not be those of the file as it stands


class Echo(Struct):
    """Prints known lines, which mark where the outputs around it part."""

    lines: list[str]


class Run(Struct):
    """Prints an unknown number of lines that are no file's."""

    purpose: Purpose = "run"
    program: str = ""  # such as "rg" or "git diff"
    discloses: bool = False  # its pipeline's Disclosure says what it prints


class Hunk(Struct):
    """Lines as they were and as they became; `marks` has " ", "-" or "+" for each of `lines`."""

    marks: str
    lines: list[str]


class Edit(Struct):
    path: str
    how: Literal["patch", "replace", "write", "append", "delete", "move", "restore", "unknown"]
    hunks: tuple[Hunk, ...] = ()
    old: str = ""
    new: str = ""
    everywhere: bool = False
    creates: bool = False
    by_shell: bool = False
    tracked: bool = False  # git did it, so the path is no build product


class Stage(Struct):
    """Files, folders or globs that are put into git's index, or taken out. `update` leaves out new files."""

    paths: list[str]
    how: Literal["add", "update", "unstage"] = "add"


class Listing(Struct):
    """A git command that names changed files: those of the working tree, of the index, or of a commit."""

    what: Literal["status", "changed", "staged", "commit"]
    cwd: str
    whole: bool  # no pipe or path narrows it
    brief: bool = False  # a short status, or a diff of names only


class Commit(Struct):
    subject: str | None = None
    quiet: bool = False  # git's own report of it may not reach the log
    sure: bool = True  # False for a command that only may commit, such as a merge or a script
    decides_exit: bool = True  # its failure would be the command's
    amends: bool = False
    cwd: str = ""


class Disclosure(Struct):
    """What a pipeline does with secrets."""

    prints: bool
    wholly: bool  # it prints, or copies, nothing else
    copies: list[str]  # the files that it sends them to
    given: list[str]  # the secrets among its arguments
    fills: bool  # it writes to a file of secrets


Step = Read | Echo | Run | Edit | Stage | Listing | Commit


class Command(Struct):
    """One simple command, as a shell's parser found it."""

    words: list[str]
    stdin: str | None = None
    stdout: str | None = None  # the file that it is sent to
    appends: bool = False
    unseen: list[str] = []  # what stands behind its unknown words: variables as `$NAME`, and substituted commands


class Pipeline(Struct):
    commands: list[Command]
    guards_rest: bool = True  # only `&&` stands between it and the end


# Stands in a word for a part that only the shell could have known.
UNKNOWN = "\x01"
