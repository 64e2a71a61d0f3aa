"""The real decision code and fall-back rules, with simulated mills, on a simulated clock."""

import json
import math
from collections import Counter, deque
from pathlib import Path

from lookahead_parts import Part

from edgeopt.connect.follower import Follower
from edgeopt.connect.mqtt.connection import Delivery
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.control.clocks import Moment
from edgeopt.cutting.overrides import Overrides
from edgeopt.service.config.loader import load_config
from edgeopt.service.cycle import Cycle
from edgeopt.service.fleet import Fleet
from edgeopt.service.gate import Gate
from edgeopt.service.ingest.decoder import Decoder
from edgeopt.service.programs.tracks import read_track
from edgeopt.sim.mill import IDLE_KW, Mill
from edgeopt.stock import StockDevice

TICK_S, INTERVAL_S, EPOCH_S = 0.05, 1.0, 1767600000.0
FEED_PERCENT = 30, 200
POSITION = "x_mm", "y_mm", "z_mm"
UNSENT = {"load": ("program", "line", *POSITION), "given": ("program", "line", *POSITION)}


def section(
    name: str,
    part: Part,
    tool_keys: str,
    machine_keys: str,
    vc_m_min=2000,
    top_percent=FEED_PERCENT[1],
) -> str:
    """The handbook's limits on life and speed are put out of the way: the judge knows neither."""
    return f"""
[tools.{name}]
type = "flat"
diameter_mm = {part.mill.diameter_mm}
teeth = {part.mill.teeth}
helix_deg = {part.mill.helix_deg}
runout_mm = 0
limits.tool_life_min.min = 0.001
limits.vc_m_min.max = {vc_m_min}
limits.fz_mm.min = 0.001
{tool_keys}
[machines.{name}]
mode = "auto"
spindle = "controlled"
n_rpm = [100, 15000]
f_mm_min = [10, 15000]
feed_override_percent = [{FEED_PERCENT[0]}, {top_percent}]
idle_power_kw = {IDLE_KW}
material = "{part.material}"
tools = {{ 1 = "{name}" }}
{machine_keys}
"""


def configured(folder: Path, sections):
    (folder / "shop.toml").write_text("".join(sections))
    return load_config(folder / "shop.toml")


def tracks_of(config, parts_by_machine) -> dict:
    """By part."""
    machines = {part: name for name, part in parts_by_machine.items()}
    with StockDevice(config.file.optimizer.device[0]) as device:
        return {
            part: read_track(config, name, part.write(config.path.parent), device)
            for part, name in machines.items()
        }


class Wire:
    def __init__(self, delay_s: float) -> None:
        self._delay_s, self._queue = delay_s, deque()

    def send(self, item, now_s: float) -> bool:
        self._queue.append((now_s + self._delay_s - 1e-9, item))
        return True

    def arrivals(self, now_s: float):
        while self._queue and self._queue[0][0] <= now_s:
            yield self._queue.popleft()[1]


class Cell:
    """A mill and its link to the service. `results` has each part's time, forces and overrides."""

    def __init__(self, mill: Mill, parts: int = 1, unsent=(), one_way_s: float = 0.1) -> None:
        self.mill, self.track, self.results = mill, "There is no such file.", []
        self.up, self.down, self.follower = Wire(one_way_s), Wire(one_way_s), Follower()
        self.said, self._parts, self._unsent, self._feeds = Counter(), parts, unsent, []

    @property
    def is_done(self) -> bool:
        return self.mill.parts >= self._parts

    def follow(self, now_s: float) -> None:
        mill, follower = self.mill, self.follower
        knobs = Overrides(mill.spindle_percent, mill.feed_percent)
        actions = [follower.observe(str(mill.path.tool[mill.step]), mill.state, knobs, now_s)]
        actions += [follower.receive(message, now_s) for message in self.down.arrivals(now_s)]
        for action in actions:
            self.turn(*action[:2], now_s)

    def turn(self, spindle_percent, feed_percent, now_s: float) -> None:
        self.mill.spindle_percent = spindle_percent or self.mill.spindle_percent
        self.mill.feed_percent = feed_percent or self.mill.feed_percent

    def advance(self, now_s: float) -> slice:
        mill, parts = self.mill, self.mill.parts
        steps = mill.advance(TICK_S)
        self._feeds.append(mill.feed_percent)
        if mill.parts > parts:
            self.results.append((mill.seconds.copy(), mill.peak_force_n(), self._feeds))
            self._feeds = []
        return steps

    def message(self, now_s: float) -> dict:
        message = {k: v for k, v in self.mill.telemetry().items() if k not in self._unsent}
        return message | {"ts": EPOCH_S + now_s}

    def report(self, now_s: float) -> None:
        self.up.send(self.message(now_s), now_s)

    def heard(self, message, now_s: float) -> None:
        """The service has this telemetry."""

    def tell(self, message, now_s: float) -> bool:
        engagement = message["engagement"] or {"source": "given"}
        self.said[message["reason"] or engagement["source"]] += 1
        return self.down.send(message, now_s)


class Shop:
    """The service's threads take turns. `trace` names a machine whose messages are printed."""

    def __init__(self, config, cells: dict[str, Cell], planner, trace=None, plans=None) -> None:
        self.cells, self._planner, self._trace, self._ticks = dict(cells), planner, trace, 0
        self.fleet = Fleet([config.machines[name] for name in cells], config.models)
        self._decoder = Decoder(config, self.fleet, Topics("e"))
        self._gate = Gate(Cycle(self.fleet, INTERVAL_S, True, plans=plans))

    @property
    def now_s(self) -> float:
        return self._ticks * TICK_S

    def run(self, until_s: float = math.inf) -> None:
        due_s = self.now_s
        while self.cells and self.now_s < until_s:
            self.tick()
            if (is_due := self.now_s >= due_s) or self.fleet.urgent:
                due_s, due = (self.now_s + INTERVAL_S, [*self.cells]) if is_due else (due_s, ())
                outcome = self._gate.cycle.run(self.solve, self._moment, due=due)
                self.commit()
                self._send(self._gate.release(outcome, self._moment()))

    def solve(self, problems):
        return self._planner.answer(problems)

    def commit(self) -> None:
        """Where the service waits for its disk."""

    def tick(self) -> None:
        self._ticks += 1
        now_s, moment = self.now_s, self._moment()
        for name, cell in self.cells.items():
            cell.advance(now_s)
            cell.follow(now_s)
            if self._ticks % 2:
                cell.report(now_s)
            for message in cell.up.arrivals(now_s):
                self._decoder.take(
                    Delivery(f"e/{name}/telemetry", json.dumps(message).encode()), moment
                )
                self.fleet.states[name].lookahead.offer(cell.mill.program, cell.track)
                cell.heard(message, now_s)
                if name == self._trace:
                    keys = "state line x_mm y_mm f_mm_min feed_override_percent power_kw"
                    print(f"{now_s:6.2f} up  ", *map(message.get, keys.split()))
        self.cells = {name: cell for name, cell in self.cells.items() if not cell.is_done}
        self._send(self._gate.react(moment))

    def _moment(self) -> Moment:
        return Moment(1000 + self.now_s, EPOCH_S + self.now_s)

    def _send(self, outcome) -> None:
        for said in outcome.outgoing:
            name = said.message["machine"]
            if name in self.cells and self._moment().steady_s < said.expires_at_s:
                self.cells[name].tell(said.message, self.now_s)
            if name == self._trace:
                keys = "spindle_override_percent feed_override_percent engagement binding detail"
                print(f"{self.now_s:6.2f} down", *map(said.message.get, keys.split()))
