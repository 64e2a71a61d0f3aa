"""Turns a CSV or TSV file, or a workbook, into rows of cells."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from edgeopt.errors import InputError
from edgeopt.importers.tables.workbooks import is_workbook, sheets_of
from edgeopt.importers.text import MARK, table_text

MAX_TABLE_BYTES = 64 * 2**20
MAX_COLUMNS = 16384  # a spreadsheet's own limit
_MAX_ROW_CHARACTERS = 2**20
_SEPARATORS = ",;\t|"
_LINE = re.compile(r"(?!\Z)[^\r\n]*\r?\n?")

Cell = str | float


class Grid(NamedTuple):
    """One way to read the file: a worksheet, or the text under one separator."""

    rows: Iterator[list[Cell]]
    separator: str | None = None
    encoding: str | None = None


def grids_of(content: bytes, encoding: str | None) -> list[Grid]:
    if is_workbook(content):
        return [Grid(iter(rows)) for rows in sheets_of(content)]
    text, encoding = table_text(content, encoding)
    return [Grid(_split(text, each), each, encoding) for each in _SEPARATORS]


def _split(text: str, separator: str) -> Iterator[list[Cell]]:
    room, number = _MAX_ROW_CHARACTERS, 1

    def lines() -> Iterator[str]:
        nonlocal room
        for line in _LINE.finditer(text):
            if (room := room - len(line[0])) < 0:
                raise InputError(f"row {number} has more than {_MAX_ROW_CHARACTERS} characters.")
            yield line[0].removeprefix(MARK)  # files that were joined keep theirs

    for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
        if len(row) > MAX_COLUMNS:
            raise InputError(f"row {number} has more than {MAX_COLUMNS} columns.")
        yield list(row)
        room, number = _MAX_ROW_CHARACTERS, number + 1
