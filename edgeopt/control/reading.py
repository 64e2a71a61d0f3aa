"""What one telemetry message says of a machine."""

from collections.abc import Mapping
from typing import NamedTuple

from edgeopt.cutting.hold import Hold
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.problem import State


class Readback(NamedTuple):
    """What the controller reads back of its own settings.

    The overrides are factors, or None if not sent. The flags say which programmed values were sent.
    """

    spindle: float | None
    feed: float | None
    tells_speed: bool
    tells_feed: bool


class Reading(NamedTuple):
    """`motion` is a Hold when the message cannot give one.

    An empty `tool` says that none is known, and None says nothing. `g96_diameter_mm` is the
    diameter that the speed implies, where none was sent.
    """

    state: State
    tool: str | None
    motion: Motion | Hold | None
    values: Mapping[str, object]
    readback: Readback = Readback(None, None, False, False)
    g96_diameter_mm: float | None = None
    clamp_rpm: float | None = None

    @property
    def operator_has_control(self) -> bool:
        return self.values.get("operator_has_control") is True
