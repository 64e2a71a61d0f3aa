"""Takes a stock through a program's segments."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from edgeopt.compute.catalog import DeviceInfo
from edgeopt.cutting.tools import Tool
from edgeopt.errors import DeviceError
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
from edgeopt.stock.grid import (
    Grid,
    cells_of_tools,
    every_tile,
    facets_of,
    grid_for,
    in_grid_order,
    tiles_under,
)
from edgeopt.stock.lathe import turn
from edgeopt.stock.shapes import TILE, Bounds, Detail, HeightMap, Profile, Solid, Stock
from edgeopt.stock.worker import BATCH, SEGMENT, Layer, StockWorker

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
        layers = _layers(stock, segments, tools, clearance_mm, cell_mm)
        _load(stock, layers, device)
        engagement = _mill(stock, layers, segments, device, clearance_mm, progress)
        return engagement, _unload(stock, layers, device)


def in_cells(
    stock: Stock, segments: Segments, tools: Sequence[Tool], device: StockDevice
) -> HeightMap | Profile:
    """The uncut stock, in the coarsest cells that `simulate` would take for these segments."""
    if not isinstance(stock, Solid):
        return stock
    with _failing(device):
        layers = _layers(stock, segments, tools, 0, None)[:1]
        _load(stock, layers, device)
        return _unload(stock, layers, device)


@contextmanager
def _failing(device: StockDevice) -> Iterator[None]:
    try:
        yield
    except DeviceError as error:
        device.close()
        raise type(error)(f"The stock could not be simulated: {error}") from error


@np.errstate(invalid="ignore")  # what is not a number reaches no tile
def _layers(
    stock: Solid | HeightMap,
    segments: Segments,
    tools: Sequence[Tool],
    clearance_mm: float,
    cell_mm: float | None,
) -> list[Layer]:
    """A map of the whole stock for the largest mills, and then finer ones round smaller tools."""
    bounds, table, alarm_mm = stock.bounds, cutter_table(tools), ALARM_MM + stock.slack_mm
    cells_mm = [cell_mm] * len(tools) if cell_mm else cells_of_tools(bounds, segments, tools)
    whole = grid_for(bounds, np.inf, max(cells_mm, default=None))
    finer_alarm_mm = alarm_mm
    if isinstance(stock, HeightMap):
        whole = Grid(stock.cell_mm, *stock.heights_mm.shape)
        finer_alarm_mm += 0 if stock.is_least else 2 * 2**0.5 * stock.cell_mm
    layers = [Layer(whole, every_tile(whole), table.copy(), alarm_mm)]
    for finer_mm in sorted({mm for mm in cells_mm if mm < 0.99 * whole.cell_mm}, reverse=True):
        grid, cutters = grid_for(bounds, np.inf, finer_mm), table.copy()
        cutters["is_measured"] = is_its = np.append(np.equal(cells_mm, finer_mm), False)
        rows = np.flatnonzero(is_its[segments.tool.clip(-1, len(tools))])
        start, end = segments.start[rows] - bounds[:3], segments.end[rows] - bounds[:3]
        low, high, reach_mm = np.minimum(start, end), np.maximum(start, end), clearance_mm + 0.1
        is_near = (low[:, 2] - reach_mm <= bounds.z1 - bounds.z0) & np.isfinite(low + high).all(1)
        around_mm = table["radius"][segments.tool[rows], None] + reach_mm + 2 * finer_mm
        places = tiles_under(
            grid, (low[:, :2] - around_mm)[is_near], (high[:, :2] + around_mm)[is_near]
        )
        if len(places):
            layers[0].cutters["is_measured"][is_its] = False
            layers.append(Layer(grid, places, cutters, finer_alarm_mm))
    return layers


def _load(stock: Solid | HeightMap, layers: Sequence[Layer], device: StockDevice) -> None:
    if isinstance(stock, HeightMap):
        device.process.call(StockWorker.begin_stock, layers, stock.heights_mm, stock.is_least)
        return
    device.process.call(StockWorker.begin_stock, layers, None)
    triangles = in_grid_order(stock.triangles, stock.bounds)
    for first in range(0, len(triangles), BATCH):
        facets = facets_of(triangles[first : first + BATCH], stock.bounds)
        device.process.call(StockWorker.add_facets, *facets)


def _unload(stock: Solid | HeightMap, layers: Sequence[Layer], device: StockDevice) -> HeightMap:
    (whole, *finer), grid = device.process.call(StockWorker.end_stock), layers[0].grid
    details = []
    for (its, places, cutters, _), heights_mm in zip(layers[1:], finer, strict=True):
        tools_mm = frozenset(cutters["diameter"][cutters["is_measured"] > 0].tolist())
        details.append(Detail(its.cell_mm, tools_mm, places, heights_mm.reshape(-1, TILE, TILE)))
    whole = whole.reshape(grid.rows, grid.columns)
    return HeightMap(stock.bounds, grid.cell_mm, whole, stock.is_guess, stock.slack_mm, details)


def _mill(
    stock: Solid | HeightMap,
    layers: Sequence[Layer],
    segments: Segments,
    device: StockDevice,
    clearance_mm: float,
    progress: Progress,
) -> Engagement:
    total, widest_mm = len(segments.tool), 2 * float(layers[0].cutters["radius"].max())
    cells_under_a_tool = sum(
        min((widest_mm / each.grid.cell_mm) ** 2, len(each.places) * TILE**2) for each in layers
    )
    timeout_s = _HANG_AFTER_S + min(total, BATCH) * cells_under_a_tool * _SLOWEST_CELL_S
    engagement, begin = np.empty(total, ENGAGEMENT), device.process.begin
    for first in range(0, total, BATCH):
        rows = slice(first, first + BATCH)
        packed = _packed(segments, rows, stock.bounds)
        # As bytes, since NumPy would copy field by field.
        as_bytes = begin(StockWorker.cut, packed, clearance_mm)(timeout_s).view(np.uint8)
        engagement[rows].view(np.uint8)[:] = as_bytes
        progress(first + len(packed), total)
    return engagement


def _packed(segments: Segments, rows: slice, bounds: Bounds) -> Records:
    packed = np.empty(len(segments.tool[rows]), SEGMENT)
    with np.errstate(over="ignore"):  # the kernel takes infinity as not known
        for axis in range(3):
            packed["start"][:, axis] = segments.start[rows, axis] - bounds[axis]
            packed["end"][:, axis] = segments.end[rows, axis] - bounds[axis]
    packed["tool"], packed["is_probe"] = segments.tool[rows], segments.is_probe[rows]
    return packed
