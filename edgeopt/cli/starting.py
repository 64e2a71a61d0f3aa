"""`init` and `design`."""

import math
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from edgeopt.cli.common import ConfigOption, parse_pairs
from edgeopt.errors import InputError, suggest
from edgeopt.files import replacing
from edgeopt.resources import DEFAULT_CONFIG
from edgeopt.service.config.outputs import check_output


def init(
    config: ConfigOption = DEFAULT_CONFIG,
    process: Literal["turning", "milling"] = "turning",
    material: Annotated[str, typer.Option(help="Any of `edgeopt materials`.")] = "steel",
    diameter_mm: Annotated[
        float | None, typer.Option(min=1, max=2000, help="Default: a bar of 50, a cutter of 12.")
    ] = None,
    teeth: Annotated[int, typer.Option(min=1, max=100)] = 4,
    nose_radius_mm: Annotated[float, typer.Option(min=0.05, max=50)] = 0.8,
    power_kw: Annotated[float, typer.Option(min=0.01, max=1000, help="The limit.")] = 5,
) -> None:
    """Write a configuration and a starter model from handbook values."""
    from edgeopt.cutting.materials import Materials
    from edgeopt.models.saving import save_model
    from edgeopt.models.starter.configuration import (
        machine_name,
        recipe_name,
        starter_configuration,
    )
    from edgeopt.models.starter.handbook import Setup, starter_model

    material = Materials({}).find(material).name
    diameter_mm = diameter_mm or (50 if process == "turning" else 12)
    setup = Setup(process, material, diameter_mm, teeth, nose_radius_mm)
    model = config.with_name(f"{recipe_name(setup)}-{process}.onnx")
    for path in (config, model):
        if path.exists():
            raise InputError(f"{path} exists already. Move it, or choose another place with -c.")
        check_output(path, is_model=path == model)
    config.parent.mkdir(parents=True, exist_ok=True)
    with replacing(config) as draft:  # both or neither, as either alone would stop a second try
        draft.write_text(starter_configuration(setup, model.name, power_kw), encoding="utf-8")
        save_model(starter_model(setup), model)
    option = f"-c {shlex.quote(str(config))}"
    print(
        f"Wrote {config} and {model}, with wide bounds. Correct the lines marked CHECK, then:\n"
        f"  edgeopt optimize {option} --machine {machine_name(setup)} --tool 1\n"
        f"  edgeopt design {option}"
    )


def design(
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="NAME=LOW:HIGH", help="What to vary.")
    ] = None,
    outputs: Annotated[list[str] | None, typer.Option("--output", help="What to measure.")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    recipe: Annotated[str | None, typer.Option(help="Without --input: take its model's.")] = None,
    sheet: Annotated[Path, typer.Option("-o", "--sheet")] = Path("experiment.csv"),
    seed: int = 1,
) -> None:
    """Write an experiment sheet to fill in."""
    from edgeopt.models.starter.design import write_sheet
    from edgeopt.service.config.loader import load_config

    check_output(sheet, config)
    trained = Path("model.onnx")
    ranges = {name: _range(name, text) for name, text in parse_pairs(inputs, "--input").items()}
    if not ranges:
        recipes = (loaded := load_config(config)).recipes
        if not recipes:
            raise InputError(f"{config} has no recipe. Say what to vary: --input NAME=LOW:HIGH.")
        if recipe is None and len(recipes) == 1:
            [recipe] = recipes
        if recipe is None or recipe not in recipes:
            raise InputError(f"Choose a --recipe of {config}. {suggest(recipe or '', recipes)}")
        model, trained = recipes[recipe].model, config.parent / loaded.file.recipes[recipe].model
        ranges = {name: span for name, span in model.ranges.items() if name not in model.categories}
        outputs = outputs or list(model.outputs)
    if not (ranges and outputs):
        raise InputError("Give at least one --input NAME=LOW:HIGH and one --output NAME.")
    runs = write_sheet(sheet, ranges, outputs, seed)
    columns = [*(f"--input {name}" for name in ranges), *(f"--output {name}" for name in outputs)]
    print(
        f"Wrote {runs} runs to {sheet}. Strike out any that the machine or the tool cannot take.\n"
        f"Cut them in this order, fill in the results, then:\n"
        f"  edgeopt train {shlex.quote(str(sheet))} {' '.join(columns)} "
        f"-o {shlex.quote(str(trained))}"
    )


def _range(name: str, text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise InputError(f"--input {name}={text} should be {name}=LOW:HIGH, with LOW below HIGH.")
    return low, high
