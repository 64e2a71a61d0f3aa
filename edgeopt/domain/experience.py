"""What a machine's tools have been through since the last cycle."""

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from edgeopt.domain.problem import Motion, Setting

_SAME_CUT = 0.01
_MAX_STRETCHES, _MAX_READINGS = 1000, 200

Given = Mapping[str, float | str]


@dataclass(slots=True)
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
    is_followed: bool = False
    target: Setting | None = None

    def is_same_cut(self, other: "Stretch") -> bool:
        """Whether n, f and each given value other than wear are close."""
        if not (self.motion and other.motion):
            return False
        if self.motion == other.motion and self.given == other.given:
            return True
        pairs: list[tuple[object, object]] = [*zip(self.motion, other.motion, strict=True)]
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

    def drain(self, tools: Container[str]) -> list[Stretch]:
        """A reload may have taken some tools' recipes away."""
        stretches, self._stretches = self._stretches, []
        return [stretch for stretch in stretches if stretch.tool in tools]

    def add(self, new: Stretch) -> None:
        if new.motion and not new.is_inspection:
            self.last_cuts[new.tool] = new
        last = self._stretches[-1] if self._stretches else None
        is_same_cut = last is not None and last.is_same_cut(new)
        if last is None or not self._continues(last, new, is_same_cut):
            self._stretches.append(new)
            return
        last.minutes += new.minutes
        last.wear_mm = new.wear_mm
        if is_same_cut:
            last.target = new.target or last.target
            for name, values in new.measured.items():
                if len(kept := last.measured.setdefault(name, [])) < _MAX_READINGS:
                    kept += values

    def _continues(self, last: Stretch, new: Stretch, is_same_cut: bool) -> bool:
        """While no cycle runs, the list must stop growing: then any cut extends the last."""
        return (
            last.tool == new.tool
            and not (last.new_edge or new.new_edge or last.is_inspection or new.is_inspection)
            and (last.wear_mm is None or new.wear_mm is not None)
            and (is_same_cut or len(self._stretches) >= _MAX_STRETCHES)
        )
