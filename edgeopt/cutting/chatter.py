"""The speeds that advice must keep out of, from a tool's lobes."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from edgeopt.cutting.laws import ToolCut
from edgeopt.cutting.lobes import Lobes, safe_lobes, unstable_bands
from edgeopt.cutting.mechanics import cutting_stiffness_n_mm2
from edgeopt.cutting.quantities import BEYOND_RPM, Range
from edgeopt.cutting.tools import Tool

_MEAN_CHIP = 0.4  # of a mill's largest: the slope there is its mean over the arc
# To leave a band upwards, the speed may rise this far above the catalogue's.
_FASTEST, _WORTH_IT = 1.25, 0.9
# With nothing stable above half that speed, it may rise until an edge lasts only this long.
_HOPELESS, _SHORTEST_LIFE_MIN = 0.5, 4.0


def stiffness_n_mm2(tool: Tool, cut: ToolCut, f_mm_rev: float) -> float:
    chip_mm = cut.loads.chip_mm * f_mm_rev * (_MEAN_CHIP if tool.is_mill else 1)
    return cutting_stiffness_n_mm2(cut.material, max(chip_mm, 1e-6))


def lobes_at(tool: Tool, cut: ToolCut, f_mm_rev: float, speeds: Range) -> Lobes:
    kt_n_mm2, ae_mm = stiffness_n_mm2(tool, cut, f_mm_rev), cut.engagement.ae_mm
    return safe_lobes(tool, kt_n_mm2, cut.material.radial_ratio, ae_mm, speeds)


def depth_at(lobes: Lobes, n_rpm: float) -> float:
    return float(np.interp(n_rpm, lobes.n_rpm, lobes.ap_mm))


@lru_cache(maxsize=4096)
def unstable_speeds(
    tool: Tool, cut: ToolCut, f_mm_rev: float, speeds: Range, margin: bool = True
) -> Sequence[Range]:
    return unstable_bands(lobes_at(tool, cut, f_mm_rev, speeds), cut.engagement.ap_mm, margin)


def lobe_above(unstable: Sequence[Range], cut: ToolCut, top_rpm: float) -> float | None:
    """A stable speed above the catalogue's, where the next below is much slower."""
    for low, high in unstable:
        share = _FASTEST
        if low < _HOPELESS * cut.n_rpm:
            share = max(share, (cut.life_min / _SHORTEST_LIFE_MIN) ** cut.material.taylor_n)
        is_in_reach = cut.n_rpm <= high < min(share * cut.n_rpm, top_rpm)
        if is_in_reach and low < _WORTH_IT * cut.n_rpm:
            return high * 1.005
    return None


def within_reach(
    unstable: Sequence[Range],
    tool: Tool,
    cut: ToolCut,
    n_rpm: float,
    f_mm_rev: float,
    speeds: Range,
) -> list[Range]:
    """Adds the speeds that a spindle in the cut could reach only through chatter."""
    bands = unstable_speeds(tool, cut, f_mm_rev, speeds, False)
    chatters, is_near = (any(a <= n_rpm <= b for a, b in each) for each in (bands, unstable))
    if chatters or not is_near:  # only a retreat from the edge may pass speeds with no margin
        bands = unstable
    below = max((high for _, high in bands if high < n_rpm), default=0.0)
    above = min((low for low, _ in bands if low > n_rpm), default=math.inf)
    ends = [(0.0, below)] * (below > 0) + [(above, BEYOND_RPM)] * (above < math.inf)
    return [*ends, *(band for band in unstable if band[1] > below and band[0] < above)]
