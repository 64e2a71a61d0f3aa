"""A cutting tool, with every size known."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

ToolType = Literal["flat", "bull", "ball", "face", "chamfer", "drill", "tap", "turning", "parting"]
Substrate = Literal["carbide", "hss"]
Direction = Literal["climb", "conventional", "both"]

MILLS = ("flat", "bull", "ball", "face", "chamfer")
LATHE_TOOLS = ("turning", "parting")


class Mode(NamedTuple):
    """One natural vibration, as seen at the tool's tip."""

    axis: Literal["x", "y"]
    frequency_hz: float
    damping: float
    stiffness_n_m: float


class MakerData(NamedTuple):
    """`material` is a grade, an ISO group's letter, or "any". A lathe tool has one tooth."""

    material: str
    vc_m_min: float | None
    fz_mm: float | None


@dataclass(frozen=True)
class Tool:
    """On a lathe, `diameter_mm` is the work's, until telemetry gives another."""

    name: str
    type: ToolType
    diameter_mm: float
    teeth: int
    flute_length_mm: float  # the deepest cut: of an insert, its usable edge
    stickout_mm: float
    corner_radius_mm: float = 0.0  # half the diameter of a ball, and a lathe tool's nose
    helix_deg: float = 0.0
    substrate: Substrate = "carbide"
    point_angle_deg: float = 180.0  # included, of a drill or a chamfer mill
    tip_diameter_mm: float = 0.0  # the flat at a chamfer mill's point
    entering_angle_deg: float = 90.0  # between the edge and the feed, of a face mill or an insert
    width_mm: float = 0.0  # of a parting blade
    shank_mm: float = 0.0  # of the part that bends
    runout_mm: float = 0.0  # of a mill: how far one tooth stands out from the others
    direction: Direction = "climb"
    modes: tuple[Mode, ...] = ()
    maker: tuple[MakerData, ...] = ()
    assumed: tuple[str, ...] = ()  # the keys that the configuration left out

    @property
    def is_mill(self) -> bool:
        return self.type in MILLS

    @property
    def is_end_mill(self) -> bool:
        return self.type in ("flat", "bull", "ball")

    @property
    def is_on_lathe(self) -> bool:
        return self.type in LATHE_TOOLS

    @property
    def has_known_strength(self) -> bool:
        """Whether its stress follows from stated sizes."""
        sizes = {"stickout_mm", "teeth", "shank_mm", "width_mm"}
        return sizes.isdisjoint(self.assumed)
