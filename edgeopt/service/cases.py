"""What is stored with each answer so that it can be rerun, and the way back from it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from edgeopt.control.load_watch import in_phase
from edgeopt.control.machine_state import MachineState
from edgeopt.control.orders import reports_of
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.motion import Motion, Setting
from edgeopt.cutting.overrides import Overrides
from edgeopt.cutting.problem import OverrideBounds, Problem, ProtectiveOverride
from edgeopt.cutting.shop import Prediction
from edgeopt.cutting.tool_section import ModeSection, ToolSection
from edgeopt.cutting.tools import Tool
from edgeopt.errors import InputError
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Row
from edgeopt.models.learned_nets import net_in
from edgeopt.models.loading import model_from_bytes, model_to_bytes
from edgeopt.service.config.loader import Config, build_config
from edgeopt.service.config.schema import ConfigFile

_SETUP = {"optimizer", "materials", "tools", "recipes", "machines"}
# From JSON to the fields of a problem. One that is empty keeps its default.
_READERS: dict[str, Callable[[Any], Any]] = {
    "motion": lambda fields: Motion(**fields),
    "last_target": Setting._make,
    "last_advice": Setting._make,
    "corrections": lambda by_name: {name: Prediction(*its) for name, its in by_name.items()},
    "ceiling": Overrides._make,
    "clamp_rpm": float,
    "is_half_way": bool,
    "is_unchanged": bool,
    "heard": reports_of,
    "ahead": OverrideBounds._make,
    "aim": tuple,
}


class Case(NamedTuple):
    """A stored answer. `config` has its one machine and recipe, and the model, as they were.

    `problem` is None for a protective override, and for a hold that came before any search.
    """

    message: dict[str, Any]
    inputs: dict[str, Any]
    config: Config | None
    problem: Problem | None


def setups_of(config: Config) -> tuple[dict[tuple[str, str], str], list[Row]]:
    """Each machine and tool's setup id, and the rows that hold the setups and their models."""
    file, ids = config.file, {}
    graphs = {facts.digest: model_to_bytes(model) for facts, model in config.models.items()}
    rows = [Row(tables.models, {"id": key, "graph": graph}) for key, graph in graphs.items()]
    for name, section in file.machines.items():
        for tool, recipe in section.tools.items():
            alone = section.model_copy(update={"tools": {tool: recipe}, "source": None})
            used = config.machines[name].tools[tool]
            shape = used.cutter and used.cutter.tool
            tools = {shape.name: _as_loaded(file, shape)} if shape else {}
            settings = ConfigFile(
                optimizer=file.optimizer,
                materials=file.materials if tools else {},
                tools=tools,
                recipes={} if used.is_tool else {recipe: file.recipes[recipe]},
                machines={name: alone},
            ).model_dump_json(include=_SETUP, exclude_none=True)
            model = used.model.digest
            ids[name, tool] = key = hashlib.sha256((model + settings).encode()).hexdigest()[:16]
            rows.append(Row(tables.setups, {"id": key, "model": model, "settings": settings}))
    return ids, rows


def _as_loaded(file: ConfigFile, tool: Tool) -> ToolSection:
    """With the modes of its tap tests, whose files may be gone by the time of a rerun."""
    modes = [ModeSection.model_construct(**mode._asdict()) for mode in tool.modes]
    return file.tools[tool.name].model_copy(update={"modes": modes, "tap_test": {}})


def inputs_of(state: MachineState, problem: Problem | ProtectiveOverride | Hold) -> dict[str, Any]:
    if not isinstance(problem, Problem):
        return {
            "state": state.activity[1],
            "reported": dict(state.given.by_tool.get(state.tool or "", {})),
        }
    return {
        "given": problem.given,
        "motion": problem.motion and problem.motion._asdict(),
        "last_target": problem.last_target,
        "last_advice": problem.last_advice,
        "corrections": problem.corrections,
        "phase": problem.phase,
        "measured": problem.measured,
        "ceiling": problem.ceiling,
        "clamp_rpm": problem.clamp_rpm,
        "is_half_way": problem.is_half_way,
        "is_unchanged": problem.is_unchanged,
        **({"heard": problem.heard} if problem.heard else {}),
        **({"ahead": problem.ahead, "aim": problem.aim} if problem.ahead else {}),
    }


def load_case(connection: Connection, id_: str) -> Case:
    answers, setups, models = tables.recommendations, tables.setups, tables.models
    found = connection.execute(
        select(answers.c.payload, answers.c.inputs, setups.c.settings, models.c.graph)
        .outerjoin(setups, setups.c.id == answers.c.setup)
        .outerjoin(models, models.c.id == setups.c.model)
        .where(answers.c.id == id_)
    ).first()
    if found is None:
        raise InputError(f'The history has no recommendation with the id "{id_:.64}".')
    message, inputs = json.loads(found.payload), json.loads(found.inputs or "{}")
    if found.graph is None:
        return Case(message, inputs, None, None)
    config = build_config(
        Path(f"setup of {id_}"),
        ConfigFile.model_validate(json.loads(found.settings)),
        lambda _, description: model_from_bytes(found.graph, description),
        lambda _: net_in(found.graph),
    )
    return Case(message, inputs, config, problem_of(config, inputs) if "given" in inputs else None)


def problem_of(config: Config, inputs: dict[str, Any]) -> Problem:
    [machine] = config.machines.values()
    [recipe] = machine.tools.values()
    facts = {key: read(inputs[key]) for key, read in _READERS.items() if inputs.get(key)}
    problem = replace(Problem(machine, recipe, inputs["given"], None), **facts)
    return in_phase(problem, inputs["phase"])
