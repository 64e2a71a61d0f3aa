"""The height maps' cells: their sizes and places, and a stock's triangles for the kernel."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeopt.cutting.tools import Tool
from edgeopt.stock.engagement import Floats, Records, Segments
from edgeopt.stock.shapes import TILE, Bounds, Places

MOST_CELLS = 2**24  # 64 MB
MOST_OUTER_CELLS = 1.5 * MOST_CELLS  # with all that may stand beside the stock
CELLS_ACROSS_A_TOOL = 64
FINEST_MM, COARSEST_MM = 0.04, 0.15  # the coarsest still sees a finishing pass of 0.1 mm
_WORTH_A_MAP = 0.75  # a tool shares a finer map unless its cells are under this share of its own
_SEAM_MM = 2e-7  # for each mm of the stock: triangles overlap, so no point falls between two

FACET = np.dtype(
    [
        ("edges", np.float32, (3, 3)),
        ("corner", np.float32, 3),
        ("slopes", np.float32, 2),
        ("top", np.float32),
    ]
)


class Grid(NamedTuple):
    cell_mm: float
    rows: int
    columns: int


def grid_for(bounds: Bounds, smallest_tool_mm: float, cell_mm: float | None = None) -> Grid:
    """The cell that is asked for, or that suits the tool. It grows until the grid fits."""
    cell_mm = cell_mm or min(max(smallest_tool_mm / CELLS_ACROSS_A_TOOL, FINEST_MM), COARSEST_MM)
    while True:
        rows, columns = (
            TILE * math.ceil(span / cell_mm / TILE)
            for span in (bounds.y1 - bounds.y0, bounds.x1 - bounds.x0)
        )
        if rows * columns <= MOST_CELLS:
            return Grid(float(np.float32(cell_mm)), rows, columns)
        cell_mm *= max(1.01, math.sqrt(rows * columns / MOST_CELLS) ** 0.5)


def cells_of_tools(bounds: Bounds, segments: Segments, tools: Sequence[Tool]) -> list[float]:
    """For each tool, the cell of the map that measures it. It is never coarser than suits it.

    A drill's feed does not rest on its width of cut, so a small one asks for no map of its own.
    """
    used = np.flatnonzero(np.bincount(segments.tool.clip(-1, len(tools)) + 1)[1 : len(tools) + 1])
    mills_mm = sorted(tools[index].diameter_mm for index in used.tolist() if tools[index].is_mill)
    maps_mm: list[float] = []
    for cell_mm in (grid_for(bounds, each).cell_mm for each in mills_mm or [math.inf]):
        if not maps_mm or maps_mm[-1] < _WORTH_A_MAP * cell_mm:
            maps_mm.append(cell_mm)
    suited_mm = (grid_for(bounds, tool.diameter_mm).cell_mm for tool in tools)
    return [max((mm for mm in maps_mm if mm <= most), default=maps_mm[0]) for most in suited_mm]


def tiles_under(grid: Grid, low_mm: Floats, high_mm: Floats) -> Places:
    """Those that any of these boxes touches. Their corners are x and y from the grid's."""
    sizes, tile_mm = np.array([grid.columns, grid.rows]) // TILE, TILE * grid.cell_mm
    x0, y0 = np.floor(low_mm / tile_mm).clip(0, sizes).astype(np.intp).T
    x1, y1 = (np.floor(high_mm / tile_mm) + 1).clip(0, sizes).astype(np.intp).T
    changes = np.zeros(sizes[::-1] + 1, np.intp)
    for rows, columns, change in ((y0, x0, 1), (y0, x1, -1), (y1, x0, -1), (y1, x1, 1)):
        np.add.at(changes.ravel(), rows * (sizes[0] + 1) + columns, change)
    return np.ascontiguousarray(np.argwhere(changes.cumsum(0).cumsum(1))[:, ::-1], np.int32)


def in_grid_order(triangles: Floats, bounds: Bounds) -> Floats:
    """Sorted so that neighbours follow each other, which is what the kernel's boxes need."""
    middle = triangles[..., :2].mean(axis=1) - bounds[:2]
    bands = math.sqrt(len(triangles) / 16) + 1
    band = np.floor(middle[:, 1] * (bands / (bounds.y1 - bounds.y0)))
    return triangles[np.argsort(band + middle[:, 0] / (bounds.x1 - bounds.x0), kind="stable")]


def facets_of(triangles: Floats, bounds: Bounds) -> tuple[Records, Floats]:
    """Those that are not upright, whichever way they face, and their least and greatest x and y."""
    corners = triangles.astype(float) - bounds[:3]
    normal = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    covers = abs(normal[:, 2]) > 1e-6 * np.linalg.norm(normal, axis=1)
    corners, normal = corners[covers], normal[covers]
    plan = corners[..., :2]
    sides = (np.roll(plan, -1, axis=1) - plan) * np.sign(normal[:, 2, None, None])
    inward = sides[..., ::-1] * (-1, 1) / np.linalg.norm(sides, axis=2, keepdims=True)
    seam_mm = _SEAM_MM * (bounds.x1 - bounds.x0 + bounds.y1 - bounds.y0)

    facets = np.zeros(len(corners), FACET)
    facets["edges"][..., :2] = inward
    facets["edges"][..., 2] = seam_mm - (inward * plan).sum(axis=2)
    facets["corner"], facets["top"] = corners[:, 0], corners[..., 2].max(axis=1)
    facets["slopes"] = -normal[:, :2] / normal[:, 2:]
    return facets, np.hstack([plan.min(axis=1), plan.max(axis=1)]).T
