"""One name for a repository's clones and worktrees."""

import re

import polars as pl

# Where the agents and the usual conventions put a worktree: inside the main folder, or beside it.
_WORKTREE = r"(/\.(claude/|git/)?worktrees|[.-]worktrees)/.*"
_REMOTE = re.compile(r"[/:]([\w.~-]+/[\w.-]+?)(\.git)?/?$")


def repository_name(remote: str) -> str | None:
    """As owner/name: with no host, and so no credentials."""
    return found[1] if (found := _REMOTE.search(remote)) else None


def project_names(sessions: pl.DataFrame) -> pl.Series:
    """For each row of `sessions`: its repository, if any log shows that, and otherwise its main folder.

    A folder belongs to the remote that was last logged in it, or else to the only remote that has its name.
    """
    rows = sessions.select("started", "repository", folder=pl.col("project").str.replace(_WORKTREE, ""))
    remotes = dict(rows.sort("started").select("folder", "repository").drop_nulls().rows())
    named: dict[str, set[str]] = {}
    for remote in remotes.values():
        named.setdefault(remote.rpartition("/")[2], set()).add(remote)

    def name(folder: str | None) -> str | None:
        alike = named.get((folder or "").rpartition("/")[2], set())
        return remotes.get(folder) or (min(alike) if len(alike) == 1 else folder)

    return pl.Series("project", map(name, rows["folder"]), pl.String)


def with_projects(rows: pl.DataFrame, sessions: pl.DataFrame) -> pl.DataFrame:
    return rows.join(sessions.select("session_id", project_names(sessions)), on="session_id", maintain_order="left")
