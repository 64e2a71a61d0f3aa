"""The first moves of a tool, where they are made at a feed, and what else need not fix S."""

import numpy as np
import pytest
from support import nc
from support.nc import LATHE, MILL, cut_words, cuts, read, rewritten

from edgeopt.gcode.moves import Mark
from edgeopt.gcode.writing import rewrite, unchanged

START = "G21 G90\nT1 M6\nS1000 M3\n"
CUT = "G1 Z-2 F100\nX50\nG0 Z15\n"


def lines_with(program, mark):
    return program.moves["line"][program.moves["marks"] & mark > 0].tolist()


@pytest.mark.parametrize(
    ("blocks", "lines"),
    [
        ("G1 X0 Y0 F5000\nG0 G43 Z15 H1\n" + CUT, [4]),
        ("G0 X0 Y0\nG1 Z2 F300\n" + CUT, [5]),
        ("G1 Z15 F900\nX0 Y0\n" + CUT, [4, 5]),
        ("G1 X0 F900\nY0\nZ15\n" + CUT, [4, 5, 6]),
        ("G0 X0 Y0\nG1 Z-1 F100\nX50\nG0 Z3", [5]),
        ("G0 X0 Y0 Z15\n" + CUT + "G53 G1 Z0 F5000\nX9\nG0 Z15\n" + CUT, [8, 9]),
        ("G0 X0 Y0 Z15\n" + CUT + "G55 G1 X0 Y0 F5000\nG0 Z15\n" + CUT, [8]),
    ],
)
def test_positioning_keeps_its_feed_and_frees_the_speed(blocks, lines):
    text = START + blocks
    program = read(text)
    assert lines_with(program, Mark.POSITIONING) == lines == nc.unknown_lines(program)
    assert not program.notices
    assert rewritten(text, speed=1500) == text.replace("S1000", "S1500")


@pytest.mark.parametrize(
    "blocks",
    [
        "G0 X0 Y0\nG1 Z-30 F100\nG0 Z5",  # a hole
        "G0 X0 Y0\nG1 Z-30 F100\nX50\nG0 Z5",  # a long plunge
        "G1 X90 Y0 F100\nY9\nG0 Z5",  # the depth was set by hand
        "G1 Z-1 F100\nX50 Y0\nZ-2\nX0\nG0 Z5",  # it begins where the tool stands
        "G95 G1 X0 Y0 F0.5\nG0 Z15\nG94\n" + CUT,
        "(EDGEOPT OFF)\nG1 X0 Y0 F5000\n(EDGEOPT ON)\nG0 Z15\n" + CUT,
        "G0 X0 Y0\nZ#5003\nG1 X50 F100\nG0 Z15\n" + CUT,
        "G0 X0 Y0 Z-1\nG43 H2\nG1 X50 F100\nG0 Z15\n" + CUT,
        "G91 G1 X50 F100\nG90 G0 X0 Y0 Z15\n" + CUT,
        "G0 X0 Y0\nG33 Z2 F1\n" + CUT,
    ],
)
def test_a_first_move_that_may_cut_keeps_the_speed(blocks):
    assert not cut_words(read(START + blocks))["is_speed_free"].any()


@pytest.mark.parametrize(
    ("contour", "is_free"), [("F0.1", True), ("F0.1 S900", False), ("G98 F100", False)]
)
def test_the_speed_of_a_finishing_cycle_is_free_if_its_feed_follows(contour, is_free):
    roughing = f"G71 U2 R1\nG71 P1 Q2 F0.3\nN1 G0 X40\nG1 Z-9 {contour}\nN2 X50\n"
    text = LATHE + roughing + "S1200\nG70 P1 Q2\n"
    assert cut_words(read(text))["is_speed_free"][-1] == is_free
    if is_free:
        again = read(rewritten(text, {6: 600}, speed=1500))
        assert cut_words(again)[["speed", "feed"]][[0, -1]].tolist() == [(1500, 0.4), (1500, 0.1)]


@pytest.mark.parametrize(
    "cycle",
    [
        "G71 U2 R1\nG71 P1 Q2 F0.2\nN1 G0 X40\nG1 Z-9 F0.1\nN2 X50",
        "G72 W2 R1\nG72 P1 Q2 F0.2\nN1 G0 Z-5\nG1 X9\nN2 Z2",
        "G70 P1 Q2 F0.2\nM30\nN1 G0 X40\nG1 Z-9\nN2 X50",
        "G74 R1\nG74 Z-9 Q4000 F0.2",
        "G75 R1\nG75 X40 Z0 P2000 Q2000 F0.2",
    ],
)
def test_a_lathe_cycles_own_feed_and_surface_speed_can_change(cycle):
    text = f"{LATHE}G50 S3000\nG96 S100\n{cycle}\n"
    program = read(text)
    edits = unchanged(program)
    edits["f_mm_min"] = program.moves["f_mm_min"] * 1.5 * 1.25
    new = rewrite(program, edits, np.where(program.moves["line"] > 4, 1.5, np.nan))
    assert new.decode() == text.replace("S100\n", "S150\n").replace("F0.2", "F0.25")


@pytest.mark.parametrize(("head", "unknown"), [("O01001", []), ("(HAAS VF2)", []), ("O1001", [7])])
def test_coolant_through_the_spindle_is_known_on_a_haas(head, unknown):
    assert nc.unknown_lines(read(f"{head}\n{MILL}M88\nG1 X1")) == unknown


@pytest.mark.parametrize("change", ["STOP M6\nTOOL CALL 2 Z S900", "TOOL CALL 2 Z S900\nM6"])
def test_a_heidenhains_manual_tool_change_leaves_the_part(change):
    program = read(nc.klartext(f"L X+1\n{change}\nL X+0 Y+0 Z+5 FMAX M3\nL X+1"))
    assert nc.tools_of_cuts(program) == ["1", "2"] and not cuts(program)["frame"].any()
    assert not program.notices and lines_with(program, Mark.TOOL_CHANGE) == [4, 8]
