"""Gives each machine the track of the program that it runs, and has the others made in advance.

One thread lists the folders, which may be slow. Another looks at the running programs' files ten
times a second, or less often for over 100 machines, and directs the simulation.
"""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from edgeopt.control.ahead.lookahead import line_of
from edgeopt.control.machine_state import MachineState
from edgeopt.plan.track import Track
from edgeopt.service.config.loader import Config
from edgeopt.service.fleet import Fleet
from edgeopt.service.isolation import failed
from edgeopt.service.jobs import job_file_of
from edgeopt.service.programs.folder import Entry, Listing
from edgeopt.service.programs.shelf import Folders, Kept, Shelf, shelves_of
from edgeopt.service.programs.simulation import Simulation
from edgeopt.service.programs.tracks import Simulated

log = logging.getLogger(__name__)

MAX_BYTES = 256 * 2**20  # of all tracks. Those of running programs are kept even beyond it
HUNG_AFTER_S = 900.0
_LOOK_EVERY_S, _LIST_EVERY_S, _LISTING_SHARE = 0.1, 1.0, 0.02
_EACH_MACHINE_S = 0.001  # between two looks, so that handing over takes a hundredth of the loop
_YIELD_AFTER_S, _REST_AFTER_S, _SILENT_AFTER_S = 5.0, 5.0, 5.0


class _Job(NamedTuple):
    shelf: Shelf
    entry: Entry


class _Shop(NamedTuple):
    config: Config
    shelves: dict[tuple[Folders, str], Shelf]
    by_machine: dict[str, Shelf]


class Library:
    def __init__(
        self, config: Config, fleet: Fleet, on_loop: Callable[[Callable[[], None]], None]
    ) -> None:
        """`on_loop` runs a task on the thread that owns the fleet, which calls all else here."""
        self._fleet, self._on_loop, self._shop = fleet, on_loop, _Shop(config, {}, {})
        self._offered: dict[str, Track | str] = {}
        self._simulation: Simulation | None = None
        self._job: _Job | None = None
        self._closing = threading.Event()
        self._looked_at_s = self._worked_at_s = time.monotonic()
        self._threads = [
            threading.Thread(target=work, name="programs", daemon=True)
            for work in (self._keep_listing, self._keep_looking)
        ]
        self.adopt(config)

    def adopt(self, config: Config) -> None:
        """A shelf that the new configuration does not touch keeps its tracks."""
        old, keys = self._shop.shelves, shelves_of(config)
        shelves = {key: old.get(key) or Shelf(key[0]) for key in keys.values()}
        before = self._shop.by_machine
        self._shop = _Shop(config, shelves, {name: shelves[key] for name, key in keys.items()})
        for name, shelf in before.items():
            if self._shop.by_machine.get(name) is not shelf:
                self._withdraw(name, "The configuration has changed.")

    def open(self) -> None:
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._closing.set()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(_SILENT_AFTER_S)

    def check(self) -> None:
        """A network folder can block for minutes, and a file may change unseen meanwhile."""
        if not all(thread.is_alive() for thread in self._threads):
            raise RuntimeError("a thread of the service has died")
        if time.monotonic() - self._looked_at_s > _SILENT_AFTER_S:
            for name in self._shop.by_machine:
                self._withdraw(name, "The folder of programs does not answer.")

    def _withdraw(self, machine: str, why: str) -> None:
        if state := self._fleet.states.get(machine):
            state.lookahead.locator.offer({})
            self._offer(state, why)

    def _offer(self, state: MachineState, answer: Track | str, newest: Track | str = "") -> None:
        if program := state.lookahead.wanted:
            state.lookahead.offer(program, answer, newest)
            if answer != self._offered.get(name := state.machine.name):
                self._offered[name] = answer
                self._fleet.urgent.add(name)

    def _keep_listing(self) -> None:
        listings: dict[Folders, Listing] = {}
        while not self._closing.is_set():
            started_s, before, listings = time.thread_time(), listings, {}
            for shelf in self._shop.shelves.values():
                if shelf.folders not in listings:
                    old = before.get(shelf.folders)
                    listings[shelf.folders] = new = Listing(
                        shelf.folders.programs, old, shelf.folders.jobs
                    )
                    if old and new.trouble and new.trouble != old.trouble:
                        log.warning("%s", new.trouble)
                shelf.listing = listings[shelf.folders]
            took_s = time.thread_time() - started_s
            self._closing.wait(max(_LIST_EVERY_S, took_s / _LISTING_SHARE))

    def _keep_looking(self) -> None:
        try:
            while not self._closing.wait(self._pause_s()):
                shop = self._shop
                self._collect()
                asked_for, in_use = self._serve_machines(shop)
                self._direct(shop, asked_for, has_room=_make_room(shop, in_use))
                self._looked_at_s = time.monotonic()
        finally:
            self._end_simulation()

    def _pause_s(self) -> float:
        return min(max(_LOOK_EVERY_S, _EACH_MACHINE_S * len(self._shop.by_machine)), _LIST_EVERY_S)

    def _serve_machines(self, shop: _Shop) -> tuple[list[_Job], set[int]]:
        """Returns the files that machines wait for, and the ids of the results in use."""
        states = self._fleet.states
        asked = {
            name: (shelf, program, states[name].lookahead.locator.names_program)
            for name, shelf in shop.by_machine.items()
            if name in states and (program := states[name].lookahead.wanted)
        }
        found = {key: key[0].look_up(*key[1:]) for key in set(asked.values())}
        results = {name: (key[1], found[key][0]) for name, key in asked.items()}
        searched = {
            name: shelf
            for name, shelf in shop.by_machine.items()
            if name in states and states[name].lookahead.locator.wants_folder
        }
        tracks = {shelf: shelf.tracks() for shelf in set(searched.values())}
        folders = {name: tracks[shelf] for name, shelf in searched.items()}
        self._on_loop(partial(self._hand_over, shop, results, folders))
        asked_for = [_Job(shelf, entry) for (shelf, *_), (_, entry) in found.items() if entry]
        return asked_for, {id(simulated) for simulated, _ in found.values()}

    def _hand_over(
        self,
        shop: _Shop,
        results: Mapping[str, tuple[str, Simulated]],
        folders: Mapping[str, Mapping[str, Track]],
    ) -> None:
        for name, tracks in folders.items() if shop is self._shop else ():
            if state := self._fleet.states.get(name):
                state.lookahead.locator.offer(tracks)
        self._offered = {name: self._offered.get(name, "") for name in results}
        for name, (program, simulated) in results.items() if shop is self._shop else ():
            if (state := self._fleet.states.get(name)) and program == state.lookahead.wanted:
                try:
                    self._hand_to(state, program, simulated)
                except Exception as error:  # `contained` would cost more than the work
                    failed(name, error)

    def _hand_to(self, state: MachineState, program: str, simulated: Simulated) -> None:
        ahead, answer, digest = state.lookahead, simulated.answer, simulated.digest
        line = line_of(state.reading.values) if state.reading else None
        if (fix := ahead.locator.fix) and fix.is_whole and fix.track is answer:
            line = 1  # it was found at the start of this very text
        seen = digest, line, state.runs.part_s
        if not (ahead.has_file(answer) and ahead.loaded.goes_on(program, *seen)):
            is_called = state.runs.may_be_called(program)
            believed = ahead.loaded.believed(program, answer, *seen, is_called=is_called)
            self._offer(state, believed, answer)

    def _collect(self) -> None:
        if not (self._job and self._simulation):
            return
        try:
            result = self._simulation.result()
            if not result and time.monotonic() - self._simulation.begun_s > HUNG_AFTER_S:
                raise ChildProcessError(f"it took over {HUNG_AFTER_S:g} s")
        except ChildProcessError as error:
            _keep_failure(self._job, error)
            self._end_simulation()
            return
        if result:
            self._job.shelf.keep(self._job.entry, result)
            self._job = None

    def _direct(self, shop: _Shop, asked_for: list[_Job], *, has_room: bool) -> None:
        now_s = time.monotonic()
        if self._job and self._simulation:
            self._worked_at_s = now_s
            is_in_the_way = asked_for and self._job not in asked_for
            if not (is_in_the_way and now_s - self._simulation.begun_s > _YIELD_AFTER_S):
                return
            self._end_simulation()
        shelves = shop.shelves.values() if has_room else ()
        others = (_Job(shelf, entry) for shelf in shelves for entry in shelf.unsimulated())
        if job := next(iter(asked_for or others), None):
            try:
                self._simulation = self._simulation or Simulation()
            except OSError as error:
                _keep_failure(job, error)
                return
            self._job = job
            machine = next(name for name, shelf in shop.by_machine.items() if shelf is job.shelf)
            self._simulation.begin(shop.config, machine, job.entry)
        elif now_s - self._worked_at_s > _REST_AFTER_S:
            self._end_simulation()

    def _end_simulation(self) -> None:
        if self._simulation:
            self._simulation.close()
        self._simulation = self._job = None


def _keep_failure(job: _Job, error: OSError) -> None:
    shelf, entry = job
    stamps = dict(zip((entry.path, job_file_of(entry.filed)), entry.stamps, strict=True))
    why = f"The simulation of {entry.name} failed ({error})."
    shelf.keep(entry, Simulated(why, stamps, may_mend=True))


def _make_room(shop: _Shop, in_use: set[int]) -> bool:
    """Drops the oldest tracks that no machine runs. Says whether more may be made in advance."""
    for shelf in shop.shelves.values():
        shelf.tidy()
    held = [(kept, shelf) for shelf in shop.shelves.values() for kept in shelf.kept.values()]
    size_bytes = sum(kept.size_bytes for kept, _ in held)
    if size_bytes > MAX_BYTES:
        for kept, shelf in sorted(held, key=lambda each: each[0].at_s):
            if size_bytes > MAX_BYTES and id(kept.simulated) not in in_use:
                shelf.kept[kept.entry.path] = Kept(kept.entry, None, kept.at_s)
                size_bytes -= kept.size_bytes
    return size_bytes < MAX_BYTES / 2
