"""The one error that input can cause."""

# Polars' handler of Ctrl-C resumes a wait instead of ending it, so a thread that waits must look up this often.
POLL_SECONDS = 0.1


class TranscriptError(Exception):
    """Input that cannot be used. The message is one line that names the file and the cause."""


class EmptySessionError(TranscriptError):
    """A transcript in a known format that holds no model call of its own."""


class ForeignFileError(TranscriptError):
    """A file that is no transcript at all, so that no total misses it."""


class Abandoned(KeyboardInterrupt):
    """An interrupt that has left threads at work, which the process should not wait for."""
