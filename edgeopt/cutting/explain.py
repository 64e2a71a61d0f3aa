"""The reasons behind an answer: what binds it, what it gains, and why nothing fits."""

import math
from collections.abc import Sequence

import numpy as np

from edgeopt.cutting.batch import Cuts, Mask, Numbers, on_bases, words_for
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.overrides import Overrides
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.rules import limits_of, rules_of
from edgeopt.cutting.shop import Forecast
from edgeopt.cutting.space import FIXED, ONE_SPEED, Bounds, Box, space_of

_NEAR_BOUND, _NEAR_LIMIT = 0.001, 0.003
_TOO_HEAVY = ("limits.stress_mpa.max", "limits.deflection_mm.max", "spindle_curve")
_LIGHTER_CUT = "The cut is too heavy at every feed that is allowed: take a smaller ap_mm or ae_mm."
_UNITS = "", "n_rpm", "f_mm_min", "f_mm_rev"


def binding(
    cuts: Cuts,
    settings: Numbers,
    forecasts: Numbers,
    bounds: Bounds,
    step: Box | None = None,
    is_detour: Mask | None = None,
) -> list[list[str]]:
    """The configuration keys whose edge each setting lies on."""
    columns, nowhere = cuts.columns, np.zeros(len(cuts), bool)
    tick = cuts["tick_percent"] / settings[:, 2:].min(axis=1)
    near = np.fmax(_NEAR_BOUND, tick * 0.999)[:, None]
    predicted = np.stack([forecasts[:, columns.lowers], forecasts[:, columns.uppers]], axis=2)
    limits = cuts["limits"][:, : len(columns.limited_outputs)]
    gap = np.maximum(near, _NEAR_LIMIT)[..., None] * np.maximum(abs(predicted), abs(limits))
    on_limit = np.isfinite(limits) & (abs(predicted - limits) <= gap)
    at = on_bases(settings[:, 0], settings[:, 1])
    at[:, FIXED] = np.nan
    on_step = nowhere
    if step:
        on_step = (np.fmin(abs(at - step.lows), abs(at - step.highs)) <= near * at).any(axis=1)
    at = np.take_along_axis(at, bounds.bases, axis=1)
    at[:, [key == ONE_SPEED for key in bounds.keys]] = np.nan  # that goes without saying
    on_high = abs(at - bounds.highs) <= near * at
    on_low = ~on_high & (abs(at - bounds.lows) <= near * at)
    n_rpm = settings[:, :1]
    on_band = (abs(n_rpm - cuts["bands"].reshape(len(cuts), -1)) <= near * n_rpm).any(axis=1)
    on_lobe = nowhere.copy()
    rows = np.flatnonzero(on_band)
    for row, problem in zip(rows.tolist(), cuts.take(rows).problems, strict=True):
        gaps = abs(n_rpm[row] - np.ravel(problem.machine.avoid_rpm))
        on_lobe[row] = not (gaps <= near[row] * n_rpm[row]).any()
    flags = (
        on_limit.reshape(len(cuts), -1),
        on_step,
        np.stack([on_low, on_high], axis=2).reshape(len(cuts), -1),
        forecasts[:, -1] > 1 - 10 * near[:, 0],
        cuts.curve_share(settings, forecasts) >= 1 - np.maximum(near[:, 0], _NEAR_LIMIT),
        on_band & ~on_lobe,
        on_lobe,
        nowhere if is_detour is None else is_detour,
    )
    keys = [f"limits.{name}.{side}" for name in columns.limited_outputs for side in ("min", "max")]
    keys += ["max_step_percent", *(k.replace("{}", s) for k in bounds.keys for s in ("min", "max"))]
    keys += ["coverage", "spindle_curve", "avoid_rpm", "chatter", "passage"]
    return list(map(_with_cause_ahead, words_for(keys, np.column_stack(flags)), cuts.problems))


def _with_cause_ahead(keys: list[str], problem: Problem) -> list[str]:
    """A batch has the most feed that a plan allows, and only its problem has the cause."""
    if not (problem.basis and problem.basis.binding and "look_ahead" in keys):
        return keys
    others = (key for key in keys if key != "look_ahead")
    return list(dict.fromkeys([*problem.basis.binding, *others]))


def gains_percent(before: Numbers, costs: Numbers) -> list[float | None]:
    gains = ((before - costs) / abs(before) * 100).round(2) + 0.0
    return [gain if math.isfinite(gain) else None for gain in gains.tolist()]


def why_empty(cuts: Cuts, bounds: Bounds) -> list[Hold]:
    """Names a smallest set of bounds that leaves no setting."""
    is_own = np.array([not key.startswith("ranges.") for key in bounds.keys])
    is_model_short = space_of(cuts, bounds.box(is_own)).exists
    conflict = is_own | is_model_short[:, None]
    for place in range(len(bounds.keys) - 1, 1, -1):
        without = conflict & (np.arange(len(bounds.keys)) != place)
        conflict[:, place] &= space_of(cuts, bounds.box(without)).exists
    holds = []
    for row, problem in enumerate(cuts.problems):
        needs = [_needs(bounds, row, place) for place in np.flatnonzero(conflict[row]).tolist()]
        if problem.machine.avoid_rpm:
            needs.append("avoid_rpm leaves out its bands")
        detail = f"No setting fits all of these: {'; '.join(needs)}.{_of_tool(problem)}"
        if rules_of(problem).unstable_rpm and conflict[row].sum() == 2:  # the machine's own ranges
            detail = f"A cut this deep may chatter at every speed in reach.{_of_tool(problem)}"
        is_uncovered = is_model_short[row] and not problem.heard
        holds.append(Hold("out_of_range" if is_uncovered else "infeasible", detail))
    return holds


def why_infeasible(problem: Problem, broken: Sequence[str], forecast: Forecast) -> Hold:
    """Describes the point that came closest."""
    predicted = forecast.outputs
    if "coverage" in broken:
        return Hold(
            "out_of_range",
            f"No experiment behind the model of [recipes.{problem.recipe.name}] is near this cut, "
            "at any allowed n and f, though each input alone is in range.",
        )
    if any(not all(map(math.isfinite, values)) for values in predicted.values()):
        return Hold("model_error", "The model gives NaN or infinity wherever it was tried.")
    misses = []
    for key in broken:
        name, _, side = key.removeprefix("limits.").rpartition(".")
        if name in predicted:
            low, high = limits_of(problem)[name]
            limit, value = (
                (high, predicted[name].upper) if side == "max" else (low, predicted[name].lower)
            )
            key = f"{key} = {limit:g} (at best {value:.4g})"
        misses.append(key)
    return Hold(
        "infeasible",
        f"No setting within the bounds keeps every limit of {problem.recipe.place}. "
        f"The closest one breaks {', '.join(misses) or 'none, but leaves no margin'}."
        f"{_of_tool(problem, broken)}",
    )


def _of_tool(problem: Problem, broken: Sequence[str] = ()) -> str:
    if problem.heard and rules_of(problem).unstable_rpm:
        return " Reports of chatter leave out some speeds. The command undo_chatter takes one back."
    if not (cutter := problem.recipe.cutter):
        return ""
    sentences = [_LIGHTER_CUT] * any(key in _TOO_HEAVY for key in broken)
    if rules_of(problem).unstable_rpm:
        also = ", and those that lie beyond them" if problem.motion else ""
        sentences.append(f"Speeds that may chatter are left out{also}: see `edgeopt lobes`.")
    return "".join(f" {sentence}" for sentence in (*sentences, *cutter.remarks(problem.given)))


def why_no_transition(harms: Sequence[str], feed_percent: float) -> Hold:
    return Hold(
        "infeasible",
        f"Both overrides must move, and on the way the cut would break {', '.join(harms)} "
        "more than the program does. Program a speed and feed nearer to the limits.",
        Overrides(100.0, min(feed_percent, 100.0)),
    )


def _needs(bounds: Bounds, row: int, place: int) -> str:
    key, basis = bounds.keys[place].removesuffix(".{}"), bounds.bases[row, place]
    if basis == FIXED:
        return f"{key} is broken by the cut itself"
    subject = f"{key} is" if key == _UNITS[basis] else f"{key} needs {_UNITS[basis]}"
    return f"{subject} {max(bounds.lows[row, place], 0):.5g} to {bounds.highs[row, place]:.5g}"
