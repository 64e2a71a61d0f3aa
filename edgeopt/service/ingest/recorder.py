"""Turns each decoded message into rows to store and a change of its machine's state."""

import math
import uuid
from collections import defaultdict, deque
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from edgeopt.connect.messages import (
    POSITION,
    Context,
    Measurement,
    Message,
    Telemetry,
    feed_mm_min_of,
    reading_of,
    signals_of,
    to_text,
    validate,
)
from edgeopt.connect.sources.base import Loss, Snapshot, SourceEvent
from edgeopt.control import measuring
from edgeopt.control.clocks import Moment, SenderClock
from edgeopt.control.course import Course
from edgeopt.control.machine_state import MachineState, Update
from edgeopt.control.reading import Reading
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.peaks import PeakWatch
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Change, Row, Tally, minute_of
from edgeopt.history.time_watch import TimeWatch
from edgeopt.service.fleet import Fleet
from edgeopt.service.given_rows import row_of
from edgeopt.service.records import of_entry


class Recorder:
    """`waited_s` is how long a message was queued at the broker; infinite if unknown."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._clocks = defaultdict[str, SenderClock](SenderClock)
        self._courses, self._peaks = dict[str, Course](), PeakWatch()
        self.times = TimeWatch()
        self.unread = deque[str](maxlen=len(POSITION))  # values that were left out

    def telemetry(
        self,
        state: MachineState,
        values: Mapping[str, Any],
        text: str,
        now: Moment,
        waited_s: float = 0,
        settings: object = None,
    ) -> list[Change]:
        """Both `values` and `settings` are as a `TelemetryStream` has them."""
        name, (sent_s, age_s) = state.machine.name, self._timing(state, values, now, waited_s)
        course, ahead = self._courses.get(name), state.lookahead
        told, values = ahead.locator.told, ahead.located(state.machine, values, sent_s, age_s)
        is_same = course and settings is not None and course.settings is settings
        is_same = is_same and told is ahead.locator.told
        if course and is_same and (update := course.confirm(values, now, age_s, sent_s)):
            self._fleet.note(name, update)
            tool, activity = state.activity
            self.times.see(state, activity, values, _taken_s(sent_s, now, age_s), now.epoch_s)
            return self._changes(state, values, activity, tool, text, sent_s, now, age_s)
        reading = reading_of(values)
        tool = self._read(state, reading, now, age_s, sent_s).tool
        self.times.see(state, reading.state, values, _taken_s(sent_s, now, age_s), now.epoch_s)
        self._courses[name] = Course(state, values, settings, now.steady_s, sent_s)
        changes = self._changes(state, values, reading.state, tool, text, sent_s, now, age_s)
        return changes + self._given_rows(state) if state.given.has_unsaved else changes

    def event(
        self,
        state: MachineState,
        event: SourceEvent,
        now: Moment,
        waited_s: float = 0,
        *,
        stamps_tell_age: bool = False,
        is_message: bool = True,
    ) -> list[Change]:
        """A source's word. Without `is_message` it only says that nothing has changed."""
        if isinstance(event, Loss):
            self.lose(state, event.why)
            return []
        message = validate(Telemetry, event.fields, signals_of(state.machine), self.unread)
        values: Mapping[str, Any] = message.values()
        sent_s, age_s = now.epoch_s, math.inf if event.is_past else waited_s
        if stamps_tell_age:
            sent_s, age_s = self._timing(state, values, now, waited_s)
        if not (event.is_past or event.lack):
            values = state.lookahead.located(state.machine, values, sent_s, age_s)
        reading, tool = reading_of(values), None
        if event.lack and event.lack.reason == "stale":
            self.lose(state, event.lack.detail)
        elif not event.is_past:
            known = reading
            if event.lack:
                known = reading._replace(state=message.state or "cutting", motion=event.lack)
            tool = self._read(state, known, now, age_s, sent_s, event.lasts_s).tool
        is_known = not event.lack or (event.lack.reason != "stale" and message.state)
        taken_s = _taken_s(_sent_s(message, now), now, age_s)
        self.times.see(state, reading.state if is_known else None, values, taken_s, now.epoch_s)
        if not is_message:
            return self._given_rows(state)
        changes = self._changes(
            state,
            reading.values,
            reading.state,
            tool,
            _text(event),
            _sent_s(message, now),
            now,
            age_s,
        )
        return changes + self._given_rows(state)

    def lose(self, state: MachineState, why: str) -> None:
        self._fleet.note(state.machine.name, state.on_loss(why))

    def context(
        self, state: MachineState, message: Context, text: str, now: Moment
    ) -> list[Change]:
        update = state.on_context(message.tool, message.values(), message.ended(), now.epoch_s)
        self._fleet.note(state.machine.name, update)
        row = _row(state, _sent_s(message, now), text) | {"tool": update.tool}
        return [Row(tables.contexts, row), *self._given_rows(state)]

    def measurement(
        self, state: MachineState, message: Measurement, text: str, now: Moment
    ) -> list[Change]:
        entry, results, machine = uuid.uuid4().hex, message.results(), state.machine
        tool = machine.tool_key(message.tool) if message.tool else state.tool
        measuring.enter(self._fleet.learner, state, tool or "", entry, results)
        return of_entry(machine.name, tool, entry, results, timestamp(_sent_s(message, now)), text)

    def _given_rows(self, state: MachineState) -> list[Change]:
        return [row_of(state.machine.name, given) for given in state.given.unsaved()]

    def _timing(
        self, state: MachineState, values: Mapping[str, Any], now: Moment, waited_s: float
    ) -> tuple[float, float]:
        """When it was sent by the sender's clock, and how old it is."""
        if values["ts"] is None:
            return now.epoch_s, waited_s
        sent_s, clock = values["ts"].timestamp(), self._clocks[state.machine.name]
        return sent_s, max(waited_s, clock.age_s(sent_s, now, may_learn=not waited_s))

    def _read(
        self,
        state: MachineState,
        reading: Reading,
        now: Moment,
        age_s: float,
        sent_s: float,
        lasts_s: float | None = None,
    ) -> Update:
        update = state.on_telemetry(
            reading, now.steady_s, age_s, sent_s=sent_s, lasts_s=lasts_s, epoch_s=now.epoch_s
        )
        self._fleet.note(state.machine.name, update)
        return update

    def _changes(
        self,
        state: MachineState,
        values: Mapping[str, Any],
        activity: str | None,
        known_tool: str | None,
        text: str,
        sent_s: float,
        now: Moment,
        age_s: float,
    ) -> list[Change]:
        machine, tool = state.machine.name, values["tool"] or known_tool
        n_rpm, f_mm_min = values["n_rpm"], feed_mm_min_of(values)
        ts, (received_at, minute) = timestamp(sent_s), _arrival(now.epoch_s)
        row = {
            "machine": machine,
            "ts": ts,
            "payload": text,
            "tool": tool,
            "received_at": received_at,
            "state": activity,
            "n_rpm": n_rpm,
            "f_mm_min": f_mm_min,
        }
        if age_s >= 60:  # so late that only its stamp can place it
            minute = minute_of(min(ts, received_at))
        sums = (1, 1, n_rpm or 0.0, f_mm_min or 0.0) if activity == "cutting" else (1, 0, 0.0, 0.0)
        key = minute, machine, tool or ""
        peaks = self._peaks.see(state.machine, key, values, f_mm_min) if sums[1] else ()
        return [Row(tables.telemetry, row), Tally(tables.telemetry_minutes, key, sums), *peaks]


@lru_cache(maxsize=1)  # messages that are read together share it
def _arrival(epoch_s: float) -> tuple[str, str]:
    received_at = timestamp(epoch_s)
    return received_at, minute_of(received_at)


def _taken_s(sent_s: float, now: Moment, age_s: float) -> float:
    """By our own clock. Only its stamp can place a message of unknown age."""
    return now.epoch_s - age_s if age_s < math.inf else min(sent_s, now.epoch_s)


def _text(sample: Snapshot) -> str:
    original = {} if sample.original is None else {"original": sample.original}
    return to_text(sample.fields | original)


def _sent_s(message: Message, now: Moment) -> float:
    return message.ts.timestamp() if message.ts else now.epoch_s


def _row(state: MachineState, sent_s: float, text: str) -> dict[str, Any]:
    return {"machine": state.machine.name, "ts": timestamp(sent_s), "payload": text}
