"""Writes a program again with new F and S words, and the points of split moves."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeopt.gcode.moves import Mark, Motion
from edgeopt.gcode.reading import FIXED, Program
from edgeopt.gcode.reading.trace import Flags, Floats
from edgeopt.gcode.writing.check import check_rewrite
from edgeopt.gcode.writing.held import write_held
from edgeopt.gcode.writing.plan import (
    EDIT,
    Edits,
    Pieces,
    has,
    pieces_of,
    speed_words,
    unchanged,
)
from edgeopt.gcode.writing.stamp import header_lines, stamp_comments
from edgeopt.gcode.writing.style import Feed
from edgeopt.gcode.writing.text import Text

__all__ = ["EDIT", "Edits", "Written", "rewrite", "rewrite_by_line", "unchanged"]


class Written(NamedTuple):
    """Each old line is still there. `added_before` has, for each new one, the old that follows."""

    data: bytes
    added_before: list[int]


def rewrite(program: Program, edits: Edits, speeds: Floats, stamp: Sequence[str] = ()) -> bytes:
    return rewrite_by_line(program, edits, speeds, stamp).data


def rewrite_by_line(
    program: Program, edits: Edits, speeds: Floats, stamp: Sequence[str] = ()
) -> Written:
    """`speeds` has each move's new n_rpm, or under G96 a ratio to the programmed. NaN keeps it.

    Each line of `stamp` becomes a comment near the top, unless the program has a stamp.
    """
    speed = speed_words(program, np.asarray(speeds, float))
    pieces = pieces_of(program, edits, speed)
    written = _written(program, pieces, speed, stamp)
    check_rewrite(program, written.data, pieces, speed)
    return written


def _written(program: Program, pieces: Pieces, speed: Floats, stamp: Sequence[str]) -> Written:
    text, words = Text(program), program.words
    if stamp and not program.is_stamped:
        text.add_comments(header_lines(program.source) + 1, stamp_comments(program.source, stamp))
    is_held = np.isin(words["speed_line"], [*program.held.speeds])
    is_new = (speed != words["speed"]) & ~np.isnan(speed) & ~is_held
    lines, firsts = np.unique(words["speed_line"][is_new], return_index=True)
    numbers = dict(zip(lines.tolist(), speed[is_new][firsts].tolist(), strict=True))
    numbers |= {at: numbers[it] for at, it in program.restated_speeds.items() if it in numbers}
    for line, number in numbers.items():
        text.set_speed(line, number)
    _write_splits(text, program, pieces)
    _write_feeds(text, program, pieces)
    _write_held(text, program, pieces, np.where(is_held, speed, np.nan))
    return Written(text.result(), text.added_before)


def _write_held(text: Text, program: Program, pieces: Pieces, speed: Floats) -> None:
    words, lengths_mm, held = program.words, program.moves["length_mm"], program.held
    if held.speeds:
        at = np.flatnonzero(speed > 0)
        ratios = speed[at] / words["speed"][at]
        write_held(text, b"S", held.speeds, words["speed_line"][at], ratios, lengths_mm[at])
    if held.feeds:
        is_held = (words["feed_line"] > 0)[pieces.move]
        at = pieces.move[is_held]
        ratios = np.nan_to_num(pieces.feed[is_held] / words["feed"][at], nan=1.0)
        lines = words["feed_line"][at]
        restarts = set(lines[words["is_restart"][at] & ~has(program, FIXED)[at]].tolist())
        write_held(text, b"F", held.feeds, lines, ratios, lengths_mm[at], restarts)


def _write_feeds(text: Text, program: Program, pieces: Pieces) -> None:
    """An F goes wherever the one in force would be wrong, also after a restart."""
    is_feed = (program.moves["motion"] != Motion.RAPID)[pieces.move]
    at, until, feed = (column[is_feed] for column in pieces)
    if not len(at):
        return
    lines, old = program.moves["line"][at], program.words["feed"][at]
    is_held = program.words["feed_line"][at] > 0
    feed = np.where(is_held, old, feed)  # no number is written on their lines
    serial = program.words["feed_serial"][at]
    # After an F word of the original, or a checkpoint, the programmed feed is in force.
    is_fresh = np.append(True, serial[1:] != serial[:-1])
    in_force = np.where(is_fresh, old, np.roll(feed, 1))
    follows_piece = np.append(False, until[:-1] < 1)
    is_wrong = ((feed != in_force) & ~np.isnan(feed) | follows_piece) & (until == 1)
    is_fixed = has(program, FIXED | Mark.FEED_BEFORE)[at] | is_held

    is_bare, is_changed = program.words["is_feed_bare"][at], (feed != old) & ~np.isnan(feed)

    def by(keys: NDArray[np.int32], rows: Flags, numbers: Floats) -> dict[int, Feed]:
        feeds = zip(numbers[rows].tolist(), is_bare[rows].tolist(), strict=True)
        return dict(zip(keys[rows].tolist(), feeds, strict=True))

    left = by(serial, np.append(is_fresh[1:], True) & is_changed, old)
    restored = {line: left[number] for line, number in program.checkpoints if number in left}
    for line, word in (restored | by(lines, is_wrong & is_fixed, feed)).items():
        text.add_feed_line(line, word)
    is_restart = np.zeros(len(at), bool)
    if is_changed.any():
        # Where the first move cannot take an F, the first that can does.
        entries = (program.words["is_restart"][at] & ~follows_piece).cumsum()
        is_restart[~is_fixed] = np.diff(entries[~is_fixed], prepend=0) > 0
        is_restart &= (until == 1) & ~is_wrong
    text.set_feeds(by(lines, is_wrong & ~is_fixed, feed), by(lines, is_restart, feed))


def _write_splits(text: Text, program: Program, pieces: Pieces) -> None:
    inner: dict[int, list[tuple[float, float]]] = defaultdict(list)
    for move, until, feed in zip(
        *(column[pieces.until < 1].tolist() for column in pieces), strict=True
    ):
        inner[move].append((until, feed))
    once = dict(zip(program.moves["line"][list(inner)].tolist(), inner, strict=True))
    inner = {move: inner[move] for move in once.values()}  # a line may run again
    moves, words = program.moves[list(inner)], program.words[list(inner)]
    steps = (moves["end"] - moves["start"]) / words["unit_mm"][:, None]
    steps[words["is_diameter"], 0] *= 2
    decimals = np.where(words["unit_mm"] > 1, 4, 3)
    columns = (moves["line"], steps, words["is_incremental"], decimals, words["is_feed_bare"])
    for shares, line, *rest in zip(inner.values(), *(c.tolist() for c in columns), strict=True):
        text.split(line, shares, *rest)
