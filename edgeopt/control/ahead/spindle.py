"""The one spindle override for all that a tool cuts at one programmed speed."""

import math
from collections import Counter, defaultdict

import numpy as np

from edgeopt.control.ahead.allowance import Allowances, Level
from edgeopt.control.ahead.inference import Inference
from edgeopt.plan.track import Block, Kind, Track

_STEP_PERCENT, _WORTH_MOVING, _UNMENDED_COST = 5, 0.97, 3
_SAMPLED_BLOCKS = 24


def best_spindle_percent(track: Track, tool: str, n_rpm: float, inference: Inference) -> float:
    """The program's, unless the spindle obeys, and a slower one mends a cut or saves time."""
    times_s: dict[Block, float] = defaultdict(float)
    for block, total_s in zip(track.blocks, track.totals_s, strict=True):
        if block.n_rpm == n_rpm and block.is_of(tool) and block.kind != Kind.RAPID:
            times_s[block] += total_s
    if not times_s or any(block.kind > Kind.KEEP for block in times_s):
        return 100.0
    low, high = inference.base.machine.spindle_override_percent
    best, least_s = min(100.0, high), math.inf
    if best - low < _STEP_PERCENT or inference.base.machine.spindle != "controlled":
        return best
    longest = [block for block, _ in Counter(times_s).most_common(_SAMPLED_BLOCKS)]
    heaviest = sorted(times_s, key=lambda b: math.prod(v for n, v in b.cut if n[:3] != "ae_o"))
    blocks = list(dict.fromkeys([*longest, *heaviest[-4:]]))
    for percent in np.arange(best, low - 1e-9, -_STEP_PERCENT).tolist():
        allowed = Allowances(inference, percent).allowed(blocks, Level(inference.base.corrections))
        total_s = sum(
            times_s[block]
            / each.feed_percent
            / (percent / 100 if block.per_rev else 1)
            * (1 if each.is_sound else _UNMENDED_COST)
            for block, each in zip(blocks, allowed, strict=True)
        )
        if total_s < least_s * _WORTH_MOVING:
            best, least_s = percent, total_s
        elif all(each.is_sound for each in allowed):
            break
    return best
