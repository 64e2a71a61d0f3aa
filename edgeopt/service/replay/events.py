"""What a log is made of."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from edgeopt.connect.sources.base import Snapshot

_ECHO_S, _LONGEST_SILENCE_S = 0.5, 3600.0


class Event(NamedTuple):
    """An `echo` is no row: it says that the last one still holds. `row` counts from 1."""

    epoch_s: float
    kind: Literal["telemetry", "echo", "context", "measurement", "command"]
    sample: Snapshot
    row: int


def with_echoes(events: Iterable[Event]) -> Iterator[Event]:
    """For a log of changes, where each row holds until the next."""
    last = None
    for event in events:
        if last and event.epoch_s - last.epoch_s <= _LONGEST_SILENCE_S:
            while (next_s := last.epoch_s + _ECHO_S) < event.epoch_s:
                yield (last := last._replace(epoch_s=next_s, kind="echo"))
        if event.kind == "telemetry":
            lasting = {k: v for k, v in event.sample.fields.items() if k != "new_edge"}
            last = event._replace(sample=event.sample._replace(fields=lasting))
        yield event
