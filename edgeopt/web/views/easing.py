"""What each limit on a cut costs: the gain if it alone were a tenth wider."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.batch import Cuts, Numbers
from edgeopt.cutting.guard import judge
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.space import bounds_of
from edgeopt.models.runtime import Model
from edgeopt.web.views.reasons import Message, cause_of, is_limit, limiting_keys
from edgeopt.web.views.units import Units

EASED_BY = 0.1

_RANGES = {
    "n_rpm": "n_rpm",
    "f_mm_min": "f_mm_min",
    "spindle_override_percent": "spindle_percent",
    "feed_override_percent": "feed_percent",
}
_REMEDIES = {
    "chatter": "A shallower cut, or a stiffer tool, leaves more speeds free of chatter.",
    "coverage": "Test cuts beyond the present ones would show whether there is more to gain.",
    "measured_load": "The feed comes back by itself once the load has recovered.",
    "original_force": "A limit on this tool's peak force would take the place of that proof.",
}
_WORTH_EASING_PERCENT = 0.3
_STEPS, _ROUNDS, _CELLS_KEPT = 21, 5, 3
_GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, _STEPS)] * 2), axis=2).reshape(-1, 2)


class Easing(NamedTuple):
    """The gain is None for what cannot be widened, or lies beyond what the model knows."""

    key: str
    gain_percent: float | None


class _Best(NamedTuple):
    cost: float
    setting: Numbers


def easings_in_words(
    problem: Problem, model: Model, message: Message, units: Units
) -> list[dict[str, Any]]:
    """For the limits that the answer names."""
    is_cutting = problem.phase == "cut" and not (problem.ahead and problem.given.get("ap_mm") == 0)
    keys = limiting_keys(message) if is_cutting else []
    if "look_ahead" in keys or "operation" in keys:  # the limit is another cut's
        return []
    return [
        each._asdict() | {"words": _in_words(each, cause_of(each.key, message, problem, units))}
        for each in easings(problem, model, list(filter(is_limit, keys)))
    ]


@np.errstate(all="ignore")
def easings(problem: Problem, model: Model, keys: Sequence[str]) -> list[Easing]:
    """The largest gain comes first."""
    ahead = problem.ahead and problem.ahead._replace(most_feed_percent=math.inf)
    cut = Cuts.of([replace(problem, ahead=ahead)], model.predict)
    if not keys or (best := _best(cut)) is None:
        return []
    found = []
    for key in keys:
        eased = _eased(cut, key)
        better = None if eased is None else _best(eased)
        gain = better and max(0.0, 100 * (best.cost - better.cost) / (abs(best.cost) or math.inf))
        found.append(Easing(key, None if gain is None else round(gain, 1)))
    return sorted(found, key=lambda each: -(each.gain_percent or 0))


def _in_words(easing: Easing, cause: str) -> str | None:
    key, gain_percent = easing
    if gain_percent is None:
        return _REMEDIES.get("coverage" if key.startswith("ranges.") else key)
    is_worth_it = gain_percent >= _WORTH_EASING_PERCENT
    gain = f"about {gain_percent:.2g} % more" if is_worth_it else "next to nothing"
    if key == "limits.stress_mpa.max":  # nobody should be led to raise that one
        return f"A tool that is a tenth stronger, as with less stickout, would gain {gain}."
    if key == "spindle_curve":
        return f"A tenth more power at the spindle would gain {gain}."
    return f"Easing {cause} by a tenth would gain {gain}."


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
