"""Weighs a material by the work that a stretch of the program takes, however uneven its cut."""

import math
from collections import deque
from typing import NamedTuple

from edgeopt.control.ahead.place import Place, Span
from edgeopt.control.ahead.window import Window
from edgeopt.control.material_bias import faint_kw
from edgeopt.cutting.shop import Machine
from edgeopt.cutting.spindle_load import USUAL_LAG_S, feed_share_for, load_share
from edgeopt.plan.feed_table import MEAN_CHIP, THICK_MM

_FEWEST_READINGS, _USUAL_READINGS, _MOST_READINGS = 4, 8, 60
_READINGS_AT_A_SPEED = 30
_MISSING = 0.4  # so light a load is air or a dead sensor, and no soft batch
_CHIP_RATE, _SAME_CHIP, _OTHER_CUT = 0.04, 0.03, 1.3
_LONGEST_GAP_S, _SURE_PLACE_S, _EVEN = 1.5, 0.6, 0.9
_LAG_DOUBT_S, _EDGE_SHARE, _DIP = 0.15, 0.03, 0.4


class Weight(NamedTuple):
    """`miss` is the logarithm of the measured work over the model's."""

    miss: float
    readings: int


class _Reading(NamedTuple):
    measured_kj: float
    foreseen_kj: float
    level_before_kw: float
    lasted_s: float
    programmed_kw: float
    thick_kj: float  # the foreseen work, times the logarithm of a thick chip over `THICK_MM`


class Estimate:
    """`weights` collects what it finds, and `chip_mm` is the chip that they were found in.

    In one cut, stock that is smaller than its job file says passes for a soft material. So it
    notes when it `has_two_cuts`.
    """

    def __init__(self) -> None:
        self.weights: list[Weight] = []
        self._readings: deque[_Reading] = deque(maxlen=_MOST_READINGS)
        self._last: tuple[Span, float, float] | None = None
        self.shown_kw = math.nan  # by a meter, in the model's own material
        self._level_kw, self.chip_mm = math.nan, THICK_MM
        self._thickness, self._weighed = 0.0, 0
        self.has_two_cuts = False
        self._speed: object = None  # the tool and the speed of the last weighing
        self._weighed_at_speed = math.inf
        self._first_cut_kw: float | None = None  # infinite once the tool has left that cut

    def is_new_speed(self, place: Place) -> bool:
        """Whether the material is known only from another tool, or at another speed."""
        is_other = self._speed not in (None, _speed_of(place))
        return is_other or self._weighed_at_speed < _READINGS_AT_A_SPEED

    def interrupt(self) -> None:
        self._readings.clear()
        self._last, self.shown_kw = None, math.nan

    def see(
        self,
        machine: Machine,
        place: Place,
        window: Window,
        pace: float,
        load_kw: float,
        at_s: float,
    ) -> None:
        """`pace` is the share of the programmed load that the present speed and feed give."""
        if len(place.spans) != 1 or (self._last and not 0 < at_s - self._last[1] < _LONGEST_GAP_S):
            return self.interrupt()
        last, self._last = self._last, (span := place.spans[0], at_s, pace)
        if last is None:
            return None
        way = Span(span.visit, last[0].first, last[0].low_s, span.high_s)
        filled_kw, chip_mm = _mean_kw(place, window, way)
        gap_s, mean_pace = at_s - last[1], (pace + last[2]) / 2
        if place.is_located and window.feed_share:  # a corner may have slowed it between readings
            ahead = (span.high_s - last[0].high_s) / gap_s / window.feed_share
            mean_pace = pace * load_share(1, ahead) if _DIP < ahead < 1 / _DIP else mean_pace
        if math.isnan(foreseen_kw := filled_kw * mean_pace):
            return self.interrupt()
        if math.isnan(self.shown_kw):  # what went before is not known, and may have been air
            self.shown_kw, self._level_kw = foreseen_kw, 0.0
        before_kw = self._level_kw
        self.shown_kw += (self.shown_kw - foreseen_kw) * math.expm1(-gap_s / USUAL_LAG_S)
        self._level_kw += (before_kw - foreseen_kw) * math.expm1(-gap_s / (2 * USUAL_LAG_S))
        chip_mm *= MEAN_CHIP * feed_share_for(pace)
        foreseen_kj = self.shown_kw * gap_s
        thick_kj = foreseen_kj * math.log(max(chip_mm / THICK_MM, 1))
        facts = load_kw * gap_s, foreseen_kj, before_kw, gap_s, filled_kw, thick_kj
        self._readings.append(_Reading(*facts))
        if self._first_cut_kw and not filled_kw:
            self._first_cut_kw = math.inf
        # Once the material is known, only a surprise is urgent.
        fewest = _FEWEST_READINGS if self._weighed < _MOST_READINGS else _USUAL_READINGS
        return self._weigh(machine, place) if len(self._readings) >= fewest else None

    def _weigh(self, machine: Machine, place: Place) -> None:
        """A stretch that ends at the load it began with loses nothing to the meter's lag."""
        stretch, foreseen_kj = 0, 0.0
        for count, reading in enumerate(reversed(self._readings), 1):
            foreseen_kj += reading.foreseen_kj
            doubt_kj = abs(self._level_kw - reading.level_before_kw) * _LAG_DOUBT_S
            stretch = count if doubt_kj < _EDGE_SHARE * foreseen_kj else stretch
        if stretch < _FEWEST_READINGS:
            return
        readings = [*self._readings][-stretch:]
        total = _Reading._make(map(sum, zip(*readings, strict=True)))
        self._readings.clear()
        share, mean_kw = total.measured_kj / total.foreseen_kj, total.foreseen_kj / total.lasted_s
        if share > _MISSING and mean_kw >= faint_kw(machine):
            self.weights = [*self.weights[-_MOST_READINGS:], Weight(math.log(share), stretch)]
            self._weighed += stretch
            if self._speed not in (None, speed := _speed_of(place)):
                self._weighed_at_speed = 0
            self._speed, self._weighed_at_speed = speed, self._weighed_at_speed + stretch
            self._note_cut(max(reading.programmed_kw for reading in readings))
            rate = max(1 - (1 - _CHIP_RATE) ** stretch, stretch / self._weighed)
            self._thickness += (total.thick_kj / total.foreseen_kj - self._thickness) * rate
            if abs(self._thickness - math.log(self.chip_mm / THICK_MM)) > _SAME_CHIP:
                self.chip_mm = THICK_MM * math.exp(self._thickness)

    def _note_cut(self, heaviest_kw: float) -> None:
        self._first_cut_kw = first_kw = self._first_cut_kw or heaviest_kw
        self.has_two_cuts |= max(first_kw, heaviest_kw) > _OTHER_CUT * min(first_kw, heaviest_kw)


def _speed_of(place: Place) -> object:
    operations = place.track.operations[place.operation : place.operation + 1]
    return [(each.block.tool, each.block.n_rpm) for each in operations]


def _mean_kw(place: Place, window: Window, way: Span) -> tuple[float, float]:
    """As programmed, and the chip in mm.

    NaN where it is not known which of several different cuts the tool was in.
    """
    pieces, way_s = place.pieces(way), way.high_s - way.low_s
    if way_s <= 0 or not window.lowest_percent(place.track, [pieces]):
        return math.nan, 0.0
    powers_kw, work_kj, at_s = window.mean_kw[pieces], 0.0, way.low_s
    for power_kw, until_s in zip(powers_kw, place.until_s[pieces], strict=True):
        from_s, at_s = at_s, min(max(until_s, at_s), way.high_s)
        work_kj += power_kw * (at_s - from_s)
    is_sure = way_s < _SURE_PLACE_S or min(powers_kw) >= _EVEN * max(powers_kw)
    return work_kj / way_s if is_sure else math.nan, max(window.chips_mm[pieces])
