"""A span of one machine's history: curves that keep their peaks, and evenly spaced rows."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, text

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.answers import COLUMNS, Stored, epoch_s, seek, stored_of
from edgeopt.history.store import tables
from edgeopt.history.store.rows import minute_at

_MOST_SAMPLES = 240
_LIST = {"sqlite": "json_each(:steps)", "postgresql": "json_array_elements_text(:steps)"}

_EPOCH_S = {
    "sqlite": "round((julianday({}) - 2440587.5) * 86400, 3)",
    "postgresql": "extract(epoch FROM CAST({} AS timestamp))",
}
_FLOOR = {"sqlite": "CAST({} AS integer)", "postgresql": "CAST(floor({}) AS bigint)"}
# A field may hold anything, and PostgreSQL's JSON would refuse some payloads whole.
_FIELD = {
    "sqlite": """CASE WHEN json_valid(payload) THEN (
        SELECT value + 0 FROM (SELECT json_extract(payload, :{0}) AS value)
        WHERE json_type(payload, :{0}) IN ('real', 'integer', 'text')
            AND CAST(value AS numeric) = value AND abs(value + 0.0) < 1e30) END""",
    "postgresql": "CAST(substring(payload FROM :{0}) AS float8)",
}
_NUMBER = r'\s*:\s*"?(-?\d{1,20}(?:\.\d{1,40})?(?:[eE][-+]?[012]?\d)?)"?\s*[,}]'
_LONGEST_RAW_S = 3600  # a longer span is read from the roll-up
# Stamps that keep pace with their arrivals for so long, within the jitter, did not wait.
_PACE_S, _JITTER_S, _MOST_LOOKS = 3.0, 1.1, 40


class Curves(NamedTuple):
    """For each name, the least and the most of each bucket, or None where it had no reading.

    Only cutting counts, and a bucket with none is left out.
    """

    bucket_s: float
    starts_s: list[float]
    lows: dict[str, list[float | None]]
    highs: dict[str, list[float | None]]


class TelemetryRow(NamedTuple):
    """One telemetry message, at its time by our own clock."""

    epoch_s: float
    n_rpm: float | None
    f_mm_min: float | None
    is_cutting: bool
    fields: dict[str, Any]


class _Stamp(NamedTuple):
    sent_s: float
    ahead_s: float  # of its arrival


def step_s(span_s: float) -> float:
    """A power of two, counted from the epoch: the next refresh then has the same steps."""
    return 2.0 ** math.ceil(math.log2(max(span_s, 0.1) / _MOST_SAMPLES))


def read_curves(
    connection: Connection,
    machine: str,
    start_s: float,
    end_s: float,
    names: Sequence[str],
    signal: str | None = None,
) -> Curves:
    """`signal` is the name of the load that the machine's recipes watch, if it has its own."""
    wanted_s = max(end_s - start_s, 0.1) / _MOST_SAMPLES
    rows: list[Sequence[Any]] = []
    if is_raw := end_s - start_s <= _LONGEST_RAW_S:
        bucket_s = step_s(end_s - start_s)
        rows += _from_rows(connection, machine, start_s, end_s, names, bucket_s, signal)
    # Retention takes the oldest rows. While an older one is kept, an empty span was a silent one.
    if not rows and not (is_raw and _has_row_by(connection, machine, start_s)):
        minutes = 60 if wanted_s > 1800 else 1
        bucket_s = 60.0 * minutes * math.ceil(wanted_s / 60 / minutes)
        columns = ["signal" if n == signal and n not in tables.CURVES else n for n in names]
        rows += _from_peaks(connection, machine, start_s, end_s, columns, bucket_s, minutes)
        # Rows from before the roll-up began, and fields that it lacks, can only be sampled.
        is_covered = bool(rows) and set(columns) <= set(tables.CURVES)
        until_s = min(row[0] for row in rows) * bucket_s if is_covered else end_s
        if until_s > start_s:
            rows += _from_samples(connection, machine, start_s, until_s, names, bucket_s)
    found: dict[int, list[Sequence[Any]]] = {}
    for bucket, *ends in sorted(rows, key=lambda row: row[0]):
        found.setdefault(bucket, []).append(ends)

    def column(place: int) -> list[list[float]]:
        return [[e[place] for e in each if e[place] is not None] for each in found.values()]

    return Curves(
        bucket_s,
        [bucket * bucket_s for bucket in found],
        {n: [min(v, default=None) for v in column(2 * i)] for i, n in enumerate(names)},
        {n: [max(v, default=None) for v in column(2 * i + 1)] for i, n in enumerate(names)},
    )


def first_hour_s(connection: Connection, machine: str, start_s: float) -> float | None:
    """The first hour of cutting that reaches past `start_s`. The roll-up outlasts the rows."""
    query = """
        SELECT minute FROM telemetry_peaks
        WHERE machine = :machine AND minutes = 60 AND minute > :start ORDER BY minute LIMIT 1"""
    known = {"machine": machine, "start": minute_at(max(start_s - 3600, 0))}
    minute = connection.scalar(text(query), known)
    return epoch_s(f"{minute}Z") if minute else None


def raised_alarms(
    connection: Connection, machine: str, start_s: float, end_s: float
) -> list[tuple[str, str]]:
    """The time and the kind of each. Of those too close to tell apart, only the first."""
    dialect = connection.dialect.name
    bucket = _FLOOR[dialect].format(f"{_EPOCH_S[dialect].format('ts')} / :size")
    query = f"""
        SELECT min(ts), alarm, {bucket} FROM alarms
        WHERE machine = :machine AND ts >= :start AND ts <= :end AND active
        GROUP BY 2, 3 ORDER BY 1"""
    known = {"machine": machine, "start": timestamp(start_s), "end": timestamp(end_s)}
    rows = connection.execute(text(query), known | {"size": step_s(end_s - start_s)})
    return [(ts, kind) for ts, kind, _ in rows]


def _has_row_by(connection: Connection, machine: str, at_s: float) -> bool:
    query = text(f"SELECT 1 FROM telemetry {seek(connection, '<=', ':ts')} LIMIT 1")
    sent_s = max(at_s + (_ahead_s(connection, machine, at_s) or 0), 0)
    return bool(connection.scalar(query, {"machine": machine, "ts": timestamp(sent_s)}))


def _from_rows(
    connection: Connection,
    machine: str,
    start_s: float,
    end_s: float,
    names: Sequence[str],
    bucket_s: float,
    signal: str | None,
) -> list[Any]:
    dialect, ahead_s = connection.dialect.name, _ahead_s(connection, machine, end_s) or 0
    known: dict[str, object] = {"machine": machine, "ahead": ahead_s, "size": bucket_s}
    known |= {"start": timestamp(start_s + ahead_s), "end": timestamp(end_s + ahead_s)}
    values = [_FLOOR[dialect].format(f"({_EPOCH_S[dialect].format('ts')} - :ahead) / :size")]
    for place, name in enumerate(names):
        is_column, quoted = name in ("n_rpm", "f_mm_min"), json.dumps(name, ensure_ascii=False)
        value = name if is_column else _FIELD[dialect].format(f"p{place}")
        values.append(f"abs({value})" if name in (*tables.CURVES, signal) else value)
        known[f"p{place}"] = f"$.{quoted}" if dialect == "sqlite" else re.escape(quoted) + _NUMBER
    # OFFSET keeps the payload from being unpacked anew for each use.
    everything = "-1" if dialect == "sqlite" else "ALL"
    payload = "NULL" if set(names) <= {"n_rpm", "f_mm_min"} else "payload"
    ends = "".join(f", min(v{place}), max(v{place})" for place in range(1, len(values)))
    query = f"""
        WITH step AS MATERIALIZED (
            SELECT {", ".join(f"{value} AS v{place}" for place, value in enumerate(values))}
            FROM (
                SELECT ts, n_rpm, f_mm_min, {payload} AS payload FROM telemetry
                WHERE machine = :machine AND ts >= :start AND ts <= :end AND state = 'cutting'
                LIMIT {everything} OFFSET 0) AS reading)
        SELECT v0{ends} FROM step GROUP BY v0"""
    return list(connection.execute(text(query), known))


def _from_peaks(
    connection: Connection,
    machine: str,
    start_s: float,
    end_s: float,
    columns: Sequence[str],
    bucket_s: float,
    minutes: int,
) -> list[Any]:
    dialect = connection.dialect.name
    bucket = _FLOOR[dialect].format(f"{_EPOCH_S[dialect].format('minute')} / :size")
    ends = (
        f", min(min_{name}), max(max_{name})" if name in tables.CURVES else ", NULL, NULL"
        for name in columns
    )
    query = f"""
        SELECT {bucket}{"".join(ends)} FROM telemetry_peaks
        WHERE machine = :machine AND minutes = :minutes AND minute >= :start AND minute <= :end
        GROUP BY 1"""
    start, end = (minute_at(s) for s in (start_s - start_s % (60 * minutes), end_s))
    known = {"machine": machine, "minutes": minutes, "start": start, "end": end, "size": bucket_s}
    return list(connection.execute(text(query), known))


def _from_samples(
    connection: Connection,
    machine: str,
    start_s: float,
    end_s: float,
    names: Sequence[str],
    bucket_s: float,
) -> Iterator[list[Any]]:
    for row in sample_telemetry(connection, machine, end_s, end_s - start_s):
        if row.is_cutting:
            values = map((row.fields | {"n_rpm": row.n_rpm, "f_mm_min": row.f_mm_min}).get, names)
            numbers = (
                v if type(v) in (int, float) and abs(v or 0) < 1e30 else None for v in values
            )
            yield [int(row.epoch_s // bucket_s), *(end for n in numbers for end in (n, n))]


def sample_answers(
    connection: Connection, machine: str, end_s: float, span_s: float
) -> list[Stored]:
    rows = _sample(connection, "recommendations", COLUMNS, machine, end_s - span_s, end_s)
    return [stored_of(row) for row in rows]


def sample_telemetry(
    connection: Connection, machine: str, end_s: float, span_s: float
) -> list[TelemetryRow]:
    if (ahead_s := _ahead_s(connection, machine, end_s)) is None:
        return []
    columns, end_s = "ts, n_rpm, f_mm_min, state, payload", end_s + ahead_s
    return [
        TelemetryRow(
            epoch_s(ts) - ahead_s, n_rpm, f_mm_min, state == "cutting", json.loads(payload)
        )
        for ts, n_rpm, f_mm_min, state, payload in _sample(
            connection, "telemetry", columns, machine, end_s - span_s, end_s
        )
    ]


def _ahead_s(connection: Connection, machine: str, end_s: float) -> float | None:
    """How far the sender's clock is off. The index is on its stamps.

    A message that waited at the broker looks like one from a slow clock. But such messages arrive
    in a rush, so the clock is read from the newest ones that came at the pace of their stamps.
    """
    query = text(f"SELECT ts, received_at FROM telemetry {seek(connection, '<=', ':ts')} LIMIT 1")

    def last_by(at_s: float) -> _Stamp | None:
        row = connection.execute(query, {"machine": machine, "ts": timestamp(max(at_s, 0))}).first()
        if row is None:
            return None
        return _Stamp(epoch_s(row.ts), epoch_s(row.ts) - epoch_s(row.received_at))

    if (newest := last_by(end_s + 86400)) is None:
        return None
    stamp, leap_s, proven_s = newest, _PACE_S, 0.0
    for _ in range(_MOST_LOOKS if newest.ahead_s <= -1 else 0):
        if (earlier := last_by(stamp.sent_s - _PACE_S)) is None:
            break
        if abs(earlier.ahead_s - stamp.ahead_s) <= _JITTER_S:
            proven_s = max(earlier.ahead_s, stamp.ahead_s)
            break
        further = last_by(earlier.sent_s - leap_s)
        stamp, leap_s = (further, 2 * leap_s) if further else (earlier, _PACE_S)
    ahead_s = max(newest.ahead_s, proven_s)  # no message arrives before it is sent
    return ahead_s if abs(ahead_s) >= 1 else 0  # less is only the time on the way


def _sample(
    connection: Connection, table: str, columns: str, machine: str, start_s: float, end_s: float
) -> list[Any]:
    """The first row of each step. Steps span only the time that has rows."""
    known = {"machine": machine, "start": timestamp(start_s), "end": timestamp(end_s)}
    ends = f"""
        SELECT (SELECT ts FROM {table} {seek(connection, ">=", ":start")} LIMIT 1),
            (SELECT ts FROM {table} {seek(connection, "<=", ":end")} LIMIT 1)"""
    first, last = connection.execute(text(ends), known).one()
    if first is None or last is None or first > last:
        return []
    first_s, last_s = epoch_s(first), epoch_s(last)
    each_s = step_s(max(last_s - first_s, 1))
    counts = range(math.ceil(first_s / each_s), math.ceil(last_s / each_s))
    steps = [first, *(timestamp(count * each_s) for count in counts), last]
    query = f"""
        SELECT {columns} FROM {table} WHERE id IN (
            SELECT (SELECT id FROM {table} {seek(connection, ">=", "step.value")} LIMIT 1)
            FROM {_LIST[connection.dialect.name]} AS step)
        ORDER BY ts"""
    return list(connection.execute(text(query), known | {"steps": json.dumps(steps)}))
