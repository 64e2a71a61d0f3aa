"""How a user names a column."""

import unicodedata
from typing import NamedTuple, Self

from edgeopt.errors import InputError


class Column(NamedTuple):
    """`NAME`, or `NAME=` and `HEADER`, `HEADER:UNIT`, `ONE|OTHER`, `HEADER#2` or `ONE+TWO`."""

    name: str
    spellings: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        name, has_header, headers = (part.strip() for part in text.partition("="))
        spellings = tuple(h.strip() for h in headers.split("|")) if has_header else (name,)
        if not name or not all(spellings):
            raise InputError(f'"{text}" should be NAME or NAME=COLUMN.')
        return cls(name, spellings)


def tidy(text: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFKC", text).split())
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced)).strip()
