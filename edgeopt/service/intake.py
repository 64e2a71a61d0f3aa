"""Turns each delivered message into rows to store and a change of its machine's state."""

import logging
import math
import time
from typing import Any

from edgeopt.domain.machine_state import MachineState, Update
from edgeopt.domain.recommendation import timestamp
from edgeopt.errors import InputError
from edgeopt.mqtt.link import Delivery
from edgeopt.mqtt.messages import Ack, Context, Measurement, Message, Telemetry, decode
from edgeopt.mqtt.topics import Topics
from edgeopt.service.fleet import Fleet
from edgeopt.store import tables
from edgeopt.store.writer import Applied, Change, Row, given_row

log = logging.getLogger(__name__)

_WARN_EVERY_S = 10.0


class Intake:
    def __init__(self, fleet: Fleet, topics: Topics) -> None:
        self._fleet, self._topics = fleet, topics
        self._warned_at = -math.inf
        self._readers = {
            "telemetry": self._telemetry,
            "context": self._context,
            "measurement": self._measurement,
            "ack": self._ack,
        }

    def take(self, delivery: Delivery) -> list[Change]:
        now = time.time()
        machine, kind = self._topics.split(delivery.topic)
        try:
            if machine not in self._fleet.states or kind not in self._readers:
                raise InputError("unknown machine: it is not in [machines]")
            if delivery.retained:
                raise InputError("it is a retained message, so not the present")
            return self._readers[kind](self._fleet.states[machine], delivery, now)
        except InputError as error:
            reason = str(error)
        except Exception as error:  # one message must never stop the others
            log.exception("Could not take a message on %r", delivery.topic)
            reason = f"internal error: {error!r}"
        if time.monotonic() - self._warned_at > _WARN_EVERY_S:
            self._warned_at = time.monotonic()
            log.warning("Rejected a message on %r: %s. See table rejected.", delivery.topic, reason)
        return [_rejection(delivery, reason, now)]

    def _telemetry(self, state: MachineState, delivery: Delivery, now: float) -> list[Change]:
        message, text = decode(Telemetry, delivery.payload)
        reading = message.reading()
        age_s = now - message.ts.timestamp() if message.ts else 0.0
        with self._fleet.lock:
            update = state.on_telemetry(reading, time.monotonic(), age_s, backlog=delivery.backlog)
            self._note(state, update)
        row = _row(state, message, text, now) | {
            "tool": message.tool or update.tool,
            "received_at": timestamp(now),
            "state": reading.state,
            "n_rpm": message.n_rpm,
            "f_mm_min": message.feed_mm_min,
        }
        return [Row(tables.telemetry, row), *_given_rows(row, update)]

    def _context(self, state: MachineState, delivery: Delivery, now: float) -> list[Change]:
        message, text = decode(Context, delivery.payload)
        with self._fleet.lock:
            update = state.on_context(message.tool, message.values())
            self._note(state, update)
        row = _row(state, message, text, now) | {"tool": update.tool}
        return [Row(tables.contexts, row), *_given_rows(row, update)]

    def _measurement(self, state: MachineState, delivery: Delivery, now: float) -> list[Change]:
        message, text = decode(Measurement, delivery.payload)
        with self._fleet.lock:
            state.on_measurement(message.tool, message.results())
        row = _row(state, message, text, now) | {"tool": message.tool or state.tool}
        return [
            Row(tables.measurements, row | {"name": name, "value": value})
            for name, value in message.results().items()
        ]

    def _ack(self, state: MachineState, delivery: Delivery, now: float) -> list[Change]:
        message, _ = decode(Ack, delivery.payload)
        unknown = _rejection(delivery, "this machine has no recommendation with that id", now)
        return [Applied(state.machine.name, message.id, message.applied, unknown)]

    def _note(self, state: MachineState, update: Update) -> None:
        name = state.machine.name
        self._fleet.heard.add(name)
        if update.urgent and name not in self._fleet.urgent:
            self._fleet.urgent.add(name)
            self._fleet.wake()


def _row(state: MachineState, message: Message, text: str, now: float) -> dict[str, Any]:
    ts = timestamp(message.ts.timestamp() if message.ts else now)
    return {"machine": state.machine.name, "ts": ts, "payload": text}


def _given_rows(row: dict[str, Any], update: Update) -> list[Row]:
    return [
        given_row(row["machine"], update.tool, *pair, row["ts"]) for pair in update.given.items()
    ]


def _rejection(delivery: Delivery, reason: str, now: float) -> Row:
    payload = delivery.payload[: tables.MAX_REJECTED_PAYLOAD_BYTES].decode(errors="replace")
    values = {"ts": timestamp(now), "topic": delivery.topic, "reason": reason, "payload": payload}
    return Row(tables.rejected, values)
