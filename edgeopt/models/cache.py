"""Keeps slow results on disk. An entry that is missing, damaged or unwritable only costs time."""

import hashlib
import os
import pickle
import shutil
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

_CHECKSUM_BYTES = 32


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute()


class Entry:
    """The repr of `depends_on` must tell apart all that the result depends on, but our own code."""

    def __init__(self, kind: str, *depends_on: object) -> None:
        self._key = hashlib.sha256(repr((_code_digest(), kind, depends_on)).encode())
        self._path = _folder(kind) / self._key.hexdigest()

    def read(self) -> Any:
        """None if there is no sound entry."""
        with suppress(OSError), self._path.open("rb") as file:
            # As with built kernels, whoever writes an entry can run code in us.
            if os.fstat(file.fileno()).st_uid == os.geteuid():
                checksum, content = file.read(_CHECKSUM_BYTES), file.read()
                if checksum == self._checksum(content):
                    return pickle.loads(content)
        return None

    def write(self, value: object) -> None:
        content = pickle.dumps(value)
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.unlink(missing_ok=True)  # it may be another user's
            with open(self._path, "xb", opener=partial(os.open, mode=0o600)) as file:
                file.write(self._checksum(content) + content)  # if torn, it fails its checksum

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._key.digest() + content).digest()


def forget(kind: str) -> None:
    shutil.rmtree(_folder(kind), ignore_errors=True)


def _folder(kind: str) -> Path:
    return cache_home() / "edgeopt" / kind


@cache
def _code_digest() -> str:
    """An upgrade may lower a net differently, so it starts with nothing cached."""
    import numpy as np  # a device's child is started before the slow imports

    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(sources + np.__version__.encode()).hexdigest()
