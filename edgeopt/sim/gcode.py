"""The simulated mill's own reader of plain ISO G-code: lines, arcs by I, J and K, and G81."""

import cmath
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_WORD = re.compile(r"([A-Z]) *([-+]?[\d.]+)")
_COMMENT = re.compile(r"\(.*?\)|;.*")
_PLANES = {17: (0, 1), 18: (2, 0), 19: (1, 2)}
_HOME_MM = 0.0, 0.0, 50.0

Points = NDArray[np.float64]


class Move(NamedTuple):
    """A rapid has no feed. An arc turns by `sweep_rad` about `centre`, in the axes of `plane`."""

    line: int
    tool: int
    n_rpm: float
    f_mm_min: float
    start: Points
    end: Points
    plane: tuple[int, int] = 0, 1
    centre: complex = 0j
    sweep_rad: float = 0.0

    @property
    def spoke(self) -> complex:
        return complex(*self.start[list(self.plane)]) - self.centre

    @property
    def length_mm(self) -> float:
        if not self.sweep_rad:
            return math.dist(self.start, self.end)
        rise_mm = (self.end - self.start)[3 - sum(self.plane)]
        return math.hypot(abs(self.spoke) * self.sweep_rad, rise_mm)

    def points(self, shares: Points) -> Points:
        points: Points = self.start + shares[:, None] * (self.end - self.start)
        if self.sweep_rad:
            flat = self.centre + self.spoke * np.exp(1j * self.sweep_rad * shares)
            points[:, self.plane[0]], points[:, self.plane[1]] = flat.real, flat.imag
        return points


def read_moves(text: str) -> list[Move]:
    return [move for move in _moves(text) if move.length_mm > 1e-9]


def _moves(text: str) -> Iterator[Move]:
    at, plane, motion, scale = np.array(_HOME_MM), _PLANES[17], 0, 1.0
    tool, n_rpm, f_mm_min, hole = 0, 0.0, 0.0, {"R": 0.0, "Z": 0.0}
    for line, block in enumerate(text.upper().splitlines(), 1):
        pairs = _WORD.findall(_COMMENT.sub("", block))
        words = {letter: float(number) for letter, number in pairs}
        for code in (float(number) for letter, number in pairs if letter == "G"):
            motion = int(code) if code in (0, 1, 2, 3, 80, 81) else motion
            plane, scale = _PLANES.get(int(code), plane), {20: 25.4, 21: 1.0}.get(int(code), scale)
        tool, n_rpm = int(words.get("T", tool)), words.get("S", n_rpm)
        words = {letter: value * scale for letter, value in words.items()}
        f_mm_min = words.get("F", f_mm_min)
        if not words.keys() & set("XYZIJK"):
            continue
        end = np.array([words.get(axis, old) for axis, old in zip("XYZ", at, strict=True)])
        move = Move(line, tool, n_rpm, f_mm_min if motion else 0.0, at, end, plane)
        if motion == 81:
            hole, top_mm = {key: words.get(key, old) for key, old in hole.items()}, at[2]
            for z_mm, feed in ((top_mm, 0), (hole["R"], 0), (hole["Z"], f_mm_min), (top_mm, 0)):
                end = np.array([*end[:2], z_mm])
                yield move._replace(f_mm_min=feed, start=at, end=end)
                at = end
        else:
            yield _bent(move, words, is_clockwise=motion == 2) if motion in (2, 3) else move
            at = end


def _bent(move: Move, words: dict[str, float], *, is_clockwise: bool) -> Move:
    axes = list(move.plane)
    spoke = -complex(*(words.get("IJK"[axis], 0.0) for axis in axes))
    centre = complex(*move.start[axes]) - spoke
    turn_rad = cmath.phase((complex(*move.end[axes]) - centre) / spoke)
    sign = -1 if is_clockwise else 1
    sweep_rad = (sign * turn_rad - 1e-9) % math.tau  # one that ends at its start is a whole circle
    return move._replace(centre=centre, sweep_rad=sign * sweep_rad)
