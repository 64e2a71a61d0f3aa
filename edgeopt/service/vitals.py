"""How the service is doing, for the watchdog, /healthz and /metrics."""

from collections.abc import Mapping
from typing import NamedTuple


class Vitals(NamedTuple):
    """`troubles` has a sentence for each part that fails: broker, store, device or loop."""

    troubles: Mapping[str, str]
    messages: Mapping[str, int]
    answers: Mapping[tuple[str, str], int]
    rejected: int
    repeats: int
    queued_changes: int
    broker_lag_s: float
    cycle_s: float
    cycles: int
