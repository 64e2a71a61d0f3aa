"""systemd, reloading, monitoring, backup, and a plant of several boxes."""

import json
import logging
import os
import re
import shlex
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.postgres import PASSWORD
from support.running import wait_for
from support.shop import CUTTING, edgeopt, edgeopt_json, write_shop

from edgeopt.service.config.loader import load_config
from edgeopt.service.loop import Loop
from edgeopt.service.service import Service
from edgeopt.service.systemd import JournalFormatter

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_systemd_accepts_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    unit = (DEPLOY / "edgeopt.service").read_text()
    ours = unit.replace("/opt/edgeopt/bin", str(Path(sys.executable).parent))
    (path := tmp_path / "edgeopt.service").write_text(ours)
    verified = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    assert verified.returncode == 0 and "edgeopt" not in verified.stderr, verified.stderr
    assert subprocess.run(["sh", "-n", DEPLOY / "install.sh"]).returncode == 0


@pytest.mark.parametrize("programs", [[], ["nvidia-smi", "nvidia-modprobe"]])
def test_the_unit_loads_nvidias_modules_outside_its_sandbox(tmp_path, programs):
    """With stand-ins for NVIDIA's programs."""
    (calls := tmp_path / "calls").touch()
    for name in programs:
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {calls}\n')
        (tmp_path / name).chmod(0o755)
    unit = (DEPLOY / "edgeopt.service").read_text()
    for line in re.findall(r"^ExecStartPre=-\+(.*)", unit, re.MULTILINE):
        subprocess.run(shlex.split(line), env={"PATH": str(tmp_path)}, check=True)
    wanted = ["nvidia-smi -L", "nvidia-modprobe -c 0 -c 255", "nvidia-modprobe -u -c 0"]
    assert calls.read_text().splitlines() == (wanted if programs else [])
    assert "NoNewPrivileges=yes" in unit


def test_each_line_for_the_journal_has_its_priority():
    record = logging.makeLogRecord({"levelno": logging.ERROR, "msg": "one\n<6>two"})
    assert JournalFormatter().format(record) == "<3>one\n<3><6>two"


def test_the_watchdog_is_fed_by_the_loop_itself(port, pinned, tmp_path, monkeypatch):
    address, goes_on, tick = f"@edgeopt-{os.getpid()}", threading.Event(), Loop.tick
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    monkeypatch.setenv("WATCHDOG_USEC", "1000000")
    monkeypatch.setattr(Loop, "tick", lambda loop: goes_on.wait() and tick(loop))
    service = Service(load_config(write_shop(tmp_path, port, pinned)))
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        ThreadPoolExecutor(1) as thread,
    ):
        systemd.bind(address.replace("@", "\0"))
        systemd.settimeout(60)
        goes_on.set()
        running = thread.submit(service.run)
        try:
            assert systemd.recv(999) == b"READY=1"
            assert systemd.recv(999).startswith(b"WATCHDOG=1\nSTATUS=")
            goes_on.clear()
            systemd.settimeout(2)
            with pytest.raises(TimeoutError):
                for _ in range(100):
                    systemd.recv(999)
            goes_on.set()
            systemd.settimeout(60)
            assert systemd.recv(999).startswith(b"WATCHDOG=1")
        finally:
            goes_on.set()
            service.stop()
        wait_for(lambda: systemd.recv(999) == b"STOPPING=1")
        running.result()


def test_sighup_reloads_and_a_bad_file_changes_nothing(service, watcher):
    config = service.folder / "shop.toml"
    good = config.read_text()
    watcher.send("lathe1/context", {"tool": 1, "ap_mm": 0.6})
    before = watcher.ask(CUTTING, status="recommend")
    config.write_text(good.replace("stale_after_s", "stale_after"))
    service.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "stays in use" in service.log() and '"stale_after_s"' in service.log())
    watcher.ask(CUTTING, status="recommend", f_mm_min=99)

    new = good.replace("[50, 250]", "[50, 95]").replace("lathe2", "lathe3")
    new = new.replace("[mqtt]", "[mqtt]\nprefix = 'other'")
    config.write_text(new + "source.topic = 'edgeopt/plc'\n")
    service.process.send_signal(signal.SIGHUP)
    after = watcher.ask(CUTTING, where=lambda answer: 94.9 < answer["f_mm_min"] <= 95)
    assert after["predicted"]["force_n"]["mean"] > 0.95 * before["predicted"]["force_n"]["mean"]
    watcher.ask(
        None, "lathe3", where=lambda answer: watcher.send("plc", CUTTING) or answer["apply"]
    )
    assert "[mqtt] takes effect at the next start" in service.log()

    # The configuration and the model have moved on, and the old answer can still be rerun.
    (service.folder / "lathe.onnx").unlink()
    explained = edgeopt_json("explain", before["id"], "-c", config)
    assert explained["same"] and explained["rerun"]["f_mm_min"] == 99
    assert explained["inputs"]["given"]["ap_mm"] == 0.6
    assert "the same answer" in edgeopt("explain", after["id"], "-c", config).stdout
    assert edgeopt("explain", "nothing", "-c", config).returncode == 2


def test_health_metrics_and_a_backup_while_running(mosquitto, watcher, start):
    service = start(mosquitto.port, '[web]\nlisten = "127.0.0.1:0"')
    watcher.ask(CUTTING, status="recommend")
    address = re.search(r"Serving (\S+)", service.log())[1]

    def get(path):
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                address + path
            ) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()

    assert get("healthz")[0] == 200
    families = text_string_to_metric_families(get("metrics")[1])
    samples = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert samples["edgeopt_messages_total", "lathe1"] >= 1
    assert samples["edgeopt_answers_total", "lathe1", "recommend"] >= 1

    command = "backup", service.folder / "copy.db", "-c", service.folder / "shop.toml"
    assert edgeopt(*command).returncode == 0 and "exists" in edgeopt(*command).stderr
    with closing(sqlite3.connect(service.folder / "copy.db")) as copy:
        assert copy.execute("SELECT n_rpm FROM telemetry").fetchone() == (1100,)

    mosquitto.process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: "has not answered" in json.loads(get("healthz")[1])["broker"])
        assert get("healthz")[0] == 503
    finally:
        mosquitto.process.send_signal(signal.SIGCONT)
    wait_for(lambda: get("healthz")[0] == 200)

    mosquitto.stop()
    wait_for(lambda: get("healthz")[0] == 503)
    assert "not connected" in json.loads(get("healthz")[1])["broker"]


def test_a_second_service_is_named_and_a_removed_machine_leaves_no_state(
    mosquitto, watcher, start, tmp_path
):
    first, second = (start(mosquitto.port, folder=tmp_path / name) for name in "ab")
    for service in (first, second):
        wait_for(lambda log=service.log: "also advises lathe1, lathe2" in log())
    second.stop(signal.SIGKILL)
    wait_for(lambda: b"offline" in [message.payload for message in watcher.on("status")])
    watcher.wait_status("online")

    config = first.folder / "shop.toml"
    config.write_text(config.read_text().replace("lathe2", "lathe3"))
    watcher.ask(CUTTING, "lathe2", status="recommend")
    first.process.send_signal(signal.SIGHUP)
    wait_for(lambda: watcher.on("lathe2/state")[-1].payload == b"" and watcher.on("lathe3/state"))
    first.stop()
    config.write_text(config.read_text().replace("lathe3", "lathe4"))
    first.start()
    wait_for(lambda: watcher.on("lathe3/state")[-1].payload == b"")
    assert all(message.payload for message in watcher.on("lathe1/state"))
    assert first.sql("SELECT * FROM rejected") == []


def test_two_boxes_share_a_broker_and_a_postgresql(
    mosquitto, watcher, start, tmp_path, postgres, postgres_server
):
    def box(name):
        edit = "[mqtt]", f'[store]\nurl = "{postgres}"\n[mqtt]\nbox = "{name}"'
        return start(mosquitto.port, edit=edit, folder=tmp_path / name, machines=name)

    def sql(query):
        with psycopg.connect(postgres) as connection:
            return connection.execute(query).fetchall()

    east, west = box("east"), box("west")
    for name in ("east", "west"):
        watcher.wait_status("online", f"status/{name}")
        advice = watcher.ask(CUTTING, f"{name}1", status="recommend")
    watcher.send("west1/ack", {"id": advice["id"], "applied": True})
    watcher.send("west1/telemetry", b"\0")
    assert wait_for(lambda: sql("SELECT payload FROM rejected")) == [("\ufffd",)]
    assert sql("SELECT id FROM recommendations WHERE applied") == [(advice["id"],)]
    second = subprocess.run(west.command, capture_output=True, text=True, timeout=60)
    assert "already running" in second.stderr

    postgres_server.stop()
    try:
        for number in range(30):
            watcher.send("east2/telemetry", CUTTING | {"number": number})
        wait_for(lambda: "cannot be written" in east.log())
        time.sleep(1)
    finally:
        postgres_server.start()
    numbers = "SELECT (payload::json ->> 'number')::int FROM telemetry WHERE machine = 'east2'"
    wait_for(lambda: sorted(sql(numbers)) == [(number,) for number in range(30)])

    west.stop(signal.SIGKILL)
    watcher.wait_status("offline", "status/west")
    watcher.ask(CUTTING, "east1", status="recommend")
    assert [message.payload for message in watcher.on("status/east")] == [b"online"]
    assert edgeopt_json("explain", advice["id"], "-c", east.folder / "shop.toml")["same"]
    assert PASSWORD not in east.log() + west.log() + second.stderr
