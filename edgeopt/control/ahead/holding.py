"""With only a load to go by: the block that stands for the cut of this moment."""

import math

from edgeopt.cutting.motion import Motion
from edgeopt.cutting.spindle_load import Pace
from edgeopt.plan.track import Block, Kind

_FALLS_S = 0.5  # a load that is not foreseen counts at once, and is forgotten this slowly
_JUMP, _UNSHOWN = 0.15, 0.6  # a meter has yet to show this share of a rise that large
_LOAD_STEP, _LEAST_KW, _NOISE = 1.03, 0.01, 0.9


class HeldLoad:
    def __init__(self) -> None:
        self.block: Block | None = None
        self._held_kw = 0.0

    def let_go(self) -> None:
        self._held_kw = 0.0

    def see(self, tool: str, motion: Motion, load_kw: float, pace: Pace, gap_s: float) -> Block:
        faded_kw = self._held_kw * math.exp(-max(gap_s, 0.0) / _FALLS_S)
        load_kw /= max((pace.now + pace.highest) / 2, 0.3)
        rise_kw, self._held_kw = load_kw - self._held_kw, max(load_kw, faded_kw)
        coming_kw = self._held_kw + _UNSHOWN * rise_kw * (rise_kw > _JUMP * self._held_kw)
        held_kw = self.block.load_kw if self.block else None
        if not (held_kw and _NOISE * held_kw < coming_kw <= held_kw):
            held_kw = _LOAD_STEP ** math.ceil(math.log(max(coming_kw, _LEAST_KW), _LOAD_STEP))
        n_rpm, f_mm_min = (float(f"{value:.3g}") for value in motion.overridden(100, 100))
        self.block = Block(tool, Kind.CUT, n_rpm, f_mm_min, motion.per_rev, load_kw=held_kw)
        return self.block
