"""An MCP server over stdio. Its answers are short, since they too go into a context window."""

from collections.abc import Iterator
from contextlib import contextmanager

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from ctxlab.analysis import handoff as briefs
from ctxlab.analysis import status as fullness
from ctxlab.cli.terminal import summary_text
from ctxlab.errors import TranscriptError
from ctxlab.report.reports import write_report
from ctxlab.session import load
from ctxlab.store.cache import private_folder

server = MCPServer(
    "ctxlab",
    instructions='`session` is a transcript\'s path, a session id or its prefix, or "latest": the one last written to.',
    log_level="WARNING",
)
tool = server.tool(structured_output=False)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (TranscriptError, ValueError) as error:
        raise ToolError(str(error)) from error


@tool
def summary(session: str = "latest") -> str:
    """A coding session's tokens, cost and signal, and what to change."""
    with _explained():
        return summary_text(load(session).summary())


@tool
def status(session: str = "latest") -> str:
    """How full a session's context window is now, and of what."""
    with _explained():
        return fullness.status_text(fullness.status(load(session)))


@tool
def handoff(session: str = "latest", budget: int = briefs.BUDGET) -> str:
    """A Markdown brief of at most `budget` tokens to start a clean session with."""
    with _explained():
        return briefs.handoff(load(session), budget)


@tool
def report(session: str = "latest", redact: bool = False) -> str:
    """Write a session's HTML report, and return its path."""
    with _explained():
        return str(write_report([session], private_folder("reports"), [], {"redact": redact}, lambda _: None))
