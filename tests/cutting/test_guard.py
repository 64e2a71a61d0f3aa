"""Each bound on its edge, one step past it, and with NaN."""

import math

import numpy as np
import pytest
from support.shop import OUTPUTS, motion, problem

from edgeopt.cutting.batch import Cuts, words_for
from edgeopt.cutting.guard import judge
from edgeopt.cutting.motion import Setting
from edgeopt.cutting.overrides import Overrides
from edgeopt.cutting.shop import Forecast, Prediction

FINE = dict.fromkeys(OUTPUTS, Prediction(0.5, 0.4, 0.6))


def broken(case, setting, extrapolation=0.0, step_applies=True, **predicted):
    forecast, setting = Forecast(FINE | predicted, extrapolation), Setting(*setting)
    row = [*np.transpose([forecast.outputs[name] for name in OUTPUTS]).ravel(), extrapolation]
    with np.errstate(all="ignore"):
        cuts, settings = Cuts.of([case], None), np.array([setting], float)
        [keys] = words_for(*judge(cuts, settings, np.array([row]), step_applies=step_applies))
    return keys


@pytest.mark.parametrize(
    ("case", "edge", "past", "key"),
    [
        (problem(), (1500, 150), (1500.01, 150), "n_rpm"),
        (problem(machine={"n_rpm": (900, 1500)}), (900, 90), (899.99, 90), "n_rpm"),
        (problem(), (1400, 250), (1400, 250.001), "f_mm_min"),
        (problem(), (900, 50), (900, 49.999), "f_mm_min"),
        (problem(), (1179.99, 90), (1180, 90), "avoid_rpm"),
        (problem(), (1210.01, 90), (1210, 90), "avoid_rpm"),
        (problem(), (1000, 200), (1000, 200.001), "ranges.f_mm_rev"),
        (problem(), (846.57, 90), (846.56, 90), "ranges.vc_m_min"),
        (
            problem(limits={"f_mm_rev": (0, 0.1)}),
            (1000, 100),
            (1000, 100.001),
            "limits.f_mm_rev.max",
        ),
        (problem(limits={"n_rpm": (1000, 2000)}), (1000, 90), (999.99, 90), "limits.n_rpm.min"),
    ],
)
def test_bounds(case, edge, past, key):
    assert broken(case, edge) == []
    assert broken(case, past) == [key]


@pytest.mark.parametrize("per_rev", [False, True])
@pytest.mark.parametrize(
    ("edge", "past", "step_applies", "key"),
    [
        ((120, 100), (120.01, 100), False, "spindle_override_percent"),
        ((100, 150), (100, 150.01), False, "feed_override_percent"),
        ((100, 110), (100, 110.01), True, "max_step_percent"),
        ((100, 90), (100, 89.99), True, "max_step_percent"),
    ],
)
def test_windows(per_rev, edge, past, step_applies, key):
    def setting(spindle, feed):
        return 11 * spindle, 0.9 * feed * (spindle / 100 if per_rev else 1), spindle, feed

    case = problem(motion(per_rev=per_rev))
    assert broken(case, setting(*edge), step_applies=step_applies) == []
    assert broken(case, setting(*past), step_applies=step_applies) == [key]


def test_a_step_bounds_the_chip_too():
    assert broken(problem(motion()), (1001, 90, 91, 100)) == []
    assert broken(problem(motion()), (999.9, 90, 90.9, 100)) == ["max_step_percent"]
    assert broken(problem(motion()), (990, 81, 90, 90)) == []
    assert broken(problem(motion()), (989.89, 81, 89.99, 90)) == ["max_step_percent"]


def test_the_chip_is_limited_against_the_programs():
    case = problem(motion(), limits={"chip_percent": (0, 120)})
    assert broken(case, (990, 97.2, 90, 108), step_applies=False) == []
    assert broken(case, (990, 97.209, 90, 108.01), step_applies=False) == [
        "limits.chip_percent.max"
    ]
    assert broken(problem(limits={"chip_percent": (0, 120)}), (900, 170)) == []  # no program


def test_an_overloads_ceiling_and_the_clamp_are_bounds():
    case = problem(motion())
    case.ceiling, case.clamp_rpm = Overrides(105, 80), 1144
    assert broken(case, (1144, 72, 104, 80), step_applies=False) == []
    assert broken(case, (1144, 72.009, 104, 80.01), step_applies=False) == ["measured_load"]
    assert broken(case, (1155, 72, 105, 80), step_applies=False) == ["spindle_clamp_rpm"]


def test_overrides_must_give_the_published_point():
    assert broken(problem(motion()), (1155, 90, 105, 100)) == []
    assert broken(problem(motion(per_rev=True)), (1155, 90, 105, 100))
    assert broken(problem(motion()), (1155, 90))


def test_a_max_is_held_against_the_upper_bound_and_a_min_against_the_lower():
    case, at = problem(limits={"ra_um": (0.3, 1.0)}), (1100, 90)
    assert broken(case, at, ra_um=Prediction(0.5, 0.3, 1.0)) == []
    assert broken(case, at, ra_um=Prediction(0.5, 0.3, math.nextafter(1, 2))) == [
        "limits.ra_um.max"
    ]
    assert broken(case, at, ra_um=Prediction(0.5, math.nextafter(0.3, 0), 1)) == [
        "limits.ra_um.min"
    ]


def test_a_point_far_from_the_experiments_is_refused():
    assert broken(problem(), (1100, 90), extrapolation=1.0) == []
    assert broken(problem(), (1100, 90), extrapolation=1.0001) == ["coverage"]


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_nothing_that_is_not_finite_passes(bad):
    good = [1100, 90, 100, 100]
    for place in range(4):
        assert broken(problem(motion()), [*good[:place], bad, *good[place + 1 :]])
    for name in OUTPUTS:
        assert broken(problem(), good[:2], **{name: Prediction(bad, bad, bad)})
    assert broken(problem(), good[:2], extrapolation=abs(bad))
