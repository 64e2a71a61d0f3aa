"""The chip, and the points that a machine passes on its way, against the lathe's formula."""

from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from support.shop import motion, problem, truth
from test_planner import INF, cases

from edgeopt.connect.follower import Follower
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.overrides import Overrides


@given(cases())
def test_no_point_on_the_way_there_or_back_is_worse_than_the_program(planner, case):
    case.machine = replace(case.machine, applies=True)
    [answer] = planner.answer([case])
    if isinstance(answer, Hold):
        return
    here, there = case.motion.override_percents(), answer.now.setting[2:]

    def results(pair):
        return truth(*case.motion.overridden(*pair), case.given["ap_mm"])

    for name, (_, most) in case.recipe.limits.items():
        allowed = max(most, results((100, 100))[name]) * 1.001
        for corner in ((here[0], there[1]), (there[0], here[1])):
            assert results(corner)[name] <= max(allowed, results(here)[name] * 1.001)
        for rest in (answer.fall_back, [min(percent, 100) for percent in there]):
            assert results(rest)[name] <= allowed
    assert case.motion.per_rev or answer.fall_back[1] <= answer.fall_back[0]


def walk(planner, case):
    """The overrides of each step, until they stand still."""
    trail = [(100, 100)]
    while len(trail) < 2 or trail[-1] != trail[-2]:
        n_rpm, f_mm_min = case.motion.overridden(*trail[-1])
        case.motion = case.motion._replace(n_rpm=n_rpm, f_mm_min=f_mm_min)
        [answer] = planner.answer([case])
        trail.append(answer.now.setting[2:])
        assert len(trail) < 30
    return trail


@pytest.mark.parametrize("per_rev", [False, True])
@pytest.mark.parametrize(("top_mm_min", "spindle"), [(250, 120), (99, 110), (90, 100), (72, 100)])
def test_a_thicker_chip_is_never_bought_for_nothing(planner, per_rev, top_mm_min, spindle):
    machine = {"f_mm_min": (50, top_mm_min), "avoid_rpm": []}
    trail = walk(planner, problem(motion(1100, 90, per_rev), machine=machine))
    assert trail[-1][0] == pytest.approx(spindle, abs=0.1)
    assert min(percent for percent, _ in trail) >= 99.9


@pytest.mark.parametrize("most", [100, 110])
def test_a_chip_limit_holds_in_either_order_of_landing_and_is_reached(planner, most):
    machine = {"applies": True, "avoid_rpm": [], "override_step_percent": 1}
    trail = walk(planner, problem(motion(), machine=machine, limits={"chip_percent": (-INF, most)}))
    assert trail[-1] == (120, 1.2 * most)
    for (old_spindle, old_feed), (spindle, feed) in pairwise(trail):
        assert 100 * max(feed, old_feed) / min(spindle, old_spindle) <= most + 1e-9


def test_the_fall_back_is_the_program_unless_that_is_too_heavy(planner):
    [light, heavy] = planner.answer([problem(motion(), given={"ap_mm": mm}) for mm in (0.5, 1.3)])
    assert light.fall_back == (100, 100)
    assert heavy.fall_back == (100, heavy.now.setting[3]) and heavy.fall_back[1] < 90


def advice(second, spindle, feed, rest):
    keys = "spindle_override_percent", "feed_override_percent"
    return {
        "id": str(second),
        "tool": "2",
        "status": "recommend",
        "apply": True,
        "ts": f"2026-01-05T08:00:{second:02}Z",
        "valid_until": f"2026-01-05T08:00:{second + 5:02}Z",
        "fall_back": dict(zip(keys, rest, strict=True)),
        **dict(zip(keys, (spindle, feed), strict=True)),
    }


@pytest.mark.parametrize(
    ("pair", "rest", "way"),
    [
        ((120, 150), (100, 100), [(120, 100), (100, 100)]),
        ((85, 150), (100, 100), [(85, 100), (100, 100)]),
        ((70, 90), (100, 100), [(100, 90), (100, 100)]),
        ((80, 90), (80, 80), [(80, 80)]),
    ],
)
def test_the_follower_falls_back_without_a_thicker_chip(pair, rest, way):
    follower, knobs, trail = Follower(), list(pair), []
    follower.observe("02", "cutting", Overrides(100, 100), 0)
    assert follower.receive(advice(0, *pair, rest), 0)[:2] == pair
    follower.observe("02", "cutting", Overrides(*pair), 0.1)
    writes = follower.receive({"status": "hold"}, 0.2)[:2]
    while writes != (None, None):
        knobs = [written or knob for written, knob in zip(writes, knobs, strict=True)]
        trail.append(tuple(knobs))
        writes = follower.observe("02", "cutting", Overrides(*knobs), 0.3)[:2]
    assert trail == way


def test_the_follower_ignores_advice_that_a_later_message_has_overtaken():
    follower = Follower()
    follower.observe("2", "cutting", Overrides(100, 100), 0)
    assert follower.receive(advice(2, 100, 60, (100, 60)), 0)[:2] == (None, 60)
    assert follower.receive(advice(1, 100, 150, (100, 100)), 0.1)[:2] == (None, None)
