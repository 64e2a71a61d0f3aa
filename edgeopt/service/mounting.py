"""Finds each tool of a program: in the job, then on the machine, and then in the comments."""

import math
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from edgeopt.cutting.overrides import is_same_tool
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.section import AimSection
from edgeopt.cutting.shop import Machine, Recipe
from edgeopt.cutting.tool_section import ToolSection, build_tool
from edgeopt.cutting.tools import LATHE_TOOLS, Substrate, Tool
from edgeopt.errors import InputError, about
from edgeopt.gcode.moves import Notice, ToolNote
from edgeopt.gcode.reading import Program
from edgeopt.inches import in_inches, in_metric
from edgeopt.plan.setup import Mounted
from edgeopt.service.config.loader import Config
from edgeopt.service.config.reading import checked_section
from edgeopt.service.config.recipes import with_idle_power
from edgeopt.service.config.tools import load_tool, tool_recipe
from edgeopt.service.lathe_tools import type_by_use
from edgeopt.service.stated_tools import EXAMPLE, Stated

_SAME_SIZE = 0.03  # the share by which two diameters of one tool may differ
_WORK_DIAMETER_MM = 50.0  # of a lathe's tool. Each cut has its own

Named = TypeVar("Named")


class Mounting:
    def __init__(
        self, config: Config, machine: Machine, material: str | None, note: ToolNote, line: int
    ) -> None:
        self._config, self._machine, self._material = config, machine, material
        self._note, self._line = note, note.line or line
        self._called = f"tool {note.number}" if note.number else "the program's tool"
        self._option = f"{shlex.quote(note.number or '1')}="
        self.notices: list[Notice] = []

    def mount(self, stated: Mapping[str, Stated], program: Program, place: int) -> Mounted | None:
        config, listed = self._config, self._config.file.machines[self._machine.name].tools
        chosen, keys = self._name_in(stated) or Stated()
        if keys.keys() == {"substrate"} and keys["substrate"] in get_args(Substrate):
            self._note, keys = self._note._replace(sizes={**self._note.sizes, **keys}), {}
        tool: Tool | None
        if self._note.is_unmodelled and not (chosen or keys):
            self._leave_alone(self._name_in(listed))
            return None
        if keys:
            tool, recipe = self._stated(keys)
        elif name := chosen or self._name_in(listed):
            recipe = config.recipe_for(name, self._material, self._machine.idle_power_kw)
            tool = recipe.cutter.tool if recipe.cutter else self._shape_of(recipe)
        elif tool := self._described(self._note.sizes, program.is_lathe):
            recipe = tool_recipe(tool, AimSection(), config.materials, self._material)
            where = "this comment" if self._note.line else "its name"
            self._tell("tool_from_comment", f"by {where}, {self._called} is {_in_words(tool)}")
        elif tool := self._by_use(program, place):
            recipe = tool_recipe(tool, AimSection(), config.materials, self._material)
        if tool is None:
            detail = (
                f"{self._called} has no known type and size, so its blocks are left as they are"
            )
            self._tell("unknown_tool", f"{detail}. Give --tool {self._option}TOOL")
            return None
        if not self._fits(tool, program.is_lathe, is_chosen=bool(chosen or keys)):
            return None
        if recipe.takes_material and not recipe.is_tap and MATERIAL not in recipe.given:
            raise InputError(
                f"The material is not known, and {self._called} needs it. Give --material, or "
                f"set material in the job file or in [machines.{self._machine.name}]."
            )
        said = self._note.sizes.get("substrate")
        if said == "hss" or (said and "substrate" in tool.assumed):  # HSS, if anyone says so
            assumed = tuple(key for key in tool.assumed if key != "substrate")
            tool = replace(tool, substrate="hss" if said == "hss" else "carbide", assumed=assumed)
        # Only the ratios of forces count, and those are much the same in any metal.
        material = config.materials.find(self._material or "steel")
        return Mounted(tool, recipe, material).with_tool(tool)

    def _leave_alone(self, listed: str | None) -> None:
        detail = f"{self._called} is named as a {self._note.named_as}"
        if listed:
            detail += f", and the machine has {listed} there, so its blocks are left as they are"
            self._tell("wrong_tool", f"{detail}. Settle it with --tool {self._option}TOOL")
        else:
            detail += ", which edgeopt does not advise on, so its blocks are left as they are"
            self._tell("unknown_tool", detail)

    def _by_use(self, program: Program, place: int) -> Tool | None:
        said = self._note.sizes
        if "type" in said or "diameter_mm" in said or not (kind := type_by_use(program, place)):
            return None
        tool = self._described({**said, "type": kind}, is_lathe=True)
        what = "a turning tool" if kind == "turning" else "a grooving or parting blade"
        detail = f"{self._called} is not described. By its moves it is {what}"
        self._tell("tool_from_use", f"{detail}, and every size of it is assumed")
        return tool and replace(tool, assumed=("type", *tool.assumed))

    def _stated(self, keys: Mapping[str, Any]) -> tuple[Tool, Recipe]:
        """The comment fills in what is left out, unless it tells of another tool."""
        config, said, name = self._config, self._note.sizes, f"T{self._note.number}"
        with about(self._called.capitalize(), ValueError):
            stated = in_metric(dict(keys), ToolSection.model_fields)
            sizes = _with_usual((said if _agrees(said, stated) else {}) | stated, is_lathe=False)
            if lacks := [key for key in ("type", "diameter_mm") if key not in sizes]:
                raise InputError(
                    f'its {lacks[0].removesuffix("_mm")} is missing, as in "{EXAMPLE}".'
                )
            if "tap_test" in sizes:
                raise InputError("a tool with a tap_test belongs in the configuration.")
            try:
                section = checked_section(ToolSection, sizes, "")
                tool = load_tool(name, section, config.path.parent, config.materials)
            except InputError as error:
                inches = config.file.units == "inch" and in_inches(str(error))
                raise InputError(inches or str(error)) from error
            aims = with_idle_power(name, section, self._machine.idle_power_kw)
            return tool, tool_recipe(tool, aims, config.materials, self._material)

    def _name_in(self, tools: Mapping[str, Named]) -> Named | None:
        if not self._note.number:  # the program has no T word
            return next(iter(tools.values())) if len(tools) == 1 else None
        fitting = [name for key, name in tools.items() if is_same_tool(key, self._note.number)]
        return fitting[-1] if fitting else None  # the options come last

    def _shape_of(self, recipe: Recipe) -> Tool | None:
        """A recipe with no tool may still give a diameter."""
        is_turning = recipe.process == "turning"
        sizes = {"type": "turning" if is_turning else "flat", **self._note.sizes}
        if diameter_mm := recipe.given.get("diameter_mm", sizes.get("diameter_mm")):
            sizes |= {"diameter_mm": diameter_mm, "flute_length_mm": min(10 * diameter_mm, 1e3)}
        if not is_turning and "teeth" in recipe.given:
            sizes["teeth"] = int(recipe.given["teeth"])
        return self._described(sizes, is_turning)

    def _described(self, sizes: Mapping[str, Any], is_lathe: bool) -> Tool | None:
        try:
            name = f"T{self._note.number}"
            return build_tool(name, ToolSection.model_validate(_with_usual(sizes, is_lathe)))
        except (ValidationError, InputError):
            return None

    def _fits(self, tool: Tool, is_lathe: bool, is_chosen: bool) -> bool:
        if tool.is_on_lathe != is_lathe and tool.type not in ("drill", "tap"):
            kind = "a lathe" if is_lathe else "a mill"
            detail = f"{self._called} is a {tool.type} tool, but the program is for {kind}"
            self._tell("wrong_tool", f"{detail}, so its blocks are left as they are")
            return False
        said_mm = float(self._note.sizes.get("diameter_mm", tool.diameter_mm))
        if tool.is_on_lathe or math.isclose(said_mm, tool.diameter_mm, rel_tol=_SAME_SIZE):
            return True
        detail = (
            f"{self._called} has diameter_mm = {said_mm:g} by this comment, and diameter_mm = "
            f"{tool.diameter_mm:g} as {tool.name}"
        )
        doubt = f", so its blocks are left as they are. Settle it with --tool {self._option}TOOL"
        self._tell("wrong_tool", detail + (", which is used" if is_chosen else doubt))
        return is_chosen

    def _tell(self, kind: str, detail: str) -> None:
        self.notices.append(Notice(self._line, kind, detail))


def _in_words(tool: Tool) -> str:
    size = f"{tool.diameter_mm:.4g} mm " * (not tool.is_on_lathe)
    noun = " mill" if tool.is_mill else " tool" * tool.is_on_lathe
    guesses = {
        "teeth": tool.is_mill and f"{tool.teeth} teeth",
        "flute_length_mm": tool.is_mill and f"flutes of {tool.flute_length_mm:.3g} mm",
        "substrate": tool.substrate == "hss" and "HSS",
    }
    assumed = [words for key, words in guesses.items() if words and key in tool.assumed]
    return f"a {size}{tool.type}{noun}" + f". Assumed: {', '.join(assumed)}" * bool(assumed)


def _with_usual(sizes: Mapping[str, Any], is_lathe: bool) -> dict[str, Any]:
    if sizes.get("type") in LATHE_TOOLS:
        return {"diameter_mm": _WORK_DIAMETER_MM, **sizes}
    is_square = not is_lathe and sizes.get("corner_radius_mm") == 0
    return {"type": "flat", **sizes} if is_square else {**sizes}


def _agrees(said: Mapping[str, Any], stated: Mapping[str, Any]) -> bool:
    ours, theirs = stated.get("diameter_mm"), said.get("diameter_mm")
    if isinstance(ours, int | float) and theirs and abs(ours / theirs - 1) > _SAME_SIZE:
        return False
    return "type" not in stated or said.get("type", stated["type"]) == stated["type"]
