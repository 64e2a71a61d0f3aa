"""The one thread that writes. It commits whatever has queued up, then says so to each sender."""

import logging
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine, Table, insert, update
from sqlalchemy.dialects.sqlite import insert as upsert
from sqlalchemy.exc import DBAPIError

from edgeopt.store import tables

log = logging.getLogger(__name__)

_MAX_QUEUED, _MAX_BATCH = 10_000, 1000
_RETRY_S = 0.5


class Row(NamedTuple):
    table: Table
    values: dict[str, Any]


def given_row(machine: str, tool: str | None, name: str, value: float | str, ts: str) -> Row:
    number, label = (None, value) if isinstance(value, str) else (value, None)
    key = {"machine": machine, "tool": tool, "name": name}
    return Row(tables.given_values, key | {"value": number, "label": label, "ts": ts})


class Applied(NamedTuple):
    """A controller's word on a recommendation. `if_unknown` is stored when there is no such one."""

    machine: str
    id: str
    applied: bool
    if_unknown: Row


Change = Row | Applied


class _Entry(NamedTuple):
    changes: Sequence[Change]
    on_commit: Callable[[], None]


class Writer:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._queue: queue.Queue[_Entry | None] = queue.Queue(_MAX_QUEUED)
        self._giving_up = False
        self._thread = threading.Thread(target=self._run, name="store", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def write(self, changes: Sequence[Change], on_commit: Callable[[], None]) -> None:
        """Blocks while the queue is full, which leaves further messages with the broker."""
        self._queue.put(_Entry(changes, on_commit))

    def flush(self, timeout_s: float) -> bool:
        done = threading.Event()
        self.write((), done.set)
        return done.wait(timeout_s)

    def stop_retrying(self) -> None:
        """For shutdown: what cannot be written is never acknowledged, so the broker keeps it."""
        self._giving_up = True

    def close(self) -> None:
        self.stop_retrying()
        if self.is_alive:
            self._queue.put(None)
            self._thread.join()
        self._engine.dispose()

    def _run(self) -> None:
        while True:
            batch = [self._queue.get()]
            while len(batch) < _MAX_BATCH and not self._queue.empty():
                batch.append(self._queue.get())
            entries = [entry for entry in batch if entry]
            if self._commit([change for entry in entries for change in entry.changes]):
                for entry in entries:
                    entry.on_commit()
            if None in batch:
                return

    def _commit(self, changes: Sequence[Change]) -> bool:
        failed = False
        while changes:
            try:
                with self._engine.begin() as connection:
                    _apply(connection, changes)
                break
            except DBAPIError as error:
                if not failed:
                    log.error("The database cannot be written: %s. Trying again.", error.orig)
                if self._giving_up:
                    return False
                failed = True
                time.sleep(_RETRY_S)
        if failed:
            log.info("The database can be written again")
        return True


def _apply(connection: Connection, changes: Sequence[Change]) -> None:
    rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)
    for change in changes:
        if isinstance(change, Applied):
            known = tables.recommendations
            mark = update(known).where(known.c.id == change.id, known.c.machine == change.machine)
            if connection.execute(mark.values(applied=change.applied)).rowcount:
                continue
            change = change.if_unknown
        rows[change.table].append(change.values)
    for table, values in rows.items():
        if table in tables.LATEST_ONLY:
            statement = upsert(table)
            newer = {c.name: statement.excluded[c.name] for c in table.c if not c.primary_key}
            connection.execute(
                statement.on_conflict_do_update(index_elements=table.primary_key, set_=newer),
                values,
            )
        else:
            connection.execute(insert(table), values)
