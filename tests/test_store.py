import sqlite3
import threading
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from edgeopt.errors import InputError
from edgeopt.store import tables
from edgeopt.store.database import open_database
from edgeopt.store.rows import Row
from edgeopt.store.writer import Writer


def test_migrations_build_the_declared_schema_in_wal_mode(tmp_path):
    open_database(tmp_path / "100% new" / "a.db").dispose()
    with open_database(tmp_path / "100% new" / "a.db").connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_newer_or_damaged_database_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "a.db"
    open_database(path).dispose()
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="newer edgeopt"):
        open_database(path)
    (other := tmp_path / "b.db").write_bytes(b"minutes of the meeting" * 99)
    with pytest.raises(InputError, match="not a database"):
        open_database(other)
    assert other.read_bytes() == b"minutes of the meeting" * 99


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
