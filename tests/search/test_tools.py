"""Advice for tools that have no model of their own."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest
from support import shop
from support.tools import SHOP, advise, brute_force, means

from edgeopt.cutting.batch import Cuts, fewest_bands
from edgeopt.cutting.guard import judge
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.problem import pose
from edgeopt.search.planner import Planner
from edgeopt.service.config.loader import load_config

MORE = """
[tools.makers]
type = "flat"
diameter_mm = 12
teeth = 4
maker.4140 = { vc_m_min = 180, fz_mm = 0.07 }

[tools.bold]
type = "flat"
diameter_mm = 6
teeth = 4
limits = { stress_mpa.max = 9000, fz_mm.max = 0.2 }

[tools.springy]
type = "flat"
diameter_mm = 12
modes = [{ axis = "x", frequency_hz = 922, damping = 0.011, stiffness_n_m = 1.34e6 }]

[machines.other]
n_rpm = [100, 25000]
f_mm_min = [1, 10000]
material = "4140"
tools = { 1 = "makers", 2 = "bold", 3 = "springy" }
"""


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    (path := tmp_path_factory.mktemp("tools") / "shop.toml").write_text(SHOP + MORE)
    return load_config(path)


@pytest.fixture(scope="module")
def tools(config, choice):
    with Planner(config.machines.values(), config.models, choice) as planner:
        yield planner


@pytest.fixture
def ask(config, tools):
    def ask(tool, motion=None, machine="vmc", **given):
        return advise(tools, config.machines[machine], tool, motion, **given)

    return ask


def test_a_small_cutter_slots_at_a_catalogues_feed_and_skims_faster(ask):
    slot, skim = ask(1, ap_mm=6, ae_mm=6), ask(1, ap_mm=6, ae_mm=0.3)
    assert 400 < slot["f_mm_min"] < 750 and slot["engine"] == "fused"
    assert skim["f_mm_min"] > 3 * slot["f_mm_min"]
    assert slot["fz_mm"] == pytest.approx(slot["f_mm_min"] / slot["n_rpm"] / 4, rel=1e-4)


def test_everyday_cuts_are_answered(ask):
    assert 30 < means(ask(2, ap_mm=12, ae_mm=12))["tool_life_min"] < 60
    assert 1000 < ask(2, ap_mm=24, ae_mm=1.2)["f_mm_min"] < 2500
    assert ask(1, ap_mm=3, ae_mm=6, material="6061-t6")["n_rpm"] == 12000
    drill = ask(5)
    assert 15 < drill["vc_m_min"] < 30 and 0.08 < drill["f_mm_rev"] < 0.2


@pytest.mark.parametrize(("ap_mm", "ae_mm"), [(10, 0.2), (0.01, 0.01), (0, 0), (0.05, 12)])
@pytest.mark.parametrize("motion", [None, Motion(500, 10, 500, 10, False)])
def test_no_cut_is_too_light_or_too_slow(ask, ap_mm, ae_mm, motion):
    answer = ask(2, motion, ap_mm=ap_mm, ae_mm=ae_mm)
    assert answer["status"] == "recommend" and answer["fz_mm"] < 0.15
    assert not motion or answer["f_mm_min"] > 10


def test_a_ball_is_judged_where_it_cuts(ask):
    answer = ask(3, ap_mm=0.2, ae_mm=0.2)
    assert answer["vc_m_min"] == pytest.approx(81.2, abs=0.1)
    assert "scallop_um" in answer["predicted"] and "ra_um" not in answer["predicted"]


def test_parting_feeds_less_towards_the_centre_and_never_more(ask):
    programmed = Motion(700, 56, 700, 0.08, True)
    feeds = [ask(2, programmed, "lathe", diameter_mm=size)["f_mm_rev"] for size in (40, 10, 2)]
    assert feeds == pytest.approx([0.08, 0.053, 0.04], abs=0.001)
    assert ask(2, None, "lathe", diameter_mm=2)["f_mm_rev"] < 0.04


def test_a_long_tool_with_no_modes_is_run_gently_and_that_is_said(ask):
    long, short = (ask(tool, ap_mm=3, ae_mm=3) for tool in (7, 8))
    assert long["f_mm_min"] < 0.6 * short["f_mm_min"] and "chatter" in long["detail"]
    assert short["detail"] is None and "chatter" in ask(7, ap_mm=20, ae_mm=10)["detail"]
    assert ask(7, Motion(1500, 80, 1500, 80, False), ap_mm=3, ae_mm=3)["target"]["n_rpm"] <= 1500


def test_a_makers_figures_win_in_their_material_alone(ask):
    answer = ask(1, None, "other", ap_mm=6, ae_mm=3)
    assert (answer["vc_m_min"], answer["fz_mm"]) == pytest.approx((180, 0.07), rel=0.005)
    assert ask(1, None, "other", ap_mm=6, ae_mm=3, material="Ti-6Al-4V")["vc_m_min"] < 90


def test_a_written_limit_cannot_lift_the_strength(ask):
    answer = ask(2, None, "other", ap_mm=3, ae_mm=6)
    assert "limits.stress_mpa.max" in answer["binding"] and answer["fz_mm"] > 0.04
    assert answer["predicted"]["stress_mpa"]["upper"] <= 1500


@pytest.mark.parametrize(
    ("tool", "given", "reason", "words"),
    [
        (2, {"ap_mm": 30, "ae_mm": 1}, "out_of_range", "flute_length_mm"),
        (2, {"ap_mm": 3, "ae_mm": 30}, "out_of_range", "ae_mm"),
        (2, {"ap_mm": 3, "ae_mm": 3, "material": "cheese"}, "out_of_range", "cheese"),
        (2, {"ap_mm": 3}, "missing_input", "ae_mm"),
        (5, {"material": "hardened-steel"}, "out_of_range", "hss"),
        (6, {}, "synchronized", "tap"),
        (7, {"ap_mm": 20, "ae_mm": 10}, "infeasible", "smaller ap_mm"),
    ],
)
def test_a_hold_names_its_cause(ask, tool, given, reason, words):
    answer = ask(tool, **given)
    assert answer["reason"] == reason and words in answer["detail"]


def test_the_spindles_curve_binds_a_tool_and_a_recipe(ask, planner):
    answer = ask(4, ap_mm=5, ae_mm=50)
    given_kw = np.interp(answer["n_rpm"], [0, 1500], [0, 11])
    assert answer["predicted"]["power_kw"]["upper"] == pytest.approx(given_kw, rel=0.003)
    assert "spindle_curve" in answer["binding"]
    curve = [(0, 0), (1000, 0.6), (1500, 0.4)]
    [advice] = planner.answer([shop.problem(machine={"spindle_curve": curve})])
    n_rpm, f_mm_min, *_ = advice.now.setting
    assert shop.truth(n_rpm, f_mm_min)["power_kw"] == pytest.approx(
        np.interp(n_rpm, *np.transpose(curve)), rel=0.003
    )


def test_the_search_reaches_a_lobe_and_never_crosses_chatter(ask):
    cut = {"ap_mm": 0.7, "ae_mm": 12, "material": "6061"}
    free = ask(3, None, "other", **cut)
    assert free["predicted"]["stable_ap_mm"]["lower"] > 1.2 * 0.7
    deep = ask(3, None, "other", **cut | {"ap_mm": 0.85})  # stable only far above the catalogue
    assert deep["n_rpm"] > 12000 and deep["predicted"]["stable_ap_mm"]["lower"] > 1.2 * 0.85
    moving = Motion(9100, 900, 9100, 900, False)  # on a lobe below the best one
    answer = ask(3, moving, "other", **cut | {"ap_mm": 0.35})
    assert 9000 < answer["target"]["n_rpm"] < 9600 and "chatter" in answer["binding"]


def test_merged_bands_cover_all_that_they_were():
    dice = random.Random(1)
    for count in (1, 2, 16, 17, 90):
        bands = [(low := dice.uniform(0, 2e4), low + dice.uniform(0, 200)) for _ in range(count)]
        merged = fewest_bands(bands)
        assert len(merged) <= 16 and (np.diff(merged.ravel()) >= 0).all()
        assert all(any(a <= low and high <= b for a, b in merged) for low, high in bands)


@np.errstate(all="ignore")
def test_random_cuts_are_near_a_grids_best_and_within_the_strength(config, tools):
    dice, machine, answered = random.Random(2), config.machines["vmc"], 0
    for _ in range(40):
        tool = machine.tools[number := dice.choice("123478")].cutter.tool
        given = {"material": dice.choice(config.materials.names)}
        given["ap_mm"] = tool.flute_length_mm * dice.choice([0.05, 0.4, 1])
        given["ae_mm"] = tool.diameter_mm * dice.choice([0.03, 0.3, 1])
        problem = pose(machine, "cutting", number, given, None)
        [answer] = tools.answer([problem])
        n_rpm, per_rev = np.meshgrid(np.geomspace(100, 12000, 120), np.geomspace(0.003, 3, 160))
        cut = Cuts.of([problem], config.models[problem.recipe.model].predict)
        grid = cut.take(np.zeros(n_rpm.size, int))
        points = grid.running(np.column_stack([n_rpm.ravel(), (n_rpm * per_rev).ravel()]))
        allowed = judge(grid, points, grid.forecast(points), step_applies=False).approved
        if isinstance(answer, Hold):
            assert not allowed.any(), (tool, given)
            continue
        answered += 1
        n_rpm, f_mm_min, *_ = answer.now.setting
        assert f_mm_min >= 0.995 * points[allowed, 1].max(initial=0), (tool, given)
        if tool.type != "face":
            material, fz = config.materials.find(given["material"]), f_mm_min / n_rpm / tool.teeth
            peak = brute_force(tool, material, given["ap_mm"], given["ae_mm"], fz)[2]
            lever = tool.stickout_mm - given["ap_mm"] / 2
            assert peak * lever / (math.pi * (0.8 * tool.diameter_mm) ** 3 / 32) < 1260
    assert answered > 30


def test_a_recipe_that_names_its_tool_keeps_that_tools_strength(config, planner):
    sizes = {"shank_mm": 6.0, "stickout_mm": 45.0, "flute_length_mm": 1.0}
    cutter = config.machines["lathe"].tools["1"].cutter
    cutter = replace(cutter, tool=replace(cutter.tool, **sizes), is_model=False)
    problem = shop.problem(given={"material": "steel"}, cutter=cutter, limits={})
    [answer] = planner.answer([problem])
    feed = answer.now.setting.f_mm_min / answer.now.setting.n_rpm
    force = 1700 * 0.5 * feed**0.75 * math.hypot(1, 0.35)
    assert 1.25 * force * 45 / (math.pi * 6**3 / 32) == pytest.approx(500, rel=0.005)
