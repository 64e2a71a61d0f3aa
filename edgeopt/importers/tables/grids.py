"""Turns a CSV, TSV or xlsx file into rows of cells."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from edgeopt.errors import InputError
from edgeopt.importers.text import MARK, table_text

MAX_TABLE_BYTES = 64 * 2**20
MAX_COLUMNS = 16384  # a spreadsheet's own limit
_MAX_ROW_CHARACTERS, _MAX_WORKBOOK_CELLS = 2**20, 10_000_000
_SEPARATORS = ",;\t|"
_LINE = re.compile(r"(?!\Z)[^\r\n]*\r?\n?")
_MERGED_RANGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")

Cell = str | float


class Grid(NamedTuple):
    """One way to read the file: a worksheet, or the text under one separator."""

    rows: Iterator[list[Cell]]
    separator: str | None = None
    encoding: str | None = None


def grids_of(content: bytes, encoding: str | None) -> list[Grid]:
    if content.startswith(b"PK\x03\x04"):
        return _worksheets(content)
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


def _worksheets(content: bytes) -> list[Grid]:
    import openpyxl  # slow to import, and seldom needed
    from openpyxl.utils import range_boundaries

    grids, room = [], _MAX_WORKBOOK_CELLS

    def take(cells: int) -> None:
        nonlocal room
        if (room := room - cells) < 0:
            raise InputError(f"it has more than {_MAX_WORKBOOK_CELLS} cells")

    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(part.file_size for part in archive.infolist()) > MAX_TABLE_BYTES:
            raise InputError(f"it unpacks to more than {MAX_TABLE_BYTES >> 20} MiB")
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            rows = []
            for row in sheet.values:
                take(len(row) + 1)
                rows.append(list(map(_cell, row)))
            # openpyxl tells of merged cells only in its other mode, which builds each of them.
            for merged in _MERGED_RANGE.findall(archive.read(sheet._worksheet_path)):
                column, top, _, bottom = range_boundaries(merged.decode())
                take(len(spanned := rows[top - 1 : bottom]))
                if spanned and column <= len(spanned[0]):
                    for row in spanned[1:]:
                        take(len(padding := [""] * (column - len(row))))
                        row += padding
                        row[column - 1] = spanned[0][column - 1]
            grids.append(Grid(iter(rows)))
    except Exception as error:  # zipfile, the XML parser and openpyxl each raise their own
        raise InputError(f"it is not a readable xlsx workbook: {error}.") from error
    return grids


def _cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return "" if value is None else str(value)
