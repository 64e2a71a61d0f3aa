"""The height map against exact geometry, on every CPU and GPU that is present."""

from contextlib import closing

import numpy as np
import pytest
import shapely
from support.stock_oracles import (
    ball_contact,
    exact_areas,
    exact_volumes,
    joined,
    mill,
    path,
    random_pocket,
    slice_widths,
)

from edgeopt.compute.process import Listing, find_devices
from edgeopt.errors import DeviceError, NoSuchDevice
from edgeopt.stock import StockDevice, bar, box, in_cells, proposed, simulate
from edgeopt.stock.grid import MOST_CELLS, grid_for
from edgeopt.stock.worker import BATCH, StockWorker

BLOCK = box(-40, -40, -30, 40, 40, 0)


@pytest.fixture(scope="module")
def opened(device):
    with StockDevice(device) as stock_device:
        yield stock_device


@pytest.fixture
def cut(opened):
    """The engagement of the last of these paths."""

    def run(*paths, tools=None, stock=BLOCK, **options):
        engagement, _ = simulate(stock, joined(*paths), tools or [mill()], opened, **options)
        return engagement[-len(paths[-1].tool) :]

    return run


def line(degrees, beside_mm, z, half_mm=20):
    east, north = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return [
        (u * east - beside_mm * north, u * north + beside_mm * east, z) for u in (-half_mm, half_mm)
    ]


@pytest.mark.parametrize(
    ("seed", "diameter_mm", "step_mm"),
    [(0, 10, 2.5), (1, 10, 2.5), (2, 10, 100), (3, 6, 2), (4, 2, 1), (5, 20, 5), (6, 76, 40)],
)
def test_random_pockets_agree_with_shapely(opened, seed, diameter_mm, step_mm):
    segments = path(random_pocket(np.random.default_rng(seed), diameter_mm, -3), step_mm)
    side = 4 * diameter_mm
    stock = box(-side, -side, -9, side, side, 0)
    found, after = simulate(stock, segments, [mill(diameter_mm)], opened)
    areas, widths = exact_areas(shapely.box(-side, -side, side, side), segments, diameter_mm / 2)

    assert found["volume_mm3"].sum() == pytest.approx(3 * areas.sum(), rel=1e-3)
    large = areas > 2000 * after.cell_mm**2
    assert found["volume_mm3"][large] == pytest.approx(3 * areas[large], rel=0.01)
    cuts = areas > 4 * after.cell_mm**2
    assert found["ap_mm"][cuts] == pytest.approx(3, abs=1e-3)
    assert not found["is_clear"][areas > 0].any()
    error, allowed = found["ae_mm"] - widths, np.maximum(0.05 * widths, after.cell_mm)
    is_long = np.linalg.norm(segments.end - segments.start, axis=1) >= 12 * after.cell_mm
    assert (error >= -after.cell_mm).all()
    assert (error <= allowed)[is_long].all()


@pytest.mark.parametrize("ae_mm", [0.1, 0.5, 3, 7])
def test_moves_shorter_than_a_cell_read_a_side_cut_in_any_direction(cut, ae_mm):
    for degrees in (0, 45, 90, 31.7, 112, 163):
        found = cut(path(line(degrees, 0, -5, 30)), path(line(degrees, ae_mm, -5), 0.1))[70:-20]
        assert found["ap_mm"] == pytest.approx(5, abs=1e-3)
        assert found["mean_ap_mm"] == pytest.approx(5, abs=1e-3)
        assert found["ae_mm"].min() >= ae_mm
        assert found["ae_mm"].max() <= ae_mm + max(0.15, 0.05 * ae_mm)
        assert found["ae_offset_mm"].max() == 0


def test_a_thin_wall_is_not_lost_behind_a_floor_cut(cut):
    found = cut(path(line(20, 0, -8, 30)), path(line(20, 0.1, -8.1), 0.1))[70:-20]
    assert found["ap_mm"] == pytest.approx(8.1, abs=1e-3)
    assert found["mean_ap_mm"].max() < 0.7


def test_a_second_pass_that_differs_by_rounding_meets_nothing(cut):
    corners = np.array([(-20, -20), (20, -17), (13, 20), (-20, 20), (-20, -20)])
    first = path(np.c_[corners, np.full(5, -20)], 3)
    second = path(np.c_[corners * 1.0003, np.full(5, -20)], 0.1)
    down = path([(-20.006, -20.006, 5), second.start[0]])
    found = cut(first, down, second, tools=[mill(flute_length_mm=5)])
    assert found["volume_mm3"].sum() > 5
    assert not found["ap_mm"].any()
    assert not (found["is_clear"] | found["is_in_stock"] | found["is_too_deep"]).any()


def test_a_stepped_cut_has_a_mean_depth(cut):
    """A wall of 10 by 0.5 mm, and beside it a floor of 1 by 9.5."""
    found = cut(path(line(0, 0, -9, 30)), path(line(0, 0.5, -10), 2))[5:]
    assert found["ap_mm"] == pytest.approx(10) and found["ae_mm"] == pytest.approx(10)
    assert (found["mean_ap_mm"] >= 1.45).all() and (found["mean_ap_mm"] < 1.65).all()


def test_a_centred_cut_has_an_offset(cut):
    face = mill(50, "face")
    [found] = cut(path(line(0, 0, -2, 70)), tools=[face], stock=box(-40, -15, -9, 40, 15, 0))
    assert 30 <= found["ae_mm"] <= 31.5 and 9.25 <= found["ae_offset_mm"] <= 10


BULL = mill(12, "bull", corner_radius_mm=2)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    "passes",  # the place across the feed, and the depth
    [
        pytest.param([(0, 18), (1, 18)], id="wall"),
        pytest.param([(0, 18), (0.3, 18)], id="thin wall"),
        pytest.param([(0, 5), (9, 5)], id="wide step"),
        pytest.param([(0, 2.1), (1, 2.1)], id="just over the corner"),
        pytest.param([(0, 1.9), (1, 1.9)], id="just in the corner"),
        pytest.param([(0, 0.4), (3, 0.4)], id="shallow"),
        pytest.param([(0, 9), (0.5, 10)], id="floor beside a wall"),
        pytest.param([(0, 9.8), (0.5, 10)], id="thin floor beside a wall"),
        pytest.param([(0, 9), (0, 18), (1, 9)], id="upper half of a wall"),
        pytest.param([(0, 8)], id="slot"),
        pytest.param([(0, 0.5)], id="shallow slot"),
    ],
)
def test_a_bulls_cut_is_as_wide_as_its_widest_slice(cut, passes, side):
    widths, area = slice_widths(BULL, passes)
    cell_mm, widest = 0.15, widths.max()
    for degrees, step_mm in ((0, 10), (31.7, 0.1)):
        *earlier, last = (line(degrees, side * y, -depth, 30) for y, depth in passes)
        found = cut(*map(path, earlier), path(last, step_mm), tools=[BULL])
        found = found[len(found) // 3 : -len(found) // 6]
        assert found["ae_mm"].min() >= widest
        assert found["ae_mm"].max() <= 1.05 * widest + 2 * cell_mm
        assert np.ptp(found["band_mm"], axis=1).max() <= widest + 2 * cell_mm
        assert (found["ae_mm"] * found["mean_ap_mm"]).min() >= area


def test_a_bull_and_a_flat_mill_read_a_deep_step_alike(cut):
    passes = [path(line(0, y, -18, 30), 10) for y in (0, 1)]
    bull, flat = (cut(*passes, tools=[tool])[1:-1] for tool in (BULL, mill(12)))
    for name in ("ae_mm", "ae_offset_mm", "ap_mm", "mean_ap_mm"):
        assert bull[name] == pytest.approx(flat[name], rel=0.03)


ANGLES = np.linspace(0, np.pi / 2, 25)
SHAPES = {
    "flat": (mill(), [(0, 0), (5, 0)]),
    "ball": (mill(type="ball"), list(zip(5 * np.sin(ANGLES), 5 - 5 * np.cos(ANGLES), strict=True))),
    "bull": (
        mill(type="bull", corner_radius_mm=2),
        [(0, 0), *zip(3 + 2 * np.sin(ANGLES), 2 - 2 * np.cos(ANGLES), strict=True)],
    ),
    "drill": (mill(type="drill", point_angle_deg=118), [(0, 0), (5, 3.0043)]),
    "chamfer": (
        mill(type="chamfer", point_angle_deg=90, tip_diameter_mm=2),
        [(0, 0), (1, 0), (5, 4)],
    ),
    "face": (mill(12, "face", 2, entering_angle_deg=45), [(0, 0), (6, 0), (8, 2)]),
}
WANDERING = [(-25, -20, 2), (-25, -20, -4), (20, -25, -1), (25, 20, -7), (10, 22, 3), (0, 5, -15)]


@pytest.mark.parametrize("shape", SHAPES)
def test_volumes_on_slopes_agree_with_solids(cut, shape):
    tool, outline = SHAPES[shape]
    exact = exact_volumes(BLOCK.bounds, path(WANDERING), outline)
    assert cut(path(WANDERING), tools=[tool])["volume_mm3"] == pytest.approx(exact, rel=0.01)
    in_steps = cut(path(WANDERING, 0.1), tools=[tool])["volume_mm3"].sum()
    assert in_steps == pytest.approx(exact.sum(), rel=0.01)


@pytest.mark.parametrize(("stepover_mm", "hills_mm"), [(0.3, 0), (1.5, 1)])
def test_a_balls_contact_agrees_with_points_on_its_surface(cut, stepover_mm, hills_mm):
    x = np.arange(0, 21, 2)
    rows = [(x, 0), (x[::-1], stepover_mm), (x, 2 * stepover_mm)]
    segments = path([(u, y, hills_mm * (np.sin(u / 2) - 1) - 0.4) for us, y in rows for u in us])
    found, cell_mm = cut(segments, tools=[mill(6, "ball")]), 6 / 64
    for index in (3, 6, 14, 17, 25, 27, 29):
        heights, across = ball_contact(segments, index, 3, top=0)
        row, allowed = found[index], max(cell_mm, 0.05 * np.ptp(heights))
        assert row["contact_low_mm"] <= heights.min() + 1e-3
        assert row["contact_high_mm"] >= heights.max()
        assert row["ap_mm"] <= np.ptp(heights) + allowed
        # The oracle's own points are half a cell apart, and both ends of the band are open.
        assert np.ptp(across) <= row["ae_mm"] <= np.ptp(across) * 1.05 + 2 * cell_mm


def test_only_a_plunge_and_a_ramp_cut_with_the_end(cut):
    found = cut(
        path([(-20, 0, 5), (-20, 0, -2), (0, 0, -2), (20, 0, -3), (20, 20, -1), (20, 20, 5)])
    )
    assert found["is_end_cutting"].tolist() == [True, False, True, False, False]
    assert found["ap_mm"][:4] == pytest.approx([2, 2, 3, 3], abs=0.02)
    gentle = cut(path([(-20, 0, 0), (20, 0, -0.4)], 0.1))[60:]
    assert gentle["is_end_cutting"].all()
    assert gentle["ap_mm"] == pytest.approx(np.linspace(0.06, 0.4, 341)[-len(gentle) :], abs=0.02)


def test_a_cut_through_a_plate_is_as_deep_as_the_plate(cut):
    [found] = cut(path(line(0, 0, -5)), stock=box(-40, -40, -3, 40, 40, 0))
    assert (found["contact_low_mm"], found["contact_high_mm"], found["ap_mm"]) == (2, 5, 3)
    assert found["volume_mm3"] == pytest.approx(3 * (400 + 25 * np.pi), rel=2e-3)


@pytest.mark.parametrize("type", ["flat", "ball"])
def test_clear_means_no_material_within_the_clearance(cut, type):
    def is_clear(points):
        return cut(path(points, 0.1), tools=[mill(type=type)], clearance_mm=2)["is_clear"]

    assert is_clear(line(0, 0, 2.01)).all() and not is_clear(line(0, 0, 1.99)).any()
    assert is_clear(line(0, 47.4, -9)).all() and not is_clear(line(0, 46.99, -9)).any()


def test_a_probe_warns_of_a_rapid_into_stock_and_removes_nothing(cut):
    slot = path(line(37, 0, -10))
    assert not cut(slot, path(line(37, 0.01, -10)[::-1], is_probe=True))["is_in_stock"].any()
    assert not cut(slot, path([(0, 0.01, 5), (0, 0.01, -10)], is_probe=True))["is_in_stock"].any()
    assert cut(slot, path(line(37, 0.15, -10), is_probe=True))["is_in_stock"].all()
    assert cut(slot, path([(0, 0, 5), (0, 0, -10.1)], is_probe=True))["is_in_stock"].all()
    assert cut(path(line(37, 0, -10), is_probe=True), slot)["ap_mm"] == 10


def test_a_cut_deeper_than_the_flutes(cut):
    tools = [mill(flute_length_mm=6)]
    assert not cut(*(path(line(10, 0, z), 1) for z in (-6, -12, -18)), tools=tools)[
        "is_too_deep"
    ].any()
    wider = path(line(10, 0.3, -12), 0.1)
    assert cut(path(line(10, 0, -6)), path(line(10, 0, -12)), wider, tools=tools)[
        "is_too_deep"
    ].any()


def test_what_is_not_known_cuts_nothing_and_is_not_clear(cut):
    segments = path([(0, 0, -5), (10, 0, -5), (10, 10, -5), (0, 10, -5), (0, 0, -5)])
    segments = segments._replace(start=segments.start.copy(), tool=np.array([0, 0, -1, 7]))
    segments.start[0, 1], segments.start[1, 2] = np.nan, -1e300
    assert not np.frombuffer(cut(segments).tobytes(), np.uint8).any()


def test_small_and_large_tools_share_a_program(opened):
    tools = [mill(76, "face"), mill(2), mill(0.5)]
    segments = joined(path(line(0, 0, -1, 90), 19), path(line(90, 0, -1.5), 0.5, tool=1))
    found, after = simulate(BLOCK, segments, tools, opened)
    assert [after.cell_for(tool) for tool in tools[:2]] == pytest.approx([0.15, 0.04])
    assert found["volume_mm3"][:10].sum() == pytest.approx(80 * 76, rel=1e-3)
    assert (found["ap_mm"][10:] == 0.5).all() and (found["ae_mm"][10:] == 2).all()
    x, y = np.array([(0, 0), (10, 0), (10, 39), (50, 0), (np.nan, 0)]).T
    assert after.heights_at(x, y).tolist() == [-1.5, -1, 0, -np.inf, -np.inf]


def test_the_cell_grows_until_the_grid_fits():
    for sides in ((2440, 1220), (20000, 20000), (20000, 0.01)):
        grid = grid_for(box(0, 0, 0, *sides, 10).bounds, 2)
        assert 0.4 * MOST_CELLS < grid.rows * grid.columns <= MOST_CELLS
        assert grid.columns * grid.cell_mm >= sides[0] - 1e-2


def test_a_tube_has_its_volume(cut):
    tube = bar(30, -10, 0, bore_mm=12, centre=(5, -3))
    [found] = cut(path(line(0, 0, -2, 70)), tools=[mill(50)], stock=tube)
    assert found["volume_mm3"] == pytest.approx(2 * np.pi * (15**2 - 6**2), rel=2e-3)


def test_a_proposed_stock_holds_every_cut(opened):
    segments = joined(
        path([(0, 0, 50), (0, 0, 2)], is_probe=True), path([(0, 0, 2), (0, 0, -3), (30, 0, -3)])
    )
    stock = proposed(segments, [mill()])
    found, after = simulate(stock, segments, [mill()], opened)
    assert stock.bounds == (-5, -5, -4, 35, 5, 2) and after.is_guess
    assert not found["is_in_stock"][0] and (found["ap_mm"][2], found["ae_mm"][2]) == (5, 10)


def test_a_long_program_goes_on_across_batches(opened):
    segments, seen = path([(-30, 0, -1), (30, 0, -1)], 60 / (BATCH + 9999.5)), []
    stock, tools = box(-20, -2, -5, 40, 2, 0), [mill(3)]
    found, _ = simulate(stock, segments, tools, opened, progress=lambda *done: seen.append(done))
    assert seen == [(BATCH, BATCH + 10_000), (BATCH + 10_000, BATCH + 10_000)]
    assert found["volume_mm3"].sum() == pytest.approx(150 + np.pi * 1.5**2 / 2, rel=2e-3)
    assert (found["ae_mm"][BATCH - 500 : BATCH + 500] == 3).all()


def test_every_device_and_layout_gives_the_same_bits():
    tools = [*(tool for tool, _ in SHAPES.values()), mill(5)]
    dice = np.random.default_rng(1)
    paths = [
        path(dice.uniform((-20, -20, -6), (20, 20, 1), (4, 3)), step_mm, tool, step_mm == 50)
        for tool in range(len(tools))
        for step_mm in (0.1, 3, 50)
    ]
    devices = [info for info in find_devices() if info.matches("auto")]
    results = []
    for info, lanes in [*((info, None) for info in devices), (devices[0], 1)]:
        with StockDevice(info, lanes) as each:
            stock = in_cells(bar(44, -5, 0), joined(*paths), tools, each)
            found, after = simulate(stock, joined(*paths), tools, each)
        results.append((found, np.append(after.heights_mm, after.details[0].heights_mm)))
    assert results[0][0]["is_end_cutting"].any()
    for found, heights in results[1:]:
        for name in found.dtype.names:
            np.testing.assert_array_equal(found[name], results[0][0][name], name)
        np.testing.assert_array_equal(heights, results[0][1])


def test_a_missing_device_is_named():
    with pytest.raises(NoSuchDevice, match=r'matches "abacus"\. Present: '):
        simulate(BLOCK, path(line(0, 0, -1)), [mill()], "abacus")


def test_a_child_that_dies_is_reported_and_replaced(device):
    with StockDevice(device.label) as opened:
        opened.process._process.kill()
        with pytest.raises(DeviceError, match="The stock could not be simulated"):
            simulate(BLOCK, path(line(0, 0, -1)), [mill()], opened)
        assert simulate(BLOCK, path(line(0, 0, -1)), [mill()], opened)[0]["ap_mm"] == 1


def test_a_borrowed_child_goes_back_to_its_listing_unless_it_failed(device):
    slot = BLOCK, path(line(0, 0, -1)), [mill()]
    with closing(Listing(StockWorker)) as listing:
        with StockDevice(device.label, shared=listing) as first:
            borrowed = first.process
        with StockDevice(device.label, shared=listing) as second:
            assert simulate(*slot, second)[0]["ap_mm"] == 1 and second.process is borrowed
            borrowed._process.kill()
            with pytest.raises(DeviceError):
                simulate(*slot, second)
        assert listing.take(device) is None
