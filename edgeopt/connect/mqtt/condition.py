"""What is wrong with the link just now, for the log and for /healthz."""

import logging
import math

log = logging.getLogger(__name__)

BEHIND_S = 3.0
_SILENT_S = 3.0  # the broker acknowledges a marker each second
_UNSENT_COUNTS_S = 10.0


class _Trouble:
    """Logs its start and its end."""

    def __init__(self, relief: str) -> None:
        self._relief = relief
        self.text: str | None = None

    def set(self, text: str | None) -> None:
        if text and not self.text:
            log.warning("%s", text)
        elif self.text and not text:
            log.info("%s", self._relief)
        self.text = text


class Condition:
    """Any thread may read `broker` and `backlog`."""

    def __init__(self) -> None:
        self.behind_after_s = BEHIND_S
        self._silence = _Trouble("The broker answers again")
        self._lag = _Trouble("Caught up with the broker")
        self._unsent: str | None = None
        self._unsent_at_s = -math.inf
        self._named: set[str] = set()

    @property
    def broker(self) -> str | None:
        return self._silence.text or self._unsent

    @property
    def backlog(self) -> str | None:
        return self._lag.text

    def on_disconnect(self) -> None:
        self._silence.text = self._lag.text = None

    def on_unsent(self, text: str, kind: str, now_s: float) -> None:
        """A message that the broker will not take. Each `kind` is logged once."""
        self._unsent, self._unsent_at_s = text, now_s
        if kind not in self._named:
            self._named.add(kind)
            log.error("%s", text)

    def on_tick(self, now_s: float, *, silent_s: float, behind_s: float) -> None:
        if now_s - self._unsent_at_s > _UNSENT_COUNTS_S:
            self._unsent = None
        silence = f"The broker is connected, but has not answered for {silent_s:.0f} s."
        self._silence.set(silence if silent_s > _SILENT_S else None)
        if behind_s > self.behind_after_s and not self._silence.text:
            self._lag.set(
                f"edgeopt is {behind_s:.0f} s or more behind the broker, and machines may hold "
                "as stale. Look for a flood of messages, a busy processor, a stuck database, or an "
                "ACL that blocks our markers."
            )
        elif behind_s <= self.behind_after_s / 2:
            self._lag.set(None)
