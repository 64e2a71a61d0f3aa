"""Keeps our session with the broker, and says whether we are online. Its owner calls `step`."""

import logging
import math
import os
import select
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Protocol

from edgeopt.connect.mqtt.broker import Broker
from edgeopt.connect.mqtt.condition import BEHIND_S, Condition
from edgeopt.connect.mqtt.connection import Connection, Delivery, Outbound, WrongVersion
from edgeopt.connect.mqtt.lag import Lag
from edgeopt.connect.mqtt.neighbours import Neighbours
from edgeopt.connect.mqtt.packets import Publish
from edgeopt.connect.mqtt.topics import Topics, without_overlaps

log = logging.getLogger(__name__)

MARKER = ""  # the topic of a delivery that only uses up a packet number

_TICK_S, _GOODBYE_S = 0.1, 2.0
_ANSWER_WITHIN_S, _TRY_VERSION_5_S = 10.0, 2.0
_FIRST_RETRY_S, _LAST_RETRY_S = 0.25, 4.0
_BRIEF_S, _BRIEF_IN_A_ROW = 10.0, 3


class Listener(Protocol):
    def on_connect(self, *, session_present: bool) -> None: ...

    def on_disconnect(self) -> None: ...

    def on_deliveries(self, deliveries: list[Delivery], acknowledge: Callable[[], None]) -> None:
        """The broker keeps them until any thread calls `acknowledge`, and then `Link.wake`."""

    def on_tick(self, waited_s: float) -> None: ...


class Link:
    """Other threads may read it, and reach its own through `call`."""

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        topics: Topics,
        departed: Mapping[str, str] | None = None,
        has_room: Callable[[], bool] = lambda: True,
    ) -> None:
        """`departed` is for `Neighbours`. Without room, we still send, but read no more."""
        self._broker, self.client_id, self._topics = broker, client_id, topics
        self._sync_topic = topics.sync(client_id)
        self._status_topic, self._roll_call_topic = topics.status, topics.roll_call
        self._version = broker.version
        self._filters: list[str] = []
        self._obsolete: set[str] = set()
        self._neighbours = Neighbours(topics, client_id, departed or {})
        self._condition, self._has_room = Condition(), has_room
        self._calls: deque[Callable[[], None]] = deque()
        self._wake = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        weakref.finalize(self, os.close, self._wake).atexit = False  # `call` may outlast `close`
        self._connection: Connection | None = None
        self._dialler: threading.Thread | None = None
        self._lag, self._tick_at_s = Lag(has_backlog=False), 0.0
        self._dial_at_s, self._retry_s, self._connected_at_s = 0.0, _FIRST_RETRY_S, math.inf
        self._is_closed = False
        self._is_ready = self._is_announced = self._is_taking_stopped = False
        self._has_heard_online = False
        self._complaint: str | None = None
        self._brief_connections = 0
        self.waited_s = 0.0

    @property
    def is_connected(self) -> bool:
        return self._connection is not None

    @property
    def troubles(self) -> dict[str, str | None]:
        broker = self._condition.broker if self.is_connected else "The broker is not connected."
        backlog, rivals = self._condition.backlog, self._neighbours.trouble
        return {"broker": broker, "backlog": backlog, "rivals": rivals}

    def set_patience(self, stale_after_s: Iterable[float]) -> None:
        """A backlog that makes any machine stale is a trouble, however short."""
        self._condition.behind_after_s = min([BEHIND_S, *stale_after_s])

    def open(self, listener: Listener) -> None:
        self._listener = listener

    def call(self, task: Callable[[], None]) -> None:
        """Has `step` run it soon."""
        self._calls.append(task)
        self.wake()

    def wake(self) -> None:
        """Ends the wait in `step`. Safe from any thread, and from a signal handler."""
        os.eventfd_write(self._wake, 1)

    def step(self, timeout_s: float = _TICK_S) -> None:
        """Sends what waits, hears what has come, and runs the calls."""
        timeout_s = max(min(timeout_s, _TICK_S), 0.0)
        try:
            if connection := self._connection:
                self._serve(connection, timeout_s)
            else:
                if not self._dialler and time.monotonic() >= self._dial_at_s:
                    self._dialler = threading.Thread(target=self._dial, name="mqtt", daemon=True)
                    self._dialler.start()
                select.select([self._wake], [], [], timeout_s)
                self._run_calls()
        except OSError as error:
            self._lose(error)

    def listen_to(self, machines: Iterable[str], other_filters: Iterable[str]) -> None:
        machines = list(machines)
        wide, own = self._topics.incoming("+"), self._topics.incoming(machines)
        filters = without_overlaps([*(own if self._topics.box else wide), *other_filters])
        # The session may hold subscriptions from an earlier configuration.
        self._obsolete = {*self._obsolete, *self._filters, *wide, *own} - {*filters}
        added, self._filters = [f for f in filters if f not in self._filters], filters
        farewells = self._neighbours.adopt(machines)
        if self._connection:
            self._connection.unsubscribe(sorted(self._obsolete))
            self._connection.subscribe(added)
            self._connection.subscribe(self._neighbours.leftovers, qos=0)
            self._connection.outbox += farewells

    def set_ready(self) -> None:
        """`online` goes out once we are both subscribed and ready to answer."""
        self._is_ready = True

    def publish(self, messages: list[Outbound]) -> None:
        """While there is no broker, only retained messages are kept for later."""
        self._neighbours.remember(messages)
        if self._connection:
            self._connection.outbox += messages
            with suppress(OSError):  # the next step meets it again
                self._connection.send()

    def stop_taking(self) -> None:
        """From here on, messages that the broker can keep are left with it."""
        self._is_taking_stopped = True

    def close(self) -> None:
        self._is_closed = True
        if self._dialler:
            self._dialler.join(_GOODBYE_S)
        with suppress(OSError):
            self._run_calls()
            if self._connection:
                self._say_goodbye(self._connection)
        self._hang_up()

    def _status(self, word: str) -> Outbound:
        return Outbound(self._topics.status, word, retain=True)

    def _run_calls(self) -> None:
        with suppress(BlockingIOError):
            os.eventfd_read(self._wake)
        while self._calls:
            self._calls.popleft()()

    def _dial(self) -> None:
        """On a thread of its own, as a broker may take seconds to answer."""
        try:
            connection = self._connect()
        except OSError as error:
            self.call(partial(self._lose, error))
            return
        if self._is_closed:
            connection.close()
        else:
            self.call(partial(self._begin, connection))

    def _lose(self, error: OSError) -> None:
        connected_s = time.monotonic() - self._connected_at_s
        if self._connection:
            self._explain_loss(self._connection, connected_s)
        self._hang_up()
        if isinstance(error, WrongVersion):
            self._version = self._broker.version
        address = f"{self._broker.host}:{self._broker.port}"
        self._complain(f"No broker at {address}: {error.strerror or error}. Trying again.")
        has_lasted = connected_s > _LAST_RETRY_S
        self._retry_s = _FIRST_RETRY_S if has_lasted else min(2 * self._retry_s, _LAST_RETRY_S)
        self._dialler, self._dial_at_s = None, time.monotonic() + self._retry_s

    def _hang_up(self) -> None:
        if connection := self._connection:
            self._connection, self._connected_at_s = None, math.inf
            self._condition.on_disconnect()
            connection.close()
            self._listener.on_disconnect()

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

    def _begin(self, connection: Connection) -> None:
        log.info("Connected to the broker at %s:%d", self._broker.host, self._broker.port)
        self._connection, self._is_announced, self._complaint = connection, False, None
        self._has_heard_online, self._connected_at_s = False, time.monotonic()
        self._lag, self._tick_at_s = Lag(has_backlog=connection.session_present), 0.0
        self._neighbours.call_soon()
        self._listener.on_connect(session_present=connection.session_present)
        if connection.session_present:
            connection.unsubscribe(sorted(self._obsolete))
        connection.subscribe([*self._filters, self._sync_topic])
        # At QoS 0, the broker queues none of these while we are away.
        around_us = [self._topics.status, self._topics.roll_call, *self._neighbours.leftovers]
        connection.subscribe(around_us, qos=0)

    def _serve(self, connection: Connection, timeout_s: float) -> None:
        if not self._has_room():
            connection.only_send(timeout_s, self._wake)
        elif messages := connection.step(timeout_s, self._wake):
            self._deliver(messages, connection)
        self._run_calls()
        now_s = time.monotonic()
        if not connection.subscribing:
            if marker := self._lag.marker(now_s):
                connection.outbox.appendleft(Outbound(self._sync_topic, marker))
            self._announce(connection)
        if now_s >= self._tick_at_s:
            self._tick_at_s, self.waited_s = now_s + _TICK_S, self._lag.waited_s(now_s)
            self._watch(connection, now_s, now_s - self._connected_at_s)
            if not connection.subscribing:
                self._listener.on_tick(self.waited_s)

    def _deliver(self, messages: list[Publish], connection: Connection) -> None:
        if self._is_taking_stopped:
            messages = [message for message in messages if not message.packet_id]
        deliveries, now_s, lag = [], time.monotonic(), self._lag
        waited_s = lag.waited_s(now_s)
        for message in messages:
            if self._overhear(message, connection, lag, now_s):
                waited_s = lag.waited_s(now_s)
                if not message.packet_id:
                    continue
                message = message._replace(topic=MARKER)
            deliveries.append(Delivery(*message, waited_s))
        packet_ids = [message.packet_id for message in messages if message.packet_id]
        # A packet's number dies with its connection, so this one takes the acknowledgements.
        acknowledge = partial(connection.acknowledge, packet_ids)
        if deliveries:
            self._listener.on_deliveries(deliveries, partial(self._calls.append, acknowledge))

    def _overhear(self, message: Publish, connection: Connection, lag: Lag, now_s: float) -> bool:
        """Takes a message that is for the link itself, and says whether it was one."""
        topic = message.topic
        if topic == self._sync_topic:
            lag.on_marker(message.payload)
        elif topic == self._status_topic:
            self._on_status(message, connection)
        elif topic == self._roll_call_topic:
            if not message.retained:
                connection.outbox += self._neighbours.on_call(message.payload, now_s)
        elif topic.endswith("/state") and self._neighbours.is_state(topic):
            connection.outbox += self._neighbours.on_state(topic, message.payload)
            if topic not in self._filters:
                connection.unsubscribe([topic])
        else:
            return False
        return True

    def _on_status(self, message: Publish, connection: Connection) -> None:
        """Another service's goodbye or will, or our own old will, must not stand as our status."""
        if message.retained or not self._is_announced:
            return
        if message.payload == b"offline":
            if self._has_heard_online:
                log.warning(
                    "Another client said offline on %s, so we say online again. Services that "
                    "share a prefix each need their own [mqtt] box.",
                    message.topic,
                )
            connection.outbox.append(self._status("online"))
        self._has_heard_online = message.payload == b"online"

    def _watch(self, connection: Connection, now_s: float, connected_s: float) -> None:
        while connection.unsent:
            topic, why = connection.unsent.pop()
            text = f"The broker refuses what we send on {topic}: {why}."
            self._condition.on_unsent(text, topic.rpartition("/")[2], now_s)
        # A resumed session's backlog is of unknown age, but no younger than the connection.
        behind_s = min(self.waited_s, connected_s)
        self._condition.on_tick(now_s, silent_s=now_s - connection.heard_at_s, behind_s=behind_s)
        if self._is_announced:
            connection.outbox += self._neighbours.tick(now_s)

    def _explain_loss(self, connection: Connection, connected_s: float) -> None:
        """MQTT 3.1.1 gives no reason, and neither do some brokers that speak 5."""
        self._brief_connections = self._brief_connections + 1 if connected_s < _BRIEF_S else 0
        if self._brief_connections == _BRIEF_IN_A_ROW:
            size = connection.largest_unanswered_bytes
            log.error(
                "The broker keeps hanging up on us. Another client may use our client_id, %r%s.",
                self.client_id,
                f", or the broker may take no packet of {size} bytes" if size else "",
            )

    def _announce(self, connection: Connection) -> None:
        if connection.refused_filters:
            log.error("The broker refused us these topics: %s", connection.refused_filters[:5])
            connection.refused_filters = []
        if self._is_ready and not self._is_announced:
            self._is_announced = True
            connection.outbox.append(self._status("online"))
            connection.outbox += self._neighbours.retained

    def _say_goodbye(self, connection: Connection) -> None:
        last_words = [each for each in connection.outbox if each.topic != self._status_topic]
        last_words += self._neighbours.goodbye()
        connection.outbox = deque([self._status("offline"), *last_words])
        deadline_s = time.monotonic() + _GOODBYE_S
        while not connection.is_flushed and time.monotonic() < deadline_s:
            connection.step(0.02)
        connection.close(cleanly=connection.is_flushed)

    def _complain(self, text: str) -> None:
        if text != self._complaint:
            log.warning("%s", text)
        self._complaint = text
