"""Each part's cycle time and saving, against the exact motion of axes that accelerate."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support.history import START_S, write
from support.shop import CUTTING, LATHE, MODEL

from edgeopt.connect.messages import Telemetry, validate
from edgeopt.control.clocks import Moment
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.motion import Setting
from edgeopt.history.query import querying
from edgeopt.history.store import tables
from edgeopt.history.store.database import reading
from edgeopt.history.store.rows import Row
from edgeopt.service.cycle import Cycle
from edgeopt.service.fleet import Fleet, read_stored
from edgeopt.service.ingest.recorder import Recorder
from edgeopt.service.run_rows import rows_of_runs

STEP_MM, TICK_S, BLOCKS = 0.01, 0.1, 400
_random = np.random.default_rng(1)
BLOCK_AT = np.repeat(np.arange(BLOCKS), _random.integers(100, 900, BLOCKS))
FEEDS = _random.choice([600.0, 900.0, 1500.0], BLOCKS)
PERCENTS = _random.choice([70.0, 100.0, 120.0, 135.0, 150.0], BLOCKS)


def speeds_mm_s(percents, acceleration_mm_s2):
    """At each step of the path. The axes all but stop at every third corner."""
    squares = (FEEDS * percents / 6000)[BLOCK_AT] ** 2
    squares[np.flatnonzero(np.diff(BLOCK_AT))[::3]] = 1
    gain = 2 * acceleration_mm_s2 * STEP_MM * np.arange(len(squares))
    forward = np.minimum.accumulate(squares - gain) + gain
    return np.sqrt(np.minimum(forward, np.minimum.accumulate((squares + gain)[::-1])[::-1] - gain))


def seconds(percents, acceleration_mm_s2):
    return np.sum(STEP_MM / speeds_mm_s(percents, acceleration_mm_s2))


def hold(problems):
    return [Hold("infeasible", "No search is needed here.")] * len(problems)


class Service:
    """Its advice is that of `PERCENTS`, and reaches the machine in time for each block."""

    def __init__(self, store, mode="auto", now_s=START_S):
        self.store, self.now_s = store, now_s
        self.fleet = Fleet([replace(LATHE, applies=mode == "auto")], {MODEL.facts: MODEL})
        write(store, [Row(tables.machines, {"machine": "lathe1", "box": None})])
        with reading(store) as connection:
            self.fleet.restore(read_stored(connection))
        self.state, self.recorder = self.fleet.states["lathe1"], Recorder(self.fleet)
        self.cycle, self.changes, self.sent = Cycle(self.fleet, 1, False), [], 0

    def send(self, fields, advised=None):
        self.now_s, self.sent = self.now_s + TICK_S, self.sent + 1
        now, fields = Moment(self.now_s, self.now_s), {"tool": 1, "program": "shaft"} | fields
        setting = advised and Setting(1000, 0, 100, advised)
        if setting and self.state.machine.applies:
            self.state.advice_log.advise("1", setting, setting)
        self.recorder.telemetry(
            self.state, validate(Telemetry, fields).values(), json.dumps(fields), now
        )
        if self.sent % (25 if self.state.machine.applies else 1) == 0 or not setting:
            self.changes += self.cycle.run(hold, lambda: now, everyone=True).changes
        if setting:
            self.state.advice_log.advise("1", setting, setting)

    def stand(self):
        for _ in range(3):
            self.send({"state": "idle", "line": 0})

    def cut(self, percents, acceleration_mm_s2, share=(0, 1), without=()):
        speeds = speeds_mm_s(percents, acceleration_mm_s2)
        times_s = np.cumsum(STEP_MM / speeds)
        ticks_s = np.arange(0, times_s[-1], TICK_S)
        for step in np.searchsorted(times_s, ticks_s)[
            slice(*(int(s * len(ticks_s)) for s in share))
        ]:
            block = int(BLOCK_AT[step])
            fields = {
                "state": "cutting",
                "line": block + 5,
                "n_rpm": 1000,
                "f_mm_min": round(60 * speeds[step], 1),
                "programmed_n_rpm": 1000,
                "programmed_f_mm_min": FEEDS[block],
                "spindle_override_percent": 100,
                "feed_override_percent": np.broadcast_to(percents, BLOCKS)[block],
            }
            self.send({k: v for k, v in fields.items() if k not in without}, PERCENTS[block])

    def stop(self):
        write(self.store, self.changes + rows_of_runs([self.state], is_last_call=True))


def ask(store, query):
    with querying(store, query) as result:
        return [dict(zip(result.columns, row, strict=True)) for row in result.rows]


@pytest.mark.parametrize(
    ("acceleration_mm_s2", "without"),
    [
        (1e6, ()),
        (1000, ()),
        (100, ()),
        (1000, ["programmed_f_mm_min"]),
        (1e6, ["feed_override_percent"]),
        (1000, ["feed_override_percent"]),
    ],
)
def test_the_saving_is_right_while_feed_and_override_change_at_each_block(
    tmp_path, acceleration_mm_s2, without
):
    service = Service(tmp_path / "a.db")
    service.stand()
    service.cut(PERCENTS, acceleration_mm_s2, without=without)
    service.stand()
    service.stop()
    [run] = ask(service.store, "SELECT * FROM program_runs")
    took_s, programmed_s = seconds(PERCENTS, acceleration_mm_s2), seconds(100, acceleration_mm_s2)
    assert BLOCKS / took_s > 2 and programmed_s - took_s > 0.02 * programmed_s
    assert run["whole"] and run["cycle_s"] == pytest.approx(took_s, abs=2 * TICK_S)
    assert run["saved_cutting_s"] == pytest.approx(programmed_s - took_s, abs=0.015 * programmed_s)


def test_advice_that_is_not_taken_is_counted_at_each_block(tmp_path):
    service = Service(tmp_path / "a.db", "advise")
    service.cut(100.0, 1e6)
    service.stand()
    service.stop()
    [run] = ask(service.store, "SELECT * FROM program_runs")
    gain_s = seconds(100, 1e6) - seconds(PERCENTS, 1e6)
    assert run["saved_cutting_s"] == 0
    assert run["could_save_cutting_s"] == pytest.approx(gain_s, rel=0.1)


def test_a_part_goes_on_through_a_restart(store):
    first = Service(store)
    first.stand()
    first.cut(PERCENTS, 1000, share=(0, 0.1))
    first.stop()
    [under_way] = ask(store, "SELECT * FROM program_runs")
    assert not under_way["whole"]
    assert under_way["cycle_s"] == pytest.approx(seconds(PERCENTS, 1000) / 10, abs=2 * TICK_S)
    second = Service(store, now_s=first.now_s + 10)
    second.cut(PERCENTS, 1000, share=(0.2, 0.3))
    second.stand()
    second.cut(PERCENTS, 1000, share=(0, 0.05))
    second.stop()
    one, two = ask(store, "SELECT * FROM program_runs ORDER BY started")
    assert (one["started"], one["whole"]) == (under_way["started"], True)
    assert one["cycle_s"] == pytest.approx(seconds(PERCENTS, 1000) / 5 + 10, abs=3 * TICK_S)
    for table in ("run_tools", "cut_minutes"):
        [sums] = ask(store, f"SELECT sum(saved_cutting_s) AS saved FROM {table}")
        assert sums["saved"] == pytest.approx(one["saved_cutting_s"] + two["saved_cutting_s"])


def test_the_service_stores_the_last_seconds_of_a_run_as_it_stops(service, watcher):
    for line in (5, 6, 7):
        fields = CUTTING | {"program": "shaft", "line": line, "f_mm_min": 80 + line}
        watcher.ask(fields, status="recommend")
    service.stop()
    [(program, progress)] = service.sql("SELECT program, progress FROM program_runs")
    assert (program, json.loads(progress)["route"]["last_line"]) == ("shaft", 7)
