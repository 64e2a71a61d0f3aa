"""Carries out people's commands and records them. All come through the loop, in turn."""

import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from edgeopt.connect.commands import REFUSED, UNCONFIRMED, Command
from edgeopt.control import measuring
from edgeopt.control.clocks import Moment
from edgeopt.control.learner import Learner
from edgeopt.control.machine_state import MachineState, Update
from edgeopt.cutting.heard_chatter import Heard, stable_percent
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.problem import with_reported
from edgeopt.cutting.quantities import Range
from edgeopt.cutting.recommendation import timestamp
from edgeopt.cutting.shop import Machine, Recipe
from edgeopt.errors import InputError
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Change, Row, Withdrawn
from edgeopt.service import records
from edgeopt.service.fleet import Fleet
from edgeopt.service.given_rows import row_of

_RECENT_S = 10.0  # chatter is reported in the cut, or just after it
_REPEATED_WITHIN_S = 120.0


class _Unconfirmed(InputError):
    """A value that may be mistyped."""


@dataclass
class _Call:
    """`id` is that of its row. An action may correct `tool`, and add to `changes`."""

    learner: Learner
    state: MachineState
    command: Command
    text: str
    tool: str | None
    now: Moment
    waited_s: float
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    changes: list[Change] = field(default_factory=list)

    @property
    def known_tool(self) -> str:
        machine = self.state.machine
        if self.tool is None:
            raise InputError("no tool is known yet, so name one")
        if self.tool not in machine.tools:
            raise InputError(f'tool "{self.tool}" is not in [machines.{machine.name}] tools')
        return self.tool


def carry_out(
    fleet: Fleet, state: MachineState, command: Command, text: str, now: Moment, waited_s: float = 0
) -> tuple[dict[str, Any], list[Change]]:
    """Returns its row of `commands`, and all that must be stored, which includes that row.

    A command that comes again with the same `id` is not carried out twice.
    """
    name, ts, done = state.machine.name, timestamp(now.epoch_s), state.orders.done
    while done and next(iter(done.values()))[0] < now.steady_s - _REPEATED_WITHIN_S:
        del done[next(iter(done))]
    if text in done:
        return done[text][1], []
    tool = state.machine.tool_key(command.tool) if command.tool else state.tool
    call = _Call(fleet.learner, state, command, text, tool, now, waited_s)
    try:
        outcome = _ACTIONS[command.command](call)
        state.revision += 1
        fleet.note(name, Update(tool, True, command.command in ("chatter", "pause")))
    except _Unconfirmed as error:
        outcome = f"{UNCONFIRMED}{error}."
    except InputError as error:
        outcome = f"{REFUSED}: {error}."
    changes = call.changes + [row_of(name, given) for given in state.given.unsaved()]
    changes += records.of_memories(state, ts)
    row = {"id": call.id, "machine": name, "ts": ts, "tool": call.tool, "payload": text}
    row |= {"command": command.command, "outcome": outcome}
    row |= {"who": command.who or "unknown", "via": command.via}
    if command.id and not outcome.startswith(REFUSED):
        done[text] = now.steady_s, row
    return row, [*changes, Row(tables.commands, row)]


def _chatter(call: _Call) -> str:
    if call.waited_s > _RECENT_S:
        raise InputError("it came too late to tell at which speed the tool chattered")
    state, tool, now_s = call.state, call.known_tool, call.now.steady_s
    machine, frequency_hz = state.machine, call.command.frequency_hz
    recipe, (cut_tool, motion, met, seen_s) = machine.tools[tool], state.last_cut
    if recipe.is_tap:
        raise InputError("a tap's speed is never changed")
    if cut_tool != tool or motion is None or now_s - seen_s > _RECENT_S:
        raise InputError(f'tool "{tool}" has not cut in the last {_RECENT_S:g} s')
    given = with_reported(recipe, state.given.by_tool[tool]) | dict(met)
    reach = _reach_rpm(machine, recipe, motion, given.get("diameter_mm"))
    teeth = 1 if recipe.process == "turning" else given.get("teeth")
    if frequency_hz and not teeth:
        raise InputError(f"a frequency needs teeth in {recipe.place}")
    ap_mm = None if state.lookahead.source in ("load", "taught") else given.get("ap_mm")
    report = Heard(motion.n_rpm, ap_mm or None, reach, teeth, frequency_hz)
    is_new = state.orders.hear(key := state.chatter_key(tool), report, now_s)
    is_cutting = state.reading and state.reading.state == "cutting"
    if is_new and is_cutting and not state.orders.paused:
        state.orders.back_off(machine, tool, motion, now_s)
    reports = state.orders.heard[key]
    noted = f"Chatter at {reports[-1].n_rpm:.0f} rpm is remembered{'' if is_new else ' already'}."
    return f"{noted} {_what_follows(state, reports, motion)}"


def _reach_rpm(
    machine: Machine, recipe: Recipe, motion: Motion, diameter_mm: float | None
) -> Range:
    """What the override, the machine, the model and the limits on speed all leave."""
    spans = [(machine.spindle_override_percent, motion.programmed_n_rpm / 100), (machine.n_rpm, 1)]
    per_unit = {"n_rpm": 1.0} | ({"vc_m_min": 1000 / math.pi / diameter_mm} if diameter_mm else {})
    for ranges in (recipe.limits, recipe.model.ranges):
        spans += [(ranges[name], rpm) for name, rpm in per_unit.items() if name in ranges]
    return max(low * rpm for (low, _), rpm in spans), min(high * rpm for (_, high), rpm in spans)


def _what_follows(state: MachineState, reports: tuple[Heard, ...], motion: Motion) -> str:
    percent, hold = motion.override_percents()[0], state.orders.paused or state.last_hold
    better = stable_percent(reports, motion.programmed_n_rpm, percent)
    if abs(better - percent) < 0.01:
        return "No other speed is in reach: make the cut lighter, or undo a report."
    n_rpm = f"{motion.programmed_n_rpm * better / 100:.0f} rpm"
    if state.machine.spindle == "manual":
        return f"The spindle is set by hand, so try about {n_rpm}."
    if hold and hold.reason != "not_cutting":
        why = "Advice is paused" if state.orders.paused else f"The machine holds as {hold.reason}"
        return f"{why}, so the speed stays as it is."
    what = "speed" if state.machine.applies else "advice"
    when = " in the next cut" if hold else ""
    return f"The {what} goes to about {n_rpm}{when}, if the limits allow."


def _undo_chatter(call: _Call) -> str:
    report = call.state.orders.undo(call.state.chatter_key(call.known_tool))
    return f"The chatter at {report.n_rpm:.0f} rpm is forgotten."


def _new_edge(call: _Call) -> str:
    call.state.on_wear(call.known_tool, {"new_edge": True, "wear_mm": 0.0}, call.now.epoch_s)
    return f"Tool {call.tool} has a new edge."


def _measure(call: _Call) -> str:
    learner, state, command, tool = call.learner, call.state, call.command, call.known_tool
    expected = learner.expected(state, tool) if command.results else {}
    if not command.confirmed and (
        why := measuring.doubt(learner, state, tool, expected, command.measured)
    ):
        raise _Unconfirmed(why)
    epoch_s = call.now.epoch_s
    measuring.enter(learner, state, tool, call.id, command.results, command.wear_mm, epoch_s)
    call.changes += records.of_entry(
        state.machine.name, tool, call.id, command.measured, timestamp(epoch_s), call.text
    )
    if unused := [name for name in command.results if name not in expected]:
        why = "has no prediction for its last cut"
        why = why if tool in state.cut_log.last_cuts else "has not cut yet"
        return f"Tool {tool} {why}, so {' and '.join(unused)} is stored and teaches nothing."
    return f"The measurement of tool {tool} is taken."


def _withdraw(call: _Call) -> str:
    entry, state = call.command.entry, call.state
    tool = None if entry else call.known_tool
    call.tool, entry = measuring.withdraw(call.learner, state, tool, entry)
    call.changes.append(Withdrawn(state.machine.name, entry, timestamp(call.now.epoch_s)))
    return f"The measurement of tool {call.tool} is withdrawn."


def _pause(call: _Call) -> str:
    call.state.orders.pause(call.command.who or "someone")
    return "Advice is paused."


def _resume(call: _Call) -> str:
    was_paused = call.state.orders.paused
    call.state.orders.resume()
    return "Advice goes on." if was_paused else "Advice was not paused."


def _teach(call: _Call) -> str:
    ahead = call.state.lookahead
    if not (program := ahead.wanted):
        raise InputError("the machine reports no program")
    if ahead.source == "program":
        return f'"{program}" is followed from its file, which needs no teaching.'
    ahead.forget()
    return f'The next part of "{program}" is taught anew.'


def _clear(call: _Call) -> str:
    call.state.on_context(None, {"clear": True}, (), call.now.epoch_s)
    return "The values from messages have ended."


_ACTIONS: dict[str, Callable[[_Call], str]] = {
    "chatter": _chatter,
    "undo_chatter": _undo_chatter,
    "new_edge": _new_edge,
    "measure": _measure,
    "withdraw": _withdraw,
    "pause": _pause,
    "resume": _resume,
    "teach": _teach,
    "clear": _clear,
}
