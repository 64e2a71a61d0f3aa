"""The peak cutting force along a milling program, worked out apart from the optimiser.

It takes only the moves from edgeopt. The stock is a NumPy height map of its own, and the force is
summed over small pieces of each flute that the map shows to be in the material. Its law is linear
with an edge term, where the optimiser's is Kienzle's, and its constants are other estimates.
"""

import math
from typing import NamedTuple

import numpy as np

from edgeopt.gcode.moves import Mark, Motion

_LEVELS, _ANGLES, _TURNS = 24, 36, 24  # along the flute, around its front, and within one pitch
_MOST_CELLS = 4e6


class Metal(NamedTuple):
    """Force = (cutting * chip + edge) * width, in N and mm."""

    tangential: float
    radial: float
    tangential_edge: float
    radial_edge: float


METALS = {
    "aluminium": Metal(780, 190, 18, 14),
    "steel": Metal(2150, 800, 32, 38),
    "wood": Metal(42, 9, 2.5, 1.2),
}


class Mill(NamedTuple):
    diameter_mm: float
    teeth: int
    corner_radius_mm: float = 0.0
    helix_deg: float = 38.0

    def rise(self, radius):
        """The end's height above the tip."""
        corner = self.corner_radius_mm
        into = np.clip(radius - (self.diameter_mm / 2 - corner), 0, corner)
        return corner - np.sqrt(corner**2 - into**2)

    def radius(self, height):
        corner = self.corner_radius_mm
        below = np.clip(corner - height, 0, corner)
        return self.diameter_mm / 2 - corner + np.sqrt(corner**2 - below**2)


class Block:
    def __init__(self, box, cell_mm):
        self.low, high = np.array(box[:3], float), np.array(box[3:], float)
        size = (high - self.low)[:2]
        self.cell_mm = max(cell_mm, math.sqrt(size.prod() / _MOST_CELLS))
        counts = np.rint(size / self.cell_mm).astype(int)
        self.heights = np.pad(np.full(counts, high[2], np.float32), 1, constant_values=-np.inf)
        self.centres = [
            (self.low[axis] + (np.arange(count + 2) - 0.5) * self.cell_mm).astype(np.float32)
            for axis, count in enumerate(counts)
        ]

    def at(self, x, y):
        i = np.clip((x - self.low[0]) / self.cell_mm + 1, 0, len(self.centres[0]) - 1)
        j = np.clip((y - self.low[1]) / self.cell_mm + 1, 0, len(self.centres[1]) - 1)
        return self.heights[i.astype(int), j.astype(int)]

    def stamp(self, mill, tip):
        reach = mill.diameter_mm / 2
        i, j = (
            slice(*np.searchsorted(self.centres[k], [tip[k] - reach, tip[k] + reach]))
            for k in (0, 1)
        )
        squared = (self.centres[0][i, None] - tip[0]) ** 2 + (self.centres[1][j] - tip[1]) ** 2
        floor = tip[2] + (mill.rise(np.sqrt(squared)) if mill.corner_radius_mm else 0.0)
        window = self.heights[i, j]
        np.minimum(window, floor, out=window, where=squared <= reach**2)


class Flutes:
    """The front of a mill, as pieces that are each in the material or not."""

    def __init__(self, mill, metal, deepest_mm):
        self.edges = deepest_mm * np.linspace(0, 1, _LEVELS + 1) ** 1.5
        middle, self.thickness = (self.edges[1:] + self.edges[:-1]) / 2, np.diff(self.edges)
        angle = (np.arange(_ANGLES) + 0.5) * np.pi / _ANGLES  # from the left side, by the front
        radius = mill.radius(middle)[:, None]
        self.ahead, self.left = radius * np.sin(angle), radius * np.cos(angle)
        edge_length = np.hypot(self.thickness, np.diff(mill.radius(self.edges)))
        lag = middle * math.tan(math.radians(mill.helix_deg)) / (mill.diameter_mm / 2)
        pitch, width = 2 * np.pi / mill.teeth, np.pi / _ANGLES
        turn = np.arange(_TURNS)[:, None, None] * pitch / _TURNS
        apart = abs((turn - lag[:, None] - angle + pitch / 2) % pitch - pitch / 2)
        has_tooth = np.clip(1 - apart / width, 0, 1)
        outward = np.exp(1j * angle)
        shear = (metal.radial + 1j * metal.tangential) * np.sin(angle) * self.thickness[:, None]
        rubbing = (metal.radial_edge + 1j * metal.tangential_edge) * edge_length[:, None]
        forces = np.stack([has_tooth * outward * part for part in (shear, rubbing)])
        self.forces = forces.reshape(2 * _TURNS, -1).astype(np.complex64)

    def force_parts(self, block, tip, heading):
        """By the spindle's angle: the force for each mm of feed per tooth, and the edge's."""
        # A look just ahead and inside, or the cells of a wall that is already cut would count.
        ahead = self.ahead + 1.5 * block.cell_mm
        left = self.left - np.sign(self.left) * np.minimum(abs(self.left), 0.7 * block.cell_mm)
        x = tip[0] + ahead * heading[0] - left * heading[1]
        y = tip[1] + ahead * heading[1] + left * heading[0]
        bottoms, thickness = tip[2] + self.edges[:-1, None], self.thickness[:, None]
        inside = np.clip((block.at(x, y) - bottoms) / thickness, 0, 1)
        if tip[2] < block.low[2]:
            inside = np.maximum(inside - np.clip((block.low[2] - bottoms) / thickness, 0, 1), 0)
        return self.forces @ inside.ravel().astype(np.complex64) if inside.any() else None


def _points(move, shares):
    start, end = move["start"], move["end"]
    points = start + shares[:, None] * (end - start)
    if move["motion"] == Motion.ARC:
        u, v = (move["normal"] + 1) % 3, (move["normal"] + 2) % 3
        centre = complex(move["centre"][u], move["centre"][v])
        flat = centre + (complex(start[u], start[v]) - centre) * np.exp(
            1j * move["sweep_rad"] * shares
        )
        points[:, u], points[:, v] = flat.real, flat.imag
    return points


def _cutting(moves):
    is_known = (moves["marks"] & Mark.UNKNOWN == 0) & (moves["length_mm"] > 0)
    return moves[is_known & (moves["motion"] != Motion.RAPID)]


def peak_forces(original, rewrites, box, mills, metal):
    """By tool, the largest force in N under the original's moves, and under each rewrite's.

    They share one path, so it is cut once. `mills` is by the moves' `tool`, and others cut nothing.
    Each block is taken at its full feed, as on a machine that never has to slow down.
    """
    programs = [_cutting(moves) for moves in (original, *rewrites)]
    ends = [np.cumsum(moves["length_mm"]) for moves in programs]
    assert all(math.isclose(each[-1], ends[0][-1], rel_tol=1e-4) for each in ends)
    block = Block(box, min(mill.diameter_mm for mill in mills.values()) / 50)
    flutes, found = {}, {tool: [] for tool in mills}
    for move, end_mm in zip(programs[0], ends[0], strict=True):
        if (mill := mills.get(tool := int(move["tool"]))) is None:
            continue
        if tool not in flutes:
            lowest = programs[0]["end"][programs[0]["tool"] == tool, 2].min()
            flutes[tool] = Flutes(mill, metal, max(box[5] - lowest, 0.01))
        count = math.ceil(move["length_mm"] / (mill.diameter_mm / 10))
        shares = (np.arange(count) + 0.5) / count
        tips, steps = _points(move, shares), _points(move, shares + 1e-3) - _points(move, shares)
        for share, tip, step in zip(shares, tips, steps, strict=True):
            if tip[2] >= box[5]:
                continue
            block.stamp(mill, tip)
            across = math.hypot(step[0], step[1])
            if across > abs(step[2]):
                parts = flutes[tool].force_parts(block, tip, step[:2] / across)
                if parts is not None:
                    found[tool].append((end_mm - (1 - share) * move["length_mm"], parts))
        block.stamp(mill, move["end"])
    return {
        tool: [_peak(samples, *each, mills[tool]) for each in zip(programs, ends, strict=True)]
        for tool, samples in found.items()
        if samples
    }


def _peak(samples, moves, ends_mm, mill):
    along_mm, parts = map(np.array, zip(*samples, strict=True))
    there = moves[np.minimum(np.searchsorted(ends_mm, along_mm), len(moves) - 1)]
    fz_mm = there["f_mm_min"] / np.where(there["n_rpm"] > 0, there["n_rpm"], np.nan) / mill.teeth
    return float(abs(parts[:, :_TURNS] * fz_mm[:, None] + parts[:, _TURNS:]).max())
