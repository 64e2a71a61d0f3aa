"""Looking ahead on the independent simulator's mill, which cuts real geometry."""

import math
import random

import numpy as np
import pytest
from lookahead_parts import Part, generated, program, toolpath
from lookahead_shop import Cell, Shop, configured, section, tracks_of

from edgeopt.control.ahead.delay import Delay
from edgeopt.search.planner import Planner
from edgeopt.sim.mill import Mill
from edgeopt.sim.workpiece import EndMill


def straight(name, y_mm):
    text = program(4000, 1400, [(3, [(-25, y_mm), (95, y_mm)])])
    return Part(name, text, (0, 0, -20, 80, 50, 0), "steel", EndMill(12, 4))


PARTS = {
    "slot": straight("slot.nc", 20),
    "side": straight("side.nc", -2.9),
    "fast": straight("fast.nc", 20),
    "loops": generated()[3],
    "steps": generated()[6],
    "uneven": generated()[6]._replace(name="uneven.nc"),
}
LIMITS_N = {"loops": 2000, "steps": 900, "uneven": 900}


class UnevenCell(Cell):
    """Its readings are 0.05 to 1 s apart."""

    due_s, dice = 0.0, random.Random(1)

    def step(self, now_s):
        super().step(now_s)
        if now_s >= self.due_s - 1e-9:
            self.due_s = now_s + self.dice.choice((0.05, 0.05, 0.15, 0.4, 1))
            super().report(now_s)

    def report(self, now_s):
        pass


@pytest.fixture(scope="module")
def ran(tmp_path_factory, choice):
    """Each machine's mill, and the hardness that was learned, in a batch of hardness 1.1."""
    sections = [
        section(
            name,
            part,
            f"limits.peak_force_n.max = {LIMITS_N.get(name, 1050)}",
            "max_step_percent = 100",
            130 if name == "fast" else 2000,
        )
        for name, part in PARTS.items()
    ]
    config = configured(tmp_path_factory.mktemp("parts"), sections)
    cells, tracks = {}, tracks_of(config, PARTS)
    for name, part in PARTS.items():
        mill = Mill(toolpath(part), part.name, 1, 1.1)
        cells[name] = (UnevenCell if name == "uneven" else Cell)(mill)
        cells[name].track = tracks[part]
    with Planner(config.machines.values(), config.models, choice) as planner:
        (shop := Shop(config, cells, planner)).run()
    memories = shop.fleet.learner.memories.items()
    return cells, {
        name: math.exp(b.mean) for (name, _), m in memories for b in m.materials.values()
    }


def test_a_material_measures_alike_in_a_slot_a_side_cut_and_loops_that_are_never_even(ran):
    _, weights = ran
    assert weights["side"] == pytest.approx(weights["slot"], rel=0.07)
    assert 0.97 < weights["loops"] / weights["slot"] < 1.2


def test_readings_at_uneven_gaps_measure_the_same_and_keep_the_limit(ran):
    cells, weights = ran
    assert weights["uneven"] == pytest.approx(weights["steps"], rel=0.03)
    assert 0.9 * 900 < cells["uneven"].results[0][1].max() < 900


def test_a_slot_runs_just_under_its_limit(ran):
    assert 0.9 * 1050 < ran[0]["slot"].results[0][1].max() < 1050


def test_a_stepped_cut_is_judged_by_its_own_shape(ran):
    seconds, forces_n, _ = ran[0]["steps"].results[0]
    assert forces_n.max() < 1.05 * 900
    assert np.average(forces_n > 0.9 * 900, weights=seconds * (forces_n > 0)) > 0.4


def test_the_feed_goes_down_before_a_spindle_that_is_too_fast(ran):
    cell = ran[0]["fast"]
    assert cell.mill.spindle_percent < 90 and "infeasible" not in cell.said
    assert cell.results[0][1].max() < 1050


def test_a_raise_that_came_and_went_unseen_is_not_timed_by_a_later_one():
    delay, sent = Delay(), {0: 120, 3: 100, 6: 120, 9: 100, 12: 150, 12.5: 100, 24: 150}
    shown = {2: 120, 5: 100, 8: 120, 11: 100, 26: 150}
    percent = 100
    for tick in np.arange(0, 28, 0.5).tolist():
        percent = shown.get(tick, percent)
        if tick % 1 == 0:
            delay.see(percent, tick / 10)
        if tick in sent:
            delay.ask()
            delay.sent(sent[tick], tick / 10)
    assert delay.round_trip_s == pytest.approx(0.2)
