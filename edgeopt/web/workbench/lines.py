"""A few lines of a program beside what was written for them. Neither file is read whole."""

from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edgeopt.errors import InputError
from edgeopt.gcode.reading.source import Source
from edgeopt.gcode.writing import Written
from edgeopt.importers.text import words_in

_AROUND, _MOST_FOR_ONE, _LONGEST_LINE = 8, 60, 300


def line_of(source: Source, line: int) -> str:
    if not 0 < line <= source.line_count:
        return ""
    return _shown(source.data[source.starts[line - 1] : source.starts[line] - 1]).strip()


class Comparison(NamedTuple):
    """The two programs, and a table of where each old line begins in either."""

    before: Path
    after: Path

    @property
    def _table(self) -> Path:
        return self.after.with_suffix(".npy")

    def prepare(self, source: Source, written: Written) -> None:
        added = np.bincount(written.added_before, minlength=source.line_count + 1).cumsum()
        firsts = np.arange(source.line_count + 1) + added
        starts = Source(written.data, source.dialect).starts
        table = np.stack([source.starts, starts[firsts], firsts], axis=1)
        ends_with_a_line_end = source.starts[-2] == len(source.data)
        np.save(self._table, table[:-1] if ends_with_a_line_end else table)

    def around(self, line: int) -> dict[str, Any]:
        table = np.load(self._table, mmap_mode="r")
        if not 0 < line < len(table):
            raise InputError(f"The program has the lines 1 to {len(table) - 1:,}.")
        first = max(line - _AROUND, 1)
        spans = pairwise(table[first - 1 : line + _AROUND + 1].tolist())
        with self.before.open("rb") as before, self.after.open("rb") as after:
            rows = []
            for number, (start, stop) in enumerate(spans, first):
                before.seek(start[0])
                after.seek(start[1])
                count = stop[2] - start[2]
                new = after.read(min(stop[1] - start[1], _MOST_FOR_ONE * _LONGEST_LINE))
                rows.append(
                    {
                        "line": number,
                        "before": _shown(before.read(stop[0] - start[0])),
                        "new_line": start[2] + 1,
                        "after": [*map(_shown, _split(new)[: min(count, _MOST_FOR_ONE)])],
                        "left_out": max(count - _MOST_FOR_ONE, 0),
                    }
                )
        return {"line": line, "line_count": len(table) - 1, "rows": rows}


def _split(text: bytes) -> list[bytes]:
    return text.replace(b"\r\r\n", b"\n").splitlines() or [b""]


def _shown(line: bytes) -> str:
    text = words_in(line).rstrip().strip("\0")
    return text[:_LONGEST_LINE] + "…" * (len(text) > _LONGEST_LINE)
