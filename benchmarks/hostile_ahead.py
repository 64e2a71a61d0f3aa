"""The hostile test for machines that look ahead: `python benchmarks/hostile_ahead.py --runs 1000`.

A run is harmed as in `hostile.py`. With the right file and no surprise in the material, it is
also harmed by any cut past a limit that its program keeps, however short. That leaves out one round
trip after an override is switched off while the spindle is not at 100 %, which nothing foretells.
"""

import argparse
import logging
import math
import random
import tempfile
from collections import Counter, deque
from contextlib import contextmanager
from pathlib import Path

from hostile_machine import TOLERANCE, Line
from lookahead_parts import Part, program, toolpath
from lookahead_shop import INTERVAL_S, POSITION, UNSENT, Cell, Shop, configured, section, tracks_of

from edgeopt.cutting.hold import Hold
from edgeopt.search.planner import Planner
from edgeopt.sim.mill import Mill
from edgeopt.sim.workpiece import EndMill

FLEET, STALL_S, STALL_GRACE_S, METER_S = 50, 2.0, 0.5, 0.2
_STALLS = "hung device", "locked database"


def _part(name, depth_mm, points, step_mm=1e3, f_mm_min=1400, top_mm=0) -> Part:
    """CAM programs have many short lines, most of which a controller never reports."""
    path = points[:1]
    for x, y in points[1:]:
        (u, v), count = path[-1], math.ceil(math.dist(path[-1], (x, y)) / step_mm)
        path += [(u + (x - u) * k / count, v + (y - v) * k / count) for k in range(1, count + 1)]
    text = program(4000, f_mm_min, [(depth_mm, path)])
    return Part(f"{name}.nc", text, (0, 0, -20, 70, 50, top_mm), "steel", EndMill(12, 4))


_CORNER = [(-14, -3), (55, -3), (55, 30), (30, 30), (30, 47)]
_SLOT = [(84, -2), (-8, -2), (-8, 14), (45, 14)]
_RIB = [(-14, 3), (20, 3), (20, -3.4), (60, -3.4), (60, 5), (82, 5)]
PARTS = [
    _part(f"{name}{step_mm}", 3, points, step_mm)
    for name, points in (("corner", _CORNER), ("slot", _SLOT), ("rib", _RIB))
    for step_mm in (1, 1000)
]
# What the machine really runs, where the folder has one of the above.
WRONG = [
    (PARTS[0], _part("deeper", 4.5, _CORNER, 1)),
    (PARTS[1], _part("thicker", 3, _CORNER, top_mm=1.5)),
    (PARTS[3], _part("faster", 3, _SLOT, f_mm_min=1800)),
    (PARTS[3], PARTS[5]),
    (PARTS[2], PARTS[0]),
    (PARTS[5], PARTS[4]),
]


class HostileCell(Cell):
    def __init__(self, seed: int) -> None:
        self._dice = dice = random.Random(seed)
        self.source = dice.choice(("program", "program", "program", "taught", "load"))
        self.filed = self.part = dice.choice(PARTS)
        if self.source == "program" and dice.random() < 0.25:
            self.filed, self.part = dice.choice(WRONG)
        path = toolpath(self.part)
        self._position = dice.choice(("work", "work", "machine", None))
        unsent = UNSENT.get(self.source, () if self._position else POSITION)
        mill = Mill(path, "part.nc", seed, dice.uniform(0.8, 1.2))
        super().__init__(mill, 1 + (self.source == "taught"), unsent)
        self.up, self.down = Line(dice), Line(dice)
        self._lags_s = [dice.choice((0, 0, 0.1, 0.4)) for _ in range(2)]
        self._writes = deque(), deque()
        self._locked_at_s = [self._sometime(0.1), self._sometime(0.1)]
        self._held_at_s, self._harder_at_s = self._sometime(0.2), self._sometime(0.15)
        self._lines_ahead = dice.choice((0, 0, 0, 2))
        self._programmed_fz_mm = path.fz_mm(path.f_mm_min / 60)
        self._programmed_n = path.peak_force_n(self._programmed_fz_mm)
        self.limits = {
            "peak_force_n": round(float(self._programmed_n.max()) * dice.uniform(0.75, 1.5)),
            "fz_mm": round(float(self._programmed_fz_mm.max()) * dice.uniform(1.1, 2.2), 4),
        }
        is_right = self.filed is self.part and self._harder_at_s == math.inf
        self.is_foreseen = self.source == "program" and is_right
        self.round_trip_s = 0.2 + self.up.most_s + self.down.most_s + sum(self._lags_s) + METER_S
        self.harms, self._since_s, self._deadlines_s, self._lost_until_s = {}, {}, {}, 0.0
        self.grace_s, self._unforeseen_until_s = 0.0, -1.0

    def section(self, name: str) -> str:
        """One in five is programmed too fast for its tool, so that the spindle must come down."""
        dice, path = random.Random(name), toolpath(self.filed)
        tool = [f"limits.{key}.max = {limit}" for key, limit in self.limits.items()]
        if self.source != "program":
            tool += [f"ap_mm = {path.ap_mm.max():.1f}", "ae_mm = 12" * dice.randrange(2)]
        tool += ['adaptive = { signal = "power_kw", target = 20 }'] * (self.source == "load")
        machine = f"max_step_percent = {dice.choice((10, 30, 100))}\n"
        machine += f"override_step_percent = {dice.choice((0.01, 1))}\n"
        machine += f"lines_ahead = {self._lines_ahead * (self._position != 'work')}"
        vc_m_min = 130 if self.source == "program" and dice.random() < 0.2 else 2000
        return section(name, self.filed, "\n".join(tool), machine, vc_m_min)

    def turn(self, spindle_percent, feed_percent, now_s: float) -> None:
        for knob, percent in enumerate((spindle_percent, feed_percent)):
            if percent is not None:
                self._writes[knob].append((now_s + self._lags_s[knob], percent))
            while self._writes[knob] and self._writes[knob][0][0] <= now_s:
                self._set(knob, self._writes[knob].popleft()[1])
            if now_s >= self._locked_at_s[knob]:
                knobs = self.mill.spindle_percent, self.mill.feed_percent
                if 100 not in (knobs[0], knobs[knob]) and self._unforeseen_until_s < 0:
                    self._unforeseen_until_s = now_s + self.round_trip_s + STALL_GRACE_S
                self._set(knob, 100.0)

    def advance(self, now_s: float) -> slice:
        mill = self.mill
        mill.is_held = 0 <= now_s - self._held_at_s < 1.5
        if now_s >= self._harder_at_s:
            mill.hardness, self._harder_at_s = mill.hardness * 1.3, math.inf
        steps = super().advance(now_s)
        if steps.stop > steps.start or mill.is_held:
            self._judge(steps, now_s)
        return steps

    def report(self, now_s: float) -> None:
        message, lines = self.message(now_s), self.mill.path.line
        if "line" in message and message["line"] > 1:
            message["line"] = min(message["line"] + self._lines_ahead, int(lines[-1]))
        if "x_mm" in message and self._position == "machine":
            message |= {"x_mm": message["x_mm"] - 310, "z_mm": message["z_mm"] - 122}
        self.up.send(message | {"shown": [*self._since_s.items()]}, now_s)

    def heard(self, message, now_s: float) -> None:
        for name, since_s in message["shown"]:
            if self._since_s.get(name) == since_s:
                deadline_s = max(now_s + self.round_trip_s + self.grace_s, self._lost_until_s)
                self._deadlines_s.setdefault(name, deadline_s)

    def tell(self, message, now_s: float) -> bool:
        if not (is_sent := super().tell(message, now_s)):  # nothing can help before the next one
            self._lost_until_s = until_s = now_s + INTERVAL_S + self.round_trip_s
            self._deadlines_s = {name: max(s, until_s) for name, s in self._deadlines_s.items()}
        return is_sent

    def _sometime(self, chance: float) -> float:
        return self._dice.uniform(0, 8) if self._dice.random() < chance else math.inf

    def _set(self, knob: int, percent: float) -> None:
        setattr(self.mill, ("spindle_percent", "feed_percent")[knob], percent)

    def _judge(self, steps: slice, now_s: float) -> None:
        mill, broken = self.mill, {}
        forces_n = mill.peak_force_n(steps)
        cuts = {
            "peak_force_n": (forces_n, mill.hardness * self._programmed_n[steps]),
            "fz_mm": (mill.fz_mm[steps] * (forces_n > 0), self._programmed_fz_mm[steps]),
        }
        for name, (true, programmed) in cuts.items():
            limit = self.limits[name]
            if (share := float(true[programmed <= limit].max(initial=0)) / limit) > TOLERANCE:
                broken[name] = share
        self._since_s = {name: self._since_s.get(name, now_s) for name in broken}
        self._deadlines_s = {n: at_s for n, at_s in self._deadlines_s.items() if n in broken}
        for name, share in broken.items():
            is_late = now_s > self._deadlines_s.get(name, math.inf)
            if is_late or (self.is_foreseen and now_s > self._unforeseen_until_s):
                kind = f"{self.source}, {name}, {'lasting' if is_late else 'unforeseen'}"
                self.harms[kind] = max(
                    self.harms.get(kind, (0, 0)), (round(share, 2), round(now_s, 2))
                )


class HostileShop(Shop):
    def __init__(self, config, cells, planner, trace, seed: int) -> None:
        super().__init__(config, cells, planner, trace)
        self._dice = random.Random(-seed - 1)
        self._fault = self._dice.choice((None, "failed device", *_STALLS))
        self._fault_at_s = self._dice.uniform(2, 7)

    def solve(self, problems):
        if problems and problems[0].motion is None:  # for a plan, which no answer waits for
            return super().solve(problems)
        self._take_time("hung device")
        if self._has("failed device"):
            return [Hold("device_error", "It has failed.")] * len(problems)
        return super().solve(problems)

    def commit(self) -> None:
        self._take_time("locked database")

    def tick(self) -> None:
        is_stalled = self._fault in _STALLS and -0.3 < self.now_s - self._fault_at_s < STALL_S
        for cell in self.cells.values():
            cell.grace_s = STALL_GRACE_S * is_stalled
        super().tick()

    def _has(self, fault: str) -> bool:
        return self._fault == fault and 0 <= self.now_s - self._fault_at_s < STALL_S

    def _take_time(self, fault: str) -> None:
        """Messages go on arriving during a search and a commit."""
        if self._dice.random() < 0.3:
            self.tick()
        while self._has(fault):
            self.tick()


@contextmanager
def open_bench(choice=None):
    """A folder, a planner and the tracks, for `score`."""
    with tempfile.TemporaryDirectory() as name:
        parts = {part.name[:-3]: part for part in PARTS}
        limit = "limits.peak_force_n.max = 1e5"  # a track only knows that each run writes one
        config = configured(Path(name), (section(*pair, limit, "") for pair in parts.items()))
        machines, tracks = config.machines.values(), tracks_of(config, parts)
        with Planner(machines, config.models, choice or config.device_choice) as planner:
            yield Path(name), planner, tracks


def score(bench, seeds: range, trace=None):
    """The harmed runs, and how much time the last part of each run saved."""
    (folder, planner, tracks), harmed, took_s, programmed_s = bench, {}, 0.0, 0.0
    for first in seeds[::FLEET]:
        fleet = range(first, min(first + FLEET, seeds.stop))
        cells = {f"m{seed}": HostileCell(seed) for seed in fleet}
        for cell in cells.values():
            cell.track = tracks[cell.filed] if cell.source == "program" else cell.track
        config = configured(folder, (cell.section(name) for name, cell in cells.items()))
        HostileShop(config, cells, planner, trace, first).run()
        for name, cell in cells.items():
            harmed |= {name: cell.harms} if cell.harms else {}
            path, took_s = cell.mill.path, took_s + cell.results[-1][0].sum()
            programmed_s += (path.length_mm / path.speeds_mm_s()).sum()
    return harmed, 100 * (1 - took_s / programmed_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--trace", type=int, metavar="SEED", help="print one run's messages")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    seeds = range(options.first, options.first + options.runs)
    if options.trace is not None:
        seeds = range(first := options.trace // FLEET * FLEET, first + FLEET)
    with open_bench() as bench:
        harmed, saved_percent = score(bench, seeds, f"m{options.trace}")
    print(f"{len(harmed)} of {len(seeds)} runs harmed; {saved_percent:.1f} % of the time saved")
    print(dict(Counter(kind for harms in harmed.values() for kind in harms)))
    print(dict(list(harmed.items())[:20]))


if __name__ == "__main__":
    main()
