"""A tool's net against brute force, beam theory and published examples."""

import math
import random

import pytest
from support.tools import brute_force, materials, predict, tool_of


@pytest.mark.parametrize("kind", ["flat", "bull", "ball", "face", "chamfer"])
def test_forces_agree_with_brute_force(kind):
    dice = random.Random(kind)
    for _ in range(12):
        diameter = dice.choice([40, 63] if kind == "face" else [2, 6, 12, 20])
        sizes = {"teeth": dice.randint(1, 6), "runout_mm": 0}
        if kind == "face":
            sizes["entering_angle_deg"] = dice.choice([15, 45, 90])
        elif kind != "chamfer":
            sizes["helix_deg"] = dice.choice([0, 30, 50])
        tool = tool_of(kind, diameter, **sizes)
        shop = materials(dice.uniform(600, 3000), dice.uniform(0, 0.35), dice.uniform(0.2, 0.6))
        ap = tool.flute_length_mm * dice.choice([0.02, 0.2, 0.5, 1])
        ae, fz = diameter * dice.choice([0.02, 0.1, 0.3, 0.5, 0.8, 1]), dice.uniform(0.01, 0.2)
        offset = dice.choice([0, (diameter - ae) / 2]) if kind == "flat" else 0
        ours = predict(tool, shop, 3000, fz * tool.teeth, ap_mm=ap, ae_mm=ae, ae_offset_mm=offset)
        theirs = brute_force(tool, shop.find("own"), ap, ae, fz, offset)
        names = "force_n", "torque_nm", "peak_force_n", "chip_mm"
        assert [ours[name] for name in names] == pytest.approx(theirs, rel=0.05), (tool, ap, ae)
        assert ours["power_kw"] == pytest.approx(theirs[1] * 3000 / 9549, rel=0.04)


def test_the_peak_of_a_light_cut_is_far_above_its_mean():
    tool, shop = tool_of("flat", 12, teeth=4, helix_deg=35, runout_mm=0), materials(2100, 0.25)
    for ae, ratio in ((3, 2.2), (0.6, 4)):
        ours = predict(tool, shop, 3000, 0.2, ap_mm=3, ae_mm=ae)
        assert ours["peak_force_n"] / ours["force_n"] == pytest.approx(ratio, rel=0.1)
        assert ours["chip_mm"] == pytest.approx(0.1 * math.sqrt(ae / 12 - (ae / 12) ** 2), rel=1e-4)


def test_a_cutter_bends_as_a_beam():
    tool, shop = tool_of("flat", 10, teeth=3, stickout_mm=50), materials(2000, 0.25)
    ours = predict(tool, shop, 3000, 0.1, ap_mm=0.2, ae_mm=5)
    force, inertia = ours["peak_force_n"], math.pi * 8**4 / 64
    assert ours["deflection_mm"] == pytest.approx(force * 50**3 / (3 * 600e3 * inertia), rel=0.01)
    assert ours["stress_mpa"] == pytest.approx(force * 50 * 4 / inertia, rel=0.01)
    necked = tool_of("flat", 1, stickout_mm=20, shank_mm=6, flute_length_mm=3)
    ours = predict(necked, shop, 3000, 0.01, ap_mm=0.02, ae_mm=1)
    section = math.pi * 0.8**3 / 32
    assert ours["stress_mpa"] == pytest.approx(ours["peak_force_n"] * 4 / section, rel=0.01)


def test_iscars_drilling_example():
    ours = predict(tool_of("drill", 22), materials(2200, 0), 2894, 0.15)
    found = ours["torque_nm"], ours["thrust_n"], ours["power_kw"] / 0.75
    assert found == pytest.approx((20, 2286, 8.06), rel=0.01)


def test_mitsubishis_turning_example():
    n_rpm = 120_000 / math.pi / 80
    ours = predict(tool_of("turning", 50), materials(3100, 0), n_rpm, 0.2, ap_mm=3, diameter_mm=80)
    assert ours["power_kw"] / 0.8 == pytest.approx(4.65, rel=0.01)


def test_a_ball_leaves_scallops_and_a_bull_only_past_its_flat():
    shop = materials(2000, 0.25)
    ours = predict(tool_of("ball", 6), shop, 3000, 1e-3, ap_mm=0.5, ae_mm=0.6)
    assert ours["scallop_um"] == pytest.approx(1000 * 0.6**2 / (8 * 3), rel=0.01)
    bull = tool_of("bull", 10, corner_radius_mm=1)
    assert predict(bull, shop, 3000, 1e-3, ap_mm=2, ae_mm=8)["scallop_um"] < 0.001
    assert predict(bull, shop, 3000, 1e-3, ap_mm=2, ae_mm=9)["scallop_um"] == pytest.approx(
        134, 0.01
    )


def test_life_depends_on_the_engagement():
    tool, shop = tool_of("flat", 12, teeth=4), materials(1700, 0.25)
    slot, side = (predict(tool, shop, 3000, 0.2, ap_mm=12, ae_mm=ae) for ae in (12, 1.2))
    assert side["tool_life_min"] > 3 * slot["tool_life_min"]
