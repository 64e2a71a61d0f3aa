"""The program's evidence, as a live machine needs it: the same ceilings as a rewrite's."""

from typing import Any

import numpy as np

from edgeopt.cutting.batch import Mask, Numbers, Rows
from edgeopt.plan.engagements import Engagements, Kind
from edgeopt.plan.proof import Ceilings
from edgeopt.plan.setup import Mounted, Setup
from edgeopt.plan.tool_cuts import sized_cuts
from edgeopt.plan.track import Room

_ESTIMATED_OVER_S = 20.0  # about as long as a measurement of the material counts
_SURE_SHARE = 0.9  # of what is removed in that time, in the smallest stock


@np.errstate(all="ignore")
def room_of(
    found: Engagements, setup: Setup, ceilings: Ceilings, shares: Any, time_s: Numbers
) -> Room:
    """By segment. `shares` are each one's peak and mean force, over its block's."""
    chip, reason = ceilings.chip.copy(), np.array(ceilings.keys, object)[ceilings.reason]
    chip[found.kind == Kind.RAPID] = np.inf
    heavier = np.ones((len(chip), 2))
    may_rise = (found.kind == Kind.CUT) & (chip > 1)
    for place, mounted in enumerate(setup.tools):
        if mounted and len(rows := np.flatnonzero(may_rise & (found.column("tool") == place))):
            ratios = _loads(found, found.largest.met, rows, mounted)
            heavier[rows] = (ratios / _loads(found, found.engagement, rows, mounted)).clip(1)
    largest = (shares * heavier).astype(np.float32)
    return Room(chip.astype(np.float32), reason, largest, _may_seem_soft(found, time_s))


def has_force_limit(mounted: Mounted) -> bool:
    """The user has then said what the tool and the fixture bear."""
    return mounted.recipe.has_max(("force_n", "peak_force_n"))


def _loads(found: Engagements, engagement: Any, rows: Rows, mounted: Mounted) -> Numbers:
    cuts = sized_cuts(found, met := engagement[rows], rows, mounted)
    forces_n = np.column_stack(cuts.forces(mounted.tool, mounted.material)[1:3])
    return np.asarray(forces_n * (met["mean_ap_mm"] / met["ap_mm"])[:, None])


def _may_seem_soft(found: Engagements, time_s: Numbers) -> Mask:
    """Stock that is smaller than it is stated passes for a soft material."""
    is_cut = found.kind >= Kind.FINISH
    until_s = np.cumsum(time_s * is_cut)
    since = until_s.searchsorted(until_s - _ESTIMATED_OVER_S)

    def lately_mm3(met: Any) -> Numbers:
        removed_mm3 = np.append(0, np.cumsum(met["volume_mm3"] * is_cut, dtype=float))
        return np.asarray(removed_mm3[1:] - removed_mm3[since])

    return lately_mm3(found.smallest) < _SURE_SHARE * lately_mm3(found.engagement)
