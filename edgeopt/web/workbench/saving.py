"""The one way in which the page changes the configuration's file."""

import hashlib
import os
import re
import shutil
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from werkzeug.exceptions import Conflict, Forbidden

from edgeopt.errors import InputError
from edgeopt.files import write_whole
from edgeopt.service.config.editing import replace_file
from edgeopt.service.config.reading import config_file_of, read_toml, toml_in
from edgeopt.service.preflight import preflight

BACKUPS_KEPT = 20
CHANGED_MEANWHILE = (
    "The configuration has changed since this page read it, so nothing was saved. "
    "Check it as it is now, and save again."
)

_REMEMBERED = 64

_saving = threading.RLock()
_answers: dict[tuple[Path, Hashable], tuple[str, dict[str, Any]]] = {}


@dataclass(frozen=True)
class ConfigText:
    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> "ConfigText":
        read_toml(path)  # for its words about a file that is missing, too large or no TOML
        return cls(path, path.read_bytes().decode())

    @property
    def version(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:20]

    def document(self) -> dict[str, Any]:
        return toml_in(self.text.encode(), self.path)


def backup_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z.bak")


def why_read_only(path: Path, *, is_folder: bool = False) -> str | None:
    """A file is replaced whole, so its folder must be writable too."""
    real = Path(os.path.realpath(path))
    for each in [real] if is_folder else [real, real.parent]:
        if not each.exists():
            return f"{each} does not exist."
        if not os.access(each, os.W_OK):
            return (
                f"The service may not write to {each}. Its systemd unit forbids that unless told "
                "otherwise: docs/workbench.md has the lines that allow it."
            )
    return None


def check(before: ConfigText, after: ConfigText) -> list[str]:
    """Raises InputError unless only tools differ and `check` would pass. Returns its cautions."""
    path = before.path
    try:
        document = after.document()
        if _not_ours(before.document(), document) != _not_ours(document, document):
            raise InputError("The page may change only tools and their numbers, and names no file.")
        return preflight(path, config_file_of(path, document)).cautions
    except InputError as error:
        raise InputError(str(error).replace(f"{path}: ", "")) from error


def _not_ours(document: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """All that an edit must leave alone. Of a tool, only `tap_test` names files."""
    machines = {
        name: {key: value for key, value in machine.items() if key != "tools"}
        for name, machine in document.get("machines", {}).items()
    }
    tools = document.get("tools", {})
    tests = {name: tools.get(name, {}).get("tap_test") for name in after.get("tools", {})}
    return document | {"machines": machines, "tools": tests}


def once(path: Path, request: Hashable, act: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """A request that comes again, as its answer was lost, gets the answer of the first."""
    with _saving:
        key, version = (path, request), ConfigText.read(path).version
        if key not in _answers or _answers[key][0] == version:  # then it has been undone since
            _answers[key] = version, act()
        if len(_answers) > _REMEMBERED:
            del _answers[next(iter(_answers))]
        return _answers[key][1]


def save(before: ConfigText, after: ConfigText) -> tuple[Path, list[str]]:
    """Returns the backup, and the cautions of `check`."""
    path = Path(os.path.realpath(before.path))
    if why := why_read_only(path):
        raise Forbidden(f"Nothing was saved. {why}")
    cautions = check(before, after)
    backup = backup_of(path)
    with _saving:
        if ConfigText.read(before.path) != before:
            raise Conflict(CHANGED_MEANWHILE)
        try:
            backup.touch(0o600, exist_ok=False)  # it may hold a database's password
            write_whole(backup, before.text)
            if backup.stat().st_gid == path.stat().st_gid:
                shutil.copymode(path, backup)
            replace_file(path, before.text.encode(), after.text.encode())
        except (OSError, InputError) as error:
            backup.unlink(missing_ok=True)
            raise InputError(f"Nothing was saved: {getattr(error, 'strerror', error)}") from error
        ours = re.compile(rf"{re.escape(path.name)}\.\d{{8}}T\d{{6}}\.\d{{6}}Z\.bak")
        for old in sorted(filter(ours.fullmatch, os.listdir(path.parent)))[:-BACKUPS_KEPT]:
            path.with_name(old).unlink(missing_ok=True)
    return backup, cautions
