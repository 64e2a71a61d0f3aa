"""The simulated controller: it applies advice to a machine, and falls back when the advice ends."""

import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from edgeopt.sim.passes import PassMachine
from edgeopt.sim.pocket import PocketMill

_PROGRAMMED = 100.0, 100.0
_SERVO_S, _SPEED_LASTS_S = 0.05, 1.5


class Controller:
    """It checks no override, so that the machine's tally judges the advice alone."""

    def __init__(self, machine: PassMachine | PocketMill, follows_advice: bool = False) -> None:
        self.machine, self.note = machine, "no recommendation yet"
        self._follows_advice = follows_advice
        self._clock_s, self._resting = math.inf, _PROGRAMMED
        self._feed_until_s = self._speed_until_s = math.inf

    def telemetry(self, epoch_s: float) -> dict[str, Any]:
        self.catch_up(epoch_s)
        return {"ts": round(epoch_s, 3)} | self.machine.telemetry()

    def receive(self, message: Mapping[str, Any]) -> bool:
        """Returns whether it has applied the recommendation."""
        machine, resting = self.machine, message.get("fall_back")
        if message["status"] == "hold" or not machine.is_ready_for(message):
            self.note = f"hold: {message['reason'] or 'too late'}"
            if resting and machine.tally.applied:
                self._resting = _overrides_of(resting)
            machine.turn(*self._resting, 0)
            return False
        if cut := message.get("engagement"):
            self.note = f"{cut['source']}: ae {cut.get('ae_mm') or 0:.1f} mm ahead"
        else:
            self.note = ", ".join(message["binding"]) or "at the optimum"
        if not (message["apply"] or self._follows_advice):
            return False
        spindle, feed = _overrides_of(message)
        machine.turn(spindle, feed, 0)
        self._resting = _overrides_of(resting) if resting else (min(spindle, 100), min(feed, 100))
        self._feed_until_s = datetime.fromisoformat(message["valid_until"]).timestamp()
        is_planned_speed = spindle > 100 and bool(message.get("operation"))
        self._speed_until_s = self._feed_until_s + _SPEED_LASTS_S * is_planned_speed
        machine.tally.applied += 1
        return True

    def advance(self, minutes: float, epoch_s: float) -> None:
        """A machine that runs in real time takes no notice of `minutes`."""
        if self.machine.is_real_time:
            self.catch_up(epoch_s)
        else:
            self._run(minutes, epoch_s)

    def catch_up(self, epoch_s: float) -> None:
        self._clock_s = min(self._clock_s, epoch_s)
        while self.machine.is_real_time and (step_s := epoch_s - self._clock_s) > 1e-4:
            self._run((step_s := min(step_s, _SERVO_S)) / 60, self._clock_s)
            self._clock_s += step_s

    def _run(self, minutes: float, epoch_s: float) -> None:
        machine, broken = self.machine, self.machine.tally.tools_broken
        machine.turn(
            self._resting[0] if epoch_s > self._speed_until_s else None,
            self._resting[1] if epoch_s > self._feed_until_s else None,
            0,
        )
        if machine.run(minutes):
            self._resting = _PROGRAMMED
            machine.turn(*_PROGRAMMED, 0)
        if machine.tally.tools_broken > broken:
            self.note = "the tool broke"


def _overrides_of(fields: Mapping[str, Any]) -> tuple[float, float]:
    return fields["spindle_override_percent"], fields["feed_override_percent"]
