"""A program's job: its stock, material and tools, from the options, its job file and the shop."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag, field_validator

from edgeopt.cutting.overrides import is_same_tool
from edgeopt.cutting.section import RateKeys
from edgeopt.cutting.shop import Machine
from edgeopt.gcode.moves import Motion, Notice
from edgeopt.gcode.reading import Beside, Program, UnitHints, read_program
from edgeopt.models.tool_nets import tool_model
from edgeopt.plan.setup import USUAL_ACCELERATION_MM_S2, Mounted, Setup
from edgeopt.plan.timed_run import Timed
from edgeopt.service.config.loader import Config
from edgeopt.service.config.reading import checked_section, read_toml
from edgeopt.service.config.schema import HarmlessCodes
from edgeopt.service.mounting import Mounting
from edgeopt.service.presets import MachineKeys
from edgeopt.service.stated_tools import StatedTool, stated_tool, with_substrate
from edgeopt.service.stocks import StockKeys, with_stocks
from edgeopt.service.workpiece import workpiece_of
from edgeopt.settings import Name

# A name in the configuration, a description, or the keys of [tools.NAME].
_StatedTool = Annotated[
    Annotated[Name, Tag("")] | Annotated[dict[str, Any], Tag("table")],
    Discriminator(lambda value: "table" if isinstance(value, dict) else ""),
]


class Job(StockKeys, MachineKeys, RateKeys):
    material: Name | None = None
    tools: dict[Name, _StatedTool] = Field(default_factory=dict)
    units: Literal["mm", "inch"] | None = None
    harmless_codes: HarmlessCodes = Field(default_factory=list)
    timed: Timed | None = None
    settled: HarmlessCodes = Field(default_factory=list)  # questions that were answered with no

    @field_validator("material", mode="before")
    @classmethod
    def _name_grade(cls, value: Any) -> Any:
        return str(value) if type(value) is int else value

    @field_validator("tools")
    @classmethod
    def _drop_t(cls, tools: dict[str, Any]) -> dict[str, Any]:
        return {re.sub(r"^[Tt](?=\d+$)", "", number): name for number, name in tools.items()}

    def tool_named(self, number: str) -> StatedTool | None:
        fitting = [each for key, each in self.tools.items() if is_same_tool(key, number)]
        return fitting[-1] if fitting else None

    def under(self, options: "Job") -> "Job":
        tools = {n: with_substrate(self.tool_named(n), its) for n, its in options.tools.items()}
        merged = {
            **self.stocks_under(options),
            **self.machine_under(options),
            "tools": {**self.tools, **tools},
            "settled": [*self.settled, *options.settled],
            "harmless_codes": [*self.harmless_codes, *options.harmless_codes],
        }
        return self.model_copy(update=options.model_dump(exclude_none=True) | merged)


def job_file_of(program: Path) -> Path:
    return program.with_name(f"{program.name}.toml")


def read_job(program: Path) -> Job:
    if not (path := job_file_of(program)).exists():
        return Job()
    return checked_job(read_toml(path), f"{path}: ").from_folder(path.parent)


def checked_job(values: Mapping[str, Any], place: str) -> Job:
    return checked_section(Job, values, place)


def read_for(
    data: bytes,
    job: Job,
    config: Config,
    machine: Machine,
    block_skip: bool | None = None,
    *,
    is_lathe: bool = False,
    beside: Beside | None = None,
) -> Program:
    is_lathe |= {recipe.process for recipe in machine.tools.values()} == {"turning"}
    section, span = config.file.machines[machine.name], None
    if isinstance(job.stock, tuple):
        span = max(abs(job.stock[axis + 3] - job.stock[axis]) for axis in (0, 1))
    named = {**section.tools, **job.tools}.items()
    tools = {number: config.tools.get(name) for number, name in named if isinstance(name, str)}
    sizes_mm = {number: its.diameter_mm for number, its in tools.items() if its and its.is_mill}
    return read_program(
        data,
        lathe=is_lathe or None,
        block_skip=block_skip,
        inch=config.file.units == "inch",
        units=job.units,
        hints=UnitHints(job.bar[0] if job.bar else span, sizes_mm),
        harmless=[*section.harmless_codes, *job.harmless_codes],
        beside=beside,
    )


def set_up(
    program: Program, job: Job, config: Config, machine: Machine, stand_in: str | None = None
) -> tuple[Setup, list[Notice]]:
    """With no `stand_in`, a material that is needed and not known is an error."""
    workpiece, notices = workpiece_of(program, job.material, config, machine.name)
    material = workpiece.material if workpiece else stand_in
    stated = {
        number: stated_tool(number, each, config, program.is_inch)
        for number, each in job.tools.items()
    }
    if len(stated) == 1 == len(program.tools) and not program.source.has(rb"T(?:OOL| *[=\d])"):
        stated = {program.tools[0].number: stated.popitem()[1]}
    moves = program.moves[["tool", "line"]][program.moves["motion"] != Motion.RAPID]
    first_line = int(program.moves["line"][0])
    tools: list[Mounted | None] = []
    for place, note in enumerate(program.tools):
        lines = moves["line"][moves["tool"] == place]
        mounting = Mounting(config, machine, material, note, int(lines[0]) if len(lines) else 0)
        tools.append(mounting.mount(stated, program, place) if len(lines) else None)
        notices += mounting.notices
    for number in stated:
        if not any(not n.number or is_same_tool(n.number, number) for n in program.tools):
            notices.append(Notice(first_line, "unused_tool", f"the program calls no tool {number}"))
    if machine.acceleration_mm_s2 is None:
        detail = (
            f"[machines.{machine.name}] has no acceleration_mm_s2, "
            f"so {USUAL_ACCELERATION_MM_S2:g} mm/s² is assumed"
        )
        notices.append(Notice(first_line, "assumed_acceleration", detail))
    built_in = [tool_model(each.tool.type) for each in tools if each and each.recipe.is_tool]
    models = {**config.models, **{model.facts: model for model in built_in}}
    return with_stocks(Setup(machine, tools, models, workpiece), program, job), notices
