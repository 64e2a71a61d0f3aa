"""The drilling cycles of a mill, in any dialect, as their separate moves."""

import math
from collections.abc import Iterator

from edgeopt.gcode.reading import codes
from edgeopt.gcode.reading.block import Block, Call, Cycle
from edgeopt.gcode.reading.motion import Mover
from edgeopt.gcode.reading.state import State
from edgeopt.gcode.reading.trace import (
    DRILL,
    FEED_BEFORE,
    KEEP_FEED,
    KEEP_WHOLE,
    RAPID,
    STOPS,
    SYNCHRONIZED,
    UNKNOWN,
)

PECK_CLEARANCE_MM = 0.254  # LinuxCNC's; elsewhere it is a parameter of about this size
MAX_STROKES = 10_000  # of one block
_SLACK = 1e-9


class Drilling:
    def __init__(self, state: State, mover: Mover, is_linuxcnc: bool) -> None:
        self._state, self._mover, self._is_linuxcnc = state, mover, is_linuxcnc
        self.motion_before = -1.0
        self._words: dict[str, float] = {}
        self._top_mm = math.nan
        self._cycle = Cycle()  # as last defined, on a Siemens or a Heidenhain
        self._block_marks = 0  # before the block's own move was made to keep its feed

    def begin(self) -> None:
        state = self._state
        self.motion_before = state.modes.motion if state.modes.motion <= 3 else -1.0
        self._words = {}
        self._top_mm = math.nan if "Z" in state.doubts else state.position[2]

    def drill(self, block: Block) -> None:
        """A block under G73 to G89."""
        state, modes, words = self._state, self._state.modes, block.words
        is_call = bool(codes.CALLS.intersection(block.m))
        for letter in "ZRQ" if is_call else "ZRQPIJK":
            if letter in words:
                is_doubted = state.is_unsure and words[letter] != self._words.get(letter)
                self._words[letter] = math.nan if is_doubted else words[letter]
        turning, _ = self._mover.orientation.turn(block, is_feed=False)
        if not (turning or words.keys() & {*"XYZR@^"}):
            return
        state.next_marks |= turning
        cycle = self._cycle_of_words()
        has_own_pecks = modes.motion in (73, 83) and "I" in words  # K is then the least peck
        holes = 1 if is_call or has_own_pecks else words.get("L", words.get("K", 1))
        if (depths_mm := self._depths(cycle, holes)) is None:
            return
        words.pop("Z", None)
        marks = _marks_of(cycle) | UNKNOWN * block.has_variable
        for _ in range(int(holes)):
            if state.position[2] < cycle.r:
                self._go(RAPID, cycle.r, marks)
            state.move(RAPID, *self._mover.target(block), marks)
            self._hole(cycle, depths_mm, marks)
        if not holes:  # a Haas goes there, and a Fanuc does not
            state.doubts.update(axis for axis in "XY" if words.keys() & {axis, "@", "^"})

    def _cycle_of_words(self) -> Cycle:
        modes, words = self._state.modes, self._words
        code, unit_mm = modes.motion, modes.unit_mm
        r_mm, bottom_mm = (words.get(letter, math.nan) * unit_mm for letter in "RZ")
        r_mm += self._top_mm if modes.is_incremental else modes.shift_z
        bottom_mm += r_mm if modes.is_incremental else modes.shift_z
        pecks = [words.get("Q", 0), 0, 0]
        if "I" in words and "Q" not in words:  # a Haas's first peck, its lessening and the least
            pecks = [words.get(letter, 0) for letter in "IJK"]
        peck_mm, less_mm, least_mm = (abs(each) * unit_mm * (code in (73, 83)) for each in pecks)
        return Cycle(
            r=r_mm,
            top=r_mm,
            bottom=bottom_mm,
            leave=r_mm if modes.returns_to_r else max(self._top_mm, r_mm),
            peck=peck_mm,
            lessening=less_mm,
            least_peck=least_mm,
            breaks=0 if code == 83 else MAX_STROKES,
            dwell_s=seconds_of(words.get("P", 0)) if code in (82, 86, 89) else 0,
            feed_out=0 if code in codes.TAPPING or code in (85, 89) else None,
            is_tapping=code in codes.TAPPING,
        )

    def prepare(self, block: Block) -> None:
        """Before a block of a Siemens or a Heidenhain: takes its cycle, and whether it is modal."""
        state = self._state
        if block.cycle:
            self._cycle = Cycle() if state.is_unsure else block.cycle
            if state.is_unsure:  # the one before may still be called
                state.fixed_feed_indices.add(state.cycle_feed_index)
            state.cycle_feed_index = None
        self._block_marks = state.block_marks
        if state.is_unsure and (block.call is Call.MODAL or state.needs_blocks):
            if block.call or block.cycle:  # the moves after this may drill, or not
                self._cycle, state.needs_blocks = Cycle(), True
        elif block.call or block.cycle:
            state.needs_blocks = block.call is Call.MODAL
        if self._is_called(block) and self._cycle.has_own_feed:
            state.restore_feed()
            state.block_marks |= KEEP_FEED

    def _is_called(self, block: Block) -> bool:
        is_move = not block.words.keys().isdisjoint("XYZABC") or block.holes is not None
        return block.call is Call.NOW or (self._state.needs_blocks and is_move)

    def call(self, block: Block) -> None:
        """After the block's own move."""
        state, modes = self._state, self._state.modes
        if not self._is_called(block):
            return
        z_mm = math.nan if "Z" in state.doubts else state.position[2]
        cycle = self._cycle.in_mm(modes.unit_mm, z_mm if self._cycle.is_relative else modes.shift_z)
        if (depths_mm := self._depths(cycle, len(block.holes or ()) or 1)) is None:
            return
        marks = _marks_of(cycle) | FEED_BEFORE * (
            block.cycle is not None or block.holes is not None
        )
        if state.cycle_feed_index and not cycle.feed_out:
            state.block_marks, marks = self._block_marks, marks | FEED_BEFORE
        elif cycle.has_own_feed:
            marks |= KEEP_FEED
        if not block.holes:
            self._hole(cycle, depths_mm, marks)
        for point in block.holes or ():
            place = Block({"X": point.real, "Y": point.imag}, absolute="XY")
            state.move(RAPID, *self._mover.target(place), marks)
            self._hole(cycle, depths_mm, marks)

    def _depths(self, cycle: Cycle, holes: float) -> list[float] | None:
        """Where each stroke ends. A cycle that cannot be followed is given up."""
        depths_mm: list[float] = []
        sizes = (cycle.peck, cycle.lessening, cycle.least_peck, cycle.back, cycle.pitch or 1)
        feeds = (cycle.feed or 1, cycle.feed_out or 1, cycle.first_share)
        is_known = all(each >= 0 for each in sizes) and all(each > 0 for each in feeds)
        if is_known and self._state.modes.normal == 2 and cycle.bottom <= cycle.r and holes >= 0:
            for depth_mm in _strokes(cycle):
                depths_mm.append(depth_mm)
                if len(depths_mm) * max(holes, 1) > MAX_STROKES:
                    break
            else:
                return depths_mm
        detail = "this cycle is not followed, or its depth, R plane or count is not known"
        self._state.give_up("cycle", detail, SYNCHRONIZED * cycle.is_tapping)
        return None

    def _hole(self, cycle: Cycle, depths_mm: list[float], marks: int) -> None:
        state, feed = self._state, self._feed_of(cycle)
        self._go(RAPID, cycle.r, marks)
        for count, depth_mm in enumerate(depths_mm):
            if count and count % (cycle.breaks + 1) == 0:
                self._go(RAPID, cycle.r, marks)
                self._go(RAPID, depths_mm[count - 1] + PECK_CLEARANCE_MM, marks)
            elif count:
                self._go(RAPID, depths_mm[count - 1] + (cycle.back or PECK_CLEARANCE_MM), marks)
            share = 1 if count else cycle.first_share
            self._feed(depth_mm, feed and feed * share, marks)
        if cycle.dwell_s > 0:
            state.wait_s = cycle.dwell_s
        if cycle.feed_out is not None:
            is_all_fed = self._is_linuxcnc and state.modes.motion != 85  # others feed only to R
            self._feed(cycle.leave if is_all_fed else cycle.r, cycle.feed_out or feed, marks)
        self._go(RAPID, cycle.leave, marks)

    def _feed_of(self, cycle: Cycle) -> float | None:
        """As an F word would give it, or None for the F in force."""
        if cycle.pitch:
            return self._state.feed_of_pitch(cycle.pitch, cycle.rpm)
        return cycle.feed or (self._state.modes.feed if cycle.has_own_feed else None)

    def _feed(self, z_mm: float, feed: float | None, marks: int) -> None:
        if feed is None:
            self._go(DRILL, z_mm, marks)
            return
        with self._state.own_feed(feed, self._state.cycle_feed_index):
            self._go(DRILL, z_mm, marks)

    def _go(self, kind: int, z_mm: float, marks: int) -> None:
        state = self._state
        x_mm, y_mm, from_mm = state.position
        if z_mm != from_mm or "Z" in state.doubts:
            state.move(kind, (x_mm, y_mm, z_mm), "Z", marks | STOPS)


def _marks_of(cycle: Cycle) -> int:
    return KEEP_WHOLE | SYNCHRONIZED * cycle.is_tapping


def _strokes(cycle: Cycle) -> Iterator[float]:
    peck, depth = cycle.peck, cycle.top - cycle.peck
    while peck > 0 and depth > cycle.bottom + _SLACK:
        yield depth
        if cycle.lessening or cycle.factor != 1:
            peck = max(peck * cycle.factor - cycle.lessening, cycle.least_peck or cycle.lessening)
        depth -= peck
    yield cycle.bottom


def seconds_of(pause: float) -> float:
    """A P word, or an X with no point: milliseconds on a Fanuc, and seconds elsewhere."""
    return pause / 1000 if pause >= 50 else pause
