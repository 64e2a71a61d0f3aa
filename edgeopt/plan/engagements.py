"""Takes a program through its stock, and says what kind of work each segment does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from edgeopt import stock as stocks
from edgeopt.cutting.batch import Mask, Numbers, Rows
from edgeopt.cutting.tools import Tool
from edgeopt.gcode.moves import Mark, Motion, Notice
from edgeopt.gcode.reading import Program
from edgeopt.plan.doubts import Trust, trust_of
from edgeopt.plan.extremes import Largest, cut_stocks
from edgeopt.plan.finishing import finishing_passes
from edgeopt.plan.fragile import is_fragile
from edgeopt.plan.odd_numbers import odd_numbers
from edgeopt.plan.passes import passes_of
from edgeopt.plan.segments import Segments, divide
from edgeopt.plan.setup import Setup
from edgeopt.stock.engagement import Progress

_SHORTEST_MM, _PLAIN_MM = 1.0, 2.0
_PLUNGE_SINE = 0.5
# A tool that cuts for less of its way than this shows that the stock is in another place.
_LEAST_IN_STOCK = 0.02


class Kind(IntEnum):
    """The names are those of `binding`. Before PLUNGE, nothing changes."""

    RAPID = 0
    UNKNOWN = 1
    SYNCHRONIZED = 2
    UNKNOWN_TOOL = 3
    WORK_OFFSET = 4
    SPINDLE_OFF = 5
    NO_STOCK = 6
    FENCED = 7
    ODD_FEED = 8
    ODD_SPEED = 9
    COMPENSATION = 10
    PLUNGE = 11
    EMPTY_PASS = 12
    OUTSIDE = 13
    AIR = 14
    NEAR_STOCK = 15
    FINISH = 16
    RAMP = 17
    CUT = 18


@dataclass(frozen=True)
class Engagements:
    """From `segments` on, all is by segment. `engagement` is in the stock as it is stated."""

    program: Program
    left: stocks.Stock | None
    notices: list[Notice]
    crash: Notice | None
    segments: Segments
    engagement: stocks.Engagement
    largest: Largest
    smallest: stocks.Engagement
    kind: Any
    trust: Any
    is_fragile: Mask
    finishing_pass: Any  # numbered from 0, or -1

    def column(self, name: str) -> Any:
        return self.program.moves[name][self.segments.move]


def engagements_of(
    program: Program,
    setup: Setup,
    device: stocks.StockDevice,
    progress: Progress | None = None,
    segments_a_diameter: float = 4,
) -> Engagements:
    moves, tools = program.moves, [mounted and mounted.tool for mounted in setup.tools]
    kind = kinds_of_moves(program, tools)
    steps_mm = np.array([_step_mm(each, segments_a_diameter) for each in (*tools, None)])
    segments = divide(moves, np.where(kind <= Kind.UNKNOWN, np.inf, steps_mm[moves["tool"]]))
    kind, tool = kind[segments.move], moves["tool"][segments.move]
    path, known = _path(program, segments, kind, tools), [each for each in tools if each]
    is_blind = (path.tool < 0) & ~path.is_probe
    passes_if = passes_of(segments, path.is_probe, is_blind, program.is_lathe)
    met, largest, smallest, passes, leftovers = cut_stocks(
        setup, path, known, device, passes_if, progress
    )
    left = leftovers[0] if leftovers else setup.stock
    trust = trust_of(program, segments, left, tools, is_blind)
    fragile, numbers = np.zeros(len(kind), bool), np.full(len(kind), -1)
    found = Engagements(
        program, left, [], None, segments, met, largest, smallest, kind, trust, fragile, numbers
    )
    for place, mounted in enumerate(setup.tools):
        if mounted and len(rows := np.flatnonzero((tool == place) & (kind == Kind.CUT))):
            found.notices.extend(_sort_cuts(found, mounted.tool, rows, passes.is_empty[rows]))
            odd = odd_numbers(program, segments.move[rows], met.take(rows), mounted, setup.machine)
            kind[rows] = np.select(odd, [Kind.ODD_FEED, Kind.ODD_SPEED], kind[rows])
            rows = rows[kind[rows] == Kind.CUT]
            for each in leftovers:
                fragile[rows] |= is_fragile(segments, rows, mounted.tool.diameter_mm / 2, each)
    crash = min(_crashes(found, tools), default=None)
    kind[(found.column("marks") & Mark.FENCED > 0) & (kind > Kind.FENCED)] = Kind.FENCED
    if crash:  # or the stock is not as stated
        trust[:] = Trust.GUESS
    return replace(found, crash=crash)


def _step_mm(tool: Tool | None, segments_a_diameter: float) -> float:
    if tool is None or tool.is_on_lathe:
        return _PLAIN_MM
    return max(tool.diameter_mm / segments_a_diameter, _SHORTEST_MM)


def _path(
    program: Program, segments: Segments, kind: Any, tools: Sequence[Tool | None]
) -> stocks.Segments:
    """A tool's number there is its place among the known ones."""
    moves, is_known = program.moves, np.array([*map(bool, tools), False])
    is_placed = (moves["frame"] == 0) & (moves["marks"] & Mark.UNKNOWN == 0)
    place = np.where(is_placed & is_known[moves["tool"]], is_known.cumsum()[moves["tool"]] - 1, -1)
    is_measured = np.isin(kind, (Kind.RAPID, Kind.SPINDLE_OFF, Kind.CUT))
    tool = np.where(is_measured, place[segments.move], -1)
    return stocks.Segments(segments.start, segments.end, tool, kind == Kind.RAPID)


def kinds_of_moves(program: Program, tools: list[Tool | None]) -> Any:
    """All that can be told without the stock. The rest is CUT."""
    moves = program.moves
    is_tap = np.array([bool(each and each.type == "tap") for each in (*tools, None)])
    # With only the wear in the offset table, the path is the tool's own.
    is_centred = np.array([program.offsets.get(place) == "wear" for place in range(len(tools) + 1)])
    reasons = {
        Kind.RAPID: moves["motion"] == Motion.RAPID,
        Kind.UNKNOWN: moves["marks"] & Mark.UNKNOWN > 0,
        Kind.SYNCHRONIZED: (moves["marks"] & Mark.SYNCHRONIZED > 0) | is_tap[moves["tool"]],
        Kind.WORK_OFFSET: moves["frame"] > 0,
        Kind.UNKNOWN_TOOL: ~np.array([*map(bool, tools), False])[moves["tool"]],
        Kind.COMPENSATION: (moves["side"] != 0) & ~is_centred[moves["tool"]],
        Kind.SPINDLE_OFF: ~(moves["n_rpm"] > 0),
    }
    return np.select(list(reasons.values()), list(reasons), Kind.CUT).astype(np.uint8)


def _sort_cuts(found: Engagements, tool: Tool, rows: Rows, is_empty: Mask) -> Iterator[Notice]:
    """Tells one tool's feed moves apart, in place."""
    segments, moves, met = found.segments, found.program.moves, found.engagement.take(rows)
    move, length_mm, cuts = segments.move[rows], segments.length_mm[rows], met["ap_mm"] > 0
    if length_mm[cuts].sum() <= _LEAST_IN_STOCK * length_mm.sum():
        found.kind[rows] = Kind.NO_STOCK
        name = found.program.tools[moves["tool"][move[0]]].number
        how = "hardly ever" if cuts.any() else "never"
        detail = f"tool {name} {how} meets the stock, so it is left as it is"
        line = int(moves["line"][move[0]])
        yield Notice(line, "no_stock", f"{detail}. Check the stock's units and its zero")
        return
    fall_mm: Numbers = segments.start[rows, 2] - segments.end[rows, 2]
    is_air, most = found.largest.is_air[rows], found.largest.met.take(rows)
    is_plunge = (moves["motion"][move] == Motion.DRILL) | (tool.type in ("drill", "parting"))
    if tool.is_mill:  # a way down that is air to its end is a link
        is_plunge |= (fall_mm > _PLUNGE_SINE * length_mm) & np.isin(move, move[~is_air])
    assert found.left
    is_compensated = moves["side"][move] != 0
    passes = finishing_passes(segments, rows, met, found.left, tool, is_plunge, is_compensated)
    found.finishing_pass[rows] = np.where(passes < 0, -1, passes + found.finishing_pass.max() + 1)
    # A sharp insert clears a shoulder on its way in, where a real one leaves some for the way up.
    may_cut = (most["ap_mm"] > 0) | tool.is_on_lathe
    reasons = {
        Kind.PLUNGE: is_plunge,
        Kind.EMPTY_PASS: is_empty,
        Kind.FINISH: passes >= 0,
        Kind.AIR: is_air,
        Kind.OUTSIDE: ~cuts & (may_cut | ~found.largest.is_bounded[rows]),
        Kind.NEAR_STOCK: ~cuts,
        Kind.RAMP: (met["is_end_cutting"] | most["is_end_cutting"]) & (fall_mm > 0),
    }
    found.kind[rows] = np.select(list(reasons.values()), list(reasons), Kind.CUT)


def _crashes(found: Engagements, tools: Sequence[Tool | None]) -> Iterator[Notice]:
    """Only where all that was cut before is known."""
    program, kind, move = found.program, found.kind, found.segments.move
    is_sure, is_in = found.trust == Trust.FULL, found.engagement["is_in_stock"]
    is_stopped = (kind == Kind.SPINDLE_OFF) & (program.words["speed"][move] > 0)
    has_flutes = [bool(t and t.is_mill and "flute_length_mm" not in t.assumed) for t in tools]
    crashes = {
        ("rapid_into_stock", "a rapid move runs into the stock"): (kind == Kind.RAPID) & is_in,
        ("spindle_off", "the tool feeds into the stock with the spindle stopped"): is_stopped
        & is_in
        & (program.moves["n_rpm"] > 0).any(),
        ("too_deep", "the stock meets the tool above its flutes"): found.smallest["is_too_deep"]
        & np.array([*has_flutes, False])[found.column("tool")],
    }
    for words, is_it in crashes.items():
        for row in np.flatnonzero(is_it & is_sure)[:1]:
            yield Notice(int(program.moves["line"][move[row]]), *words)
