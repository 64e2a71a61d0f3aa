"""A tool as a library tells of it, whatever the format. All sizes are metric."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from edgeopt.errors import InputError, about
from edgeopt.files import read_at_most

MAX_LIBRARY_BYTES = 32 * 2**20
MAX_TOOLS = 2000

System = Literal["mm", "inch"]


class Options(NamedTuple):
    """`told` is the user's word for sizes with no unit, and `usual` the configuration's."""

    told: System | None = None
    usual: System = "mm"
    encoding: str | None = None


class Preset(NamedTuple):
    """`name` may tell the work's material."""

    name: str
    vc_m_min: float | None = None
    fz_mm: float | None = None
    f_mm_rev: float | None = None


@dataclass
class Entry:
    """`sizes` has keys of [tools.NAME], and `overall_length_mm`. None and 0 mean unknown."""

    place: str
    number: str | None = None
    description: str = ""
    kind: str = ""
    substrate: str = ""
    sizes: dict[str, float | None] = field(default_factory=dict)
    presets: list[Preset] = field(default_factory=list)
    is_inch: bool = False
    notes: list[str] = field(default_factory=list)
    fault: str | None = None

    @property
    def title(self) -> str:
        place = f"T{self.number}" if self.number else self.place
        return f'{place} "{self.description:.60}"' if self.description else place

    def filled(self, fill: Callable[..., None], *source: Any) -> "Entry":
        """One faulty tool does not stop the others."""
        try:
            fill(self, *source)
        except InputError as error:
            self.fault = str(error)
        return self


class Library(NamedTuple):
    format: str
    entries: list[Entry]
    notes: list[str]


def read_bytes(path: Path, most: int = MAX_LIBRARY_BYTES) -> bytes:
    with about(path, OSError):
        return read_at_most(path, most)


def json_in(content: bytes, path: Path) -> dict[str, Any]:
    try:
        return table_of(json.loads(content))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def table_of(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def text_of(value: object) -> str:
    return value if isinstance(value, str) else ""


def require_few(count: int, path: Path) -> None:
    if count > MAX_TOOLS:
        raise InputError(f"{path} has more than {MAX_TOOLS} tools. Export those that you use.")
