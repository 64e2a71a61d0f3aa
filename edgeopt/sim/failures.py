"""The two ways in which a simulated cut goes wrong: the tool chatters, or it breaks."""

import math
from typing import NamedTuple


class Resonance(NamedTuple):
    """One mode, in line with the chip's thickness, after Tlusty.

    `pull_n_mm2` is the force along it for each mm of depth and of chip, with one edge cutting.
    """

    frequency_hz: float
    damping: float
    stiffness_n_mm: float
    pull_n_mm2: float

    def stable_depth_mm(self, passes_hz: float, edges_cutting: float) -> float:
        """The lowest lobe at this rate of teeth. It is the first or second above the mode."""
        if passes_hz <= 0:
            return math.inf
        first = math.floor(self.frequency_hz / passes_hz)
        worst = math.floor(self.frequency_hz * (1 + self.damping) / passes_hz)
        lobes = {first, max(worst - 1, first), worst, worst + 1}
        stiffness = min(self._stiffness_n_mm(self._chatter_ratio(n, passes_hz)) for n in lobes)
        return stiffness / (2 * self.pull_n_mm2 * edges_cutting)

    def _chatter_ratio(self, lobe: int, passes_hz: float) -> float:
        """Over the mode's frequency: where the waves of two passes fit the mode's lag."""
        low, high = 1.0, (lobe + 1) * passes_hz / self.frequency_hz
        for _ in range(20):
            ratio = (low + high) / 2
            waves = lobe + 1 - math.atan2(ratio**2 - 1, 2 * self.damping * ratio) / math.pi
            is_below = ratio * self.frequency_hz < waves * passes_hz
            low, high = (ratio, high) if is_below else (low, ratio)
        return high

    def _stiffness_n_mm(self, ratio: float) -> float:
        """One over the real part of the response, without its sign."""
        above = max(ratio**2 - 1, 1e-9)
        return self.stiffness_n_mm * (above + (2 * self.damping * ratio) ** 2 / above)


def shaking(depth_mm: float, stable_depth_mm: float) -> float:
    """Chatter's swing as a share of the chip. It stops growing once the edge leaves the cut."""
    return (
        min(2 * math.sqrt(depth_mm / stable_depth_mm - 1), 1) if depth_mm > stable_depth_mm else 0
    )
