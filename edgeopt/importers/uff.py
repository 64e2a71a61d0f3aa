"""Reads a frequency response from a Universal File's dataset 58.

pyuff cannot do this: it loses the µ and the ² of units in Latin-1, so that µm would pass for m.
"""

import re
from itertools import islice

import numpy as np

from edgeopt.errors import InputError
from edgeopt.importers.responses import MAX_POINTS, METRES, NEWTONS, Response, receptance, words_of
from edgeopt.importers.text import byte_for_byte, unmarked, words_in

_DELIMITER = re.compile(rb"(?m)^ {0,4}-1 *\r?\n")
_NUMBER = re.compile(r"[-+]?\d{0,20}\.\d{1,20}(?:[eE][-+]?\d{1,3})?")
_QUANTITIES = {11: "mobility", 12: "accelerance"}
_FREQUENCY_RESPONSE = 4


def is_uff(content: bytes) -> bool:
    return bool(_DELIMITER.match(unmarked(content).lstrip(b"\r\n")))


def uff_response(content: bytes, axis: str) -> Response:
    """Of several responses, it takes the one that was struck and measured along `axis`."""
    try:
        content = unmarked(content)
        starts = re.finditer(rb"(?m)^ {0,4}-1 *\r?\n +(58|164)(b.*| *\r?)\n", content)
        found, units = [], (1.0, 1.0)
        for start in islice(starts, 1000):
            lines = content[start.end() : start.end() + 2000].split(b"\n")[:11]
            if start[1] == b"164":
                length, force = lines[1].upper().replace(b"D", b"E").split()[:2]
                units = float(length), float(force)
            elif int(lines[5][:5]) == _FREQUENCY_RESPONSE:
                found.append((start, lines))
        direct = [(s, lines) for s, lines in found if _axis_of(lines) is not None]
        if len(direct) > 1:
            direct = [(s, lines) for s, lines in direct if _axis_of(lines) == 1 + (axis == "y")]
        if len(direct) != 1:
            raise InputError(
                f"it should hold one frequency response (dataset 58, function 4) that was struck "
                f"and measured along {axis}, and it holds {len(direct)}."
            )
        [(start, lines)] = direct
        data = content[start.end() + sum(len(line) + 1 for line in lines) :]
        return _function(lines, start[2].split(), data, units)
    except (ValueError, IndexError) as error:
        raise InputError("it begins like a Universal File, but is cut short or damaged.") from error


def _axis_of(lines: list[bytes]) -> int | None:
    measured, struck = (abs(int(lines[5][at : at + 4].strip() or 0)) for at in (51, 76))
    return measured if measured == struck or not struck else None


@np.errstate(all="ignore")
def _function(
    lines: list[bytes], binary: list[bytes], data: bytes, units: tuple[float, float]
) -> Response:
    kind, count, is_even = map(int, lines[6].split()[:3])
    first_hz, step_hz = float(lines[6][30:43]), float(lines[6][43:56])
    if kind not in (5, 6):
        raise InputError("its response has no phase. Export it as complex numbers.")
    if not 0 <= count <= MAX_POINTS:
        raise InputError(f"it has more than {MAX_POINTS} points. Export fewer frequencies.")
    columns = 2 if is_even else 3
    if binary:
        order = "<" if binary[1] == b"1" else ">"
        numbers = np.frombuffer(data, f"{order}f{4 if kind == 5 else 8}", count * columns)
    else:
        text = byte_for_byte(_DELIMITER.split(data, maxsplit=1)[0]).upper().replace("D", "E")
        numbers = np.array(_NUMBER.findall(text)[: count * columns], float)
    table = numbers.astype(float).reshape(count, columns)
    frequency_hz = first_hz + step_hz * np.arange(count) if is_even else table[:, 0]
    motion, force = (words_of(words_in(line[46:])) for line in lines[8:10])
    words = [*motion, *force, _QUANTITIES.get(int(lines[8][:10]), "")]
    if not METRES.keys() & words:
        words.append("m")
        table[:, -2:] /= units[0]
    if not NEWTONS.keys() & words:
        words.append("n")
        table[:, -2:] *= units[1]
    return receptance(frequency_hz, table[:, -2] + 1j * table[:, -1], words)
