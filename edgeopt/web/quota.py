"""How often one user, or one address, may do something."""

import math
import threading
import time

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from werkzeug.exceptions import TooManyRequests


class Quota:
    """A minute begins with its first try. The library's moving window never forgets a name."""

    def __init__(self, per_minute: int, what: str) -> None:
        self._limit, self._what = RateLimitItemPerMinute(per_minute), what
        self._counts, self._lock = MemoryStorage(), threading.Lock()
        self._limiter = FixedWindowRateLimiter(self._counts)

    def take(self, who: str) -> None:
        """A try that is refused does not count."""
        with self._lock:
            ends_s, left = self._limiter.get_window_stats(self._limit, who)
            wait_s = math.ceil(ends_s - time.time())
            if was_clock_set_back := wait_s > self._limit.get_expiry():
                self._limiter.clear(self._limit, who)
            if left or was_clock_set_back:
                self._limiter.hit(self._limit, who)
                return
        words = f"There were {self._limit.amount} {self._what} within a minute."
        raise TooManyRequests(f"{words} Try again in {wait_s} s.", retry_after=wait_s)

    def give_back(self, who: str) -> None:
        with self._lock:
            self._counts.decr(self._limit.key_for(who))
