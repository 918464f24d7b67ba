"""The one error that input can cause."""


class TranscriptError(Exception):
    """Input that cannot be used. The message is one line that names the file and the cause."""


class EmptySessionError(TranscriptError):
    """A transcript in a known format that holds no model call of its own."""
