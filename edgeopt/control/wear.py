"""Estimates flank wear between measurements, with a Kalman filter.

Wear grows evenly, to its limit over the tool life that the model predicts. The filter also
tracks this tool's pace against that prediction, and the load's offset from the model: a load
that creeps up is wear, and one that jumps is a harder batch.
"""

import math
from typing import Any, Self

_PACE_SPREAD, _OFFSET_SPREAD = 0.35, 0.2
_PACE_RANGE = (0.3, 4.0)
_SENSOR_MM = 0.005
_LOAD_NOISE, _MODEL_ERROR, _ERROR_LASTS_MM = 0.03, 0.02, 0.01
_JUMP_SIGMAS = 3.5


class WearFilter:
    """The covariance is written out, with w for wear, p for pace and o for offset.

    At this size, plain numbers are ten times as fast as arrays.
    """

    def __init__(self, wear_mm: float) -> None:
        self.wear_mm, self.pace, self._offset = wear_mm, 1.0, 0.0
        self._ww = self._wp = self._wo = self._po = 0.0
        self._pp, self._oo = _PACE_SPREAD**2, _OFFSET_SPREAD**2

    @property
    def upper_mm(self) -> float:
        """One-sided at 95 %. It is the reported value until the tool cuts again."""
        return self.wear_mm + 1.645 * math.sqrt(max(self._ww, 0))

    def stored(self) -> dict[str, Any]:
        wp, wo, po = self._wp, self._wo, self._po
        covariance = (self._ww, wp, wo), (wp, self._pp, po), (wo, po, self._oo)
        return {"state": (self.wear_mm, self.pace, self._offset), "covariance": covariance}

    @classmethod
    def restored(cls, stored: dict[str, Any], wear_mm: float) -> Self:
        self = cls(wear_mm)
        _, self.pace, self._offset = stored["state"]
        (self._ww, self._wp, self._wo), (_, self._pp, self._po), last = stored["covariance"]
        self._oo = last[2]
        return self

    def cut(self, nominal_mm: float) -> None:
        """`nominal_mm` is the wear that this much cutting causes by the model."""
        self.wear_mm += nominal_mm * self.pace
        self._ww += nominal_mm * (2 * self._wp + nominal_mm * self._pp + 1e-4)
        self._wp += nominal_mm * self._pp
        self._wo += nominal_mm * self._po
        self._pp += nominal_mm * 0.05
        self._oo += nominal_mm * 1e-4

    def see_load(self, miss: float, per_mm: float, nominal_mm: float, readings: int) -> None:
        """`miss` is log(measured / predicted), which wear raises by `per_mm`."""
        residual, scatter = miss - self._offset, _LOAD_NOISE**2 / readings
        spread = per_mm * (per_mm * self._ww + 2 * self._wo) + self._oo
        if residual**2 > _JUMP_SIGMAS**2 * (spread + scatter + _MODEL_ERROR**2):
            self._offset = miss
            self._oo += _OFFSET_SPREAD**2
            return
        # The model's error is the same from one second to the next: more readings do not remove it.
        repeats = max(1.0, _ERROR_LASTS_MM / max(nominal_mm, 1e-9))
        self._update(per_mm, 1.0, residual, scatter + repeats * _MODEL_ERROR**2)

    def see_wear(self, wear_mm: float, *, new_edge: bool) -> None:
        if new_edge or wear_mm < self.wear_mm / 2:  # a fall like that says nothing of the pace
            self._pp += (_PACE_SPREAD / 2) ** 2
        else:
            self._update(1.0, 0.0, wear_mm - self.wear_mm, _SENSOR_MM**2)
        self.wear_mm = wear_mm
        self._ww = self._wp = self._wo = 0.0

    def _update(self, per_mm: float, per_offset: float, residual: float, noise: float) -> None:
        w = self._ww * per_mm + self._wo * per_offset
        p = self._wp * per_mm + self._po * per_offset
        o = self._wo * per_mm + self._oo * per_offset
        share = 1 / (w * per_mm + o * per_offset + noise)
        self.wear_mm = max(self.wear_mm + w * share * residual, 0.0)
        self.pace = min(max(self.pace + p * share * residual, _PACE_RANGE[0]), _PACE_RANGE[1])
        self._offset += o * share * residual
        self._ww -= w * w * share
        self._wp -= w * p * share
        self._wo -= w * o * share
        self._pp -= p * p * share
        self._po -= p * o * share
        self._oo -= o * o * share
