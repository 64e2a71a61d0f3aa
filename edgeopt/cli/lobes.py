"""`lobes`: the depth at which a tool chatters, against spindle speed."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeopt.cli.common import (
    ConfigOption,
    JsonOption,
    SetOption,
    parse_pairs,
    parse_values,
    print_json,
    print_table,
    require_machine,
    say,
)
from edgeopt.errors import InputError, suggest
from edgeopt.files import write_whole
from edgeopt.inches import as_written
from edgeopt.resources import DEFAULT_CONFIG
from edgeopt.service.config.outputs import check_plot
from edgeopt.web.views.units import Units, units_named

if TYPE_CHECKING:
    from edgeopt.cutting.shop import Machine, Recipe
    from edgeopt.web.views.lobes import Stability

_NUMBERS = ("ae_mm", "ap_mm", "fz_mm", "f_mm_rev", "diameter_mm")


def lobes(
    machine: Annotated[str, typer.Option(help="A name under [machines].")],
    tool: Annotated[str, typer.Option(help="One of its tools, which has modes or a tap test.")],
    config: ConfigOption = DEFAULT_CONFIG,
    values: SetOption = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the lobes: PNG, SVG or PDF.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the depth at which a tool chatters, at each speed.

    --set takes ae_mm, which a mill needs, and ap_mm, fz_mm, f_mm_rev and material.
    """
    from edgeopt.service.config.loader import load_config
    from edgeopt.web.views.lobes import diagram_of, stability_of

    check_plot(plot, config)
    loaded = load_config(config)
    require_machine(config, machine, loaded.machines)
    chosen, units = loaded.machines[machine], units_named(loaded.file.units)
    recipe = _recipe_of(chosen, tool)
    stability = stability_of(recipe, {**recipe.given, **_given(values)}, chosen.n_rpm)
    if plot:
        from edgeopt.web.drawing.render import render

        write_whole(plot, render(diagram_of(stability, units), plot.suffix.lower()[1:]))
        say(f"Wrote {plot}.")
    if as_json:
        print_json(_document(stability))
    else:
        _describe(stability, units)


def _recipe_of(machine: "Machine", tool: str) -> "Recipe":
    by_name = {recipe.name: recipe for recipe in machine.tools.values()}
    if recipe := machine.tools.get(machine.tool_key(tool)) or by_name.get(tool):
        return recipe
    raise InputError(
        f'[machines.{machine.name}] has no tool "{tool}". {suggest(tool, machine.tools)}'
    )


def _given(pairs: list[str] | None) -> dict[str, Any]:
    given: dict[str, Any] = parse_values(pairs)
    for name, text in given.items():
        if name == "material":
            continue
        if name not in _NUMBERS:
            hint = suggest(name, [*_NUMBERS, "material"])
            raise InputError(f"--set {name} has no effect on the lobes. {hint}")
        try:
            given[name] = float(text)
        except ValueError:
            given[name] = 0
        if not 0 < given[name] < 1e5:
            typed = parse_pairs(pairs)
            key = as_written(name, typed)
            raise InputError(f'--set {key} is "{typed[key]:.40}", but must be a number above 0.')
    return given


def _document(stability: "Stability") -> dict[str, Any]:
    return {
        "n_rpm": stability.limit.n_rpm.round(2).tolist(),
        "ap_mm": [float(f"{depth:.5g}") for depth in stability.limit.ap_mm],
        "material": stability.material,
        "f_mm_rev": stability.f_mm_rev,
        "kt_n_mm2": stability.kt_n_mm2,
        "modes": [mode._asdict() for mode in stability.tool.modes],
    }


def _describe(stability: "Stability", units: Units) -> None:
    from edgeopt.cutting.lobes import unstable_bands
    from edgeopt.web.views.lobes import best_speeds, title_of

    print(f"{title_of(stability, units)}\n")
    print_table(
        ["mode", "frequency_hz", "damping", units.name("stiffness_n_m")],
        (
            [*mode[:3], units.value("stiffness_n_m", mode.stiffness_n_m)]
            for mode in stability.tool.modes
        ),
    )
    lowest = units.text("ap_mm", stability.limit.ap_mm.min(), 3)
    print(f"\nNo speed chatters at a depth under {lowest}.")
    if best := best_speeds(stability):
        print("These speeds allow the deepest cuts:\n")
        rows = ([round(n_rpm), *units.value("ap_mm", tuple(depths))] for n_rpm, *depths in best)
        unit = units.unit("ap_mm")
        print_table(["n_rpm", f"chatter begins, {unit}", f"with margins, {unit}"], rows)
    if stability.ap_mm:
        bands = unstable_bands(stability.limit, stability.ap_mm, margin=False)
        speeds = ", ".join(f"{low:.0f} to {high:.0f}" for low, high in bands)
        where = f"chatters at {speeds} rpm" if bands else "chatters at no speed"
        print(f"\nA depth of {units.text('ap_mm', stability.ap_mm)} {where}.")
