"""What a machine's tools have been through since the last cycle."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from edgeopt.domain.problem import Motion

_SAME_CUT = 0.01
_MAX_STRETCHES, _MAX_READINGS = 1000, 200

Given = Mapping[str, float | str]


@dataclass
class Stretch:
    """Steady cutting, what was measured in it, and any wear that was reported at its end."""

    tool: str
    motion: Motion | None
    given: Given
    minutes: float = 0.0
    measured: dict[str, list[float]] = field(default_factory=dict)
    wear_mm: float | None = None
    new_edge: bool = False
    is_inspection: bool = False

    def is_same_cut(self, other: "Stretch") -> bool:
        """Whether n, f and each given value other than wear are close."""
        if not (self.motion and other.motion):
            return False
        pairs: list[tuple[object, object]] = [*zip(self.motion[:2], other.motion[:2], strict=True)]
        pairs += [(v, other.given.get(name)) for name, v in self.given.items() if name != "wear_mm"]
        return all(_is_close(ours, theirs) for ours, theirs in pairs)


def _is_close(ours: object, theirs: object) -> bool:
    if isinstance(ours, int | float) and isinstance(theirs, int | float):
        return math.isclose(ours, theirs, rel_tol=_SAME_CUT)
    return ours == theirs


class Experience:
    def __init__(self) -> None:
        self._stretches: list[Stretch] = []
        self.last_cuts: dict[str, Stretch] = {}

    def drain(self) -> list[Stretch]:
        stretches, self._stretches = self._stretches, []
        return stretches

    def add(self, new: Stretch) -> None:
        if new.motion and not new.is_inspection:
            self.last_cuts[new.tool] = new
        last = self._stretches[-1] if self._stretches else None
        if last is None or not self._continues(last, new):
            self._stretches.append(new)
            return
        last.minutes += new.minutes
        last.wear_mm = new.wear_mm
        if last.is_same_cut(new):
            for name, values in new.measured.items():
                if len(kept := last.measured.setdefault(name, [])) < _MAX_READINGS:
                    kept += values

    def _continues(self, last: Stretch, new: Stretch) -> bool:
        """While no cycle runs, the list must stop growing: then any cut extends the last."""
        return (
            last.tool == new.tool
            and not (last.new_edge or new.new_edge or last.is_inspection or new.is_inspection)
            and (last.wear_mm is None or new.wear_mm is not None)
            and (last.is_same_cut(new) or len(self._stretches) >= _MAX_STRETCHES)
        )
