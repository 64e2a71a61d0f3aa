"""One table, saved in many ways."""

import openpyxl
import pytest

from edgeopt.errors import InputError
from edgeopt.importers.tables.columns import Column
from edgeopt.models.training.table import read_tables
from edgeopt.units import unit_factor

CLEAN = "vc,f,Ra\n310,0.07,0.35\n350,0.1,0.62\n1390,0.13,1.125\n"
ROWS = [[310, 0.07, 0.35], [350, 0.1, 0.62], [1390, 0.13, 1.125]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read_saved(
        *contents, inputs=("vc_m_min=vc", "f_mm_rev=f"), outputs=("ra_um=Ra",), **options
    ):
        paths = [tmp_path / f"table{i}.csv" for i in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_tables(
            paths, [*map(Column.parse, inputs)], [*map(Column.parse, outputs)], **options
        )

    return read_saved


def rows_of(table):
    return [
        [*given, *got]
        for given, got in zip(table.inputs.tolist(), table.outputs.tolist(), strict=True)
    ]


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace("1390", "1.390"),
    "quoted thousands": CLEAN.replace("1390", '"1,390"'),
    "title": "Trial 7, H13\n\n" + CLEAN,
    "bare CR": CLEAN.replace("\n", "\r"),
    "letter case and spaces": CLEAN.upper().replace(",", " , "),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "repeated header": CLEAN.replace("350", "vc,f,Ra\n350"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows": ("Rauheit in µm, Stück für Stück\n" + GERMAN).encode("cp1252"),
}


@pytest.mark.parametrize("how", SAVED)
def test_the_same_rows(read, how):
    table = read(SAVED[how])
    assert rows_of(table) == ROWS and not table.skipped


def test_chinese_headers(read):
    content = CLEAN.replace("vc,f,Ra", "切削速度,进给量,表面粗糙度").encode("gbk")
    table = read(
        content,
        inputs=["vc_m_min=切削速度", "f_mm_rev=进给量"],
        outputs=["ra_um=表面粗糙度"],
        encoding="gbk",
    )
    assert rows_of(table) == ROWS


@pytest.mark.parametrize("label", ["Stähl", "不锈钢", "Сталь 45"])
def test_one_foreign_label_in_utf_8(read, label):
    table = read(f"steel,Ra\nH13,1\nP20,2\n{label}\0,3\n", inputs=["steel"])
    assert table.categories == {"steel": ["H13", "P20", label]}


def test_a_workbook(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Trial 7"], [], ["vc", "f", "Ra"], *ROWS):
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert rows_of(read((tmp_path / "book.xlsx").read_bytes())) == ROWS


def test_skipped_rows_are_counted_by_reason(read):
    table = read(CLEAN + "300,0.1,na\n300,,1\n300,0.1,broke\n300,0,1\n300,0,1,0,5\nTotal,9,9\n")
    assert rows_of(table) == ROWS
    assert set(table.skipped.items()) == {
        ("no ra_um", 1),
        ("no f_mm_rev", 1),
        ("ra_um not a number", 1),
        ("f_mm_rev not above 0", 1),
        ("more cells than the header", 1),
        ("a summary row", 1),
    }


def test_two_tables_with_two_spellings_and_units(read):
    table = read(
        CLEAN, "vc,F,Feed,Ra\n300,99,0.01,1\n", inputs=["vc_m_min=vc", "f_mm_rev=f|Feed:inch/rev"]
    )
    assert rows_of(table) == [*ROWS, [300, pytest.approx(0.254), 1]]


def test_text_columns_and_filters(read):
    text = "vc,steel,lab,Ra\n1,H13,a,1\n2,h13 ,a,2\n3,1045,A,3\n4,P20,b,4\n"
    table = read(text, inputs=["vc_m_min=vc", "steel"], where=[(Column.parse("lab"), "a")])
    assert table.categories == {"steel": ["1045", "H13"]}
    assert rows_of(table) == [[1, 1, 1], [2, 1, 2], [3, 0, 3]]
    assert table.skipped == {"lab other than a": 1}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "it is empty"),
        ("vc,feed,Ra\n1,2,3\n", 'no column "f". The columns are: vc, feed, Ra.'),
        ("vc,f,Ra\n", "no usable row"),
        ("vc,f,f,Ra\n1,2,3,4\n", 'Pick one, as in f_mm_rev="f#2"'),
        ("vc;f;Ra\n1,390;1;2\n", '"1,390" in row 2 may hold a decimal mark or a thousands'),
        ("vc;f;Ra\n1;0.1;2\n1;0,1;2\n", "mixes decimal marks"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
    ],
    ids=range(7),
)
def test_doubt_is_an_error_that_names_its_cause(read, content, words):
    with pytest.raises(InputError) as raised:
        read(content)
    assert words in str(raised.value)


def test_doubt_can_be_settled(read):
    assert rows_of(read("vc;f;Ra\n1,390;1;2\n", decimal=",")) == [[1.39, 1, 2]]
    assert rows_of(read("f,f,Ra\n2,3,4\n", inputs=["f_mm_rev=f#2"])) == [[3, 4]]


def test_force_is_not_taken_for_feed(read):
    with pytest.raises(InputError, match='both match the column "F"'):
        read("vc,feed,F\n1,2,3\n", outputs=["force_n=F"])


@pytest.mark.parametrize(
    ("name", "unit", "factor"),
    [
        ("f_mm_min", "inch/min", 25.4),
        ("f_mm_min", "mm/s", 60),
        ("n_rpm", "1/s", 60),
        ("n_rpm", "rev/s", 60),
        ("n_rpm", "rpm", 1),
        ("vc_m_min", "sfm", 0.3048),
        ("fz_mm", "inch/tooth", 25.4),
        ("ra_um", "microinch", 0.0254),
        ("force_n", "lbf", 4.448222),
        ("power_kw", "W", 0.001),
    ],
)
def test_units(name, unit, factor):
    assert unit_factor(name, unit) == pytest.approx(factor)


@pytest.mark.parametrize(
    ("name", "unit"), [("f_mm_rev", "mm/min"), ("n_rpm", "rad/s"), ("x", "mm"), ("ap_mm", "((")]
)
def test_wrong_units(name, unit):
    with pytest.raises(InputError):
        unit_factor(name, unit)
