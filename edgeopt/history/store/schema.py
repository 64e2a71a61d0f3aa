"""The schema's revisions. All that reads a history sees the current one, and knows no other."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, MetaData, NullPool, Table, create_engine, inspect, select, text
from sqlalchemy.exc import OperationalError

from edgeopt.errors import InputError
from edgeopt.resources import resource_folder

if TYPE_CHECKING:
    from alembic.config import Config

REVISION = "0011"  # of the last file in migrations/versions
_ROLLED_UP = "0002"  # this migration works the roll-ups out from the raw rows
_BATCH_ROWS = 5000


def revision_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]


def is_known(revision: str) -> bool:
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory.from_config(_config(None)).walk_revisions()
    return any(script.revision == revision for script in scripts)


def upgrade(connection: Connection, revision: str = REVISION) -> None:
    from alembic import command

    command.upgrade(_config(connection), revision)


@contextmanager
def up_to_date(
    source: Connection, revision: str, only: Collection[Table] = ()
) -> Iterator[Connection]:
    """An older history is migrated in a temporary copy, which has the rows of `only` or of all.

    Its own file or server is left alone, as the older service may still be writing to it.
    """
    if revision == REVISION or not is_known(revision):
        yield source
        return
    names = {table.name for table in only if revision >= _ROLLED_UP}
    with tempfile.TemporaryDirectory(prefix="edgeopt-") as folder:
        engine = create_engine(f"sqlite:///{Path(folder, 'copy.db')}", poolclass=NullPool)
        with engine.connect() as copy:
            page_bytes = copy.exec_driver_sql("PRAGMA page_size").scalar_one()
            most_pages = shutil.disk_usage(folder).free // 2 // page_bytes + 1
            for pragma in ("journal_mode=OFF", "synchronous=OFF", f"max_page_count={most_pages}"):
                copy.exec_driver_sql(f"PRAGMA {pragma}")
            try:
                upgrade(copy, revision)
                _copy_rows(source, copy, names)
                upgrade(copy)
            except OperationalError as error:
                if getattr(error.orig, "sqlite_errorname", "") != "SQLITE_FULL":
                    raise
                raise InputError(
                    f"This history is from an older edgeopt, and {Path(folder).parent} has no room "
                    "for an upgraded copy. Set TMPDIR, or let `edgeopt run` upgrade the history."
                ) from None
            yield copy


def _copy_rows(source: Connection, copy: Connection, names: Collection[str]) -> None:
    (schema := MetaData()).reflect(copy, only=lambda name, _: name != "alembic_version")
    for table in schema.tables.values():
        if table.name in names or not names:
            with source.execute(select(table).execution_options(yield_per=_BATCH_ROWS)) as rows:
                for batch in rows.partitions():
                    copy.execute(table.insert(), [row._asdict() for row in batch])


def _config(connection: Connection | None) -> "Config":
    from alembic.config import Config  # slow to import, and seldom needed

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(resource_folder("migrations")).replace("%", "%%"))
    return config
