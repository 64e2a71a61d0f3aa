"""The loads that were measured along a tool's programs, averaged by part and by cut."""

import json
import math
from bisect import bisect_right
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import select

from edgeopt.cutting.load_fit import FILL
from edgeopt.cutting.measured import LOADS
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.history.store import tables
from edgeopt.history.store.database import Store, reading

_MOST_ROWS, _MOST_CUTS, _CHUNK_ROWS = 500_000, 100_000, 5000
_SIZES = (MATERIAL, "ap_mm", "ae_mm", "ae_offset_mm", "diameter_mm")
_SAME_SETTING = 0.05


class MeasuredCut(NamedTuple):
    """The mean of some `readings` in one part. `unit_torque_nm` is what the mechanics then gave."""

    machine: str
    started: str
    name: str
    given: dict[str, Any]
    unit_torque_nm: float
    setting: dict[str, float]  # with the wear
    measured: float  # as it would be in the whole rectangle
    readings: int


def read_part_loads(store: Store, tool: str) -> tuple[list[MeasuredCut], int]:
    """The newest, in bounded memory, and how many loads were in no cut that a program has told."""
    seen, runs = tables.observations.c, tables.program_runs.c
    starts: dict[str, list[str]] = defaultdict(list)
    sums: dict[tuple[Any, ...], Any] = {}
    unfollowed = 0
    with reading(store) as connection:
        loads = select(seen.machine, seen.ts, seen.name, seen.measured, seen.inputs)
        loads = loads.where(seen.recipe == tool, seen.name.in_(LOADS), seen.measured > 0)
        loads = loads.where(seen.entry.is_(None)).order_by(seen.id.desc()).limit(_MOST_ROWS)
        for machine, started in connection.execute(
            select(runs.machine, runs.started).order_by(runs.started)
        ):
            starts[machine].append(started)
        with connection.execution_options(yield_per=_CHUNK_ROWS).execute(loads) as rows:
            for machine, ts, name, measured, text in rows:
                inputs, run = json.loads(text), bisect_right(starts[machine], ts)
                is_told = MATERIAL in inputs and "unit_torque_nm" in inputs
                if not (run and is_told and (fill := inputs.get(FILL, 1.0))):
                    unfollowed += 1
                    continue
                logs = [*map(math.log, (inputs["n_rpm"], inputs["f_mm_rev"], measured / fill))]
                given = tuple((size, inputs[size]) for size in _SIZES if size in inputs)
                key = machine, starts[machine][run - 1], name, given, inputs["unit_torque_nm"]
                cell = *key, logs[0] // _SAME_SETTING, logs[1] // _SAME_SETTING
                sums[cell] = sums.get(cell, 0) + np.array([*logs, inputs["wear_mm"], 1])
                if len(sums) >= _MOST_CUTS:
                    break
    return [_averaged(cell, its) for cell, its in sums.items()], unfollowed


def _averaged(cell: tuple[Any, ...], sums: Any) -> MeasuredCut:
    machine, started, name, given, unit_torque_nm, *_ = cell
    n_rpm, f_mm_rev, measured = np.exp(sums[:3] / sums[-1]).tolist()
    setting = {"n_rpm": n_rpm, "f_mm_rev": f_mm_rev, "wear_mm": float(sums[3] / sums[-1])}
    cut = dict(given), unit_torque_nm, setting, measured
    return MeasuredCut(machine, started, name, *cut, int(sums[-1]))
