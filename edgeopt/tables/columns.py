"""How a user names a column, and how that name is found in a header."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple, Self

from edgeopt.errors import InputError


class Column(NamedTuple):
    """`NAME`, `NAME=HEADER`, `NAME=HEADER:UNIT`, `NAME=ONE|OTHER`, or `NAME=HEADER#2`."""

    name: str
    spellings: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        name, has_header, headers = (part.strip() for part in text.partition("="))
        spellings = tuple(h.strip() for h in headers.split("|")) if has_header else (name,)
        if not name or not all(spellings):
            raise InputError(f'"{text}" should be NAME or NAME=COLUMN.')
        return cls(name, spellings)


class Place(NamedTuple):
    """Several indexes mean that the header is ambiguous."""

    indexes: list[int]
    unit: str | None


def tidy(text: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFKC", text).split())
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced)).strip()


def locate(column: Column, header: Sequence[str]) -> Place | None:
    """An exact spelling comes before one in another letter case: f and F may both exist."""
    for fold in (tidy, lambda text: tidy(text).casefold()):
        cells = [fold(cell) for cell in header]
        for spelling in column.spellings:
            title, _, unit = spelling.rpartition(":")
            for wanted, its_unit in ((spelling, None), (title, unit.strip())):
                if wanted and (indexes := _occurrences(fold(wanted), cells)):
                    return Place(indexes, its_unit)
    return None


def _occurrences(wanted: str, cells: Sequence[str]) -> list[int]:
    found = [i for i, cell in enumerate(cells) if cell == wanted]
    if not found and (numbered := re.fullmatch(r"(.*)#([1-9]\d{0,3})", wanted)):
        title, number = numbered[1].strip(), int(numbered[2])
        return [i for i, cell in enumerate(cells) if cell == title][number - 1 : number]
    return found
