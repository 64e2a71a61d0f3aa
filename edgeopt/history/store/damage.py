"""What becomes of a damaged SQLite file. It is never deleted."""

import logging
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Engine, NullPool, create_engine, insert, select
from sqlalchemy.exc import DBAPIError

from edgeopt.errors import InputError
from edgeopt.history.store import tables
from edgeopt.history.store.schema import REVISION, revision_of, up_to_date

log = logging.getLogger(__name__)


def is_damage(error: DBAPIError) -> bool:
    """A file that is no database at all may be somebody's, so that does not count."""
    return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT


def set_aside(path: Path) -> Path:
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    aside = path.with_name(f"{path.name}.damaged-{stamp}")
    while aside.exists():
        aside = aside.with_name(f"{aside.name}+")
    for ending in ("-wal", "-shm", ""):
        if (part := Path(f"{path}{ending}")).exists():
            part.rename(f"{aside}{ending}")
    return aside


def rescue_given_values(damaged: Path, engine: Engine) -> None:
    """Without them, a depth of cut that was sent once would fall back to the recipe's."""
    uri = f"{damaged.absolute().as_uri()}?mode=ro"
    old = create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(uri, uri=True), poolclass=NullPool
    )
    try:
        with old.connect() as stored:
            stored.exec_driver_sql("PRAGMA writable_schema = ON")  # reads on in a file cut short
            revision = None
            with suppress(DBAPIError):
                revision = revision_of(stored)
            for table in tables.REMEMBERED:  # one by one, so that those before the damage are kept
                with up_to_date(stored, revision or REVISION, [table]) as source:
                    rows = [row._asdict() for row in source.execute(select(table))]
                if rows:
                    with engine.begin() as connection:
                        connection.execute(insert(table), rows)
    except (InputError, OSError, DBAPIError) as error:
        log.error("Given values and wear are lost (%s). Send each tool's context again.", error)
