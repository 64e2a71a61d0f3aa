"""The host's time for one cycle in which every machine's cut has changed.

    python benchmarks/cycle.py

The machines are lathes with the demo's trained model, so limits, wear, bias and savings are all at
work. The time runs from their states to messages and rows, and leaves out the kernel's own.
"""

import argparse
import json
import logging
import random
import statistics
import tempfile
import time
import tomllib
from pathlib import Path

from edgeopt.cli.demo.setup import train_models
from edgeopt.connect.mqtt.connection import Delivery
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.control.clocks import Moment
from edgeopt.search.planner import Planner
from edgeopt.service.config.loader import build_config
from edgeopt.service.config.schema import ConfigFile
from edgeopt.service.cycle import Cycle
from edgeopt.service.fleet import Fleet
from edgeopt.service.ingest.decoder import Decoder
from edgeopt.service.tuning import tune_process
from edgeopt.sim.physics import Cut, turning

_ROUNDS, _WARM_UP = 9, 2
_RECIPE = """
[optimizer]
device = "{device}"
[recipes.rough]
process = "turning"
model = "demo-lathe1.onnx"
diameter_mm = 60
tool_change_min = 2
limits = {{ power_kw.max = 6.0, force_n.max = 1600, ra_um.max = 2.6 }}
"""
_MACHINE = '[machines.m{}]\nn_rpm = [500, 2000]\nf_mm_min = [50, 500]\ntools = {{ 1 = "rough" }}\n'


def telemetry(dice):
    ap_mm = round(dice.uniform(0.8, 2.2), 2)
    power_kw = turning(Cut(1000, 170, ap_mm, 0, 0.1))["power_kw"] * dice.uniform(0.98, 1.02)
    knobs = {"spindle_override_percent": 100, "feed_override_percent": 100}
    cut = {"ap_mm": ap_mm, "wear_mm": 0.1, "power_kw": power_kw}
    return json.dumps({"tool": "1", "n_rpm": 1000, "f_mm_rev": 0.17, **knobs, **cut}).encode()


def measure(folder, count, device):
    """The medians of the host's and the kernel's time, in ms."""
    text = _RECIPE.format(device=device) + "".join(map(_MACHINE.format, range(count)))
    config = build_config(folder / "c.toml", ConfigFile.model_validate(tomllib.loads(text)))
    fleet, dice = Fleet(config.machines.values(), config.models), random.Random(0)
    decoder, cycle, times = Decoder(config, fleet, Topics("e")), Cycle(fleet, 1, True), []
    with Planner(config.machines.values(), config.models, config.device_choice) as planner:
        tune_process()
        for second in range(_ROUNDS):
            now = Moment(1000.0 + second, 1767600000.0 + second)
            for name in config.machines:
                decoder.take(Delivery(f"e/{name}/telemetry", telemetry(dice)), now)
            started_s, before_s = time.perf_counter(), planner.pool.kernel_s
            outcome = cycle.run(planner.answer, lambda now=now: now, everyone=True)
            kernel_s = planner.pool.kernel_s - before_s
            times.append((time.perf_counter() - started_s - kernel_s, kernel_s))
            assert [said.message["status"] for said in outcome.outgoing] == ["recommend"] * count
    return [1e3 * statistics.median(column) for column in zip(*times[_WARM_UP:], strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, nargs="+", default=[1, 20, 1000, 10_000])
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        train_models(Path(folder), lambda _: None)
        for count in options.machines:
            host_ms, kernel_ms = measure(Path(folder), count, options.device)
            print(f"{count} machines: host {host_ms:.1f} ms, kernel {kernel_ms:.1f} ms", flush=True)


if __name__ == "__main__":
    main()
