"""Lays one machine's speed, feed, load and wear over time beside what was advised and predicted."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection

from edgeopt.cutting.predictions import MadeCut, inputs_of
from edgeopt.cutting.rules import limits_of
from edgeopt.history.answers import epoch_s
from edgeopt.history.telemetry import TelemetryRow, read_curves, sample_answers, sample_telemetry
from edgeopt.web.drawing.pictures import Series, Trends
from edgeopt.web.views.setups import Posed, Setups
from edgeopt.web.views.units import Units
from edgeopt.web.views.wording import label_for, unit_of

_LOADS = ("power_kw", "force_n", "torque_nm", "spindle_load_percent", "load_percent")
_MOST_SETUPS = 6  # the newest; each may have a model to load
_SHORTEST_GAP_S = 5


def read_trends(
    connection: Connection, setups: Setups, machine: str, start_s: float, end_s: float
) -> Trends:
    """Metric, with a panel for each quantity's name."""
    span_s = end_s - start_s
    samples = sample_telemetry(connection, machine, end_s, span_s)
    answers = sample_answers(connection, machine, end_s, span_s)
    newest = list(dict.fromkeys(a.setup for a in answers[::-1] if a.motion))[:_MOST_SETUPS]
    posed = [setups.posed(connection, a) if a.setup in newest else None for a in answers]
    said_s, load = [epoch_s(a.message["ts"]) for a in answers], _load_of(samples, posed)
    names = "n_rpm", "f_mm_min", load, "wear_mm"
    is_watched = any(p and (a := p.problem.recipe.adaptive) and a.signal == load for p in posed)
    if samples:  # a short history gets all the buckets
        start_s = max(start_s, samples[0].epoch_s - 1)
    curves = read_curves(
        connection, machine, start_s, end_s, names, signal=load if is_watched else None
    )

    def measured(name: str, label: str = "measured") -> Series:
        """The line is the most of each bucket, and its band reaches down to the least."""
        times_s = [min(each + curves.bucket_s / 2, end_s) for each in curves.starts_s]
        lows, highs = (
            _series(label, "measured", times_s, ends[name]) for ends in (curves.lows, curves.highs)
        )
        return highs._replace(band=(lows.values, highs.values))

    panels = {}
    for index, name in enumerate(("n_rpm", "f_mm_min")):
        programmed = [a.motion and a.motion.overridden(100, 100)[index] for a in answers]
        panels[name] = [
            measured(name, "actual"),
            _series("recommended", "recommended", said_s, [a.message[name] for a in answers]),
            _series("programmed", "programmed", said_s, programmed),
        ]
    mean, lower, upper = (_series("predicted", "predicted", said_s, v) for v in _at(load, posed))
    limits = [p and limits_of(p.problem).get(load, (None, None))[1] for p in posed]
    panels[load] = [
        measured(load),
        mean._replace(band=(lower.values, upper.values)),
        _series("limit", "limit", said_s, limits),
    ]
    panels["wear_mm"] = [
        measured("wear_mm"),
        _series("estimated", "predicted", said_s, [a.message.get("wear_mm") for a in answers]),
        _series("limit", "limit", said_s, [p and p.problem.recipe.wear_limit_mm for p in posed]),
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


def _load_of(samples: Sequence[TelemetryRow], posed: Sequence[Posed | None]) -> str:
    """Best is one that is both measured and predicted."""
    recipes = {each.problem.recipe: None for each in posed if each}
    predicted = [name for recipe in recipes for name in recipe.model.outputs]
    sent = {name for sample in samples for name in sample.fields} - {"wear_mm"}
    watched = [recipe.adaptive.signal for recipe in recipes if recipe.adaptive]
    names = [*watched, *_LOADS, *(name for name in predicted if name in sent)]
    return max(names, key=lambda name: (name in sent, name in predicted))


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


def _series(label: str, kind: Any, times_s: Sequence[float], values: Sequence[object]) -> Series:
    """A silence breaks the line. A message's own fields may hold anything."""
    numbers = [v if isinstance(v, int | float) and abs(v) < 1e30 else math.nan for v in values]
    times, gaps_s = np.array(times_s, float), np.diff(times_s)
    usual_s = np.median(gaps_s) if gaps_s.size else 0
    breaks = np.flatnonzero(gaps_s > max(4 * usual_s, _SHORTEST_GAP_S)) + 1
    with_breaks = np.insert(np.array(numbers, float), breaks, math.nan)
    return Series(label, kind, np.insert(times, breaks, times[breaks]), with_breaks)


def _with_data(all_series: Sequence[Series]) -> list[Series]:
    """A limit alone says nothing."""
    known = [series for series in all_series if np.isfinite(series.values).any()]
    return known if any(series.kind != "limit" for series in known) else []


def _title(name: str, units: Units) -> str:
    return ", ".join(filter(None, (label_for(name, units), unit_of(name, units))))
