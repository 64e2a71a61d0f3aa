"""Takes a lathe's profile through its segments.

NumPy does this one: a segment reaches a few hundred slices, which is less work than one launch.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgeopt.cutting.tools import Tool
from edgeopt.stock.cutters import cutter_of
from edgeopt.stock.engagement import (
    ALARM_MM,
    ENGAGEMENT,
    Engagement,
    Floats,
    Progress,
    Segments,
)
from edgeopt.stock.shapes import Profile

_THINNEST_MM = 1e-4
# Of the common inserts, the 35° diamond has the steepest back edge, and so leaves the most.
_BACK_EDGE_SLOPE = math.tan(math.radians(52))
_LEAD_SLOPE = math.tan(math.radians(5))  # by which a leading edge leans away from a shoulder


class _Step(NamedTuple):
    r0: float
    z0: float
    r1: float
    z1: float


class _Cut(NamedTuple):
    """In each of these slices, the material between two radii goes."""

    slices: slice
    low: Floats
    high: Floats
    is_inside: bool


def turn(
    stock: Profile,
    segments: Segments,
    tools: Sequence[Tool],
    clearance_mm: float,
    progress: Progress,
) -> tuple[Engagement, Profile]:
    work = _Work(stock)
    total = len(segments.tool)
    engagement = np.zeros(total, ENGAGEMENT)
    steps = np.hstack([segments.start[:, ::2], segments.end[:, ::2]])
    # A tool behind the spindle works at negative x.
    steps[:, ::2] *= np.where(steps[:, 0] + steps[:, 2] < 0, -1, 1)[:, None]
    is_known = (abs(steps) < 1e5).all(axis=1) & (segments.tool >= 0)
    is_inside: dict[int, bool] = {}  # by tool, where it last cut
    grooves_faces: set[int] = set()
    for index in np.flatnonzero(is_known):
        if index % 1000 == 0:
            progress(int(index), total)
        step, number, row = _Step(*steps[index].tolist()), segments.tool[index], engagement[index]
        tool = tools[number]
        if tool.is_on_lathe:
            cut = work.turning_cut(step, tool, work.is_inside(step, is_inside.get(number)))
        elif max(abs(step.r0), abs(step.r1)) < ALARM_MM:
            cut = work.drilling_cut(step, tool)
        else:
            continue  # a driven tool, off the axis
        if _is_in_face(cut, step, tool) and (
            number in grooves_faces or not segments.is_probe[index]
        ):
            grooves_faces.add(number)
            continue  # which corner of the blade is programmed cannot be told
        if not work.measure(cut, step, tool, row):
            row["is_clear"] = work.is_clear(step, tool, cut.is_inside, clearance_mm)
        elif not segments.is_probe[index]:
            is_inside[number] = cut.is_inside
            work.remove(cut)
    progress(total, total)
    return engagement, replace(stock, inner_mm=work.inner, outer_mm=work.outer)


def _is_in_face(cut: _Cut, step: _Step, tool: Tool) -> bool:
    """A blade that is far deeper than this step took it has come in through the face."""
    buried_mm = (cut.high - cut.low).max(initial=0) - abs(step.r1 - step.r0)
    return tool.type == "parting" and bool(buried_mm > tool.width_mm)


class _Work:
    def __init__(self, stock: Profile) -> None:
        self.inner, self.outer = stock.inner_mm.copy(), stock.outer_mm.copy()
        self._cell, self._z0 = stock.cell_mm, stock.bounds.z0
        self._z = self._z0 + (np.arange(len(self.outer)) + 0.5) * self._cell
        self._alarm_mm = ALARM_MM + stock.slack_mm

    def is_inside(self, step: _Step, was_inside: bool | None) -> bool:
        """Whether the tool works from the bore. No program says so, but its position shows it."""
        slices = self._between(step.z0, step.z1, self._cell, self._cell)
        solid = np.flatnonzero(self.outer[slices] > self.inner[slices])
        if not len(solid):
            return bool(was_inside)
        first = slices.start + solid[0 if step.z1 > step.z0 else -1]
        inner, outer = self.inner[first], self.outer[first]
        share = (step.r0 - inner) / (outer - inner)
        return bool(inner > 0 and share < {None: 0.5, True: 0.9, False: 0.1}[was_inside])

    def turning_cut(self, step: _Step, tool: Tool, is_inside: bool) -> _Cut:
        """The tip is the tool's corner nearest to the chuck, and its body lies behind and above."""
        side = -1 if is_inside else 1
        r0, r1, dz = side * step.r0, side * step.r1, step.z1 - step.z0
        width, back = self._outline(step, tool, is_inside)
        slices = self._between(step.z0, step.z1, 0, width + back)
        z = self._z[slices]
        # Over each slice, the tool is lowest at an end of the step, or as a corner passes.
        lowest = np.full(len(z), np.inf)
        for r, tip in ((r0, step.z0), (r1, step.z1)):
            behind = z - tip
            edge = r + np.maximum(behind - width, 0) * _BACK_EDGE_SLOPE
            lowest = np.where(
                (behind >= 0) & (behind <= width + back), np.minimum(lowest, edge), lowest
            )
        for corner in {0.0, width} if dz else ():
            share = (z - corner - step.z0) / dz
            passing = np.minimum(lowest, r0 + share * (r1 - r0))
            lowest = np.where((share >= 0) & (share <= 1), passing, lowest)
        inner, outer = self.inner[slices], self.outer[slices]
        edge = np.clip(side * lowest, inner, outer)
        return _Cut(slices, inner, edge, True) if is_inside else _Cut(slices, edge, outer, False)

    def drilling_cut(self, step: _Step, tool: Tool) -> _Cut:
        cutter, tip = cutter_of(tool), min(step.z0, step.z1)
        slices = self._between(tip, math.inf, 0, 0)
        radius = np.full(slices.stop - slices.start, cutter.radius)
        above = self._z[slices] - tip
        if cutter.cone_slope:
            radius = np.minimum(radius, cutter.flat_radius + above / cutter.cone_slope)
        elif cutter.corner:
            under = np.maximum(cutter.corner - above, 0)
            radius = cutter.flat_radius + np.sqrt(np.maximum(cutter.corner**2 - under**2, 0))
        inner = self.inner[slices]
        return _Cut(slices, inner, np.clip(radius, inner, self.outer[slices]), True)

    def measure(self, cut: _Cut, step: _Step, tool: Tool, row: np.void) -> bool:
        """Fills in the row, and says whether there was anything to cut."""
        met = np.flatnonzero(cut.high - cut.low > _THINNEST_MM)
        if not len(met):
            return False
        low, high, z = cut.low[met], cut.high[met], self._z[cut.slices][met]
        dr, dz = step.r1 - step.r0, step.z1 - step.z0
        length = math.hypot(dr, dz)
        dr, dz = (dr / length, dz / length) if length else (0.0, 1.0)
        across = np.concatenate([low * dz - z * dr, high * dz - z * dr])
        ap_mm = np.ptp(across) + self._cell * abs(dr)
        row["volume_mm3"] = math.pi * self._cell * (high**2 - low**2).sum()
        row["ap_mm"] = row["mean_ap_mm"] = row["contact_high_mm"] = ap_mm
        row["diameter_mm"] = 2 * high.max()
        row["is_end_cutting"] = not tool.is_on_lathe
        row["is_in_stock"] = (
            np.count_nonzero(high - low > self._alarm_mm) * self._cell > self._alarm_mm
        )
        edge_mm = tool.flute_length_mm + self._alarm_mm
        if not tool.is_on_lathe:
            row["ae_mm"] = 2 * ap_mm
        elif tool.type == "turning" and abs(dr) > abs(dz):
            row["is_too_deep"] = (
                np.count_nonzero(high - low > self._alarm_mm) * self._cell > edge_mm
            )
        elif tool.type == "turning":
            deep_mm = np.count_nonzero(high - low > edge_mm) * self._cell
            row["is_too_deep"] = deep_mm > min(edge_mm * _LEAD_SLOPE, 0.9 * length)
        return True

    def remove(self, cut: _Cut) -> None:
        if cut.is_inside:
            self.inner[cut.slices] = cut.high
        else:
            self.outer[cut.slices] = cut.low

    def is_clear(self, step: _Step, tool: Tool, is_inside: bool, clearance_mm: float) -> bool:
        """The body is taken to fill all the room that the tool's edge could reach."""
        grown = clearance_mm + self._cell
        body_mm = tool.width_mm if tool.type == "parting" else tool.flute_length_mm
        slices = self._between(step.z0, step.z1, grown, body_mm + grown)
        inner, outer = self.inner[slices], self.outer[slices]
        if is_inside:
            reach = max(step.r0, step.r1) if tool.is_on_lathe else tool.diameter_mm / 2
            return not ((outer > inner) & (inner <= reach + clearance_mm)).any()
        return not ((outer > inner) & (outer >= min(step.r0, step.r1) - clearance_mm)).any()

    def _outline(self, step: _Step, tool: Tool, is_inside: bool) -> tuple[float, float]:
        """The lengths along z of the edge's flat part, and of the part that rises behind it."""
        if tool.type == "parting":
            return tool.width_mm, 0.0
        if step.z1 > step.z0:
            return 0.0, 0.0  # it may be a left-hand tool
        inwards = step.r1 - step.r0 if is_inside else step.r0 - step.r1
        if inwards > step.z0 - step.z1:
            behind = self._between(step.z0, math.inf, 0, 0)
            inner, outer = self.inner[behind], self.outer[behind]
            in_the_way = (outer > inner) & (inner < step.r1 if is_inside else outer > step.r1)
            face_mm = np.flatnonzero(in_the_way)[-1:].sum() * self._cell + 2 * self._cell
            if face_mm < 3 * tool.flute_length_mm:
                return face_mm, 0.0  # it faces
        return 0.0, tool.flute_length_mm

    def _between(self, z0: float, z1: float, before_mm: float, behind_mm: float) -> slice:
        ends = min(z0, z1) - before_mm, max(z0, z1) + behind_mm
        return slice(*map(int, self._z.searchsorted(ends)))
