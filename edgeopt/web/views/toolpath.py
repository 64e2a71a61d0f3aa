"""A toolpath as one line of points, few enough for a browser to draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_POINTS = 20_000
GAP, CUT, TRAVEL = 0, 1, 2

_SAME_POINT_MM, _STRAIGHT = 1e-3, 0.94  # the cosine of 20°


def toolpath_of(
    start: NDArray[Any],
    end: NDArray[Any],
    is_cutting: NDArray[np.bool_],
    columns: Mapping[str, NDArray[Any]] | None = None,
) -> dict[str, Any]:
    """`kind` and the columns tell of the way to each point, and `piece` is the last piece on it.

    Where pieces are joined, a column keeps its highest value.
    """
    pieces = np.flatnonzero(np.isfinite(start).all(axis=1) & np.isfinite(end).all(axis=1))
    start, end = start[pieces].astype(float), end[pieces].astype(float)
    kinds = np.where(is_cutting[pieces], CUT, TRAVEL)
    leaps = np.abs(start - np.roll(end, 1, axis=0)).max(axis=1) > _SAME_POINT_MM
    leaps[:1] = True
    lasts = np.flatnonzero(_ends_a_stroke(end - start, kinds, leaps))
    firsts = np.append(0, lasts + 1)[:-1]
    gaps = np.flatnonzero(leaps[firsts])
    points = np.insert(end[lasts], gaps, start[firsts[gaps]], axis=0).round(3)
    path = dict(zip(("x_mm", "y_mm", "z_mm"), points.T.tolist(), strict=True))
    path["kind"] = np.insert(kinds[lasts], gaps, GAP).tolist()
    path["piece"] = np.insert(pieces[lasts], gaps, pieces[firsts[gaps]] - 1).tolist()
    for name, values in (columns or {}).items():
        peaks = np.fmax.reduceat(values[pieces].astype(float), firsts)
        path[name] = listed(np.insert(peaks, gaps, np.nan))
    return path


def listed(values: NDArray[Any]) -> list[Any]:
    """For JSON: five significant digits, and None for what is unknown."""
    is_known = np.isfinite(values)
    sizes = np.where(is_known & (values != 0), np.abs(values), 1.0)
    scales = 10.0 ** np.clip(4 - np.floor(np.log10(sizes)), 0, 12)
    rounded = np.round(np.where(is_known, values, 0.0) * scales) / scales
    return list(np.ma.masked_array(rounded, ~is_known).tolist())


def _ends_a_stroke(
    steps: NDArray[np.float64], kinds: NDArray[Any], leaps: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """A long path keeps its corners, and evenly spaced points between them."""
    ends = np.roll(leaps, -1) | (kinds != np.roll(kinds, -1))
    ends[:: len(steps) // MOST_POINTS + 1] = True
    ways = steps / np.linalg.norm(steps, axis=1, keepdims=True).clip(1e-9)
    corners = np.flatnonzero((ways * np.roll(ways, -1, axis=0)).sum(axis=1) < _STRAIGHT)
    ends[corners[:: len(corners) // MOST_POINTS + 1]] = True
    return ends  # type: ignore[no-any-return]
