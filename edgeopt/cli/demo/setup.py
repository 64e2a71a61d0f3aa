"""What a process engineer would prepare: an experiment, a model and a configuration."""

import json
from collections.abc import Callable
from pathlib import Path

from edgeopt.files import replacing, write_whole
from edgeopt.importers.tables.columns import Column
from edgeopt.models.saving import save_model
from edgeopt.models.training.table import read_tables
from edgeopt.models.training.train import train
from edgeopt.resources import resource_folder
from edgeopt.sim.experiment import write_experiment
from edgeopt.sim.mill import IDLE_KW
from edgeopt.sim.physics import (
    BAR_DIAMETER_MM,
    MILL_DIAMETER_MM,
    MILL_TEETH,
    NOISE,
    PLANTS,
    WORN_OUT_MM,
)
from edgeopt.sim.pocket import FORCE_LIMIT_N, PROGRAM

_RATES = {"machine_rate_per_h": 90, "edge_price": 4, "idle_power_kw": 2.5}
_CONFIG = """\
# Written by `edgeopt demo`, for its simulated machines.
[mqtt]
port = {port}
version = "3.1.1"

[store]
path = "demo.db"
{web}
[optimizer]
interval_s = 0.25

[recipes.end-mill]
process = "milling"
model = "demo-mill1.onnx"
diameter_mm = {mill_diameter_mm}
teeth = {mill_teeth}
{mill1}

[recipes.roughing-insert]
process = "turning"
model = "demo-lathe1.onnx"
diameter_mm = {bar_diameter_mm}
{lathe1}

[machines.mill1]
n_rpm = [2000, 8000]
f_mm_min = [200, 2000]
avoid_rpm = [[4450, 4750]]
mode = "auto"
tools = {{ "1" = "end-mill" }}

[machines.lathe1]
n_rpm = [500, 2000]
f_mm_min = [50, 500]
mode = "auto"
tools = {{ "1" = "roughing-insert" }}
"""
POCKET_MILL = "mill2"
_POCKET = """
[tools.em10]
type = "flat"
diameter_mm = 10
teeth = 3
flute_length_mm = 22
stickout_mm = 30
substrate = "carbide"
runout_mm = 0  # the simulated cutter runs true
limits.peak_force_n.max = {force_limit_n}
limits.fz_mm.max = 0.12

[tools.drill68]
type = "drill"
diameter_mm = 6.8

[machines.{name}]
n_rpm = [100, 12000]
f_mm_min = [10, 10000]
feed_override_percent = [50, 200]
spindle = "controlled"
idle_power_kw = {idle_kw}
material = "6061"
mode = "auto"
programs = {programs}
tools = {{ "1" = "em10", "2" = "drill68" }}
"""


def pocket_program() -> Path:
    return resource_folder("examples") / "programs" / PROGRAM


def train_models(folder: Path, say: Callable[[str], None]) -> None:
    for name, plant in PLANTS.items():
        table_path = folder / f"demo-{name}.csv"
        with replacing(table_path) as draft:
            write_experiment(plant, draft, seed=1)
        inputs = [Column.parse(column) for column in plant.experiment_ranges]
        table = read_tables([table_path], inputs, [Column.parse(column) for column in NOISE])
        say(f"{name}: training on {len(table.inputs)} simulated {plant.process} cuts")
        trained = train(table)
        save_model(trained.proto, table_path.with_suffix(".onnx"))
        errors = [
            f"{output} {score.mape_percent:.1f} %" for output, score in trained.scores.items()
        ]
        say(f"{name}: error on held-out cuts: {', '.join(errors)}")


def write_config(
    folder: Path, port: int, listen: str | None = None, *, pocket: bool = False
) -> Path:
    goals = {
        name: "\n".join(
            [
                f"tool_change_min = {plant.tool_change_min}",
                *(f"{key} = {rate}" for key, rate in _RATES.items()),
                f"wear_limit_mm = {WORN_OUT_MM}",
                *(f"limits.{output}.max = {most}" for output, most in plant.limits.items()),
            ]
        )
        for name, plant in PLANTS.items()
    }
    text = _CONFIG.format(
        port=port,
        web=f"\n[web]\nlisten = {json.dumps(listen)}\n" if listen else "",
        mill_diameter_mm=MILL_DIAMETER_MM,
        mill_teeth=MILL_TEETH,
        bar_diameter_mm=BAR_DIAMETER_MM,
        **goals,
    )
    if pocket:
        programs = json.dumps(str(pocket_program().parent), ensure_ascii=False)
        text += _POCKET.format(
            name=POCKET_MILL, force_limit_n=FORCE_LIMIT_N, idle_kw=IDLE_KW, programs=programs
        )
    path = folder / "demo.toml"
    write_whole(path, text)
    return path
