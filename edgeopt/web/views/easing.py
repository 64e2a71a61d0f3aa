"""What each limit on a cut costs: the gain if it alone were a tenth wider."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgeopt.cutting.batch import Cuts, Numbers
from edgeopt.cutting.explain import binding
from edgeopt.cutting.guard import judge
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.space import bounds_of
from edgeopt.models.runtime import Model

EASED_BY = 0.1

_RANGES = {
    "n_rpm": "n_rpm",
    "f_mm_min": "f_mm_min",
    "spindle_override_percent": "spindle_percent",
    "feed_override_percent": "feed_percent",
}
_HELD_DOWN = 1.03  # blocks ahead are judged in coarser steps
_STEPS, _ROUNDS, _CELLS_KEPT = 21, 5, 3
_GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, _STEPS)] * 2), axis=2).reshape(-1, 2)


class Easing(NamedTuple):
    """The gain is None for what cannot be widened, or lies beyond what the model knows."""

    key: str
    gain_percent: float | None


class _Best(NamedTuple):
    cost: float
    setting: Numbers


@np.errstate(all="ignore")
def easings(problem: Problem, model: Model, target: tuple[float, float]) -> list[Easing]:
    """The largest gain comes first. Where a cut ahead holds the feed down, that is all."""
    ahead = problem.ahead and problem.ahead._replace(most_feed_percent=math.inf)
    cut = Cuts.of([replace(problem, ahead=ahead)], model.predict)
    aimed = cut.running(np.array([target]))
    if (best := _best(cut)) is None:
        return []
    if problem.ahead and best.setting[3] > _HELD_DOWN * problem.ahead.most_feed_percent:
        return [Easing("look_ahead", None)]
    both, settings = cut.take(np.zeros(2, int)), np.vstack([aimed, best.setting])
    at_target, at_best = binding(both, settings, both.forecast(settings), bounds_of(both))
    found = []
    for key in at_best if ahead else at_target:
        eased = _eased(cut, key)
        better = None if eased is None else _best(eased)
        gain = better and max(0.0, 100 * (best.cost - better.cost) / (abs(best.cost) or math.inf))
        found.append(Easing(key, None if gain is None else round(gain, 1)))
    return sorted(found, key=lambda each: -(each.gain_percent or 0))


def _eased(cut: Cuts, key: str) -> Cuts | None:
    eased, name = cut.take(np.zeros(1, int)), key.removesuffix(".min").removesuffix(".max")
    if name == "spindle_curve":
        eased["curve"][..., 1] *= 1 + EASED_BY
        return eased
    if name in _RANGES:
        ends = eased[_RANGES[name]][0]
    elif name.startswith("limits."):
        ends = eased["limits"][0, cut.columns.limited.index(name.removeprefix("limits."))]
    else:
        return None
    ends += EASED_BY * np.abs(ends) * [-1, 1]
    return eased


def _best(cut: Cuts) -> _Best | None:
    """A grid that closes in. It spans what the bounds leave, however thin a strip that is."""
    box, rows = bounds_of(cut).box(), cut.take(np.zeros(len(_GRID), int))
    (_, n_low, f_low, chip_low), (_, n_high, f_high, chip_high) = box.lows[0], box.highs[0]
    corner, size, best = np.zeros(2), 1.0, None
    for _ in range(_ROUNDS):
        shares = corner + size * _GRID
        n_rpm = n_low + shares[:, 0] * (n_high - n_low)
        low, high = np.fmax(f_low, chip_low * n_rpm), np.fmin(f_high, chip_high * n_rpm)
        settings = rows.running(np.column_stack([n_rpm, low + shares[:, 1] * (high - low)]))
        forecasts = rows.forecast(settings)
        costs = rows.cost(settings, forecasts)
        is_allowed = judge(rows, settings, forecasts, step_applies=False).approved
        if not (is_allowed := is_allowed & np.isfinite(costs)).any():
            break
        place = int(np.where(is_allowed, costs, np.inf).argmin())
        if best is None or costs[place] < best.cost:
            best = _Best(float(costs[place]), settings[place])
        size *= 2 * _CELLS_KEPT / (_STEPS - 1)
        corner = (shares[place] - size / 2).clip(0, 1 - size)
    return best
