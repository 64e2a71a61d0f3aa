"""The height map's cells: their size, and a stock's triangles as the kernel takes them."""

import math
from typing import NamedTuple

import numpy as np

from edgeopt.stock.engagement import Floats, Records
from edgeopt.stock.shapes import Bounds

TILE = 16
MOST_CELLS = 2**24  # 64 MB
CELLS_ACROSS_A_TOOL = 64
FINEST_MM, COARSEST_MM = 0.04, 0.15  # the coarsest still sees a finishing pass of 0.1 mm
_SEAM_MM = 2e-7  # for each mm of the stock: triangles overlap, so no point falls between two

BOX = np.dtype([("low", np.float32, 2), ("high", np.float32, 2), ("z0", np.float32)])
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


def in_grid_order(triangles: Floats, bounds: Bounds) -> Floats:
    """Sorted so that neighbours follow each other, which is what the kernel's boxes need."""
    middle = triangles[..., :2].mean(axis=1) - bounds[:2]
    bands = math.sqrt(len(triangles) / 16) + 1
    band = np.floor(middle[:, 1] * (bands / (bounds.y1 - bounds.y0)))
    return triangles[np.argsort(band + middle[:, 0] / (bounds.x1 - bounds.x0), kind="stable")]


def facets_of(triangles: Floats, bounds: Bounds) -> tuple[Records, Records]:
    """Those that are not upright, whichever way they face, and a box round each."""
    corners = triangles.astype(float) - bounds[:3]
    normal = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    covers = abs(normal[:, 2]) > 1e-6 * np.linalg.norm(normal, axis=1)
    corners, normal = corners[covers], normal[covers]
    plan = corners[..., :2]
    sides = (np.roll(plan, -1, axis=1) - plan) * np.sign(normal[:, 2, None, None])
    inward = sides[..., ::-1] * (-1, 1) / np.linalg.norm(sides, axis=2, keepdims=True)
    seam_mm = _SEAM_MM * (bounds.x1 - bounds.x0 + bounds.y1 - bounds.y0)

    facets, boxes = np.zeros(len(corners), FACET), np.zeros(len(corners), BOX)
    facets["edges"][..., :2] = inward
    facets["edges"][..., 2] = seam_mm - (inward * plan).sum(axis=2)
    facets["corner"], facets["top"] = corners[:, 0], corners[..., 2].max(axis=1)
    facets["slopes"] = -normal[:, :2] / normal[:, 2:]
    boxes["low"], boxes["high"] = plan.min(axis=1), plan.max(axis=1)
    return facets, boxes
