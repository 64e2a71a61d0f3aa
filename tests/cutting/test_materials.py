from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from edgeopt.cutting.grades import GRADES
from edgeopt.cutting.materials import Materials
from edgeopt.cutting.section import MaterialSection
from edgeopt.errors import InputError

BUILT_IN = Materials({})


def shop(sections):
    return Materials({name: MaterialSection(**keys) for name, keys in sections.items()})


def test_every_group_has_grades_and_no_name_belongs_to_two():
    groups = Counter(grade.group for grade in GRADES.values())
    assert set(groups) == {*"PMKNSH", "wood", "plastic"} and min(groups.values()) >= 4
    for grade in GRADES.values():
        assert {BUILT_IN.find(name) for name in (grade.name, *grade.aliases)} == {grade}


@pytest.mark.parametrize(
    ("grade", "names"),
    [
        ("4140", ["AISI 4140", "42crmo4", "42 CrMo 4", "1.7225", "DIN 1,7225", "JIS SCM 440"]),
        ("4140", ["4140 steel", "AISI 4140 alloy steel", "Steel 4140", "4140 annealed", "EN 19"]),
        ("1045", ["C45+N", "1045 CRS", "1045 cold drawn", "S45C"]),
        ("4140-PH", ["4140 HT", "4140PH", "42CrMo4+QT"]),
        ("6061", ["6061-T6", "6061 t6511", "Al 6061-T6", "EN AW-6061", "6061-T6 Aluminum"]),
        (
            "Ti-6Al-4V",
            ["Ti6Al4V", "ti 6al 4v", "Ti\u20116Al\u20114V", "Titanium Grade 5", "3.7165"],
        ),
        (
            "304",
            ["SS304", "SUS 304L", "304 SS", "304L stainless steel", "EN 1.4301", "x5crni18-10"],
        ),
        ("GJL-250", ["EN-GJL-250", "GG-25", "grey cast iron"]),
        ("Inconel-718", ["inconel 718", "Alloy 718", "UNS N07718"]),
        ("aluminium", ["Aluminum", "ALUMINIUM"]),
    ],
)
def test_a_grade_is_found_by_its_usual_names(grade, names):
    assert [BUILT_IN.find(name).name for name in names] == [grade] * len(names)


@pytest.mark.parametrize(
    "name",
    ["", "4145", "4140 hardened", "Aluminum 4140", "304-T6", "A2", "17-4 H900", "x" * 10**6],
    ids=lambda name: name[:20],
)
def test_a_near_name_is_not_taken_for_a_grade(name):
    with pytest.raises(InputError, match="There is no material") as refusal:
        BUILT_IN.find(name)
    assert len(str(refusal.value)) < 300


def test_the_released_names_keep_their_constants():
    released = {
        "steel": (1700, 0.25),
        "stainless": (2000, 0.21),
        "cast-iron": (1200, 0.28),
        "aluminium": (700, 0.25),
        "titanium": (1400, 0.23),
        "superalloy": (2900, 0.25),
        "hardened-steel": (3100, 0.25),
    }
    assert {n: (BUILT_IN.find(n).kc11_n_mm2, BUILT_IN.find(n).mc) for n in released} == released


def test_a_shops_figures_stand_as_given_through_a_chain_in_any_order():
    materials = shop(
        {
            "bar": {"like": "My Steel", "radial_ratio": 0},
            "my-steel": {"like": 4140, "kc11_n_mm2": 2100, "mc": 0, "hardness_hrc": 40},
        }
    )
    bar = materials.find("BAR")
    assert (bar.kc11_n_mm2, bar.mc, bar.radial_ratio, bar.hardness_hb) == (2100, 0, 0, 371)
    assert not bar.is_estimate and materials.names[:2] == ["bar", "my-steel"]


@pytest.mark.parametrize("like", [{}, {"like": "4140"}, {"like": "SCM440"}])
def test_a_section_named_for_a_grade_replaces_it_under_all_its_names(like):
    materials = shop({"42CrMo4": like | {"hardness_hrc": 32}, "shaft": {"like": "1.7225"}})
    for name in ("4140", "42crmo4", "shaft"):
        assert materials.find(name).hardness_hb == pytest.approx(301, abs=3)  # ASTM E140
    assert "4140" not in materials.names and materials.find("4140").is_estimate


@pytest.mark.parametrize(("hardness_hrc", "iscar_kc11"), [(55, 4600), (60, 4700)])
def test_hardened_tool_steel_comes_near_a_published_force(hardness_hrc, iscar_kc11):
    hard = shop({"H13": {"hardness_hrc": hardness_hrc}}).find("H13")
    assert hard.group == "H" and hard.kc11_n_mm2 == pytest.approx(iscar_kc11, rel=0.1)


def test_harder_is_never_lighter_or_faster():
    steps = [shop({"D2": {"hardness_hb": hb}}).find("D2") for hb in range(150, 800, 25)]
    for soft, hard in pairwise(steps):
        assert hard.kc11_n_mm2 > soft.kc11_n_mm2 and hard.speed_factor < soft.speed_factor
        assert hard.chip_factor <= soft.chip_factor


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"a": {"like": "b"}, "b": {"like": "a"}}, "circle: a is like b is like a"),
        ({"a": {"like": "a"}}, "circle"),
        ({"mine": {"mc": 0.2}}, r"\[materials.mine\] needs the nearest grade"),
        ({"mine": {"like": "42CrMo"}}, r'\[materials.mine\] like: .* Did you mean "42CrMo4"'),
        ({"my steel": {"like": "steel"}, "My-Steel": {"like": "steel"}}, "are one name"),
        ({"--": {"like": "steel"}}, "a letter or a digit"),
        ({"oak": {"hardness_hb": 30}}, "takes no hardness"),
        ({"4140": {"hardness_hb": 32}}, "hardness_hrc if it is Rockwell C"),
        ({"304": {}, "304L": {}, "x": {"like": "1.4301"}}, "could be 304 or 304L"),
    ],
)
def test_a_wrong_section_is_refused_by_its_cause(sections, cause):
    with pytest.raises(InputError, match=cause):
        shop(sections)


@pytest.mark.parametrize(
    "keys",
    [{"mc": 0.61}, {"hardness_hrc": 200}, {"hardness_hb": 300, "hardness_hrc": 32}, {"kc": 1}],
)
def test_impossible_figures_are_refused(keys):
    with pytest.raises(ValidationError, match=next(iter(keys))):
        MaterialSection(like="steel", **keys)


@pytest.mark.parametrize(
    ("preset", "grade"),
    [
        ("Aluminum - Slotting", "aluminium"),
        ("Low Carbon Steel", "1018"),
        ("Stainless Steel - Finishing", "stainless"),
        ("Roughing_6061-T6_adaptive", "6061"),
        ("Aluminium bronze, rough", "bronze"),
        ("Hardened Steel 50 HRC", "hardened-steel"),
        ("Slot in stainless 316", "316"),
        ("Plastics", "plastic"),
        ("Default preset", None),
        ("Steel / Aluminum", None),
        ("Slot D2", None),
        ("Finish 1018 rpm", None),
    ],
)
def test_a_presets_name_gives_its_material_only_where_that_is_clear(preset, grade):
    guessed = BUILT_IN.guess(preset)
    assert (guessed and guessed.name) == grade


@given(st.sampled_from(sorted(GRADES)), st.sampled_from(["", " ", "-", "_"]), st.text(max_size=30))
def test_spacing_and_case_never_matter_and_no_text_breaks_a_guess(name, gap, text):
    assert BUILT_IN.find(gap.join(name.swapcase())) is GRADES[name]
    assert BUILT_IN.guess(text) in (None, *GRADES.values())
