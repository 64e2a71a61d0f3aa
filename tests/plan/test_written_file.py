"""Fences, the stamp, restarts and the length of lines."""

import re

import numpy as np
import pytest
from support import nc
from support.nc import MILL, SIEMENS, cuts, klartext, read, rewritten

from edgeopt.gcode.moves import Mark

HALVES = [(0.5, 200), (1, 300)]
ALL_FASTER = dict.fromkeys(range(99), 300)


def fenced(text):
    return (cuts(read(text))["marks"] & Mark.FENCED > 0).tolist()


def test_a_fence_keeps_its_lines_and_their_feed():
    inside = "(edgeopt off: thin wall)\n" + "X2\nX3\n" * 5 + "N9 X4 ;EdgeOpt On\n"
    text = f"{MILL}G1 X1\n{inside}X5\n"
    assert fenced(text) == [False, *[True] * 11, False] and nc.unknown_lines(read(text)) == []
    assert cuts(read(text))["marks"][1] == Mark.FENCED | Mark.KEEP_FEED | Mark.KEEP_WHOLE
    new = rewritten(text, ALL_FASTER, speed=2000)
    assert new == f"{MILL}G1 X1 F300\nF100\n{inside}X5 F300\n"


def test_an_s_word_in_a_fence_stays_for_the_moves_after_it():
    text = MILL + "G1 X1\n(EDGEOPT OFF)\nS1500\n(EDGEOPT ON)\nX2"
    assert rewritten(text, speed=2000) == text.replace("S1000", "S2000")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MILL + "G1 X1\n(EDGEOPT OFF)\nX2\nX3", [False, True, True]),
        (MILL + "(EDGEOPT ON)\nG1 X1", [False]),
        (SIEMENS + "; EDGEOPT OFF\nG1 X1\n; EDGEOPT ON\nX2", [True, False]),
        (klartext(";EDGEOPT OFF\nL X+1\n* - EDGEOPT ON\nL X+2"), [True, False]),
        (
            f"O1\n{MILL}(EDGEOPT OFF)\nM98 P2\nX3\n(EDGEOPT ON)\nX4\nM30\n"
            "O2\n(EDGEOPT OFF)\nG1 X1\n(EDGEOPT ON)\nX2\nM99",
            [True, True, True, False],
        ),
        (
            f"(EDGEOPT OFF)\no1 sub\nG1 X1\no1 endsub\n(EDGEOPT ON)\n{MILL}o1 call\nX2",
            [True, False],
        ),
    ],
)
def test_how_far_a_fence_reaches(text, expected):
    assert fenced(text) == expected


@pytest.mark.parametrize(
    ("head", "stamp", "rest"),
    [
        ("", "(EDGEOPT 1.0)\n", MILL),
        ("%\nO12 (NAME)\n", "(EDGEOPT 1.0)\n", "(T1 D=6)\n" + MILL),
        ("\xef\xbb\xbf", "(EDGEOPT 1.0)\r\n", MILL.replace("\n", "\r\n")),
        ("", ";EDGEOPT 1.0\n", "; by hand\n" + MILL),
        ("", "(EDGEOPT 1.0)\n", MILL.replace("\n", ";\n")),
        ("%\n", "(EDGEOPT 1.0)\n", "o1 sub\no1 endsub\n" + MILL),
        ("%_N_A_MPF\n;$PATH=/_N_MPF_DIR\n", ";EDGEOPT 1.0\n", SIEMENS),
    ],
)
def test_where_the_stamp_goes(head, stamp, rest):
    new = rewritten(head + rest, stamp=["1.0"])
    assert new == head + stamp + rest
    assert read(new).is_stamped and not read(head + rest).is_stamped
    assert rewritten(new, stamp=["2.0"]) == new


def test_a_heidenhains_stamp_is_a_numbered_block():
    new = rewritten(klartext("L X+1"), stamp=["1.0"])
    assert new.startswith("0 BEGIN PGM A MM\n1 ;EDGEOPT 1.0\n2 TOOL CALL 1")


@nc.needs_rs274
def test_a_stamp_is_only_a_comment_whatever_the_user_wrote(tmp_path):
    stamp = ["off", "on-site", "T1 D=6 HSS end mill", "Stähl (50%)\nG0 Z-9; M6 T2", "x" * 200, "~"]
    text = MILL + "G1 X1\nM2\n"
    new = rewritten(text, {5: 200}, stamp=stamp)
    comments = new.partition("G21")[0].splitlines()
    assert all(re.fullmatch(r"\(EDGEOPT [A-Z0-9 .,+=/-]{1,62}\)", line) for line in comments)
    assert "(EDGEOPT STAHL 50 G0 Z-9 M6 T2)" in comments and "".join(comments).count("X") == 200
    assert fenced(new) == [False] and read(new).tools == read(text).tools
    assert nc.rs274_cuts(new.encode(), tmp_path)[:, :4].tolist() == [[1, 0, 5, 200]]


@pytest.mark.parametrize(
    ("blocks", "feeds", "expected"),
    [
        ("N5 G90 G1 X10", {5: HALVES}, "N5 G90 G1 X5 F200\nG90 G1 X10 F300"),
        ("G1 X1\nN6 X2\nX3", ALL_FASTER, "G1 X1 F300\nN6 X2 F300\nX3"),
        ("G1 X1\nN6\nG0 X2\nG1 X3", ALL_FASTER, "G1 X1 F300\nN6\nG0 X2\nG1 X3 F300"),
        ("G1 X1\nN6 X2\nX3", {7: 300}, "G1 X1 F100\nN6 X2 F100\nX3 F300"),
        ("G1 X1\nN6 /X1\nX2", {5: 300}, "G1 X1 F300\nF100\nN6 /X1\nX2 F100"),
        ("G1 X1\nN6 X2", {}, "G1 X1\nN6 X2"),
        ("G1 X1\nN6 G84 Z-5 R1", {5: 300}, "G1 X1 F300\nF100\nN6 G84 Z-5 R1"),
        (
            "G1 X1\nT2 M6\nG0 X0 Y0 Z5 M3\nG1 X1",
            ALL_FASTER,
            "G1 X1 F300\nT2 M6\nG0 X0 Y0 Z5 M3\nG1 X1 F300",
        ),
        (
            "G61\nG1 X10\nG64\nX20",
            {6: HALVES, 8: HALVES},
            "G61\nG1 X10 F200\nG64\nX15 F200\nX20 F300",
        ),
        ("G61.1\nG1 X10", {6: HALVES}, "G61.1\nG1 X10 F200"),
        ("G9 G1 X10", {5: HALVES}, "G9 G1 X10 F200"),
    ],
)
def test_restarts_and_exact_stop(blocks, feeds, expected):
    assert rewritten(MILL + blocks, feeds) == MILL + expected


def test_a_siemens_label_and_g60():
    new = rewritten(SIEMENS + "G64\nN5 SIDE: G1 X10\nG60\nX20", {6: HALVES, 8: HALVES})
    assert new == SIEMENS + "G64\nN5 SIDE: G1 X5 F200\nG1 X10 F300\nG60\nX20 F200"
    assert rewritten(SIEMENS + "G1 X10", {5: HALVES}) == SIEMENS + "G1 X10 F200"  # G60 at the start


@nc.needs_rs274
def test_linuxcnc_runs_at_the_same_feeds_from_any_n_word(tmp_path):
    text = MILL + "".join(f"N{n} G1 X{n} Y{n % 3} Z0\nY9\n" for n in range(1, 12)) + "M2\n"
    new = rewritten(text, {5: 200, 6: 200, 7: 200, 11: HALVES, 12: 300, 13: 300})
    whole = nc.rs274_cuts(new.encode(), tmp_path)
    for word in re.finditer("N", new):
        restart = MILL.replace("F100", "F9999") + new[word.start() :]
        rest = nc.rs274_cuts(restart.encode(), tmp_path)
        np.testing.assert_array_equal(rest[:, [0, 1, 3]], whole[-len(rest) :, [0, 1, 3]])


@nc.needs_rs274
@pytest.mark.parametrize("length", range(238, 253))
@pytest.mark.parametrize("code", ["G1 X10", "N5 G94 G1 X10 F100", "G91 G1 X10", "S900 G1 X10"])
def test_no_line_grows_too_long_for_linuxcnc(code, length, tmp_path):
    line = f"{code} (".ljust(length - 1, "A") + ")"
    new = rewritten(f"{MILL}{line}\nM2\n", {5: [(0.3, 2000), (1, 3000)]}, speed=12000)
    assert nc.rs274_cuts(new.encode(), tmp_path)[:, :4].tolist() == [[10, 0, 5, 2000]]


def test_no_line_grows_too_long_for_grbl():
    line = "G1 X10." + "0" * 70
    assert rewritten(f"{MILL}N5 {line}", {5: HALVES}) == f"{MILL}N5 F200\n{line}"
    remark = f"({'A' * 90})"
    assert rewritten(f"{MILL}G1 X1 {remark}", {5: 200}) == f"{MILL}G1 X1 F200 {remark}"
