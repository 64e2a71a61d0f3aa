"""The stock's kernels and buffers, in the device's child process."""

from typing import TYPE_CHECKING, Any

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
from edgeopt.stock.grid import BOX, FACET, TILE, Grid

if TYPE_CHECKING:
    import pyopencl as cl

FAN, LEVELS = 16, 4
BATCH = FAN**LEVELS
WINDOW_CELLS = 12
SEGMENT = np.dtype(
    [("start", np.float32, 3), ("end", np.float32, 3), ("tool", np.int32), ("is_probe", np.int32)]
)

_FILES = "lanes", "stock_grid", "stock_sweep", "stock_cut", "stock_engagement"
_SWEEP_BYTES, _TALLY_BYTES = 15 * 4, (8 + STRIPS) * 4
_C_TYPES = {"f": "float", "i": "int", "b": "uchar", "u": "uchar"}


class StockWorker(DeviceWorker):
    """Holds one height map. Each batch of segments is cut from what the last one left."""

    def build(self, info: DeviceInfo, side: int | None = None) -> None:
        """A work-item owns a square of `side` cells: a tile on a CPU, and one cell elsewhere."""
        self.open_device(info)
        self._side = side or (TILE if info.kind == "cpu" else 1)
        source = _source(self._side, "Portable Computing" in info.platform)
        self._kernels = {k.function_name: k for k in self.device.build(source).all_kernels()}
        self._queue = self.device.queues[0]
        self._boxes = self._buffer(2 * BATCH * BOX.itemsize)
        self._sweeps = self._buffer(BATCH * _SWEEP_BYTES)
        self._tallies = self._buffer(BATCH * _TALLY_BYTES)
        self._inputs = self._buffer(BATCH * max(FACET.itemsize, SEGMENT.itemsize))
        self._outputs = self._buffer(BATCH * ENGAGEMENT.itemsize)
        self._cut_a_known_slot()

    def _cut_a_known_slot(self) -> None:
        """PoCL compiles a kernel only when it is first run, and some drivers compile it wrongly."""
        ball = Cutter(8, radius=4, corner=4, flute_length=8, strips_per_mm=STRIPS / 8)
        self.begin_stock(Grid(0.25, 64, 64), np.array([ball], CUTTER), np.full((64, 64), 5, "f4"))
        [slot] = self.cut(np.array([((-9, 8, 1), (25, 8, 1), 0, 0)], SEGMENT), 1, 0.05)
        if not (abs(slot["volume_mm3"] / (128 * np.pi) - 1) < 0.01 and slot["ae_mm"] == 8):
            raise DeviceError(f"its kernels cut a test slot wrongly: {slot}")

    def begin_stock(self, grid: Grid, cutters: Records, heights_mm: Floats | None) -> None:
        self._grid, self._cell, self._tools = grid, np.float32(grid.cell_mm), np.int32(len(cutters))
        self._cutters = self._buffer(cutters.nbytes)
        self._copy(self._cutters, cutters)
        self._heights = self._buffer(4 * grid.rows * grid.columns)
        if heights_mm is None:
            self._zero(self._heights)
        else:
            self._copy(self._heights, heights_mm)

    def add_facets(self, facets: Records, boxes: Records) -> None:
        if count := np.int32(len(facets)):
            self._copy(self._inputs, facets)
            self._copy(self._boxes, boxes)
            self._on_patches("raise_to_facets", count, self._inputs, self._boxes, count)
            self._queue.finish()

    def cut(self, segments: Records, clearance_mm: float, alarm_mm: float) -> Engagement:
        count, reach = np.int32(len(segments)), np.float32(clearance_mm + 2 * self._cell)
        sweeps, boxes, cutters, tallies = self._sweeps, self._boxes, self._cutters, self._tallies
        self._copy(self._inputs, segments)
        self._zero(tallies)
        self._on_rows(
            "lay_out_sweeps", count, self._inputs, count, cutters, self._tools, reach, sweeps, boxes
        )
        margins = np.float32(clearance_mm), np.float32(alarm_mm)
        self._on_patches("cut_stock", count, sweeps, boxes, count, cutters, *margins, tallies)
        self._on_rows(
            "find_engagement", count, tallies, sweeps, count, cutters, self._cell, self._outputs
        )
        engagement = np.empty(len(segments), ENGAGEMENT)
        self._copy(engagement, self._outputs)
        return engagement

    def end_stock(self) -> Floats:
        heights_mm = np.empty(self._grid[1:], np.float32)
        self._copy(heights_mm, self._heights)
        del self._heights
        return heights_mm

    def _on_patches(self, kernel: str, things: np.int32, *arguments: Any) -> None:
        for level in range(1, LEVELS):
            below = np.int32(-(-things // FAN ** (level - 1)))
            self._on_rows("gather_boxes", below // FAN + 1, self._boxes, np.int32(level), below)
        patches = self._grid.columns // self._side, self._grid.rows // self._side
        group = (1, 1) if self._side == TILE else (8, 8)
        self._kernels[kernel](self._queue, patches, group, self._heights, self._cell, *arguments)

    def _on_rows(self, kernel: str, count: np.int32, *arguments: Any) -> None:
        """One size of group, as PoCL builds the kernel again for each."""
        self._kernels[kernel](self._queue, (-(-int(count) // 64) * 64,), (64,), *arguments)

    def _buffer(self, size: int) -> "cl.Buffer":
        import pyopencl as cl

        return cl.Buffer(self.device.context, cl.mem_flags.READ_WRITE, size)

    def _copy(self, target: Any, source: Any) -> None:
        import pyopencl as cl

        cl.enqueue_copy(self._queue, target, source)

    def _zero(self, buffer: "cl.Buffer") -> None:
        import pyopencl as cl

        cl.enqueue_fill_buffer(self._queue, buffer, np.zeros(16, np.int32), 0, buffer.size)


def _source(side: int, is_clang: bool) -> str:
    definitions = {
        **({"CLANG_VECTORS": 1} if is_clang else {}),
        "LANES": side,
        "ROWS": side,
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
