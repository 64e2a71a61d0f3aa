"""Sets or removes one key of a TOML text, and leaves every other line as it is.

tomlkit cannot do this: it counts the comments above a heading as part of the table before, and
removes them with that table. So tomllib tells where each statement ends and what it names.
"""

import re
import tomllib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from edgeopt.service.config.editing import ASSUMED, appended, dotted, pair_text

Keys = tuple[str, ...]

_BOM = "\ufeff"


class Statement(NamedTuple):
    """A heading has no `keys`, and a comment or an empty line has no `table` either."""

    text: str
    table: Keys = ()
    keys: Keys = ()

    @property
    def path(self) -> Keys:
        return self.table + self.keys

    @property
    def comment(self) -> str:
        """With the spaces before it."""
        for mark in re.finditer(r"[ \t]*#", self.text):
            if _parsed(self.text[: mark.start()]) is not None:
                return self.text[mark.start() :].rstrip("\r\n")
        return ""

    @property
    def is_assumed(self) -> bool:
        return f"# {ASSUMED}" in self.text and self.comment.lstrip().startswith(f"# {ASSUMED}")


def statements_of(text: str) -> Iterator[Statement]:
    """`text` must be valid TOML."""
    table: Keys = ()
    pending = ""
    for line in re.findall(r".*\n|.+", text.removeprefix(_BOM)):
        pending += line
        if (keys := _keys_in(pending)) is None:
            continue
        if pending.lstrip().startswith("["):
            yield Statement(pending, table := keys)
        else:
            yield Statement(pending, table if keys else (), keys)
        pending = ""


def with_value(text: str, path: Keys, value: Any, *, instead_of: str | None = None) -> str:
    """None removes the key, or the whole table. `instead_of` is a key beside it that gives way."""
    old = (*path[:-1], instead_of or path[-1])
    statements = list(statements_of(text))
    lines, ending = [each.text for each in statements], "\r\n" if "\r\n" in text else "\n"
    holders = [n for n, each in enumerate(statements) if each.keys and _is_in(old, each.path)]
    if holders and (value is not None or statements[holders[0]].path != old):
        lines[holders[0]] = _rewritten(statements[holders[0]], old, path[-1], value) + ending
    elif value is None:
        for place in _places_of(statements, old):
            lines[place] = ""
    elif (last := _last_beside(statements, path)) is not None:
        beside = statements[last]
        added = _indent(beside) + pair_text(path[len(beside.table) :], value)
        lines[last] = beside.text.rstrip("\r\n") + ending + added + ending
    else:
        return appended(text, f"\n[{dotted(path[:-1])}]\n{pair_text(path[-1:], value)}\n")
    return _BOM * text.startswith(_BOM) + "".join(lines)


def _is_in(path: Keys, table: Keys) -> bool:
    return path[: len(table)] == table


def _indent(statement: Statement) -> str:
    return statement.text[: -len(statement.text.lstrip())]


def _rewritten(statement: Statement, old: Keys, key: str, value: Any) -> str:
    """The key may lie deep in an inline table. A value that someone typed is assumed no longer."""
    whole = inner = tomllib.loads(statement.text)
    for each in old[len(statement.table) : -1]:
        inner = inner.setdefault(each, {})
    if value is None or key != old[-1]:
        inner.pop(old[-1], None)
    if value is not None:
        inner[key] = value
    keys = (*statement.keys[:-1], key) if statement.path == old else statement.keys
    for each in keys:
        whole = whole[each]
    comment = "" if statement.is_assumed else statement.comment
    return _indent(statement) + pair_text(keys, whole) + comment


def _places_of(statements: list[Statement], path: Keys) -> Iterator[int]:
    """Comments between a table's heading and its last key go with it, and all others stay."""
    between: list[int] = []
    is_under_it = False
    for place, each in enumerate(statements):
        if not each.path:
            between.append(place)
            continue
        if is_its := _is_in(each.path, path):
            if each.keys and is_under_it:
                yield from between
            elif not each.keys and between and not statements[between[-1]].text.strip():
                yield between[-1]
            yield place
        between, is_under_it = [], is_its and _is_in(each.table, path)


def _last_beside(statements: list[Statement], path: Keys) -> int | None:
    """The last statement that the key can follow, in its own table or in one with dotted keys."""
    for depth in range(len(path) - 1, 0, -1):
        for place, each in reversed(list(enumerate(statements))):
            is_near = _is_in(each.path, path[:depth]) and _is_in(path[:depth], each.table)
            # A table with no key yet gets a heading, unless its neighbours are dotted keys.
            if is_near and (depth == len(path) - 1 or each.keys):
                return place
    return None


@lru_cache(maxsize=2**14)
def _keys_in(text: str) -> Keys | None:
    """None while the statement is not yet whole."""
    if not (document := _parsed(text)):
        return None if document is None else ()
    if not text.lstrip().startswith("["):
        starts = (_parsed(f"{text[: sign.end()]}0") for sign in re.finditer("=", text))
        document = next(filter(None, starts))
    keys: Keys = ()
    while isinstance(document, dict) and document:
        [(key, document)] = document.items()
        keys += (key,)
    return keys


def _parsed(text: str) -> Any:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None
