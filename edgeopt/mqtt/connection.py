"""One connection to the broker, driven by one thread.

Nothing outlives it, so nothing that it failed to send can go out later, out of date.
"""

import math
import select
import socket
import ssl
import time
from collections import deque
from functools import lru_cache
from typing import Any, NamedTuple

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edgeopt.mqtt.broker import Broker

# We acknowledge only after a commit, so this many unacknowledged messages bound the rate.
_RECEIVE_MAXIMUM = 8000
_NEVER_EXPIRES = 2**32 - 1
_KEEPALIVE_S = 20
_MAX_BURST, _MAX_IN_FLIGHT = 250, 1000


class Delivery(NamedTuple):
    """`packet_id` is 0 at QoS 0. `waited_s` is infinite for a backlog from before we connected."""

    topic: str
    payload: bytes
    retained: bool = False
    waited_s: float = 0.0
    packet_id: int = 0
    is_resent: bool = False


class Outbound(NamedTuple):
    topic: str
    payload: str | bytes
    qos: int = 1
    retain: bool = False
    expires_at_s: float = math.inf


class WrongVersion(ConnectionError):
    """The broker may not speak this version of MQTT."""


class Connection:
    """Raises OSError when it cannot be made, and from `step` when it is lost."""

    def __init__(
        self, broker: Broker, client_id: str, will: Outbound, version: str, answer_within_s: float
    ) -> None:
        version_5 = version == "5"
        self.session_present = False
        self.refused_filters: list[str] = []
        self.refusal: str | None = None  # why the broker last refused a message of ours
        self.subscribing: dict[int, list[str]] = {}
        self.outbox: deque[Outbound] = deque()
        self._version_5 = version_5
        self._inbox: list[paho.MQTTMessage] = []
        self._answer: Any = None
        self._lost = "the connection was lost"
        self._in_flight: set[int] = set()
        self._max_in_flight = _MAX_IN_FLIGHT
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if version_5 else False,
            protocol=paho.MQTTv5 if version_5 else paho.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        broker.prepare(client)
        client.will_set(will.topic, will.payload, will.qos, will.retain)
        client.max_inflight_messages_set(0)  # counted here, so that what waits can expire
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_subscribe, client.on_publish = self._on_subscribe, self._on_publish
        client.on_message = lambda _, __, message: self._inbox.append(message)
        client.on_socket_register_write = lambda *_: None  # `step` writes, many packets at once
        self._handshake(broker, answer_within_s)

    @property
    def is_flushed(self) -> bool:
        return not (self.outbox or self._in_flight or self._client.want_write())

    def subscribe(self, filters: list[str]) -> None:
        if filters:
            _, number = self._client.subscribe([(each, 1) for each in filters])
            self.subscribing[number or 0] = filters

    def unsubscribe(self, filters: list[str]) -> None:
        if filters:
            self._client.unsubscribe(filters)

    def acknowledge(self, packet_ids: list[int]) -> None:
        for packet_id in packet_ids:
            self._client.ack(packet_id, 1)

    def step(self, timeout_s: float, wake: int | None = None) -> list[paho.MQTTMessage]:
        """Sends what waits, then reads what has come. A readable `wake` ends the wait."""
        client, sock = self._client, self._socket()
        self._send(sock)
        has_plain_text = isinstance(sock, ssl.SSLSocket) and sock.pending()
        readers = [self._socket().fileno(), *(() if wake is None else (wake,))]
        writers = readers[:1] if client.want_write() else []
        select.select(readers, writers, [], 0 if has_plain_text or self._inbox else timeout_s)
        count = -1
        while count < len(self._inbox) < _MAX_BURST and client.socket():
            count = len(self._inbox)
            client.loop_read()
        client.loop_misc()
        messages, self._inbox = self._inbox, []
        return messages

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_write()
        if sock := self._client.socket():
            sock.close()

    def _socket(self) -> Any:
        if (sock := self._client.socket()) is None:
            raise ConnectionError(self._lost)
        return sock

    def _handshake(self, broker: Broker, answer_within_s: float) -> None:
        options: dict[str, Any] = {}
        if self._version_5:
            asked = _properties(PacketTypes.CONNECT)
            asked.SessionExpiryInterval, asked.ReceiveMaximum = _NEVER_EXPIRES, _RECEIVE_MAXIMUM
            options = {"clean_start": False, "properties": asked}
        self._client.connect(broker.host, broker.port, _KEEPALIVE_S, **options)
        self._socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        deadline_s, early = time.monotonic() + answer_within_s, []
        try:
            while self._answer is None and time.monotonic() < deadline_s:
                early += self.step(0.1)
        except ConnectionError:
            raise WrongVersion("it closed the connection. Check the port and TLS keys") from None
        self._inbox = early
        if self._answer is None or self._answer.is_failure:
            self.close()
            if self._answer is None:
                raise WrongVersion("it does not answer")
            is_version = self._answer == "Unsupported protocol version"
            raise (WrongVersion if is_version else ConnectionError)(
                f"it refused us: {self._answer}"
            )

    def _send(self, sock: socket.socket) -> None:
        now_s = time.monotonic()
        while self.outbox and len(self._in_flight) < self._max_in_flight:
            topic, payload, qos, retain, expires_at_s = self.outbox.popleft()
            if (left_s := expires_at_s - now_s) > 0:
                expiry = _expiry(math.ceil(left_s)) if self._version_5 and left_s < 1e9 else None
                sent = self._client.publish(topic, payload, qos, retain, expiry)
                self._in_flight.add(sent.mid)
        if self._client.want_write():
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, True)  # one segment, not hundreds
            self._client.loop_write()
            self._socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, False)

    def _on_connect(self, _: Any, __: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._answer, self.session_present = reason, flags.session_present
        self._max_in_flight = min(_MAX_IN_FLIGHT, getattr(properties, "ReceiveMaximum", 2**16))

    def _on_disconnect(self, _: Any, __: Any, flags: Any, reason: Any, ___: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._lost = f"it closed the connection: {reason}"

    def _on_subscribe(self, _: Any, __: Any, number: int, reasons: Any, ___: Any) -> None:
        answered = zip(self.subscribing.pop(number, []), reasons, strict=False)
        self.refused_filters += [each for each, reason in answered if reason.is_failure]

    def _on_publish(self, _: Any, __: Any, number: int, reason: Any, ___: Any) -> None:
        self._in_flight.discard(number)
        if reason.is_failure:
            self.refusal = str(reason)


def _properties(packet_type: int) -> Properties:
    return Properties(packet_type)  # type: ignore[no-untyped-call]


@lru_cache(maxsize=64)
def _expiry(seconds: int) -> Properties:
    """Keeps the broker, too, from holding advice for a controller that is away."""
    properties = _properties(PacketTypes.PUBLISH)
    properties.MessageExpiryInterval = seconds
    return properties
