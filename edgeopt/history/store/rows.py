"""Changes to the history, and the SQL that makes them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain, groupby
from operator import add, call, itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, delete, update

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store import tables
from edgeopt.history.store.packing import Packer

_ROWS_A_STATEMENT = {"sqlite": 64, "postgresql": 1000}  # SQLite keeps so short a one compiled


class Row(NamedTuple):
    table: Table
    values: dict[str, Any]


class Applied(NamedTuple):
    """A controller's word on a recommendation. `if_unknown` is stored when there is no such one."""

    machine: str
    id: str
    applied: bool
    if_unknown: Row | None


class Withdrawn(NamedTuple):
    """A measurement that a person has taken back. No model is trained on it any more.

    `minutes` are those of `prediction_minutes` that it has been subtracted from.
    """

    machine: str
    entry: str
    ts: str
    minutes: Sequence[str] = ()


class Tally(NamedTuple):
    """Adds to one row of a roll-up. Both tuples are in the order of the table's columns."""

    table: Table
    key: tuple[str | int, ...]
    amounts: Sequence[float]


class Peaks(NamedTuple):
    """Widens one row of `telemetry_peaks`. An end that is not known is infinite."""

    key: tuple[str, int, str]
    ends: Sequence[float]


Change = Row | Applied | Withdrawn | Tally | Peaks


def minute_of(ts: str) -> str:
    return ts[:16]


def minute_at(epoch_s: float) -> str:
    return minute_of(timestamp(epoch_s))


def given_row(
    machine: str,
    tool: str | None,
    name: str,
    value: float | str | None,
    ts: str,
    **origin: str | None,
) -> Row:
    """A value of None has ended."""
    number, label = (None, value) if isinstance(value, str) else (value, None)
    key = {"machine": machine, "tool": tool, "name": name}
    return Row(tables.given_values, key | {"value": number, "label": label, "ts": ts} | origin)


def apply(connection: Connection, changes: Iterable[Change], packer: Packer | None = None) -> None:
    """With no `packer`, texts are stored as they are."""
    rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)
    tallies: dict[Table, dict[tuple[str | int, ...], Sequence[float]]] = defaultdict(dict)
    peaks: dict[tuple[str, int, str], Sequence[float]] = {}
    marks, withdrawals = [], []
    for change in changes:
        if isinstance(change, Row):
            rows[change.table].append(change.values)
        elif isinstance(change, Applied):
            marks.append(change)
        elif isinstance(change, Withdrawn):
            withdrawals.append(change)
        elif isinstance(change, Peaks):
            before = peaks.get(change.key)
            peaks[change.key] = _widest(before, change.ends) if before else change.ends
        else:
            table, key, amounts = change
            if before := tallies[table].get(key):
                amounts = list(map(call, _joins(table), before, amounts))
            tallies[table][key] = amounts
    for table, values in rows.items():
        if packer and table in tables.PACKED:
            values, shapes = packer.pack(table, values, connection.dialect.name)
            _insert_rows(connection, tables.shapes, shapes)
        _insert_rows(connection, tables.stored(table), values)
    for table, sums in tallies.items():
        _insert(connection, table, table.c.keys(), [(*key, *sums[key]) for key in sums])
    _widen(connection, peaks)
    for withdrawal in withdrawals:
        _withdraw(connection, *withdrawal)
    known = tables.stored(tables.recommendations)
    for machine, id_, applied, if_unknown in marks:
        mark = update(known).where(known.c.id == _without_nul(id_), known.c.machine == machine)
        if not connection.execute(mark.values(applied=applied)).rowcount and if_unknown:
            _insert_rows(connection, if_unknown.table, [if_unknown.values])


def _withdraw(
    connection: Connection, machine: str, entry: str, ts: str, minutes: Sequence[str]
) -> None:
    sums = tables.prediction_minutes
    is_empty = sums.c.minute.in_(minutes), sums.c.machine == machine, sums.c.comparisons == 0
    connection.execute(delete(sums).where(*is_empty))
    given, seen = tables.measurements, tables.stored(tables.observations)
    own = given.c.machine == machine, given.c.entry == _without_nul(entry)
    connection.execute(update(given).where(*own).values(withdrawn=ts))
    connection.execute(
        delete(seen).where(seen.c.machine == machine, seen.c.entry == _without_nul(entry))
    )


@cache
def _joins(table: Table) -> list[Callable[[float, float], float]]:
    return [max if c.name.startswith("max_") else add for c in table.c if not c.primary_key]


def _widest(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    half = len(tables.CURVES)
    return [*map(min, ours[:half], theirs[:half]), *map(max, ours[half:], theirs[half:])]


def _widen(connection: Connection, peaks: dict[tuple[str, int, str], Sequence[float]]) -> None:
    rows = [(*key, *[e if math.isfinite(e) else None for e in peaks[key]]) for key in peaks]
    _insert(connection, tables.telemetry_peaks, tables.telemetry_peaks.c.keys(), rows)


def _insert_rows(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    if table in tables.REPLACED:  # one statement may not touch a row twice
        key_of = itemgetter(*table.primary_key.columns.keys())
        rows = list({key_of(row): row for row in rows}.values())
    for names, alike in groupby(rows, tuple):  # rows may name different columns
        _insert(connection, table, list(names), list(map(itemgetter(*names), alike)))


def _insert(
    connection: Connection, table: Table, names: list[str], rows: list[tuple[Any, ...]]
) -> None:
    """Many rows to a statement: each one gives up the interpreter's lock, and waits for it."""
    dialect = connection.dialect.name
    for first in range(0, len(rows), most := _ROWS_A_STATEMENT[dialect]):
        part = rows[first : first + most]
        values = chain.from_iterable(part)
        connection.exec_driver_sql(
            _statement(table, tuple(names), len(part), dialect),
            tuple(values if dialect == "sqlite" else map(_without_nul, values)),
        )


@lru_cache(maxsize=512)
def _statement(table: Table, names: tuple[str, ...], rows: int, dialect: str) -> str:
    one_row = f"({','.join(['?' if dialect == 'sqlite' else '%s'] * len(names))})"
    values = ",".join([one_row] * rows)
    return f"INSERT INTO {table.name} ({','.join(names)}) VALUES {values} {_on_conflict(table)}"


def _without_nul(value: Any) -> Any:
    """PostgreSQL's text cannot hold it, and one such message must not block all others."""
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


def _on_conflict(table: Table) -> str:
    if table in tables.KEPT:
        return "ON CONFLICT DO NOTHING"
    if table not in (*tables.ADDED_UP, *tables.REPLACED):
        return ""
    keys = table.primary_key.columns.keys()
    updates = (f"{c.name} = {_updated(table, c.name)}" for c in table.c if c.name not in keys)
    return f"ON CONFLICT ({','.join(keys)}) DO UPDATE SET {','.join(updates)}"


def _updated(table: Table, name: str) -> str:
    old, new = f"{table.name}.{name}", f"excluded.{name}"
    if table in tables.REPLACED:
        return new
    if beyond := {"min_": "<", "max_": ">"}.get(name[:4]):
        return f"CASE WHEN {old} IS NULL OR {new} {beyond} {old} THEN {new} ELSE {old} END"
    return f"{old} + {new}"
