"""Reads an NC program into moves. What cannot be known is marked, and never guessed."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from edgeopt.gcode.moves import Motion, Moves, Notice, ToolNote
from edgeopt.gcode.reading.beside import Beside
from edgeopt.gcode.reading.columns import Columns
from edgeopt.gcode.reading.header import compensation_offsets, stated_stock
from edgeopt.gcode.reading.interpreter import Interpreter
from edgeopt.gcode.reading.notices import Notices
from edgeopt.gcode.reading.program import (
    FIXED,
    Options,
    Program,
    StatedBar,
    StatedBox,
    Units,
    Words,
)
from edgeopt.gcode.reading.sharing import Lines, Sharing
from edgeopt.gcode.reading.size import BYTES_A_MOVE, check_text, require_memory
from edgeopt.gcode.reading.source import HEAD_BYTES, Source
from edgeopt.gcode.reading.tool_comments import tool_notes
from edgeopt.gcode.reading.trace import UNKNOWN, Column, Floats
from edgeopt.gcode.reading.units import NAMES, UnitHints, weigh_units
from edgeopt.gcode.reading.unknowns import code_names

__all__ = ["FIXED", "Beside", "Program", "StatedBar", "StatedBox", "UnitHints", "read_program"]
_GAPS = ("missing_call", "branch", "not_reached")
_THOUSANDTHS_FROM = 2000  # the median coordinate with no point
_NO_HINTS = UnitHints()


def read_program(
    data: bytes,
    *,
    lathe: bool | None = None,
    block_skip: bool | None = None,
    inch: bool = False,
    units: Units | None = None,
    hints: UnitHints = _NO_HINTS,
    harmless: Collection[str] = (),
    beside: Beside | None = None,
) -> Program:
    """`block_skip` is the machine's switch, if known. `harmless` codes change nothing at all.

    A program that states no units is in `units`. Without that, the evidence and the `hints` are
    weighed against `inch`, the shop's usual unit. Calls are followed into the files `beside` it.
    """
    check_text(data)
    source = Source(data)
    options = Options(lathe, block_skip, inch, units, code_names(harmless), beside)
    interpreter = Interpreter(source, options)
    program = _read(source, options, interpreter)
    if units or interpreter.control.stated_unit_mm or "unit_mm" in interpreter.state.doubts:
        return program
    notes = {each: _tools(interpreter, each == "inch", program.moves) for each in NAMES}
    units, why = weigh_units(program, notes, hints)
    options = options._replace(units=units)
    if (units == "inch") != inch:
        del program, interpreter
        program = _read(source, options, Interpreter(source, options))
    notice = Notice(int(program.moves["line"][0]), "units", why)
    return replace(program, options=options, notices=sorted([*program.notices, notice]))


def read_rewritten(program: Program, data: bytes) -> Program:
    """As its original was read."""
    source = Source(data)
    options = program.options._replace(lathe=program.is_lathe, is_own_result=True)
    return _read(source, options, Interpreter(source, options))


def _tools(interpreter: Interpreter, is_inch: bool, moves: Moves) -> list[ToolNote]:
    names, is_lathe = list(interpreter.control.spindle.tools), interpreter.habits.is_lathe
    notes = tool_notes(interpreter.source, names, interpreter.remarks, is_inch, is_lathe, moves)
    return [interpreter.calls.at_its_call(note) for note in notes]


def _read(source: Source, options: Options, interpreter: Interpreter) -> Program:
    if not options.is_own_result:
        size_bytes = BYTES_A_MOVE * interpreter.route.blocks
        require_memory(size_bytes, f"the {interpreter.route.blocks:,} blocks that it runs")
    trace = interpreter.trace()
    if len(trace) > interpreter.route.blocks and not options.is_own_result:
        require_memory(BYTES_A_MOVE * len(trace) - trace.nbytes, f"its {len(trace):,} moves")
    state, stated_mm = interpreter.state, interpreter.control.stated_unit_mm
    notices = state.notices
    _check_points(source, trace, notices)
    columns = Columns(trace, state, interpreter.source)
    moves = columns.moves
    words, set_ups = columns.words, columns.set_ups
    word_lines = trace[:, Column.FEED_INDEX].astype(np.int32) + 1
    del trace, columns
    _share_words(interpreter, moves, words, word_lines)
    is_inch = stated_mm > 1 if stated_mm else options.begins_in_inches
    tools = _tools(interpreter, is_inch, moves)
    is_feed = moves["motion"] != Motion.RAPID
    lengths_mm, feeds = moves["length_mm"][is_feed], moves["f_mm_min"][is_feed]
    folded = notices.folded()
    return Program(
        moves=moves,
        words=words,
        tools=tools,
        set_ups=set_ups,
        notices=folded,
        is_lathe=interpreter.habits.is_lathe,
        is_inch=is_inch,
        stock=stated_stock(source, is_inch),
        offsets=compensation_offsets(source, moves, tools),
        is_whole=not any(notice.kind in _GAPS for notice in folded),
        feed_length_mm=float(lengths_mm.sum()),
        feed_time_s=float(60 * (lengths_mm[feeds > 0] / feeds[feeds > 0]).sum()),
        source=source,
        options=options,
        checkpoints=state.checkpoints,
        held=interpreter.held,
        restated_speeds=interpreter.control.spindle.restated,
    )


def _share_words(interpreter: Interpreter, moves: Moves, words: Words, word_lines: Lines) -> None:
    sharing, held, calls = Sharing(moves, words), interpreter.held, interpreter.calls
    if calls_files := len(interpreter.source.files) > 1:
        sharing.keep_feeds(moves["line"] > calls.own_lines)
        sharing.keep_speeds(words["speed_line"][words["speed_line"] > calls.own_lines])
    if filled := [at + 1 for at, each in interpreter.statements.items() if each.has_values]:
        sharing.bind_variables(filled)
    sharing.bind_restated(interpreter.source, interpreter.control.spindle.restated, held)
    is_held = np.isin(word_lines, [*held.feeds])
    sharing.bind_corners(interpreter.source, interpreter.state.checkpoints, is_held)
    if held.feeds or held.speeds:
        sharing.bind_held_words(held, word_lines, interpreter.barriers())
    sharing.bind_repeats()
    if calls_files:
        calls.show_at_calls(moves, words)


def _check_points(source: Source, trace: Floats, notices: Notices) -> None:
    """A Fanuc may be set to take "X15" as 0.015, and its posts therefore write "X15."."""
    head = source.code[:HEAD_BYTES]
    bare = list(re.finditer(rb"[XYZ]-?0*([1-9]\d{0,9})(?![\d.])", head))
    if source.dialect != "iso" or not bare:
        return
    if np.median([int(word[1]) for word in bare]) >= _THOUSANDTHS_FROM:
        detail = "coordinates with no decimal point seem to be thousandths, so nothing is changed"
        notices.add(source.line_at(bare[0].start()), "no_decimal_point", detail)
        trace[:, Column.MARKS] = trace[:, Column.MARKS].astype(int) | UNKNOWN
    elif re.search(rb"[XYZ]-?\d+\.(?!\d)", head):
        for word in bare:
            detail = "a coordinate with no decimal point is read in whole units, not thousandths"
            notices.add(source.line_at(word.start()), "no_decimal_point", detail)
