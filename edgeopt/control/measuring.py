"""Takes a measurement in, doubts one that looks mistyped, and takes one back."""

from collections.abc import Mapping
from copy import copy

from edgeopt.control.journal import MOST_ENTRIES
from edgeopt.control.learner import Learner
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.problem import with_reported
from edgeopt.errors import InputError

# A slip of the decimal point is a factor of ten, and a model is seldom off by three.
_FAR, _FAR_PACE, _READING_MM = 3.0, 2.0, 0.02


def enter(
    learner: Learner,
    state: MachineState,
    tool: str,
    entry: str,
    results: Mapping[str, float],
    wear_mm: float | None = None,
    epoch_s: float = 0.0,
) -> None:
    """The next cycle learns from it."""
    if tool not in state.machine.tools:
        return
    learner.memory(state, tool).journal.enter(entry)
    learner.unsaved.add((state.machine.name, tool))
    if results:
        state.cut_log.see_measurement(tool, entry, results)
    if wear_mm is not None:
        before_mm = _wear_mm(state, tool)
        state.on_wear(tool, {"wear_mm": wear_mm}, epoch_s)
        state.cut_log.name_wear(entry, before_mm)


def withdraw(
    learner: Learner, state: MachineState, tool: str | None, entry: str | None
) -> tuple[str, str]:
    """With no `entry`, the tool's last. Returns whose it was, and which."""
    for key in state.machine.tools if entry else filter(None, [tool]):
        memory = learner.memories.get((state.machine.name, key))
        going = state.cut_log.withdrawals
        standing = [e for e in memory.journal.entries if (key, e) not in going] if memory else []
        if standing and (entry or standing[-1]) in standing:
            going.append(found := (key, entry or standing[-1]))
            return found
    if entry:
        raise InputError(f"it is withdrawn already, or not among its tool's last {MOST_ENTRIES}")
    raise InputError("this tool has no measurement to withdraw")


def doubt(
    learner: Learner,
    state: MachineState,
    tool: str,
    expected: Mapping[str, float],
    measured: Mapping[str, float],
) -> str | None:
    """Words for the first value that is far from what it was expected to be."""
    for name, value in measured.items():
        if name == "wear_mm":
            usual = _wear_mm(state, tool) or 0.0
            is_far = _is_wear_far(learner, state, tool, value, usual)
        else:
            usual = expected.get(name, value)
            is_far = not 1 / _FAR < value / usual < _FAR
        if is_far:
            return f"{name} is {value:g}, which is far from the expected {name} = {usual:.2g}"
    return None


def _wear_mm(state: MachineState, tool: str) -> float | None:
    wear_mm: float | None = with_reported(state.machine.tools[tool], state.given.by_tool[tool]).get(
        "wear_mm"
    )
    return wear_mm


def _is_wear_far(
    learner: Learner, state: MachineState, tool: str, wear_mm: float, usual_mm: float
) -> bool:
    if wear := learner.memory(state, tool).wear:
        (trial := copy(wear)).see_wear(wear_mm, new_edge=False)
        if trial.pace > _FAR_PACE * wear.pace:
            return True
    most_mm = max(state.machine.tools[tool].wear_limit_mm, _FAR_PACE * usual_mm)
    return not usual_mm / _FAR - _READING_MM <= wear_mm <= most_mm
