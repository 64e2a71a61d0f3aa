"""The maps that a program needs: one of the whole stock, and finer ones round smaller tools."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeopt.cutting.tools import Tool
from edgeopt.stock.cutters import cutter_table
from edgeopt.stock.engagement import ALARM_MM, Floats, Records, Segments
from edgeopt.stock.grid import MOST_OUTER_CELLS, Grid, cells_of_tools, grid_for, tiles_under
from edgeopt.stock.shapes import TILE, Bounds, HeightMap, Places, Solid


class Layer(NamedTuple):
    """One of the maps. The first has every tile, in the order of its grid.

    After the first stock's `own_tiles` come those that only a larger stock round it has.
    """

    grid: Grid
    places: Places
    own_tiles: int
    cutters: Records
    alarm_mm: float


def coarsest_grid(stock: Solid | HeightMap, segments: Segments, tools: Sequence[Tool]) -> Grid:
    if isinstance(stock, HeightMap):
        return Grid(stock.cell_mm, *stock.heights_mm.shape)
    cells_mm = cells_of_tools(stock.bounds, segments, tools)
    return grid_for(stock.bounds, np.inf, max(cells_mm, default=None))


@np.errstate(invalid="ignore")  # what is not a number reaches no tile
def layers_for(
    stocks: Sequence[Solid | HeightMap],
    segments: Segments,
    tools: Sequence[Tool],
    clearance_mm: float,
    cell_mm: float | None,
) -> list[Layer]:
    """The first stock sets the cells, and the last may reach further."""
    stock, bounds, outer = stocks[0], stocks[0].bounds, stocks[-1].bounds
    table, alarm_mm = cutter_table(tools), ALARM_MM + stock.slack_mm
    cells_mm = [cell_mm] * len(tools) if cell_mm else cells_of_tools(bounds, segments, tools)
    whole, finer_alarm_mm = coarsest_grid(stock, segments, tools), alarm_mm
    if isinstance(stock, HeightMap):
        finer_alarm_mm += 0 if stock.is_least else 2 * 2**0.5 * stock.cell_mm
    elif cell_mm:
        whole = grid_for(bounds, np.inf, cell_mm)
    everywhere = np.full((1, 2), np.inf)
    layers = [
        Layer(whole, *_tiles(whole, bounds, outer, -everywhere, everywhere), table.copy(), alarm_mm)
    ]
    top_mm, reach_mm = max(each.bounds.z1 for each in stocks), clearance_mm + 0.1
    for finer_mm in sorted({mm for mm in cells_mm if mm < 0.99 * whole.cell_mm}, reverse=True):
        cutters = table.copy()
        cutters["is_measured"] = is_its = np.append(np.equal(cells_mm, finer_mm), False)
        rows = np.flatnonzero(is_its[segments.tool.clip(-1, len(tools))])
        start, end = segments.start[rows], segments.end[rows]
        low, high = np.minimum(start, end), np.maximum(start, end)
        is_near = (low[:, 2] - reach_mm <= top_mm) & np.isfinite(low + high).all(1)
        while True:
            around_mm = table["radius"][segments.tool[rows], None] + reach_mm + 2 * finer_mm
            boxes = (low[:, :2] - around_mm)[is_near], (high[:, :2] + around_mm)[is_near]
            places, own = _tiles(grid := grid_for(bounds, np.inf, finer_mm), bounds, outer, *boxes)
            if len(places) * TILE**2 <= MOST_OUTER_CELLS:
                break
            finer_mm *= 1.25
        if len(places):
            layers[0].cutters["is_measured"][is_its] = False
            layers.append(Layer(grid, places, own, cutters, finer_alarm_mm))
    return layers


def _tiles(
    grid: Grid, bounds: Bounds, outer: Bounds, low_mm: Floats, high_mm: Floats
) -> tuple[Places, int]:
    """Those within `outer` that these boxes touch, and how many are the grid's own."""
    tile_mm, own = TILE * grid.cell_mm, np.array([grid.columns, grid.rows]) // TILE
    first = np.array([math.floor((outer[i] - bounds[i]) / tile_mm + 1e-6) for i in (0, 1)])
    stop = [math.ceil((outer[3 + i] - bounds[i]) / tile_mm - 1e-6) for i in (0, 1)]
    columns, rows = TILE * (np.maximum(stop, own) - first)
    corner_mm = bounds[:2] + first * tile_mm
    places = tiles_under(Grid(grid.cell_mm, rows, columns), low_mm - corner_mm, high_mm - corner_mm)
    places += first.astype(np.int32)
    is_own = ((places >= 0) & (places < own)).all(axis=1)
    return np.concatenate([places[is_own], places[~is_own]]), int(is_own.sum())
