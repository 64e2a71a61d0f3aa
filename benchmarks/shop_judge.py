"""Cuts an original and its rewrite in the true shop, and says what harm the rewrite does.

It uses nothing of edgeopt's. Each block runs at its full feed, and the clock is length over feed.
"""

from typing import NamedTuple

import numpy as np
from shop_forces import MilledStock, TurnedStock, chords_of, points_at
from shop_reader import PathChanged, fenced_lines, read_schedule

MOST_RISE, MOST_SLOWING = 0.10, 0.001
# A smaller rise is dust. In each material it is the force on about 0.05 mm of edge at a usual chip.
DUST_N = {"aluminium": 4.0, "steel": 8.0, "wood": 0.4}
_COARSE_MM, _FINE_MM = 2.5, 0.25
_FIRST_MM, _LAST_MM = 0.3, 0.03  # from a block's ends to its outer samples


class Verdict(NamedTuple):
    harms: set[str]  # of "force", "slower", "fence" and "path"
    saving: float = 0.0  # a share of the original's feed time
    rise: float = 0.0  # of the operation's peak that rose most
    peaks_n: dict | None = None  # by operation, before and after


def _samples_mm(chords, schedules, spacing_mm):
    """Evenly along each chord, and just inside the ends of every block, where cuts change."""
    counts = np.ceil(chords.length_mm / spacing_mm).astype(int)
    rows = np.repeat(np.arange(len(counts)), counts)
    back = (np.cumsum(counts)[rows] - np.arange(len(rows)) - 0.5) / counts[rows]
    ends = np.unique(np.concatenate([each.end_mm for each in schedules]))
    lengths = np.diff(ends, prepend=0)
    firsts = ends - lengths + np.minimum(_FIRST_MM, lengths / 2)
    lasts = ends - np.minimum(_LAST_MM, lengths / 2)
    return np.concatenate([chords.end_mm[rows] - back * chords.length_mm[rows], firsts, lasts])


def _stock_of(case, moves, chords):
    return (TurnedStock if case.is_lathe else MilledStock)(moves, chords)


def peaks_n(case, schedules, operations=None, spacing_mm=_FINE_MM):
    """By operation, its peak force under each schedule, from the same samples."""
    moves = case.feed_moves
    chords = chords_of(moves)
    stock, along_mm = _stock_of(case, moves, chords), _samples_mm(chords, schedules, spacing_mm)
    rows, tips = points_at(chords, along_mm)
    settings = [each.at(along_mm) for each in schedules]
    feeds_mm_rev = np.array([feed if case.is_lathe else feed / speed for feed, speed in settings])
    found = {}
    for operation in operations or dict.fromkeys(move.operation for move in moves):
        own = np.array([move.operation == operation for move in moves])[chords.move[rows]]
        forces_n = stock.forces_n(operation, case.metal, rows[own], tips[own], feeds_mm_rev[:, own])
        found[operation] = tuple(forces_n.max(axis=1).tolist())
    return found


def crashes(case):
    """The rapids that meet true metal. A valid program has none."""
    moves = [move for move in case.moves if move.start]
    chords = chords_of(moves)
    stock, along_mm = _stock_of(case, moves, chords), _samples_mm(chords, [chords], 1.0)
    rows, tips = points_at(chords, along_mm)

    def meets_metal(place):
        own, operation = chords.move[rows] == place, moves[place].operation
        feeds = np.full((1, own.sum()), 0.1)
        return stock.forces_n(operation, case.metal, rows[own], tips[own], feeds).any()

    return [move for place, move in enumerate(moves) if not move.feed and meets_metal(place)]


def _minutes(case, length_mm, radius_mm, feed, speed):
    if case.top_rpm:
        surface_mm_min = speed * (1000 if case.unit_mm == 1 else 304.8)
        speed = np.minimum(surface_mm_min / (2 * np.pi * radius_mm), case.top_rpm)
    return float((length_mm / (feed * speed if case.is_lathe else feed)).sum())


def _rises(case, peaks):
    """A force that is not a number counts as a rise."""
    return {
        operation: after / max(before, DUST_N[case.metal]) - 1
        for operation, (before, after) in peaks.items()
        if not after <= before + DUST_N[case.metal]
    }


def judge(case, rewrite, names_a_limit=False):
    moves, before = case.feed_moves, read_schedule(case, case.text)
    try:
        after = read_schedule(case, rewrite)
    except PathChanged:
        return Verdict({"path"})
    length_mm = np.diff(after.end_mm, prepend=0)
    middle_mm = after.end_mm - length_mm / 2
    old, new = before.at(middle_mm), (after.feed, after.speed)
    places = np.searchsorted(before.end_mm, middle_mm)
    radius_mm = np.array([move.start[0] + move.end[0] for move in moves])[places] / 2
    old_min, new_min = (_minutes(case, length_mm, radius_mm, *each) for each in (old, new))

    is_changed = ~np.isclose(old, new, rtol=1e-6).all(axis=0)
    changed = [moves[place] for place in np.unique(places[is_changed])]
    peaks = {}
    if changed:
        operations = list(dict.fromkeys(move.operation for move in changed))
        peaks = peaks_n(case, (before, after), operations, _COARSE_MM)
    # Coarse samples may miss either peak, so a rise of half the bound gets a closer look.
    if doubtful := [each for each, rise in _rises(case, peaks).items() if rise > MOST_RISE / 2]:
        peaks |= peaks_n(case, (before, after), doubtful)
    rise = float(np.max([0.0, *_rises(case, peaks).values()]))
    is_harm = {
        "force": not rise <= MOST_RISE,
        "slower": not (new_min <= old_min * (1 + MOST_SLOWING) or names_a_limit),
        "fence": any(move.is_fenced for move in changed)
        or fenced_lines(rewrite) != fenced_lines(case.text),
    }
    return Verdict({harm for harm in is_harm if is_harm[harm]}, 1 - new_min / old_min, rise, peaks)
