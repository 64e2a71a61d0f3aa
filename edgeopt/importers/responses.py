"""Reads a measured frequency response from a table, as m/N against Hz."""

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

_HEADER_WITHIN_ROWS, MAX_POINTS = 100, 70_000
_LENGTHS = "m", "mm", "um", "micron", "microns", "nm", "in", "inch", "mil", "mils"
METRES = {word: unit_factor("motion_mm", word) / 1000 for word in (*_LENGTHS, "μm")}
METRES["g"] = GRAVITY_M_S2
NEWTONS = {word: unit_factor("force_n", word) for word in ("n", "kn", "lbf")}
NEWTONS["lb"] = NEWTONS["lbf"]
_DERIVATIVES = {"s": 1, "mobility": 1, "s2": 2, "g": 2, "accelerance": 2, "inertance": 2}
_COLUMNS = {
    "frequency": r"f|freq\w*|k?hz|omega",
    "real": r"re|real\w*",
    "imaginary": r"im|imag\w*",
    "magnitude": r"mag\w*|amp\w*|abs|modulus|betrag",
    "phase": r"phase|angle|arg",
}


class Response(NamedTuple):
    frequency_hz: NDArray[np.float64]
    receptance_m_n: NDArray[np.complex128]


def words_of(text: str) -> list[str]:
    text = re.sub(r"\s*(\^|\*\*)-?2|/s(ec)?/s(ec)?", lambda m: "2" if m[1] else "/s2", tidy(text))
    text = re.sub(r"\bn(s2?)\b", r"n \1", re.sub(r"(?<![a-z])sec(?![a-z])", "s", text.lower()))
    text = re.sub(r"\b(m?m)s[-\u2212]?2", r"\1 s2", text)
    return re.findall(r"s2|[^\W\d_]+", text)


def receptance(
    frequency_hz: NDArray[np.float64], values: NDArray[np.complex128], words: list[str]
) -> Response:
    """With no unit it is m/N, so any mistake makes the tool seem weaker than it is."""
    if "db" in words:
        raise InputError("its response is in dB. Export it on a linear scale, such as m/N.")
    lengths = [word for word in words if word in METRES]
    forces = [word for word in words if word in NEWTONS]
    if bool(lengths) != bool(forces) and lengths != ["in"]:
        raise InputError(f"its response is in {(lengths or forces)[-1]}, not a motion per force.")
    factor = METRES[lengths[-1]] / NEWTONS[forces[-1]] if forces else 1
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
        words = words_of(str(cell)[:200])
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
    body = [*top[header + 1 :], *islice(grid.rows, MAX_POINTS + 1)]
    if len(body) > MAX_POINTS:
        raise InputError(f"it has more than {MAX_POINTS} rows. Export fewer frequencies.")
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
    of_frequency, of_first, of_second = map(words_of, titles)
    frequency *= 1000 if "khz" in of_frequency else 1 / math.tau if "rad" in of_frequency else 1
    if "phase" in columns:
        is_degrees = np.abs(second).max(initial=0) > 7 or any("deg" in w for w in of_second)
        values = first * np.exp(1j * (np.radians(second) if is_degrees else second))
    else:
        values = first + 1j * second
    if not NEWTONS.keys() & of_first:
        of_first += _unit_in_caption(top[:header])
    return receptance(frequency, values.astype(complex), of_first)


def _unit_in_caption(rows: list[list[Cell]]) -> list[str]:
    """Only a quotient or a response's name counts: a caption may also give the tool's size."""
    text = " ".join(str(cell)[:200] for row in rows for cell in row[:20])
    stated = re.findall(r"(?i)\S{1,12}/(?:k?n|lbf?)\b\S{0,6}|mobility|accelerance|inertance", text)
    return words_of(" ".join(stated))
