"""The tools as the file now has them, in the shop's units, with what is only assumed."""

from functools import lru_cache
from typing import Any, get_args

from edgeopt.cutting.tool_section import ToolSection, build_tool
from edgeopt.cutting.tools import LATHE_TOOLS, MILLS, Direction, Substrate, ToolType
from edgeopt.errors import InputError
from edgeopt.service.config.reading import config_file_of
from edgeopt.service.config.toml_text import keys_marked_assumed
from edgeopt.web.views.labels import OF_A_TOOL, in_words
from edgeopt.web.views.units import Units, units_named
from edgeopt.web.workbench.saving import ConfigText
from edgeopt.web.workbench.tool_edits import WORDS, metric_key

_CHOICES = {"type": ToolType, "substrate": Substrate, "direction": Direction}
_ONLY_FOR = {
    "teeth": (*MILLS, "drill"),
    "corner_radius_mm": ("flat", "bull", "face", *LATHE_TOOLS),
    "helix_deg": ("flat", "bull", "ball"),
    "point_angle_deg": ("drill", "chamfer"),
    "tip_diameter_mm": ("chamfer",),
    "entering_angle_deg": ("face", "turning"),
    "width_mm": ("parting",),
    "runout_mm": MILLS,
    "direction": MILLS,
    "ap_mm": (*MILLS, "turning"),
    "ae_mm": MILLS,
}


@lru_cache(maxsize=1)
def tool_list(config: ConfigText) -> dict[str, Any]:
    file = config_file_of(config.path, config.document())
    units, marked = units_named(file.units), keys_marked_assumed(config.text)
    return {
        "version": config.version,
        "fields": [_field(key, units) for key in OF_A_TOOL],
        "tools": [
            _tool(name, section, set(map(metric_key, marked["tools", name])), units)
            for name, section in file.tools.items()
        ],
        "recipes": list(file.recipes),
        "machines": [
            {"name": name, "numbers": list(machine.tools.items())}
            for name, machine in file.machines.items()
        ],
    }


def figure(key: str, value: Any, units: Units) -> str:
    return value if key in WORDS else f"{round(units.value(key, value), 4):.10g}"


def _field(key: str, units: Units) -> dict[str, Any]:
    return {
        "key": units.name(key),
        "label": OF_A_TOOL[key],
        "unit": units.unit(key),
        "choices": get_args(_CHOICES.get(key)),
        "types": _ONLY_FOR.get(key, get_args(ToolType)),
    }


def _tool(name: str, section: ToolSection, marked: set[str], units: Units) -> dict[str, Any]:
    """A tool with a mistake is listed too, so that it can be mended here."""
    written = section.model_fields_set
    known = {key: getattr(section, key) for key in OF_A_TOOL if key in written}
    assumed, mistake = {key: known.pop(key) for key in marked if key in known}, None
    try:
        tool = build_tool(name, section)
        assumed |= {key: getattr(tool, key) for key in tool.assumed}
        if tool.is_mill and "direction" not in written:
            assumed["direction"] = tool.direction
    except InputError as error:
        mistake = in_words(str(error), units)

    def shown(values: dict[str, Any]) -> dict[str, str]:
        return {units.name(key): figure(key, value, units) for key, value in values.items()}

    return {
        "name": name,
        "values": shown(known),
        "assumed": shown(assumed),
        "other_keys": sorted(written - set(OF_A_TOOL)),
        "mistake": mistake,
    }
