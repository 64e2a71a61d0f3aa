"""What is allowed in a configuration but probably not meant. `check` and `run` say each one."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from edgeopt.cutting.objective import POWER
from edgeopt.cutting.quantities import DERIVED, MATERIAL
from edgeopt.cutting.shop import Machine, Recipe
from edgeopt.cutting.tool_numbers import odd_numbers
from edgeopt.cutting.tool_sizes import doubts
from edgeopt.errors import InputError, ModelError
from edgeopt.models.runtime import Floats, Model
from edgeopt.search.costs import probe_ranges
from edgeopt.service.config.loader import Config

_CUTS, _SETTINGS = 8, 32
_CHIP_LIMITS = ("chip_percent", "fz_mm", "f_mm_rev")
# An ordinary cut, for values that only telemetry gives and that the model has no range for.
_STAND_INS = {"diameter_mm": 25.0, "teeth": 2.0, "ap_mm": 1.0, "ae_mm": 5.0, "wear_mm": 0.1}


def cautions(config: Config) -> list[str]:
    """Whole sentences, each naming its recipe and what to do."""
    users: dict[Recipe, dict[str, Machine]] = {}
    for machine in config.machines.values():
        for recipe in machine.tools.values():
            users.setdefault(recipe, {})[machine.name] = machine
    return [*_of_numbers(config), *_of_sizes(config)] + [
        f"{recipe.place} {sentence}"
        for recipe, machines in users.items()
        for sentence in (
            *_model_faults(recipe, config.models[recipe.model], list(machines.values())),
            *_unbounded_chip(recipe, list(machines.values())),
            *_unused_curve(recipe, list(machines.values())),
            *_outdated_fits(recipe),
        )
    ]


def _of_numbers(config: Config) -> Iterator[str]:
    for name, machine in config.machines.items():
        if not machine.tools:
            yield f"[machines.{name}] has no tools, so it gets no live advice."
        for number, why in odd_numbers(machine.tools):
            yield f'[machines.{name}] tools."{number}" {why}.'


def _of_sizes(config: Config) -> Iterator[str]:
    for name, section in config.file.tools.items():
        for doubt in doubts(section.type, dict(section)):
            if doubt.is_past_belief:
                yield f"[tools.{name}] {section.as_written(doubt.words)}. Is the unit right?"


def _outdated_fits(recipe: Recipe) -> Iterator[str]:
    for fit in recipe.fits:
        with suppress(InputError):  # a material that is gone needs no net
            if not recipe.fit_for({MATERIAL: fit.material}):
                yield (
                    f"or {fit.material} was edited after its net was learned, so the mechanics "
                    "stand in. Cut some parts, and run `edgeopt train --from-history` again."
                )


def _unused_curve(recipe: Recipe, machines: Sequence[Machine]) -> Iterator[str]:
    curved = [machine.name for machine in machines if machine.spindle_curve]
    if curved and POWER not in recipe.model.outputs:
        yield f"has a model with no {POWER}, so the spindle_curve of {curved[0]} cannot limit it."


def _unbounded_chip(recipe: Recipe, machines: Sequence[Machine]) -> Iterator[str]:
    in_auto = [machine.name for machine in machines if machine.applies]
    is_bounded = any(
        recipe.limits[name][1] < math.inf for name in recipe.limits.keys() & _CHIP_LIMITS
    )
    watches_load = recipe.adaptive is not None and recipe.adaptive.overload_above is not None
    # Without a value of its own for a depth that it needs, a recipe holds until it is told one.
    is_told_depth = any(
        name in recipe.required and name not in recipe.given for name in ("ap_mm", "ae_mm")
    )
    if recipe.is_mill and in_auto and not (is_bounded or watches_load or is_told_depth):
        yield (
            f'mills in mode "auto" on {in_auto[0]} with a fixed ap and ae, no load signal and no '
            "limit on the chip, so a cut deeper than the recipe's gets the same raised feed. "
            "Add limits.chip_percent.max = 120, or set adaptive.overload_above."
        )


def _model_faults(recipe: Recipe, model: Model, machines: Sequence[Machine]) -> Iterator[str]:
    """Outputs that the advice rests on, and that cannot guide it."""
    if recipe.is_tool:
        return
    air_limits = recipe.adaptive.air_limits if recipe.adaptive else {}
    uses = dict.fromkeys(recipe.objective.names, "the objective")
    uses |= {name: f"adaptive.air_limits.{name}" for name in air_limits}
    uses |= {name: f"limits.{name}" for name in recipe.limits}
    rows = _sample(recipe, machines)
    try:
        results = model.predict(rows.reshape(_CUTS * _SETTINGS, -1))
        alone = model.predict(rows[-1, -1:])[0]
    except ModelError as error:
        yield f"has a model that fails within its ranges, so its machines will hold: {error}"
        return
    for name, (mean, _, _) in model.facts.columns.items():
        values = results[:, mean].reshape(_CUTS, _SETTINGS)
        if name in uses and (fault := _fault_of(values, alone[mean])):
            remedy = "the table that it was trained on"
            if not model.facts.has_bounds:
                remedy = "the export, the order of inputs and outputs, and normalize"
            yield (
                f"has a model whose {name} {fault}, so {uses[name]} cannot guide the advice. "
                f"Check {remedy}."
            )


def _sample(recipe: Recipe, machines: Sequence[Machine]) -> Floats:
    """Inputs [cut, setting, input]. Within a cut, only what follows from n and f changes."""
    filled = replace(recipe, given={**_STAND_INS, **recipe.given})
    distinct = {(machine.n_rpm, machine.f_mm_min): machine for machine in machines}
    ranges = np.array([probe_ranges(machine, filled) for machine in distinct.values()])
    lows, highs = ranges[..., 0].min(axis=0), ranges[..., 1].max(axis=0)
    rows = np.random.default_rng(0).uniform(lows, highs, (_CUTS, _SETTINGS, len(lows)))
    for column, name in enumerate(recipe.model.inputs):
        if name not in DERIVED:
            rows[:, :, column] = rows[:, :1, column]
        if name in recipe.model.categories:
            rows[:, :, column] = rows[:, :, column].round()
    return rows


def _fault_of(values: Floats, last_alone: float) -> str | None:
    """`values` are [cut, setting]. `last_alone` is the last of them, from a batch of its own."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return "is never a finite number"
    size = np.abs(finite).max()
    rounding = 1e-6 * size + 1e-12
    if np.ptp(finite) <= rounding:
        return f"is always {finite[0] + 0.0:.4g}"
    if np.isfinite(last_alone) and abs(values[-1, -1] - last_alone) > 0.01 * size:
        return "changes with the other rows of a batch, as in training mode"
    spreads = [np.ptp(sound) for cut in values if len(sound := cut[np.isfinite(cut)])]
    return "does not change with speed or feed" if max(spreads) <= rounding else None
