"""One tool's cuts, in the stated stock and in the largest, and the feeds that they allow.

The stated stock alone may slow a cut, and only for a real limit. A raise must suit both.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from edgeopt.cutting.batch import Cuts, Mask, Numbers, Predictor, Rows
from edgeopt.cutting.problem import Problem
from edgeopt.plan.feeds import RelaxedLimits, Trial, at_speed


class CutSet(NamedTuple):
    """`cut` gives each segment its place in the rest."""

    cut: Rows
    problems: Sequence[Problem]
    relaxed: RelaxedLimits
    is_sure: Mask
    programmed: Cuts  # the problems as a batch, which takes long to make

    def take(self, places: Rows) -> "CutSet":
        kept, cut = np.unique(self.cut[places], return_inverse=True)
        relaxed = {name: factors[kept] for name, factors in self.relaxed.items()}
        problems = [self.problems[at] for at in kept]
        return CutSet(cut, problems, relaxed, self.is_sure[kept], self.programmed.take(kept))

    def trial(self, n_rpm: Numbers, predict: Predictor) -> Trial:
        """`n_rpm` is by segment."""
        speeds = np.empty(len(self.problems))
        speeds[self.cut] = n_rpm
        if np.array_equal(speeds, self.programmed["current"][:, 0]):
            return Trial(self.programmed.take(np.arange(len(speeds))), self.relaxed)
        problems = list(map(at_speed, self.problems, speeds.tolist()))
        return Trial(Cuts.of(problems, predict), self.relaxed)


class Feeds(NamedTuple):
    """By segment. `binding` is a place in the trials' keys, or -1 where the ceiling binds."""

    f_mm_min: Numbers
    binding: Rows
    stated: Trial
    largest: Trial
    is_real: Mask  # by stated cut and key


@dataclass(frozen=True)
class Workload:
    """The arrays are by segment."""

    stated: CutSet
    largest: CutSet
    length_mm: Numbers
    programmed_rpm: Numbers
    f_mm_rev: Numbers
    ceiling: Numbers  # times the programmed chip
    predict: Predictor
    real_keys: Callable[[Sequence[str], Mask], Mask]

    def take(self, places: Rows) -> Self:
        columns = "length_mm", "programmed_rpm", "f_mm_rev", "ceiling"
        parts = {name: getattr(self, name)[places] for name in columns}
        return replace(
            self, stated=self.stated.take(places), largest=self.largest.take(places), **parts
        )

    def feeds_at(self, n_rpm: Numbers) -> Feeds:
        sets = self.stated, self.largest
        stated, largest = trials = [each.trial(n_rpm, self.predict) for each in sets]
        base = self.f_mm_rev * n_rpm
        f_mm_min, binding = base * self.ceiling, np.full(len(base), -1)

        def lower(most: Numbers, keys: Rows) -> None:
            is_lower = most < f_mm_min * (1 - 1e-9)
            f_mm_min[is_lower], binding[is_lower] = most[is_lower], keys[is_lower]

        if (most := float(self.ceiling.max())) > 1:
            for trial, each in zip(trials, sets, strict=True):
                best = trial.raised(most)
                lower(np.maximum(best.f_mm_min[each.cut], base), best.binding[each.cut])
        is_real = self.real_keys(stated.keys[:-1], self.stated.is_sure)
        best = stated.slowed(is_real)
        lower(best.f_mm_min[self.stated.cut], best.binding[self.stated.cut])
        return Feeds(f_mm_min, binding, stated, largest, is_real)
