"""The transition to a setting and back: no point on either may be worse than the program."""

from functools import cached_property

import numpy as np

from edgeopt.cutting.batch import Cuts, Mask, Numbers, Rows
from edgeopt.cutting.space import FEED, FEED_PER_REV, SPEED, Box, space_of, tidied
from edgeopt.cutting.transition import excess, excess_keys, worse_than
from edgeopt.search.costs import distance_costs
from edgeopt.search.requests import Plan, Points, Search, judged, search

_SHORTER_STEPS = (0.5, 0.25, 0.1, 0.0)
# Shares of an override. Wear moves a limit by far less than the first between two answers.
_HEAD_START, _WORTH_A_START = 0.01, 0.005


class Transition:
    """`here` holds the overrides that stand. The model runs only for points that are in doubt."""

    def __init__(self, cuts: Cuts, here: Numbers | None = None) -> None:
        here = cuts.running(cuts["current"])[:, 2:] if here is None else here
        self.cuts, self.here = cuts, _on_lattice(cuts, here)

    @cached_property
    def programmed(self) -> Numbers:
        return self.cuts.overridden(np.full((len(self.cuts), 2), 100.0))

    @cached_property
    def program_forecasts(self) -> Numbers:
        return self.cuts.forecast(self.programmed)

    @cached_property
    def program_excess(self) -> Numbers:
        return excess(self.cuts, self.programmed, self.program_forecasts)

    def take(self, rows: Rows) -> "Transition":
        return Transition(self.cuts.take(rows), self.here[rows])

    def settings(self, percents: Numbers) -> Numbers:
        return tidied(self.cuts.overridden(percents))

    def harms(self, there: Numbers) -> Mask:
        """The limits that break if one override lands first or never, or if the advice ends."""
        harms, both_move = self._nothing(), (there != self.here).all(axis=1)
        if (self.here[:, 0] == 100).all() and (there[:, 0] == 100).all():
            return harms  # with the feed alone, each such point is `there` or the program
        for corner in self._corners(there):
            harms |= self._worse(corner, both_move, from_here=True)
        locked = np.where(self.here == 100, 100.0, there)  # a knob at 100 % may be switched off
        harms |= self._worse(locked, (locked != there).any(axis=1), from_here=False)
        rest = np.minimum(there, 100)  # of a controller that ignores `fall_back`
        is_new = (rest != there).any(axis=1)
        return harms | self._worse(rest, is_new, from_here=False)

    def fall_back(self, there: Numbers) -> Numbers:
        """The program, unless that is known to be too heavy: then what was lowered stays low.

        The guard has passed `there`.
        """
        cuts, low = self.cuts, np.minimum(there, 100)
        low[:, 1] = np.where(cuts.per_rev, low[:, 1], low.min(axis=1))
        if (stays := (low != 100).any(axis=1)).any():
            stays &= ~np.isnan(cuts["ceiling"][:, 0]) | self.program_excess.any(axis=1)
            is_new = stays & (low != there).any(axis=1)
            stays &= ~self._worse(low, is_new, from_here=False).any(axis=1)
        return np.where(stays[:, None], low, 100.0)

    def detour(self, there: Numbers, box: Box) -> Plan[Points]:
        """Allowed points with a harmless transition: one override at a time, or a shorter step."""
        cuts, here, every = self.cuts, self.here, np.arange(len(there))
        shorter = (_on_lattice(cuts, here + (there - here) * share) for share in _SHORTER_STEPS)
        percents = np.concatenate([*self._corners(there), *shorter])
        tries = self.take(np.tile(every, len(percents) // len(every)))
        points = tries._harmless(judged(tries.cuts, tries.settings(percents), step_applies=True))
        is_good = points.approved.reshape(-1, len(every))
        is_good[:2] &= (there != here).all(axis=1)
        costs = tries.cuts.cost(*points[:2]).reshape(is_good.shape)
        is_good[0] &= ~(is_good[1] & (costs[1] < costs[0]))
        best = points.take(is_good.argmax(axis=0) * len(every) + every)
        n_rpm, f_mm_min = cuts.overridden(here)[:, :2].T
        feed_basis = np.where(cuts.per_rev, FEED_PER_REV, FEED)
        feed = np.where(cuts.per_rev, f_mm_min / n_rpm, f_mm_min)
        for basis, kept in ((SPEED, n_rpm), (feed_basis, feed), (SPEED, cuts["programmed"][:, 0])):
            if best.approved.all():
                break
            space = space_of(cuts, box.narrowed(basis, kept * (1 - 1e-6), kept * (1 + 1e-6)))
            if len(rows := np.flatnonzero(~best.approved & space.exists)):
                now = cuts["current"]
                request = Search(cuts, space, distance_costs(now), [now], np.zeros(len(now)))
                found = yield from search(request.take(rows), step_applies=False)
                best.put(rows, self.take(rows)._harmless(found.points))
        self._give_head_start(best, there)
        return best

    def safe_orders(self, there: Numbers) -> list[str]:
        """For a person, who can turn one knob after the other."""
        both_move = (there != self.here).all(axis=1)
        feed_first, spindle_first = (
            both_move & ~self._worse(corner, both_move, from_here=True).any(axis=1)
            for corner in self._corners(there)
        )
        sentence = "Set the {} override first, and take it back last.".format
        sentences = sentence("feed"), sentence("spindle"), "Set both overrides outside the cut."
        return [sentences[i] for i in np.select([feed_first, spindle_first], [0, 1], 2).tolist()]

    def _give_head_start(self, best: Points, there: Numbers) -> None:
        """One override may have to move by a hair, before the other can make its step.

        By the next answer wear has taken that hair back, and so it would go on for ever. So the
        first goes further than it must, if that is allowed and clears the way for the second.
        """
        here, moves = self.here, best.settings[:, 2:] / self.here - 1
        is_waiting = (abs(there / here - 1) > _WORTH_A_START) & (abs(moves) < 1e-9)
        is_stalled = is_waiting.any(axis=1) & (abs(moves) < _HEAD_START).all(axis=1)
        if not len(rows := np.flatnonzero(best.approved & is_stalled)):
            return
        further = here * (1 + _HEAD_START * np.sign(moves) * ~is_waiting)
        now = self.take(rows)
        then = Transition(now.cuts, further[rows])
        first = now._harmless(judged(now.cuts, now.settings(then.here), step_applies=True))
        onward = now.settings(np.where(is_waiting[rows], there[rows], then.here))
        is_clear = then._harmless(judged(now.cuts, onward, step_applies=False)).approved
        best.put(rows, first._replace(approved=first.approved & is_clear))

    def _harmless(self, points: Points) -> Points:
        if len(rows := np.flatnonzero(points.approved)):
            points.approved[rows] = ~self.take(rows).harms(points.settings[rows, 2:]).any(axis=1)
        return points

    def _corners(self, there: Numbers) -> tuple[Numbers, Numbers]:
        """With the feed first, and with the spindle first."""
        is_spindle = np.array([True, False])
        return np.where(is_spindle, self.here, there), np.where(is_spindle, there, self.here)

    def _nothing(self) -> Mask:
        return np.zeros((len(self.cuts), len(excess_keys(self.cuts))), bool)

    def _worse(self, percents: Numbers, counts: Mask, *, from_here: bool) -> Mask:
        """Than the program, and with `from_here` than the point that stands too."""
        worse = self._nothing()
        if not len(rows := np.flatnonzero(counts & (percents != 100).any(axis=1))):
            return worse
        past = _excess_at(self.cuts.take(rows), percents[rows])
        worse[rows] = worse_than(past, self.program_excess[rows])
        if from_here and (is_in_doubt := worse[rows].any(axis=1)).any():
            rows = rows[is_in_doubt]
            standing = _excess_at(self.cuts.take(rows), self.here[rows])
            worse[rows] &= worse_than(past[is_in_doubt], standing)
        return worse


def still_safe(cuts: Cuts, percents: Numbers) -> Mask:
    """Whether overrides that were found for older facts are safe for these. It needs no device."""
    transition = Transition(cuts)
    is_allowed = judged(cuts, transition.settings(percents), step_applies=False).approved
    return is_allowed & ~((cuts["applies"] > 0) & transition.harms(percents).any(axis=1))


def _excess_at(cuts: Cuts, percents: Numbers) -> Numbers:
    settings = cuts.overridden(percents)
    return excess(cuts, settings, cuts.forecast(settings))


def _on_lattice(cuts: Cuts, percents: Numbers) -> Numbers:
    tick = cuts["tick_percent"][:, None]
    return tidied(np.maximum(np.rint(percents / tick), 1) * tick)
