"""Stock from an STL file, and the file that one operation leaves for the next."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from manifold3d import Manifold
from support.stock_oracles import joined, mill, path

from edgeopt.errors import InputError
from edgeopt.stock import (
    StockDevice,
    bar,
    box,
    columns,
    from_stl,
    on_lathe,
    save_stl,
    simulate,
    stl,
)


def triangles_of(solid):
    mesh = solid.to_mesh()
    return np.array(mesh.vert_properties)[np.array(mesh.tri_verts)]


def binary(triangles, title=b"solid, though binary"):
    records = np.zeros((len(triangles), 50), np.uint8)
    records[:, 12:48] = triangles.astype("<f4").reshape(-1, 9).view(np.uint8)
    return title.ljust(80) + len(triangles).to_bytes(4, "little") + records.tobytes()


def text(triangles):
    facets = (
        " facet normal 0 0 0\n  outer loop\n"
        + "".join(f"   vertex {x:e} {y:e} {z:e}\n" for x, y, z in corners)
        + "  endloop\n endfacet\n"
        for corners in triangles
    )
    return f"solid vertex block\n{''.join(facets)}endsolid vertex block\n"


def enclosed_mm3(triangles):
    """Right only for a closed surface that faces outwards."""
    moved = triangles + (7, 11, 13)  # noqa: RUF005 - an array
    return np.linalg.det(moved).sum() / 6


BRICK = triangles_of(Manifold.cube((30, 20, 10)))


@pytest.fixture(scope="module")
def opened(device):
    with StockDevice(device) as stock_device:
        yield stock_device


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("stl") / "stock.stl"

    def run(content, scale=1.0):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return from_stl(file, scale)

    return run


@pytest.mark.parametrize(
    "content",
    [
        binary(BRICK),
        binary(BRICK) + b"\r\n",
        text(BRICK),
        "\ufeff" + text(BRICK).upper().replace("\n", "\r\n\r\n").replace(" ", "\t"),
        text(BRICK[:5]) + text(BRICK[5:]),
        text(BRICK).replace("block", "Träger").encode("latin-1"),
    ],
    ids=["binary", "padded", "text", "windows", "two solids", "latin-1"],
)
def test_each_way_to_save_a_brick(read, content):
    stock = read(content, 25.4)
    assert stock.bounds == (0, 0, 0, 762, 508, 254)
    assert stock.triangles == pytest.approx(BRICK * 25.4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is not an STL file"),
        ("G0 X1\n", "is not an STL file"),
        (binary(BRICK)[:-7], "cut short"),
        (text(BRICK)[:-200], "cut short"),
        ("solid a\nendsolid a\n", "holds no triangles"),
        (text(BRICK).replace(".", ","), "line 4: .* is not three numbers with points"),
        (text(BRICK).replace("   vertex", "   point", 1), "does not have three vertices"),
        (binary(BRICK * np.nan), "not a number"),
        (binary(BRICK * 1000), "measures 30000 mm along X.*its units"),
        (binary(BRICK * (1, 1, 0)), "measures 0 mm along Z"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_file_that_is_missing_or_too_large(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cannot be read: No such file"):
        from_stl(tmp_path / "none.stl")
    monkeypatch.setattr(stl, "LARGEST_FILE_MB", 1)
    (tmp_path / "big.stl").write_bytes(bytes(2**20 + 1))
    with pytest.raises(InputError, match="larger than 1 MB"):
        from_stl(tmp_path / "big.stl")


@given(st.booleans(), st.integers(0, 700), st.integers(0, 9), st.binary(max_size=9))
def test_a_damaged_file_is_a_stock_or_an_input_error(read, is_text, at, removed, inserted):
    content = text(BRICK).encode() if is_text else binary(BRICK)
    try:
        stock = read(content[:at] + inserted + content[at + removed :])
    except InputError:
        return
    assert np.isfinite(stock.triangles).all() and len(stock.triangles) == 12


def test_a_casting_is_cut_as_its_top_surface_and_all_under_it(read, opened):
    casting = Manifold.sphere(20, 128).trim_by_plane((0, 0, 1), 0) - Manifold.cylinder(30, 4, 4, 64)
    hollow = casting - Manifold.cube((4, 4, 4)).translate((8, 0, 6))
    stock = read(binary(triangles_of(hollow)))
    [found], _ = simulate(stock, path([(-50, 0, 5), (50, 0, 5)]), [mill(50)], opened)
    above = casting.trim_by_plane((0, 0, 1), 5)
    assert found["volume_mm3"] == pytest.approx(above.volume(), rel=2e-3)
    assert found["ap_mm"] == pytest.approx(above.bounding_box()[5] - 5, abs=0.02)


ROUGHING = joined(
    path([(-30, -3, -8), (30, 4, -8)]),
    path([(-10, 14, 1), (-10, 14, -20)]),
    path([(5, -15, 0), (15, -15, -2)]),
)


@pytest.mark.parametrize("through_a_file", [False, True])
@pytest.mark.parametrize("diameter_mm", [10, 3])
def test_what_one_operation_leaves_starts_the_next(opened, tmp_path, through_a_file, diameter_mm):
    _, left = simulate(box(-20, -20, -12, 20, 20, 0), ROUGHING, [mill()], opened)
    if through_a_file:
        save_stl(left, tmp_path / "left.stl", 25.4)
        left = from_stl(tmp_path / "left.stl", 25.4)
    beside = (10 - diameter_mm) / 2
    rapid = path([(-30, beside - 3, -8), (30, beside + 4, -8)], is_probe=True)
    finish = path([(-30, beside - 2.5, -8), (30, beside + 4.5, -8)], 3)
    found, _ = simulate(left, joined(rapid, finish), [mill(diameter_mm)], opened)
    assert not found["is_in_stock"][0]
    assert found["ap_mm"][6:-6] == pytest.approx(8, abs=0.01)
    assert (found["ae_mm"][6:-6] >= 0.47).all() and (found["ae_mm"][6:-6] < 1.05).all()


@pytest.mark.parametrize("most_triangles", [1_000_000, 3000])
def test_a_saved_stock_is_closed_and_holds_all_the_material(
    opened, tmp_path, monkeypatch, most_triangles
):
    monkeypatch.setattr(columns, "MOST_TRIANGLES", most_triangles)
    found, left = simulate(box(-20, -20, -12, 20, 20, 0), ROUGHING, [mill()], opened)
    save_stl(left, tmp_path / "left.stl")
    saved = from_stl(tmp_path / "left.stl")
    nothing = path([(0, 0, 9), (1, 0, 9)])
    _, again = simulate(saved, nothing, [mill()], opened)
    assert saved.bounds == left.bounds and len(saved.triangles) <= most_triangles
    assert (again.heights_mm >= left.heights_mm).all()
    spare_mm3 = enclosed_mm3(saved.triangles) - (40 * 40 * 12 - found["volume_mm3"].sum())
    walls_mm2 = 2 * 40 * 8 + 10 * np.pi * 12 + 60
    assert 0 < spare_mm3 < walls_mm2 * saved.slack_mm


def test_a_model_is_spun_for_a_lathe_and_saved_again(read, tmp_path):
    hexagon = Manifold.cylinder(20, 15, 15, 6) - Manifold.cylinder(8, 5, 5, 256)
    profile = on_lathe(
        read(
            binary(triangles_of(hexagon + Manifold.cylinder(30, 10, 4, 256).translate((0, 0, 20))))
        )
    )
    x, z = np.array([(14.9, 5), (15.1, 5), (4.9, 5), (5.1, 5), (0, 9), (6.9, 35), (7.1, 35)]).T
    expected = [True, False, False, True, True, True, False]
    assert profile.has_material_at(x, z).tolist() == expected
    save_stl(profile, tmp_path / "turned.stl")
    saved = from_stl(tmp_path / "turned.stl")
    assert on_lathe(saved).has_material_at(x, z).tolist() == expected
    exact_mm3 = np.pi * (15**2 * 20 - 5**2 * 8 + 10 * (100 + 40 + 16))
    assert enclosed_mm3(saved.triangles) == pytest.approx(exact_mm3, rel=5e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: box(0, 0, 0, 10, 10, 0), "measures 0 mm along Z"),
        (lambda: box(0, 0, 0, np.inf, 10, 1), "not a number"),
        (lambda: bar(20, 0, 50, bore_mm=20), "must exceed its bore"),
        (lambda: bar(np.nan, 0, 50), "must exceed its bore"),
    ],
)
def test_a_stock_with_no_size_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_box_takes_any_two_opposite_corners():
    assert box(10, 0, 0, 0, 20, -5).bounds == (0, 0, -5, 10, 20, 0)
