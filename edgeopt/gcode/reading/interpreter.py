"""Takes a program along its route: long runs of plain moves as arrays, and the rest by block."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator

import numpy as np

from edgeopt.errors import InputError
from edgeopt.gcode.reading.block import Block, Unknown
from edgeopt.gcode.reading.control import Control
from edgeopt.gcode.reading.fences import Fences
from edgeopt.gcode.reading.flow import Route, Span
from edgeopt.gcode.reading.habits import habits_of
from edgeopt.gcode.reading.iso import IsoParser
from edgeopt.gcode.reading.iso_flow import Labels, iso_flow
from edgeopt.gcode.reading.klartext import KlartextParser, klartext_flow
from edgeopt.gcode.reading.motion import Mover
from edgeopt.gcode.reading.notices import Notices
from edgeopt.gcode.reading.pauses import Pauses
from edgeopt.gcode.reading.plain import MAX_RUN, MIN_RUN, PlainLines, X, Y, Z, can_run
from edgeopt.gcode.reading.program import Options
from edgeopt.gcode.reading.remarks import remarks_of
from edgeopt.gcode.reading.siemens import parse_siemens, siemens_flow
from edgeopt.gcode.reading.source import Source
from edgeopt.gcode.reading.state import KEEP_FEED, KEEP_WHOLE, RESTART, Floats, State
from edgeopt.gcode.reading.turning import Turning

_SLASH = re.compile(r" *(?:N? *\d+ *)?/")
_NUMBERED = re.compile(r"N(?<![A-Z_]N) *[-+.\d]|:")  # an N word, or a label
_NOTHING = Block()
_SAMPLE_LINES = 200


class Interpreter:
    def __init__(self, source: Source, options: Options, notices: Notices) -> None:
        self._source, self._skips = source, options.block_skip
        if source.dialect == "iso" and source.line_count > _SAMPLE_LINES:
            _refuse_other_text(source)
        self._plain = plain = PlainLines(source)
        lines = {at: source.line(at) for at in np.flatnonzero(~plain.is_plain).tolist()}
        self.habits = habits_of(source, plain, lines, options.lathe)
        self.state = State(notices)
        labels = Labels(source)
        # A parser has a memory, so looking ahead needs one of its own.
        self._parse, self._preview = self._parser(), self._parser()
        if source.dialect == "heidenhain":
            flow = klartext_flow(source, lines)
        else:
            flow = (siemens_flow if source.dialect == "siemens" else iso_flow)(
                source, lines, labels
            )
        optional = {at for at, line in lines.items() if "/" in line and _SLASH.match(line)}
        self.route = Route(flow, optional, options.block_skip, notices)
        self.state.most_moves += self.route.blocks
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
        is_single[[at for at in self.route.entries | self.route.exits if at < len(is_single)]] = (
            True
        )
        if self.habits.is_lathe:
            is_single |= plain.has_bare_centre | (np.nan_to_num(plain.values[Y]) != 0)
        self._singles = [*np.flatnonzero(is_single).tolist(), source.line_count]
        self._read = self._unreadable = self._span_number = 0
        self._first_fault = ""

    def _parser(self) -> Callable[[str, int], Block]:
        if self._source.dialect == "heidenhain":
            return KlartextParser(self._source, self.state)
        return parse_siemens if self._source.dialect == "siemens" else IsoParser()

    def _ahead(self) -> Iterator[tuple[int, Block]]:
        spans = self.route.spans
        for number in range(self._span_number, len(spans)):
            first = self.state.index + 1 if number == self._span_number else spans[number].first
            for index in range(first, spans[number].stop):
                line = self._source.line(index)
                if line.strip() or index in self.remarks:
                    yield index, self._preview(line, index)

    def trace(self) -> Floats:
        for number, span in enumerate(self.route.spans):
            self._span_number = number
            self._run(span)
        self._mover.end_corner()
        if self.route.returns_to_caller:
            self.state.need_feed()
            self.state.fix_speed()
        has_move = ~np.isnan(self._plain.values[X : Z + 1]).all(axis=0)
        del self._plain
        trace = self.state.take_trace()
        if self._unreadable * 2 > self._read or len(trace) <= self._unreadable:
            raise self._no_program()
        for index in np.flatnonzero(has_move & ~self.route.is_reached)[:1].tolist():
            self.state.notices.add(index, "not_reached", "the program does not come to this move")
        return trace

    def _no_program(self) -> InputError:
        cause = self._first_fault or f"no move is made from line 1 to line {self.state.index + 1}"
        return InputError(f"{cause}: this is not an NC program")

    def _run(self, span: Span) -> None:
        state, index = self.state, span.first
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
            index = max(index + 1, self._turning.take_resumption())

    def _execute(self, index: int) -> Block | None:
        """Returns the block, unless it is skipped."""
        state, line = self.state, self._source.line(index)
        state.block_marks = 0
        if state.is_unsure or index in self.route.exits or index in self.route.entries:
            state.checkpoint()
            state.block_marks = KEEP_WHOLE | KEEP_FEED * (index in self.route.exits)
            if state.is_unsure:  # what comes next here need not come next on the machine
                state.need_feed()
        if not line or line.isspace():
            return _NOTHING
        if _NUMBERED.search(line):
            state.next_marks |= RESTART
        block = self._parse(line, index)
        self._count(block, index)
        if block.is_optional and not self._runs_optional(block):
            return None
        self.control.execute(block)
        call, unknowns = self.route.missing.get(index), self.control.unknowns
        if call and not unknowns.is_harmless(call.code):
            unknowns.meet(Unknown("missing_call", call.code, f"{call.name} is not in this file"))
        return block

    def _runs_optional(self, block: Block) -> bool:
        """Its F and S are kept so that the program works with the switch either way."""
        state = self.state
        if block.words or block.g or block.problem or block.unknowns:
            state.checkpoint()
            state.need_feed()
            state.block_marks = KEEP_FEED | KEEP_WHOLE
            if self._skips is None:
                state.warn("block_skip", "this block may be skipped, so it is left as it is")
            elif self._skips:
                state.fix_speed()
        state.is_unsure |= self._skips is None
        return not self._skips

    def _count(self, block: Block, index: int) -> None:
        self._read += 1
        if block.problem and block.problem[0] == "unreadable":
            self._unreadable += 1
            self._first_fault = self._first_fault or f"line {index + 1}: {block.problem[1]}"


def _refuse_other_text(source: Source) -> None:
    """A long log or table is told by its first lines, before any time is spent on the rest."""
    parse = IsoParser()
    problems = [parse(source.line(index), index).problem for index in range(_SAMPLE_LINES)]
    faults = [
        f"line {index + 1}: {problem[1]}" for index, problem in enumerate(problems) if problem
    ]
    if len(faults) > 0.9 * _SAMPLE_LINES:
        raise InputError(f"{faults[0]}: this is not an NC program")
