"""A mill that cuts a part with three tools, under the service's own code. PYTEST_DONT_REWRITE"""

import json
import math
from contextlib import contextmanager

import pytest
from closed_loop import TICK_S, Cell, Shop
from support.history import write
from support.slots import JOB, write_mill, write_part
from support.web import StandIn

from edgeopt.connect.commands import Command
from edgeopt.history import answers
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Row
from edgeopt.search.planner import Planner
from edgeopt.service.cases import setups_of
from edgeopt.service.commands import carry_out
from edgeopt.service.config.loader import load_config
from edgeopt.service.cycle import Cycle
from edgeopt.service.programs.tracks import read_track
from edgeopt.sim.machine import Machine

PART = """O1235 (TWO SLOTS AND A HOLE)
G21 G17 G90 G94
T1 M6
S4500 M3
G0 X-10 Y25 Z5
G1 Z-3 F300
G1 X70 F1200
G0 Z5
T2 M6
S11000 M3
G0 X-10 Y55 Z5
G1 Z-2 F300
G1 X70 F800
G0 Z5
T3 M6
S2500 M3
G0 X30 Y70 Z2
G1 Z-8 F250
G0 Z5
M30
"""
# The line, tool, S, F and end of each move. A rapid has no F.
MOVES = [
    *((5, "1", 4500, 0, (-10, 25, 5)), (6, "1", 4500, 300, (-10, 25, -3))),
    *((7, "1", 4500, 1200, (70, 25, -3)), (8, "1", 4500, 0, (70, 25, 5))),
    *((11, "2", 11000, 0, (-10, 55, 5)), (12, "2", 11000, 300, (-10, 55, -2))),
    *((13, "2", 11000, 800, (70, 55, -2)), (14, "2", 11000, 0, (70, 55, 5))),
    *((17, "3", 2500, 0, (30, 70, 2)), (18, "3", 2500, 250, (30, 70, -8))),
    (19, "3", 2500, 0, (30, 70, 5)),
]


class _Mill(Machine):
    program, state, tool = "part.nc", "idle", "1"


class _Shop(Shop):
    def commit(self, changes):
        self.changes += changes

    record = commit


class Floor(Cell):
    """`service` stands behind the page, which sees the simulated time, and `late_s` more."""

    def __init__(self, config, planner, job):
        super().__init__(_Mill())
        self.track = read_track(config, "vmc", write_part(config.path.parent, PART, job))
        self.shop, self.at, self.shown = _Shop(config, {"vmc": self}, planner), None, {}
        setups, self.shop.changes = setups_of(config)
        self.shop.changes.append(Row(tables.machines, {"machine": "vmc", "box": None}))
        self.shop.gate.cycle = Cycle(self.shop.fleet, 1, True, setups)
        self.service, self.state = StandIn(config, self.shop.fleet), self.shop.fleet.states["vmc"]
        self.late_s, self._moves, self._standing = 0.0, self._parts(), None

    def time(self):
        return self.shop.moment().epoch_s + self.late_s

    def run_to(self, line, more_s=0.0):
        """Until the tool next comes to that line, and `more_s` on. Returns the time it took."""
        started_s = self.shop.now_s
        for is_there in (True, False):
            while (self.shown.get("line") == line) == is_there:
                self._tick()
        for _ in range(round(more_s / TICK_S)):
            self._tick()
        self.publish()
        return self.shop.now_s - started_s

    def say(self, seconds=0.5, **fields):
        """The machine stands, and reports this. With no fields it is silent."""
        self._standing = fields
        for _ in range(round(seconds / TICK_S)):
            self._tick()
        self._standing = None
        self.publish()

    def command(self, **body):
        arguments = Command(**body), json.dumps(body), self.shop.moment()
        self.shop.commit(carry_out(self.shop.fleet, self.state, *arguments)[1])

    def publish(self):
        write(self.service.config.store, self.shop.changes)
        self.shop.changes = []

    def step(self, now_s):
        if self._standing is None:
            next(self._moves)
        self.follow(now_s)

    def message(self, now_s):
        return super().message(now_s) | self.shown | (self._standing or {})

    def report(self, now_s):
        if self._standing != {}:
            super().report(now_s)

    def _tick(self):
        self.shop.tick()
        self.shop.decide(is_due=self.shop.ticks % 20 == 0)

    def _parts(self):
        mill = self.mill
        while True:
            mill.state, self.shown = "idle", {"line": 1, "program": mill.program}
            yield from range(20)
            for line, mill.tool, n_rpm, f_mm_min, end in MOVES:
                mill.state = "cutting" if f_mm_min else "rapid"
                for _ in range(10**6 if f_mm_min else 12):
                    feed = f_mm_min * mill.feed_percent / 100
                    left_mm = math.dist(self.at, end) if feed else 0
                    share = min(feed / 60 * TICK_S / left_mm, 1) if left_mm else 1
                    self.at = [
                        a + (b - a) * share for a, b in zip(self.at or end, end, strict=True)
                    ]
                    self.shown = dict(zip(("x_mm", "y_mm", "z_mm"), self.at, strict=True))
                    self.shown |= {"program": mill.program, "line": line, "f_mm_min": feed}
                    self.shown |= {"n_rpm": n_rpm * mill.spindle_percent / 100}
                    self.shown |= {"programmed_n_rpm": n_rpm}
                    self.shown |= {"programmed_f_mm_min": f_mm_min} if feed else {}
                    yield
                    if feed and share == 1:
                        break


@contextmanager
def floor_in(folder, pinned="", mode="advise", units="mm", job=JOB):
    path = write_mill(folder, pinned, extra=f'mode = "{mode}"\n')
    path.write_text(f'units = "{units}"\n{path.read_text()}')
    config = load_config(path)
    with (
        Planner(config.machines.values(), config.models, config.device_choice) as planner,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(answers, "time", floor := Floor(config, planner, job))
        yield floor
