"""Adds to a configuration file, and leaves every byte that is there."""

import os
import tomllib
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, KeyType, SingleKey

from edgeopt.errors import InputError
from edgeopt.files import replacing
from edgeopt.service.config.loader import build_config
from edgeopt.service.config.reading import MAX_CONFIG_BYTES, config_file_of

ASSUMED = "assumed"
_BOM = "\ufeff"


def section_text(
    names: tuple[str, ...], keys: Mapping[str, Any], comments: Mapping[str, str]
) -> str:
    """A table of tables becomes dotted keys, one line each."""
    lines = [f"\n[{dotted(names)}]"]
    for key, value in keys.items():
        if isinstance(value, dict):
            lines += [pair_text((key, inner), each) for inner, each in value.items()]
        else:
            lines.append(
                pair_text((key,), value) + (f"  # {comments[key]}" if key in comments else "")
            )
    return "\n".join(lines) + "\n"


def dotted(names: tuple[str, ...]) -> str:
    return ".".join(f'"{n}"' if n.isdecimal() else tomlkit.key(n).as_string() for n in names)


def pair_text(names: tuple[str, ...], value: Any) -> str:
    if isinstance(value, dict):
        return f"{dotted(names)} = {{ {', '.join(pair_text((k,), v) for k, v in value.items())} }}"
    return f"{dotted(names)} = {tomlkit.item(value).as_string()}"


def appended(text: str, more: str) -> str:
    """With the file's own line ending."""
    more = "\n" + more if more and text and not text.endswith("\n") else more
    return text + (more.replace("\n", "\r\n") if "\r\n" in text else more)


def with_tool_numbers(text: str, machine: str, numbers: Mapping[str, str]) -> str:
    """For a machine that has the key `tools`, in whichever way it is written."""
    body = text.removeprefix(_BOM)
    is_crlf = "\n" not in body.replace("\r\n", "")
    try:
        document: Any = tomlkit.parse(body.replace("\r\n", "\n") if is_crlf else body)
        table = document["machines"][machine]["tools"]
        if isinstance(table, InlineTable) and table:  # tomlkit would space the new ones unevenly
            last, mark = list(table)[-1], tomlkit.string(uuid.uuid4().hex)
            pairs = [table[last].as_string(), *(pair_text((k,), v) for k, v in numbers.items())]
            table[last] = mark
            edited = tomlkit.dumps(document).replace(mark.as_string(), ", ".join(pairs))
        else:
            for number, name in numbers.items():
                table[SingleKey(number, KeyType.Basic)] = name
            edited = tomlkit.dumps(document)
    except TOMLKitError as error:
        raise InputError(f"The tools of [machines.{machine}] cannot be edited: {error}") from error
    return _BOM * text.startswith(_BOM) + (edited.replace("\n", "\r\n") if is_crlf else edited)


def keys_marked_assumed(text: str) -> dict[str, set[str]]:
    """By tool. A mark lasts until the user takes its comment away."""
    if f"# {ASSUMED}" not in text:
        return {}
    tools = tomlkit.parse(text.removeprefix(_BOM)).get("tools", {})
    return {
        name: {
            key
            for key, value in table.items()
            if hasattr(value, "trivia") and value.trivia.comment.startswith(f"# {ASSUMED}")
        }
        for name, table in tools.items()
    }


def check_addition(path: Path, before: str, after: str, expected: Mapping[str, Any]) -> None:
    """Passes only a text that says what is `expected`, keeps all of `before`, and loads."""
    rest = iter(after)
    if len(after.encode()) > MAX_CONFIG_BYTES:
        raise InputError(f"{path} would be larger than {MAX_CONFIG_BYTES >> 20} MiB.")
    document = None
    with suppress(tomllib.TOMLDecodeError):
        document = tomllib.loads(after.removeprefix(_BOM))
    if document != expected or not all(character in rest for character in before):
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
