"""Limits on how fast messages may come, and on how many refusals are written down."""

import logging
import math
from collections import defaultdict

from edgeopt.connect.mqtt.connection import Delivery
from edgeopt.control.clocks import Moment
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Change, Row

log = logging.getLogger(__name__)

BURST_S = 30
_REFUSALS_PER_S = 30
_SUM_UP_EVERY_S, _WARN_EVERY_S = 1.0, 10.0


class RateLimit:
    """A steady rate, and a burst of BURST_S seconds' worth.

    `limits` reads the wall clock, so it cannot credit a backlog, and it takes six times as long.
    """

    def __init__(self, per_s: float) -> None:
        self.per_s = per_s
        self._allowance, self._at_s = per_s * BURST_S, math.nan

    def admits(self, now_s: float, waited_s: float = 0.0) -> bool:
        """Messages that queued while we were away or stalled are no flood."""
        if waited_s == math.inf:
            return True
        if now_s > self._at_s:
            earned = self._allowance + (now_s - self._at_s) * self.per_s
            self._allowance = min(earned, (BURST_S + waited_s) * self.per_s)
        self._at_s = now_s
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True


class Refusals:
    """Past a rate, a sender's refused messages are only counted. All strangers count as one."""

    def __init__(self) -> None:
        self.count = 0
        self._limits = defaultdict[str | None, RateLimit](lambda: RateLimit(_REFUSALS_PER_S))
        self._unwritten: dict[str | None, tuple[int, Delivery, str]] = {}
        self._warn_at_s = self._sum_up_at_s = -math.inf

    def refuse(
        self, machine: str | None, delivery: Delivery, why: str, now: Moment
    ) -> list[Change]:
        self.count += 1
        if now.steady_s >= self._warn_at_s:
            self._warn_at_s = now.steady_s + _WARN_EVERY_S
            log.warning("Rejected a message on %r: %s. See table rejected.", delivery.topic, why)
        if self._limits[machine].admits(now.steady_s):
            return [rejection(delivery, why, now)]
        self._unwritten[machine] = self._unwritten.get(machine, (0,))[0] + 1, delivery, why
        return []

    def sum_up(self, now: Moment) -> list[Change]:
        if now.steady_s < self._sum_up_at_s:
            return []
        self._sum_up_at_s = now.steady_s + _SUM_UP_EVERY_S
        unwritten, self._unwritten = self._unwritten, {}
        return [
            rejection(delivery, f"{count} more messages were refused, the last because {why}", now)
            for count, delivery, why in unwritten.values()
        ]


def rejection(delivery: Delivery, reason: str, now: Moment) -> Row:
    payload = delivery.payload[: tables.MAX_REJECTED_PAYLOAD_BYTES].decode(errors="replace")
    values = {"topic": delivery.topic[:1000], "reason": reason[:1000], "payload": payload}
    return Row(tables.rejected, values | {"ts": timestamp(now.epoch_s)})
