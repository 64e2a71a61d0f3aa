"""Samples the mechanics into surfaces, which share one layer of tanh units."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from edgeopt.cutting.quantities import Range
from edgeopt.models.runtime import Floats
from edgeopt.models.training.axes import Axes
from edgeopt.models.training.prior import Cuts, Prior
from edgeopt.models.training.surface import Surface, Units, padded
from edgeopt.models.training.table import Table

_SAMPLES, _CHECKED = 2400, 400
_UNITS, _STEPS = {"turning": 12, "milling": 48}, {"turning": 60, "milling": 500}
_DECAY = 1e-6  # keeps out huge weights that cancel, which 32-bit floats cannot carry


class Sampled(NamedTuple):
    """In logarithms. `doubt` is the handbook's; `error` holds for 95 % of the unseen samples."""

    surface: Surface
    doubt: float
    error: float


def sample_mechanics(
    prior: Prior, table: Table, axes: Axes, region: Mapping[str, Range]
) -> dict[str, Sampled]:
    cuts = _scattered(region, prior.cuts(table.input_names, table.inputs))
    points, (targets, doubts) = axes.apply(inputs_for(prior, table, cuts)), prior.predict(cuts)
    surfaces = _fit(points[_CHECKED:], targets[_CHECKED:], prior.process)
    misses = [s.predict(points[:_CHECKED]) for s in surfaces] - targets[:_CHECKED].T
    errors = np.quantile(np.abs(misses), 0.95, axis=1)
    sampled = map(Sampled, surfaces, doubts.tolist(), errors.tolist())
    return dict(zip(prior.outputs, sampled, strict=True))


def inputs_for(prior: Prior, table: Table, cuts: Cuts) -> Floats:
    """What the mechanics do not read is as in the table's first row."""
    values, inputs = prior.quantities(cuts), np.tile(table.inputs[0], (len(cuts["f_mm_rev"]), 1))
    for i, name in enumerate(table.input_names):
        inputs[:, i] = values.get(name, inputs[:, i])
    return inputs


def _scattered(region: Mapping[str, Range], made: Cuts) -> Cuts:
    """Densest among the heavy cuts and near the table's, with some on each face of the region."""
    random = np.random.default_rng(0)
    rows = random.integers(len(made["f_mm_rev"]), size=_SAMPLES)
    is_near, cuts = random.random(_SAMPLES) < 0.2, {}
    for name, (low, high) in region.items():
        shares = random.uniform(-0.05, 1.05, _SAMPLES)
        values = low + shares * (high - low)
        if low > 0:
            values = np.where(random.random(_SAMPLES) < 0.6, low * (high / low) ** shares, values)
        near = made[name][rows] * random.lognormal(0, 0.3, _SAMPLES)
        cuts[name] = np.where(is_near, near, values).clip(low, high)
    return cuts


def _fit(points: Floats, targets: Floats, process: str) -> list[Surface]:
    """Only the units' own weights are searched for: the rest follow by least squares."""
    count, units = points.shape[1], _UNITS[process]
    is_read = np.ptp(points, axis=0) > 1e-9
    scale = np.eye(count + 1)[:, np.r_[True, is_read]]
    scale[1:, 1:] /= points[:, is_read].std(axis=0)
    scale[0, 1:] = -points.mean(axis=0) @ scale[1:, 1:]
    plane = np.c_[np.ones(len(points)), points] @ scale
    width = plane.shape[1]

    def solve(incoming: Floats) -> tuple[Floats, Floats]:
        design = np.c_[plane, np.tanh(plane @ incoming.reshape(width, units))]
        decay = np.diag(_DECAY * len(design) * (np.arange(width + units) >= width))
        return design, np.linalg.solve(design.T @ design + decay, design.T @ targets)

    def loss(incoming: Floats) -> tuple[float, Floats]:
        design, weights = solve(incoming)
        misses, outgoing = design @ weights - targets, weights[width:]
        slope = plane.T @ (misses @ outgoing.T * (1 - design[:, width:] ** 2))
        total = (misses**2).sum() + _DECAY * len(design) * (outgoing**2).sum()
        return float(total), 2 * slope.ravel()

    start = np.random.default_rng(0).normal(0, 0.5, width * units)
    options = {"maxfun": _STEPS[process], "maxcor": 20}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    incoming = padded(scale @ best.reshape(width, units), count)
    return [
        Surface(padded(scale @ weights[:width], count), [Units("Tanh", incoming, weights[width:])])
        for weights in solve(best)[1].T
    ]
