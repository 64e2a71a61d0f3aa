"""What a rewritten program says of its origin."""

import hashlib

from edgeopt import __version__
from edgeopt.gcode.reading import Program
from edgeopt.plan.setup import Setup
from edgeopt.stock import Profile
from edgeopt.units import INCH_MM

_DIGEST_DIGITS = 16


def stamp_of(program: Program, setup: Setup) -> list[str]:
    digest = hashlib.sha256(program.source.data).hexdigest()[:_DIGEST_DIGITS]
    material = setup.workpiece.material if setup.workpiece else "not stated"
    stock, unit_mm = "not stated", INCH_MM if program.is_inch else 1.0
    if setup.stock:
        b = setup.stock.bounds
        is_bar = isinstance(setup.stock, Profile)
        sizes = ",".join(f"{mm / unit_mm:.6g}" for mm in ((2 * b.x1, b.z0, b.z1) if is_bar else b))
        stock = f"{'bar ' * is_bar}{sizes} {'in' if program.is_inch else 'mm'}"
    return [f"{__version__} source sha256 {digest}", f"material {material}", f"stock {stock}"]
