"""What is true in a hostile shop, and the pen that records a path in it. Lengths are in mm."""

import cmath
import math
from dataclasses import dataclass, field
from typing import NamedTuple

from program_judge import Mill

INCH_MM = 25.4


class Box(NamedTuple):
    """On a lathe, x is the radius and y is not used."""

    x0: float
    y0: float
    z0: float
    x1: float
    y1: float
    z1: float

    def moved(self, x=0.0, y=0.0):
        return self._replace(x0=self.x0 + x, x1=self.x1 + x, y0=self.y0 + y, y1=self.y1 + y)


class Cutter(NamedTuple):
    number: int
    kind: str
    mill: Mill | None = None
    flute_length_mm: float = 0.0


class SetUp(NamedTuple):
    """Set-ups of one `loading` cut the same metal. `shift` is from the program to that metal."""

    number: int
    loading: int
    stocks: tuple[Box, ...]
    shift: tuple[float, float, float] = (0.0, 0.0, 0.0)


class Operation(NamedTuple):
    """Feeds are by the minute on a mill and by the revolution on a lathe. `speed` is the S word."""

    cutter: Cutter
    feed: float
    speed: float
    set_up: SetUp


class Move(NamedTuple):
    start: tuple[float, float, float] | None  # None after an event that loses the position
    end: tuple[float, float, float]
    feed: float  # 0 for a rapid
    operation: Operation
    is_fenced: bool = False
    centre: complex = 0j
    sweep_rad: float = 0.0

    @property
    def length_mm(self):
        if not self.sweep_rad:
            return math.dist(self.start, self.end)
        around_mm = abs(complex(*self.start[:2]) - self.centre) * self.sweep_rad
        return math.hypot(around_mm, self.end[2] - self.start[2])


class Event(NamedTuple):
    """Anything but a move. A post has a method for each `kind`."""

    kind: str
    details: tuple


@dataclass
class Case:
    seed: int
    dialect: str
    metal: str
    unit_mm: float = 1.0
    habits: set[str] = field(default_factory=set)
    steps: list[Move | Event] = field(default_factory=list)
    top_rpm: float | None = None  # under constant surface speed
    # All that edgeopt is told:
    text: str = ""
    configuration: str = ""
    job: dict = field(default_factory=dict)
    frees_speed: bool = False

    @property
    def is_lathe(self):
        return self.dialect == "lathe"

    @property
    def moves(self):
        return [step for step in self.steps if isinstance(step, Move)]

    @property
    def feed_moves(self):
        return [move for move in self.moves if move.feed]


class Pen:
    """It rounds as the post will, so that the true path is the written one."""

    def __init__(self, case):
        self.case, self.at, self.operation, self.is_fenced = case, None, None, False
        self._step_mm = 0.001 if case.unit_mm == 1 else INCH_MM / 10_000

    def event(self, kind, *details, keeps_position=False):
        self.case.steps.append(Event(kind, details))
        self.at = self.at if keeps_position else None

    def note(self, words):
        self.event("note", words, keeps_position=True)

    def fence(self, is_fenced):
        self.is_fenced = is_fenced
        self.note("EDGEOPT OFF" if is_fenced else "EDGEOPT ON")

    def written_feed(self, feed):
        steps = (0.01, 0.0005 * INCH_MM) if self.case.is_lathe else (10, 0.5 * INCH_MM)
        step = steps[self.case.unit_mm > 1]
        return max(round(feed / step), 1) * step

    def rapid(self, x=None, y=None, z=None):
        self._move((x, y, z), 0.0)

    def cut(self, x=None, y=None, z=None, feed=None):
        self._move((x, y, z), self.written_feed(feed or self.operation.feed))

    def arc(self, centre, sweep_rad, z=None, feed=None):
        end = centre + (complex(*self.at[:2]) - centre) * cmath.exp(1j * sweep_rad)
        feed = self.written_feed(feed or self.operation.feed)
        self._move((end.real, end.imag, z), feed, centre, sweep_rad)

    def _move(self, target, feed, *arc):
        end = tuple(
            self.at[axis] if value is None else round(value / self._step_mm) * self._step_mm
            for axis, value in enumerate(target)
        )
        if self.at is None or math.dist(end, self.at) > 0.02:
            self.case.steps.append(Move(self.at, end, feed, self.operation, self.is_fenced, *arc))
            self.at = end
