"""Retention, in steps that are short enough to fit between two commits."""

import logging
import time
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, Engine, Table, delete, func, or_, select

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store import tables
from edgeopt.history.store.calendar import DAY_S, Calendar
from edgeopt.history.store.section import StoreSection

log = logging.getLogger(__name__)

_EVERY_S, _CHUNK_ROWS = 2.0, 1000
_ALWAYS_KEPT_S = 60  # an acknowledgement must still find its recommendation
_LONG_READ_S = 10
# Each table's oldest rows come first in this order, and this column has their time.
_RAW = {
    tables.telemetry: ("id", "received_at"),
    tables.recommendations: ("ts", "ts"),
    tables.observations: ("id", "ts"),
    tables.contexts: ("id", "ts"),
    tables.rejected: ("id", "ts"),
}


class Retention(NamedTuple):
    keep_days: float | None = None
    max_size_mb: float | None = None


def retention_of(section: StoreSection, store: Path | str) -> Retention:
    return Retention(section.keep_days, section.max_size_mb)


class Upkeep:
    def __init__(self, retention: Retention, client_id: str, receipts_kept: int) -> None:
        self.retention = retention
        self._client_id, self._receipts_kept = client_id, receipts_kept
        self._due_s = 0.0
        self._calendar = Calendar(time.time(), time.monotonic())
        self._first_ids: dict[Table, int] = {}
        self._checkpointed, self._stuck_since_s = -1, 0.0
        self._is_reader_named = self._is_size_named = False

    def step(self, engine: Engine) -> bool:
        """Says whether it was time for one."""
        if (started_s := time.monotonic()) < self._due_s:
            return False
        self._due_s = started_s + _EVERY_S
        with engine.connect() as connection:
            if engine.dialect.name == "sqlite":
                self._watch_readers(connection, started_s)
            with connection.begin():
                self._prune_receipts(connection)
            with connection.begin():
                has_more = self._prune_by_age(connection) | self._prune_by_size(connection)
        if has_more:  # take at most half of the writer's time
            self._due_s = 2 * time.monotonic() - started_s
        return True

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
        counts = [_prune(connection, t, before, first_id=self._first_ids.get(t, 0)) for t in _RAW]
        for table in _RAW:
            self._pass_future_rows(connection, table)
        return max(counts) == _CHUNK_ROWS

    def _pass_future_rows(self, connection: Connection, table: Table) -> None:
        """Rows that a wrong clock stamped far ahead must not shield the ones behind them."""
        order, ts = _RAW[table]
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
        pages, free, page_bytes = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("page_count", "freelist_count", "page_size")
        )
        if (pages - free) * page_bytes <= self.retention.max_size_mb * 1e6:
            return False
        firsts = {
            table: connection.scalar(select(table.c[ts]).order_by(table.c[order]).limit(1)) or "~"
            for table, (order, ts) in _RAW.items()
        }
        # Only as much goes as the limit asks for, so a wrong clock can do no harm here.
        before, after = (timestamp(max(0, time.time() + s)) for s in (-_ALWAYS_KEPT_S, DAY_S))
        oldest_first = sorted(firsts, key=lambda table: (firsts[table] <= after, firsts[table]))
        if any(_prune(connection, table, before, after) for table in oldest_first):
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
    order, ts = (table.c[name] for name in _RAW[table])
    rows = select(table.c.id, ts.label("at")).order_by(order).limit(_CHUNK_ROWS)
    first = (rows.where(table.c.id >= first_id) if first_id else rows).subquery()
    is_old = first.c.at < before
    old = select(first.c.id).where(or_(is_old, first.c.at > after) if after else is_old)
    return connection.execute(delete(table).where(table.c.id.in_(old))).rowcount
