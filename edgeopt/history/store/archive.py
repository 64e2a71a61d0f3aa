"""The compressed files beside a SQLite history, which hold the raw rows that have left it.

A file is one table's rows, as lines of JSON, and never changes. After a crash or a restored backup
a row may be in several files and in the database too, so readers drop repeats.
"""

import gzip
import heapq
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Table

from edgeopt.errors import InputError
from edgeopt.files import write_whole
from edgeopt.history.store.raw import RAW

ENDING = ".jsonl.gz"
_NAME = re.compile(r"([a-z]+)_([^_]+)_([^_]+)_([^_]+)_[0-9a-f]{8}" + re.escape(ENDING))
_GZIP = 31  # zlib's name for that form


class File(NamedTuple):
    """Its name has the time at which its last row arrived, and the span of its rows' `ts`."""

    path: Path
    table: str
    arrived: str
    first: str
    last: str


class Message(NamedTuple):
    """What a replay needs of a row."""

    ts: str
    id: int
    tool: str | None
    payload: str


class Draft:
    """Gathers a file in memory."""

    def __init__(self, table: Table) -> None:
        self._table, self._packer = table, zlib.compressobj(6, wbits=_GZIP)
        self._arrivals, self._stamps = list[str](), list[str]()
        self.data = bytearray()

    def add(self, row: Mapping[Any, Any]) -> None:
        self._arrivals.append(row[RAW[self._table][1]])
        self._stamps.append(row["ts"])
        line = json.dumps(dict(row), separators=(",", ":"), default=repr)
        self.data += self._packer.compress(f"{line}\n".encode())

    def save(self, folder: Path) -> None:
        self.data += self._packer.flush()
        times = map(_in_a_name, (max(self._arrivals), min(self._stamps), max(self._stamps)))
        name = "_".join((self._table.name, *times, f"{zlib.crc32(self.data):08x}"))
        write_whole(folder / f"{name}{ENDING}", bytes(self.data))


def folder_of(store: Path) -> Path:
    return Path(f"{store.resolve()}.archive")  # on the same disk, if `store` is a link


def files_in(folder: Path) -> list[File]:
    try:
        paths = list(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [file_at(path) for path in paths if _NAME.fullmatch(path.name)]


def file_at(path: Path) -> File:
    if not (name := _NAME.fullmatch(path.name)):
        raise InputError(f"{path} is not named as a file of the archive. Give it its old name.")
    return File(path, *name.groups())


def delete_before(folder: Path, ts: str) -> None:
    for file in files_in(folder):
        if file.arrived < _in_a_name(ts):
            file.path.unlink(missing_ok=True)


def read_messages(
    files: Iterable[File], table: Table, machine: str, since: str, until: str
) -> Iterator[Message]:
    """In order of time, with few files in memory at once. A row may come more than once."""
    start, end = _in_a_name(since), _in_a_name(until)
    chosen = [f for f in files if f.table == table.name and f.last >= start and f.first <= end]
    waiting: list[tuple[str, int, int, Message]] = []
    for number, file in enumerate(sorted(chosen, key=attrgetter("first"))):
        while waiting and _in_a_name(waiting[0][0]) < file.first:
            yield heapq.heappop(waiting)[-1]
        for row in _rows_in(file.path):
            if row["machine"] == machine and since <= row["ts"] < until:
                message = Message(*(row[name] for name in Message._fields))
                heapq.heappush(waiting, (message.ts, message.id, number, message))
    yield from (entry[-1] for entry in sorted(waiting))


def each_once(*sources: Iterable[Message]) -> Iterator[Message]:
    """Merges them. Each is in order of time and id."""
    key = attrgetter("ts", "id")
    for _, alike in groupby(heapq.merge(*sources, key=key), key):
        yield from dict.fromkeys(alike)


def _rows_in(path: Path) -> Iterator[dict[str, Any]]:
    try:
        with gzip.open(path) as lines:
            yield from map(json.loads, lines)
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}. Move it away, to go on.") from error


def _in_a_name(ts: str) -> str:
    """Many file systems take no colon. Such times still sort."""
    return re.sub(r"[^0-9A-Za-z.-]", "", ts)
