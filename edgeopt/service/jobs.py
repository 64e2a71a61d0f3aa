"""A program's job: its stock, material and tools, from the options, its job file and the shop."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, ValidationError, field_validator, model_validator

from edgeopt import stock as stocks
from edgeopt.cutting.overrides import is_same_tool
from edgeopt.cutting.shop import Machine
from edgeopt.errors import InputError, suggest
from edgeopt.gcode.moves import Motion, Notice
from edgeopt.gcode.reading import Program, StatedBox, UnitHints, read_program
from edgeopt.models.tool_nets import tool_model
from edgeopt.plan.setup import USUAL_ACCELERATION_MM_S2, Mounted, Setup
from edgeopt.service.config.loader import Config
from edgeopt.service.config.reading import read_toml
from edgeopt.service.config.schema import HarmlessCodes
from edgeopt.service.mounting import Mounting
from edgeopt.service.workpiece import workpiece_of
from edgeopt.settings import Name, Number, Section
from edgeopt.stock.tolerance import USUAL_TOLERANCE_MM
from edgeopt.units import INCH_MM


class Job(Section):
    """The stock's sizes are in the program's own units."""

    stock: tuple[Number, ...] | Path | None = None
    bar: Annotated[tuple[Number, ...], Field(min_length=3, max_length=4)] | None = None
    material: Name | None = None
    tools: dict[Name, Name] = Field(default_factory=dict)
    units: Literal["mm", "inch"] | None = None
    stock_tolerance_mm: Annotated[float, Field(strict=True, ge=0, le=100)] | None = None
    stock_alone: StrictBool = False
    harmless_codes: HarmlessCodes = Field(default_factory=list)

    @field_validator("stock", mode="before")
    @classmethod
    def _check_stock(cls, value: Any) -> Any:
        is_box = isinstance(value, list | tuple) and len(value) == 6
        if is_box and all(type(each) in (int, float) and math.isfinite(each) for each in value):
            return value
        if value is None or isinstance(value, str | Path):
            return value
        raise ValueError("must be six numbers, X0, Y0, Z0, X1, Y1 and Z1, or an STL file's name")

    @field_validator("material", mode="before")
    @classmethod
    def _name_grade(cls, value: Any) -> Any:
        return str(value) if type(value) is int else value

    @field_validator("tools")
    @classmethod
    def _drop_t(cls, tools: dict[str, str]) -> dict[str, str]:
        return {re.sub(r"^[Tt](?=\d+$)", "", number): name for number, name in tools.items()}

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.stock and self.bar:
            raise ValueError("needs stock or bar, not both")
        return self

    def under(self, options: "Job") -> "Job":
        shape = options if options.stock or options.bar else self
        merged = {
            "stock": shape.stock,
            "bar": shape.bar,
            "stock_alone": self.stock_alone or options.stock_alone,
            "tools": {**self.tools, **options.tools},
            "harmless_codes": [*self.harmless_codes, *options.harmless_codes],
        }
        return self.model_copy(update=options.model_dump(exclude_none=True) | merged)


def job_file_of(program: Path) -> Path:
    return program.with_name(f"{program.name}.toml")


def read_job(program: Path) -> Job:
    if not (path := job_file_of(program)).exists():
        return Job()
    job = checked_job(read_toml(path), f"{path}: ")
    if isinstance(job.stock, Path):
        return job.model_copy(update={"stock": path.parent / job.stock})
    return job


def checked_job(values: Mapping[str, Any], place: str) -> Job:
    try:
        return Job.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "it"
        rule = (
            first["ctx"]["error"] if first["type"] == "value_error" else f"is wrong. {first['msg']}"
        )
        raise InputError(f"{place}{key} {str(rule).rstrip('.')}.".replace("?.", "?")) from error


def read_for(
    data: bytes, job: Job, config: Config, machine: Machine, block_skip: bool | None = None
) -> Program:
    is_lathe = {recipe.process for recipe in machine.tools.values()} == {"turning"} or None
    section, span = config.file.machines[machine.name], None
    if isinstance(job.stock, tuple):
        span = max(abs(job.stock[axis + 3] - job.stock[axis]) for axis in (0, 1))
    named = {**section.tools, **job.tools}.items()
    tools = {number: config.tools.get(name) for number, name in named}
    sizes_mm = {number: its.diameter_mm for number, its in tools.items() if its and its.is_mill}
    return read_program(
        data,
        lathe=is_lathe,
        block_skip=block_skip,
        inch=config.file.units == "inch",
        units=job.units,
        hints=UnitHints(job.bar[0] if job.bar else span, sizes_mm),
        harmless=[*section.harmless_codes, *job.harmless_codes],
    )


def set_up(
    program: Program, job: Job, config: Config, machine: Machine
) -> tuple[Setup, list[Notice]]:
    workpiece, notices = workpiece_of(program, job.material, config, machine.name)
    material, stock = workpiece and workpiece.material, _stock(program, job)
    known = [*config.tools, *config.recipes]
    for number, name in job.tools.items():
        if name not in known:
            raise InputError(
                f'Tool {number} is to be "{name}", but {config.path} has no such tool or recipe. '
                + suggest(name, known)
            )
    moves = program.moves[["tool", "line"]][program.moves["motion"] != Motion.RAPID]
    first_line = int(program.moves["line"][0])
    tools: list[Mounted | None] = []
    for place, note in enumerate(program.tools):
        lines = moves["line"][moves["tool"] == place]
        mounting = Mounting(config, machine, material, note, int(lines[0]) if len(lines) else 0)
        tools.append(mounting.mount(job.tools, program) if len(lines) else None)
        notices += mounting.notices
    for number in job.tools:
        if not any(not n.number or is_same_tool(n.number, number) for n in program.tools):
            notices.append(Notice(first_line, "unused_tool", f"the program calls no tool {number}"))
    if machine.acceleration_mm_s2 is None:
        detail = (
            f"[machines.{machine.name}] has no acceleration_mm_s2, "
            f"so {USUAL_ACCELERATION_MM_S2:g} is assumed"
        )
        notices.append(Notice(first_line, "assumed_acceleration", detail))
    built_in = [tool_model(each.tool.type) for each in tools if each and each.recipe.is_tool]
    models = {**config.models, **{model.facts: model for model in built_in}}
    tolerance_mm = USUAL_TOLERANCE_MM if job.stock_tolerance_mm is None else job.stock_tolerance_mm
    return Setup(machine, tools, models, stock, workpiece, tolerance_mm, job.stock_alone), notices


def _stock(program: Program, job: Job) -> stocks.Stock | None:
    unit_mm, is_lathe = INCH_MM if program.is_inch else 1.0, program.is_lathe
    stock: stocks.Stock
    if job.bar:
        diameter_mm, z0, z1, bore_mm = (each * unit_mm for each in (*job.bar, 0.0)[:4])
        return stocks.bar(diameter_mm, z0, z1, on_lathe=is_lathe, bore_mm=bore_mm)
    if isinstance(job.stock, Path):
        stock = stocks.from_stl(job.stock, unit_mm)
    elif job.stock and is_lathe:
        x0, _, z0, x1, _, z1 = (each * unit_mm for each in job.stock)
        low, high = sorted((x0, x1))
        if low < 0:  # a box round the whole bar
            return stocks.bar(2 * max(-low, high), z0, z1, on_lathe=True)
        across = 1 if program.words["is_diameter"].any() else 2
        return stocks.bar(across * high, z0, z1, on_lathe=True, bore_mm=across * low)
    elif job.stock:
        stock = stocks.box(*(each * unit_mm for each in job.stock))
    elif isinstance(stated := program.stock, StatedBox):
        stock = stocks.box(*stated.low_mm, *stated.high_mm)
    elif stated:
        sizes = stated.diameter_mm, stated.z_low_mm, stated.z_high_mm
        return stocks.bar(*sizes, on_lathe=is_lathe, bore_mm=stated.bore_mm)
    else:
        return None
    return stocks.on_lathe(stock) if is_lathe else stock
