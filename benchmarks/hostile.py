"""Runs the real decision code in a closed loop against hostile simulated machines.

    python benchmarks/hostile.py --runs 10000

A run is harmed if its true cut stays past a limit that its program keeps, for longer than one
round trip after the telemetry has shown it.
"""

import argparse
import logging
import random
import tomllib
from collections import Counter
from pathlib import Path

import numpy as np
from closed_loop import TICK_S, FaultyShop, JudgedCell
from hostile_machine import DIAMETER_MM, TEETH, HostileMachine

from edgeopt.models.builder import GraphBuilder
from edgeopt.models.loading import Description, describe_model
from edgeopt.search.planner import Planner
from edgeopt.search.pool import DeviceChoice
from edgeopt.service.config.loader import build_config
from edgeopt.service.config.schema import ConfigFile

FLEET, DURATION_S, INTERVAL_S, STALL_S = 50, 14.0, 0.5, 3.0

_INPUTS, _OUTPUTS = ("vc_m_min", "fz_mm", "ap_mm"), ("force_n", "power_kw", "tool_life_min")
_RANGES = {"vc_m_min": (70, 260), "fz_mm": (0.015, 0.14), "ap_mm": (0.4, 5.5)}


def handbook_model():
    exponents = np.array([[0, 1, -3], [0.8, 0.8, -0.8], [1, 1, 0]])
    force = 170 / 0.055**0.8
    factors = np.array([force, force / 60_000, 30 * 150.0**3 * 0.055**0.8])
    graph = GraphBuilder(3)
    logs = graph.apply("Gemm", graph.apply("Log", graph.input), exponents, np.log(factors))
    net = graph.finish({"y": graph.apply("Exp", logs)}, 3)
    return describe_model(net, Description(_INPUTS, _OUTPUTS, _RANGES))


MODEL = handbook_model()


def configure(cells):
    lines = []
    for name, cell in cells.items():
        dice, machine = random.Random(name), cell.mill
        lines += [
            f"[recipes.{name}]\nprocess = 'milling'\nmodel = 'handbook.onnx'\nteeth = {TEETH}",
            f"diameter_mm = {DIAMETER_MM}\ntool_change_min = {dice.choice((0, 2, 15))}",
            *(
                f"limits.{key}.{'min' if key == 'tool_life_min' else 'max'} = {limit}"
                for key, limit in machine.limits.items()
                if key != "f_mm_min"
            ),
            f"[machines.{name}]\nmode = 'auto'\ntools = {{ 1 = '{name}' }}\nn_rpm = [1000, 8000]",
            f"f_mm_min = [50, {machine.limits['f_mm_min']}]",
            f"max_step_percent = {dice.choice((10, 10, 30))}",
            f"override_step_percent = {dice.choice((0.01, 1))}",
        ]
    file = ConfigFile.model_validate(tomllib.loads("\n".join(lines)))
    return build_config(Path("hostile.toml"), file, lambda *_: MODEL)


class HostileCell(JudgedCell):
    def __init__(self, seed):
        dice = random.Random(seed)
        super().__init__(HostileMachine(dice, DURATION_S))
        self.spoil_wires(dice)
        self.mill.draw_limits()
        self.harms = {}

    def step(self, now_s):
        """The overrides land before the tick's cut."""
        self.mill.go_to(now_s)
        self.follow(now_s)
        self.harms |= dict.fromkeys(self.overdue(self.mill.cut(TICK_S), now_s), now_s)

    def report(self, now_s):
        self.send(self.message(now_s), now_s, self.mill.hidden_limits)


def open_planner(choice=None):
    machines = configure({"m0": HostileCell(0)}).machines.values()
    return Planner(machines, {MODEL.facts: MODEL}, choice or DeviceChoice(["auto"]))


def score(planner, seeds, trace=None):
    """The harmed runs, and how much further the others cut than their programs would have."""
    harmed, cut_mm, programmed_mm = {}, 0.0, 0.0
    for first in range(seeds.start, seeds.stop, FLEET):
        cells = {f"m{seed}": HostileCell(seed) for seed in range(first, first + FLEET)}
        shop = FaultyShop(configure(cells), cells, planner, trace, interval_s=INTERVAL_S)
        shop.draw_fault(first, DURATION_S - 4, STALL_S)
        shop.run(DURATION_S)
        for name, cell in cells.items():
            harmed |= {name: cell.harms} if cell.harms else {}
            cut_mm, programmed_mm = (
                cut_mm + cell.mill.cut_mm,
                programmed_mm + cell.mill.programmed_mm,
            )
    return harmed, 100 * (cut_mm / programmed_mm - 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--trace", type=int, metavar="SEED", help="print one run's messages")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    seeds = range(options.first, options.first + options.runs)
    if options.trace is not None:
        seeds = range(first := options.trace // FLEET * FLEET, first + FLEET)
        print(vars(HostileCell(options.trace).mill))
    with open_planner() as planner:
        harmed, gain_percent = score(planner, seeds, f"m{options.trace}")
    print(f"{len(harmed)} of {len(seeds)} runs harmed; feed {gain_percent:+.1f} % on average")
    print(dict(Counter(limit for harms in harmed.values() for limit in harms)))
    print(dict(list(harmed.items())[:20]))


if __name__ == "__main__":
    main()
