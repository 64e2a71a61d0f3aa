"""The link to the broker: its limits, its silence, our backlog, and other services on it."""

import json
import signal
import socket
import sqlite3
import threading
import time
from contextlib import ExitStack, closing

import pytest
from support.running import MOSQUITTO, Mosquitto, Watcher, wait_for
from support.stores import telemetry

from edgeopt.connect.mqtt import condition
from edgeopt.connect.mqtt.broker import Broker
from edgeopt.connect.mqtt.connection import RECEIVE_MAXIMUM, Connection, Outbound
from edgeopt.connect.mqtt.link import Link
from edgeopt.connect.mqtt.neighbours import Neighbours
from edgeopt.connect.mqtt.packets import Publish, write_publish
from edgeopt.connect.mqtt.receipts import WINDOW
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.history.store.database import open_database
from edgeopt.history.store.writer import Writer

EARLY, LATE = "2026-01-05T08:00:00.000Z", "2026-01-05T09:00:00.000Z"


class Listener:
    def __init__(self, store=lambda deliveries, acknowledge: acknowledge()):
        self.store, self.topics, self.connections = store, [], 0

    def on_connect(self, *, session_present):
        self.connections += 1

    def on_disconnect(self):
        pass

    def on_tick(self, waited_s):
        pass

    def on_deliveries(self, deliveries, acknowledge):
        self.topics += [delivery.topic for delivery in deliveries if delivery.topic]
        self.store(deliveries, acknowledge)


@pytest.fixture
def held():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def connect(held):
    def opened(port, name, machines, box=None, listener=None, version=None, **options):
        broker = Broker("127.0.0.1", port, version=version)
        link = Link(broker, name, Topics("edgeopt", box), **options)
        link.listen_to(machines, [])
        link.set_ready()
        link.open(listener or Listener())
        is_over = threading.Event()

        def keep_stepping():
            while not is_over.is_set():
                link.step()
            link.close()

        def leave():
            is_over.set()
            thread.join()

        (thread := threading.Thread(target=keep_stepping)).start()
        link.leave = leave
        held.callback(leave)
        return link

    return opened


@pytest.fixture
def small_packets(tmp_path, held):
    if not MOSQUITTO:
        pytest.skip("Mosquitto is not installed")
    broker = Mosquitto(tmp_path, "allow_anonymous true\nmax_packet_size 900")
    held.callback(broker.stop)
    return broker.port


def send(link, *messages):
    link.call(lambda: link.publish(list(messages)))


def state(machine, ts):
    return Outbound(f"edgeopt/{machine}/state", json.dumps({"ts": ts}), retain=True)


def retained(port):
    with closing(Watcher(port)) as late:
        late.send("end", b"of what is retained")
        wait_for(lambda: late.on("end"))
        return {m.topic.split("/", 1)[1]: m.payload for m in late.messages if m.retain}


def test_packets_keep_to_the_brokers_maximum_size(small_packets, connect, held, caplog):
    watcher, listener = held.enter_context(closing(Watcher(small_packets))), Listener()
    machines = [f"machine{number}" for number in range(200)]
    link = connect(small_packets, "us", machines, "east", listener)
    watcher.wait_status("online", "status/east")
    assert not any(link.troubles.values())
    for size in (2000, 2000, 800):
        send(link, Outbound("edgeopt/machine0/recommendation", "x" * size))
    watcher.send("machine199/ack", {})
    wait_for(lambda: watcher.on("machine0/recommendation") and listener.topics)
    assert "Maximum Packet Size is 900" in wait_for(lambda: link.troubles["broker"])
    assert listener.connections == caplog.text.count("Maximum Packet Size") == 1


def test_a_broker_that_hangs_up_with_no_reason_gets_the_likely_ones(small_packets, connect, caplog):
    link = connect(small_packets, "us", ["a"], version="3.1.1")
    send(link, Outbound("edgeopt/a/state", "x" * 2000, retain=True))
    wait_for(lambda: "keeps hanging up" in caplog.text)
    assert "no packet of 2022 bytes" in caplog.text and "client_id" in caplog.text


def test_a_frozen_broker_is_a_trouble_before_the_connection_is_lost(
    mosquitto, watcher, connect, caplog
):
    link = connect(mosquitto.port, "us", ["a"])
    watcher.wait_status("online")
    mosquitto.process.send_signal(signal.SIGSTOP)
    try:
        assert "has not answered" in wait_for(lambda: link.troubles["broker"])
        assert link.is_connected and "has not answered" in caplog.text
    finally:
        mosquitto.process.send_signal(signal.SIGCONT)
    wait_for(lambda: not any(link.troubles.values()))


def test_falling_behind_is_a_trouble_until_we_catch_up(mosquitto, watcher, connect, caplog):
    def slowly(deliveries, acknowledge):
        time.sleep(0 if has_recovered else 0.3)
        acknowledge()

    has_recovered = False
    link = connect(mosquitto.port, "us", ["a"], listener=Listener(slowly))
    link.set_patience([5, 1])
    wait_for(lambda: len(watcher.on("status/sync-us")) > 1)
    for _ in range(200):
        watcher.client.publish("edgeopt/a/telemetry", b" " * 60_000, 1)
    assert "behind the broker" in wait_for(lambda: link.troubles["backlog"])
    has_recovered = True
    wait_for(lambda: not any(link.troubles.values()))
    assert caplog.text.count("behind the broker") == 1


def test_two_services_on_one_machine_say_so_and_one_stop_leaves_the_other_online(
    port, watcher, connect, caplog
):
    listener = Listener()
    first = connect(port, "first", ["a", "b"], listener=listener)
    send(first, state("b", EARLY))
    wait_for(lambda: watcher.on("b/state"))
    elsewhere = connect(port, "elsewhere", ["x"], "west")
    second = connect(port, "second", ["b", "c"])
    send(second, state("b", LATE))
    assert "'second'" in wait_for(lambda: first.troubles["rivals"])
    assert "'first'" in wait_for(lambda: second.troubles["rivals"])
    assert "also advises b." in caplog.text and not elsewhere.troubles["rivals"]

    second.leave()
    wait_for(lambda: b"offline" in [message.payload for message in watcher.on("status")])
    watcher.wait_status("online")
    wait_for(lambda: not first.troubles["rivals"] and len(watcher.on("b/state")) > 2)
    assert retained(port)["status"] == b"online" and EARLY in str(retained(port)["b/state"])
    first.leave()
    assert retained(port)["status"] == b"offline" and listener.topics == []


def test_a_rival_that_falls_silent_is_forgotten_and_nonsense_is_no_rival():
    us, them = (Neighbours(Topics("e"), name, {}) for name in ("us", "them"))
    for each in (us, them):
        each.adopt(["a"])
    for payload in (b"", b"\xff", b"[" * 9999, b'{"client_id": 1}', us.tick(0)[0].payload):
        us.on_call(payload, 0)
    us.tick(1)
    assert us.trouble is None
    us.on_call(them.tick(1)[0].payload, 1)
    us.tick(10)
    assert "also advises a" in us.trouble
    us.tick(20)
    assert us.trouble is None


def test_a_removed_machines_state_is_cleared_unless_another_box_has_written_it(
    port, watcher, connect
):
    for machine, ts in {"gone": EARLY, "moved": LATE}.items():
        watcher.send(f"{machine}/state", {"ts": ts}, retain=True)
    listener, departed = Listener(), dict.fromkeys(("moved", "gone"), EARLY)
    link = connect(port, "us", ["kept", "next", "shared"], None, listener, departed=departed)
    wait_for(lambda: b"" in [message.payload for message in watcher.on("gone/state")])
    send(link, *(state(machine, EARLY) for machine in ("kept", "next", "shared")))
    wait_for(lambda: watcher.on("shared/state"))
    watcher.send("shared/state", {"ts": LATE}, retain=True)
    link.call(lambda: link.listen_to(["kept"], []))
    wait_for(lambda: watcher.on("next/state")[-1].payload == b"")
    link.leave()
    assert set(retained(port)) == {"status", "kept/state", "moved/state", "shared/state"}
    assert listener.topics == []


def test_messages_come_and_go_while_the_database_is_locked(tmp_path, connect, held):
    if not MOSQUITTO:
        pytest.skip("Mosquitto is not installed")
    broker = Mosquitto(tmp_path, "allow_anonymous true\nmax_queued_messages 100000")
    held.callback(broker.stop)
    watcher = held.enter_context(closing(Watcher(broker.port, topic="edgeopt/+/alarm")))
    writer = held.enter_context(closing(Writer(open_database(tmp_path / "a.db"))))
    analyst = held.enter_context(closing(sqlite3.connect(tmp_path / "a.db")))
    analyst.execute("BEGIN IMMEDIATE")
    sent, (row, tally) = RECEIVE_MAXIMUM - 500, telemetry(0)

    def store(deliveries, acknowledge):
        writer.write([row, tally, tally] * sum(bool(d.topic) for d in deliveries), acknowledge)
        if len(listener.topics) == sent:
            send(link, Outbound("edgeopt/a/alarm", "the last one was read"))

    listener = Listener(store)
    link = connect(broker.port, "us", ["a"], listener=listener, has_room=writer.has_room)
    wait_for(lambda: retained(broker.port).get("status"))
    with socket.create_connection(("127.0.0.1", broker.port)) as machine:  # paho is too slow
        machine.sendall(b"\x10\x0d\0\4MQTT\4\2\0\0\0\1m")
        for number in range(1, sent + 1):
            message = Publish("edgeopt/a/telemetry", b"{}", False, number, False)
            machine.sendall(write_publish(message, None, version_5=False))
            if number % 500 == 0:
                machine.recv(10**6)
        wait_for(lambda: watcher.on("a/alarm"))
    analyst.rollback()
    wait_for(lambda: analyst.execute("SELECT count(*) FROM telemetry").fetchone() == (sent,))
    assert RECEIVE_MAXIMUM < WINDOW  # or a redelivery could be stored twice


def test_with_no_room_the_link_still_sends_and_loses_nothing(port, watcher, connect, monkeypatch):
    monkeypatch.setattr(condition, "_SILENT_S", 1.5)
    listener, room = Listener(), [True]
    link = connect(port, "us", ["a"], listener=listener, has_room=lambda: room[0])
    watcher.wait_status("online")
    link.call(lambda: room.insert(0, False))
    wait_for(lambda: not room[0])
    watcher.send("a/telemetry", {})
    send(link, Outbound("edgeopt/a/alarm", "overload"))
    markers = len(watcher.on("status/sync-us"))
    wait_for(lambda: watcher.on("a/alarm") and len(watcher.on("status/sync-us")) > markers + 2)
    assert listener.topics == [] and not link.troubles["broker"]
    room[0] = True
    wait_for(lambda: listener.topics == ["edgeopt/a/telemetry"])


def test_one_step_sends_more_than_it_would_read(mosquitto):
    broker, will = Broker("127.0.0.1", mosquitto.port), Outbound("status", "offline")
    with closing(Connection(broker, "sender", will, "5", 30)) as connection:
        connection.outbox += [Outbound("answers", "x" * 2000, qos=0)] * 40
        connection.step(0)
        assert not connection.outbox
