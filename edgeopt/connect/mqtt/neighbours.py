"""Other services on our prefix, and what is left of machines that are no longer ours.

Each service calls out its machines on one topic. Two that call the same name are rivals.
"""

import json
import logging
import math
import socket
from collections.abc import Iterable, Mapping

from pydantic import BaseModel, ValidationError

from edgeopt.connect.mqtt.connection import Outbound
from edgeopt.connect.mqtt.topics import Topics

log = logging.getLogger(__name__)

_CALL_EVERY_S, _FORGET_AFTER_S = 5.0, 16.0
_NAMES_A_CALL = 25  # a broker may limit the size of a packet


class _Call(BaseModel):
    client_id: str
    host: str
    advises: list[str] = []
    ends: list[str] = []


class _State(BaseModel):
    ts: str


class Neighbours:
    """`trouble` names the rivals, and any thread may read it."""

    def __init__(self, topics: Topics, client_id: str, departed: Mapping[str, str]) -> None:
        """`departed` has the time of our last answer to each machine that was removed."""
        self._topics, self._client_id = topics, client_id
        self._departed = dict(departed)
        self._machines: set[str] = set()
        self._states: dict[str, Outbound] = {}
        self._rivals: dict[str, tuple[str, float]] = {}
        self._call_at_s = -math.inf
        self.trouble: str | None = None

    @property
    def leftovers(self) -> list[str]:
        """The topics on which a removed machine's state may still be retained."""
        return [self._topics.of(machine, "state") for machine in self._departed]

    @property
    def retained(self) -> list[Outbound]:
        return list(self._states.values())

    def remember(self, messages: Iterable[Outbound]) -> None:
        self._states |= {message.topic: message for message in messages if message.retain}

    def adopt(self, machines: Iterable[str]) -> list[Outbound]:
        before, self._machines = self._machines, set(machines)
        for machine in (removed := before - self._machines):
            if state := self._states.pop(self._topics.of(machine, "state"), None):
                self._departed[machine] = _time_of(state.payload) or ""
        self._departed = {m: ts for m, ts in self._departed.items() if m not in self._machines}
        self.call_soon()
        return self._calls("ends", removed)

    def call_soon(self) -> None:
        self._call_at_s = -math.inf

    def tick(self, now_s: float) -> list[Outbound]:
        self._rivals = {
            machine: (who, heard_s)
            for machine, (who, heard_s) in self._rivals.items()
            if machine in self._machines and now_s - heard_s < _FORGET_AFTER_S
        }
        self._report()
        if now_s < self._call_at_s:
            return []
        self._call_at_s = now_s + _CALL_EVERY_S
        return self._calls("advises", self._machines)

    def goodbye(self) -> list[Outbound]:
        return self._calls("ends", self._machines)

    def on_call(self, payload: bytes, now_s: float) -> list[Outbound]:
        try:
            call = _Call.model_validate_json(payload)
        except ValidationError:
            return []
        if call.client_id == self._client_id:
            return []
        for machine in self._machines.intersection(call.advises):
            if machine not in self._rivals:
                self.call_soon()  # so that the newcomer learns of us too
            self._rivals[machine] = f"{call.client_id[:64]!r} on {call.host[:64]!r}", now_s
        ended = self._machines.intersection(call.ends)
        self._rivals = {m: rival for m, rival in self._rivals.items() if m not in ended}
        # The state that the broker retains for them may be the other service's, or cleared by it.
        topics = (self._topics.of(machine, "state") for machine in ended)
        return [self._states[topic] for topic in topics if topic in self._states]

    def is_state(self, topic: str) -> bool:
        machine, kind = self._topics.split(topic)
        return kind == "state" and (machine in self._departed or machine in self._machines)

    def on_state(self, topic: str, payload: bytes) -> list[Outbound]:
        """Clears a removed machine's state, unless another box has written it since."""
        machine, _ = self._topics.split(topic)
        last_ours, ts = self._departed.get(machine), _time_of(payload)
        if not (last_ours and ts and ts <= last_ours):
            return []
        log.info("%s is no longer configured, so its retained state is cleared", machine)
        return [Outbound(topic, b"", retain=True), *self._calls("ends", [machine])]

    def _calls(self, verb: str, machines: Iterable[str]) -> list[Outbound]:
        names, us = sorted(machines), {"client_id": self._client_id, "host": socket.gethostname()}
        parts = (names[at : at + _NAMES_A_CALL] for at in range(0, len(names), _NAMES_A_CALL))
        return [Outbound(self._topics.roll_call, json.dumps(us | {verb: part})) for part in parts]

    def _report(self) -> None:
        trouble = None
        if names := sorted(self._rivals):
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            trouble = (
                f"Another edgeopt, {self._rivals[names[0]][0]}, also advises "
                f"{', '.join(names[:5])}{more}. Stop one, or give each its own machines."
            )
        if trouble and trouble != self.trouble:
            log.error("%s", trouble)
        elif self.trouble and not trouble:
            log.info("No other edgeopt advises our machines any more")
        self.trouble = trouble


def _time_of(state: str | bytes) -> str | None:
    try:
        return _State.model_validate_json(state).ts
    except ValidationError:
        return None
