"""The network thread: keeps our session with the broker, and says whether we are online."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Protocol

from edgeopt.mqtt.broker import Broker
from edgeopt.mqtt.connection import Connection, Delivery, Outbound, WrongVersion
from edgeopt.mqtt.lag import Lag
from edgeopt.mqtt.packets import Publish
from edgeopt.mqtt.topics import Topics, without_overlaps

log = logging.getLogger(__name__)

MARKER = ""  # the topic of a delivery that only uses up a packet number

_TICK_S, _GOODBYE_S = 0.1, 2.0
_ANSWER_WITHIN_S, _TRY_VERSION_5_S = 10.0, 2.0
_FIRST_RETRY_S, _LAST_RETRY_S = 0.25, 4.0


class Listener(Protocol):
    """Called on the network thread."""

    def on_connect(self, *, session_present: bool) -> None: ...

    def on_disconnect(self) -> None: ...

    def on_deliveries(self, deliveries: list[Delivery], acknowledge: Callable[[], None]) -> None:
        """Call `acknowledge`, from any thread, once they are stored. The broker keeps them."""

    def on_tick(self, waited_s: float) -> None: ...


class Link:
    """Any thread may call these methods."""

    def __init__(self, broker: Broker, client_id: str, topics: Topics) -> None:
        self._broker, self.client_id, self._topics = broker, client_id, topics
        self._sync_topic = topics.sync(client_id)
        self._version = broker.version
        self._filters: list[str] = []
        self._obsolete: set[str] = set()
        self._retained: dict[str, str] = {}
        self._calls: deque[Callable[[], None]] = deque()
        self._wake = os.eventfd(0, os.EFD_NONBLOCK)
        self._connection: Connection | None = None
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None
        self._is_ready = self._is_announced = self._is_taking_stopped = False
        self._complaint: str | None = None
        self.waited_s = 0.0
        self.beat_at_s = time.monotonic()

    @property
    def is_connected(self) -> bool:
        return self._connection is not None

    def open(self, listener: Listener) -> None:
        self._thread = threading.Thread(target=self._run, args=[listener], name="mqtt", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def call(self, task: Callable[[], None]) -> None:
        """Runs it on the network thread."""
        self._calls.append(task)
        os.eventfd_write(self._wake, 1)

    def listen_to(self, machines: Iterable[str], other_filters: Iterable[str]) -> None:
        wide, own = self._topics.incoming("+"), self._topics.incoming(machines)
        filters = without_overlaps([*(own if self._topics.box else wide), *other_filters])

        def resubscribe() -> None:
            # The session may hold subscriptions from an earlier configuration.
            self._obsolete = {*self._obsolete, *self._filters, *wide, *own} - {*filters}
            added, self._filters = [f for f in filters if f not in self._filters], filters
            if self._connection:
                self._connection.unsubscribe(sorted(self._obsolete))
                self._connection.subscribe(added)

        self.call(resubscribe)

    def set_ready(self) -> None:
        """`online` goes out once we are both subscribed and ready to answer."""
        self._is_ready = True
        self.call(lambda: None)

    def publish(self, messages: Iterable[Outbound]) -> None:
        """While there is no broker, only retained messages are kept for later."""
        self.call(partial(self._enqueue, list(messages)))

    def stop_taking(self) -> None:
        """From here on, messages that the broker can keep are left with it."""
        self._is_taking_stopped = True

    def close(self) -> None:
        self._closed.set()
        self.call(lambda: None)
        if self._thread:
            self._thread.join(2 * _GOODBYE_S)

    def _status(self, word: str) -> Outbound:
        return Outbound(self._topics.status, word, retain=True)

    def _enqueue(self, messages: list[Outbound]) -> None:
        self._retained |= {m.topic: str(m.payload) for m in messages if m.retain}
        if self._connection:
            self._connection.outbox += messages

    def _run_calls(self) -> None:
        with suppress(BlockingIOError):
            os.eventfd_read(self._wake)
        while self._calls:
            self._calls.popleft()()
        self.beat_at_s = time.monotonic()

    def _run(self, listener: Listener) -> None:
        retry_s = _FIRST_RETRY_S
        while not self._closed.is_set():
            self._run_calls()
            started_s = time.monotonic()
            try:
                self._serve(self._connect(), listener)
            except OSError as error:
                if isinstance(error, WrongVersion):
                    self._version = self._broker.version
                cause = error.strerror or str(error)
                address = f"{self._broker.host}:{self._broker.port}"
                self._complain(f"No broker at {address}: {cause}. Trying again.")
                lasted = time.monotonic() - started_s > _LAST_RETRY_S
                retry_s = _FIRST_RETRY_S if lasted else min(2 * retry_s, _LAST_RETRY_S)
                self._closed.wait(retry_s)

    def _connect(self) -> Connection:
        """MQTT 5 lets us widen the window of unacknowledged messages. Old brokers lack it."""
        connect = partial(Connection, self._broker, self.client_id, self._status("offline"))
        if self._version:
            return connect(self._version, _ANSWER_WITHIN_S)
        try:
            connection = connect("5", _TRY_VERSION_5_S)
        except WrongVersion:
            return connect("3.1.1", _ANSWER_WITHIN_S)
        self._version = "5"  # from now on, a slow answer is no sign of an old broker
        return connection

    def _serve(self, connection: Connection, listener: Listener) -> None:
        log.info("Connected to the broker at %s:%d", self._broker.host, self._broker.port)
        self._connection, self._is_announced, self._complaint = connection, False, None
        lag, tick_at_s = Lag(has_backlog=connection.session_present), 0.0
        try:
            listener.on_connect(session_present=connection.session_present)
            if connection.session_present:
                connection.unsubscribe(sorted(self._obsolete))
            connection.subscribe([*self._filters, self._sync_topic])
            while not self._closed.is_set():
                if messages := connection.step(_TICK_S, self._wake):
                    self._deliver(messages, connection, lag, listener)
                self._run_calls()
                if connection.subscribing:
                    continue
                if marker := lag.marker(now_s := time.monotonic()):
                    connection.outbox.appendleft(Outbound(self._sync_topic, marker))
                self._announce(connection)
                if now_s >= tick_at_s:
                    tick_at_s, self.waited_s = now_s + _TICK_S, lag.waited_s(now_s)
                    listener.on_tick(self.waited_s)
            self._say_goodbye(connection)
        finally:
            self._connection = None
            connection.close()
            listener.on_disconnect()

    def _deliver(
        self, messages: list[Publish], connection: Connection, lag: Lag, listener: Listener
    ) -> None:
        if self._is_taking_stopped:
            messages = [message for message in messages if not message.packet_id]
        deliveries, now_s = [], time.monotonic()
        for message in messages:
            if message.topic == self._sync_topic:
                lag.on_marker(message.payload)
                message = message._replace(topic=MARKER)
            deliveries.append(Delivery(*message, lag.waited_s(now_s)))
        packet_ids = [message.packet_id for message in messages if message.packet_id]
        # A packet's number dies with its connection, so this one takes the acknowledgements.
        acknowledge = partial(connection.acknowledge, packet_ids)
        listener.on_deliveries(deliveries, partial(self.call, acknowledge))

    def _announce(self, connection: Connection) -> None:
        if connection.refused_filters:
            log.error("The broker refused us these topics: %s", connection.refused_filters[:5])
            connection.refused_filters = []
        if connection.refused_topic and not self._complaint:
            self._complain(f"The broker refuses what we send on {connection.refused_topic}")
        if self._is_ready and not self._is_announced:
            self._is_announced = True
            connection.outbox.append(self._status("online"))
            connection.outbox += (Outbound(*pair, retain=True) for pair in self._retained.items())

    def _say_goodbye(self, connection: Connection) -> None:
        self._run_calls()
        connection.outbox.appendleft(self._status("offline"))
        deadline_s = time.monotonic() + _GOODBYE_S
        while not connection.is_flushed and time.monotonic() < deadline_s:
            connection.step(0.02)
        connection.close(cleanly=connection.is_flushed)

    def _complain(self, text: str) -> None:
        if text != self._complaint:
            log.warning("%s", text)
        self._complaint = text
