"""How large a change must be to count."""

import math

from edgeopt.control.settling import NOISE
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.motion import Motion

_CHANGED_CUT = 0.01  # a smaller relative change waits for the next interval
_CHANGED_WEAR_MM = 0.02


def is_at_speed(actual: Motion | Hold | None, steady: Motion | Hold | None) -> bool:
    if not (isinstance(actual, Motion) and isinstance(steady, Motion)):
        return False
    return actual is steady or math.isclose(actual.f_mm_min, steady.f_mm_min, rel_tol=2 * NOISE)


def differs(name: str, old: float | str | None, new: float | str) -> bool:
    if old is None or isinstance(old, str) or isinstance(new, str):
        return old != new
    return abs(new - old) > (_CHANGED_WEAR_MM if name == "wear_mm" else abs(new) * _CHANGED_CUT)


def is_reprogrammed(old: Motion | Hold | None, new: Motion | Hold | None) -> bool:
    if old is new:
        return False
    if not (isinstance(old, Motion) and isinstance(new, Motion)):
        return type(old) is not type(new)
    return old[2:4] != new[2:4] and any(map(differs, "nf", old[2:4], new[2:4]))
