"""A speed and a feed, as they are programmed, run and advised."""

from typing import NamedTuple


class Setting(NamedTuple):
    """A point as it is published. Overrides are None when nothing is programmed."""

    n_rpm: float
    f_mm_min: float
    spindle_override_percent: float | None = None
    feed_override_percent: float | None = None


class Motion(NamedTuple):
    """The current and programmed values. With `per_rev`, the programmed feed is in mm/rev."""

    n_rpm: float
    f_mm_min: float
    programmed_n_rpm: float
    programmed_feed: float
    per_rev: bool

    def overridden(self, spindle_percent: float, feed_percent: float) -> tuple[float, float]:
        """The n and f that the controller runs with these overrides."""
        n_rpm = self.programmed_n_rpm * spindle_percent / 100
        feed = self.programmed_feed * feed_percent / 100
        return n_rpm, feed * n_rpm if self.per_rev else feed

    def override_percents(self) -> tuple[float, float]:
        feed = self.f_mm_min / self.n_rpm if self.per_rev else self.f_mm_min
        return self.n_rpm / self.programmed_n_rpm * 100, feed / self.programmed_feed * 100

    @property
    def programmed_f_mm_rev(self) -> float:
        return self.programmed_feed / (1 if self.per_rev else self.programmed_n_rpm)

    def setting(self) -> Setting:
        """The point that the machine runs now."""
        return Setting(self.n_rpm, self.f_mm_min, *self.override_percents())
