"""A period of our own history as a log, from the database and from the files of its archive."""

import heapq
import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection, Table, select

from edgeopt.connect.sources.base import Snapshot
from edgeopt.history.answers import epoch_s
from edgeopt.history.periods import Period
from edgeopt.history.store import archive, tables
from edgeopt.history.store.archive import File, Message
from edgeopt.service.replay.events import Event


def read_history(connection: Connection, machine: str, period: Period) -> Iterator[Event]:
    def query(table: Table, since: str) -> Iterator[Message]:
        columns, until = table.c, period.until or "9999"
        rows = (
            select(*(columns[name] for name in Message._fields))
            .where(columns.machine == machine, columns.ts >= since, columns.ts < until)
            .order_by(columns.ts, columns.id)
        )
        if table is tables.measurements:
            rows = rows.where(columns.withdrawn.is_(None))
        return map(Message._make, connection.execution_options(yield_per=2000).execute(rows))

    since = period.since or ""
    contexts, telemetry = query(tables.contexts, ""), query(tables.telemetry, since)
    # Listed once the reading has begun, so that rows which move just now are in one or the other.
    files = []
    if connection.dialect.name == "sqlite":
        path = Path(connection.exec_driver_sql("PRAGMA database_list").all()[0].file)
        files = archive.files_in(archive.folder_of(path))
    return read_files(
        files, machine, period, contexts, telemetry, query(tables.measurements, since)
    )


def read_files(
    files: list[File],
    machine: str,
    period: Period,
    contexts: Iterable[Message] = (),
    telemetry: Iterable[Message] = (),
    measurements: Iterable[Message] = (),
) -> Iterator[Event]:
    """Every earlier context comes too, as a given value stands until it is replaced."""

    def with_filed(table: Table, stored: Iterable[Message], since: str) -> Iterator[Message]:
        filed = archive.read_messages(files, table, machine, since, period.until or "9999")
        return archive.each_once(filed, stored)

    # A measurement has a row for each of its results.
    entries = (next(rows) for _, rows in groupby(measurements, lambda m: (m.ts, m.tool, m.payload)))
    return heapq.merge(
        _events("context", with_filed(tables.contexts, contexts, "")),
        _events("telemetry", with_filed(tables.telemetry, telemetry, period.since or "")),
        _events("measurement", entries),
        key=lambda event: event.epoch_s,
    )


def _events(
    kind: Literal["telemetry", "context", "measurement"], messages: Iterable[Message]
) -> Iterator[Event]:
    for number, (ts, _, tool, payload) in enumerate(messages, 1):
        fields = json.loads(payload) | {"tool": tool, "ts": None}
        if kind == "measurement" and fields.get("command") == "measure":
            taken = Snapshot(fields | {"confirmed": True, "id": None})  # or it would not be stored
            yield Event(epoch_s(ts), "command", taken, number)
        else:
            yield Event(epoch_s(ts), kind, Snapshot(fields), number)
