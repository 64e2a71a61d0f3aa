"""The real decision code in a closed loop with a mill that cuts the part of `slots.py`."""

import json
import math
from collections import deque

from support.offline import EPOCH_S

from edgeopt.connect.follower import Follower
from edgeopt.connect.mqtt.connection import Delivery
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.control.clocks import Moment
from edgeopt.cutting.overrides import Overrides
from edgeopt.history.store.rows import Row
from edgeopt.service.cycle import Cycle
from edgeopt.service.fleet import Fleet
from edgeopt.service.gate import Gate
from edgeopt.service.ingest.decoder import Decoder

TICK_S, FEED = 0.05, 900
# Each feed move's line, its end, and its width of cut while it is over the block.
MOVES = [(7, 70, -3.6, 2.4), (8, 70, 25, 0), (9, -10, 25, 12), (10, -10, 83.6, 0)]
MOVES += [(11, 70, 83.6, 2.4), (12, 70, 55, 0), (13, -10, 55, 12)]


def peak_n(ae_mm, fz_mm):
    """3 mm deep in steel, by brute force."""
    return {0: 0, 2.4: 4116, 12: 5884}[ae_mm] * fz_mm**0.75


def power_kw(ae_mm, fz_mm, n_rpm):
    return {0: 0, 2.4: 1544, 12: 7051}[ae_mm] * fz_mm**0.75 * 0.006 * n_rpm / 9549


class SlotMill:
    """`edit` changes each telemetry message. `log` has line, ae, both overrides and peak force."""

    def __init__(self, config, planner, track=None, edit=dict, hardness=1.0, delay_s=0.1):
        self.fleet = Fleet([config.machines["vmc"]], config.models)
        self.state, self.track, self.edit = self.fleet.states["vmc"], track, edit
        self.decoder = Decoder(config, self.fleet, Topics("e"))
        self.gate, self.planner = Gate(Cycle(self.fleet, 1, True)), planner
        self.hardness, self.delay_s, self.n_rpm, self.is_heard = hardness, delay_s, 3000, True
        self.follower, self.knobs, self.ticks, self.load_kw = Follower(), [100.0, 100.0], 0, 0.0
        self.backlog_s = 0.0  # by which telemetry is later still
        self.locked_from_line = math.inf  # the feed override is switched off
        self.up, self.down, self.answers, self.log, self.rows = deque(), deque(), [], [], {}

    def cut_part(self, moves=MOVES, at=(-10, -3.6), each_tick=lambda line: None):
        """Returns the time that it took."""
        self.answers, self.log = [], []
        for state, line in [("idle", 1)] * 8 + [("rapid", 5)] * 12:
            self.tick(state, line, at, 0)
        started = self.ticks
        for line, *end, width_mm in moves:
            while (left_mm := math.dist(at, end)) > 1e-9:
                share = min(FEED * self.knobs[1] / 6000 * TICK_S / left_mm, 1)
                at = [a + (b - a) * share for a, b in zip(at, end, strict=True)]
                ahead_mm = at[0] if end[0] > 0 else 60 - at[0]
                is_in = (-4.8 if width_mm < 12 else -3) < ahead_mm < 60
                each_tick(line)
                # On the way out, the thickest chip is where the edge meets the tool's circle.
                chip_share = min(max(60 - ahead_mm, 0) / (4.8 if width_mm < 12 else 6), 1)
                # On the way in, a side cut's power grows with the width that the tool has reached.
                reached_mm = math.sqrt(max(36 - min(ahead_mm, 0) ** 2, 0)) - 3.6
                width_share = max(reached_mm, 0) / 2.4 if width_mm < 12 else 1
                self.tick("cutting", line, at, width_mm * is_in, chip_share, width_share)
        return (self.ticks - started) * TICK_S

    def tick(self, state, line, at, ae_mm, chip_share=1, width_share=1):
        self.ticks += 1
        now_s = self.ticks * TICK_S
        moment = Moment(1000 + now_s, EPOCH_S + now_s)
        actions = [self.follower.observe("1", state, Overrides(*self.knobs), now_s)]
        while self.down and self.down[0][0] <= now_s:
            actions.append(self.follower.receive(self.down.popleft()[1], now_s))
        for action in actions:
            self.knobs = [new or old for new, old in zip(action[:2], self.knobs, strict=True)]
        if line >= self.locked_from_line:
            self.knobs[1] = 100.0
        n_rpm, f_mm_min = self.n_rpm * self.knobs[0] / 100, FEED * self.knobs[1] / 100
        fz_mm = f_mm_min / n_rpm / 4 * chip_share
        true_kw = self.hardness * width_share * power_kw(ae_mm, fz_mm, n_rpm)
        self.load_kw += (true_kw - self.load_kw) * 0.5
        force_n = self.hardness * peak_n(ae_mm, fz_mm)
        self.log.append((line, ae_mm * (chip_share == 1), *self.knobs, force_n))
        if self.ticks % 2:
            message = {"tool": 1, "state": state, "program": "part.nc", "line": line}
            message |= {"x_mm": at[0], "y_mm": at[1], "z_mm": -3, "power_kw": self.load_kw}
            message |= {"n_rpm": n_rpm, "f_mm_min": f_mm_min * (state == "cutting")}
            message |= {"programmed_n_rpm": self.n_rpm, "programmed_f_mm_min": FEED}
            message |= {f"{k}_override_percent": v for k, v in zip(_KNOBS, self.knobs, strict=True)}
            self.up.append((now_s + self.delay_s + self.backlog_s, self.edit(message)))
        while self.up and self.up[0][0] <= now_s + 1e-9:
            payload = json.dumps(self.up.popleft()[1]).encode()
            self.decoder.take(Delivery("e/vmc/telemetry", payload), moment)
            self.state.lookahead.offer("part.nc", self.track or "There is no such file.")
        self._send(self.gate.react(moment), now_s)
        if (is_due := self.ticks % 20 == 0) or self.fleet.urgent:
            outcome = self.gate.cycle.run(self.planner.answer, lambda: moment, everyone=is_due)
            self.rows |= {c.table.name: c.values for c in outcome.changes if isinstance(c, Row)}
            self._send(self.gate.release(outcome, moment), now_s)

    def _send(self, outcome, now_s):
        for said in outcome.outgoing:
            self.answers.append(said.message | {"line": self.log[-1][0]})
            if self.is_heard:
                self.down.append((now_s + self.delay_s, said.message))

    def peak(self, lines=range(99)):
        return max(force for line, *_, force in self.log if line in lines)

    def feeds(self, line):
        return [feed for at, ae_mm, _, feed, _ in self.log if at == line and ae_mm]

    def sources(self):
        return {each["engagement"]["source"] for each in self.answers if each["engagement"]}


_KNOBS = "spindle", "feed"
