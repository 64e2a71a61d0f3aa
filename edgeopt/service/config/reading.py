"""Reads the TOML file, and words its mistakes by section and key."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from edgeopt.errors import InputError
from edgeopt.importers.text import utf8_text
from edgeopt.refusals import Refusal, refusals, sentence
from edgeopt.service.config.schema import ConfigFile
from edgeopt.settings import Section

MAX_CONFIG_BYTES = 4 * 2**20

Checked = TypeVar("Checked", bound=Section)


def read_config_file(path: Path) -> ConfigFile:
    return config_file_of(path, read_toml(path))


def config_file_of(path: Path, document: dict[str, Any]) -> ConfigFile:
    try:
        return ConfigFile.model_validate(document)
    except ValidationError as error:
        lines = [f"{path}: {_in_its_section(each)}" for each in refusals(error, document)[:10]]
        raise InputError("\n".join(lines)) from error


def checked_section(kind: type[Checked], values: Mapping[str, Any], place: str) -> Checked:
    """For keys that stand outside the configuration, such as a job's."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(sentence(f"{place}{refusals(error, values)[0]}")) from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            return toml_in(file.read(MAX_CONFIG_BYTES + 1), path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error


def toml_in(content: bytes, path: Path) -> dict[str, Any]:
    try:
        if len(content) > MAX_CONFIG_BYTES:
            raise InputError(f"{path} is larger than {MAX_CONFIG_BYTES >> 20} MiB.")
        document = tomllib.loads(text := utf8_text(content))
        _refuse_unusable(path, document)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}.{_odd_character(text, error)}"
        ) from error
    except ValueError as error:  # Python's own limit on the digits of an integer
        raise InputError(f"{path} has an integer with thousands of digits.") from error
    return document


def _odd_character(text: str, error: Exception) -> str:
    """Text pasted from a document brings spaces and quotes that look like plain ones."""
    if not (place := re.search(r"line (\d+), column (\d+)", str(error))):
        return ""
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
    if found.isascii():
        return ""
    return f" It has a {unicodedata.name(found, 'control code').lower()} there."


def _refuse_unusable(path: Path, value: object, keys: tuple[str, ...] = ()) -> None:
    """Values that TOML's parser lets through, and that Python cannot print or open."""
    if isinstance(value, dict):
        for key, each in value.items():
            _refuse_unusable(path, each, (*keys, key))
    elif isinstance(value, list):
        for each in value:
            _refuse_unusable(path, each, keys)
    elif isinstance(value, int) and value.bit_length() > 1000:
        raise InputError(f"{path}: {'.'.join(keys)} is an integer with hundreds of digits.")
    elif isinstance(value, str) and "\0" in value:
        raise InputError(f"{path}: {'.'.join(keys)} holds the control code NUL.")


def _in_its_section(refusal: Refusal) -> str:
    keys = refusal.keys
    depth = 2 if keys[:1] in (("recipes",), ("machines",), ("tools",), ("materials",)) else 1
    section = f"[{'.'.join(keys[:depth])}]" if keys else "The file"
    return sentence(" ".join(filter(None, [section, ".".join(keys[depth:]), refusal.words])))
