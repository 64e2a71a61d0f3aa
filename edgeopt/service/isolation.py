"""Keeps one machine's failure from the others."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from edgeopt.cutting.hold import Hold

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

_REPEAT_AFTER_S = 600.0
_quiet_until_s: dict[tuple[str, type], float] = {}


def failed(machine: str, error: Exception) -> Hold:
    """It is likely to recur in every cycle, so it is logged once in a while."""
    if time.monotonic() >= _quiet_until_s.get(key := (machine, type(error)), 0.0):
        _quiet_until_s[key] = time.monotonic() + _REPEAT_AFTER_S
        log.error("%s: the decision failed, so this machine holds", machine, exc_info=error)
    return Hold("internal_error", f"The decision failed with {error!r:.200}. See the log.")


@contextmanager
def contained(machine: str) -> Iterator[None]:
    """Around one machine's share of any thread's work."""
    try:
        yield
    except Exception as error:
        failed(machine, error)


def isolated(
    work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T], machine_of: Callable[[T], str]
) -> list[R | Hold]:
    """A result for each item. If the batch fails, halving it finds the items that cause that."""
    try:
        return list(work(items)) if items else []
    except Exception as error:
        if len(items) == 1:
            return [failed(machine_of(items[0]), error)]
    half = len(items) // 2
    return isolated(work, items[:half], machine_of) + isolated(work, items[half:], machine_of)
