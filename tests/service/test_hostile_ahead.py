"""A share of benchmarks/hostile_ahead.py, for machines that follow a program, a part or a load."""

import hostile_ahead
import pytest

from edgeopt.control.ahead import locator
from edgeopt.control.ahead.window import Window, WindowFeed


@pytest.fixture(scope="module")
def bench(choice):
    with hostile_ahead.open_bench(choice) as opened:
        yield opened


def test_no_run_that_looks_ahead_is_harmed(bench):
    """These have a locked database, and advice that must expire before a slot."""
    harmed, _ = hostile_ahead.score(bench, range(250, 275))
    assert harmed == {}


def test_no_run_that_is_followed_by_position_is_harmed(bench):
    assert hostile_ahead.score(bench, range(40), kind=hostile_ahead.PositionCell)[0] == {}


@pytest.mark.parametrize("seed", [203727, 204582, 205481, 208529])
def test_runs_by_position_that_each_had_a_fault_of_their_own(bench, seed):
    """A hold slowed the spindle over a locked feed. A load was measured where the path turns back.
    A second pass was taken for the first. One slow round trip was taken for the quickest."""
    fleet = range(first := seed // hostile_ahead.FLEET * hostile_ahead.FLEET, first + 50)
    assert hostile_ahead.score(bench, fleet, kind=hostile_ahead.PositionCell)[0] == {}


def test_a_feed_that_passes_100_under_a_faster_spindle_is_not_taken_for_locked(bench):
    assert hostile_ahead.score(bench, range(103250, 103300))[0] == {}


@pytest.mark.parametrize("seed", [20039, 205224])
def test_a_hard_narrow_cut_is_not_taught_as_a_soft_wide_one(bench, seed):
    """The material turns half as hard again as the handbook's, and no width is given."""
    assert hostile_ahead.score(bench, range(seed, seed + 1))[0] == {}


def test_the_judge_sees_a_service_that_does_not_look_ahead(bench, monkeypatch):
    def here(window, place, *_):
        percent = window.lowest_percent(place.track, pieces := place.reach(0, 0))
        return WindowFeed(percent, pieces) if percent else None

    monkeypatch.setattr(Window, "feed_in_reach", here)
    harmed, _ = hostile_ahead.score(bench, range(20))
    assert any("unforeseen" in kind for harms in harmed.values() for kind in harms)


class CornerBesideFork(hostile_ahead.PositionCell):
    """The other file goes straight on where this one turns into a slot."""

    def _draw_job(self, dice):
        unsent = super()._draw_job(dice)
        self.filed = self.part = hostile_ahead.PARTS[1]
        return unsent

    def take_tracks(self, tracks):
        self.folder = {part.name: tracks[part] for part in (hostile_ahead.RETRACED[-1], self.part)}


def test_the_judge_sees_a_service_that_takes_the_first_file_that_fits(bench, monkeypatch):
    monkeypatch.setattr(locator, "_doubt_among", lambda *_: None)
    assert hostile_ahead.score(bench, range(30), kind=CornerBesideFork)[0]
