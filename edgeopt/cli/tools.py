"""`tools import` and `tools list`."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from edgeopt.cli.common import ConfigOption, EncodingOption, JsonOption, print_json, print_table
from edgeopt.errors import InputError
from edgeopt.resources import DEFAULT_CONFIG
from edgeopt.service.config.outputs import is_same_file

if TYPE_CHECKING:
    from edgeopt.cutting.tools import Tool
    from edgeopt.service.config.importing import Imported, Outcome
    from edgeopt.web.views.units import Units

commands = typer.Typer(no_args_is_help=True, help="Import a tool library, or list the tools.")

_COLUMNS = ("type", "diameter_mm", "teeth", "flute_length_mm", "stickout_mm", "substrate")
_DETAILS = (
    *("corner_radius_mm", "helix_deg", "point_angle_deg", "tip_diameter_mm"),
    *("entering_angle_deg", "width_mm", "shank_mm", "runout_mm"),
)


@commands.command("import")
def import_(
    library: Annotated[
        Path, typer.Argument(metavar="FILE", help="Of Fusion 360, FreeCAD, LinuxCNC, CSV or xlsx.")
    ],
    config: ConfigOption = DEFAULT_CONFIG,
    machine: Annotated[
        str | None, typer.Option(help="Gets the tool numbers. Default: the only one.")
    ] = None,
    material: Annotated[
        str | None, typer.Option(help="Of speeds and feeds that name none: a grade or ISO group.")
    ] = None,
    units: Annotated[
        Literal["mm", "inch"] | None, typer.Option(help="Of sizes that state none.")
    ] = None,
    work_diameter: Annotated[
        str | None, typer.Option(metavar="SIZE", help="For lathe tools, as in 50mm or 2in.")
    ] = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a library's tools to the configuration."""
    from edgeopt.refusals import sentence
    from edgeopt.service.config.importing import Request, import_tools
    from edgeopt.web.views.labels import labelled
    from edgeopt.web.views.units import units_named

    if is_same_file(library, config):
        raise InputError(f"{library} is the configuration. Name the library to import.")
    diameter_mm = _work_diameter_mm(work_diameter) if work_diameter else None
    result = import_tools(Request(library, config, machine, material, units, diameter_mm, encoding))
    if as_json:
        print_json({"config": str(config)} | _as_json(result))
        return
    shops = units_named(result.units)
    for tool in result.tools:
        print(*_about(tool, shops), sep="\n")
    for title, why in result.skipped:
        print(f"Skipped {title}: {sentence(labelled(why, shops))}")
    added = sum(tool.status == "added" for tool in result.tools)
    print(
        *result.notes,
        f"{library}, read as {result.format}: {added} added, {len(result.tools) - added} there "
        f"already, {len(result.skipped)} skipped. "
        + (f"Wrote {config}." if result.is_written else f"{config} is unchanged."),
        sep="\n",
    )


def _work_diameter_mm(text: str) -> float:
    from edgeopt.units import amount_of

    if not ((amount := amount_of(text)) and amount.unit and amount.number > 0):
        raise InputError(f'--work-diameter "{text:.40}" needs a size and its unit, as in 50mm.')
    return amount.in_unit_of("diameter_mm")


def _as_json(result: "Imported") -> dict[str, Any]:
    tools = [
        {"name": tool.name, "number": tool.number, "status": tool.status, **tool.draft.keys}
        | {"assumed": tool.assumed, "notes": tool.draft.entry.notes}
        for tool in result.tools
    ]
    return {
        "format": result.format,
        "machine": result.machine,
        "written": result.is_written,
        "tools": tools,
        "skipped": [{"tool": title, "reason": why} for title, why in result.skipped],
        "notes": result.notes,
    }


def _about(tool: "Outcome", units: "Units") -> Iterator[str]:
    from edgeopt.web.views.labels import labelled

    built, notes = tool.draft.tool, tool.draft.entry.notes
    if tool.status == "present" and not notes:
        return
    size = units.text("diameter_mm", built.diameter_mm)
    number = f" as T{tool.number}" if tool.number else ", with no number"
    number = f' as "{tool.number}"' if tool.number == tool.name else number
    verb = "Added" if tool.status == "added" else "Kept"
    yield f"{verb} {tool.name}{number}: {built.type}, {size}."
    if (assumed := tool.assumed) and built.type != "tap":  # which is only watched
        yield f"  Assumed: {', '.join(_pair(key, value, units) for key, value in assumed.items())}."
    if "teeth" in assumed and built.is_mill:
        yield f"  Count its flutes: teeth = {built.teeth} is a low guess, so the feed may be low."
    yield from (f"  Note: {labelled(note, units)}." for note in notes)


def _pair(key: str, value: object, units: "Units") -> str:
    return f"{units.name(key)} = {_figure(key, value, units)}"


def _figure(key: str, value: object, units: "Units") -> str:
    return f"{units.value(key, value):.4g}" if isinstance(value, int | float) else str(value)


@commands.command("list")
def list_(config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False) -> None:
    """Show what is known of each tool, and what is assumed."""
    from edgeopt.inches import forms_of
    from edgeopt.service.config.loader import load_config
    from edgeopt.service.config.toml_text import keys_marked_assumed
    from edgeopt.web.views.units import units_named

    loaded, listed = load_config(config), []
    marked, forms = keys_marked_assumed(config.read_text("utf-8")), forms_of(_COLUMNS + _DETAILS)
    for name, tool in loaded.tools.items():
        guessed = [forms[key].metric if key in forms else key for key in marked["tools", name]]
        places = [
            {"machine": machine, "number": number}
            for machine, section in loaded.file.machines.items()
            for number, its_name in section.tools.items()
            if its_name == name
        ]
        about = {"description": loaded.file.tools[name].description, "machines": places}
        listed.append(_known_of(tool, guessed) | about)
    if as_json:
        print_json({"tools": listed})
    elif not listed:
        print(f"{config} has no [tools.NAME]. `edgeopt tools import FILE` adds a library's.")
    else:
        units = units_named(loaded.file.units)
        header = ["tool", "used as", *map(units.name, _COLUMNS), "also"]
        print_table(header, [_row(each, units) for each in listed])
        if any(each["assumed"] for each in listed):
            print(f"* is assumed. Write the true value in {config}.")


def _known_of(tool: "Tool", guessed: Collection[str]) -> dict[str, Any]:
    return {key: getattr(tool, key) for key in ("name", *_COLUMNS, *_DETAILS, "direction")} | {
        "modes": [mode._asdict() for mode in tool.modes],
        "maker": [data._asdict() for data in tool.maker],
        "assumed": sorted({*tool.assumed, *guessed}),
    }


def _row(known: dict[str, Any], units: "Units") -> list[str]:
    from edgeopt.cutting.tools import Tool

    def mark(key: str) -> str:
        return "*" * (key in known["assumed"])

    shown = [key for key in _DETAILS if known[key] != getattr(Tool, key) or mark(key)]
    also = [_pair(key, known[key], units) + mark(key) for key in shown]
    also += [f"maker's data for {data['material']}" for data in known["maker"]]
    also += [f"a mode at {mode['frequency_hz']:.0f} Hz" for mode in known["modes"]]
    places = ", ".join(f"{place['machine']} {place['number']}" for place in known["machines"])
    cells = [_figure(key, known[key], units) + mark(key) for key in _COLUMNS]
    return [known["name"], places, *cells, ", ".join(also)]
