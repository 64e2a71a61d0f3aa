"""Weighs a material by the work that a stretch of the program takes, however uneven its cut."""

import math
from collections import deque
from typing import NamedTuple

from edgeopt.cutting.shop import Machine
from edgeopt.machines.ahead.allowance import MEAN_CHIP, THICK_MM
from edgeopt.machines.ahead.place import Place, Span
from edgeopt.machines.ahead.sight import Sight
from edgeopt.machines.ahead.spindle_load import USUAL_LAG_S, feed_share_for, load_share
from edgeopt.machines.material_bias import is_faint

_FEWEST_READINGS, _MOST_READINGS = 4, 60
_MISSING = 0.4  # so light a load is air or a dead sensor, and no soft batch
_LEAST_FILL = 0.5  # a cut that takes less of its block's work is mostly edges
_CHIP_RATE, _SAME_CHIP = 0.04, 0.03
_LONGEST_GAP_S, _SURE_PLACE_S, _EVEN = 1.5, 0.6, 0.9
_LAG_DOUBT_S, _EDGE_SHARE, _DIP = 0.15, 0.03, 0.4


class Weight(NamedTuple):
    """`miss` is the logarithm of the measured work over the model's."""

    miss: float
    readings: int


class _Reading(NamedTuple):
    measured_kj: float
    foreseen_kj: float
    filled_kj: float
    whole_kj: float
    level_before_kw: float
    lasted_s: float
    thick_kj: float  # the foreseen work, times the logarithm of a thick chip over `THICK_MM`


class Scale:
    """`weights` collects what it finds, and `chip_mm` is the chip that they were found in."""

    def __init__(self) -> None:
        self.weights: list[Weight] = []
        self._readings: deque[_Reading] = deque(maxlen=_MOST_READINGS)
        self._last: tuple[Span, float, float] | None = None
        self.shown_kw = math.nan  # by a meter, in the model's own material
        self._level_kw, self.chip_mm = math.nan, THICK_MM
        self._thickness, self._weighed = 0.0, 0

    def interrupt(self) -> None:
        self._readings.clear()
        self._last, self.shown_kw = None, math.nan

    def see(
        self, machine: Machine, place: Place, sight: Sight, pace: float, load_kw: float, at_s: float
    ) -> None:
        """`pace` is the share of the programmed load that the present speed and feed give."""
        if len(place.spans) != 1 or (self._last and not 0 < at_s - self._last[1] < _LONGEST_GAP_S):
            return self.interrupt()
        last, self._last = self._last, (span := place.spans[0], at_s, pace)
        if last is None:
            return None
        way = Span(span.visit, last[0].first, last[0].low_s, span.high_s)
        filled_kw, whole_kw, chip_mm = _means_kw(place, sight, way)
        gap_s, mean_pace = at_s - last[1], (pace + last[2]) / 2
        if place.is_located and sight.feed_share:  # a corner may have slowed it between readings
            ahead = (span.high_s - last[0].high_s) / gap_s / sight.feed_share
            mean_pace = pace * load_share(1, ahead) if _DIP < ahead < 1 / _DIP else mean_pace
        if math.isnan(foreseen_kw := filled_kw * mean_pace):
            return self.interrupt()
        if math.isnan(self.shown_kw):  # what went before is not known, and may have been air
            self.shown_kw, self._level_kw = foreseen_kw, 0.0
        before_kw = self._level_kw
        self.shown_kw += (self.shown_kw - foreseen_kw) * math.expm1(-gap_s / USUAL_LAG_S)
        self._level_kw += (before_kw - foreseen_kw) * math.expm1(-gap_s / (2 * USUAL_LAG_S))
        works_kj = (kw * gap_s for kw in (load_kw, self.shown_kw, filled_kw, whole_kw))
        chip_mm *= MEAN_CHIP * feed_share_for(pace)
        thick_kj = self.shown_kw * gap_s * math.log(max(chip_mm / THICK_MM, 1))
        self._readings.append(_Reading._make((*works_kj, before_kw, gap_s, thick_kj)))
        return self._weigh(machine)

    def _weigh(self, machine: Machine) -> None:
        """A stretch that ends at the load it began with loses nothing to the meter's lag."""
        stretch, foreseen_kj = 0, 0.0
        for count, reading in enumerate(reversed(self._readings), 1):
            foreseen_kj += reading.foreseen_kj
            doubt_kj = abs(self._level_kw - reading.level_before_kw) * _LAG_DOUBT_S
            stretch = count if doubt_kj < _EDGE_SHARE * foreseen_kj else stretch
        if stretch < _FEWEST_READINGS:
            return
        total = _Reading._make(map(sum, zip(*[*self._readings][-stretch:], strict=True)))
        self._readings.clear()
        share, mean_kw = total.measured_kj / total.foreseen_kj, total.foreseen_kj / total.lasted_s
        is_alike = total.filled_kj > _LEAST_FILL * total.whole_kj
        if is_alike and share > _MISSING and not is_faint(machine, "power_kw", mean_kw, 1):
            self.weights = [*self.weights[-_MOST_READINGS:], Weight(math.log(share), stretch)]
            self._weighed += stretch
            rate = max(1 - (1 - _CHIP_RATE) ** stretch, stretch / self._weighed)
            self._thickness += (total.thick_kj / total.foreseen_kj - self._thickness) * rate
            if abs(self._thickness - math.log(self.chip_mm / THICK_MM)) > _SAME_CHIP:
                self.chip_mm = THICK_MM * math.exp(self._thickness)


def _means_kw(place: Place, sight: Sight, way: Span) -> tuple[float, float, float]:
    """As programmed: for what is really removed, for the blocks' whole cuts, and the chip in mm.

    NaN where it is not known which of several different cuts the tool was in.
    """
    track, pieces, way_s = place.track, place.pieces(way), way.high_s - way.low_s
    if track.fill is None or way_s <= 0:
        return math.nan, math.nan, 0.0
    numbers, fills, ends_s = (c[pieces].tolist() for c in (track.block, track.fill, track.until_s))
    filled_kj, whole_kj, chip_mm, powers_kw, at_s = 0.0, 0.0, 0.0, [], way.low_s
    for number, fill, until_s in zip(numbers, fills, ends_s, strict=True):
        judged = sight.judged.get(track.blocks[number]) if fill else None
        power_kw = judged.power_kw if judged else fill and math.nan
        from_s, at_s = at_s, min(max(until_s, at_s), way.high_s)
        part_kj = power_kw * (at_s - from_s)
        filled_kj, whole_kj = filled_kj + fill * part_kj, whole_kj + part_kj
        chip_mm = max(chip_mm, judged.chip_mm) if judged else chip_mm
        powers_kw.append(fill * power_kw)
    is_sure = way_s < _SURE_PLACE_S or min(powers_kw) >= _EVEN * max(powers_kw)
    return filled_kj / way_s if is_sure else math.nan, whole_kj / way_s, chip_mm
