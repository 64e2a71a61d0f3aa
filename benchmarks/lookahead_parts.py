"""The parts of the closed-loop benchmark: each is one end mill's roughing, of about half a minute.

The public programs state no stock, so theirs is our reading, and all are cut in 6061.
"""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeopt.sim.toolpath import Toolpath
from edgeopt.sim.workpiece import METALS, EndMill

EXAMPLE = Path(__file__).parents[1] / "examples" / "programs" / "pocket.nc"
_LONGEST_S = 30
_JUDGED_AS = {"6061": "aluminium", "steel": "steel"}


class Part(NamedTuple):
    name: str
    text: str
    stock: tuple[float, ...]  # in the program's units
    material: str
    mill: EndMill
    rest: str = ""  # is in the file, but the benchmark has no time to cut it
    is_exact: bool = True  # its job file says that the stock is just as stated, and alone

    def write(self, folder: Path) -> Path:
        exact = "stock_tolerance_mm = 0\nstock_alone = true\n" * self.is_exact
        (folder / f"{self.name}.toml").write_text(f"stock = {list(self.stock)}\n{exact}")
        (path := folder / self.name).write_text(self.text.replace("M30", f"{self.rest}\nM30"))
        return path


@cache
def toolpath(part: Part) -> Toolpath:
    stock_mm = [size * (25.4 if "G20" in part.text else 1) for size in part.stock]
    return Toolpath(part.text, stock_mm, {1: part.mill}, METALS[_JUDGED_AS[part.material]])


def program(n_rpm, f_mm_min, passes) -> str:
    """Each pass is a depth and its points, and begins in the air beside the block."""
    lines = ["G21 G17 G90 G94", "T1 M6", f"S{n_rpm} M3"]
    for depth_mm, ((x, y), *points) in passes:
        lines += [f"G0 X{x:.3f} Y{y:.3f} Z5.", f"G0 Z{-depth_mm:.3f}", f"G1 F{f_mm_min:.1f}"]
        lines += [*(f"X{x:.3f} Y{y:.3f}" for x, y in points), "G0 Z5."]
    return "\n".join([*lines, "M30", ""])


def _zigzag(left, right, rows):
    return [(x, y) for k, y in enumerate(rows) for x in (left, right)[:: -1 if k % 2 else 1]]


def _rings(half_x, half_y, step, count):
    """Climbing outwards, from a slot that comes in from the side."""
    points = [(-half_x - 40, 0), (half_x, 0)]
    for grown in step * np.arange(1, count + 1):
        x, y = half_x + grown, half_y + grown
        points += [(x, y - step), (x, y), (-x, y), (-x, -y), (x, -y)]
    return points


def _trochoid(length, radius, step):
    turns = np.arange(0, length / step, 1 / 24)
    path = -radius - 7 + step * turns + radius * np.exp(1j * math.tau * (turns - 0.25))
    return list(zip(path.real, path.imag, strict=True))


def _wave(length, depth):
    """A wall whose stock comes and goes, as on a casting."""
    xs = np.arange(-10, length + 10, 2.0)
    return [(x, -6 + 0.8 + depth * math.sin(math.pi * max(x, 0) / 70) ** 2) for x in xs[::-1]]


def generated() -> list[Part]:
    em12, em16, em20 = EndMill(12, 4), EndMill(16, 3), EndMill(20, 4)
    steps = [(3, [(110, -3.6), (-10, -3.6), (-10, 25), (110, 25), (110, 83.6), (-10, 83.6)])]
    layers = [
        (depth, [(100, y), (-10, y)]) for depth, y in ((2, 0), (5, 0), (5, 2), (5, 4), (6, 7))
    ]
    tour = [(-12, 66), (96, 66), (96, -6), (-6, -6), (-6, 62), (92, 62), (92, -2), (-12, -2)]
    rings, rows = _rings(20, 0, 4, 3), [(-12, 15), *_zigzag(15, 135, range(15, 57, 6))]
    faces = _zigzag(-22, 122, (-4, 10, 24, 38))
    designs = {  # speed, feed, passes, the block's corners, material and tool
        "sides_and_slot": (3000, 800, steps, (0, 0, 100, 80), "steel", em12),
        "ring_pocket": (3200, 1100, [(3, rings)], (-50, -40, 50, 40), "steel", em12),
        "zigzag_pocket": (8000, 2000, [(6, rows)], (0, 0, 150, 90), "6061", em16),
        "trochoidal": (4000, 1500, [(8, _trochoid(26, 4, 1.2))], (0, -30, 60, 30), "steel", em12),
        "facing": (2400, 1300, [(2, faces)], (0, 0, 100, 40), "steel", em20),
        "wavy_wall": (3000, 600, [(5, _wave(250, 6))], (0, 0, 250, 40), "steel", em12),
        "stepped_shoulder": (3200, 1100, layers, (0, 0, 90, 40), "steel", em12),
        "outline": (7000, 1500, [(10, tour)], (0, 0, 90, 60), "6061", em16),
    }
    parts = [
        Part(f"{name}.nc", program(*path), (*box[:2], -20, *box[2:], 0), material, mill)
        for name, (*path, box, material, mill) in designs.items()
    ]
    finish = "G0 X-12 Y-4.3\nG0 Z-8\nG1 X20 \nY4.3\nX-12"
    parts[3] = parts[3]._replace(rest=finish)
    stock = -60, -40, -25, 60, 40, 0
    return [*parts, _excerpt(EXAMPLE, "G21", 9, 140, stock, EndMill(10, 3))]


def public(folder: Path) -> list[Part]:
    excerpts = {  # lines, stock and the tool's diameter
        "nist_box_op1.nc": (10, 400, (-0.25, -4.25, -3.25, 6.25, 0.25, 0.03), 19.05),
        "nist_haas_op1.nc": (75, 600, (-0.1, -3.53, -0.643, 4.15, 0.72, 0), 12.7),
        "nist_haas_op2.nc": (46, 555, (-4.15, -2.75, 0.168, 0.1, 0.1, 0.64), 12.7),
    }
    return [
        _excerpt(folder / name, "G20", *excerpt, EndMill(diameter_mm, 3))
        for name, (*excerpt, diameter_mm) in excerpts.items()
    ]


def _excerpt(path, units, first, last, stock, mill) -> Part:
    """From the line `first`, as tool 1, for as long as the benchmark has time."""
    lines = [f"{units} G17 G90 G94", "T1 M6"]
    lines += path.read_text("latin-1").splitlines()[first - 1 : last]
    whole = toolpath(Part(path.name, "\n".join(lines), stock, "6061", mill))
    is_in_time = np.cumsum(whole.length_mm / whole.speeds_mm_s()) < _LONGEST_S
    stop = whole.line[is_in_time][-1]
    text = "\n".join([*lines[:stop], "M30", ""])
    return Part(path.name, text, stock, "6061", mill, "\n".join(lines[stop:]))
