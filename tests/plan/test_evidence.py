"""The program as evidence, with the defaults: a stock that is only roughly known."""

import hashlib
import re

import numpy as np
import program_judge
import pytest
from support.optimising import BLOCK, END, SHOP, unstamped

from edgeopt import __version__
from edgeopt.errors import InputError
from edgeopt.gcode.reading import read_program
from edgeopt.plan.proof import Ceilings

HEAD = "G21 G17 G90 G54\nT1 M6\nS8000 M3\n"
CARBIDE = 'substrate = "carbide"'


def level(z_mm, feed=1000, y_mm=20, steps=(1.5, 3)):
    """Three lines down, a slot, and then two lines for each light cut beside it."""
    passes = "".join(f"Y{y_mm + step}\nX{(-30, 130)[n % 2]}\n" for n, step in enumerate(steps))
    return f"G0 Z9\nX-30 Y{y_mm}\nZ{z_mm}\nG1 X130 F{feed}\n{passes}"


# The slots are in lines 7 and 15, and the light cuts in lines 9, 11, 17 and 19.
TWO_LEVELS = HEAD + level(-5) + level(-10)


def peaks_n(text, result, stock):
    original, mills = read_program(text.encode()).moves, {0: program_judge.Mill(10, 2)}
    metal = program_judge.METALS["aluminium"]
    return program_judge.peak_forces(original, [result.moves], stock, mills, metal)[0]


@pytest.mark.parametrize("off_mm", [-3, 0, 3])
def test_no_force_rises_in_any_stock_within_the_tolerance(optimise, off_mm):
    result = optimise(TWO_LEVELS + END)
    assert result.at(17, 50) > 1250 and result.at(15, 50) == 1000
    true = np.add(BLOCK, [-off_mm] * 3 + [off_mm] * 3)
    before_n, after_n = peaks_n(TWO_LEVELS + END, result, true)
    assert after_n <= before_n * 1.001


def test_a_top_layer_proves_little_unless_the_stock_is_measured(optimise):
    text = HEAD + level(-4) + END
    assert unstamped(optimise(text).text) == text
    assert optimise(text, job={"stock_tolerance_mm": 0}).at(9, 50) > 1250


def test_beside_the_stock_anything_may_stand(optimise):
    result = optimise(TWO_LEVELS + END)
    assert result.at(17, 120) == result.at(17, -20) == 1000
    assert result.at(15, -25, "binding") in ("outside", "original_force")
    assert optimise(TWO_LEVELS + END, job={"stock_alone": True}).at(17, -25) > 4000


def test_a_link_is_air_and_a_pass_at_its_height_is_not(optimise):
    link = optimise(TWO_LEVELS + "G1 Z9\nX-30\nZ-10\nY24.5\nX130\n" + END)
    assert link.at(21, 50) > 7000 and link.at(21, 50, "binding") == "air"
    passing = optimise(TWO_LEVELS + "G0 Z20\nG1 Z9\nX-30\nZ20\n" + END)
    assert passing.feeds(22) == {1000} and passing.warnings["empty_pass"].line == 22


def test_a_pass_above_the_top_shows_how_high_the_stock_may_be(optimise):
    def feed(z_mm):
        text = f"{HEAD}G0 X-30 Y50 Z20\nZ{z_mm}\nG1 X130 F1000\n{level(-5)}{level(-10)}{END}"
        return optimise(text, job={"stock_tolerance_mm": 0}).at(12, 50)

    assert feed(-5) > 1250 and feed(6) == 1000


def test_a_pass_through_cleared_space_ends_its_operations_gains(optimise):
    again = "G0 Z9\nX20 Y21.5\nZ-2\nG1 X80\n"
    result = optimise(TWO_LEVELS + again + level(-15) + END)
    assert result.at(17, 50) > 1250 and result.feeds(23, 29) == {1000}
    assert result.at(29, 50, "binding") == "stock_in_doubt"


def test_another_operation_proves_nothing(optimise):
    for between, feed in (("", 1000), ("S8000\n", 1000), ("", 1001), ("G52 X1\n", 1000)):
        light = f"{between}G0 Z9\nX-30 Y24.5\nZ-10\nG1 X130 F{feed}\nY26\nX-30\n"
        text = HEAD + level(-5, steps=(1.5, 3, 4.5, 6)) + level(-10) + light + END
        result = optimise(text)
        is_same = not between and feed == 1000
        assert (result.at(text.count("\n") - 2, 50) > 1250) == is_same, (between, feed)


def test_a_lower_feed_stays_low_even_beside_its_own_slot(optimise):
    def growth(feed):
        result = optimise(TWO_LEVELS + level(-15, feed) + END, allow_more_force=True)
        return result.at(25, 50) / feed, result.at(25, 50, "binding")

    assert growth(800) == (1, "set_lower")
    growths = [growth(feed)[0] for feed in (900, 920, 940, 960, 1000)]
    assert growths == sorted(growths) and max(np.diff(growths)) < 0.3 and growths[-1] > 1.4


@pytest.mark.parametrize(
    ("stock", "is_weak"),
    [
        (BLOCK, False),
        ((0, 0, -11.5, 100, 60, 0), True),  # a thin floor
        ((0, 0, -9.5, 100, 60, 0), True),  # no floor
        ((0, 0, -30, 100, 29.5, 0), True),  # a wall of 1.5 by 10 mm
        ((0, 0, -30, 100, 38, 0), False),
    ],
)
def test_no_force_rises_on_a_weak_part_in_the_same_operation(optimise, stock, is_weak):
    result = optimise(TWO_LEVELS + END, stock=stock, allow_more_force=True)
    assert (result.at(19, 50) == 1000) == is_weak
    assert (result.at(19, 50, "binding") == "fragile") == is_weak


def test_no_force_rises_on_a_tall_tab(optimise):
    text = f"{HEAD}G0 X10 Y20 Z2\nG1 Z-5 F1000\nX90\nZ-13\nX55\nZ-6\nX45\nZ-13\nX10\n{END}"
    job = {"stock_tolerance_mm": 0}
    tab = optimise(text, stock=(0, 0, -12, 100, 60, 0), job=job, allow_more_force=True)
    assert tab.feeds(10) == {1000} and tab.at(10, column="binding") == "fragile"
    assert max(optimise(text, job=job, allow_more_force=True).feeds(10)) > 1000


@pytest.mark.parametrize(("length_mm", "is_slender"), [(60, False), (250, True)])
def test_no_force_rises_on_a_slender_shaft(optimise, length_mm, is_slender):
    passes = "".join(f"G0 X{x} Z2\nG1 Z-40 F0.15\nG0 X52\nZ2\n" for x in (44, 38, 35, 30))
    job = {"bar": (50, -length_mm, 0), "material": "steel", "tools": {"1": "insert"}}
    result = optimise(f"G21 G18 G99\nT0101\nG97 S900 M3\n{passes}M30\n", stock=None, job=job)
    assert (result.at(13) == pytest.approx(135)) == is_slender


@pytest.mark.parametrize(("key", "most"), [("", 2), ("max_chip_percent = 300", 3)])
def test_a_chip_at_most_doubles_unless_the_machine_allows_more(optimise, key, most):
    text = TWO_LEVELS.replace("F1000", "F300") + END
    blocks = optimise(text, shop=SHOP + key, allow_more_force=True).blocks
    is_cut = (blocks["binding"] != "air") & (blocks["motion"] != "rapid")
    assert 0.95 * most < blocks["f_mm_min"][is_cut].max() / 300 <= most


def test_a_fence_keeps_its_lines_and_the_rest_gains(optimise):
    fenced = "(EDGEOPT OFF)\nX-30\n(edgeopt on)\n"
    text = TWO_LEVELS.removesuffix("X-30\nY23\nX130\n") + fenced + "Y23\nX130\n" + END
    result = optimise(text, CARBIDE, spindle="controlled")
    assert fenced in result.text and result.feeds(18) == {1000} and result.at(21, 50) > 1250
    assert "S8000" in result.text


@pytest.mark.parametrize("code", ["M0", "M88"])
def test_a_job_can_say_that_a_code_is_harmless(optimise, code):
    text = f"{HEAD}{level(-5)}{code}\n{level(-10)}{END}"
    assert optimise(text).feeds(18) == {1000}
    assert optimise(text, job={"harmless_codes": [code]}).at(18, 50) > 1250
    assert optimise(text, shop=f'{SHOP}harmless_codes = ["{code}"]').at(18, 50) > 1250


def test_s_changes_only_on_a_spindle_that_is_stated_to_obey(optimise):
    runs = {
        spindle: optimise(TWO_LEVELS + END, CARBIDE, spindle=spindle)
        for spindle in ("controlled", "manual", None)
    }
    assert [run.at(15, 50, "n_rpm") for run in runs.values()] == [12000, 8000, 8000]
    assert runs["controlled"].at(15, 50) == 1500 and runs["manual"].outcome.controlled_s is None
    assert runs[None].outcome.controlled_s == runs["controlled"].outcome.after.time_s.sum()


def test_s_stays_under_the_programs_own_clamp(optimise):
    text = TWO_LEVELS.replace("T1 M6", "G50 S9000\nT1 M6").replace("G21", "G21 G94") + END
    result = optimise(text.replace("G50", "G92"), CARBIDE, spindle="controlled")
    assert result.at(16, 50, "n_rpm") == 9000


def test_the_doubt_about_hss_fades_as_the_programmed_speed_rises(optimise):
    def gain(n_rpm):
        text = TWO_LEVELS.replace("S8000", f"S{n_rpm}").replace("F1000", f"F{n_rpm // 20}") + END
        result = optimise(text, job={"material": "1018"}, spindle="controlled")
        return result.at(15, 50, "n_rpm") / n_rpm

    gains = [gain(n_rpm) for n_rpm in range(1200, 2300, 200)]
    assert gains[0] == 1 and gains[-1] > 1.9 and np.diff(gains).max() < 0.35


def test_a_real_limit_slows_only_the_blocks_that_break_it_and_says_so(optimise):
    result = optimise(TWO_LEVELS + END, "limits.peak_force_n.max = 520")
    assert result.at(7, 50) < 950 and min(result.feeds(9, 11, 17, 19)) >= 1000
    line, _, detail = result.warnings["slowed"]
    assert line == 7 and "limits.peak_force_n.max of [tools.em10]" in detail


@pytest.mark.parametrize(
    ("tool", "machine", "key", "n_rpm"),
    [
        ("limits.vc_m_min.max = 200", "", "vc_m_min", 6360),
        ("", "avoid_rpm = [[7500, 12000]]", "avoid_rpm", 7490),
    ],
)
def test_s_falls_no_further_than_a_real_limit_needs(optimise, tool, machine, key, n_rpm):
    result = optimise(TWO_LEVELS + END, tool, shop=SHOP + machine, spindle="controlled")
    assert result.at(7, 50, "n_rpm") == pytest.approx(n_rpm, abs=10)
    assert result.warnings["slowed"].line == 3 and key in result.warnings["slowed"].detail


def test_strength_slows_a_tool_only_if_its_sizes_are_stated(optimise):
    text = HEAD + level(-20, 7000, steps=()) + END
    stated = optimise(text)
    assert stated.at(7, 50) < 6000 and "stress_mpa" in stated.warnings["slowed"].detail
    guessed = optimise(text, shop=SHOP.replace("stickout_mm = 30", ""))
    assert unstamped(guessed.text) == text and "may_be_over_limit" in guessed.warnings


def test_a_guessed_stock_slows_nothing(optimise):
    result = optimise(TWO_LEVELS + END, "limits.peak_force_n.max = 100", stock=None)
    assert unstamped(result.text) == TWO_LEVELS + END and "may_be_over_limit" in result.warnings


@pytest.mark.parametrize("limits", ["", "limits.peak_force_n.max = 700"])
def test_a_small_change_of_the_feed_gives_a_small_change_of_the_time(optimise, limits):
    feeds = np.geomspace(800, 5000, 20).round()
    texts = [TWO_LEVELS.replace("F1000", f"F{feed:.0f}") + END for feed in feeds]
    times_s = [optimise(text, limits).outcome.after.time_s.sum() for text in texts]
    steps = np.divide(times_s[1:], times_s[:-1])
    assert steps.min() > 0.85 and steps.max() < 1.04


def test_the_stamp_tells_the_origin_and_a_second_run_gains_nothing(optimise):
    first = optimise(TWO_LEVELS + END, CARBIDE, spindle="controlled")
    digest = hashlib.sha256((TWO_LEVELS + END).encode()).hexdigest()[:16].upper()
    assert re.findall(r"\(EDGEOPT (.*)\)", first.text) == [
        f"{__version__} SOURCE SHA256 {digest}",
        "MATERIAL 6061",
        "STOCK 0,0,-30,100,60,0 MM",
    ]
    second = optimise(first.text, CARBIDE, spindle="controlled", allow_more_force=True)
    assert first.saved > 0.3 and second.text == first.text and "rewritten" in second.warnings


@pytest.mark.parametrize(
    ("comment", "material"),
    [
        ("MATERIAL: 304", "304"),
        ("BRACKET, 4140 STEEL", "4140"),
        ("STOCK 410 X 304 X 25", "6061"),
        ("STOCK 4140 100X60X30", "4140"),
        ("MATERIAL - PLYWOOD", "6061"),
        ("T2 HIGH SPEED STEEL", "6061"),
        ("USE THE STEEL JAWS", "6061"),
    ],
)
def test_the_material_is_the_worse_of_the_machines_and_a_comments(optimise, comment, material):
    result = optimise(f"({comment})\n{HEAD}{level(-5)}{END}")
    assert result.setup.workpiece.material == material


@pytest.mark.parametrize("comment", ["MATERIAL - ALUMINUM INCH - 2024", "LIKE THE BRASS ONE"])
def test_a_default_or_a_mention_alone_gives_no_material(optimise, comment):
    with pytest.raises(InputError, match="material"):
        optimise(f"({comment})\n{TWO_LEVELS}{END}", shop=re.sub("material = .*", "", SHOP))


@pytest.mark.parametrize(
    ("mode", "is_split"), [("", False), ("G64", True), ("CYCLE832(0.1)", True)]
)
def test_a_siemens_is_in_exact_stop_until_it_is_told_to_blend(optimise, mode, is_split):
    text = f'MSG("PART")\nG710 {mode}\n' + TWO_LEVELS.replace("G21 ", "") + END
    assert (len(optimise(text).feeds(19)) > 1) == is_split


def test_a_proof_that_is_not_a_number_raises_no_chip():
    rows = np.arange(2)
    ceilings = Ceilings(np.full(2, 2.0), np.zeros(2, int), ["cut"], rows, np.zeros(2, bool))
    ceilings.lower(rows, np.array([np.nan, 1.5]), "original_force")
    assert ceilings.chip.tolist() == [1.0, 1.5]
