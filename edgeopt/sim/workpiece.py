"""A block as a height map, and the forces on an end mill from the pieces of flute that are in it.

The law is linear with an edge term, where the optimiser's is Kienzle's.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_LEVELS, _ANGLES, _TURNS = 12, 60, 24  # along the flute, around its front, and within one pitch
_FRONT_RAD = (np.arange(_ANGLES) + 0.5) * np.pi / _ANGLES  # from the left side

Array = NDArray[Any]


class Metal(NamedTuple):
    """Force = (pressure * chip + edge) * width. Pressures are in N/mm², and edges in N/mm."""

    tangential: float
    radial: float
    tangential_edge: float
    radial_edge: float


METALS = {"aluminium": Metal(1150, 330, 20, 13), "steel": Metal(2500, 800, 40, 32)}


class EndMill(NamedTuple):
    diameter_mm: float
    teeth: int
    helix_deg: float = 33.0


class Loads(NamedTuple):
    """For each step: a part for each mm of feed per tooth, and the edge's part.

    `force_n` is across the axis, as a complex number, at each angle of the spindle.
    """

    force_n: Array
    tangential_n: Array  # the mean over a revolution
    ap_mm: Array
    ae_mm: Array


class Workpiece:
    def __init__(self, box: Sequence[float], cell_mm: float) -> None:
        self._low, self._cell_mm, self.top_mm = box[:3], cell_mm, box[5]
        counts = [round((box[axis + 3] - box[axis]) / cell_mm) for axis in (0, 1)]
        self._heights = np.pad(np.full(counts, box[5], np.float32), 1, constant_values=-np.inf)
        self._centres = [
            (box[axis] + (np.arange(count + 2) - 0.5) * cell_mm).astype(np.float32)
            for axis, count in enumerate(counts)
        ]

    def cut(self, mill: EndMill, tips: Array, headings: Array) -> Array:
        """Takes the mill through the tips. Returns the depth that it met, around its front."""
        radius_mm, cell_mm = mill.diameter_mm / 2, self._cell_mm
        # A look just ahead and inside, or the cells of a wall that is already cut would count.
        ahead = radius_mm * np.sin(_FRONT_RAD) + 0.8 * cell_mm
        left = (radius_mm * np.cos(_FRONT_RAD)).clip(cell_mm - radius_mm, radius_mm - cell_mm)
        front = (tips[:, :1] + 1j * tips[:, 1:2]) + (ahead + 1j * left) * headings[:, None]
        rows, columns = (
            ((part - self._low[axis]) / cell_mm + 1)
            .clip(0, len(self._centres[axis]) - 1)
            .astype(int)
            for axis, part in enumerate((front.real, front.imag))
        )
        depths_mm = np.zeros(front.shape, np.float32)
        for step in np.flatnonzero(tips[:, 2] < self.top_mm).tolist():
            x, y, z = tips[step].tolist()
            depths_mm[step] = self._heights[rows[step], columns[step]] - max(z, self._low[2])
            self._stamp(x, y, z, radius_mm)
        return depths_mm.clip(0)

    def _stamp(self, x: float, y: float, z: float, radius_mm: float) -> None:
        xs, ys = self._centres
        i = slice(*xs.searchsorted([x - radius_mm, x + radius_mm]))
        j = slice(*ys.searchsorted([y - radius_mm, y + radius_mm]))
        window, is_under = (
            self._heights[i, j],
            (ys[j] - y) ** 2 <= radius_mm**2 - (xs[i, None] - x) ** 2,
        )
        np.minimum(window, z, out=window, where=is_under)


def loads_of(mill: EndMill, metal: Metal, depths_mm: Array) -> Loads:
    level_mm = max(float(depths_mm.max(initial=0)), 0.01) / _LEVELS
    pitch_rad, width_rad = math.tau / mill.teeth, math.pi / _ANGLES
    shear = (metal.radial + 1j * metal.tangential) * np.sin(_FRONT_RAD)
    law = np.stack([shear, np.full(_ANGLES, metal.radial_edge + 1j * metal.tangential_edge)])
    turns_rad = np.arange(_TURNS)[:, None] * pitch_rad / _TURNS
    lag_rad_mm = 2 * math.tan(math.radians(mill.helix_deg)) / mill.diameter_mm
    force_n = np.zeros((len(depths_mm), 2 * _TURNS), np.complex64)
    for level in range(_LEVELS):
        tooth_rad = turns_rad - (level + 0.5) * level_mm * lag_rad_mm
        apart_rad = abs((tooth_rad - _FRONT_RAD + pitch_rad / 2) % pitch_rad - pitch_rad / 2)
        has_tooth = (1 - apart_rad / width_rad).clip(0)
        per_mm = (law[:, None] * has_tooth * np.exp(1j * _FRONT_RAD)).reshape(-1, _ANGLES)
        force_n += (depths_mm - level * level_mm).clip(0, level_mm) @ per_mm.T.astype(np.complex64)
    ap_mm = depths_mm.max(axis=1)
    area_mm2 = depths_mm @ np.sin(_FRONT_RAD) * width_rad * mill.diameter_mm / 2
    return Loads(
        force_n.reshape(-1, 2, _TURNS),
        depths_mm @ law.imag.T * width_rad / pitch_rad,
        ap_mm,
        (area_mm2 / ap_mm.clip(1e-9)).clip(0, mill.diameter_mm),
    )
