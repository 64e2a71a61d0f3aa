"""An MTConnect adapter's log, of lines such as `timestamp|key|value`, as a table."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from edgeopt.errors import InputError
from edgeopt.files import read_at_most
from edgeopt.importers.tables.grids import MAX_TABLE_BYTES, Cell, Grid, grids_of
from edgeopt.importers.text import table_text

MAX_KEYS = 1000
_HEAD_CHARACTERS = 4096
_KEY = r"[A-Za-z_][\w.:-]*"
# A table has a header above its first time, and this has at most the adapter's own remarks.
_BEGINNING = re.compile(rf'(?>(?:\*.*|\W)*)\d{{4}}-\d\d-\d\d[T ][^|\n]*\|[ "]*{_KEY}[ "]*\|')


def is_change_log(path: Path, encoding: str | None) -> bool:
    with suppress(OSError, InputError):  # reading it as a table says why
        text = table_text(read_at_most(path, MAX_TABLE_BYTES), encoding).text
        return _BEGINNING.match(text, 0, _HEAD_CHARACTERS) is not None
    return False


def grids_of_changes(content: bytes, encoding: str | None) -> list[Grid]:
    """A header, and then for each line a row with its time and the last value of every key."""

    def lines() -> Grid:
        return next(grid for grid in grids_of(content, encoding) if grid.separator == "|")

    places: dict[str, int] = {}
    for line in (first := lines()).rows:
        for key, _ in _changes(line):
            if places.setdefault(key, len(places) + 1) > MAX_KEYS:
                raise InputError(f"it has more than {MAX_KEYS} keys.")

    def rows() -> Iterator[list[Cell]]:
        yield ["ts", *places]
        row: list[Cell] = [""] * (len(places) + 1)
        for line in lines().rows:
            changes = list(_changes(line))
            for key, value in changes:
                row[0], row[places[key]] = line[0], "" if value == "UNAVAILABLE" else value
            yield row.copy() if changes else []

    return [first._replace(rows=rows())]


def _changes(line: list[Cell]) -> Iterator[tuple[str, str]]:
    """A position is three numbers under one key, which become KEY_x, KEY_y and KEY_z."""
    texts = [str(cell).strip() for cell in line]
    for key, value in zip(texts[1::2], texts[2::2], strict=False):
        if not re.fullmatch(_KEY, key):
            return
        yield key, value
        if re.fullmatch(r"[-+\d.eE]+( +[-+\d.eE]+){2}", value):
            yield from zip((f"{key}_{axis}" for axis in "xyz"), value.split(), strict=True)
