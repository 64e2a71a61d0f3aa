"""Makes room on a low disk, by moving the oldest raw rows to the archive.

Rows are deleted only once their file is whole and on disk. The work comes in short slices, since
advice waits for the same thread.
"""

import logging
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, Table, bindparam, delete, select, tuple_

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store import tables
from edgeopt.history.store.archive import Draft, folder_of
from edgeopt.history.store.calendar import DAY_S
from edgeopt.history.store.disk import Space, pages_of, space_of
from edgeopt.history.store.raw import ALWAYS_KEPT_S, RAW, oldest_first, time_of_row

log = logging.getLogger(__name__)

# On a disk that something else has filled, the reserve makes room for the first file.
_RESERVE_BYTES, _TIGHT_BYTES = 8_000_000, 4_000_000
_FILE_BYTES, _FILE_ROWS, _FEWEST_ROWS = 500_000, 20_000, 500
_SLICE_ROWS, _SLICE_PAGES = 100, 200
_WORK_S, _WORK_WHILE_TIGHT_S, _RETRY_S = 0.01, 1.0, 10.0
_KEPT_S = 3600  # for the page's curves, unless room is tight
_USUAL_SHARE = 0.3  # of a row's size that it takes in a file; benchmarks/storage.py measures it


class Mover:
    """`moved_bytes` have left the database. `share` of that is in files: all, if none can be."""

    def __init__(self, store: Path) -> None:
        self._store, self._folder = store, folder_of(store)
        self._reserve = self._folder / "reserve"
        self._work: Iterator[None] | None = None
        self._is_tight, self._retry_at_s = False, 0.0
        self._trouble: str | None = None
        self.moved_bytes = self._filed_bytes = 0

    @property
    def share(self) -> float:
        if self._trouble:
            return 1.0
        if self.moved_bytes < 20 * _FILE_BYTES:
            return _USUAL_SHARE
        return min(self._filed_bytes / self.moved_bytes, 1.0)

    def notice(self, engine: Engine, space: Space) -> None:
        self._is_tight = space.free < _TIGHT_BYTES
        if space.free > 2 * _RESERVE_BYTES:
            self._keep_reserve()
        if space.free < space.low and not self._work and time.monotonic() >= self._retry_at_s:
            self._work = self._make_room(engine)

    def work(self) -> None:
        until_s = time.monotonic() + (_WORK_WHILE_TIGHT_S if self._is_tight else _WORK_S)
        work, self._work = self._work, None  # any error ends it
        try:
            for _ in work or ():
                if time.monotonic() > until_s:
                    self._work = work
                    return
        except (OSError, sqlite3.Error) as error:
            if (cause := getattr(error, "strerror", None) or str(error)) != self._trouble:
                log.error("Old rows cannot move to %s: %s", self._folder, cause)
            self._trouble, self._retry_at_s = cause, time.monotonic() + _RETRY_S

    def _keep_reserve(self) -> None:
        with suppress(OSError):  # the first file meets the same cause, and names it
            if not (self._reserve.exists() and self._reserve.stat().st_size >= _RESERVE_BYTES):
                self._folder.mkdir(exist_ok=True)
                with self._reserve.open("wb") as file:
                    os.posix_fallocate(file.fileno(), 0, _RESERVE_BYTES)

    def _make_room(self, engine: Engine) -> Iterator[None]:
        while True:
            self._loosen(engine)
            with engine.connect() as connection:
                space = space_of(connection, self._store)
            if space.free >= space.low:
                return
            if space.can_shrink and space.pages.spare:
                _run(engine, f"PRAGMA incremental_vacuum({_SLICE_PAGES})")
                _checkpoint(engine, "PASSIVE")
                yield
                continue
            kept_s = ALWAYS_KEPT_S if space.room < _RESERVE_BYTES + _TIGHT_BYTES else _KEPT_S
            recent = timestamp(max(0, time.time() - kept_s)), timestamp(time.time() + DAY_S)
            if space.room >= space.low or (table := _next_table(engine, *recent)) is None:
                return
            yield from self._move(engine, table, *recent)

    def _loosen(self, engine: Engine) -> None:
        """A commit that failed leaves the log as large as the disk allowed."""
        if shutil.disk_usage(self._store).free < _TIGHT_BYTES:
            _checkpoint(engine, "TRUNCATE")
        if shutil.disk_usage(self._store).free < _TIGHT_BYTES:
            self._reserve.unlink(missing_ok=True)
            _checkpoint(engine, "TRUNCATE")

    def _move(self, engine: Engine, table: Table, before: str, after: str) -> Iterator[None]:
        draft, keys = Draft(table), list[dict[str, Any]]()
        order, at = RAW[table]
        place = tuple_(table.c[order], table.c.id)
        query = following = select(table).order_by(*place.clauses).limit(_SLICE_ROWS)
        while len(keys) < _FILE_ROWS and len(draft.data) < _FILE_BYTES:
            with engine.connect() as connection:
                rows = connection.execute(following).mappings().all()
            old = [row for row in rows if not before <= row[at] <= after]
            for row in old:
                draft.add(row)
                keys.append({"key": row["id"], "at": row[at]})
            if not rows or (len(old) < _SLICE_ROWS and keys):
                break
            last = rows[-1][order], rows[-1]["id"]
            following = query.where(table.c[order] >= last[0], place > last)
            yield
        if not keys:  # retention was quicker
            return
        self._save(engine, draft)
        stored = tables.stored(table)
        # With the time too, as an id is given again once its table has been empty.
        is_filed = stored.c.id == bindparam("key"), stored.c[at] == bindparam("at")
        for first in range(0, len(keys), 2 * _SLICE_ROWS):
            yield
            with engine.begin() as connection:
                self.moved_bytes += _freed_by(
                    connection, delete(stored).where(*is_filed), keys[first:][: 2 * _SLICE_ROWS]
                )
            _checkpoint(engine, "PASSIVE")  # so that the log stays small

    def _save(self, engine: Engine, draft: Draft) -> None:
        self._loosen(engine)
        self._folder.mkdir(exist_ok=True)
        for leftover in self._folder.glob(".edgeopt-*"):  # of a crash in mid-write
            leftover.unlink()
        draft.save(self._folder)
        if self._trouble or not self._filed_bytes:
            log.warning("The disk is low. The oldest raw rows move to %s", self._folder)
        self._filed_bytes, self._trouble = self._filed_bytes + len(draft.data), None


def _next_table(engine: Engine, before: str, after: str) -> Table | None:
    """The one with the oldest rows, of those that have enough for a file."""
    with engine.connect() as connection:
        for table in oldest_first(connection, after):
            if (ts := time_of_row(connection, table, _FEWEST_ROWS)) and not before <= ts <= after:
                return table
    return None


def _freed_by(connection: Connection, statement: Any, keys: list[dict[str, Any]]) -> int:
    used = pages_of(connection).used
    connection.execute(statement, keys)
    return used - pages_of(connection).used


def _checkpoint(engine: Engine, mode: str) -> None:
    with suppress(sqlite3.Error):  # it may need the room that is being made
        _run(engine, f"PRAGMA wal_checkpoint({mode})")


def _run(engine: Engine, script: str) -> None:
    """Outside any transaction, and with no wait for readers."""
    with engine.connect() as connection:
        driver: Any = connection.connection.driver_connection
        [(patience_ms,)] = driver.execute("PRAGMA busy_timeout")
        try:
            driver.executescript(f"PRAGMA busy_timeout = 0; {script}")
        finally:
            driver.execute(f"PRAGMA busy_timeout = {patience_ms}").close()
