"""Workbooks of each kind, written by other libraries than the one that reads them."""

import io
import random
import zipfile
from datetime import datetime, timedelta

import openpyxl
import pytest
import xlwt

from edgeopt.errors import InputError
from edgeopt.importers.libraries.entries import Options
from edgeopt.importers.libraries.reading import read_library
from edgeopt.importers.tables.workbooks import sheets_of

ROWS = [[], ["", "Größe", "Ra [µm]"], ["", "Ø8", 1.25], ["", "Ø10"], ["", 12, -3e-7]]


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def cells_of(rows):
    return [(r, c, cell) for r, row in enumerate(rows) for c, cell in enumerate(row) if cell != ""]


def xlsx(rows, **more):
    book = openpyxl.Workbook()
    for row, column, cell in cells_of(rows):
        book.active.cell(row + 1, column + 1, cell)
    for place, cell in more.items():
        book.active[place] = cell
    return saved(book)


def xls(rows, merged=None):
    sheet = (book := xlwt.Workbook()).add_sheet("Trial")
    for cell in cells_of(rows):
        sheet.write(*cell)
    if merged:
        sheet.merge(*merged)
    return saved(book)


def zipped(**parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return file.getvalue()


def ods(rows, repeats=1):
    """LibreOffice ends a sheet with all the empty rows that it could have."""

    def cell(value):
        kind = "string" if isinstance(value, str) else "float"
        typed = f'office:value-type="{kind}"' + f' office:value="{value}"' * (kind == "float")
        inner = f" {typed}><text:p>{value}</text:p></table:table-cell>" if value != "" else "/>"
        return f'<table:table-cell table:number-columns-repeated="{repeats}"{inner}'

    def row(cells, count):
        return f'<table:table-row table:number-rows-repeated="{count}">{cells}</table:table-row>'

    body = "".join(row("".join(map(cell, each or [""])), repeats) for each in rows)
    body += row('<table:table-cell table:number-columns-repeated="16384"/>', 1_040_000)
    table = (
        f'<office:spreadsheet><table:table table:name="A">{body}</table:table></office:spreadsheet>'
    )
    parts = {"content.xml": f"<office:body>{table}</office:body>", "META-INF/manifest.xml": "<m/>"}
    return zipped(mimetype="application/vnd.oasis.opendocument.spreadsheet", **parts)


@pytest.mark.parametrize("write", [xlsx, xls, ods])
def test_each_cell_keeps_its_place_and_its_value(write):
    assert sheets_of(write(ROWS)) == [ROWS]


def test_a_merged_cell_of_an_old_workbook_holds_for_each_of_its_rows():
    assert sheets_of(xls([[100, 1], ["", 2]], merged=(0, 1, 0, 0))) == [[[100, 1], [100, 2]]]


def test_times_truths_and_errors_are_text():
    times = [datetime(2026, 3, 1), datetime(2026, 3, 1, 0, 0, 1, 500_000), timedelta(hours=25.5)]
    [[row]] = sheets_of(xlsx([[*times, True, "#DIV/0!"]]))
    assert row[:3] == ["2026-03-01 00:00:00", "2026-03-01 00:00:01.500000", "25:30:00.000"]
    assert row[3:] == ["True", "#DIV/0!"]


@pytest.mark.parametrize("write", [xls, ods])
def test_a_list_of_tools(write, tmp_path):
    rows = [[n, "flat end mill", 10, *"abcdefghijkl"] for n in range(1, 1801)]
    (path := tmp_path / "tools").write_bytes(
        write([["Number", "Description", "Diameter (mm)", *["Note"] * 12], *rows])
    )
    entries = read_library(path, Options()).entries
    assert len(entries) == 1800 and entries[-1].sizes["diameter_mm"] == 10


REFUSED = {
    "a stray cell in the last corner": (lambda: xlsx(ROWS, XFD1048576=1), "far from the table"),
    "one that would take 3 GB": (lambda: xlsx(ROWS, CP1048576=1), "far from the table"),
    "one just past the limit": (lambda: xlsx(ROWS, ALM10000=1), "far from the table"),
    "a cell that is repeated": (lambda: ods([[1]], repeats=9000), "more than 10000000 cells"),
    "a bomb": (lambda: zipped(sheet=" " * (65 << 20)), "unpacks to more than 64 MiB"),
    "another archive": (lambda: zipped(notes="a"), "not a readable xlsx, xls or ods"),
    "cut short": (lambda: xls(ROWS)[:700], "not a readable xlsx, xls or ods"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_too_large_or_no_workbook_is_refused_by_name(case):
    make, cause = REFUSED[case]
    with pytest.raises(InputError, match=cause):
        sheets_of(make())


def test_a_damaged_workbook_gives_rows_or_a_message():
    draw, whole, read = random.Random(0), xls(ROWS), 0
    for _ in range(10):
        at = draw.randrange(8, 2000)
        try:
            read += len(sheets_of(whole[:at] + draw.randbytes(8) + whole[at + 8 :]))
        except InputError as error:
            assert str(error).startswith("it ")
    assert read
