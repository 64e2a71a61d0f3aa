"""Takes the programmed feed from the file, for a controller that reports only the actual one."""

from collections.abc import Sequence

from edgeopt.control.reading import Readback
from edgeopt.control.settling import NOISE
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.motion import Motion
from edgeopt.plan.track import Block, Kind

_RAPID = Hold("not_cutting", "By its program, the machine is in a rapid move.")
_AT_SPEED = 0.05


def from_file(blocks: Sequence[Block], motion: Motion, readback: Readback) -> Motion | Hold | None:
    """`blocks` are those that the tool may be in. None if they do not tell."""
    feeding = [block for block in blocks if block.kind != Kind.RAPID]
    if not (blocks and readback.feed) or any(block.is_surface_speed for block in feeding):
        return None
    if not feeding:
        return _RAPID
    block = max(feeding, key=lambda each: each.f_mm_min)
    if not (block.n_rpm and block.f_mm_min):
        return None
    spindle = readback.spindle or 1.0
    f_mm_min = block.f_mm_min * readback.feed * (spindle if block.per_rev else 1)
    if len(feeding) < len(blocks) and motion.f_mm_min > f_mm_min * (1 + NOISE):
        return _RAPID
    if abs(motion.n_rpm / spindle / block.n_rpm - 1) > _AT_SPEED:
        return None
    feed = block.f_mm_min / block.n_rpm if block.per_rev else block.f_mm_min
    return Motion(block.n_rpm * spindle, f_mm_min, block.n_rpm, feed, block.per_rev)
