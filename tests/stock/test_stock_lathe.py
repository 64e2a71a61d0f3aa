"""A lathe's profile against the volumes of rings and cones."""

from math import pi

import numpy as np
import pytest
from numpy.lib.recfunctions import structured_to_unstructured
from support.stock_oracles import joined, mill, path

from edgeopt.cutting.tools import Tool
from edgeopt.stock import bar, box, on_lathe, proposed, simulate

TURNING, BORING, BLADE, DRILL = range(4)
TOOLS = [
    Tool("turning", "turning", 50, 1, 6, 30),
    Tool("boring", "turning", 50, 1, 6, 30),
    Tool("blade", "parting", 50, 1, 3, 30, width_mm=3),
    mill(20, "drill", point_angle_deg=90),
]
BAR = bar(50, -60, 0, on_lathe=True)
TUBE = bar(50, -60, 0, on_lathe=True, bore_mm=20)


def moves(tool, *points, step_mm=np.inf, is_probe=False):
    return path([(radius, 0, z) for radius, z in points], step_mm, tool, is_probe)


def cut(*paths, stock=BAR):
    return simulate(stock, joined(*paths), TOOLS)[0][-len(paths[-1].tool) :]


@pytest.mark.parametrize("step_mm", [np.inf, 0.1])
@pytest.mark.parametrize("side", [1, -1])
def test_turning_in_front_of_the_spindle_or_behind_it(step_mm, side):
    found = cut(moves(TURNING, (23 * side, 0), (23 * side, -40), step_mm=step_mm))
    assert found["volume_mm3"].sum() == pytest.approx(pi * (25**2 - 23**2) * 40, rel=1e-3)
    assert found["ap_mm"] == pytest.approx(2) and found["diameter_mm"] == pytest.approx(50)
    assert not found["is_too_deep"].any()


def test_a_taper_is_measured_across_its_feed():
    found = cut(moves(TURNING, (21, 0), (25, -30), step_mm=1))
    cone_mm3 = pi * 30 * (21**2 + 21 * 25 + 25**2) / 3
    assert found["volume_mm3"].sum() == pytest.approx(pi * 25**2 * 30 - cone_mm3, rel=1e-3)
    assert found["ap_mm"][0] == pytest.approx(4 * 30 / np.hypot(4, 30), abs=0.01)


def test_facing_past_the_centre():
    found = cut(moves(TURNING, (28, -1.5), (-1, -1.5), step_mm=1))
    assert found["volume_mm3"].sum() == pytest.approx(pi * 25**2 * 1.5, rel=1e-3)
    assert found["ap_mm"][3:28] == pytest.approx(1.5, abs=0.01)
    assert found["diameter_mm"][3:28] == pytest.approx(np.arange(50, 0, -2))
    assert found["is_clear"].tolist()[:3] == [True, False, False]


def test_a_recess_keeps_what_lies_behind_the_tool():
    segments = moves(TURNING, (26, -20), (23, -24), (23, -40), (26, -40), step_mm=1)
    _, after = simulate(BAR, segments, TOOLS)
    assert after.has_material_at(np.full(3, 24.5), np.array([-15, -30, -41])).tolist() == [1, 0, 1]


def test_drilling_and_then_boring():
    drilling = moves(DRILL, (0, 2), (0, -40))
    [drilled] = cut(drilling)
    assert drilled["volume_mm3"] == pytest.approx(pi * 100 * (30 + 10 / 3), rel=1e-3)
    assert drilled["is_end_cutting"] and drilled["diameter_mm"] == 20
    passes = [moves(BORING, (r - 1.5, 2), (r, 2), (r, -25), step_mm=2) for r in (12, 14)]
    found = cut(drilling, *passes)
    assert found["volume_mm3"].sum() == pytest.approx(pi * (14**2 - 12**2) * 25, rel=1e-3)
    assert found["ap_mm"][-12:] == pytest.approx(2) and found["diameter_mm"].max() == 28


def test_a_tube_is_turned_from_outside_and_bored_from_inside():
    outside = [moves(TURNING, (r, 1), (r, -20)) for r in (21, 17, 13)]
    assert cut(*outside, stock=TUBE)["ap_mm"] == pytest.approx(4)
    assert cut(*outside, moves(BORING, (10.5, 1), (10.5, -15)), stock=TUBE)["ap_mm"] == 0.5


def test_grooving_and_parting():
    groove = moves(BLADE, (26, -20), (20, -20), step_mm=0.5)
    wider = cut(groove, moves(BLADE, (26, -22), (20, -22)))
    assert cut(groove)["ap_mm"][2:] == pytest.approx(3, abs=0.01)
    assert wider["ap_mm"] == pytest.approx(2, abs=0.01)
    [parted] = cut(moves(BLADE, (26, -50), (0, -50)), stock=TUBE)
    assert parted["volume_mm3"] == pytest.approx(pi * (25**2 - 10**2) * 3, rel=1e-3)
    assert not parted["is_too_deep"]


def test_a_face_groove_is_not_known_and_stays_as_material():
    groove = moves(BLADE, (12, 0), (14, -4), (17, -4), step_mm=0.5)
    assert not structured_to_unstructured(cut(groove)).any()
    assert cut(groove, moves(TURNING, (23, 1), (23, -3)))["ap_mm"] == 2
    rapid = moves(BLADE, (17, -4), (17, 1), is_probe=True)
    assert cut(rapid)["is_in_stock"] and not cut(groove, rapid)["is_in_stock"]


def test_warnings_spare_a_wall_that_was_cut_and_a_shoulders_allowance():
    roughing = [moves(TURNING, (r, 1), (r, -29.8), (r + 0.5, -29.3)) for r in (21, 17, 13.2)]
    back = moves(TURNING, (13.7, -29.3), (13.7, 1), is_probe=True)
    assert not cut(*roughing, back)["is_in_stock"].any()
    finish = moves(TURNING, (13, 1), (13, -30), (26, -30), step_mm=1)
    assert not cut(*roughing, finish)["is_too_deep"].any()
    assert cut(*roughing, moves(TURNING, (13, 1), (13, -9), is_probe=True))["is_in_stock"].all()
    assert cut(moves(TURNING, (15, 0), (15, -9), step_mm=0.1))["is_too_deep"].all()


def test_a_driven_tool_cuts_nothing_and_is_not_clear():
    assert not structured_to_unstructured(cut(moves(DRILL, (15, 30), (15, -5)))).any()


def test_a_box_or_a_guess_becomes_a_bar():
    segments = moves(TURNING, (26, 2), (23, 2), (23, -40))
    assert cut(segments, stock=on_lathe(box(0, -1, -60, 25, 1, 0)))["ap_mm"][1] == 2
    guess = proposed(segments, TOOLS)
    assert guess.is_guess and cut(segments, stock=guess)["ap_mm"][1] == 3
