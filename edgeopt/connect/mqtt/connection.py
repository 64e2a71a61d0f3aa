"""One connection to the broker, driven by one thread.

Nothing outlives it, so nothing that it failed to send can go out later, out of date.
"""

import itertools
import math
import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import paho.mqtt.client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edgeopt.connect.mqtt import packets
from edgeopt.connect.mqtt.broker import Broker

# We acknowledge only after a commit, so this many messages still reach us while the store is stuck.
RECEIVE_MAXIMUM = 16_000
_NEVER_EXPIRES = 2**32 - 1
_KEEPALIVE_S = 20
_READ_BYTES, _MAX_IN_FLIGHT = 65536, 1000
_OUR_PACKET_IDS = range(2**15, 2**16)  # paho counts its subscriptions from 1
_FILTERS_HEAD_BYTES = 8  # of a SUBSCRIBE, before its filters
_NOT_NOW = BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError
_REFUSALS = {135: "its ACL does not allow it", 149: "it is over the broker's limit on size"}


class Delivery(NamedTuple):
    """`packet_id` is 0 at QoS 0. `waited_s` is infinite for a backlog from before we connected."""

    topic: str
    payload: bytes
    retained: bool = False
    packet_id: int = 0
    is_resent: bool = False
    waited_s: float = 0.0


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
        self.session_present = self._is_mid_write = False
        self.refused_filters: list[str] = []
        self.unsent: list[tuple[str, str]] = []  # a topic, and why the broker does not take it
        self.heard_at_s = time.monotonic()
        self.subscribing: dict[int, list[str]] = {}
        self.outbox: deque[Outbound] = deque()
        self._version_5 = version_5 = version == "5"
        self._framer, self._unsent = packets.Framer(), bytearray()
        self._inbox: list[packets.Publish] = []
        self._answer: Any = None
        self._lost = "the connection was lost"
        self._in_flight: dict[int, tuple[str, int]] = {}  # topic and bytes
        self._packet_ids = itertools.count()
        self._max_in_flight, self._max_packet_bytes = _MAX_IN_FLIGHT, math.inf
        self._client = client = broker.client(
            client_id=client_id,
            clean_session=None if version_5 else False,
            protocol=paho.MQTTv5 if version_5 else paho.MQTTv311,
            reconnect_on_failure=False,
        )
        # We read the socket, and paho only what we hand it. No public call allows that, so
        # pyproject.toml pins paho. `packets` says why it is worth it.
        self._for_paho = b""
        client._sock_recv = self._hand_to_paho  # type: ignore[method-assign]
        client.will_set(will.topic, will.payload, will.qos, will.retain)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_subscribe = self._on_subscribe
        client.on_socket_register_write = lambda *_: None  # then only `step` writes
        self._handshake(broker, answer_within_s)

    @property
    def is_flushed(self) -> bool:
        return not (self.outbox or self._in_flight or self._unsent)

    @property
    def largest_unanswered_bytes(self) -> int:
        return max((size for _, size in self._in_flight.values()), default=0)

    def subscribe(self, filters: list[str], qos: int = 1) -> None:
        for part in self._in_packets(filters):
            _, number = self._client.subscribe([(each, qos) for each in part])
            self.subscribing[number or 0] = part

    def unsubscribe(self, filters: list[str]) -> None:
        for part in self._in_packets(filters):
            self._client.unsubscribe(part)

    def acknowledge(self, packet_ids: list[int]) -> None:
        self._unsent += packets.write_pubacks(packet_ids)

    def step(self, timeout_s: float, wake: int | None = None) -> list[packets.Publish]:
        """Sends what waits, then reads what has come. A readable `wake` ends the wait."""
        self.send()
        sock = self._socket()
        is_buffered = self._inbox or (isinstance(sock, ssl.SSLSocket) and sock.pending())
        writers = [sock] if self._unsent or self._client.want_write() else []
        readers = [sock] if wake is None else [sock, wake]
        select.select(readers, writers, [], 0 if is_buffered else timeout_s)
        with suppress(*_NOT_NOW):
            self._receive(sock.recv(_READ_BYTES))
        self._client.loop_misc()
        messages, self._inbox = self._inbox, []
        return messages

    def only_send(self, timeout_s: float, wake: int) -> None:
        """In place of `step`, while there is no room for what would be read."""
        self.send()
        select.select([wake], [], [], timeout_s)
        self.heard_at_s = time.monotonic()  # the silence is ours

    def close(self, *, cleanly: bool = False) -> None:
        """Unless `cleanly`, the broker publishes our will."""
        if cleanly and not self._unsent:
            self._client.disconnect()
            self._client.loop_write()
        if sock := self._client.socket():
            sock.close()

    def _in_packets(self, filters: list[str]) -> Iterator[list[str]]:
        part, size = list[str](), _FILTERS_HEAD_BYTES
        for each in filters:
            more = len(each.encode()) + 3
            if part and size + more > self._max_packet_bytes:
                yield part
                part, size = [], _FILTERS_HEAD_BYTES
            part.append(each)
            size += more
        if part:
            yield part

    def _socket(self) -> Any:
        if (sock := self._client.socket()) is None:
            raise ConnectionError(self._lost)
        return sock

    def _handshake(self, broker: Broker, answer_within_s: float) -> None:
        options: dict[str, Any] = {}
        if self._version_5:
            asked = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            asked.SessionExpiryInterval, asked.ReceiveMaximum = _NEVER_EXPIRES, RECEIVE_MAXIMUM
            options = {"clean_start": False, "properties": asked}
        self._client.connect(broker.host, broker.port, _KEEPALIVE_S, **options)
        self._socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        deadline_s, cause = time.monotonic() + answer_within_s, "it does not answer"
        try:
            while self._answer is None and time.monotonic() < deadline_s:
                self._inbox = self.step(0.1)
        except OSError as error:
            cause = f"it hung up ({error.strerror or error}). Check the port and the TLS keys"
        if self._answer is None or self._answer.is_failure:
            self.close()
            if self._answer is None:
                raise WrongVersion(cause)
            is_version = self._answer == "Unsupported protocol version"
            raise (WrongVersion if is_version else ConnectionError)(
                f"it refused us: {self._answer}"
            )

    def _receive(self, received: bytes) -> None:
        if not received:
            raise ConnectionError(self._lost)
        self.heard_at_s = time.monotonic()
        for packet, body in self._framer.feed(received):
            if (kind := packet[0] >> 4) == packets.PUBLISH:
                self._inbox.append(packets.read_publish(packet, body, version_5=self._version_5))
            elif kind == packets.PUBACK:
                number, reason = packets.read_puback(packet, body)
                if (sent := self._in_flight.pop(number, None)) and reason >= 128:
                    why = _REFUSALS.get(reason, f"its reason code is {reason}")
                    self.unsent.append((sent[0], why))
            else:
                self._for_paho = packet
                self._client.loop_read()

    def _hand_to_paho(self, bufsize: int) -> bytes:
        if not self._for_paho:
            raise BlockingIOError
        part, self._for_paho = self._for_paho[:bufsize], self._for_paho[bufsize:]
        return part

    def send(self) -> None:
        """All that the socket takes: the next chance comes only after a whole read is handled."""
        self._send_some()
        while self.outbox and not self._unsent and len(self._in_flight) < self._max_in_flight:
            self._send_some()

    def _send_some(self) -> None:
        now_s = time.monotonic()
        while (
            self.outbox
            and len(self._in_flight) < self._max_in_flight
            and len(self._unsent) < _READ_BYTES
        ):
            topic, text, qos, retain, expires_at_s = self.outbox.popleft()
            if (left_s := expires_at_s - now_s) <= 0:
                continue
            number = qos and _OUR_PACKET_IDS[next(self._packet_ids) % len(_OUR_PACKET_IDS)]
            payload = text.encode() if isinstance(text, str) else text
            # With an expiry, the broker too drops advice for a controller that is away.
            expiry_s = math.ceil(left_s) if left_s < math.inf else None
            message = packets.Publish(topic, payload, retain, number, False)
            packet = packets.write_publish(message, expiry_s, version_5=self._version_5)
            if len(packet) > self._max_packet_bytes:  # the broker would hang up
                limit = f"the broker's Maximum Packet Size is {self._max_packet_bytes}"
                self.unsent.append((topic, f"it has {len(packet)} bytes, and {limit}"))
                continue
            if number:
                self._in_flight[number] = topic, len(packet)
            self._unsent += packet
        # Whichever of us is part-way through a packet must finish before the other writes.
        if not self._is_mid_write:
            self._client.loop_write()
        if self._unsent and (self._is_mid_write or not self._client.want_write()):
            with suppress(*_NOT_NOW):
                del self._unsent[: self._socket().send(self._unsent)]
            self._is_mid_write = bool(self._unsent)

    def _on_connect(self, _: Any, __: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._answer, self.session_present = reason, flags.session_present
        self._max_in_flight = min(_MAX_IN_FLIGHT, getattr(properties, "ReceiveMaximum", 2**16))
        self._max_packet_bytes = getattr(properties, "MaximumPacketSize", math.inf)

    def _on_disconnect(self, _: Any, __: Any, flags: Any, reason: Any, ___: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._lost = f"it closed the connection: {reason}"

    def _on_subscribe(self, _: Any, __: Any, number: int, reasons: Any, ___: Any) -> None:
        answered = zip(self.subscribing.pop(number, []), reasons, strict=False)
        self.refused_filters += [each for each, reason in answered if reason.is_failure]
