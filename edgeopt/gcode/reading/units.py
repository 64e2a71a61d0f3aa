"""Whether a program that states no units is in inches or in millimetres."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from edgeopt.errors import InputError
from edgeopt.gcode.moves import Mark, Motion, ToolNote
from edgeopt.gcode.reading.program import Program, Units
from edgeopt.gcode.reading.source import HEAD_BYTES
from edgeopt.importers.text import byte_for_byte
from edgeopt.units import INCH_MM

NAMES: dict[Units, str] = {"mm": "millimetres", "inch": "inches"}
_HINT, _STRONG = 1, 2  # a hint is usual in one unit; a strong sign is hardly possible in the other
_CLEAR = 3
_HEAD_COMMENTS, _LONGEST_COMMENT = 100, 80
_UNIT_WORDS: dict[Units, set[str]] = {
    "mm": {"MM", "METRIC", "METRISCH", "MILLIMETER", "MILLIMETERS", "MILLIMETRES", "MILIMETROS"},
    "inch": {"INCH", "INCHES", "IMPERIAL", "IPM", "ZOLL", "PULGADAS"},
}
_ABOUT_UNITS = re.compile(
    r"\bMACHINE: [^,]*,|\bMATERIAL - \w+(?= (?:INCH|MM) - )|(?<=INCH) - .*|(?<=MM) - .*"
    r"|\b(?:UNITS?|DIMENSIONS|VALUES|CO-?ORDINATES|PROGRAM(?:MED|MING)?|MODE|SYSTEM|FEEDS?|MIN(?:UTE)?"
    r"|EINHEIT(?:EN)?|UNIDADES|ALL|ARE|IS|IN|THIS|SET|TO|USES?|FOR|PER)\b"
)


class UnitHints(NamedTuple):
    stock_span: float | None = None  # the stated stock's largest lateral size, in program units
    tools_mm: Mapping[str, float] = {}  # diameters by T number, from the shop's configuration


class UnitsInDoubt(InputError):
    """The signs disagree, or are too weak."""

    def __init__(self, text: str, likelier: Units) -> None:
        super().__init__(text)
        self.likelier = likelier


class Sign(NamedTuple):
    units: Units
    weight: int
    why: str


def weigh_units(
    program: Program, notes: Mapping[Units, list[ToolNote]], hints: UnitHints
) -> tuple[Units, str]:
    """The units and the reason. `notes` has the tools' comments as read in each unit."""
    usual: Units = "inch" if program.options.inch else "mm"
    span, height = _extent(program)
    signs = {
        *_size_signs(span, height, hints.stock_span),
        *_tool_signs(program, notes, hints, span),
        *_feed_signs(program),
        *_text_signs(program),
        *_comment_signs(program),
    }
    scores = {units: sum(sign.weight for sign in signs if sign.units == units) for units in NAMES}
    whys = {units: ", ".join(sorted(s.why for s in signs if s.units == units)) for units in NAMES}
    other: Units = "mm" if usual == "inch" else "inch"
    for units, rival in ((usual, other), (other, usual)):
        if scores[units] >= _CLEAR and scores[rival] <= _HINT:
            return units, f"no units are stated, and {NAMES[units]} are taken: {whys[units]}"
    if not scores[other]:
        return usual, f"no units are stated, so {NAMES[usual]} are taken"
    raise UnitsInDoubt(
        f"The program states no units. For {NAMES[other]}: {whys[other]}. For {NAMES[usual]}: "
        f"{whys[usual] or 'they are the usual units here'}. Give --units mm or --units inch, or "
        "set units in the job file.",
        other if scores[other] >= scores[usual] else usual,
    )


def _extent(program: Program) -> tuple[float, float]:
    """The path's largest lateral size and its height, in the program's own numbers."""
    ends = program.moves["end"] / program.words["unit_mm"][:, None]
    x, y, z = (axis[np.isfinite(axis)] for axis in ends.T)
    sizes = [float(np.ptp(axis)) if len(axis) else 0.0 for axis in (x, y, z)]
    if program.is_lathe:
        return max(2 * float(np.abs(x).max(initial=0)), sizes[2]), 0.0
    return max(sizes[:2]), sizes[2]


def _size_signs(span: float, height: float, stock_span: float | None) -> Iterator[Sign]:
    # A router's sheet is 96 by 48 inches, and few machines have 40 inches of Z.
    if span > 40:
        yield Sign("mm", _STRONG if span > 125 else _HINT, f"the path is {span:.4g} wide")
    if height > 12:
        yield Sign("mm", _STRONG if height > 40 else _HINT, f"the path is {height:.4g} high")
    if 0 < span < 12 and height < 2:
        yield Sign("inch", _HINT, f"the path is only {span:.4g} wide")
    if stock_span and stock_span < 10:
        yield Sign("inch", _HINT, f"the stock is only {stock_span:.4g} wide")
    if stock_span and stock_span > 50:
        yield Sign("mm", _HINT, f"the stock is {stock_span:.4g} wide")


def _tool_signs(
    program: Program, notes: Mapping[Units, list[ToolNote]], hints: UnitHints, span: float
) -> Iterator[Sign]:
    if program.is_lathe:
        return
    milling = set(program.moves["tool"][program.moves["motion"] == Motion.LINE].tolist())
    for place, (note, as_inch) in enumerate(zip(notes["mm"], notes["inch"], strict=True)):
        size = float(note.sizes.get("diameter_mm", 0))
        inch_mm = float(as_inch.sizes.get("diameter_mm", 0))
        diameter_mm = hints.tools_mm.get(note.number, 0.0)
        if size and size == inch_mm:  # the comment has its own unit
            diameter_mm = diameter_mm or size
            if abs(size / INCH_MM * 64 - round(size / INCH_MM * 64)) < 0.01:
                yield Sign("inch", _HINT, "a comment gives a tool in inches")
        elif inch_mm and abs(inch_mm - diameter_mm) < 0.02 * diameter_mm:
            yield Sign("inch", _STRONG, "a comment's diameter is the shop's tool in inches")
        elif 0 < inch_mm < INCH_MM:
            yield Sign("inch", _HINT, "a comment gives a diameter under 1")
        elif size >= 3 and (note.sizes.get("type") != "face" or size > 12):
            yield Sign("mm", _STRONG, "a comment gives a diameter of 3 or more")
        if 0 < span < diameter_mm and place in milling:
            yield Sign("inch", _STRONG, "in millimetres the path is smaller than its tool")
        if hints.stock_span and hints.stock_span < diameter_mm:
            yield Sign("inch", _HINT, "in millimetres the stock is smaller than its tool")


def _feed_signs(program: Program) -> Iterator[Sign]:
    moves, feed = program.moves, program.words["feed"]
    is_feed = (moves["motion"] != Motion.RAPID) & (feed > 0)
    is_feed &= moves["marks"] & Mark.SYNCHRONIZED == 0
    is_per_rev = moves["marks"] & Mark.PER_REV > 0
    per_minute = is_feed & ~is_per_rev
    if per_minute.any() and (usual := np.median(feed[per_minute])) >= 400:
        yield Sign("mm", _STRONG if usual >= 1000 else _HINT, f"F is about {usual:.4g}")
    elif per_minute.any() and usual <= 40:
        yield Sign("inch", _HINT, f"F is only about {usual:.4g}")
    turning = per_minute & (moves["n_rpm"] >= 100)  # a lower S is a dial's number
    steps = np.append(feed[turning] / moves["n_rpm"][turning], feed[is_feed & is_per_rev])
    if not len(steps):
        return
    # Usual feeds are 0.002 to 0.04 in/rev, and 0.05 to 1 mm/rev.
    step = float(np.median(steps))
    why = f"the feed is {step:.2g} a revolution"
    if step < 0.015:
        yield Sign("inch", _STRONG if step < 0.008 else _HINT, why)
    elif step > 0.06:
        yield Sign("mm", _STRONG if step > 0.12 else _HINT, why)


def _text_signs(program: Program) -> Iterator[Sign]:
    fractions = re.findall(rb"[XYZ][-+]?\d*\.(\d*[1-9])", program.source.code[:HEAD_BYTES])
    if 2 * sum(len(digits) == 4 for digits in fractions) > len(fractions):
        yield Sign("inch", _HINT, "the coordinates have four decimals")


def _comment_signs(program: Program) -> Iterator[Sign]:
    """Only from comments that say nothing else, as "1/4 INCH" may stand in any program."""
    for _, raw in program.source.comments[:_HEAD_COMMENTS]:
        text = byte_for_byte(raw[:_LONGEST_COMMENT]).replace("IN/MIN", "IPM")
        words = set(re.findall(r"\w+", _ABOUT_UNITS.sub(" ", text)))
        for units, names in _UNIT_WORDS.items():
            if words and words <= names:
                yield Sign(units, _STRONG, "a comment says so")
