"""Numbers the set-ups, so that the stated stock lies in frame 0."""

import numpy as np
from numpy.typing import NDArray

from edgeopt.gcode.reading.state import Floats

Flags = NDArray[np.bool_]
Rows = NDArray[np.intp]


def length_changes(tools: Floats, lengths: Floats, is_cut: Flags) -> list[int]:
    """The rows from which a tool goes on to cut with another length than it last cut with."""
    is_first = np.append(True, (np.diff(tools) != 0) | (np.diff(lengths) != 0))
    firsts = np.flatnonzero(is_first)
    last: dict[float, float] = {}
    rows = []
    for row in firsts[np.logical_or.reduceat(is_cut, firsts)].tolist():
        if last.get(tools[row], lengths[row]) != lengths[row]:
            rows.append(row)
        last[tools[row]] = lengths[row]
    return rows


def frame_numbers(frames: Rows, is_feed: Flags, is_cut: Flags, first_lost: float) -> Rows:
    """In order of first cut. The frames from `first_lost` on came after the stock was moved."""
    is_early = frames < first_lost
    order = (frames[is_cut & is_early], frames[is_feed & is_early][-1:], frames[is_cut], frames)
    found, firsts = np.unique(np.concatenate(order), return_index=True)
    numbers: Rows = firsts.argsort().argsort()[found.searchsorted(frames)]
    return numbers
