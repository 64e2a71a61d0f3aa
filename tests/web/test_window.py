"""The process window: that it tells the truth, and `optimize --plot`."""

from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator
from support import lathe_rules, shop
from support.history import MATH, ODD_MACHINE

from edgeopt.cutting.objective import Extreme, PerMillimetre
from edgeopt.cutting.recommendation import recommendation
from edgeopt.cutting.shop import Prediction
from edgeopt.web.drawing.render import render
from edgeopt.web.views.reasons import why
from edgeopt.web.views.window import map_window

pytest_plugins = ["support.history"]


def answered(planner, problem, tool="1"):
    [answer] = planner.answer([problem])
    return problem, shop.MODEL, recommendation(problem.machine, tool, answer, "", "")


def texts(svg):
    return " | ".join(ElementTree.fromstring(svg).itertext())


@pytest.mark.parametrize("per_rev", [False, True])
def test_the_allowed_area_is_what_the_formula_allows(planner, per_rev):
    problem = shop.problem(shop.motion(per_rev=per_rev), machine={"avoid_rpm": ()})
    problem.corrections = {"ra_um": Prediction(1.1, 1.0, 1.3)}
    window = map_window(*answered(planner, problem))
    is_drawn_allowed = np.all([edge.excess <= 0 for edge in window.edges], axis=0)
    assert 0.1 < is_drawn_allowed.mean() < 0.9
    points = np.meshgrid(window.n_rpm, window.f_mm_min)
    assert (lathe_rules.allowed(problem, *points) == is_drawn_allowed).all()


@pytest.mark.parametrize("objective", [PerMillimetre(1.0), PerMillimetre(2.5, 5.0, 1.0)])
def test_the_contours_give_the_published_gain(planner, objective):
    problem, model, message = answered(planner, shop.problem(shop.motion(), objective=objective))
    window = map_window(problem, model, message)
    gain_at = RegularGridInterpolator((window.f_mm_min, window.n_rpm), window.objective)
    n_rpm, f_mm_min = window.points["recommended"]
    assert gain_at((f_mm_min, n_rpm)) == pytest.approx(message["gain_percent"], abs=0.05)


def test_the_sentence_looks_past_the_step_to_what_binds_the_target(planner):
    case = answered(planner, shop.problem(shop.motion(900, 100)))
    assert "max_step_percent" in case[2]["binding"] and "limits.ra_um.max" not in case[2]["binding"]
    sentence = why(case[2], case[0])
    assert sentence.startswith("What stops us going faster is the roughness Ra limit of 1 µm")
    assert sentence.endswith("in steps of at most 10 %.")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "gain over the best point"),
        ({"objective": Extreme("power_kw", 1)}, "power, less is better"),
        ({"limits": {"force_n": (-np.inf, 1)}}, "force ≤ 1 N: broken everywhere"),
        ({"limits": {"vc_m_min": (0, 400)}}, "cutting speed ≤ 400 m/min"),
        ({"machine": {"n_rpm": (1100, 1100)}}, "recommended: 1100 rpm"),
        ({"machine": {"n_rpm": (0, 100)}}, "not covered by the model"),
        ({"machine": {"name": "a\x00\x1b<b>旋盘"}}, "<b>旋盘"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_unusual_problems_can_be_drawn(planner, changes, expected):
    assert expected in texts(render(map_window(*answered(planner, shop.problem(**changes))), "svg"))


def test_each_format_is_drawn(planner):
    window = map_window(*answered(planner, shop.problem(), MATH))
    assert render(window, "png").startswith(b"\x89PNG")
    assert render(window, "pdf").startswith(b"%PDF")


def test_optimize_plots_the_window(shift, tmp_path):
    command = "optimize", "-c", shift.config.path, "--machine", ODD_MACHINE, "--tool", MATH
    cut = [f"--set={pair}" for pair in ("ap_mm=2", "ae_mm=6", "wear_mm=0.1")]
    answer = shop.edgeopt_json(*command, *cut, "--plot", tmp_path / "w.SVG")
    drawn = texts((tmp_path / "w.SVG").read_bytes())
    assert f"{ODD_MACHINE}, tool {MATH}" in drawn
    assert f"recommended: {answer['n_rpm']:.0f} rpm" in drawn

    held = shop.edgeopt(*command, "--plot", tmp_path / "held.png")
    assert held.returncode == 0 and "missing_input hold has no process window" in held.stderr
    wrong = shop.edgeopt(*command, *cut, "--plot", tmp_path / "w.doc")
    assert wrong.returncode == 2 and ".png, .svg, .pdf" in wrong.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["w.SVG"]
