"""A shop's own list of tools, as CSV or a workbook."""

import re
from pathlib import Path

from edgeopt.errors import InputError, about
from edgeopt.importers.libraries.cells import (
    amount_in,
    is_blank,
    metric,
    number_in,
    plain_text,
    system_of,
    tool_number,
    unstated_system,
    without_grouping,
)
from edgeopt.importers.libraries.descriptions import diameter_in, substrate_in
from edgeopt.importers.libraries.entries import Entry, Library, Options, Preset, System, require_few
from edgeopt.importers.tables.columns import Column
from edgeopt.importers.tables.grids import Cell
from edgeopt.importers.tables.sheet import Sheet, read_sheet
from edgeopt.units import Amount

_LENGTHS = {
    "diameter_mm": "diameter|dia|diam|tool diameter|tool dia|cutting diameter|cutter diameter"
    "|cutter dia|cutting dia|dc|\u00d8|\u2300|durchmesser",
    "flute_length_mm": "flute length|length of cut|loc|cut length|cutting length|lcf|apmx"
    "|schneidenlänge",
    "stickout_mm": "stickout|stick out|stick-out|overhang|projection|length below holder|lb"
    "|auskraglänge",
    "overall_length_mm": "overall length|oal|total length|length|gesamtlänge",
    "corner_radius_mm": "corner radius|corner rad|radius|nose radius|cr|re|eckenradius",
    "shank_mm": "shank|shank diameter|shank dia|shaft diameter|schaft",
    "tip_diameter_mm": "tip diameter|tip dia",
    "width_mm": "width|blade width",
}
_SPEEDS_AND_FEEDS = {
    "vc_m_min": "vc|cutting speed|surface speed|sfm",
    "fz_mm": "fz|chip load|chipload|feed per tooth|ipt",
    "f_mm_rev": "f_mm_rev|f_ipr|fn|feed per rev|feed per revolution|ipr",
}
_COUNTS_AND_ANGLES = {
    "teeth": "teeth|flutes|flute count|number of flutes|no of flutes|no. of flutes|# flutes"
    "|# of flutes|num flutes|nof|z|inserts|schneiden|zähne",
    "point_angle_deg": "point angle|tip angle|included angle|angle",
    "helix_deg": "helix|helix angle",
    "entering_angle_deg": "entering angle|kapr",
}
_TEXTS = {
    "number": "number|tool number|tool no|tool nr|tool #|tool#|t|t#|t no|no|nr|#|nummer|t-nr",
    "tool": "tool|werkzeug",
    "name": "name|tool name",
    "description": "description|tool description|desc|bezeichnung|beschreibung",
    "comment": "comment",
    "type": "type|tool type|tool type (english)|type (english)|kind|shape|typ|werkzeugtyp",
    "substrate": "substrate|tool material|schneidstoff",
    "material": "material|work material|workpiece material|werkstoff",
    "unit": "unit|units|einheit",
}
_UNITS_BY_ENDING = {"mm": "mm", "in": "in", "inch": "in", "inches": "in", '(")': "in", '"': "in"}
_RATE_ENDINGS = {"m_min": "m/min", "mm_rev": "mm", "sfm": "sfm", "ipt": "in", "ipr": "in"}
_ANGLE_ENDINGS = ("deg", "(deg)", "(°)", "[°]", "°", "(degrees)")


def _column(name: str, titles: str, *endings: str) -> Column:
    bare = [each for title in titles.split("|") for each in (title, title.replace(" ", "_"))]
    joined = [
        title + joint + end for title in bare for joint in (" ", "_", ", ") for end in endings
    ]
    return Column(name, tuple(dict.fromkeys([*bare, *(f"{title}." for title in bare), *joined])))


_COLUMNS = {
    **{name: _column(name, titles, *_UNITS_BY_ENDING) for name, titles in _LENGTHS.items()},
    **{n: _column(n, t, *_UNITS_BY_ENDING, *_RATE_ENDINGS) for n, t in _SPEEDS_AND_FEEDS.items()},
    **{name: _column(name, each, *_ANGLE_ENDINGS) for name, each in _COUNTS_AND_ANGLES.items()},
    **{name: _column(name, titles) for name, titles in _TEXTS.items()},
}
# D may be an offset's number, so it counts only where nothing is called a diameter.
_KEY_COLUMNS = (
    _COLUMNS["diameter_mm"],
    _column("diameter_mm", "size|d", *_UNITS_BY_ENDING),
    *(_COLUMNS[name] for name in ("description", "name", "tool")),
)

Row = dict[str, Cell]


def read_list(path: Path, options: Options) -> Library:
    sheet = _sheet_of(path, options.encoding)
    require_few(len(sheet.rows), path)
    if broken := sheet.skipped["more cells than the header"]:
        raise InputError(f"{path}: {broken} rows have more cells than the header.")
    names, units = [column.name for column in sheet.columns], _units_in_header(sheet)
    rows = {
        count: {name: cell for name, cell in zip(names, cells, strict=True) if not is_blank(cell)}
        for count, cells in sheet.rows.items()
    }
    entries = {n: Entry(f"row {n}").filled(_name, row) for n, row in rows.items() if row}
    diameters = {}
    for count, entry in entries.items():
        try:
            if diameter := _diameter(entry, rows[count], units):
                diameters[count] = diameter
        except InputError as error:
            entry.fault = str(error)
    stated = [*(each.unit for each in diameters.values()), *(units.get(n, "") for n in _LENGTHS)]
    seen = {system_of(unit) for unit in stated if unit}
    bare = [each.number for each in diameters.values() if each.number and not each.unit]
    with about(path):
        system = unstated_system(bare, seen, options, sheet.notes)
    for count, entry in entries.items():
        if not entry.fault:
            entry.filled(_fill, rows[count], diameters.get(count), units, system)
    titles = ", ".join(f'"{column.heading.title}"' for column in sheet.columns)
    return Library("a list", [*entries.values()], [f"Columns read: {titles}.", *sheet.notes])


def _sheet_of(path: Path, encoding: str | None) -> Sheet:
    for key in _KEY_COLUMNS:
        others = [column for name, column in _COLUMNS.items() if name != key.name]
        try:
            return read_sheet(path, [key], encoding, others)
        except InputError as error:
            if not (lack := re.search(r"it has no column .*(The columns are.*)", str(error))):
                raise
            columns = lack[1]
    raise InputError(f'{path} is no tool list: it has no "Diameter" or "Description". {columns}')


def _units_in_header(sheet: Sheet) -> dict[str, str]:
    endings, units = _UNITS_BY_ENDING | _RATE_ENDINGS, {}
    for column in sheet.columns:
        title = f"_{column.heading.title.lower().replace(' ', '_')}"
        by_ending = next((unit for end, unit in endings.items() if title.endswith(f"_{end}")), "")
        units[column.name] = column.heading.unit or by_ending
    return units


def _text(row: Row, name: str) -> str:
    cell = row.get(name, "")
    return plain_text(cell) if isinstance(cell, str) else f"{cell:.12g}"


def _name(entry: Entry, row: Row) -> None:
    """A column "Tool" may hold the number or the description, and "Material" either material."""
    number, tool = _text(row, "number"), _text(row, "tool")
    entry.number = tool_number(number or tool)
    words = [_text(row, "name"), "" if tool_number(tool) else tool, _text(row, "description")]
    entry.description = " ".join(dict.fromkeys(filter(None, words))) or _text(row, "comment")
    entry.kind, material = _text(row, "type"), _text(row, "material")
    entry.substrate = _text(row, "substrate") or (material if substrate_in(material) else "")
    if number and not entry.number:
        entry.notes.append(f'"{number:.40}" is not a tool number')


def _diameter(entry: Entry, row: Row, units: dict[str, str]) -> Amount | None:
    """With the unit of its cell, its row, its column or its description, if any has one."""
    stated, cell = diameter_in(entry.description), _text(row, "diameter_mm")
    is_thread = re.fullmatch(r"(?i)M ?\d.*|\d+/\d+\"? ?- ?\d\d?( ?UN[CF]?)?", cell)
    found = diameter_in(f"{cell} tap") if is_thread else amount_in(cell, "diameter") or stated
    if found is None:
        return None
    same = stated.unit if stated and abs(stated.number - found.number) < 0.01 else ""
    unit = found.unit or _text(row, "unit") or units.get("diameter_mm") or same
    return found._replace(
        unit={"metric": "mm", "imperial": "in", '"': "in"}.get(unit.lower(), unit)
    )


def _fill(
    entry: Entry, row: Row, diameter: Amount | None, units: dict[str, str], system: System
) -> None:
    """A bare size is in its column's unit, or else in that of the row's diameter."""
    own = (diameter and diameter.unit) or system
    entry.is_inch = system_of(own) == "inch"
    usual = units.get("diameter_mm") if "unit" not in row else None
    if diameter:
        entry.sizes["diameter_mm"] = metric("diameter_mm", diameter, own)
    for name in _LENGTHS.keys() - {"diameter_mm"}:
        if amount := amount_in(row.get(name), _LENGTHS[name].partition("|")[0]):
            entry.sizes[name] = metric(name, amount, units[name] or usual or own)
    for name, titles in _COUNTS_AND_ANGLES.items():
        entry.sizes[name] = number_in(row.get(name), titles.partition("|")[0])
    rates = {}
    for name in _SPEEDS_AND_FEEDS.keys() & row.keys():
        text, unit = _text(row, name), units[name] or usual or own
        if name == "vc_m_min":
            text = without_grouping(text, 9)  # nobody cuts at 1.2 m/min
            unit = units[name] or ("sfm" if system_of(unit) == "inch" else "m/min")
        unit = {"ipt": "in", "ipr": "in"}.get(unit.lower(), unit)
        try:
            if amount := amount_in(text, "cutting speed" if name == "vc_m_min" else "feed"):
                rates[name] = metric(name, amount, unit)
        except InputError as error:
            entry.notes.append(f"{error}, so it was left out")
    if rates:
        material = _text(row, "material")
        entry.presets.append(Preset("" if substrate_in(material) else material, **rates))
