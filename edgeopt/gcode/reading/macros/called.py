"""Which of the files beside a program a call means."""

import re

from edgeopt.errors import InputError, about
from edgeopt.gcode.reading.beside import Beside
from edgeopt.gcode.reading.size import check_text
from edgeopt.gcode.reading.source import Source
from edgeopt.importers.text import byte_for_byte

_ISO_ENDINGS = ("", ".NC", ".CNC", ".NGC", ".TAP", ".TXT", ".EIA", ".ISO", ".PRG")
_PLAIN_NAME = re.compile(r"[\w.+-]+")
_HEADER = re.compile(rb"(?m)^ *[O:] *(\d{1,9}) *$")
_UNITS = re.compile(rb"BEGIN +PGM.* (MM|INCH)\b")


def with_called_file(source: Source, code: str, is_o_word: bool, beside: Beside) -> Source | None:
    """The source with that file after it, if there is one and it is what the call names."""
    if any(file.code == code for file in source.files):
        return None
    if not (found := beside.find(_names(source, code, is_o_word))):
        return None
    with about(found.path.name):
        check_text(found.data)
    try:
        called = Source(found.data, source.dialect)
    except InputError:
        return None
    return (
        source.joined(called, found.path.name, code)
        if _fits(source, called, code, is_o_word)
        else None
    )


def _names(source: Source, code: str, is_o_word: bool) -> list[str]:
    name = code[1:].strip("<>") if source.dialect == "iso" else code
    if not _PLAIN_NAME.fullmatch(name):  # a path may lead to any folder of the control
        return []
    if source.dialect == "heidenhain":
        return [name if name.endswith(".H") else f"{name}.H"]
    if source.dialect == "siemens":
        return [f"{name}.SPF", f"_N_{name}_SPF"]
    if is_o_word:
        return [f"{name}.NGC"]
    stems = dict.fromkeys(letter + name.zfill(width) for letter in ("O", "") for width in (1, 4, 5))
    return [stem + ending for stem in stems for ending in _ISO_ENDINGS]


def _fits(source: Source, called: Source, code: str, is_o_word: bool) -> bool:
    if source.dialect == "heidenhain":
        return _UNITS.findall(called.code)[:1] == _UNITS.findall(source.code)[:1]
    if source.dialect == "siemens":
        return True
    if is_o_word:
        return f"{code}SUB" in byte_for_byte(called.code).replace(" ", "")
    header = _HEADER.search(called.code)
    return (not header or f"O{int(header[1])}" == code) and called.has(rb"M *99")
