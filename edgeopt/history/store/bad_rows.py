"""Rows that the database can never take. They go to `rejected`, so that all others are stored."""

import json
import logging
import time
from collections.abc import Sequence

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, StatementError

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Change, Peaks, Row, Tally, apply

log = logging.getLogger(__name__)

# The drivers raise the built-in ones for a value that they cannot even send.
WRITE_ERRORS = StatementError, UnicodeError, OverflowError
_TOO_LARGE, _TRIGGER_REFUSES = "54", "P0001"  # PostgreSQL's SQLSTATE
_WARN_EVERY_S = 10.0


def is_bad_row(error: Exception) -> bool:
    """Whether a value is at fault. A full disk, a lock or a missing table or right is not."""
    if not isinstance(error, DBAPIError) or isinstance(error, DataError | IntegrityError):
        return True
    state = getattr(error.orig, "sqlstate", None) or ""
    return state.startswith((_TOO_LARGE, _TRIGGER_REFUSES))


def cause_of(error: Exception) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]


class Sieve:
    def __init__(self) -> None:
        self._warn_at_s = 0.0

    def sift(self, engine: Engine, changes: Sequence[Change]) -> list[Change]:
        """The changes, with a row of `rejected` in place of each bad one. It commits nothing."""
        with engine.connect() as connection:
            return self._sift(connection, changes)

    def _sift(self, connection: Connection, changes: Sequence[Change]) -> list[Change]:
        if not (cause := _try(connection, changes)):
            return list(changes)
        if half := len(changes) // 2:
            return self._sift(connection, changes[:half]) + self._sift(connection, changes[half:])
        stand_in = _stand_in(changes[0], cause)
        table, payload = stand_in.values["topic"], stand_in.values["payload"]
        if _try(connection, [stand_in]):
            log.error("Neither %s nor rejected takes this row (%s): %s", table, cause, payload)
            return []
        if (now_s := time.monotonic()) >= self._warn_at_s:
            self._warn_at_s = now_s + _WARN_EVERY_S
            log.error("The database refuses a row of %s: %s. See table rejected.", table, cause)
        return [stand_in]


def _try(connection: Connection, changes: Sequence[Change]) -> str | None:
    """Why they do not fit, if so."""
    try:
        with connection.begin_nested():
            apply(connection, changes)
    except WRITE_ERRORS as error:
        if not is_bad_row(error):
            raise
        return cause_of(error) or type(error).__name__
    return None


def _stand_in(change: Change, cause: str) -> Row:
    """In ASCII, since a character may be what was refused."""
    if isinstance(change, Row):
        table, values = change
    elif isinstance(change, Tally):
        table = change.table
        values = dict(zip(table.c.keys(), (*change.key, *change.amounts), strict=True))
    elif isinstance(change, Peaks):
        table, values = tables.telemetry_peaks, change._asdict()
    else:
        table, values = tables.recommendations, change._asdict()
    reason = f"the database cannot take this row: {cause}".encode("ascii", "backslashreplace")
    row = {
        "ts": timestamp(time.time()),
        "topic": f"table {table.name}",
        "reason": reason[:1000].decode(),
        "payload": json.dumps(values, default=repr)[: tables.MAX_REJECTED_PAYLOAD_BYTES],
    }
    return Row(tables.rejected, row)
