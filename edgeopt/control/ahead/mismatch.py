"""Notices that a machine is not running the track that we follow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from edgeopt.control.reading import Readback
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.overrides import is_same_tool
from edgeopt.plan.track import Block, Kind

_FEED_SLACK, _SPEED_SLACK = 0.025, 0.07
_READINGS = 2
# How long each must last. A spindle takes its time to reach a new speed.
_PATIENCE_S = {"line": 0.0, "tool": 0.5, "feed": 0.3, "speed": 3.0, "heavy": 0.2, "light": 1.0}


class Mismatch(NamedTuple):
    kind: str
    words: str


def mismatch_of(
    blocks: Sequence[Block], tool: str | None, motion: Motion, readback: Readback
) -> Mismatch | None:
    """`blocks` are all that the tool may be in. A feed may be low at a corner, but never high."""
    tools = {block.tool for block in blocks}
    if tool and "" not in tools and not any(is_same_tool(tool, each) for each in tools):
        return Mismatch("tool", f'tool "{tool}" cuts where it should be "{blocks[-1].tool}"')
    if any(block.kind == Kind.UNKNOWN for block in blocks):
        return None
    if any(block.kind == Kind.RAPID for block in blocks) and not _is_at_its_feed(motion, readback):
        return None
    if not (blocks := [block for block in blocks if block.kind != Kind.RAPID]):
        return Mismatch("feed", "the machine feeds where it should make a rapid move")
    if any(block.is_surface_speed for block in blocks):
        feeds = [b.f_mm_min / b.n_rpm * motion.programmed_n_rpm for b in blocks if b.n_rpm]
    else:
        feeds, n_rpm = [block.f_mm_min for block in blocks], motion.programmed_n_rpm
        if all(b.n_rpm and abs(n_rpm / b.n_rpm - 1) > _SPEED_SLACK for b in blocks):
            return Mismatch(
                "speed", f"n_rpm is {n_rpm:.5g} where it should be {blocks[0].n_rpm:.5g}"
            )
    f_mm_min = motion.overridden(100, 100)[1]
    lowest = -_FEED_SLACK if readback.tells_feed else -math.inf
    if feeds and all(feed and not lowest <= f_mm_min / feed - 1 <= _FEED_SLACK for feed in feeds):
        return Mismatch("feed", f"f_mm_min is {f_mm_min:.5g} where it should be {feeds[0]:.5g}")
    return None


def _is_at_its_feed(motion: Motion, readback: Readback) -> bool:
    """Most controllers report a rapid as a cut, and make it while the spindle still runs up."""
    share = motion.override_percents()[1] / 100 / (readback.feed or 1.0)
    return readback.tells_feed and abs(share - 1) <= _FEED_SLACK


class MismatchWatch:
    """One reading may be torn between two blocks, so a mismatch must last to be believed."""

    def __init__(self) -> None:
        self.suspected: Mismatch | None = None
        self._since_s, self._readings = math.inf, 0

    def see(self, mismatch: Mismatch | None, now_s: float) -> Mismatch | None:
        """Returns one that is now certain."""
        if not (mismatch and self.suspected and mismatch.kind == self.suspected.kind):
            self._since_s, self._readings = now_s, 0
        self.suspected, self._readings = mismatch, self._readings + 1
        if mismatch is None or self._readings < _READINGS:
            return None
        return mismatch if now_s - self._since_s >= _PATIENCE_S[mismatch.kind] else None
