"""Opens a table, finds the header that holds the wanted columns, and takes their cells."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from edgeopt.errors import InputError, about, suggest
from edgeopt.files import read_at_most
from edgeopt.importers.tables.columns import Column
from edgeopt.importers.tables.grids import MAX_TABLE_BYTES, Cell, Grid, grids_of
from edgeopt.importers.tables.header import Header, Heading, Place
from edgeopt.importers.tables.stated_units import stated_factor
from edgeopt.importers.text import WINDOWS
from edgeopt.units import unit_factor

_HEADER_WITHIN_ROWS = 100
_SUMMARY_WORDS = {"total", "totals", "sum", "mean", "average", "grand total", "summe", "合计"}
_AS_WINDOWS = "is not UTF-8, so it was read as Windows-1252. If that is wrong, name its --encoding."

Rows = dict[int, list[Cell]]


class Found(NamedTuple):
    """A column of the file. `wanted` is the place of the `Column` that asked for it."""

    wanted: int
    name: str
    heading: Heading
    told_unit: str | None


class Sheet(NamedTuple):
    """The found columns' cells, by row number. A workbook's numbers are floats already."""

    path: Path
    separator: str | None
    columns: list[Found]
    rows: Rows
    skipped: Counter[str]
    notes: list[str]

    def factor(self, column: Found, name: str | None = None) -> float:
        """To our unit, from the one that the user gave, or else that the table states."""
        name, title, unit = name or column.name, column.heading.full_title, column.heading.unit
        with about(self.path):
            if column.told_unit:
                return unit_factor(name, column.told_unit)
            factor = stated_factor(name, title, unit) if unit and title != name else 1.0
        if factor != 1:
            self.notes.append(f'{self.path}: "{title}" is in {unit}, and was converted to {name}.')
        return factor


def read_sheet(
    path: Path,
    columns: Sequence[Column],
    encoding: str | None = None,
    optional: Sequence[Column] = (),
    split: Callable[[bytes, str | None], list[Grid]] = grids_of,
) -> Sheet:
    with about(path, OSError, csv.Error):
        content = read_at_most(path, MAX_TABLE_BYTES)
        grid, header, top_rows = _choose(split(content, encoding), columns)
        wanted = [*columns, *filter(header.locate, optional)]
        sheet = _extract(path, grid, header, top_rows, wanted)
    if grid.encoding == WINDOWS and not encoding:
        sheet.notes.append(f"{path} {_AS_WINDOWS}")
    return sheet


def _choose(grids: list[Grid], columns: Sequence[Column]) -> tuple[Grid, Header, list[list[Cell]]]:
    """The grid from below its header on, the header, and the rows up to there."""
    complete, closest = [], ((-1, 0), Header([[]]))
    for grid in grids:
        first: list[list[Cell]] = []
        is_broken = False
        try:
            first += islice(grid.rows, _HEADER_WITHIN_ROWS + 3)
        except csv.Error:  # under the wrong separator, a quote may never close
            is_broken = True
        for start in range(min(len(first), _HEADER_WITHIN_ROWS)):
            header = Header(first[start : start + 3])
            lower = Header(first[start + 1 :]) if header.has_sub_headers else None
            if lower and lower.has_sub_headers and _holds(lower, columns):
                continue  # this row is only a caption
            if _holds(header, columns):
                if is_broken:
                    raise InputError(f"row {len(first) + 1} opens a quote that does not close.")
                end = start + header.depth
                body = grid._replace(rows=chain(first[end:], grid.rows))
                complete.append((body, header, first[:end]))
                break
            words = sum(any(map(str.isalpha, heading.title)) for heading in header.headings)
            likeness = sum(bool(header.locate(column)) for column in columns), words
            closest = max(closest, (likeness, header), key=lambda pair: pair[0])
        if complete and grid.separator:
            break
    if not complete:
        hint = f" It {_AS_WINDOWS}" if grids and grids[0].encoding == WINDOWS else ""
        raise InputError(_missing(columns, closest[1]) + hint)
    if len(complete) > 1:
        raise InputError("several of its sheets have these columns. Save each as its own file.")
    return complete[0]


def _holds(header: Header, columns: Sequence[Column]) -> bool:
    return all(map(header.locate, columns))


def _extract(
    path: Path, grid: Grid, header: Header, top_rows: list[list[Cell]], columns: Sequence[Column]
) -> Sheet:
    places = [header.locate(column) or Place([], None) for column in columns]
    needed = sorted({index for place in places for part in place.parts for index in part})
    skipped = Counter[str]()
    numbered = enumerate(grid.rows, len(top_rows) + 1)
    repeats, width = top_rows[-header.depth :], len(header.headings)
    cells: dict[int, list[Cell]] = {index: [] for index in needed}
    numbers = []
    for number, row in _body(numbered, repeats, width, skipped):
        numbers.append(number)
        for index in needed:
            cells[index].append(row[index] if index < len(row) else "")
    found, indexes = [], []
    for wanted, (column, place) in enumerate(zip(columns, places, strict=True)):
        for part in place.parts:
            indexes.append(_only(column, part, header, cells))
            found.append(Found(wanted, column.name, header.headings[part[0]], place.unit))
    _refuse_case_mixup([columns[each.wanted] for each in found], indexes, header)
    rows = {number: [cells[index][i] for index in indexes] for i, number in enumerate(numbers)}
    return Sheet(path, grid.separator, found, rows, skipped, [])


def _body(
    numbered: Iterator[tuple[int, list[Cell]]],
    header_rows: list[list[Cell]],
    width: int,
    skipped: Counter[str],
) -> Iterator[tuple[int, list[Cell]]]:
    for number, row in numbered:
        texts = [str(cell).strip() for cell in row]
        if not any(texts) or row in header_rows:
            continue
        if any(text.count("\n") > 20 for text in texts):
            raise InputError(f"row {number} opens a quote that does not close.")
        if any(texts[width:]):
            skipped["more cells than the header"] += 1
        elif next(filter(None, texts)).casefold().rstrip(":") in _SUMMARY_WORDS:
            skipped["a summary row"] += 1
        else:
            yield number, row


def _only(column: Column, indexes: list[int], header: Header, cells: Rows) -> int:
    first, *others = indexes
    if all(cells[first] == cells[other] for other in others):
        return first
    headings = [header.headings[index] for index in indexes[:20]]
    titles = [heading.title for heading in headings]
    if headings[0].group and len({heading.group for heading in headings}) == 1 < len(set(titles)):
        raise InputError(
            f'"{headings[0].group}" stands over {", ".join(titles)}. Name one, as in '
            f'{column.name}="{titles[-1]}", or replicates, as in "{"+".join(titles[:2])}".'
        )
    is_distinct = len({heading.full_title for heading in headings}) == len(headings)
    example = headings[1].full_title if is_distinct else f"{titles[0]}#2"
    raise InputError(
        f'{len(indexes)} different columns are called "{titles[0]}". '
        f'Pick one, as in {column.name}="{example}".'
    )


def _refuse_case_mixup(columns: Sequence[Column], indexes: list[int], header: Header) -> None:
    """Asking for f and F must not give the one column F twice."""
    seen: dict[int, Column] = {}
    for column, index in zip(columns, indexes, strict=True):
        other = seen.setdefault(index, column)
        if not set(other.spellings) & set(column.spellings):
            raise InputError(
                f"{other.name} and {column.name} both match the column "
                f'"{header.headings[index].title}". The columns are: {", ".join(_titles(header))}.'
            )


def _titles(header: Header) -> list[str]:
    return [heading.full_title[:60] for heading in header.headings[:200] if heading.title]


def _missing(columns: Sequence[Column], header: Header) -> str:
    if not (titles := _titles(header)):
        return "it is empty."
    spellings = next(column for column in columns if not header.locate(column)).spellings
    hint = suggest(spellings[0], titles)
    return (
        f'it has no column "{"|".join(spellings)}". {hint if hint.endswith("?") else ""}'.strip()
        + f" The columns are: {', '.join(titles)}."
    )
