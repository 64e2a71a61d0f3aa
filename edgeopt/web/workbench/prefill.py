"""What a program and its machine already tell of the stock, the material and the tools."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edgeopt import stock as stocks
from edgeopt.cutting.overrides import is_same_tool
from edgeopt.cutting.section import RateKeys
from edgeopt.cutting.shop import Machine
from edgeopt.errors import InputError, about
from edgeopt.gcode.moves import Motion, ToolNote
from edgeopt.gcode.reading import Program, StatedBar
from edgeopt.plan.engagements import Kind, kinds_of_moves
from edgeopt.plan.segments import divide
from edgeopt.plan.setup import Mounted, Setup, set_up_names
from edgeopt.service.config.loader import Config, build_config
from edgeopt.service.config.schema import ConfigFile
from edgeopt.service.jobs import Job, read_for, set_up
from edgeopt.service.presets import Shop
from edgeopt.service.workpiece import workpiece_of
from edgeopt.web.views.units import Units, units_named
from edgeopt.web.workbench.lines import line_of
from edgeopt.web.workbench.paths import path_of
from edgeopt.web.workbench.program_wording import about_a_program
from edgeopt.web.workbench.worker import Tell

_HEAD_COMMENTS = 100
_MATERIAL = re.compile(r"(?i)\b(?:material|mat'?l|werkstoff)\b")
_STOCK = re.compile(r"(?i)\b(?:stock|blank|billet|rohteil)\b(?! to leave| left)")


@dataclass(frozen=True)
class ProgramOnMachine:
    """As it is sent to the worker's process. The configuration is the running one."""

    path: Path
    config_path: Path
    file: ConfigFile
    machine: str

    def shop(self) -> Shop:
        config = build_config(self.config_path, self.file)
        return Shop(config, config.machines[self.machine], self.file)

    def read(self, job: Job, shop: Shop) -> Program:
        with about(self.path):
            return read_for(self.path.read_bytes(), job, shop.config, shop.machine)


def prefill(given: ProgramOnMachine, tell: Tell, job: Job | None = None) -> dict[str, Any]:
    """Of the `job`, only what the reading rests on counts."""
    tell("Reading the program", 0.3)
    shop = given.shop()
    program, config, machine = given.read(job or Job(), shop), shop.config, shop.machine
    anything = Job(material="steel")  # which tools are known does not depend on it
    cautions = [each.detail for each in program.notices if each.kind == "units"]
    try:
        setup, notices = set_up(program, anything, config, machine)
    except InputError as error:  # the form is still needed, to put the stock right
        setup, notices = set_up(replace(program, stock=None), anything, config, machine)
        cautions.append(f"the stated stock cannot be used. {error}".rstrip("."))
    doubts = {notice.line: notice.detail for notice in notices if notice.kind == "wrong_tool"}
    listed, units = config.file.machines[machine.name].tools, units_named(config.file.units)
    tools = {}
    for place in feeding_tools(program):
        note, mounted = program.tools[place], setup.tools[place]
        tools[note.number] = {
            "number": note.number,
            "comment": line_of(program.source, note.line) if note.line else None,
            **_known_of(note, mounted, listed, units, is_in_doubt=note.line in doubts),
        }
    return {
        "moves": len(program.moves),
        "unit": "in" if program.is_inch else "mm",
        "is_lathe": program.is_lathe,
        "cautions": [about_a_program(f"In this program, {each}.", units) for each in cautions],
        "stock": _stock(program, setup),
        "material": _material(program, config, machine),
        "tools": list(tools.values()),
        "spindle": machine.spindle,
        "rates": {key: getattr(machine, key) for key in RateKeys.model_fields},
        "set_ups": set_up_names(program),
        "toolpath": path_of(program, divide(program.moves, np.full(len(program.moves), np.inf))),
    }


def measure_model(path: Path, tell: Tell) -> dict[str, Any]:
    """The box round an STL file's model, in the file's own units."""
    tell("Reading the model of the stock", 0.3)
    return {"box": list(stocks.from_stl(path).bounds)}


def feeding_tools(program: Program) -> list[int]:
    """Their places in `program.tools`."""
    used = np.unique(program.moves["tool"][program.moves["motion"] != Motion.RAPID])
    return [int(place) for place in used if place >= 0]


def _known_of(
    note: ToolNote, mounted: Mounted | None, listed: dict[str, str], units: Units, is_in_doubt: bool
) -> dict[str, str]:
    fitting = [name for key, name in listed.items() if is_same_tool(key, note.number)]
    if mounted is None:
        why = f"Does not fit the machine's {fitting[0]}" if fitting else "Not known"
        why = why if is_in_doubt or not fitting else f"{fitting[0]} cannot be used"
        return {"source": "unknown", "words": f"{why}: left as it is"}
    tool = mounted.tool  # the diameter of a lathe's is the work's
    shape = tool.type + f" {units.text('diameter_mm', tool.diameter_mm)}" * (not tool.is_on_lathe)
    if "type" in tool.assumed:
        return {"source": "comment", "words": f"From its moves: {shape}"}
    if fitting or (not note.number and len(listed) == 1):
        return {"source": "machine", "words": f"From the machine: {mounted.recipe.name}, {shape}"}
    return {"source": "comment", "words": f"From the comment: {shape}"}


def _material(program: Program, config: Config, machine: Machine) -> dict[str, Any]:
    workpiece = workpiece_of(program, None, config, machine.name)[0]
    name, own = workpiece and workpiece.material, config.file.machines[machine.name].material
    source = name and ("machine" if name == own else "comment")
    return {"name": name, "source": source, "comment": _comment_on(program, _MATERIAL)}


def _comment_on(program: Program, topic: re.Pattern[str]) -> str | None:
    source = program.source
    offsets = (offset for offset, _ in source.comments[:_HEAD_COMMENTS])
    lines = (line_of(source, source.line_at(offset) + 1) for offset in offsets)
    return next(filter(topic.search, lines), None)


def _stock(program: Program, setup: Setup) -> dict[str, Any]:
    stock = setup.stock if program.stock else _proposal(program, setup)
    about = {
        "source": "file" if program.stock else "proposal",
        "comment": _comment_on(program, _STOCK),
    }
    return about | (_sizes_of(stock, program) if stock else {"box": None, "bar": None})


def _sizes_of(stock: stocks.Stock, program: Program) -> dict[str, Any]:
    """As a job file has them, in the program's units."""
    low_x, _, low_z, high_x, _, high_z = bounds = stock.bounds
    units, stated = Units(program.is_inch), program.stock

    def shown(*sizes_mm: float) -> list[float]:
        return [round(units.value("x_mm", float(each)), 4) + 0.0 for each in sizes_mm]

    if program.is_lathe or isinstance(stated, StatedBar):
        bore_mm = stated.bore_mm if isinstance(stated, StatedBar) else 0.0
        return {"box": None, "bar": shown(high_x - low_x, low_z, high_z, bore_mm)}
    return {"box": shown(*bounds), "bar": None}


def _proposal(program: Program, setup: Setup) -> stocks.Stock | None:
    moves, known = program.moves, [each.tool for each in setup.tools if each]
    is_known = np.array([*map(bool, setup.tools), False])
    kinds = kinds_of_moves(program, [each and each.tool for each in setup.tools])
    moves = moves[np.isin(kinds, (Kind.SPINDLE_OFF, Kind.CUT)) & (moves["frame"] == 0)]
    if not len(moves):
        return None
    segments = divide(moves, np.full(len(moves), np.inf))
    places = (np.cumsum(is_known) - 1)[moves["tool"][segments.move]]
    path = stocks.Segments(segments.start, segments.end, places, np.zeros(len(places), bool))
    try:
        return stocks.proposed(path, known)
    except InputError:
        return None
