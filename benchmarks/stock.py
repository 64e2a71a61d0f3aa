"""The stock simulation beside a NumPy height map, on the same moves and the same cells.

    python benchmarks/stock.py [--device gpu] [--million]

Our time runs from the caller's arrays to its results: it holds the way to the child process and
back, and the stock that is left. The child is started, and its kernels are built, beforehand.
"""

import argparse
import resource
import time
from itertools import pairwise

import numpy as np

from edgeopt.cutting.tools import Tool
from edgeopt.stock import Segments, StockDevice, box, simulate

SIDE_MM, CELL_MM, HEIGHT_MM = 204.8, 0.2, 250.0
FLAT = Tool("flat", "flat", 10, 4, 25, 40)
BALL = Tool("ball", "ball", 10, 2, 25, 40, corner_radius_mm=5)


def spirals(moves, move_mm, stepover_mm=2.0, depth_mm=2.0):
    """Level after level of a round pocket, from its middle outwards. Nearly every move cuts."""
    pitch = stepover_mm / (2 * np.pi)
    each_level = int(95**2 / (2 * pitch) / move_mm)
    level, step = np.divmod(np.arange(moves + 1), each_level)
    angle = np.sqrt(2 * step * move_mm / pitch)
    x, y = (SIDE_MM / 2 + pitch * angle * wave(angle) for wave in (np.cos, np.sin))
    return np.stack([x, y, -depth_mm * (level + 1)], axis=1)


def waves(moves, move_mm, stepover_mm=0.5):
    """A finishing raster over hills."""
    each_row = int(190 / move_mm)
    row, step = np.divmod(np.arange(moves + 1), each_row)
    x, y = 7 + np.where(row % 2, each_row - 1 - step, step) * move_mm, 7 + row * stepover_mm
    return np.stack([x, y, -3 + 2 * np.sin(x / 9) * np.cos(y / 13)], axis=1)


def numpy_height_map(points, tool):
    """One move at a time, on just the cells round it, in 32 bits. It gives volume, ap and ae.

    It has less to do than ours: it finds no clearance, and ignores the slope within a move.
    """
    cells, radius = round(SIDE_MM / CELL_MM), tool.diameter_mm / 2
    heights = np.zeros((cells, cells), np.float32)
    middles = ((np.arange(cells) + 0.5) * CELL_MM).astype(np.float32)
    found = np.zeros((len(points) - 1, 3))
    path = points.tolist()
    for index, ((x0, y0, z0), (x1, y1, z1)) in enumerate(pairwise(path)):
        columns, rows = (
            slice(
                max(int((min(a, b) - radius) / CELL_MM), 0), int((max(a, b) + radius) / CELL_MM) + 1
            )
            for a, b in ((x0, x1), (y0, y1))
        )
        length = ((x1 - x0) ** 2 + (y1 - y0) ** 2) ** 0.5 or 1e-9
        east, north = (x1 - x0) / length, (y1 - y0) / length
        x, y = middles[columns] - x0, middles[rows, None] - y0
        along, across = x * east + y * north, y * east - x * north
        past = along - along.clip(0, length)
        spare = radius**2 - past * past - across * across
        surface = min(z0, z1)
        if tool.type == "ball":
            surface = surface + radius - np.sqrt(np.maximum(spare, 0))
        window = heights[rows, columns]
        is_cut = (spare > 0) & (window > surface)
        band = across[is_cut]
        if len(band):
            after = surface[is_cut] if tool.type == "ball" else surface
            depths = window[is_cut] - after
            window[is_cut] = after
            found[index] = depths.sum() * CELL_MM**2, depths.max(), band.max() - band.min()
    return found


def ours(points, tool, device, repeats):
    count = len(points) - 1
    segments = Segments(points[:-1], points[1:], np.zeros(count, int), np.zeros(count, bool))
    stock, times = box(0, 0, -HEIGHT_MM, SIDE_MM, SIDE_MM, 0), []
    for _ in range(repeats):
        began = time.perf_counter()
        engagement, _ = simulate(stock, segments, [tool], device, cell_mm=CELL_MM)
        times.append(time.perf_counter() - began)
    return float(np.median(times)), engagement["volume_mm3"].sum(dtype=float)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--million", action="store_true", help="also time ten times the moves")
    parser.add_argument("--no-peer", action="store_true", help="leave out NumPy, when tuning")
    parser.add_argument("--moves", type=int, default=100_000)
    options = parser.parse_args()
    moves = options.moves
    jobs = {
        "pocket, moves of 1 mm": (spirals(moves, 1.0), FLAT),
        "pocket, moves of 0.1 mm": (spirals(moves, 0.1), FLAT),
        "ball on hills, moves of 0.5 mm": (waves(moves, 0.5), BALL),
    }
    with StockDevice(options.device) as device:
        ours(spirals(10, 1.0), FLAT, device, 1)
        print(device.label)
        for name, (points, tool) in jobs.items():
            ours_s, volume_mm3 = ours(points, tool, device, 5)
            print(f"{name}: {ours_s * 1e3:.0f} ms", end="", flush=True)
            if not options.no_peer:
                began = time.perf_counter()
                peer_mm3 = numpy_height_map(points, tool)[:, 0].sum()
                peer_s = time.perf_counter() - began
                print(f", NumPy {peer_s:.2f} s, {peer_s / ours_s:.1f} times as long", end="")
                print(f", volumes differ by {abs(volume_mm3 / peer_mm3 - 1):.2%}", end="")
            print()
        if options.million:
            tenth_s, all_s = (ours(spirals(n, 1.0), FLAT, device, 3)[0] for n in (10**5, 10**6))
            print(f"a million moves: {all_s:.2f} s, {all_s / tenth_s:.1f} times 100,000")
    if options.million:
        for who, name in ((resource.RUSAGE_SELF, "caller"), (resource.RUSAGE_CHILDREN, "child")):
            print(f"peak memory of the {name}: {resource.getrusage(who).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
