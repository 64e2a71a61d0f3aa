"""LinuxCNC's tool table. D is in the machine's unit, and the rest is only in the comment."""

import math
import re
from pathlib import Path

from edgeopt.cutting.tools import LATHE_TOOLS
from edgeopt.errors import InputError, about
from edgeopt.importers.libraries.cells import tool_number, unstated_system
from edgeopt.importers.libraries.descriptions import diameter_in, type_in
from edgeopt.importers.libraries.entries import Entry, Library, Options, System, require_few
from edgeopt.importers.text import table_text
from edgeopt.units import INCH_MM

_WORD = r"([A-Z])\s*([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+))\s*"
_MM: dict[System, float] = {"mm": 1.0, "inch": INCH_MM}
_LONGEST_LINE = 1000
_WEAR_BELOW = 0.1  # of the comment's size

Words = dict[str, float]


def is_tool_table(content: bytes) -> bool:
    return bool(
        re.search(rb"(?im)^[ \t]*T\d+[ \t]+P\d+(?:[ \t]+[A-Z][-+.\d]+)*\s*(;|$)", content[:4096])
    )


def read_tool_table(content: bytes, path: Path, options: Options) -> Library:
    rows: list[tuple[Entry, Words]] = []
    with about(path):
        text = table_text(content, options.encoding).text
    for count, line in enumerate(text.splitlines(), 1):
        code, _, comment = (part.strip() for part in line[:_LONGEST_LINE].partition(";"))
        if code := code.upper():
            words = {key: float(v.replace(",", ".")) for key, v in re.findall(_WORD, code)}
            entry = Entry(f"line {count}", tool_number(words.get("T")), comment)
            if re.sub(_WORD, "", code) or not entry.number:
                entry.fault = "it is not a row such as T1 P1 D6 ;comment"
            rows.append((entry, words))
            require_few(len(rows), path)
    notes: list[str] = []
    with about(path):
        system = options.told or _system_of(
            [row for row in rows if not row[0].fault], options, notes
        )
    return Library(
        "LinuxCNC", [e if e.fault else e.filled(_fill, w, system) for e, w in rows], notes
    )


def _system_of(rows: list[tuple[Entry, Words]], options: Options, notes: list[str]) -> System:
    """One comment that gives the same size as its D settles the unit of all."""
    cutters = [(e, w["D"]) for e, w in rows if w.get("D", 0) > 0 and not _is_insert(e, w)]
    stated = [(_stated_mm(entry), d) for entry, d in cutters]
    proven = {s for s in _MM for size_mm, d in stated if size_mm and _agree(d * _MM[s], size_mm)}
    if len(proven) == 1:
        return proven.pop()
    return unstated_system(
        [d for size_mm, d in stated if proven or not size_mm], (), options, notes
    )


def _fill(entry: Entry, words: Words, system: System) -> None:
    entry.is_inch = system == "inch"
    d_mm, stated_mm = words.get("D", 0) * _MM[system], _stated_mm(entry)
    if _is_insert(entry, words):  # D is its nose
        entry.sizes["corner_radius_mm"] = abs(d_mm) / 2
        entry.kind = "turning"
    elif stated_mm and d_mm < _WEAR_BELOW * stated_mm:  # with wear compensation, D is the wear
        entry.sizes["diameter_mm"] = stated_mm
    elif stated_mm and not _agree(d_mm, stated_mm):
        raise InputError(f"D is {d_mm:.4g} mm, but its comment says {stated_mm:.4g} mm")
    elif d_mm > 0:
        entry.sizes["diameter_mm"] = d_mm


def _is_insert(entry: Entry, words: Words) -> bool:
    """Only a lathe's tools have an orientation, but its drills may have one too."""
    try:
        kind = type_in(entry.description)
    except InputError:
        return bool(words.get("Q"))
    return kind in LATHE_TOOLS or bool(words.get("Q") and kind in (None, "face", "chamfer"))


def _stated_mm(entry: Entry) -> float | None:
    stated = diameter_in(entry.description)
    return stated.in_unit_of("diameter_mm") if stated and stated.unit else None


def _agree(measured_mm: float, nominal_mm: float) -> bool:
    return math.isclose(measured_mm, nominal_mm, rel_tol=0.1)
