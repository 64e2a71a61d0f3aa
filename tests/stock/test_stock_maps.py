"""Small tools get finer maps round their paths. One map of the whole stock is the reference."""

import numpy as np
import pytest
from scipy import ndimage
from support.stock_oracles import joined, mill, path

from edgeopt.stock import (
    StockDevice,
    bar,
    box,
    from_stl,
    in_cells,
    save_stl,
    simulate,
    simulate_together,
    tolerance,
)
from edgeopt.stock.shapes import Bounds, HeightMap

TOOLS = [mill(40, "face"), mill(6, "bull", corner_radius_mm=1), mill(2), mill(1, "drill")]
CELLS_MM = [0.15, 6 / 64, 0.04, 0.04]
BAR = bar(60, -10, 0)


@pytest.fixture(scope="module")
def opened(device):
    with StockDevice(device) as stock_device:
        yield stock_device


def wandering(seed):
    """The tools take turns, so each meets what larger and smaller ones have left."""
    dice, paths = np.random.default_rng(seed), []
    for turn, tool in enumerate([2, 0, 1, 2, 3, 0, 2, 1, 2]):
        corners = dice.uniform((-33, -33, -0.5 * turn - 1), (33, 33, -0.5 * turn), (3, 3))
        if turn < 3:
            corners[:, 2] = corners[0, 2]
        paths.append(path(corners, 1.5, tool, is_probe=turn == 6))
    return joined(*paths)


@pytest.mark.parametrize("seed", range(3))
def test_each_tool_meets_just_what_it_would_on_one_map_of_its_cells(opened, seed):
    segments = wandering(seed)
    found, left = simulate(BAR, segments, TOOLS, opened)
    assert [left.cell_for(tool) for tool in TOOLS] == pytest.approx(CELLS_MM)
    for tool, cell_mm in enumerate(CELLS_MM):
        expected, whole = simulate(BAR, segments, TOOLS, opened, cell_mm=cell_mm)
        is_its = segments.tool == tool
        assert found["ap_mm"][is_its].any()
        assert found[is_its].tobytes() == expected[is_its].tobytes()
    x, y, _ = (segments.end[segments.tool == 2] + np.array([1.1, -0.9, 0])).T
    assert left.heights_at(x, y).tolist() == whole.heights_at(x, y).tolist()


def test_a_finer_map_holds_only_the_tiles_round_its_tool(opened):
    segments = joined(path([(-50, 0, -1), (50, 0, -1)]), path([(0, 0, -2), (9, 0, -2)], 1, 2))
    [detail] = simulate(BAR, segments, TOOLS, opened)[1].details
    assert 11 * 2 < detail.heights_mm.size * detail.cell_mm**2 < 16 * 7


@pytest.mark.parametrize("tolerance_mm", [0.05, 3])
def test_a_small_tool_meets_no_less_than_the_largest_stock_and_no_more_than_the_smallest(
    opened, tolerance_mm
):
    """Slots run into a bar from all round it, so their volumes tell where its side is met."""
    ways = np.exp(1j * np.arange(0.1, 6.2, 0.4))
    slots = [path([(r * way.real, r * way.imag, -5) for r in (36, 20)], tool=2) for way in ways]
    segments = joined(path([(0, 0, 9), (1, 0, 9)]), *slots)
    cells, reach = in_cells(BAR, segments, TOOLS, opened), Bounds(-40, -40, -10, 40, 40, 0)
    assert cells.cell_mm == pytest.approx(0.15)

    def mm3(stock):
        return simulate(stock, segments, TOOLS, opened)[0]["volume_mm3"][1:]

    larger = bar(60 + 2 * tolerance_mm, -20, tolerance_mm)
    smaller = bar(60 - 2 * tolerance_mm, -10 + tolerance_mm, -tolerance_mm)
    assert (mm3(tolerance.largest(cells, tolerance_mm, reach, True)) >= mm3(larger)).all()
    least = mm3(tolerance.smallest(cells, tolerance_mm))
    assert (least <= mm3(smaller)).all() and (least > 0.75 * mm3(smaller)).all()


@pytest.mark.parametrize("stock", [BAR, box(-30, -25, -8, 30, 25, 0)], ids=["bar", "box"])
def test_stocks_that_are_cut_together_meet_what_each_would_alone(opened, stock):
    """The path goes through the smallest one's bottom, and its rapids cut only the largest."""
    levels = [path([(-50, y, z), (50, y, z)], 2) for z in (-2.5, -4) for y in (-15, 15)]
    segments = joined(*levels, wandering(0), path([(-40, 3, -6.5), (40, 3, -6.5)], 2, 1))
    plain = stock if tolerance.is_box(stock) else in_cells(stock, segments, TOOLS, opened)
    stocks = [stock, tolerance.smallest(plain, 2)]
    outer = tolerance.largest(plain, 2, Bounds(-40, -40, -8, 40, 40, 0), False, 0.15)
    probes = np.array([segments.is_probe, segments.is_probe, 0 * segments.is_probe], bool)
    together, left = simulate_together(
        stocks, outer, segments._replace(is_probe=probes), TOOLS, opened
    )
    for place, each in enumerate([*stocks, outer]):
        alone, after = simulate(each, segments._replace(is_probe=probes[place]), TOOLS, opened)
        found, is_outer = together[place], each is outer  # alone, its points stand elsewhere
        volumes = found["volume_mm3"], alone["volume_mm3"]
        np.testing.assert_allclose(*volumes, rtol=0.03 if is_outer else 2e-3, atol=0.01 + is_outer)
        if not is_outer:
            for name in ("ap_mm", "ae_mm", "is_clear", "is_in_stock", "is_end_cutting"):
                assert np.isclose(found[name], alone[name], atol=0.01).mean() > 0.99, name
            np.testing.assert_allclose(left[place].heights_mm, after.heights_mm, atol=0.003)
    stated, least, most = (each["volume_mm3"].sum() for each in together)
    assert least < 0.8 * stated and stated < 0.8 * most


def test_the_extremes_of_a_box_are_boxes(opened):
    stock, reach = box(0, 0, -9, 40, 30, 0), Bounds(-20, -20, -9, 60, 50, 0)
    slot = path([(-15, 15, -5), (55, 15, -5)], tool=2)

    def mm3(each):
        return simulate(each, slot, TOOLS, opened)[0]["volume_mm3"].sum()

    assert mm3(tolerance.smallest(stock, 3)) == pytest.approx(34 * 2 * 2, rel=0.01)
    assert mm3(tolerance.smallest(stock, 5)) == 0
    assert mm3(tolerance.largest(stock, 3, reach, True)) == pytest.approx(46 * 2 * 8, rel=0.01)
    everywhere_mm3 = (70 * 2 + np.pi) * 8
    assert mm3(tolerance.largest(stock, 3, reach, False)) == pytest.approx(everywhere_mm3, rel=0.01)


def test_a_wall_that_only_a_finer_map_shows_is_found_and_saved(opened, tmp_path):
    slots = [path([(-8, y, -5), (8, y, -5)], tool=2) for y in (-1.025, 1.025)]
    segments = joined(path([(0, 0, 9), (1, 0, 9)]), *slots)
    _, left = simulate(box(-10, -10.02, -9, 10, 10, 0), segments, TOOLS, opened)
    x, across = np.arange(-7, 7, 0.01), np.linspace(-0.06, 0.06, 7)[:, None]
    assert (left.heights_at(x + 0 * across, across + 0 * x).max(axis=0) == 0).all()
    save_stl(left, tmp_path / "left.stl")
    _, again = simulate(
        from_stl(tmp_path / "left.stl"), slots[0]._replace(is_probe=np.ones(1, bool)), TOOLS, opened
    )
    assert (again.heights_at(x, 0 * x) == 0).all()


def test_no_point_near_another_is_higher_than_is_said(opened):
    segments = joined(path([(-50, 0, -6), (50, 0, -6)]), wandering(0))
    _, left = simulate(BAR, segments, TOOLS, opened)
    dice = np.random.default_rng(0)
    (x, y), (east, north) = dice.uniform(-40, 40, (2, 5000)), dice.uniform(-3, 3, (2, 200, 1))
    said = left.highest_near(x, y, 3)
    assert (left.heights_at(x + east, y + north) <= said).all()
    assert (said[np.hypot(x, y) < 5] <= -6).all()


def test_the_smallest_stock_agrees_with_scipys_filter():
    dice = np.random.default_rng(0)
    heights = dice.uniform(5, 9, (12, 9)).astype("f4").repeat(8, 0).repeat(16, 1)
    heights[40:43, 70] = 0
    least = tolerance.smallest(HeightMap(Bounds(0, 0, 0, 36, 24, 9), 0.25, heights), 0.75)
    expected = (ndimage.minimum_filter(heights, 7, mode="constant") - 1.5).clip(0)
    np.testing.assert_array_equal(least.heights_mm, expected)
