"""The configuration's sections [tools.NAME], and what is assumed for the keys that one omits."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictInt, model_validator

from edgeopt.cutting.section import AimSection
from edgeopt.cutting.tools import (
    MILLS,
    Direction,
    MakerData,
    Mode,
    Substrate,
    Tool,
    ToolType,
)
from edgeopt.errors import InputError
from edgeopt.settings import Name, NotNegative, Positive, Section

Size = Annotated[float, Field(strict=True, ge=0.01, le=10_000)]
Axis = Literal["x", "y"]

# Grinders allow 0.0025 mm under 0.8 mm of diameter and 0.013 mm from 3 mm, and tiny cutters run in
# the best holders. Inserts add their own tolerance to that of their seats.
_SOLID_RUNOUT_MM, _TINY_RUNOUT_SHARE, _INSERTS_RUNOUT_MM = 0.01, 0.01, 0.03


class ModeSection(Section):
    axis: Axis
    frequency_hz: Annotated[float, Field(strict=True, ge=5, le=50_000)]
    damping: Annotated[float, Field(strict=True, ge=0.001, le=0.5)]
    stiffness_n_m: Annotated[float, Field(strict=True, ge=1e3, le=1e12)]


class MakerSection(Section):
    vc_m_min: Positive | None = None
    fz_mm: Positive | None = None
    f_mm_rev: Positive | None = None

    @model_validator(mode="after")
    def _check_feeds(self) -> Self:
        if self.fz_mm and self.f_mm_rev:
            raise ValueError("needs fz_mm or f_mm_rev, not both")
        return self


class ToolSection(AimSection):
    type: ToolType
    diameter_mm: Size
    description: Annotated[str, Field(max_length=1000)] | None = None
    teeth: Annotated[StrictInt, Field(ge=1, le=200)] | None = None
    flute_length_mm: Size | None = None
    stickout_mm: Size | None = None
    corner_radius_mm: NotNegative | None = None
    helix_deg: Annotated[float, Field(strict=True, ge=0, le=70)] | None = None
    substrate: Substrate | None = None
    point_angle_deg: Annotated[float, Field(strict=True, ge=5, le=180)] | None = None
    tip_diameter_mm: NotNegative | None = None
    entering_angle_deg: Annotated[float, Field(strict=True, ge=5, le=120)] | None = None
    width_mm: Size | None = None
    shank_mm: Size | None = None
    runout_mm: Annotated[float, Field(strict=True, ge=0, le=1)] | None = None
    direction: Direction = "climb"
    modes: Annotated[list[ModeSection], Field(max_length=32)] = Field(default_factory=list)
    tap_test: dict[Axis, Path] = Field(default_factory=dict)
    maker: dict[Name, MakerSection] = Field(default_factory=dict)


_SHAPE_KEYS = (
    *("teeth", "flute_length_mm", "stickout_mm", "corner_radius_mm", "helix_deg", "substrate"),
    *("point_angle_deg", "tip_diameter_mm", "entering_angle_deg", "width_mm", "shank_mm"),
    "runout_mm",
)


def build_tool(name: str, section: ToolSection, measured: Sequence[Mode] = ()) -> Tool:
    """`measured` are the modes from its tap tests."""
    given = {key: value for key in _SHAPE_KEYS if (value := getattr(section, key)) is not None}
    assumed = {key: value for key, value in _usual(section).items() if key not in given}
    sizes = assumed | given
    if section.type == "ball":
        sizes.setdefault("corner_radius_mm", section.diameter_mm / 2)
    teeth = sizes.setdefault("teeth", 1)
    maker = tuple(
        MakerData(material, data.vc_m_min, data.fz_mm or (data.f_mm_rev and data.f_mm_rev / teeth))
        for material, data in section.maker.items()
    )
    tool = Tool(
        name,
        section.type,
        section.diameter_mm,
        **sizes,
        direction=section.direction,
        modes=(*(Mode(**mode.model_dump()) for mode in section.modes), *measured),
        maker=maker,
        assumed=tuple(assumed),
    )
    _require_possible(tool)
    return tool


def _usual(section: ToolSection) -> dict[str, Any]:
    """Few teeth are the safe guess: with more, the chip is thinner than we think."""
    kind, diameter_mm = section.type, section.diameter_mm
    usual: dict[str, Any] = {"substrate": "carbide"}
    if kind == "turning":
        usual |= {"corner_radius_mm": 0.8, "entering_angle_deg": 90.0, "shank_mm": 25.0}
        flutes_mm, stickout_mm = 6.0, 1.5 * (section.shank_mm or 25.0)
    elif kind == "parting":
        usual |= {"corner_radius_mm": 0.2, "width_mm": 3.0, "shank_mm": 20.0}
        flutes_mm = stickout_mm = 8 * (section.width_mm or 3.0)
    elif kind == "face":
        usual |= {"teeth": max(2, int(diameter_mm / 16)), "corner_radius_mm": 0.8}
        usual |= {"entering_angle_deg": 90.0, "shank_mm": round(0.6 * diameter_mm, 3)}
        flutes_mm, stickout_mm = min(6.0, diameter_mm / 3), max(diameter_mm, 30.0)
    elif kind in ("drill", "tap"):
        usual |= {"teeth": 2, "substrate": "hss"}  # the speeds of carbide would burn it
        if kind == "drill":
            usual["point_angle_deg"] = 140.0 if section.substrate == "carbide" else 118.0
        flutes_mm, stickout_mm = 5 * diameter_mm, 6 * diameter_mm
    elif kind == "chamfer":
        usual |= {"teeth": 2, "point_angle_deg": 90.0, "tip_diameter_mm": 0.0}
        cone_mm = max(diameter_mm - (section.tip_diameter_mm or 0), 0.01) / 2
        flutes_mm = cone_mm / math.tan(math.radians(min(section.point_angle_deg or 90, 179) / 2))
        stickout_mm = 3 * diameter_mm
    else:
        usual |= {"teeth": 2, "helix_deg": 30.0}
        usual |= {"corner_radius_mm": round(diameter_mm / 12, 3)} if kind == "bull" else {}
        flutes_mm = 2.2 * diameter_mm
        stickout_mm = (section.flute_length_mm or flutes_mm) + 1.2 * diameter_mm
    if kind in MILLS and section.teeth != 1:
        solid_mm = min(_SOLID_RUNOUT_MM, round(_TINY_RUNOUT_SHARE * diameter_mm, 4))
        usual["runout_mm"] = _INSERTS_RUNOUT_MM if kind == "face" else solid_mm
    flutes_mm = section.flute_length_mm or min(round(flutes_mm, 3), section.stickout_mm or math.inf)
    return usual | {
        "flute_length_mm": flutes_mm,
        "stickout_mm": max(round(stickout_mm, 3), flutes_mm),
    }


def _require_possible(tool: Tool) -> None:
    radius_mm, corner_mm = tool.diameter_mm / 2, tool.corner_radius_mm
    if tool.flute_length_mm > tool.stickout_mm:
        raise InputError(
            f"flute_length_mm is {tool.flute_length_mm:g}, which is more than stickout_mm, "
            f"{tool.stickout_mm:g}. The flutes cannot lie inside the holder."
        )
    if tool.is_mill and corner_mm > radius_mm * 1.001:
        raise InputError(f"corner_radius_mm is {corner_mm:g}, more than half of diameter_mm.")
    if tool.type == "ball" and not math.isclose(corner_mm, radius_mm, rel_tol=0.01):
        raise InputError('corner_radius_mm of a ball is half of diameter_mm. Is it a "bull"?')
    if not corner_mm and (tool.is_on_lathe or tool.type == "face"):
        raise InputError("corner_radius_mm must be above 0, as no insert is that sharp.")
    if tool.is_on_lathe and tool.teeth != 1:
        raise InputError(f"teeth is {tool.teeth}, but a {tool.type} tool cuts with one edge.")
    if tool.type == "chamfer" and tool.tip_diameter_mm >= tool.diameter_mm:
        raise InputError("tip_diameter_mm must be less than diameter_mm.")
    if tool.type == "chamfer" and tool.point_angle_deg == 180:
        raise InputError('point_angle_deg is 180, so this is a "flat" and no "chamfer".')
    if tool.type == "face" and tool.entering_angle_deg > 90:
        raise InputError("entering_angle_deg of a face mill is at most 90.")
