"""Times the curves of one machine at each zoom, beside evenly spaced rows, which miss peaks.

The history is made up: a year of the roll-up, and ten readings a second for its last day.
"""

import sqlite3
import statistics
import tempfile
import time
import timeit
from contextlib import closing
from functools import partial
from pathlib import Path

from sqlalchemy import delete, select

from edgeopt.history.store import tables
from edgeopt.history.store.database import open_database, reading
from edgeopt.history.store.packing import Packer
from edgeopt.history.store.rows import Row, apply
from edgeopt.history.telemetry import read_curves, sample_telemetry

END_S, DAY_S = 1_767_225_600, 86400
SPANS_S = {"1 min": 60, "10 min": 600, "1 h": 3600, "8 h": 28800, "24 h": DAY_S}
SPANS_S |= {"5 days": 5 * DAY_S, "30 days": 30 * DAY_S, "a year": 365 * DAY_S}
NAMES = ("n_rpm", "f_mm_min", "power_kw", "wear_mm")

_FILL = f"""
PRAGMA synchronous = OFF;
WITH RECURSIVE ticks(t) AS (SELECT 0 UNION ALL SELECT t + 1 FROM ticks LIMIT {10 * DAY_S}),
    clock AS (
        SELECT t, strftime('%Y-%m-%dT%H:%M:%fZ', {END_S - DAY_S} + t / 10.0, 'unixepoch') AS at
        FROM ticks)
INSERT INTO telemetry (machine, ts, received_at, state, n_rpm, f_mm_min, payload)
    SELECT 'mill', at, at, 'cutting', 4000, 800, json_object(
        'ts', at, 'state', 'cutting', 'tool', 1, 'n_rpm', 4000, 'f_mm_min', 800, 'line', t % 900,
        'spindle_override_percent', 100, 'feed_override_percent', 100, 'program', 'pocket',
        'power_kw', iif(t = {10 * DAY_S - 333}, 9.0, 1 + t % 7 / 10.0))
    FROM clock;
WITH RECURSIVE counts(m) AS (SELECT 1 UNION ALL SELECT m + 1 FROM counts LIMIT {365 * 1440}),
    lengths(minutes) AS (VALUES (1), (60))
INSERT INTO telemetry_peaks (
        machine, minutes, minute, min_n_rpm, max_n_rpm, min_f_mm_min, max_f_mm_min,
        min_power_kw, max_power_kw)
    SELECT 'mill', minutes, strftime('%Y-%m-%dT%H:%M', {END_S} - 60 * m, 'unixepoch'),
        4000, 4000, 800, 800, 1, iif(m = minutes, 9, 1.6)
    FROM lengths, counts WHERE m % minutes = 0;
"""


def pack_last_hour(path: Path) -> None:
    """As the service stores it. Curves read no more of the raw rows than that."""
    engine, is_last = open_database(path), tables.telemetry.c.id > 10 * (DAY_S - 3600)
    with engine.begin() as connection:
        rows = connection.execute(select(tables.telemetry).where(is_last)).mappings().all()
        connection.execute(delete(tables.telemetry).where(is_last))
        apply(connection, [Row(tables.telemetry, dict(row)) for row in rows], Packer())
    engine.dispose()


def median_ms(run) -> float:
    return 1000 * statistics.median(timeit.repeat(run, timer=time.process_time, number=1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="edgeopt-curves-") as folder:
        open_database(path := Path(folder, "curves.db")).dispose()
        with closing(sqlite3.connect(path)) as raw:
            raw.executescript(_FILL)
        pack_last_hour(path)
        print("span     curves, ms  peak, kW  spaced rows, ms  peak, kW")
        with reading(path) as connection:
            for label, span_s in SPANS_S.items():
                curves = partial(read_curves, connection, "mill", END_S - span_s, END_S, NAMES)
                spaced = partial(sample_telemetry, connection, "mill", END_S, span_s)
                ours_kw = max(curves().highs["power_kw"])
                theirs_kw = max(row.fields["power_kw"] for row in spaced())
                print(
                    f"{label:8} {median_ms(curves):10.0f} {ours_kw:9.1f} "
                    f"{median_ms(spaced):16.0f} {theirs_kw:9.1f}"
                )
