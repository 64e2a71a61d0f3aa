"""Tables as experimenters lay them out: merged cells, sub-headers, units and encodings."""

import csv
import io
import tracemalloc

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeopt.errors import InputError
from edgeopt.importers.tables.columns import Column
from edgeopt.models.training.table import read_tables
from edgeopt.units import unit_factor

STACKED = "vc,f,Ra,,,\n,,R1,R2,R3,Mean\n100,0.1,1,2,6,3\n200,0.2,4,5,9,6\n"


def read_saved(folder, content, inputs="vc_m_min=vc;f_mm_rev=f", outputs="ra_um=Ra", **options):
    path = folder / "table"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    columns = [[*map(Column.parse, each.split(";"))] for each in (inputs, outputs)]
    return read_tables([path], *columns, **options)


@pytest.fixture
def read(tmp_path):
    return lambda *arguments, **options: read_saved(tmp_path, *arguments, **options)


def workbook(rows, merged):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merged_cells.add(cells)
    book.save(file)
    return file.getvalue()


def test_a_merged_cell_holds_for_each_of_its_rows(read):
    rows = [["vc", "f", "Ra"], [100, 0.1, 2.15], [None, None, 2.68], [None, None, 3.22]]
    table = read(workbook([*rows, [None, 0.2, 4]], ["A2:A4", "B2:B4", "E1:XFD1048576"]))
    assert table.inputs.tolist() == [[100, 0.1]] * 3
    assert table.outputs[:, 0].tolist() == [2.15, 2.68, 3.22]
    assert table.skipped == {"no vc_m_min": 1}  # an empty cell is not a merged one


LAYOUTS = {
    "CSV": STACKED,
    "caption": "Ra\nTrial at 900 rpm,,,\n" + STACKED,
    "inputs in a group": STACKED.replace("vc,f,", "Settings,,").replace(",,R1", "vc,f,R1"),
    "units beside": STACKED.replace(",,R1", "m/min,mm/rev,R1"),
    "units below": STACKED.replace("Mean\n", "Mean\n[m/min],[mm/rev],µm,µm,µm,µm\n"),
    "repeated title": STACKED.replace("Ra,,,", "Ra,Ra,Ra,Ra"),
    "workbook": workbook(
        [[cell or None for cell in row] for row in csv.reader(STACKED.splitlines())],
        ["A1:A2", "B1:B2", "C1:F1"],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sub_headers(read, layout):
    def results(column):
        table = read(LAYOUTS[layout], outputs=f"ra_um={column}")
        assert not table.skipped
        return list(zip(table.inputs[:, 0], table.outputs[:, 0], strict=True))

    assert results("Mean") == results("ra/mean") == [(100, 3), (200, 6)]
    assert results("R1+R2+R3") == [(100, 1), (100, 2), (100, 6), (200, 4), (200, 5), (200, 9)]
    with pytest.raises(InputError, match='"Ra" stands over R1, R2, R3, Mean'):
        results("Ra")


def test_numbered_sub_headers_in_two_groups_with_units(read):
    text = "vc,f,Ra (µin),,Force [kN],\n,,1,2,1,2\n100,0.1,100,200,1,na\n"
    table = read(text, outputs="ra_um=Ra/1+Ra/2;force_n=Force/1")
    assert table.outputs.tolist() == [[2.54, 1000], [5.08, 1000]]
    with pytest.raises(InputError, match="Pick one"):
        read(text, outputs="ra_um=1")
    with pytest.raises(InputError, match="Only an output has replicates"):
        read(text, inputs="vc_m_min=vc+f", outputs="ra_um=Ra/1")


def test_data_under_an_unnamed_column_is_no_sub_header(read):
    assert read("vc,f,Ra,\n1,2,3,chipped\n4,5,6,\n").outputs.tolist() == [[3], [6]]


@pytest.mark.parametrize(
    ("name", "title", "factor"),
    [
        ("vc_m_min", "Speed (sfm)", 0.3048),
        ("vc_m_min", "SPEED [FT/MIN]", 0.3048),
        ("vc_m_min", "speed_sfm", 0.3048),
        ("vc_m_min", "vc in m/s", 60),
        ("vc_m_min", "Speed (V)", 1),
        ("f_mm_rev", "Feed (in/rev)", 25.4),
        ("f_mm_rev", "Feed (inches per rev)", 25.4),
        ("f_mm_rev", "feed_in_rev", 25.4),
        ("f_mm_rev", "Vorschub [mm/U]", 1),
        ("f_mm_min", "Feed IPM", 25.4),
        ("fz_mm", "Feed (ft)", 1),
        ("n_rpm", "Speed (N)", 1),
        ("n_rpm", "n (min⁻¹)", 1),
        ("ap_mm", "Depth (d) (in.)", 25.4),
        ("ap_mm", "Depth (dm)", 1),
        ("wear_mm", "VB at 10 min", 1),
        ("wear_mm", "VB (µm)", 0.001),
        ("tool_life_min", "Life (s)", 1 / 60),
        ("torque_nm", "Torque (lbf·ft)", 1.355818),
        ("hardness", "Hardness (kN)", 1),
        ("speed_mm_s", "Speed (mm/s)", 1),
    ],
)
def test_a_unit_in_the_header(read, name, title, factor):
    table = read(f"{title},Ra\n1,1\n", inputs=f"{name}={title}")
    assert table.inputs[0, 0] == pytest.approx(factor) and len(table.notes) == (factor != 1)


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("vc_m_min", "Speed (rpm)"),
        ("f_mm_rev", "Feed (mm/min)"),
        ("f_mm_rev", "Feed (mm/tooth)"),
        ("f_mm_rev", "Feed (in/stroke)"),
        ("force_n", "Force (kg)"),
    ],
)
def test_a_header_of_another_quantity_is_refused_unless_overruled(read, name, title):
    with pytest.raises(InputError, match="states a unit") as raised:
        read(f"{title},Ra\n7,1\n", inputs=f"{name}={title}")
    advice = str(raised.value).rpartition("as in ")[2].replace('"', "").removesuffix(".")
    assert read(f"{title},Ra\n7,1\n", inputs=advice).inputs[0, 0] == 7


def test_a_row_of_units_and_a_title_named_without_its_unit(read):
    table = read("vc,f,Ra [µin]\nsfm,ipr,-\n1000,0.01,100\n")
    assert [*table.inputs[0], *table.outputs[0]] == pytest.approx([304.8, 0.254, 2.54])


@pytest.mark.parametrize(
    ("name", "unit", "factor"),
    [
        ("n_rpm", "Hz", 60),
        ("n_rpm", "turns/s", 60),
        ("n_rpm", "cycles/min", 1),
        ("n_rpm", "min^-1", 1),
        ("f_mm_rev", "mm", 1),
        ("f_mm_rev", "mil/REV", 0.0254),
        ("feed_mm", "ipr", 25.4),
        ("mrr_cm3_min", "in^3/min", 16.387064),
        ("mrr_cm3_min", "mm³/s", 0.06),
        ("feed_override_percent", "factor", 100),
        ("feed_override_percent", "%", 1),
    ],
)
def test_counted_units(name, unit, factor):
    assert unit_factor(name, unit) == pytest.approx(factor)


@pytest.mark.parametrize(
    "pair",
    [
        "f_mm_rev mm/tooth",
        "f_mm_rev ipt",
        "f_mm_rev mm/z",
        "fz_mm mm/rev",
        "fz_mm ipr",
        "ap_mm mm/rev",
        "ra_um um/tooth",
        "n_rpm teeth/min",
        "n_rpm °/s",
        "n_rpm arcmin/s",
        "f_mm_min mm/rev/min",
        "feed_override_percent rev",
        "ap_mm mm**9**9**9",
    ],
)
def test_a_tooth_a_revolution_an_angle_and_a_length_are_not_each_other(pair):
    with pytest.raises(InputError, match="is not a unit for"):
        unit_factor(*pair.split())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_western_text_is_never_taken_for_another_script(read, encoding):
    text = '"Who",Ra [µm]\nFaë Dénä-Saçnîtî,1\nBjørn,2\n'
    table = read(text.encode(encoding), inputs="who", outputs="ra_um=Ra [µm]")
    assert table.categories == {"who": ["Bjørn", "Faë Dénä-Saçnîtî"]}
    assert len(table.notes) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", [None, "utf-8", "klingon", "hex"])
def test_another_encoding_must_be_named(read, encoding):
    content = "Скорость,Ra\n1,2\n".encode("cp1251")
    assert read(content, inputs="v=Скорость", encoding="cp1251").inputs.tolist() == [[1]]
    with pytest.raises(InputError, match="--encoding"):
        read(content, inputs="v=Скорость", encoding=encoding)


def test_a_csv_that_begins_like_a_zip_file(read):
    assert read("PK,vc,f,Ra\n1,2,3,4\n").outputs.tolist() == [[4]]


@pytest.mark.parametrize("before", ["", "vc,f,Ra\n" + "1,2,3\n" * 200], ids=["first", "later"])
@pytest.mark.parametrize("piece", [",", '"\n"' + "," * 997], ids=["one line", "many lines"])
def test_an_endless_row_is_refused_in_little_memory(read, before, piece):
    content = (before + piece * (20_000_000 // len(piece))).encode()
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"row \d+ has more than 1048576 characters"):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


NOTES = ["", "Trial", "Ra", "R1", "1", "2", "0,5", "mm", "(", "[in", '"a"', "\0", "Total"]


@given(st.lists(st.lists(st.sampled_from(NOTES), max_size=3), max_size=5), st.sampled_from(",;"))
def test_no_notes_above_the_header_change_the_table(tmp_path_factory, notes, separator):
    lines = [separator.join(row) for row in [*notes, ["vc", "f", "Ra"], ["7", "8", "9"]]]
    table = read_saved(tmp_path_factory.getbasetemp(), "\n".join(lines))
    assert (table.inputs.tolist(), table.outputs.tolist()) == ([[7, 8]], [[9]])
