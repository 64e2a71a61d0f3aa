"""The guard's rule for points that a machine passes without being advised to run them.

Two overrides do not land at once, and a controller falls back when advice ends. Such a point may
break a limit only as far as the program itself does, or the point that the machine is leaving.
"""

import numpy as np

from edgeopt.cutting.batch import Cuts, Mask, Numbers
from edgeopt.cutting.guard import CHIP_SLACK


def excess_keys(cuts: Cuts) -> list[str]:
    names = [*(f"limits.{name}" for name in cuts.columns.limited), "n_rpm", "f_mm_min"]
    sides = (f"{name}.{side}" for side in ("min", "max") for name in names)
    return [*sides, "spindle_curve", "avoid_rpm"]


def excess(cuts: Cuts, settings: Numbers, forecasts: Numbers) -> Numbers:
    """How far each point lies past each limit, or 0. NaN lies infinitely far."""
    machine = cuts["n_rpm"][:, None], cuts["f_mm_min"][:, None]
    lows, highs = np.concatenate([cuts["limits"], *machine], axis=1).transpose(2, 0, 1)
    lower, upper = (
        np.hstack([side, settings[:, :2]]) for side in cuts.limited(settings, forecasts)
    )
    limits = np.hstack([lows, highs])
    past = np.hstack([lows - lower, upper - highs])
    is_kept = np.isinf(limits) | (past <= np.abs(limits) * CHIP_SLACK)
    past = np.where(is_kept, 0.0, np.where(past > 0, past, np.inf))
    band_lows, band_highs = cuts["bands"].T
    chatters = ((band_lows <= settings[:, 0]) & (settings[:, 0] <= band_highs)).any(axis=0)
    share = cuts.curve_share(settings, forecasts)
    stalls = np.where(share <= 1, 0.0, np.where(share > 1, share - 1, np.inf))
    return np.column_stack([past, stalls, chatters])


def worse_than(points: Numbers, others: Numbers) -> Mask:
    """The limits that a point breaks by more than the other does."""
    return points > np.where(others < np.inf, others, 0.0) * (1 + 1e-6)
