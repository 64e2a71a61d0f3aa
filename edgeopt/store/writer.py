"""The one thread that writes. It commits whatever has queued up, then says so to each sender."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError, IntegrityError

from edgeopt.store.damage import is_damage
from edgeopt.store.rows import Change, apply
from edgeopt.store.upkeep import Upkeep

log = logging.getLogger(__name__)

_MAX_QUEUED_CHANGES = 40_000
_RETRY_S = 0.5


class _Entry(NamedTuple):
    changes: Sequence[Change]
    on_commit: Callable[[], None]


class Writer:
    """`trouble` says why it cannot write just now. On `damage`, the thread ends."""

    def __init__(self, engine: Engine, upkeep: Upkeep | None = None) -> None:
        self._engine, self._upkeep = engine, upkeep
        self._queue: list[_Entry] = []
        self._changed = threading.Condition()
        self._giving_up = self._closing = False
        self.queued = 0
        self.trouble: str | None = None
        self.damage: DBAPIError | None = None
        self.beat_at_s = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="store", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def write(
        self, changes: Sequence[Change], on_commit: Callable[[], None] = lambda: None
    ) -> None:
        """Blocks while the queue is full, which leaves further messages with the broker."""
        with self._changed:
            while self.queued > _MAX_QUEUED_CHANGES and self.is_alive and not self._giving_up:
                self._changed.wait(_RETRY_S)
            self._queue.append(_Entry(changes, on_commit))
            self.queued += len(changes)
            self._changed.notify_all()

    def flush(self, timeout_s: float) -> bool:
        done = threading.Event()
        self.write((), done.set)
        return self.is_alive and done.wait(timeout_s)

    def stop_retrying(self) -> None:
        """For shutdown: what cannot be written is never acknowledged, so the broker keeps it."""
        self._giving_up = True

    def close(self) -> None:
        with self._changed:
            self._giving_up = self._closing = True
            self._changed.notify_all()
        self._thread.join()
        self._engine.dispose()

    def _run(self) -> None:
        try:
            while not (self._closing and not self._queue):
                with self._changed:
                    self._changed.wait_for(lambda: self._queue or self._closing, 0.2)
                    batch, self._queue = self._queue, []
                changes = [change for entry in batch for change in entry.changes]
                if not self._commit(changes):
                    return  # and nothing later is acknowledged ahead of it
                with self._changed:
                    self.queued -= len(changes)
                    self._changed.notify_all()
                for entry in batch:
                    entry.on_commit()
                self._keep_up()
        except DBAPIError as error:
            self.damage = error

    def _commit(self, changes: Sequence[Change]) -> bool:
        may_have_landed = False
        while changes:
            try:
                with self._engine.begin() as connection:
                    apply(connection, changes)
                break
            except DBAPIError as error:
                if may_have_landed and isinstance(error, IntegrityError):
                    break  # the server had committed it, and only its answer was lost
                may_have_landed |= error.connection_invalidated
                self._note(error)
                if self._giving_up:
                    return False
                self._keep_up()  # retention may be what frees the disk
                time.sleep(_RETRY_S)
        if changes and self.trouble:
            self.trouble = None
            log.info("The database can be written again")
        return True

    def _note(self, error: DBAPIError) -> None:
        if is_damage(error):
            raise error
        if (cause := str(error.orig).partition("\n")[0]) != self.trouble:
            log.error("The database cannot be written: %s. Messages wait at the broker.", cause)
        self.trouble = cause

    def _keep_up(self) -> None:
        self.beat_at_s = time.monotonic()
        try:
            if self._upkeep and not self._giving_up:
                self._upkeep.step(self._engine)
        except DBAPIError as error:
            if is_damage(error):
                raise
            log.debug("Upkeep must wait: %s", error.orig)
