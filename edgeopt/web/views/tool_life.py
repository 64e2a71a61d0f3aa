"""How many more parts each edge will last: the life that it has left, over what one part takes."""

import math
from collections.abc import Hashable
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from edgeopt.control.hindcasts import hindcasts_of
from edgeopt.control.learner import Learner
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.objective import TOOL_LIFE
from edgeopt.cutting.predictions import MadeCut
from edgeopt.cutting.problem import with_reported
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.plan.track import Kind, Track
from edgeopt.web.views.foreseen import foreseen_overrides, pace_of, sampled, tool_of

_FEW_PARTS, _LITTLE_LEFT = 2, 0.1


class _Planned(NamedTuple):
    """The share of an edge's life that one part takes."""

    share: float | None = None
    has_unknown_cuts: bool = False


_planned: WeakKeyDictionary[Track, dict[Hashable, _Planned]] = WeakKeyDictionary()


class ToolLife(NamedTuple):
    """What is not known is None. With no `wear_mm`, that is the edge's age, and so all the rest.

    A cut of unknown size wears like the lightest, and then what is left `is_upper_bound`.
    """

    tool: str
    name: str | None
    has_model: bool = False
    wear_mm: float | None = None
    left_percent: float | None = None
    parts_left: int | None = None
    parts_from: Literal["parts", "plan"] | None = None
    remaining_life_min: float | None = None
    is_upper_bound: bool = False

    @property
    def is_nearly_used_up(self) -> bool:
        is_low = self.left_percent is not None and self.left_percent <= 100 * _LITTLE_LEFT
        return is_low or (self.parts_left is not None and self.parts_left < _FEW_PARTS)


def lives_of(learner: Learner, state: MachineState, track: Track | None) -> list[ToolLife]:
    """Of the program's tools, or else of those that have cut, and of any that is nearly used up."""
    program = [tool_of(state, each.block) for each in track.operations] if track else None
    listed = program or [*(state.runs.life_by_part() or state.cut_log.last_cuts), state.tool or ""]
    worn = [life.tool for life in worn_edges(learner, state)]
    tools = filter(None, dict.fromkeys([*listed, *worn]))
    return sorted((_life_of(learner, state, tool, track) for tool in tools), key=_shortest_first)


def worn_edges(learner: Learner, state: MachineState) -> list[ToolLife]:
    """Those that are nearly used up, the shortest first. It runs no model."""
    known = [tool for tool in state.machine.tools if _wear_mm(state, tool) is not None]
    lives = (_life_of(learner, state, tool, None) for tool in known)
    return sorted((life for life in lives if life.is_nearly_used_up), key=_shortest_first)


def _wear_mm(state: MachineState, tool: str) -> float | None:
    stated = state.machine.tools[tool].given.get("wear_mm")
    wear_mm = state.given.by_tool.get(tool, {}).get("wear_mm", stated)
    return None if wear_mm is None else float(wear_mm)


def _life_of(learner: Learner, state: MachineState, tool: str, track: Track | None) -> ToolLife:
    if not (recipe := state.machine.tools.get(tool)):
        return ToolLife(tool, None)
    life = ToolLife(tool, recipe.name, TOOL_LIFE in recipe.model.columns and not recipe.is_tap)
    if not life.has_model or (wear_mm := _wear_mm(state, tool)) is None:
        return life
    left = max(0.0, 1 - wear_mm / recipe.wear_limit_mm)
    life = life._replace(wear_mm=round(wear_mm, 4), left_percent=round(100 * left, 1))
    if (memory := learner.memories.get((state.machine.name, tool))) and (wear := memory.wear):
        left /= wear.pace  # in the model's lives
        life = life._replace(
            remaining_life_min=memory.life_min and round(left * memory.life_min, 2)
        )
    planned = _planned_wear(learner, state, tool, track) if track else _Planned()
    life = life._replace(is_upper_bound=planned.has_unknown_cuts)
    if share := state.runs.life_by_part().get(tool):
        return life._replace(parts_left=math.floor(left / share), parts_from="parts")
    if planned.share:
        return life._replace(parts_left=math.floor(left / planned.share), parts_from="plan")
    return life


def _planned_wear(learner: Learner, state: MachineState, tool: str, track: Track) -> _Planned:
    plan, _ = state.lookahead.plans.get(tool, (None, None))
    material = state.written_values(tool).get(MATERIAL)
    speeds = plan and tuple(plan.spindle_percents)
    key = state.machine.likeness, tool, state.machine.tools[tool], material, speeds
    if key not in (known := _planned.setdefault(track, {})):
        known[key] = _wear_along(learner, state, tool, track)
    return known[key]


def _wear_along(learner: Learner, state: MachineState, tool: str, track: Track) -> _Planned:
    """It has no share if the model cannot judge most of the tool's cuts."""
    own = [each.pieces for each in track.operations if tool_of(state, each.block) == tool]
    if not own:
        return _Planned()
    rows = np.r_[tuple(own)]
    took_s, recipe = track.until_s[rows] - track.from_s[rows], state.machine.tools[tool]
    pieces, cuts, paces = rows[sampled(took_s)], list[MadeCut](), list[float]()
    given = with_reported(recipe, dict(state.written_values(tool)))
    unknown = 0
    for piece, overrides in zip(pieces, foreseen_overrides(state, track, pieces), strict=True):
        block = track.blocks[track.block[piece]]
        if block.n_rpm and block.f_mm_min and not block.load_kw:
            unknown += not block.cut and block.kind != Kind.AIR and "ap_mm" in recipe.required
            met = {**given, "ap_mm": 0.0, "ae_mm": 0.0, **dict(block.cut)}
            cuts.append(MadeCut(recipe, met, *block.motion_at(*overrides)[:2]))
            paces.append(pace_of(block, overrides))
    column, forecasts = recipe.model.columns[TOOL_LIFE][0], hindcasts_of(learner.models, cuts)
    rates = [
        1 / (60 * each.now[column] * pace)
        for each, pace in zip(forecasts, paces, strict=True)
        if each and each.now[column] > 0
    ]
    share = float(took_s.sum() * np.mean(rates)) if 2 * len(rates) > len(pieces) else None
    return _Planned(share, 2 * unknown > len(pieces))


def _shortest_first(life: ToolLife) -> tuple[bool, float, float, bool]:
    parts, left = (math.inf if n is None else n for n in (life.parts_left, life.left_percent))
    return not life.is_nearly_used_up, parts, left, not life.has_model
