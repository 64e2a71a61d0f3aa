"""With one speed and a capped feed, the host finds what trying every feed would."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
from support import shop
from test_batch import random_problem

from edgeopt.cutting.batch import Cuts
from edgeopt.cutting.guard import judge
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.problem import OverrideBounds
from edgeopt.cutting.recommendation import HOST


def on_a_line(problem, dice):
    tick = problem.machine.override_step_percent
    spindle = round(problem.motion.override_percents()[0] / tick) * tick
    feed = dice.uniform(55, 160)
    aim = problem.aim and problem.motion.overridden(spindle, feed * dice.uniform(0.8, 1.1))
    return replace(problem, ahead=OverrideBounds(spindle, spindle, feed), aim=aim)


def lines():
    dice, problems = random.Random(1), map(random_problem, range(800))
    return [on_a_line(problem, dice) for problem in problems if problem.motion]


@np.errstate(all="ignore")
def best_of_all_feeds(problem, *, step_applies):
    tick = problem.machine.override_step_percent
    feeds = np.arange(round(50 / tick), round(150 / tick) + 1) * tick
    grid = Cuts.of([problem], shop.MODEL.predict).take(np.zeros(len(feeds), int))
    settings = grid.overridden(np.column_stack([np.full_like(feeds, problem.ahead[0]), feeds]))
    forecasts = grid.forecast(settings)
    costs = abs(settings[:, 1] - problem.aim[1]) if problem.aim else grid.cost(settings, forecasts)
    is_allowed = judge(grid, settings, forecasts, step_applies=step_applies).approved
    return round(feeds[is_allowed][costs[is_allowed].argmin()], 6) if is_allowed.any() else None


def test_the_hosts_point_is_the_best_of_every_feed(planner):
    problems, seen = lines(), Counter()
    for number, (problem, answer) in enumerate(
        zip(problems, planner.answer(problems), strict=True)
    ):
        if isinstance(answer, Hold):
            continue
        assert answer.engine == ("onnxruntime" if answer.device == HOST else "fused")
        if answer.device != HOST:
            seen["device"] += 1
            continue
        target, now = answer.target.setting[3], answer.now.setting[3]
        assert target == best_of_all_feeds(problem, step_applies=False), number
        seen["aim" if problem.aim else "life" if problem.recipe.objective.names else "time"] += 1
        if now != target and not problem.last_advice and "passage" not in answer.binding:
            assert best_of_all_feeds(problem, step_applies=True) in (now, None), number
            seen["step"] += 1
    assert all(seen[key] for key in ("device", "aim", "life", "time", "step")), seen


def test_a_line_whose_cap_is_allowed_takes_no_launch(planner, monkeypatch):
    monkeypatch.delattr(type(planner.pool), "solve")
    [answer] = planner.answer(
        [replace(shop.problem(shop.motion()), ahead=OverrideBounds(100, 100, 125))]
    )
    assert (answer.now.setting[2:], answer.target.setting[2:]) == ((100, 110), (100, 125))
