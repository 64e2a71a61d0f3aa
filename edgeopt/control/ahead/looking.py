"""Joins a machine's state, its lookahead and what it has learned into one problem."""

from edgeopt.control.learner import Learner
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.problem import (
    Ahead,
    Hold,
    Outlook,
    Problem,
    ProtectiveOverride,
    pose,
    with_reported,
)


def look_ahead(
    state: MachineState,
    posed: Problem | ProtectiveOverride | Hold,
    learner: Learner,
    now_s: float,
    *,
    leads: bool = False,
) -> Problem | ProtectiveOverride | Hold:
    """`leads` answers for where a climbing load will be, or each answer would be overtaken."""
    ahead, machine, tool = state.lookahead, state.machine, state.tool or ""
    if not ahead.source:
        return _with_remark(state, posed, learner)
    # Between cuts, the point to fall back to must suit the cut that comes.
    if isinstance(posed, ProtectiveOverride) or (
        isinstance(posed, Hold) and posed.reason != "not_cutting"
    ):
        return posed
    if isinstance(base := pose(machine, "cutting", tool, state.known_values(), None), Hold):
        return posed
    learner.weigh(base, tool, ahead.check.scale.weights)
    ahead.check.scale.weights = []
    learner.adjust(base, tool, is_cut_known=ahead.source == "program")
    written, model = with_reported(base.recipe, state.written_values()), base.recipe.model
    predict = learner.models[model].predict
    return state.foresight.apply(ahead, tool, posed, base, written, predict, now_s, leads)


def _with_remark(
    state: MachineState, posed: Problem | ProtectiveOverride | Hold, learner: Learner
) -> Problem | ProtectiveOverride | Hold:
    """The given values stand, and the answer says why."""
    ahead = state.lookahead
    if isinstance(posed, Problem):
        learner.adjust(posed, state.tool or "")
        posed.outlook = Outlook("given", detail=ahead.remark)
        if ahead.is_teaching:
            posed.ahead = Ahead(0.0, 100.0, 100.0)
    elif isinstance(posed, Hold) and posed.reason == "missing_input":
        return posed._replace(detail=f"{posed.detail} {ahead.remark}")
    return posed
