"""Whose turn it is. Each interval all machines are due, in slices that are spread over it.

A changed cut then waits for at most one slice, and seldom shares its own cycle with the next.
"""

import math
import time
from collections import deque
from collections.abc import Collection

_MOST_SLICES = 16
_SMALLEST_SLICE = 10  # a smaller batch takes hardly less time


class Scheduler:
    def __init__(self) -> None:
        self._waiting: deque[str] = deque()
        self._due_at_s = time.monotonic()

    def next_slice(self, machines: Collection[str], interval_s: float) -> list[str]:
        if (now_s := time.monotonic()) < self._due_at_s:
            return []
        if not self._waiting:
            self._waiting += machines
        size = max(math.ceil(len(machines) / _MOST_SLICES), _SMALLEST_SLICE)
        size = min(size, len(self._waiting))
        lasts_s = interval_s * min(size / len(machines), 1) if machines else interval_s
        # Slices that are late follow at once, but a stall is not made up for with a second round.
        self._due_at_s = max(self._due_at_s + lasts_s, now_s - interval_s + lasts_s)
        return [self._waiting.popleft() for _ in range(size)]

    def idle_s(self) -> float:
        return self._due_at_s - time.monotonic()
