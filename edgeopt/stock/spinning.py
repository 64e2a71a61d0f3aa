"""Between a lathe's profile and triangles."""

import numpy as np
from numpy.typing import NDArray

from edgeopt.stock.engagement import Floats

Places = NDArray[np.intp]

_SIDES = 72
_CROSSINGS_AT_ONCE = 2**21
_MOST_CROSSINGS = 2**22


def spun(triangles: Floats, z0: float, z1: float, slices: int) -> tuple[Floats, Floats]:
    """The inner and outer radius of what a closed model sweeps, as it turns about z."""
    corners = np.take_along_axis(triangles, triangles[..., 2].argsort(axis=1)[..., None], axis=1)
    corners = corners.astype(float)
    spans = (corners[:, 2, 2] - corners[:, 0, 2]).sum() / (z1 - z0)
    planes = int(np.clip(_MOST_CROSSINGS / max(spans, 1), 2, slices))
    level = (corners[..., 2] - z0) * (planes / (z1 - z0)) - 0.5
    first, stop = np.ceil(level[:, 0]).astype(int), np.ceil(level[:, 2]).astype(int)
    inner, outer, around = np.full(planes, np.inf), np.zeros(planes), np.zeros(planes)
    batch = np.cumsum(stop - first) // _CROSSINGS_AT_ONCE
    for rows in np.split(np.arange(len(corners)), np.flatnonzero(np.diff(batch)) + 1):
        counts = stop[rows] - first[rows]
        row = rows.repeat(counts)
        plane = first[row] + np.arange(len(row)) - (np.cumsum(counts) - counts).repeat(counts)
        is_low = plane < level[row, 1]
        a = _crossing(corners, level, row, plane, 0, 2)
        b = _crossing(corners, level, row, plane, np.where(is_low, 0, 1), np.where(is_low, 1, 2))
        along = np.clip((-a * np.conj(b - a)).real / (abs(b - a) ** 2 + 1e-30), 0, 1)
        np.minimum.at(inner, plane, abs(a + along * (b - a)))
        np.maximum.at(outer, plane, np.maximum(abs(a), abs(b)))
        np.add.at(around, plane, abs(np.angle(b * np.conj(a))))
    # A bore is a second outline round the axis. Where that is in doubt, the slice is solid.
    inner = np.where(abs(around - 4 * np.pi) < 1e-3, inner, 0.0)
    if planes < slices:  # a shoulder lies somewhere between two planes
        inner, outer = np.where(outer > 0, inner, np.inf), np.pad(outer, 1, "edge")
        inner = np.pad(inner, 1, "edge")
        inner = np.minimum.reduce([inner[:-2], inner[1:-1], inner[2:]])
        outer = np.maximum.reduce([outer[:-2], outer[1:-1], outer[2:]])
    nearest = ((np.arange(slices) + 0.5) * planes / slices).astype(int)
    return np.minimum(inner, outer)[nearest], outer[nearest]


def _crossing(
    corners: Floats,
    level: Floats,
    row: Places,
    plane: Places,
    low: Places | int,
    high: Places | int,
) -> NDArray[np.complex128]:
    """Where each plane meets the edge between two corners, as x + iy."""
    share = (plane - level[row, low]) / (level[row, high] - level[row, low])
    point = corners[row, low] + share[:, None] * (corners[row, high] - corners[row, low])
    return np.asarray(point[:, 0] + 1j * point[:, 1], np.complex128)


def revolved(inner: Floats, outer: Floats, z0: float, z1: float) -> Floats:
    """A closed surface round a profile, whose slices are merged where they are alike."""
    step_mm = max(0.01, (np.abs(np.diff(inner)).sum() + np.abs(np.diff(outer)).sum()) / 3000)
    is_empty = outer <= inner
    inner = np.where(is_empty, 0, np.floor(inner / step_mm + 1e-6) * step_mm)
    outer = np.where(is_empty, 0, np.ceil(outer / step_mm - 1e-6) * step_mm)
    first = np.flatnonzero(np.r_[True, (np.diff(inner) != 0) | (np.diff(outer) != 0)])
    ends = z0 + np.r_[first, len(outer)] * ((z1 - z0) / len(outer))
    z = ends.repeat(2)[1:-1]
    # The outline runs up the outside and down the bore.
    radius = np.r_[outer[first].repeat(2), inner[first].repeat(2)[::-1]]
    here = np.stack([radius, np.r_[z, z[::-1]]], axis=1)
    there = np.roll(here, -1, axis=0)
    is_surface = (here != there).any(axis=1) & (here[:, 0] + there[:, 0] > 0)
    angles = np.linspace(0, 2 * np.pi, _SIDES + 1)
    a, b = (
        np.stack([r * np.cos(angles), r * np.sin(angles), height + 0 * angles], axis=2)
        for r, height in (points[is_surface].T[..., None] for points in (here, there))
    )
    halves = (a[:, :-1], a[:, 1:], b[:, 1:]), (a[:, :-1], b[:, 1:], b[:, :-1])
    return np.concatenate([np.stack(half, axis=2).reshape(-1, 3, 3) for half in halves])
