"""Kienzle's force, summed over the engaged parts of a mill's flutes.

Every force is proportional to kc11 · fz^(1 - mc), so it is worked out once, for both equal to 1.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.tools import Tool

_CORNER_SLICES, _FACE_SLICES, _ANGLES = 20, 6, 24
_LEAST_LAG_RAD = 1e-3  # lets a straight flute be integrated like a helical one
_ARC = np.linspace(0, math.pi, 721)


class Engagement(NamedTuple):
    """`offset_mm` is the gap between the cut and the nearer side of the tool."""

    ap_mm: float
    ae_mm: float
    offset_mm: float = 0.0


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


def _slices(tool: Tool, ap_mm: float) -> tuple[Any, Any, Any]:
    """The heights that part the edge, its radius at each, and each part's sine to the axis."""
    radius_mm, corner_mm = tool.diameter_mm / 2, tool.corner_radius_mm
    if tool.type == "face":
        heights = np.linspace(0, ap_mm, _FACE_SLICES + 1)
        radii = radius_mm + heights / math.tan(math.radians(tool.entering_angle_deg))
    elif tool.type == "chamfer":
        slope, tip_mm = math.tan(math.radians(tool.point_angle_deg / 2)), tool.tip_diameter_mm / 2
        heights = np.linspace(0, min(ap_mm, (radius_mm - tip_mm) / slope), _CORNER_SLICES + 1)
        radii = tip_mm + heights * slope
    elif corner_mm:
        angles = np.linspace(0, math.acos(max(1 - ap_mm / corner_mm, 0)), _CORNER_SLICES + 1)
        heights = corner_mm * (1 - np.cos(angles))
        radii = radius_mm - corner_mm * (1 - np.sin(angles))
    else:
        heights, radii = np.zeros(1), np.array([radius_mm])
    if heights[-1] < ap_mm * (1 - 1e-6):
        heights, radii = np.append(heights, ap_mm), np.append(radii, radius_mm)
    rises = np.diff(heights)
    return heights, radii, rises / np.hypot(rises, np.diff(radii))


@lru_cache(maxsize=256)
def _integrals(mc: float) -> tuple[Any, Any]:
    """Of sin^(1 - mc) from 0 to each of `_ARC`: as a number, and as a turning vector."""
    middles = (_ARC[1:] + _ARC[:-1]) / 2
    steps = np.sin(middles) ** (1 - mc) * _ARC[1]
    return np.append(0, steps.cumsum()), np.append(0, (steps * np.exp(1j * middles)).cumsum())


def flute_loads(tool: Tool, cut: Engagement, mc: float, radial_ratio: float) -> FluteLoads:
    heights, edge_radii, sines = _slices(tool, cut.ap_mm)
    radii = (edge_radii[1:] + edge_radii[:-1]) / 2
    starts, ends = _arcs(tool, cut, radii)
    plain, turning = _integrals(mc)
    weights = np.diff(heights) * sines**-mc
    means = weights * (np.interp(ends, _ARC, plain) - np.interp(starts, _ARC, plain))
    means *= tool.teeth / math.tau

    lag_per_mm = math.tan(math.radians(tool.helix_deg)) / (tool.diameter_mm / 2)
    vectors = weights * (1 - 1j * radial_ratio * sines)
    arcs = [(math.pi - ends, math.pi - starts)] * (tool.direction != "conventional")
    arcs += [(starts, ends)] * (tool.direction != "climb")
    peak = max(_peak(tool.teeth, heights * lag_per_mm, vectors, *arc, turning) for arc in arcs)

    # On a corner, the top of a slice is steeper than its middle.
    is_round = tool.type not in ("face", "chamfer") and tool.corner_radius_mm > 0
    if is_round:
        sines = np.sqrt(1 - (1 - (heights[1:] / tool.corner_radius_mm).clip(0, 1)) ** 2)
    at_radii = edge_radii[1:] if is_round else edge_radii[:-1].clip(1e-6)
    chips = sines * np.sin(_arcs(tool, cut, at_radii)[1].clip(0, math.pi / 2))
    arc_rad, lag_rad = float(ends[-1] - starts[-1]), max(cut.ap_mm * lag_per_mm, _LEAST_LAG_RAD)
    return FluteLoads(
        float(means.sum()),
        float(means @ radii),
        peak,
        min(cut.ap_mm, arc_rad / max(lag_per_mm, 1e-9)) / 2,
        float(chips.max()),
        arc_rad,
        2 * float(edge_radii[-1]),
        _thickest_sine(float(starts[-1]), float(ends[-1]), lag_rad),
        max(min(math.tau / lag_rad, tool.teeth), 1),
    )


def _thickest_sine(start_rad: float, end_rad: float, lag_rad: float) -> float:
    """The mean sine over as much of the arc as one flute covers, where the chip is thickest."""
    span_rad = max(min(lag_rad, end_rad - start_rad), _LEAST_LAG_RAD)
    first_rad = max(min((math.pi - span_rad) / 2, end_rad - span_rad), start_rad)
    return (math.cos(first_rad) - math.cos(first_rad + span_rad)) / span_rad


def _arcs(tool: Tool, cut: Engagement, radii: Any) -> Any:
    """From the tool's side. Each slice is `ae_mm` wide, as when it follows an earlier pass."""
    widths = np.minimum(cut.ae_mm, 2 * radii)
    gaps = np.clip(cut.offset_mm - (tool.diameter_mm / 2 - radii).clip(0), 0, radii - widths / 2)
    return np.arccos(np.clip([1 - gaps / radii, 1 - (gaps + widths) / radii], -1, 1))


def _peak(teeth: int, lags: Any, vectors: Any, starts: Any, ends: Any, turning: Any) -> float:
    """`lags` are how far the helix has fallen behind the tip at each height."""
    lags, spans, pitch = lags[:-1], np.diff(lags).clip(_LEAST_LAG_RAD), math.tau / teeth
    # The force has a corner wherever a slice enters or leaves, which even steps would miss.
    corners = ends + lags, starts + lags + spans, (starts + ends + spans) / 2 + lags
    turns = np.concatenate([np.arange(_ANGLES) * pitch / _ANGLES, *corners])
    leading = (turns[:, None] + pitch * np.arange(teeth))[..., None] - lags
    laps, within = np.divmod(np.stack([leading, leading - spans]), math.tau)
    per_lap = np.interp(ends, _ARC, turning) - np.interp(starts, _ARC, turning)
    summed = laps * per_lap + np.interp(within.clip(starts, ends), _ARC, turning)
    return float(np.abs((summed[0] - summed[1]).sum(axis=1) @ (vectors / spans)).max())
