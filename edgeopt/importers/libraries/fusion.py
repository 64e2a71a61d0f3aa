"""Fusion 360: tools.json, bare or inside a .tools archive."""

import math
from pathlib import Path
from typing import Any

from edgeopt.errors import InputError
from edgeopt.importers.libraries.cells import number_in, tool_number
from edgeopt.importers.libraries.entries import (
    Entry,
    Library,
    Preset,
    require_few,
    table_of,
    text_of,
)
from edgeopt.units import FOOT_M, INCH_MM

_LENGTHS = {
    "DC": "diameter_mm",
    "LCF": "flute_length_mm",
    "LB": "stickout_mm",
    "OAL": "overall_length_mm",
    "RE": "corner_radius_mm",
    "SFDM": "shank_mm",
    "tip-diameter": "tip_diameter_mm",
}
_UNITS_MM = {"millimeters": 1.0, "inches": INCH_MM}


def read_fusion(tools: list[Any], path: Path) -> Library:
    require_few(len(tools), path)
    entries = [Entry(f"entry {n}").filled(_fill, table_of(t)) for n, t in enumerate(tools, 1)]
    return Library("Fusion 360", entries, [])


def _fill(entry: Entry, tool: dict[str, Any]) -> None:
    number = tool_number(table_of(tool.get("post-process")).get("number"))
    entry.number = None if number == "0" else number  # 0 is how Fusion leaves it blank
    entry.description, entry.kind = text_of(tool.get("description")), text_of(tool.get("type"))
    entry.substrate, geometry = text_of(tool.get("BMC")), table_of(tool.get("geometry"))
    if not (unit_mm := _UNITS_MM.get(text_of(tool.get("unit")).lower())):
        raise InputError('its unit is neither "millimeters" nor "inches"')
    entry.is_inch, sizes = unit_mm != 1, entry.sizes
    for key, name in _LENGTHS.items():
        sizes[name] = _figure(geometry, key) * unit_mm if key in geometry else None
    sizes["teeth"], sizes["point_angle_deg"] = _figure(geometry, "NOF"), _figure(geometry, "SIG")
    neck_mm = _figure(geometry, "shoulder-length") * unit_mm
    if neck_mm > _figure(geometry, "LCF") * unit_mm + 2 * _figure(geometry, "DC") * unit_mm:
        # A long neck is what bends, however thick the shank above it is.
        sizes["shank_mm"] = min(_figure(geometry, "SFDM"), _figure(geometry, "DC")) * unit_mm
    taper_deg = _figure(geometry, "TA")  # from the axis
    if entry.kind == "chamfer mill":
        sizes["point_angle_deg"] = 2 * taper_deg
    elif entry.kind == "face mill" and "TA" in geometry:
        sizes["entering_angle_deg"] = 90 - taper_deg
    elif entry.kind.startswith("turning"):  # the other sizes are the insert's
        entry.sizes = {"corner_radius_mm": sizes["corner_radius_mm"]}
    presets = table_of(tool.get("start-values")).get("presets")
    for preset in presets[:100] if isinstance(presets, list) else ():
        entry.presets.append(_preset(table_of(preset), entry, unit_mm))


def _preset(preset: dict[str, Any], entry: Entry, unit_mm: float) -> Preset:
    """Fusion keeps every field, but f_n of a mill is its plunge, and f_z of a drill is unused."""
    n_rpm, diameter_mm = _figure(preset, "n"), entry.sizes.get("diameter_mm") or 0
    vc_m_min = math.pi * diameter_mm * n_rpm / 1000
    vc_m_min = vc_m_min or _figure(preset, "v_c") * (FOOT_M if entry.is_inch else 1)
    name = text_of(preset.get("name"))
    if "mill" in entry.kind:
        return Preset(name, vc_m_min, fz_mm=_figure(preset, "f_z") * unit_mm)
    per_rev = _figure(preset, "f_n") or (n_rpm and _figure(preset, "v_f_plunge") / n_rpm)
    return Preset(name, vc_m_min, f_mm_rev=per_rev * unit_mm)


def _figure(table: dict[str, Any], key: str) -> float:
    return number_in(table.get(key), key) or 0.0
