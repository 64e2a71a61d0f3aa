"""The simulated mill judges looking ahead, so it is held to geometry and to sums by hand."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeopt.cli.demo.setup import pocket_program
from edgeopt.gcode.reading import read_program
from edgeopt.sim.controller import Controller
from edgeopt.sim.gcode import read_moves
from edgeopt.sim.mill import IDLE_KW, Mill
from edgeopt.sim.pocket import PocketMill
from edgeopt.sim.toolpath import ACCELERATION_MM_S2, Toolpath
from edgeopt.sim.workpiece import EndMill, Metal

METAL, FZ_MM = Metal(2000, 600, 30, 0), 0.1


def straight(ae_mm):
    """Two straight teeth, 3 mm deep, along the front of a block."""
    text = f"T1 S6000\nG0 X-20 Y{ae_mm - 6} Z5\nZ-3\nG1 X80 F1200"
    return Toolpath(text, (0, 0, -20, 60, 40, 0), {1: EndMill(12, 2, 0)}, METAL)


def test_it_reads_the_pocket_as_the_optimiser_does():
    ours = sum(m.length_mm for m in read_moves(pocket_program().read_text()) if m.f_mm_min)
    theirs = read_program(pocket_program().read_bytes()).moves
    assert ours == pytest.approx(theirs["length_mm"][theirs["f_mm_min"] > 0].sum(), rel=1e-6)


@settings(max_examples=40, derandomize=True)
@given(st.floats(1, 50), st.floats(0.1, 6.2), st.sampled_from([2, 3]), st.sampled_from([20, 21]))
def test_an_arc_is_as_long_as_its_angle_says(radius, angle, code, units):
    x, y = radius * math.cos(angle), radius * math.sin(angle) * (1 if code == 3 else -1)
    text = f"G{units} G0 X{radius:.6f} Y0 Z0 (X9)\ng{code} x{x:.6f} y{y:.6f} i{-radius:.6f} F10"
    scale = 25.4 if units == 20 else 1
    assert read_moves(text)[-1].length_mm == pytest.approx(scale * radius * angle, rel=1e-4)


@pytest.mark.parametrize("ae_mm", [1.5, 3, 6, 12])
def test_width_power_and_peak_force_are_those_of_the_geometry(ae_mm):
    path = straight(ae_mm)
    step, arc_rad = int(abs(path.end[:, 0] - 30).argmin()), math.acos(1 - ae_mm / 6)
    assert (path.ap_mm[step], path.ae_mm[step]) == pytest.approx((3, ae_mm), rel=0.05)
    work_nmm = 2000 * 3 * ae_mm * FZ_MM + 30 * 3 * 6 * arc_rad
    assert path.power_kw(step, FZ_MM, 6000) == pytest.approx(work_nmm * 200 / 1e6, rel=0.05)
    chip_mm = FZ_MM * math.sin(min(arc_rad, math.pi / 2))
    peak_n = 3 * math.hypot(2000 * chip_mm + 30, 600 * chip_mm)
    # A straight tooth's force peaks sharply, between two of the angles that are sampled.
    assert path.peak_force_n(FZ_MM)[step] == pytest.approx(peak_n, rel=0.15 if ae_mm < 6 else 0.04)


def test_an_override_sets_the_time_and_the_load_and_the_axes_take_time_to_follow():
    mill, powers_kw = Mill(path := straight(6), "part.nc", seed=0, hardness=1.2), []
    mill.feed_percent = 200
    while not mill.parts:
        mill.advance(0.05)
        if 25 < path.end[mill.step, 0] < 50:
            powers_kw.append(mill.telemetry()["power_kw"])
    assert mill.seconds[path.line == 4].sum() == pytest.approx(100 / 40, rel=0.02)
    expected_kw = 1.2 * (2000 * 3 * 6 * 0.2 + 30 * 3 * 3 * math.pi) * 200 / 1e6 + IDLE_KW
    assert np.mean(powers_kw) == pytest.approx(expected_kw, rel=0.03)
    gains = (
        np.diff(path.speeds_mm_s() ** 2) / 2 / np.maximum(path.length_mm[1:], path.length_mm[:-1])
    )
    assert abs(gains).max() == pytest.approx(ACCELERATION_MM_S2, rel=0.05)


@pytest.mark.parametrize(
    ("feed_percent", "hardness", "harms"),
    [
        (100, 1, (False, False, False)),
        (200, 1, (True, False, False)),
        (100, 2, (True, True, False)),
        (200, 3, (True, False, True)),
    ],
)
def test_the_pocket_mill_counts_overload_chatter_and_breakage(feed_percent, hardness, harms):
    controller = Controller(mill := PocketMill(pocket_program().read_text(), 0, hardness))
    mill.turn(120 if harms[1] else 100, feed_percent, 0)  # 120 % is out of a lobe
    for clock_s in (0, 15):
        controller.advance(0, clock_s)
    tally = mill.tally
    assert (
        tuple(map(bool, (tally.limit_violations, tally.chatter_minutes, tally.tools_broken)))
        == harms
    )
    if not tally.tools_broken:
        assert tally.time_saved_percent == pytest.approx(100 - 1e4 / feed_percent, abs=2)
