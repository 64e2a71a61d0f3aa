"""Reads a log's time column: seconds, epoch stamps, or dates as people write them."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import pairwise

from dateutil import parser

from edgeopt.errors import InputError
from edgeopt.tables.columns import tidy

_DAY_ZERO = datetime(2000, 1, 1)
_SERIAL_DAYS = 36526, 54789  # the years 2000 to 2050


def epoch_times_s(cells: Mapping[int, str | float], factor_to_s: float | None) -> dict[int, float]:
    """By row number. `factor_to_s` is from the column's unit, if one was given."""
    if all(isinstance(cell, float) for cell in cells.values()):
        numbers = {row: float(cell) for row, cell in cells.items()}
        factor, largest = factor_to_s or 1.0, max(numbers.values(), default=0)
        if (
            factor_to_s is None
            and _SERIAL_DAYS[0] < min(numbers.values()) <= largest < _SERIAL_DAYS[1]
        ):
            raise InputError(
                "its times may be seconds or a spreadsheet's days. "
                "Say which, as in --column ts=COLUMN:s or ts=COLUMN:day."
            )
        while factor_to_s is None and largest * factor > 1e11:  # epoch ms, µs or ns
            factor /= 1000
        readings = [{row: number * factor for row, number in numbers.items()}]
    else:
        readings = [_dates(cells, day_first=order) for order in _day_first_orders(cells)]
    orderly = [times for times in readings if _first_out_of_order(times) is None]
    if not orderly:
        row = _first_out_of_order(readings[0]) or 0
        raise InputError(f'the time "{cells[row]}" in row {row} is out of order. Sort the log.')
    if _gaps(orderly[0]) != _gaps(orderly[-1]):
        raise InputError(
            "its dates can be read day first or month first. Write them as 2026-01-31."
        )
    if not all(0 <= time_s < 2e11 for time_s in orderly[0].values()):
        raise InputError("its times must lie between 0 and the year 8000.")
    return orderly[0]


def _day_first_orders(cells: Mapping[int, str | float]) -> list[bool]:
    """Those that the numbers allow: one 31 in first place settles it for all rows."""
    starts = (re.match(r"\W*(\d\d?)[./-](\d\d?)[./-]", str(cell)) for cell in cells.values())
    pairs = [(int(found[1]), int(found[2])) for found in starts if found]
    orders = [first for first in (False, True) if all(pair[first] <= 12 for pair in pairs)]
    if not orders:
        raise InputError("it mixes dates with the day first and with the month first.")
    return orders if pairs else [False]


def _dates(cells: Mapping[int, str | float], *, day_first: bool) -> dict[int, float]:
    times = {}
    for row, cell in cells.items():
        text = tidy(str(cell)).removeprefix("'")
        try:
            if isinstance(cell, float) or len(text) > 60:
                raise ValueError
            moment = parser.parse(text, default=_DAY_ZERO, dayfirst=day_first and text[4:5] != "-")
            times[row] = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except (ValueError, OverflowError):
            raise InputError(f'"{text:.60}" in row {row} is not a time like the others.') from None
    return times


def _gaps(times: Mapping[int, float]) -> list[float]:
    return [round(later - earlier, 3) for earlier, later in pairwise(times.values())]


def _first_out_of_order(times: Mapping[int, float]) -> int | None:
    """Newest first is an order too."""
    gaps = _gaps(times)
    sign = -1 if sum(gap < 0 for gap in gaps) > sum(gap > 0 for gap in gaps) else 1
    return next(
        (row for row, gap in zip(list(times)[1:], gaps, strict=True) if sign * gap < 0), None
    )
