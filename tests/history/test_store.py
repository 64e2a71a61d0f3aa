import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import Engine, event, func, select
from support.running import wait_for
from support.stores import scalar, telemetry, transaction

from edgeopt.errors import InputError
from edgeopt.history.store import tables
from edgeopt.history.store.backup import back_up
from edgeopt.history.store.database import open_database
from edgeopt.history.store.rows import Row, given_row
from edgeopt.history.store.upkeep import Retention, Upkeep
from edgeopt.history.store.writer import Writer


def test_migrations_build_the_declared_schema(store):
    open_database(store).dispose()
    with transaction(store) as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        if isinstance(store, Path):
            assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_start_reads_no_taught_part(store):
    statements = []

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    open_database(store).dispose()
    event.listen(Engine, "before_cursor_execute", note)
    try:
        open_database(store).dispose()
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert "given_values" in str(statements) and "profiles" not in str(statements)


def test_a_newer_database_is_refused(store):
    with transaction(store) as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="newer edgeopt") as refusal:
        open_database(store)
    assert "never-in-a-log" not in str(refusal.value)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (other := tmp_path / "b.db").write_bytes(b"minutes of the meeting" * 99)
    with pytest.raises(InputError, match="not a database"):
        open_database(other)
    assert other.read_bytes() == b"minutes of the meeting" * 99


def test_a_damaged_database_is_kept_and_its_given_values_are_rescued(tmp_path, caplog):
    writer = Writer(open_database(path := tmp_path / "a.db"))
    writer.write([given_row("m", "1", "ap_mm", 0.9, "then"), *telemetry(0, "x" * 200_000)])
    writer.close()
    path.write_bytes(damaged := path.read_bytes()[:-100_000])
    open_database(path).dispose()
    [aside] = tmp_path.glob("a.db.damaged-*Z")
    assert aside.read_bytes() == damaged and "is damaged" in caplog.text
    assert scalar(path, select(tables.given_values.c.value)) == 0.9


def test_nothing_is_confirmed_until_a_lock_lifts(tmp_path):
    writer, stored = Writer(open_database(tmp_path / "a.db")), threading.Event()
    text = "'); DROP TABLE rejected; --"
    with closing(sqlite3.connect(tmp_path / "a.db")) as analyst:
        analyst.execute("BEGIN IMMEDIATE")
        row = Row(tables.rejected, dict.fromkeys(("ts", "topic", "reason", "payload"), text))
        writer.write([row], stored.set)
        assert not stored.wait(2.5)
        analyst.rollback()
        assert stored.wait(20)
        assert analyst.execute("SELECT payload FROM rejected").fetchall() == [(text,)]
    writer.close()


def test_retention_by_age_leaves_the_roll_ups(store):
    writer = Writer(open_database(store), upkeep := Upkeep(Retention(), "us", 10))
    ages_s = [3 * 86400] * 2500 + [3600] * 7
    writer.write([change for age_s in ages_s for change in telemetry(age_s, "a\0b")])
    assert writer.flush(30)
    count = select(func.count()).select_from(tables.telemetry)
    time.sleep(0.3)
    assert scalar(store, count) == 2507  # off unless set
    upkeep.retention = Retention(keep_days=2)
    wait_for(lambda: scalar(store, count) == 7)
    writer.close()
    assert scalar(store, select(func.sum(tables.telemetry_minutes.c.messages))) == 2507


def test_retention_by_size_takes_the_oldest(tmp_path):
    writer = Writer(open_database(path := tmp_path / "a.db"), Upkeep(Retention(None, 3), "us", 10))
    writer.write([c for age_s in range(9000, 1000, -1) for c in telemetry(age_s, "x" * 900)])
    assert writer.flush(30)
    wait_for(lambda: scalar(path, select(func.min(tables.telemetry.c.id))) > 5000)
    time.sleep(0.5)
    writer.close()
    assert scalar(path, select(func.count()).select_from(tables.telemetry)) >= 1000


def test_a_backup_is_whole_while_rows_are_written(store, tmp_path):
    writer = Writer(open_database(store))
    writer.write(telemetry(0))
    assert writer.flush(10)
    for _ in range(300):
        writer.write(telemetry(0))
    back_up(store, copy := tmp_path / "copy")
    writer.close()
    if isinstance(store, Path):
        rows = scalar(copy, select(func.count()).select_from(tables.telemetry))
        assert 1 <= rows == scalar(copy, select(func.sum(tables.telemetry_minutes.c.messages)))
    else:
        assert copy.read_bytes().startswith(b"PGDMP") and b"telemetry" in copy.read_bytes()
