"""A program as a machine will run it: what the tool meets, piece by piece, and when."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeopt.cutting.overrides import is_same_tool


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

    def is_of(self, tool: str) -> bool:
        return not self.tool or self.tool == tool or is_same_tool(self.tool, tool)


class Room(NamedTuple):
    """By piece."""

    chip: NDArray[np.float32]  # the most, over the programmed one
    shares: NDArray[np.float32]  # as those of the track, in the largest stock that fits
    # The material was lately weighed in cuts that may be lighter than they seem.
    may_seem_soft: NDArray[np.bool_]

    def of(self, pieces: slice) -> "Room":
        return Room(self.chip[pieces], self.shares[pieces], self.may_seem_soft[pieces])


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
    room: "Room | None" = None  # what a program's evidence leaves

    @cached_property
    def from_s(self) -> NDArray[np.float64]:
        return np.append(0.0, self.until_s[:-1])

    @cached_property
    def totals_s(self) -> list[float]:
        """For each block."""
        totals_s = np.bincount(self.block, self.until_s - self.from_s, len(self.blocks))
        return totals_s.tolist()  # type: ignore[no-any-return]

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
