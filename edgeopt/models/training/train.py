"""Trains a model on a table, and scores it on held-out cutting conditions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from scipy.special import stdtrit  # scipy.stats takes longer to import than a table to train
from threadpoolctl import threadpool_limits

from edgeopt.cutting.quantities import DERIVED, Range
from edgeopt.errors import InputError
from edgeopt.models.metadata import Metadata, write_metadata
from edgeopt.models.runtime import Floats
from edgeopt.models.training.coverage import Coverage
from edgeopt.models.training.export import FittedOutput, export
from edgeopt.models.training.features import Features
from edgeopt.models.training.selection import STRUCTURES, select
from edgeopt.models.training.table import Table

Indexes = NDArray[np.intp]

MIN_CONDITIONS = 4
MAX_FEATURES = 20
_MAX_FOLDS, _MAX_POINTS = 8, 700
_FEW_CONDITIONS = 12  # up to here each is a fold: two held out at once would be too many
_CONFIDENCE = 0.95
_WEAK_R2 = 0.05
_CONSTANT_TOLERANCE = 1e-3  # an input that never varied still needs room for rounding


class Score(NamedTuple):
    """`coverage` is the smaller of the two bounds' shares of held-out rows."""

    r2: float
    mape_percent: float
    coverage: float
    coverage_lower: float
    coverage_upper: float
    structure: dict[str, float]
    weak: bool


class Trained(NamedTuple):
    proto: onnx.ModelProto
    metadata: Metadata
    conditions: int
    scores: dict[str, Score]
    held_out: Floats


class Design(NamedTuple):
    """Rows with the same inputs are one point. Each point lies in the fold of its condition."""

    points: Floats
    point_of_row: Indexes
    folds: Indexes
    conditions: int


class Fit(NamedTuple):
    features: Features
    plain: Features
    coverage: Coverage
    outputs: list[FittedOutput]
    scores: dict[str, Score]
    held_out: Floats


def train(
    table: Table,
    progress: Callable[[float], None] = lambda share: None,
    experiment_rows: int | None = None,
) -> Trained:
    """Rows after `experiment_rows` may lack outputs, as NaN, so they do not extend the coverage."""
    features, plain, coverage, outputs, scores, held_out = fit(table, progress, experiment_rows)
    proto = export(len(table.input_names), features, plain, coverage, outputs)
    metadata = Metadata(
        table.input_names,
        table.output_names,
        ranges_of(table),
        {name: score._asdict() for name, score in scores.items()},
        table.categories,
    )
    write_metadata(proto, metadata)
    conditions = int(conditions_of(table.input_names, table.inputs).max()) + 1
    return Trained(proto, metadata, conditions, scores, held_out)


def fit(table: Table, progress: Callable[[float], None], experiment_rows: int | None) -> Fit:
    features, plain = Features.of(table, take_logs=True), Features.of(table, take_logs=False)
    if not 1 <= len(features.centre) <= MAX_FEATURES:
        raise InputError(f"A model needs 1 to {MAX_FEATURES} inputs and labels that vary.")
    coverage = Coverage.of(np.unique(plain.apply(table.inputs[:experiment_rows]), axis=0))
    widening = np.sqrt(1 + coverage.leverage(plain.apply(table.inputs)))
    steps = iter(np.linspace(0, 1, len(STRUCTURES) * len(table.output_names) + 1)[1:])
    outputs, scores, held_out = [], [], np.full(table.outputs.shape, np.nan)
    with threadpool_limits(1):  # the matrices are small: more threads only wait for each other
        for i, measured in enumerate(table.outputs.T):
            known = ~np.isnan(measured)
            inputs = table.inputs[known]
            design = design_of(conditions_of(table.input_names, inputs), features.apply(inputs))
            output, score, held_out[known, i] = _fit_output(
                design, measured[known], widening[known], lambda: progress(next(steps))
            )
            outputs.append(output)
            scores.append(score)
    by_name = dict(zip(table.output_names, scores, strict=True))
    return Fit(features, plain, coverage, outputs, by_name, held_out)


def conditions_of(names: Sequence[str], inputs: Floats) -> Indexes:
    """A condition is a speed, feed, depth and width: it is held out at every wear and material."""
    chosen = [i for i, name in enumerate(names) if name in (*DERIVED, "ap_mm", "ae_mm")]
    numbers = _numbered(inputs[:, chosen or slice(None)])
    return numbers if numbers.max() + 1 >= MIN_CONDITIONS else _numbered(inputs)


def _numbered(rows: Floats) -> Indexes:
    """Equal rows get one number, in sorted order. `np.unique` by rows takes many times as long."""
    rows, numbers = rows.astype(np.float32), np.zeros(len(rows), np.intp)
    order = np.lexsort(rows.T[::-1])
    numbers[order[1:]] = np.diff(rows[order], axis=0).any(axis=1).cumsum()
    return numbers


def design_of(condition_of_row: Indexes, rows: Floats) -> Design:
    conditions = int(condition_of_row.max()) + 1
    folds = conditions if conditions <= _FEW_CONDITIONS else _MAX_FOLDS
    fold_of_row = (np.random.default_rng(0).permutation(conditions) % folds)[condition_of_row]
    cell = 1e-4  # in a large table, neighbours within a fold merge until few enough are left
    shifted = rows - rows.min(axis=0)
    while (merged := _numbered(np.c_[shifted // cell, fold_of_row])).max() >= _MAX_POINTS:
        cell = max(cell * 1.2, 0.02)
    points = np.column_stack([group_means(merged, column) for column in rows.T])
    return Design(
        points, merged, np.rint(group_means(merged, fold_of_row)).astype(np.intp), conditions
    )


def group_means(groups: Indexes, values: NDArray[np.number]) -> Floats:
    return np.bincount(groups, values.astype(float)) / np.bincount(groups)


def _fit_output(
    design: Design, measured: Floats, widening: Floats, advance: Callable[[], None]
) -> tuple[FittedOutput, Score, Floats]:
    if design.conditions < MIN_CONDITIONS:
        raise InputError(
            f"The table has {design.conditions} different cutting conditions, and a model that can "
            f"be checked needs at least {MIN_CONDITIONS}. `edgeopt design` plans an experiment."
        )
    is_logged = bool(measured.min() > 0)
    targets = np.log(measured) if is_logged else measured
    means, repeats = group_means(design.point_of_row, targets), np.bincount(design.point_of_row)
    selected = select(design.points, means, repeats, design.folds, advance)
    predicted = selected.held_out[design.point_of_row]
    misses, folds = (targets - predicted) / widening, design.folds[design.point_of_row]

    # A bound is judged on a fold that had no part in setting it.
    above_lower = below_upper = 0.0
    for fold in np.unique(folds):
        below, above = _margins(misses[folds != fold], design.conditions)
        above_lower += np.sum(misses[folds == fold] >= -below) / len(misses)
        below_upper += np.sum(misses[folds == fold] <= above) / len(misses)
    predicted = np.exp(predicted) if is_logged else predicted
    output = FittedOutput(selected.surface, is_logged, *_margins(misses, design.conditions))
    return (
        output,
        score_of(measured, predicted, above_lower, below_upper, selected.shares),
        predicted,
    )


def score_of(
    measured: Floats,
    predicted: Floats,
    above_lower: float,
    below_upper: float,
    structure: dict[str, float],
) -> Score:
    errors, nonzero = predicted - measured, measured != 0
    r2 = 1 - np.mean(errors**2) / measured.var() if np.ptp(measured) else 0.0
    mape_percent = 100 * np.abs(errors[nonzero] / measured[nonzero]).sum() / max(nonzero.sum(), 1)
    numbers = r2, mape_percent, min(above_lower, below_upper), above_lower, below_upper
    r2, mape_percent, both, lower, upper = (round(float(number), 4) for number in numbers)
    return Score(r2, mape_percent, both, lower, upper, structure, r2 < _WEAK_R2)


def _margins(misses: Floats, conditions: int) -> tuple[float, float]:
    """Student's bound, or the misses' own quantile where their tail is heavier."""
    normal = stdtrit(conditions - 1, _CONFIDENCE) * np.sqrt(np.mean(misses**2))
    low, high = np.quantile(misses, [1 - _CONFIDENCE, _CONFIDENCE])
    return float(max(normal, -low)), float(max(normal, high))


def ranges_of(table: Table) -> dict[str, Range]:
    ranges = {}
    for name, values in zip(table.input_names, table.inputs.T, strict=True):
        low, high = float(f"{values.min():.12g}"), float(f"{values.max():.12g}")
        room = abs(low) * _CONSTANT_TOLERANCE if low == high else 0.0
        ranges[name] = low - room, high + room
    return ranges
