"""A benchmark run is one JSON document, not a record to a line."""

from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec

from ctxlab.errors import TranscriptError
from ctxlab.readers.io.values import Record
from ctxlab.readers.log import Log


def read_document(path: Path, log: Log, wanted: Callable[[Record], bool]) -> Record:
    documents = (record for _, record in log.records(path) if wanted(record))
    if (document := next(documents, None)) is None:
        raise TranscriptError(f"{path}: the run's JSON document is cut short, damaged or too large")
    if more := sum(1 for _ in documents):
        log.problem(f"skipped {more:,} more runs in the file; save each to a file of its own")
    return document


def digest(*values: Any) -> str:
    """The same for equal values, however their file was saved."""
    return blake2b(msgspec.json.encode(values, order="sorted"), digest_size=12).hexdigest()
