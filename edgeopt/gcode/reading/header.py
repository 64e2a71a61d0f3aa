"""What a program says of its stock, and of the offsets behind its cutter compensation."""

import math
import re

import numpy as np

from edgeopt.gcode.moves import Mark, Motion, Moves, ToolNote
from edgeopt.gcode.reading.block import NUMBER
from edgeopt.gcode.reading.program import Offset, StatedBar, StatedBox
from edgeopt.gcode.reading.source import HEAD_BYTES, Source
from edgeopt.importers.text import byte_for_byte
from edgeopt.units import INCH_MM

_WEAR = re.compile(rb"COMP\w*\W+(?:TYPE\W+)?(?:REVERSE |INVERSE )?WEAR|WEAR COMP")
_RADIUS = re.compile(rb"COMP\w*\W+(?:TYPE\W+)?(?:IN )?CONTROL|FULL RADIUS COMP")
_GIVEN = r"[ =:]{0,4}(-?\d{1,6}(?:\.\d{1,9})?)"
# How far along the stock the zero lies.
_SHARES = {"LEFT": 0.0, "BOTTOM": 0.0, None: 0.5, "RIGHT": 1.0, "TOP": 1.0}
_SAME_STOCK_MM = 0.5


def stated_stock(source: Source, is_inch: bool) -> StatedBox | StatedBar | None:
    head, unit_mm = byte_for_byte(source.data[:HEAD_BYTES]).upper(), INCH_MM if is_inch else 1.0
    code = byte_for_byte(source.code[:HEAD_BYTES])
    if forms := re.search(r"BLK +FORM +0\.1(.*)\n(?:.*\n){0,9}?.*BLK +FORM +0\.2(.*)", code):
        low, high = (_words(form.replace(",", ".")) for form in forms.groups())
        first = [low.get(axis, math.nan) for axis in "XYZ"]
        second = [high.get(a, low.get(a, math.nan) + high.get(f"I{a}", math.nan)) for a in "XYZ"]
        return _box(first, second, unit_mm)
    if piece := re.search(r'WORKPIECE *\([^)\n]*?"(BOX|CYLINDER|PIPE)" *,(.*)\)', code):
        return _workpiece(piece[1], piece[2], unit_mm)
    if blank := re.search(r"G190[01](?!\d)(.*)", code):  # Fanuc's Manual Guide
        size = _words(blank[1])
        top = size.get("K", 0)
        return _bar(size.get("D", 0), size.get("E", 0), top - size.get("L", 0), top, unit_mm)
    boxes = [box for read in (_corners, _block, _material) if (box := read(head, unit_mm))]
    is_agreed = all(np.allclose(box, boxes[0], rtol=0, atol=_SAME_STOCK_MM) for box in boxes)
    return boxes[0] if boxes and is_agreed else None


def _corners(head: str, unit_mm: float) -> StatedBox | None:
    """Carbide Create's."""
    low, high = (re.search(rf"STOCK{end}:([^)\n]{{0,200}})", head) for end in ("MIN", "MAX"))
    if not (low and high):
        return None
    first, second = _numbers(low[1]), _numbers(high[1])
    unit_mm = 1.0 if "MM" in low[1] else INCH_MM if "IN" in low[1] else unit_mm
    return _box(first, second, unit_mm) if len(first) == len(second) == 3 else None


def _block(head: str, unit_mm: float) -> StatedBox | None:
    """CutViewer's: the three sizes, and then the zero as seen from the lowest corner."""
    block = re.search(r"STOCK/BLOCK *,([^)\n]{0,200})", head)
    if not block or len(numbers := _numbers(block[1])) != 6:
        return None
    size, zero = np.reshape(numbers, (2, 3))
    return _box([*(0 - zero)], [*(size - zero)], unit_mm)


def _material(head: str, unit_mm: float) -> StatedBox | None:
    """Vectric's, where its post also says where the zero lies, and that this is not shifted."""
    size = re.search(rf"MATERIAL SIZE\W{{1,20}}X{_GIVEN}\W{{1,9}}Y{_GIVEN}\W{{1,9}}Z{_GIVEN}", head)
    if not size:
        return None
    height = re.search(r"\bZ ORIGIN[A-Z =:]{0,20}?(MATERIAL SURFACE|TABLE|MACHINE BED)", head)
    corner = re.search(r"\bXY ORIGIN[A-Z =:]{0,20}?(?:(BOTTOM|TOP) (LEFT|RIGHT)|CENT[ER]{2})", head)
    shift = re.search(rf"XY ORIGIN[A-Z =:]{{0,20}}X{_GIVEN}\W{{1,9}}Y{_GIVEN}", head)
    if not (height and corner) or (shift and any(map(float, shift.groups()))):
        return None
    shares = (_SHARES[corner[2]], _SHARES[corner[1]], float(height[1] == "MATERIAL SURFACE"))
    sizes = np.array([float(each) for each in size.groups()])
    return _box([*(0 - sizes * shares)], [*(sizes - sizes * shares)], unit_mm)


def _numbers(text: str) -> list[float]:
    return [float(number) for number in re.findall(NUMBER, text)]


def _words(text: str) -> dict[str, float]:
    return {key: float(value) for key, value in re.findall(rf"(I?[A-Z])({NUMBER})", text)}


def _workpiece(shape: str, arguments: str, unit_mm: float) -> StatedBox | StatedBar | None:
    texts = [*arguments.split(","), *[""] * 8][:8]
    numbers = [float(text) if re.fullmatch(NUMBER, text.strip()) else math.nan for text in texts]
    mode, top, bottom, _, *sizes = numbers
    # Bits 4, 5 and 6 say that the second X, Y and Z are absolute.
    bits = int(mode) if math.isfinite(mode) else 0
    bottom = bottom if bits & 64 else top - abs(bottom)
    if shape == "BOX":
        x, y, far_x, far_y = sizes
        far = [far_x if bits & 16 else x + far_x, far_y if bits & 32 else y + far_y, bottom]
        return _box([x, y, top], far, unit_mm)
    bore = sizes[1] if shape == "PIPE" and bits & 16 else 0.0
    return _bar(sizes[0], bore, bottom, top, unit_mm)


def _box(first: list[float], second: list[float], unit_mm: float) -> StatedBox | None:
    low, high = np.sort([first, second], axis=0) * unit_mm
    is_box = (low < high).all() and np.isfinite(high - low).all()
    return StatedBox(tuple(low.tolist()), tuple(high.tolist())) if is_box else None


def _bar(diameter: float, bore: float, low: float, high: float, unit_mm: float) -> StatedBar | None:
    bar = StatedBar(diameter * unit_mm, bore * unit_mm, low * unit_mm, high * unit_mm)
    return bar if 0 <= bore < diameter and low < high and math.isfinite(sum(bar)) else None


def compensation_offsets(source: Source, moves: Moves, tools: list[ToolNote]) -> dict[int, Offset]:
    """A control refuses an inside arc smaller than the offset, so such an arc shows wear."""
    sided = moves[np.flatnonzero(moves["side"])]
    sided = sided[sided["marks"] & Mark.UNKNOWN == 0]
    if not len(sided):
        return {}
    remarks = b"\n".join(text for _, text in source.comments)
    says_wear, says_radius = bool(_WEAR.search(remarks)), bool(_RADIUS.search(remarks))
    is_inside = (sided["motion"] == Motion.ARC) & (sided["sweep_rad"] * sided["side"] > 0)
    radii_mm = np.linalg.norm(sided["start"] - sided["centre"], axis=1)
    offsets: dict[int, Offset] = {}
    for tool in np.unique(sided["tool"][sided["tool"] >= 0]).tolist():
        radius_mm = float(tools[tool].sizes.get("diameter_mm", 0)) / 2
        if (radii_mm[is_inside & (sided["tool"] == tool)] < 0.95 * radius_mm).any():
            offsets[tool] = "wear"
        elif says_wear != says_radius:
            offsets[tool] = "wear" if says_wear else "radius"
    return offsets
