"""Tools from catalogues raise no doubt, and the same figures in the other unit do."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeopt.cutting.tool_numbers import odd_numbers, plain_number, why_no_number
from edgeopt.cutting.tool_sizes import doubts

KEYS = ("diameter_mm", "teeth", "flute_length_mm", "stickout_mm", "shank_mm", "corner_radius_mm")
USUAL = [
    ("flat", 3, 2, 8, 20, 6, 0),
    ("flat", 12.7, 7, 31.75, 40, 12.7, 0),
    ("ball", 6, 2, 12, 50, 6, 3),
    ("drill", 8.5, 2, 75, 90, 8.5, 0),
    ("tap", 6, 3, 19, 45, 6, 0),
    ("face", 50, 5, 6, 40, 40, 0.8),
    ("turning", 50, 1, 6, 30, 25, 0.8),
]
RARER = [
    ("flat", 0.79375, 1, 3, 20, 3.175, 0),
    ("flat", 50.8, 8, 101.6, 130, 50.8, 0),
    ("chamfer", 12, 4, 1, 30, 12, 0),
    ("drill", 5, 2, 150, 170, 6, 0),
    ("face", 160, 12, 8, 63, 130, 8),
    ("parting", 25, 1, 20, 25, 20, 0.1),
]


def doubted(kind, sizes):
    return {doubt.key for doubt in doubts(kind, sizes)}


@pytest.mark.parametrize("tool", USUAL + RARER)
def test_a_tool_from_a_catalogue_raises_no_doubt(tool):
    assert doubted(tool[0], dict(zip(KEYS, tool[1:], strict=True))) == set()


@pytest.mark.parametrize("factor", [25.4, 1 / 25.4], ids=["mm as inches", "inches as mm"])
@pytest.mark.parametrize("tool", USUAL)
def test_a_size_in_the_other_unit_is_doubted(tool, factor):
    sizes = dict(zip(KEYS, tool[1:], strict=True))
    for key in ("diameter_mm", "flute_length_mm", "stickout_mm", "shank_mm"):
        assert key in doubted(tool[0], sizes | {key: sizes[key] * factor})


def test_counts_and_the_rest_are_doubted():
    assert doubted("flat", {"diameter_mm": 6, "teeth": 44, "runout_mm": 0.254, "ae_mm": 50}) == {
        *("teeth", "runout_mm", "ae_mm")
    }
    assert doubted("drill", {"diameter_mm": 6, "point_angle_deg": 18}) == {"point_angle_deg"}
    assert doubted("parting", {"diameter_mm": 30, "width_mm": 76.2}) == {"width_mm"}


@given(st.integers(0, 10**6), st.sampled_from(["{}", "T{}", "t{:03}", "#{}", "{:04}"]))
def test_each_spelling_of_a_number_is_that_number_and_no_list_of_them_is_one(number, spelling):
    text = spelling.format(number)
    assert plain_number(text) == str(number) and why_no_number(text) is None
    assert "twice" in dict(odd_numbers([str(number), text]))[text]
    assert why_no_number(f"{number},{number}") and why_no_number(f"-{number}")
