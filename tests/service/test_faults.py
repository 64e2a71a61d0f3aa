"""Each fault gets a clear log line, loses nothing, and heals with no person."""

import json
import os
import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import paho.mqtt.client as paho
import pytest
from support.running import Watcher, wait_for
from support.shop import CUTTING

NUMBERS = "SELECT json_extract(payload, '$.number') AS n FROM telemetry WHERE n NOT NULL"


def send_numbered(watcher, count):
    for number in range(count):
        watcher.send("lathe1/telemetry", CUTTING | {"number": number})
    return [(number,) for number in range(count)]


def test_the_broker_is_down_at_the_start(mosquitto, start):
    mosquitto.stop()
    service = start(mosquitto.port)
    wait_for(lambda: "No broker at" in service.log())
    mosquitto.start()
    with closing(Watcher(mosquitto.port)) as watcher:
        watcher.ask(CUTTING, status="recommend")
    assert service.log().count("No broker at") == 1


def test_a_full_disk(mosquitto, service, watcher):
    """No write past 4,000 bytes succeeds: room for the log, and none for SQLite."""
    watcher.ask(CUTTING, status="recommend")
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (4000, resource.RLIM_INFINITY))
    wait_for(lambda: "cannot be written" in service.log())
    sent, answers = send_numbered(watcher, 50), len(watcher.answers())
    time.sleep(3)
    assert service.sql(NUMBERS) == [] and len(watcher.answers()) == answers

    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_for(lambda: service.sql(NUMBERS) == sent)
    watcher.ask(None, reason="stale")
    assert {answer["status"] for answer in watcher.answers()[answers:]} == {"hold"}  # it expired
    watcher.ask(CUTTING, status="recommend")
    assert "can be written again" in service.log()


def test_an_analyst_holds_a_write_lock_and_then_a_long_read(mosquitto, service, watcher):
    with closing(sqlite3.connect(service.folder / "edgeopt.db", timeout=30)) as analyst:
        analyst.execute("BEGIN IMMEDIATE")
        sent = send_numbered(watcher, 20)
        wait_for(lambda: "database is locked" in service.log())
        service.stop(signal.SIGKILL)  # nothing was acknowledged, so nothing is lost
        analyst.rollback()
        service.start()
        wait_for(lambda: service.sql(NUMBERS) == sent)

        analyst.execute("BEGIN")
        analyst.execute("SELECT count(*) FROM telemetry").fetchall()
        watcher.ask(CUTTING, status="recommend", where=lambda _: "long read" in service.log())
    wait_for(lambda: "long read has ended" in service.log())


def test_a_half_written_model_and_a_second_instance(service, watcher):
    model = service.folder / "lathe.onnx"
    whole, old = model.read_bytes(), watcher.ask(CUTTING, status="recommend")
    second = subprocess.run(service.command, capture_output=True, text=True, timeout=60)
    assert second.returncode == 1 and "already running" in second.stderr
    model.write_bytes(whole[:60])
    wait_for(lambda: "the old models stay in use" in service.log())
    watcher.ask(CUTTING, status="recommend", model=old["model"])
    model.write_bytes(whole)
    wait_for(lambda: "Reloaded" in service.log())
    watcher.ask(CUTTING, status="recommend")
    assert [message.payload for message in watcher.on("status")] == [b"online"]


def test_a_device_that_crashes_gives_way_to_the_next(emulator, port, watcher, start, pinned):
    service = start(port, edit=(pinned, ""))
    first = watcher.ask(CUTTING, status="recommend")["device"]
    [child] = service.children()
    os.kill(child, signal.SIGKILL)
    watcher.ask(CUTTING, reason="device_error")
    assert watcher.ask(CUTTING, status="recommend")["device"] != first
    assert f"Lost {first}" in service.log()


def test_a_database_that_is_damaged_in_use_is_kept(mosquitto, service, watcher):
    watcher.send("lathe1/context", {"tool": 1, "ap_mm": 0.9})
    wait_for(lambda: service.sql("SELECT * FROM given_values"))
    [(page,)] = service.sql("SELECT rootpage FROM sqlite_master WHERE name = 'telemetry_rows'")
    service.stop()
    with (service.folder / "edgeopt.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    sent = send_numbered(watcher, 5)
    service.start()
    assert service.process.wait(60) == 1 and "is damaged" in service.log()
    [kept] = service.folder.glob("edgeopt.db.damaged-*Z")
    assert b"\xff" * 4096 in kept.read_bytes()
    service.start()  # as systemd would
    wait_for(lambda: service.sql(NUMBERS) == sent)
    assert service.sql("SELECT value FROM given_values") == [(0.9,)]


def test_what_queued_while_the_service_was_frozen_is_not_the_present(mosquitto, service, watcher):
    watcher.ask(None, reason="stale")
    time.sleep(1.5)
    service.process.send_signal(signal.SIGSTOP)
    sent = send_numbered(watcher, 5)
    time.sleep(4)
    service.process.send_signal(signal.SIGCONT)
    wait_for(lambda: service.sql(NUMBERS) == sent)
    watcher.ask(None, reason="stale")
    assert {answer["status"] for answer in watcher.answers()} == {"hold"}


def test_the_broker_keeps_no_expired_advice_for_a_controller_that_is_away(
    mosquitto, service, watcher
):
    heard = []
    controller = paho.Client(paho.CallbackAPIVersion.VERSION2, "cnc", clean_session=False)
    controller.on_message = lambda _, __, message: heard.append(json.loads(message.payload))
    controller.connect("127.0.0.1", mosquitto.port)
    controller.subscribe("edgeopt/lathe1/recommendation", 1)
    controller.disconnect()
    watcher.ask(CUTTING, status="recommend")
    watcher.ask({"state": "idle"}, reason="not_cutting")
    time.sleep(3.2)
    controller.reconnect()
    wait_for(lambda: controller.loop(0.1) or heard)
    assert heard and {answer["status"] for answer in heard} == {"hold"}


@pytest.mark.parametrize("stamp", [{}, {"ts": 1767600000}, {"ts": 1767600000.25}])
def test_equal_readings_are_both_kept_unless_their_stamps_prove_a_repeat(offline, stamp):
    run = offline()
    run.send(CUTTING | stamp)
    run.send(CUTTING | stamp, was_seen=True)
    assert len(run.rows("telemetry")) == (1 if stamp.get("ts", 0) % 1 else 2)
