"""Reads a recipe's observations from the database, in bounded memory."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import func, select

from edgeopt.history.store import tables
from edgeopt.history.store.database import Store, reading
from edgeopt.models.training.table import Table

_CHUNK_ROWS, _MAX_CELLS, _FINEST_CELLS = 5000, 300, 64
_NEWEST_SHARE = 0.25


def read_history(store: Store, recipes: Sequence[str], like: Table) -> tuple[Table, Table]:
    """The older observations and the newest quarter, as tables with the columns of `like`."""
    seen = tables.observations.c
    chosen = seen.recipe.in_(recipes)
    older, newest = _Cells(like), _Cells(like)
    with reading(store) as connection:
        total, last_id = connection.execute(
            select(func.count(), func.max(seen.id)).where(chosen)
        ).one()
        query = select(seen.name, seen.measured, seen.inputs).where(
            chosen, seen.id <= (last_id or 0)
        )
        rows = connection.execution_options(yield_per=_CHUNK_ROWS).execute(query.order_by(seen.id))
        for number, (name, measured, inputs) in enumerate(rows):
            cells = older if number < total * (1 - _NEWEST_SHARE) else newest
            cells.add(json.loads(inputs), name, measured)
    return older.table(), newest.table()


class _Cells:
    """Averages observations on a grid, which gets coarser whenever it has too many cells.

    A month at one setting then counts as one experiment, and cannot drown the others.
    """

    def __init__(self, like: Table) -> None:
        self._like = like
        self._lows, self._highs = like.inputs.min(axis=0), like.inputs.max(axis=0)
        self._widths = np.maximum(self._highs - self._lows, 1e-9) / _FINEST_CELLS
        self._is_text = np.isin(like.input_names, list(like.categories))
        self._sums: dict[tuple[float, ...], np.ndarray] = {}

    def add(self, inputs: dict[str, float | str], name: str, measured: float) -> None:
        like = self._like
        if name not in like.output_names:
            return
        point = np.array([_number(inputs.get(n), like.categories.get(n)) for n in like.input_names])
        slack = 2e-3 * np.abs(self._highs)
        if np.all((point >= self._lows - slack) & (point <= self._highs + slack)):
            point = point.clip(self._lows, self._highs)
            self._merge(like.output_names.index(name), np.array([*point, measured, 1.0]))
        most = _MAX_CELLS * len(like.output_names)
        while len(self._sums) > most and (self._widths <= self._highs - self._lows).any():
            self._widths *= 1.5
            cells, self._sums = self._sums, {}
            for key, sums in cells.items():
                self._merge(int(key[0]), sums)

    def _merge(self, output: int, sums: np.ndarray) -> None:
        point = sums[:-2] / sums[-1]
        cell = np.where(self._is_text, point, (point - self._lows) // self._widths)
        key = (output, *cell.tolist())
        self._sums[key] = self._sums.get(key, 0) + sums

    def table(self) -> Table:
        inputs = np.empty((len(self._sums), len(self._like.input_names)))
        outputs = np.full((len(self._sums), len(self._like.output_names)), math.nan)
        for row, (key, sums) in enumerate(self._sums.items()):
            inputs[row], outputs[row, int(key[0])] = sums[:-2] / sums[-1], sums[-2] / sums[-1]
        return replace(self._like, inputs=inputs, outputs=outputs)


def _number(value: float | str | None, labels: Sequence[str] | None) -> float:
    if labels:
        return labels.index(value) if value in labels else math.nan
    return value if isinstance(value, int | float) else math.nan
