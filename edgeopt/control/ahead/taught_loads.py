"""From what a slow and noisy meter showed along a part, to the load that one tool met."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgeopt.cutting.batch import Mask, Numbers
from edgeopt.cutting.spindle_load import LAG_S, USUAL_LAG_S

_NOISE, _NEIGHBOURS, _STEADY_READINGS = 0.07, 8, 4
_AIR_SHARE, _TELLING_SHARE, _FALLS = 0.03, 0.08, 2  # the shares are of the highest load
_QUICKEST_S, _SLOWEST_S = 0.05, LAG_S / 2
_PEAK_READINGS, _PEAK_SHARE, _LEAST_PEAK_SHARE = 3, 0.15, 0.004
_AT_A_CORNER = 0.4  # of those shares: a tool that turns often touches a wall
_NOISE_STEPS = 7  # of the meter's larger steps in air, which is some four standard deviations
_CORNER_WIDENS = 1.25  # a cut, for too short a time to be seen
_UNSHOWN = 0.1  # of a peak between two readings
# A cut at the tool's side takes longer than this share of a diameter to build up most of its load.
_ABRUPT_SHARE, _MOST_OF_IT, _SAME_LEVEL = 0.25, 0.92, 0.15
_ENTRY_SHARE, _LIGHT_SHARE = 0.5, 0.2  # of a diameter, and of the highest load


class Course(NamedTuple):
    """For each reading: the time and the way since the last, and whether the path turns there."""

    gaps_s: Numbers
    diameters: Numbers
    is_corner: Mask


class Met(NamedTuple):
    """Where `is_doubtful`, the peak force may be far higher than the load suggests."""

    loads: Numbers
    is_doubtful: Mask
    lag_s: float


def as_cut(shown: Numbers, course: Course) -> Met:
    gaps_s = np.where(course.gaps_s > 0, course.gaps_s, USUAL_LAG_S)
    lag_s = _meter_lag_s(shown, gaps_s)
    unlagged = shown + np.diff(shown, prepend=shown[0]) / np.expm1((gaps_s / lag_s).clip(0, 20))
    around = _around(shown, _NEIGHBOURS)
    is_alike = abs(around - shown[:, None]) <= _NOISE * shown[:, None]
    is_even = is_alike[:, _NEIGHBOURS - 1 : _NEIGHBOURS + 2].all(axis=1)
    is_even |= abs(unlagged - shown) <= _NOISE * shown
    calm = (around * is_alike).sum(axis=1) / is_alike.sum(axis=1)
    is_peak = _short_peaks(shown, unlagged.clip(0), course.is_corner)
    loads = np.where(is_even, calm, np.maximum(unlagged * (1 + _UNSHOWN * is_peak), shown))
    widest = np.minimum(loads * _CORNER_WIDENS, loads.max())
    loads = np.where(_around(course.is_corner, 1).any(axis=1), widest, loads)
    # Undoing the lag magnifies noise, which must not pass for a cut heavier than any other.
    steady = calm[is_alike.sum(axis=1) >= _STEADY_READINGS].max(initial=0)
    if steady * (1 + _NOISE) > shown.max():
        loads = loads.clip(None, steady)
    is_doubtful = is_peak | _across_the_middle(loads, calm, course.diameters)
    # Where readings are too far apart to show how a light cut begins, it may be a rib.
    is_unseen = is_even & (course.diameters > _ENTRY_SHARE)
    is_unseen &= (loads > _AIR_SHARE * loads.max()) & (loads < _LIGHT_SHARE * loads.max())
    return Met(loads, is_doubtful | _around(is_unseen, 2).any(axis=1), lag_s)


def _around(values: Any, count: int) -> Any:
    return sliding_window_view(np.pad(values, count, "edge"), 2 * count + 1)


def _meter_lag_s(shown: Numbers, gaps_s: Numbers) -> float:
    """No load falls faster than its meter can, so the steepest falls bound the meter's lag."""
    is_fall = (shown[:-1] > _TELLING_SHARE * shown.max()) & (shown[1:] < shown[:-1] * (1 - _NOISE))
    is_fall &= shown[1:] > 0
    lags_s = np.sort(gaps_s[1:][is_fall] / np.log(shown[:-1][is_fall] / shown[1:][is_fall]))
    lag_s = lags_s[_FALLS - 1] if len(lags_s) >= _FALLS else math.inf
    return float(min(max(lag_s, _QUICKEST_S), _SLOWEST_S))


def _short_peaks(shown: Numbers, unlagged: Numbers, is_corner: Mask) -> Mask:
    """A touch of a few milliseconds has its full force, and hardly moves a meter."""
    in_air = abs(np.diff(shown))[np.maximum(shown[1:], shown[:-1]) <= _AIR_SHARE * shown.max()]
    noise = _NOISE_STEPS * np.quantile(in_air, 0.75) if len(in_air) else 0
    around = _around(unlagged, _PEAK_READINGS)
    sides = around[:, :_PEAK_READINGS].min(axis=1), around[:, -_PEAK_READINGS:].min(axis=1)
    least = np.maximum(_PEAK_SHARE * unlagged, _LEAST_PEAK_SHARE * shown.max())
    least *= np.where(_around(is_corner, 1).any(axis=1), _AT_A_CORNER, 1)
    is_peak: Mask = unlagged - np.maximum(*sides) > np.maximum(least, noise)
    is_peak &= unlagged >= _around(unlagged, 1).max(axis=1)
    return is_peak


def _across_the_middle(loads: Numbers, calm: Numbers, diameters: Numbers) -> Mask:
    """Such a cut, as on a rib, has the full chip however narrow it is. It begins abruptly."""
    found, way = np.zeros(len(loads), bool), np.cumsum(diameters)
    is_air = loads <= _AIR_SHARE * loads.max()
    airs = np.append(np.flatnonzero(is_air), len(loads))
    has_begun = np.diff(loads, prepend=loads[0]) > _AIR_SHARE / 3 * loads.max()
    for cutting in (np.flatnonzero(is_air[:-1] & ~is_air[1:]) + 1).tolist():
        first = cutting - int(has_begun[cutting - 1])
        early, built = way.searchsorted(
            way[first - 1] + np.array([_ABRUPT_SHARE, _ENTRY_SHARE]), "right"
        )
        early, built = max(early, first + 2), max(built, first + 2)  # a fast one is not seen
        if built < (stop := airs[airs.searchsorted(cutting)]):
            level = loads[built]
            if loads[first:early].max() >= _MOST_OF_IT * level:
                level = calm[built:stop][:_STEADY_READINGS].max()
                both = np.array([loads[built:stop], calm[built:stop]])
                is_other = abs(both - level) > _SAME_LEVEL * level
                found[first : built + np.argmax(np.append(is_other.all(axis=0), True))] = True
    return found
