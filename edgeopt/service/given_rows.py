"""Given values as rows of the table `given_values`, and back."""

from datetime import datetime

from sqlalchemy import Connection, text

from edgeopt.control.given import GivenValue, Origin
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store.rows import Row, given_row


def row_of(machine: str, given: GivenValue) -> Row:
    tool, name, value, origin = given
    context = {"program": origin.program, "recipe_value": origin.recipe_value}
    ts = timestamp(origin.epoch_s)
    return given_row(machine, tool, name, value, ts, source=origin.source, **context)


def read_given(connection: Connection) -> list[tuple[str, GivenValue]]:
    """With each one's machine. A database that is not migrated yet has no origins."""
    return [
        (
            row["machine"],
            GivenValue(
                row["tool"],
                row["name"],
                row["value"] if row["label"] is None else row["label"],
                Origin(
                    row.get("source"),
                    datetime.fromisoformat(row["ts"]).timestamp(),
                    row.get("program"),
                    row.get("recipe_value"),
                ),
            ),
        )
        for row in connection.execute(text("SELECT * FROM given_values")).mappings()
    ]
