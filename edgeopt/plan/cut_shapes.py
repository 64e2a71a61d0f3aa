"""The forces of a cut's true cross-section, against those of the rectangle that stands for it.

A step or a rounded-up width is lighter than its rectangle. But the peak can be higher too, as
where a tool breaks out of a slot, and one tooth no longer pulls against the next.
"""

import math
from typing import Any

import numpy as np

from edgeopt.cutting.batch import Numbers
from edgeopt.cutting.tools import Tool
from edgeopt.stock.engagement import STRIPS, Engagement

_ANGLES, _AT_ONCE = 90, 2048  # over the tool's front, and segments
_LEAST_SHARE = 0.05


def load_shares(tool: Tool, mc: float, met: Engagement, rectangles: Numbers) -> Numbers:
    """Of the peak force, the mean force and the area. `rectangles` has ap, ae and the offset."""
    shares, radius_mm = np.empty((len(met), 3)), tool.diameter_mm / 2
    for first in range(0, len(met), _AT_ONCE):
        rows = slice(first, first + _AT_ONCE)
        depths_mm = met["strip_depths"][rows] / 255 * met["ap_mm"][rows, None]
        true = _loads(tool, mc, met["band_mm"][rows] / radius_mm, depths_mm)
        sizes, places = np.unique(rectangles[rows], axis=0, return_inverse=True)
        ap_mm, ae_mm, offset_mm = sizes.T
        band = np.column_stack([offset_mm, offset_mm + ae_mm]) / radius_mm - 1
        whole = _loads(tool, mc, band, np.repeat(ap_mm[:, None], STRIPS, axis=1))
        shares[rows] = true / whole[places.ravel()]
    return np.nan_to_num(shares, nan=1.0).clip(_LEAST_SHARE)


def _loads(tool: Tool, mc: float, band: Any, strips_mm: Any) -> Numbers:
    """In any unit. `band` has the cut's ends in radii, and angles run from the tool's right."""
    turns = math.ceil(2 * _ANGLES / tool.teeth)  # from one tooth to the next
    step_rad = math.tau / tool.teeth / turns
    edges = np.arange(math.ceil(math.pi / step_rad - 1e-9) + 1) * step_rad
    angles = np.minimum(edges[:-1] + step_rad / 2, math.pi)
    ends = np.arccos(-band.clip(-1, 1))
    arcs = np.diff(edges.clip(ends[:, :1], ends[:, 1:]))
    # A strip's depth is that of its points, and the band ends a little past the last of those.
    padded = np.pad(strips_mm, [(0, 0), (1, 1)])
    strips_mm = np.where(strips_mm > 0, strips_mm, np.maximum(padded[:, :-2], padded[:, 2:]))
    depths_mm = strips_mm[:, ((1 - np.cos(angles)) * STRIPS / 2).astype(int).clip(0, STRIPS - 1)]
    works = arcs * depths_mm * np.sin(angles) ** (1 - mc)
    lag_rad_mm = 2 * math.tan(math.radians(tool.helix_deg)) / tool.diameter_mm
    stays = np.maximum(depths_mm * lag_rad_mm / step_rad, 1.0)
    pulls = works * np.exp(1j * angles)
    # The spindle may turn either way.
    peaks = (_peak(pulls[:, ::way], stays[:, ::way], turns) for way in (1, -1))
    areas = (arcs * depths_mm) @ np.sin(angles)
    return np.column_stack([np.maximum(*peaks), works.sum(axis=1), areas])


def _peak(pulls: Any, stays: Any, turns: int) -> Any:
    """At each angle a flute pulls from when its tip arrives, for the `stays` that its helix takes.

    All teeth are alike, so the starts and ends are folded into one pitch, and then summed.
    """
    count, angles = pulls.shape
    starts, first = np.arange(angles), np.arange(count)[:, None] * turns
    whole, part = np.divmod(stays, 1)
    ends, rates = starts + whole.astype(int), pulls / stays
    changes = np.zeros(count * turns, complex)
    for at, change in ((starts, rates), (ends, rates * (part - 1)), (ends + 1, -rates * part)):
        np.add.at(changes, (first + at % turns).ravel(), change.ravel())
    forces = changes.reshape(count, turns).cumsum(axis=1)
    forces += (pulls.sum(axis=1) / turns - forces.mean(axis=1))[:, None]
    return abs(forces).max(axis=1)
