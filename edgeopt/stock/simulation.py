"""Takes a stock through a program's segments."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from edgeopt.compute.catalog import DeviceInfo
from edgeopt.cutting.tools import Tool
from edgeopt.errors import DeviceError
from edgeopt.stock.columns import as_solid
from edgeopt.stock.cutters import cutter_table
from edgeopt.stock.device import StockDevice
from edgeopt.stock.engagement import (
    ALARM_MM,
    ENGAGEMENT,
    Engagement,
    Progress,
    Records,
    Segments,
)
from edgeopt.stock.grid import Grid, facets_of, grid_for, in_grid_order
from edgeopt.stock.lathe import turn
from edgeopt.stock.shapes import Bounds, HeightMap, Profile, Solid, Stock
from edgeopt.stock.worker import BATCH, SEGMENT, StockWorker

_HANG_AFTER_S = 300.0
_SLOWEST_CELL_S = 2e-8


def simulate(
    stock: Stock,
    segments: Segments,
    tools: Sequence[Tool],
    device: StockDevice | DeviceInfo | str = "auto",
    clearance_mm: float = 1.0,
    progress: Progress | None = None,
    cell_mm: float | None = None,
) -> tuple[Engagement, HeightMap | Profile]:
    """What each segment meets, and the stock that is left. A lathe's profile needs no device."""
    progress = progress or (lambda _done, _total: None)
    if isinstance(stock, Profile):
        return turn(stock, segments, tools, clearance_mm, progress)
    if not isinstance(device, StockDevice):
        with StockDevice(device) as opened:
            return simulate(stock, segments, tools, opened, clearance_mm, progress, cell_mm)
    with _failing(device):
        stock, grid = _load(stock, segments, tools, device, cell_mm)
        engagement = _mill(stock, grid, segments, tools, device, clearance_mm, progress)
        return engagement, _unload(stock, grid, device)


def in_cells(
    stock: Stock, segments: Segments, tools: Sequence[Tool], device: StockDevice
) -> HeightMap | Profile:
    """The uncut stock, as `simulate` would take it for these segments."""
    if isinstance(stock, Profile):
        return stock
    with _failing(device):
        return _unload(*_load(stock, segments, tools, device, None), device)


@contextmanager
def _failing(device: StockDevice) -> Iterator[None]:
    try:
        yield
    except DeviceError as error:
        device.close()
        raise type(error)(f"The stock could not be simulated: {error}") from error


def _load(
    stock: Solid | HeightMap,
    segments: Segments,
    tools: Sequence[Tool],
    device: StockDevice,
    cell_mm: float | None,
) -> tuple[Solid | HeightMap, Grid]:
    grid = grid_for(stock.bounds, _smallest_mill_mm(segments, tools), cell_mm)
    if isinstance(stock, HeightMap) and grid.cell_mm < 0.5 * stock.cell_mm:
        stock = as_solid(stock)
    cutters, process = cutter_table(tools), device.process
    if isinstance(stock, HeightMap):
        grid = Grid(stock.cell_mm, *stock.heights_mm.shape)
        process.call(StockWorker.begin_stock, grid, cutters, stock.heights_mm)
        return stock, grid
    process.call(StockWorker.begin_stock, grid, cutters, None)
    triangles = in_grid_order(stock.triangles, stock.bounds)
    for first in range(0, len(triangles), BATCH):
        facets = facets_of(triangles[first : first + BATCH], stock.bounds)
        process.call(StockWorker.add_facets, *facets)
    return stock, grid


def _unload(stock: Solid | HeightMap, grid: Grid, device: StockDevice) -> HeightMap:
    heights_mm = device.process.call(StockWorker.end_stock)
    return HeightMap(stock.bounds, grid.cell_mm, heights_mm, stock.is_guess, stock.slack_mm)


def _mill(
    stock: Solid | HeightMap,
    grid: Grid,
    segments: Segments,
    tools: Sequence[Tool],
    device: StockDevice,
    clearance_mm: float,
    progress: Progress,
) -> Engagement:
    total, alarm_mm = len(segments.tool), ALARM_MM + stock.slack_mm
    widest_mm = 2 * cutter_table(tools)["radius"].max()
    cells_under_a_tool = min((widest_mm / grid.cell_mm) ** 2, np.prod(grid[1:]))
    timeout_s = _HANG_AFTER_S + min(total, BATCH) * float(cells_under_a_tool) * _SLOWEST_CELL_S
    engagement, begin = np.empty(total, ENGAGEMENT), device.process.begin
    for first in range(0, total, BATCH):
        rows = slice(first, first + BATCH)
        packed = _packed(segments, rows, stock.bounds)
        engagement[rows] = begin(StockWorker.cut, packed, clearance_mm, alarm_mm)(timeout_s)
        progress(first + len(packed), total)
    return engagement


def _smallest_mill_mm(segments: Segments, tools: Sequence[Tool]) -> float:
    """A drill's feed does not rest on its width of cut, so a small one needs no fine cells."""
    mills = sorted((tool.diameter_mm, index) for index, tool in enumerate(tools) if tool.is_mill)
    return next((mm for mm, index in mills if (segments.tool == index).any()), np.inf)


def _packed(segments: Segments, rows: slice, bounds: Bounds) -> Records:
    packed = np.empty(len(segments.tool[rows]), SEGMENT)
    with np.errstate(over="ignore"):  # the kernel takes infinity as not known
        for axis in range(3):
            packed["start"][:, axis] = segments.start[rows, axis] - bounds[axis]
            packed["end"][:, axis] = segments.end[rows, axis] - bounds[axis]
    packed["tool"], packed["is_probe"] = segments.tool[rows], segments.is_probe[rows]
    return packed
