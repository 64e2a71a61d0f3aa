"""The settings worth searching: every bound that needs no model, on a lattice of ticks.

Each quantity is proportional to n, f or f/n, so all these bounds reduce to three ranges.
A tick is one step of an override or, when nothing is programmed, a decimal place.
"""

from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.batch import BASES, Cuts, Mask, Numbers, Rows, on_bases
from edgeopt.cutting.quantities import CHIP
from edgeopt.cutting.shop import MAX_BANDS

FIXED, SPEED, FEED, FEED_PER_REV = range(len(BASES))
ONE_SPEED = "the operation's one speed"

_EDGE_SLACK = 1e-11  # keeps a tick that lies on a bound; well inside the guard's allowance
_CHIP_SLACK = 1e-6  # more than the kernel draws f/n in, and less than the guard allows


class Box(NamedTuple):
    """For each cut, the lowest and highest 1, n, f and f/n."""

    lows: Numbers
    highs: Numbers

    def take(self, rows: Rows) -> "Box":
        return Box(self.lows[rows], self.highs[rows])

    def within(self, other: "Box") -> "Box":
        return Box(np.fmax(self.lows, other.lows), np.fmin(self.highs, other.highs))

    def narrowed(self, basis: Any, lows: Numbers, highs: Numbers) -> "Box":
        is_it = np.arange(len(BASES)) == np.reshape(basis, (-1, 1))
        ends = (np.where(is_it, end[:, None], np.nan) for end in (lows, highs))
        return self.within(Box(*ends))


class Bounds(NamedTuple):
    """For each cut and key, a range of one basis. A key has `{}` for min or max.

    The machine's two come first, and the model's last. One that a cut lacks is NaN.
    """

    keys: list[str]
    bases: Rows
    lows: Numbers
    highs: Numbers

    def take(self, rows: Rows) -> "Bounds":
        return Bounds(self.keys, self.bases[rows], self.lows[rows], self.highs[rows])

    def box(self, counts: Mask | bool = True) -> Box:
        is_on = (self.bases == np.arange(len(BASES))[:, None, None]) & counts
        lows = np.fmax.reduce(np.where(is_on, self.lows, 0.0), axis=2, initial=0.0)
        highs = np.fmin.reduce(np.where(is_on, self.highs, np.inf), axis=2, initial=np.inf)
        return Box(lows.T, highs.T)


class Space(NamedTuple):
    """In ticks: n is speed * n_tick, and f is feed * f_tick, times speed if `per_rev`.

    `coupled` bounds feed / speed, or feed * speed on a per-revolution lattice. A band is the last
    allowed speed below a chatter band and the first above it.
    """

    exists: Mask
    n_tick: Numbers
    f_tick: Numbers
    percent_tick: Numbers
    per_rev: Mask
    speed_low: Numbers
    speed_high: Numbers
    feed_low: Numbers
    feed_high: Numbers
    coupled_low: Numbers
    coupled_high: Numbers
    band_count: Rows
    bands: Numbers

    def take(self, rows: Rows) -> "Space":
        return Space._make(column[rows] for column in self)

    def settings(self, speed: Numbers, feed: Numbers) -> Numbers:
        f_mm_min = feed * self.f_tick * np.where(self.per_rev, speed, 1.0)
        percents = speed * self.percent_tick, feed * self.percent_tick
        return tidied(np.column_stack([speed * self.n_tick, f_mm_min, *percents]))

    def feeds_at(self, speed: Numbers) -> tuple[Numbers, Numbers]:
        """The lowest and the highest feed that go with this speed."""
        coupling = np.where(self.per_rev, 1 / speed, speed)
        low, high = _whole(self.coupled_low * coupling, self.coupled_high * coupling)
        return np.maximum(low, self.feed_low), np.minimum(high, self.feed_high)

    def ticks(self, points: Numbers) -> Numbers:
        speed = points[:, 0] / self.n_tick
        feed = points[:, 1] / self.f_tick / np.where(self.per_rev, speed, 1.0)
        return np.column_stack([speed, feed])


def bounds_of(cuts: Cuts) -> Bounds:
    columns, programmed = cuts.columns, cuts["programmed"].T / 100
    feed_basis = np.where(cuts.per_rev, FEED_PER_REV, FEED)
    ceiling = cuts["ceiling"].T * programmed
    bounds: list[tuple[Any, ...]] = [
        ("n_rpm.{}", SPEED, *cuts["n_rpm"].T),
        ("f_mm_min.{}", FEED, *cuts["f_mm_min"].T),
        ("spindle_override_percent", SPEED, *cuts["spindle_percent"].T * programmed[0]),
        ("feed_override_percent", feed_basis, *cuts["feed_percent"].T * programmed[1]),
        ("measured_load", SPEED, 0.0, ceiling[0]),
        ("measured_load", feed_basis, 0.0, ceiling[1]),
        ("spindle_clamp_rpm", SPEED, 0.0, cuts["clamp_rpm"]),
    ]
    if not np.isnan(ahead := cuts["ahead"].T).all():
        bounds.append((ONE_SPEED, SPEED, *ahead[:2] * programmed[0]))
        bounds.append(("look_ahead", feed_basis, 0.0, ahead[2] * programmed[1]))
    limits = cuts["limits"][:, len(columns.limited_outputs) :]
    for place, name in enumerate(columns.limited_quantities):
        low, high = limits[:, place].T
        if name == CHIP:
            low, high = low * (1 - _CHIP_SLACK), high * (1 + _CHIP_SLACK)
        bounds.append(
            (f"limits.{name}.{{}}", *_solved(cuts, columns.judged.start + place, low, high))
        )
    for place, (name, covered) in enumerate(columns.model.ranges.items(), columns.ranged.start):
        if columns.bases[place] != FIXED:
            bounds.append((f"ranges.{name}.{{}}", *_solved(cuts, place, *covered)))
    table = np.empty((3, len(cuts), len(bounds)))
    for place, (_, basis, low, high) in enumerate(bounds):
        table[0, :, place], table[1, :, place], table[2, :, place] = basis, low, high
    return Bounds([key for key, *_ in bounds], table[0].astype(int), table[1], table[2])


def _solved(cuts: Cuts, place: int, low: Any, high: Any) -> tuple[Any, Any, Any]:
    """low <= factor * basis <= high, as a range of the basis."""
    factor, basis = cuts["factors"][:, place], cuts.columns.bases[place]
    is_fixed = (factor == 0) | (basis == FIXED)
    if not is_fixed.any():
        return basis, low / factor, high / factor
    all_or_nothing = np.where((low <= factor) & (factor <= high), np.inf, 0.0)
    lows = np.where(is_fixed, 0.0, low / factor)
    return np.where(is_fixed, FIXED, basis), lows, np.where(is_fixed, all_or_nothing, high / factor)


def step_box(cuts: Cuts) -> Box:
    now, step = on_bases(*cuts["current"].T), cuts["step_percent"][:, None] / 100
    now[:, FIXED] = np.nan
    slack = np.array([0, 0, 0, _CHIP_SLACK])
    return Box(now * (1 - step) * (1 - slack), now * (1 + step) * (1 + slack))


def space_of(cuts: Cuts, box: Box) -> Space:
    """It does not exist where the bounds and the chatter bands leave nothing."""
    exists = ((box.highs > 0) & (box.lows <= box.highs * (1 + _EDGE_SLACK))).all(axis=1)
    (_, n_low, f_low, rev_low), (_, n_high, f_high, rev_high) = box.lows.T, box.highs.T
    n_low, n_high = np.maximum(n_low, f_low / rev_high), np.minimum(n_high, f_high / rev_low)
    f_top, per_rev, is_moving = np.minimum(f_high, rev_high * n_high), cuts.per_rev, cuts.is_moving
    percent_tick = np.where(is_moving, cuts["tick_percent"], np.nan)
    ticks = cuts.overridden(percent_tick[:, None])[:, :2].T
    if not is_moving.all():
        # Six digits at the top of the range: fine enough, and exact in a 32-bit float.
        ticks = np.where(is_moving, ticks, 10.0 ** (np.floor(np.log10([n_high, f_top])) - 5))
    n_tick, f_tick = ticks
    by_rev = rev_low * n_tick, np.minimum(rev_high * n_tick, f_top)
    feed = _whole(*np.where(per_rev, by_rev, (f_low, f_top)) / f_tick)
    coupled = np.where(per_rev, (f_low, f_high), (rev_low * n_tick, rev_high * n_tick)) / f_tick
    low, high, band_count, bands = _avoid(cuts, *_whole(n_low / n_tick, n_high / n_tick), n_tick)
    exists &= (low <= high) & (feed[0] <= feed[1])
    lattice = n_tick, f_tick, percent_tick, per_rev
    return Space(exists, *lattice, low, high, *feed, coupled[0], coupled[1], band_count, bands)


def tidy(value: float) -> float:
    return float(f"{value:.12g}")


def tidied(values: Numbers) -> Numbers:
    """`tidy`, for numbers above 0."""
    scale = 10.0 ** (11 - np.floor(np.log10(values)))
    return np.rint(values * scale) / scale  # type: ignore[no-any-return]


def _whole(low: Numbers, high: Numbers) -> tuple[Numbers, Numbers]:
    return np.maximum(1, np.ceil(low * (1 - _EDGE_SLACK))), np.floor(high * (1 + _EDGE_SLACK))


def _avoid(
    cuts: Cuts, low: Numbers, high: Numbers, n_tick: Numbers
) -> tuple[Numbers, Numbers, Rows, Numbers]:
    """Trims the speed range where a band covers its end, and merges the bands inside it."""
    bands, count = np.zeros((len(cuts), MAX_BANDS, 2)), np.zeros(len(cuts), np.intp)
    if not (most := int(cuts["band_count"].max(initial=0))):
        return low, high, count, bands
    every = np.arange(len(cuts))
    for place in range(most):
        first, last = _whole(*cuts["bands"][:, place].T / n_tick)
        trims, above = first <= low, bands[every, count - 1, 1]
        low = np.where(trims, np.maximum(low, last + 1), low)
        merges = ~trims & (count > 0) & (first <= above)
        bands[every, count - 1, 1] = np.where(merges, np.maximum(above, last + 1), above)
        adds = ~trims & ~merges & (first <= high)
        bands[adds, count[adds]] = np.column_stack([first - 1, last + 1])[adds]
        count += adds
    below, above = bands[every, count - 1].T
    covers_end = (count > 0) & (above > high)
    return low, np.where(covers_end, below, high), count - covers_end, bands
