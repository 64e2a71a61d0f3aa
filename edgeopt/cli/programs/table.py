"""`--blocks`: a CSV row for each block."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from edgeopt.files import replacing
from edgeopt.history.formats import inert
from edgeopt.plan.blocks import block_columns
from edgeopt.plan.optimise import Outcome

_ROWS_AT_ONCE = 50_000


def write_blocks(outcome: Outcome, path: Path) -> None:
    columns = block_columns(outcome)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for first in range(0, len(columns["line"]), _ROWS_AT_ONCE):
            cells = (_cells(column[first : first + _ROWS_AT_ONCE]) for column in columns.values())
            writer.writerows(zip(*cells, strict=True))


def _cells(column: Any) -> list[Any]:
    """What is not known stays empty."""
    if column.dtype == object:
        return list(map({text: inert(text) for text in set(column)}.get, column))
    if column.dtype.kind == "f":
        column = np.where(
            np.isfinite(column), (column.astype(float).round(4) + 0.0).astype(object), ""
        )
    return column.tolist()  # type: ignore[no-any-return]
