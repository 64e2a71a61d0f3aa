"""From a batch to its answers: the target, a step towards it, and a safe transition.

Each stage works on the rows that still need it. A row that is given a hold drops out.
"""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from edgeopt.cutting import explain
from edgeopt.cutting.batch import Cuts, Numbers, Rows, words_for
from edgeopt.cutting.guard import is_within_step, judge
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.motion import Setting
from edgeopt.cutting.objective import NO_COLUMN
from edgeopt.cutting.overrides import Overrides
from edgeopt.cutting.recommendation import HOST, HOST_ENGINE, Advice, Answer, Approved
from edgeopt.cutting.space import SPEED, Bounds, Box, Space, bounds_of, space_of, step_box
from edgeopt.cutting.transition import excess_keys
from edgeopt.search.costs import distance_costs, objective_costs
from edgeopt.search.line import is_line
from edgeopt.search.requests import Plan, Points, Search, judged, on_lines, search, why_not
from edgeopt.search.transition import Transition

# A new point whose n is this near the last advice, and is this little better, is no reason to move.
_NEAR, _NO_BETTER = 0.02, 0.001
_TIE = 2e-4

Answers = dict[int, Answer]
Labels = NDArray[np.object_]


def plan(cuts: Cuts, device: str, engine: str) -> Plan[Answers]:
    """By row. All cuts have programmed values, or none. With no `device`, no answer is kept."""
    answers: Answers = {}
    bounds, devices = bounds_of(cuts), np.full(len(cuts), device, object)
    box = bounds.box()
    space = space_of(cuts, box)
    if len(empty := np.flatnonzero(~space.exists)):
        _note(answers, empty, explain.why_empty(cuts.take(empty), bounds.take(empty)))
    targets = Points(
        np.empty((len(cuts), 4)), cuts["corrections"].copy(), np.zeros(len(cuts), bool)
    )
    if device and len(rows := np.flatnonzero(is_line(cuts, space))):
        targets.put(rows, on_lines(cuts, space, cuts["aim"], rows, step_applies=False))
        devices[targets.approved] = HOST
    is_kept = space.exists & ~targets.approved & (cuts["is_unchanged"] > 0)
    if device and len(rows := np.flatnonzero(is_kept)):
        steady, lattice = cuts.take(rows), space.take(rows)
        settings = lattice.settings(*np.rint(lattice.ticks(steady["last_target"])).T)
        targets.put(rows, judged(steady, settings, step_applies=False))
    cuts["is_unchanged"][~targets.approved] = False
    if len(rows := np.flatnonzero(space.exists & ~targets.approved)):
        request = _for_target(cuts, space).take(rows)
        found, devices[rows], faults = yield from search(request, step_applies=False)
        targets.put(rows, found)
        if len(missed := np.flatnonzero(~found.approved)):
            _note(answers, rows[missed], why_not(request.cuts.take(missed), found.take(missed)))
            _note(answers, rows[list(faults)], faults.values())
    if len(rows := np.flatnonzero(targets.approved)):
        known = cuts.take(rows), bounds.take(rows), targets.take(rows), devices[rows], engine
        if cuts.is_moving[0]:
            _note(answers, rows, (yield from _from_here(box.take(rows), *known)))
        else:
            _note(answers, rows, _at_once(*known))
    return answers


def _note(answers: Answers, rows: Rows, new: Iterable[Answer]) -> None:
    answers.update(zip(rows.tolist(), new, strict=True))


def _for_target(cuts: Cuts, space: Space) -> Search:
    """Ties go to the programmed speed, or to the faster one that keeps its chip at the top feed."""
    top = np.minimum(space.coupled_high, space.speed_high * space.feed_high)
    top_mm_min = np.where(space.per_rev, top, space.feed_high) * space.f_tick
    even_chip_rpm = np.maximum(cuts["programmed"][:, 0], top_mm_min / cuts.programmed_f_mm_rev)
    aims = cuts["aim"]
    costs = np.where(np.isnan(aims[:, :1]), objective_costs(cuts), distance_costs(aims))
    starts = [cuts["current"], cuts["last_target"]]
    return Search(cuts, space, costs, starts, np.nan_to_num(even_chip_rpm))


def _at_once(
    cuts: Cuts, bounds: Bounds, targets: Points, devices: Labels, engine: str
) -> list[Answer]:
    points = [p._replace(setting=Setting(*p.setting[:2])) for p in _approved(cuts, targets)]
    binding = explain.binding(cuts, *targets[:2], bounds)
    return list(
        map(Advice, points, points, binding, binding, repeat(None), devices, repeat(engine))
    )


def _from_here(
    box: Box, cuts: Cuts, bounds: Bounds, targets: Points, devices: Labels, engine: str
) -> Plan[list[Answer]]:
    step, transition, holds = step_box(cuts), Transition(cuts), Answers()
    has_aim = ~np.isnan(cuts["aim"][:, 0])  # such a move is made at once
    step.lows[has_aim] = step.highs[has_aim] = np.nan
    is_near = has_aim | is_within_step(cuts, targets.settings)
    now = Points(targets.settings.copy(), targets.forecasts.copy(), is_near)
    if len(rows := np.flatnonzero(~is_near & (cuts["is_unchanged"] > 0))):
        last = transition.settings(cuts["last_advice"])[rows]
        now.put(rows, judged(cuts.take(rows), last, step_applies=True))
    if len(far := np.flatnonzero(~now.approved)):
        steps, failures, devices[far] = yield from _step(
            cuts.take(far), box.take(far), targets.take(far), devices[far]
        )
        now.put(far, steps)
        _note(holds, far[list(failures)], failures.values())
    _stay(transition, now, targets, np.flatnonzero(now.approved & ~has_aim))
    is_detour, details = np.zeros(len(cuts), bool), dict[int, str]()
    harms = transition.harms(now.settings[:, 2:])
    if len(rows := np.flatnonzero(now.approved & harms.any(axis=1))):
        detours = yield from transition.take(rows).detour(now.settings[rows, 2:], box.take(rows))
        now.put(rows, detours)
        is_detour[rows], stuck = detours.approved, rows[~detours.approved]
        if len(stuck):
            orders = transition.take(stuck).safe_orders(now.settings[stuck, 2:])
            details = dict(zip(stuck.tolist(), orders, strict=True))
            stuck = stuck[cuts["applies"][stuck] > 0]
            broken = words_for(excess_keys(cuts), harms[stuck])
            feed_percents = transition.here[stuck, 1].tolist()
            _note(holds, stuck, map(explain.why_no_transition, broken, feed_percents))
    costs, best = cuts.cost(*now[:2]), cuts.cost(*targets[:2])
    if len(rows := np.flatnonzero(~has_aim & (costs < best - abs(best) * _TIE))):
        targets.put(rows, now.take(rows))
    is_short = (now.settings != targets.settings).any(axis=1)
    is_detour |= is_short & (cuts["is_half_way"] > 0)
    binding = explain.binding(cuts, *now[:2], bounds, step, is_detour)
    at_target = [[key for key in keys if key != "max_step_percent"] for keys in binding]
    if len(rows := np.flatnonzero(is_short | is_detour)):
        aimed = explain.binding(cuts.take(rows), *targets.take(rows)[:2], bounds.take(rows))
        for row, keys in zip(rows.tolist(), aimed, strict=True):
            at_target[row] = keys
    advice: list[Answer] = [
        *map(
            Advice,
            _approved(cuts, now),
            _approved(cuts, targets),
            binding,
            at_target,
            explain.gains_percent(_programmed_costs(transition), costs),
            devices,
            (HOST_ENGINE if device == HOST else engine for device in devices),
            (problem.phase for problem in cuts.problems),
            _fall_backs(transition, now),
            map(details.get, range(len(cuts))),
        )
    ]
    for row, hold in holds.items():
        advice[row] = hold
    return advice


def _step(
    cuts: Cuts, box: Box, targets: Points, devices: Labels
) -> Plan[tuple[Points, dict[int, Hold], Labels]]:
    """The best point within one step, towards the target if it can be, or else the nearest."""
    current, target, holds = cuts["current"], targets.settings[:, :2], dict[int, Hold]()
    best, is_open = targets._replace(approved=np.zeros(len(cuts), bool)), np.ones(len(cuts), bool)

    def search_in(box: Box, rpm: Numbers, is_last: bool) -> Plan[None]:
        space = space_of(cuts, box)
        if len(rows := np.flatnonzero(is_open & is_line(cuts, space))):
            aims = current if is_last else np.full_like(current, np.nan)
            best.put(rows, on_lines(cuts, space, aims, rows, step_applies=not is_last))
            is_open[best.approved] = False
        if len(rows := np.flatnonzero(is_open & space.exists)):
            costs = distance_costs(current) if is_last else objective_costs(cuts)
            request = Search(cuts, space, costs, starts, rpm).take(rows)
            points, used, faults = yield from search(request, step_applies=not is_last)
            devices[rows] = np.where(devices[rows] == HOST, used, devices[rows])
            best.put(rows, points)
            if is_last and len(missed := np.flatnonzero(~points.approved)):
                why = why_not(request.cuts.take(missed), points.take(missed))
                holds.update(zip(rows[missed].tolist(), why, strict=True))
            holds.update({int(rows[row]): hold for row, hold in faults.items()})
            is_open[best.approved] = is_open[list(holds)] = False

    starts, within = [current, target.copy()], box.within(step_box(cuts))
    tick_rpm = cuts["programmed"][:, 0] * cuts["tick_percent"] / 200
    slow_rpm, fast_rpm = np.sort([current[:, 0], target[:, 0]], axis=0)
    for reach in (within.narrowed(SPEED, slow_rpm - tick_rpm, fast_rpm + tick_rpm), within):
        if is_open.any():
            yield from search_in(reach, starts[1][:, 0], False)
    if len(rows := np.flatnonzero(is_open)):
        # A jump is not taken on the device's word alone: staying must be disallowed too.
        best.put(rows, judged(cuts.take(rows), cuts.running(current)[rows], step_applies=True))
        is_open[best.approved] = False
        yield from search_in(box, np.zeros(len(cuts)), True)
    return best, holds, devices


def _stay(transition: Transition, new: Points, targets: Points, rows: Rows) -> None:
    """Keeps the last advice while it is allowed and as good, so that noise moves no override.

    While half of it has landed, it is kept in any case: the other half may never come.
    """
    last, is_half_way = transition.cuts["last_advice"], transition.cuts["is_half_way"] > 0
    kept, aim_rpm = transition.settings(last), targets.settings[:, 0]
    is_nearer = abs(new.settings[:, 0] - aim_rpm) < abs(kept[:, 0] - aim_rpm) - _NEAR * kept[:, 0]
    has_moved = (last > 0).all(axis=1) & (last != new.settings[:, 2:]).any(axis=1)
    if not len(rows := rows[(has_moved & (is_half_way | ~is_nearer))[rows]]):
        return
    cuts, settings = transition.cuts.take(rows), kept[rows]
    forecasts = cuts.forecast(settings)
    best = cuts.cost(*new.take(rows)[:2])
    is_as_good = cuts.cost(settings, forecasts) <= best + abs(best) * _NO_BETTER
    is_wanted = is_half_way[rows] | (is_as_good & is_within_step(cuts, settings))
    if is_wanted.any():
        is_allowed = judge(cuts, settings, forecasts, step_applies=False).approved
        new.put(rows, Points(settings, forecasts, is_wanted & is_allowed))


def _fall_backs(transition: Transition, now: Points) -> list[Overrides]:
    """A look-ahead's own suits every block in view, and so stands."""
    told = [problem.basis and problem.basis.fall_back for problem in transition.cuts.problems]
    if all(told):
        return list(filter(None, told))
    ours = map(Overrides._make, transition.fall_back(now.settings[:, 2:]).tolist())
    return [theirs or own for theirs, own in zip(told, ours, strict=True)]


def _programmed_costs(transition: Transition) -> Numbers:
    """NaN where it would rest on a prediction outside the model's ranges."""
    cuts = transition.cuts
    needs_no_model = (cuts["cost"][:, -2:] == NO_COLUMN).all(axis=1)
    if needs_no_model.all():
        unread = cuts["corrections"]  # it has the shape of the forecasts
        return cuts.cost(transition.programmed, unread)
    settings, forecasts = transition.programmed, transition.program_forecasts
    values, (lows, highs) = cuts.quantities(settings)[:, cuts.columns.ranged], cuts.columns.ranges.T
    is_covered = ((lows <= values) & (values <= highs)).all(axis=1)
    return np.where(is_covered | needs_no_model, cuts.cost(settings, forecasts), np.nan)


def _approved(cuts: Cuts, points: Points) -> Iterable[Approved]:
    settings, model = map(Setting._make, points.settings.tolist()), cuts.columns.model
    return map(Approved, settings, points.forecasts.tolist(), repeat(model))
