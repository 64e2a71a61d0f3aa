"""The speeds to keep out of, where an operator has heard a tool chatter."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from edgeopt.cutting.quantities import BEYOND_RPM, Range

# How far each report moves the speed. They differ, so as not to land on the same side of each lobe.
_STEPS = (0.05, 0.04, 0.06, 0.1)
_SHALLOWEST = 0.7  # of the depth at which it was heard
# Chatter sounds a little above the mode, so its pockets lie at and just under these speeds.
_POCKET, _DENSEST_LOBE = (0.96, 0.995), 16


class Heard(NamedTuple):
    """`reach_rpm` are the speeds that the machine could run instead."""

    n_rpm: float
    ap_mm: float | None
    reach_rpm: Range
    teeth: float | None = None
    frequency_hz: float | None = None


def heard_bands(reports: Sequence[Heard], ap_mm: float | None) -> list[Range]:
    """With no depth, every report counts. The last of them says where to go."""
    reports = [r for r in reports if ap_mm is None or ap_mm >= _SHALLOWEST * (r.ap_mm or 0)]
    bands = []
    for count, report in enumerate(reports):
        step = _STEPS[count % len(_STEPS)] if not _pockets(report) else 1 - _POCKET[1]
        bands.append((report.n_rpm * (1 - step), report.n_rpm * (1 + step)))
    if not reports:
        return bands
    last, (low, high) = reports[-1], bands[-1]
    untried = [p for p in _pockets(last) if not any(a <= p[1] and p[0] <= b for a, b in bands)]
    if untried:
        low, high = min(untried, key=lambda pocket: abs(math.log(pocket[1] / last.n_rpm)))
        return [*bands, (0.0, low), (high, BEYOND_RPM)]
    # One side only, or the advice would wander across the band to speeds that nobody has tried.
    has_room = min(band[0] for band in bands) > last.reach_rpm[0] * 1.005
    return [*bands, (low, BEYOND_RPM) if has_room else (0.0, max(band[1] for band in bands))]


def stable_percent(reports: Sequence[Heard], programmed_rpm: float, percent: float) -> float:
    """The spindle override nearest to this one that every report leaves open."""
    bands, n_rpm = heard_bands(reports, None), programmed_rpm * percent / 100
    tries = [n_rpm, *(low * 0.99 for low, _ in bands), *(high * 1.01 for _, high in bands)]
    reach = reports[-1].reach_rpm if reports else (0, math.inf)
    left = [
        n for n in tries if reach[0] <= n <= reach[1] and not any(a <= n <= b for a, b in bands)
    ]
    return 100 * min(left, key=lambda n: abs(n - n_rpm), default=n_rpm) / programmed_rpm


def _pockets(report: Heard) -> list[Range]:
    """Where a whole number of waves fits between two teeth, each tooth cuts an even chip."""
    if not (report.frequency_hz and report.teeth):
        return []
    best = (60 * report.frequency_hz / report.teeth / k for k in range(1, _DENSEST_LOBE + 1))
    low, high = report.reach_rpm
    pockets = [(max(n * _POCKET[0], low), min(n * _POCKET[1], high)) for n in best]
    return [pocket for pocket in pockets if pocket[1] > pocket[0] * 1.012]
