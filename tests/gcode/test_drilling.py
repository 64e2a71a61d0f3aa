"""The drilling cycles of Siemens and Heidenhain, against those of ISO code and LinuxCNC."""

import random

import numpy as np
import pytest
from support import nc
from support.nc import MILL, SIEMENS, cut_words, cuts, klartext, read, rewritten, unknown_lines

from edgeopt.gcode.moves import Mark
from edgeopt.gcode.writing import rewrite


def definition(number, **given):
    given = {"Q200": 2, "Q201": -9, "Q206": 100, "Q203": 0, "Q204": 5} | given
    lines = [f"  {name}={value} ;WHAT IT IS" for name, value in given.items()]
    return "~\r".join([f"CYCL DEF {number} DRILLING ", *lines])


def tnc(blocks):
    return klartext(blocks).replace("\r", "\n")


def assert_same_moves(text, iso):
    ours, theirs = read(text), read(MILL + iso)
    assert not ours.notices
    ours, theirs = (each.moves[each.moves["length_mm"] > 0] for each in (ours, theirs))
    for name in ("end", "motion", "f_mm_min", "wait_s"):
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-9, err_msg=name)
    kept = Mark.SYNCHRONIZED
    assert (cuts_of(ours)["marks"] & kept).tolist() == (cuts_of(theirs)["marks"] & kept).tolist()


def cuts_of(moves):
    return moves[moves["motion"] > 0]


@nc.needs_rs274
@pytest.mark.parametrize("seed", range(8))
def test_pecks_are_the_same_in_each_dialect(seed, tmp_path):
    dice, clears = random.Random(seed), seed % 2
    top, depth, peck = dice.randint(-9, 4), dice.randint(3, 30), dice.randint(1, 9)
    iso = f"G98 G{73 + 10 * clears} X3 Z{top - depth} R{top} Q{peck}\nY4\nG80\nM2\n"
    siemens = f"MCALL CYCLE83(5,{top},0,,{depth},{top - peck},,0,0,0,1,{clears})\nX3\nY4\nMCALL"
    given = {"Q200": 0, "Q201": -depth, "Q202": peck, "Q203": top, "Q204": 5 - top}
    cycle = definition(203, **given, Q213=0 if clears else 99)
    for text in (SIEMENS + siemens, tnc(f"{cycle}\nL X+3 FMAX M89\nL Y+4 FMAX M99")):
        assert_same_moves(text, iso)
        program = read(text)
        nc.assert_same_cuts(program, nc.rs274_cuts((MILL + iso).encode(), tmp_path))
        new = rewrite(program, nc.random_edits(program, seed), np.full(len(program.moves), np.nan))
        assert read(new.decode()).feed_length_mm == pytest.approx(program.feed_length_mm)


OLD = "CYCL DEF 1.0 PECKING\nCYCL DEF 1.1 SET UP -5\nCYCL DEF 1.2 DEPTH -9\nCYCL DEF 1.3 PECKG -9\n"


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        (SIEMENS + "CYCLE81(5,0,2,-9)", "G81 Z-9 R2"),
        (SIEMENS + "CYCLE82(5,1,1,,10,0.5,0,1,11)", "G82 Z-9 R2 P0.5"),
        (SIEMENS + "CYCLE83(5,2,0,-9,,,5,1,,,1,1,3,3)", "G83 Z-9 R2 I5 J1 K3"),
        (SIEMENS + "CYCLE84(5,0,2,-9,,0,3,8,,0,400,400)", "G84 Z-9 R2 F500"),
        (SIEMENS + "CYCLE840(5,0,2,-9,,0,4,3,1)", "G84 Z-9 R2"),
        (SIEMENS + "CYCLE85(5,0,2,-9,,0,70,70)\nG1 X1", "G85 Z-9 R2 F70\nG1 X1 F100"),
        (SIEMENS + "CYCLE86(5,0,2,-9,,0,3,0,0,0,0)", "G86 Z-9 R2"),
        (SIEMENS + "MCALL CYCLE81(5,0,2,-9)\nHOLES1(1,0,90,2,3,2)", "G81 X1 Y2 Z-9 R2\nY5"),
        (SIEMENS + "MCALL CYCLE81(5,0,2,-9)\nHOLES2(1,0,4,0,0,2)", "G81 X5 Y0 Z-9 R2\nX-3"),
        (SIEMENS + "MCALL CYCLE81(5,0,2,-9)\n" + "X=IC(1)\n" * 9, "G91 G81 X1 Z-11 R-3 L9"),
        (SIEMENS + "TRANS Z-1\nCYCLE81(6,1,2,-8)", "G81 Z-9 R2"),
        (tnc(definition(200, Q211="0,5") + "\nCYCL CALL"), "G82 Z-9 R2 P0.5"),
        (tnc(definition(201, Q206=70, Q208=0) + "\nL FMAX M99"), "G85 Z-9 R2 F70"),
        (tnc(definition(202, Q208=" MAX") + "\nM99"), "G86 Z-9 R2"),
        (tnc(definition(207, Q239=0.5) + "\nCYCL CALL"), "G84 Z-9 R2 F500"),
        (tnc(definition(240, Q343=0) + "\nL X+1 FMAX M99\nL X+2"), "G81 X1 Z-9 R2\nG1 X2"),
        (tnc(OLD + "CYCL DEF 1.4 DWELL 0\nCYCL DEF 1.5 F30\nL M99"), "G81 Z-9 R5 F30"),
    ],
)
def test_cycles(text, iso):
    assert_same_moves(text, iso)


@pytest.mark.parametrize(
    "text",
    [
        SIEMENS + "CYCLE81(5,0,2,8,,0,10,1,12)",  # to a diameter
        SIEMENS + "CYCLE81(5,0,2)",
        SIEMENS + "CYCLE81(-20,0,2,9)",
        SIEMENS + "G18\nCYCLE81(5,0,2,-9)",
        SIEMENS + "CYCLE83(5,0,2,-9,,-0.0001,,0,0,0,1,1)",
        SIEMENS + "/MCALL CYCLE81(5,0,2,-9)\nX1",
        SIEMENS + "MCALL CYCLE81(5,0,2,-9)\n/MCALL\nX1",
        SIEMENS + "MCALL CYCLE81(5,0,2,-9)\nMCALL OWN(1)\nG1 X1",
        tnc(definition(240, Q343=1) + "\nCYCL CALL"),
        tnc(definition(200, Q206="FAUTO") + "\nCYCL CALL"),
        tnc(definition(200) + "\nQ203 = -4\nCYCL CALL"),
        tnc(definition(200) + "\n" + definition(251) + "\nCYCL CALL"),
    ],
)
def test_a_cycle_that_is_not_known_is_left_alone(text):
    program = read(text)
    assert (cuts(program)["marks"] & Mark.UNKNOWN).all() and unknown_lines(program)
    assert program.notices and not cut_words(program)["is_speed_free"].any()


def test_a_siemens_cycle_gets_its_feed_on_a_line_before_it():
    new = rewritten(SIEMENS + "CYCLE81(5,0,2,-9)\nG1 X1\n", {5: 150})
    assert new == SIEMENS + "F150\nCYCLE81(5,0,2,-9)\nG1 X1 F100\n"


def test_a_cycles_own_feed_does_not_disturb_the_feeds_around_it():
    text = SIEMENS + "G1 X1\nCYCLE85(5,0,2,-9,,0,70,90)\nX2\n"
    again = read(rewritten(text, {5: 150, 7: 150}))
    assert cuts(again)["f_mm_min"].tolist() == [150, 70, 90, 150]


PARAMETERS = " Q200=2 ;GAP\n Q201=-9 ;DEPTH\n Q206=+150 ;FEED\n Q203=0 ;TOP"


def drilling(calls, parameters=PARAMETERS, number=200, joint=" ~\n"):
    head, _, tail = klartext(f"L X+1\nCYCL DEF {number} DRILL\n{calls}").partition("DRILL")
    return head + f"DRILL\n{parameters}".replace("\n", joint) + tail


def doubled(text):
    program = read(text)
    feeds = {move["line"]: 2 * move["f_mm_min"] for move in cuts(program) if not move["marks"] & 7}
    return rewritten(text, feeds, speed=2000)


@pytest.mark.parametrize("joint", [" ~\n", " ~\r\n", "\n"])
@pytest.mark.parametrize("calls", ["CYCL CALL", "L X+5 FMAX M99\nL X+9 FMAX M99", "L X+5 FMAX M89"])
def test_the_feed_of_a_heidenhains_cycle_changes_with_its_s(calls, joint):
    text = drilling(calls, joint=joint)
    new = doubled(text)
    assert "S2000" in new and " Q206=+300 ;FEED" in new
    np.testing.assert_allclose(cuts(read(new))["f_mm_min"], 2 * cuts(read(text))["f_mm_min"])


def test_the_holes_of_one_cycle_get_the_lowest_of_their_feeds():
    text = drilling("L X+5 FMAX M99\nL X+9 FMAX M99\nL X+12")
    new = rewritten(text, {11: 400, 12: 250, 13: 500})
    assert cuts(read(new))["f_mm_min"].tolist() == [100, 250, 250, 500]


@pytest.mark.parametrize(
    "text",
    [
        drilling("CYCL CALL\nCYCL CALL PAT FMAX"),
        drilling("CYCL CALL\nCALL PGM MORE"),
        drilling("CYCL CALL\n;EDGEOPT OFF\nCYCL CALL"),
        drilling("CYCL CALL\n/CYCL DEF 251\nCYCL CALL"),
        drilling("CYCL CALL\nL X+Q206 FMAX"),
        drilling("CYCL CALL", PARAMETERS + "\n Q208=90", 201),
        drilling("CYCL CALL", number=206),
        drilling("CYCL CALL", number=251),
    ],
)
def test_a_cycles_feed_stays_if_anything_else_rests_on_it(text):
    new = doubled(text)
    assert " Q206=+150 ;FEED" in new and "S1000" in new
