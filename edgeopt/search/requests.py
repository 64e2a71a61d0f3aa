"""Searches on a device, whose results the guard has judged.

A plan is a generator. It yields the jobs of each search and is sent their results, so that the
planner can serve several models' batches with one launch.
"""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from edgeopt.cutting import explain
from edgeopt.cutting.batch import Cuts, Mask, Numbers, Rows, words_for
from edgeopt.cutting.guard import judge
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.space import Space
from edgeopt.search.job import ALLOWED, FEED, SPEED
from edgeopt.search.line import cheapest

T = TypeVar("T")

# If the guard refuses a point that the device allowed, the margins grow once.
_CAUTIONS = (1.0, 30.0)


class Search(NamedTuple):
    """`starts` are known good n and f, or NaN. Of equal points, the nearest to a speed wins."""

    cuts: Cuts
    space: Space
    costs: Numbers
    starts: Sequence[Numbers]
    preferred_rpm: Numbers
    caution: float = _CAUTIONS[0]

    def take(self, rows: Rows) -> "Search":
        cuts, space, costs, starts, preferred_rpm, caution = self
        starts = [points[rows] for points in starts]
        return Search(
            cuts.take(rows), space.take(rows), costs[rows], starts, preferred_rpm[rows], caution
        )


class Points(NamedTuple):
    """Settings with their forecasts. Only those that are `approved` mean anything."""

    settings: Numbers
    forecasts: Numbers
    approved: Mask

    def take(self, rows: Rows) -> "Points":
        return Points(self.settings[rows], self.forecasts[rows], self.approved[rows])

    def put(self, rows: Rows, others: "Points") -> None:
        """Takes over those of the others that are approved."""
        good = others.approved
        for ours, theirs in zip(self, others, strict=True):
            ours[rows[good]] = theirs[good]


class Result(NamedTuple):
    """`faults` holds the rows on which the device cannot be believed."""

    points: Points
    devices: Sequence[str]
    faults: dict[int, Hold]


# Sent back is a row of speed, feed and whether that is allowed for each job, and its device.
Plan = Generator[Search, tuple[Numbers, Sequence[str]], T]


def judged(cuts: Cuts, settings: Numbers, *, step_applies: bool) -> Points:
    forecasts = cuts.forecast(settings)
    verdict = judge(cuts, settings, forecasts, step_applies=step_applies)
    return Points(settings, forecasts, verdict.approved)


def on_lines(cuts: Cuts, space: Space, aims: Numbers, rows: Rows, *, step_applies: bool) -> Points:
    """For these rows, which are lines. A point that is approved is what a search would find."""
    cuts = cuts.take(rows)
    settings, is_best = cheapest(cuts, space.take(rows), aims[rows])
    points = judged(cuts, settings, step_applies=step_applies)
    return points._replace(approved=points.approved & is_best)


def search(request: Search, *, step_applies: bool) -> Plan[Result]:
    """Where nothing is allowed, the point is the one that came closest."""
    answers, devices = yield request
    cuts, ticks = request.cuts, answers[:, (SPEED, FEED)]
    is_sane: Any = ((ticks >= 1) & (ticks < np.inf)).all(axis=1)
    settings = request.space.settings(*np.where(is_sane[:, None], ticks, 1.0).T)
    forecasts = cuts.forecast(settings)
    verdict = judge(cuts, settings, forecasts, step_applies=step_applies)
    is_offered = is_sane & (answers[:, ALLOWED] == 1)
    points = Points(settings, forecasts, is_offered & verdict.approved)
    faults = {
        row: Hold("device_error", f"{devices[row]} gave no positive n and f.")
        for row in np.flatnonzero(~is_sane).tolist()
    }
    refused = np.flatnonzero(is_offered & ~points.approved)
    if len(refused) and request.caution < _CAUTIONS[-1]:
        careful = request.take(refused)._replace(caution=_CAUTIONS[-1])
        again = yield from search(careful, step_applies=step_applies)
        for ours, theirs in zip(points, again.points, strict=True):
            ours[refused] = theirs
        faults |= {int(refused[row]): hold for row, hold in again.faults.items()}
    elif len(refused):
        broken = words_for(verdict.keys, verdict.broken[refused])
        for row, keys in zip(refused.tolist(), broken, strict=True):
            detail = f"The guard refused the point from {devices[row]}: {', '.join(keys)}."
            faults[row] = Hold("device_error", detail)
    return Result(points, devices, faults)


def why_not(cuts: Cuts, closest: Points) -> list[Hold]:
    verdict = judge(cuts, closest.settings, closest.forecasts, step_applies=False)
    model, broken = cuts.columns.model, words_for(*verdict)
    return [
        explain.why_infeasible(problem, keys, model.forecast_of(row))
        for problem, keys, row in zip(
            cuts.problems, broken, closest.forecasts.tolist(), strict=True
        )
    ]
