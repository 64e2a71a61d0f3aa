import itertools
import math
from dataclasses import replace
from typing import get_args

import pytest

from edgeopt.cutting.grades import GRADES
from edgeopt.cutting.materials import Materials
from edgeopt.cutting.section import MaterialSection
from edgeopt.cutting.speeds import reference
from edgeopt.cutting.tools import MakerData, Tool, ToolType

END_MILL = Tool("em6", "flat", diameter_mm=6, teeth=4, flute_length_mm=13, stickout_mm=20)
MATERIALS = Materials(
    {
        "shaft": MaterialSection(like="4140", hardness_hb=315),
        "die": MaterialSection(like="4140", hardness_hrc=50),
        "gentle": MaterialSection(like="4140", speed_factor=0.5),
    }
)


def figures(material, *maker, tool=END_MILL):
    tool = replace(tool, maker=tuple(MakerData(*entry) for entry in maker))
    found = reference(tool, MATERIALS.find(material))
    return pytest.approx((found.vc_m_min, found.chip_mm))


def test_a_6_mm_slot_in_steel_feeds_at_about_600_mm_min():
    slot = reference(END_MILL, GRADES["steel"])
    assert 500 < 4 * slot.chip_mm * 1000 * slot.vc_m_min / (6 * math.pi) < 750
    assert (slot.life_min, slot.source) == (45, "handbook")


@pytest.mark.parametrize("kind", get_args(ToolType))
def test_every_tool_has_room_to_cut_in_every_grade_and_hss_is_slower(kind):
    for grade, diameter_mm in itertools.product(GRADES.values(), (0.2, 6, 200)):
        tool = replace(END_MILL, type=kind, diameter_mm=diameter_mm)
        carbide, hss = (reference(replace(tool, substrate=s), grade) for s in ("carbide", "hss"))
        assert 0 < hss.vc_m_min < carbide.vc_m_min <= 1500
        for each in carbide, hss:
            assert 0 < 4 * each.least_chip_mm <= each.chip_mm < diameter_mm / 2


def test_a_lathe_tools_feed_suits_its_nose_and_its_blade():
    for size_mm, angle_deg, diameter_mm in itertools.product((0.2, 0.8, 2.4), (45, 95), (40, 300)):
        tool = replace(END_MILL, type="turning", diameter_mm=diameter_mm, teeth=1)
        insert = replace(tool, corner_radius_mm=size_mm, entering_angle_deg=angle_deg)
        feed_mm = reference(insert, GRADES["GJL-250"]).chip_mm / math.sin(math.radians(angle_deg))
        assert size_mm / 4 < feed_mm <= size_mm / 2
        blade = replace(tool, type="parting", width_mm=2 * size_mm)
        assert reference(blade, GRADES["1045"]).chip_mm <= 0.1 * blade.width_mm  # Kyocera's rule


def test_a_makers_grade_beats_its_group_which_beats_ours():
    maker = ("P", 150, 0.05), ("1.7225", 170, None), ("any", 10, 0.001)
    assert figures("4140", *maker) == (170, 0.05)
    assert figures("1018", *maker) == (150, 0.05)
    assert figures("304", *maker[:2]) == figures("304").expected


def test_of_several_presets_for_one_material_the_lowest_count():
    assert figures("7075", ("Aluminum", 500, 0.04), ("aluminium", 300, 0.09)) == (300, 0.04)


def test_a_preset_for_no_material_only_lowers():
    ours = reference(END_MILL, GRADES["titanium"])
    assert figures("titanium", ("any", 400, 0.1)) == (ours.vc_m_min, ours.chip_mm)
    assert figures("titanium", ("any", 400, 0.01)) == (ours.vc_m_min, 0.01)


def test_a_makers_figures_fall_in_a_harder_state_of_the_grade():
    assert figures("shaft", ("4140", 150, 0.04)) == (100, 0.04 / 1.5**0.6)
    assert figures("gentle", ("4140", 150, 0.04)) == (75, 0.04)
    assert figures("shaft", ("4140", 150, 0.04), ("Shaft", 120, 0.035)) == (120, 0.035)
    assert figures("die", ("4140", 150, 0.04), ("H", 50, 0.015)) == (50, 0.015)


def test_figures_for_a_group_do_not_carry_titaniums_speed_into_inconel():
    assert figures("Ti-6Al-4V", ("S", 60, 0.03)) == (60, 0.03)
    assert figures("Inconel 718", ("S", 60, 0.03)).expected[0] <= 40  # Tungaloy's most
    assert figures("Inconel 718", ("titanium", 60, 0.03)) == figures("Inconel 718").expected


def test_a_makers_feed_for_a_slanted_edge_becomes_a_chip():
    face = replace(END_MILL, type="face", diameter_mm=125, entering_angle_deg=45)
    chip_mm = figures("steel", ("P", 260, 0.24), tool=face).expected[1]
    assert chip_mm == pytest.approx(0.17, abs=0.001)  # Sandvik's worked example for the R245


def test_hss_crawls_in_a_steel_that_has_been_hardened():
    drill = replace(END_MILL, type="drill", teeth=2, substrate="hss")
    assert reference(drill, MATERIALS.find("die")).vc_m_min <= 3
