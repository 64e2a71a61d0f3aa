"""Reads the TOML file, and words its mistakes by section and key."""

import tomllib
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from edgeopt.config.schema import ConfigFile
from edgeopt.errors import InputError

MAX_CONFIG_BYTES = 4 * 2**20


def read_config_file(path: Path) -> ConfigFile:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"{path} is larger than {MAX_CONFIG_BYTES >> 20} MiB.")
        return ConfigFile.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        lines = [f"{path}: {_describe(details)}" for details in error.errors()[:10]]
        raise InputError("\n".join(lines)) from error


def _describe(details: ErrorDetails) -> str:
    names = [part for part in details["loc"] if isinstance(part, str) and part != "[key]"]
    depth = 2 if names[:1] in (["recipes"], ["machines"]) else 1
    section = f"[{'.'.join(names[:depth])}]" if names else "The file"
    place = f"{section} {'.'.join(names[depth:])}".strip()
    if details["type"] == "missing":
        is_item = isinstance(details["loc"][-1], int)
        return f"{place} must be [low, high]." if is_item else f"{place} is required."
    if details["type"] == "value_error":
        text = f"{place} {details['ctx']['error']}"
        return text if text.endswith((".", "?")) else f"{text}."
    rule = details["msg"].replace("Input should", "It should").replace("valid tuple", "list")
    return f"{place} is {details['input']!r:.60}. {rule}."
