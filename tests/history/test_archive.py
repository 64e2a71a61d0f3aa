"""On a low disk, raw rows move to files. Each stays in a replay, once, wherever the box dies."""

import errno
import gc
import gzip
import json
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from sqlalchemy import Engine, event, text
from support.history import write
from support.shop import CUTTING, edgeopt, edgeopt_json, write_shop
from support.stores import scalar

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.periods import Period
from edgeopt.history.store import archive, mover, tables, upkeep
from edgeopt.history.store.database import open_database, reading
from edgeopt.history.store.disk import Growth, Pages, Space, outlook_of
from edgeopt.history.store.rows import Row
from edgeopt.history.store.upkeep import Retention, Upkeep
from edgeopt.service.replay.from_history import read_history

DAY_S, GB, OLD, RECENT = 86400, 10**9, 1500, 20
START_S = time.time() - 3 * DAY_S


def reading_at(at_s, number):
    ts, payload = timestamp(at_s), json.dumps(CUTTING | {"number": number})
    row = {"machine": "lathe1", "ts": ts, "received_at": ts, "state": "cutting", "tool": "1"}
    return Row(tables.telemetry, row | {"payload": payload})


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A history on a disk that stays low."""
    rows = [reading_at(START_S + number / 50, number) for number in range(OLD)]
    rows += [reading_at(time.time() - 600, OLD + number) for number in range(RECENT)]
    write(path := tmp_path / "edgeopt.db", rows)
    usage = shutil.disk_usage(tmp_path)._replace(total=32 * GB, free=GB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    monkeypatch.setattr(upkeep, "_EVERY_S", 0)
    monkeypatch.setattr(mover, "_FILE_ROWS", 800)
    return path


def keep_up(path, steps=200, keep_days=None):
    engine, keeping = open_database(path), Upkeep(Retention(keep_days, None, path), "us", 10)
    try:
        for _ in range(steps):
            keeping.step(engine)
    finally:
        engine.dispose()
    return keeping


def replayed(path, since=None, until=None):
    with reading(path) as connection:
        events = read_history(connection, "lathe1", Period(since, until))
        return [event.sample.fields["number"] for event in events]


def in_sql(path):
    return scalar(path, text("SELECT count(*) FROM telemetry"))


def files_of(path):
    return sorted(path.parent.glob("edgeopt.db.archive/*.jsonl.gz"))


def test_old_rows_move_whole_and_the_database_shrinks(path):
    with reading(path) as connection:
        before = [
            dict(row) for row in connection.execute(text("SELECT * FROM telemetry")).mappings()
        ]
    size = path.stat().st_size
    assert "move to files" in keep_up(path).outlook.warning
    lines = b"".join(gzip.decompress(file.read_bytes()) for file in files_of(path)).splitlines()
    assert list(map(json.loads, lines)) == before[:OLD] and in_sql(path) == RECENT
    assert path.stat().st_size < size - 100 * OLD
    assert replayed(path) == list(range(OLD + RECENT))
    assert replayed(path, timestamp(START_S + 10), timestamp(START_S + 20)) == [*range(500, 1000)]


def test_nothing_moves_while_there_is_room(path, monkeypatch):
    usage = shutil.disk_usage(path)._replace(free=3 * GB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert keep_up(path, 3).outlook.warning is None and in_sql(path) == OLD + RECENT


@pytest.mark.parametrize("deletes", [0, 1, 3, 4, 6])
def test_a_crash_neither_loses_nor_doubles_a_row(path, deletes):
    seen = []

    def die(connection, cursor, statement, *_):
        if statement.startswith("DELETE FROM telemetry_rows"):
            seen.append(statement)
            if len(seen) > deletes:
                raise SystemExit

    event.listen(Engine, "after_cursor_execute", die)
    try:
        with pytest.raises(SystemExit):
            keep_up(path)
    finally:
        event.remove(Engine, "after_cursor_execute", die)
    gc.collect()  # a process that has really died holds no cursor, and so no lock
    assert files_of(path) and replayed(path) == list(range(OLD + RECENT))
    keep_up(path)
    assert in_sql(path) < 600 and replayed(path) == list(range(OLD + RECENT))


def test_a_row_whose_file_cannot_be_written_stays(path, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(archive, "write_whole", refuse)
    keep_up(path)
    assert in_sql(path) == OLD + RECENT and caplog.text.count("No space left") == 1


def test_a_replay_that_has_begun_is_not_disturbed(path):
    with reading(path) as connection:
        events = read_history(connection, "lathe1", Period(None, None))
        keep_up(path)
        assert [event.sample.fields["number"] for event in events] == list(range(OLD + RECENT))
    assert in_sql(path) == RECENT


def test_files_are_deleted_by_keep_days_alone(path):
    keep_up(path)
    keep_up(path, 3, keep_days=4)
    assert len(files_of(path)) == 2
    keep_up(path, 3, keep_days=2)
    assert files_of(path) == [] and in_sql(path) == RECENT


def test_a_file_that_cannot_shrink_uses_its_pages_again(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA auto_vacuum = NONE; VACUUM")
    size = path.stat().st_size
    keep_up(path)
    write(path, [reading_at(time.time(), OLD + RECENT + number) for number in range(1000)])
    assert path.stat().st_size <= size and replayed(path) == list(range(OLD + RECENT + 1000))


def test_the_command_reads_the_files_in_their_place_and_elsewhere(path, pinned):
    command = "replay", "-c", write_shop(path.parent, optimizer=pinned), "--machine=lathe1"
    before = edgeopt_json(*command) | {"took_s": 0}
    keep_up(path)
    assert edgeopt_json(*command) | {"took_s": 0} == before and before["recommendations"]
    moved = [file.rename(path.parent / file.name) for file in files_of(path)]
    assert edgeopt_json(*command, *moved)["rows"] == OLD
    moved[0].write_bytes(moved[0].read_bytes()[:-20])
    refusal = edgeopt(*command, *moved)
    assert refusal.returncode == 2 and f"{moved[0].name} is damaged" in refusal.stderr


@pytest.mark.parametrize(
    ("free", "most", "share", "can_shrink", "days", "is_warned"),
    [
        (20, 1e9, 1, True, 20, False),
        (5, 1e9, 1, True, 5, True),
        (5, 12, 1, True, None, False),  # retention stops it first
        (5, 1e9, 0.25, True, 50, False),  # 15 GB of files hold 60, of which 10 are there
        (3, 1e9, 0.5, False, 5, True),  # only the last 2 GB can hold files
    ],
)
def test_the_days_until_the_disk_is_full(free, most, share, can_shrink, days, is_warned):
    space = Space(Pages(10 * GB, 0), free * GB, 2 * GB, can_shrink)
    outlook = outlook_of(space, GB / DAY_S, most * GB, share)
    assert outlook.full_in_days == days and bool(outlook.warning) == is_warned


def test_the_backlog_at_a_start_is_not_taken_for_the_rate():
    growth = Growth()
    rates = [growth.bytes_per_s(s, GB * (s > 4) + 1000 * s) for s in range(0, 4000, 2)]
    assert set(rates) == {0, 1000} and rates[-1]
