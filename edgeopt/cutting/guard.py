"""The last word on a setting. It knows nothing of the search and trusts nothing from it.

Every check says what must be true, so a NaN fails it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.batch import Cuts, Mask, Numbers
from edgeopt.cutting.quantities import CHIP

# In floating point 1100 * 1.1 is not 1210. Predictions get no such allowance.
ARITHMETIC_SLACK = 1e-9
# A chip of exactly 110 % must pass, and the search works f/n out in 32 bits.
CHIP_SLACK = 2e-6

Checks = Iterator[tuple[str, Any]]


class Verdict(NamedTuple):
    """`broken` has a flag for each cut and key."""

    keys: tuple[str, ...]
    broken: Mask

    @property
    def approved(self) -> Mask:
        return ~self.broken.any(axis=1)  # type: ignore[return-value]


def judge(cuts: Cuts, settings: Numbers, forecasts: Numbers, *, step_applies: bool) -> Verdict:
    """`forecasts` are onnxruntime's results for exactly these settings."""
    is_free = ~cuts.is_moving  # with nothing programmed, there are no overrides
    checks = [
        *_machine(cuts, settings),
        *((key, kept | is_free) for key, kept in _controller(cuts, settings, step_applies)),
        *_recipe(cuts, settings, forecasts),
    ]
    keys, kept = zip(*checks, strict=True)
    return Verdict(keys, ~np.array(kept).T)


def is_within_step(cuts: Cuts, settings: Numbers) -> Mask:
    """All that `step_applies` adds, for a machine that moves."""
    moves, step = (settings[:, :2] / cuts["current"]).T, cuts["step_percent"] / 100
    is_chip_near = _inside(moves[1] / moves[0], 1 - step, 1 + step, CHIP_SLACK)
    return _inside(moves, 1 - step, 1 + step).all(axis=0) & is_chip_near


def _inside(value: Numbers, low: Any, high: Any, share: Any = ARITHMETIC_SLACK) -> Mask:
    slack = np.abs(value) * share
    return np.isfinite(value) & (value + slack >= low) & (value - slack <= high)  # type: ignore[no-any-return]


def _machine(cuts: Cuts, settings: Numbers) -> Checks:
    n_rpm, f_mm_min = settings[:, 0], settings[:, 1]
    yield "n_rpm", _inside(n_rpm, *cuts["n_rpm"].T) & (n_rpm > 0)
    yield "f_mm_min", _inside(f_mm_min, *cuts["f_mm_min"].T) & (f_mm_min > 0)
    lows, highs = cuts["bands"].T
    yield "avoid_rpm", (np.isnan(lows) | (n_rpm < lows) | (n_rpm > highs)).all(axis=0)


def _controller(cuts: Cuts, settings: Numbers, step_applies: bool) -> Checks:
    points, percents = settings[:, :2], settings[:, 2:]
    yield "spindle_override_percent", _inside(percents[:, 0], *cuts["spindle_percent"].T)
    yield "feed_override_percent", _inside(percents[:, 1], *cuts["feed_percent"].T)
    ceiling, clamp_rpm = cuts["ceiling"], cuts["clamp_rpm"]
    yield "measured_load", (np.isnan(ceiling) | _inside(percents, 0, ceiling)).all(axis=1)
    yield "spindle_clamp_rpm", np.isnan(clamp_rpm) | _inside(points[:, 0], 0, clamp_rpm)
    least, most, most_feed = cuts["ahead"].T
    suits_all = _inside(percents[:, 0], least, most) & _inside(percents[:, 1], 0, most_feed)
    yield "look_ahead", np.isnan(least) | suits_all
    run = cuts.overridden(percents)[:, :2]
    yield "overrides that give n_rpm and f_mm_min", _inside(run, points, points).all(axis=1)
    if step_applies:
        yield "max_step_percent", is_within_step(cuts, settings)


def _recipe(cuts: Cuts, settings: Numbers, forecasts: Numbers) -> Checks:
    columns, model = cuts.columns, cuts.columns.model
    yield "coverage", forecasts[:, -1] <= 1
    yield "spindle_curve", cuts.curve_share(settings, forecasts) <= 1
    covered = _inside(cuts.quantities(settings)[:, columns.ranged], *columns.ranges.T)
    yield from zip((f"ranges.{name}" for name in model.ranges), covered.T, strict=True)
    is_finite: Any = np.isfinite(forecasts[:, :-1]).reshape(len(cuts), 3, -1).all(axis=1)
    yield from zip((f"a finite {name}" for name in model.outputs), is_finite.T, strict=True)
    shares = [0.0] * len(columns.limited_outputs)
    shares += [CHIP_SLACK if n == CHIP else ARITHMETIC_SLACK for n in columns.limited_quantities]
    lower, upper = cuts.limited(settings, forecasts)
    above_min = _inside(lower, cuts["limits"][..., 0], np.inf, shares)
    below_max = _inside(upper, -np.inf, cuts["limits"][..., 1], shares)
    for place, name in enumerate(columns.limited):
        yield f"limits.{name}.min", above_min[:, place]
        yield f"limits.{name}.max", below_max[:, place]
