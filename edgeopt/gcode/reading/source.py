"""A file's bytes, and beside them its code: the same length, in capitals, with comments blanked."""

import re
from bisect import bisect_left, bisect_right
from copy import copy
from typing import Literal, NamedTuple

import numpy as np

from edgeopt.errors import InputError
from edgeopt.importers.text import byte_for_byte, unmarked

Dialect = Literal["iso", "siemens", "heidenhain"]

MAX_BYTES = 256 * 2**20
MAX_LINE_BYTES = 10_000
HEAD_BYTES = 2**16
_TOP_BYTES = 2**12
_LONGEST_LINE = 251  # LinuxCNC's buffer of 255 holds the line's end too
_LONGEST_GRBL_CODE = 79  # its buffer of 80 holds no comments
SHORT_LINE = 50  # a line up to this length has room for any new words

FENCE = re.compile(rb"EDGEOPT[ :_-]*(OFF|ON)\b")
_OURS = re.compile(rb"[(;* -]*(?=EDGEOPT\b)")

_HEIDENHAIN = re.compile(rb"^[ \t]*\d*[ \t]*BEGIN +PGM\b", re.M)
_SIEMENS_NAME = re.compile(rb"%_N_\w+_[MS]PF")
_MAY_BE_SIEMENS = re.compile(rb"[=A-Z](?:[A-Z]|7[01]0|(?<==)).*")  # quick to search for
_SIEMENS = re.compile(
    rb"^[^(;<\n]*?(?:\b(?:SUPA|G710|G700|DIAMON|MCALL|CYCLE\d+|TRANS|GOTO[FB])\b"
    rb"|\bDEF +(?:REAL|INT)\b|\bR\d+ ?="
    rb"|\b(?:CR|T|LIMS) ?=|\b(?:MSG|WORKPIECE) ?\()",
    re.M,
)
# Only after a block's number does "* -" begin a heading. In a formula it multiplies.
_FIRST_STAR = b"|".join(rb"(?<=^[ /\d]{%d}\*)" % width for width in range(16))
_COMMENTS = {
    # A remark may hold one more pair of brackets, or run to the end of its line.
    "iso": re.compile(rb"\((?:[^()\n]+|\([^()\n]*\)(?=[^(\n]*\)))*[^)\n]*\)?|;.*"),
    "siemens": re.compile(rb'MSG *\( *"[^"\n]*" *\)|;.*'),
    # A block goes on after "~", with the parameters of a cycle.
    "heidenhain": re.compile(rb"(?m)(?:;.*)?~ *\n(?:.*~ *\n)*.*|;.*|\*(?:%b) *-.*" % _FIRST_STAR),
}
_MARLIN = re.compile(rb"(?m)(?:POST|FLAVOR).*MARLIN|^M(?:84 S\d|117 +[A-Z]{2}|300 S\d+ P)")
# Marlin's messages, beeps and waits are as good as comments. Its S is often no speed.
_OF_MARLIN = (
    rb"|\bM(?:11[478]|300|400)\b.*|\bM(?:18|84) S\d+|(?<=\bM[01] ).+"
    rb"|(?:(?<=\bG4 )|(?<=\bM106 ))S[\d.]+"
)
_SPACES = bytes.maketrans(b"\t\x1a\x0c\xa0", b"    ")
_BLANK = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


class File(NamedTuple):
    """The lines of one file in a source. A called file has a name, and the code that calls it."""

    first: int
    stop: int
    name: str = ""
    code: str = ""


class Source:
    """Lines count from 0 here, and from 1 in all that is shown."""

    def __init__(self, data: bytes, dialect: Dialect | None = None) -> None:
        self.data = data
        # A transfer from a control is often padded with NULs, as paper tape was.
        body = unmarked(data).lstrip(b"\0")
        self.lead_in = len(data) - len(body)  # bytes before the first line's text
        text = _text_of(body.rjust(len(data))) + b"\n"
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        self.starts = np.concatenate([[0], ends + 1])
        self.line_count = len(ends)
        lengths = np.diff(self.starts)
        if lengths.max() > MAX_LINE_BYTES:
            raise InputError(
                f"line {lengths.argmax() + 1} is longer than the limit of {MAX_LINE_BYTES:,} "
                "characters, so this is not an NC program"
            )
        self.files = [File(0, self.line_count)]
        self.dialect = dialect or _dialect_of(text[:HEAD_BYTES])
        self.comments: list[tuple[int, bytes]] = []  # with the offset of each
        self.fences: list[tuple[int, bool]] = []  # the offset, and whether it says OFF
        self.stamps: list[int] = []
        self.is_marlin = self.dialect == "iso" and bool(_MARLIN.search(text, 0, _TOP_BYTES))
        comment = _COMMENTS[self.dialect].pattern + _OF_MARLIN * self.is_marlin
        self.code = re.sub(comment, self._blank, text)

    def _blank(self, comment: re.Match[bytes]) -> bytes:
        offset, text = comment.start(), comment[0]
        ours = _OURS.match(text) if b"EDGEOPT" in text else None
        if ours and not FENCE.match(text, ours.end()):
            self.stamps.append(offset)  # it quotes the user, and is evidence of nothing
        else:
            self.comments.append((offset, text))
            if b"EDGEOPT" in text and (fence := FENCE.search(text)):
                self.fences.append((offset, fence[1] == b"OFF"))
        return text.translate(_BLANK)

    def joined(self, called: "Source", name: str, code: str) -> "Source":
        """With the lines of a called file after its own."""
        both, shift = copy(self), len(self.code)
        both.data, both.code = self.data + b"\n" + called.data, self.code + called.code
        both.starts = np.append(self.starts, called.starts[1:] + shift)
        both.line_count = self.line_count + called.line_count
        both.comments = self.comments + [(at + shift, text) for at, text in called.comments]
        both.files = [*self.files, File(self.line_count, both.line_count, name, code)]
        return both

    def file_of(self, index: int) -> File:
        return self.files[bisect_right(self.files, index, key=lambda file: file.first) - 1]

    def place(self, index: int) -> str:
        file = self.file_of(index)
        return f"{file.name}, " * bool(file.name) + f"line {index - file.first + 1}"

    def comments_on(self, index: int) -> str:
        first, stop = (bisect_left(self.comments, (at,)) for at in self.starts[index : index + 2])
        return byte_for_byte(b" ".join(text for _, text in self.comments[first:stop]))

    def is_blank(self, first: int, stop: int) -> bool:
        return self.code[self.starts[first] : self.starts[stop]].isspace()

    def room(self, index: int) -> int:
        """By how many characters a line may grow, and still be read by all that read it now."""
        code = self.line(index)
        room = _LONGEST_LINE - len(code)
        if self.dialect == "iso":
            # GRBL itself drops spaces, but not every sender does.
            for length in (len(code.strip()), len(code.replace(" ", ""))):
                if length <= _LONGEST_GRBL_CODE + 1:
                    room = min(room, _LONGEST_GRBL_CODE - length)
        return max(room, 0)

    def line(self, index: int) -> str:
        return byte_for_byte(self.code[self.starts[index] : self.starts[index + 1] - 1])

    def line_at(self, offset: int) -> int:
        return int(self.starts.searchsorted(offset, "right")) - 1

    def has(self, pattern: bytes) -> bool:
        return re.search(pattern, self.code) is not None


def _text_of(data: bytes) -> bytes:
    if data.startswith(b"%PDF"):
        raise InputError("line 1: this is a PDF document, not an NC program")
    text = data.rstrip(b"\0").ljust(len(data))
    if (nul := text.find(b"\0")) >= 0:
        line = text.count(b"\n", 0, nul) + 1
        raise InputError(
            f"line {line} has a NUL byte: this is a binary file, or it is UTF-16, which no control "
            "reads. Save the program as ASCII"
        )
    if b"\r" in text:
        text = text.replace(b"\r\r\n", b"  \n").replace(b"\r\n", b" \n").replace(b"\r", b"\n")
    return text.replace(b"\xc2\xa0", b"  ").translate(_SPACES).upper()


def _dialect_of(head: bytes) -> Dialect:
    if b"BEGIN" in head and _HEIDENHAIN.search(head):
        return "heidenhain"
    starts = (head.rfind(b"\n", 0, sign.start()) + 1 for sign in _MAY_BE_SIEMENS.finditer(head))
    is_siemens = _SIEMENS_NAME.search(head) or any(_SIEMENS.match(head, at) for at in starts)
    return "siemens" if is_siemens else "iso"
