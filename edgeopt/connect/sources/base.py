"""What every source of telemetry gives and takes. A source does no I/O."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from edgeopt.cutting.hold import Hold

MAX_SOURCE_BYTES = 2**20


class Snapshot(NamedTuple):
    """All that is known of the machine after one message, as our telemetry fields.

    `lack` says why the fields cannot bear advice. `lasts_s` stands in for `stale_after_s`.
    """

    fields: dict[str, Any]
    lack: Hold | None = None
    lasts_s: float | None = None
    original: Any = None
    is_past: bool = False


class Loss(NamedTuple):
    """The source is known to be dead."""

    why: str


class Command(NamedTuple):
    """A message for the machine, to publish at QoS 0."""

    topic: str
    payload: bytes


SourceEvent = Snapshot | Loss


class Source:
    """Times are on the steady clock. `sent_s` is long ago for a message from a backlog."""

    filters: Sequence[str]
    # Where a stamp is the time of the last change, it says nothing of freshness.
    stamps_tell_age = False

    def take(
        self, topic: str, payload: bytes, sent_s: float, *, retained: bool
    ) -> list[SourceEvent]:
        """Raises InputError for a message that it cannot use."""
        raise NotImplementedError

    def unchanged(self, now_s: float) -> SourceEvent | None:
        """Where silence means "no change", what holds now."""
        return None

    def commands(self, now_s: float) -> list[Command]:
        return []

    def reconnect(self) -> None:
        """Our own connection was lost, and changes may have been lost with it."""
