"""Adds, sets or removes keys of a TOML text, and leaves every other line as it is.

tomlkit cannot do this: it counts the comments above a heading as part of the table before, and
removes them with that table. So tomllib tells where each statement ends and what it names.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import tomlkit

from edgeopt.importers.text import MARK

Keys = tuple[str, ...]

ASSUMED = "assumed"


class Statement(NamedTuple):
    """A heading has no `keys`, and a comment, an empty line or a file's mark no `table` either."""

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
            if parsed(self.text[: mark.start()]) is not None:
                return self.text[mark.start() :].rstrip("\r\n")
        return ""

    @property
    def is_assumed(self) -> bool:
        return f"# {ASSUMED}" in self.text and self.comment.lstrip().startswith(f"# {ASSUMED}")


def statements_of(text: str) -> Iterator[Statement]:
    """`text` must be valid TOML."""
    table: Keys = ()
    pending = ""
    for line in re.findall(rf"^{MARK}|.*\n|.+", text):
        pending += line
        if (keys := _keys_in(pending)) is None:
            continue
        if pending.lstrip().startswith("["):
            yield Statement(pending, table := keys)
        else:
            yield Statement(pending, table if keys else (), keys)
        pending = ""


def section_text(names: Keys, keys: Mapping[Any, Any], comments: Mapping[str, str] = {}) -> str:
    """A table of tables becomes dotted keys, one line each. A key may be a tuple of names."""
    lines = [f"\n[{dotted(names)}]"]
    for key, value in keys.items():
        path = key if isinstance(key, tuple) else (key,)
        if isinstance(value, dict):
            lines += [pair_text((*path, inner), each) for inner, each in value.items()]
        else:
            lines.append(pair_text(path, value) + f"  # {comments.get(key)}" * (key in comments))
    return "\n".join(lines) + "\n"


def dotted(names: tuple[str, ...]) -> str:
    return ".".join(f'"{n}"' if n.isdecimal() else tomlkit.key(n).as_string() for n in names)


def pair_text(names: tuple[str, ...], value: Any) -> str:
    if isinstance(value, dict):
        return f"{dotted(names)} = {{ {', '.join(pair_text((k,), v) for k, v in value.items())} }}"
    return f"{dotted(names)} = {tomlkit.item(value).as_string()}"


def appended(text: str, more: str) -> str:
    """With the file's own line ending."""
    more = "\n" + more if more and text and not text.endswith("\n") else more
    return text + more.replace("\n", _ending_of(text))


def with_added(text: str, table: Keys, values: Mapping[str, Any]) -> str:
    """For keys that the table lacks, in whichever way it is written. Every byte stays."""
    statements = list(statements_of(text))
    lines, ending = [each.text for each in statements], _ending_of(text)

    def pairs(depth: int) -> list[str]:
        return [pair_text((*table[depth:], key), value) for key, value in values.items()]

    path = (*table, next(iter(values)))
    if (place := _holder_of(statements, path)) is not None:
        holder = statements[place]
        # Which brace closes the table shows when the result is parsed.
        edits = (
            holder.text[: brace.start()]
            + gap
            + ", ".join(pairs(depth))
            + holder.text[brace.start() :]
            for depth in range(len(table), len(holder.path) - 1, -1)
            for brace in reversed(list(re.finditer(r"[ \t]*}", holder.text)))
            for gap in (", ", " ")
        )
        keys = path[len(holder.table) :]
        lines[place] = next((edit for edit in edits if _has(parsed(edit), keys)), holder.text)
    elif (place := _last_beside(statements, path)) is not None:
        beside = statements[place]
        added = (_indent(beside) + pair + ending for pair in pairs(len(beside.table)))
        lines[place] = beside.text.rstrip("\r\n") + ending + "".join(added)
    else:
        return appended(text, "\n".join([f"\n[{dotted(table)}]", *pairs(len(table)), ""]))
    return "".join(lines)


def with_value(text: str, path: Keys, value: Any, *, instead_of: str | None = None) -> str:
    """None removes the key, or the whole table. `instead_of` is a key beside it that gives way."""
    old = (*path[:-1], instead_of or path[-1])
    statements = list(statements_of(text))
    lines, place = [each.text for each in statements], _holder_of(statements, old)
    if place is not None and (value is not None or statements[place].path != old):
        holder = statements[place]
        if value is not None and not _has(parsed(holder.text), old[len(holder.table) :]):
            return with_added(text, path[:-1], {path[-1]: value})
        lines[place] = _rewritten(holder, old, path[-1], value) + _ending_of(text)
    elif value is None:
        for place in _places_of(statements, old):
            lines[place] = ""
    else:
        return with_added(text, path[:-1], {path[-1]: value})
    return "".join(lines)


def keys_marked_assumed(text: str) -> defaultdict[Keys, set[str]]:
    """By table. A mark lasts until the user takes its comment away."""
    marked = defaultdict(set)
    for statement in statements_of(text):
        if statement.keys and statement.is_assumed:
            marked[statement.path[:-1]].add(statement.path[-1])
    return marked


def _ending_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _holder_of(statements: list[Statement], path: Keys) -> int | None:
    """The statement that sets this key, or an inline table around it."""
    return next(
        (n for n, each in enumerate(statements) if each.keys and _is_in(path, each.path)), None
    )


def _has(document: Any, path: Keys) -> bool:
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document is not None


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
    if not (document := parsed(text)):
        return None if document is None else ()
    if not text.lstrip().startswith("["):
        starts = (parsed(f"{text[: sign.end()]}0") for sign in re.finditer("=", text))
        document = next(filter(None, starts))
    keys: Keys = ()
    while isinstance(document, dict) and document:
        [(key, document)] = document.items()
        keys += (key,)
    return keys


def parsed(text: str) -> Any:
    """None if it is no TOML."""
    try:
        return tomllib.loads(text.removeprefix(MARK))
    except tomllib.TOMLDecodeError:
        return None
