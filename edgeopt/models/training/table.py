"""An experiment table: the chosen columns of one or more files, as numbers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edgeopt.cutting.quantities import CUT_VALUES, DERIVED
from edgeopt.errors import InputError
from edgeopt.importers.tables.columns import Column, tidy
from edgeopt.importers.tables.grids import Cell
from edgeopt.importers.tables.numbers import DecimalMark, decimal_mark, is_missing, parse_number
from edgeopt.importers.tables.sheet import Sheet, read_sheet
from edgeopt.models.runtime import Floats

MAX_INPUTS, MAX_OUTPUTS, MAX_LABELS = 16, 16, 12

Filter = tuple[Column, str]


@dataclass(frozen=True)
class Table:
    """A text input is stored as the place of its label in `categories`."""

    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    inputs: Floats
    outputs: Floats
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    skipped: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()


def read_tables(
    paths: Sequence[Path],
    inputs: Sequence[Column],
    outputs: Sequence[Column],
    where: Sequence[Filter] = (),
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
) -> Table:
    columns = [*inputs, *outputs]
    names = [column.name for column in columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{repeated[0]} is named twice among --input and --output.")
    if len(inputs) > MAX_INPUTS or len(outputs) > MAX_OUTPUTS:
        raise InputError(f"A model has at most {MAX_INPUTS} inputs and {MAX_OUTPUTS} outputs.")
    rows: list[list[Cell]] = []
    skipped, notes = Counter[str](), []
    for path in paths:
        sheet = read_sheet(path, [*columns, *(column for column, _ in where)], encoding)
        rows += _rows_of(sheet, range(len(inputs), len(columns)), where, decimal)
        skipped += sheet.skipped
        notes += sheet.notes
    categories = {
        name: labels
        for i, name in enumerate(names[: len(inputs)])
        if (labels := _labels(name, [row[i] for row in rows]))
    }
    codes = {n: {label.casefold(): i for i, label in enumerate(ls)} for n, ls in categories.items()}
    kept = []
    for row in rows:
        try:
            kept.append([_value(n, cell, codes.get(n)) for n, cell in zip(names, row, strict=True)])
        except ValueError as cause:
            skipped[str(cause)] += 1
    if not kept:
        reasons = ", ".join(f"{count} with {reason}" for reason, count in skipped.items())
        raise InputError(f"{paths[0]} has no usable row{f': {reasons}' if reasons else ''}.")
    values, count = np.array(kept), len(inputs)
    return Table(
        tuple(names[:count]),
        tuple(names[count:]),
        values[:, :count],
        values[:, count:],
        categories,
        skipped,
        notes,
    )


def _rows_of(
    sheet: Sheet, outputs: range, where: Sequence[Filter], decimal: DecimalMark | None
) -> list[list[Cell]]:
    """Numbers come back as floats in our units, and anything else as text.

    The columns were asked for as inputs, `outputs` and filters. Each replicate makes a row.
    """
    places: list[list[int]] = [[] for _ in range(outputs.stop + len(where))]
    for index, column in enumerate(sheet.columns):
        if places[column.wanted] and column.wanted not in outputs:
            raise InputError(f"{column.name} names several columns. Only an output has replicates.")
        places[column.wanted].append(index)
    values, filters = places[: outputs.stop], places[outputs.stop :]
    mark = decimal or decimal_mark(sheet, range(len(sheet.columns)))
    factors = [sheet.factor(c) if c.wanted < outputs.stop else 1.0 for c in sheet.columns]
    rows = []
    for cells in sheet.rows.values():
        parsed = [
            tidy(str(cell)) if (number := parse_number(cell, mark)) is None else number * factor
            for cell, factor in zip(cells, factors, strict=True)
        ]
        tests = zip(filters, where, strict=True)
        if failed := [(c.name, want) for [i], (c, want) in tests if not _equal(parsed[i], want)]:
            sheet.skipped["{} other than {}".format(*failed[0])] += 1
            continue
        for replicate in range(max(map(len, values))):
            rows.append([parsed[indexes[replicate % len(indexes)]] for indexes in values])
    return rows


def _equal(cell: Cell, wanted: str) -> bool:
    options = wanted.split("|")
    if isinstance(cell, str):
        return any(cell.casefold() == tidy(option).casefold() for option in options)
    return any(cell == parse_number(option.replace(",", "."), ".") for option in options)


def _label(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:.12g}"


def _labels(name: str, cells: Sequence[Cell]) -> list[str]:
    """A column is text if a fifth of it is: "1045" may stand beside "H13"."""
    present = [cell for cell in cells if not is_missing(cell)]
    texts = [cell for cell in present if isinstance(cell, str)]
    if len(texts) < max(2, len(present) / 5):
        return []
    labels = sorted({_label(c).casefold(): _label(c) for c in reversed(present)}.items())
    if name in DERIVED or name in CUT_VALUES or len(labels) > MAX_LABELS:
        raise InputError(
            f'{name} holds text, such as "{texts[0]:.40}". It must hold numbers or, under a name '
            f"of your own, at most {MAX_LABELS} different labels."
        )
    return [label for _, label in labels]


def _value(name: str, cell: Cell, codes: Mapping[str, int] | None) -> float:
    if is_missing(cell):
        raise ValueError(f"no {name}")
    if codes:
        return codes[_label(cell).casefold()]
    if isinstance(cell, str) or not abs(cell) < 1e15:
        raise ValueError(f"{name} not a number")
    if (name in DERIVED and cell <= 0) or (name in CUT_VALUES and cell < 0):
        raise ValueError(f"{name} not above 0")
    return cell
