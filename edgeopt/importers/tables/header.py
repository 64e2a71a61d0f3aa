"""A header of titles, with sub-headers and a row of units if it has them, and its columns."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise, zip_longest
from typing import NamedTuple

from edgeopt.importers.tables.columns import Column, tidy
from edgeopt.importers.tables.grids import Cell
from edgeopt.importers.tables.stated_units import as_unit, unit_in, without_unit

_NUMBER_OR_TIME = re.compile(r"[-+\u2212']?[.,]?\d[\d.,:/ eET+Z-]*")
_LONGEST_TITLE = 500


class Heading(NamedTuple):
    """`group` is the title that stands over a sub-header."""

    title: str
    group: str = ""
    unit: str | None = None

    @property
    def full_title(self) -> str:
        return f"{self.group}/{self.title}" if self.group else self.title


class Place(NamedTuple):
    """One list for each column joined by +. Several indexes in one mean that it is ambiguous."""

    parts: list[list[int]]
    unit: str | None


class Header:
    """Made from a row and those below it, of which it takes the first `depth`."""

    def __init__(self, rows: Sequence[Sequence[Cell]]) -> None:
        top, *below = ([_text(cell) for cell in row] for row in rows[:3])
        self.has_sub_headers = bool(below) and _are_sub_headers(_spanning(top), below[0])
        if self.has_sub_headers:
            self.headings = _stacked(_spanning(top), below.pop(0))
        else:
            self.headings = [Heading(title, unit=unit_in(title)) for title in top]
        has_units = bool(below) and _are_units(below[0])
        for i, cell in enumerate(below[0][: len(self.headings)] if has_units else ()):
            if unit := as_unit(cell):
                self.headings[i] = self.headings[i]._replace(unit=unit)
        self.depth = 1 + self.has_sub_headers + has_units

    @cached_property
    def _names(self) -> list[tuple[Callable[[str], str], list[str]]]:
        """An exact spelling comes before one in another letter case: f and F may both exist."""
        whole = [(h.title, h.group) for h in self.headings]
        bare = [(without_unit(title), without_unit(group)) for title, group in whole]
        names = []
        for pairs in [whole] if bare == whole else [whole, bare]:
            spellings = [[title for title, _ in pairs]]
            if self.has_sub_headers:
                spellings += [[f"{g}/{title}" for title, g in pairs], [g for _, g in pairs]]
            folds: tuple[Callable[[str], str], ...] = (str, str.casefold)
            names += [(fold, list(map(fold, cells))) for fold in folds for cells in spellings]
        return names

    def locate(self, column: Column) -> Place | None:
        readings: list[tuple[str, str | None]] = []
        for spelling in column.spellings:
            title, _, unit = spelling.rpartition(":")
            readings += [(tidy(spelling), None), (tidy(title), unit.strip())]
        for fold, cells in self._names:
            for wanted, its_unit in readings:
                if wanted and (indexes := _occurrences(fold(wanted), cells)):
                    return Place([indexes], its_unit)
        for wanted, its_unit in readings:
            if "+" in wanted and all(parts := [self._find(part) for part in wanted.split("+")]):
                return Place(parts, its_unit)
        return None

    def _find(self, title: str) -> list[int]:
        found = (_occurrences(fold(title.strip()), cells) for fold, cells in self._names)
        return next(filter(None, found), []) if title.strip() else []


def _text(cell: Cell) -> str:
    return tidy(cell[:_LONGEST_TITLE]) if isinstance(cell, str) else f"{cell:.12g}"


def _spanning(titles: Sequence[str]) -> list[str]:
    """Some programs write a merged title into each of its cells."""
    return [title if title != before else "" for before, title in pairwise(["", *titles])]


def _has_numbers(cells: Sequence[str]) -> bool:
    return any(map(_NUMBER_OR_TIME.fullmatch, cells))


def _are_units(row: Sequence[str]) -> bool:
    return not _has_numbers(row) and any(map(as_unit, row))


def _are_sub_headers(top: Sequence[str], below: Sequence[str]) -> bool:
    """A title spans the empty cells to its right. Sub-headers may be 1, 2, 3, but data is not."""
    pairs = list(zip_longest(top, below, fillvalue=""))
    titled = [i for i, (title, _) in enumerate(pairs) if title]
    spans = [pairs[a:b] for a, b in zip(titled, [*titled[1:], len(pairs)], strict=False)]
    others = [first for first, *rest in spans if not (first[1] and any(sub for _, sub in rest))]
    if len(others) == len(spans) or _has_numbers(top):
        return False
    is_open_below = bool(others) and all(sub in ("", title) for title, sub in others)
    numbers = [sub for sub in below if _NUMBER_OR_TIME.fullmatch(sub)]
    return not numbers or (is_open_below and numbers[:2] == ["1", "2"])


def _stacked(top: Sequence[str], below: Sequence[str]) -> list[Heading]:
    is_caption = bool(top[0]) and not any(top[1:])
    headings, group = [], ""
    for title, sub in zip_longest(top, below, fillvalue=""):
        group = title or group
        if title and (sub in ("", title) or (as_unit(sub) and not is_caption and len(sub) > 1)):
            headings.append(Heading(title, unit=as_unit(sub) or unit_in(title)))
        elif is_caption or not sub:
            headings.append(Heading(sub, unit=unit_in(sub)))
        else:
            headings.append(Heading(sub, group, unit_in(sub) or unit_in(group)))
    return headings


def _occurrences(wanted: str, cells: Sequence[str]) -> list[int]:
    found = [i for i, cell in enumerate(cells) if cell == wanted]
    if not found and (numbered := re.fullmatch(r"(.*)#([1-9]\d{0,3})", wanted)):
        title, number = numbered[1].strip(), int(numbered[2])
        return [i for i, cell in enumerate(cells) if cell == title][number - 1 : number]
    return found
