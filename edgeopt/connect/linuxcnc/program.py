"""Where a G-code program taps or threads.

The text is the only place to see such a move coming, and LinuxCNC's status does not even name
a G33 or G33.1 while it runs.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path

from edgeopt.connect.linuxcnc.ini import MachineIni
from edgeopt.connect.linuxcnc.listing import AXIS_WORD, JUMP, O_WORD, Listing
from edgeopt.importers.text import byte_for_byte

# G codes times ten, as LinuxCNC reports them.
SYNCHRONIZED_CODES = {
    330: "threading",
    760: "threading",
    331: "tapping",
    740: "tapping",
    840: "tapping",
}
_MOTION_CODES = {
    0,
    10,
    20,
    30,
    50,
    51,
    52,
    *range(382, 386),
    *range(700, 731),
    *range(800, 900, 10),
}

_IGNORED = re.compile(r"\([^)\n]*\)|;.*|[ \t\r]")
_NAME = re.compile(r"<[^>\n]*>")
_G_CODE = re.compile(r"g\+?(\d+\.?\d*)")
_MAY_SYNCHRONIZE = re.compile(r"g\+?0*(?:33|7[46]|84)(?!\d)")
_COMPUTED_CODE = re.compile(r"g[#\[]")
_TOOL_ENDS = re.compile(r"^[^/]*?m0*(?:6|2|30)(?![\d.])")
_CALL = re.compile(rf"{O_WORD}<?0*(.+?)>?call|m0*98(?!\d).*?p0*([^a-z\n]+)", re.MULTILINE)
_DEFINITION = re.compile(rf"{O_WORD}<?0*(.+?)>?sub|{O_WORD}0*(\d+)$", re.MULTILINE)


class Program:
    """`is_opaque` means that a synchronised move may come anywhere, unannounced."""

    def __init__(
        self, code: str = "", listings: Sequence[Listing] = (), *, is_opaque: bool = False
    ) -> None:
        self.listings, self.is_opaque = listings, is_opaque
        self._states: dict[int, str] = {}
        self._risky_lines: list[int] = []  # a synchronised move, or a jump that may lead to one
        self._last_lines_of_tools: list[int] = []
        state = None
        for number, line in enumerate(_NAME.sub("", code).split("\n"), 1):
            codes = {round(float(word[:9]) * 10) for word in _G_CODE.findall(line)}
            named = [SYNCHRONIZED_CODES[code] for code in codes & SYNCHRONIZED_CODES.keys()]
            if named or (codes & _MOTION_CODES and not line.startswith("/")):
                state = named[0] if named else None
            if state and (named or AXIS_WORD.search(line)):
                self._states[number] = state
            if number in self._states or JUMP.search(line):
                self._risky_lines.append(number)
            elif _TOOL_ENDS.search(line):
                self._last_lines_of_tools.append(number)

    def state_at(self, line: int) -> str | None:
        """`tapping` or `threading`, if this line is such a move."""
        return self._states.get(line)

    def state_before(self, line: int) -> str | None:
        """That of the last such move up to this line, if the same tool made it."""
        ends = self._last_lines_of_tools
        start = max(ends[: bisect_left(ends, line)], default=0)
        return self._states.get(max((n for n in self._states if start < n <= line), default=0))

    def lines_to_synchronized(self, line: int) -> float:
        """How soon the present tool can get to such a move. Infinite if it cannot."""
        if self.is_opaque:
            return 0
        risky = self._risky_lines[bisect_left(self._risky_lines, line) :][:1]
        end = self._last_lines_of_tools[bisect_right(self._last_lines_of_tools, line) :][:1]
        return risky[0] - line if risky and (not end or risky < end) else math.inf


OPAQUE = Program(is_opaque=True)


def read_program(path: Path, ini: MachineIni) -> Program:
    try:
        main, *others = _code_and_callees(path, ini, {path})
    except OSError:
        return OPAQUE
    texts = [_NAME.sub("", code) for code in (main, *others)]
    if any(map(_COMPUTED_CODE.search, texts)):
        return OPAQUE
    listings = list(map(Listing, texts))
    if not any(map(_MAY_SYNCHRONIZE.search, texts)):
        return Program("", listings)
    # LinuxCNC reports the line that moves, but not which file it is in.
    return Program("", listings, is_opaque=True) if others else Program(main, listings)


def _code_and_callees(path: Path, ini: MachineIni, seen: set[Path]) -> Iterator[str]:
    """This file without comments and blanks, then those it calls. OSError if one is missing."""
    code = _IGNORED.sub("", byte_for_byte(path.read_bytes()).lower())
    yield code
    called: set[str | None] = {"".join(groups) for groups in _CALL.findall(code)}
    called -= {"".join(groups) for groups in _DEFINITION.findall(code)}
    for word, subroutine in ini.remaps.items():
        is_move = word[0] in "gm" and word not in ("m6", "m61")
        if is_move and re.search(rf"{word[0]}0*{re.escape(word[1:])}(?![\d.])", code):
            called.add(subroutine)
    for name in called:
        files = (folder / f"{name}.ngc" for folder in ini.subroutine_folders)
        if name is None or (callee := next(filter(Path.is_file, files), None)) is None:
            raise FileNotFoundError(name)
        if callee not in seen:
            seen.add(callee)
            yield from _code_and_callees(callee, ini, seen)
