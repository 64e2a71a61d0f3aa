"""The service's connection to the broker: session, subscriptions, QoS and retain flags."""

import logging
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion

from edgeopt.mqtt.topics import INCOMING, Topics

log = logging.getLogger(__name__)


class Delivery(NamedTuple):
    """Call `acknowledge` once the message is safely stored. Until then the broker keeps it."""

    topic: str
    payload: bytes
    retained: bool
    backlog: bool
    acknowledge: Callable[[], None]


class Link:
    """The session persists, so the broker queues what arrives while we are away.

    That backlog is not the present. After a reconnect we send ourselves a marker: whatever
    comes before it was queued.
    """

    def __init__(
        self,
        host: str,
        port: int,
        client_id: str,
        topics: Topics,
        deliver: Callable[[Delivery], None],
    ) -> None:
        self._address, self._topics, self._deliver = (host, port), topics, deliver
        self._sync_topic = topics.sync(client_id)
        self._marker: bytes | None = None
        self._connections = 0
        self._states: dict[str, str] = {}
        self._announcing = threading.Lock()
        self._ready = self._subscribed = self._closing = self._warned = False
        client = paho.Client(
            CallbackAPIVersion.VERSION2, client_id, clean_session=False, manual_ack=True
        )
        client.will_set(topics.status, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 4)
        client.max_inflight_messages_set(1000)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_subscribe, client.on_disconnect = self._on_subscribe, self._on_disconnect
        client.on_message = self._on_message
        self._client = client

    def open(self) -> None:
        self._client.connect_async(*self._address, keepalive=20)
        self._client.loop_start()

    def set_ready(self) -> None:
        """`online` goes out once we are both subscribed and ready to answer."""
        with self._announcing:
            self._ready = True
            self._announce()

    def keep_up(self) -> None:
        """Call now and then: a broker with a full queue drops the marker."""
        if (marker := self._marker) and self._subscribed:
            self._client.publish(self._sync_topic, marker, qos=1)

    def publish_recommendation(self, machine: str, text: str) -> None:
        if self._client.is_connected():  # else paho would send it later, out of date
            self._client.publish(self._topics.of(machine, "recommendation"), text, qos=1)

    def publish_state(self, machine: str, text: str) -> None:
        with self._announcing:
            self._states[machine] = text
            if self._subscribed:
                self._client.publish(self._topics.of(machine, "state"), text, qos=1, retain=True)

    def stop_taking(self) -> None:
        """From here on, messages that the broker can keep are left with it."""
        self._closing = True

    def close(self) -> None:
        with suppress(RuntimeError, ValueError):  # not connected: the will has said it
            goodbye = self._client.publish(self._topics.status, "offline", qos=1, retain=True)
            goodbye.wait_for_publish(2)
        self._client.disconnect()
        self._client.loop_stop()

    def _announce(self) -> None:
        if self._ready and self._subscribed and not self._closing:
            self._client.publish(self._topics.status, "online", qos=1, retain=True)
            for machine, text in self._states.items():
                self._client.publish(self._topics.of(machine, "state"), text, qos=1, retain=True)

    def _on_connect(self, client: paho.Client, _: Any, flags: Any, reason: Any, __: Any) -> None:
        if reason.is_failure:
            self._warn(f"it refused us: {reason}")
            return
        log.info("Connected to the broker at %s:%d", *self._address)
        self._connections += 1
        self._warned = False
        self._marker = uuid.uuid4().hex.encode() if flags.session_present else None
        filters = [*(self._topics.of("+", kind) for kind in INCOMING), self._sync_topic]
        client.subscribe([(topic, 1) for topic in filters])

    def _on_subscribe(self, _: Any, __: Any, ___: Any, reasons: Any, ____: Any) -> None:
        if any(reason.is_failure for reason in reasons):
            log.error("The broker refused a subscription under %s/", self._topics.prefix)
        with self._announcing:
            self._subscribed = True
            self.keep_up()
            self._announce()

    def _on_connect_fail(self, *_: Any) -> None:
        self._warn("it does not answer")

    def _on_disconnect(self, *_: Any) -> None:
        self._subscribed = False
        self._connections += 1
        if not self._closing:
            self._warn("the connection was lost")

    def _warn(self, cause: str) -> None:
        if not self._warned:
            log.warning("No broker at %s:%d: %s. Trying again.", *self._address, cause)
        self._warned = True

    def _on_message(self, client: paho.Client, _: Any, message: paho.MQTTMessage) -> None:
        connection = self._connections

        def acknowledge() -> None:
            if connection == self._connections:  # a packet's number dies with its connection
                client.ack(message.mid, message.qos)

        if message.topic == self._sync_topic:
            if message.payload == self._marker:
                self._marker = None
            acknowledge()
        elif not (self._closing and message.qos):
            backlog = self._marker is not None
            self._deliver(
                Delivery(
                    message.topic,
                    bytes(message.payload),
                    bool(message.retain),
                    backlog,
                    acknowledge,
                )
            )
