"""Opens the database, durable and up to date. A store is a SQLite path or a PostgreSQL URL."""

import logging
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from edgeopt.errors import InputError
from edgeopt.history.store import tables
from edgeopt.history.store.backup import back_up
from edgeopt.history.store.damage import is_damage, rescue_given_values, set_aside
from edgeopt.history.store.disk import has_room_for_a_copy
from edgeopt.history.store.schema import REVISION, is_known, revision_of, up_to_date, upgrade
from edgeopt.history.store.stopped import keeping_log_files, read_options

log = logging.getLogger(__name__)

Store = Path | str

_MIGRATION_LOCK = 0xED6E0B7
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # what we acknowledge must outlive a power cut
    "journal_size_limit = 67108864",  # a log that a long reader made grow shrinks again
    "wal_autocheckpoint = 4000",
    "cache_size = -16000",
)


def describe(store: Store) -> str:
    """With no password."""
    return str(store) if isinstance(store, Path) else str(_url(store).set(query={}))


def open_database(store: Store) -> Engine:
    """Makes or migrates it. A damaged SQLite file is set aside, and a new one begun."""
    with _explaining(store, "opened"):
        try:
            return _open(store)
        except DBAPIError as error:
            if not (isinstance(store, Path) and is_damage(error)):
                raise
            return start_afresh(store, error)


def start_afresh(path: Path, damage: DBAPIError) -> Engine:
    aside = set_aside(path)
    log.error("%s is damaged: %s. It is kept as %s. Starting anew.", path, damage.orig, aside.name)
    engine = _open(path)
    rescue_given_values(aside, engine)
    return engine


def close_database(engine: Engine) -> None:
    """Leaves it readable for those who may not write."""
    if engine.dialect.name == "sqlite":
        with suppress(sqlite3.Error), keeping_log_files(Path(engine.url.database or "")):
            engine.dispose()
    engine.dispose()


def read_only_engine(store: Store, file_options: Mapping[str, str] | None = None) -> Engine:
    if isinstance(store, str):
        options = {"connect_timeout": 5, "options": "-c default_transaction_read_only=on"}
        return create_engine(_url(store), connect_args=options, pool_pre_ping=True)
    if not store.exists():
        raise _no_history(store)
    query = {"mode": "ro", "uri": "true", **(file_options or {})}
    return create_engine(URL.create("sqlite", database=store.as_uri(), query=query))


@contextmanager
def reading(store: Store, only: Collection[Table] = ()) -> Iterator[Connection]:
    """The history in today's schema. Name the tables if few are read, to keep a copy small."""
    with reading_as_stored(store) as stored:
        if (revision := revision_of(stored)) is None:
            raise _no_history(store)
        with up_to_date(stored, revision, only) as connection:
            yield connection


@contextmanager
def reading_as_stored(store: Store) -> Iterator[Connection]:
    """A read-only connection. A database error inside becomes an InputError."""
    file_options = read_options(store) if isinstance(store, Path) else nullcontext()
    with _explaining(store, "read"), file_options as options:
        engine = read_only_engine(store.absolute() if isinstance(store, Path) else store, options)
        try:
            with engine.connect() as connection:
                yield connection
        finally:
            engine.dispose()


def _no_history(store: Store) -> InputError:
    return InputError(f"There is no history at {describe(store)} yet. `edgeopt run` makes it.")


def _open(store: Store) -> Engine:
    if isinstance(store, Path):
        store.parent.mkdir(parents=True, exist_ok=True)
        url = URL.create("sqlite", database=str(store))
        engine = create_engine(url, connect_args={"timeout": 2, "cached_statements": 256})
        event.listen(engine, "connect", _prepare)
        event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    else:
        waits = {"connect_timeout": 5, "tcp_user_timeout": 20_000, "keepalives_idle": 20}
        engine = create_engine(_url(store), connect_args=waits)
        event.listen(engine, "connect", _limit_lock_waits)
    try:
        with engine.begin() as connection:
            _migrate(store, connection)
            for table in (*tables.REMEMBERED, tables.receipts):
                if table is not tables.profiles:  # they are large, and read one by one
                    connection.execute(select(table)).all()  # damage here would stop each start
    except BaseException:
        engine.dispose()
        raise
    return engine


def _migrate(store: Store, connection: Connection) -> None:
    if isinstance(store, str):  # boxes that start together take turns
        connection.execute(text("SET LOCAL lock_timeout = 0"))
        connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
    if (found := revision_of(connection)) == REVISION:
        return
    if found and not is_known(found):
        raise InputError(
            f"{describe(store)} was written by a newer edgeopt: its schema is {found}, and ours "
            f"is {REVISION}. Upgrade edgeopt, or go back to the backup from before the migration."
        )
    if found:
        if isinstance(store, Path):
            copy = store.with_name(f"{store.name}.schema-{found}")
        else:
            copy = Path(f"{_url(store).database}.schema-{found}.dump").absolute()
        if isinstance(store, Path) and not has_room_for_a_copy(store):
            log.warning("Migrating from schema %s with no backup: the disk has no room", found)
        else:
            log.info("Migrating from schema %s to %s. The backup is %s", found, REVISION, copy)
            back_up(store, copy, checked=False)  # damage must not stop the start
    upgrade(connection)


def _url(store: str) -> URL:
    try:
        return make_url(store).set(drivername="postgresql+psycopg")
    except (ArgumentError, ValueError):
        raise InputError("[store] url must be postgresql://USER@HOST:PORT/DATABASE.") from None


def _prepare(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # sqlite3's own transactions leave migrations out
    if connection.execute("PRAGMA page_count").fetchall() == [(0,)]:
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # so that it can give room back
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _limit_lock_waits(connection: Any, _: Any) -> None:
    """As in SQLite, a lock is then named as the trouble, and does not look like a hung thread."""
    connection.execute("SET lock_timeout = '2s'")
    connection.commit()


@contextmanager
def _explaining(store: Store, verb: str) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, OSError) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error.strerror
        key = "path" if isinstance(store, Path) else "url"
        raise InputError(f"[store] {key} {describe(store)} cannot be {verb}: {cause}.") from error
