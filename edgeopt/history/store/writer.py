"""The one thread that writes. It commits whatever has queued up, then says so to each sender."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError, IntegrityError

from edgeopt.history.store.bad_rows import WRITE_ERRORS, Sieve, cause_of, is_bad_row
from edgeopt.history.store.damage import is_damage
from edgeopt.history.store.database import close_database
from edgeopt.history.store.packing import Packer
from edgeopt.history.store.rows import Change, Row, apply
from edgeopt.history.store.upkeep import Upkeep

log = logging.getLogger(__name__)

# A store that is only slow gets a short queue, as advice waits behind it. One that is stuck gets a
# long one, so that telemetry is still read.
_ROOM_BYTES, _ROOM_WHILE_STUCK_BYTES = 32_000_000, 128_000_000
_OVERHEAD_BYTES = 600  # of a change or an entry in memory, besides its payload
_RETRY_S, _SLOW_S = 0.5, 3.0
# A commit rewrites an index page for each machine in it, so a busy stream is gathered for a while.
# A pause ends that, as the broker may be waiting for our acknowledgements.
_BUSY_CHANGES, _GATHER_S, _PAUSE_S = 250, 0.2, 0.04
# Commits that keep up are small, so gathering is tried by the rate. Not often: with a broker that
# sends little before it waits, each try costs a pause.
_TRY_EVERY_S = 5.0
# A thin stream waits for some ten messages, which is half of what any broker sends unacknowledged.
_FEW_CHANGES = 30
_QUEUED_AT = attrgetter("queued_at_s")


class _Entry(NamedTuple):
    changes: Sequence[Change]
    on_commit: Callable[[], None]
    size_bytes: int
    queued_at_s: float


class Writer:
    """`trouble` says why it cannot write just now. On `damage`, the thread ends."""

    def __init__(self, engine: Engine, upkeep: Upkeep | None = None) -> None:
        self._engine, self._upkeep, self._sieve = engine, upkeep, Sieve()
        self._packer = upkeep.packer if upkeep else Packer()
        self._queue: list[_Entry] = []
        self._stream: list[_Entry] = []
        self._is_busy = False
        self._paused_at_s = self._hurry_until_s = -math.inf
        self._counted, self._counted_from_s, self._try_at_s = 0, time.monotonic(), 0.0
        self._changed = threading.Condition()
        self._giving_up = self._closing = self._is_delay_named = False
        self._upkeep_trouble: str | None = None
        self._oldest_at_s = math.inf
        self.queued = self._queued_bytes = 0
        self.after_commit: Callable[[], None] = lambda: None  # once for all of its entries
        self.trouble: str | None = None
        self.damage: DBAPIError | None = None
        self.beat_at_s = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="store", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def write(
        self,
        changes: Sequence[Change],
        on_commit: Callable[[], None] = lambda: None,
        *,
        is_stream: bool = False,
    ) -> None:
        """Never waits. Whoever brings a stream of changes must ask `has_room` first.

        A stream keeps its own order. While it is busy, other changes are committed ahead of it.
        """
        text_bytes = sum(len(c.values.get("payload") or "") for c in changes if isinstance(c, Row))
        size_bytes = text_bytes + _OVERHEAD_BYTES * (1 + len(changes))
        entry = _Entry(changes, on_commit, size_bytes, time.monotonic())
        with self._changed:
            (self._stream if is_stream else self._queue).append(entry)
            self.queued += len(changes)
            self._queued_bytes += size_bytes
            self._oldest_at_s = min(self._oldest_at_s, entry.queued_at_s)
            if is_stream and entry.queued_at_s < self._paused_at_s + _PAUSE_S / 2:
                self._hurry_until_s = entry.queued_at_s + _TRY_EVERY_S  # the broker was waiting
            is_gathering = self._is_busy or not self._has_enough()
            if not (is_stream and is_gathering and len(self._stream) > 1):
                self._changed.notify_all()

    def has_room(self) -> bool:
        is_stuck = self.trouble or self.delay()
        return self._queued_bytes < (_ROOM_WHILE_STUCK_BYTES if is_stuck else _ROOM_BYTES)

    def delay(self) -> str | None:
        """A sentence, if rows have waited so long that advice expires before it is stored."""
        waited_s = time.monotonic() - self._oldest_at_s
        return (
            f"Rows have waited {waited_s:.0f} s for the database." if waited_s > _SLOW_S else None
        )

    def log_delay(self) -> None:
        """For another thread to call, since ours may be the one that waits."""
        if (delay := self.delay()) and not (self._is_delay_named or self.trouble):
            log.warning("%s Advice waits for them.", delay)
        self._is_delay_named = bool(delay)

    def flush(self, timeout_s: float) -> bool:
        done = threading.Event()
        self.write((), done.set, is_stream=True)
        return self.is_alive and done.wait(timeout_s)

    def stop_retrying(self) -> None:
        """For shutdown: what cannot be written is never acknowledged, so the broker keeps it."""
        self._giving_up = True

    def close(self) -> None:
        with self._changed:
            was_open, self._giving_up, self._closing = not self._closing, True, True
            self._changed.notify_all()
        self._thread.join()
        if was_open and not self.damage:
            close_database(self._engine)
        self._engine.dispose()

    def _run(self) -> None:
        try:
            while not self._closing or self._queue or self._stream:
                batch = self._next_batch()
                changes = [change for entry in batch for change in entry.changes]
                if not self._commit(changes):
                    return  # and nothing later is acknowledged ahead of it
                with self._changed:
                    self.queued -= len(changes)
                    self._queued_bytes -= sum(entry.size_bytes for entry in batch)
                    firsts = self._queue[:1] + self._stream[:1]
                    self._oldest_at_s = min((e.queued_at_s for e in firsts), default=math.inf)
                    if batch and time.monotonic() - batch[-1].queued_at_s >= _PAUSE_S:
                        self._paused_at_s = time.monotonic()
                for entry in batch:
                    entry.on_commit()
                if batch:
                    self.after_commit()
                self._keep_up()
        except DBAPIError as error:
            self.damage = error

    def _next_batch(self) -> list[_Entry]:
        """Waits for one, but not for long, so it may be empty."""
        with self._changed:
            if not self._queue and (wait_s := self._stream_due_in_s()) > 0:
                self._changed.wait(wait_s)
            is_due = self._stream and self._stream_due_in_s() <= 0
            batch, self._queue = self._queue, []
            if is_due:
                count = sum(len(entry.changes) for entry in self._stream)
                self._is_busy = self._is_worth_a_try(count) or count >= _BUSY_CHANGES
                batch, self._stream = sorted(self._stream + batch, key=_QUEUED_AT), []
            return batch

    def _is_worth_a_try(self, count: int) -> bool:
        now_s = time.monotonic()
        if now_s - self._counted_from_s > _GATHER_S:
            self._counted, self._counted_from_s = 0, now_s
        self._counted += count
        if self._counted < _BUSY_CHANGES or now_s < self._try_at_s or self._is_busy:
            return False
        self._try_at_s = now_s + _TRY_EVERY_S
        return True

    def _has_enough(self) -> bool:
        """For a commit of a thin stream."""
        is_hurried = time.monotonic() < self._hurry_until_s
        return bool(self._queue) or self.queued >= _FEW_CHANGES or is_hurried

    def _stream_due_in_s(self) -> float:
        if self._closing or (self._stream and self._has_enough() and not self._is_busy):
            return 0.0
        if not self._stream:
            return _GATHER_S
        first, last = self._stream[0].queued_at_s, self._stream[-1].queued_at_s
        return min(first + _GATHER_S, last + _PAUSE_S) - time.monotonic()

    def _commit(self, changes: Sequence[Change]) -> bool:
        may_have_landed = must_sift = False
        while changes:
            was_applied = False
            try:
                if must_sift:
                    changes = self._sieve.sift(self._engine, changes)
                with self._engine.begin() as connection:
                    apply(connection, changes, None if must_sift else self._packer)
                    was_applied = True
                break
            except WRITE_ERRORS as error:
                self._packer.forget()
                if may_have_landed and isinstance(error, IntegrityError):
                    break  # the server had committed it, and only its answer was lost
                if is_bad_row(error) and not must_sift:
                    must_sift = True
                    continue
                if isinstance(error, DBAPIError):
                    may_have_landed |= was_applied and error.connection_invalidated
                must_sift = False
                self._note(error)
                if self._giving_up:
                    return False
                self._keep_up()  # upkeep may be what frees the disk
                time.sleep(_RETRY_S)
        if changes and self.trouble:
            self.trouble = None
            log.info("The database can be written again")
        return True

    def _note(self, error: Exception) -> None:
        if isinstance(error, DBAPIError) and is_damage(error):
            raise error
        if (cause := cause_of(error)) != self.trouble:
            log.error("The database cannot be written: %s. Messages wait at the broker.", cause)
        self.trouble = cause

    def _keep_up(self) -> None:
        self.beat_at_s = time.monotonic()
        try:
            has_run = self._upkeep and not self._giving_up and self._upkeep.step(self._engine)
        except DBAPIError as error:
            if is_damage(error):
                raise
            if (cause := cause_of(error)) not in (self._upkeep_trouble, self.trouble):
                log.warning("Retention failed, so old rows stay where they are: %s", cause)
                self._upkeep_trouble = cause
            return
        if has_run and self._upkeep_trouble:
            self._upkeep_trouble = None
            log.info("Retention works again")
