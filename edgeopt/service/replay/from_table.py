"""A controller's log as a table, with a map from its columns to our telemetry fields."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from edgeopt.connect.sources.base import Snapshot
from edgeopt.connect.sources.fields import Assembler, Unknown, convert
from edgeopt.connect.sources.router import field_names
from edgeopt.connect.sources.section import FieldSection, SourceSection
from edgeopt.cutting.shop import Machine
from edgeopt.errors import InputError, about
from edgeopt.importers.tables.columns import Column, tidy
from edgeopt.importers.tables.grids import Cell
from edgeopt.importers.tables.numbers import DecimalMark, decimal_mark, is_missing, parse_number
from edgeopt.importers.tables.sheet import Sheet, read_sheet
from edgeopt.service.replay.change_log import grids_of_changes, is_change_log
from edgeopt.service.replay.events import Event, with_echoes
from edgeopt.service.replay.times import epoch_times_s

_NAMES_OF_THINGS = ("tool", "program")


class ColumnMap(NamedTuple):
    """A name that `columns` repeats is made of axes. Columns with our own names need no entry."""

    columns: Sequence[Column]
    states: Mapping[str, str]
    fixed: Mapping[str, str]
    period_s: float | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    day_first: bool | None = None


def read_log(
    path: Path, machine: Machine, how: ColumnMap, say: Callable[[str], None] = lambda note: None
) -> list[Event]:
    is_of_changes = is_change_log(path, how.encoding)
    sheet = _read_columns(path, machine, how, is_of_changes)
    places: dict[str, list[int]] = {}
    for index, column in enumerate(sheet.columns):
        places.setdefault(column.name, []).append(index)
    clock = places.pop("ts", [])
    mark = how.decimal or decimal_mark(sheet, range(len(sheet.columns)))
    times_s = _times(sheet, clock, mark, how)
    factors = [1.0 if column.name == "ts" else sheet.factor(column) for column in sheet.columns]
    fields = {name: FieldSection() for name in places}
    if how.states:
        fields["state"] = FieldSection(map=dict(how.states))
    fixed = {name: FieldSection(value=value) for name, value in how.fixed.items()}
    assembler = Assembler(SourceSection(topic=["log"], fields=fixed), machine.f_mm_min[1])

    def field(name: str, cells: list[Cell]) -> Any:
        first = cells[places[name][0]]
        if name in _NAMES_OF_THINGS:
            return _name(first, mark)
        if name == "state" and (text := tidy(str(first))) in how.states:
            return how.states[text]
        axes = [_value(cells[index], mark, factors[index]) for index in places[name]]
        return convert(name, fields[name], axes, 1.0)

    events = []
    for number, cells in sheet.rows.items():
        values = {name: field(name, cells) for name in places}
        sample = Snapshot(*assembler.assemble(values, values, knows_rapids=False))
        events.append(Event(times_s[number], "telemetry", sample, number))
    for note in sheet.notes:
        say(note)
    if is_of_changes:
        return list(with_echoes(events))
    return events if events[0].epoch_s <= events[-1].epoch_s else events[::-1]


def _read_columns(path: Path, machine: Machine, how: ColumnMap, is_of_changes: bool) -> Sheet:
    named = {column.name for column in how.columns} | how.fixed.keys()
    columns = [*how.columns, *([] if "n_rpm" in named else [Column.parse("n_rpm")])]
    others = [Column.parse(name) for name in sorted(field_names(machine) - named - {"n_rpm"})]
    if is_of_changes:
        sheet = read_sheet(path, columns, how.encoding, others, grids_of_changes)
        # The header is not in the file.
        sheet = sheet._replace(rows={number - 1: row for number, row in sheet.rows.items()})
    else:
        sheet = read_sheet(path, columns, how.encoding, others)
    named |= {column.name for column in sheet.columns}
    if not named & {"f_mm_min", "f_mm_rev"}:
        raise InputError(f"{path} needs a feed: add --column f_mm_min=COLUMN.")
    if "tool" not in named:
        raise InputError(f"{path} names no tool: add --column tool=COLUMN, or --set tool=NAME.")
    if how.states and "state" not in named:
        raise InputError("--state needs --column state=COLUMN.")
    if broken := sheet.skipped["more cells than the header"]:
        raise InputError(f"{path}: {broken} rows have more cells than the header.")
    if not sheet.rows:
        raise InputError(f"{path} has no rows under its header.")
    return sheet


def _value(cell: Cell, mark: DecimalMark, factor: float = 1.0) -> Any:
    if is_missing(cell):
        return Unknown("is blank")
    number = parse_number(cell, mark)
    return tidy(str(cell)) if number is None else number * factor


def _name(cell: Cell, mark: DecimalMark) -> str | Unknown:
    """Tool 0101 keeps its zero. Only 1.0, from a program that wrote floats, becomes 1."""
    value = _value(cell, mark)
    if isinstance(value, Unknown):
        return value
    text = tidy(str(cell)).removeprefix("'")
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value)) if is_whole and (mark in text or isinstance(cell, float)) else text


def _times(sheet: Sheet, indexes: list[int], mark: DecimalMark, how: ColumnMap) -> dict[int, float]:
    """Several columns are a date and a time of day."""
    if how.period_s:
        return {number: count * how.period_s for count, number in enumerate(sheet.rows)}
    if not indexes:
        raise InputError(f"{sheet.path} has no time: add --column ts=COLUMN, or --period SECONDS.")
    cells: dict[int, Cell] = {}
    for number, row in sheet.rows.items():
        *dates, time = parts = [_value(row[index], mark) for index in indexes]
        if any(isinstance(part, Unknown) for part in parts):
            raise InputError(f"{sheet.path}: row {number} has no time.")
        days = [str(date).removesuffix(" 00:00:00") for date in dates]  # a workbook's midnight
        cells[number] = " ".join([*days, str(time)]) if days else time
    column = sheet.columns[indexes[0]]
    is_counted = all(isinstance(cell, float) for cell in cells.values())
    has_unit = is_counted and (column.told_unit or column.heading.unit)
    factor = sheet.factor(column, "ts_s") if has_unit else None
    with about(sheet.path):
        return epoch_times_s(cells, factor, how.day_first)
