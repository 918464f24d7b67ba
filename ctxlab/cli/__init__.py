"""The command line and the MCP server."""

from ctxlab.cli.arguments import main

__all__ = ["main"]
