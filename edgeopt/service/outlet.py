"""Sends a cycle's outcome, once it is stored: to our topics, to SCADA, and to the actuators."""

import time
from collections import Counter
from functools import partial

from edgeopt.ingest.inbound import Inbound
from edgeopt.mqtt.connection import Outbound
from edgeopt.mqtt.link import Link
from edgeopt.mqtt.messages import to_text
from edgeopt.mqtt.topics import Topics
from edgeopt.service.cycle import Outcome
from edgeopt.service.edge_node import EdgeNode


class Outlet:
    def __init__(self, topics: Topics, link: Link, inbound: Inbound, node: EdgeNode | None) -> None:
        self._topics, self._link, self._inbound, self._node = topics, link, inbound, node
        self.answers = Counter[tuple[str, str]]()

    def send(self, outcome: Outcome) -> None:
        topic = self._topics.of
        sent = [Outbound(topic(a["machine"], "alarm"), to_text(a)) for a in outcome.alarms]
        for message, text, state, expires_at_s in outcome.outgoing:
            machine = message["machine"]
            sent.append(Outbound(topic(machine, "recommendation"), text, expires_at_s=expires_at_s))
            if state:
                sent.append(Outbound(topic(machine, "state"), state, retain=True))
            if self._node and time.monotonic() < expires_at_s:
                self._node.publish(message)
            self.answers[machine, message["reason"] or "recommend"] += 1
        self._link.publish(sent)
        followed = [(each.message, each.expires_at_s) for each in outcome.outgoing]
        self._link.call(partial(self._inbound.follow, followed))
