"""A large fleet's page, which has a process of its own, through the real service."""

import json
import os
import re
import signal
import socket
from contextlib import closing
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import lookahead_load
import pages
import pytest
from rig import command_cpu_s
from support.running import wait_for

from edgeopt.web import users

MACHINES = 30


class Page:
    def __init__(self, service, floor):
        self.service, self.floor = service, floor
        with users.changing(service.folder / "users.json", service.folder / "load.toml") as known:
            known["eve"] = users.new_account("engineer", None)
            self._token = users.new_token(known["eve"])

    @property
    def addresses(self):
        return re.findall(r"Serving (http://[\d.:]+)", self.service.log())

    @property
    def pid(self):
        commands = {it: Path(f"/proc/{it}/cmdline").read_text() for it in self.service.children()}
        [pid] = [pid for pid, command in commands.items() if "edgeopt.web.apart" in command]
        return pid

    def ask(self, path, body=None):
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        try:
            response = urlopen(Request(self.addresses[-1] + path, data, headers), timeout=60)
        except HTTPError as error:
            response = error
        with closing(response):
            text = response.read().decode()
        return response.status, json.loads(text) if text.startswith("{") else text

    def once(self, path, holds):
        """The machines cut on meanwhile."""

        def look():
            self.floor.run(0.5)
            status, document = self.ask(path)
            return status == 200 and holds(document) and document

        return wait_for(look, 120)


@pytest.fixture
def page(tmp_path, mosquitto):
    web = '[web]\nlisten = "127.0.0.1:0"\n'
    with lookahead_load.running(tmp_path / "shop", "program", MACHINES, 2, web) as running:
        yield Page(*running)


def test_it_shows_what_is_in_the_services_memory_and_takes_commands(page):
    mill = page.once("/api/machines/m0", lambda it: it["next_operation"] and it["cut"])
    assert mill["in_spindle"] == "1" and mill["ahead"]["program"] == lookahead_load.PART.name
    assert [life["tool"] for life in mill["tool_lives"]] == ["1"]
    path = page.once("/api/machines/m0/toolpath", bool)
    assert path["version"] == mill["ahead"]["toolpath"]
    for route in pages.ROUTES:
        page.once(route.format(name="m0", id=mill["cut"]["id"]), bool)
    assert sum(page.ask("/api/machines")[1]["counts"].values()) == MACHINES

    assert page.ask("/api/machines/m0/command", {"command": "pause"})[0] == 200
    paused = page.ask("/api/machines/m0")[1]
    assert paused["is_paused"] and paused["commands"][0]["who"] == "eve"
    status, refusal = page.ask("/api/machines/m0/command", {"command": "new_edge", "tool": "9"})
    assert status == 400 and "9" in refusal["error"]


def test_it_follows_a_reload_comes_back_after_a_crash_and_ends_with_the_service(page):
    config = page.service.folder / "load.toml"
    config.write_text(f'units = "inch"\n{config.read_text()}')
    page.service.process.send_signal(signal.SIGHUP)
    page.once("/api/machines/m0", lambda it: "IPM" in it["words"]["tiles"][1]["label"])

    os.kill(page.pid, signal.SIGKILL)
    wait_for(lambda: len(page.addresses) == 2, 60)
    page.once("/api/machines/m0", lambda it: "IPM" in it["words"]["tiles"][1]["label"])
    assert "The page's process has ended (Killed)" in page.service.log()

    pid = page.pid
    page.service.stop()
    assert page.service.process.returncode == 0 and not Path(f"/proc/{pid}").exists()
    assert "Traceback" not in page.service.log()


def test_a_port_that_is_taken_stops_the_start(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        head = f'[mqtt]\nport = {port}\n[web]\nlisten = "127.0.0.1:{port}"\n'
        (tmp_path / "edgeopt.toml").write_text(head + lookahead_load.sections("given", MACHINES))
        with pytest.raises(AssertionError, match=rf'listen = "127.0.0.1:{port}" cannot be used'):
            command_cpu_s(["run"], tmp_path, {})
