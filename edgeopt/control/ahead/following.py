"""Hands a machine's readings to its count of runs and to its lookahead."""

from typing import TYPE_CHECKING

from edgeopt.control.ahead.lookahead import line_of
from edgeopt.control.ahead.programmed import from_file
from edgeopt.control.cut_log import Met
from edgeopt.control.reactions import knobs_of
from edgeopt.control.reading import Readback, Reading
from edgeopt.cutting.load_fit import FILL
from edgeopt.cutting.problem import Hold, Motion
from edgeopt.cutting.quantities import MATERIAL

if TYPE_CHECKING:
    from edgeopt.control.machine_state import MachineState


def note_run(state: "MachineState", reading: Reading, tool: str | None, epoch_s: float) -> bool:
    """Returns whether there may be anything to follow, as on most machines there is not."""
    ahead, program, line = state.lookahead, state.given.program, line_of(reading.values)
    if program is not None:
        sent = reading.values.get("line")
        sent = sent if type(sent) is int else None
        begins = state.runs.see(program, sent, reading.state, epoch_s, tool)
        if begins or program != ahead.wanted:
            ahead.begin_run(program, is_at_start=begins)
    recipe = state.machine.tools.get(tool or "")
    return bool(line or ahead.source or (recipe and recipe.infers_cut))


def follow(
    state: "MachineState",
    tool: str | None,
    reading: Reading,
    sent_s: float,
    measured_at: float,
    now_s: float,
) -> tuple[bool, bool]:
    """Whether earlier advice may be wrong now, and whether new advice is due."""
    ahead, motion = state.lookahead, reading.motion
    before = ahead.source, ahead.distrust, ahead.check.mismatches.suspected is None
    feed = None
    if reading.state == "cutting" and isinstance(motion, Motion):
        feed = knobs_of(motion, reading.readback).feed_percent
    # The axes may not have followed an override that has only just landed.
    shown = feed and (100 * (reading.readback.feed or 0) or feed)
    ahead.delay.see(shown, now_s, now_s - measured_at)
    told = state.given.by_tool.get(tool or "", {})
    ahead.see(state.machine, tool, reading, told, sent_s, measured_at)
    if before != (ahead.source, ahead.distrust, ahead.check.mismatches.suspected is None):
        return True, True
    log = state.advice_log
    advised = log.last_advice.get(tool)
    can_rise = bool(log.target and advised and log.target[1] > advised[1] * 1.01)
    return ahead.news(now_s, feed if state.machine.applies else None, can_rise=can_rise)


def cut_met(state: "MachineState") -> Met | None:
    ahead = state.lookahead
    if not ahead.source:
        return None
    values: dict[str, float | str] = {"ap_mm": 0.0, "ae_mm": 0.0, **dict(ahead.present_cut)}
    if (material := state.written_values().get(MATERIAL)) is not None:
        values[MATERIAL] = material
    if (place := ahead.place) and place.spans and place.track.fill is not None:
        fill = float(place.track.fill[place.pieces(place.spans[0]).start])
        values[FILL] = round(fill, 2) if fill > 0 else 0.0
    return Met(values, ahead.check.is_even and ahead.source == "program")


def motion_in_file(
    state: "MachineState", motion: Motion, readback: Readback
) -> Motion | Hold | None:
    ahead = state.lookahead
    if not ahead.place or ahead.check.mismatches.suspected:
        return None
    return from_file(ahead.place.here, motion, readback)
