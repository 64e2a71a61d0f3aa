"""Makes slow things that several machines share, such as plans and lobes, off the loop."""

import queue
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

_MOST_KEPT = 256


class AtOnce(Generic[T]):
    """For a replay, whose clock can wait."""

    def __init__(self) -> None:
        self._made = OrderedDict[Hashable, T | Exception]()
        self._lock = threading.Lock()

    def fetch(self, key: Hashable, make: Callable[[], T], machine: str) -> T | None:
        """None while it is being made. It raises what `make` has raised."""
        with self._lock:
            if (made := self._made.get(key)) is not None:
                self._made.move_to_end(key)
        if made is None:
            made = self._order(key, make, machine)
        if isinstance(made, Exception):
            raise RuntimeError(f"{made!r}") from made
        return made

    def _order(self, key: Hashable, make: Callable[[], T], machine: str) -> T | Exception | None:
        try:
            made: T | Exception = make()
        except Exception as error:
            made = error
        with self._lock:
            self._made[key] = made
            if len(self._made) > _MOST_KEPT:
                self._made.popitem(last=False)
        return made


class Background(AtOnce[T]):
    def __init__(self, name: str, on_ready: Callable[[str], None]) -> None:
        """`on_ready` is given each machine that waited, from another thread."""
        super().__init__()
        self._on_ready, self._waiting = on_ready, dict[Hashable, set[str]]()
        self._orders = queue.SimpleQueue[tuple[Hashable, Callable[[], T]] | None]()
        threading.Thread(target=self._work, name=name, daemon=True).start()

    def close(self) -> None:
        self._orders.put(None)

    def _order(self, key: Hashable, make: Callable[[], T], machine: str) -> None:
        with self._lock:
            if key not in self._waiting:
                self._orders.put((key, make))
            self._waiting.setdefault(key, set()).add(machine)

    def _work(self) -> None:
        while order := self._orders.get():
            super()._order(*order, "")
            with self._lock:
                machines = self._waiting.pop(order[0])
            for machine in machines:
                self._on_ready(machine)
