"""What a shop's own parts have shown of one tool's loads in one material, against the mechanics."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.flutes import Engagement
from edgeopt.cutting.laws import ToolCut
from edgeopt.cutting.materials import Material
from edgeopt.cutting.mechanics import unit_loads
from edgeopt.cutting.tools import Tool

# A learned net's further inputs. The first is at 1 mm a revolution, and the second at 1 rpm.
AXES = ("log_unit_chip_mm", "log_unit_vc_m_min", "log_ap_mm", "log_ae_mm")
# In an observation: the true cut's work, over that of the rectangle that stands for it.
FILL = "fill"
_LEAST_MM = 1e-3


class LoadFit(NamedTuple):
    """The logarithm of a factor on every load: `hardness`, and a broken line along each of `AXES`.

    The outer `knots` are the ends of what was seen, past which each line is level.
    """

    material: str
    mechanics: float  # by `mechanics_mark`
    knots: Sequence[Sequence[float]]
    heights: Sequence[Sequence[float]]
    hardness: float
    last_hardness: Mapping[str, float]  # in each machine's last part
    margin: float = 0.0  # above the mean, by the error on held-out parts
    peak_rise: float = 0.0  # what a mill's peak may gain on its mean, under this law
    until: str = ""  # when its last part began

    def shape(self, axes: Any) -> Any:
        """The sum of the lines, for each row of `axes` at a speed and a feed."""
        return np.sum([*map(np.interp, np.transpose(axes), self.knots, self.heights)], axis=0)


def mechanics_mark(tool: Tool, material: Material) -> float:
    """It changes with any size or constant that a mean load depends on."""
    force_n = unit_loads(tool, material, Engagement(1.0, 1.0), tool.diameter_mm).force_n
    return float(f"{force_n * (1 + material.mc):.6g}")


def axes_of(tool: Tool, cut: ToolCut) -> tuple[float, ...]:
    """The chip is the mean along the arc, as a meter shows the mean force."""
    chip_mm, arc_rad = cut.loads.chip_mm, cut.loads.arc_rad
    if tool.is_mill and arc_rad > 0:
        chip_mm *= (1 - math.cos(arc_rad)) / arc_rad / math.sin(min(arc_rad, math.pi / 2))
    sizes = chip_mm, math.pi * cut.loads.diameter_mm / 1000, *cut.engagement[:2]
    return tuple(math.log(max(size, _LEAST_MM)) for size in sizes)


def switch_names(count: int) -> tuple[str, ...]:
    """The inputs that are 1 in a fit's material, and else 0."""
    return tuple(f"is_material_{number}" for number in range(count))
