"""Trains a model that starts from a tool's mechanics, and scores it on held-out conditions."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from edgeopt.cutting.objective import TOOL_LIFE
from edgeopt.cutting.quantities import Range
from edgeopt.errors import InputError
from edgeopt.models.builder import GraphBuilder
from edgeopt.models.metadata import Metadata, write_metadata
from edgeopt.models.runtime import Floats
from edgeopt.models.training import train as plain
from edgeopt.models.training.axes import axes_of
from edgeopt.models.training.corrected_export import DEVIATIONS, CorrectedOutput, add_corrected
from edgeopt.models.training.correction import FACTOR_WIDTH, Basis, Correction, fit_correction
from edgeopt.models.training.export import add_fitted, finish
from edgeopt.models.training.prior import Prior
from edgeopt.models.training.sampling import Sampled, inputs_for, sample_mechanics
from edgeopt.models.training.table import Table

SOURCE = "mechanics"
# The first of these that was measured corrects those that were not.
_LOADS = ("force_n", "peak_force_n", "torque_nm", "power_kw", "thrust_n")
_FOLLOWERS = (*_LOADS, "deflection_mm", "stress_mpa")
_LOOSENESS = {"ra_um": 3.0, "scallop_um": 3.0, TOOL_LIFE: 4.0}
_ANY_FACTOR_WIDTH = 30.0
_ABSURD_FACTOR = 8.0


class _Measured(NamedTuple):
    correction: Correction
    repeat_noise: float
    score: plain.Score
    held_out: Floats
    details: dict[str, Any]


def train_from_mechanics(
    prior: Prior,
    table: Table,
    progress: Callable[[float], None] = lambda share: None,
    experiment_rows: int | None = None,
) -> plain.Trained:
    """`table` is from `Prior.complete`. Rows after `experiment_rows` do not extend the region."""
    names, is_known = table.output_names, table.outputs > 0
    tied = [name for name in names if prior.source_of(name)]
    measured = [name for name in tied if is_known[:, names.index(name)].any()]
    others = [name for name in names if name not in tied]
    if not measured:
        raise InputError(
            f"The mechanics give {', '.join(prior.outputs)}, and no --output is one of them. "
            f"Rename one, or tie it to one, as in --tie {names[0]}=power_kw."
        )
    axes = axes_of(table, prior)
    if len(axes.centre) > plain.MAX_FEATURES:
        raise InputError(f"A model takes at most {plain.MAX_FEATURES} inputs and labels that vary.")
    region = prior.region(prior.cuts(table.input_names, table.inputs[:experiment_rows]))
    every_corner = np.transpose(list(itertools.product(*region.values())))
    corners = inputs_for(prior, table, dict(zip(region, every_corner, strict=True)))
    points = axes.apply(table.inputs)
    with threadpool_limits(1):
        sampled, basis = sample_mechanics(prior, table, axes, region), Basis.around(points)
        fits = {name: _fit_output(prior, table, name, sampled, basis, points) for name in measured}
    progress(0.5)

    leader = next((name for name in _LOADS if name in fits), None)
    outputs, stored = [], {}
    for name in tied:
        surface, doubt, error = sampled[prior.ties.get(name, name)]
        follows = name if name in fits else leader if name in _FOLLOWERS else None
        stored[name] = {"source": SOURCE, "tool": prior.tool.name, "material": prior.material}
        details: dict[str, Any] = {"corrected_by": follows, "sampling_percent": _percent(error)}
        if fit := fits.get(name):
            doubt = DEVIATIONS * fit.repeat_noise
            details |= fit.score._asdict() | fit.details
        stored[name] |= details
        outputs.append(CorrectedOutput(surface, follows, math.hypot(doubt, error)))
    graph = GraphBuilder(len(table.input_names))
    corrections = {name: fit.correction for name, fit in fits.items()}
    results, outside = add_corrected(graph, axes, basis, corrections, outputs, axes.apply(corners))
    places = np.arange(3 * len(tied)).reshape(3, -1)
    scores = {name: fit.score for name, fit in fits.items()}
    held_out = {name: fit.held_out for name, fit in fits.items()}
    if others:
        alone = plain.fit(only(table, others), lambda share: None, experiment_rows)
        more, leverage = add_fitted(
            graph, alone.features, alone.plain, alone.coverage, alone.outputs
        )
        results = graph.apply("Concat", results, more, axis=1)
        outside = graph.apply("Add", outside, leverage)
        places = np.c_[places, places.size + np.arange(3 * len(others)).reshape(3, -1)]
        scores |= alone.scores
        held_out |= dict(zip(others, alone.held_out.T, strict=True))
        stored |= {name: score._asdict() for name, score in alone.scores.items()}
    proto = finish(graph, results, places[:, [[*tied, *others].index(n) for n in names]], outside)
    ranges = _ranges(table, corners, is_confined=bool(others))
    metadata = Metadata(table.input_names, names, ranges, stored, table.categories)
    write_metadata(proto, metadata)
    progress(1.0)
    conditions = int(plain.conditions_of(table.input_names, table.inputs).max()) + 1
    guesses = np.column_stack([held_out.get(n, np.full(len(points), np.nan)) for n in names])
    scores = {name: scores[name] for name in names if name in scores}
    return plain.Trained(proto, metadata, conditions, scores, guesses)


def only(table: Table, outputs: list[str]) -> Table:
    columns = [table.output_names.index(name) for name in outputs]
    return replace(table, output_names=tuple(outputs), outputs=table.outputs[:, columns])


def _fit_output(
    prior: Prior,
    table: Table,
    name: str,
    sampled: dict[str, Sampled],
    basis: Basis,
    points: Floats,
) -> _Measured:
    column, source = table.outputs[:, table.output_names.index(name)], prior.ties.get(name, name)
    known = column > 0
    measured, inputs, points = column[known], table.inputs[known], points[known]
    design = plain.design_of(plain.conditions_of(table.input_names, inputs), points)
    exact = prior.predict(prior.cuts(table.input_names, inputs))[0][:, prior.outputs.index(source)]
    factor = math.exp(np.mean(np.log(measured) - exact))
    _require_plausible(prior, name, factor, design.conditions)

    # Repeats of one cut share its errors, so they count as one point.
    ratios = np.log(measured) - sampled[source].surface.predict(points)
    means = plain.group_means(design.point_of_row, ratios)
    repeats = max(len(ratios) - len(means), 1)
    repeat_noise = math.sqrt(((ratios - means[design.point_of_row]) ** 2).sum() / repeats)
    widths = _LOOSENESS.get(source, 1.0), _ANY_FACTOR_WIDTH if name in prior.ties else FACTOR_WIDTH
    misses, margins, alone = np.empty((3, len(ratios)))
    for fold in np.unique(design.folds):
        seen = design.folds != fold
        out = ~seen[design.point_of_row]
        correction = fit_correction(basis, design.points[seen], means[seen], *widths)
        mean, deviation = correction.predict(basis, points[out])
        misses[out], margins[out] = ratios[out] - mean, np.hypot(deviation, repeat_noise)
        alone[out] = exact[out] + (ratios[~out].mean() if name in prior.ties else 0.0)
    held_out = np.full(len(column), np.nan)
    held_out[known] = measured / np.exp(misses)
    above, below = (float(np.mean(sign * misses <= DEVIATIONS * margins)) for sign in (-1, 1))
    score = plain.score_of(measured, held_out[known], above, below, {SOURCE: 1.0})
    details = {
        "factor": float(f"{factor:.4g}"),
        "mechanics_mape_percent": _percent(np.abs(np.exp(alone) / measured - 1).mean()),
    }
    correction = fit_correction(basis, design.points, means, *widths)
    # However alike the cuts were, the mechanics still guide the optimiser.
    return _Measured(correction, repeat_noise, score._replace(weak=False), held_out, details)


def _require_plausible(prior: Prior, name: str, factor: float, conditions: int) -> None:
    if name in prior.ties and conditions < 2:
        raise InputError(f"{name} is tied, and checking its scale takes two different cuts.")
    if name in _FOLLOWERS and not 1 / _ABSURD_FACTOR < factor < _ABSURD_FACTOR:
        raise InputError(
            f"{name} is {factor:.3g} times what [tools.{prior.tool.name}] should give in "
            f"{prior.material}. Check the tool, the material and each column's unit. For a "
            f"reading in a unit of its own, use another name and --tie NAME={name}."
        )


def _percent(share: float) -> float:
    return round(100 * float(share), 2)


def _ranges(table: Table, corners: Floats, is_confined: bool) -> dict[str, Range]:
    """An output with no mechanics confines the model to the table, but not to one diameter."""
    ranges = plain.ranges_of(table)
    has_own_speeds = "vc_m_min" in ranges and "f_mm_min" not in ranges
    for name, values, made in zip(table.input_names, corners.T, table.inputs.T, strict=True):
        is_free = name == "diameter_mm" and has_own_speeds and not np.ptp(made)
        if np.ptp(values) and (is_free or not is_confined):
            ranges[name] = float(f"{values.min():.12g}"), float(f"{values.max():.12g}")
    return ranges
