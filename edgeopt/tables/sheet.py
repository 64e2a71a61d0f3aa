"""Opens a CSV, TSV or xlsx file, and finds the header that holds the wanted columns."""

import csv
import io
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from edgeopt.errors import InputError, suggest
from edgeopt.tables.columns import Column, Place, locate, tidy

MAX_TABLE_BYTES = 64 * 2**20
_HEADER_WITHIN_ROWS = 100
_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "gb18030"]
_SUMMARY_WORDS = {"total", "totals", "sum", "mean", "average", "grand total", "summe", "合计"}

Cell = str | float
Grid = Iterator[list[Cell]]


class Sheet(NamedTuple):
    """The wanted columns' cells, by row number. A workbook's numbers are floats already."""

    path: Path
    separator: str | None
    units: list[str | None]
    rows: dict[int, list[Cell]]
    skipped: Counter[str]
    header: list[str]


def read_sheet(path: Path, columns: Sequence[Column]) -> Sheet:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"it is larger than {MAX_TABLE_BYTES >> 20} MiB.")
        content = path.read_bytes()
        grids = _worksheets(content) if content.startswith(b"PK") else _splittings(content)
        return _extract(path, grids, columns)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error


def _splittings(content: bytes) -> list[tuple[str | None, Grid]]:
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS)
    decoded = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if decoded is None:
        raise InputError("it is not text or xlsx. Save it as CSV in UTF-8, or as xlsx.")
    text = str(decoded)
    return [
        (
            s,
            map(
                list, csv.reader(io.StringIO(text, newline=""), delimiter=s, skipinitialspace=True)
            ),
        )
        for s in _SEPARATORS
    ]


def _worksheets(content: bytes) -> list[tuple[str | None, Grid]]:
    import openpyxl  # slow to import, and seldom needed

    def cell(value: object) -> Cell:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return float(value)
        return "" if value is None else str(value)

    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(part.file_size for part in parts) > MAX_TABLE_BYTES:
            raise InputError(f"it unpacks to more than {MAX_TABLE_BYTES >> 20} MiB")
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()
        return [(None, iter([list(map(cell, r)) for r in s.values])) for s in book.worksheets]
    except Exception as error:  # zipfile, the XML parser and openpyxl each raise their own
        raise InputError(f"it is not a readable xlsx workbook: {error}.") from error


def _extract(path: Path, grids: list[tuple[str | None, Grid]], columns: Sequence[Column]) -> Sheet:
    complete, closest = [], ((-1, 0), [""])
    for separator, grid in grids:
        numbered = enumerate(grid, 1)
        try:
            for _, row in islice(numbered, _HEADER_WITHIN_ROWS):
                header = [str(cell) for cell in row]
                places = [place for column in columns if (place := locate(column, header))]
                if len(places) == len(columns):
                    complete.append((separator, header, places, numbered))
                    break
                likeness = len(places), sum(any(map(str.isalpha, cell)) for cell in header)
                closest = max(closest, (likeness, header), key=lambda pair: pair[0])
        except csv.Error:
            continue  # under the wrong separator, a quote may never close
    if not complete:
        raise InputError(_missing(columns, closest[1]))
    if len(complete) > 1 and complete[0][0] is None:
        raise InputError("several of its sheets have these columns. Save each as its own file.")
    separator, header, places, numbered = complete[0]
    rows, skipped = _body(header, numbered)
    indexes = [_only(c, place, header, rows) for c, place in zip(columns, places, strict=True)]
    picked = {number: [row[i] for i in indexes] for number, row in rows.items()}
    _refuse_case_mixup(columns, indexes, header)
    return Sheet(path, separator, [place.unit for place in places], picked, skipped, header)


def _body(
    header: list[str], numbered: Iterator[tuple[int, list[Cell]]]
) -> tuple[dict[int, list[Cell]], Counter[str]]:
    rows, skipped = {}, Counter[str]()
    for number, row in numbered:
        texts = [str(cell).strip() for cell in row]
        if not any(texts) or row == header:
            continue
        if any(text.count("\n") > 20 for text in texts):
            raise InputError(f"row {number} opens a quote that does not close.")
        if any(texts[len(header) :]):
            skipped["more cells than the header"] += 1
        elif next(filter(None, texts)).casefold().rstrip(":") in _SUMMARY_WORDS:
            skipped["a summary row"] += 1
        else:
            rows[number] = row + [""] * (len(header) - len(row))
    return rows, skipped


def _only(column: Column, place: Place, header: list[str], rows: dict[int, list[Cell]]) -> int:
    first, *others = place.indexes
    if any(row[first] != row[other] for other in others for row in rows.values()):
        title = header[first]
        raise InputError(
            f'{len(place.indexes)} different columns are called "{title}". '
            f'Pick one, as in {column.name}="{title}#2".'
        )
    return first


def _refuse_case_mixup(columns: Sequence[Column], indexes: list[int], header: list[str]) -> None:
    """Asking for f and F must not give the one column F twice."""
    seen: dict[int, Column] = {}
    for column, index in zip(columns, indexes, strict=True):
        other = seen.setdefault(index, column)
        if not set(other.spellings) & set(column.spellings):
            raise InputError(
                f'{other.name} and {column.name} both match the column "{header[index]}". '
                f"The columns are: {', '.join(map(tidy, header))}."
            )


def _missing(columns: Sequence[Column], header: list[str]) -> str:
    titles = [tidy(cell)[:60] for cell in header[:200] if cell.strip()]
    if not titles:
        return "it is empty."
    spellings = next(column for column in columns if not locate(column, header)).spellings
    hint = suggest(spellings[0], titles)
    return (
        f'it has no column "{"|".join(spellings)}". {hint if hint.endswith("?") else ""}'.strip()
        + f" The columns are: {', '.join(titles)}."
    )
