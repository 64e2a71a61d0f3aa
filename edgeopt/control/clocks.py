"""Our two clocks, and the age of a message by a controller's clock that may be wrong."""

import math
from typing import NamedTuple

_JITTER_S = 1.1  # some senders stamp whole seconds
_ON_TIME_S = 0.25
_FORGET_S = 60.0
_PROVE_WRONG_S, _PROVE_DRIFT_S = 3.0, 30.0


class Moment(NamedTuple):
    """Durations use `steady_s`, which never steps. `epoch_s` only labels things."""

    steady_s: float
    epoch_s: float


class _Anchor(NamedTuple):
    lag_s: float
    sent_s: float
    arrived_s: float


class SenderClock:
    """Late messages and a slow clock look alike, until the stamps keep pace with our time.

    A backlog's stamps run faster than that, and a frozen source's stand still.
    """

    def __init__(self) -> None:
        self._lag_s: float | None = None  # our steady clock minus the sender's, with no delay
        self._newest_s = -math.inf
        self._anchor: _Anchor | None = None
        self._was_on_time = False

    def age_s(self, sent_s: float, now: Moment, *, may_learn: bool = True) -> float:
        """Without `may_learn`, the message is known to have waited, and proves nothing."""
        lag_s, by_our_clock_s = now.steady_s - sent_s, now.epoch_s - sent_s
        if self._lag_s is None or (sent_s > self._newest_s and abs(by_our_clock_s) < _JITTER_S):
            self._lag_s = now.steady_s - now.epoch_s
        if sent_s < self._newest_s - _JITTER_S:
            self._was_on_time = False  # it stepped back
        self._newest_s = sent_s
        if lag_s < self._lag_s:
            self._lag_s = lag_s
        if lag_s - self._lag_s <= _ON_TIME_S:
            self._anchor, self._was_on_time = None, True
        elif may_learn and (anchor := self._kept_pace(_Anchor(lag_s, sent_s, now.steady_s))):
            self._lag_s, self._anchor = min(anchor.lag_s, lag_s), None
        return lag_s - self._lag_s

    def _kept_pace(self, new: _Anchor) -> _Anchor | None:
        old = self._anchor
        if old and abs(new.lag_s - old.lag_s) <= _JITTER_S:
            needed_s = _PROVE_DRIFT_S if self._was_on_time else _PROVE_WRONG_S
            return old if new.sent_s - old.sent_s >= needed_s else None
        if old is None or new.lag_s < old.lag_s or new.arrived_s - old.arrived_s > _FORGET_S:
            self._anchor = new
        return None
