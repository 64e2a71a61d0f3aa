"""One tool's cuts, in the stated stock and in the largest, and the feeds that they allow.

The stated stock alone may slow a cut, and only for a real limit. A raise must suit both.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from edgeopt.cutting.batch import Cuts, Mask, Numbers, Predictor, Rows
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.plan.facts import real_keys
from edgeopt.plan.feeds import RelaxedLimits, Trial, at_speed, for_programs
from edgeopt.plan.segments import distinct
from edgeopt.plan.setup import Mounted

_CEILING_STEP = 0.02


class CutSet(NamedTuple):
    """`cut` gives each segment its place in the rest."""

    cut: Rows
    problems: Sequence[Problem]
    relaxed: RelaxedLimits
    is_sure: Mask
    programmed: Cuts | None = None  # the problems as a batch, which takes long to make

    def take(self, places: Rows) -> "CutSet":
        kept, cut = np.unique(self.cut[places], return_inverse=True)
        relaxed = {name: factors[kept] for name, factors in self.relaxed.items()}
        problems = [self.problems[at] for at in kept]
        batch = self.programmed.take(kept) if self.programmed else None
        return CutSet(cut, problems, relaxed, self.is_sure[kept], batch)

    def batch(self, predict: Predictor) -> Cuts:
        return self.programmed or Cuts.of(self.problems, predict)

    def trial(self, n_rpm: Numbers, predict: Predictor) -> Trial:
        """`n_rpm` is by segment."""
        speeds = np.empty(len(self.problems))
        speeds[self.cut] = n_rpm
        if self.programmed and np.array_equal(speeds, self.programmed["current"][:, 0]):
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

    def merged(self) -> Self:
        """With one segment for all that are alike."""
        ceiling = np.exp(np.log(self.ceiling) // _CEILING_STEP * _CEILING_STEP)
        first, place = distinct(self.stated.cut, self.largest.cut, self.f_mm_rev, ceiling)
        lengths_mm = np.bincount(place, self.length_mm).astype(float)
        return replace(self.take(first), length_mm=lengths_mm, ceiling=ceiling[first])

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


class SpeedCuts(NamedTuple):
    """All that one S word cuts, and its highest speed by the evidence. It holds no model."""

    work: Workload
    top_rpm: float
    mounted: Mounted

    @classmethod
    def of(cls, work: Workload, top_rpm: float, mounted: Mounted) -> "SpeedCuts":
        work = work.merged()
        stated, largest = (each._replace(programmed=None) for each in (work.stated, work.largest))
        return cls(
            replace(work, stated=stated, largest=largest, predict=_no_model), top_rpm, mounted
        )

    @property
    def material(self) -> object:
        return self.mounted.recipe.given.get(MATERIAL)

    def under(self, base: Problem, predict: Predictor) -> Workload:
        """With the machine, the wear and the corrections of `base`."""
        mounted = self.mounted._replace(recipe=base.recipe).with_tool(self.mounted.tool)
        machine, wear = for_programs(base.machine), base.given.keys() & {"wear_mm"}

        def now(problem: Problem) -> Problem:
            given = {**problem.given, **{name: base.given[name] for name in wear}}
            return Problem(machine, mounted.recipe, given, problem.motion, None, base.corrections)

        stated, largest = (
            each._replace(problems=[*map(now, each.problems)])
            for each in (self.work.stated, self.work.largest)
        )
        real = partial(real_keys, mounted, False)
        return replace(self.work, stated=stated, largest=largest, predict=predict, real_keys=real)


def _no_model(_: Any) -> Any:
    raise TypeError("these cuts have not been given a model")
