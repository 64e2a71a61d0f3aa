"""Holds each reading against the track that is followed, and learns from its load."""

import math
from typing import NamedTuple

from edgeopt.control.ahead.estimator import Estimator
from edgeopt.control.ahead.mismatch import Mismatch, MismatchWatch, mismatch_of
from edgeopt.control.ahead.place import Place
from edgeopt.control.ahead.window import Window
from edgeopt.control.estimate import NOISE, SIGMAS, Estimate, Peak
from edgeopt.control.hardness import CHANGE_MARGIN, SPEED_EXPONENT, faint_kw
from edgeopt.control.reading import Readback
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.shop import Machine
from edgeopt.cutting.spindle_load import LAG_S, USUAL_LAG_S, Pace
from edgeopt.plan.feed_table import THICK_MM
from edgeopt.plan.track import Block

_FAR_ABOVE, _FAR_ABOVE_TAUGHT = 1.9, 1.6
_VANISHED, _EVEN = 0.25, 0.9
_LEAD_S = 0.05
_BLIND_AFTER_S = 0.5  # of cutting with no load
_LARGE = math.log(1.4)  # so far above the mean, a load may be of a cut that the track lacks
_STEP = 0.006  # of the level, which moves the feed by less than the whole percents it is set in
_CHIP_STEP = 0.05  # which moves a load's margin by less than that


class Cutting(NamedTuple):
    """A reading in a cut. `load_kw` is at the tool."""

    tool: str | None
    line: int
    motion: Motion
    readback: Readback
    load_kw: float | None
    at_s: float


class Level(NamedTuple):
    """The estimate as the plan reads it. `load` is the mean, or the peak where that is higher.

    It and `margin` are logarithms. The margin is infinite until a known cut has been measured.
    """

    load: float = 0.0
    margin: float = math.inf
    chip_mm: float = THICK_MM
    only_kw: float = 0.0


class Check:
    """`level` moves in steps, and is the same object until it does.

    `is_even` says that the last load was of one cut alone.
    """

    def __init__(self, window: Window, pace: Pace) -> None:
        self.estimate, self.level, self.is_even = Estimate(), Level(), False
        self.estimator, self._window, self._pace = Estimator(window), window, pace
        self._hardness: float | None = None  # that the tool's net has in it, if it has one
        self.is_blind, self._no_load_since_s = False, math.inf
        self.start_anew()

    @property
    def drift(self) -> float:
        return math.exp(self.estimate.mean)

    @property
    def is_overloaded(self) -> bool:
        """By a cut that the track does not have, so a lighter one in reach proves nothing."""
        suspected = self.mismatches.suspected
        return self._excess.highest > _LARGE or bool(suspected and suspected.kind == "heavy")

    @property
    def is_settled(self) -> bool:
        """The meter shows one cut, or there is no load to compare. Nothing is in doubt."""
        is_plain = self.is_even or self._foreseen_kw in (None, 0.0, math.inf)
        return is_plain and not self.mismatches.suspected and self._excess.highest <= 0

    def confirms(self, machine: Machine, load_kw: float | None, at_s: float, gap_s: float) -> bool:
        """Takes in one more load of a settled cut. If it is not as foreseen, it needs `see`."""
        if load_kw is None or (foreseen_kw := self._foreseen_kw) is None:
            return load_kw is None and self.is_blind
        if not (unseen_kw := faint_kw(machine)) <= foreseen_kw < math.inf:
            return load_kw < foreseen_kw + unseen_kw
        estimate, hardness = self.estimate, self._hardness or 0.0
        miss = math.log(load_kw / self.estimator.shown_kw or math.inf) + hardness
        if not (estimate.is_known and abs(miss - estimate.mean) < SIGMAS * NOISE):
            return False
        self._see_peak(miss - hardness, at_s)
        self.estimator.update_again(estimate, miss, gap_s)
        self._step()
        return True

    def start_anew(self) -> None:
        self._foreseen_kw: float | None = None  # at most, if the last reading had a load
        self.mismatches = MismatchWatch()
        self._fitted: object = None  # the last facts that were found to fit
        self._operation: Block | None = None
        self._peak, self._excess = Peak(-math.inf), Peak(-math.inf)
        self._last = self._before = -math.inf  # misses
        self.estimator.interrupt()

    def use_estimate(self, estimate: Estimate, hardness: float | None = None) -> None:
        """It may be shared with other tools, and have lasted from an earlier day."""
        if estimate is not self.estimate or hardness != self._hardness:
            self.estimate, self._hardness = estimate, hardness
            estimate.doubt(CHANGE_MARGIN)
            self._step()

    def enter(self, operation: Block) -> None:
        """A new part may be of another batch. A learned net knows what the speed does."""
        last, self._operation = self._operation, operation
        if last is operation:
            return
        if last is None or last.tool != operation.tool:
            self.estimate.doubt(CHANGE_MARGIN)
        if last and last.n_rpm and operation.n_rpm and self._hardness is None:
            self.estimate.doubt(SPEED_EXPONENT * abs(math.log(operation.n_rpm / last.n_rpm)))
        self._step()

    def see(
        self, machine: Machine, place: Place, now: Cutting, highest_percent: float
    ) -> Mismatch | None:
        """Returns a mismatch once it is certain."""
        recent, mismatch = place.reach(LAG_S * highest_percent / 100, _LEAD_S), None
        facts = place.numbers(recent), now.tool, now.motion, now.readback
        if now.line > place.track.last_line and (place.is_exact or now.load_kw):
            mismatch = Mismatch("line", f"line {now.line} lies past its end")
        elif recent and facts != self._fitted:
            blocks = [place.track.blocks[number] for number in facts[0]]
            mismatch = mismatch_of(blocks, now.tool, now.motion, now.readback)
            self._fitted = None if mismatch else facts
        miss, estimator, load_kw, is_ready = -math.inf, self.estimator, now.load_kw, False
        self._foreseen_kw = None
        self._no_load_since_s = (
            min(self._no_load_since_s, now.at_s) if load_kw is None else math.inf
        )
        self.is_blind = now.at_s - self._no_load_since_s >= _BLIND_AFTER_S
        if load_kw is not None and recent and not mismatch:
            unseen_kw = faint_kw(machine)
            is_ready = place.is_exact and estimator.see(
                place, self._pace.now, load_kw, now.at_s, unseen_kw
            )
            miss, mismatch = self._compare(place, recent, load_kw, unseen_kw)
        self._see_peak(miss, now.at_s)
        if mismatch or load_kw is None:
            estimator.interrupt()
        elif is_ready:
            estimator.update(self.estimate, self._hardness or 0.0)
        self._step()
        return self.mismatches.see(mismatch, now.at_s)

    def _compare(
        self, place: Place, recent: list[slice], load_kw: float, unseen_kw: float
    ) -> tuple[float, Mismatch | None]:
        """The miss is the least that the load allows, whichever of the recent cuts it is of."""
        least_kw, most_kw = self._window.foreseen_kw(place.track, recent)
        self._foreseen_kw = most_kw and most_kw * self._pace.highest
        if most_kw == math.inf:
            return -math.inf, None
        pace, shown_kw, miss = self._pace, self.estimator.shown_kw, -math.inf
        is_one_cut = least_kw > _EVEN * most_kw
        self.is_even = pace.is_steady and is_one_cut
        least_kw, most_kw = least_kw * pace.lowest, most_kw * pace.highest
        if load_kw - most_kw * (_FAR_ABOVE if place.is_exact else _FAR_ABOVE_TAUGHT) >= unseen_kw:
            return miss, _off("heavy", load_kw, most_kw)
        if most_kw >= unseen_kw and load_kw:
            is_exact = self.is_even and shown_kw > _EVEN**2 * most_kw
            miss = math.log(load_kw / (shown_kw if is_exact else most_kw))
        if is_one_cut and least_kw >= 2 * unseen_kw:
            if load_kw < _VANISHED * least_kw:
                return miss, _off("light", load_kw, most_kw)
            if self.is_even and not place.is_exact:
                self.estimate.observe(miss, NOISE**2, USUAL_LAG_S)
        return miss, None

    def _see_peak(self, miss: float, now_s: float) -> None:
        """Three readings in a row tell more than one, which may be noise."""
        miss += self._hardness or 0.0
        three = (miss + self._last + self._before) / 3
        peak = max(miss - SIGMAS * NOISE, three - SIGMAS * NOISE / math.sqrt(3))
        excess = peak - self._mean() - self.estimate.margin
        self._excess.see(excess, now_s)
        if excess > 0:  # it is no noise, then, and a meter that climbs has not shown it all
            climb = miss - self._last if excess > _LARGE / 3 else 0.0
            peak += min(excess, SIGMAS * NOISE) + min(max(climb, 0.0), _LARGE / 2)
        self._peak.see(peak, now_s)
        self._before, self._last = self._last, miss

    def _mean(self) -> float:
        return self.estimate.mean if self.estimate.is_known else self._hardness or 0.0

    def _step(self) -> None:
        estimate, estimator, old = self.estimate, self.estimator, self.level
        is_watched = estimate.is_known and not self.is_blind  # or a harder part would pass unseen
        mean, margin = self._mean(), estimate.margin if is_watched else math.inf
        load = max(mean, self._peak.highest) - (self._hardness or 0.0)
        only_kw = estimator.only_kw if estimator.only_kw > 0 else 0.0
        rise = load - old.load + (0.0 if margin == old.margin else margin - old.margin)
        is_same = abs(rise) < _STEP and abs(load - old.load) < 3 * _STEP
        is_same &= abs(estimator.chip_mm / old.chip_mm - 1) < _CHIP_STEP
        if not (is_same and only_kw == old.only_kw):
            self.level = Level(load, margin, estimator.chip_mm, only_kw)


def _off(kind: str, load_kw: float, most_kw: float) -> Mismatch:
    return Mismatch(kind, f"the load is {load_kw:.3g} kW where it should be {most_kw:.3g} kW")
