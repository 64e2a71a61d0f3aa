"""Maps the n-f plane around one answer, with the model and the limits that gave it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from edgeopt.cutting import chatter
from edgeopt.cutting.batch import Cuts, on_bases
from edgeopt.cutting.objective import Extreme
from edgeopt.cutting.predictions import MadeCut, inputs_of
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.quantities import Range
from edgeopt.cutting.rules import rules_of
from edgeopt.cutting.space import Bounds, Box, bounds_of
from edgeopt.models.runtime import Model
from edgeopt.web.drawing.pictures import Edge, PointKind, Values, Window
from edgeopt.web.views.reasons import limiting_keys
from edgeopt.web.views.units import METRIC, Units
from edgeopt.web.views.wording import label_for, with_unit

_GRID_POINTS, _MARGIN = 80, 0.12

Message = Mapping[str, Any]


@np.errstate(all="ignore")
def map_window(problem: Problem, model: Model, message: Message, units: Units = METRIC) -> Window:
    """Each pixel is a row of a batch."""
    cut, points = Cuts.of([problem], model.predict), _points(problem, message)
    bounds = bounds_of(cut)
    n_axis, f_axis = _axes(bounds, list(points.values()), problem.recipe.is_tool)
    plane = np.stack(np.meshgrid(n_axis, f_axis), axis=2)
    pixels, line = cut.take(np.zeros(_GRID_POINTS**2, int)), cut.take(np.zeros(_GRID_POINTS, int))
    # Line by line, because onnxruntime keeps the memory of its largest batch.
    settings, forecasts = plane.reshape(-1, 2), np.vstack([line.forecast(each) for each in plane])
    keys = limiting_keys(message)
    edges = [
        *_limit_edges(pixels, settings, forecasts, keys, units),
        *_curve_edges(pixels, settings, forecasts, keys),
        *_bound_edges(bounds, on_bases(*settings.T), forecasts[:, -1], keys),
    ]
    objective, label, spelling = _objective(problem, pixels, settings, forecasts, edges, units)
    if any(name in model.facts.columns for name in problem.recipe.objective.names):
        objective = np.where(edges[-1].excess <= 0, objective, np.nan)
    edges = [edge._replace(excess=edge.excess.reshape(plane.shape[:2])) for edge in edges]
    title = f"{message['machine']}, tool {message['tool']}: {problem.recipe.name}"
    colours, bands = objective.reshape(plane.shape[:2]), list(problem.machine.avoid_rpm)
    unstable = _unstable_speeds(problem, points)
    points = {kind: (n, units.value("f_mm_min", f)) for kind, (n, f) in points.items()}
    f_axis, feed_unit = units.value("f_mm_min", f_axis), units.unit("f_mm_min")
    return Window(
        title, n_axis, f_axis, colours, label, spelling, edges, bands, points, feed_unit, *unstable
    )


def _unstable_speeds(
    problem: Problem, points: Mapping[PointKind, Range]
) -> tuple[Sequence[Range], Sequence[Range]]:
    """Those that chatter at the advised feed, and those that advice keeps out of."""
    cutter = problem.recipe.cutter
    if not (cutter and cutter.tool.modes):
        return (), rules_of(problem).unstable_rpm
    cut = cutter.cut(problem.given)
    n_rpm, f_mm_min = points.get("recommended") or points.get("current") or (1, cut.f_mm_rev)
    speeds = problem.machine.n_rpm
    unstable = chatter.unstable_speeds(cutter.tool, cut, f_mm_min / n_rpm, speeds, False)
    return unstable, rules_of(problem).unstable_rpm


def _points(problem: Problem, message: Message) -> dict[PointKind, Range]:
    points: dict[PointKind, Range] = {}
    if motion := problem.motion:
        points["programmed"], points["current"] = motion.overridden(100, 100), motion[:2]
    if target := message["target"]:
        points["recommended"] = message["n_rpm"], message["f_mm_min"]
        aim = target["n_rpm"], target["f_mm_min"]
        if not np.allclose(aim, points["recommended"], rtol=0.02, atol=0):
            points["target"] = aim
    return points


def _axes(bounds: Bounds, points: Sequence[Range], is_tool: bool) -> tuple[Values, Values]:
    """Shows what the bounds leave and every point, with a margin.

    Limits do not narrow it. With no overrides to set the scale, a tool's is near its advice.
    """
    box = bounds.box(np.array([not key.startswith("limits.") for key in bounds.keys]))
    if is_tool and len(points) == 1:
        near = on_bases(*np.transpose(points))
        box = box.within(Box(near * [0, 0.55, 0.45, 0], near * [np.inf, 1.25, 1.25, np.inf]))
    elif is_tool and not points:
        box = box._replace(highs=np.fmin(box.highs, 1.2 * bounds.box().highs))
    _, speed, feed, per_rev = zip(box.lows[0], box.highs[0], strict=True)
    feed = max(feed[0], per_rev[0] * speed[0]), min(feed[1], per_rev[1] * speed[1])
    axes = []
    for index, ends in enumerate((speed, feed)):
        machine = bounds.lows[0, index], bounds.highs[0, index]
        shown = [*(ends if ends[0] <= ends[1] else machine), *(p[index] for p in points)]
        low, high = min(shown), max(shown)
        margin = _MARGIN * max(high - low, high / 5)
        axes.append(
            np.linspace(max(low - margin, low / 2, high / 1e3), high + margin, _GRID_POINTS)
        )
    return axes[0], axes[1]


def _excess(lower: Any, upper: Any, low: float, high: float) -> Values:
    """Relative to the bound, so that edges can be compared. NaN is outside."""
    sides = [
        sign * (value - bound) / (abs(bound) or 1)
        for sign, value, bound in ((-1, lower, low), (1, upper, high))
        if np.isfinite(bound)
    ]
    excess = np.max([np.full_like(lower, -1), *sides], axis=0)
    tidy: Values = np.nan_to_num(excess, nan=1).clip(-1, 1)
    return tidy - 1e-9  # a range of one value keeps that value


def _limit_edges(
    pixels: Cuts, settings: Values, forecasts: Values, keys: Sequence[str], units: Units
) -> Iterator[Edge]:
    lowers, uppers = pixels.limited(settings, forecasts)
    limits = pixels.columns.limited, pixels["limits"][0].tolist(), lowers.T, uppers.T
    for name, (low, high), lower, upper in zip(*limits, strict=True):
        for side, sign, ends in (("min", "≥", (low, np.inf)), ("max", "≤", (-np.inf, high))):
            if np.isfinite(limit := ends[side == "max"]):
                amount = with_unit(name, float(f"{limit:.4g}"), units)
                label = f"{label_for(name, units)} {sign} {amount}"
                excess = _excess(lower, upper, *ends)
                yield Edge(label, "limit", excess, f"limits.{name}.{side}" in keys)


def _curve_edges(
    pixels: Cuts, settings: Values, forecasts: Values, keys: Sequence[str]
) -> Iterator[Edge]:
    if pixels.columns.has_curve:
        share = pixels.curve_share(settings, forecasts)
        excess = _excess(share, share, -np.inf, 1)
        yield Edge("the spindle's power curve", "limit", excess, "spindle_curve" in keys)


def _bound_edges(
    bounds: Bounds, bases: Values, extrapolation: Values, keys: Sequence[str]
) -> Iterator[Edge]:
    """The model's coverage comes last."""

    def outline(starts: tuple[str, ...], least: Any = -1) -> tuple[Values, bool]:
        excess = np.zeros(len(bases)) + least
        for key, basis, low, high in zip(bounds.keys, *(c[0] for c in bounds[1:]), strict=True):
            if key.startswith(starts):
                excess = np.maximum(excess, _excess(bases[:, basis], bases[:, basis], low, high))
        return excess, any(key.startswith(starts) for key in keys)

    yield Edge("the machine's range", "machine", *outline(("n_rpm", "f_mm_min")))
    yield Edge("the overrides' range", "override", *outline(("spindle_", "feed_")))
    # Scaled down, since it grows much faster than the others and would bend their lines.
    beyond = np.nan_to_num(extrapolation - 1, nan=1).clip(-1, 1) / 4
    yield Edge("the model's coverage", "coverage", *outline(("ranges.", "coverage"), beyond))


def _objective(
    problem: Problem,
    pixels: Cuts,
    settings: Values,
    forecasts: Values,
    edges: Sequence[Edge],
    units: Units,
) -> tuple[Values, str, str]:
    """The values, their label, and how to write a level."""
    objective, model = problem.recipe.objective, problem.recipe.model
    cost: Values = pixels.cost(settings, forecasts)
    if isinstance(objective, Extreme):
        factor = 1 if objective.name in model.columns else problem.quantities(1, 1)[objective.name]
        better = "less" if objective.sign > 0 else "more"
        label = f"{label_for(objective.name, units)}, {better} is better"
        return units.value(objective.name, cost * objective.sign * factor), label, "{:.4g}"
    if problem.motion:
        point, cut = problem.motion.overridden(100, 100), pixels.take(np.arange(1))
        [inputs] = inputs_of([MadeCut(problem.recipe, problem.given, *point)])
        is_known = not objective.names or inputs.is_covered[0]
        [programmed] = cut.cost(np.array([point]), cut.forecast(np.array([point])))
        if is_known and 0 < programmed < np.inf:
            return 100 * (1 - cost / programmed), "gain over the programmed point", "{:+g} %"
    is_usable = np.isfinite(cost) & (cost > 0)
    is_allowed = is_usable & np.all([edge.excess <= 0 for edge in edges], axis=0)
    best = cost.min(where=is_allowed if is_allowed.any() else is_usable, initial=np.inf)
    return 100 * (1 - cost / best), "gain over the best point", "{:+g} %"
