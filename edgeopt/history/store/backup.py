"""A consistent copy of the history, taken while the service writes on."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from sqlalchemy import make_url

from edgeopt.compute.child import Child
from edgeopt.errors import InputError
from edgeopt.files import replacing
from edgeopt.history.store.stopped import read_options


def back_up(store: Path | str, target: Path, *, checked: bool = True) -> None:
    """`target` appears only once it is whole and on disk, and, if `checked`, sound."""
    try:
        with replacing(target) as draft:
            if isinstance(store, Path):
                _copy_sqlite(store, draft)
                if checked and (damage := _damage_in(draft)):
                    raise InputError(
                        f"{store} is damaged, so no backup was written: {damage}. Keep your older "
                        "backups. The sqlite3 program's .recover saves what can still be read."
                    )
            else:
                _dump_postgres(store, draft)
    except (sqlite3.Error, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"The backup to {target} failed: {cause}.") from error


def _copy_sqlite(path: Path, target: Path) -> None:
    uri = path.absolute().as_uri()
    with (
        read_options(path) as options,
        closing(sqlite3.connect(f"{uri}?{urlencode(options)}", uri=True)) as source,
        closing(sqlite3.connect(target)) as copy,
    ):
        source.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")  # one file, with no log beside it


def _damage_in(copy: Path) -> str | None:
    """SQLite's backup copies pages without looking into them."""
    try:
        with closing(sqlite3.connect(copy)) as connection:
            [(finding,)] = connection.execute("PRAGMA integrity_check(1)")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_CORRUPT:
            raise
        return str(error)
    return None if finding == "ok" else str(finding).splitlines()[-1]


def _dump_postgres(store: str, target: Path) -> None:
    if not shutil.which("pg_dump"):
        raise InputError("A backup of PostgreSQL needs pg_dump. Install postgresql-client.")
    url = make_url(store).set(drivername="postgresql")
    secret = {"PGPASSWORD": url.password} if url.password else {}  # arguments are public
    place = url._replace(password=None).render_as_string()
    command = ["pg_dump", "--no-password", "--format=custom", f"--file={target}", place]
    with Child(command, env=os.environ | secret, stderr=subprocess.PIPE) as dump:
        said = dump.communicate()[1].decode(errors="replace")
    if dump.returncode:
        raise InputError(f"pg_dump failed: {said.strip()}")
