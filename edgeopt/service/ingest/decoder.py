"""Finds each delivery's machine and decoder, and refuses what cannot be taken."""

import logging
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from typing import Any

from edgeopt.connect.commands import Command as Order
from edgeopt.connect.messages import (
    RETAINED,
    Ack,
    Context,
    LinkTrouble,
    Load,
    Measurement,
    Message,
    Telemetry,
    parse_object,
    require_size,
    signals_of,
    to_text,
    validate,
)
from edgeopt.connect.mqtt.connection import Delivery
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.connect.sources.base import MAX_SOURCE_BYTES, Command, Snapshot, SourceEvent
from edgeopt.connect.sources.router import Router
from edgeopt.connect.telemetry_stream import TelemetryStream
from edgeopt.control.clocks import Moment
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.spindle_load import with_power
from edgeopt.errors import InputError
from edgeopt.history.store.rows import Applied, Change
from edgeopt.service.commands import carry_out
from edgeopt.service.config.loader import Config
from edgeopt.service.fleet import Fleet
from edgeopt.service.ingest.actuators import Actuators
from edgeopt.service.ingest.load_join import LoadJoin
from edgeopt.service.ingest.rate_limits import RateLimit, Refusals, rejection
from edgeopt.service.ingest.recorder import Recorder

log = logging.getLogger(__name__)

_KINDS: dict[str, type[Message]] = {
    "telemetry": Telemetry,
    "context": Context,
    "measurement": Measurement,
    "ack": Ack,
    "command": Order,
    "link": LinkTrouble,
    "load": Load,
}


def _sent_s(now: Moment, waited_s: float) -> float:
    """Long ago for a backlog, but finite: sources subtract one such time from another."""
    return now.steady_s - min(waited_s, 1e9)


class Decoder:
    def __init__(self, config: Config, fleet: Fleet, topics: Topics) -> None:
        self._fleet, self._topics, self._recorder = fleet, topics, Recorder(fleet)
        self.refusals, self.actuators = Refusals(), Actuators()
        self.router = Router({}, ())
        self.taken, self.repeats = Counter[str](), 0
        self._limits: dict[str, RateLimit] = {}
        self._confirm_at_s: dict[str, float] = {}
        self._stamp_finely: set[str] = set()
        self._loads: dict[str, LoadJoin] = {}
        self._troubles: dict[str, tuple[str, int]] = {}  # each with the revision that it made
        self.adopt(config)

    def adopt(self, config: Config) -> None:
        machines = config.file.machines.items()
        by_n_words = {name for name, section in machines if section.line_numbers == "n"}
        self.router = Router(config.sources, by_n_words, self.router)
        self.actuators.adopt(self.router.sources)
        self._limits = {name: RateLimit(section.max_rate_per_s) for name, section in machines}
        self._streams = {name: TelemetryStream(each) for name, each in config.machines.items()}
        for name in self._loads.keys() - {name for name, section in machines if section.load}:
            del self._loads[name]
            if state := self._fleet.states.get(name):
                state.alarms.clear("no_load")
        self._machine_by_topic = {self._topics.of(name, "telemetry"): name for name, _ in machines}

    @property
    def filters(self) -> list[str]:
        """What to subscribe to, besides the topics of our own messages."""
        return [
            *self.router.filters,
            *(self._topics.of(m, "resume") for m in self.actuators.machines),
        ]

    def take(self, delivery: Delivery, now: Moment, *, was_seen: bool = False) -> list[Change]:
        """`was_seen` says that the same topic and payload came not long ago."""
        if self.router.sources and (readers := self.router.machines_for(delivery.topic)):
            return [
                change
                for name in readers
                for change in self._guarded(name, delivery, now, was_seen, self._from_source)
            ]
        name = self._machine_by_topic.get(delivery.topic) or self._topics.split(delivery.topic)[0]
        return self._guarded(name, delivery, now, was_seen, self._in_our_format)

    def tick(self, now: Moment, waited_s: float) -> list[Change]:
        """Keeps machines fresh whose source is alive and says nothing when nothing changes."""
        changes = self.refusals.sum_up(now) + self._recorder.times.to_store(now.steady_s)
        for name, source in self.router.sources.items():
            state = self._fleet.states.get(name)
            if state is None or now.steady_s < self._confirm_at_s.get(name, 0):
                continue
            self._confirm_at_s[name] = now.steady_s + min(0.5, state.machine.stale_after_s / 4)
            try:
                if event := source.unchanged(_sent_s(now, waited_s)):
                    changes += self._hear(state, event, now, waited_s, is_message=False)
            except Exception as error:  # whatever it is, it was logged with its message
                self._recorder.lose(state, f"The source's values cannot be used: {error}.")
        return changes

    def close(self) -> list[Change]:
        """For a stop."""
        return self._recorder.times.to_store()

    def commands(self, now_s: float) -> list[Command]:
        """Machines on one node share one request for its rebirth."""
        sources = self.router.sources.values()
        return list({c.topic: c for source in sources for c in source.commands(now_s)}.values())

    def lose_all(self) -> None:
        for source in self.router.sources.values():
            source.reconnect()
        for state in self._fleet.states.values():
            if state.reading:
                self._recorder.lose(state, "No live telemetry since the broker was lost.")

    def _guarded(
        self,
        name: str,
        delivery: Delivery,
        now: Moment,
        was_seen: bool,
        read: Callable[[MachineState, Delivery, Moment, bool], list[Change]],
    ) -> list[Change]:
        state, limit = self._fleet.states.get(name), self._limits.get(name)
        if state is None or limit is None:
            why = "unknown machine: it is not in [machines]"
            return self.refusals.refuse(None, delivery, why, now)
        (unread := self._recorder.unread).clear()
        try:
            if not limit.admits(now.steady_s, delivery.waited_s):
                raise InputError(f"the machine sends more than max_rate_per_s = {limit.per_s:g}")
            changes = read(state, delivery, now, was_seen)
        except InputError as error:
            return self.refusals.refuse(name, delivery, str(error), now)
        except Exception as error:  # one message must never stop the others
            log.exception("Could not take a message on %r", delivery.topic)
            return self.refusals.refuse(name, delivery, f"internal error: {error!r}", now)
        self.taken[name] += 1
        if unread:
            changes += self.refusals.refuse(name, delivery, "; ".join(unread), now)
        return changes

    def _in_our_format(
        self, state: MachineState, delivery: Delivery, now: Moment, was_seen: bool
    ) -> list[Change]:
        name, kind = state.machine.name, delivery.topic.rpartition("/")[2]
        if kind == "resume":
            if not (delivery.retained or delivery.waited_s):
                self.actuators.resume(name)
            return []
        if delivery.retained or kind not in _KINDS:
            raise InputError(RETAINED if delivery.retained else "no such kind of message")
        fields, text = parse_object(delivery.payload)
        if kind == "telemetry":
            if loaded := self._with_load(state, fields, fields.get("ts"), now, delivery.waited_s):
                fields, text = loaded, to_text(loaded)
            values = (stream := self._streams[name]).values(fields, self._recorder.unread)
            if self._is_repeat(name, values["ts"], was_seen):
                return []
            facts = values, text, now, delivery.waited_s, stream.settings
            return self._recorder.telemetry(state, *facts)
        message = validate(_KINDS[kind], fields, signals_of(state.machine), self._recorder.unread)
        if isinstance(message, LinkTrouble):
            self._lose(state, message.trouble)
            return []
        if isinstance(message, Load):
            self._loads.setdefault(name, LoadJoin()).take(message, now, delivery.waited_s)
            if message.trouble:
                state.alarms.sound("no_load", message.trouble)
            else:
                state.alarms.clear("no_load")
            return []
        if self._is_repeat(name, message.ts, was_seen):
            return []
        if isinstance(message, Context):
            return self._recorder.context(state, message, text, now)
        if isinstance(message, Measurement):
            return self._recorder.measurement(state, message, text, now)
        if isinstance(message, Order):
            message.via = "cli" if message.via == "cli" else "mqtt"
            return carry_out(self._fleet, state, message, text, now, delivery.waited_s)[1]
        assert isinstance(message, Ack)
        unknown = rejection(delivery, "this machine has no recommendation with that id", now)
        return [Applied(name, message.id, message.applied, unknown)]

    def _with_load(
        self,
        state: MachineState,
        fields: dict[str, Any],
        stamp: object,
        now: Moment,
        waited_s: float,
        is_past: bool = False,
    ) -> dict[str, Any] | None:
        """With the drive's power, or else that of its own meter. None if neither adds one."""
        drive = None if is_past else self._loads.get(state.machine.name)
        joined = drive.joined(fields, stamp, now, waited_s) if drive else None
        return joined or with_power(state.machine, fields)

    def _lose(self, state: MachineState, why: str) -> None:
        """A link repeats its trouble, which is no news and calls for no new answer."""
        if self._troubles.get(name := state.machine.name) != (why, state.revision):
            self._recorder.lose(state, why)
            self._troubles[name] = why, state.revision

    def _is_repeat(self, machine: str, ts: datetime | None, was_seen: bool) -> bool:
        """Whether its sender has sent it again."""
        if ts and ts.microsecond:
            self._stamp_finely.add(machine)
        if is_repeat := bool(was_seen and ts and machine in self._stamp_finely):
            self.repeats += 1
        return is_repeat

    def _from_source(
        self, state: MachineState, delivery: Delivery, now: Moment, _: bool
    ) -> list[Change]:
        require_size(delivery.payload, MAX_SOURCE_BYTES)
        name, changes = state.machine.name, list[Change]()
        topic, payload, retained, _id, _resent, waited_s = delivery
        sent_s = _sent_s(now, waited_s)
        for event in self.router.sources[name].take(topic, payload, sent_s, retained=retained):
            try:
                changes += self._hear(state, event, now, waited_s, is_message=True)
            except InputError as error:  # the rest of a batch still counts
                changes += self.refusals.refuse(name, delivery, str(error), now)
        return changes

    def _hear(
        self,
        state: MachineState,
        event: SourceEvent,
        now: Moment,
        waited_s: float,
        *,
        is_message: bool,
    ) -> list[Change]:
        tells_age = self.router.sources[state.machine.name].stamps_tell_age
        if isinstance(event, Snapshot):
            is_joined = state.machine.name in self._loads and not event.is_past
            if is_joined and not is_message:  # the load is news, and a replay needs its row
                event = event._replace(fields=event.fields | {"ts": None}, original=None)
                is_message = True
            stamp = event.fields.get("ts") if tells_age else None
            loaded = self._with_load(state, event.fields, stamp, now, waited_s, event.is_past)
            event = event._replace(fields=loaded or event.fields)
        changes = self._recorder.event(
            state, event, now, waited_s, stamps_tell_age=tells_age, is_message=is_message
        )
        self.actuators.observe(state, event, now.steady_s)
        return changes
