"""The stock's kernels and buffers, in the device's child process."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from edgeopt.compute.catalog import DeviceInfo
from edgeopt.compute.worker import DeviceWorker
from edgeopt.errors import DeviceError
from edgeopt.resources import kernel_text
from edgeopt.stock.cutters import CUTTER, Cutter
from edgeopt.stock.engagement import (
    ENGAGEMENT,
    SKIM_MM,
    STRIPS,
    Engagement,
    Floats,
    Records,
)
from edgeopt.stock.grid import FACET, Grid, tiles_under
from edgeopt.stock.layers import Layer
from edgeopt.stock.shapes import TILE

if TYPE_CHECKING:
    import pyopencl as cl

FAN, LEVELS = 16, 4
BATCH = FAN**LEVELS
WINDOW_CELLS = 12
STOCKS = 3
SEGMENT = np.dtype(
    [("start", np.float32, 3), ("end", np.float32, 3), ("tool", np.int32), ("probes", np.int32)]
)

_BOXES = sum(FAN**level for level in range(1, LEVELS + 1))
_CPU_LANES = 8
_FILES = "lanes", "stock_grid", "stock_sweep", "stock_cut", "stock_engagement"
_SWEEP_BYTES, _TALLY_BYTES = 15 * 4, (7 + STRIPS) * 4
_C_TYPES = {"f": "float", "i": "int", "b": "uchar", "u": "uchar"}


class _Map(NamedTuple):
    layer: Layer
    across: int  # tiles, in memory
    heights: "cl.Buffer"
    places: "cl.Buffer"
    cutters: "cl.Buffer"


class StockWorker(DeviceWorker):
    """Holds the maps of a few stocks. Each batch of segments is cut from what the last one left."""

    def build(self, info: DeviceInfo, lanes: int | None = None) -> None:
        """With vectors, as on a CPU, a work-item owns a tile. With one lane it owns a cell."""
        self.open_device(info)
        self._lanes = lanes or (_CPU_LANES if info.kind == "cpu" else 1)
        source = _source(self._lanes, info.is_pocl)
        self._kernels = {k.function_name: k for k in self.device.build(source).all_kernels()}
        self._queue = self.device.queues[0]
        self._boxes, self._flags = self._buffer(5 * _BOXES * 4), self._buffer(BATCH * 4)
        self._sweeps = self._buffer(BATCH * _SWEEP_BYTES)
        self._tallies = self._buffer((1 + STOCKS) * BATCH * _TALLY_BYTES)
        self._inputs = self._buffer(BATCH * max(FACET.itemsize, SEGMENT.itemsize))
        self._outputs = self._buffer(STOCKS * BATCH * ENGAGEMENT.itemsize)
        self._cut_a_known_slot()

    def _cut_a_known_slot(self) -> None:
        """PoCL compiles a kernel only when it is first run, and some drivers compile it wrongly."""
        ball = Cutter(8, radius=4, corner=4, flute_length=8, strips_per_mm=STRIPS / 8)
        grid, cutters = Grid(0.25, 64, 64), np.array([ball], CUTTER)
        places = tiles_under(grid, np.zeros((1, 2)), np.full((1, 2), 16.0))
        self.begin_stocks([Layer(grid, places, len(places), cutters, 0.05)], [0.0], 1)
        self.fill(0, np.full((64, 64), 5, "f4"), (0, 0), is_least=False)
        [[slot]] = self.cut(np.array([((-9, 8, 1), (25, 8, 1), 0, 0)], SEGMENT), 1)
        if not (abs(slot["volume_mm3"] / (128 * np.pi) - 1) < 0.01 and slot["ae_mm"] == 8):
            raise DeviceError(f"its kernels cut a test slot wrongly: {slot}")

    def begin_stocks(self, layers: Sequence[Layer], bottoms_mm: Sequence[float], kept: int) -> None:
        """All are empty. The first `kept` have the same outline, and one more may be larger."""
        self._stocks, self._kept, self._maps = len(bottoms_mm), kept, list[_Map]()
        self._bottoms = self._filled(np.array(bottoms_mm, np.float32))
        for layer in layers:
            across = 1 if self._maps else layer.grid.columns // TILE
            tiles = (self._stocks - 1) * layer.own_tiles + -(-len(layer.places) // across) * across
            self._zero(heights := self._buffer(4 * TILE**2 * tiles), heights.size)
            places, cutters = self._filled(layer.places), self._filled(layer.cutters)
            self._maps.append(_Map(layer, across, heights, places, cutters))

    def fill(self, stock: int, heights_mm: Floats, beyond: tuple[int, int], is_least: bool) -> None:
        """In the first map's cells. They begin so many columns and rows `beyond` its corner."""
        sizes = map(np.int32, (*heights_mm.shape[::-1], *beyond))
        source = self._filled(np.ascontiguousarray(heights_mm, np.float32)), *sizes
        cells_per_mm = np.float32(1 / self._maps[0].layer.grid.cell_mm)
        for each in self._maps:
            sign = np.float32(0 if each is self._maps[0] else -1 if is_least else 1)
            self._on_stock("fill_from_map", each, stock, *source, cells_per_mm, sign)
        self._queue.finish()

    def add_facets(self, stock: int, facets: Records, sides_mm: Floats) -> None:
        if count := np.int32(len(facets)):
            boxes = np.zeros((5, _BOXES), np.float32)
            boxes[:4, :count] = sides_mm
            self._copy(self._inputs, facets)
            self._copy(self._boxes, boxes)
            self._gather_boxes(count)
            for each in self._maps:
                self._on_stock("raise_to_facets", each, stock, self._inputs, self._boxes, count)
            self._queue.finish()

    def cut(self, segments: Records, clearance_mm: float) -> Engagement:
        """By stock and segment."""
        count, sweeps, boxes = np.int32(len(segments)), self._sweeps, self._boxes
        stocks, totals = np.int32(self._stocks), (self._tallies, self._flags)
        self._copy(self._inputs, segments)
        for each in self._maps:
            cell, cutters = np.float32(each.layer.grid.cell_mm), each.cutters
            reach, tools = np.float32(clearance_mm + 2 * cell), np.int32(len(each.layer.cutters))
            self._zero(
                self._tallies, (1 + self._stocks) * _TALLY_BYTES * 16 * -(-len(segments) // 16)
            )
            path = self._inputs, count, cutters, tools, reach
            self._on_rows("lay_out_sweeps", count, *path, sweeps, boxes, self._flags)
            self._gather_boxes(count)
            which = np.int32(each.layer.own_tiles), np.int32(self._kept), stocks, self._bottoms
            margins = np.float32(clearance_mm), reach, np.float32(each.layer.alarm_mm)
            cutting = *which, sweeps, boxes, count, cutters, *margins, *totals
            self._on_patches("cut_stock", each, len(each.layer.places), *cutting)
            self._on_rows("share_tallies", count, self._tallies, count, stocks)
            found = sweeps, count, cutters, cell, self._bottoms, self._outputs
            self._on_rows("find_engagement", count, *totals, *found, stocks=self._stocks)
        engagement = np.empty((self._stocks, len(segments)), ENGAGEMENT)
        self._copy(engagement, self._outputs)
        return engagement

    def end_stocks(self) -> list[Floats]:
        """Each map's heights, by kept stock, in the order that they have in memory."""
        heights_mm: list[Floats] = []
        for each in self._maps:
            heights_mm.append(np.empty((self._kept, each.layer.own_tiles * TILE**2), np.float32))
            if each.layer.own_tiles:
                self._copy(heights_mm[-1], each.heights)
        self._maps = []
        return heights_mm

    def _gather_boxes(self, things: np.int32) -> None:
        for level in range(1, LEVELS):
            below = np.int32(-(-things // FAN ** (level - 1)))
            self._on_rows("gather_boxes", below // FAN + 1, self._boxes, np.int32(level), below)

    def _on_stock(self, kernel: str, on: _Map, stock: int, *arguments: Any) -> None:
        own = on.layer.own_tiles
        if tiles := own if stock < self._kept else len(on.layer.places):
            self._on_patches(kernel, on, tiles, np.int32(stock * own), *arguments)

    def _on_patches(self, kernel: str, on: _Map, tiles: int, *arguments: Any) -> None:
        cell = np.float32(on.layer.grid.cell_mm)
        items, group = (tiles * TILE**2, 64) if self._lanes == 1 else (-(-tiles // 64) * 64, 1)
        where = on.heights, on.places, np.int32(tiles), np.int32(on.across), cell
        self._kernels[kernel](self._queue, (items,), (group,), *where, *arguments)

    def _on_rows(self, kernel: str, count: np.int32, *arguments: Any, stocks: int = 1) -> None:
        """One size of group, as PoCL builds the kernel again for each."""
        self._kernels[kernel](self._queue, (-(-int(count) // 64) * 64, stocks), (64, 1), *arguments)

    def _buffer(self, size: int) -> "cl.Buffer":
        import pyopencl as cl

        return cl.Buffer(self.device.context, cl.mem_flags.READ_WRITE, size)

    def _filled(self, values: Any) -> "cl.Buffer":
        self._copy(buffer := self._buffer(values.nbytes), values)
        return buffer

    def _copy(self, target: Any, source: Any) -> None:
        import pyopencl as cl

        cl.enqueue_copy(self._queue, target, source)

    def _zero(self, buffer: "cl.Buffer", size: int) -> None:
        import pyopencl as cl

        cl.enqueue_fill_buffer(self._queue, buffer, np.zeros(16, np.int32), 0, size)


def _source(lanes: int, is_clang: bool) -> str:
    definitions = {
        **({"CLANG_VECTORS": 1} if is_clang else {}),
        "LANES": lanes,
        "BLOCKS": 1 if lanes == 1 else TILE**2 // lanes,
        "TILE": TILE,
        "BOXES": _BOXES,
        "FAN": FAN,
        "STOCKS": STOCKS,
        "STRIPS": STRIPS,
        "SKIM_MM": f"{SKIM_MM}f",
        "WINDOW_CELLS": WINDOW_CELLS,
        "CUTTER_STRUCT": _struct("Cutter", CUTTER),
        "SEGMENT_STRUCT": _struct("Segment", SEGMENT),
        "ENGAGEMENT_STRUCT": _struct("Engagement", ENGAGEMENT),
    }
    return kernel_text(definitions, _FILES)


def _struct(name: str, record: np.dtype[np.void]) -> str:
    members = (
        f"{_C_TYPES[record[field].base.kind]} {field}{list(record[field].shape) or ''};"
        for field in record.names or ()
    )
    return f"typedef struct {{ {' '.join(members)} }} {name};"
