"""Divides a track into operations: stretches of one tool under one S word, with one speed each."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgeopt.cutting.batch import Mask, Numbers, Rows
from edgeopt.plan.segments import starts_of
from edgeopt.plan.track import Kind, Operation, Pieces, Room, Track

# After a tool change, the spindle starts and the tool comes from afar, which no move tells of.
_APPROACH_S = 1.0


def operations_of(
    track: Track, stretch: Rows, words: Rows, speeds: Mapping[int, Any] = {}
) -> list[Operation]:
    """`stretch` and `words` number each piece's. Rapids belong to the operation that follows."""
    is_feed = np.array([block.kind != Kind.RAPID for block in track.blocks])[track.block]
    if not len(feeds := np.flatnonzero(is_feed)):
        return []
    operations, first, begins = list[Operation](), 0, starts_of(stretch)
    for rows in np.split(feeds, starts_of(stretch[feeds])[1:]):
        block, word = track.blocks[track.block[rows[0]]], int(words[rows[0]])
        line = int(track.line[max(begins[begins.searchsorted(rows[0], "right") - 1], first)])
        pieces, first = slice(first, int(rows[-1]) + 1), int(rows[-1]) + 1
        worst = _worst(track, rows)
        operations.append(Operation(block, line, pieces, *worst, word, speeds.get(word)))
    return operations


def clear_times_s(
    took_s: Numbers, is_clear: Mask, stretch: Rows, operations: Sequence[Operation]
) -> Numbers:
    """From each piece's end until the tool next touches the part. NaN where it does now."""
    until_s = np.cumsum(took_s)
    touches_s = np.where(is_clear, np.inf, until_s - took_s)
    clear_s: Numbers = np.minimum.accumulate(touches_s[::-1])[::-1] - until_s
    tool = None
    for operation in operations:
        if operation.block.tool != tool:
            own = stretch[operation.pieces].searchsorted(stretch[operation.pieces.stop - 1])
            clear_s[operation.pieces][: own + 1] += _APPROACH_S
        tool = operation.block.tool
    clear_s[~is_clear] = np.nan
    return clear_s


def _worst(track: Track, rows: Rows) -> tuple[Pieces, Numbers]:
    """For each block, a piece that is as bad as any of these, and the time that they take."""
    rows = rows[np.argsort(track.block[rows], kind="stable")]
    (block, shares, room), firsts = track.pieces(rows), starts_of(track.block[rows].astype(np.intp))
    if shares is not None:
        shares = np.maximum.reduceat(shares, firsts)
    if room:
        least = np.lexsort((room.chip, block))[firsts]
        highest = (np.maximum.reduceat(each, firsts) for each in (room.shares, room.may_seem_soft))
        room = Room(room.chip[least], room.reason[least], *highest)
    took_s = np.add.reduceat(track.until_s[rows] - track.from_s[rows], firsts)
    return Pieces(block[firsts], shares, room), took_s
