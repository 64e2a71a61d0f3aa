"""Checks an edit of a configuration file, and puts it in the file's place."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgeopt.errors import InputError
from edgeopt.files import replacing
from edgeopt.service.config.loader import build_config
from edgeopt.service.config.reading import MAX_CONFIG_BYTES, config_file_of
from edgeopt.service.config.toml_text import parsed


def check_addition(path: Path, before: str, after: str, expected: Mapping[str, Any]) -> None:
    """Passes only a text that says what is `expected`, keeps all of `before`, and loads."""
    rest = iter(after)
    if len(after.encode()) > MAX_CONFIG_BYTES:
        raise InputError(f"{path} would be larger than {MAX_CONFIG_BYTES >> 20} MiB.")
    if parsed(after) != expected or not all(character in rest for character in before):
        raise InputError(
            f"{path} cannot be added to as it is written. Give each of its tools and machines a "
            "heading of its own, as in [tools.em12]."
        )
    build_config(path, config_file_of(path, dict(expected)))


def replace_file(path: Path, before: bytes, content: bytes) -> None:
    """The service may read it at any moment, and may be another user."""
    path = Path(os.path.realpath(path))
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is read-only.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(content)
        if (path.read_bytes() if path.exists() else b"") != before:
            raise InputError(f"{path} was changed meanwhile. Try again.")
