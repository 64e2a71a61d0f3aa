"""The heaviest recent reading of a cut's load, for comparison with the model."""

import math
from collections.abc import Mapping
from operator import itemgetter

from edgeopt.cutting.measured import Measured

_KEEP_S, _HEAVIER = 1.0, 1.04

_Peak = tuple[float, Measured]  # with its specific load
_SPECIFIC = itemgetter(0)


class PeakLoad:
    """A peak is kept for one to two seconds, so that noise does not move the advice."""

    def __init__(self) -> None:
        self._newer: dict[str, _Peak] = {}
        self._older: dict[str, _Peak] = {}
        self._turn_at_s = -math.inf
        self._answered: dict[str, float] = {}

    def see(self, loads: Mapping[str, float], n_rpm: float, f_mm_min: float, now_s: float) -> bool:
        """Returns whether the cut is heavier than the last answer knew."""
        if now_s >= self._turn_at_s:
            is_recent = now_s < self._turn_at_s + _KEEP_S
            self._older, self._newer = self._newer if is_recent else {}, {}
            self._turn_at_s = now_s + _KEEP_S
        is_heavier = False
        for name, value in loads.items():
            peak = self._newer.get(name)
            if peak and value <= peak[1].value and peak[1][2:] == (n_rpm, f_mm_min):
                continue
            seen = Measured(name, value, n_rpm, f_mm_min)
            specific = seen.specific
            if peak is None or specific > peak[0]:
                self._newer[name] = specific, seen
                is_heavier |= specific > self._answered.get(name, 0) * _HEAVIER
        return is_heavier

    def peaks(self) -> list[Measured]:
        """For an answer."""
        both = [*self._older.values(), *self._newer.values()]
        both.sort(key=_SPECIFIC)
        peaks, self._answered = {}, {}
        for specific, measured in both:
            peaks[measured.name], self._answered[measured.name] = measured, specific
        return list(peaks.values())
