"""Lays one machine's speed, feed, load and wear over time beside what was advised and predicted."""

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from edgeopt.cutting.predictions import MadeCut, inputs_of
from edgeopt.cutting.recommendation import timestamp
from edgeopt.cutting.rules import limits_of
from edgeopt.cutting.shop import Recipe
from edgeopt.history.answers import Stored, answers_before, epoch_s
from edgeopt.history.telemetry import (
    Curves,
    TelemetryRow,
    first_hour_s,
    read_curves,
    sample_answers,
    sample_telemetry,
    step_s,
)
from edgeopt.web.drawing.pictures import Series, Trends, Values
from edgeopt.web.views.setups import Posed, Setups
from edgeopt.web.views.units import Units
from edgeopt.web.views.wording import label_for, unit_of

_LOADS = ("power_kw", "force_n", "torque_nm", "spindle_load_percent", "load_percent")
_MOST_SETUPS = 6  # the newest; each may have a model to load
_SHORTEST_GAP_S, _SLOWEST_SENDER_S = 5, 60


class _Times(NamedTuple):
    """A silence lies before each time whose place is in `breaks`."""

    epoch_s: Values
    breaks: NDArray[np.int_]

    def series(self, label: str, kind: Any, values: Sequence[object]) -> Series:
        """A message's own fields may hold anything."""
        numbers = [v if isinstance(v, int | float) and abs(v) < 1e30 else math.nan for v in values]
        silences_s = (self.epoch_s[self.breaks - 1] + self.epoch_s[self.breaks]) / 2
        times_s = np.insert(self.epoch_s, self.breaks, silences_s)
        return Series(
            label, kind, times_s, np.insert(np.array(numbers, float), self.breaks, math.nan)
        )


def read_trends(
    connection: Connection, setups: Setups, machine: str, start_s: float, end_s: float
) -> Trends:
    """Metric, with a panel for each quantity's name."""
    samples = sample_telemetry(connection, machine, end_s, end_s - start_s)
    answers, said = _answers(connection, machine, start_s, end_s)
    newest = list(dict.fromkeys(a.setup for a in answers[::-1] if a.setup))[:_MOST_SETUPS]
    posed = [setups.posed(connection, a) if a.setup in newest else None for a in answers]
    recipes = [setups.recipe(connection, a) if a.setup in newest else None for a in answers]
    in_use = list(dict.fromkeys(filter(None, recipes)))
    loads = _loads_of(samples, in_use)
    watched = [r.adaptive.signal for r in in_use if r.adaptive and r.adaptive.signal in loads]
    if samples:  # a short history gets all the buckets
        first_s, hour_s = samples[0].epoch_s - 1, first_hour_s(connection, machine, start_s)
        start_s = max(start_s, hour_s if hour_s and hour_s + 3600 < first_s else first_s)
    names = "n_rpm", "f_mm_min", *loads, "wear_mm"
    curves = read_curves(connection, machine, start_s, end_s, names, next(iter(watched), None))
    buckets = _times_of(curves, start_s, end_s)

    def measured(name: str, label: str = "measured") -> Series:
        """The line is the most of each bucket, and its band reaches down to the least."""
        lows, highs = (
            buckets.series(label, "measured", ends[name]) for ends in (curves.lows, curves.highs)
        )
        return highs._replace(band=(lows.values, highs.values))

    panels = {}
    for index, name in enumerate(("n_rpm", "f_mm_min")):
        programmed = [a.motion and a.motion.overridden(100, 100)[index] for a in answers]
        panels[name] = [
            measured(name, "actual"),
            said.series("recommended", "recommended", [a.message[name] for a in answers]),
            said.series("programmed", "programmed", programmed),
        ]
    for load in loads:
        mean, lower, upper = (said.series("predicted", "predicted", v) for v in _at(load, posed))
        limits = [p and limits_of(p.problem).get(load, (None, None))[1] for p in posed]
        is_sent = any(value is not None for value in curves.highs[load])
        thresholds = [_threshold(each, load) if each and is_sent else None for each in recipes]
        panels[load] = [
            measured(load),
            mean._replace(band=(lower.values, upper.values)),
            said.series("limit", "limit", limits),
            said.series("overload threshold", "threshold", thresholds),
        ]
    panels["wear_mm"] = [
        measured("wear_mm"),
        said.series("estimated", "predicted", [a.message.get("wear_mm") for a in answers]),
        said.series("limit", "limit", [each and each.wear_limit_mm for each in recipes]),
    ]
    return Trends({name: _with_data(series) for name, series in panels.items()})


def in_units(trends: Trends, units: Units) -> Trends:
    """With titles for people in place of the names."""
    return Trends(
        {
            _title(name, units): [_shown(name, each, units) for each in series]
            for name, series in trends.panels.items()
        }
    )


def _shown(name: str, series: Series, units: Units) -> Series:
    values, band = units.value(name, series.values), units.value(name, series.band)
    return series._replace(values=values, band=band)


def _answers(
    connection: Connection, machine: str, start_s: float, end_s: float
) -> tuple[list[Stored], _Times]:
    """From the one that stood at the start, and each for as long as it stood."""
    sampled = sample_answers(connection, machine, end_s, end_s - start_s)
    earlier = answers_before(connection, machine, timestamp(start_s), 1)
    found = [each for each in earlier if each.stands_until_s > start_s] + sampled
    made_s = [max(epoch_s(each.message["ts"]), start_s) for each in found]
    skipped_s = step_s(made_s[-1] - made_s[0]) if found else 0  # between the samples
    answers, times_s, breaks = list[Stored](), list[float](), list[int]()
    for answer, at_s, next_s in zip(found, made_s, [*made_s[1:], math.inf], strict=False):
        until_s = min(answer.stands_until_s, end_s, time.time())
        is_last = next_s > until_s + max(skipped_s, _SHORTEST_GAP_S)
        for each_s in (at_s, until_s) if is_last and until_s > at_s else (at_s,):
            answers.append(answer)
            times_s.append(each_s)
        if is_last and next_s < math.inf:
            breaks.append(len(times_s))
    return answers, _Times(np.array(times_s, float), np.array(breaks, int))


def _times_of(curves: Curves, start_s: float, end_s: float) -> _Times:
    """An empty bucket is a gap, unless the machine sends more slowly than the buckets pass."""
    gaps_s = np.diff(curves.starts_s)
    usual_s = float(np.median(gaps_s)) if gaps_s.size else 0
    longest_s = max(curves.bucket_s, min(2 * usual_s, _SLOWEST_SENDER_S), _SHORTEST_GAP_S)
    middles_s = np.clip(np.add(curves.starts_s, curves.bucket_s / 2), start_s, end_s)
    return _Times(middles_s, np.flatnonzero(gaps_s > longest_s) + 1)


def _loads_of(samples: Sequence[TelemetryRow], recipes: Sequence[Recipe]) -> list[str]:
    """Best is one that is both measured and predicted. Then any that can show an overload."""
    predicted = [name for recipe in recipes for name in recipe.model.outputs]
    sent = {name for sample in samples for name in sample.fields} - {"wear_mm"}
    watched = [recipe.adaptive.signal for recipe in recipes if recipe.adaptive]
    names = [*watched, *_LOADS, *(name for name in predicted if name in sent)]
    best = max(names, key=lambda name: (name in sent, name in predicted))
    guarded = [name for recipe in recipes for name, *_ in recipe.thresholds]
    # With no rows left, only the roll-up knows what was sent.
    return list(dict.fromkeys([best, *(name for name in guarded if name in sent or not samples)]))


def _threshold(recipe: Recipe, load: str) -> float | None:
    """Of two, the lower trips first."""
    return min((most for name, most, _ in recipe.thresholds if name == load), default=None)


def _at(name: str, posed: Sequence[Posed | None]) -> list[list[float]]:
    """Means, lower and upper bounds where the machine ran. A message has them for the advice."""
    problems = {
        index: each.problem
        for index, each in enumerate(posed)
        if each and each.problem.phase != "air" and name in each.model.facts.columns
    }
    made = {i: MadeCut(p.recipe, p.given, *p.motion[:2]) for i, p in problems.items() if p.motion}
    models = {each.model.facts: each.model for each in posed if each}
    found, indexes = np.full((len(posed), 3), math.nan), np.array([*made], int)
    for facts, places, rows, _, is_covered in inputs_of([*made.values()]):
        if len(covered := indexes[places][is_covered]):
            factors = [problems[index].corrections.get(name, (1, 1, 1)) for index in covered]
            results = models[facts].predict(rows[is_covered])
            found[covered] = results[:, facts.columns[name]] * factors
    return list(found.T.tolist())


def _with_data(all_series: Sequence[Series]) -> list[Series]:
    """A limit alone says nothing."""
    known = [series for series in all_series if np.isfinite(series.values).any()]
    return known if any(series.kind != "limit" for series in known) else []


def _title(name: str, units: Units) -> str:
    return ", ".join(filter(None, (label_for(name, units), unit_of(name, units))))
