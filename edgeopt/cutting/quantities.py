"""The quantities that follow from spindle speed and feed."""

import math
from collections.abc import Mapping
from enum import Enum
from typing import Any, Literal

Range = tuple[float, float]
Process = Literal["turning", "milling"]

OPEN: Range = -math.inf, math.inf
BEYOND_RPM = 1e8  # ends a band that takes in every higher speed


class Basis(Enum):
    """What a quantity is proportional to, within one cut."""

    FIXED = "fixed"
    SPEED = "n"
    FEED = "f"
    FEED_PER_REV = "f_per_rev"

    __hash__ = object.__hash__  # Enum's own hash runs in Python, and this is a hot key.


DERIVED = {
    "n_rpm": Basis.SPEED,
    "vc_m_min": Basis.SPEED,
    "f_mm_min": Basis.FEED,
    "mrr_cm3_min": Basis.FEED,
    "f_mm_rev": Basis.FEED_PER_REV,
    "fz_mm": Basis.FEED_PER_REV,
}
# f/n as a percentage of the programmed f/n. It can be limited, but is no model's input.
CHIP = "chip_percent"
MATERIAL = "material"  # given to a tool as text
CUT_VALUES = ("diameter_mm", "teeth", "ap_mm", "ae_mm", "wear_mm")


def basis_of(name: str) -> Basis:
    return Basis.FEED_PER_REV if name == CHIP else DERIVED.get(name, Basis.FIXED)


def needed_for(name: str, process: Process) -> tuple[str, ...]:
    """The given values without which a quantity is unknown."""
    if name == "mrr_cm3_min":
        return ("ap_mm", "ae_mm") if process == "milling" else ("ap_mm", "diameter_mm")
    if name == "vc_m_min":
        return ("diameter_mm",)
    if name == "fz_mm":
        return ("teeth",)
    return () if name in DERIVED or name == CHIP else (name,)


def quantities(
    process: Process, given: Mapping[str, Any], n_rpm: Any, f_mm_min: Any
) -> dict[str, Any]:
    """The given values, and every quantity that they and a setting determine. Arrays work too."""
    values = {**given, "n_rpm": n_rpm, "f_mm_min": f_mm_min, "f_mm_rev": f_mm_min / n_rpm}
    if "diameter_mm" in given:
        values["vc_m_min"] = math.pi * given["diameter_mm"] * n_rpm / 1000
    if "teeth" in given:
        values["fz_mm"] = f_mm_min / (n_rpm * given["teeth"])
    if process == "milling" and "ap_mm" in given and "ae_mm" in given:
        values["mrr_cm3_min"] = given["ap_mm"] * given["ae_mm"] * f_mm_min / 1000
    if process == "turning" and "ap_mm" in given and "diameter_mm" in given:
        values["mrr_cm3_min"] = values["vc_m_min"] * given["ap_mm"] * values["f_mm_rev"]
    return values
