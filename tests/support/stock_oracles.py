"""Exact geometry to judge the stock simulation by: polygons, solids, and points on a ball."""

from functools import reduce
from itertools import pairwise

import numpy as np
import shapely
from manifold3d import CrossSection, Manifold

from edgeopt.cutting.tools import Tool
from edgeopt.stock import Segments


def mill(diameter_mm=10.0, type="flat", flute_length_mm=25.0, **sizes):
    if type == "ball":
        sizes["corner_radius_mm"] = diameter_mm / 2
    return Tool(type, type, diameter_mm, 3, flute_length_mm, 40, **sizes)


def path(points, step_mm=np.inf, tool=0, is_probe=False):
    """Segments through these points, none longer than `step_mm`."""
    points = np.array(points, float)
    pieces = [
        np.linspace(a, b, max(int(np.ceil(np.linalg.norm(b - a) / step_mm)), 1), endpoint=False)
        for a, b in pairwise(points)
    ]
    points = np.concatenate([*pieces, points[-1:]])
    count = len(points) - 1
    return Segments(points[:-1], points[1:], np.full(count, tool), np.full(count, is_probe))


def joined(*paths):
    return Segments(*map(np.concatenate, zip(*paths, strict=True)))


def random_pocket(dice, diameter_mm, z):
    """Outlines of a random shape, from the inside outwards, within 5 diameters of the origin."""
    outline = shapely.MultiPoint(dice.uniform(-3, 3, (9, 2)) * diameter_mm).convex_hull
    bite = shapely.Point(outline.exterior.coords[0]).buffer(diameter_mm, 3)
    outline, stepover_mm = outline - bite, dice.uniform(0.1, 0.7) * diameter_mm
    rings = [outline.buffer(-stepover_mm * k, 2) for k in (3, 2, 1, 0)]
    parts = [part for ring in rings for part in shapely.get_parts(ring) if not part.is_empty]
    return [(x, y, z) for part in parts for x, y in part.exterior.coords]


def exact_areas(outline, segments, radius):
    """For each level segment: the area that it removes, and the width of that across its feed."""
    found = []
    for start, end in zip(segments.start[:, :2], segments.end[:, :2], strict=True):
        swept = shapely.LineString([start, end]).buffer(radius, quad_segs=64)
        removed, outline = outline & swept, outline - swept
        # Opening it drops the slivers between two polygons for the same circle.
        solid = removed.buffer(-radius / 5000, join_style="mitre")
        east, north = (end - start) / np.linalg.norm(end - start)
        across = shapely.get_coordinates(solid) @ (-north, east)
        found.append((removed.area, np.ptp(across) if len(across) else 0))
    return np.array(found).T


def exact_volumes(bounds, segments, outline):
    """What each segment removes with a tool of this outline, in points of radius and height."""
    tool = Manifold.revolve(CrossSection([[(0, 40), *outline, (outline[-1][0], 40)]]), 96)
    stock = Manifold.cube(np.subtract(bounds[3:], bounds[:3])).translate(bounds[:3])
    volumes = [stock.volume()]
    for start, end in zip(segments.start, segments.end, strict=True):
        stock -= Manifold.batch_hull([tool.translate(start), tool.translate(end)])
        volumes.append(stock.volume())
    return -np.diff(volumes)


def slice_widths(tool, passes):
    """How wide the last of these parallel passes cuts at each level, and its cross-section.

    A pass has its place across the feed, and its depth. At each level it clears one interval.
    """
    corner, step = tool.corner_radius_mm, passes[-1][1] / 2000
    widths, area = [], 0
    for level in np.arange(step / 2, passes[-1][1], step):
        cleared = []
        for y, depth in passes:
            under = max(corner - (depth - level), 0)
            if depth > level:
                radius = tool.diameter_mm / 2 - corner + np.sqrt(corner**2 - under**2)
                cleared.append(shapely.LineString([(y - radius, 0), (y + radius, 0)]))
        *earlier, last = cleared
        cut = reduce(shapely.difference, earlier, last)
        widths.append(cut.bounds[2] - cut.bounds[0] if cut.length else 0)
        area += cut.length * step
    return np.array(widths), area


def ball_contact(segments, index, radius, top):
    """The heights above the tip, and the places across the feed, at which a ball meets material.

    A point of its surface does if it is under `top`, moves outwards, and was never in the ball.
    """
    start, end = segments.start[index], segments.end[index]
    polar, around = np.meshgrid(np.linspace(0, np.pi / 2, 120), np.linspace(0, 2 * np.pi, 240))
    ring = np.sin(polar).ravel()
    normals = np.c_[
        ring * np.cos(around).ravel(), ring * np.sin(around).ravel(), -np.cos(polar).ravel()
    ]
    normals = normals[normals @ (end - start) > 1e-9]
    left = np.array([start[1] - end[1], end[0] - start[0], 0]) / np.hypot(*(end - start)[:2])
    met = []
    for tip in np.linspace(start + (end - start) / 100, end, 4):
        offsets = radius * normals
        offsets = offsets[tip[2] + radius + offsets[:, 2] < top]
        for a, b in zip(segments.start[:index], segments.end[:index], strict=True):
            if np.linalg.norm(a - tip) < 2 * radius + np.linalg.norm(b - a):
                away = tip + offsets - a
                share = np.clip(away @ (b - a) / ((b - a) @ (b - a)), 0, 1)
                distance = np.linalg.norm(away - share[:, None] * (b - a), axis=1)
                offsets = offsets[distance > radius]
        met.append(offsets)
    met = np.concatenate(met)
    return met[:, 2] + radius, met @ left
