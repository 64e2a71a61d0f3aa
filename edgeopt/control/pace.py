"""How long the same path would have taken at another feed, where the axes fell short of theirs."""

from collections.abc import Iterable
from typing import NamedTuple

from edgeopt.control.reading import Reading
from edgeopt.control.settling import NOISE
from edgeopt.cutting.motion import Motion, Setting
from edgeopt.cutting.overrides import SAME_PERCENT


class Dip(NamedTuple):
    """A feed below the steady one. Unless it `is_advised`, the axes were not up to speed."""

    f_mm_min: float
    is_advised: bool


def dip_of(reading: Reading, steady: Motion | None, advised: Setting | None) -> Dip | None:
    """Without the programmed feed, a dip cannot be told from a slower block."""
    actual, readback = reading.motion, reading.readback
    if not (steady and readback.tells_feed and isinstance(actual, Motion)):
        return None
    if actual.f_mm_min >= steady.f_mm_min * (1 - NOISE):
        return None
    off_percent = abs(actual.override_percents()[1] - ((advised and advised[3]) or 0))
    return Dip(actual.f_mm_min, not readback.feed and off_percent <= SAME_PERCENT)


def minutes_at(
    other_f_mm_min: float, f_mm_min: float, minutes: float, dips: Iterable[tuple[float, Dip]]
) -> float:
    """A higher feed does not speed up axes that are still accelerating, or already braking."""
    steady = f_mm_min / other_f_mm_min
    total = minutes * steady
    for dip_minutes, (actual, is_advised) in dips:
        share = actual / other_f_mm_min
        total += dip_minutes * ((share if is_advised else max(share, 1)) - steady)
    return total
