"""How often one user, or one address, may do something."""

import math
import threading
import time
from collections import deque

from werkzeug.exceptions import TooManyRequests

_MINUTE_S = 60


class Quota:
    def __init__(self, per_minute: int, what: str) -> None:
        self._per_minute, self._what = per_minute, what
        self._times_s: dict[str, deque[float]] = {}
        self._lock = threading.Lock()

    def take(self, who: str) -> None:
        with self._lock:
            now_s = time.monotonic()
            since_s = now_s - _MINUTE_S
            self._times_s = {
                key: at for key, at in self._times_s.items() if at and at[-1] > since_s
            }
            times_s = self._times_s.setdefault(who, deque(maxlen=self._per_minute))
            if len(times_s) == self._per_minute and times_s[0] > since_s:
                wait_s = math.ceil(times_s[0] - since_s)
                words = f"There were {self._per_minute} {self._what} within a minute."
                raise TooManyRequests(f"{words} Try again in {wait_s} s.", retry_after=wait_s)
            times_s.append(now_s)

    def give_back(self, who: str) -> None:
        with self._lock:
            if times_s := self._times_s.get(who):
                times_s.pop()
