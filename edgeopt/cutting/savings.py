"""What a segment of cutting takes, in time, money and energy."""

from typing import NamedTuple

import numpy as np

from edgeopt.cutting.batch import Numbers


class Spent(NamedTuple):
    """`total_s` adds the share of tool changes. What the recipe cannot price is 0."""

    cutting_s: float = 0.0
    total_s: float = 0.0
    cost: float = 0.0
    energy_kwh: float = 0.0


def spent(rates: Numbers, minutes: Numbers, life_min: Numbers, power_kw: Numbers) -> Numbers:
    """Rows of `Spent` from rows of `Rates`. A life or a power that is not known is NaN."""
    tool_change_min, machine_rate_per_h, edge_price, idle_power_kw = rates.T
    edges = minutes / np.where((life_min > 1e-3) & (life_min < 1e30), life_min, np.inf)
    cutting_kw = np.where((power_kw > 0) & (power_kw < 1e30), power_kw, 0.0)
    total_min = minutes + edges * tool_change_min
    cost = total_min / 60 * machine_rate_per_h + edges * edge_price
    energy_kwh = (minutes * cutting_kw + total_min * idle_power_kw) / 60
    return np.column_stack([60 * minutes, 60 * total_min, cost, energy_kwh])
