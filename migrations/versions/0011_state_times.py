"""Adds the time in each state by the minute and the hour, and the load of each run."""

from collections import defaultdict
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_TIMES = ("cutting_s", "rapid_s", "idle_s", "alarm_s")
_PLACES = {"cutting": 0, "tapping": 0, "threading": 0, "rapid": 1, "idle": 2, "alarm": 3}
_LASTS_S = 5  # the default of stale_after_s
_BATCH_ROWS = 50_000

_READINGS = f"""
    SELECT id, machine, CASE WHEN ts < received_at THEN ts ELSE received_at END, state
    FROM telemetry_rows WHERE id > :after ORDER BY id LIMIT {_BATCH_ROWS}"""
_ADD = f"""
    INSERT INTO state_times VALUES (:machine, :minutes, :minute, :{", :".join(_TIMES)})
    ON CONFLICT (machine, minutes, minute) DO UPDATE
    SET {", ".join(f"{name} = state_times.{name} + excluded.{name}" for name in _TIMES)}"""


def upgrade() -> None:
    op.create_table(
        "state_times",
        sa.Column("machine", sa.Text, primary_key=True),
        sa.Column("minutes", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("minute", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Float, nullable=False) for name in _TIMES),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "run_loads",
        *(sa.Column(key, sa.Text, primary_key=True) for key in ("machine", "started", "name")),
        sa.Column("readings", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Float, nullable=False) for name in ("load_sum", "max_load")),
        sqlite_with_rowid=False,
    )
    _count_old_readings(op.get_bind())


def _count_old_readings(connection: sa.Connection) -> None:
    """In batches, as a box that its history has filled has no room to sort it."""
    after, last = -1, dict[str, tuple[float, int | None]]()
    while rows := connection.execute(sa.text(_READINGS), {"after": after}).all():
        after, sums = rows[-1].id, defaultdict[tuple[str, int], list[float]](lambda: [0.0] * 4)
        for _, machine, ts, state in rows:
            try:
                at_s = datetime.fromisoformat(ts).timestamp()
            except ValueError:
                continue
            since_s, place = last.get(machine, (at_s, None))
            if since_s - _LASTS_S <= at_s < since_s:  # overtaken
                continue
            last[machine] = at_s, _PLACES.get(state)
            if place is not None and 0 < at_s - since_s <= _LASTS_S:
                minute = int(since_s // 60)
                edge_s = min(at_s, 60 * minute + 60)
                sums[machine, minute][place] += edge_s - since_s
                if edge_s < at_s:
                    sums[machine, minute + 1][place] += at_s - edge_s
        added = [
            {"machine": machine, "minutes": minutes, "minute": _text(minute - minute % minutes)}
            | dict(zip(_TIMES, times_s, strict=True))
            for (machine, minute), times_s in sums.items()
            for minutes in (1, 60)
        ]
        if added:
            connection.execute(sa.text(_ADD), added)


def _text(minute: int) -> str:
    return datetime.fromtimestamp(60 * minute, UTC).isoformat()[:16]
