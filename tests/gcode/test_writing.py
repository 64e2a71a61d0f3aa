"""New F and S words and split moves, with every other byte as it was."""

import numpy as np
import pytest
from support.nc import MILL, read, rewritten

from edgeopt.errors import InputError
from edgeopt.gcode.writing import rewrite, text, unchanged

HALVES = [(0.5, 200), (1, 300)]


@pytest.mark.parametrize(
    ("blocks", "feeds", "expected"),
    [
        ("G1 X1 (F9)\nX2\nX3", {5: 200.9, 6: 200}, "G1 X1 F200 (F9)\nX2\nX3 F100"),
        ("G1 F 50 X1 ; slow\nX2 F50", {5: 70}, "G1 F 70 X1 ; slow\nX2 F50"),
        ("G1 X1 F333.33", {5: 333.34}, "G1 X1 F333.33"),
        ("N7 G01 X10 Y0 (a)", {5: HALVES}, "N7 G01 X5 F200\nG01 X10 Y0 F300 (a)"),
        (
            "G91\nG1 X1 Y-1",
            {6: [(1 / 3, 9), (1, 8)]},
            "G91\nG1 X0.333 Y-0.333 F9\nG1 X0.667 Y-0.667 F8",
        ),
        ("G1 X10 M5", {5: HALVES}, "G1 X10 M5 F200"),
        ("G2 X10 I5", {5: HALVES}, "G2 X10 I5 F200"),
        ("G1 X10", {5: [(0.001, 50), (1, 300)]}, "G1 X10 F50"),
        ("G1 X1\nX#1", {5: 200}, "G1 X1 F200\nF100\nX#1"),
        ("G1 X1\n/X2 F50\nG0 X0\nG1 X3", {5: 200}, "G1 X1 F200\nF100\n/X2 F50\nG0 X0\nG1 X3"),
        ("G1 X1\nG84 Z-5 R1", {5: 200}, "G1 X1 F200\nF100\nG84 Z-5 R1"),
        ("G1 X1\nG65 P9 F5", {5: 200}, "G1 X1 F200\nF100\nG65 P9 F5"),
        ("G1 X1\nM99", {5: 200}, "G1 X1 F200\nF100\nM99"),
        ("G81 X1 Z-5 R1\nX2", {5: 80}, "G81 X1 Z-5 R1 F80\nX2 F100"),
    ],
)
def test_feeds(blocks, feeds, expected):
    assert rewritten(MILL + blocks, feeds) == MILL + expected


def test_the_files_own_style():
    head = "g20\r\nt1m6\r\ns900m3\r\ng0x0.y0.z.5\r\n"
    new = rewritten(head + "  g1x1.y2.f10.(\xd8)\r\n", {5: [(0.5, 508), (1, 320)]}, speed=1234.9)
    blocks = "  g1x.5y1.f20.\r\n  g1x1.y2.f12.5(\xd8)\r\n"
    assert new == head.replace("s900", "s1234") + blocks


def test_a_feed_per_revolution_is_for_the_new_speed():
    new = rewritten(MILL + "G95 G1 X1 F0.1\nX2", {5: 500}, speed=2000)
    assert new == MILL.replace("S1000", "S2000") + "G95 G1 X1 F0.25\nX2 F0.1"


@pytest.mark.parametrize(
    ("blocks", "feed", "speeds", "cause"),
    [
        ("G84 Z-5 R1", np.nan, 2000, "line 3: this S word cannot be changed"),
        ("G1 X1\nX2", np.nan, [2000, 2000, 3000], "line 3: .* different speeds"),
        ("G1 X1", np.nan, 0.5, "line 3: no S word"),
        ("G84 Z-5 R1", 50, np.nan, "line 5: this feed cannot be changed"),
        ("G1 X1", 0.4, np.nan, "line 5: no F word"),
        ("G1 X1", np.inf, np.nan, "line 5: no F word"),
    ],
)
def test_what_cannot_be_written_is_refused(blocks, feed, speeds, cause):
    program = read(MILL + blocks)
    edits = unchanged(program)
    edits["f_mm_min"] = feed
    with pytest.raises(InputError, match=cause):
        rewrite(program, edits, np.broadcast_to(speeds, len(edits)))


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        (b"X5 ", b"X5 Y0.01 ", "line 5: the new path differs"),
        (b"X5 ", b"", "has 2 moves, not 3"),
        (b"F300", b"F301", "line 5: the new feed"),
        (b"S1000", b"S1001", "line 5: the new speed"),
    ],
)
def test_the_second_reading_catches_a_fault_of_the_writer(monkeypatch, right, wrong, cause):
    result = text.Text.result
    monkeypatch.setattr(text.Text, "result", lambda self: result(self).replace(right, wrong))
    with pytest.raises(InputError, match=cause):
        rewritten(MILL + "G1 X10", {5: HALVES})
