"""One cut of one tool, as the terms of the laws that its net evaluates, and as its own limits."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

from edgeopt.cutting.flutes import Engagement
from edgeopt.cutting.materials import Material
from edgeopt.cutting.mechanics import (
    PEAK_LOADS,
    UnitLoads,
    feed_at_peak_share,
    peak_share,
    unit_loads,
)
from edgeopt.cutting.speeds import Reference, reference
from edgeopt.cutting.tools import Tool

# How many times off a result may be, for a grade and an edge that nobody has measured.
FORCE_DOUBT, SURFACE_DOUBT, LIFE_DOUBT = 1.25, 2.0, 3.0
LIFE_FEED_EXPONENT = 0.25  # life is the same along n · feed^0.25
LONGEST_LIFE_MIN = 1000.0  # as the speed falls, Taylor's law promises more than any edge gives
WEAR_PER_MM = 1.0  # a flank wear of 0.3 mm adds a third to every force

LONG_OVERHANG = 5.0  # diameters
_MOST_THINNING, _MOST_SPEED_UP = 2.5, 1.6  # a narrow cut's feed and speed, over the catalogue's
_SPEED_ROOM = 1.15  # the limit on the speed, over the handbook's for that cut
_FINEST_SHARE = 0.4  # of the catalogue's feed, in the shallowest turning cut


class Terms(NamedTuple):
    """The net's inputs beside n, f/n and wear. `unit` is at a feed of one mm a revolution."""

    unit_force_n: float
    unit_torque_nm: float
    unit_peak_force_n: float
    unit_deflection_mm: float
    unit_stress_mpa: float
    unit_chip_mm: float
    unit_marks_um: float
    unit_minute_rpm: float  # the speed at which an edge lasts a minute
    sharing_teeth: float
    runout_mm_rev: float
    surface_um: float
    mc: float
    life_exponent: float


class ToolCut(NamedTuple):
    """`n_rpm` and `f_mm_rev` are a catalogue's setting, at which an edge lasts `life_min`."""

    material: Material
    engagement: Engagement
    loads: UnitLoads
    terms: Terms
    n_rpm: float
    f_mm_rev: float
    life_min: float
    most_rpm: float
    least_f_mm_rev: float

    def upper(self, name: str, f_mm_rev: float, wear_mm: float) -> float:
        """The upper bound of one of the `loads`."""
        mc, sharing_teeth = self.material.mc, self.loads.sharing_teeth
        share = peak_share(f_mm_rev, self._runout_mm_rev(name), mc, sharing_teeth)
        return float(self._unit_upper(name, wear_mm) * share)

    def life_at(self, n_rpm: float, f_mm_rev: float) -> float:
        return float(
            life_min(self.terms.life_exponent, self.terms.unit_minute_rpm, n_rpm, f_mm_rev)
        )

    def feed_for(self, name: str, most: float, wear_mm: float) -> float:
        """The feed per revolution at which that bound is `most`."""
        if most == math.inf:
            return most
        share, mc = max(most, 0) / self._unit_upper(name, wear_mm), self.material.mc
        runout_mm_rev = self._runout_mm_rev(name)
        return float(feed_at_peak_share(share, runout_mm_rev, mc, self.loads.sharing_teeth))

    def _unit_upper(self, name: str, wear_mm: float) -> float:
        return float(getattr(self.loads, name) * FORCE_DOUBT * math.exp(WEAR_PER_MM * wear_mm))

    def _runout_mm_rev(self, name: str) -> float:
        """What one tooth takes more, the next takes less, so the means stay."""
        return self.loads.runout_mm_rev if name in PEAK_LOADS else 0.0


def life_min(exponent: float, minute_rpm: Any, n_rpm: Any, f_mm_rev: Any) -> Any:
    """Taylor's law. Arrays work too."""
    pace = n_rpm * f_mm_rev**LIFE_FEED_EXPONENT / minute_rpm
    return 1 / (pace**exponent + 1 / LONGEST_LIFE_MIN)


def overhang(tool: Tool) -> float:
    """In diameters of what bends. A drill is guided by its hole."""
    if tool.type in ("drill", "tap", "parting"):
        return 0.0
    if tool.is_on_lathe or tool.type == "face":
        return tool.stickout_mm / tool.shank_mm
    fluted = tool.flute_length_mm / tool.diameter_mm
    return max(fluted, tool.stickout_mm / (tool.shank_mm or tool.diameter_mm))


def may_chatter_unseen(tool: Tool) -> bool:
    return not tool.modes and overhang(tool) > LONG_OVERHANG


@lru_cache(maxsize=2**14)
def tool_cut(tool: Tool, material: Material, cut: Engagement, diameter_mm: float) -> ToolCut:
    loads, book = unit_loads(tool, material, cut, diameter_mm), _reference(tool, material)
    vc_m_min, f_mm_rev = _for_engagement(tool, book, cut, loads)
    if may_chatter_unseen(tool):
        share = max(LONG_OVERHANG / overhang(tool), 0.3)
        vc_m_min, f_mm_rev = vc_m_min * math.sqrt(share), f_mm_rev * share
    n_rpm = 1000 * vc_m_min / (math.pi * loads.diameter_mm)
    taylor_min = 1 / (1 / book.life_min - 1 / LONGEST_LIFE_MIN)
    minute_rpm = n_rpm * f_mm_rev**LIFE_FEED_EXPONENT * taylor_min**material.taylor_n
    plain = loads.runout_mm_rev, loads.surface_um, material.mc, 1 / material.taylor_n
    terms = Terms(*loads[:7], minute_rpm, loads.sharing_teeth, *plain)
    most_rpm = n_rpm * (1.0 if book.source == "maker" else _SPEED_ROOM)
    least_f_mm_rev = book.least_chip_mm / loads.chip_mm
    return ToolCut(
        material, cut, loads, terms, n_rpm, f_mm_rev, book.life_min, most_rpm, least_f_mm_rev
    )


_reference = lru_cache(maxsize=4096)(reference)


def _for_engagement(
    tool: Tool, book: Reference, cut: Engagement, loads: UnitLoads
) -> tuple[float, float]:
    """The speed, and the feed per revolution. A maker's figures may be for a light cut already."""
    if not tool.is_mill or tool.type == "face":
        slant = math.sin(math.radians(tool.entering_angle_deg))
        feed_mm, share = book.chip_mm * tool.teeth / slant, 1.0
        if tool.type == "turning" and book.source != "maker":  # a shallow cut takes a finer feed
            share = min(max(cut.ap_mm / 2 / feed_mm, _FINEST_SHARE), 1.0)
        return book.vc_m_min / share**LIFE_FEED_EXPONENT, feed_mm * share
    section = max(cut.ap_mm * min(cut.ae_mm, tool.diameter_mm) / tool.diameter_mm**2, 1.0)
    chip_mm, vc_m_min = book.chip_mm / math.sqrt(section), book.vc_m_min / section**0.2
    if book.source == "maker":
        return vc_m_min, chip_mm * tool.teeth
    # An edge that cuts for less of each turn stays cooler.
    vc_m_min *= min((math.pi / loads.arc_rad) ** 0.25, _MOST_SPEED_UP)
    return vc_m_min, min(chip_mm / loads.chip_mm, _MOST_THINNING * chip_mm * tool.teeth)
