"""Says in plain words what an answer's keys and codes mean."""

import math
from collections.abc import Mapping
from typing import Any

from edgeopt.cutting.hold import HoldReason
from edgeopt.cutting.problem import Phase
from edgeopt.cutting.shop import label_of
from edgeopt.web.views.units import METRIC, Units

HOLDS: dict[HoldReason, str] = {
    "stale": "No fresh data from the machine",
    "not_cutting": "Not cutting",
    "synchronized": "Tapping or threading, so speed and feed are left alone",
    "unknown_tool": "This tool has no recipe",
    "missing_input": "Something about the cut is unknown",
    "out_of_range": "The model does not cover this cut",
    "infeasible": "No speed and feed keep every limit",
    "device_error": "The computing device failed",
    "model_error": "The model failed",
    "inconsistent": "The machine's data do not agree",
    "not_following": "One override follows the advice, and the other does not",
    "internal_error": "This machine's decision failed",
    "paused": "Advice is paused",
}
ALARMS = {
    "overload": "Overload: the load went over its threshold",
    "load_drop": "The load dropped suddenly: the tool may be broken",
    "no_load": "The spindle's drive gives no load",
    "not_following": "An override does not follow the advice",
}
PHASES: dict[Phase, str] = {
    "air": "The tool is in air, so it travels at the air feed",
    "entry": "The tool is entering the material, so the feed is eased",
    "overload": "The feed is cut back until the load has recovered",
}
_SOURCES = {
    "recipe": "from the configuration",
    "context": "from a context message",
    "telemetry": "from telemetry",
    "estimate": "as estimated",
    "message": "from a message",
}
_AGES = ((86400, "days"), (3600, "hours"), (60, "min"), (1, "s"))
_QUANTITIES = {
    "n_rpm": "spindle speed",
    "f_mm_min": "feed",
    "vc_m_min": "cutting speed",
    "f_mm_rev": "feed per revolution",
    "fz_mm": "feed per tooth",
    "chip_percent": "chip thickness",
    "chip_mm": "chip thickness",
    "mrr_cm3_min": "removal rate",
    "ap_mm": "depth of cut",
    "ae_mm": "width of cut",
    "stable_ap_mm": "depth where chatter begins",
    "diameter_mm": "diameter",
    "wear_mm": "wear",
    "ra_um": "roughness Ra",
    "rz_um": "roughness Rz",
    "scallop_um": "scallop height",
    "force_n": "mean force",
    "peak_force_n": "peak force",
    "thrust_n": "thrust",
    "deflection_mm": "deflection",
    "stress_mpa": "bending stress",
    "power_kw": "power",
    "torque_nm": "torque",
    "tool_life_min": "tool life",
    "load_percent": "load",
    "spindle_load_percent": "spindle load",
    "spindle_override_percent": "spindle override",
    "feed_override_percent": "feed override",
}
BINDINGS = {
    "rapid": "rapid moves",
    "unknown": "blocks that cannot be followed",
    "synchronized": "tapping, threading or probing",
    "unknown_tool": "a tool of unknown size",
    "positioning": "feeds that stand for rapids",
    "unknown_material": "cuts in a material that is not known",
    "compensation": "cuts under cutter compensation, which keep their chip",
    "simultaneous": "moves of a rotary axis, which keep their chip",
    "spindle_off": "no spindle speed",
    "no_stock": "a tool that does not meet the stock",
    "fenced": "blocks under EDGEOPT OFF",
    "odd_feed": "an F that may be scaled",
    "odd_speed": "an S that may be no speed",
    "plunge": "plunges and drilling",
    "empty_pass": "passes that meet nothing",
    "outside": "moves beside the stock, where anything may stand",
    "air": "links, at the machine's top feed",
    "near_stock": "moves that may graze the stock",
    "finish": "finishing passes",
    "ramp": "ramps and helices",
    "fixed_feed": "an F that cannot be rewritten",
    "out_of_range": "cuts that the model does not cover",
    "original_force": "the operation's own peak force",
    "max_chip_percent": "the most that a chip may grow",
    "fragile": "a thin wall or floor, a tab or a slender shaft",
    "set_lower": "a feed that was set lower",
    "spin_up": "the spindle's time to start",
    "rewritten": "a program that is rewritten already",
    "stock_in_doubt": "doubt about the stock",
    "neighbour": "a slower cut close by",
    "objective": "the objective: faster would cost more",
    "f_mm_min": "the machine's top feed",
    "n_rpm": "the machine's range of speeds",
    "avoid_rpm": "chatter",
    "chatter": "chatter",
    "spindle_curve": "the spindle's power",
    "coverage": "the edge of the model's experiments",
}
SPEED_BINDINGS = {
    "spindle": "a spindle that keeps its S",
    "left_alone": "a block that must stay as it is",
    "doubled": "the most that S may rise",
    "n_rpm": "the machine's top speed",
    "clamp": "the program's clamp",
    "no_clamp": "a chuck with no clamp on S",
    "may_be_hss": "a tool that may be of HSS",
    "deep_hole": "a deep hole",
    "long_tool": "a long tool, which may chatter",
    "may_melt": "a plastic, which may melt",
    "unknown_material": "an unknown material",
    "blade": "a parting blade",
    "bore": "a boring bar",
    "fragile": "a slender shaft",
    "objective": "too little to gain",
    "limits.vc_m_min.max": "the tool's surface speed",
    "limits.tool_life_min.min": "the tool's life",
}


def word_for(name: str) -> str:
    """A user's own name stays as it is."""
    return _QUANTITIES.get(name, name)


def label_for(name: str, units: Units = METRIC) -> str:
    """A user's own name ends in a unit, so it changes with the figure beside it."""
    return _QUANTITIES.get(name) or units.name(name)


def unit_of(name: str, units: Units = METRIC) -> str:
    return units.unit(name) if name in _QUANTITIES else ""


def with_unit(name: str, value: float, units: Units = METRIC) -> str:
    number = units.text(name, value, 4 if units.is_inch else 6).partition(" ")[0]
    return f"{number} {unit_of(name, units)}".strip()


def speeds_and_feeds(message: Mapping[str, Any]) -> dict[str, float]:
    """vc, and the feed per tooth or else per revolution. Older answers have neither."""
    is_drill = "thrust_n" in (message.get("predicted") or ())
    feed = "fz_mm" if message.get("fz_mm") and not is_drill else "f_mm_rev"
    return {name: message[name] for name in ("vc_m_min", feed) if message.get(name)}


def origin_of(given: Mapping[str, Any]) -> str:
    """Of one entry in an answer's `given`. Its source `recipe` also means a tool or a machine."""
    source, age_s = _SOURCES[given["source"]], given["age_s"]
    if age_s is None:
        return source
    size_s, unit = next((s, unit) for s, unit in _AGES if age_s >= 2 * s or s == 1)
    return f"{source}, {age_s / size_s:.0f} {unit} old"


def given_sentence(name: str, given: Mapping[str, Any], units: Units = METRIC) -> str:
    shown, value = units.name(name), given["value"]
    if shown != name and not isinstance(value, str):
        value = float(f"{units.value(name, value):.4g}")
    return f"{shown} = {label_of(value)} {origin_of(given)}"


def minutes(seconds: float) -> str:
    whole = round(seconds)
    return f"{whole // 60} min {whole % 60:02} s" if whole >= 60 else f"{seconds:.1f} s"


def figure(value: float | None, digits: int = 3) -> str:
    """With so many digits, but all of those before the point. Empty for 0."""
    if not value:
        return ""
    places = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    return f"{value:.{places}f}".rstrip("0").rstrip(".") if places else f"{value:.0f}"
