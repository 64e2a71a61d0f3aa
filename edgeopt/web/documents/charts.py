"""The process window, the lobes and the curves, as lines that a browser need only scale."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from edgeopt.cutting.problem import OverrideBounds
from edgeopt.cutting.recommendation import timestamp
from edgeopt.cutting.rules import limits_of
from edgeopt.errors import InputError
from edgeopt.history.answers import Stored
from edgeopt.history.shop_time import ShopTime
from edgeopt.web.documents.status import cut_in_words, predictions_of
from edgeopt.web.drawing.pictures import Trends, Values, Window
from edgeopt.web.views import wording
from edgeopt.web.views.easing import easings_in_words
from edgeopt.web.views.lobes import stability_of
from edgeopt.web.views.reasons import why
from edgeopt.web.views.setups import Posed
from edgeopt.web.views.toolpath import listed
from edgeopt.web.views.units import Units
from edgeopt.web.views.window import map_window

_LEVELS = 5


def shown_as(name: str, units: Units) -> dict[str, Any]:
    """People read the metric value times `factor`, in `unit`."""
    label, unit = wording.label_for(name, units), wording.unit_of(name, units)
    return {"label": label, "unit": unit, "factor": units.value(name, 1.0)}


def window_of(posed: Posed, answer: Stored, units: Units) -> dict[str, Any]:
    # Looking ahead pins the speed, and would leave only a sliver of the plane to see.
    problem = posed.problem
    speeds = problem.machine.spindle_override_percent
    unpinned = problem.ahead and OverrideBounds(*speeds, problem.ahead.most_feed_percent)
    window = map_window(replace(problem, ahead=unpinned), posed.model, answer.message, units)
    factor = units.value("f_mm_min", 1.0)
    window = window._replace(f_mm_min=window.f_mm_min / factor)
    excess = np.max([edge.excess for edge in window.edges], axis=0)
    return {
        "id": answer.message["id"],
        "ts": answer.message["ts"],
        "cut": cut_in_words(answer.message, units),
        "predictions": predictions_of(answer.message, limits_of(problem), units),
        "reason": why(answer.message, problem, units),
        "easing": easings_in_words(problem, posed.model, answer.message, units),
        "shown": {name: shown_as(name, units) for name in ("n_rpm", "f_mm_min", "ap_mm")},
        "n_rpm": listed(window.n_rpm[[0, -1]]),
        "f_mm_min": listed(window.f_mm_min[[0, -1]]),
        "allowed": _where_negative(window, excess),
        "uncovered": _where_negative(window, -window.edges[-1].excess),
        "edges": [
            {
                "words": edge.label,
                "kind": edge.kind,
                "is_binding": edge.is_binding,
                "is_broken_everywhere": bool(edge.excess.min() > 0),
                "lines": list(map(listed, _contours(window, edge.excess).lines(0))),
            }
            for edge in window.edges
        ],
        "objective": {"words": window.objective_label, "levels": list(_levels(window))},
        "avoid_rpm": window.avoid_rpm,
        "chatter_rpm": [listed(np.array(band)) for band in window.chatter_rpm],
        "chatter_margin_rpm": [listed(np.array(band)) for band in window.chatter_margin_rpm],
        "points": {
            kind: listed(np.array([n, f / factor])) for kind, (n, f) in window.points.items()
        },
        "lobes": _lobes(posed, answer),
    }


def panels_of(trends: Trends, units: Units) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "shown": shown_as(name, units),
            "series": [
                {
                    "words": each.label,
                    "kind": each.kind,
                    "epoch_s": each.epoch_s.round(3).tolist(),
                    "values": listed(each.values),
                    "band": each.band and [listed(side) for side in each.band],
                }
                for each in series
            ],
        }
        for name, series in trends.panels.items()
    ]


def alarms_of(raised: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"ts": ts, "alarm": kind, "words": wording.ALARMS[kind]} for ts, kind in raised]


def time_axis_of(shop: ShopTime, start_s: float, end_s: float) -> dict[str, Any]:
    """The shifts in a span, and how far the shop's clocks are ahead of UTC from each moment on."""

    def offset_s(epoch_s: float) -> float:
        return (shop.local(epoch_s).utcoffset() or timedelta()).total_seconds()

    offsets, seconds = [(start_s, offset_s(start_s))], range(int(start_s), int(end_s))
    if (last_s := offset_s(end_s)) != offsets[0][1]:
        change = bisect_left(seconds, True, key=lambda each: offset_s(each) == last_s)
        offsets.append((seconds.start + change, last_s))
    around = shop.shifts_around((start_s + end_s) / 2, 2 + int(end_s - start_s) // (2 * 86400))
    return {
        "since": timestamp(start_s),
        "until": timestamp(end_s),
        "utc_offsets_s": offsets,
        "shifts": [
            {"name": each.name, "since": timestamp(each.start_s), "until": timestamp(each.end_s)}
            for each in around
            if each.start_s <= end_s and each.end_s > start_s
        ],
    }


def _contours(window: Window, values: Values) -> Any:
    from contourpy import contour_generator

    return contour_generator(window.n_rpm, window.f_mm_min, np.ma.masked_invalid(values))


def _where_negative(window: Window, values: Values) -> list[Any]:
    """Closed rings. One inside another is a hole."""
    shapes = zip(*_contours(window, values).filled(-2, 0), strict=True)
    return [listed(ring) for points, starts in shapes for ring in np.split(points, starts[1:-1])]


def _levels(window: Window) -> Iterator[dict[str, Any]]:
    known = window.objective[np.isfinite(window.objective)]
    if not known.size:
        return
    low, high = np.percentile(known, [12, 100])  # the slow corner would take most of the lines
    if (least := (high - low) / _LEVELS) <= 0:
        return
    steps = np.array([1, 2, 2.5, 5, 10]) * 10 ** np.floor(np.log10(least))
    step, contours = steps[steps >= least][0], _contours(window, window.objective)
    for level in step * np.arange(np.ceil(low / step), high / step) + 0.0:
        lines = list(map(listed, contours.lines(level)))
        yield {"words": window.objective_format.format(level), "lines": lines}


def _lobes(posed: Posed, answer: Stored) -> dict[str, Any] | None:
    problem = posed.problem
    feed = {"f_mm_rev": answer.message["f_mm_rev"]} if answer.message.get("f_mm_rev") else {}
    try:
        stability = stability_of(problem.recipe, {**problem.given, **feed}, problem.machine.n_rpm)
    except InputError:  # most tools have no modes
        return None
    return {
        "n_rpm": listed(stability.limit.n_rpm),
        "chatter_ap_mm": listed(stability.limit.ap_mm),
        "advised_ap_mm": listed(stability.advised_mm),
        "ap_mm": stability.ap_mm,
        "flute_length_mm": stability.tool.flute_length_mm,
    }
