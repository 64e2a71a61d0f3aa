"""Takes a program through its stock, and says what kind of work each segment does."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from edgeopt.cutting.batch import Mask, Numbers
from edgeopt.cutting.tools import Tool
from edgeopt.programs import stock as stocks
from edgeopt.programs.doubts import Trust, trust_of
from edgeopt.programs.finishing import finishing_passes
from edgeopt.programs.moves import Mark, Motion, Notice
from edgeopt.programs.reading import Program
from edgeopt.programs.segments import Segments, divide
from edgeopt.programs.setup import Setup
from edgeopt.programs.stock.engagement import Progress

_SHORTEST_MM, _PLAIN_MM = 1.0, 2.0
_PLUNGE_SINE = 0.5
# A tool that cuts for less of its way than this shows that the stock is in another place.
_LEAST_IN_STOCK, _MOST_IN_AIR = 0.02, 0.6


class Kind(IntEnum):
    """The names are those of `binding`. From AIR on, a feed may change."""

    RAPID = 0
    UNKNOWN = 1
    SYNCHRONIZED = 2
    UNKNOWN_TOOL = 3
    WORK_OFFSET = 4
    COMPENSATION = 5
    SPINDLE_OFF = 6
    NO_STOCK = 7
    PLUNGE = 8
    AIR = 9
    NEAR_STOCK = 10
    FINISH = 11
    RAMP = 12
    CUT = 13


@dataclass(frozen=True)
class Survey:
    """All but the first three are by segment. `descent` is the sine of the slope."""

    program: Program
    left: stocks.Stock | None
    notices: list[Notice]
    segments: Segments
    engagement: stocks.Engagement
    kind: Any
    trust: Any
    descent: Numbers
    finishing_pass: Any  # numbered from 0, or -1

    def column(self, name: str) -> Any:
        return self.program.moves[name][self.segments.move]


def survey(
    program: Program,
    setup: Setup,
    device: stocks.StockDevice,
    progress: Progress | None = None,
    segments_a_diameter: float = 4,
) -> Survey:
    moves, tools = program.moves, [mounted and mounted.tool for mounted in setup.tools]
    kind = kinds_of_moves(program, tools)
    steps_mm = np.array([_step_mm(each, segments_a_diameter) for each in (*tools, None)])
    segments = divide(moves, np.where(kind <= Kind.UNKNOWN, np.inf, steps_mm[moves["tool"]]))
    kind, tool = kind[segments.move], moves["tool"][segments.move]
    known = [each for each in tools if each]
    places = np.append(np.cumsum([each is not None for each in tools]) - 1, -1)
    is_placed = (moves["frame"] == 0) & (moves["marks"] & Mark.UNKNOWN == 0)
    is_measured = np.isin(kind, (Kind.RAPID, Kind.SPINDLE_OFF, Kind.CUT)) & is_placed[segments.move]
    is_measured &= np.array([*map(bool, tools), False])[tool]
    path = stocks.Segments(
        segments.start, segments.end, np.where(is_measured, places[tool], -1), kind == Kind.RAPID
    )
    engagement, left = np.zeros(len(kind), stocks.ENGAGEMENT), setup.stock
    if (is_measured & ~path.is_probe).any():
        stock = setup.stock or stocks.proposed(path, known)
        engagement, left = stocks.simulate(stock, path, known, device, progress=progress)

    with np.errstate(divide="ignore", invalid="ignore"):
        descent = np.nan_to_num((segments.start[:, 2] - segments.end[:, 2]) / segments.length_mm)
    is_blind = np.where(kind == Kind.RAPID, engagement["is_in_stock"], ~is_measured)
    trust = trust_of(program, segments, left, tools, is_blind)
    passes = np.full(len(kind), -1)
    result = Survey(program, left, [], segments, engagement, kind, trust, descent, passes)
    for place, each in enumerate(tools):
        if each and (rows := (tool == place) & (kind == Kind.CUT)).any():
            result.notices.extend(_sort_cuts(result, each, rows))
    return result


def _step_mm(tool: Tool | None, segments_a_diameter: float) -> float:
    if tool is None or tool.is_on_lathe:
        return _PLAIN_MM
    return max(tool.diameter_mm / segments_a_diameter, _SHORTEST_MM)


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


def _sort_cuts(found: Survey, tool: Tool, is_its: Mask) -> Iterator[Notice]:
    """Tells one tool's feed moves apart, in place."""
    rows = np.flatnonzero(is_its)
    met, length_mm = found.engagement[rows], found.segments.length_mm[rows]
    move = found.segments.move[rows]
    moves, cuts = found.program.moves, met["ap_mm"] > 0
    is_plunge = (moves["motion"][move] == Motion.DRILL) | (tool.type in ("drill", "parting"))
    if tool.is_mill:  # a way down that stays clear to its end is only air
        is_plunge |= (found.descent[rows] > _PLUNGE_SINE) & np.isin(move, move[~met["is_clear"]])
    line, name = int(moves["line"][move[0]]), found.program.tools[moves["tool"][move[0]]].number
    if length_mm[cuts].sum() <= _LEAST_IN_STOCK * length_mm.sum():
        found.kind[rows] = Kind.NO_STOCK
        how = "hardly ever" if cuts.any() else "never"
        detail = f"tool {name} {how} meets the stock, so it is left as it is"
        yield Notice(line, "no_stock", f"{detail}. Check the stock's units and its zero")
        return
    is_air = met["is_clear"] & ~is_plunge
    if (
        length_mm[is_air].sum() > _MOST_IN_AIR * length_mm.sum()
        and found.trust[rows[0]] > Trust.GUESS
    ):
        detail = f"tool {name} feeds mostly through air, which gets fast"
        yield Notice(line, "mostly_air", f"{detail}. Make sure that the stock is right")
    assert found.left
    is_compensated = moves["side"][move] != 0
    passes = finishing_passes(
        found.segments, rows, met, found.left, tool, is_plunge, is_compensated
    )
    found.finishing_pass[rows] = np.where(passes < 0, -1, passes + found.finishing_pass.max() + 1)
    reasons = {
        Kind.PLUNGE: is_plunge,
        Kind.FINISH: passes >= 0,
        Kind.AIR: is_air,
        Kind.NEAR_STOCK: ~cuts,
        Kind.RAMP: met["is_end_cutting"] & (found.descent[rows] > 0),
    }
    found.kind[rows] = np.select(list(reasons.values()), list(reasons), Kind.CUT)
