"""Reads the sheets of an xlsx, xls or ods workbook.

calamine fills the whole rectangle around a sheet's cells before it tells of its size, which for one
stray cell takes gigabytes. So it runs in a process of its own, with little memory.
"""

import io
import json
import resource
import subprocess
import sys
import zipfile
from datetime import date, datetime, time, timedelta
from typing import Any

from python_calamine import CalamineSheet, CellError, SheetTypeEnum, load_workbook

from edgeopt.errors import InputError

_MAX_UNPACKED_BYTES, _MAX_CELLS = 64 * 2**20, 10_000_000
_MAX_MEMORY_BYTES, _TIMEOUT_S = 768 * 2**20, 300
_TOO_LARGE = f"it has more than {_MAX_CELLS} cells. Delete any that lie far from the table."
_ZIP, _COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Rows = list[list[str | float]]


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _COMPOUND_FILE))


def sheets_of(content: bytes) -> list[Rows]:
    command = [sys.executable, "-P", "-m", __name__]
    try:
        done = subprocess.run(command, input=content, capture_output=True, timeout=_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        raise InputError(f"it could not be read in {_TIMEOUT_S} s.") from None
    # Rust ends a process that runs out of memory.
    answer: list[Rows] | str = _TOO_LARGE if done.returncode < 0 else json.loads(done.stdout)
    if isinstance(answer, str):
        raise InputError(answer)
    return answer


def _answer(content: bytes) -> str:
    """The sheets, or the reason for a refusal, as JSON."""
    try:
        return json.dumps(_sheets(content))
    except InputError as error:
        return json.dumps(str(error))
    except BaseException as error:  # a panic in Rust is no Exception
        if isinstance(error, MemoryError) or "limit exceeded" in str(error):
            return json.dumps(_TOO_LARGE)
        return json.dumps(f"it is not a readable xlsx, xls or ods workbook: {error}.")


def _sheets(content: bytes) -> list[Rows]:
    has_merges = True
    if content.startswith(_ZIP):
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise InputError(f"it unpacks to more than {_MAX_UNPACKED_BYTES >> 20} MiB.")
        has_merges = "content.xml" not in archive.namelist()  # calamine knows of none in ods
    book, sheets, room = load_workbook(io.BytesIO(content)), [], _MAX_CELLS
    for each in book.sheets_metadata:
        if each.typ == SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(each.name, load_merged_cells=has_merges)
            merged = sheet.merged_cell_ranges if has_merges else []
            height = sheet.total_height + 1
            room -= height * (sheet.total_width + 1)
            room -= sum(min(abs(bottom - top), height) for (top, _), (bottom, _) in merged)
            if room < 0:
                raise InputError(_TOO_LARGE)
            sheets.append(_rows(sheet, merged))
    return sheets


def _rows(sheet: CalamineSheet, merged: list[tuple[tuple[int, int], tuple[int, int]]]) -> Rows:
    """A cell that is merged over several rows counts for each of them."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, column), (bottom, _) in merged:
        if rows and column < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[column] = rows[top][column]
    for row in rows:
        while row and row[-1] == "":
            row.pop()
    return [list(map(_cell, row)) for row in rows]


def _cell(value: object) -> str | float:
    if type(value) is float or type(value) is int:
        return float(value)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if type(value) is date:  # a log's midnight
        value = datetime.combine(value, time())
    return value.value if isinstance(value, CellError) else str(value)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    print(_answer(sys.stdin.buffer.read()))
