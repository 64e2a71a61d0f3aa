"""Bytes become text in one place, and the library there never picks the wrong encoding."""

import random
import re
from pathlib import Path

import pytest

from edgeopt.errors import InputError
from edgeopt.importers.text import table_text, words_in

SOURCE = Path(__file__).parents[2] / "edgeopt"
ODD = ["Ra [µm]", "Ø", "°", "Größe", "Ø8 90°", "m/s²", "±0,02", "½", "€/h", "3\xa0000", "“é”", "×"]  # noqa: RUF001
PLAIN = ["vc", "f", "0,15", "1.390", "-", "", "$%&#", '"a ""b"""', "coding: gbk", "T7"]
EXCEL = {  # by the name in its dialog
    "CSV": lambda text: text.encode("cp1252"),
    "CSV UTF-8": lambda text: text.encode("utf-8-sig"),
    "Unicode text": lambda text: text.encode("utf-16"),
    "Unicode text, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "UTF-8 with no mark": str.encode,
}


def random_table(draw):
    """From one cell to thousands, with odd letters in most of them or in only one."""
    width, height = draw.randint(1, 6), draw.choice([1, 1, 2, 5, 40, 600])
    words = draw.choice([PLAIN, PLAIN, PLAIN + ODD, ODD])
    rows = [draw.choices(words, k=width) for _ in range(height)]
    draw.choice([rows[0], rows[-1], draw.choice(rows)])[draw.randrange(width)] = draw.choice(ODD)
    return draw.choice(["\r\n", "\n"]).join(map(draw.choice(",;\t").join, rows))


@pytest.mark.parametrize("saved", EXCEL)
def test_a_table_reads_as_it_was_written(saved):
    draw = random.Random(saved)
    for _ in range(500):
        text = random_table(draw)
        assert table_text(EXCEL[saved](text)).text == text


@pytest.mark.parametrize("saved", EXCEL)
@pytest.mark.parametrize("rows", [5000, 800_000], ids=["long", "over 10 MB"])
def test_the_only_odd_letter_may_be_far_down(saved, rows):
    text = "100;0,15;1,390\r\n" * rows + "Größe\r\n" + "1;2;3\r\n" * 99
    is_same = table_text(EXCEL[saved](text)).text == text
    assert is_same


def test_any_bytes_give_text_or_a_message():
    draw, refused = random.Random(1), 0
    for _ in range(1000):
        content = draw.choice([b"", b"\xef\xbb\xbf", b"\xff\xfe"]) + draw.randbytes(20)
        assert words_in(content)
        try:
            text, encoding = table_text(content)
        except InputError as error:
            refused += "--encoding" in str(error)
        else:
            assert encoding in ("utf_8", "utf_16", "cp1252") and content.decode(encoding).endswith(
                text
            )
    assert 100 < refused < 900


@pytest.mark.parametrize("name", ["gbk", "Shift-JIS", "cp932", "Windows-1251", "UTF-16LE", "utf8"])
def test_a_named_encoding_is_taken_at_its_word(name):
    assert table_text("Скорость;1".encode(name), name).text == "Скорость;1"


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize("comment", ["(Ø)", "(T7 Fasenfräser Ø8 90°)", "; µ", ""])
def test_a_comment_reads_as_it_was_written(encoding, comment):
    assert words_in(comment.encode(encoding)) == comment


BY_HAND = re.compile(
    r"""utf.?8.?sig|ufeff|\bBOM|\\xef|\\xff\\xfe|charset_normalizer|chardet"""
    r"""|["'](?:latin.?1|iso.?8859.?1|cp1252|windows.1252|utf.?16)["']""",
    re.IGNORECASE,
)


def test_no_other_file_handles_a_mark_or_an_encoding():
    doing_so = [path for path in SOURCE.rglob("*.py") if BY_HAND.search(path.read_text())]
    assert doing_so == [SOURCE / "importers" / "text.py"]
