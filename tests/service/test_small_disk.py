"""The real service on a real disk that is small, low, and then wholly full."""

import json
import os
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
from support.history import write
from support.running import FORBIDDEN, RunningService, free_port, wait_for
from support.shop import CUTTING, write_shop

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Row

OLD = 30_000
MOUNT = 'mount -t tmpfs -o size=64m none "$0" && echo mounted && exec cat'


@pytest.fixture
def disk(tmp_path):
    """64 MB in a mount namespace of its own. Yields how to enter that, and our way to the disk."""
    (folder := tmp_path / "disk").mkdir()
    if not shutil.which("unshare"):
        pytest.skip("needs unshare")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", MOUNT, folder], **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"{FORBIDDEN} to mount a disk of its own")
        enter = ["nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"]
        yield enter, Path(f"/proc/{holder.pid}/root{folder}")


class Confined(RunningService):
    def __init__(self, config, enter):
        self.enter = enter
        super().__init__(config)

    def start(self):
        self.command, self.enter = [*self.enter, *self.command], []
        super().start()


def get(port, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        reply = opener.open(f"http://127.0.0.1:{port}/{path}")
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, json.load(reply)


def fill(path):
    with path.open("ab", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(4096))


@pytest.mark.parametrize("fills", ["while it runs", "while it is stopped"])
def test_a_full_disk_is_foretold_and_advice_goes_on(tmp_path, disk, port, watcher, pinned, fills):
    (enter, folder), web, rows = disk, free_port(), []
    for number in range(OLD):
        ts = timestamp(time.time() - 86400 + number / 1000)
        row = {"machine": "lathe1", "ts": ts, "received_at": ts, "state": "idle"}
        payload = json.dumps({"state": "idle", "note": f"{os.urandom(8).hex()}{'x' * 500}"})
        rows.append(Row(tables.telemetry, row | {"payload": payload}))
    write(tmp_path / "old.db", rows)
    shutil.copy(tmp_path / "old.db", folder / "edgeopt.db")
    config = write_shop(tmp_path, port, pinned)
    more = f'[store]\npath = "disk/edgeopt.db"\n[web]\nlisten = "127.0.0.1:{web}"\n'
    config.write_text(config.read_text() + more)
    sent = []

    def send():
        sent.append(CUTTING | {"note": "y" * 2000})
        watcher.send("lathe1/telemetry", sent[-1])
        time.sleep(0.05)

    def is_advised():
        count = len(watcher.answers())
        send()
        return any(answer["status"] == "recommend" for answer in watcher.answers()[count:])

    def command(*words):
        line = [*enter, sys.executable, "-m", "edgeopt", *words, "-c", config, "--json"]
        return json.loads(subprocess.run(line, capture_output=True, check=True).stdout)

    service = Confined(config, enter)
    try:
        watcher.wait_status("online")
        wait_for(lambda: send() or get(web, "healthz")[1].get("disk_full_in_days"))
        status, health = get(web, "healthz")
        assert status == 200 and "will be full in about" in health["disk"]
        assert "will be full in about" in str(get(web, "api/machines")[1]["troubles"])
        assert not list(folder.glob("*/*.gz"))

        if fills == "while it is stopped":
            service.stop()
        fill(folder / "films")
        if fills == "while it is stopped":
            service.start()
        wait_for(lambda: send() or list(folder.glob("*/*.gz")))
        wait_for(lambda: send() or shutil.disk_usage(folder).free > 5e6)
        wait_for(lambda: is_advised() and get(web, "healthz")[1]["store"] == "ok")
        counted = "SELECT sum(messages) AS n FROM telemetry_minutes"
        wait_for(lambda: command("sql", counted) == [{"n": len(sent)}])
    finally:
        service.stop()
    assert command("sql", "SELECT count(*) AS n FROM telemetry")[0]["n"] < OLD
    assert command("replay", "--machine=lathe1")["rows"] == OLD + len(sent)
    assert "Traceback" not in service.log()
