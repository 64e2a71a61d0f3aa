"""Works a thing out once for all open pages, and keeps the pages from slowing the service."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from werkzeug.exceptions import ServiceUnavailable

MOST_WAITING = 8

_KEPT = 96
_CORE_SHARE = 0.02  # for renewing what is still good enough to show
_MOST_COUNTED_S = 0.1  # more goes on loading a model, which happens once
_SAVED_UP_S = 20
_BUSY_SHARE, _GAUGED_S = 0.15, 3.0

Thing = TypeVar("Thing")


class Gauge:
    """Whether the loop decides for so much of its time that a page's work would delay answers."""

    def __init__(self, deciding_s: Callable[[], float]) -> None:
        self._deciding_s, self._last = deciding_s, (time.monotonic(), deciding_s(), False)

    def is_busy(self) -> bool:
        now_s, (since_s, before_s, is_busy) = time.monotonic(), self._last
        if now_s - since_s >= _GAUGED_S:
            total_s = self._deciding_s()
            is_busy = total_s - before_s > _BUSY_SHARE * (now_s - since_s)
            self._last = now_s, total_s, is_busy
        return is_busy


class Shared:
    """One thing is made at a time, as each thread at work takes turns with those that decide."""

    def __init__(self, is_busy: Callable[[], bool] = lambda: False) -> None:
        self._is_busy = is_busy
        self._made: OrderedDict[Hashable, tuple[float, Any]] = OrderedDict()
        self._turn, self._places = threading.Lock(), threading.Semaphore(MOST_WAITING)
        self._rested_at_s = -math.inf

    def get(
        self, key: Hashable, make: Callable[[], Thing], fresh_s: float, oldest_s: float = 0.0
    ) -> Thing:
        """It is made anew after `fresh_s` if there is time to spare, or else after `oldest_s`."""
        if kept := self._usable(key, fresh_s, oldest_s):
            return kept[0]  # type: ignore[no-any-return]
        if not self._places.acquire(blocking=False):  # some threads stay free for commands
            raise ServiceUnavailable("The box is busy with other pages.", retry_after=1)
        try:
            with self._turn:
                kept = self._usable(key, fresh_s, oldest_s)
                return kept[0] if kept else self._make(key, make)
        finally:
            self._places.release()

    def forget(self, key: Hashable) -> None:
        self._made.pop(key, None)

    def _usable(self, key: Hashable, fresh_s: float, oldest_s: float) -> tuple[Any] | None:
        now_s, kept = time.monotonic(), self._made.get(key)
        is_short_of_time = now_s < self._rested_at_s or self._is_busy()
        lasts_s = max(fresh_s, oldest_s) if is_short_of_time else fresh_s
        return (kept[1],) if kept and now_s - kept[0] < lasts_s else None

    def _make(self, key: Hashable, make: Callable[[], Thing]) -> Thing:
        started_s, used_s = time.monotonic(), time.thread_time()
        thing = make()
        rest_s = min(time.thread_time() - used_s, _MOST_COUNTED_S) / _CORE_SHARE
        since_s = max(self._rested_at_s, started_s - _SAVED_UP_S)
        self._rested_at_s = min(since_s + rest_s, started_s + _SAVED_UP_S)
        self.forget(key)
        self._made[key] = started_s, thing
        if len(self._made) > _KEPT:
            self._made.popitem(last=False)
        return thing
