"""The stock's kernels and buffers, in the device's child process."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from edgeopt.compute.catalog import DeviceInfo
from edgeopt.compute.worker import DeviceWorker
from edgeopt.errors import DeviceError
from edgeopt.resources import resource_folder
from edgeopt.stock.cutters import CUTTER, Cutter
from edgeopt.stock.engagement import (
    ENGAGEMENT,
    SKIM_MM,
    STRIPS,
    Engagement,
    Floats,
    Records,
)
from edgeopt.stock.grid import FACET, Grid, every_tile
from edgeopt.stock.shapes import TILE, Places

if TYPE_CHECKING:
    import pyopencl as cl

FAN, LEVELS = 16, 4
BATCH = FAN**LEVELS
WINDOW_CELLS = 12
SEGMENT = np.dtype(
    [("start", np.float32, 3), ("end", np.float32, 3), ("tool", np.int32), ("is_probe", np.int32)]
)

_BOXES = sum(FAN**level for level in range(1, LEVELS + 1))
_CPU_LANES = 8
_FILES = "lanes", "stock_grid", "stock_sweep", "stock_cut", "stock_engagement"
_SWEEP_BYTES, _TALLY_BYTES = 15 * 4, (7 + STRIPS) * 4
_C_TYPES = {"f": "float", "i": "int", "b": "uchar", "u": "uchar"}


class Layer(NamedTuple):
    """One of a stock's maps. The first has every tile, in the order of its grid."""

    grid: Grid
    places: Places
    cutters: Records
    alarm_mm: float


class _Map(NamedTuple):
    layer: Layer
    across: int  # tiles, in memory
    heights: "cl.Buffer"
    places: "cl.Buffer"
    cutters: "cl.Buffer"


class StockWorker(DeviceWorker):
    """Holds one stock's maps. Each batch of segments is cut from what the last one left."""

    def build(self, info: DeviceInfo, lanes: int | None = None) -> None:
        """With vectors, as on a CPU, a work-item owns a tile. With one lane it owns a cell."""
        self.open_device(info)
        self._lanes = lanes or (_CPU_LANES if info.kind == "cpu" else 1)
        source = _source(self._lanes, "Portable Computing" in info.platform)
        self._kernels = {k.function_name: k for k in self.device.build(source).all_kernels()}
        self._queue = self.device.queues[0]
        self._boxes, self._flags = self._buffer(5 * _BOXES * 4), self._buffer(BATCH * 4)
        self._sweeps = self._buffer(BATCH * _SWEEP_BYTES)
        self._tallies = self._buffer(BATCH * _TALLY_BYTES)
        self._inputs = self._buffer(BATCH * max(FACET.itemsize, SEGMENT.itemsize))
        self._outputs = self._buffer(BATCH * ENGAGEMENT.itemsize)
        self._cut_a_known_slot()

    def _cut_a_known_slot(self) -> None:
        """PoCL compiles a kernel only when it is first run, and some drivers compile it wrongly."""
        ball = Cutter(8, radius=4, corner=4, flute_length=8, strips_per_mm=STRIPS / 8)
        layer = Layer(grid := Grid(0.25, 64, 64), every_tile(grid), np.array([ball], CUTTER), 0.05)
        self.begin_stock([layer], np.full((64, 64), 5, "f4"))
        [slot] = self.cut(np.array([((-9, 8, 1), (25, 8, 1), 0, 0)], SEGMENT), 1)
        if not (abs(slot["volume_mm3"] / (128 * np.pi) - 1) < 0.01 and slot["ae_mm"] == 8):
            raise DeviceError(f"its kernels cut a test slot wrongly: {slot}")

    def begin_stock(
        self, layers: Sequence[Layer], heights_mm: Floats | None, is_least: bool = False
    ) -> None:
        """The finer maps are filled from these heights of the first. With none, all are empty."""
        grid, self._maps = layers[0].grid, list[_Map]()
        for layer in layers:
            heights = self._buffer(4 * TILE**2 * len(layer.places))
            across = 1 if self._maps else grid.columns // TILE
            new = _Map(
                layer, across, heights, self._filled(layer.places), self._filled(layer.cutters)
            )
            if heights_mm is None:
                self._zero(heights, heights.size)
            elif not self._maps:
                self._copy(heights, heights_mm)
            else:
                coarse = self._maps[0].heights, np.int32(grid.columns), np.int32(grid.rows)
                picking = np.float32(1 / grid.cell_mm), np.float32(-1 if is_least else 1)
                self._on_patches("fill_from_map", new, *coarse, *picking)
            self._maps.append(new)

    def add_facets(self, facets: Records, sides_mm: Floats) -> None:
        if count := np.int32(len(facets)):
            boxes = np.zeros((5, _BOXES), np.float32)
            boxes[:4, :count] = sides_mm
            self._copy(self._inputs, facets)
            self._copy(self._boxes, boxes)
            self._gather_boxes(count)
            for each in self._maps:
                self._on_patches("raise_to_facets", each, self._inputs, self._boxes, count)
            self._queue.finish()

    def cut(self, segments: Records, clearance_mm: float) -> Engagement:
        count, sweeps, boxes = np.int32(len(segments)), self._sweeps, self._boxes
        totals = self._tallies, self._flags
        self._copy(self._inputs, segments)
        for each in self._maps:
            cell, cutters = np.float32(each.layer.grid.cell_mm), each.cutters
            reach, tools = np.float32(clearance_mm + 2 * cell), np.int32(len(each.layer.cutters))
            self._zero(self._tallies, _TALLY_BYTES * 16 * -(-len(segments) // 16))
            path = self._inputs, count, cutters, tools, reach
            self._on_rows("lay_out_sweeps", count, *path, sweeps, boxes, self._flags)
            self._gather_boxes(count)
            margins = np.float32(clearance_mm), reach, np.float32(each.layer.alarm_mm)
            self._on_patches("cut_stock", each, sweeps, boxes, count, cutters, *margins, *totals)
            found = sweeps, count, cutters, cell, self._outputs
            self._on_rows("find_engagement", count, *totals, *found)
        engagement = np.empty(len(segments), ENGAGEMENT)
        self._copy(engagement, self._outputs)
        return engagement

    def end_stock(self) -> list[Floats]:
        """Each map's heights, in the order that they have in memory."""
        heights_mm: list[Floats] = []
        for each in self._maps:
            heights_mm.append(np.empty(each.heights.size // 4, np.float32))
            self._copy(heights_mm[-1], each.heights)
        self._maps = []
        return heights_mm

    def _gather_boxes(self, things: np.int32) -> None:
        for level in range(1, LEVELS):
            below = np.int32(-(-things // FAN ** (level - 1)))
            self._on_rows("gather_boxes", below // FAN + 1, self._boxes, np.int32(level), below)

    def _on_patches(self, kernel: str, on: _Map, *arguments: Any) -> None:
        tiles, cell = len(on.layer.places), np.float32(on.layer.grid.cell_mm)
        items, group = (tiles * TILE**2, 64) if self._lanes == 1 else (-(-tiles // 64) * 64, 1)
        where = on.heights, on.places, np.int32(tiles), np.int32(on.across), cell
        self._kernels[kernel](self._queue, (items,), (group,), *where, *arguments)

    def _on_rows(self, kernel: str, count: np.int32, *arguments: Any) -> None:
        """One size of group, as PoCL builds the kernel again for each."""
        self._kernels[kernel](self._queue, (-(-int(count) // 64) * 64,), (64,), *arguments)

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
        "STRIPS": STRIPS,
        "SKIM_MM": f"{SKIM_MM}f",
        "WINDOW_CELLS": WINDOW_CELLS,
        "CUTTER_STRUCT": _struct("Cutter", CUTTER),
        "SEGMENT_STRUCT": _struct("Segment", SEGMENT),
        "ENGAGEMENT_STRUCT": _struct("Engagement", ENGAGEMENT),
    }
    head = "".join(f"#define {name} {value}\n" for name, value in definitions.items())
    folder = resource_folder("kernels")
    return head + "".join((folder / f"{name}.cl").read_text("utf-8") for name in _FILES)


def _struct(name: str, record: np.dtype[np.void]) -> str:
    members = (
        f"{_C_TYPES[record[field].base.kind]} {field}{list(record[field].shape) or ''};"
        for field in record.names or ()
    )
    return f"typedef struct {{ {' '.join(members)} }} {name};"
