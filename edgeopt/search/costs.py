"""Says a search's objectives, limits and spaces in the kernel's terms."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from edgeopt.cutting.batch import Cuts, Numbers
from edgeopt.cutting.objective import NO_COLUMN, POWER, CostKind
from edgeopt.cutting.quantities import Range, quantities
from edgeopt.cutting.shop import Machine, Recipe
from edgeopt.models.runtime import Floats
from edgeopt.search.job import as_rows, new_jobs
from edgeopt.search.requests import Search

if TYPE_CHECKING:
    from edgeopt.search.engine import Loaded

_ROUNDING_MARGIN = 4e-6
_CURVE_MARGIN = 5e-5
_ERROR_MARGIN = 3  # times the largest difference from onnxruntime that was seen at load
_FLOAT32_MARGIN = 4e-7  # the kernel multiplies the coupled bounds in 32 bits
_COST_FIELDS = ("objective", "a", "b", "c", "first_column", "second_column")
_SPACE_FIELDS = ("speed_low", "speed_high", "feed_low", "feed_high", "per_rev", "n_tick", "f_tick")


def objective_costs(cuts: Cuts) -> Numbers:
    """The kernel's net knows no corrections, so they go into the rates."""
    costs, every = cuts["cost"].copy(), np.arange(len(cuts))
    life, power = costs[:, -2:].T.astype(int)
    costs[:, 2] /= np.where(life == NO_COLUMN, 1.0, cuts["corrections"][every, life])
    costs[:, 3] *= np.where(power == NO_COLUMN, 1.0, cuts["corrections"][every, power])
    return costs


def distance_costs(points: Numbers) -> Numbers:
    costs = np.tile([CostKind.NEAREST, 0.0, 0.0, 0.0, NO_COLUMN, NO_COLUMN], (len(points), 1))
    costs[:, 1:3] = 1 / points
    return costs


def job_rows(request: Search, loaded: "Loaded") -> Floats:
    cuts, space, costs, starts, preferred_rpm, caution = request
    columns, model = cuts.columns, cuts.columns.model
    ticks = np.stack([space.ticks(points) for points in starts], axis=1)
    is_known = ~np.isnan(ticks[:, :, 0])
    ticks[:, 0] = np.where(is_known[:, :1], ticks[:, 0], ticks[:, -1])
    span = np.maximum(space.speed_high - space.speed_low, 1)
    jobs = new_jobs(
        len(cuts),
        len(model.inputs),
        model.width,
        **{name: getattr(space, name) for name in (*_SPACE_FIELDS, "band_count", "bands")},
        **dict(zip(_COST_FIELDS, costs.T, strict=True)),
        coupled_low=space.coupled_low * (1 + _FLOAT32_MARGIN),
        coupled_high=space.coupled_high * (1 - _FLOAT32_MARGIN),
        preferred_gene=((preferred_rpm / space.n_tick - space.speed_low) / span).clip(0, 1),
        start_count=is_known.sum(axis=1),
        factors=cuts["factors"][:, columns.inputs],
        limits=_result_limits(cuts, loaded, caution),
    )
    jobs["starts"][:, : len(starts)] = np.where(np.isnan(ticks), 0.0, ticks)
    if columns.has_curve:
        upper = model.columns[POWER][2]
        correction = cuts["corrections"][:, 2 * len(model.outputs) + model.outputs.index(POWER)]
        jobs["power_column"], jobs["curve"] = upper, np.nan_to_num(cuts["curve"])
        jobs["curve"][..., 1] *= (1 - caution * _CURVE_MARGIN) / correction[:, None]
        jobs["curve_count"] = (~np.isnan(cuts["curve"][..., 0])).sum(axis=1)
    return as_rows(jobs)


def _result_limits(cuts: Cuts, loaded: "Loaded", caution: float) -> Numbers:
    """The limits, drawn in by a hair, so that onnxruntime agrees with the device at their edge."""
    columns, model = cuts.columns, cuts.columns.model
    limits = np.empty((len(cuts), model.width, 3))
    lows, highs, per_unit = limits.transpose(2, 0, 1)
    lows[:], highs[:] = -np.inf, np.inf
    given, results = cuts["limits"][:, : len(columns.limited_outputs)], columns.from_result
    lows[:, results[columns.lowers]] = given[..., 0] / cuts["corrections"][:, columns.lowers]
    highs[:, results[columns.uppers]] = given[..., 1] / cuts["corrections"][:, columns.uppers]
    kind, _, per_edge, _, life, _ = cuts["cost"].T
    worn = np.flatnonzero((kind == CostKind.PER_MM) & (per_edge != 0))
    at = worn, life[worn].astype(int)
    lows[at] = np.maximum(lows[at], 1e-6)  # a negative life would look like a profit
    if model.has_bounds:
        highs[:, -1] = 1.0
    edges = abs(limits[..., :2])
    size = np.where(edges < np.inf, edges, 0.0).max(axis=2)
    margin = caution * (size * _ROUNDING_MARGIN + np.multiply(loaded.error, _ERROR_MARGIN))
    lows += margin
    highs -= margin
    per_unit[:] = 1 / np.maximum(size, loaded.typical)
    if model.has_bounds:  # with no allowed point, the closest one should still be covered
        per_unit[:, -1] = 1000.0
    return limits


def probe_ranges(machine: Machine, recipe: Recipe) -> Sequence[Range]:
    """Where a model's inputs lie: its own ranges, or else what this machine would feed it."""
    if recipe.model.usual:
        return [recipe.model.usual[name] for name in recipe.model.inputs]
    corners = [
        quantities(recipe.process, recipe.given, n_rpm, f_mm_min)
        for n_rpm in machine.n_rpm
        for f_mm_min in machine.f_mm_min
    ]
    ranges = []
    for name in recipe.model.inputs:
        seen = [corner.get(name, 1.0) for corner in corners]
        ranges.append(recipe.model.ranges.get(name, (min(seen), max(seen))))
    return ranges
