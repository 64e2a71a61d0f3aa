"""How each machine spent each shift: cutting, in rapids, idle, in alarm, or with no data."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, func, select

from edgeopt.history.shop_time import ShopTime
from edgeopt.history.store import tables
from edgeopt.history.store.rows import minute_at
from edgeopt.history.time_watch import STORE_EVERY_S

_TIMES, _HOUR_S = tables.state_times.c, 3600
_SUMS = (
    select(_TIMES.machine, *(func.sum(_TIMES[name]) for name in tables.STATE_TIMES))
    .where(_TIMES.machine.in_(bindparam("machines", expanding=True)))
    .where(_TIMES.minutes == bindparam("minutes"))
    .where(_TIMES.minute >= bindparam("start"), _TIMES.minute < bindparam("end"))
    .group_by(_TIMES.machine)
)


class TimeUse(NamedTuple):
    cutting_s: float = 0.0
    rapid_s: float = 0.0
    idle_s: float = 0.0
    alarm_s: float = 0.0
    no_data_s: float = 0.0


ByShift = dict[str | None, TimeUse]  # None is the time outside the shifts


def read_machines(
    connection: Connection, start_s: float, end_s: float, configured: Collection[str]
) -> set[str]:
    """Those of today, and any other that was heard within those hours."""
    name = tables.machines.c.machine
    hours = (
        _TIMES.minute >= minute_at(start_s - start_s % _HOUR_S),
        _TIMES.minute < minute_at(end_s),
    )
    was_heard = select(1).where(_TIMES.machine == name, _TIMES.minutes == 60, *hours).limit(1)
    return {*configured, *connection.scalars(select(name).where(was_heard.scalar_subquery() == 1))}


def read_time_use(
    connection: Connection,
    machines: Sequence[str],
    shop: ShopTime,
    span_s: tuple[float, float],
    now_s: float,
) -> dict[str, ByShift]:
    """Both ends of the span are whole minutes. None lies beyond the present one."""
    # The last seconds may not be stored yet, so what the newest minutes lack is not missing.
    (start_s, end_s), stored_s = span_s, 60 * ((now_s - 2 * STORE_EVERY_S) // 60)
    pieces = [
        *((*piece, True) for piece in shop.by_shift(start_s, min(end_s, stored_s))),
        *((*piece, False) for piece in shop.by_shift(max(start_s, stored_s), end_s)),
    ]
    sums_s = defaultdict[str | None, Any](lambda: np.zeros((len(machines), len(TimeUse._fields))))
    places = {machine: place for place, machine in enumerate(machines)}
    for shift, from_s, to_s, is_stored in pieces:
        known_s = np.zeros((len(machines), len(tables.STATE_TIMES)))
        for minutes in _fewest_rows(from_s, to_s):
            if rows := connection.execute(_SUMS, minutes | {"machines": machines}).all():
                known_s[[places[row[0]] for row in rows]] += [row[1:] for row in rows]
        no_data_s = np.maximum(to_s - from_s - known_s.sum(axis=1), 0) * is_stored
        sums_s[shift] += np.column_stack([known_s, no_data_s])
    shifts = [shift for shift in (*shop.shifts, None) if shift in sums_s]
    return {
        machine: {shift: _rounded(sums_s[shift][place]) for shift in shifts}
        for machine, place in places.items()
    }


def total_of(uses: Iterable[TimeUse]) -> TimeUse:
    return _rounded(map(sum, zip(*uses, strict=True)))


def _rounded(times_s: Iterable[float]) -> TimeUse:
    return TimeUse(*(round(float(time_s), 2) for time_s in times_s))


def _fewest_rows(start_s: float, end_s: float) -> Iterator[dict[str, object]]:
    """Whole hours, and the minutes before and after them."""
    first_s = min(_HOUR_S * math.ceil(start_s / _HOUR_S), end_s)
    last_s = max(end_s - end_s % _HOUR_S, first_s)
    for minutes, from_s, to_s in ((1, start_s, first_s), (60, first_s, last_s), (1, last_s, end_s)):
        if from_s < to_s:
            yield {"minutes": minutes, "start": minute_at(from_s), "end": minute_at(to_s)}
