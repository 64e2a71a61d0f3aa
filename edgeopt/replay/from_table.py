"""A controller's log as a table, with a map from its columns to our telemetry fields."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from edgeopt.config.source import FieldSection, SourceSection
from edgeopt.domain.shop import Machine
from edgeopt.errors import InputError
from edgeopt.replay.events import Event
from edgeopt.replay.times import epoch_times_s
from edgeopt.sources.base import Sample
from edgeopt.sources.fields import Assembler, Unknown, convert
from edgeopt.sources.router import field_names
from edgeopt.tables.columns import Column, locate, tidy
from edgeopt.tables.numbers import DecimalMark, decimal_mark, is_missing, parse_number
from edgeopt.tables.sheet import Cell, read_sheet
from edgeopt.units import unit_factor


class ColumnMap(NamedTuple):
    """A name that `columns` repeats is made of axes. Columns with our own names need no entry."""

    columns: Sequence[Column]
    states: Mapping[str, str]
    fixed: Mapping[str, str]
    period_s: float | None = None
    decimal: DecimalMark | None = None


def read_log(path: Path, machine: Machine, how: ColumnMap) -> list[Event]:
    columns = _with_unmapped(path, machine, how)
    sheet = read_sheet(path, columns)
    mark = how.decimal or decimal_mark(sheet, range(len(columns)))
    rows = {number: [_value(cell, mark) for cell in cells] for number, cells in sheet.rows.items()}
    if broken := sheet.skipped["more cells than the header"]:
        raise InputError(f"{path}: {broken} rows have more cells than the header.")
    if not rows:
        raise InputError(f"{path} has no rows under its header.")
    places: dict[str, list[int]] = {}
    for index, column in enumerate(columns):
        places.setdefault(column.name, []).append(index)
    try:
        times_s = _times(rows, places.pop("ts", []), sheet.units, how.period_s)
        factors = {
            name: unit_factor(name, unit) if (unit := sheet.units[indexes[0]]) else 1.0
            for name, indexes in places.items()
        }
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    fields = {name: FieldSection() for name in places}
    if how.states:
        fields["state"] = FieldSection(map=dict(how.states))
    fixed = {name: FieldSection(value=value) for name, value in how.fixed.items()}
    assembler = Assembler(SourceSection(topic=["log"], fields=fixed), machine.f_mm_min[1])
    events = []
    for number, cells in rows.items():
        values = {
            name: convert(name, fields[name], [cells[i] for i in indexes], factors[name])
            for name, indexes in places.items()
        }
        sample = Sample(*assembler.assemble(values, values, knows_rapids=False))
        events.append(Event(times_s[number], "telemetry", sample, number))
    return events if events[0].epoch_s <= events[-1].epoch_s else events[::-1]


def _with_unmapped(path: Path, machine: Machine, how: ColumnMap) -> list[Column]:
    named = {column.name for column in how.columns} | how.fixed.keys()
    columns = [*how.columns, *([] if "n_rpm" in named else [Column.parse("n_rpm")])]
    header = read_sheet(path, columns).header
    others = map(Column.parse, sorted(field_names(machine) - named - {"n_rpm"}))
    columns += [column for column in others if locate(column, header)]
    named |= {column.name for column in columns}
    if not named & {"f_mm_min", "f_mm_rev"}:
        raise InputError(f"{path} needs a feed: add --column f_mm_min=COLUMN.")
    if "tool" not in named:
        raise InputError(f"{path} names no tool: add --column tool=COLUMN, or --set tool=NAME.")
    if how.states and "state" not in named:
        raise InputError("--state needs --column state=COLUMN.")
    return columns


def _value(cell: Cell, mark: DecimalMark) -> Any:
    if is_missing(cell):
        return Unknown("is blank")
    number = parse_number(cell, mark)
    return tidy(str(cell)) if number is None else number


def _times(
    rows: Mapping[int, list[Any]],
    indexes: list[int],
    units: Sequence[str | None],
    period_s: float | None,
) -> dict[int, float]:
    if period_s:
        return {number: count * period_s for count, number in enumerate(rows)}
    if not indexes:
        raise InputError("it has no time: add --column ts=COLUMN, or --period SECONDS.")
    cells = {number: row[indexes[0]] for number, row in rows.items()}
    if blank := next((n for n, cell in cells.items() if isinstance(cell, Unknown)), None):
        raise InputError(f"row {blank} has no time.")
    unit = units[indexes[0]]
    return epoch_times_s(cells, unit_factor("ts_s", unit) if unit else None)
