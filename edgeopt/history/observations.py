"""Reads a recipe's observations from the database, in bounded memory."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic_core import from_json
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
        older_left = math.ceil(total * (1 - _NEWEST_SHARE))
        for chunk in rows.partitions():
            older.add(chunk[:older_left])
            newest.add(chunk[older_left:])
            older_left = max(older_left - len(chunk), 0)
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
        self._outputs = np.empty(0, int)
        self._sums = np.empty((0, len(like.input_names) + 2))  # of inputs, results, and rows

    def add(self, observations: Sequence[Any]) -> None:
        like, rows, outputs = self._like, [], []
        columns = [(name, like.categories.get(name)) for name in like.input_names]
        for name, measured, text in observations:
            if name in like.output_names:
                inputs = from_json(text)
                rows.append([*(_number(inputs.get(n), its) for n, its in columns), measured, 1])
                outputs.append(like.output_names.index(name))
        new, slack = np.array(rows, float).reshape(-1, len(columns) + 2), 2e-3 * abs(self._highs)
        points = new[:, :-2]
        is_inside = ((points >= self._lows - slack) & (points <= self._highs + slack)).all(axis=1)
        new[:, :-2] = points.clip(self._lows, self._highs)
        self._outputs = np.append(self._outputs, np.array(outputs, int)[is_inside])
        self._sums = np.vstack([self._sums, new[is_inside]])
        self._merge()
        most = _MAX_CELLS * len(like.output_names)
        while len(self._sums) > most and (self._widths <= self._highs - self._lows).any():
            self._widths *= 1.5
            self._merge()

    def _merge(self) -> None:
        points = self._sums[:, :-2] / self._sums[:, -1:]
        cells = np.where(self._is_text, points, (points - self._lows) // self._widths)
        keys, places = np.unique(np.c_[self._outputs, cells], axis=0, return_inverse=True)
        sums = np.zeros((len(keys), self._sums.shape[1]))
        np.add.at(sums, places.ravel(), self._sums)
        self._outputs, self._sums = keys[:, 0].astype(int), sums

    def table(self) -> Table:
        means = self._sums[:, :-1] / self._sums[:, -1:]
        outputs = np.full((len(means), len(self._like.output_names)), math.nan)
        outputs[np.arange(len(means)), self._outputs] = means[:, -1]
        return replace(self._like, inputs=means[:, :-1], outputs=outputs)


def _number(value: float | str | None, labels: Sequence[str] | None) -> float:
    if labels:
        return labels.index(value) if value in labels else math.nan
    return value if isinstance(value, int | float) else math.nan
