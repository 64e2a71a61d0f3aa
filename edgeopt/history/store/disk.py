"""How much room a SQLite history has, and for how long that will do."""

import math
import shutil
from collections import deque
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from edgeopt.history.store.calendar import DAY_S

# The disk is low below this share of it, within these bytes. The least has room for the reserve.
_LOW_SHARE, _LEAST_LOW_BYTES, _MOST_LOW_BYTES = 0.1, 20e6, 2e9
_WARN_DAYS = 7
_SHORTEST_SPAN_S, _LONGEST_SPAN_S, _SAMPLES = 10.0, 3 * DAY_S, 100


class Pages(NamedTuple):
    """In bytes. `spare` is inside the file, and is used before it grows."""

    used: int
    spare: int


class Space(NamedTuple):
    """In bytes. A file that was made by an older edgeopt cannot shrink."""

    pages: Pages
    free: int
    low: float
    can_shrink: bool

    @property
    def room(self) -> int:
        return self.free + self.pages.spare


class Outlook(NamedTuple):
    """`full_in_days` is None until it is known, and when the history will stop growing in time."""

    full_in_days: float | None = None
    warning: str | None = None


def pages_of(connection: Connection) -> Pages:
    pages, spare, page_bytes = (
        connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
        for name in ("page_count", "freelist_count", "page_size")
    )
    return Pages((pages - spare) * page_bytes, spare * page_bytes)


def space_of(connection: Connection, path: Path) -> Space:
    can_shrink = bool(connection.exec_driver_sql("PRAGMA auto_vacuum").scalar_one())
    return Space(pages_of(connection), *_free_and_low(path), can_shrink)


def has_room_for_a_copy(path: Path) -> bool:
    free, low = _free_and_low(path)
    return path.stat().st_size < max(free - low, free / 10)


def _free_and_low(path: Path) -> tuple[int, float]:
    total, _, free = shutil.disk_usage(path)
    return free, min(max(_LOW_SHARE * total, _LEAST_LOW_BYTES), _MOST_LOW_BYTES)


class Growth:
    """The rate over the later half of the time since the start, which may have had a backlog."""

    def __init__(self) -> None:
        self._samples = deque[tuple[float, float]]()
        self._started_s = math.inf

    def bytes_per_s(self, now_s: float, written_bytes: float) -> float:
        """0 while it is too early to tell."""
        self._started_s, samples = min(self._started_s, now_s), self._samples
        span_s = min((now_s - self._started_s) / 2, _LONGEST_SPAN_S)
        if not samples or now_s - samples[-1][0] > span_s / _SAMPLES:
            samples.append((now_s, written_bytes))
        while len(samples) > 1 and samples[1][0] <= now_s - span_s:
            samples.popleft()
        then_s, then_bytes = samples[0]
        if span_s < _SHORTEST_SPAN_S:
            return 0.0
        return max(0.0, written_bytes - then_bytes) / (now_s - then_s)


def outlook_of(space: Space, bytes_per_s: float, most_bytes: float, share: float) -> Outlook:
    """Retention stops the database at `most_bytes`. In a file, rows take `share` of their size."""
    fits = (space.room + space.pages.used * (1 - share)) / share
    if not space.can_shrink:  # files can take only what is left when the moving begins
        for_files = min(space.free, space.low)
        fits = min(fits, space.room - for_files + for_files / share)
    will_stop = most_bytes - space.pages.used < space.room - space.low
    days = round(fits / bytes_per_s / DAY_S, 2) if bytes_per_s and not will_stop else None
    words = []
    if days is not None and days < _WARN_DAYS:
        when = f"{days:.1f} days" if days >= 1 else f"{max(1, round(24 * days))} h"
        words.append(f"The disk will be full in about {when}.")
    if space.room < 1.1 * space.low:  # moving rows holds it just above `low`
        words.append(f"The disk has {space.room / 1e6:.0f} MB left, so old rows move to files.")
    advice = "Make room, or set [store] keep_days."
    return Outlook(days, " ".join([*words, advice]) if words else None)
