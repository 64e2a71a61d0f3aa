"""A simulated machine in a closed loop, with each answer and the rows that it leaves."""

from typing import NamedTuple

from closed_loop import INTERVAL_S, TICK_S, Cell, Shop

from edgeopt.history.store import tables
from edgeopt.history.store.rows import Row
from edgeopt.service.cases import setups_of
from edgeopt.service.cycle import Cycle


class Seen(NamedTuple):
    """`step` is the place of a mill in its toolpath."""

    at_s: float
    step: int | None
    message: dict


class Watched(Cell):
    def __init__(self, config, name, mill, planner, track=None):
        super().__init__(mill)
        self.track, self.seen = track or self.track, []
        setups, self.changes = setups_of(config)
        self.changes.append(Row(tables.machines, {"machine": name, "box": None}))
        self.shop = Shop(config, {name: self}, planner)
        self.shop.gate.cycle = cycle = Cycle(self.shop.fleet, INTERVAL_S, True, setups)
        announce = cycle.announcer.announce

        def stored(*arguments):  # a protective override passes no commit
            said = announce(*arguments)
            self.changes += said[1] if said else []
            return said

        cycle.announcer.announce = stored

    def advance(self, now_s):
        if self.mill.run(TICK_S / 60):
            self.mill.turn(100, 100, now_s)
        self.is_done = bool(getattr(self.mill, "parts", 0))

    def tell(self, message, now_s):
        self.seen.append(Seen(now_s, getattr(self.mill, "step", None), message))
        return super().tell(message, now_s)
