"""The cycle's time against hand calculations, and the passes that settle the feeds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeopt.gcode.reading import read_program
from edgeopt.plan.schedule import RequestedFeeds, schedule
from edgeopt.plan.segments import divide
from edgeopt.plan.timing import Course, Drives


def seconds(text, step_mm=np.inf):
    moves = read_program(f"G21 G17 G90\nS1000 M3\nG0 X0 Y0 Z0\n{text}\n".encode()).moves
    segments = divide(moves, np.full(len(moves), step_mm))
    course = Course(moves, segments.move, segments.length_mm, Drives(1000, 12000, 9000))
    return course.run(moves["f_mm_min"][segments.move]).time_s.sum()


@pytest.mark.parametrize("step_mm", [np.inf, 0.7])
@pytest.mark.parametrize(
    ("text", "expected_s"),
    [
        ("G1 X100 F6000", 1 + 0.1),
        ("G1 X30 F6000\nX31\nX31\nX100", 1 + 0.1),
        ("G1 X4 F6000", 2 * (4 / 1000) ** 0.5),  # it never reaches its feed
        ("G1 X100 F6000\nX0", 2 * 1.1),
        ("G1 X100 F6000\nG4 P1.5\nX200", 2 * 1.1 + 1.5),
        ("G1 X150 F99999", 1 + 0.15),
        ("G0 X200", 1 + 0.2),
        ("G2 X0 Y0 I2.5 F6000", 5 * np.pi / 50 + 0.05),  # held to v^2 / r
    ],
)
def test_times_are_those_of_trapezoids(text, expected_s, step_mm):
    assert seconds(text, step_mm) == pytest.approx(expected_s, rel=1e-3)


def test_a_corner_costs_less_than_a_stop():
    assert 2.1 < seconds("G1 X100 F6000\nX200 Y10") < seconds("G1 X100 F6000\nY100.5") < 2.2


def scheduled(length_mm, allowed, groups=(), acceleration=500):
    count = len(allowed)
    requested = length_mm, np.full(count, 1000.0), allowed, np.zeros(count, bool)
    return schedule(RequestedFeeds(*map(np.asarray, requested), groups), acceleration)


@given(
    st.lists(st.tuples(st.floats(0.01, 20), st.floats(100, 9000), st.integers(-1, 3)), min_size=1)
)
def test_no_feed_passes_its_limit_and_there_is_room_to_brake(rows):
    length_mm, allowed, group = map(np.array, zip(*rows, strict=True))
    feeds = scheduled(length_mm, allowed, (group,))
    assert (feeds <= allowed * 1.00001).all() and feeds.min() > min(allowed.min() / 1.041, 999)
    assert all(len(set(feeds[group == number])) <= 1 for number in range(4))
    for here in range(len(rows)):
        for later in range(here + 1, len(rows)):
            room = 2 * 500 * length_mm[here + 1 : later].sum()
            reachable = 60 * np.sqrt((allowed[later] / 60) ** 2 + room)
            assert feeds[here] <= max(reachable, 1000 * (allowed[later] >= 1000)) * 1.0001


def test_a_trifle_changes_no_feed():
    assert set(scheduled(np.full(50, 2.0), np.full(50, 1060.0))) == {1000}
    ragged = 2000 + 150 * np.random.default_rng(0).random(400)
    feeds = scheduled(np.full(400, 1.0), ragged)
    assert np.count_nonzero(np.diff(feeds)) < 5 and feeds.min() > 1900
