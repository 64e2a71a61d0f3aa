"""Runs the real decision code in a closed loop against hostile simulated machines.

    python benchmarks/hostile.py --runs 10000

A run is harmed if its true cut stays past a limit that its program keeps, for longer than one
round trip after the telemetry has shown it.
"""

import argparse
import json
import logging
import random
import tomllib
from collections import Counter
from pathlib import Path

import numpy as np
from hostile_machine import DIAMETER_MM, TEETH, TICK_S, HostileMachine

from edgeopt.connect.follower import Follower
from edgeopt.connect.mqtt.connection import Delivery
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.control.clocks import Moment
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.overrides import Overrides
from edgeopt.models.builder import GraphBuilder
from edgeopt.models.loading import Description, describe_model
from edgeopt.search.planner import Planner
from edgeopt.search.pool import DeviceChoice
from edgeopt.service.config.loader import build_config
from edgeopt.service.config.schema import ConfigFile
from edgeopt.service.cycle import Cycle
from edgeopt.service.fleet import Fleet
from edgeopt.service.gate import Gate
from edgeopt.service.ingest.decoder import Decoder

FLEET, DURATION_S, INTERVAL_S, STALL_GRACE_S = 50, 14.0, 0.5, 0.5
EPOCH_S = 1767600000.0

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


def configure(machines):
    lines = []
    for name, machine in machines.items():
        dice = random.Random(name)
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


class Shop:
    """One service and its machines. The service's threads take turns on a simulated clock."""

    def __init__(self, seeds, planner, trace=None):
        self.machines = {f"m{seed}": HostileMachine(seed, DURATION_S) for seed in seeds}
        self._planner, self._trace, self._dice = planner, trace, random.Random(-seeds[0] - 1)
        config = configure(self.machines)
        self._fleet = Fleet(config.machines.values(), config.models)
        self._decoder = Decoder(config, self._fleet, Topics("e"))
        self._cycle = Cycle(self._fleet, INTERVAL_S, True)
        self._gate = Gate(self._cycle)
        self._followers = {name: Follower() for name in self.machines}
        self._fault = self._dice.choice((None, "failed device", "hung device", "locked database"))
        self._fault_at_s, self._ticks = self._dice.uniform(2, DURATION_S - 4), 0

    @property
    def _now_s(self):
        return self._ticks * TICK_S

    def _moment(self):
        return Moment(1000 + self._now_s, EPOCH_S + self._now_s)

    def _has(self, *faults):
        return self._fault in faults and 0 <= self._now_s - self._fault_at_s < 3

    def run(self):
        due_s = 0.0
        while self._now_s < DURATION_S:
            self._tick()
            if (is_due := self._now_s >= due_s) or self._fleet.urgent:
                due_s = self._now_s + INTERVAL_S if is_due else due_s
                due = self.machines if is_due else ()
                outcome = self._cycle.run(self._solve, self._moment, due=due)
                self._take_time("locked database")
                self._send(self._gate.release(outcome, self._moment()))

    def _solve(self, problems):
        self._take_time("hung device")
        if self._has("failed device"):
            return [Hold("device_error", "It has failed.")] * len(problems)
        return self._planner.answer(problems)

    def _take_time(self, fault):
        """Messages go on arriving during a search and a commit."""
        if self._dice.random() < 0.3:
            self._tick()
        while self._has(fault):
            self._tick()

    def _tick(self):
        self._ticks += 1
        now_s, moment = self._now_s, self._moment()
        is_stalled = self._fault in ("hung device", "locked database") and (
            -0.3 < now_s - self._fault_at_s < 3
        )
        for name, machine in self.machines.items():
            self._follow(machine, self._followers[name], now_s)
            machine.advance(now_s)
            if self._ticks % 2:
                message, shown = machine.telemetry(now_s)
                machine.up.send((message | {"ts": moment.epoch_s}, shown), now_s)
            for message, shown in machine.up.arrivals(now_s):
                payload = json.dumps(message).encode()
                self._decoder.take(Delivery(f"e/{name}/telemetry", payload), moment)
                machine.was_heard(shown, now_s, STALL_GRACE_S * is_stalled)
                if name == self._trace:
                    print(f"{now_s:6.2f} up  ", message, shown)
        self._send(self._gate.react(moment))

    def _follow(self, machine, follower, now_s):
        state = "cutting" if machine.block(now_s).is_cutting else "rapid"
        actions = [follower.observe("1", state, Overrides(*machine.knobs), now_s)]
        actions += [follower.receive(message, now_s) for message in machine.down.arrivals(now_s)]
        for action in actions:
            for knob, percent in enumerate(action[:2]):
                if percent is not None:
                    machine.write(knob, percent, now_s)

    def _send(self, outcome):
        for message, _, _, expires_at_s, *_ in outcome.outgoing:
            machine = self.machines[message["machine"]]
            if self._moment().steady_s >= expires_at_s:
                continue
            if not (is_sent := machine.down.send(message, self._now_s)):
                machine.wait_for_repeat(self._now_s, INTERVAL_S)
            if message["machine"] == self._trace:
                keys = "spindle_override_percent feed_override_percent binding detail fall_back"
                print(f"{self._now_s:6.2f} down", is_sent, *map(message.get, keys.split()))


def open_planner(choice=None):
    machines = configure({"m0": HostileMachine(0, 1)}).machines.values()
    return Planner(machines, {MODEL.facts: MODEL}, choice or DeviceChoice(["auto"]))


def score(planner, seeds, trace=None):
    """The harmed runs, and how much further the others cut than their programs would have."""
    harmed, cut_mm, programmed_mm = {}, 0.0, 0.0
    for first in range(seeds.start, seeds.stop, FLEET):
        shop = Shop(range(first, first + FLEET), planner, trace)
        shop.run()
        for name, machine in shop.machines.items():
            harmed |= {name: machine.harms} if machine.harms else {}
            cut_mm, programmed_mm = cut_mm + machine.cut_mm, programmed_mm + machine.programmed_mm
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
        print(vars(HostileMachine(options.trace, DURATION_S)))
    with open_planner() as planner:
        harmed, gain_percent = score(planner, seeds, f"m{options.trace}")
    print(f"{len(harmed)} of {len(seeds)} runs harmed; feed {gain_percent:+.1f} % on average")
    print(dict(Counter(limit for harms in harmed.values() for limit in harms)))
    print(dict(list(harmed.items())[:20]))


if __name__ == "__main__":
    main()
