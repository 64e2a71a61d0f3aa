"""Reads a log's time column: seconds, epoch stamps, or dates as people write them."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise

from dateutil import parser

from edgeopt.errors import InputError
from edgeopt.importers.tables.columns import tidy

_DAY_ZERO = datetime(2000, 1, 1)
_SERIAL_DAYS = 36526, 54789  # the years 2000 to 2050
_HOUR_S, _DAY_S = 3600, 86400
_MINUTES = re.compile(r"(\d{1,5}):([0-5]\d[.,]\d+)")  # how a spreadsheet shows tenths of seconds
_HOURS = re.compile(r"(\d{1,5}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_DAY_AND_MONTH = re.compile(r"(?<![\d.:/-])(\d\d?)[./-](\d\d?)[./-]\d")


def epoch_times_s(
    cells: Mapping[int, str | float], factor_to_s: float | None, day_first: bool | None = None
) -> dict[int, float]:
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
        orders = _day_first_orders(cells, day_first)
        readings = [_unwrapped(_dates(cells, day_first=order), cells) for order in orders]
    orderly = [times for times in readings if _first_out_of_order(times) is None]
    if not orderly:
        row = _first_out_of_order(readings[0]) or 0
        raise InputError(f'the time "{cells[row]}" in row {row} is out of order. Sort the log.')
    if orderly[0] != orderly[-1]:
        row = next(row for row in cells if orderly[0][row] != orderly[-1][row])
        raise InputError(
            f'the date "{cells[row]}" in row {row} can be read day first or month first. '
            "Say which with --day-first or --month-first."
        )
    if not all(0 <= time_s < 2e11 for time_s in orderly[0].values()):
        raise InputError("its times must lie between 0 and the year 8000.")
    return orderly[0]


def _day_first_orders(cells: Mapping[int, str | float], told: bool | None) -> list[bool]:
    """Those that the numbers allow: one 31 in first place settles it for all rows."""
    dates = (_DAY_AND_MONTH.search(str(cell)) for cell in cells.values())
    pairs = [(int(found[1]), int(found[2])) for found in dates if found]
    orders = [first for first in (False, True) if all(pair[first] <= 12 for pair in pairs)]
    if not orders:
        raise InputError("it mixes dates with the day first and with the month first.")
    if told is not None and told not in orders:
        raise InputError(f"its dates do not have the {'day' if told else 'month'} first.")
    return [False] if not pairs else orders if told is None else [told]


def _dates(cells: Mapping[int, str | float], *, day_first: bool) -> dict[int, float]:
    times = {}
    for row, cell in cells.items():
        text = tidy(str(cell)).removeprefix("'")
        try:
            if isinstance(cell, float) or len(text) > 60:
                raise ValueError
            moment = _moment(text, day_first)
            times[row] = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except (ValueError, ArithmeticError):
            raise InputError(f'"{text:.60}" in row {row} is not a time like the others.') from None
    return times


def _moment(text: str, day_first: bool) -> datetime:
    if clock := _MINUTES.fullmatch(text) or _HOURS.fullmatch(text):
        parts = [float(part.replace(",", ".")) for part in reversed(clock.groups())]
        return _DAY_ZERO + timedelta(seconds=sum(part * 60**i for i, part in enumerate(parts)))
    if re.search(r"(?<![\d:])\d+:\d\d[.,]\d", text):  # dateutil would take tenths of a minute
        raise ValueError
    is_day_first = day_first and bool(_DAY_AND_MONTH.search(text))
    return parser.parse(text, default=_DAY_ZERO, dayfirst=is_day_first)


def _unwrapped(times: dict[int, float], cells: Mapping[int, str | float]) -> dict[int, float]:
    """A clock with no date starts again at midnight, and one with no hours on the hour."""
    zero_s = _DAY_ZERO.replace(tzinfo=UTC).timestamp()
    if not all(abs(time_s - zero_s) < 2 * _DAY_S for time_s in times.values()):
        return times
    has_hours = not all(_MINUTES.fullmatch(str(cell).lstrip("'")) for cell in cells.values())
    round_s = _DAY_S if has_hours else _HOUR_S
    if max(times.values()) - min(times.values()) >= round_s:
        return times
    turns = [(gap < -0.75 * round_s) - (gap > 0.75 * round_s) for gap in _gaps(times)]
    rounds = accumulate(turns, initial=0)
    unwrapped = {row: times[row] + n * round_s for row, n in zip(times, rounds, strict=True)}
    is_worse = _first_out_of_order(unwrapped) and not _first_out_of_order(times)
    return times if is_worse else unwrapped


def _gaps(times: Mapping[int, float]) -> list[float]:
    return [round(later - earlier, 3) for earlier, later in pairwise(times.values())]


def _first_out_of_order(times: Mapping[int, float]) -> int | None:
    """Newest first is an order too."""
    gaps = _gaps(times)
    sign = -1 if sum(gap < 0 for gap in gaps) > sum(gap > 0 for gap in gaps) else 1
    return next(
        (row for row, gap in zip(list(times)[1:], gaps, strict=True) if sign * gap < 0), None
    )
