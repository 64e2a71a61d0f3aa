"""Sends what passes the gate: to our topics, to SCADA, and to the actuators."""

import time
from collections import Counter

from edgeopt.connect.messages import to_text
from edgeopt.connect.mqtt.connection import Outbound
from edgeopt.connect.mqtt.link import Link
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.history.store.writer import Writer
from edgeopt.service.cycle import Outcome
from edgeopt.service.edge_node import EdgeNode
from edgeopt.service.gate import Gate
from edgeopt.service.ingest.receiver import Receiver, now
from edgeopt.service.isolation import contained


class Outlet:
    def __init__(
        self,
        topics: Topics,
        link: Link,
        receiver: Receiver,
        node: EdgeNode | None,
        writer: Writer,
        gate: Gate,
    ) -> None:
        self._topics, self._link, self._receiver, self._node = topics, link, receiver, node
        self._writer, self._gate = writer, gate
        self.answers = Counter[tuple[str, str]]()

    def send(self, stored: Outcome) -> None:
        self._publish(self._gate.release(stored, now()))

    def react(self) -> None:
        self._publish(self._gate.react(now()))

    def _publish(self, outcome: Outcome) -> None:
        topic = self._topics.of
        sent = [Outbound(topic(a["machine"], "alarm"), to_text(a)) for a in outcome.alarms]
        for message, text, state, expires_at_s, *_ in outcome.outgoing:
            machine = message["machine"]
            sent.append(Outbound(topic(machine, "recommendation"), text, expires_at_s=expires_at_s))
            if state:
                sent.append(Outbound(topic(machine, "state"), state, retain=True))
            if self._node and time.monotonic() < expires_at_s:
                with contained(machine):
                    self._node.publish(message)
            self.answers[machine, message["reason"] or "recommend"] += 1
        if sent:
            self._link.publish(sent)
        if outcome.changes:
            self._writer.write(outcome.changes)
        if outcome.outgoing:
            self._receiver.follow([(each.message, each.expires_at_s) for each in outcome.outgoing])
