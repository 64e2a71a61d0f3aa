"""A program in short steps: what the tool meets in each, and how fast the axes can take it."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from edgeopt.sim.gcode import Move, read_moves
from edgeopt.sim.workpiece import Array, EndMill, Metal, Workpiece, loads_of

ACCELERATION_MM_S2, RAPID_MM_MIN = 2000.0, 24_000.0
_BLEND_MM = 0.05  # by which the controller may round a corner
_STEPS_PER_DIAMETER, _CELLS_PER_DIAMETER = 16, 80


class Toolpath:
    """The arrays have a row for each step. A drill counts as a mill with two teeth."""

    def __init__(
        self, text: str, stock: Sequence[float] | None, tools: Mapping[int, EndMill], metal: Metal
    ) -> None:
        """With no stock, it only moves."""
        least_mm = min(mill.diameter_mm for mill in tools.values())
        moves = [move for move in read_moves(text) if move.tool in tools]
        counts = [math.ceil(move.length_mm / least_mm * _STEPS_PER_DIAMETER) for move in moves]

        def column(name: str) -> Array:
            return np.repeat([getattr(move, name) for move in moves], counts)

        self.line, self.tool = column("line"), column("tool")
        self.n_rpm, self.f_mm_min = column("n_rpm"), column("f_mm_min")
        self.length_mm = column("length_mm") / np.repeat(counts, counts)
        self.teeth, self.diameter_mm = np.array([tools[t][1::-1] for t in self.tool.tolist()]).T
        pairs = zip(moves, counts, strict=True)
        self.end = np.vstack([move.points(np.arange(1, n + 1) / n) for move, n in pairs])
        self.start = np.vstack([moves[0].start, self.end[:-1]])
        ways = (self.end - self.start) / self.length_mm[:, None]
        self._top_mm_s = _top_speeds(moves, counts)

        self._force_n, self._tangential_n = np.zeros((len(ways), 2, 1)), np.zeros((len(ways), 2))
        self.ap_mm = self.ae_mm = np.zeros(len(ways))
        if stock is None:
            return
        workpiece, loads, first = Workpiece(stock, least_mm / _CELLS_PER_DIAMETER), [], 0
        headings = np.exp(1j * np.arctan2(ways[:, 1], ways[:, 0]))
        for tool, run in groupby(self.tool.tolist()):
            steps = slice(first, first := first + len(list(run)))
            depths_mm = workpiece.cut(tools[tool], self.end[steps], headings[steps])
            loads.append(loads_of(tools[tool], metal, depths_mm))
        columns = map(np.concatenate, zip(*loads, strict=True))
        self._force_n, self._tangential_n, self.ap_mm, self.ae_mm = columns
        self._force_n[abs(ways[:, 2]) > 0.9] = 0  # a plunge's side forces cancel

    def __len__(self) -> int:
        return len(self.line)

    def peak_force_n(self, fz_mm: Any, steps: slice = slice(None)) -> Array:
        parts = self._force_n[steps]
        peaks: Array = abs(parts[:, 0] * np.reshape(fz_mm, (-1, 1)) + parts[:, 1]).max(axis=1)
        return peaks

    def power_kw(self, step: int, fz_mm: float, n_rpm: float) -> float:
        shear_n_mm, edge_n = self._tangential_n[step]
        return float((shear_n_mm * fz_mm + edge_n) * math.pi * self.diameter_mm[step] * n_rpm / 6e7)

    def fz_mm(self, speeds_mm_s: Array) -> Array:
        """At the programmed spindle speed."""
        feeds_mm: Array = 60 * speeds_mm_s / self.n_rpm.clip(1) / self.teeth
        return feeds_mm

    def braking_mm_s(self, feed_percent: Any) -> Array:
        """The speed in each step from which the axes can still slow down for all that follows."""
        wanted = np.where(self.f_mm_min > 0, self.f_mm_min * feed_percent / 100, RAPID_MM_MIN) / 60
        return _reachable(np.minimum(wanted, self._top_mm_s)[::-1], self.length_mm[::-1])[::-1]

    def speeds_mm_s(self, feed_percent: Any = 100.0) -> Array:
        """With one override, or with one for each step."""
        return _reachable(self.braking_mm_s(feed_percent), self.length_mm)


def _reachable(speeds_mm_s: Array, lengths_mm: Array) -> Array:
    gained = 2 * ACCELERATION_MM_S2 * np.cumsum(lengths_mm)
    reached: Array = np.sqrt(np.minimum.accumulate(speeds_mm_s**2 - gained) + gained)
    return reached


def _top_speeds(moves: Sequence[Move], counts: Sequence[int]) -> Array:
    """An arc's curve limits the speed, and so does the blend of each corner."""
    radii_mm = np.repeat([abs(m.spoke) if m.sweep_rad else np.inf for m in moves], counts)
    ends = np.array([move.points(np.array([0, 1e-4, 1 - 1e-4, 1])) for move in moves])
    leaving, arriving = (ends[:, k + 1] - ends[:, k] for k in (0, 2))
    leaving, arriving = (w / np.linalg.norm(w, axis=1)[:, None] for w in (leaving, arriving))
    half_cosine = np.sqrt(((1 + (arriving[:-1] * leaving[1:]).sum(axis=1)) / 2).clip(0.3, 1 - 1e-9))
    corners = np.cumsum(counts)[:-1]
    radii_mm[corners] = np.minimum(radii_mm[corners], _BLEND_MM * half_cosine / (1 - half_cosine))
    speeds: Array = np.sqrt(ACCELERATION_MM_S2 * radii_mm)
    return speeds
