"""Changes to the history, and the SQL that makes them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Insert, Table, insert, update
from sqlalchemy.dialects import postgresql, sqlite

from edgeopt.store import tables


class Row(NamedTuple):
    table: Table
    values: dict[str, Any]


class Applied(NamedTuple):
    """A controller's word on a recommendation. `if_unknown` is stored when there is no such one."""

    machine: str
    id: str
    applied: bool
    if_unknown: Row | None


class Tally(NamedTuple):
    """Adds to one row of a roll-up. Both tuples are in the order of the table's columns."""

    table: Table
    key: tuple[str, ...]
    amounts: Sequence[float]


Change = Row | Applied | Tally


def minute_of(ts: str) -> str:
    return ts[:16]


def given_row(machine: str, tool: str | None, name: str, value: float | str, ts: str) -> Row:
    number, label = (None, value) if isinstance(value, str) else (value, None)
    key = {"machine": machine, "tool": tool, "name": name}
    return Row(tables.given_values, key | {"value": number, "label": label, "ts": ts})


def apply(connection: Connection, changes: Iterable[Change]) -> None:
    rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)
    tallies: dict[Table, dict[tuple[str, ...], Sequence[float]]] = defaultdict(dict)
    marks = []
    for change in changes:
        if isinstance(change, Row):
            rows[change.table].append(change.values)
        elif isinstance(change, Applied):
            marks.append(change)
        else:
            sums, (_, key, amounts) = tallies[change.table], change
            sums[key] = (
                list(map(sum, zip(sums[key], amounts, strict=True))) if key in sums else amounts
            )
    for table, sums in tallies.items():
        names = table.c.keys()
        rows[table] = [dict(zip(names, (*key, *sums[key]), strict=True)) for key in sums]
    for table, values in rows.items():
        _insert(connection, table, values)
    known = tables.recommendations
    for machine, id_, applied, if_unknown in marks:
        mark = update(known).where(known.c.id == _without_nul(id_), known.c.machine == machine)
        if not connection.execute(mark.values(applied=applied)).rowcount and if_unknown:
            _insert(connection, if_unknown.table, [if_unknown.values])


def _insert(connection: Connection, table: Table, values: list[dict[str, Any]]) -> None:
    dialect = connection.dialect.name
    if dialect == "postgresql":
        values = [{name: _without_nul(value) for name, value in row.items()} for row in values]
    connection.execute(_statement(table, dialect), values)


def _without_nul(value: Any) -> Any:
    """PostgreSQL's text cannot hold it, and one such message must not block all others."""
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


@cache
def _statement(table: Table, dialect: str) -> Insert:
    upsert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    new = {c.name: upsert.excluded[c.name] for c in table.c if not c.primary_key}
    if table in tables.KEPT:
        return upsert.on_conflict_do_nothing()
    if table in tables.ADDED_UP:
        sums = {name: table.c[name] + value for name, value in new.items()}
        return upsert.on_conflict_do_update(index_elements=table.primary_key, set_=sums)
    if table in tables.REPLACED:
        return upsert.on_conflict_do_update(index_elements=table.primary_key, set_=new)
    return insert(table)
