"""Stability lobes: the depth at which a tool begins to chatter, against spindle speed.

On a mill, x and y lie across the spindle. On a lathe, x is the direction in which the chip's
thickness is measured, and y that of the cutting speed.
"""

import bisect
import itertools
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgeopt.cutting.critical_widths import (
    DIAGRAM,
    ONE_AXIS,
    TWO_AXES,
    Detail,
    critical_widths,
    speed_grid,
)
from edgeopt.cutting.stability import Floats
from edgeopt.cutting.tools import Tool
from edgeopt.cutting.tooth_pass import Case, ToothPass

MAX_DEPTH_MM = 1000.0
DEPTH_MARGIN = 1.25  # for doubt of the depth and the material: a cut this much deeper is stable
FREQUENCY_MARGIN = 0.02  # the share by which a natural frequency may be off, either way

# Advice uses the lower of the two values of ae / D on either side of the cut's own.
_IMMERSIONS = (0.01, 0.025, 0.05, 0.1, 0.17, 0.25, 0.37, 0.5, 0.62, 0.75, 0.88, 1.0)
# A helix moves the pockets. Each lag that is tried stands for all from the first figure on.
_HELIX_LAGS = ((0.06, 0.15), (0.25, 0.4), (0.65, 1.0))
_FEED_DIRECTIONS = 6  # in half a turn; the other half repeats them
_LATHE_LEAN_RAD = math.radians(15)  # no real mode lies exactly along the cutting speed
# A round end takes thinner, and so stiffer, chips than its flank.
_ROUND_END_FACTORS = {"ball": 0.8, "bull": 0.9}


class Lobes(NamedTuple):
    """The depth at which chatter begins, with no margin, at ascending speeds."""

    n_rpm: Floats
    ap_mm: Floats


def lobes(
    tool: Tool, kt_n_mm2: float, radial_ratio: float, ae_mm: float, n_range: tuple[float, float]
) -> Lobes:
    """The limit in climb milling with straight flutes and the feed along x, or in turning."""
    immersion = min(max(ae_mm / tool.diameter_mm, 1e-4), 1.0)
    cases = _cases(tool, climbs=(True,), feeds_rad=(0.0,))
    return _lowest(tool, kt_n_mm2, radial_ratio, (immersion,), n_range, cases, DIAGRAM)


@lru_cache(maxsize=512)
def safe_lobes(
    tool: Tool, kt_n_mm2: float, radial_ratio: float, ae_mm: float, n_range: tuple[float, float]
) -> Lobes:
    """The limit for advice: the lowest over the ways in which the tool may be taking this cut."""
    on_x, on_y = (sorted(mode[1:] for mode in tool.modes if mode.axis == axis) for axis in "xy")
    directions = _FEED_DIRECTIONS if on_x and on_y and on_x != on_y else 1
    climbs = {"climb": (True,), "conventional": (False,), "both": (True, False)}[tool.direction]
    cases = _cases(tool, climbs, tuple(math.pi * i / directions for i in range(directions)))
    immersion = min(max(round(ae_mm / tool.diameter_mm, 6), _IMMERSIONS[0]), 1.0)
    above = bisect.bisect_left(_IMMERSIONS, immersion)
    around = _IMMERSIONS[above - (_IMMERSIONS[above] != immersion) : above + 1]
    detail = TWO_AXES if on_x and on_y else ONE_AXIS
    return _lowest(tool, kt_n_mm2, radial_ratio, around, n_range, cases, detail)


def unstable_bands(lobes: Lobes, ap_mm: float, margin: bool) -> list[tuple[float, float]]:
    """The closed ranges of speed in which this depth chatters, in ascending order.

    With `margin`, they allow for a deeper cut and for natural frequencies that are a little off.
    """
    n_rpm, limit_mm = lobes
    stable = limit_mm > ap_mm * (DEPTH_MARGIN if margin else 1)
    before = np.flatnonzero(stable[1:] != stable[:-1])
    if margin:
        # A lobe's side can be a cliff, so a band reaches to the next speed known to be stable.
        edges = n_rpm[before + stable[before + 1]]
    else:
        part = (ap_mm - limit_mm[before]) / (limit_mm[before + 1] - limit_mm[before])
        edges = n_rpm[before] + part * (n_rpm[before + 1] - n_rpm[before])
    ends = [float(n_rpm[0])] * (not stable[0]) + edges.tolist()
    ends += [float(n_rpm[-1])] * (not stable[-1])
    # Lobes move along the speed axis in proportion to the natural frequencies.
    spread = 1 + FREQUENCY_MARGIN * margin
    bands: list[tuple[float, float]] = []
    for low, high in zip(ends[::2], ends[1::2], strict=True):
        if bands and low / spread <= bands[-1][1]:
            bands[-1] = (bands[-1][0], high * spread)
        else:
            bands.append((low / spread, high * spread))
    return bands


def _cases(tool: Tool, climbs: tuple[bool, ...], feeds_rad: tuple[float, ...]) -> tuple[Case, ...]:
    axes = sorted({mode.axis for mode in tool.modes})
    if tool.is_on_lathe:
        ways = [(True, 0.0, math.pi / 2 + lean) for lean in (-_LATHE_LEAN_RAD, _LATHE_LEAN_RAD)]
    else:
        ways = [(climb, feed, feed + math.pi / 2) for climb in climbs for feed in feeds_rad]
    cases = (Case(climb, tuple(x if a == "x" else y for a in axes)) for climb, x, y in ways)
    return tuple(dict.fromkeys(cases))


def _lowest(
    tool: Tool,
    kt_n_mm2: float,
    radial_ratio: float,
    immersions: tuple[float, ...],
    n_range: tuple[float, float],
    cases: tuple[Case, ...],
    detail: Detail,
) -> Lobes:
    if not tool.modes or not (tool.is_mill or tool.is_on_lathe):
        return Lobes(np.array(n_range, float), np.full(2, MAX_DEPTH_MM))
    lean = math.sin(math.radians(_entering_angle_deg(tool)))
    if tool.is_on_lathe:
        passes, factor = [ToothPass(1, None, radial_ratio, cases)], lean
    else:
        passes = [ToothPass(tool.teeth, each, radial_ratio * lean, cases) for each in immersions]
        factor = _ROUND_END_FACTORS.get(tool.type, 1.0)
    if detail is not DIAGRAM:
        # Chatter just beyond the range comes into it if the frequencies are off.
        n_range = (n_range[0] / (1 + FREQUENCY_MARGIN), n_range[1] * (1 + FREQUENCY_MARGIN))
    n_rpm = speed_grid(n_range, detail)
    widths = [critical_widths(tool.modes, each, n_range, detail) for each in passes]
    ap_mm = np.minimum(widths[0], widths[-1]) * (factor / kt_n_mm2)
    if detail is not DIAGRAM and tool.is_mill and tool.helix_deg:
        pitch_mm = math.pi * tool.diameter_mm / tool.teeth / math.tan(math.radians(tool.helix_deg))
        for (least, lag), each in itertools.product(_HELIX_LAGS, passes):
            if least * pitch_mm < min(ap_mm.max(), DEPTH_MARGIN * tool.flute_length_mm):
                width = critical_widths(tool.modes, each._replace(lag=lag), n_range, detail)
                ap_mm = np.minimum(ap_mm, np.maximum(width * factor / kt_n_mm2, least * pitch_mm))
    # Near its tip the tool is narrower, so a shallow cut takes a larger share of its diameter.
    for wider in _IMMERSIONS[1::2] if tool.is_mill else ():
        if wider <= immersions[-1]:
            continue
        reach_mm = _depth_of_diameter_mm(tool, tool.diameter_mm * immersions[-1] / wider)
        if reach_mm < ap_mm.min() * immersions[-1] / wider / 2:
            break
        width = critical_widths(tool.modes, passes[0]._replace(immersion=wider), n_range, detail)
        there_mm = width * (factor / kt_n_mm2)
        ap_mm = np.minimum(ap_mm, np.where(there_mm < reach_mm, there_mm, np.inf))
    return Lobes(n_rpm, np.minimum(ap_mm, MAX_DEPTH_MM))


def _entering_angle_deg(tool: Tool) -> float:
    if tool.type == "chamfer":
        return max(90 - tool.point_angle_deg / 2, 10)
    return tool.entering_angle_deg if tool.type in ("face", "turning") else 90


def _depth_of_diameter_mm(tool: Tool, diameter_mm: float) -> float:
    """The depth of cut up to which the tool's end works as if it were no wider than this.

    A cone works like its section at half the depth, and a round end like that at a quarter.
    """
    if tool.type == "chamfer":
        slope = math.tan(math.radians(_entering_angle_deg(tool)))
        return slope * max(diameter_mm - tool.tip_diameter_mm, 0)
    corner = tool.corner_radius_mm
    across = max(diameter_mm - tool.diameter_mm + 2 * corner, 0) / 2
    return 4 * (corner - math.sqrt(max(corner**2 - across**2, 0)))
