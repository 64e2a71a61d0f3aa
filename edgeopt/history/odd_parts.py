"""One program's parts on one machine, with their cycle time and load, and which stand out."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from edgeopt.history.parts import started_in
from edgeopt.history.periods import Period
from edgeopt.history.store import tables

MOST_PARTS = 500

_RUNS, _LOADS = tables.program_runs.c, tables.run_loads.c
_FEWEST_PARTS = 4  # fewer do not show what is usual
_DEVIATIONS = 5  # median deviations, which is some 3.4 sigma
# A smaller share of the usual figure is never odd, however alike the other parts are.
_LEAST_SHARES = {"cycle_s": 0.05, "mean_load": 0.1, "peak_load": 0.15}
_JITTER_S = 1.0  # of a cycle time, at one reading a second


class MeasuredPart(NamedTuple):
    """The loads are those of cutting. `odd` names the figures that stand out."""

    started: str
    ended: str
    whole: bool
    cycle_s: float
    mean_load: float | None = None
    peak_load: float | None = None
    odd: tuple[str, ...] = ()


class Comparison(NamedTuple):
    """`load` is the name under which it was reported. `usual` has the medians of whole parts."""

    load: str | None
    usual: dict[str, float | None]
    is_judged: bool  # whether there are enough of those
    parts: list[MeasuredPart]


def read_run_counts(connection: Connection, machine: str, period: Period) -> dict[str, int]:
    """By program. The one that ran last comes first."""
    query = select(_RUNS.program, func.count()).where(_RUNS.machine == machine, *started_in(period))
    rows = connection.execute(
        query.group_by(_RUNS.program).order_by(func.max(_RUNS.started).desc())
    )
    return {row[0]: row[1] for row in rows}


def read_comparison(
    connection: Connection, machine: str, program: str, period: Period
) -> Comparison:
    """The newest `MOST_PARTS`, with the oldest of those first."""
    chosen = _RUNS.machine == machine, _RUNS.program == program, *started_in(period)
    newest = select(*_RUNS["started", "ended", "whole", "cycle_s"]).where(*chosen)
    runs = newest.order_by(_RUNS.started.desc()).limit(MOST_PARTS).subquery()
    is_its = (_LOADS.machine == machine) & (_LOADS.started == runs.c.started)
    query = select(runs, *_LOADS["name", "readings", "load_sum", "max_load"])
    rows = connection.execute(query.outerjoin_from(runs, tables.run_loads, is_its)).all()
    names = Counter(row.name for row in rows if row.name)
    load = max(sorted(names), key=names.__getitem__, default=None)  # kW and % do not compare
    found = {row.started: MeasuredPart(*row[:4]) for row in rows} | {
        row.started: MeasuredPart._make((*row[:4], row.load_sum / row.readings, row.max_load, ()))
        for row in rows
        if load and row.name == load
    }
    return _compared(load, sorted(found.values()))


def _compared(load: str | None, parts: Sequence[MeasuredPart]) -> Comparison:
    usual: dict[str, float | None] = {}
    odd: list[tuple[str, ...]] = [()] * len(parts)
    for figure, share in _LEAST_SHARES.items():
        values = [v for part in parts if part.whole and (v := getattr(part, figure)) is not None]
        usual[figure] = middle = median(values) if values else None
        if not middle or len(values) < _FEWEST_PARTS:
            continue
        spread = median(abs(value - middle) for value in values)
        bound = max(_DEVIATIONS * spread, share * middle, _JITTER_S * (figure == "cycle_s"))
        for place, part in enumerate(parts):
            value = getattr(part, figure)
            if value is None or abs(value - middle) <= bound:
                continue
            # A piece of a part may miss the heavy cuts, but its excess is real.
            if part.whole or (value > middle and figure != "mean_load"):
                odd[place] += (figure,)
    judged = [part._replace(odd=its) for part, its in zip(parts, odd, strict=True)]
    return Comparison(load, usual, sum(part.whole for part in parts) >= _FEWEST_PARTS, judged)
