"""Retention and the care of the disk, in steps that are short enough to fit between two commits."""

import logging
import math
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, Engine, Table, delete, func, or_, select

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store import archive, tables
from edgeopt.history.store.calendar import DAY_S, Calendar
from edgeopt.history.store.disk import Growth, Outlook, outlook_of, pages_of, space_of
from edgeopt.history.store.mover import Mover
from edgeopt.history.store.packing import Packer
from edgeopt.history.store.raw import ALWAYS_KEPT_S, RAW, oldest_first
from edgeopt.history.store.section import StoreSection

log = logging.getLogger(__name__)

_EVERY_S, _CHUNK_ROWS = 2.0, 1000
_LONG_READ_S = 10
_FILES_EVERY_S = 600.0


class Retention(NamedTuple):
    """`file` is the database, if its disk is ours to watch."""

    keep_days: float | None = None
    max_size_mb: float | None = None
    file: Path | None = None


def retention_of(section: StoreSection, store: Path | str) -> Retention:
    return Retention(
        section.keep_days, section.max_size_mb, store if isinstance(store, Path) else None
    )


class Upkeep:
    def __init__(self, retention: Retention, client_id: str, receipts_kept: int) -> None:
        self.retention = retention
        self._client_id, self._receipts_kept = client_id, receipts_kept
        self._due_s = 0.0
        self._calendar = Calendar(time.time(), time.monotonic())
        self._first_ids: dict[Table, int] = {}
        self._checkpointed, self._stuck_since_s = -1, 0.0
        self._is_reader_named = self._is_size_named = False
        self._mover = Mover(retention.file) if retention.file else None
        self._growth, self._deleted_bytes, self._files_due_s = Growth(), 0, 0.0
        self.packer, self.outlook = Packer(), Outlook()

    def step(self, engine: Engine) -> bool:
        """Says whether it was time for one."""
        if self._mover:
            self._mover.work()
        if (started_s := time.monotonic()) < self._due_s:
            return False
        self._due_s = started_s + _EVERY_S
        self._watch_disk(engine, started_s)  # first, as all that follows needs room
        with engine.connect() as connection:
            if engine.dialect.name == "sqlite":
                self._watch_readers(connection, started_s)
            with connection.begin():
                self._prune_receipts(connection)
            with connection.begin():
                has_more = self._prune(connection)
        if has_more:  # take at most half of the writer's time
            self._due_s = 2 * time.monotonic() - started_s
        return True

    def _watch_disk(self, engine: Engine, now_s: float) -> None:
        keep_days, max_size_mb, file = self.retention
        if not (self._mover and file):
            return
        with suppress(OSError):  # a disk that has gone is named by the next commit
            with engine.connect() as connection:
                space = space_of(connection, file)
            written = space.pages.used + self._mover.moved_bytes + self._deleted_bytes
            rate = self._growth.bytes_per_s(now_s, written)
            by_age = keep_days * DAY_S * rate if keep_days else math.inf
            most_bytes = min(by_age, 1e6 * (max_size_mb or math.inf))
            outlook = outlook_of(space, rate, most_bytes, self._mover.share)
            if outlook.warning and not self.outlook.warning:
                log.warning("%s", outlook.warning)
            self.outlook = outlook
            self._mover.notice(engine, space)
        self._mover.work()

    def _prune(self, connection: Connection) -> bool:
        """Says whether there is more to delete."""
        used = pages_of(connection).used if self._mover else 0
        has_more = self._prune_by_age(connection) | self._prune_by_size(connection)
        self.packer.sweep(connection)
        self._deleted_bytes += used and used - pages_of(connection).used
        return has_more

    def _prune_files(self, before: str) -> None:
        if self.retention.file and time.monotonic() >= self._files_due_s:
            self._files_due_s = time.monotonic() + _FILES_EVERY_S
            try:
                archive.delete_before(archive.folder_of(self.retention.file), before)
            except OSError as error:
                log.warning("Retention failed, so old files stay: %s", error)

    def _prune_receipts(self, connection: Connection) -> None:
        receipts = tables.receipts
        ours = receipts.c.client_id == self._client_id
        newest = select(func.max(receipts.c.number)).where(ours).scalar_subquery()
        is_old = receipts.c.number < newest - self._receipts_kept
        connection.execute(delete(receipts).where(ours, is_old))

    def _prune_by_age(self, connection: Connection) -> bool:
        if not self.retention.keep_days:
            return False
        if self._calendar.has_stepped(time.time(), time.monotonic()):
            self._first_ids.clear()
        before = timestamp(max(0, self._calendar.now_s - self.retention.keep_days * DAY_S))
        self._prune_files(before)
        counts = [_prune(connection, t, before, first_id=self._first_ids.get(t, 0)) for t in RAW]
        for table in RAW:
            self._pass_future_rows(connection, table)
        return max(counts) == _CHUNK_ROWS

    def _pass_future_rows(self, connection: Connection, table: Table) -> None:
        """Rows that a wrong clock stamped far ahead must not shield the ones behind them."""
        order, ts = RAW[table]
        if order != "id":
            return
        tomorrow = timestamp(time.time() + DAY_S)
        rows = select(table.c.id, table.c[ts]).where(table.c.id >= self._first_ids.get(table, 0))
        for count in (1, _CHUNK_ROWS):  # nearly always, the first row settles it
            for id_, at in connection.execute(rows.order_by(table.c.id).limit(count)).all():
                if at <= tomorrow:
                    return
                self._first_ids[table] = id_ + 1

    def _prune_by_size(self, connection: Connection) -> bool:
        """Freed pages are used again, so the file stops growing. It does not shrink."""
        if not self.retention.max_size_mb:
            return False
        if pages_of(connection).used <= self.retention.max_size_mb * 1e6:
            return False
        # Only as much goes as the limit asks for, so a wrong clock can do no harm here.
        before, after = (timestamp(max(0, time.time() + s)) for s in (-ALWAYS_KEPT_S, DAY_S))
        if any(
            _prune(connection, table, before, after) for table in oldest_first(connection, after)
        ):
            return True
        if not self._is_size_named:
            log.warning("The database is over max_size_mb, with no old raw rows left to delete")
        self._is_size_named = True
        return False

    def _watch_readers(self, connection: Connection, now_s: float) -> None:
        """Reading never blocks us, but the write-ahead log cannot be emptied under a reader."""
        cursor = connection.connection.cursor()
        try:
            cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")
            _, written, checkpointed = cursor.fetchall()[0]
        except connection.dialect.loaded_dbapi.Error:
            return  # the next commit meets the same cause, and names it
        if checkpointed == written or checkpointed != self._checkpointed:
            if self._is_reader_named:
                log.info("The long read has ended")
            self._stuck_since_s, self._is_reader_named = now_s, False
        elif now_s - self._stuck_since_s >= _LONG_READ_S and not self._is_reader_named:
            log.warning("Another program holds a long read. The database's log grows until it ends")
            self._is_reader_named = True
        self._checkpointed = checkpointed


def _prune(
    connection: Connection, table: Table, before: str, after: str | None = None, first_id: int = 0
) -> int:
    """Deletes those of the first rows that are `before` or `after`. It never scans further."""
    names, table = RAW[table], tables.stored(table)
    order, ts = (table.c[name] for name in names)
    rows = select(table.c.id, ts.label("at")).order_by(order).limit(_CHUNK_ROWS)
    first = (rows.where(table.c.id >= first_id) if first_id else rows).subquery()
    is_old = first.c.at < before
    old = select(first.c.id).where(or_(is_old, first.c.at > after) if after else is_old)
    return connection.execute(delete(table).where(table.c.id.in_(old))).rowcount
