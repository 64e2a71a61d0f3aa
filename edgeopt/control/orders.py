"""What people have told a machine, and that stands until they take it back."""

import json
import math
from typing import Any

from edgeopt.control.overload import fall_back_from
from edgeopt.cutting.heard_chatter import Heard
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.motion import Motion, Setting
from edgeopt.cutting.problem import ProtectiveOverride
from edgeopt.cutting.shop import Machine
from edgeopt.errors import InputError

_PAUSE, _CHATTER = "pause", "chatter"
_MOST_REPORTS = 12
_BACK_OFF_SHARE, _BACK_OFF_S = 0.75, 0.5
_SAME_TAP_S, _SAME_SPEED, _SAME_DEPTH = 1.0, 0.005, 0.9


class Orders:
    """Reports of chatter are by tool. `unsaved` names the memories that have changed."""

    def __init__(self) -> None:
        self.paused: Hold | None = None
        self.heard: dict[str, tuple[Heard, ...]] = {}
        self.unsaved: set[str] = set()
        self._back_off: tuple[str, ProtectiveOverride] | None = None
        self._back_off_until_s = self._heard_at_s = -math.inf
        self.done: dict[str, tuple[float, dict[str, Any]]] = {}  # when, and its row, by payload

    def pause(self, who: str) -> None:
        self.paused = Hold("paused", f"Paused by {who}. The command resume ends that.")
        self.unsaved.add(_PAUSE)

    def resume(self) -> None:
        self.paused = None
        self.unsaved.add(_PAUSE)

    def hear(self, key: str, report: Heard, now_s: float) -> bool:
        """Returns whether it is new. A second tap, or one at the same speed, adds no report."""
        reports, is_hasty = self.heard.get(key, ()), now_s < self._heard_at_s + _SAME_TAP_S
        last = reports[-1] if reports else None
        if last and (is_hasty or _is_same_chatter(last, report)):
            if report.frequency_hz:
                self.heard[key] = *reports[:-1], last._replace(frequency_hz=report.frequency_hz)
                self.unsaved.add(_CHATTER)
            return False
        self.heard[key], self._heard_at_s = (*reports[1 - _MOST_REPORTS :], report), now_s
        self.unsaved.add(_CHATTER)
        return True

    def undo(self, key: str) -> Heard:
        if not (reports := self.heard.pop(key, None)):
            raise InputError("no chatter has been reported for this tool")
        if reports[:-1]:
            self.heard[key] = reports[:-1]
        self._back_off, self._heard_at_s = None, -math.inf
        self.unsaved.add(_CHATTER)
        return reports[-1]

    def back_off(self, machine: Machine, tool: str, motion: Motion, now_s: float) -> None:
        """The feed goes down first, so that the chip stays thin while the spindle moves."""
        spindle, feed = (round(percent, 6) for percent in motion.override_percents())
        slowest = 100 * machine.f_mm_min[0] / motion.overridden(spindle, 100)[1]
        least = max(machine.feed_override_percent[0], slowest, _BACK_OFF_SHARE * feed)
        tick = machine.override_step_percent
        feed = min(round(math.ceil(least / tick) * tick, 6), feed)
        setting = Setting(*motion.overridden(spindle, feed), spindle, feed)
        rest = fall_back_from(spindle, feed, motion.per_rev)
        detail = "Chatter was reported, so the feed goes down before the speed changes."
        self._back_off = tool, ProtectiveOverride(setting, "chatter", detail, rest, "cut")
        self._back_off_until_s = now_s + _BACK_OFF_S

    def protective(self, tool: str | None) -> ProtectiveOverride | None:
        return self._back_off[1] if self._back_off and self._back_off[0] == tool else None

    def pass_time(self, now_s: float) -> bool:
        """Returns whether backing off has just ended."""
        if has_ended := self._back_off is not None and now_s >= self._back_off_until_s:
            self._back_off = None
        return has_ended

    def stored(self, name: str) -> str | None:
        value = (self.paused and self.paused.detail) if name == _PAUSE else self.heard
        return json.dumps(value) if value else None

    def restore(self, name: str, text: str) -> None:
        value = json.loads(text)
        if name == _PAUSE:
            self.paused = Hold("paused", value)
        elif name == _CHATTER:
            self.heard = {key: reports_of(reports) for key, reports in value.items()}


def _is_same_chatter(last: Heard, new: Heard) -> bool:
    is_as_deep = (new.ap_mm or 0) >= _SAME_DEPTH * (last.ap_mm or 0)
    return is_as_deep and math.isclose(last.n_rpm, new.n_rpm, rel_tol=_SAME_SPEED)


def reports_of(stored: list[list[object]]) -> tuple[Heard, ...]:
    return tuple(Heard(n, ap, tuple(reach), *more) for n, ap, reach, *more in stored)  # type: ignore[arg-type]
