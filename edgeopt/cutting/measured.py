"""A measured load, with the speed and feed that it was measured at."""

from typing import NamedTuple

NUMBER = int, float
# Each load, and the power of n that it rises with at one chip thickness.
LOADS = {"force_n": 0, "power_kw": 1, "torque_nm": 0}
# All that rises with the cutting force, though it may not be measured.
FORCE_BOUND = (*LOADS, "peak_force_n", "thrust_n", "deflection_mm", "stress_mpa")

_CHIP_EXPONENT = 0.8  # only to compare readings from nearby settings


class Measured(NamedTuple):
    name: str
    value: float
    n_rpm: float
    f_mm_min: float

    @property
    def specific(self) -> float:
        """What is left of the load once n and f are taken out."""
        chip: float = (self.f_mm_min / self.n_rpm) ** _CHIP_EXPONENT
        return self.value / chip / (self.n_rpm if LOADS[self.name] else 1)
