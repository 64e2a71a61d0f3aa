"""One line as ISO words. Each dialect is translated into these."""

import math
import re
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)"
MAX_NUMBER = 1e9


class Unknown(NamedTuple):
    """Something that may do anything, unless the shop says that it is harmless."""

    kind: str  # of its warning
    code: str  # its name in harmless_codes, if it has one
    cause: str


def number_of(text: str) -> float:
    """NaN for a variable, and for all else that is no number."""
    return float(text) if re.fullmatch(NUMBER, text) and abs(float(text)) < MAX_NUMBER else math.nan


def unknown_code(code: str) -> Unknown:
    return Unknown("unknown_code", code, f"{code} is not known")


def written_variable(name: str) -> Unknown:
    return Unknown("offset", name, f"{name} may hold an offset or a tool's length")


class Plane(NamedTuple):
    """A tilted working plane."""

    name: str | None  # "" is the level one, and None the one in force
    turns: bool = False  # the control brings the tool square to it
    is_added: bool = False  # to the one in force


class Step(NamedTuple):
    """A shift, a rotation, a mirror or a scale about the zero. With no values, its end."""

    name: str
    values: dict[str, float]  # by axis: a length, an angle about it or a factor
    is_added: bool = False
    is_of_frame: bool = False  # as on a Siemens, where one that is not added ends all the others
    is_sure: bool = True  # or a parameter says whether it holds for Z


class Cycle(NamedTuple):
    """One hole, by its heights in the program's units. `Cycle()` is one that is not known."""

    r: float = math.nan  # where the feed begins
    top: float = math.nan  # from which the pecks count
    bottom: float = math.nan
    leave: float = math.nan
    peck: float = 0.0  # the first
    lessening: float = 0.0  # each peck is the last times `factor`, less this
    factor: float = 1.0
    least_peck: float = 0.0
    breaks: int = 0  # of the chip, between two returns to `r`
    back: float = 0.0  # to break it
    dwell_s: float = 0.0
    feed: float | None = None  # its own, as an F word would give it
    first_share: float = 1.0  # of the feed, in the first peck
    feed_out: float | None = None  # 0 is as on the way in, and None a rapid
    is_tapping: bool = False
    pitch: float = 0.0  # which then gives the feed
    rpm: float = 0.0  # its own
    is_relative: bool = False  # its heights are from where the tool stands

    @property
    def has_own_feed(self) -> bool:
        return bool(self.feed or self.feed_out or self.pitch or self.first_share != 1)

    def in_mm(self, unit_mm: float, zero_mm: float) -> "Cycle":
        heights: dict[str, Any] = {
            name: getattr(self, name) * unit_mm + zero_mm for name in self._fields[:4]
        }
        sizes = ("peck", "lessening", "least_peck", "back", "pitch")
        return self._replace(**heights | {name: getattr(self, name) * unit_mm for name in sizes})


class Call(Enum):
    """Of the cycle that was last defined."""

    NOW = auto()
    MODAL = auto()  # after each move
    OFF = auto()


class Lead(NamedTuple):
    """A Heidenhain's APPR or DEP, or with no kind its tangent arc."""

    kind: str = ""  # LT, LN, CT or LCT
    is_approach: bool = False
    size: float = 0.0  # a length or a radius
    degrees: float = 0.0


@dataclass(slots=True)
class Block:
    # By letter, and ",C", ",R", ",A", "TURN" and "LIMS". NaN stands for an expression.
    words: dict[str, float] = field(default_factory=dict)
    g: list[float] = field(default_factory=list)
    m: list[float] = field(default_factory=list)
    incremental: str = ""  # axes that are so whatever the mode
    absolute: str = ""
    tool: str | None = None
    next_tool: str | None = None  # a second T, which is readied after the change
    is_tool_in_spindle: bool = False  # M61: `tool` is there already
    length: str | None = None  # a name for the tool's length offset
    plunge_share: float | None = None  # of F, for moves down the tool's axis: Heidenhain's M103
    unknowns: tuple[Unknown, ...] = ()
    # The kind and the cause, where the block's moves cannot be followed.
    problem: tuple[str, str] | None = None
    is_optional: bool = False  # it has the slash of block skip
    has_variable: bool = False
    # A name for something that bends the following moves, and whether it begins or ends.
    transform: tuple[str, bool] | None = None
    cycle: Cycle | None = None
    call: Call | None = None
    holes: list[complex] | None = None  # a pattern, at whose points the modal cycle runs
    lead: Lead | None = None
    has_modal_feed: bool = False  # of a corner, which then runs at the feed of the line before
    normal: int | None = None  # of this arc alone
    step: Step | None = None
    plane: Plane | None = None
    swings: bool = False  # it gives the tool's direction as a vector
    frame: str | None = None  # a work offset that has no G code
    # What it writes to a work offset, by axis. The same text twice is the same value.
    offset_values: dict[str, str] | None = None


def unreadable(text: str, hint: str = "") -> Block:
    shown = "".join(char if char.isprintable() else "?" for char in text.strip()[:40])
    block = Block(problem=("unreadable", f'"{shown}" is not a block that edgeopt can read{hint}'))
    if re.search(r"(?<![A-Z])(?:T *[\d=#\[]|TOOL CALL)", text):
        block.tool = "nan"
    if re.search(r"(?<![A-Z])M *0?6(?!\d)", text):
        block.m.append(6)
    if re.search(r"(?<![A-Z])S *[\d=#\[]", text):
        block.words["S"] = math.nan
    return block
