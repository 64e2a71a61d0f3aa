"""Turning: diameters, surface speed and the cycles."""

import math

import pytest
from support.nc import LATHE, cuts, read, rewritten, unknown_lines, warnings

from edgeopt.gcode.moves import Mark

ROUGHING = "G71 U2 R0.5\nG71 P1 Q2 U0.4 W0.1 F0.2\nN1 G0 X36\nG1 Z-10 F0.1\nN2 X50 Z-17\n"


def ends(program):
    return cuts(program)["end"][:, [0, 2]].round(4).tolist()


def test_x_is_a_diameter_and_f_is_per_revolution():
    program = read(LATHE + "G1 X40 F0.2\nU-2 W-3\nG98 W-1 F50")
    assert program.is_lathe and program.tools[0].number == "1"
    assert ends(program) == [[20, 2], [19, -1], [19, -2]]
    assert cuts(program)["f_mm_min"].tolist() == [200, 200, 50]


def test_linuxcnc_begins_with_radii_and_feeds_per_minute():
    program = read("G21 G18 G90 G8\nS500 M3\nG0 X10 Z0\nG1 X8 F50\nG7 X8\nG95 Z-1 F0.2")
    assert ends(program) == [[8, 0], [4, 0], [4, -1]]
    assert cuts(program)["f_mm_min"].tolist() == [50, 50, 100]


def test_surface_speed_and_its_clamp():
    text = LATHE + "G50 S2000\nG96 S100\nG1 Z0 F0.2\nG0 X10\nG1 Z-1\nG97 S300\n"
    program = read(text)
    assert cuts(program)["n_rpm"] == pytest.approx([100_000 / (math.pi * 50), 2000])
    new = rewritten(text, {7: 0.3 * 150_000 / (math.pi * 50)}, speed=1.5)
    assert new.endswith("G50 S2000\nG96 S150\nG1 Z0 F0.3\nG0 X10\nG1 Z-1 F0.2\nG97 S300\n")
    assert cuts(read(new))["n_rpm"] == pytest.approx([150_000 / (math.pi * 50), 2000])
    feet = read(LATHE.replace("G21", "G20").replace("X50", "X2") + "G96 S300\nG1 Z0 F0.01")
    assert cuts(feet)["n_rpm"] == pytest.approx([300 * 12 / (math.pi * 2)])
    assert (6, "no_clamp") in warnings(feet)


def test_roughing_and_finishing():
    program = read(LATHE + ROUGHING + "G70 P1 Q2")
    passes = [[23, -14.7], [21, -12.7], [19, -10.7], [18.2, -9.9], [25.2, -16.9]]
    assert ends(program) == [*passes, [18, -10], [25, -17]]
    assert cuts(program)["line"].tolist() == [6] * 5 + [10] * 2
    assert cuts(program)["f_mm_min"].tolist() == [200] * 5 + [100] * 2
    assert program.moves["end"][-1].tolist() == [25, 0, 2]


def test_roughing_takes_one_feed_and_its_contour_stays():
    text = LATHE + ROUGHING + "G70 P1 Q2\n"
    assert rewritten(text, {6: 250}) == text.replace("F0.2", "F0.25").replace("G70", "F0.2\nG70")


@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        (
            "G72 W3 R1\nG72 P1 Q2 F0.2\nN1 G0 Z-5\nG1 X30\nN2 X20 Z0",
            [[11, -1], [14, -4], [15, -5], [10, 0]],
        ),
        (
            "G0 X20\nG71 P1 Q2 D3 F0.2\nN1 G0 X30\nG1 Z-8\nN2 X20",
            [[13, -8], [15, -8], [10, -8]],
        ),
        ("G90 X46 Z-10 F0.2\nX42", [[23, -10], [25, -10], [21, -10], [25, -10]]),
        ("G94 X10 Z0 F0.2", [[5, 0], [5, 2]]),
        ("G75 R0.5\nG75 X44 Z0 P2000 Q2000 F0.1", [[23, 2], [22, 2], [23, 0], [22, 0]]),
        ("G1 Z-10 C1 F0.1\nX60 R2\nZ-20", [[25, -9], [26, -10], [28, -10], [30, -12], [30, -20]]),
        ("G1 X54 A-45 F0.1", [[27, 0]]),
    ],
)
def test_cycles_and_corners(blocks, expected):
    program = read(LATHE + blocks)
    assert ends(program) == expected and unknown_lines(program) == []


@pytest.mark.parametrize(
    "blocks",
    [
        "G71 U2 R1\nG71 P1 Q2 F0.2\nN1 G0 X40\nG1 Z-5\nX30 Z-9\nN2 X50",
        "G73 U2 W1 R3\nG73 P1 Q2 F0.2\nN1 G0 X40\nN2 G1 Z-5",
        "G71 U2 R1\nG71 P8 Q9 F0.2",
        "G76 P010060 Q50 R0.02\nG76 X46 Z-10 P900 F1.5",
    ],
)
def test_other_cycles_are_left_alone_and_end_where_they_began(blocks):
    program = read(f"{LATHE}{blocks}\nG1 Z1 F0.1")
    assert unknown_lines(program) == [6] and ends(program)[-1] == [25, 1]
    assert not program.words["is_speed_free"].any()


@pytest.mark.parametrize("thread", ["G32 Z-10 F1.5", "G92 X49 Z-10 F1.5"])
def test_threads_are_synchronized(thread):
    assert all(cuts(read(LATHE + thread))["marks"] & Mark.SYNCHRONIZED)


def test_a_split_keeps_diameters_and_increments():
    new = rewritten(LATHE + "G1 X40 W-10 F0.2\n", {5: [(0.5, 100), (1, 300)]})
    assert new == LATHE + "G1 X45 W-5 F0.1\nG1 X40 W-5 F0.3\n"
