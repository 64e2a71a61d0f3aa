"""A busy stream is gathered into large commits, and advice does not wait for it."""

import threading
from contextlib import closing

from sqlalchemy import func, select

from edgeopt.history.store import tables, writer
from edgeopt.history.store.database import open_database, reading
from edgeopt.history.store.rows import Row

ROW = Row(tables.rejected, {"ts": "then", "topic": "t", "reason": "r", "payload": "p"})


def test_advice_overtakes_a_busy_stream_which_keeps_its_order(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_GATHER_S", 600)
    monkeypatch.setattr(writer, "_PAUSE_S", 600)
    committed, is_busy, is_advised = [], threading.Event(), threading.Event()
    with closing(writer.Writer(open_database(tmp_path / "a.db"))) as store:
        store.write([ROW] * 1000, is_busy.set, is_stream=True)
        assert is_busy.wait(60)
        for number in range(5):
            store.write([ROW], lambda number=number: committed.append(number), is_stream=True)
        store.write([ROW], is_advised.set)
        assert is_advised.wait(60) and not committed
    assert committed == [0, 1, 2, 3, 4]
    with reading(tmp_path / "a.db") as connection:
        assert connection.scalar(select(func.count()).select_from(tables.rejected)) == 1006


def test_a_stream_that_waits_for_each_commit_is_never_left_waiting(tmp_path):
    with closing(writer.Writer(open_database(tmp_path / "a.db"))) as store:
        for rows in (1000, 1000, 1, 1):
            store.write([ROW] * rows, is_stream=True)
            assert store.flush(60) and store.queued == 0


def test_a_fast_stream_is_gathered_even_if_each_commit_keeps_up(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_GATHER_S", 600)
    monkeypatch.setattr(writer, "_PAUSE_S", 600)
    is_stored, is_advised = threading.Event(), threading.Event()
    with closing(writer.Writer(open_database(tmp_path / "a.db"))) as store:
        for _ in range(5):
            store.write([ROW] * 50, is_stored.set, is_stream=True)
            assert is_stored.wait(60)
            is_stored.clear()
        store.write([ROW], is_stored.set, is_stream=True)
        store.write([ROW], is_advised.set)
        assert is_advised.wait(60) and not is_stored.is_set()
    assert is_stored.is_set()


def test_a_broker_that_sends_one_message_at_a_time_costs_one_pause(tmp_path, monkeypatch):
    for name, seconds in {"_GATHER_S": 600, "_PAUSE_S": 1, "_TRY_EVERY_S": 600}.items():
        monkeypatch.setattr(writer, name, seconds)
    with closing(writer.Writer(open_database(tmp_path / "a.db"))) as store:
        assert store.flush(60)
        monkeypatch.setattr(writer, "_PAUSE_S", 600)
        for _ in range(20):
            assert store.flush(60)
