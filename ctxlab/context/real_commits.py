"""Match the commits in the log with those in the repository, and take a submitted patch as one more."""

from ctxlab.actions.diffs import diff_changes
from ctxlab.actions.listings import Totals
from ctxlab.actions.repository import Repository
from ctxlab.context.model import CommitFile, CommitMade, Trace


def match_commits(traces: list[Trace], repository: Repository | None) -> None:
    """Name quiet commits, fetch what each changed, and drop those that neither the log nor the repository shows."""
    commits = [commit for trace in traces for call in trace.calls for commit in call.commits]
    if repository is not None:
        taken = {real.sha for commit in commits if commit.sha and (real := repository.by_hash(commit.sha))}
        for commit in commits:
            if commit.sha:
                real = repository.by_hash(commit.sha)
            else:
                real = repository.by_circumstance(commit.subject, commit.issued, commit.finished, taken)
            if real is not None:
                taken.add(real.sha)
                commit.sha, commit.subject = real.sha, commit.subject or real.subject
                commit.changes, commit.doubted = repository.changes(real.sha), False
        if repository.named and commits and not taken:
            traces[0].thread.log.problem("the repository holds none of this session's commits")
    for trace in traces:
        for call in trace.calls:
            for commit in call.commits:
                if commit.doubted:
                    trace.thread.log.problem(
                        "a commit was tried, with no result logged; repo= can confirm it", commit.line
                    )
            call.commits = [commit for commit in call.commits if not commit.doubted]


def take_real_files(trace: Trace, repository: Repository | None) -> None:
    """What the repository, or a submitted patch, says replaces what the log suggested."""
    workspace, edited = trace.workspace, {edit.file for call in trace.calls for edit in call.edits}
    for commit in (commit for call in trace.calls for commit in call.commits if commit.changes is not None):
        changes, commit.files = commit.changes or [], []
        prefix = repository.prefix if repository and commit.sha else ""
        for change in changes:
            path = "../" * prefix.count("/") + change.path
            # The agent may have stood above the repository. A patch's new file may also share a name with another.
            alike = [
                f
                for f in (workspace.files.values() if commit.sha else edited)
                if f"/{f.path}".endswith(f"/{change.path}")
            ]
            known = workspace.known(path)
            file = (
                known
                if known in edited
                else min(alike, key=lambda f: (f not in edited, f != known, f.path), default=known)
            )
            file = file or workspace.named(path)
            evidence = "in the repository" if commit.sha else "in the patch"
            commit.files.append(CommitFile(file, change.insertions, change.deletions, evidence))
        sizes = sum(change.insertions for change in changes), sum(change.deletions for change in changes)
        commit.totals = commit.totals or Totals(len(changes), *sizes)


def commit_submission(trace: Trace) -> None:
    """A submitted patch ends the last episode, and says which files it changed."""
    if changes := diff_changes(trace.thread.submission):
        last = trace.calls[-1]
        time = last.request.time
        last.commits.append(CommitMade(None, "The submitted patch", time, time, last.request.line, changes=changes))
