"""A program as a machine will run it: what the tool meets, piece by piece, and when."""

import hashlib
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeopt.cutting.motion import Motion
from edgeopt.cutting.overrides import is_same_tool
from edgeopt.plan.workload import SpeedCuts

PIECES_A_BOX = 128


class Kind(IntEnum):
    CUT = 0  # its feed may rise as far as the limits allow
    AIR = 1  # surely clear of the stock
    KEEP = 2  # never faster than programmed: a plunge, a finishing pass, a guess
    UNKNOWN = 3  # nothing is known of its cut, so it runs as programmed
    SYNCHRONIZED = 4
    RAPID = 5


class Block(NamedTuple):
    """What many pieces have in common. Speed and feed are as programmed, or 0 if unknown.

    `cut` holds given values by name. A taught block has `load_kw` instead, at its programmed feed.
    """

    tool: str
    kind: Kind
    n_rpm: float
    f_mm_min: float
    per_rev: bool = False
    cut: tuple[tuple[str, float], ...] = ()
    load_kw: float | None = None
    is_surface_speed: bool = False  # G96, under which `n_rpm` is only near the truth
    # Else a program's cut may be lighter, and a taught one heavier, so its load teaches nothing.
    is_sure: bool = True

    def motion_at(self, spindle_percent: float, feed_percent: float) -> Motion:
        feed = self.f_mm_min / self.n_rpm if self.per_rev else self.f_mm_min
        programmed = Motion(self.n_rpm, self.f_mm_min, self.n_rpm, feed, self.per_rev)
        n_rpm, f_mm_min = programmed.overridden(spindle_percent, feed_percent)
        return programmed._replace(n_rpm=n_rpm, f_mm_min=f_mm_min)

    def is_of(self, tool: str) -> bool:
        return not self.tool or self.tool == tool or is_same_tool(self.tool, tool)


class Room(NamedTuple):
    """By piece."""

    chip: NDArray[np.float32]  # the most, over the programmed one
    reason: NDArray[np.object_]  # the key of what sets that
    shares: NDArray[np.float32]  # as those of the track, in the largest stock that fits
    # The material was lately measured in cuts that may be lighter than they seem.
    may_seem_soft: NDArray[np.bool_]


class Pieces(NamedTuple):
    """Some rows of a track's columns."""

    block: NDArray[np.int32]
    shares: NDArray[np.float32] | None = None
    room: Room | None = None


class Operation(NamedTuple):
    """One tool under one S word, from the end of the last feed before it to the end of its own."""

    block: Block  # its first with a feed
    first_line: int
    pieces: slice
    worst: Pieces  # one for each of its blocks
    took_s: NDArray[np.float64]  # in each of those, as programmed
    word: int  # the same wherever that S word is run
    cuts: SpeedCuts | None  # if the evidence lets its speed rise


@dataclass(frozen=True, eq=False)
class Track:
    """The arrays have a row for each piece, in running order."""

    blocks: list[Block]
    block: NDArray[np.int32]  # a place in `blocks`
    line: NDArray[np.int32]  # as the controller reports it
    until_s: NDArray[np.float64]  # at the programmed feeds, with rapids and waits taking no time
    start: NDArray[Any]  # x, y and z as a controller shows them in work coordinates, or NaN
    end: NDArray[Any]
    last_line: int  # the highest that the controller can report
    material: str | None = None  # of the job file
    # The work that a piece takes, over that of its block's cut. NaN if not known.
    fill: NDArray[np.float64] | None = None
    # Its highest peak and mean force, likewise. None where they are all 1.
    shares: NDArray[np.float32] | None = None
    room: Room | None = None  # what a program's evidence leaves
    operations: Sequence[Operation] = ()
    # From its end until the tool next touches the part, rapids included. NaN if it does now.
    clear_s: NDArray[np.float64] | None = None
    # By block, how far its operation has proved a limit of the handbook. NaN if not at all.
    proven: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)

    def pieces(self, rows: slice | NDArray[np.intp]) -> Pieces:
        shares = None if self.shares is None else self.shares[rows]
        room = self.room and Room._make(column[rows] for column in self.room)
        return Pieces(self.block[rows], shares, room)

    def operation_at(self, piece: int) -> int:
        """Its place in `operations`, or their number after the last."""
        return bisect_right(self.operation_stops, piece)

    def clear_from(self, piece: int, at_s: float | None = None) -> float:
        """How long the tool stays out of the cut from this place in a piece, or from its start."""
        if self.clear_s is None or not (clear_s := float(self.clear_s[piece])) >= 0:
            return 0.0
        return clear_s + float(self.until_s[piece] - (self.from_s[piece] if at_s is None else at_s))

    @cached_property
    def operation_stops(self) -> list[int]:
        return [each.pieces.stop for each in self.operations]

    @cached_property
    def from_s(self) -> NDArray[np.float64]:
        return np.append(0.0, self.until_s[:-1])

    @cached_property
    def visits(self) -> NDArray[np.intp]:
        """The first piece of each stay on one line, and at last the number of pieces."""
        return np.concatenate([[0], np.flatnonzero(np.diff(self.line)) + 1, [len(self.line)]])

    @cached_property
    def by_line(self) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
        """The visits' lines in ascending order, and which visit each is."""
        lines = self.line[self.visits[:-1]]
        order = np.argsort(lines, kind="stable")
        return lines[order], order

    @cached_property
    def shown_from_s(self) -> NDArray[np.float64]:
        """As `from_s`, but with no time for the pieces whose path is not known, or only turns."""
        is_shown = np.abs(self.end - self.start).sum(axis=1) > 0
        return np.append(0.0, np.cumsum((self.until_s - self.from_s) * is_shown)[:-1])

    @cached_property
    def boxes(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The lowest and the highest corner around each run of `PIECES_A_BOX` pieces."""
        firsts = np.arange(0, len(self.line), PIECES_A_BOX)
        low, high = (end.reduceat(end(self.start, self.end), firsts) for end in (np.fmin, np.fmax))
        return low, high

    @cached_property
    def likeness(self) -> bytes:
        """The same for a copy of a program and its job file."""
        digest = hashlib.sha256(repr((self.blocks, self.material)).encode())
        chips = self.room.chip if self.room else None
        for column in (self.block, self.start, self.end, self.shares, chips):
            digest.update(b"" if column is None else column.tobytes())
        return digest.digest()
