"""Opens the database, durable and up to date."""

from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError

from edgeopt.errors import InputError
from edgeopt.resources import resource_folder


def open_database(path: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 2})
    event.listen(engine, "connect", _prepare)
    event.listen(engine, "begin", _begin)
    config = Config()
    config.set_main_option("script_location", str(resource_folder("migrations")).replace("%", "%%"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with engine.begin() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except CommandError as error:
        raise InputError(f"{path} was written by a newer edgeopt ({error}).") from error
    except (DBAPIError, OSError) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error.strerror
        raise InputError(f"[store] path {path} cannot be opened: {cause}.") from error
    return engine


def _prepare(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # sqlite3's own transactions leave migrations out
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")  # what we acknowledge must outlive a power cut


def _begin(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN")
