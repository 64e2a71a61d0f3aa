"""What `train --tool` takes from the configuration, and the recipe that it gives back."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgeopt.cutting.cutter import Cutter
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.quantities import CUT_VALUES, DERIVED, MATERIAL
from edgeopt.cutting.rules import rules_of
from edgeopt.cutting.section import AimSection
from edgeopt.cutting.shop import Machine
from edgeopt.errors import InputError
from edgeopt.importers.libraries.drafts import plain
from edgeopt.models.loading import Description, describe_model
from edgeopt.models.metadata import Metadata
from edgeopt.models.training.prior import Prior
from edgeopt.models.training.table import Table
from edgeopt.models.training.train import Trained
from edgeopt.service.config.loader import Config, build_config
from edgeopt.service.config.reading import read_config_file
from edgeopt.service.config.toml_text import section_text


def load_tools(path: Path) -> Config:
    """With no recipe or machine built, as the model of one may be yet to train."""
    file = read_config_file(path)
    tools_only = build_config(path, file.model_copy(update={"recipes": {}, "machines": {}}))
    return replace(tools_only, file=file)


def prior_of(config: Config, tool: str, material: str | None, ties: Mapping[str, str]) -> Prior:
    config.require_tool(tool)
    material = material or _usual_material(config, tool)
    name = config.materials.find(material).name
    return Prior(Cutter(config.tools[tool], config.materials), name, ties)


def _usual_material(config: Config, tool: str) -> str:
    """That of the recipes and the machines that use the tool, if they agree."""
    recipes = {name: each for name, each in config.file.recipes.items() if each.tool == tool}
    named = [str(each.given[MATERIAL]) for each in recipes.values() if MATERIAL in each.given]
    machines = config.file.machines.values()
    users = [each for each in machines if {tool, *recipes} & set(each.tools.values())]
    named += [each.material for each in users or machines if each.material]
    if len(found := {config.materials.find(name).name for name in named}) != 1:
        choice = f": {' or '.join(sorted(found))}" if found else ""
        raise InputError(f"Say what was cut, with --material NAME{choice}.")
    return found.pop()


def recipe_text(config: Config, prior: Prior, table: Table, stored: Metadata, model: Path) -> str:
    """TOML for the table's middle cut, with the limits that the plain tool has there."""
    tool, cut = prior.tool, _middle_cut(table)
    if "wear_mm" in cut:
        cut["wear_mm"] = stored.ranges["wear_mm"][0]
    keys: dict[Any, Any] = {
        "process": prior.process,
        "model": Path(os.path.relpath(model.absolute(), config.path.absolute().parent)).as_posix(),
        "tool": tool.name,
    }
    aims = set(AimSection.model_fields) - {"limits", *CUT_VALUES}
    keys |= config.file.tools[tool.name].model_dump(include=aims, exclude_defaults=True)
    shown = {name: plain(value, 6) for name, value in cut.items()}
    keys |= {name: value for name, value in shown.items() if name in CUT_VALUES}
    keys["given"] = {MATERIAL: prior.material} | {
        name: table.categories[name][int(value)] if name in table.categories else value
        for name, value in shown.items()
        if name not in CUT_VALUES
    }
    keys |= {("limits", name): sides for name, sides in _limits(config, prior, cut).items()}
    return section_text(("recipes", f"{tool.name}-{prior.material}"), keys).strip()


def limits_passed(config: Config, prior: Prior, table: Table, trained: Trained) -> list[str]:
    """The recipe's limits that most of the table's own cuts break."""
    model, passed = describe_model(trained.proto, Description()), []
    results = model.predict(table.inputs)
    values = prior.quantities(prior.cuts(table.input_names, table.inputs))
    values |= {name: results[:, mean] for name, (mean, _, _) in model.facts.columns.items()}
    for name, sides in _limits(config, prior, _middle_cut(table)).items():
        if name in values:
            usual = float(np.median(values[name]))
            passed += [f"limits.{name}.min"] * (usual < sides.get("min", -math.inf))
            passed += [f"limits.{name}.max"] * (usual > sides.get("max", math.inf))
    return passed


def _middle_cut(table: Table) -> dict[str, float]:
    middle = np.sort(table.inputs, axis=0)[(len(table.inputs) - 1) // 2].tolist()
    return {n: v for n, v in zip(table.input_names, middle, strict=True) if n not in DERIVED}


def _limits(config: Config, prior: Prior, cut: Mapping[str, float]) -> dict[str, Any]:
    tool = prior.tool
    recipe = config.recipe_for(tool.name, prior.material)
    any_machine = Machine("", (1, 100_000), (0, 1e6), {})
    problem = Problem(any_machine, recipe, {**recipe.given, **cut}, None)
    limits, loads = dict(rules_of(problem).limits), prior.cutter.cut(problem.given).loads
    feed = "fz_mm" if tool.is_mill else "f_mm_rev"
    if feed not in recipe.limits:  # a chip's thickness holds at other widths of cut too
        most_mm = limits.pop(feed)[1] * (tool.teeth if tool.is_mill else 1) * loads.chip_mm
        limits.setdefault("chip_mm", (-math.inf, most_mm))
    # A recipe's vc is at the tool's full diameter, and a tool's own where it cuts.
    to_full = problem.given["diameter_mm"] / loads.diameter_mm
    limits["vc_m_min"] = limits["vc_m_min"][0] * to_full, limits["vc_m_min"][1] * to_full
    return {
        name: {
            side: plain(value, 4)
            for side, value in zip(("min", "max"), limit, strict=True)
            if math.isfinite(value)
        }
        for name, limit in limits.items()
    }
