"""Lines before and after, the words for a program's warnings, and the report's legend."""

import re
import tracemalloc

import numpy as np
import pytest
from matplotlib.figure import Figure
from support.nc import MILL, random_edits
from support.optimising import END, EXACT, SHOP, START, optimised

from edgeopt.cli.programs.report import toolpath
from edgeopt.errors import InputError
from edgeopt.gcode.reading import read_program
from edgeopt.gcode.reading.source import Source
from edgeopt.gcode.writing import Written, rewrite_by_line
from edgeopt.stock import StockDevice
from edgeopt.web.drawing.toolpath import draw_toolpath
from edgeopt.web.views.units import INCH
from edgeopt.web.workbench.lines import Comparison
from edgeopt.web.workbench.program_wording import about_a_program


def compared(folder, program):
    speeds = np.full(len(program.moves), np.nan)
    written = rewrite_by_line(program, random_edits(program, 1), speeds, ["a", "stamp"])
    comparison = Comparison(folder / "before", folder / "after")
    comparison.before.write_bytes(program.source.data)
    comparison.after.write_bytes(written.data)
    comparison.prepare(program.source, written)
    return comparison


def assert_rows_make_up_both_files(comparison):
    def lines_in(path):
        text = path.read_bytes().replace(b"\r\r\n", b"\n").removeprefix(b"\xef\xbb\xbf")
        return [line.decode("latin-1").rstrip() for line in text.splitlines()]

    def bare(line):
        return re.sub(r"^\d+|[FN][\d.]+|\s", "", line)

    old, new = lines_in(comparison.before), lines_in(comparison.after)
    asked = (comparison.around(line) for line in [*range(1, len(old), 17), len(old)])
    rows = [*{row["line"]: row for each in asked for row in each["rows"]}.values()]
    assert [row["before"] for row in rows] == old
    assert [line for row in rows for line in row["after"]] == new and len(new) > len(old) + 2
    for row in rows:
        assert new[row["new_line"] - 1] == row["after"][0]
        assert bare(row["after"][-1]) == bare(row["before"])
    for line in (0, len(old) + 1):
        with pytest.raises(InputError, match=f"lines 1 to {len(old):,}"):
            comparison.around(line)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(("first", "last"), [("", "M30\n"), ("\xef\xbb\xbf", "M30")])
def test_each_line_stands_beside_what_was_written_for_it(tmp_path, ending, first, last):
    blocks = "".join(f"N{at} G1 X{at % 2 * 50} Y{at}\n\n(\xd8{at})\n" for at in range(1, 30))
    text = f"{first}{MILL}{blocks}{last}".replace("\n", ending)
    assert_rows_make_up_both_files(compared(tmp_path, read_program(text.encode("latin-1"))))


@pytest.mark.parametrize("name", ["contour_heidenhain.klartext", "fusion_grbl_face.nc"])
def test_so_does_each_of_a_real_program(tmp_path, data, name):
    program = read_program((data / "programs" / name).read_bytes())
    assert_rows_make_up_both_files(compared(tmp_path, program))


def test_lines_of_a_60_mb_program_are_few_and_short_and_take_no_memory(tmp_path):
    data = (b"X1" * 4500 + b"\n") * 6700 + b"G1 X50\nY50\n"
    comparison = Comparison(tmp_path / "before", tmp_path / "after")
    for path in comparison:
        path.write_bytes(data)
    comparison.prepare(Source(data, "iso"), Written(data, []))
    assert comparison.before.stat().st_size > 60e6
    tracemalloc.start()
    *_, long, _, last = rows = comparison.around(6702)["rows"]
    most_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert last["before"] == "Y50" and long["after"] == ["X1" * 150 + "…"]
    assert len(rows) == 9 and most_bytes < 1e6


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        (
            "the feed is lowered by up to 9 %, to keep limits.peak_force_n.max of [tools.em10]",
            "The feed is lowered by up to 9 %, to keep the limit on peak force of tool em10",
        ),
        (
            "this cut breaks n_rpm of [machines.vmc]",
            "This cut breaks the range of speeds of machine vmc",
        ),
        (
            "deeper: flute_length_mm of em10 is assumed to be 25.4 (2 lines, to line 9)",
            "Deeper: the flute length of em10 is assumed to be 1 in (2 lines, to line 9)",
        ),
        (
            "power_kw of [tools.a] is taken as 80 % of its model's",
            "The power of tool a is taken as 80 % of its model's",
        ),
        (
            "plunges (line 4; see --stock-alone), and (line 5; see --spindle)",
            "Plunges (line 4; see “No clamp or other part”), and (line 5; see “Spindle”)",
        ),
        (
            "A bar's diameter, 25.4 mm, must exceed its bore, 50.8 mm.",
            "A bar's diameter, 1 in, must exceed its bore, 2 in.",
        ),
    ],
)
def test_a_warning_is_in_inches_and_names_no_key_or_option(said, shown):
    assert about_a_program(said, INCH) == shown


def test_the_reports_legend_reaches_the_fastest_feed(tmp_path, device, choice, monkeypatch):
    text = START + "G1 X130 F3048\nZ5\nX-30 Y40\nZ-5\nX130\n" + END
    shop = SHOP.replace("8000]", "9880.6]")
    with StockDevice(device) as opened:
        result = optimised(tmp_path, opened, choice, text, job=EXACT, shop=shop)
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    draw_toolpath(toolpath(result.outcome, 0, INCH))
    [legend] = [axes for axes in figures[0].axes if axes.get_ylabel() == "IPM"]
    ticks = [label.get_text() for label in legend.get_yticklabels()]
    fastest_ipm = max(map(float, re.findall(r" F(\d+)", result.text))) / 25.4
    assert (ticks[0], ticks[-1]) == ("120", f"{fastest_ipm:.0f}")
    assert legend.get_ylim()[1] >= fastest_ipm > 300
