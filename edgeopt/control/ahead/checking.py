"""Holds each reading against the track that is followed, and learns from its load."""

import math
from typing import NamedTuple

from edgeopt.control.ahead.estimate import Estimate
from edgeopt.control.ahead.mismatch import Mismatch, MismatchWatch, mismatch_of
from edgeopt.control.ahead.place import Place
from edgeopt.control.ahead.residual import Residual
from edgeopt.control.ahead.window import Window
from edgeopt.control.material_bias import faint_kw
from edgeopt.control.reading import Readback
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.shop import Machine
from edgeopt.cutting.spindle_load import LAG_S, Pace

_FAR_ABOVE, _FAR_ABOVE_TAUGHT = 1.9, 1.6
_VANISHED, _EVEN, _DRIFT_READINGS = 0.25, 0.9, 50
_LEAD_S = 0.05


class Cutting(NamedTuple):
    """A reading in a cut. `load_kw` is at the tool."""

    tool: str | None
    line: int
    motion: Motion
    readback: Readback
    load_kw: float | None
    at_s: float


class Check:
    """`is_even` says that the last load was of one cut alone. `drift` is of a taught part's."""

    def __init__(self, window: Window, pace: Pace) -> None:
        self.mismatches, self.estimate, self.residual = MismatchWatch(), Estimate(), Residual()
        self.is_even, self.drift = False, 1.0
        self._window, self._pace = window, pace
        self._fitted: object = None  # the last facts that were found to fit

    @property
    def is_overloaded(self) -> bool:
        """By a cut that the track does not have, so a lighter one in view proves nothing."""
        suspected = self.mismatches.suspected
        return self.residual.is_large or bool(suspected and suspected.kind == "heavy")

    def start_anew(self) -> None:
        self.mismatches, self.residual, self._fitted = MismatchWatch(), Residual(), None
        self.estimate.interrupt()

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
        if now.load_kw is not None and recent and not mismatch:
            mismatch = self._compare(machine, place, recent, now.load_kw, now.at_s)
        if mismatch:
            self.estimate.interrupt()
        elif now.load_kw is not None and place.is_exact:
            self.estimate.see(machine, place, self._window, self._pace.now, now.load_kw, now.at_s)
        return self.mismatches.see(mismatch, now.at_s)

    def _compare(
        self, machine: Machine, place: Place, recent: list[slice], load_kw: float, now_s: float
    ) -> Mismatch | None:
        self.residual.pass_time(now_s)
        least_kw, most_kw = self._window.foreseen_kw(place.track, recent)
        if most_kw == math.inf:
            return None
        pace, unseen_kw = self._pace, faint_kw(machine)
        is_one_cut = least_kw > _EVEN * most_kw
        self.is_even = pace.is_steady and is_one_cut
        least_kw, most_kw = least_kw * pace.lowest, most_kw * pace.highest
        if load_kw - most_kw * (_FAR_ABOVE if place.is_exact else _FAR_ABOVE_TAUGHT) >= unseen_kw:
            return _off("heavy", load_kw, most_kw)
        if most_kw >= unseen_kw:
            is_exact = self.is_even and self.estimate.shown_kw > _EVEN**2 * most_kw
            self.residual.see(load_kw / (self.estimate.shown_kw if is_exact else most_kw), now_s)
        if not is_one_cut or least_kw < 2 * unseen_kw:
            return None
        if load_kw < _VANISHED * least_kw:
            return _off("light", load_kw, most_kw)
        if self.is_even and not place.is_exact:
            self.drift += (load_kw / most_kw - self.drift) / _DRIFT_READINGS
        return None


def _off(kind: str, load_kw: float, most_kw: float) -> Mismatch:
    return Mismatch(kind, f"the load is {load_kw:.3g} kW where it should be {most_kw:.3g} kW")
