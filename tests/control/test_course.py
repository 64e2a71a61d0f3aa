"""Readings that only confirm the last one are not examined whole. No news may be missed for it."""

import json
import random

import pytest
from support.shop import CUTTING

from edgeopt.cutting.problem import Problem, ProtectiveOverride

STEADY = CUTTING | {"power_kw": 1.0}


class Late:
    """Sends 50 messages a second, each a little late."""

    def __init__(self, run):
        self.run, self.state = run, run.fleet.states["lathe2"]

    def is_read(self, fields, waited_s=0.1):
        before = self.state.reading
        self.run.elapsed_s += 0.02
        self.run.send(fields, waited_s=waited_s)
        return self.state.reading is not before

    def settle(self):
        for _ in range(100):
            self.is_read(STEADY)
        while not self.is_read(STEADY):
            pass
        assert not self.is_read(STEADY)

    def problem(self):
        return self.state.problem(self.run.now().steady_s)


@pytest.fixture
def late(offline):
    return Late(offline())


def test_repeats_are_stored_alike_and_the_machine_stays_fresh(late):
    read = [late.is_read(STEADY) for _ in range(500)]
    assert 8 <= sum(read) <= 25 and isinstance(late.problem(), Problem)
    rows = late.run.rows("telemetry")
    assert len(rows) == 500 and all(json.loads(row["payload"]) == STEADY for row in rows)
    assert len({(row["state"], row["tool"], row["n_rpm"], row["f_mm_min"]) for row in rows}) == 1


def test_a_heavier_load_among_repeats_calls_for_an_answer(late):
    late.settle()
    late.problem()
    late.run.fleet.urgent.clear()
    late.is_read(STEADY | {"power_kw": 1.02})
    assert not late.run.fleet.urgent
    late.is_read(STEADY | {"power_kw": 1.05})
    assert late.run.fleet.urgent


def test_the_time_and_the_loads_of_repeats_are_all_counted(late):
    loads = [1 + step % 7 / 100 for step in range(150)]
    read = [late.is_read(STEADY | {"power_kw": power_kw}) for power_kw in loads]
    segments = late.state.cut_log.drain(late.state.machine.tools)
    assert sum(read) < 20 and 60 * sum(s.minutes for s in segments) == pytest.approx(149 * 0.02)
    assert [load for s in segments for load in s.measured["power_kw"]] == loads


def test_a_value_that_is_repeated_stays_young(late):
    for _ in range(45):
        late.is_read(STEADY | {"ap_mm": 0.6})
    assert late.run.answer()["given"]["ap_mm"]["age_s"] == 0


@pytest.mark.parametrize(
    "news",
    [
        {"power_kw": None},
        {"force_n": 1},
        {"ap_mm": 0.777},
        {"wear_mm": 0.123},
        {"tool": "9"},
        {"state": "rapid"},
        {"program": "O2"},
        {"new_edge": True},
        {"feed_override_percent": 101},
        {"n_rpm": CUTTING["n_rpm"] * 1.01},
    ],
)
def test_any_news_is_read(late, news):
    late.settle()
    assert late.is_read(STEADY | news)


def test_a_repeat_is_read_after_a_context(late):
    late.settle()
    late.run.send({"ap_mm": 0.3}, "edgeopt/lathe2/context")
    assert late.is_read(STEADY)


def test_one_overload_among_repeats_sets_off_the_protective_override(late):
    late.settle()
    late.is_read(STEADY | {"force_n": 400})
    assert late.run.fleet.endangered == {"lathe2"} and isinstance(
        late.problem(), ProtectiveOverride
    )
    assert all(late.is_read(STEADY) for _ in range(20))


def test_the_peak_load_is_never_below_a_reading_that_was_passed_over(late):
    draw, passed_over = random.Random(0), 0
    for _ in range(1000):
        power_kw = draw.uniform(0.9, 1.1)
        passed_over += not late.is_read(STEADY | {"power_kw": power_kw})
        [peak] = late.problem().measured
        assert peak.value >= power_kw
        late.run.fleet.urgent.clear()
    assert passed_over > 700


def test_old_messages_bear_no_advice_and_hide_no_live_one(late):
    for _ in range(10):
        late.is_read(STEADY, waited_s=6)
        assert late.problem().reason == "stale"
    assert late.is_read(STEADY) and isinstance(late.problem(), Problem)


def test_each_new_line_is_read_where_there_is_no_file(late):
    assert all(late.is_read(STEADY | {"line": line}) for line in range(1, 200))
