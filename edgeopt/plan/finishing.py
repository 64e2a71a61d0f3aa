"""Finds the finishing passes: light cuts whose surface is still there when the program ends."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from edgeopt.cutting.batch import Mask, Numbers, Rows
from edgeopt.cutting.tools import Tool
from edgeopt.plan.segments import Segments, middles_and_lefts, stretches
from edgeopt.stock import Engagement, Stock
from edgeopt.stock.shapes import HeightMap, Profile

# A cut is light up to this size, or up to this share of the diameter.
_LIGHT_MM, _LIGHT_WIDTH, _LIGHT_DEPTH = 0.55, 0.11, 0.05
_LIGHT_SECTION = 0.04  # of the diameter squared, for a tool whose side and end are one curve
_LIGHT_TURNING_MM = 1.0
_SAME_MM = 0.02


def finishing_passes(
    segments: Segments,
    rows: Rows,
    met: Engagement,
    left: Stock,
    tool: Tool,
    is_plunge: Mask,
    is_compensated: Mask,
) -> Rows:
    """For these segments of one tool, the number of the pass that each belongs to, or -1.

    A pass runs on through a corner in which its cut is heavy, so that the feed need not jump.
    """
    start, end = segments.start.take(rows, axis=0), segments.end.take(rows, axis=0)
    length_mm, diameter_mm = segments.length_mm[rows], tool.diameter_mm
    ap_mm, ae_mm = met["ap_mm"].copy(), met["ae_mm"].copy()
    is_working = ~met["is_clear"] & ~is_plunge

    def mostly(is_final: Mask, is_light: Mask) -> Mask:
        is_final = is_final & is_working
        stretch = stretches(is_final, rows - np.arange(len(rows)))
        light_mm = np.bincount(stretch, length_mm * is_light)
        is_pass: Mask = (2 * light_mm >= np.bincount(stretch, length_mm))[stretch]
        is_pass |= is_long(is_final & is_light, length_mm, diameter_mm)
        return np.asarray(is_final & is_pass)

    if isinstance(left, Profile):
        is_finish = mostly(_leaves_profile(left, (start + end) / 2), ap_mm <= _LIGHT_TURNING_MM)
    elif tool.type in ("ball", "chamfer"):
        is_finish = mostly(is_working, met["mean_ap_mm"] * ae_mm <= _LIGHT_SECTION * diameter_mm**2)
    else:
        assert isinstance(left, HeightMap)
        is_wall, is_floor = _leaves_surfaces(left, start, end, tool)
        is_finish = mostly(is_wall, ae_mm <= max(_LIGHT_MM, _LIGHT_WIDTH * diameter_mm))
        is_shallow = ap_mm <= np.clip(_LIGHT_DEPTH * diameter_mm, _LIGHT_MM, 2 * _LIGHT_MM)
        is_finish |= mostly(is_floor & (ap_mm > 0), is_shallow | (tool.type == "face"))
    move = stretches(segments.move[rows])  # a pass begins and ends with its blocks
    finish_mm, working_mm = (np.bincount(move, length_mm * of) for of in (is_finish, is_working))
    is_finish |= is_working & (2 * finish_mm > working_mm)[move]
    # From the first edge in to the last one out: the tool's back marks a face as its front does.
    is_dragging = (
        is_working & (ap_mm == 0) & (abs(end[:, 2] - start[:, 2]) < _SAME_MM) & tool.is_mill
    )
    stretch = stretches(is_finish | is_dragging, rows - np.arange(len(rows)))
    is_finish |= is_dragging & (np.bincount(stretch, is_finish * ap_mm) > 0)[stretch]
    is_finish |= is_compensated & ~is_plunge  # its size matters to someone
    return np.where(is_finish, stretches(is_finish, rows - np.arange(len(rows))), -1)


def lightest_roughing(tool: Tool, given: Mapping[str, Any]) -> dict[str, float]:
    """The sizes of a cut that takes as much work as the heaviest finishing, at the given depth."""
    if tool.is_on_lathe:
        return {"ap_mm": _LIGHT_TURNING_MM}
    diameter_mm = tool.diameter_mm
    floor_mm = min(max(_LIGHT_DEPTH * diameter_mm, _LIGHT_MM), 2 * _LIGHT_MM)
    ap_mm = min(given.get("ap_mm", diameter_mm), tool.flute_length_mm)
    ae_mm = max(_LIGHT_MM, _LIGHT_WIDTH * diameter_mm, floor_mm * diameter_mm / 2 / ap_mm)
    return {
        "ap_mm": ap_mm,
        "ae_mm": diameter_mm if tool.type == "face" else min(ae_mm, diameter_mm),
    }


def is_long(is_it: Mask, length_mm: Numbers, diameter_mm: float) -> Mask:
    stretch = stretches(is_it)
    return is_it & (np.bincount(stretch, length_mm) > 2 * diameter_mm)[stretch]


def _leaves_surfaces(
    left: HeightMap, start: Numbers, end: Numbers, tool: Tool
) -> tuple[Mask, Mask]:
    """Whether a wall stands beside each segment in the end, and whether its floor remains."""
    middle, radius_mm = (start + end) / 2, tool.diameter_mm / 2
    beside_mm, flat_mm = radius_mm + 1.5 * left.cell_for(tool), radius_mm - tool.corner_radius_mm
    top_mm = left.highest_near(middle[:, 0], middle[:, 1], beside_mm)
    rows = np.flatnonzero(top_mm > middle[:, 2] - _SAME_MM)  # round most roughing, all is gone
    centre, sideways = middles_and_lefts(start.take(rows, axis=0), end.take(rows, axis=0))

    def highest_mm(*offsets_mm: float) -> Any:
        points = (centre + sideways * offset_mm for offset_mm in offsets_mm)
        return np.max([left.heights_at(each.real, each.imag) for each in points], axis=0)

    (is_wall, is_floor), tip_mm = np.zeros((2, len(start)), bool), middle[rows, 2]
    is_wall[rows] = highest_mm(beside_mm, -beside_mm) > tip_mm + _SAME_MM
    is_floor[rows] = highest_mm(*np.linspace(-0.8, 0.8, 5) * flat_mm) > tip_mm - _SAME_MM
    return is_wall, is_floor


def _leaves_profile(left: Profile, middle: Numbers) -> Mask:
    """Whether material remains just under, above or in front of the tip."""
    radius_mm, z_mm, near_mm = abs(middle[:, 0]), middle[:, 2], 2 * _SAME_MM + left.cell_mm
    around = (-near_mm, 0.0), (near_mm, 0.0), (0.0, -near_mm)
    is_left = [left.has_material_at(radius_mm + up, z_mm + on) for up, on in around]
    return np.asarray(np.any(is_left, axis=0))
