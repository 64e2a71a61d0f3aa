"""Takes a program along its route: long runs of plain moves as arrays, and the rest by block."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from edgeopt.errors import InputError
from edgeopt.gcode.reading.block import Block
from edgeopt.gcode.reading.calls import Calls
from edgeopt.gcode.reading.control import Control
from edgeopt.gcode.reading.fences import Fences
from edgeopt.gcode.reading.held import LONGEST_GROWING_LINE, HeldWords
from edgeopt.gcode.reading.macros.route import Span
from edgeopt.gcode.reading.macros.statements import Filled, Store
from edgeopt.gcode.reading.motion import Mover
from edgeopt.gcode.reading.pauses import Pauses
from edgeopt.gcode.reading.plain import MAX_RUN, MIN_RUN, X, Y, Z, can_run
from edgeopt.gcode.reading.program import Options
from edgeopt.gcode.reading.remarks import remarks_of
from edgeopt.gcode.reading.script import Script
from edgeopt.gcode.reading.source import Source
from edgeopt.gcode.reading.state import State
from edgeopt.gcode.reading.trace import KEEP_FEED, KEEP_WHOLE, RESTART, Floats
from edgeopt.gcode.reading.turning import Turning

_NUMBERED = re.compile(r"N(?<![A-Z_]N) *[-+.\d]|:")  # an N word, or a label
_READS_F_OR_S = re.compile(r"# *4[135][01]9(?!\d)|#<_(?:FEED|RPM)>|\$(?:P|A[AC])_[FS]\b|SYSREAD")
_SWITCH = re.compile(r"/\d?")
_NOTHING = Block()


class Interpreter:
    def __init__(self, program: Source, options: Options) -> None:
        script = Script(program, options)
        self.source = source = script.source  # with the files that it calls
        self.route, self.habits, self._plain = script.route, script.habits, script.plain
        self.statements, self._skips = script.flow.statements, options.block_skip
        self.calls, self.held = Calls(source), HeldWords(source)
        self.held.kept_lines |= script.optional
        self.state = State(self.calls)
        self._parse, self._preview = script.parser(self.state), script.parser(self.state)
        self.state.most_moves += self.route.blocks
        plain, labels = script.plain, script.labels
        self._mover = Mover(self.state, self.habits.is_lathe)
        self._turning = Turning(self.state, self._mover, labels, self._execute)
        self.control = Control(
            self.state, self.habits, source.dialect, self._turning, self._mover, options.harmless
        )
        self.remarks = remarks_of(source)
        self.control.begin(
            options.begins_in_inches,
            names_tools=any(each.is_change and each.tool for each in self.remarks.values()),
        )
        self._pauses = Pauses(self.control, source, self.remarks, self._ahead)
        self._fences = Fences(source, self.state)
        is_single = ~plain.is_plain | self.route.is_branch
        is_single[[*self.remarks, *self._fences.edges]] = True
        flow_edges = self.route.entries | self.route.exits
        is_single[[at for at in flow_edges if at < len(is_single)]] = True
        if self.habits.is_lathe:
            is_single |= plain.has_bare_centre | (np.nan_to_num(plain.values[Y]) != 0)
        self._singles = [*np.flatnonzero(is_single).tolist(), source.line_count]
        self._read = self._unreadable = self._span_number = 0
        self._first_fault = ""
        self._span = self.route.spans[0]
        self._skipped = range(0)  # the contour that a roughing cycle has passed over

    def _ahead(self) -> Iterator[tuple[int, Block]]:
        spans = self.route.spans
        for number in range(self._span_number, len(spans)):
            span = spans[number]
            first = self.state.index + 1 if number == self._span_number else span.first
            for index in range(first, span.stop):
                filled = span.filled if index == span.stop - 1 else None
                line = filled.text if filled else self.source.line(index)
                if line.strip() or index in self.remarks:
                    yield index, self._preview(line, index)

    def trace(self) -> Floats:
        state, caller = self.state, 0
        for number, span in enumerate(self.route.spans):
            self._span_number, self._span = number, span
            self.control.saved_modes.enter(span.depth)
            if span.first < self.calls.own_lines:
                caller = span.stop - 1
            else:
                state.feed_serial += 1
                self.calls.enter(span.first, caller, state.feed_serial)
            self._run(span)
        self._mover.end_corner()
        if self.route.returns_to_caller:
            state.need_feed()
            state.fix_speed()
            self.held.freeze_feed(state.modes.feed_index)
        for index in filter(None, state.fixed_feed_indices):
            self.held.freeze_feed(index)
        for index, detail in self.route.notices.items():
            self.calls.add(index, "branch", detail)
        has_move = ~np.isnan(self._plain.values[X : Z + 1]).all(axis=0)
        del self._plain
        trace = self.state.take_trace()
        if self._unreadable * 2 > self._read or len(trace) <= self._unreadable:
            raise self._no_program()
        is_left = (has_move & ~self.route.is_reached)[: self.calls.own_lines]
        for index in np.flatnonzero(is_left)[:1].tolist():
            self.state.notices.add(index, "not_reached", "the program does not come to this move")
        return trace

    def barriers(self) -> list[int]:
        """The lines, from 1, that a variable may not reach with the value that it had above."""
        stores = (at for at, each in self.statements.items() if Store in map(type, each.steps))
        long = np.flatnonzero(np.diff(self.source.starts) > LONGEST_GROWING_LINE).tolist()
        ends = [at + step for at in (*stores, *self.route.exits) for step in (0, 1)]
        return [at + 1 for at in (*ends, *long, *self.route.entries)]

    def _no_program(self) -> InputError:
        cause = self._first_fault or f"no move is made from line 1 to line {self.state.index + 1}"
        return InputError(f"{cause}: this is not an NC program")

    def _run(self, span: Span) -> None:
        state, index = self.state, span.first
        if index in self._skipped:
            index = self._skipped.stop
        if index < span.stop:
            self._skipped = range(0)
        while index < span.stop:
            stop = min(self._singles[bisect_left(self._singles, index)], span.stop, index + MAX_RUN)
            state.index = index
            if self._fences.edges:
                self._fences.enter()
            is_long = stop - index >= MIN_RUN and not span.is_unsure
            if is_long and not self._mover.corner and can_run(state, self.habits.is_lathe):
                self._plain.run(state, index, stop)
                self._read += stop - index
                index = stop
                continue
            state.is_unsure = span.is_unsure or bool(self.route.is_branch[index])
            if block := self._execute(index):
                self._pauses.follow(block)
            self._skipped = range(index + 1, self._turning.take_resumption())
            index = max(index + 1, self._skipped.stop)

    def _execute(self, index: int) -> Block | None:
        """Returns the block, unless it is skipped."""
        state, span, modes = self.state, self._span, self.state.modes
        is_last = index == span.stop - 1
        filled = span.filled if is_last else span.contour.get(index) if span.contour else None
        if not (filled or self.held.feeds):
            return self._block(index, None)
        feed_index, needed = modes.feed_index, len(state.checkpoints)
        block = self._block(index, filled)
        if len(state.checkpoints) > needed:  # something needs the programmed feed
            self.held.freeze_feed(feed_index)
        if filled and modes.is_fenced:
            self.held.kept_lines.add(index)
        if filled and filled.held:
            in_force = {"F": modes.feed} if modes.feed_index == index else {}
            in_force |= {"S": modes.speed} if modes.speed_line == index + 1 else {}
            if block and block.cycle and (own := filled.held[-1][0].line_index):  # Q206
                in_force["F"], state.cycle_feed_index = block.cycle.feed or math.nan, own
            self.held.note(index, filled, in_force)
        return block

    def _block(self, index: int, filled: Filled | None) -> Block | None:
        state, route, line = self.state, self.route, self.source.line(index)
        state.block_marks = 0
        if state.is_unsure or index in route.exits or index in route.entries:
            state.block_marks = KEEP_WHOLE | KEEP_FEED * (index in route.exits)
            # A variable's feed is the same on every way that leads from its word.
            if state.is_unsure or state.modes.feed_index + 1 not in self.held.feeds:
                state.checkpoint()
                if state.is_unsure or index in route.decisions:
                    state.need_feed()  # what comes next here need not come next on the machine
        if _NUMBERED.search(line):
            state.next_marks |= RESTART
        if filled:
            if _READS_F_OR_S.search(line):  # a macro saves them, to put them back later
                state.restore_feed()
                state.fix_speed()
            line = filled.text
            state.block_marks |= KEEP_WHOLE | KEEP_FEED * filled.is_fixed
        block = _NOTHING
        if line and not line.isspace():
            block = self._parse(line, index)
            self._count(block, index)
            if block.is_optional and not self._runs_optional(block, line):
                return None
            self.control.execute(block)
            state.switch = ""
        if self._span.missing and index == self._span.stop - 1:
            self.control.unknowns.meet(self._span.missing)
        return block

    def _runs_optional(self, block: Block, line: str) -> bool:
        """Its F and S are kept so that the program works with the switch either way."""
        state = self.state
        if block.words or block.g or block.problem or block.unknowns:
            state.restore_feed()
            state.block_marks = KEEP_FEED | KEEP_WHOLE
            if self._skips is None:
                state.warn("block_skip", "this block may be skipped, so it is left as it is")
            elif self._skips:
                state.fix_speed()
        if self._skips is None and not state.is_unsure:
            state.is_unsure, state.switch = True, "".join(_SWITCH.findall(line)[:1])
        return not self._skips

    def _count(self, block: Block, index: int) -> None:
        self._read += 1
        if block.problem and block.problem[0] == "unreadable":
            self._unreadable += 1
            self._first_fault = self._first_fault or f"line {index + 1}: {block.problem[1]}"
