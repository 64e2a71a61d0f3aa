"""Tracks of programs whose cuts are known by construction."""

import math

import numpy as np
import pytest
from support.slots import JOB, PART, SIDE_LINES, SIDE_MM, SLOT_LINES, write_mill, write_part

from edgeopt.errors import InputError
from edgeopt.plan.track import Kind
from edgeopt.service.config.loader import load_config
from edgeopt.service.programs.tracks import read_track

LATHE = """
[tools.turn]
type = "turning"
diameter_mm = 50
[machines.lathe]
n_rpm = [50, 4000]
f_mm_min = [1, 3000]
material = "steel"
tools = { "1" = "turn" }
"""


@pytest.fixture
def track_for(tmp_path, stock_device):
    def read(text=PART, job=JOB, extra="", machine="vmc"):
        config = load_config(write_mill(tmp_path, extra=extra))
        return read_track(config, machine, write_part(tmp_path, text, job), stock_device)

    return read


def block_at(track, line, value, axis=0):
    low, high = np.sort([track.start[:, axis], track.end[:, axis]], axis=0)
    piece = np.flatnonzero((track.line == line) & (low <= value) & (value <= high))[0]
    return track.blocks[track.block[piece]]


def kinds(track, line=None):
    places = track.block if line is None else track.block[track.line == line]
    return {track.blocks[place].kind for place in places}


def test_cuts_are_never_lighter_than_the_truth_and_hardly_heavier(track_for):
    track = track_for()
    for lines, width_mm in ((SIDE_LINES, SIDE_MM), (SLOT_LINES, 12)):
        for block in (block_at(track, line, x_mm) for line in lines for x_mm in (10, 30, 50)):
            cut = dict(block.cut)
            assert block[:4] == ("1", Kind.CUT, 3000, 900) and block.is_sure
            assert width_mm <= cut["ae_mm"] <= min(1.1 * width_mm, 12) and 3 <= cut["ap_mm"] < 3.1
    assert kinds(track, 8) == {Kind.AIR} and kinds(track, 6) == {Kind.RAPID}
    assert track.until_s[-1] == pytest.approx((4 * 80 + 2 * 28.6 + 58.6) / 15)
    assert (track.start[2:] == track.end[1:-1]).all() and len(track.block) < 80
    assert track.last_line >= 15 and track.material is None


@pytest.mark.parametrize(
    ("text", "job"), [(PART, None), (PART.replace("M30", "M98 P9000\nM30"), JOB)]
)
def test_a_guessed_stock_or_a_missing_subprogram_raises_nothing(track_for, text, job):
    assert kinds(track_for(text, job)) - {Kind.UNKNOWN} == {Kind.RAPID, Kind.KEEP}


def test_a_tool_that_is_not_the_machines_is_not_advised_on(track_for):
    track = track_for(job=JOB + 'tools = { "1" = "em6" }\nmaterial = "6061"')
    assert kinds(track) == {Kind.RAPID, Kind.UNKNOWN} and track.material == "6061"
    assert not any(block.cut for block in track.blocks)


def test_a_cut_that_an_unknown_tool_may_have_lightened_is_not_sure(track_for):
    before = "T9 M6\nS900 M3\nG0 X-10 Y25 Z-2\nG1 X70 F300\nG0 Z5\nT1 M6"
    track = track_for(PART.replace("T1 M6", before))
    assert kinds(track, 6) == {Kind.UNKNOWN}
    assert not block_at(track, 14, 30).is_sure and block_at(track, 18, 30).is_sure


def test_plunges_drills_taps_and_arcs(track_for):
    track = track_for(
        "G21 G17 G90\nT01 M6\nS3000 M3\nG0 X30 Y20 Z5\nG1 Z-3 F100\nG2 I0 J15 F600\nG0 Z5\n"
        "T3 M6\nS900 M3\nG0 X30 Y70 Z5\nG81 Z-9 R2 F90\nG80\n"
        "T4 M6\nS200 M3\nG0 X30 Y70 Z5\nG84 Z-8 R2 F300\nG80\nM30\n"
    )
    assert block_at(track, 5, -2, axis=2)[:2] == ("1", Kind.KEEP)
    assert kinds(track, 11) == {Kind.RAPID, Kind.KEEP}
    assert Kind.SYNCHRONIZED in kinds(track, 16) <= {Kind.RAPID, Kind.SYNCHRONIZED}
    middles = ((track.start + track.end) / 2)[track.line == 6]
    assert np.hypot(middles[:, 0] - 30, middles[:, 1] - 35) == pytest.approx(15, abs=0.02)


def test_n_words_follow_the_running_order(track_for):
    text = (
        "G21 G90\nN10 T1 M6\nS3000 M3\nG0 X-10 Y20 Z-1\nN20 G1 X0 F900\nX5 (N77)\nM98 P2 L2\n"
        "N9990 G1 X30\nN10 X40\nN30 M30\nO2\nG91 X1\nN500 X1\nG90\nM99\n"
    )
    track = track_for(text, extra='line_numbers = "n"')
    assert track.line[track.visits[:-1]].tolist() == [10, 20, 500, 9990, 10]
    assert track.last_line == 9990
    with pytest.raises(InputError, match="no N words"):
        track_for(extra='line_numbers = "n"')


def test_a_lathe_shows_diameters_and_speeds_up_towards_the_axis(track_for):
    text = (
        "G21 G18 G99\nT0101\nG50 S3000\nG96 S200 M3\nG0 X84 Z-2\nG1 X0 F0.2\nG0 Z2\n"
        "X74\nG1 Z-30\nG0 X90\nM30\n"
    )
    track = track_for(text, "bar = [80, -60, 0]", LATHE, "lathe")
    for diameter_mm in (70, 40, 10):
        block = block_at(track, 6, diameter_mm)
        assert block.per_rev and block.is_surface_speed and block.tool == "1"
        assert block.n_rpm == pytest.approx(min(200_000 / math.pi / diameter_mm, 3000), rel=0.07)
        assert block.f_mm_min / block.n_rpm == pytest.approx(0.2)
    turning = dict(block_at(track, 9, -15, axis=2).cut)
    assert turning == pytest.approx({"ap_mm": 3, "diameter_mm": 74}, rel=0.04)
