"""A height map as triangles: columns with flat tops, merged where they are alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeopt.stock.engagement import Floats
from edgeopt.stock.shapes import TILE, HeightMap, Solid

MOST_TRIANGLES = 1_000_000
_STEP_MM = 1 / 256  # heights are rounded up to it, so that a nearly flat floor merges


class _Runs(NamedTuple):
    line: NDArray[np.intp]
    first: NDArray[np.intp]
    stop: NDArray[np.intp]


def as_solid(stock: HeightMap) -> Solid:
    """A closed surface round all the material. Its walls stand up to three cells too far out."""
    heights, cell_mm = _highest_around(_with_details(stock)), stock.cell_mm
    heights = np.ceil(heights / _STEP_MM) * _STEP_MM
    while _most_triangles(heights) > MOST_TRIANGLES:
        even = np.pad(heights, [(0, size % 2) for size in heights.shape])
        heights = np.maximum(even[::2], even[1::2])
        heights, cell_mm = np.maximum(heights[:, ::2], heights[:, 1::2]), 2 * cell_mm
    quads = np.concatenate(
        [
            _tops(heights),
            _tops(np.sign(heights))[:, ::-1] * (1, 1, 0),
            _walls(heights),
            _walls(heights.T)[:, ::-1][..., [1, 0, 2]],
        ]
    )
    b = stock.bounds
    corners = np.minimum(quads * (cell_mm, cell_mm, 1) + b[:3], b[3:])
    triangles = corners[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3, 3)
    slack_mm = stock.slack_mm + 2**0.5 * (stock.cell_mm + cell_mm)
    return Solid(b, triangles, stock.is_guess, slack_mm)


def _with_details(stock: HeightMap) -> Floats:
    """A small tool may leave a wall that only its own map shows."""
    heights = stock.heights_mm.copy()
    for detail in stock.details:
        middles = (detail.places[..., None] * TILE + np.arange(TILE) + 0.5) * detail.cell_mm
        columns, rows = (middles / stock.cell_mm).astype(np.int32).transpose(1, 0, 2)
        rows, columns = rows.clip(0, heights.shape[0] - 1), columns.clip(0, heights.shape[1] - 1)
        cells = rows[:, :, None] * heights.shape[1] + columns[:, None]
        np.maximum.at(heights.ravel(), cells.ravel(), detail.heights_mm.ravel())
    return heights


def _highest_around(heights: Floats) -> Floats:
    """A height holds at one point, and a wall may stand anywhere short of the next."""
    padded = np.pad(heights, 1)
    by_row = np.maximum(np.maximum(padded[:-2], padded[1:-1]), padded[2:])
    return np.maximum(np.maximum(by_row[:, :-2], by_row[:, 1:-1]), by_row[:, 2:])


def _most_triangles(heights: Floats) -> int:
    along = np.count_nonzero(heights[:, 1:] != heights[:, :-1])
    across = np.count_nonzero(heights[1:] != heights[:-1])
    return int(6 * along + 2 * across + 8 * sum(heights.shape))


def _runs(is_wanted: NDArray[np.bool_], *values: Floats) -> _Runs:
    """The stretches of each row over which all the values stay the same."""
    changes = np.ones((is_wanted.shape[0], is_wanted.shape[1] + 1), bool)
    changes[:, 1:-1] = np.logical_or.reduce([each[:, 1:] != each[:, :-1] for each in values])
    line, first = np.nonzero(changes[:, :-1] & is_wanted)
    return _Runs(line, first, np.nonzero(changes[:, 1:] & is_wanted)[1] + 1)


def _tops(heights: Floats) -> Floats:
    row, x0, x1 = _runs(heights > 0, heights)
    z = heights[row, x0]
    order = np.lexsort((row, z, x1, x0))
    row, x0, x1, z = row[order], x0[order], x1[order], z[order]
    begins = np.ones(len(row) + 1, bool)
    begins[1:-1] = (np.diff(row) != 1) | (np.diff(np.stack([x0, x1, z])) != 0).any(axis=0)
    x0, x1, y0 = (each[begins[:-1]] for each in (x0, x1, row))
    z = z[begins[:-1]]
    y1 = row[begins[1:]] + 1
    return np.array([(x0, y0, z), (x1, y0, z), (x1, y1, z), (x0, y1, z)], float).transpose(2, 0, 1)


def _walls(heights: Floats) -> Floats:
    """Those between rows. Each faces its lower side."""
    padded = np.pad(heights, [(1, 1), (0, 0)])
    front, back = padded[:-1], padded[1:]
    y, x0, x1 = _runs(front != back, front, back)
    z0, z1 = front[y, x0], back[y, x0]
    return np.array([(x0, y, z0), (x1, y, z0), (x1, y, z1), (x0, y, z1)], float).transpose(2, 0, 1)
