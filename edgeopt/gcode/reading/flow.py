"""The order in which lines run. It follows from the text alone, so a runaway is refused at once."""

from bisect import bisect_left
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from edgeopt.errors import InputError
from edgeopt.gcode.reading.notices import Notices
from edgeopt.gcode.reading.source import MAX_BLOCKS

MAX_DEPTH = 30
MAX_REPEATED_BLOCKS = 2_000_000


class Go(Enum):
    CALL = auto()  # from `target` to a RETURN, so many `times`
    REPEAT = auto()  # from `target` to before `until`, so many `times`
    TO = auto()
    OVER = auto()  # past the definition of a subprogram
    RETURN = auto()
    LABEL_END = auto()  # a RETURN that does nothing in the main program
    END = auto()
    MISSING = auto()  # a call to a program that is not in the file


class Jump(NamedTuple):
    go: Go
    target: int = 0
    times: int = 1
    until: int = 0
    name: str = ""
    code: str = ""  # of a missing program, as harmless_codes would list it


class Span(NamedTuple):
    first: int
    stop: int
    is_unsure: bool  # it was called from a line that may not run


@dataclass
class Flow:
    line_count: int
    jumps: dict[int, Jump] = field(default_factory=dict)
    # First and last lines of what runs an unknown number of times, and the line that decides.
    branches: list[tuple[int, int, int]] = field(default_factory=list)

    def branch(self, index: int, other: int | None) -> None:
        """With no other end known, any line may come next."""
        ends = (0, self.line_count - 1) if other is None else sorted((index, other))
        self.branches.append((ends[0], ends[1], index))


class Route:
    """`spans` run in order. Control comes in before `entries`, and leaves after `exits`."""

    def __init__(self, flow: Flow, optional: set[int], skips: bool | None, notices: Notices):
        self._jumps = {at: j for at, j in flow.jumps.items() if not (skips and at in optional)}
        self._optional = optional if skips is None else set()
        self._line_count = flow.line_count
        self._notices = notices
        self._walked: dict[tuple[int, int, bool], tuple[list[Span], int]] = {}
        self._limit = min(MAX_BLOCKS, flow.line_count + MAX_REPEATED_BLOCKS)
        self.returns_to_caller = False
        self.missing = {at: j for at, j in self._jumps.items() if j.go is Go.MISSING}
        self._find_branches(flow)
        self._jump_lines = sorted(self._jumps)
        self.exits = {at for at, jump in flow.jumps.items() if jump.go is not Go.END}
        self.entries = {
            j.target for j in flow.jumps.values() if j.go in (Go.CALL, Go.REPEAT, Go.TO)
        }
        self.exits |= {j.until - 1 for at, j in flow.jumps.items() if j.until not in (0, at)}
        self._shared: set[int] = set()
        self.spans, self.blocks = self._walk(0, flow.line_count, False, 0)
        self.is_reached = np.zeros(flow.line_count, bool)
        for span in set(self.spans):
            self.is_reached[span.first : span.stop] = True
        # What another program in the file calls too must stay right for that one.
        calls = [(at, jump) for at, jump in flow.jumps.items() if jump.go is Go.CALL]
        for at, jump in calls:
            if not self.is_reached[at] and self.is_reached[jump.target]:
                notices.add(
                    at, "branch", "this call does not run, so what it calls is left as it is"
                )
                self._shared.add(jump.target)
        if self._shared:
            self._walked.clear()
            self.spans, _ = self._walk(0, flow.line_count, False, 0)

    def _find_branches(self, flow: Flow) -> None:
        gotos = [at for at, jump in self._jumps.items() if jump.go is Go.TO]
        if flow.branches or self._optional.intersection(gotos):
            # A branch may land on either side of any plain jump, so none is followed.
            for at in gotos:
                flow.branch(at, self._jumps.pop(at).target)
        edges = np.zeros(flow.line_count + 1, np.int32)
        for first, last, at in flow.branches:
            edges[first] += 1
            edges[last + 1] -= 1
            detail = f"lines {first + 1} to {last + 1} run on a condition, and are left as they are"
            self._notices.add(at, "branch", detail)
        self.is_branch = edges.cumsum()[:-1] > 0

    def _walk(self, first: int, stop: int, is_unsure: bool, depth: int) -> tuple[list[Span], int]:
        """The spans, and how many blocks they hold. An END gives a last span that is empty."""
        key = (first, stop, is_unsure)
        if depth and key in self._walked:
            return self._walked[key]
        spans: list[Span] = []
        blocks, taken = 0, set()
        while first < stop:
            place = bisect_left(self._jump_lines, first)
            at = self._jump_lines[place] if place < len(self._jump_lines) else stop
            spans.append(Span(first, min(at + 1, stop), is_unsure))
            blocks += spans[-1].stop - first
            if at >= stop:
                break
            jump, first = self._jumps[at], at + 1
            may_not_run = bool(self.is_branch[at]) or at in self._optional
            if jump.go in (Go.CALL, Go.REPEAT) and jump.times > 0:
                inner, size = self._enter(at, jump, is_unsure or may_not_run, depth + 1)
                if inner and inner[-1].first == inner[-1].stop:
                    spans, blocks = spans + inner, blocks + size
                    break
                if jump.until == at:  # each round comes back to this line
                    inner, size = [*inner, Span(at, at + 1, is_unsure)], size + 1
                blocks += size * jump.times
                if blocks > self._limit:
                    raise InputError(
                        f"line {at + 1}: calls and loops repeat more than the limit of "
                        f"{MAX_REPEATED_BLOCKS:,} blocks"
                    )
                spans += inner * jump.times if inner else []
            elif jump.go in (Go.TO, Go.OVER):
                if at in taken:
                    raise InputError(f"line {at + 1}: this jump makes a loop that never ends")
                taken.add(at)
                first = jump.target
            elif jump.go is Go.RETURN or (jump.go is Go.LABEL_END and depth):
                self.returns_to_caller |= depth == 0
                if not may_not_run:
                    break
                is_unsure |= depth > 0
            elif jump.go is Go.END and not (may_not_run or is_unsure):
                spans.append(Span(at, at, False))
                break
        self._walked[key] = spans, blocks
        return spans, blocks

    def _enter(self, at: int, jump: Jump, is_unsure: bool, depth: int) -> tuple[list[Span], int]:
        if depth > MAX_DEPTH:
            raise InputError(
                f"line {at + 1}: calls are nested more than {MAX_DEPTH} deep. "
                "Does a subprogram call itself?"
            )
        stop = jump.until if jump.go is Go.REPEAT else self._line_count
        return self._walk(jump.target, stop, is_unsure or jump.target in self._shared, depth)
