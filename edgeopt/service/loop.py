"""The one thread that owns the machines' states. It waits only for the broker.

    hear ─ protect ─ learn ─ pose ─┬─ look up the plan ─┬─ store ─ gate ─ publish
                                   └─ search ─ guard ───┘

The search and the store have threads of their own, and hand their results back with `Link.call`.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import filterfalse, islice
from typing import Any

from sqlalchemy import Engine

from edgeopt.connect.mqtt.link import Link
from edgeopt.cutting.recommendation import Answer
from edgeopt.history.store.writer import Writer
from edgeopt.service.cycle import Asked, Outcome, searched
from edgeopt.service.gate import Gate
from edgeopt.service.ingest.receiver import now
from edgeopt.service.outlet import Outlet
from edgeopt.service.profiles import read_taught
from edgeopt.service.scheduler import Scheduler

log = logging.getLogger(__name__)

# A message that shows an overload waits for the tick that is under way.
_AT_A_TIME, _LONGEST_S = 64, 0.015
_APART_S = 0.01  # between two ticks that decide, so that answers share a commit


class Loop:
    """A machine has at most one answer on its way, so a stalled search or store piles none up."""

    def __init__(
        self, gate: Gate, link: Link, writer: Writer, outlet: Outlet, database: Engine
    ) -> None:
        self._gate, self._link, self._writer, self._outlet = gate, link, writer, outlet
        self._fleet, self._database, self._scheduler = gate.cycle.fleet, database, Scheduler()
        self._workers = ThreadPoolExecutor(2, "search")
        self._due: dict[str, None] = {}  # in the order of their turns
        self._on_its_way: set[str] = set()
        self._asked: list[Asked] = []
        self._solved: deque[tuple[Asked, Answer]] = deque()
        self._is_loading = self._is_closed = False
        self.searching_since_s = math.inf
        self._decide_at_s = 0.0
        self.cycle_s, self.cycles = 0.0, 0

    def tick(self) -> None:
        fleet, link, cycle = self._fleet, self._link, self._gate.cycle
        has_work = self._solved or self._free(fleet.urgent) or self._free(self._due)
        idle_s = 0.0 if has_work else self._scheduler.idle_s()
        link.step(max(idle_s, self._decide_at_s - time.monotonic()))
        if (started_s := time.monotonic()) < self._decide_at_s:
            return
        self._due |= dict.fromkeys(self._scheduler.next_slice(fleet.states, cycle.interval_s))
        outcome = self._finish().joined(self._begin())
        if outcome.changes:
            self._writer.write(outcome.changes, partial(link.call, partial(self._send, outcome)))
            took_s = time.monotonic() - started_s
            self.cycle_s, self.cycles = self.cycle_s + took_s, self.cycles + 1
            # While messages queue at the broker, taking them in gets most of our time.
            self._decide_at_s = started_s + max(3 * took_s * bool(link.waited_s), _APART_S)
        if self._asked and self.searching_since_s == math.inf:
            asked, self._asked, self.searching_since_s = self._asked, [], started_s
            self._aside(partial(searched, cycle.solve, asked), self._take_answers)
        if fleet.untaught and not self._is_loading:
            self._load_taught(fleet.untaught.pop())

    def reconsider(self) -> None:
        """After a reload, as a problem that waits may name a model that is gone."""
        names = _machines(self._asked)
        self._asked, self._on_its_way = [], self._on_its_way - names
        self._fleet.urgent |= names

    def close(self) -> None:
        """No more advice leaves."""
        self._is_closed = True
        self._workers.shutdown(wait=False)

    def _free(self, machines: Iterable[str]) -> list[str]:
        return list(islice(filterfalse(self._on_its_way.__contains__, machines), _AT_A_TIME))

    def _begin(self) -> Outcome:
        if not (names := [*dict.fromkeys(self._free(self._fleet.urgent) + self._free(self._due))]):
            return Outcome([], [], [])
        until_s = (moment := now()).steady_s + _LONGEST_S
        outcome, asked = self._gate.cycle.begin(
            moment, names, self._due, lambda: time.monotonic() < until_s
        )
        for name in names:
            self._due.pop(name, None)
        self._on_its_way.update(_answered(outcome), _machines(asked))
        self._asked += asked
        return outcome

    def _take_answers(self, solved: Future[list[tuple[Asked, Answer]]]) -> None:
        self._solved += solved.result()
        self.searching_since_s = math.inf

    def _finish(self) -> Outcome:
        solved = [self._solved.popleft() for _ in range(min(len(self._solved), _AT_A_TIME))]
        self._on_its_way.difference_update(_machines(each for each, _ in solved))
        outcome = self._gate.cycle.finish(solved, now()) if solved else Outcome([], [], [])
        self._on_its_way.update(_answered(outcome))
        return outcome

    def _send(self, stored: Outcome) -> None:
        self._on_its_way.difference_update(_answered(stored))
        if not self._is_closed:
            self._outlet.send(stored)

    def _load_taught(self, machine: str) -> None:
        """Once the rows that wait are stored, as the part may be among them."""
        state = self._fleet.states.get(machine)
        if not (state and (program := state.lookahead.unloaded)):
            return

        def take(readings: Future[Any]) -> None:
            self._is_loading = False
            if error := readings.exception():
                log.debug("%s: its taught part cannot be read yet: %s", machine, error)
            else:
                state.lookahead.take_profile(program, readings.result())
                self._fleet.urgent.add(machine)

        self._is_loading, read = True, partial(read_taught, self._database, machine, program)
        self._writer.write((), partial(self._link.call, partial(self._aside, read, take)))

    def _aside(self, work: Callable[[], Any], then: Callable[[Future[Any]], None]) -> None:
        """`work` runs on another thread, and `then` on ours."""
        if not self._is_closed:
            future = self._workers.submit(work)
            future.add_done_callback(lambda done: self._link.call(partial(then, done)))


def _machines(asked: Iterable[Asked]) -> set[str]:
    return {each.machine.name for each in asked}


def _answered(outcome: Outcome) -> set[str]:
    return {said.message["machine"] for said in outcome.outgoing}
