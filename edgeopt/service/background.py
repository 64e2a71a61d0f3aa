"""Makes slow things that several machines share, such as plans and lobes, off the loop."""

import threading
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


class AtOnce(Generic[T]):
    """For a replay, whose clock can wait. It keeps what is in use, and the last few besides."""

    def __init__(self, spare: int = 16) -> None:
        self._made = WeakValueDictionary[Hashable, T]()
        self._newest = deque[T](maxlen=spare)

    def fetch(self, key: Hashable, make: Callable[[], T], machine: str) -> T | None:
        return self._made.get(key) or self._keep(key, make())

    def _keep(self, key: Hashable, made: T) -> T:
        self._made[key] = made
        self._newest.append(made)
        return made


class Background(AtOnce[T]):
    def __init__(self, name: str, on_ready: Callable[[str], None], spare: int = 16) -> None:
        """`on_ready` is given each machine that waited, from another thread."""
        super().__init__(spare)
        self._on_ready, self._lock = on_ready, threading.Lock()
        self._waiting: dict[Hashable, set[str]] = {}
        self._failures: dict[str, Exception] = {}  # by machine
        # Python waits for this thread as it ends. One that is left in onnxruntime would abort it.
        self._worker = ThreadPoolExecutor(1, name)

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    def fetch(self, key: Hashable, make: Callable[[], T], machine: str) -> T | None:
        """None while it is being made. A failure is raised once, and then it is tried again."""
        with self._lock:
            if failure := self._failures.pop(machine, None):
                raise failure
            if (made := self._made.get(key)) is None:
                if key not in self._waiting:
                    self._worker.submit(self._fill, key, make)
                self._waiting.setdefault(key, set()).add(machine)
        return made

    def _fill(self, key: Hashable, make: Callable[[], T]) -> None:
        try:
            made = make()
        except Exception as error:
            with self._lock:
                self._failures |= dict.fromkeys(self._waiting.pop(key), error)
            return
        with self._lock:
            self._keep(key, made)
            machines = self._waiting.pop(key)
        for machine in machines:
            self._on_ready(machine)
