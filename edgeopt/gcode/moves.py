"""A program as columns, with a row for each move in the order in which it runs."""

from enum import IntEnum, IntFlag
from typing import Any, NamedTuple

import numpy as np


class Motion(IntEnum):
    RAPID = 0
    LINE = 1
    ARC = 2
    DRILL = 3  # a feed move of a drilling cycle


class Mark(IntFlag):
    UNKNOWN = 1  # its position, tool or feed cannot be known: it cuts no stock and is not changed
    SYNCHRONIZED = 2  # tapping, threading or probing
    KEEP_FEED = 4  # its F cannot be rewritten, as under G93
    KEEP_WHOLE = 8  # it cannot be split, as in a cycle or under cutter compensation
    PER_REV = 16  # G95
    SURFACE_SPEED = 32  # G96
    STOPS = 64  # the machine comes to rest before it
    FENCED = 128  # between the comments EDGEOPT OFF and EDGEOPT ON
    POSITIONING = 256  # an UNKNOWN feed move that stands for a rapid: it keeps F, and S may change
    SIMULTANEOUS = 512  # the tool is not along z, or the part turns: only F and S together change
    TOOL_CHANGE = 2048  # the first move after one
    FEED_BEFORE = 4096  # its line takes no F word, so a new one needs a line of its own


# Millimetres, in work coordinates, of the tool's tip. On a lathe, x is a radius. NaN is not known.
MOVE = np.dtype(
    [
        ("line", np.int32),  # of the file, from 1. A cycle or a subprogram repeats its lines
        ("motion", np.uint8),
        ("marks", np.uint16),
        ("normal", np.uint8),  # the axis that an arc turns about: 0, 1 or 2
        ("frame", np.uint8),  # the set-up, in order of first cut. The stated stock lies in 0
        ("tool", np.int32),  # a place in `Program.tools`, or -1
        ("start", float, 3),
        ("end", float, 3),
        ("centre", float, 3),
        ("sweep_rad", float),  # positive by the right-hand rule about `normal`
        ("side", np.int8),  # cutter compensation: 1 with the tool left of the path, -1 right
        ("length_mm", float),
        ("n_rpm", float),  # 0 with the spindle off. Under G96, at the move's middle
        ("f_mm_min", float),
        ("wait_s", float),  # a dwell before it
    ]
)
Moves = np.ndarray[Any, np.dtype[np.void]]


UNPLACED = "simultaneous"  # the orientation of the moves that are so marked


class SetUp(NamedTuple):
    """Coordinates that keep their place on one part. A move's `frame` is a place among these."""

    offset: str  # as a job file names it: "G54", or "G54.1 P3"
    loading: int = 0  # rises at each event that may have moved the parts or their zeros
    orientation: str = ""  # of an indexed axis or a tilted plane


class Notice(NamedTuple):
    """One of a result's `warnings`."""

    line: int
    kind: str
    detail: str


class ToolNote(NamedTuple):
    """A tool as the program calls it. `sizes` has keys of [tools.NAME], read from `line`."""

    number: str
    sizes: dict[str, float | str]
    line: int | None
    named_as: str = ""  # such as "spot drill". A "reamer" and its like get no type and no size

    @property
    def is_unmodelled(self) -> bool:
        """Whether the program names it as a thing that must not pass for a mill or a drill."""
        return bool(self.named_as) and "type" not in self.sizes
