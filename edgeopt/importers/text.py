"""The one place where bytes become text. The bridge runs this too, and has no libraries."""

from collections.abc import Sequence
from typing import NamedTuple

from edgeopt.errors import InputError

WINDOWS = "cp1252"
MARK = "\ufeff"  # the byte order mark, with which Windows begins a text
_MARK_BYTES = MARK.encode()


class Text(NamedTuple):
    text: str
    encoding: str


def _read(content: bytes, encodings: Sequence[str]) -> Text | None:
    import charset_normalizer

    # Figures and codes are no prose, and a sample of them would mislead it. With none to judge,
    # it takes the first encoding that fits: one with its mark, then UTF-8, then the other.
    found = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=[*encodings], preemptive_behaviour=False
    ).best()
    return Text(str(found), found.encoding) if found else None


def table_text(content: bytes, told: str | None = None) -> Text:
    if found := _read(content, [told] if told else ["utf_8", "utf_16", WINDOWS]):
        return found
    if told:
        raise InputError(f'--encoding "{told}" is unknown, or is not that of this file.')
    raise InputError(
        "it is no workbook, and no text in UTF-8, UTF-16 or Windows-1252. "
        "Save it as xlsx or as CSV in UTF-8, or name its --encoding."
    )


def words_in(content: bytes) -> str:
    """A comment or a label among codes. It is never refused, as any bytes are Latin-1."""
    found = _read(content, ["utf_8", "latin_1"])
    assert found
    return found.text


def utf8_text(content: bytes) -> str:
    """For a format that fixes its encoding, as JSON and TOML do. Raises UnicodeDecodeError."""
    return content.removeprefix(_MARK_BYTES).decode()


def unmarked(content: bytes) -> bytes:
    """For a format that is read as bytes."""
    return content.removeprefix(_MARK_BYTES)


def byte_for_byte(code: bytes) -> str:
    """To search codes, which are ASCII. Each character keeps the place of its byte."""
    return code.decode("latin-1")
