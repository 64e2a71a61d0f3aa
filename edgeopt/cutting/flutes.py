"""Kienzle's force, summed over the engaged parts of a mill's flutes.

Every force is proportional to kc11 · fz^(1 - mc), so it is worked out once, for both equal to 1.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.tools import Tool

_CORNER_SHARES, _FACE_SHARES, _ANGLES = np.linspace(0, 1, 21), np.linspace(0, 1, 7), 24
_LEAST_LAG_RAD = 1e-3  # lets a straight flute be integrated like a helical one
_ARC = np.linspace(0, math.pi, 721)
_MOST_KNOWN = 2**14
_CACHED_NUMBERS = 6000  # so many at a time stay in the processor's cache
_SHAPE = "type", "teeth", "direction", "helix_deg", "entering_angle_deg", "point_angle_deg"
_shape_of = attrgetter(*_SHAPE, "diameter_mm", "corner_radius_mm", "tip_diameter_mm")


class Engagement(NamedTuple):
    """`offset_mm` is the gap between the cut and the nearer side of the tool."""

    ap_mm: float
    ae_mm: float
    offset_mm: float = 0.0

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Engagement":
        return cls(*(given.get(key, 0.0) for key in ("ap_mm", "ae_mm", "ae_offset_mm")))


class FluteLoads(NamedTuple):
    mean_force: float  # tangential
    mean_moment_mm: float
    peak_force: float  # across the axis
    height_mm: float  # above the tip, of the lowest point at which the peak can act
    chip_share: float  # the largest chip over fz
    arc_rad: float
    diameter_mm: float  # the largest that cuts
    peak_sine: float  # of the angle from the tool's side, as a mean along a flute at its peak
    sharing_teeth: float  # all teeth, over the flutes that the helix brings to one angle at once


_known: dict[tuple[object, Engagement], FluteLoads] = {}


def flute_loads(
    tool: Tool, cuts: Sequence[Engagement], mc: float, radial_ratio: float
) -> list[FluteLoads]:
    """Many cuts at once take a small part of the time that each takes alone. All are remembered."""
    law = _shape_of(tool), mc, radial_ratio
    found: dict[Engagement, Any] = {cut: _known.get((law, cut)) for cut in cuts}
    if new := [cut for cut, loads in found.items() if loads is None]:
        if len(_known) > _MOST_KNOWN:
            _known.clear()
        sizes = np.array(new, float)
        for rows, heights, radii in _slices(tool, sizes[:, :1]):
            table = _loads(tool, sizes[rows], heights, radii, mc, radial_ratio)
            for row, values in zip(rows.tolist(), table.tolist(), strict=True):
                _known[law, new[row]] = found[new[row]] = FluteLoads(*values)
    return [found[cut] for cut in cuts]


def _slices(tool: Tool, ap_mm: Any) -> Iterator[tuple[Any, Any, Any]]:
    """For rows with as many slices: the heights that part the edge, and its radius at each."""
    radius_mm, corner_mm = tool.diameter_mm / 2, tool.corner_radius_mm
    if tool.type == "face":
        heights = ap_mm * _FACE_SHARES
        radii = radius_mm + heights / math.tan(math.radians(tool.entering_angle_deg))
    elif tool.type == "chamfer":
        slope, tip_mm = math.tan(math.radians(tool.point_angle_deg / 2)), tool.tip_diameter_mm / 2
        heights = np.minimum(ap_mm, (radius_mm - tip_mm) / slope) * _CORNER_SHARES
        radii = tip_mm + heights * slope
    elif corner_mm:
        angles = np.arccos(np.maximum(1 - ap_mm / corner_mm, 0)) * _CORNER_SHARES
        heights = corner_mm * (1 - np.cos(angles))
        radii = radius_mm - corner_mm * (1 - np.sin(angles))
    else:
        heights, radii = np.zeros_like(ap_mm), np.full_like(ap_mm, radius_mm)
    has_side = heights[:, -1] < ap_mm[:, 0] * (1 - 1e-6)
    if len(rows := np.flatnonzero(~has_side)):
        yield rows, heights[rows], radii[rows]
    if len(rows := np.flatnonzero(has_side)):
        side_mm = np.full((len(rows), 1), radius_mm)
        yield rows, np.hstack([heights[rows], ap_mm[rows]]), np.hstack([radii[rows], side_mm])


@lru_cache(maxsize=256)
def _integrals(mc: float) -> tuple[Any, Any, Any]:
    """Of sin^(1 - mc) from 0 to each of `_ARC`: as a number, and as a turning vector with steps."""
    middles = (_ARC[1:] + _ARC[:-1]) / 2
    steps = np.sin(middles) ** (1 - mc) * _ARC[1]
    turns = steps * np.exp(1j * middles)
    return np.append(0, steps.cumsum()), np.append(0, turns.cumsum()), np.append(turns, 0)


def _loads(tool: Tool, cuts: Any, heights: Any, edge_radii: Any, mc: float, ratio: float) -> Any:
    """Each array has a row for each cut, and most a column for each slice."""
    ap_mm, rises = cuts[:, 0], heights[:, 1:] - heights[:, :-1]
    inner, outer = edge_radii[:, :-1], edge_radii[:, 1:]
    sines, radii = rises / np.hypot(rises, outer - inner), (outer + inner) / 2
    starts, ends = _arcs(tool, cuts, radii)
    plain, weights = _integrals(mc)[0], rises * sines**-mc
    means = weights * (np.interp(ends, _ARC, plain) - np.interp(starts, _ARC, plain))
    means *= tool.teeth / math.tau

    lag_per_mm = math.tan(math.radians(tool.helix_deg)) / (tool.diameter_mm / 2)
    vectors = weights * (1 - 1j * ratio * sines)
    arcs = [(math.pi - ends, math.pi - starts)] * (tool.direction != "conventional")
    arcs += [(starts, ends)] * (tool.direction != "climb")
    peaks = [_peaks(tool.teeth, mc, heights * lag_per_mm, vectors, *arc) for arc in arcs]

    # On a corner, the top of a slice is steeper than its middle.
    is_round = tool.type not in ("face", "chamfer") and tool.corner_radius_mm > 0
    if is_round:
        sines = np.sqrt(1 - (1 - (heights[:, 1:] / tool.corner_radius_mm).clip(0, 1)) ** 2)
    at_radii = outer if is_round else np.maximum(inner, 1e-6)
    chips = sines * np.sin(np.minimum(_arcs(tool, cuts, at_radii)[1], math.pi / 2))
    arc_rad, lag_rad = ends[:, -1] - starts[:, -1], np.maximum(ap_mm * lag_per_mm, _LEAST_LAG_RAD)
    columns = (
        means.sum(axis=1),
        (means * radii).sum(axis=1),
        np.maximum(peaks[0], peaks[-1]),
        np.minimum(ap_mm, arc_rad / max(lag_per_mm, 1e-9)) / 2,
        chips.max(axis=1),
        arc_rad,
        2 * outer[:, -1],
        _thickest_sine(starts[:, -1], ends[:, -1], lag_rad),
        (math.tau / lag_rad).clip(1, tool.teeth),
    )
    return np.array(columns).T


def _thickest_sine(start_rad: Any, end_rad: Any, lag_rad: Any) -> Any:
    """The mean sine over as much of the arc as one flute covers, where the chip is thickest."""
    span_rad = np.maximum(np.minimum(lag_rad, end_rad - start_rad), _LEAST_LAG_RAD)
    first_rad = np.maximum(np.minimum((math.pi - span_rad) / 2, end_rad - span_rad), start_rad)
    return (np.cos(first_rad) - np.cos(first_rad + span_rad)) / span_rad


def _arcs(tool: Tool, cuts: Any, radii: Any) -> Any:
    """From the tool's side. Each slice is `ae_mm` wide, as when it follows an earlier pass."""
    widths = np.minimum(cuts[:, 1:2], 2 * radii)
    gaps = (cuts[:, 2:] - np.maximum(tool.diameter_mm / 2 - radii, 0)).clip(0, radii - widths / 2)
    return np.arccos(np.array([1 - gaps / radii, 1 - (gaps + widths) / radii]).clip(-1, 1))


def _peaks(teeth: int, mc: float, lags: Any, vectors: Any, starts: Any, ends: Any) -> Any:
    """`lags` are how far the helix has fallen behind the tip at each height."""
    _, turning, steps = _integrals(mc)
    lags, spans = lags[:, :-1], np.maximum(lags[:, 1:] - lags[:, :-1], _LEAST_LAG_RAD)
    pitch, vectors = math.tau / teeth, vectors / spans
    even = np.zeros((len(lags), 1)) + np.arange(_ANGLES) * pitch / _ANGLES
    # The force has a corner wherever a slice enters or leaves, which even steps would miss.
    corners = ends + lags, starts + lags + spans, (starts + ends + spans) / 2 + lags
    turns = np.concatenate([even, *corners], axis=1) / pitch
    entries = np.array([starts + lags, starts + lags + spans]) / pitch
    per_pitch = np.interp(ends, _ARC, turning) - np.interp(starts, _ARC, turning)
    firsts, lasts, peaks = starts / _ARC[1], ends / _ARC[1], np.empty(len(lags))
    at_once = _CACHED_NUMBERS // (turns.shape[1] * lags.shape[1]) + 1
    for first in range(0, len(lags), at_once):
        some = slice(first, first + at_once)
        # By end of a slice, cut, slice and turn: the pitches since a tooth first entered.
        gone = turns[some, None] - entries[:, some, :, None]
        whole = np.floor(gone)
        summed = (whole[0] - whole[1]) * per_pitch[some, :, None]
        for tooth in range((teeth + 1) // 2):  # no more are ever in the cut
            place = (gone - whole + tooth) * (pitch / _ARC[1]) + firsts[some, :, None]
            np.minimum(place, lasts[some, :, None], out=place)
            index = place.astype(np.intp)
            integral = turning.take(index, mode="clip")
            integral += (place - index) * steps.take(index, mode="clip")
            summed += integral[0] - integral[1]
        peaks[some] = abs((summed * vectors[some, :, None]).sum(axis=1)).max(axis=1)
    return peaks
