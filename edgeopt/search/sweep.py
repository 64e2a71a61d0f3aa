"""What tightening or loosening each limit would cost or gain."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from edgeopt.cutting.batch import Cuts, Numbers
from edgeopt.cutting.explain import gains_percent
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.recommendation import Advice, Answer
from edgeopt.cutting.rules import limits_of
from edgeopt.search.planner import Planner

CHANGES_PERCENT = (-20, -10, -5, 5, 10, 20)


@np.errstate(all="ignore")
def sweep(planner: Planner, problem: Problem, unchanged: Answer) -> list[dict[str, Any]]:
    """Targets with one limit moved at a time. `gain_percent` is over the unchanged target."""
    rows, variants = [], []
    for name, limit in limits_of(problem).items():
        for side, edge in enumerate(limit):
            for change in CHANGES_PERCENT if math.isfinite(edge) else ():
                moved = float(f"{edge + abs(edge) * change / 100:.9g}")
                limits = {
                    **problem.recipe.limits,
                    name: (limit[0], moved) if side else (moved, limit[1]),
                }
                variants.append(replace(problem, recipe=replace(problem.recipe, limits=limits)))
                key = f"limits.{name}.{'max' if side else 'min'}"
                rows.append({"limit": key, "change_percent": change, "value": moved})

    cut = Cuts.of([problem], planner.predictor(problem.recipe))

    def cost(advice: Advice) -> Numbers:
        return cut.cost(np.array([advice.target.setting[:2]]), np.array([advice.target.predicted]))

    for row, answer in zip(rows, planner.answer(variants), strict=True):
        row.update(n_rpm=None, f_mm_min=None, gain_percent=None, reason=None)
        if isinstance(answer, Hold):
            row["reason"] = answer.reason
            continue
        row["n_rpm"], row["f_mm_min"], *_ = answer.target.setting
        if isinstance(unchanged, Advice):
            [row["gain_percent"]] = gains_percent(cost(unchanged), cost(answer))
    return rows
