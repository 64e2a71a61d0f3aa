"""A rotating tool's outline: a flat end, then a rounded corner or a cone, then a cylinder."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeopt.cutting.tools import Tool
from edgeopt.stock.engagement import STRIPS, Records


class Cutter(NamedTuple):
    """In mm. A radius of 0 is a tool that does not rotate."""

    diameter: float = 0.0
    radius: float = 0.0
    flat_radius: float = 0.0
    corner: float = 0.0
    cone_slope: float = 0.0
    flute_length: float = 0.0
    strips_per_mm: float = 0.0
    is_measured: float = 1.0  # on this map. On the others it only removes material


CUTTER = np.dtype([(name, np.float32) for name in Cutter._fields])


def cutter_of(tool: Tool) -> Cutter:
    if tool.is_on_lathe:
        return Cutter()
    radius = flat_radius = tool.diameter_mm / 2
    corner = cone_slope = 0.0
    if tool.type in ("chamfer", "drill") and tool.point_angle_deg < 180:
        flat_radius = min(tool.tip_diameter_mm / 2, radius)
        cone_slope = 1 / math.tan(math.radians(tool.point_angle_deg / 2))
    elif tool.type == "face" and tool.entering_angle_deg < 90:
        # A face mill's diameter is that of its flat, and the edges lean outwards from there.
        cone_slope = math.tan(math.radians(tool.entering_angle_deg))
        radius += min(tool.flute_length_mm / cone_slope, radius / 2)
    else:
        corner = radius if tool.type == "ball" else min(tool.corner_radius_mm, radius)
        flat_radius = radius - corner
    sizes = tool.diameter_mm, radius, flat_radius, corner, cone_slope, tool.flute_length_mm
    return Cutter(*sizes, strips_per_mm=STRIPS / (2 * radius))


def cutter_table(tools: Sequence[Tool]) -> Records:
    """It ends with a row for no tool, so that it is never empty."""
    return np.array([*map(cutter_of, tools), Cutter()], CUTTER)
