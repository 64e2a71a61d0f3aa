"""Reads a measured frequency response from a table or a Universal File, as m/N against Hz."""

import math
import re
from collections import Counter
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeopt.errors import InputError
from edgeopt.importers.tables.columns import tidy
from edgeopt.importers.tables.grids import Cell, Grid, grids_of
from edgeopt.importers.tables.numbers import decimal_mark, is_missing, parse_number
from edgeopt.importers.tables.sheet import Sheet
from edgeopt.units import GRAVITY_M_S2, unit_factor

_HEADER_WITHIN_ROWS, _MAX_POINTS = 100, 70_000
_LENGTHS = "m", "mm", "um", "micron", "microns", "nm", "in", "inch", "mil", "mils"
_METRES = {word: unit_factor("motion_mm", word) / 1000 for word in (*_LENGTHS, "μm")}
_METRES["g"] = GRAVITY_M_S2
_NEWTONS = {word: unit_factor("force_n", word) for word in ("n", "kn", "lbf")}
_NEWTONS["lb"] = _NEWTONS["lbf"]
_DERIVATIVES = {"s": 1, "mobility": 1, "s2": 2, "g": 2, "accelerance": 2, "inertance": 2}
_COLUMNS = {
    "frequency": r"f|freq\w*|k?hz|omega",
    "real": r"re|real\w*",
    "imaginary": r"im|imag\w*",
    "magnitude": r"mag\w*|amp\w*|abs|modulus|betrag",
    "phase": r"phase|angle|arg",
}
_UFF_MARK = re.compile(rb"(?m)^ {0,4}-1 *\r?\n")
_UFF_NUMBER = re.compile(r"[-+]?\d{0,20}\.\d{1,20}(?:[eE][-+]?\d{1,3})?")
_UFF_QUANTITIES = {11: "mobility", 12: "accelerance"}
_UFF_FREQUENCY_RESPONSE = 4


class Response(NamedTuple):
    frequency_hz: NDArray[np.float64]
    receptance_m_n: NDArray[np.complex128]


def _words(text: str) -> list[str]:
    text = re.sub(r"\s*(\^|\*\*)-?2|/s(ec)?/s(ec)?", lambda m: "2" if m[1] else "/s2", tidy(text))
    text = re.sub(r"\bn(s2?)\b", r"n \1", re.sub(r"(?<![a-z])sec(?![a-z])", "s", text.lower()))
    text = re.sub(r"\b(m?m)s[-\u2212]?2", r"\1 s2", text)
    return re.findall(r"s2|[^\W\d_]+", text)


def _receptance(
    frequency_hz: NDArray[np.float64], values: NDArray[np.complex128], words: list[str]
) -> Response:
    """With no unit it is m/N, so any mistake makes the tool seem weaker than it is."""
    if "db" in words:
        raise InputError("its response is in dB. Export it on a linear scale, such as m/N.")
    lengths = [word for word in words if word in _METRES]
    forces = [word for word in words if word in _NEWTONS]
    if bool(lengths) != bool(forces) and lengths != ["in"]:
        raise InputError(f"its response is in {(lengths or forces)[-1]}, not a motion per force.")
    factor = _METRES[lengths[-1]] / _NEWTONS[forces[-1]] if forces else 1
    derivative = max((_DERIVATIVES.get(word, 0) for word in words), default=0)
    kept = frequency_hz > 0
    values = values[kept] * factor / (2j * math.pi * frequency_hz[kept]) ** derivative
    return Response(frequency_hz[kept], values)


@np.errstate(all="ignore")
def table_response(content: bytes) -> Response:
    for grid in grids_of(content, None):
        top = list(islice(grid.rows, _HEADER_WITHIN_ROWS))
        for index, row in enumerate(top):
            if columns := _response_columns(row):
                return _below_header(grid, top, index, columns)
    raise InputError(
        "it has no header that names a frequency with real and imaginary parts, or with magnitude "
        'and phase. One that does is "frequency (Hz), real (m/N), imag (m/N)".'
    )


def _response_columns(row: list[Cell]) -> dict[str, int] | None:
    found: dict[str, list[int]] = {}
    for index, cell in enumerate(row):
        words = _words(str(cell)[:200])
        for name, pattern in reversed(_COLUMNS.items()):
            if any(re.fullmatch(pattern, word) for word in words):
                found.setdefault(name, []).append(index)
                break
    for names in (("frequency", "real", "imaginary"), ("frequency", "magnitude", "phase")):
        if all(name in found for name in names):
            if len(found[names[1]]) > 1:
                raise InputError("it holds several responses. Save each axis as its own file.")
            return {name: found[name][0] for name in names}
    return None


def _below_header(
    grid: Grid, top: list[list[Cell]], header: int, columns: dict[str, int]
) -> Response:
    body = [*top[header + 1 :], *islice(grid.rows, _MAX_POINTS + 1)]
    if len(body) > _MAX_POINTS:
        raise InputError(f"it has more than {_MAX_POINTS} rows. Export fewer frequencies.")
    width = len(top[header])
    rows: dict[int, list[Cell]] = {}
    titles = [str(top[header][index]) for index in columns.values()]
    for number, row in enumerate(body, header + 2):
        cells = [row[index] if index < len(row) else "" for index in columns.values()]
        if any(str(cell).strip() for cell in row[width:]):
            raise InputError(f"row {number} has more cells than the header.")
        if not rows and not re.search(r"\d", str(cells[0])):  # a row of units
            titles = [f"{title} {cell}" for title, cell in zip_longest(titles, cells)]
        elif row != top[header] and not any(map(is_missing, cells)):
            rows[number] = cells
    mark = decimal_mark(Sheet(Path("it"), grid.separator, [], rows, Counter(), []), range(3))
    numbers = np.empty((len(rows), 3))
    for index, (number, cells) in enumerate(rows.items()):
        if None in (parsed := [parse_number(cell, mark) for cell in cells]):
            raise InputError(f'row {number} has "{cells[parsed.index(None)]!s:.40}" for a number.')
        numbers[index] = parsed
    frequency, first, second = numbers.T
    of_frequency, of_first, of_second = map(_words, titles)
    frequency *= 1000 if "khz" in of_frequency else 1 / math.tau if "rad" in of_frequency else 1
    if "phase" in columns:
        is_degrees = np.abs(second).max(initial=0) > 7 or any("deg" in w for w in of_second)
        values = first * np.exp(1j * (np.radians(second) if is_degrees else second))
    else:
        values = first + 1j * second
    if not _NEWTONS.keys() & of_first:
        of_first += _unit_in_caption(top[:header])
    return _receptance(frequency, values.astype(complex), of_first)


def _unit_in_caption(rows: list[list[Cell]]) -> list[str]:
    """Only a quotient or a response's name counts: a caption may also give the tool's size."""
    text = " ".join(str(cell)[:200] for row in rows for cell in row[:20])
    stated = re.findall(r"(?i)\S{1,12}/(?:k?n|lbf?)\b\S{0,6}|mobility|accelerance|inertance", text)
    return _words(" ".join(stated))


def is_uff(content: bytes) -> bool:
    return bool(_UFF_MARK.match(content.removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")))


def uff_response(content: bytes, axis: str) -> Response:
    """Of several responses, it takes the one that was struck and measured along `axis`."""
    try:
        content = content.removeprefix(b"\xef\xbb\xbf")
        starts = re.finditer(rb"(?m)^ {0,4}-1 *\r?\n +(58|164)(b.*| *\r?)\n", content)
        found, units = [], (1.0, 1.0)
        for start in islice(starts, 1000):
            lines = content[start.end() : start.end() + 2000].split(b"\n")[:11]
            if start[1] == b"164":
                length, force = lines[1].upper().replace(b"D", b"E").split()[:2]
                units = float(length), float(force)
            elif int(lines[5][:5]) == _UFF_FREQUENCY_RESPONSE:
                found.append((start, lines))
        direct = [(s, lines) for s, lines in found if _uff_axis(lines) is not None]
        if len(direct) > 1:
            direct = [(s, lines) for s, lines in direct if _uff_axis(lines) == 1 + (axis == "y")]
        if len(direct) != 1:
            raise InputError(
                f"it should hold one frequency response (dataset 58, function 4) that was struck "
                f"and measured along {axis}, and it holds {len(direct)}."
            )
        [(start, lines)] = direct
        data = content[start.end() + sum(len(line) + 1 for line in lines) :]
        return _uff_function(lines, start[2].split(), data, units)
    except (ValueError, IndexError) as error:
        raise InputError("it begins like a Universal File, but is cut short or damaged.") from error


def _uff_axis(lines: list[bytes]) -> int | None:
    measured, struck = (abs(int(lines[5][at : at + 4].strip() or 0)) for at in (51, 76))
    return measured if measured == struck or not struck else None


@np.errstate(all="ignore")
def _uff_function(
    lines: list[bytes], binary: list[bytes], data: bytes, units: tuple[float, float]
) -> Response:
    kind, count, is_even = map(int, lines[6].split()[:3])
    first_hz, step_hz = float(lines[6][30:43]), float(lines[6][43:56])
    if kind not in (5, 6):
        raise InputError("its response has no phase. Export it as complex numbers.")
    if not 0 <= count <= _MAX_POINTS:
        raise InputError(f"it has more than {_MAX_POINTS} points. Export fewer frequencies.")
    columns = 2 if is_even else 3
    if binary:
        order = "<" if binary[1] == b"1" else ">"
        numbers = np.frombuffer(data, f"{order}f{4 if kind == 5 else 8}", count * columns)
    else:
        text = _UFF_MARK.split(data, maxsplit=1)[0].decode("latin-1").upper().replace("D", "E")
        numbers = np.array(_UFF_NUMBER.findall(text)[: count * columns], float)
    table = numbers.astype(float).reshape(count, columns)
    frequency_hz = first_hz + step_hz * np.arange(count) if is_even else table[:, 0]
    # Labels come in Latin-1 and in UTF-8, where µ and ² are the same bytes after a 0xC2.
    motion, force = (
        _words(line[46:].replace(b"\xc2", b"").decode("latin-1")) for line in lines[8:10]
    )
    words = [*motion, *force, _UFF_QUANTITIES.get(int(lines[8][:10]), "")]
    if not _METRES.keys() & words:
        words.append("m")
        table[:, -2:] /= units[0]
    if not _NEWTONS.keys() & words:
        words.append("n")
        table[:, -2:] *= units[1]
    return _receptance(frequency_hz, table[:, -2] + 1j * table[:, -1], words)
