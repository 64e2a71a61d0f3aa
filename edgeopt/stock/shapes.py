"""The kinds of stock, and the plain ones that a few numbers describe. Lengths are in mm."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgeopt.cutting.tools import Tool
from edgeopt.errors import InputError
from edgeopt.stock.engagement import Floats, Segments
from edgeopt.stock.spinning import spun

LONGEST_MM = 20_000.0
TALLEST_MM = 4_000.0
TILE = 16  # cells
_SIDES_OF_A_BAR = 360
_SLICE_MM, _MOST_SLICES = 0.01, 400_000

Places = NDArray[np.int32]  # of tiles, each as its column and its row


class Bounds(NamedTuple):
    x0: float
    y0: float
    z0: float
    x1: float
    y1: float
    z1: float


@dataclass(frozen=True, eq=False)
class Solid:
    """All that lies under these triangles, down to z0. A wall may stand `slack_mm` too far out."""

    bounds: Bounds
    triangles: Floats
    is_guess: bool = False
    slack_mm: float = 0.0


@dataclass(frozen=True, eq=False)
class Detail:
    """A finer map for some small tools, of only the tiles that they come near."""

    cell_mm: float
    tools_mm: frozenset[float]  # their diameters, in 32 bits
    places: Places
    heights_mm: Floats  # by tile, row and column

    @cached_property
    def _tiles(self) -> NDArray[np.int32]:
        tiles = np.full(self.places.max(axis=0)[::-1] + 1, -1, np.int32)
        tiles[self.places[:, 1], self.places[:, 0]] = np.arange(len(self.places))
        return tiles

    def refine(self, heights_mm: Floats, x: Floats, y: Floats) -> None:
        """Puts its own heights in place of these, where it has any."""
        rows, columns = (TILE * size for size in self._tiles.shape)
        row, column, is_on = _cells_at(x, y, self.cell_mm, rows, columns)
        tile = self._tiles.take(row // TILE * self._tiles.shape[1] + column // TILE)
        on = np.flatnonzero(is_on & (tile >= 0))
        cell = (tile.take(on) * TILE + row.take(on) % TILE) * TILE + column.take(on) % TILE
        heights_mm.put(on, self.heights_mm.take(cell))


@dataclass(frozen=True, eq=False)
class HeightMap:
    """What a mill has left: heights above z0 by row and column, from (x0, y0). 0 is no material.

    Between its points there may be material, unless it `is_least`: then there may be none.
    """

    bounds: Bounds
    cell_mm: float
    heights_mm: Floats
    is_guess: bool = False
    slack_mm: float = 0.0
    details: Sequence[Detail] = ()  # the finest last
    is_least: bool = False
    solid_mm: float = math.inf  # under its top. Deeper down, a part that was turned over is hollow

    def cell_for(self, tool: Tool) -> float:
        """Of the map that measured it."""
        size_mm = float(np.float32(tool.diameter_mm))
        cells_mm = (each.cell_mm for each in self.details if size_mm in each.tools_mm)
        return min(cells_mm, default=self.cell_mm)

    def heights_at(self, x: Floats, y: Floats) -> Floats:
        """The top's z in the finest cell of each point, or -inf where there is no material."""
        x, y, (rows, columns) = x - self.bounds.x0, y - self.bounds.y0, self.heights_mm.shape
        row, column, is_on = _cells_at(x, y, self.cell_mm, rows, columns)
        heights = self.heights_mm.take(row * columns + column) * is_on
        for detail in self.details:
            detail.refine(heights, x, y)
        z: Floats = np.add(heights, self.bounds.z0, dtype=float)
        z[heights <= 0] = -np.inf
        return z

    def highest_near(self, x: Floats, y: Floats, reach_mm: float) -> Floats:
        """A z that `heights_at` does not pass within `reach_mm` of each point. It is quick."""
        tops = self._tile_tops_mm
        for axis in (0, 1):  # one tile more, since those of the details stand astride these
            tiles = min(math.ceil(reach_mm / (TILE * self.cell_mm)) + 1, tops.shape[axis])
            padded = np.pad(tops, [(tiles * (each == axis),) * 2 for each in (0, 1)])
            tops = sliding_window_view(padded, 2 * tiles + 1, axis).max(axis=-1)
        row, column = (
            np.fmax(np.fmin((values - low) / (TILE * self.cell_mm), size - 1), 0).astype(np.intp)
            for values, low, size in zip((y, x), self.bounds[1::-1], tops.shape, strict=True)
        )
        return np.asarray(tops[row, column] + np.float64(self.bounds.z0))

    @cached_property
    def _tile_tops_mm(self) -> Floats:
        rows, columns = (size // TILE for size in self.heights_mm.shape)
        tops = self.heights_mm.reshape(rows, TILE, -1).max(axis=1).reshape(rows, -1, TILE).max(2)
        for detail in self.details:
            places = (detail.places + 0.5) * (detail.cell_mm / self.cell_mm)
            column, row = np.minimum(places, (columns - 1, rows - 1)).astype(np.intp).T
            np.maximum.at(tops, (row, column), detail.heights_mm.max(axis=(1, 2)))
        return np.asarray(tops)


@np.errstate(invalid="ignore")  # a NaN is on no cell
def _cells_at(x: Floats, y: Floats, cell_mm: float, rows: int, columns: int) -> tuple[Any, ...]:
    """Each point's row and column, and whether it has any. If not, they are 0."""
    row, column = y / cell_mm, x / cell_mm
    is_on = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
    return row.astype(np.int32) * is_on, column.astype(np.int32) * is_on, is_on


@dataclass(frozen=True, eq=False)
class Profile:
    """Stock on a lathe: the two radii of each thin slice, from z0. Equal radii are no material."""

    bounds: Bounds
    inner_mm: Floats
    outer_mm: Floats
    is_guess: bool = False
    slack_mm: float = 0.0

    @property
    def cell_mm(self) -> float:
        return (self.bounds.z1 - self.bounds.z0) / len(self.outer_mm)

    def has_material_at(self, x: Floats, z: Floats) -> NDArray[np.bool_]:
        place = (z - self.bounds.z0) / self.cell_mm
        is_on = (place >= 0) & (place < len(self.outer_mm))
        index = np.where(is_on, place, 0).astype(int)
        is_between = (self.inner_mm[index] <= abs(x)) & (abs(x) < self.outer_mm[index])
        return np.asarray(is_on & is_between)


Stock = Solid | HeightMap | Profile


def checked_bounds(corners: Sequence[float], what: str = "The stock") -> Bounds:
    """From any two opposite corners."""
    if not all(map(math.isfinite, corners)):
        raise InputError(f"{what} has a coordinate that is not a number.")
    spans = [sorted(map(float, corners[axis::3])) for axis in range(3)]
    for axis, (low, high), most in zip(
        "XYZ", spans, (LONGEST_MM, LONGEST_MM, TALLEST_MM), strict=True
    ):
        if not 0.01 <= high - low <= most:
            raise InputError(
                f"{what} measures {high - low:g} mm along {axis}, and must measure 0.01 to "
                f"{most:g} mm. Check its corners and its units."
            )
    return Bounds(*(low for low, _ in spans), *(high for _, high in spans))


def box(x0: float, y0: float, z0: float, x1: float, y1: float, z1: float) -> Solid:
    bounds = checked_bounds((x0, y0, z0, x1, y1, z1))
    return Solid(bounds, top_of(bounds))


def top_of(b: Bounds) -> Floats:
    """As two triangles."""
    top = np.array([(b.x0, b.y0, b.z1), (b.x1, b.y0, b.z1), (b.x1, b.y1, b.z1), (b.x0, b.y1, b.z1)])
    return top[[[0, 1, 2], [0, 2, 3]]]


def bar(
    diameter_mm: float,
    z0: float,
    z1: float,
    *,
    on_lathe: bool = False,
    bore_mm: float = 0.0,
    centre: tuple[float, float] = (0.0, 0.0),
) -> Solid | Profile:
    """A round bar or tube whose axis is along z."""
    if not 0 <= bore_mm < diameter_mm:
        raise InputError("A bar's diameter must exceed its bore, and neither can be negative.")
    radius, (x, y) = diameter_mm / 2, (0.0, 0.0) if on_lathe else centre
    b = checked_bounds((x - radius, y - radius, z0, x + radius, y + radius, z1))
    if on_lathe:
        slices = np.ones(_slice_count(b))
        return Profile(b, slices * bore_mm / 2, slices * radius)
    angles = np.linspace(0, 2 * np.pi, _SIDES_OF_A_BAR + 1)
    spokes = np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)
    inner, outer = (np.array([x, y, b.z1]) + r * spokes for r in (bore_mm / 2, radius))
    halves = (inner[:-1], outer[:-1], outer[1:]), (inner[:-1], outer[1:], inner[1:])
    return Solid(b, np.concatenate([np.stack(half, axis=1) for half in halves]))


def on_lathe(stock: Stock) -> Profile:
    """A box becomes a bar with its largest x as the radius. A model is spun about z."""
    if isinstance(stock, Profile):
        return stock
    b = stock.bounds
    radius = max(abs(b.x0), abs(b.x1))
    inner: Floats = np.zeros(_slice_count(b))
    outer: Floats = inner + radius
    if isinstance(stock, Solid) and np.ptp(stock.triangles[..., 2]) > 0:
        inner, outer = spun(stock.triangles, b.z0, b.z1, len(outer))
        radius = float(outer.max())
    bounds = Bounds(-radius, -radius, b.z0, radius, radius, b.z1)
    return Profile(bounds, inner, outer, stock.is_guess, stock.slack_mm)


def _slice_count(bounds: Bounds) -> int:
    return min(math.ceil((bounds.z1 - bounds.z0) / _SLICE_MM - 1e-6), _MOST_SLICES)


def proposed(segments: Segments, tools: Sequence[Tool]) -> Stock:
    """Material wherever a tool feeds, up to the highest point from which one feeds."""
    known = np.isfinite(segments.start + segments.end).all(axis=1)
    feeds = known & ~segments.is_probe & (segments.tool >= 0)
    if not feeds.any():
        raise InputError("No feed move has a known position and tool, so no stock can be proposed.")
    start, end, used = segments.start[feeds], segments.end[feeds], segments.tool[feeds]
    low, high = np.minimum(start, end), np.maximum(start, end)
    if any(tools[index].is_on_lathe for index in np.unique(used)):
        diameter = 2 * max(high[:, 0].max(), -low[:, 0].min(), 0.5)
        stock = bar(diameter, low[:, 2].min() - 1, high[:, 2].max(), on_lathe=True)
        return replace(stock, is_guess=True)
    reach = np.array([tool.diameter_mm / 2 for tool in tools])[used, None]
    x0, y0 = (low[:, :2] - reach).min(axis=0)
    x1, y1 = (high[:, :2] + reach).max(axis=0)
    bottom, top = low[:, 2].min(), high[:, 2].max()
    return replace(box(x0, y0, bottom - 1, x1, y1, max(top, bottom + 0.01)), is_guess=True)
