"""A lock whose holder can let a waiting thread go first."""

import threading


class FairLock:
    """A plain lock that is let go and taken again stays with its holder. This one is re-entrant."""

    def __init__(self) -> None:
        self._lock, self._queue = threading.RLock(), threading.Lock()

    def __enter__(self) -> None:
        if not self._lock.acquire(blocking=False):
            with self._queue:
                self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def give_way(self) -> None:
        """For its holder, between two steps of a long task."""
        if self._queue.locked():
            self._lock.release()
            with self._queue:
                self._lock.acquire()
