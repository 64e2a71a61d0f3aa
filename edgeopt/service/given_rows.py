"""Given values as rows of the table `given_values`, and back."""

from sqlalchemy import Connection, select

from edgeopt.control.given import GivenValue, Origin
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.answers import epoch_s
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Row, given_row


def row_of(machine: str, given: GivenValue) -> Row:
    tool, name, value, origin = given
    context = {"program": origin.program, "recipe_value": origin.recipe_value}
    ts = timestamp(origin.epoch_s)
    return given_row(machine, tool, name, value, ts, source=origin.source, **context)


def read_given(connection: Connection) -> list[tuple[str, GivenValue]]:
    """With each one's machine."""
    found = []
    for row in connection.execute(select(tables.given_values)):
        origin = Origin(row.source, epoch_s(row.ts), row.program, row.recipe_value)
        value = row.value if row.label is None else row.label
        found.append((row.machine, GivenValue(row.tool, row.name, value, origin)))
    return found
