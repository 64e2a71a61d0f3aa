"""`train`, `rollback` and `predict`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeopt.cli.common import (
    ConfigOption,
    DecimalOption,
    EncodingOption,
    JsonOption,
    SetOption,
    parse_pairs,
    parse_values,
    print_json,
    print_table,
    say,
)
from edgeopt.errors import InputError, suggest
from edgeopt.resources import DEFAULT_CONFIG
from edgeopt.service.config.outputs import check_output, check_picture_ending, is_same_file

if TYPE_CHECKING:
    from edgeopt.cli.tool_training import ToolTraining
    from edgeopt.models.training.table import Table
    from edgeopt.models.training.train import Trained


def _columns(flag: str, what: str) -> Any:
    return typer.Option(flag, metavar="NAME=COLUMN", help=f"{what} Also NAME=ONE|OTHER:UNIT.")


def train(
    tables: Annotated[list[Path] | None, typer.Argument(help="CSV files or workbooks.")] = None,
    inputs: Annotated[list[str] | None, _columns("--input", "A model input.")] = None,
    outputs: Annotated[
        list[str] | None, _columns("--output", "A result to predict. NAME=R1+R2 takes replicates.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option("-o", "--model", help="The ONNX file to write.")
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Use only such rows.")
    ] = None,
    decimal: DecimalOption = None,
    encoding: EncodingOption = None,
    plot: Annotated[
        Path | None, typer.Option(help="Default: beside the model, as .fit.png.")
    ] = None,
    from_history: Annotated[
        bool,
        typer.Option(
            "--from-history",
            help="Add what -c's service measured, and keep the result only if it is better. "
            "With no table, each tool learns from the parts that it has cut.",
        ),
    ] = False,
    tool: Annotated[
        str | None, typer.Option(metavar="NAME", help="Start from this tool's mechanics.")
    ] = None,
    material: Annotated[
        str | None, typer.Option(metavar="NAME", help="What --tool cut. Default: its machine's.")
    ] = None,
    values: SetOption = None,
    ties: Annotated[
        list[str] | None,
        typer.Option("--tie", metavar="OUTPUT=OURS", help="It is proportional to one of --tool's."),
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Fit a model to experiment tables, and score it on held-out cutting conditions."""
    if from_history and not any((tables, inputs, outputs, model, where, plot, values, ties)):
        from edgeopt.cli.part_training import train_from_parts

        train_from_parts(config, tool, material, as_json)
        return
    if not (tables and inputs and outputs and model):
        needed = {"a table": tables, "--input": inputs, "--output": outputs, "-o": model}
        raise InputError(
            f"train also needs {', '.join(name for name, it in needed.items() if not it)}. "
            "To learn from the parts that were cut, give only --from-history."
        )

    from edgeopt.cli.tool_training import ToolTraining
    from edgeopt.importers.tables.columns import Column
    from edgeopt.models.saving import save_model
    from edgeopt.models.training import train as training
    from edgeopt.models.training.corrected import train_from_mechanics
    from edgeopt.models.training.plot import plot_fit
    from edgeopt.models.training.table import read_tables
    from edgeopt.service.config.loader import load_config
    from edgeopt.service.retrain import retrain

    if model.is_dir():
        raise InputError(f"-o {model} is a folder. Name the file to write, as in model.onnx.")
    plot = plot or model.with_suffix(".fit.png")
    plot = plot if plot.suffix else Path(f"{plot}.png")
    _check_outputs(model, plot, config, tables)
    if not tool and (material or values or ties):
        raise InputError("--material, --set and --tie are for the mechanics. Add --tool NAME.")
    mechanics = ToolTraining(config, tool, material, values, ties) if tool else None
    filters = [
        (Column.parse(name), value)
        for pair in where or ()
        for name, value in parse_pairs([pair], "--where").items()
    ]
    given, measured = list(map(Column.parse, inputs)), list(map(Column.parse, outputs))
    table = read_tables(tables, given, measured, filters, decimal, encoding)
    if mechanics:
        table = mechanics.prior.complete(table, mechanics.fixed)
    for note in table.notes:
        say(note)
    for reason, count in table.skipped.items():
        say(f"Skipped {count} rows: {reason}.")
    outcome: dict[str, Any] = {"model": str(model), "plot": str(plot), "written": True}
    with _progress_bar("Training") as progress:
        if from_history:
            prior = mechanics.prior if mechanics else None
            validation = retrain(load_config(config), model, table, progress, prior)
            table, trained = validation.table, validation.trained
            outcome["written"] = validation.is_better
            outcome["newest_history_mape_percent"] = {
                name: {"old": old, "new": validation.new_errors[name]}
                for name, old in validation.old_errors.items()
            }
        elif mechanics:
            trained = train_from_mechanics(mechanics.prior, table, progress)
        else:
            trained = training.train(table, progress)
        if mechanics:
            outcome |= mechanics.outcome(table, trained, model)
    if outcome["written"]:
        save_model(trained.proto, model)
        plot_fit(table, trained, plot)
    _report(table, trained, outcome, mechanics, as_json)


def _check_outputs(model: Path, plot: Path, config: Path, tables: list[Path]) -> None:
    from edgeopt.models.saving import previous_of

    check_output(model, config, tables, is_model=True)
    check_output(plot, config, tables)
    for path in (model, plot):
        if not path.parent.is_dir():
            raise InputError(f"{path}: there is no folder {path.parent}.")
    for path in (model, previous_of(model)):
        for other in (plot, *tables):
            if is_same_file(path, other):
                raise InputError(f"{path} would overwrite {other}. Choose another file.")
    check_picture_ending(plot)


@contextmanager
def _progress_bar(title: str) -> Iterator[Any]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=1)
        yield lambda share: bar.update(task, completed=share)


def _report(
    table: "Table",
    trained: "Trained",
    outcome: dict[str, Any],
    mechanics: "ToolTraining | None",
    as_json: bool,
) -> None:
    warnings = [
        f"{name} is predicted no better than by its mean (held-out R² {score.r2:.2f}). "
        "Its bounds still hold, but it cannot guide the optimiser."
        for name, score in trained.scores.items()
        if score.weak
    ]
    warnings += mechanics.warnings(table, trained) if mechanics else []
    for warning in warnings:
        say(f"Warning: {warning}")
    if as_json:
        counts = {"rows": len(table.inputs), "skipped": sum(table.skipped.values())}
        details = {"skipped_reasons": dict(table.skipped), "conditions": trained.conditions}
        stored = trained.metadata
        model = {"ranges": stored.ranges, "categories": stored.categories, "outputs": stored.scores}
        print_json(counts | details | model | {"warnings": warnings} | outcome)
        return
    print(f"{len(table.inputs)} rows, {trained.conditions} cutting conditions. With each held out:")
    if mechanics:
        mechanics.print_scores(trained, outcome)
    else:
        _print_scores(trained)
    for name, errors in outcome.get("newest_history_mape_percent", {}).items():
        print(
            "{}: error on the newest history was {old:.1f} %, and is {new:.1f} %.".format(
                name, **errors
            )
        )
    if outcome["written"]:
        print("Wrote {model} and {plot}.".format(**outcome))
    else:
        print("The new model is not clearly better, so {model} stays.".format(**outcome))
    if mechanics and "newest_history_mape_percent" not in outcome:
        mechanics.print_recipe(outcome)


def _print_scores(trained: "Trained") -> None:
    rows = [
        [n, f"{s.r2:.3f}", f"{s.mape_percent:.1f} %", f"{s.coverage:.0%}", " + ".join(s.structure)]
        for n, s in trained.scores.items()
    ]
    print_table(["output", "R²", "error", "bounds hold", "structure"], rows)


def rollback(path: Annotated[Path, typer.Argument(metavar="MODEL")]) -> None:
    """Put back the model that `train` last replaced. A running service follows."""
    from edgeopt.models.saving import previous_of, roll_back

    check_output(path, is_model=True)
    roll_back(path)
    print(f"Swapped {path} and {previous_of(path)}.")


def predict(
    path: Annotated[Path, typer.Argument(metavar="MODEL", help="A model from `train`.")],
    values: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Predict each output, with its bounds, at one point."""
    import numpy as np

    from edgeopt.cutting.quantities import DERIVED
    from edgeopt.models.loading import load_model

    model = load_model(path)
    facts, texts = model.facts, parse_values(values, model.facts.inputs)
    for name in texts.keys() - facts.inputs:
        raise InputError(f'{path} has no input "{name}". {suggest(name, facts.inputs)}')
    if missing := [name for name in facts.inputs if name not in texts]:
        raise InputError(f"{path} also needs {', '.join(f'--set {name}=…' for name in missing)}.")
    point = {name: facts.given_number(name, texts[name]) for name in facts.inputs}
    for name, value in point.items():
        low, high = facts.ranges[name]
        if name in facts.categories and value < 0:
            raise InputError(
                f'{name} "{texts[name]}" is unknown. {suggest(texts[name], facts.categories[name])}'
            )
        if name in DERIVED and value <= 0:
            raise InputError(f"{name} must be above 0.")
        if not low <= value <= high:
            say(f"Warning: {name} = {value:g} is outside the model's range, {low:g} to {high:g}.")
    forecast = facts.forecast(model.predict(np.array([list(point.values())]))[0].tolist())
    if forecast.extrapolation > 1:
        say("Warning: no experiment is near this point. The optimiser would not choose it.")
    if as_json:
        print_json({name: result._asdict() for name, result in forecast.outputs.items()})
    else:
        rows = [[name, *result] for name, result in forecast.outputs.items()]
        print_table(["output", "mean", "lower", "upper"], rows)
