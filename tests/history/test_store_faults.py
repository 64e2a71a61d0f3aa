"""Rows that can never be stored, wrong clocks, damage, and readers who may not write."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import func, select
from support.running import wait_for
from support.stores import scalar, telemetry, transaction

from edgeopt.cutting.recommendation import timestamp
from edgeopt.errors import InputError
from edgeopt.history.store import tables, upkeep
from edgeopt.history.store.backup import back_up
from edgeopt.history.store.database import open_database, reading
from edgeopt.history.store.roster import read_departed
from edgeopt.history.store.rows import Applied, Row, Tally, apply, given_row
from edgeopt.history.store.upkeep import Retention, Upkeep
from edgeopt.history.store.writer import Writer

DAY_S = 86400
TODAY_S = 1_800_000_000


def count(store, table=tables.telemetry):
    return scalar(store, select(func.count()).select_from(table))


def changed(**values):
    row, _ = telemetry(0)
    return Row(row.table, row.values | values)


def answer(id_, machine="m", ts="then"):
    row = {"id": id_, "machine": machine, "ts": ts, "status": "hold", "payload": "{}"}
    return Row(tables.recommendations, row)


def refuse(store, action):
    """A trigger such as an administrator might add."""
    with transaction(store) as connection:
        when = f"BEFORE {action} ON telemetry_rows FOR EACH ROW"
        if isinstance(store, Path):
            body = "BEGIN SELECT RAISE(ABORT, 'not here'); END"
        else:
            connection.exec_driver_sql(
                "CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql "
                "AS 'BEGIN RAISE EXCEPTION ''not here''; END'"
            )
            body = "EXECUTE FUNCTION no()"
        connection.exec_driver_sql(f"CREATE TRIGGER no {when} {body}")


def test_rows_that_can_never_be_stored_are_set_aside_and_all_others_are_kept(store, caplog):
    bad_rows = [
        changed(state=None),
        changed(tool="half a pair \ud83d"),
        changed(n_rpm=10**400),
        answer("twice"),
        Applied("m", "\udc00", True, None),
    ]
    if not isinstance(store, Path):  # too long for an index, and too large for an integer
        bad_rows.append(given_row("m", os.urandom(4000).hex(), "ap_mm", 1.0, "then"))
        bad_rows.append(Tally(tables.answer_minutes, ("then", "m", "stale"), [2**40]))
    changes = [answer("twice"), *telemetry(0)]
    for bad_row in bad_rows:
        changes += [bad_row, *telemetry(0)]
    with closing(Writer(open_database(store))) as writer:
        writer.write(changes)
        assert writer.flush(30) and writer.trouble is None
    assert count(store) == len(bad_rows) + 1 and count(store, tables.recommendations) == 1
    assert scalar(store, select(func.sum(tables.telemetry_minutes.c.messages))) == count(store)
    with reading(store) as connection:
        rejected = connection.execute(select(tables.rejected).order_by("id")).all()
    assert len(rejected) == len(bad_rows) and rejected[0].topic == "table telemetry"
    assert "state" in rejected[0].reason
    assert json.loads(rejected[1].payload) == bad_rows[1].values
    assert "See table rejected" in caplog.text


def test_a_row_that_a_trigger_refuses_is_set_aside(store):
    refuse(store, "INSERT")
    with closing(Writer(open_database(store))) as writer:
        writer.write([changed(), answer("kept")])
        assert writer.flush(30)
    assert "not here" in scalar(store, select(tables.rejected.c.reason))
    assert count(store, tables.recommendations) == 1


@pytest.mark.parametrize("fault", ["lock", "missing table"])
def test_a_fault_of_the_database_is_not_taken_for_the_rows(store, fault):
    admin, stored = open_database(store), threading.Event()
    with closing(Writer(open_database(store))) as writer, admin.connect() as connection:
        if fault == "lock":
            lock = "DELETE FROM telemetry" if isinstance(store, Path) else "LOCK telemetry"
            connection.exec_driver_sql(lock)
        else:
            connection.exec_driver_sql("ALTER TABLE telemetry_rows RENAME TO away")
            connection.commit()
        writer.write([changed(), changed(state=None)], stored.set)
        assert ("lock" if fault == "lock" else "telemetry") in wait_for(lambda: writer.trouble)
        assert not stored.is_set()
        if fault != "lock":
            connection.exec_driver_sql("ALTER TABLE away RENAME TO telemetry_rows")
        connection.commit()
        assert stored.wait(30)
    admin.dispose()
    assert count(store) == count(store, tables.rejected) == 1


def test_a_full_database_rejects_nothing_and_bounds_the_queue(tmp_path):
    engine = open_database(path := tmp_path / "a.db")

    def limit_pages(pages):
        with engine.connect() as connection:  # the pool's one connection
            connection.exec_driver_sql(f"PRAGMA max_page_count = {pages}")

    limit_pages(1)
    with closing(Writer(engine)) as writer:
        megabyte, taken = changed(payload="x" * 10**6), 1
        writer.write([megabyte])
        assert "full" in wait_for(lambda: writer.trouble)
        while writer.has_room():
            writer.write([megabyte])
            taken += 1
        assert taken == 128
    assert count(path) == count(path, tables.rejected) == 0


class Box:
    """Retention on a box whose clocks the test sets."""

    def __init__(self, store, monkeypatch, epoch_s, retention):
        self.store, self.epoch_s, self.steady_s = store, epoch_s, 10.0
        clocks = SimpleNamespace(time=lambda: self.epoch_s, monotonic=lambda: self.steady_s)
        monkeypatch.setattr(upkeep, "time", clocks)
        self.upkeep = Upkeep(retention, "us", 10)

    def store_rows(self, *epochs_s, payload="{}"):
        with transaction(self.store) as connection:
            rows = [changed(received_at=timestamp(at_s), payload=payload) for at_s in epochs_s]
            apply(connection, rows)

    def rows_after(self, seconds):
        engine = open_database(self.store)
        for step_s in (3, seconds, 3, 3, 3):
            self.epoch_s, self.steady_s = self.epoch_s + step_s, self.steady_s + step_s
            self.upkeep.step(engine)
        engine.dispose()
        return count(self.store)


@pytest.mark.parametrize("boot_s", [0, 946_684_800], ids=["1970", "2000"])
def test_a_box_whose_clock_is_set_after_it_boots_prunes(store, monkeypatch, boot_s):
    box = Box(store, monkeypatch, boot_s, Retention(keep_days=2))
    box.store_rows(TODAY_S - 3 * DAY_S, TODAY_S - DAY_S)
    assert box.rows_after(60) == 2
    box.epoch_s = TODAY_S
    assert box.rows_after(60) == 1


def test_a_leap_ahead_sweeps_nothing_away_until_it_has_stood_for_a_day(tmp_path, monkeypatch):
    box = Box(tmp_path / "a.db", monkeypatch, TODAY_S, Retention(keep_days=30))
    box.store_rows(TODAY_S)
    for leap_s in (400 * DAY_S, -400 * DAY_S, 400 * DAY_S):
        box.epoch_s += leap_s
        assert box.rows_after(0.6 * DAY_S) == 1
    assert box.rows_after(0.6 * DAY_S) == 0


def test_rows_from_the_future_shield_no_old_ones(store, monkeypatch):
    box = Box(store, monkeypatch, TODAY_S, Retention(keep_days=2))
    box.store_rows(*[TODAY_S + 9000 * DAY_S] * 1500, TODAY_S - 3 * DAY_S, TODAY_S)
    assert box.rows_after(60) == 1501


@pytest.mark.parametrize("now_s", [0, TODAY_S + 400 * DAY_S], ids=["never set", "leapt"])
def test_the_size_limit_holds_whatever_the_clock_says(tmp_path, monkeypatch, now_s):
    box = Box(tmp_path / "a.db", monkeypatch, min(now_s, TODAY_S), Retention(max_size_mb=2))
    box.store_rows(*[TODAY_S + 399 * DAY_S] * 3000, payload="x" * 900)
    box.epoch_s = now_s
    assert box.rows_after(60) == 1000


def test_failed_retention_is_logged_once_and_storing_goes_on(store, caplog, monkeypatch):
    monkeypatch.setattr(upkeep, "_EVERY_S", 0)
    with transaction(store) as connection:
        apply(connection, telemetry(3 * DAY_S))
    refuse(store, "DELETE")
    with closing(Writer(open_database(store), Upkeep(Retention(2), "us", 10))) as writer:
        for _ in range(3):
            writer.write(telemetry(0))
            assert writer.flush(30)
    [warning] = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert "Retention failed" in warning and "not here" in warning and count(store) == 4


@pytest.mark.parametrize("part", ["telemetry_rows", "telemetry_by_machine"])
@pytest.mark.parametrize("filling", [b"\0", b"\xff"])
def test_a_backup_of_a_database_with_one_damaged_page_fails(tmp_path, part, filling):
    with transaction(path := tmp_path / "a.db") as connection:
        apply(connection, [changed() for _ in range(2000)])
        where = f"SELECT rootpage FROM sqlite_master WHERE name = '{part}'"
        root = connection.exec_driver_sql(where).scalar()
    with path.open("r+b") as file:
        file.seek((root - 1) * 4096 + 8)
        last_child = int.from_bytes(file.read(4))
        file.seek((last_child - 1) * 4096)
        file.write(filling * 4096)
    with pytest.raises(InputError, match=r"a\.db is damaged, so no backup"):
        back_up(path, tmp_path / "copy")
    assert not list(tmp_path.glob("copy*"))


READER = """
import os, sqlite3, sys
from pathlib import Path
from edgeopt.history.store.backup import back_up
from edgeopt.history.store.database import read_only_engine, reading

path = Path(sys.argv[1])
read_only_engine(path), sqlite3.connect(":memory:")  # imports, while the interpreter is in reach
if os.geteuid() == 0:
    os.seteuid(65534)  # it keeps the files' group
if sys.argv[2] == "plain":
    print(sqlite3.connect(path).execute("SELECT count(*) FROM telemetry").fetchone()[0])
else:
    with reading(path) as connection:
        back_up(path, path.parent / "out" / "copy")
        print(connection.exec_driver_sql("SELECT count(*) FROM telemetry").scalar())
"""


@pytest.fixture
def state_folder():
    """pytest's own folders are closed to other users."""
    folder = Path(tempfile.mkdtemp())
    yield folder
    folder.chmod(0o700)
    shutil.rmtree(folder)


@pytest.mark.parametrize("reader", ["plain", "edgeopt, after an administrator's look"])
def test_whoever_may_only_read_can_read_a_stopped_history(state_folder, reader):
    with closing(Writer(open_database(path := state_folder / "a.db"))) as writer:
        writer.write([changed()])
    assert Path(f"{path}-wal").stat().st_size == 0  # so the main file is whole
    if reader != "plain":
        with closing(sqlite3.connect(path)) as admin:
            admin.execute("SELECT * FROM telemetry").fetchall()
        assert not Path(f"{path}-wal").exists()
    for file in state_folder.iterdir():
        file.chmod(0o440)
    (state_folder / "out").mkdir()
    (state_folder / "out").chmod(0o770)
    state_folder.chmod(0o550)
    command = [sys.executable, "-c", READER, path, reader]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout == "1\n", result.stderr


def test_only_this_boxs_removed_machines_have_departed(store):
    boxes = {"kept": "east", "gone": "east", "pruned": "east", "mute": "east", "theirs": "west"}
    with transaction(store) as connection:
        changes = [Row(tables.machines, {"machine": m, "box": box}) for m, box in boxes.items()]
        changes += [answer(m + ts, m, ts) for m in ("kept", "gone", "theirs") for ts in "12"]
        changes.append(Tally(tables.answer_minutes, ("2026-01-05T08:00", "pruned", "stale"), [1]))
        apply(connection, changes)
        departed = read_departed(connection, "east", ["kept"])
    assert "2026-01-05T08:00:59.999Z" < departed.pop("pruned") < "2026-01-05T08:01"
    assert departed == {"gone": "2"} | ({"theirs": "2"} if isinstance(store, Path) else {})


def test_a_slow_database_is_named(tmp_path, monkeypatch, caplog):
    with closing(Writer(open_database(tmp_path / "a.db"))) as writer:
        has_begun, may_go_on = threading.Event(), threading.Event()
        writer.write([], lambda: (has_begun.set(), may_go_on.wait(30)))
        assert has_begun.wait(30)
        writer.write([changed()])
        later_s = time.monotonic() + 5
        monkeypatch.setattr(
            "edgeopt.history.store.writer.time", SimpleNamespace(monotonic=lambda: later_s)
        )
        writer.log_delay()
        writer.log_delay()
        assert writer.delay() and caplog.text.count("for the database") == 1
        may_go_on.set()
        wait_for(lambda: not writer.delay())
