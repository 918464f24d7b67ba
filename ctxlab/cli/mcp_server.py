"""An MCP server over stdio. Its answers are short, since they too go into a context window."""

import asyncio
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryFile

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from ctxlab.advice.plan import keep_thresholds
from ctxlab.cli.terminal import summary_text
from ctxlab.context.options import options_from
from ctxlab.display.plans import outcome_sentences, plan_text
from ctxlab.errors import TranscriptError
from ctxlab.history import Session
from ctxlab.live import handoff as briefs
from ctxlab.live import status as fullness
from ctxlab.loading import load_history, load_source
from ctxlab.readers.discovery import own_session, resolve
from ctxlab.store import cache
from ctxlab.store.files import private_folder
from ctxlab.wording import counted

server = MCPServer(
    "ctxlab",
    instructions='`session` is a transcript\'s path, a session id or its prefix, or "latest": the one last written to.'
    " Leave it out for your own session.",
    version=version("ctxlab"),
    log_level="WARNING",
)
tool = server.tool(structured_output=False)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (TranscriptError, ValueError) as error:
        raise ToolError(str(error)) from error
    except OSError as error:
        raise ToolError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error


def _load(session: str) -> Session:
    return load_source(resolve(session) if session else own_session(), options_from())


@tool
def summary(session: str = "") -> str:
    """A coding session's tokens, cost and signal, and what to change."""
    with _explained():
        return summary_text(_load(session))


@tool
def status(session: str = "") -> str:
    """Whether to go on, compact or start again, with the window's size and the cost of the next call."""
    with _explained():
        return fullness.status_text(fullness.status(_load(session)))


@tool
def handoff(session: str = "", budget: int = briefs.BUDGET) -> str:
    """A Markdown brief of at most `budget` tokens to start a clean session with."""
    with _explained():
        return briefs.handoff(_load(session), budget)


async def _written(words: list[str]) -> Path:
    """By the command, in a process of its own, so that a cancelled request stops it before it writes."""
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", "ctxlab", "report", *words, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
    )
    try:
        printed, errors = (os.fsdecode(text).strip() for text in await process.communicate())
    finally:
        if process.returncode is None:
            process.terminate()
    if process.returncode:
        raise ToolError(errors.rpartition("\n")[2].removeprefix("ctxlab: "))
    return Path(printed)


@tool
async def report(session: str = "", redact: bool = False) -> str:
    """Write a session's HTML report, and return its path."""
    with _explained():
        folder = private_folder("reports")
        try:
            TemporaryFile(dir=folder).close()
        except OSError as error:
            raise ToolError(f"{folder}: cannot write to the cache ({error.strerror}); CTXLAB_CACHE moves it") from error
        source = resolve(session) if session else own_session()
        cache.prune()
        options = [f"--output={folder}", *(["--redact"] if redact else []), f"--session={source.session or ''}"]
        cache.adopt(page := await _written([*options, str(source.path)]), source)
        return str(page)


@tool
def plan() -> str:
    """What to change, from all the sessions on this machine: at most three steps for each agent."""
    with _explained():
        h = load_history()
        if not len(h):
            raise TranscriptError("no session was found in the agents' usual places")
        keep_thresholds(h)
        text = "\n".join([*outcome_sentences(h), plan_text(h)])
        skipped = h.skipped.height + int(h.sessions["unread"].sum())
        return (
            f"{text}\nSkipped {counted(skipped, 'file or record', 'files or records')}; `ctxlab plan` says why."
            if skipped
            else text
        )
