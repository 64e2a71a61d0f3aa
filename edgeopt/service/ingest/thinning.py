"""Catching up: while messages reach us late, one that tells nothing new is only stored.

A message is passed over only if the machine's state has just read one that said the same, with
loads at least as high. So no overload, no peak and no change of cut is missed, and advice is
never kept fresh by a message that was not read.
"""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from edgeopt.connect.messages import POSITION, Telemetry
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.measured import LOADS, NUMBER
from edgeopt.cutting.shop import Recipe

_READ_EVERY_S = 0.5
_GO_ON_S = 10.0  # after the last late message, so that the queue empties and does not hover
_ACTUALS, _WOBBLE = ("n_rpm", "f_mm_min", "f_mm_rev"), 0.005
_SETTINGS: Callable[[Mapping[str, Any]], object] = itemgetter(
    *Telemetry.model_fields.keys() - {"ts", *_ACTUALS, *POSITION}
)


class _LastRead(NamedTuple):
    values: Mapping[str, Any]
    revision: int
    until_s: float
    sent_s: float


class Thinner:
    def __init__(self) -> None:
        self._last: dict[str, _LastRead] = {}
        self._until_s = -math.inf

    def is_on(self, now_s: float, waited_s: float) -> bool:
        """A backlog from before we connected is no sign that we are too slow."""
        if 0 < waited_s < math.inf:
            self._until_s = now_s + _GO_ON_S
        return waited_s > 0 or now_s < self._until_s

    def note(
        self, state: MachineState, values: Mapping[str, Any], now_s: float, sent_s: float
    ) -> None:
        """Call it once the state has been given these values."""
        if state.is_calm and not values["new_edge"]:
            until_s = now_s + min(_READ_EVERY_S, state.machine.stale_after_s / 4)
            self._last[state.machine.name] = _LastRead(values, state.revision, until_s, sent_s)

    def is_repeat(
        self,
        state: MachineState,
        values: Mapping[str, Any],
        now_s: float,
        sent_s: float,
        age_s: float,
    ) -> bool:
        machine, reading = state.machine, state.reading
        if reading is None or (last := self._last.get(machine.name)) is None:
            return False
        old, revision, until_s, old_sent_s = last
        return (
            reading.values is old
            and state.revision == revision
            and now_s < until_s
            and 0 <= sent_s - old_sent_s < _READ_EVERY_S
            and (state.is_fresh(until_s) or age_s > machine.stale_after_s)
            and _says_the_same(machine.tools.get(state.tool or ""), old, values)
        )


def _says_the_same(recipe: Recipe | None, old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    if recipe and recipe.adaptive:  # air, entry and a drop of the load need every reading
        return False
    if type(new["line"]) is int:  # and so do following a program and teaching one
        return False
    loads, other_given = _watched(recipe)
    for name in loads:
        was, now = old.get(name), new.get(name)
        if was != now and not (isinstance(was, NUMBER) and isinstance(now, NUMBER) and now < was):
            return False
    for name in _ACTUALS:
        was, now = old[name], new[name]
        if was != now and not (was and now and abs(now - was) <= was * _WOBBLE):
            return False
    for name in other_given:
        was, now = old.get(name), new.get(name)
        if was != now or type(was) is not type(now):
            return False
    return _SETTINGS(old) == _SETTINGS(new)


@lru_cache(maxsize=1024)
def _watched(recipe: Recipe | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The loads, and the given values that are not among the settings."""
    if recipe is None:
        return (), ()
    loads = {signal for signal, _, _ in recipe.thresholds} | LOADS.keys() & recipe.model.columns
    return tuple(loads), tuple(recipe.accepted - (Telemetry.model_fields.keys() - {*POSITION}))
