"""The calls, loops and jumps of ISO programs: M98 and M97, GOTO and WHILE, and o-words."""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property

from edgeopt.gcode.reading.flow import Flow, Go, Jump
from edgeopt.gcode.reading.source import Source

_MAY_JUMP = re.compile(r"M0*(?:2|30|47|9[6-9]|198)(?![\d.])|[O:%]|END|WHILE")
_PROGRAM = re.compile(r"[O:](\d{1,9})")
_O_WORD = re.compile(r"(?:N\d+)?O0*(\d+|<[^>]*>)([A-Z]{2,})(.*)")
_M_CODE = re.compile(r"M0*(2|30|47|9[6-9]|198)(?![\d.])")
_GOTO = re.compile(r"(IF.*)?GOTO(?:(\d{1,9})$)?")
_LOOP_EDGE = re.compile(r"(DO|END)(\d+)$")
_COUNT = re.compile(r"\[(\d{1,12})\.?0*\]")
_CLOSERS = {"ENDIF": "IF", "ENDWHILE": "WHILE", "WHILE": "DO", "ENDREPEAT": "REPEAT"}


class Labels:
    """The lines of N words."""

    def __init__(self, source: Source) -> None:
        self._source = source

    @cached_property
    def _offsets(self) -> dict[int, list[int]]:
        offsets = defaultdict(list)
        for found in re.finditer(rb"(?m)^[ /]*N *(\d{1,9})", self._source.code):
            offsets[int(found[1])].append(found.start())
        return offsets

    def find(self, number: float | None, index: int, is_before: bool = False) -> int | None:
        """The next after a line, or the last before it, going round the file's end."""
        if number is None or number != number or not (offsets := self._offsets.get(int(number))):
            return None
        place = bisect_right(offsets, self._source.starts[index])
        return self._source.line_at(offsets[(place - is_before) % len(offsets)])


def iso_flow(source: Source, lines: dict[int, str], labels: Labels) -> Flow:
    """`lines` are those that hold more than a plain move."""
    texts = {at: line.replace(" ", "").lstrip("/") for at, line in lines.items()}
    texts = {at: text for at, text in texts.items() if _MAY_JUMP.search(text)}
    flow = Flow(source.line_count)
    programs: dict[int, int] = {}
    for at, text in texts.items():
        if header := _PROGRAM.fullmatch(text):
            programs.setdefault(int(header[1]), at)
    for at in list(programs.values())[1:]:
        flow.jumps[at] = Jump(Go.END)
    loops: dict[str, int] = {}
    for at, text in texts.items():
        if _O_WORD.fullmatch(text):
            continue
        if code := _M_CODE.search(text):
            _add_m_code(flow, at, int(code[1]), text, programs, labels)
        elif goto := _GOTO.search(text):
            target = labels.find(int(goto[2]), at) if goto[2] else None
            if goto[1] or target is None:
                flow.branch(at, target)
            else:
                flow.jumps[at] = Jump(Go.TO, target)
        elif edge := _LOOP_EDGE.search(text):
            if edge[1] == "DO":
                loops[edge[2]] = at
            else:
                flow.branch(loops.pop(edge[2], 0), at)
    for at in loops.values():
        flow.branch(at, source.line_count - 1)
    _add_o_words(flow, texts)
    return flow


def _whole(letters: str, text: str) -> int | None:
    found = re.search(rf"[{letters}](\d{{1,12}})\.?0*(?![\d.])", text)
    return int(found[1]) if found else None


def _add_m_code(
    flow: Flow, at: int, code: int, text: str, programs: dict[int, int], labels: Labels
) -> None:
    if code in (2, 30, 47):
        flow.jumps[at] = Jump(Go.END)
    elif code == 96 or (code == 99 and "P" in text):
        flow.branch(at, None)
    elif code == 99:
        flow.jumps[at] = Jump(Go.RETURN)
    else:
        number, count, target = _whole("P", text), _whole("LK", text), None
        if code == 97:
            target = labels.find(number, at)
        elif code == 98 and number is not None and not re.search("[HQ]", text):
            if number not in programs and count is None and number % 10_000 in programs:
                count, number = divmod(number, 10_000)  # P31000 runs O1000 three times
            target = programs[number] + 1 if number in programs else None
        if target is None or target >= flow.line_count:
            name = "its subprogram" if number is None else f"subprogram {number}"
            flow.jumps[at] = Jump(
                Go.MISSING, name=name, code="" if number is None else f"O{number}"
            )
            return
        flow.jumps[at] = Jump(Go.CALL, target, 1 if count is None else count)
        if count is None and re.search("[LK]", text):
            flow.branch(at, at)


def _add_o_words(flow: Flow, texts: dict[int, str]) -> None:
    words = [(at, found) for at, text in texts.items() if (found := _O_WORD.fullmatch(text))]
    subs = {found[1]: at for at, found in words if found[2] == "SUB"}
    opened: dict[tuple[str, str], tuple[int, str]] = {}
    for at, found in words:
        name, keyword, rest = found.groups()
        if keyword == "CALL":
            is_here = name in subs and subs[name] + 1 < flow.line_count
            missing = Jump(Go.MISSING, name=f"o{name}", code=f"O{name}")
            flow.jumps[at] = Jump(Go.CALL, subs[name] + 1) if is_here else missing
        elif keyword in ("ENDSUB", "RETURN"):
            flow.jumps[at] = Jump(Go.RETURN)
            if keyword == "ENDSUB" and name in subs:
                flow.jumps[subs[name]] = Jump(Go.OVER, at + 1)
        elif (name, _CLOSERS.get(keyword)) in opened:
            first, argument = opened.pop((name, _CLOSERS[keyword]))
            count = _COUNT.fullmatch(argument) if keyword == "ENDREPEAT" else None
            if count is None:
                flow.branch(first, at)
            else:
                flow.jumps[first] = Jump(Go.OVER, first + 1 if int(count[1]) else at + 1)
                flow.jumps[at] = Jump(Go.REPEAT, first + 1, int(count[1]) - 1, at)
        elif keyword in _CLOSERS.values():
            opened[name, keyword] = at, rest
    for first, _ in opened.values():
        flow.branch(first, flow.line_count - 1)
