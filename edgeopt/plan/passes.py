"""A path as the programmer meant it: down, along, up, and across to the next pass."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.batch import Mask
from edgeopt.plan.segments import Segments, starts_of, stretches

_STEEP_SINE = 0.7
_LEAST_PASS_MM = 3.0


class Passes(NamedTuple):
    """By segment."""

    is_link: Mask  # across, between a retract and a descent
    is_retract: Mask
    is_approach: Mask  # down to a pass that meets the stock
    is_empty: Mask  # a pass: down, and along with nothing met


def passes_of(
    segments: Segments, is_rapid: Mask, is_blind: Mask, is_lathe: bool
) -> Callable[[Mask], Passes]:
    """The passes, once it is known which segments meet the stock. A blind one may.

    On a lathe, up is away from the axis. What is not known counts as a retract.
    """
    start, end = (abs(ends[:, 0]) if is_lathe else ends[:, 2] for ends in segments[2:4])
    rise_mm = np.nan_to_num(end - start, nan=np.inf)
    is_steep = abs(rise_mm) > np.where(is_rapid, 1e-6, _STEEP_SINE * segments.length_mm)
    way = (np.sign(rise_mm) * is_steep).astype(np.int8)
    is_moving = is_steep | (segments.length_mm > 0)
    way = way[np.maximum.accumulate(np.where(is_moving, np.arange(len(way)), 0))]
    run = stretches(way)
    ways = way[starts_of(run)]
    before, after = np.append(1, ways[:-1]), np.append(ways[1:], 1)
    is_long = np.bincount(run, segments.length_mm * ~is_rapid) > _LEAST_PASS_MM

    def each(flags: Any) -> Mask:
        return np.asarray(flags[run] & ~is_rapid)

    def given(meets: Mask) -> Passes:
        has_met = np.bincount(run, meets | is_blind) > 0
        return Passes(
            each((ways == 0) & (before > 0) & (after < 0)),
            each(ways > 0),
            each((ways < 0) & (has_met | np.append(has_met[1:], False))),
            each((ways == 0) & (before < 0) & ~has_met & is_long),
        )

    return given
