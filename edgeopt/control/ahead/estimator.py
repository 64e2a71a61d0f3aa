"""Estimates hardness from the work that a stretch of the program takes, however uneven its cut.

A meter lags by a time that we do not know. So the model's load is put through a quick meter and a
slow one, and a stretch ends once the two agree on its work. In an even cut, that is each reading.
"""

import math

from edgeopt.control.ahead.place import Place, Span
from edgeopt.control.ahead.window import Window
from edgeopt.control.estimate import NOISE, Estimate
from edgeopt.control.hardness import CHANGE_MARGIN
from edgeopt.cutting.spindle_load import USUAL_LAG_S, feed_share_for, load_share
from edgeopt.plan.feed_table import MEAN_CHIP, OTHER_CUT, THICK_MM

_MISSING = 0.4  # so light a load is air or a dead sensor, and no soft batch
_LONGEST_GAP_S = 1.5
_SURE = 0.07  # the error at which a stretch counts, until the estimate is better than that
_EVEN_LASTS_S = 3.0  # an uneven cut is modelled less well, so it counts only where none is even
_DIP = 0.4  # of the reported feed: a way that is further off than this is a wrong place
_LEAST_BLUR = 0.07  # of the range of the loads between two readings


class Estimator:
    """`chip_mm` is the chip that the estimate was found in.

    In one cut, stock that is smaller than its job file says passes for a soft material. So
    `only_kw` is the model's load in the first, until there has been a second. Then it is 0.
    """

    def __init__(self, window: Window) -> None:
        self.chip_mm, self.only_kw = THICK_MM, math.nan
        self._window, self._has_left, self._even_at_s = window, False, -math.inf
        self._sure = _SURE
        self._most_kw = self._chip_mm = 0.0  # of the stretch
        self.interrupt()

    def interrupt(self) -> None:
        self._repeated_s, self._last_chip_mm = 0.0, self.chip_mm
        self._last: tuple[Span, float, float] | None = None
        self.shown_kw = self._slow_kw = math.nan  # by the two meters, in the model's own material
        self._begin()

    def see(self, place: Place, pace: float, load_kw: float, at_s: float, faint_kw: float) -> bool:
        """Whether a stretch is ready for `update`. `pace` is the share of the programmed load."""
        last, window = self._last, self._window
        if len(place.spans) != 1 or (last and not 0 < at_s - last[1] < _LONGEST_GAP_S):
            self.interrupt()
            return False
        self._last = (span := place.spans[0]), at_s, pace
        if last is None:
            return False
        way = Span(span.visit, last[0].first, last[0].low_s, span.high_s)
        gap_s, way_s, mean_pace = at_s - last[1], way.high_s - way.low_s, (pace + last[2]) / 2
        mean_kw, range_kw, most_kw, chip_mm = window.loads_along(place, way)
        if place.is_located and window.feed_share:  # a corner may have slowed it between readings
            ahead = (span.high_s - last[0].high_s) / gap_s / window.feed_share
            mean_pace = pace * load_share(1, ahead) if _DIP < ahead < 1 / _DIP else mean_pace
        if math.isnan(foreseen_kw := mean_kw * mean_pace):
            self.interrupt()
            return False
        if math.isnan(self.shown_kw):  # what went before is not known, and may have been air
            self.shown_kw, self._slow_kw = foreseen_kw, 0.0
        kept = math.exp(-gap_s / (2 * USUAL_LAG_S))
        self._slow_kw = foreseen_kw + (self._slow_kw - foreseen_kw) * kept
        self.shown_kw = foreseen_kw + (self.shown_kw - foreseen_kw) * kept * kept
        # A reading shows only the end of a long way, and we may not know where that is.
        feed_share = feed_share_for(pace)
        blur = max(1 - 2 * USUAL_LAG_S * feed_share / way_s, _LEAST_BLUR)
        range_kw = range_kw * pace + mean_kw * abs(pace - last[2])
        lag_kw = self._slow_kw - self.shown_kw
        if math.hypot(lag_kw, range_kw) < _SURE * self.shown_kw:  # what went before only blurs it
            self._begin()
            self._even_at_s = at_s
        self._measured_kj += load_kw * gap_s
        self._foreseen_kj += self.shown_kw * gap_s
        self._lag_kj += lag_kw * gap_s
        # Readings that come faster than the meter moves are not independent.
        self._scatter += (blur * range_kw * gap_s) ** 2
        self._noise += (NOISE * self.shown_kw) ** 2 * gap_s * max(gap_s, USUAL_LAG_S)
        self._lasted_s += gap_s
        if most_kw > self._most_kw:
            self._most_kw, self._chip_mm = most_kw, chip_mm * MEAN_CHIP * feed_share
        self._has_left |= not mean_kw and self.only_kw > 0
        is_sure = self._lag_kj**2 + self._scatter < (self._sure * self._foreseen_kj) ** 2
        is_clear = self._foreseen_kj >= faint_kw * self._lasted_s
        is_wanted = not 0 < at_s - self._even_at_s < _EVEN_LASTS_S
        if is_sure and is_clear and is_wanted and self._measured_kj > _MISSING * self._foreseen_kj:
            return True
        if is_sure or (not is_clear and not mean_kw):
            self._begin()
        return False

    def update(self, estimate: Estimate, hardness: float) -> None:
        """`hardness` is what the model has in it already."""
        if math.isnan(self.only_kw):
            self.only_kw = self._most_kw
        elif self.only_kw and (
            self._has_left or not 1 / OTHER_CUT < self._most_kw / self.only_kw < OTHER_CUT
        ):
            self.only_kw = 0.0
            estimate.doubt(CHANGE_MARGIN / 2)
        miss = math.log(self._measured_kj / self._foreseen_kj) + hardness
        variance = (self._noise + self._scatter + self._lag_kj**2) / self._foreseen_kj**2
        self._last_chip_mm = max(self._chip_mm, THICK_MM)
        self._observe(estimate, miss, variance, max(self._lasted_s - self._repeated_s, 0.0))
        self._repeated_s = 0.0
        self._sure = min(max(estimate.margin / 2, NOISE), _SURE)
        self._begin()

    def update_again(self, estimate: Estimate, miss: float, gap_s: float) -> None:
        """One more reading of the even cut of the last `update`."""
        self._observe(estimate, miss, NOISE**2, gap_s)
        self._repeated_s += gap_s
        self._even_at_s += gap_s

    def _observe(self, estimate: Estimate, miss: float, variance: float, lasted_s: float) -> None:
        gain = estimate.observe(miss, variance, lasted_s)
        self.chip_mm *= (self._last_chip_mm / self.chip_mm) ** gain

    def _begin(self) -> None:
        self._measured_kj = self._foreseen_kj = self._lag_kj = self._lasted_s = 0.0
        self._noise = self._scatter = 0.0  # variances of the work
        self._most_kw = self._chip_mm = 0.0
