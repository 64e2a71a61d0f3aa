"""Spellings of units, against factors that are worked out apart from the table."""

import random

import pytest

from edgeopt.errors import InputError
from edgeopt.units import unit_factor

SPELLINGS = [
    ("ra_um", 1, "µm,μm,um,micron,micrometres"),
    ("ra_um", 0.001, "nm"),
    ("ra_um", 0.0254, "µin,uin,microinch"),
    ("ap_mm", 25.4, "in,IN,inches"),
    ("vc_m_min", 1, "m/min,M/MIN,mpm,m min^-1,m·min⁻¹,m*min**-1,meters per minute"),
    ("vc_m_min", 0.3048, "SFM,ft / min,feet per minute"),
    ("f_mm_min", 60, "mm/sec,MILLIMETER/SECOND"),
    ("f_mm_rev", 1, "mm/U,mm/r,mm/tr,mm/(rev)"),
    ("n_rpm", 1, "RPM,U/min,min-1,1/min"),
    ("life_min", 60, "h,hours"),
    ("force_n", 9.80665, "kgf"),
    ("force_n", 10, "daN"),
    ("power_kw", 0.7456999, "hp,HP,horsepower"),
    ("power_kw", 1e-6, "mW"),
    ("torque_nm", 1, "Nm,NM,N.m,N·m,N-m,N m,newton meter"),
    ("torque_nm", 0.01, "Ncm,N*cm"),
    ("torque_nm", 1.355818, "ft-lb,ftlbs,lbft,lbf*ft,foot_pound"),
    ("torque_nm", 0.1129848, "in*lbf,lbf in"),
    ("mrr_cm3_min", 1, "cc/min,cm3/min,cm³/min,ml/min"),
]


@pytest.mark.parametrize(("name", "factor", "units"), SPELLINGS)
def test_a_shops_spellings(name, factor, units):
    for unit in units.split(","):
        assert unit_factor(name, unit) == pytest.approx(factor, rel=1e-6), unit


@pytest.mark.parametrize(
    "pair",
    [
        "ap_mm parsec",
        "ap_mm Nm",
        "f_mm_min knot",
        "f_mm_min mm*Hz",
        "force_n kg",
        "life_min fortnight",
        "power_kw kVA",
        "torque_nm nm",
        "torque_nm J",
    ],
)
def test_nonsense_is_refused(pair):
    with pytest.raises(InputError, match="is not a unit for"):
        unit_factor(*pair.split())


def test_any_text_is_a_unit_or_is_refused():
    draw, taken = random.Random(0), 0
    parts = ["mm", "m", "in", "min", "rev", "N", "lb", "-1", " per ", *"/*^(). 13³\0"]
    for _ in range(3000):
        name, unit = draw.choice(SPELLINGS)[0], "".join(draw.choices(parts, k=draw.randrange(5)))
        try:
            assert 0 < unit_factor(name, unit) < 1e12
            taken += 1
        except InputError as error:
            assert name in str(error)
    assert taken > 10


def test_a_header_in_capitals_has_a_greek_mu():
    assert unit_factor("ra_um", "µm".upper()) == 1
