"""Runs a user's own SQL so that it can change nothing."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import Connection, inspect

from edgeopt.errors import InputError, suggest
from edgeopt.history.store import tables
from edgeopt.history.store.database import Store, reading_as_stored

VIEWS = (
    *("latest_state", "tool_usage", "holds_by_reason", "prediction_error", "savings_by_day"),
    *("parts", "savings_by_program", "savings_by_program_tool"),
    *tables.views.tables,
)

_READ_ONLY = "`edgeopt sql` is read-only: it runs one SELECT, WITH, VALUES or EXPLAIN."
_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_DESCRIBING = re.compile(r"(table|index)_(x?info|list)|(quick|integrity)_check")
_FIRST_WORD = re.compile(r"(?:[\s(]|--[^\n]*|/\*.*?\*/)*+(\w*)", re.DOTALL)
_REFUSED = re.compile("authoriz|read-?only|one statement|multiple commands|modif|INTO is not")
_MISSING = re.compile(r'no such table: (?:main\.)?(\w+)|^relation "(\w+)" does not exist')


class Result(NamedTuple):
    columns: list[str]
    rows: Iterable[Sequence[Any]]


@contextmanager
def querying(store: Store, query: str) -> Iterator[Result]:
    """Rows are fetched as they are used, so a large result needs little memory."""
    first_word = _FIRST_WORD.findall(query)[0].lower()
    if not first_word:
        raise InputError('There is no query. Try: edgeopt sql "SELECT * FROM latest_state"')
    with reading_as_stored(store) as connection:
        schema = inspect(connection)
        names = [*schema.get_table_names(), *schema.get_view_names()]
        try:
            if connection.dialect.name == "sqlite":
                cursor = _on_sqlite(connection, query)
            else:
                cursor = _on_postgresql(connection, query, first_word)
            try:
                yield Result(_distinct(column[0] for column in cursor.description or ()), cursor)
            finally:
                cursor.close()
        except (connection.dialect.loaded_dbapi.Error, UnicodeEncodeError) as error:
            raise InputError(_explain(str(error), names)) from error


def _on_sqlite(connection: Connection, query: str) -> Any:
    """A file that is opened read-only still lets ATTACH and VACUUM INTO write other files."""
    driver: Any = connection.connection.driver_connection
    driver.isolation_level = None
    driver.set_authorizer(_authorize)
    driver.set_progress_handler(lambda: None, 100_000)  # lets Ctrl-C through
    return driver.execute(query)


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    is_allowed = (
        action in _READING
        or (action == sqlite3.SQLITE_PRAGMA and _DESCRIBING.fullmatch((subject or "").lower()))
        # SQLite asks this to set up json_each and its like. Nothing is written.
        or (action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def _on_postgresql(connection: Connection, query: str, first_word: str) -> Any:
    """One statement, in a read-only transaction that has begun and is never committed."""
    if first_word not in ("select", "with", "values", "table", "explain", "show"):
        raise InputError(_READ_ONLY)
    driver: Any = connection.connection.driver_connection
    driver.execute("SET TRANSACTION READ ONLY")
    # A superuser's SELECT can write files, as with lo_export.
    driver.execute(
        "SELECT set_config('role', rolname, true) FROM pg_roles"
        " WHERE rolname = 'pg_read_all_data' AND current_setting('is_superuser') = 'on'"
    )
    if first_word in ("explain", "show"):
        return driver.execute(query, prepare=True)  # a prepared text cannot hold two statements
    cursor = driver.cursor("edgeopt_sql")
    try:
        return cursor.execute(query)
    except BaseException:
        cursor.close()
        raise


def _distinct(names: Iterable[str]) -> list[str]:
    """A JSON object cannot hold a name twice."""
    columns: list[str] = []
    for name in names:
        unique, count = name, 1
        while unique in columns:
            count += 1
            unique = f"{name}_{count}"
        columns.append(unique)
    return columns


def _explain(error: str, names: Sequence[str]) -> str:
    cause = error.partition("\n")[0].rstrip(".")
    text = f"The query failed: {cause}."
    if missing := _MISSING.search(cause):
        name = missing[1] or missing[2]
        if name in VIEWS or name in tables.metadata.tables:
            return f"{text} This history is from an older edgeopt: `edgeopt run` upgrades it."
        return f"{text} {suggest(name, names)}"
    if _REFUSED.search(cause):
        return f"{text} {_READ_ONLY}"
    return text
