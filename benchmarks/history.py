"""Times each page, picture, cookbook query and command on a large SQLite history, in CPU time.

Rows from a short demo are repeated: ten machines, telemetry each second, and an answer every
ten. Ten million telemetry rows take 9 GB in the temporary folder, and their backup as much.
"""

import argparse
import re
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from rig import command_cpu_s

from edgeopt.cli.demo.run import run_demo
from edgeopt.history.periods import Period
from edgeopt.history.query import querying
from edgeopt.history.savings import read_savings
from edgeopt.history.store.database import reading
from edgeopt.service.vitals import Vitals
from edgeopt.web.app import make_app
from edgeopt.web.asking import SPANS_S
from edgeopt.web.report import render_report
from edgeopt.web.shared import Shared

START_S = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp())
REPEATS = 5

_FILL = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TEMP TABLE fleet AS
    WITH numbers(n) AS (VALUES (1), (2), (3), (4), (5))
    SELECT replace(machine, '1', n) AS name, machine AS plant FROM numbers, machines
    WHERE machine IN ('mill1', 'lathe1');
CREATE TEMP TABLE clock AS
    WITH RECURSIVE seconds(s) AS (SELECT 0 UNION ALL SELECT s + 1 FROM seconds LIMIT {seconds})
    SELECT s, strftime('%Y-%m-%dT%H:%M:%fZ', {start_s} + s, 'unixepoch') AS at FROM seconds;
CREATE TEMP TABLE heard AS
    SELECT *, row_number() OVER (PARTITION BY machine ORDER BY ts) - 1 AS place FROM telemetry;
CREATE TEMP TABLE said AS
    SELECT *, row_number() OVER (PARTITION BY machine ORDER BY ts DESC) - 1 AS place
    FROM recommendations WHERE status = 'recommend';
CREATE INDEX temp.heard_by_place ON heard (machine, place);
CREATE INDEX temp.said_by_place ON said (machine, place);
DELETE FROM telemetry; DELETE FROM recommendations; DELETE FROM telemetry_minutes;
DELETE FROM answer_minutes; DELETE FROM cut_minutes; DELETE FROM prediction_minutes;
INSERT OR IGNORE INTO machines SELECT name, NULL FROM fleet;

INSERT INTO telemetry (machine, ts, received_at, state, tool, n_rpm, f_mm_min, payload)
    SELECT name, at, at, state, tool, n_rpm, f_mm_min, payload
    FROM clock CROSS JOIN fleet CROSS JOIN heard ON machine = plant AND place = s % 60;
INSERT INTO recommendations
    SELECT printf('%012x', s) || name, name, at, tool, status, reason, n_rpm, f_mm_min,
        gain_percent, model, applied, json_set(payload, '$.id', printf('%012x', s) || name,
            '$.machine', name, '$.ts', at, '$.valid_until', at), setup, inputs
    FROM clock CROSS JOIN fleet CROSS JOIN said ON machine = plant AND place = s / 10 % 10
    WHERE s % 10 = 0;
INSERT INTO measurements (machine, ts, tool, name, value, payload)
    SELECT name, at, '1', 'ra_um', 2 + s % 7 / 9.0, '{{}}' FROM clock, fleet WHERE s % 300 = 0;

CREATE TEMP TABLE minutes AS
    SELECT substr(at, 1, 16) AS minute, name FROM clock CROSS JOIN fleet WHERE s % 60 = 0;
INSERT INTO telemetry_minutes SELECT *, '1', 60, 50, 200000, 50000 FROM minutes;
INSERT INTO answer_minutes SELECT *, 'recommend', 5 FROM minutes;
INSERT INTO answer_minutes SELECT *, 'not_cutting', 1 FROM minutes;
INSERT INTO prediction_minutes SELECT *, '1', 'power_kw', 5, 10.1, 10, 12 FROM minutes;
INSERT INTO cut_minutes
    SELECT *, '1', 50, 55, 1.5, 0.06, 15, 14, 0.3, 0.01, 1, 1, 0.02, 0.001 FROM minutes;
DELETE FROM state_times;
INSERT INTO state_times SELECT name, 1, minute, 50, 4, 6, 0 FROM minutes;
INSERT INTO state_times
    SELECT name, 60, minute, 3000, 240, 360, 0 FROM minutes WHERE minute LIKE '%:00';
PRAGMA journal_mode = WAL;
"""


def cookbook() -> dict[str, str]:
    """Each question in the manual, and its query."""
    page = (Path(__file__).parents[1] / "docs" / "sql.md").read_text("utf-8")
    return dict(re.findall(r"### ([^\n]+)\n\n```sql\n(.*?)```", page, re.DOTALL))


def fill(folder: Path, telemetry_rows: int) -> Path:
    def ten_seconds(_, ticks):
        next(elapsed_s for elapsed_s in ticks if elapsed_s > 10)

    path = Path(run_demo(folder, "127.0.0.1:0", print, print, ten_seconds)["database"])
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(_FILL.format(seconds=telemetry_rows // 10, start_s=START_S))
        for table in ("telemetry", "recommendations", "cut_minutes"):
            print(table, *connection.execute(f"SELECT count(*) FROM {table}").fetchone(), "rows")
    print(f"{path.stat().st_size / 1e9:.1f} GB")
    return path


def measure(path: Path) -> None:
    app = make_app(path, lambda: Vitals({}, {}, {}, 0, 0, 0, 0.0, 0.0, 0))
    client = app.test_client()

    def get(address: str) -> None:
        app.extensions["page"].states = Shared()  # as for the first page that asks
        assert client.get(address, follow_redirects=True).status_code == 200, address

    def ask(query: str) -> list:
        with querying(path, query) as result:
            return list(result.rows)

    def report() -> None:
        with reading(path) as connection:
            render_report(read_savings(connection, Period()))

    def show(label: str, runs: list[Callable[[], object]]) -> None:
        times_ms = []
        for run in runs:
            started_s = time.process_time()
            run()
            times_ms.append(1000 * (time.process_time() - started_s))
        print(f"{statistics.median(times_ms):7.0f} {max(times_ms):7.0f}  {label}")

    # Another answer each time, so that no chart comes from the cache.
    newest = "SELECT id, ts FROM recommendations WHERE machine = 'lathe1' ORDER BY ts DESC"
    ids, times = zip(*ask(f"{newest} LIMIT {REPEATS + 1}"), strict=True)
    first, *answers = [f"/recommendations/{id_}" for id_ in ids]
    print(" median   worst  (ms)")
    with closing(app.extensions["page"]):
        show("the first window, which loads a model", [partial(get, f"/api{first}/window")])
        for address in ("/", "/machines/lathe1", "/machines/lathe1/at?time=2026-01-01T00:10"):
            show(address, [partial(get, address)] * REPEATS)
        for address in ("/shop", "/shop/lathe1"):
            periods = (f"since=2026-01-01&until=2026-01-{20 + turn}" for turn in range(REPEATS))
            show(address, [partial(get, f"{address}?{period}") for period in periods])
        show("/recommendations/ID", [partial(get, each) for each in answers])
        show("/api/recommendations/ID/window", [partial(get, f"/api{a}/window") for a in answers])
        for picture in ("window.svg", "trends.svg"):
            show(
                f"/recommendations/ID/{picture}", [partial(get, f"{a}/{picture}") for a in answers]
            )
        for span in SPANS_S:
            address = f"/api/machines/lathe1/trends?span={span}"
            show(address, [partial(get, f"{address}&until={ts}") for ts in times])
    for question, query in cookbook().items():
        show(question, [partial(ask, query)] * REPEATS)
    show("the report, for all of the history", [report] * REPEATS)
    for command in (
        ("explain", ids[0]),
        ("report", "-o", "report.html"),
        ("sql", "--csv", "SELECT * FROM telemetry LIMIT 100000"),
        ("backup", "copy.db"),
    ):
        took_s, _ = command_cpu_s([*command, "-c", "demo.toml"], path.parent, {})
        print(f"{1000 * took_s:7.0f} {'':7}  edgeopt {command[0]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory(prefix="edgeopt-history-") as folder:
        measure(fill(Path(folder), rows))
