"""The one way from a configuration file to machines, recipes and models that are ready to use."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from edgeopt.connect.sources.section import SourceSection
from edgeopt.cutting.batch import Cuts
from edgeopt.cutting.cutter import Cutter
from edgeopt.cutting.explain import why_empty
from edgeopt.cutting.materials import Materials
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.shop import Machine, ModelFacts, Recipe
from edgeopt.cutting.space import bounds_of, space_of
from edgeopt.cutting.tool_numbers import why_no_number
from edgeopt.cutting.tools import Tool
from edgeopt.errors import InputError, suggest
from edgeopt.models.learned_nets import LearnedNet, net_path, read_net
from edgeopt.models.loading import Description, load_model
from edgeopt.models.runtime import Model
from edgeopt.models.tool_nets import tool_model
from edgeopt.search.options import GaOptions
from edgeopt.search.pool import DeviceChoice
from edgeopt.service.config.reading import read_config_file
from edgeopt.service.config.recipes import build_recipe, with_idle_power
from edgeopt.service.config.schema import ConfigFile, MachineSection
from edgeopt.service.config.tools import load_tool, tool_recipe, with_tool
from edgeopt.settings import Section

_NOT_A_MACHINES = {"tools", "mode", "source", "max_rate_per_s", "material"}
_NOT_A_MACHINES |= {"programs", "line_numbers", "harmless_codes", "connect", "load"}


class RecipeFor(Protocol):
    """The recipe of a tool or a recipe, in a material, and on a machine with that idle power."""

    def __call__(
        self, name: str, material: str | None, idle_power_kw: float | None = None, /
    ) -> Recipe: ...


@dataclass(frozen=True)
class Config:
    path: Path
    file: ConfigFile
    machines: Mapping[str, Machine]
    recipes: Mapping[str, Recipe]
    models: Mapping[ModelFacts, Model]
    tools: Mapping[str, Tool]
    materials: Materials
    recipe_for: RecipeFor

    def resolve(self, path: Path) -> Path:
        return (self.path.parent / path).absolute()

    def require_tool(self, name: str) -> None:
        if name not in self.tools:
            raise InputError(f"{self.path} has no [tools.{name}]. {suggest(name, self.tools)}")

    @property
    def store(self) -> Path | str:
        return store_of(self.path, self.file)

    @property
    def sources(self) -> dict[Machine, SourceSection]:
        sections = self.file.machines.items()
        return {self.machines[name]: each.source for name, each in sections if each.source}

    @property
    def device_choice(self) -> DeviceChoice:
        ga = self.file.optimizer
        options = GaOptions(
            ga.population, ga.generations, ga.crossover, ga.mutation, ga.seed, ga.stop_early
        )
        return DeviceChoice(ga.device, options, [self.resolve(path) for path in ga.aocx])


def store_of(path: Path, file: ConfigFile) -> Path | str:
    """A SQLite file, or a PostgreSQL URL."""
    return file.store.url or (path.parent / file.store.path).absolute()


def load_config(path: Path) -> Config:
    return build_config(path, read_config_file(path))


def build_config(
    path: Path,
    file: ConfigFile,
    load: Callable[[Path, Description], Model] = load_model,
    load_net: Callable[[Path], LearnedNet | None] = read_net,
) -> Config:
    with _errors_in(path, ""):
        materials = Materials(file.materials)
    tools, nets = {}, {}
    for name, tool in file.tools.items():
        with _errors_in(path, f"[tools.{name}] ", tool):
            if name in file.recipes:
                raise InputError(f"has the same name as [recipes.{name}]. Rename one of them.")
            tools[name] = load_tool(name, tool, path.parent, materials)
            net, outputs = load_net(net_path(path, name)), tool_model(tool.type).facts.outputs
            if net and net.fits and net.model.facts.outputs == outputs:  # else of another type
                nets[name] = net
    models: dict[object, Model] = {}
    recipes = {}
    for name, section in file.recipes.items():
        description = Description(
            section.inputs, section.outputs, section.ranges, section.normalize
        )
        same = section.model, repr(description)
        with _errors_in(path, f"[recipes.{name}] "):
            if same not in models:
                models[same] = load(path.parent / section.model, description)
            recipes[name] = build_recipe(name, section, models[same].facts)
            if section.tool and section.tool not in tools:
                raise InputError(
                    f'tool is "{section.tool}": no such tool. {suggest(section.tool, tools)}'
                )

    @cache
    def recipe_for(name: str, material: str | None, idle_power_kw: float | None = None) -> Recipe:
        if name in tools:
            aims = with_idle_power(name, file.tools[name], idle_power_kw)
            return tool_recipe(tools[name], aims, materials, material, nets.get(name))
        recipe, section = recipes[name], with_idle_power(name, file.recipes[name], idle_power_kw)
        if section is not file.recipes[name]:
            recipe = build_recipe(name, section, recipe.model)
        if not section.tool:
            return recipe
        return with_tool(recipe, Cutter(tools[section.tool], materials, is_model=False), material)

    machines = {}
    for name, machine in file.machines.items():
        with _errors_in(path, f"[machines.{name}] "):
            if machine.material:
                materials.find(machine.material)
            machines[name] = _build_machine(name, machine, [*tools, *recipes], recipe_for)
    every = (*models.values(), *(tool_model(tool.type) for tool in tools.values()))
    every += tuple(net.model for net in nets.values())
    by_facts = {model.facts: model for model in every}
    return Config(path, file, machines, recipes, by_facts, tools, materials, recipe_for)


@contextmanager
def _errors_in(path: Path, place: str, section: Section | None = None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        text = section.as_written(error) if section else error
        raise InputError(f"{path}: {place}{text}") from error


def require_numbers(config: Config) -> None:
    """Not a part of loading, as the settings that are stored with old answers must still open."""
    for name, machine in config.machines.items():
        for number in machine.tools:
            if why := why_no_number(number):
                raise InputError(f'{config.path}: [machines.{name}] tools."{number}" {why}.')


@np.errstate(all="ignore")
def require_coverage(config: Config) -> None:
    """Refuses a tool whose model covers none of its machine's settings, in the recipe's own cut."""
    users = defaultdict(list)
    for machine in config.machines.values():
        for tool, recipe in machine.tools.items():
            if not recipe.is_tool and all(name in recipe.given for name in recipe.required):
                users[recipe].append((machine, tool))
    for recipe, places in users.items():
        unlimited = replace(recipe, limits={}, cutter=None)
        problems = [Problem(machine, unlimited, recipe.given, None) for machine, _ in places]
        cuts = Cuts.of(problems, config.models[recipe.model].predict)
        if len(rows := np.flatnonzero(~space_of(cuts, bounds_of(cuts).box()).exists)[:1]):
            (machine, tool), cut = places[rows[0]], cuts.take(rows)
            raise InputError(
                f'{config.path}: [machines.{machine.name}] tool "{tool}" cannot use '
                f"[recipes.{recipe.name}]. {why_empty(cut, bounds_of(cut))[0].detail}\n"
                "  Correct n_rpm or f_mm_min, or train on cuts in this range."
            )


def _build_machine(
    name: str, section: MachineSection, known: Sequence[str], recipe_for: RecipeFor
) -> Machine:
    for tool, recipe in section.tools.items():
        if recipe not in known:
            raise InputError(
                f'tools."{tool}" is "{recipe}": no such recipe or tool. {suggest(recipe, known)}'
            )
    has_step = "max_step_percent" in section.model_fields_set
    return Machine(
        name=name,
        tools={
            tool: recipe_for(each, section.material, section.idle_power_kw)
            for tool, each in section.tools.items()
        },
        applies=section.mode == "auto",
        planned_step_percent=section.max_step_percent if has_step else math.inf,
        **section.model_dump(exclude=_NOT_A_MACHINES),
    )
