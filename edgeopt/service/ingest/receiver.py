"""Each message is taken once, stored, and only then acknowledged."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, select

from edgeopt.connect.mqtt.connection import Delivery, Outbound
from edgeopt.connect.mqtt.link import MARKER, Link
from edgeopt.connect.mqtt.receipts import Receipts
from edgeopt.connect.sources.base import Command
from edgeopt.control.clocks import Moment
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Change, Row
from edgeopt.history.store.writer import Writer
from edgeopt.service.config.loader import Config
from edgeopt.service.ingest.decoder import Decoder

_IDLE_RECEIPTS = 100


def now() -> Moment:
    return Moment(time.monotonic(), time.time())


def read_receipts(connection: Connection, client_id: str) -> Receipts:
    stored = tables.receipts.c
    query = select(stored.number, stored.entries).where(stored.client_id == client_id)
    rows = connection.execute(query.order_by(stored.number)).all()
    return Receipts((row.entries for row in rows), rows[-1].number if rows else 0)


class Receiver:
    def __init__(self, decoder: Decoder, receipts: Receipts, link: Link, writer: Writer) -> None:
        self._decoder, self._receipts, self._link, self._writer = decoder, receipts, link, writer
        self.react: Callable[[], None] = lambda: None  # called when new facts may be in

    def adopt(self, config: Config) -> None:
        self._decoder.adopt(config)
        self._link.listen_to(config.machines, self._decoder.filters)

    def on_connect(self, *, session_present: bool) -> None:
        if not session_present:
            self._receipts.new_session()
            self._writer.write(self._receipt_rows(at_least=1), is_stream=True)

    def on_disconnect(self) -> None:
        self._decoder.lose_all()

    def on_deliveries(self, deliveries: list[Delivery], acknowledge: Callable[[], None]) -> None:
        changes, moment = [], now()
        for delivery in deliveries:
            is_redelivered, was_seen = self._receipts.check(delivery)
            if is_redelivered:
                self._decoder.repeats += 1
            elif delivery.topic != MARKER:
                changes += self._decoder.take(delivery, moment, was_seen=was_seen)
        self.react()
        self._store(changes, acknowledge)

    def on_tick(self, waited_s: float) -> None:
        if changes := self._decoder.tick(moment := now(), waited_s):
            self._store(changes)
        self.react()
        self._command(self._decoder.commands(moment.steady_s))
        self._actuate()

    def follow(self, messages: Sequence[tuple[Mapping[str, Any], float]]) -> None:
        """Each recommendation comes with the time at which it expires."""
        for message, expires_at_s in messages:
            if (now_s := time.monotonic()) < expires_at_s and self._link.is_connected:
                self._decoder.actuators.follow(message, now_s)
        self._actuate()

    def close(self) -> None:
        self._writer.write(self._decoder.close())

    def fall_back(self) -> None:
        self._decoder.actuators.fall_back(time.monotonic())
        self._actuate()

    def _actuate(self) -> None:
        commands, marks = self._decoder.actuators.collect(time.monotonic())
        self._command(commands)
        if marks:
            self._store([*marks])

    def _command(self, commands: list[Command]) -> None:
        if commands:
            self._link.publish([Outbound(*command, qos=0) for command in commands])

    def _store(self, changes: list[Change], on_commit: Callable[[], None] = lambda: None) -> None:
        # Markers alone are not worth a write to disk each second.
        receipts = self._receipt_rows(at_least=1 if changes else _IDLE_RECEIPTS)
        self._writer.write([*changes, *receipts], on_commit, is_stream=True)

    def _receipt_rows(self, at_least: int) -> list[Row]:
        if not (entries := self._receipts.unsaved(at_least)):
            return []
        key = {"client_id": self._link.client_id, "number": self._receipts.count}
        return [Row(tables.receipts, key | {"entries": entries})]
