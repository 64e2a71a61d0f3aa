"""Takes a stock through a program's segments, or several that differ only near their faces."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from edgeopt.compute.catalog import DeviceInfo
from edgeopt.cutting.tools import Tool
from edgeopt.errors import DeviceError
from edgeopt.stock.device import StockDevice
from edgeopt.stock.engagement import ENGAGEMENT, Engagement, Progress, Records, Segments
from edgeopt.stock.grid import facets_of, in_grid_order
from edgeopt.stock.lathe import turn
from edgeopt.stock.layers import Layer, layers_for
from edgeopt.stock.shapes import TILE, Bounds, Detail, HeightMap, Profile, Solid, Stock
from edgeopt.stock.worker import BATCH, SEGMENT, StockWorker

_HANG_AFTER_S = 300.0
_SLOWEST_CELL_S = 2e-8
_STEPS_PER_MM = 4096  # as the kernels have it

Left = HeightMap | Profile


def simulate(
    stock: Stock,
    segments: Segments,
    tools: Sequence[Tool],
    device: StockDevice | DeviceInfo | str = "auto",
    clearance_mm: float = 1.0,
    progress: Progress | None = None,
    cell_mm: float | None = None,
) -> tuple[Engagement, Left]:
    """What each segment meets, and the stock that is left. A lathe's profile needs no device."""
    if not isinstance(device, StockDevice):
        with StockDevice(device) as opened:
            return simulate(stock, segments, tools, opened, clearance_mm, progress, cell_mm)
    [met], [left] = simulate_together(
        [stock], None, segments, tools, device, clearance_mm, progress, cell_mm
    )
    return met, left


def simulate_together(
    stocks: Sequence[Stock],
    outer: Stock | None,
    segments: Segments,
    tools: Sequence[Tool],
    device: StockDevice,
    clearance_mm: float = 1.0,
    progress: Progress | None = None,
    cell_mm: float | None = None,
) -> tuple[list[Engagement], list[Left]]:
    """What each segment meets in `stocks` and then in `outer`, and what is left of the former.

    Seen from above, `stocks` have the same bounds, and `outer` may pass them by whole tiles.
    `is_probe` may have a row for each.
    """
    every, tell = [*stocks, *filter(None, [outer])], progress or (lambda _done, _total: None)
    probes = np.broadcast_to(segments.is_probe, (len(every), len(segments.tool)))
    if not (milled := [each for each in every if not isinstance(each, Profile)]):
        return _turn_each(
            every, len(stocks), segments._replace(is_probe=probes), tools, clearance_mm, tell
        )
    # The kernels' heights are whole steps above the lowest bottom.
    first, z0 = milled[0].bounds, min(each.bounds.z0 for each in milled)
    origin = first._replace(
        z0=first.z0 - math.ceil((first.z0 - z0) * _STEPS_PER_MM) / _STEPS_PER_MM
    )
    with _failing(device):
        layers = layers_for(milled, segments, tools, clearance_mm, cell_mm)
        _load(milled, len(stocks), origin, layers, device)
        met = _mill(origin, layers, segments._replace(is_probe=probes), device, clearance_mm, tell)
        return list(met), [*_unload(milled[: len(stocks)], layers, device)]


def in_cells(stock: Stock, segments: Segments, tools: Sequence[Tool], device: StockDevice) -> Left:
    """The uncut stock, in the coarsest cells that `simulate` would take for these segments."""
    if not isinstance(stock, Solid):
        return stock
    with _failing(device):
        layers = layers_for([stock], segments, tools, 0, None)[:1]
        _load([stock], 1, stock.bounds, layers, device)
        return next(_unload([stock], layers, device))


@contextmanager
def _failing(device: StockDevice) -> Iterator[None]:
    try:
        yield
    except DeviceError as error:
        device.close()
        raise type(error)(f"The stock could not be simulated: {error}") from error


def _turn_each(
    stocks: Sequence[Stock],
    kept: int,
    segments: Segments,
    tools: Sequence[Tool],
    clearance_mm: float,
    progress: Progress,
) -> tuple[list[Engagement], list[Left]]:
    results = []
    for place, (stock, is_probe) in enumerate(zip(stocks, segments.is_probe, strict=True)):

        def tell(done: int, total: int, before: int = place) -> None:
            progress(before * total + done, len(stocks) * total)

        assert isinstance(stock, Profile)
        results.append(turn(stock, segments._replace(is_probe=is_probe), tools, clearance_mm, tell))
    return [met for met, _ in results], [left for _, left in results[:kept]]


def _load(
    stocks: Sequence[Solid | HeightMap],
    kept: int,
    origin: Bounds,
    layers: Sequence[Layer],
    device: StockDevice,
) -> None:
    call = device.process.call
    steps = [round((each.bounds.z0 - origin.z0) * _STEPS_PER_MM) for each in stocks]
    call(StockWorker.begin_stocks, layers, [each / _STEPS_PER_MM for each in steps], kept)
    for place, stock in enumerate(stocks):
        if isinstance(stock, HeightMap):
            west, south = (round((origin[i] - stock.bounds[i]) / stock.cell_mm) for i in (0, 1))
            call(StockWorker.fill, place, stock.heights_mm, (west, south), stock.is_least)
            continue
        triangles = in_grid_order(stock.triangles, stock.bounds)
        corner = stock.bounds._replace(x0=origin.x0, y0=origin.y0)
        for first in range(0, len(triangles), BATCH):
            call(
                StockWorker.add_facets, place, *facets_of(triangles[first : first + BATCH], corner)
            )


def _unload(
    stocks: Sequence[Solid | HeightMap], layers: Sequence[Layer], device: StockDevice
) -> Iterator[HeightMap]:
    maps, grid = device.process.call(StockWorker.end_stocks), layers[0].grid
    for stock, whole, *finer in zip(stocks, *maps, strict=True):
        details = []
        for (its, places, own, cutters, _), heights_mm in zip(layers[1:], finer, strict=True):
            tools_mm = frozenset(cutters["diameter"][cutters["is_measured"] > 0].tolist())
            tiles_mm = heights_mm.reshape(own, TILE, TILE)
            details += [Detail(its.cell_mm, tools_mm, places[:own], tiles_mm)] * (own > 0)
        whole = whole.reshape(grid.rows, grid.columns)
        yield HeightMap(stock.bounds, grid.cell_mm, whole, stock.is_guess, stock.slack_mm, details)


def _mill(
    origin: Bounds,
    layers: Sequence[Layer],
    segments: Segments,
    device: StockDevice,
    clearance_mm: float,
    progress: Progress,
) -> Engagement:
    stocks, total = segments.is_probe.shape
    widest_mm = 2 * float(layers[0].cutters["radius"].max())
    cells_under_a_tool = stocks * sum(
        min((widest_mm / each.grid.cell_mm) ** 2, len(each.places) * TILE**2) for each in layers
    )
    timeout_s = _HANG_AFTER_S + min(total, BATCH) * cells_under_a_tool * _SLOWEST_CELL_S
    engagement, begin = np.empty((stocks, total), ENGAGEMENT), device.process.begin
    for first in range(0, total, BATCH):
        rows = slice(first, first + BATCH)
        packed = _packed(segments, rows, origin)
        # As bytes, since NumPy would copy field by field.
        as_bytes = begin(StockWorker.cut, packed, clearance_mm)(timeout_s).view(np.uint8)
        engagement[:, rows].view(np.uint8)[:] = as_bytes
        progress(first + len(packed), total)
    return engagement


def _packed(segments: Segments, rows: slice, origin: Bounds) -> Records:
    packed = np.empty(len(segments.tool[rows]), SEGMENT)
    with np.errstate(over="ignore"):  # the kernel takes infinity as not known
        for axis in range(3):
            packed["start"][:, axis] = segments.start[rows, axis] - origin[axis]
            packed["end"][:, axis] = segments.end[rows, axis] - origin[axis]
    packed["tool"] = segments.tool[rows]
    packed["probes"] = sum(each[rows] * 256**stock for stock, each in enumerate(segments.is_probe))
    return packed
