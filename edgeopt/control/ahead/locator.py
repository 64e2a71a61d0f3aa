"""Finds the program, and the place in it, for a controller that reports only its position.

A path that fits says nothing of what was cut before it. So a program with no name is taken up only
at its start, where it was left, or where the service has come upon a machine in mid-job.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from edgeopt.control.ahead.path import Hit, Point, hits_on, passes, point_of
from edgeopt.control.ahead.place import MOST_SPANS, Span
from edgeopt.control.ahead.trail import LEAP_S, NAMED, UNNAMED, PositionReading, Trail
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.shop import Machine
from edgeopt.plan.track import Kind, Track

_SEARCH_EVERY_S, _MID_JOB_S, _APPROACH_S = 0.25, 30.0, 3.0
_OVERRIDE_LASTS_S, _STEADY = 1.0, 0.005
_STANDING = "idle", "alarm"
_NO_FILES = "No file in the folder of programs is ready to be followed."
_UNPROVED = "The path has yet to show where in which program the tool is."
_NO_FIT = (
    "The path fits the start of no program in the folder. Check that the file is there, that it "
    "ran from its start, and that the position is in work coordinates."
)


class Fix(NamedTuple):
    """Every place that fits. The first fix of a part says how long ago the part began."""

    name: str
    track: Track
    spans: list[Span]
    is_whole: bool
    part_age_s: float | None = None


class Locator:
    """`why` says why there is no `fix`. It is None too while the controller reports its line.

    `told` has what was last put into a reading but for the line, in a new object when it changes.
    """

    def __init__(self) -> None:
        self.fix: Fix | None = None
        self.why: Hold | None = None
        self.told: Mapping[str, Any] = {}
        self.program: str | None = None  # the last that was found
        self.is_needed = self.names_program = self.wants_folder = False
        self._folder: Mapping[str, Track] | None = None
        self._tracks: Mapping[str, Track] = {}
        self._trails: list[Trail] = []
        self._last: Trail | None = None  # it is kept while it fits nowhere
        self._anywhere_until_s: dict[Track, float] = {}
        self._shares: deque[tuple[float, float]] = deque()
        self._at_s = self._searched_at_s = self._stood_at_s = self._found_at_s = -math.inf
        self._f_mm_min = self._way_s = 0.0
        self._line: int | None = None
        self._named_tool: str | None = None  # a controller need not repeat it
        self._is_moving = self._is_astray = self._has_ended = False

    def offer(self, tracks: Mapping[str, Track]) -> None:
        """The folder's, by name."""
        self._folder = tracks

    def filled(
        self,
        machine: Machine,
        values: Mapping[str, Any],
        named: tuple[str, Track | None] | None,
        sent_s: float,
        age_s: float,
    ) -> Mapping[str, Any]:
        """With what the file tells. `named` is the program that the controller names, if any."""
        has_line = values["line"] is not None
        self._named_tool = self._named_tool if values["tool"] is None else values["tool"]
        point = None if has_line and named else point_of(values)
        self.is_needed = point is not None
        self.wants_folder = point is not None and not named
        tracks = self._folder
        if named:
            tracks = {named[0]: named[1]} if named[1] else None
        if point is None or tracks is None or age_s > machine.stale_after_s:
            return self.set_aside(values)
        if not 0 < self._at_s - sent_s < machine.stale_after_s:  # or else it was overtaken
            self.names_program = not named
            self._see(machine, values, point, tracks, sent_s)
        return {**values, **self.told, "line": self._line}

    def set_aside(self, values: Mapping[str, Any]) -> Mapping[str, Any]:
        """For a reading that needs no place, or cannot show one. A tool from a file ends."""
        self.fix = self.why = None
        is_ours = self.program and self._named_tool is None
        self._tell({"tool": ""} if is_ours else {})
        return {**values, **self.told} if is_ours else values

    def _see(
        self,
        machine: Machine,
        values: Mapping[str, Any],
        point: Point,
        tracks: Mapping[str, Track],
        at_s: float,
    ) -> None:
        state, gap_s = values["state"], at_s - self._at_s
        is_moving = state not in _STANDING and bool(state or values["f_mm_min"])
        was_blind = not 0 <= gap_s <= machine.stale_after_s
        if was_blind or tracks != self._tracks:
            self._take_tracks(tracks, at_s + _MID_JOB_S * is_moving, was_blind)
        self._at_s, self._is_moving, was_moving = at_s, is_moving, self._is_moving
        if is_moving:
            seen = self._position_reading(machine, values, point, 0.0 if was_blind else gap_s)
            self._follow(seen)
            self._judge(machine, values)
        elif was_moving or was_blind or not self._last:
            self._stand(point)
        self._stood_at_s = self._stood_at_s if is_moving else at_s

    def _take_tracks(self, tracks: Mapping[str, Track], until_s: float, was_blind: bool) -> None:
        known, open_s = {*self._tracks.values()}, self._anywhere_until_s
        self._tracks = tracks
        self._anywhere_until_s = {
            track: until_s if was_blind or track not in known else open_s.get(track, -math.inf)
            for track in tracks.values()
        }
        self._trails = [each for each in self._trails if tracks.get(each.name) is each.track]
        if self._last not in self._trails:
            self._last = None

    def _position_reading(
        self, machine: Machine, values: Mapping[str, Any], point: Point, gap_s: float
    ) -> PositionReading:
        percent, f_mm_min = values["feed_override_percent"], values["f_mm_min"] or 0.0
        share, shares = (percent or machine.feed_override_percent[1]) / 100, self._shares
        while shares and shares[-1][1] <= share:
            shares.pop()
        shares.append((self._at_s, share))
        while shares[0][0] < self._at_s - gap_s - _OVERRIDE_LASTS_S:
            shares.popleft()
        was, self._f_mm_min = self._f_mm_min, f_mm_min / ((percent or 100) / 100)
        steady = self._f_mm_min if abs(self._f_mm_min - was) <= _STEADY * was else None
        least, programmed = f_mm_min / shares[0][1], values["programmed_f_mm_min"]
        self._way_s = gap_s * shares[0][1]
        is_rapid, steady = values["state"] == "rapid", programmed or steady or values["f_mm_rev"]
        slack = UNNAMED if self.names_program else NAMED
        facts = self._named_tool, self._f_mm_min, least, steady, is_rapid, slack
        return PositionReading(point, self._at_s, self._way_s, *facts)

    def _follow(self, seen: PositionReading) -> None:
        last, trails = self._last, self._trails
        for trail in trails:
            trail.go_on(seen)
        is_sure = last and last.fits and last.is_proved and seen.at_s > self._stood_at_s + LEAP_S
        if is_sure and len(trails) == 1:
            return
        if not is_sure and seen.at_s >= self._searched_at_s + _SEARCH_EVERY_S:
            self._searched_at_s = seen.at_s
            trails = [*trails, *self._found(seen)]
        trails, self._trails = trails[: 2 * MOST_SPANS], []
        outs = [t.is_lost(seen.at_s) or any(map(t.is_beaten_by, trails)) for t in trails]
        for trail, is_out in zip(trails, outs, strict=True):
            if trail is last and is_out:
                trail.fits = False
            if trail is last or not (is_out or any(kept.join(trail) for kept in self._trails)):
                self._trails.append(trail)

    def _found(self, seen: PositionReading) -> Iterator[Trail]:
        last = self._last
        for name, track in self._tracks.items():
            stop = opening = int(track.shown_from_s.searchsorted(seen.way_s + LEAP_S, "right"))
            is_skipped = seen.slack is NAMED and not any(each.fits for each in self._trails)
            if is_skipped or seen.at_s < self._anywhere_until_s[track]:
                stop = len(track.block)
            elif last and last.track is track and not last.fits:
                stop = max(stop, last.stop(LEAP_S))
            if any(_fitting(track, stop, seen)):  # then so may any other place with this path
                for hits in _fitting(track, len(track.block), seen):
                    yield Trail(name, track, hits, seen, is_whole=hits[0].piece < opening)

    def _judge(self, machine: Machine, values: Mapping[str, Any]) -> None:
        last, at_s = self._last, self._at_s
        fitting = [trail for trail in self._trails if trail.fits]
        if not (best := next((trail for trail in fitting if trail.is_proved), None)):
            self._is_astray |= bool(self.fix and last)
            self._end_part()  # a sender may start the next with no stop
            return self._give_up(self._why_not_found(bool(fitting)))
        rivals = [trail for trail in self._trails if trail.fits or not trail.is_lost(at_s)]
        if len(rivals) > 1 and (doubt := _doubt_among(best, rivals)):
            return self._give_up(doubt)
        is_new_part = best.is_whole and not (last and best.since_s < last.since_s + LEAP_S)
        if best is not last:
            self._last, self.program, self._anywhere_until_s = best, best.name, self._closed()
            self._trails = [best, *(each for each in rivals if each not in (best, last))]
        spans = sorted(span for each in fitting if each.track is best.track for span in each.spans)
        self.fix = Fix(
            best.name,
            best.track,
            spans,
            best.is_whole,
            at_s - best.since_s if is_new_part else None,
        )
        self.why, self._is_astray, self._has_ended, self._found_at_s = None, False, False, at_s
        self._line = best.track.line.item(best.hit.piece) or 1
        told = best.told(values, fitting)
        if self._named_tool is None:
            only = next(iter(machine.tools)) if len(machine.tools) == 1 else ""
            told["tool"] = best.block.tool or only
        self._tell(told)
        return None

    def _closed(self) -> dict[Track, float]:
        return dict.fromkeys(self._tracks.values(), -math.inf)

    def _why_not_found(self, has_guesses: bool) -> Hold:
        if self._is_astray and (last := self._last):
            where = f'"{last.name}" after line {last.track.line[last.hit.piece]}'
            if last.may_be_hidden:
                return Hold("not_cutting", f"The path is not known in {where}.")
            return Hold(
                "inconsistent", f"The tool is not on the path of {where}, or not at its feed."
            )
        is_early = has_guesses or self._at_s < self._stood_at_s + _APPROACH_S
        why = _NO_FILES if not self._tracks else _UNPROVED if is_early else _NO_FIT
        return Hold("missing_input", why)

    def _give_up(self, why: Hold) -> None:
        """A tool that has only strayed is still the same tool."""
        self.fix, self.why, self._line = None, why, None
        self._tell({} if self._named_tool is not None or self._is_astray else {"tool": ""})

    def _stand(self, point: Point) -> None:
        self._is_astray, self.why = False, None
        self._end_part()
        self.fix = self.fix._replace(part_age_s=None) if self.fix and self._last else None
        self._line = 1 if self._has_ended else self._line
        if not (self._last or self.names_program):
            self.fix = next((_at_start(*each, point) for each in self._tracks.items()), None)
            self._line = 1 if self.fix else self._line
        self._tell({name: self.told[name] for name in self.told.keys() & {"program", "tool"}})

    def _end_part(self) -> None:
        if self._last and self._last.is_at_end(2 * self._way_s):
            self._trails = [trail for trail in self._trails if trail.since_s > self._found_at_s]
            self._last, self._is_astray, self._has_ended = None, False, True
            self._stood_at_s = self._at_s

    def _tell(self, told: Mapping[str, Any]) -> None:
        self.told = self.told if told == self.told else told


def _fitting(track: Track, stop: int, seen: PositionReading) -> Iterator[list[Hit]]:
    """Each time that a feed move before this piece comes by."""
    for hits in passes(hits_on(track, 0, stop, seen.point)):
        blocks = [track.blocks[track.block[hit.piece]] for hit in hits]
        is_cut = any(block.kind != Kind.RAPID and seen.allows(block) for block in blocks)
        if is_cut and min(hits).miss_mm <= seen.slack.miss_mm:
            yield hits


def _at_start(name: str, track: Track, point: Point) -> Fix | None:
    """So that a person is told the first setting before the start. Not if it stands in a cut."""
    hits = hits_on(track, 0, len(track.block), point)
    if any(track.blocks[track.block[hit.piece]].kind != Kind.RAPID for hit in hits):
        return None
    return Fix(name, track, [Span(0, 0, 0.0, 0.0)], is_whole=False)


def _doubt_among(best: Trail, rivals: list[Trail]) -> Hold | None:
    """Only the program's own feeds and speeds suit two files, or two tools."""
    if other := next((t for t in rivals if t.track.likeness != best.track.likeness), None):
        both = " and ".join(sorted(f'"{each.name}"' for each in (best, other)))
        return Hold("missing_input", f"The path fits both {both} so far. Remove one, if it is old.")
    if len(rivals) > MOST_SPANS or any(each.block.tool != best.block.tool for each in rivals):
        return Hold("missing_input", f'The path fits too many places in "{best.name}" so far.')
    return None
