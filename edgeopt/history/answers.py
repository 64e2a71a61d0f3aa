"""Finds stored answers. Each look-up is a few steps down an index, however long the history."""

import json
import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json  # several times quicker than json on so many floats
from sqlalchemy import Connection, select, text

from edgeopt.cutting.motion import Motion
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store import tables
from edgeopt.history.store.rows import minute_at, minute_of

COLUMNS = "payload, inputs, setup, applied"

_LOOK_BACK_S, _MOST_PROTECTIVE = 7 * 86400, 60
_ANSWERS = tables.recommendations
_COLUMNS = [_ANSWERS.c[name] for name in COLUMNS.split(", ")]
# The next answer is stored a moment after the last has expired, as one may last only 0.1 s.
_LAPSE_S = 2.0
_LATEST = "SELECT machine, box, received_at, n_rpm, f_mm_min, recommendation_id FROM latest_state"


class Stored(NamedTuple):
    """An answer from before schema 0002 has no `inputs` and no `setup`."""

    message: dict[str, Any]
    inputs: dict[str, Any]
    setup: str | None
    applied: bool | None

    @property
    def motion(self) -> Motion | None:
        return Motion(**self.inputs["motion"]) if self.inputs.get("motion") else None

    @property
    def state(self) -> str:
        """The controller's, when it was last heard."""
        return str(self.inputs.get("state") or "cutting")

    @property
    def stands_until_s(self) -> float:
        """A silent machine's hold is repeated only once it has expired, so it gets longer."""
        until_s = epoch_s(self.message["valid_until"])
        return until_s + (self.lasts_s if self.message["status"] == "hold" else 0)

    @property
    def lasts_s(self) -> float:
        return epoch_s(self.message["valid_until"]) - epoch_s(self.message["ts"])


class Stood(NamedTuple):
    """The answer that stood at a time. Where none did, the nearest ones on each side."""

    answer: Stored | None
    earlier: Stored | None = None
    later: Stored | None = None

    @property
    def why_none(self) -> str | None:
        if self.answer:
            return None
        if self.earlier and self.later:
            return "Nothing stood then: the answer before had expired, and the next came later."
        if self.earlier:
            return "Nothing stood then: the history's last answer had expired."
        if self.later:
            return "Nothing stood then: the history begins later."
        return "Nothing stood then: the history has no answer for this machine."


class Present(NamedTuple):
    """A machine's last telemetry and last answer, as judged when they were read.

    `is_live` says that the telemetry still tells of the present.
    """

    machine: str
    box: str | None
    received_at: str | None
    n_rpm: float | None
    f_mm_min: float | None
    answer: Stored | None
    is_answered: bool = False
    is_live: bool = False


def epoch_s(ts: str) -> float:
    return datetime.fromisoformat(ts).timestamp()


def seek(connection: Connection, comparison: Literal["<", "<=", ">", ">="], ts: str) -> str:
    """SQL for the rows of :machine on one side of `ts`, the nearest first."""
    fence, way = (">=", "DESC") if "<" in comparison else ("<=", "ASC")
    if connection.dialect.name == "sqlite":
        return f"WHERE machine = :machine AND ts {comparison} {ts} ORDER BY ts {way}"
    # With the form above, PostgreSQL takes the index on time, and reads all other machines' rows.
    return (
        f"WHERE machine {fence} :machine AND (machine, ts) {comparison} (:machine, {ts})"
        f" ORDER BY machine {way}, ts {way}"
    )


def stored_of(row: Any) -> Stored:
    applied = None if row.applied is None else bool(row.applied)
    return Stored(from_json(row.payload), from_json(row.inputs or "{}"), row.setup, applied)


def read_fleet(
    connection: Connection, machine: str | None = None, known: Mapping[str, Stored] = {}
) -> list[Present]:
    """Every machine, or the one that is named. `known` answers need not be unpacked again."""
    query = f"{_LATEST} {'ORDER BY machine' if machine is None else 'WHERE machine = :machine'}"
    rows, now_s = connection.execute(text(query), {"machine": machine}).all(), time.time()
    last = dict(known)
    if ids := [id_ for name, *_, id_ in rows if id_ and name not in known]:
        unpacked = select(_ANSWERS.c.machine, *_COLUMNS).where(_ANSWERS.c.id.in_(ids))
        last |= {row.machine: stored_of(row) for row in connection.execute(unpacked)}
    return [
        _judged(Present._make((*row[:5], last.get(row[0]), False, False)), now_s) for row in rows
    ]


def _judged(present: Present, now_s: float) -> Present:
    if not ((answer := present.answer) and now_s <= answer.stands_until_s + _LAPSE_S):
        return present
    is_live, heard = answer.message["reason"] != "stale", present.received_at
    if answer.message["reason"] == "paused":  # that is said to a silent machine too
        is_live = heard is not None and now_s <= epoch_s(heard) + answer.lasts_s + _LAPSE_S
    return Present(*present[:6], True, is_live)


def read_answer(connection: Connection, id_: str) -> Stored | None:
    row = connection.execute(select(*_COLUMNS).where(_ANSWERS.c.id == id_)).first()
    return stored_of(row) if row else None


def answers_before(connection: Connection, machine: str, ts: str, count: int) -> list[Stored]:
    """The newest first."""
    query = f"SELECT {COLUMNS} FROM recommendations {seek(connection, '<', ':ts')} LIMIT {count}"
    return list(map(stored_of, connection.execute(text(query), {"machine": machine, "ts": ts})))


def answer_after(connection: Connection, machine: str, ts: str) -> Stored | None:
    query = f"SELECT {COLUMNS} FROM recommendations {seek(connection, '>', ':ts')} LIMIT 1"
    row = connection.execute(text(query), {"machine": machine, "ts": ts}).first()
    return stored_of(row) if row else None


def answer_at(connection: Connection, machine: str, at_s: float) -> Stood:
    """Times are shown in whole seconds, so for such a one an answer from within it counts."""
    ts = timestamp(at_s if at_s % 1 else at_s + 0.999)
    query = f"SELECT {COLUMNS} FROM recommendations {seek(connection, '<=', ':ts')} LIMIT 1"
    row = connection.execute(text(query), {"machine": machine, "ts": ts}).first()
    earlier = stored_of(row) if row else None
    if earlier and at_s <= min(earlier.stands_until_s, time.time()):
        return Stood(earlier)
    return Stood(None, earlier, answer_after(connection, machine, ts))


def last_advice(connection: Connection, machine: str, ts: str) -> Stored | None:
    """In the week up to `ts`, and no protective override.

    The roll-up finds its minute, so days of holds are not read.
    """
    counts = tables.answer_minutes.c
    minute = connection.scalar(
        select(counts.minute)
        .where(counts.minute.between(minute_at(epoch_s(ts) - _LOOK_BACK_S), minute_of(ts)))
        .where(counts.machine == machine, counts.reason == "recommend")
        .order_by(counts.minute.desc())
        .limit(1)
    )
    if minute is None:
        return None
    rows = connection.execute(
        select(*_COLUMNS)
        .where(_ANSWERS.c.machine == machine, _ANSWERS.c.ts.between(minute, f"{minute}:60"))
        .where(_ANSWERS.c.status == "recommend")
        .order_by(_ANSWERS.c.ts.desc())
        .limit(_MOST_PROTECTIVE)
    )
    with rows:
        found = (each for each in map(stored_of, rows) if each.message["engine"])
        return next(found, None)


def alarms_until(connection: Connection, machine: str, ts: str, count: int) -> list[dict[str, Any]]:
    """Raised and cleared, the newest first."""
    query = f"SELECT payload FROM alarms {seek(connection, '<=', ':ts')} LIMIT {count}"
    return list(map(json.loads, connection.scalars(text(query), {"machine": machine, "ts": ts})))
