"""Reads numbers in either convention, 1,234.5 or 1.234,5, and never guesses between them."""

import math
import re
from collections.abc import Iterable
from typing import Literal

from edgeopt.errors import InputError
from edgeopt.importers.tables.columns import tidy
from edgeopt.importers.tables.grids import Cell
from edgeopt.importers.tables.sheet import Sheet

DecimalMark = Literal[".", ","]

_MISSING = {"", "na", "n/a", "n.a.", "nan", "null", "none", "-", "--", "?", "\u2013", "\u2014"}


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping} '\u2019]\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?", re.A)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_BARE = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]{1,30})?")  # most cells of a large table


def is_missing(cell: Cell) -> bool:
    return isinstance(cell, str) and (cell.strip().casefold() in _MISSING or cell.startswith("#"))


def parse_number(cell: Cell, mark: DecimalMark) -> float | None:
    if not isinstance(cell, str):
        return cell
    if mark == "." and _BARE.fullmatch(cell):
        return float(cell)
    text = tidy(cell).replace("\u2212", "-").removeprefix("'")
    if not _PATTERNS[mark].fullmatch(text):
        return None
    number = float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", "."))
    return number if math.isfinite(number) else None


def decimal_mark(sheet: Sheet, columns: Iterable[int]) -> DecimalMark:
    """The one mark under which these columns read as numbers."""
    evidence: dict[str, str] = {}
    for column in columns:
        for number, row in sheet.rows.items():
            cell = row[column]
            if isinstance(cell, str) and ("." in cell or "," in cell):
                if "." in evidence and _BARE.fullmatch(cell):
                    continue
                point, comma = parse_number(cell, "."), parse_number(cell, ",")
                if point != comma:
                    doubtful = "?." if "." in cell else "?,"
                    kind = "," if point is None else "." if comma is None else doubtful
                    evidence.setdefault(kind, f'"{cell}" in row {number}')
    if "." in evidence and "," in evidence:
        raise InputError(
            f"{sheet.path} mixes decimal marks: {evidence['.']}, and {evidence[',']}. Use one."
        )
    if "," in evidence:
        return ","
    # Whoever separates with commas or tabs and writes 1.234 means a decimal point.
    doubt = evidence.get("?,") or (sheet.separator == ";" and evidence.get("?."))
    if doubt and "." not in evidence:
        raise InputError(
            f"{sheet.path}: {doubt} may hold a decimal mark or a thousands separator. "
            "Say which with --decimal . or --decimal ,"
        )
    return "."
