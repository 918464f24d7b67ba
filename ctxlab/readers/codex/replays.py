"""Where the copy of a parent's records ends, in a rollout that opens with one."""

from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from ctxlab.errors import TranscriptError
from ctxlab.readers.codex import family
from ctxlab.readers.codex.files import UUID, Header, spawn_details
from ctxlab.readers.io.files import file_state
from ctxlab.readers.io.values import Record, count, integer, mapping, seconds, string
from ctxlab.readers.log import Log

# With nothing better to go by: a copy is written in one burst, so it has ended at a pause that comes late enough.
BURST_SECONDS = 2
PAUSE_SECONDS = 1
Mark = str | tuple[int, ...]


def _mark(record: Record) -> Mark:
    """What a copy of the record would share with it: a turn's id, or a call's figures. Empty for other records."""
    payload = mapping(record.get("payload"))
    if payload.get("type") == "task_started":
        return string(payload.get("turn_id"))
    info = mapping(payload.get("info"))
    usages = payload.get("usage"), info.get("last_token_usage"), info.get("total_token_usage")
    figures = tuple(count(mapping(usage).get(key)) for usage in usages for key in ("input_tokens", "output_tokens"))
    return figures if any(figures) else ""


@lru_cache(maxsize=16)
def _marks_in(path: Path, _state: object) -> frozenset[Mark]:
    with suppress(TranscriptError):  # its own session reports what is wrong with it
        return frozenset(_mark(record) for _, record in Log(path, lambda *_: None).records(path)) - {""}
    return frozenset()


def _minted(uuid: str) -> str:
    """The millisecond in a time-ordered id, or nothing."""
    return uuid[:13] if uuid[14:15] == "7" else ""


class Replay:
    """Follows one file. `active` says whether the last record seen was a copy."""

    def __init__(self, file: Header, shallow: bool) -> None:
        self.file, self.shallow = file, shallow
        self.active = self.over = self.opened = self.spawned = False
        self.own_ordinal: int | None = None
        self.in_copied_turn = False
        self.time = file.started

    @cached_property
    def parents_marks(self) -> frozenset[Mark]:
        paths = [] if self.shallow else family.origin(self.file)
        return frozenset[Mark]().union(*(_marks_in(path, file_state(path)) for path in paths))

    def see(self, record: Record) -> None:
        if record.get("type") == "session_meta":
            self._meta(mapping(record.get("payload")))
        elif self._is_own(record):
            self.active, self.over = False, True

    def _meta(self, meta: Record) -> None:
        if self.opened:
            self.active |= string(meta.get("id")) != self.file.thread
        else:
            self.opened, self.spawned = True, bool(spawn_details(meta))
            self.own_ordinal = integer(meta.get("subagent_history_start_ordinal"))
            self.active = bool(self.own_ordinal or (self.file.forked_from and not self.file.base))

    def _is_own(self, record: Record) -> bool:
        ordinal, mark = integer(record.get("ordinal")), _mark(record)
        bounded = self.own_ordinal is not None and ordinal is not None
        if bounded and (ordinal or 0) >= (self.own_ordinal or 0):
            return True
        # A migration can put that boundary too late, so the other signs still count.
        if self.file.agent_path and mapping(record.get("payload")).get("recipient") == self.file.agent_path:
            return True
        if mark and isinstance(mark, str):
            return self._starts_own_turn(mark)
        if not self.active:
            return bool(mark) or not self.spawned
        time = seconds(record.get("timestamp")) or self.time
        paused, self.time = time - self.time >= PAUSE_SECONDS, max(time, self.time)
        if self.in_copied_turn:
            return False
        if self.parents_marks:
            return bool(mark) and mark not in self.parents_marks
        return not bounded and paused and time > self.file.started + BURST_SECONDS

    def _starts_own_turn(self, turn: str) -> bool:
        began, born = _minted(turn), _minted(self.file.thread)
        older = bool(began and born) and began < born
        if self.active:
            self.in_copied_turn = older or turn in self.parents_marks
            return not self.in_copied_turn and bool((began and born) or (self.parents_marks and UUID.fullmatch(turn)))
        # No header announced a copy, so only the parent can show one.
        suspect = self.spawned and UUID.fullmatch(turn) and (older or not (began and born))
        self.active = self.in_copied_turn = bool(suspect) and turn in self.parents_marks
        return not self.active
