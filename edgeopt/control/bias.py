"""Corrects a steady bias between a model and what is measured, such as a harder batch."""

import math
from dataclasses import dataclass

from edgeopt.cutting.shop import Prediction

# The share of a miss that one comparison takes up.
_QUICK, _STEADY, _SLOW = 0.7, 0.15, 0.03
# Measurements can make a bound 3 times as cautious as the model's, but only a tenth bolder.
_MOST_CAUTIOUS, _BOLDEST = math.log(3), math.log(1.1)
_LEAST_MARGIN = 0.03
_KNOWN_RATE, SOFTEST = 0.05, math.log(0.6)
_SCATTER = 0.06
_DRIFT, _DRIFT_AFTER = 0.1, 5


@dataclass
class Bias:
    """Logarithms of the factors on one output's mean and bounds."""

    mean: float = 0.0
    lower: float = 0.0
    upper: float = 0.0
    comparisons: int = 0
    known: float = 0.0  # the miss in cuts that a program has told
    known_readings: int = 0
    weighed_by: str = ""  # the tool, and the digest of its net, that last moved `known`

    @property
    def factors(self) -> Prediction:
        lower, upper = min(self.lower, self.upper), max(self.lower, self.upper)
        mean = min(max(self.mean, lower), upper)
        return Prediction(math.exp(mean), math.exp(lower), math.exp(upper))

    @property
    def has_drifted(self) -> bool:
        return self.comparisons >= _DRIFT_AFTER and abs(self.mean) > _DRIFT

    def compare_known(self, miss: float, readings: int) -> None:
        """Part of the stock may be missing, so a much lighter cut is believed more slowly."""
        if self.known_readings:
            miss = max(miss, self.known - _SCATTER)
        self.known_readings += readings
        share = max(1 - (1 - _KNOWN_RATE) ** readings, readings / self.known_readings)
        self.known += (max(miss, SOFTEST) - self.known) * share

    def compare(self, measured: float, predicted: Prediction) -> None:
        """`predicted` is the model's own, uncorrected. Both must be above 0."""
        miss = math.log(measured / predicted.mean)
        margin = max(math.log(predicted.upper / predicted.mean), _LEAST_MARGIN)
        self.upper = _follow(self.upper, miss, margin)
        self.lower = -_follow(-self.lower, -miss, margin)
        self.comparisons += 1
        self.mean += (miss - self.mean) * max(_STEADY, 1 / self.comparisons)


def _follow(shift: float, miss: float, margin: float) -> float:
    """Up is cautious. Only a miss beyond the bound is chased, so that noise does not ratchet."""
    gap = miss - shift
    rate = _QUICK if gap > margin else _STEADY if gap > margin / 2 else _SLOW
    return min(max(shift + rate * max(gap, -0.3), -_BOLDEST), _MOST_CAUTIOUS)
