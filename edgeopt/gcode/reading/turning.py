"""A Fanuc or Haas lathe's cycles, as their separate moves. Points are (x, y, z), x a radius."""

import math
from collections.abc import Callable

import numpy as np

from edgeopt.gcode.reading.arcs import solve_arcs
from edgeopt.gcode.reading.block import Block
from edgeopt.gcode.reading.labels import Labels
from edgeopt.gcode.reading.motion import Mover
from edgeopt.gcode.reading.state import State
from edgeopt.gcode.reading.trace import (
    CLOCKWISE,
    KEEP_FEED,
    KEEP_WHOLE,
    LINE,
    RAPID,
    SYNCHRONIZED,
    UNKNOWN,
    Column,
    Floats,
)

MAX_CONTOUR_LINES = 5000
MAX_PASSES = 20_000
_CHORD_RAD = math.radians(5)
_SLACK_MM = 0.01
X, Z = 0, 2


class Turning:
    def __init__(
        self, state: State, mover: Mover, labels: Labels, execute: Callable[[int], object]
    ):
        self._state, self._mover, self._labels, self._execute = state, mover, labels, execute
        self._depth_mm = self._retract_mm = self._peck_retract_mm = math.nan
        self._box: dict[int, float] = {}
        self._resume_at = 0
        self._is_in_contour = False

    def take_resumption(self) -> int:
        """The line after the contour that a roughing cycle has just passed over, or 0."""
        index, self._resume_at = self._resume_at, 0
        return index

    def cycle(self, code: float, block: Block) -> None:
        state, words = self._state, block.words
        state.block_marks |= KEEP_WHOLE
        unit_mm = state.modes.unit_mm
        if code in (74, 75) and words.keys() & {"X", "Z", "U", "W"}:
            self._groove(block, X if code == 75 else Z)
        elif code in (74, 75):
            self._peck_retract_mm = words.get("R", math.nan) * unit_mm
        elif words.keys() & {"P", "Q"}:
            self._contour_cycle(code, block)
        elif code in (71, 72):
            depth = words.get("U" if code == 71 else "W", math.nan)
            self._depth_mm = math.nan if state.is_unsure else abs(depth) * unit_mm
            self._retract_mm = abs(words.get("R", 0)) * unit_mm

    def _go(self, kind: int, point: Floats | list[float], marks: int = 0) -> None:
        end = [float(value) for value in point]
        if end != self._state.position:
            self._state.move(kind, end, (), marks | KEEP_WHOLE)

    def box(self, block: Block) -> None:
        """G90 turns, G92 threads and G94 faces, each in one pass that comes back to its start."""
        state, start = self._state, self._state.position
        end, _ = self._mover.target(block)
        given = {place: end[place] for place, axis in ((X, "X"), (Z, "Z")) if axis in block.words}
        if not given:
            return
        if block.g:
            self._box = {X: start[X], Z: start[Z], 1: 0.0}
        self._box |= given
        for letter in "RIK":
            if letter in block.words:
                self._box[1] = block.words[letter] * state.modes.unit_mm
        if len(self._box) < 3 or state.is_unsure:
            self._box = {}
            state.give_up_and_return("cycle", "the corner of this cycle is not known")
            return
        inward = Z if state.modes.motion == 94 else X
        marks = SYNCHRONIZED if state.modes.motion == 92 else 0
        corner = [self._box[X], 0.0, self._box[Z]]
        entry, leaving = start.copy(), corner.copy()
        entry[inward], leaving[inward] = corner[inward] + self._box[1], start[inward]
        for kind, point in ((RAPID, entry), (LINE, corner), (LINE, leaving), (RAPID, start)):
            self._go(kind, point, marks)

    def _groove(self, block: Block, inward: int) -> None:
        """G74 and G75. Their P and Q are in the control's least steps."""
        state, words, along = self._state, block.words, X + Z - inward
        unit_mm, start = state.modes.unit_mm, state.position
        end, _ = self._mover.target(block)
        steps = {}
        for place, fanuc, haas in ((X, "P", "I"), (Z, "Q", "K")):
            step_mm = self._mover.steps_mm(words.get(fanuc, 0))
            steps[place] = abs(words[haas] * unit_mm if haas in words else step_mm)
        counts = {at: abs(end[at] - start[at]) / steps[at] if steps[at] else 0 for at in steps}
        if not (counts[X] + 1) * (counts[Z] + 1) <= MAX_PASSES:
            state.give_up_and_return("cycle", "the steps of this cycle are not known")
            return
        back_mm = math.copysign(np.nan_to_num(self._peck_retract_mm), start[inward] - end[inward])
        for plunge in [start[along], *_levels(start[along], end[along], steps[along])]:
            point = start.copy()
            point[along] = plunge
            self._go(RAPID, point)
            for depth in _levels(start[inward], end[inward], steps[inward]):
                point[inward] = depth
                self._go(LINE, point)
                point[inward] = start[inward] if depth == end[inward] else depth + back_mm
                self._go(RAPID, point)
        self._go(RAPID, start)

    def _contour_cycle(self, code: float, block: Block) -> None:
        state, words = self._state, block.words
        first = self._labels.find(words.get("P"), state.index, is_before=code == 70)
        last = None if first is None else self._labels.find(words.get("Q"), first - 1)
        if first is None or last is None or not 0 <= last - first < MAX_CONTOUR_LINES:
            state.give_up_and_return(
                "cycle", f"the contour of G{code:g}, from P to Q, is not in this file"
            )
            return
        if self._is_in_contour:
            state.give_up_and_return("cycle", "a contour cannot hold another cycle")
            return
        if code == 70:
            self._finish(first, last)
            return
        rows = self._contour(first, last)
        if first > state.index:
            self._resume_at = last + 1
        unit_mm = state.modes.unit_mm
        depth_mm = words["D"] * unit_mm if "D" in words else self._depth_mm
        is_known = len(rows) > 1 and not (rows[:, Column.MARKS].astype(int) & UNKNOWN).any()
        if code != 73 and is_known and not words.keys() & {"I", "K"} and 0 < depth_mm < 50:
            spare_x = words.get("U", 0) / (2 if state.modes.is_diameter else 1)
            points = _polyline(rows) + np.array([spare_x, 0, words.get("W", 0)]) * unit_mm
            if self._rough(points, X if code == 71 else Z, depth_mm, int(rows[0, Column.KIND])):
                return
        state.give_up_and_return("cycle", f"the passes of this G{code:g} are not known")

    def _contour(self, first: int, last: int) -> Floats:
        """Roughing takes only the shape of these lines, and none of their F, S or modes."""
        self._mover.end_corner()
        with self._state.trial() as state:
            state.modes.feed = 1.0
            self._run(first, last)
            return state.take_rows()

    def _run(self, first: int, last: int) -> None:
        self._is_in_contour = True
        for index in range(first, last + 1):
            self._execute(index)
        self._mover.end_corner()
        self._is_in_contour = False

    def _finish(self, first: int, last: int) -> None:
        """G70. Its moves carry its own line, and keep any feed or speed of the contour."""
        state = self._state
        start, feed, motion, row = (
            state.position,
            state.modes.feed,
            state.modes.motion,
            len(state.rows),
        )
        state.restore_feed()
        spindle_serial, feed_serial = state.modes.spindle_serial, state.feed_serial
        self._run(first, last)
        if state.modes.spindle_serial != spindle_serial:  # the contour has an S of its own
            state.fixed_speed_lines.add(state.index + 1)
        marks = KEEP_WHOLE | KEEP_FEED * (state.feed_serial != feed_serial)
        for at in range(row + Column.MARKS, len(state.rows), Column.COUNT):
            state.rows[at] = int(state.rows[at]) | marks
        self._go(RAPID, start)
        state.modes.motion = motion
        if state.modes.feed != feed:  # controls differ in which of the two stays in force
            state.modes.feed = math.nan

    def _rough(self, points: Floats, inward: int, depth_mm: float, infeed: int) -> bool:
        """Passes at each depth up to the contour, and then one along it. Not for pockets."""
        start, along = np.array(self._state.position), X + Z - inward
        outward = np.sign(start[inward] - points[0, inward])
        heights = points[:, inward] * outward
        is_monotonic = (np.diff(heights) > -_SLACK_MM).all() and np.isfinite(points).all()
        if not (is_monotonic and 0 < start[inward] * outward - heights[0] < MAX_PASSES * depth_mm):
            return False
        heights = np.maximum.accumulate(heights)
        away = np.zeros(3)
        away[inward], away[along] = outward, np.sign(start[along] - points[-1, along])
        away *= np.nan_to_num(self._retract_mm)
        for level in _levels(start[inward], points[0, inward], depth_mm)[:-1]:
            point = start.copy()
            point[inward] = level
            self._go(min(infeed, LINE), point)
            point[along] = _reach(level * outward, heights, points[:, along])
            self._go(LINE, point)
            point += away
            self._go(RAPID, point)
            point[along] = start[along]
            self._go(RAPID, point)
        self._go(min(infeed, LINE), points[0])
        for point in points[1:]:
            self._go(LINE, point)
        self._go(RAPID, start)
        return True


def _levels(start: float, end: float, step: float) -> list[float]:
    """From one step past `start`, to `end`."""
    if start == end:
        return []
    count = math.ceil(abs(end - start) / step - 1e-9) if step else 1
    return [*(start + math.copysign(step * n, end - start) for n in range(1, count)), end]


def _reach(height: float, heights: Floats, places: Floats) -> float:
    """Where a pass first touches the contour."""
    after = int(heights.searchsorted(height))
    if after == len(heights):
        return float(places[-1])
    return float(np.interp(height, heights[after - 1 : after + 1], places[after - 1 : after + 1]))


def _polyline(rows: Floats) -> Floats:
    arcs = solve_arcs(rows, np.zeros(len(rows), bool), np.zeros(3))
    points = []
    for row, centre, sweep, fits in zip(rows, arcs.centre, arcs.sweep_rad, arcs.fits, strict=True):
        if row[Column.KIND] >= CLOCKWISE:
            if not (fits and abs(sweep) < 7 and row[Column.NORMAL] == 1):
                return np.full((2, 3), np.nan)
            x, _, z = row[Column.START] - centre
            angles = np.linspace(0, sweep, math.ceil(abs(sweep) / _CHORD_RAD) + 1)[1:-1]
            turned = complex(z, x) * np.exp(1j * angles)
            points += [centre + np.array([at.imag, 0, at.real]) for at in turned]
        points.append(row[Column.END])
    return np.array(points)
