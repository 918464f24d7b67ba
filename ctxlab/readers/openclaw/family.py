"""pi's subagents, whose sessions lie in a folder named after their parent's file."""

from pathlib import Path

from ctxlab.readers.agents import Source


def companions(source: Source) -> list[Path]:
    """Their debugging copies are listed too, so that a history does not report those as unreadable sessions."""
    path = source.path.resolve()
    try:
        return sorted(path.with_name(path.name.partition(".jsonl")[0] or path.name).rglob("*.jsonl*"))
    except OSError:
        return []
