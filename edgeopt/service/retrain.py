"""Trains on the first table plus the history, and judges the result against the model in use."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeopt.errors import InputError
from edgeopt.history.observations import read_history
from edgeopt.models.loading import Description, describe_model, load_model
from edgeopt.models.metadata import KEY, parse_metadata
from edgeopt.models.runtime import Model
from edgeopt.models.training.corrected import SOURCE, train_from_mechanics
from edgeopt.models.training.prior import Prior
from edgeopt.models.training.table import Table
from edgeopt.models.training.train import Trained, train
from edgeopt.service.config.loader import Config

_BETTER, _NO_WORSE = 0.95, 1.1  # the new error over the old: on average, and for every output


class Validation(NamedTuple):
    """Errors in percent, by output, on the newest observations, which neither model has seen."""

    table: Table
    trained: Trained
    old_errors: dict[str, float]
    new_errors: dict[str, float]

    @property
    def is_better(self) -> bool:
        ratios = [new / max(self.old_errors[name], 1e-9) for name, new in self.new_errors.items()]
        return bool(np.mean(ratios) < _BETTER and max(ratios) < _NO_WORSE)


def retrain(
    config: Config,
    path: Path,
    first: Table,
    progress: Callable[[float], None],
    prior: Prior | None = None,
) -> Validation:
    recipes = [
        name
        for name, section in config.file.recipes.items()
        if config.resolve(section.model).resolve() == path.resolve()
    ]
    if not recipes:
        raise InputError(
            f"No recipe in {config.path} has {path} as its model, so it has no history."
        )
    old = load_model(path)
    _require_same_start(path, old, prior)
    ours = first.input_names, first.output_names, first.categories
    if ours != (old.facts.inputs, old.facts.outputs, old.facts.categories):
        raise InputError(
            f"{path} has inputs {', '.join(old.facts.inputs)} and outputs "
            f"{', '.join(old.facts.outputs)}. Give the same, in order, from its first table."
        )
    older, newest = read_history(config.store, recipes, _reach(first, old) if prior else first)
    if not len(older.inputs) or not len(newest.inputs):
        raise InputError(
            f"The history has too few measured results for {', '.join(recipes)}. They come from "
            "telemetry fields and measurement messages that are named like the model's outputs."
        )
    table = replace(
        first,
        inputs=np.vstack([first.inputs, older.inputs]),
        outputs=np.vstack([first.outputs, older.outputs]),
    )
    fit = partial(train_from_mechanics, prior) if prior else train
    trained = fit(table, progress, len(first.inputs))
    new = describe_model(trained.proto, Description())
    return Validation(table, trained, _errors(old, newest), _errors(new, newest))


def _require_same_start(path: Path, old: Model, prior: Prior | None) -> None:
    text = old.session.get_modelmeta().custom_metadata_map[KEY]
    was = next(
        (
            f"--tool {score['tool']} --material {score['material']}"
            for score in parse_metadata(text).scores.values()
            if score.get("source") == SOURCE
        ),
        None,
    )
    if was != (f"--tool {prior.tool.name} --material {prior.material}" if prior else None):
        raise InputError(f"{path} was trained with {was or 'no --tool'}. Repeat that command.")


def _reach(first: Table, old: Model) -> Table:
    """A table as wide as the model, which the mechanics carry far past the first cuts."""
    return replace(first, inputs=np.transpose([old.facts.ranges[n] for n in first.input_names]))


def _errors(model: Model, table: Table) -> dict[str, float]:
    means = model.predict(table.inputs)[:, : len(table.output_names)]
    misses, is_measured = np.abs(means / table.outputs - 1).T, ~np.isnan(table.outputs).T
    return {
        name: round(100 * float(column[rows].mean()), 3)  # a NaN from the model must stay in
        for name, column, rows in zip(table.output_names, misses, is_measured, strict=True)
        if rows.any()
    }
