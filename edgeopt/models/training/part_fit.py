"""Fits a tool's loads over the parts that it has cut, and tests that on later parts.

Each part may be of another batch, so each has a hardness of its own. The fit is a ridge regression
of the logarithm of measured over predicted, which is blind to loads that lie far off.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeopt.cutting.load_fit import LoadFit
from edgeopt.models.fit_layers import DOUBT_EXPONENTS, LEAST_MARGIN
from edgeopt.models.runtime import Floats

LEAST_PARTS = 3
_KNOTS, _SLACK = 4, 0.05
# By axis, how far an exponent usually is from the mechanics', and how much it bends between knots.
_EXPONENT_WIDTHS, _BEND_WIDTHS = (0.2, 0.1, 0.03, 0.05), (0.1, 0.03, 0.01, 0.04)
_BATCH_WIDTH, _CUT_NOISE, _METER_NOISE = 0.15, 0.02, 0.02
# Missing stock and a stepped cut only ever make a load lighter, so a light one is doubted sooner.
_HEAVY_SPREADS, _LIGHT_SPREADS, _ROUNDS = 6.0, 3.0, 8
_OTHER_CUT = 0.15  # in logarithms: two cuts that lie so far apart on an axis are different ones
_MOST_TESTED_PARTS = 5
_COVERED_SHARE = 0.95  # of the held-out loads, which must lie within the margin
_DOUBT_OF_ONE = 0.1  # a margin that rests on a few cuts is wider, by this over their number
_LEAST_RISE = 0.1  # of the force's exponent in the chip
# A meter shows no peak. Where the force's exponent in the chip is not the mechanics', a mill's peak
# gains on its mean by this share of the difference: a keen edge's by its thicker chip, and a honed
# one's by its radial force. From the linear law with an edge term.
_PEAK_RISE = 0.15


class Part(NamedTuple):
    """A row for each distinct cut. `axes` are those of `LoadFit`, at the cut's speed and feed."""

    machine: str
    started: str
    axes: Floats
    misses: Floats  # logarithms of the measured load over the mechanics'
    counts: Floats

    @property
    def has_two_cuts(self) -> bool:
        return bool(np.ptp(self.axes, axis=0).max() > _OTHER_CUT)


class Errors(NamedTuple):
    """Mean errors, in percent. All but the `handbook` are told each part's hardness."""

    handbook: float
    mechanics: float
    net: float
    net_in_use: float | None


def fit_loads(parts: Sequence[Part], mc: float) -> LoadFit:
    """The caller fills in the material, the mark of the mechanics and the margin."""
    axes, misses, counts = (np.concatenate(each) for each in list(zip(*parts, strict=True))[2:])
    of_part = np.repeat(np.eye(len(parts)), [len(part.misses) for part in parts], axis=0)
    widths = np.zeros((_KNOTS - 1, _KNOTS, axes.shape[1]))
    widths[:, 0], widths[:, 1:] = _EXPONENT_WIDTHS, np.eye(_KNOTS - 1)[..., None] * _BEND_WIDTHS
    noise, trust = np.sqrt(_CUT_NOISE**2 + _METER_NOISE**2 / counts), np.ones(len(misses))
    for _ in range(_ROUNDS):
        seen = axes[trust > 0.5]
        knots = np.linspace(seen.min(axis=0) - _SLACK, seen.max(axis=0) + _SLACK, _KNOTS)
        runs = (axes[:, None] - knots[:-1]).clip(0, np.diff(knots, axis=0))
        lines = np.einsum("rsa,swa->rwa", runs, widths).reshape(len(axes), -1)
        design = np.column_stack([lines, _BATCH_WIDTH * of_part, np.full(len(axes), 10.0)])
        weighted = design.T * trust / noise**2
        found = np.linalg.solve(weighted @ design + np.eye(design.shape[1]), weighted @ misses)
        off = (misses - design @ found) / noise
        spread = max(1.5 * float(np.median(np.abs(off))), 0.5)
        trust = 1 / (1 + (off / spread / np.where(off > 0, _HEAVY_SPREADS, _LIGHT_SPREADS)) ** 4)
    slopes = np.einsum("swa,wa->sa", widths, found[: lines.shape[1]].reshape(_KNOTS, -1))
    slopes[:, 0] = slopes[:, 0].clip(mc - 1 + _LEAST_RISE)
    heights = np.cumsum([np.zeros(len(knots.T)), *slopes * np.diff(knots, axis=0)], axis=0)
    fit = LoadFit("", 0.0, knots.T.tolist(), heights.T.tolist(), 0.0, {})
    # The lines average 0 in these cuts, so that a hardness means what it does for the mechanics.
    heights[:, 0] -= np.average(fit.shape(axes), weights=counts * trust)
    fit = fit._replace(heights=heights.T.tolist())
    hardnesses = [_quantile(p.misses - fit.shape(p.axes), p.counts, 0.5) for p in parts]
    return fit._replace(
        hardness=float(np.median(hardnesses)),
        last_hardness={part.machine: its for part, its in zip(parts, hardnesses, strict=True)},
        peak_rise=_PEAK_RISE * abs(float(slopes[:, 0].mean())),
        until=parts[-1].started,
    )


def testable(parts: Sequence[Part], after: str = "") -> list[int]:
    """The places of the last few parts that can tell one law from another."""
    later = range(LEAST_PARTS - 1, len(parts))
    places = [at for at in later if parts[at].has_two_cuts and parts[at].started > after]
    return places[-_MOST_TESTED_PARTS:]


def held_out(
    parts: Sequence[Part], places: Sequence[int], mc: float, in_use: LoadFit | None
) -> tuple[Errors, float]:
    """Each of these parts is predicted from those before it. Also returns a `LoadFit`'s margin."""
    tested, fits = [parts[at] for at in places], [fit_loads(parts[:at], mc) for at in places]
    counts = np.concatenate([part.counts for part in tested])

    def misses(its: Sequence[LoadFit | None]) -> Floats:
        return np.concatenate([*map(_misses, tested, its)])

    def percent(off: Floats) -> float:
        return round(100 * float(np.average(np.abs(np.expm1(-off)), weights=counts)), 1)

    errors = Errors(
        percent(np.concatenate([part.misses for part in tested])),
        percent(misses([None] * len(tested))),
        percent(off := misses(fits)),
        percent(misses([in_use] * len(tested))) if in_use else None,
    )
    covered = np.concatenate([_doubt(f, part.axes) for f, part in zip(fits, tested, strict=True)])
    margin = _quantile(off - covered, counts, _COVERED_SHARE) + _DOUBT_OF_ONE / len(counts)
    return errors, max(margin, LEAST_MARGIN)


def _misses(part: Part, fit: LoadFit | None) -> Floats:
    off = part.misses - (fit.shape(part.axes) if fit else 0)
    return off - _quantile(off, part.counts, 0.5)


def _doubt(fit: LoadFit, axes: Floats) -> Floats:
    lows, highs = np.transpose(fit.knots)[[0, -1]]
    return np.asarray(np.abs(axes - axes.clip(lows, highs)) @ DOUBT_EXPONENTS)


def _quantile(values: Floats, counts: Floats, share: float) -> float:
    order = np.argsort(values)
    passed = np.cumsum(counts[order]) - counts[order] / 2
    return float(np.interp(share * math.fsum(counts), passed, values[order]))
