"""An experiment table: the chosen columns of one or more files, as numbers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edgeopt.domain.quantities import CUT_VALUES, DERIVED
from edgeopt.errors import InputError
from edgeopt.model.runtime import Floats
from edgeopt.tables.columns import Column, tidy
from edgeopt.tables.numbers import DecimalMark, decimal_mark, is_missing, parse_number
from edgeopt.tables.sheet import Cell, read_sheet
from edgeopt.units import unit_factor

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


def read_tables(
    paths: Sequence[Path],
    inputs: Sequence[Column],
    outputs: Sequence[Column],
    where: Sequence[Filter] = (),
    decimal: DecimalMark | None = None,
) -> Table:
    columns = [*inputs, *outputs]
    names = [column.name for column in columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{repeated[0]} is named twice among --input and --output.")
    if len(inputs) > MAX_INPUTS or len(outputs) > MAX_OUTPUTS:
        raise InputError(f"A model has at most {MAX_INPUTS} inputs and {MAX_OUTPUTS} outputs.")
    rows: list[list[Cell]] = []
    skipped = Counter[str]()
    for path in paths:
        rows += _read_rows(path, columns, where, decimal, skipped)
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
    )


def _read_rows(
    path: Path,
    columns: Sequence[Column],
    where: Sequence[Filter],
    decimal: DecimalMark | None,
    skipped: Counter[str],
) -> list[list[Cell]]:
    """Numbers come back as floats in our units, and anything else as text."""
    sheet = read_sheet(path, [*columns, *(column for column, _ in where)])
    skipped.update(sheet.skipped)
    mark = decimal or decimal_mark(sheet, range(len(sheet.units)))
    factors = [
        unit_factor(c.name, u) if u else 1.0 for c, u in zip(columns, sheet.units, strict=False)
    ]
    rows = []
    for cells in sheet.rows.values():
        parsed = [tidy(str(c)) if (n := parse_number(c, mark)) is None else n for c in cells]
        tests = zip(parsed[len(columns) :], where, strict=True)
        if failed := [
            f"{c.name} other than {want}" for v, (c, want) in tests if not _equal(v, want)
        ]:
            skipped[failed[0]] += 1
        else:
            pairs = zip(parsed, factors, strict=False)
            rows.append([v if isinstance(v, str) else v * factor for v, factor in pairs])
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
