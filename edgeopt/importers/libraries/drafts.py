"""From a library's entry to the keys of a [tools.NAME] that can exist."""

from typing import Any, NamedTuple

from pydantic import ValidationError

from edgeopt.cutting.materials import Materials
from edgeopt.cutting.tool_section import ToolSection, build_tool
from edgeopt.cutting.tool_sizes import doubts
from edgeopt.cutting.tools import LATHE_TOOLS, Tool, ToolType
from edgeopt.errors import InputError
from edgeopt.importers.libraries import descriptions
from edgeopt.importers.libraries.cells import plain_text
from edgeopt.importers.libraries.entries import Entry
from edgeopt.refusals import refusals
from edgeopt.units import INCH_MM

ANY_MATERIAL = "any"

_ROUND = ("teeth", "flute_length_mm", "stickout_mm", "shank_mm")
_KEYS_BY_TYPE: dict[ToolType, tuple[str, ...]] = {
    "flat": (*_ROUND, "helix_deg"),
    "bull": (*_ROUND, "helix_deg", "corner_radius_mm"),
    "ball": (*_ROUND, "helix_deg"),
    "face": (*_ROUND, "corner_radius_mm", "entering_angle_deg"),
    "chamfer": (*_ROUND, "point_angle_deg", "tip_diameter_mm"),
    "drill": (*_ROUND, "point_angle_deg"),
    "tap": _ROUND,
    "turning": (*_ROUND[1:], "corner_radius_mm", "entering_angle_deg"),
    "parting": (*_ROUND[1:], "corner_radius_mm", "width_mm"),
}
_SINGLE_FLUTES_UP_TO_MM = 6.35
_GRIP_SHANKS, _LEAST_GRIP_MM = 3, 20
_WIDEST_BLADE_MM = 8
_LARGEST_CHIP = 0.25  # of the diameter


class Shop(NamedTuple):
    """What the user tells, as no library does. `material` is for presets that name none."""

    materials: Materials
    material: str = ANY_MATERIAL
    work_diameter_mm: float | None = None


class Draft(NamedTuple):
    """`guesses` are the keys that were written though the library lacks them, with the reason."""

    entry: Entry
    keys: dict[str, Any]
    guesses: dict[str, str]
    tool: Tool


def draft_of(entry: Entry, shop: Shop) -> Draft:
    """Raises InputError with the reason to skip it."""
    entry.description = text = plain_text(entry.description)
    entry.kind, stated = plain_text(entry.kind), plain_text(entry.substrate)
    kind, guesses = _type_of(entry), {}
    if entry.number == "0":
        raise InputError("T0 means that no tool is loaded")
    if entry.fault:
        raise InputError(entry.fault)
    if kind is None:
        kind, guesses["type"] = "flat", "the library names no type"
    known = {key: value for key, value in entry.sizes.items() if value is not None}
    sizes = {key: value for key, value in known.items() if value or key == "tip_diameter_mm"}
    sizes["diameter_mm"] = _diameter_mm(entry, kind, shop)
    for doubt in doubts(kind, sizes):
        if doubt.is_past_belief:
            raise InputError(f"its {doubt.words}. Is the unit right?")
    _add_described(sizes, entry)
    if kind == "parting" and sizes.get("width_mm", 0) > _WIDEST_BLADE_MM:
        del sizes["width_mm"]  # that of its holder
    kind = _by_corner(kind, sizes)
    if kind == "flat" and "teeth" not in sizes and sizes["diameter_mm"] <= _SINGLE_FLUTES_UP_TO_MM:
        sizes["teeth"], guesses["teeth"] = 1, "the fewest that so small a cutter may have"
    if kind not in (*LATHE_TOOLS, "face"):
        _settle_stickout(sizes, entry, guesses)
    keys: dict[str, Any] = {"type": kind} | ({"description": text} if text else {})
    for key in ("diameter_mm", *_KEYS_BY_TYPE[kind]):
        if key in sizes:
            keys[key] = plain(sizes[key], 8)
    if substrate := descriptions.substrate_in(stated) or descriptions.substrate_in(text):
        keys["substrate"] = substrate
    elif "steel" in stated.casefold():  # in a description, it would be the work's material
        keys["substrate"] = "hss"
    if kind != "tap" and (maker := _maker_data(entry, kind, sizes["diameter_mm"], shop)):
        keys["maker"] = maker
    return Draft(entry, keys, guesses, _checked(keys))


def plain(value: float, digits: int) -> float:
    """Rounded, and whole where it can be."""
    rounded = float(f"{value:.{digits}g}")
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e9 else rounded


def _type_of(entry: Entry) -> ToolType | None:
    """Lists say "end mill" of every shape, and a lathe's table has no kind but an orientation."""
    stated = descriptions.type_in(entry.kind)
    is_vague = entry.kind.casefold() in ("end mill", "endmill", "mill", "em", "turning")
    if stated and not is_vague:
        return stated
    described = descriptions.type_in(entry.description)
    if stated and described not in (("ball", "bull") if stated == "flat" else ("parting",)):
        return stated
    if entry.kind and not (stated or described):
        raise InputError(f'its type "{entry.kind:.40}" is none of {", ".join(_KEYS_BY_TYPE)}')
    return described or stated


def _diameter_mm(entry: Entry, kind: ToolType, shop: Shop) -> float:
    diameter_mm = entry.sizes.get("diameter_mm")
    if kind in LATHE_TOOLS:
        if not shop.work_diameter_mm:
            raise InputError("a lathe tool needs the work's diameter. Give --work-diameter")
        return shop.work_diameter_mm
    stated = descriptions.diameter_in(entry.description)
    stated_mm = stated and stated.in_unit_of("diameter_mm")
    if stated and stated_mm and not stated.unit:
        stated_mm = None if diameter_mm else stated_mm * (INCH_MM if entry.is_inch else 1)
    if diameter_mm and stated_mm and abs(diameter_mm / stated_mm - 1) > 0.1:
        entry.notes.append(
            f"its diameter is {diameter_mm:.4g} mm, though its description says {stated_mm:.4g} mm"
        )
    if not (diameter_mm := diameter_mm or stated_mm):
        raise InputError("it has no diameter")
    return diameter_mm


def _add_described(sizes: dict[str, float], entry: Entry) -> None:
    text = entry.description
    described = {
        "teeth": descriptions.teeth_in(text),
        "corner_radius_mm": descriptions.corner_radius_mm_in(text, is_inch=entry.is_inch),
        "point_angle_deg": descriptions.angle_in(text),
    }
    if flutes := descriptions.describe(text).first("flutes"):
        described["flute_length_mm"] = descriptions.in_mm(flutes, is_inch=entry.is_inch)
    if (size := descriptions.diameter_in(text)) and size.unit:  # only a parting blade uses it
        described["width_mm"] = size.in_unit_of("width_mm")
    if (teeth := described["teeth"]) and sizes.get("teeth", teeth) != teeth:
        entry.notes.append(
            f"it has {sizes['teeth']:g} flutes, but its description says {teeth}. The fewer count"
        )
        sizes["teeth"] = min(sizes["teeth"], teeth)
    for key, value in described.items():
        if value:
            sizes.setdefault(key, value)


def _by_corner(kind: ToolType, sizes: dict[str, float]) -> ToolType:
    if kind not in ("flat", "bull") or "corner_radius_mm" not in sizes:
        return kind
    return (
        "ball" if abs(2 * sizes["corner_radius_mm"] / sizes["diameter_mm"] - 1) < 0.01 else "bull"
    )


def _settle_stickout(sizes: dict[str, float], entry: Entry, guesses: dict[str, str]) -> None:
    """A longer tool is the weaker, so a doubt goes that way."""
    flutes_mm, diameter_mm = sizes.get("flute_length_mm", 0), sizes["diameter_mm"]
    if sizes.get("stickout_mm", flutes_mm) < flutes_mm:
        sizes["stickout_mm"] = flutes_mm
        guesses["stickout_mm"] = "the library's is shorter than the flutes"
    elif "stickout_mm" not in sizes and "overall_length_mm" in sizes:
        grip_mm = max(_GRIP_SHANKS * sizes.get("shank_mm", diameter_mm), _LEAST_GRIP_MM)
        if (free_mm := sizes["overall_length_mm"] - grip_mm) > flutes_mm + diameter_mm:
            sizes["stickout_mm"] = free_mm
            guesses["stickout_mm"] = "its overall length, less a short grip"


def _maker_data(
    entry: Entry, kind: ToolType, diameter_mm: float, shop: Shop
) -> dict[str, dict[str, float]]:
    """Of several presets for one material, such as slotting and finishing, the least counts."""
    maker: dict[str, dict[str, float]] = {}
    for preset in entry.presets:
        named = shop.materials.guess(preset.name[:200])
        figures = maker.setdefault(named.name if named else shop.material, {})
        is_per_rev = preset.f_mm_rev and (kind in ("drill", *LATHE_TOOLS) or not preset.fz_mm)
        feed = "f_mm_rev" if is_per_rev else "fz_mm"
        for key in ("vc_m_min", feed):
            value = getattr(preset, key)
            if value and key == feed and value > _LARGEST_CHIP * diameter_mm:
                entry.notes.append(f"its feed of {value:.4g} mm cannot be, and was left out")
            elif value:
                figures[key] = min(plain(value, 6), figures.get(key, value * 2))
    return {material: figures for material, figures in maker.items() if figures}


def _checked(keys: dict[str, Any]) -> Tool:
    try:
        return build_tool("", ToolSection.model_validate(keys))
    except ValidationError as error:
        raise InputError(f"its {refusals(error, keys)[0]}") from error
