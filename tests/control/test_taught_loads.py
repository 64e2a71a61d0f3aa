"""What is taught, from loads that are known by construction and shown by a slow, noisy meter."""

import json

import numpy as np
import pytest

from edgeopt.control.ahead.teaching import Taught, from_text, taught_track
from edgeopt.cutting.shop import Recipe
from edgeopt.plan.track import Kind

END_MILL = Recipe("em12", "milling", None, {"diameter_mm": 12}, None, {})
FINE = 50  # steps between two readings


def taught(true_kw, step_mm=1.5, lag_s=0.08, seed=0):
    """`true_kw` is a function of the way. Gives each reading's place, load and sureness."""
    places_mm = np.arange(0, 200, step_mm / FINE)
    level_kw, shown_kw = 0.0, []
    for place_mm in places_mm:
        level_kw += (true_kw(place_mm) - level_kw) * -np.expm1(-0.1 / FINE / lag_s)
        shown_kw.append(level_kw)
    places_mm = places_mm[::FINE]
    shown_kw = shown_kw[::FINE] * np.random.default_rng(seed).normal(1, 0.02, len(places_mm))
    readings = [
        Taught("1", 5, Kind.CUT, 3000, 600 * step_mm, False, 0.1, kw, (x, 0, 0))
        for x, kw in zip(places_mm.tolist(), shown_kw.tolist(), strict=True)
    ]
    track = taught_track(readings, {"1": END_MILL})
    blocks = [track.blocks[number] for number in track.block]
    return places_mm, *map(np.array, zip(*((b.load_kw, b.is_sure) for b in blocks), strict=True))


def entered(x_mm, width_mm):
    """The share of a side cut's width that a tool of radius 6 has reached, 30 mm along."""
    return max(np.sqrt(max(36 - min(x_mm - 30, 0) ** 2, 0)) - 6 + width_mm, 0) / width_mm


def after_a_slot(light_kw):
    return lambda x_mm: 4.0 if 150 < x_mm < 180 else light_kw(x_mm) * (x_mm < 120)


@pytest.mark.parametrize("lag_s", [0.05, 0.15])
def test_the_noise_goes_and_a_load_counts_before_the_meter_shows_it(lag_s):
    x_mm, loads_kw, _ = taught(lambda x: 4.0 * (30 < x < 120), lag_s=lag_s)
    assert loads_kw[(x_mm > 45) & (x_mm < 115)] == pytest.approx(4, rel=0.035)
    assert loads_kw[(x_mm > 30) & (x_mm < 45)].min() > 3.7 and loads_kw[x_mm < 22].max() < 0.1


def test_a_touch_between_two_readings_may_be_the_heaviest_cut():
    x_mm, _, is_sure = taught(after_a_slot(lambda x: 4.0 * (60.2 < x < 60.4)))
    assert not is_sure[(x_mm > 60) & (x_mm < 62)].any() and is_sure[x_mm < 55].all()


@pytest.mark.parametrize("seed", range(5))
def test_a_rib_is_told_from_a_side_cut_of_the_same_load(seed):
    x_mm, _, on_rib = taught(after_a_slot(lambda x: 1.0 * (x > 24.5)), seed=seed)
    *_, at_side = taught(after_a_slot(lambda x: entered(x, 4)), seed=seed)
    within = (x_mm > 40) & (x_mm < 110)
    assert not on_rib[within].any() and at_side[within].all()


def test_a_light_cut_that_begins_between_two_readings_is_in_doubt():
    x_mm, _, is_sure = taught(after_a_slot(lambda x: 0.4 * entered(x, 1)), 8)
    assert not is_sure[(x_mm > 30) & (x_mm < 110)].any()


def test_a_profile_that_was_stored_with_no_positions_is_used():
    readings = from_text(json.dumps([["1", 5, Kind.CUT, 3000, 900, False, 0.1, 2.0]] * 20))
    track = taught_track(readings, {"1": END_MILL})
    assert [block.load_kw for block in track.blocks] == [pytest.approx(2, rel=0.01)]
