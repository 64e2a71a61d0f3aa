"""The logins that hold now, as one empty file each in a folder that the service can write.

A login is valid only while its file is there, so a full disk cannot stop a logout, and a lost
folder only ends logins. The folder also shows that the page has had users.
"""

import hashlib
import logging
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

from edgeopt.files import copy_owner, sync

log = logging.getLogger(__name__)

LASTS_S = 14 * 86400


def folder_for(config: Path, store: Path | str) -> Path:
    """Under systemd, the configuration's own folder is read-only."""
    if isinstance(store, Path):
        return store.with_name(f"{store.name}-logins")
    state = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    return Path(state or config.parent) / f"{config.name}-logins"


class Logins:
    """What the disk will not take holds in memory, until a restart."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._saw_users = folder, False
        self._unwritten: dict[Path, bool] = {}  # whether each holds

    @property
    def had_users(self) -> bool:
        return self._saw_users or os.path.isdir(self._folder)

    def note_users(self) -> None:
        self._saw_users = True
        with suppress(OSError):  # mostly because it is there
            self._folder.mkdir()
            copy_owner(self._folder.parent.stat(), self._folder)  # `users add` may run as root

    def begin(self) -> str:
        """Returns the new login's id."""
        self._drop_expired()
        path = self._file_of(id_ := secrets.token_urlsafe())
        try:
            path.touch()
        except OSError as error:
            log.warning("A login will end at the next restart, as it cannot be stored: %s", error)
            self._unwritten[path] = True
        return id_

    def holds(self, id_: str) -> bool:
        return self._unwritten.get(path := self._file_of(id_), os.path.exists(path))

    def end(self, id_: str) -> bool:
        """False if it would hold again after a restart."""
        self._unwritten.pop(path := self._file_of(id_), None)
        with suppress(OSError):
            path.unlink()
            sync(self._folder)  # or a power cut could bring it back
        if os.path.exists(path):
            self._unwritten[path] = False
        return path not in self._unwritten

    def _file_of(self, id_: str) -> Path:
        return self._folder / hashlib.sha256(id_.encode(errors="replace")).hexdigest()

    def _drop_expired(self) -> None:
        for path in self._folder.glob("[0-9a-f]" * 64):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > LASTS_S:
                    path.unlink()
