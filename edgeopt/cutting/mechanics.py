"""What a cut asks of a tool and a spindle, at a feed of one millimetre a revolution.

At any other feed, forces go as feed^(1 - mc), the chip as the feed, and its marks as the square.
The peak force is that of the tooth that stands out, which cuts as if the feed were higher.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.flutes import Engagement, FluteLoads, flute_loads
from edgeopt.cutting.materials import Material
from edgeopt.cutting.tools import Tool

_MODULUS_MPA = {"carbide": 600e3, "hss": 210e3, "steel": 210e3}
# About half of what breaks a new tool at one blow, as each turn of a cutter bends it both ways.
_STRENGTH_MPA = {"carbide": 1500.0, "hss": 1000.0, "steel": 500.0}
_FLUTED_SHARE, _DRILL_CORE_SHARE, _BLADE_SHARE = 0.8, 0.65, 0.8  # of the size that bears the load
_THRUST_SHARE = 0.63  # of a drill's tangential force
_BEST_RA_UM = 0.3
_LEAST_MM = 1e-3  # a cut of no depth is taken as this one

PEAK_LOADS = ("peak_force_n", "deflection_mm", "stress_mpa")


class UnitLoads(NamedTuple):
    force_n: float  # tangential, as a mean over a revolution
    torque_nm: float
    peak_force_n: float  # of a drill, its thrust
    deflection_mm: float
    stress_mpa: float
    chip_mm: float
    marks_um: float  # what the feed adds to the roughness or the scallop
    surface_um: float  # and what is there at any feed
    diameter_mm: float
    arc_rad: float = math.pi
    sharing_teeth: float = 1.0  # runout multiplies the chip by at most this
    runout_mm_rev: float = 0.0  # the feed that adds as much to the peak as the runout does


def peak_share(f_mm_rev: Any, runout_mm_rev: Any, mc: Any, sharing_teeth: Any) -> Any:
    """What multiplies each of `PEAK_LOADS`. Any argument may be an array.

    One tooth takes at most the whole feed.
    """
    return np.minimum(f_mm_rev + runout_mm_rev, sharing_teeth * f_mm_rev) ** (1 - mc)


def feed_at_peak_share(share: Any, runout_mm_rev: Any, mc: float, sharing_teeth: Any) -> Any:
    """The inverse of `peak_share`."""
    even_mm_rev = share ** (1 / (1 - mc))
    return np.maximum(even_mm_rev - runout_mm_rev, even_mm_rev / sharing_teeth)


def strength_mpa(tool: Tool) -> float:
    return _STRENGTH_MPA[_body(tool)]


def cutting_stiffness_n_mm2(material: Material, chip_mm: float) -> float:
    """The slope of Kienzle's law, which is what drives chatter."""
    return float((1 - material.mc) * material.kc11_n_mm2 * chip_mm**-material.mc)


@lru_cache(maxsize=2**14)
def unit_loads(tool: Tool, material: Material, cut: Engagement, diameter_mm: float) -> UnitLoads:
    """`diameter_mm` is the work's, for a lathe tool."""
    if tool.is_mill:
        return milling_loads(tool, material, [cut])[0]
    if tool.is_on_lathe:
        return _turning(tool, material, max(cut.ap_mm, _LEAST_MM), diameter_mm)
    return _drilling(tool, material)


def milling_loads(tool: Tool, material: Material, cuts: Sequence[Engagement]) -> list[UnitLoads]:
    """Much quicker than `unit_loads` for each, which is then quick for these cuts too."""
    cuts = [Engagement(max(ap, _LEAST_MM), max(ae, _LEAST_MM), offset) for ap, ae, offset in cuts]
    flutes = flute_loads(tool, cuts, material.mc, material.radial_ratio)
    return [_milling(tool, material, *each) for each in zip(cuts, flutes, strict=True)]


def _body(tool: Tool) -> str:
    """Inserts sit in steel."""
    return "steel" if tool.is_on_lathe or tool.type == "face" else tool.substrate


def _milling(tool: Tool, material: Material, cut: Engagement, flutes: FluteLoads) -> UnitLoads:
    force_n = material.kc11_n_mm2 * tool.teeth ** (material.mc - 1)
    peak_n = force_n * flutes.peak_force
    compliance_mm_n, stress_mpa_n = _bending(tool, flutes.height_mm)
    corner_mm, sharing = tool.corner_radius_mm, flutes.sharing_teeth
    if tool.type in ("ball", "bull"):
        half_mm = min(max(cut.ae_mm - (tool.diameter_mm - 2 * corner_mm), 0) / 2, corner_mm)
        cusp_mm = min(corner_mm - math.sqrt(corner_mm**2 - half_mm**2), cut.ap_mm)
        marks_um, surface_um = 1000 / (4 * tool.diameter_mm * tool.teeth**2), 1000 * cusp_mm
    elif tool.type == "face":
        marks_um, surface_um = 1000 / (32 * corner_mm * tool.teeth**2), _BEST_RA_UM
    else:  # with any runout, one tooth marks the wall
        marks_um, surface_um = 1000 / (16 * tool.diameter_mm), _BEST_RA_UM
    return UnitLoads(
        force_n * flutes.mean_force,
        force_n * flutes.mean_moment_mm / 1000,
        peak_n,
        peak_n * compliance_mm_n,
        peak_n * stress_mpa_n,
        flutes.chip_share / tool.teeth,
        marks_um,
        surface_um,
        flutes.diameter_mm,
        flutes.arc_rad,
        sharing,
        # A narrow cut thins the feed's chip, but not what the runout adds to it.
        sharing * tool.runout_mm / flutes.peak_sine if sharing > 1 else 0.0,
    )


def _bending(tool: Tool, height_mm: float) -> tuple[float, float]:
    """The tip's deflection and the largest stress, for one newton at this height."""
    parts = [(0.0, tool.stickout_mm, tool.shank_mm or _FLUTED_SHARE * tool.diameter_mm)]
    if tool.shank_mm and tool.type != "face" and not tool.is_on_lathe:
        # The grinding wheel runs out above the flutes.
        fluted_mm = min(tool.flute_length_mm + tool.diameter_mm, tool.stickout_mm)
        parts = [(0.0, fluted_mm, _FLUTED_SHARE * tool.diameter_mm)]
        parts.append((fluted_mm, tool.stickout_mm, tool.shank_mm))
    compliance_mm_n = stress_mpa_n = 0.0
    for low_mm, high_mm, size_mm in parts:
        inertia_mm4 = math.pi * size_mm**4 / 64
        if tool.type == "parting":
            inertia_mm4 = _BLADE_SHARE * tool.width_mm * size_mm**3 / 12
        low_mm = max(low_mm, height_mm)
        moment = (high_mm**3 - low_mm**3) / 3 - height_mm * (high_mm**2 - low_mm**2) / 2
        compliance_mm_n += moment / (_MODULUS_MPA[_body(tool)] * inertia_mm4)
        stress_mpa_n = max(stress_mpa_n, (high_mm - height_mm) * size_mm / 2 / inertia_mm4)
    return compliance_mm_n, stress_mpa_n


def _turning(tool: Tool, material: Material, ap_mm: float, diameter_mm: float) -> UnitLoads:
    sine = math.sin(math.radians(tool.entering_angle_deg))
    force_n = material.kc11_n_mm2 * ap_mm * sine**-material.mc
    peak_n = force_n * math.hypot(1, material.radial_ratio)
    compliance_mm_n, stress_mpa_n = _bending(tool, 0.0)
    return UnitLoads(
        force_n,
        force_n * diameter_mm / 2000,
        peak_n,
        peak_n * compliance_mm_n,
        peak_n * stress_mpa_n,
        sine,
        1000 / (32 * tool.corner_radius_mm),
        _BEST_RA_UM,
        diameter_mm,
    )


def _drilling(tool: Tool, material: Material) -> UnitLoads:
    diameter_mm, sine = tool.diameter_mm, math.sin(math.radians(tool.point_angle_deg / 2))
    chip_mm = sine / tool.teeth
    force_n = material.kc11_n_mm2 * chip_mm**-material.mc * diameter_mm / 2
    torque_nmm, thrust_n = force_n * diameter_mm / 4, _THRUST_SHARE * force_n
    core_mm = _DRILL_CORE_SHARE * diameter_mm
    shear_mpa = 16 * torque_nmm / (math.pi * core_mm**3)
    stress_mpa = math.hypot(4 * thrust_n / (math.pi * core_mm**2), math.sqrt(3) * shear_mpa)
    return UnitLoads(
        force_n, torque_nmm / 1000, thrust_n, 1.0, stress_mpa, chip_mm, 1.0, 0.0, diameter_mm
    )
