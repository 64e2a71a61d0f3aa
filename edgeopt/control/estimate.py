"""Measured over predicted: a slow mean, its uncertainty, and fast peaks. All are logarithms.

The mean is a Kalman filter's. Its variance falls with each measurement, and grows with time and
with whatever may have changed the load. A margin is `SIGMAS` standard deviations.
"""

import math
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from edgeopt.cutting.laws import FORCE_DOUBT
from edgeopt.cutting.shop import Prediction

SIGMAS = 2.0
NOISE = 0.03  # of one reading of a load meter
SOFTEST = math.log(0.6)
_UNMEASURED = (math.log(FORCE_DOUBT) / SIGMAS) ** 2
_JUMP_SIGMAS = 3.0
_CREEP_PER_S = 0.0015**2  # at ten readings a second, the mean is then of the last six seconds
_STATED_CREEP = 1 / 40  # of a comparison's own variance: the mean is then of the last seven
# The share of a miss that a bound takes up: beyond it, half way to it, and elsewhere.
_QUICK, _STEADY, _SLOW = 0.7, 0.15, 0.03
# A stated cut can make a bound 3 times as cautious as the model's, but only a tenth bolder.
_MOST_CAUTIOUS, _BOLDEST = math.log(3), math.log(1.1)
_DRIFT, _DRIFT_AFTER = 0.1, 5

T = TypeVar("T", bound=Any)


@dataclass
class Estimate:
    """Of one output, or of all loads in one material.

    A cut that someone has stated may be lighter than they say. So the mean takes the place of the
    model's margin only while it `is_known` from a program's cuts. Otherwise `lower` and `upper`
    shift the model's own bounds.
    """

    mean: float = 0.0
    lower: float = 0.0
    upper: float = 0.0
    comparisons: int = 0
    variance: float = _UNMEASURED
    is_known: bool = False
    weighed_by: str = ""  # the `law_key` that it was last known from. Stored under this name

    @property
    def margin(self) -> float:
        return SIGMAS * math.sqrt(self.variance)

    @property
    def factors(self) -> Prediction:
        lower, upper = min(self.lower, self.upper), max(self.lower, self.upper)
        mean = min(max(self.mean, lower), upper)
        return Prediction(math.exp(mean), math.exp(lower), math.exp(upper))

    @property
    def has_drifted(self) -> bool:
        return self.comparisons >= _DRIFT_AFTER and abs(self.mean) > _DRIFT

    def doubt(self, margin: float) -> None:
        """Something has changed that may have moved the load by as much."""
        self.variance = max(self.variance, (margin / SIGMAS) ** 2)

    def observe(self, miss: float, variance: float, lasted_s: float) -> float:
        """A load in a known cut. Returns the share of the miss that the mean has taken up."""
        if not self.is_known:
            self.is_known, self.mean, self.variance = True, max(self.mean, 0.0), _UNMEASURED
        return self._update(max(miss, SOFTEST), variance, _CREEP_PER_S * lasted_s)

    def compare(self, measured: float, predicted: Prediction, *, is_stated: bool = True) -> None:
        """`predicted` is the model's own. Both must be above 0. A known cut is observed already."""
        miss = math.log(measured / predicted.mean)
        margin = max(math.log(predicted.upper / predicted.mean), NOISE)
        self.upper = _follow(self.upper, miss, margin)
        self.lower = -_follow(-self.lower, -miss, margin)
        if is_stated:
            variance = (margin / SIGMAS) ** 2
            if self.is_known or not self.comparisons:
                self.is_known, self.mean, self.variance = False, miss, variance
            self._update(miss, variance, _STATED_CREEP * variance)

    def _update(self, miss: float, variance: float, creep: float) -> float:
        """A jump up is a harder batch. One down may be missing stock, and is believed slowly."""
        residual, own = miss - self.mean, self.variance + creep
        usual = _JUMP_SIGMAS * math.sqrt(own + variance)
        if residual > usual:
            own += (residual - usual) ** 2
        gain = own / (own + variance)
        self.mean += gain * max(residual, -usual)
        self.variance = gain * variance
        self.comparisons += 1
        return gain


def _follow(shift: float, miss: float, margin: float) -> float:
    """Up is cautious. Only a miss beyond the bound is chased, so that noise does not ratchet."""
    gap = miss - shift
    rate = _QUICK if gap > margin else _STEADY if gap > margin / 2 else _SLOW
    return min(max(shift + rate * max(gap, -0.3), -_BOLDEST), _MOST_CAUTIOUS)


class Peak(Generic[T]):
    """The `highest` value of the last second or two, so that noise does not move the advice."""

    def __init__(self, least: T) -> None:
        self.highest: T = least
        self._newer: T = least
        self._least: T = least
        self._turn_at_s = -math.inf

    def see(self, value: T, now_s: float) -> None:
        if now_s >= self._turn_at_s:
            self.highest = self._newer if now_s < self._turn_at_s + 1 else self._least
            self._newer, self._turn_at_s = self._least, now_s + 1
        if value > self._newer:
            self._newer, self.highest = value, max(self.highest, value)
