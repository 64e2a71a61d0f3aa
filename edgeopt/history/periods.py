"""Reads the times that people write: a day, a time, "yesterday" or a shift's name."""

import time
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

from edgeopt.cutting.recommendation import timestamp
from edgeopt.errors import InputError
from edgeopt.history.section import DAY_MIN, minute_of_day
from edgeopt.history.shop_time import ShopTime
from edgeopt.history.store.rows import minute_at

_WEEK_DAYS = 8  # in which each shift has come round

END_OF_TIME = "9999"  # sorts after every stored time

Span = tuple[float, float]


class Period(NamedTuple):
    """UTC minutes, as the roll-ups spell them. `until` is the first one left out."""

    since: str | None = None
    until: str | None = None


def period_of(
    since: str | None,
    until: str | None,
    shop: ShopTime | None = None,
    now_s: float | None = None,
    labels: tuple[str, str] = ("--since", "--until"),
) -> Period:
    """A day or a shift that is given as `until` is part of the period."""
    shop, now_s = shop or ShopTime(), time.time() if now_s is None else now_s
    start_s = moment_of(since, shop, now_s, labels[0]) if since else None
    period = Period(None if start_s is None else minute_at(start_s))
    if until:
        spans = _spans(labels[1], until, shop, now_s if start_s is None else start_s, now_s)
        later = [end_s for _, end_s in spans if start_s is not None and end_s > start_s]
        end_s = later[0] if later else _last_begun(spans, now_s)[1]
        period = period._replace(until=minute_at(end_s))
    if period.since and period.until and period.since >= period.until:
        raise InputError(f"{labels[0]} {since} is not before {labels[1]} {until}.")
    return period


def moment_of(
    text: str, shop: ShopTime, now_s: float | None = None, what: str = "The time"
) -> float:
    """A day or a shift gives its start. A shift or a time of day alone is the last that began."""
    now_s = time.time() if now_s is None else now_s
    return _last_begun(_spans(what, text, shop, now_s, now_s), now_s)[0]


def is_date(text: str) -> bool:
    try:
        datetime.fromisoformat(text.strip())
    except ValueError:
        return False
    return True


def _last_begun(spans: Sequence[Span], now_s: float) -> Span:
    return max((span for span in spans if span[0] <= now_s), default=spans[0])


def _spans(what: str, text: str, shop: ShopTime, near_s: float, now_s: float) -> list[Span]:
    """All that the text may mean, in order."""
    words = " ".join(text.lower().split())
    try:
        if spans := _meanings(words, shop, near_s, now_s):
            timestamp(spans[-1][1])
            return spans
        first, _, rest = words.partition(" ")
        day = _day(first, shop, now_s) if _shift_named(rest, shop) else None
    except (ValueError, OverflowError, OSError):
        day = None
    if day:
        raise InputError(f'{what} "{text:.80}": that shift does not start on {day:%A %Y-%m-%d}.')
    shifts = f", or a shift: {', '.join(shop.shifts)}" if shop.shifts else ""
    raise InputError(
        f'{what} "{text:.80}" should be a day or a time, as in 2026-01-05, 2026-01-05T06:00, '
        f"06:00, today or yesterday{shifts}."
    )


def _meanings(words: str, shop: ShopTime, near_s: float, now_s: float) -> list[Span]:
    if words == "now":
        return [(now_s, now_s)]
    around = [
        shop.local(near_s).date() + timedelta(days) for days in range(-_WEEK_DAYS, _WEEK_DAYS + 1)
    ]
    if spans := _on_days(words, shop, around):
        return spans
    if is_date(written := words.upper()):
        moment, dated = datetime.fromisoformat(written), shop.for_dates
        if len(written) <= len(date.min.isoformat()):
            return [(dated.at_s(moment.date()), dated.at_s(moment.date(), DAY_MIN))]
        return [(dated.moment_s(moment),) * 2]
    first, _, rest = words.partition(" ")
    day = _day(first, shop, now_s)
    return _on_days(rest, shop, [day]) if rest else [(shop.at_s(day), shop.at_s(day, DAY_MIN))]


def _on_days(words: str, shop: ShopTime, days: Sequence[date]) -> list[Span]:
    if (minutes := minute_of_day(words)) is not None:
        return [(shop.at_s(day, minutes),) * 2 for day in days]
    if not (name := _shift_named(words, shop)):
        return []
    return [(s.start_s, s.end_s) for day in days for s in shop.shifts_on(day) if s.name == name]


def _shift_named(words: str, shop: ShopTime) -> str | None:
    return next((name for name in shop.shifts if name.lower().split() == words.split()), None)


def _day(word: str, shop: ShopTime, now_s: float) -> date:
    if word in ("today", "yesterday"):
        return shop.local(now_s).date() - timedelta(word == "yesterday")
    return date.fromisoformat(word)
