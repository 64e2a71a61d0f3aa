"""What a machine's tools have been through since the last cycle."""

import math
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from edgeopt.control.advice_log import AdviceLog
from edgeopt.control.changes import is_at_speed
from edgeopt.control.given import GivenValues
from edgeopt.control.pace import Dip, dip_of
from edgeopt.control.reading import Reading
from edgeopt.control.runs import Run, RunWatch
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.measured import NUMBER
from edgeopt.cutting.motion import Motion, Setting
from edgeopt.cutting.shop import Machine

_SAME_CUT = 0.01
_BRIEF_MIN = 1 / 60
_MAX_SEGMENTS, _MAX_READINGS = 1000, 200

Given = Mapping[str, float | str]
LastCut = tuple[Motion, Given]


@dataclass(slots=True)
class Segment:
    """Steady cutting, what was measured in it, and any wear that was reported at its end."""

    tool: str
    motion: Motion | None
    given: Given
    minutes: float = 0.0
    measured: dict[str, list[float]] = field(default_factory=dict)
    wear_mm: float | None = None
    new_edge: bool = False
    entry: str | None = None  # where a person gave the wear
    wear_before_mm: float | None = None
    is_followed: bool = False
    target: Setting | None = None
    run: Run | None = None
    dips: list[tuple[float, Dip]] = field(default_factory=list)  # each with its minutes

    def is_same_cut(self, motion: Motion | None, given: Given) -> bool:
        """Whether n, f and each given value other than wear are close."""
        if not (self.motion and motion):
            return False
        if self.motion != motion:
            for ours, theirs in zip(self.motion, motion, strict=True):
                if not math.isclose(ours, theirs, rel_tol=_SAME_CUT):
                    return False
        return self.given == given or all(
            _is_close(value, given.get(name))
            for name, value in self.given.items()
            if name != "wear_mm"
        )


def _is_close(ours: object, theirs: object) -> bool:
    if isinstance(ours, NUMBER) and isinstance(theirs, NUMBER):
        return math.isclose(ours, theirs, rel_tol=_SAME_CUT)
    return ours == theirs


class Met(NamedTuple):
    """The cut that the tool is really in, where that is not the given one."""

    values: Given
    is_measured: bool  # whether its load now is that of this cut alone, as a program gives it


class Inspection(NamedTuple):
    """Results, such as roughness, with the tool's last cut, which they belong to."""

    tool: str
    entry: str
    cut: LastCut
    results: Mapping[str, float]


class CutLog:
    """The learner empties `inspections`, and `withdrawals`, which are of a tool and an entry."""

    def __init__(self, given: GivenValues, advice_log: AdviceLog) -> None:
        self._given, self._advice_log = given, advice_log
        self._segments: list[Segment] = []
        self.last_cuts: dict[str, LastCut] = {}
        self.inspections: list[Inspection] = []
        self.withdrawals: list[tuple[str, str]] = []
        self._motion: Motion | None = None  # of the last reading, if that was in a cut
        self._sent_s = -math.inf
        self._dip: Dip | None = None  # of the last reading
        self.runs = RunWatch()
        self._met: Met | None = None
        self._open: tuple[Segment, Iterable[str]] | None = None  # and the outputs that it keeps

    @property
    def is_open(self) -> bool:
        """Whether `see_same` can follow."""
        return self._open is not None or self._motion is None

    def drain(self, tools: Container[str]) -> list[Segment]:
        """A reload may have taken some tools' recipes away."""
        segments, self._segments, self._open = self._segments, [], None
        return [segment for segment in segments if segment.tool in tools]

    def can_wait(self, *, loads_are_observed: bool) -> bool:
        """Whether an answer can do without these segments, as they only add a little wear.

        `loads_are_observed` says that measured loads reach the answer by another way.
        """
        if self.inspections or self.withdrawals:
            return False
        segments = self._segments
        if any(segment.wear_mm is not None or segment.new_edge for segment in segments):
            return False
        return loads_are_observed or (
            sum(each.minutes for each in segments) < _BRIEF_MIN
            and not any(each.measured for each in segments)
        )

    def see_reading(
        self,
        machine: Machine,
        last_tool: str | None,
        tool: str | None,
        reading: Reading,
        steady: Motion | Hold | None,
        sent_s: float,
        longest_gap_s: float,
        met: Met | None = None,
    ) -> None:
        """The time since the reading before counts as cutting if that one said so."""
        moving = reading.motion if isinstance(steady, Hold) else steady  # until it has settled
        motion = moving if isinstance(moving, Motion) else None
        gap_s, self._sent_s = sent_s - self._sent_s, sent_s
        last_motion, self._motion = self._motion, motion
        minutes = min(gap_s, longest_gap_s) / 60 if last_motion and gap_s > 0 else 0.0
        if last_motion and not (motion == last_motion and tool == last_tool):
            self._add(machine, last_tool, last_motion, minutes, {}, False)
            minutes = 0.0
        self._met = met
        at_speed = is_at_speed(reading.motion, motion) and (met is None or met.is_measured)
        self._add(machine, tool, motion, minutes, reading.values, at_speed)
        self._dip = dip_of(reading, motion, self._advice_log.last_advice.get(tool))

    def see_same(self, values: Mapping[str, object], sent_s: float) -> None:
        """One more reading of the last one's cut."""
        minutes, self._sent_s = (sent_s - self._sent_s) / 60, sent_s
        if self._open:
            self._extend(*self._open, minutes, values)

    def see_context(self, machine: Machine, tool: str, values: Mapping[str, object]) -> None:
        self._add(machine, tool, None, 0.0, values, False)

    def see_measurement(self, tool: str, entry: str, results: Mapping[str, float]) -> None:
        if cut := self.last_cuts.get(tool):
            self.inspections.append(Inspection(tool, entry, cut, results))

    def name_wear(self, entry: str, before_mm: float | None) -> None:
        """The wear that has just been seen came with this entry."""
        self._segments[-1].entry, self._segments[-1].wear_before_mm = entry, before_mm

    def _add(
        self,
        machine: Machine,
        tool: str | None,
        motion: Motion | None,
        minutes: float,
        values: Mapping[str, object],
        loads_count: bool,
    ) -> None:
        self._open = None
        if tool is None or (recipe := machine.tools.get(tool)) is None:
            return
        given, advice_log = self._given.by_tool[tool], self._advice_log
        wear_mm = None if values.get("wear_mm") is None else float(given["wear_mm"])
        if not motion and wear_mm is None:
            return
        if self._met:
            given = {**given, **self._met.values}
        is_followed, new_edge = False, values.get("new_edge") is True
        if motion:
            is_followed = advice_log.is_followed(motion, automatic=machine.applies)
            if self.last_cuts.get(tool) != (motion, given):
                self.last_cuts[tool] = motion, dict(given)
        segment = None if new_edge else self._open_segment(tool, wear_mm)
        is_same_cut = segment is not None and segment.is_same_cut(motion, given)
        run = self.runs.current
        if segment and (segment.run is not run or segment.is_followed != is_followed):
            is_same_cut = False
        # While no cycle runs, the list must stop growing: then any cut extends the last.
        if segment is None or not (is_same_cut or len(self._segments) >= _MAX_SEGMENTS):
            segment = Segment(tool, motion, dict(given), new_edge=new_edge, is_followed=is_followed)
            segment.run = run
            self._segments.append(segment)
            is_same_cut = True
        segment.wear_mm = wear_mm
        if is_same_cut:
            segment.target = advice_log.target or segment.target
        outputs = recipe.model.outputs if loads_count and is_same_cut else ()
        self._extend(segment, outputs, minutes, values)
        self._open = (segment, outputs) if motion else None

    def _extend(
        self, segment: Segment, outputs: Iterable[str], minutes: float, values: Mapping[str, object]
    ) -> None:
        segment.minutes += minutes
        if minutes and self._dip and len(segment.dips) < _MAX_READINGS:
            segment.dips.append((minutes, self._dip))
        for name in outputs:
            if name in values and isinstance(value := values[name], NUMBER) and 0 < value < 1e30:
                kept = segment.measured.setdefault(name, [])
                if len(kept) < _MAX_READINGS:
                    kept.append(float(value))

    def _open_segment(self, tool: str, wear_mm: float | None) -> Segment | None:
        """The last one, if more of this tool's cutting may be added to it."""
        if not self._segments or (last := self._segments[-1]).tool != tool:
            return None
        is_closed = last.new_edge or last.entry
        return None if is_closed or (wear_mm is None and last.wear_mm is not None) else last
