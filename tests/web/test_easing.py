"""What easing a limit would gain, against the search itself on a configuration that is eased."""

from dataclasses import replace

import numpy as np
import pytest
from support import shop

from edgeopt.cutting.batch import Cuts
from edgeopt.cutting.heard_chatter import Heard
from edgeopt.cutting.problem import OverrideBounds
from edgeopt.cutting.recommendation import recommendation
from edgeopt.web.views.easing import Easing, _in_words, easings, easings_in_words
from edgeopt.web.views.units import METRIC
from edgeopt.web.views.window import map_window


def target_of(planner, problem):
    [answer] = planner.answer([problem])
    return answer.target.setting[:2]


def widened(problem, key):
    name = key.removeprefix("limits.").removesuffix(".max").removesuffix(".min")
    low, high = problem.recipe.limits.get(name) or getattr(problem.machine, name)
    ends = 0.9 * low, 1.1 * high
    if key.startswith("limits."):
        recipe = replace(problem.recipe, limits={**problem.recipe.limits, name: ends})
        return replace(problem, recipe=recipe)
    return replace(problem, machine=replace(problem.machine, **{name: ends}))


def cost(problem, point):
    cut = Cuts.of([problem], shop.MODEL.predict)
    setting = cut.running(np.array([point]))
    return cut.cost(setting, cut.forecast(setting))[0]


@pytest.mark.parametrize("per_rev", [False, True])
@pytest.mark.parametrize("machine", [{}, {"feed_override_percent": (50, 104)}])
def test_the_gain_is_what_the_search_finds_once_it_is_eased(planner, per_rev, machine):
    problem = shop.problem(shop.motion(per_rev=per_rev), machine={"avoid_rpm": (), **machine})
    [answer] = planner.answer([problem])
    target, found = answer.target.setting[:2], easings(problem, shop.MODEL, answer.target_binding)
    assert found[0].gain_percent > 1
    for key, gain_percent in found:
        further = target_of(planner, widened(problem, key))
        searched = 100 * (1 - cost(problem, further) / cost(problem, target))
        assert gain_percent == pytest.approx(searched, abs=0.3), key


def eased(problem, binding):
    message = {"binding": binding, "target_binding": binding}
    return easings_in_words(problem, shop.MODEL, message, METRIC)


@pytest.mark.parametrize("binding", [["limits.ra_um.max", "look_ahead"], ["finish"]])
def test_another_cuts_limit_and_a_kind_of_work_promise_nothing(binding):
    problem = replace(shop.problem(shop.motion()), ahead=OverrideBounds(100, 100, 60))
    assert eased(problem, binding) == []


def test_nobody_is_told_to_ease_a_tools_strength():
    words = _in_words(Easing("limits.stress_mpa.max", 8.0), "the tool's strength")
    assert "stronger" in words and "about 8 % more" in words and "Easing" not in words


def test_reported_chatter_shows_in_the_window_of_a_tool_with_no_modes(planner):
    problem = shop.problem(shop.motion())
    n_rpm = problem.motion.n_rpm
    problem.heard = (Heard(n_rpm, None, problem.machine.n_rpm, 1, None),)
    [answer] = planner.answer([problem])
    window = map_window(problem, shop.MODEL, recommendation(problem.machine, "1", answer, "", ""))
    assert any(low < n_rpm < high for low, high in window.chatter_margin_rpm)
