"""A milling machine and a lathe cutting steel: Kienzle force, Taylor life, kinematic roughness."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgeopt.sim.failures import Resonance

WORN_OUT_MM = 0.25
NOISE = {"power_kw": 0.02, "force_n": 0.03, "ra_um": 0.06, "tool_life_min": 0.08}


class Cut(NamedTuple):
    n_rpm: float
    f_mm_min: float
    ap_mm: float
    ae_mm: float
    wear_mm: float


class Pass(NamedTuple):
    ap_mm: float
    ae_mm: float
    length_mm: float


@dataclass(frozen=True)
class Plant:
    """A machine, its part program, and the true limits that the part and the tool set."""

    process: str
    results: Callable[[Cut], dict[str, float]]
    programmed_n_rpm: float
    programmed_f_mm_min: float
    per_rev: bool
    passes: Sequence[Pass]
    limits: Mapping[str, float]
    experiment_ranges: Mapping[str, tuple[float, float]]
    stable_depth_mm: Callable[[Cut], float]
    strain: Callable[[Cut], float]  # the tool breaks at 1
    tool_change_min: float = 2.0


MILL_DIAMETER_MM, MILL_TEETH, BAR_DIAMETER_MM = 12.0, 4, 60.0
_NOSE_RADIUS_MM = 0.8
_FIXTURE, _BAR = Resonance(520, 0.03, 27_700, 700), Resonance(310, 0.04, 30_000, 800)
_STICKOUT_MM, _CORE_MM, _CARBIDE_MPA, _EDGE_N_MM = 45, 8.5, 1900, 1500


def _roughness_um(feed_mm: float, vc_m_min: float, wear_mm: float) -> float:
    """The nose's feed marks, a built-up edge at low speed, and a floor."""
    marks = 1000 * feed_mm**2 / (32 * _NOSE_RADIUS_MM)
    return marks * (1 + 1.5 * wear_mm) + 25 / vc_m_min + 0.2


def milling(cut: Cut) -> dict[str, float]:
    vc = math.pi * MILL_DIAMETER_MM * cut.n_rpm / 1000
    fz = cut.f_mm_min / (cut.n_rpm * MILL_TEETH)
    mean_chip_mm = fz * math.sqrt(cut.ae_mm / MILL_DIAMETER_MM)
    kc_n_mm2 = 1700 * mean_chip_mm**-0.25 * (1 + 1.5 * cut.wear_mm)
    power_kw = cut.ap_mm * cut.ae_mm * cut.f_mm_min * kc_n_mm2 / 60e6
    engagement = (2 / cut.ap_mm) ** 0.3 * (6 / cut.ae_mm) ** 0.2
    return {
        "power_kw": power_kw + cut.n_rpm / 50_000,
        "force_n": power_kw * 60_000 / vc,
        "ra_um": _roughness_um(fz, vc, cut.wear_mm),
        "tool_life_min": 25 * (160 / vc) ** 3.2 * (0.06 / fz) ** 0.9 * engagement,
    }


def turning(cut: Cut) -> dict[str, float]:
    vc = math.pi * BAR_DIAMETER_MM * cut.n_rpm / 1000
    feed = cut.f_mm_min / cut.n_rpm
    force_n = 1900 * cut.ap_mm * feed**0.75 * (200 / vc) ** 0.1 * (1 + 1.2 * cut.wear_mm)
    return {
        "power_kw": force_n * vc / 60_000 + cut.n_rpm / 5000,
        "force_n": force_n,
        "ra_um": _roughness_um(feed, vc, cut.wear_mm),
        "tool_life_min": 20 * (200 / vc) ** 4 * (0.2 / feed) ** 1.2 * (1.5 / cut.ap_mm) ** 0.4,
    }


def _mill_stable_depth_mm(cut: Cut) -> float:
    edges_cutting = MILL_TEETH * math.acos(1 - 2 * cut.ae_mm / MILL_DIAMETER_MM) / (2 * math.pi)
    return _FIXTURE.stable_depth_mm(cut.n_rpm * MILL_TEETH / 60, edges_cutting)


def _mill_strain(cut: Cut) -> float:
    """The thickest chip bends the cutter's core at the holder."""
    side = min(cut.ae_mm / MILL_DIAMETER_MM, 0.5)
    chip_mm = cut.f_mm_min / (cut.n_rpm * MILL_TEETH) * 2 * math.sqrt(side - side**2)
    peak_n = 1850 * cut.ap_mm * chip_mm**0.75 * (1 + 1.5 * cut.wear_mm)
    return float(peak_n * _STICKOUT_MM / (math.pi * _CORE_MM**3 / 32) / _CARBIDE_MPA)


PLANTS = {
    "mill1": Plant(
        process="milling",
        results=milling,
        programmed_n_rpm=4000,
        programmed_f_mm_min=800,
        per_rev=False,
        passes=(Pass(2.5, 6, 1200), Pass(1.5, 4, 1600), Pass(2, 8, 1200)),
        limits={"power_kw": 1.45, "force_n": 520, "ra_um": 0.8},
        experiment_ranges={
            "n_rpm": (3000, 5400),
            "f_mm_min": (500, 1400),
            "ap_mm": (1, 3),
            "ae_mm": (3, 9),
            "wear_mm": (0, 0.3),
        },
        stable_depth_mm=_mill_stable_depth_mm,
        strain=_mill_strain,
    ),
    "lathe1": Plant(
        process="turning",
        results=turning,
        programmed_n_rpm=1000,
        programmed_f_mm_min=170,
        per_rev=True,
        passes=(Pass(2, 0, 300), Pass(1, 0, 300)),
        limits={"power_kw": 6.0, "force_n": 1600, "ra_um": 2.6},
        experiment_ranges={
            "n_rpm": (700, 1300),
            "f_mm_rev": (0.1, 0.3),
            "ap_mm": (0.5, 2.5),
            "wear_mm": (0, 0.3),
        },
        stable_depth_mm=lambda cut: _BAR.stable_depth_mm(cut.n_rpm / 60, 1),
        strain=lambda cut: turning(cut)["force_n"] / cut.ap_mm / _EDGE_N_MM,
    ),
}
