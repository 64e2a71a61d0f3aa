"""Time as the shop keeps it: its zone, its days and its shifts. Moments are epoch seconds."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from edgeopt.history.section import DAY_MIN, HoursSection


class Shift(NamedTuple):
    """`day` is the one on which it starts."""

    name: str
    day: date
    start_s: float
    end_s: float


class ShopTime(NamedTuple):
    """A `zone` of None is the box's own."""

    zone: tzinfo | None = UTC
    shifts: Mapping[str, Sequence[HoursSection]] = {}
    is_configured: bool = False

    @classmethod
    def of(cls, time_zone: str | None, shifts: Mapping[str, Sequence[HoursSection]]) -> "ShopTime":
        return cls(ZoneInfo(time_zone) if time_zone else None, shifts, bool(time_zone or shifts))

    @property
    def for_dates(self) -> "ShopTime":
        """Written dates are in UTC, unless the configuration has a time zone or shifts."""
        return self if self.is_configured else ShopTime()

    @property
    def zone_name(self) -> str:
        return str(self.zone) if self.zone else "local time"

    def local(self, epoch_s: float) -> datetime:
        return datetime.fromtimestamp(epoch_s, UTC).astimezone(self.zone)

    def text(self, ts: str, *, seconds: bool = True) -> str:
        """A stored time, as in 2026-01-05 09:00:00 CET."""
        moment = datetime.fromisoformat(ts)
        local = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(self.zone)
        return f"{local.isoformat(' ')[: 19 if seconds else 16]} {local.tzname()}"

    def moment_s(self, wall: datetime) -> float:
        """When the shop's clocks first show this time, or leap over it."""
        if wall.tzinfo:
            return wall.timestamp()
        epoch_s = wall.replace(tzinfo=self.zone).timestamp()
        while self.local(epoch_s - 60).replace(tzinfo=None) >= wall:
            epoch_s -= 60
        return epoch_s

    def at_s(self, day: date, minutes: int = 0) -> float:
        return self.moment_s(datetime.combine(day, time()) + timedelta(minutes=minutes))

    def shifts_on(self, day: date) -> list[Shift]:
        """Those that start on that day, in order."""
        found = [
            Shift(name, day, self.at_s(day, hours.minutes[0]), self.at_s(day, hours.minutes[1]))
            for name, each in self.shifts.items()
            for hours in each
            if day.weekday() in hours.weekdays
        ]
        return sorted(found, key=lambda shift: shift.start_s)

    def shifts_around(self, epoch_s: float, days: int = 1) -> Iterator[Shift]:
        today = self.local(epoch_s).date()
        for offset in range(-days, days + 1):
            yield from self.shifts_on(today + timedelta(offset))

    def stretch_from(self, start_s: float) -> tuple[Shift | None, float]:
        """The shift at that minute, and when it or the day next changes."""
        around, day = list(self.shifts_around(start_s)), self.local(start_s).date()
        edges_s = [self.at_s(day, DAY_MIN), *(s for shift in around for s in shift[2:])]
        end_s = min((edge_s for edge_s in edges_s if edge_s >= start_s + 60), default=start_s + 60)
        return next((each for each in around if each.start_s <= start_s < each.end_s), None), end_s

    def by_shift(self, start_s: float, end_s: float) -> list[tuple[str | None, float, float]]:
        """That span, cut wherever the shift changes. None is the time between shifts."""
        pieces: list[tuple[str | None, float, float]] = []
        while start_s < end_s:
            shift, until_s = self.stretch_from(start_s)
            name = shift.name if shift else None
            since_s = pieces.pop()[1] if pieces and pieces[-1][0] == name else start_s
            pieces.append((name, since_s, start_s := min(until_s, end_s)))
        return pieces
