"""Finds each tool of a program: in the job, then on the machine, and then in the comments."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from edgeopt.cutting.overrides import is_same_tool
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.section import AimSection
from edgeopt.cutting.shop import Machine, Recipe
from edgeopt.cutting.tool_section import ToolSection, build_tool
from edgeopt.cutting.tools import LATHE_TOOLS, Tool
from edgeopt.errors import InputError
from edgeopt.gcode.moves import Notice, ToolNote
from edgeopt.gcode.reading import Program
from edgeopt.plan.setup import Mounted
from edgeopt.service.config.loader import Config
from edgeopt.service.config.tools import tool_recipe

_SAME_SIZE = 0.03
_TOLD = ("teeth", "flute_length_mm", "substrate")


class Mounting:
    def __init__(
        self, config: Config, machine: Machine, material: str | None, note: ToolNote, line: int
    ) -> None:
        self._config, self._machine, self._material = config, machine, material
        self._note, self._line = note, note.line or line
        self._called = f"tool {note.number}" if note.number else "the program's tool"
        self.notices: list[Notice] = []

    def mount(self, named: Mapping[str, str], program: Program) -> Mounted | None:
        config, listed = self._config, self._config.file.machines[self._machine.name].tools
        chosen = self._name_in(named)
        if name := chosen or self._name_in(listed):
            recipe = config.recipe_for(name, self._material, self._machine.idle_power_kw)
            tool = recipe.cutter.tool if recipe.cutter else self._shape_of(recipe)
        elif tool := self._described(self._note.sizes, program.is_lathe):
            recipe = tool_recipe(tool, AimSection(), config.materials, self._material)
            guesses = [f"{key} = {getattr(tool, key)}" for key in _TOLD if key in tool.assumed]
            self._tell(
                "tool_from_comment",
                f"{self._called} is taken from this comment as a {tool.type} tool with diameter_mm "
                f"= {tool.diameter_mm:g}. Assumed: {', '.join(guesses) or 'nothing'}",
            )
        if tool is None:
            detail = (
                f"{self._called} has no known type and size, so its blocks are left as they are"
            )
            self._tell("unknown_tool", f"{detail}. Give --tool {self._note.number or 1}=NAME")
            return None
        if not self._fits(tool, program.is_lathe, is_chosen=bool(chosen)):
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

    def _name_in(self, tools: Mapping[str, str]) -> str | None:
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
        usual: dict[str, Any] = {"diameter_mm": 50.0} if sizes.get("type") in LATHE_TOOLS else {}
        if not is_lathe and sizes.get("corner_radius_mm") == 0:
            usual["type"] = "flat"
        try:
            name = f"T{self._note.number}"
            return build_tool(name, ToolSection.model_validate({**usual, **sizes}))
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
        doubt = (
            f", so its blocks are left as they are. Settle it with --tool {self._note.number}=NAME"
        )
        self._tell("wrong_tool", detail + (", which is used" if is_chosen else doubt))
        return is_chosen

    def _tell(self, kind: str, detail: str) -> None:
        self.notices.append(Notice(self._line, kind, detail))
