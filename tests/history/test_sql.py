"""`edgeopt sql`, the views and the cookbook, on both databases."""

import csv
import io
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from history import cookbook
from sqlalchemy import inspect
from support.history import FORMULA, ODD_MACHINE, ODD_TOOLS, write
from support.plans import unindexed_reads
from support.shop import edgeopt, edgeopt_json, write_shop

from edgeopt.errors import InputError
from edgeopt.history.formats import write_csv, write_json, write_table
from edgeopt.history.query import VIEWS, Result, querying
from edgeopt.history.store import tables
from edgeopt.history.store.database import reading
from edgeopt.history.store.rows import Row

pytest_plugins = ["support.history"]

ROOT = Path(__file__).parents[2]


def ask(store, query):
    with querying(store, query) as result:
        return [dict(zip(result.columns, row, strict=True)) for row in result.rows]


def written(writer, columns, rows):
    writer(Result(columns, rows), out := io.StringIO())
    return out.getvalue()


def test_the_cookbooks_questions_are_found():
    assert len(cookbook()) >= 14


@pytest.mark.parametrize("question", cookbook())
def test_a_cookbook_query_finds_an_answer_through_an_index_or_a_roll_up(history, question):
    query = cookbook()[question]
    found = ask(history.store, query)
    assert found and all(any(row[name] is not None for row in found) for name in found[0])
    assert unindexed_reads(history.store, query) == []


def test_a_scan_of_raw_rows_would_be_noticed(history):
    assert unindexed_reads(history.store, "SELECT avg(n_rpm) FROM telemetry t WHERE tool = '1'")


def test_the_manual_names_every_table_view_and_column(shift):
    lines = (ROOT / "docs" / "sql.md").read_text().splitlines()
    rows = {line.split("`")[1]: line for line in lines if line.startswith("| `")}
    with reading(shift.config.store) as connection:
        schema = inspect(connection)
        assert sorted(schema.get_view_names()) == sorted(VIEWS)
        for name in (*schema.get_table_names(), *VIEWS):
            row = rows[name] + "`minute` `machine`" * name.endswith(("_minutes", "_peaks"))
            words = set(re.findall(r"\w+", row + rows["cut_minutes"] * ("twelve sums" in row)))
            if name.endswith("_rows"):
                words |= set(re.findall(r"\w+", rows[row.split("`")[3]]))
            if name == "telemetry_peaks":
                words |= {f"{end}_{word}" for end in ("min", "max") for word in words}
            assert {c["name"] for c in schema.get_columns(name)} <= words


def test_views_agree_with_the_raw_rows(history):
    def one(query):
        return [float(value) for value in ask(history.store, query)[0].values()]

    assert one("SELECT sum(holds) FROM holds_by_reason") == one(
        "SELECT count(*) FROM recommendations WHERE status = 'hold'"
    )
    assert one(
        "SELECT sum(comparisons), sum(error_percent * comparisons) FROM prediction_error"
    ) == pytest.approx(
        one("SELECT count(*), sum(100 * abs(predicted / measured - 1)) FROM observations")
    )
    [cutting_messages] = one("SELECT count(*) FROM telemetry WHERE state = 'cutting'")
    for query in ("sum(cutting_min) * 60 FROM tool_usage", "sum(cutting_s) FROM savings_by_day"):
        assert one(f"SELECT {query}") == pytest.approx([cutting_messages / 2], abs=2)
    latest = {row["machine"]: row for row in ask(history.store, "SELECT * FROM latest_state")}
    assert latest["lathe1"]["n_rpm"] == history.shift.controllers["lathe1"].machine.cut.n_rpm
    assert latest["lathe1"]["recommended_at"] == "2026-01-06T00:05:00.000Z"
    assert (latest["silent"]["state"], latest["silent"]["reason"]) == (None, "stale")


def test_a_stamp_from_the_far_future_is_not_the_latest_state(tmp_path):
    known = {"machine": "m", "received_at": "2026-01-05T08:00:00.000Z", "payload": "{}"}
    stamps = {"alarm": "2999-01-01T00:00:00.000Z", "idle": known["received_at"]}
    rows = [Row(tables.telemetry, known | {"ts": ts, "state": s}) for s, ts in stamps.items()]
    write(tmp_path / "a.db", [*rows, Row(tables.machines, {"machine": "m", "box": None})])
    assert ask(tmp_path / "a.db", "SELECT state FROM latest_state") == [{"state": "idle"}]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM machines",
        "DROP VIEW tool_usage",
        "CREATE TEMP TABLE scratch AS SELECT 1",
        "SELECT 1 AS a INTO scratch",
        "SELECT 1; DELETE FROM machines",
        "WITH gone AS (DELETE FROM machines RETURNING *) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM machines",
        "ATTACH '{file}' AS other",
        "VACUUM INTO '{file}'",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA wal_checkpoint(TRUNCATE)",
        "UPDATE sqlite_master SET sql = ''",
        "SET TRANSACTION READ WRITE",
        "SELECT 1; COMMIT; BEGIN READ WRITE; DELETE FROM machines; COMMIT",
        "EXPLAIN SELECT 1; COMMIT; BEGIN READ WRITE; DELETE FROM machines; COMMIT",
        "EXPLAIN ANALYZE DELETE FROM machines",
        "SELECT set_config('transaction_read_only', 'off', false)",
        "SELECT setval('telemetry_id_seq', 1)",
        "COPY machines TO '{file}'",
        "SELECT lo_export(lo_from_bytea(0, 'x'), '{file}')",
    ],
)
def test_nothing_can_be_written(history, tmp_path, query):
    with pytest.raises(InputError, match=r"read-only|syntax|no such func|denied|before any query"):
        ask(history.store, query.format(file=tmp_path / "new"))
    assert list(tmp_path.iterdir()) == []
    assert len(ask(history.store, "SELECT * FROM machines")) == 4


def test_reading_is_not_hindered(history):
    store, is_sqlite = history.store, isinstance(history.store, Path)
    assert ask(store, "/* why */ -- so\nSELECT 'a;b%s:c?' AS a, 2 AS a;") == [
        {"a": "a;b%s:c?", "a_2": 2}
    ]
    count = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 500) "
    assert len(ask(store, count + "SELECT * FROM n")) == 500
    assert ask(store, "EXPLAIN SELECT * FROM latest_state")
    each = "json_each(payload)" if is_sqlite else "json_each(payload::json)"
    assert ask(store, f"SELECT key FROM measurements, {each} WHERE key = 'ra_um'")
    assert ask(store, "PRAGMA table_info(telemetry)" if is_sqlite else "SHOW server_version")


@pytest.mark.parametrize(
    ("query", "message"),
    [("SELECT * FROM telemetri", 'Did you mean "telemetry"'), (" -- nothing", "no query")],
)
def test_a_mistake_is_named(history, query, message):
    with pytest.raises(InputError, match=message):
        ask(history.store, query)


def test_the_command_prints_json_and_csv_and_fails_with_status_2(shift):
    command = "sql", "-c", shift.config.path
    query = (
        f"SELECT tool, sum(messages) AS n FROM telemetry_minutes WHERE machine = '{ODD_MACHINE}'"
    )
    query += " GROUP BY tool"
    found = edgeopt_json(*command, query)
    assert {row["tool"]: row["n"] for row in found} == dict.fromkeys(ODD_TOOLS, 400)
    cells = list(csv.reader(io.StringIO(edgeopt(*command, query, "--csv").stdout)))
    assert cells[0] == ["tool", "n"] and [f"'{FORMULA}", "400"] in cells
    failed = edgeopt(*command, "SELECT speed FROM telemetry", "--json")
    assert (failed.returncode, failed.stdout) == (2, "")
    assert "speed" in failed.stderr and len(failed.stderr.splitlines()) == 1


def test_each_databases_numbers_are_numbers_in_json(history):
    with querying(history.store, "SELECT sum(holds) AS n, 1.5 AS x FROM holds_by_reason") as result:
        [row] = json.loads(written(write_json, *result))
    assert type(row["n"]) is int and row["x"] == 1.5


def test_odd_values_stay_harmless_in_each_format():
    row = ["@SUM(A1)", "\t=1", "-1+1", -1.5, "a\x1b[2J\nb", b"\x00\xff", float("inf"), None]
    columns = ["=a", *"bcdefgh"]
    header, cells = csv.reader(io.StringIO(written(write_csv, columns, [row])))
    assert [header[0], *cells[:4]] == ["'=a", "'@SUM(A1)", "'\t=1", "'-1+1", "-1.5"]
    [fields] = json.loads(written(write_json, columns, [row]))
    assert list(fields.values()) == [*row[:5], "00ff", None, None]
    table = written(write_table, columns, [row]).splitlines()
    assert len(table) == 2 and r"a\x1b[2J\nb" in table[1]
    assert json.loads(written(write_json, columns, [])) == []


def test_a_history_that_is_missing_or_not_yet_migrated(tmp_path):
    config, path = write_shop(tmp_path), tmp_path / "edgeopt.db"
    with pytest.raises(InputError, match="no history"):
        ask(path, "SELECT 1")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript((ROOT / "tests" / "released" / "0001.sql").read_text())
    before = path.read_bytes()
    assert ask(path, "SELECT count(*) AS n FROM telemetry")[0]["n"] > 0
    with pytest.raises(InputError, match="`edgeopt run` upgrades it"):
        ask(path, "SELECT * FROM tool_usage")
    report = edgeopt("report", "-c", config, "-o", tmp_path / "r.html")
    assert report.returncode == 0 and " s of cutting" in report.stdout
    assert path.read_bytes() == before
