"""The tables of raw rows: those that retention may delete, and that a low disk moves to files."""

from sqlalchemy import Connection, Table, select

from edgeopt.history.store import tables

ALWAYS_KEPT_S = 60  # an acknowledgement must still find its recommendation
# Each table's oldest rows come first in this order, and this column has their time.
RAW = {
    tables.telemetry: ("id", "received_at"),
    tables.recommendations: ("ts", "ts"),
    tables.observations: ("id", "ts"),
    tables.contexts: ("id", "ts"),
    tables.rejected: ("id", "ts"),
}


def time_of_row(connection: Connection, table: Table, place: int = 0) -> str | None:
    """Counted from the oldest."""
    order, ts = (table.c[name] for name in RAW[table])
    found: str | None = connection.scalar(select(ts).order_by(order).offset(place).limit(1))
    return found


def oldest_first(connection: Connection, tomorrow: str) -> list[Table]:
    """But first of all those that begin with a row that a wrong clock has stamped far ahead."""
    firsts = {table: time_of_row(connection, table) or "~" for table in RAW}
    return sorted(firsts, key=lambda table: (firsts[table] <= tomorrow, firsts[table]))
