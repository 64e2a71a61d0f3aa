"""From the feeds and speeds that are asked for, to the numbers of the F and S words."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeopt.errors import InputError
from edgeopt.gcode.moves import Mark, Motion, Moves
from edgeopt.gcode.reading import FIXED, Program
from edgeopt.gcode.reading.trace import Floats
from edgeopt.gcode.writing.held import on_factor_steps, takes_factor

EDIT = np.dtype(
    [
        ("move", np.int32),  # a row of `Program.moves`
        ("until", float),  # the share of the move at which the piece ends; 1 for the last
        ("f_mm_min", float),  # NaN keeps the F word
    ]
)
Edits = np.ndarray[Any, np.dtype[np.void]]
MIN_PIECE_MM = 0.05  # a shorter piece joins its neighbour, at the lower of their feeds
_ROUNDING = 1e-9


class Pieces(NamedTuple):
    """A row for each move of the program as it will be. `feed` is the number of its F word."""

    move: NDArray[np.intp]
    until: Floats
    feed: Floats


def unchanged(program: Program) -> Edits:
    edits = np.zeros(len(program.moves), EDIT)
    edits["move"], edits["until"], edits["f_mm_min"] = np.arange(len(edits)), 1, np.nan
    return edits


def has(program: Program, marks: Mark) -> NDArray[np.bool_]:
    return np.asarray(program.moves["marks"] & np.uint16(marks) != 0)


def refuse_first(is_wrong: NDArray[np.bool_], lines: NDArray[Any], cause: str) -> None:
    if is_wrong.any():
        raise InputError(f"line {lines[is_wrong.argmax()]}: {cause}")


def speed_words(program: Program, speeds: Floats) -> Floats:
    """The number of the S word behind each move, rounded down to a whole one."""
    moves, words = program.moves, program.words
    old, lines = words["speed"], words["speed_line"]
    asked = np.where(has(program, Mark.SURFACE_SPEED), speeds * old, speeds)
    is_kept = np.isnan(asked) | (np.abs(asked - old) < 1e-6) | (lines == 0)
    is_scaled = np.isin(lines, [at for at, word in program.held.speeds.items() if not word.literal])
    new = np.where(is_kept, old, np.where(is_scaled, asked, np.floor(asked + _ROUNDING)))
    is_feed = (moves["motion"] != Motion.RAPID) & (lines > 0)
    is_change = is_feed & ~is_kept
    if not is_change.any():
        return old.copy()
    refuse_first(is_change & ~words["is_speed_free"], lines, "this S word cannot be changed")
    refuse_first(is_change & ~((new >= 1) & (new < 1e7)), lines, "no S word gives this speed")
    by_line = np.full(lines.max() + 1, np.nan)
    by_line[lines[is_change]] = new[is_change]
    shared: Floats = np.where(np.isnan(by_line[lines]), old, by_line[lines])
    is_apart = is_feed & (shared != new) & ~np.isnan(old)
    refuse_first(is_apart, lines, "the moves under this S word ask for different speeds")
    # Under G97 some controls obey the program's clamp and some do not, so no new S passes it.
    top, rows = np.full(len(by_line), np.inf), is_change & ~has(program, Mark.SURFACE_SPEED)
    np.minimum.at(top, lines[rows], np.floor(words["top_rpm"][rows]))
    shared = np.minimum(shared, top[lines])
    is_scaled &= shared != old
    shared[is_scaled] = on_factor_steps(shared[is_scaled], old[is_scaled])
    return np.asarray(shared)


def _rpm(program: Program, speed: Floats) -> Floats:
    """Each move's n_rpm under these S words, and within the program's clamp."""
    words, old = program.words, program.words["speed"]
    ratios = np.divide(speed, old, out=np.ones(len(old)), where=old > 0)
    rpm: Floats = np.minimum(words["unclamped_rpm"] * ratios, words["top_rpm"])
    return rpm


def pieces_of(program: Program, edits: Edits, speed: Floats) -> Pieces:
    moves, words = program.moves, program.words
    at, until, asked = edits["move"].astype(np.intp), edits["until"], edits["f_mm_min"]
    is_last = np.append(at[1:] != at[:-1], True)
    rises = is_last[:-1] | (np.diff(until) >= 0)
    if not np.array_equal(at[is_last], np.arange(len(moves))) or not rises.all():
        raise ValueError("edits need a row for each move, or for each of its pieces, in order")
    rpm = _rpm(program, speed)
    rate = (words["feed_unit_mm"] * np.where(has(program, Mark.PER_REV), rpm, 1))[at]
    old, lines = words["feed"][at], moves["line"][at]
    is_feed = (moves["motion"] != Motion.RAPID)[at]
    with np.errstate(divide="ignore", invalid="ignore"):
        exact = asked / rate
    is_fixed = has(program, FIXED)[at]
    is_slower = is_fixed & is_feed & (asked < moves["f_mm_min"][at] * (1 - 1e-6))
    refuse_first(is_slower, lines, "this feed cannot be changed, and is above what was asked")
    is_kept = np.isnan(asked) | is_fixed | ~is_feed | (np.abs(exact - old) <= old * _ROUNDING)
    scale = (10.0 ** np.arange(5))[words["feed_decimals"][at]]
    feed = np.where(is_kept, old, np.floor(exact * scale + _ROUNDING) / scale)
    # Rounding alone must not make a programmed F333.33 slower.
    feed = np.where((feed < old) & (exact >= old), old, feed)
    refuse_first(~is_kept & ~((feed > 0) & (feed < 1e7)), lines, "no F word gives this feed")

    until = np.where(is_last, 1.0, until)
    is_whole = has(program, Mark.KEEP_WHOLE) | _differs_between_runs(moves, Pieces(at, until, feed))
    is_bound = is_whole[at] & is_feed & ~is_fixed
    if len(rows := np.flatnonzero(is_bound & (words["feed_line"][at] > 0))):
        is_bound[rows] = False
        feed[rows] = _held_feeds(program, words["feed_line"][at[rows]], feed[rows], old[rows])
    lowest = np.full(lines.max() + 1, np.inf)
    joints = words["joint_line"][at[is_bound]]
    np.minimum.at(lowest, joints, feed[is_bound])
    feed[is_bound] = lowest[joints]
    length_mm = np.where(is_whole, 0, moves["length_mm"])[at]
    begin = np.where(np.append(True, is_last[:-1]), 0, np.roll(until, 1))
    is_long = np.minimum(until - begin, 1 - until) * length_mm >= MIN_PIECE_MM
    pieces = _joined(Pieces(at, until, feed), is_last | is_long)
    is_step = np.append(pieces.feed[1:] != pieces.feed[:-1], True)
    return _joined(pieces, (pieces.until == 1) | is_step)


def _differs_between_runs(moves: Moves, pieces: Pieces) -> NDArray[np.bool_]:
    """By move. A line that runs again can be split only if each run has the same pieces."""
    lines, (at, until, feed) = moves["line"], pieces
    if (np.diff(lines) > 0).all():
        return np.zeros(len(lines), bool)
    table = np.column_stack([lines[at], until, np.nan_to_num(feed)])
    kinds, counts = np.unique(table, axis=0, return_counts=True)
    own = kinds[:, 0].astype(np.intp)
    return np.isin(lines, own[counts != np.bincount(lines)[own]])


def _held_feeds(program: Program, lines: NDArray[Any], feed: Floats, old: Floats) -> Floats:
    """The moves of one word may have different feeds, but they share a factor."""
    lowest = np.full(lines.max() + 1, np.inf)
    np.minimum.at(lowest, lines, feed / old)
    feed = old * lowest[lines]
    return np.where(takes_factor(program.held.feeds, lines), on_factor_steps(feed, old), feed)


def _joined(pieces: Pieces, is_end: NDArray[np.bool_]) -> Pieces:
    firsts = np.flatnonzero(np.append(True, is_end[:-1]))
    feed = np.minimum.reduceat(pieces.feed, firsts)
    return Pieces(pieces.move[is_end], pieces.until[is_end], feed)
