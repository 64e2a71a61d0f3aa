"""Keeps a process running for each link, and a broker if they have none."""

import errno
import hashlib
import json
import logging
import math
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from edgeopt.compute.supervised import Supervised
from edgeopt.connect.links.loop import REPEAT_TROUBLE_S, trouble_topic
from edgeopt.connect.links.section import Site
from edgeopt.connect.mqtt.broker import LOOPBACK
from edgeopt.connect.mqtt.connection import Outbound
from edgeopt.connect.mqtt.embedded import EmbeddedBroker
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.service.config.schema import ConfigFile
from edgeopt.service.link_process import LinkJob, serve

log = logging.getLogger(__name__)

_FIRST_RETRY_S, _LAST_RETRY_S, _HAS_LASTED_S = 0.5, 30.0, 30.0
_HUNG_AFTER_S, _START_WITHIN_S, _STOP_WITHIN_S = 20.0, 120.0, 5.0


def site_of(path: Path, file: ConfigFile, name: str, key: str = "connect") -> Site:
    """For the link in a machine's `key`. Its own folder lies beside the history."""
    folder, machine = path.absolute().parent, file.machines[name]
    state = (folder / file.store.path).parent
    if file.store.url:
        state = Path(os.environ.get("STATE_DIRECTORY", state))
    is_plain = re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)
    own = name if is_plain else hashlib.sha256(name.encode()).hexdigest()[:16]
    return Site(
        name,
        folder,
        state / "links" / (own if key == "connect" else f"{own}.{key}"),
        machine.programs and folder / machine.programs,
        machine.spindle,
        machine.line_numbers == "n",
        machine.f_mm_min[1],
        machine.mode == "auto" and key == "connect",
    )


class _LinkProcess:
    """`fault` is what we know of the process, and `told` is what it says of its controller."""

    def __init__(self, job: LinkJob) -> None:
        self.job = job
        self.process: Supervised | None = None
        self.fault: str | None = None
        self.told: str | None = None
        self.start_at_s = self.publish_at_s = self._started_at_s = 0.0
        self._due_s, self._retry_s = math.inf, _FIRST_RETRY_S

    def check(self, now_s: float) -> None:
        if not (process := self.process):
            return
        try:
            while process.connection.poll():
                self.told, self.fault = process.connection.recv(), None
                self._due_s = now_s + _HUNG_AFTER_S
            if now_s > self._due_s:
                self._lose("hung", now_s)
        except (EOFError, OSError):
            self._lose(f"ended ({process.cause_of_end()})", now_s)

    def start(self, now_s: float) -> None:
        self.start_at_s, self._started_at_s, self._due_s = math.inf, now_s, now_s + _START_WITHIN_S
        try:
            self.process = Supervised(serve)
            self.process.connection.send(self.job)
        except OSError as error:
            self._lose(f"could not start ({error.strerror})", now_s)

    def _lose(self, how: str, now_s: float) -> None:
        self.close()
        if now_s > self._started_at_s + _HAS_LASTED_S:
            self._retry_s = _FIRST_RETRY_S
        self.fault = f"The link's process {how}, and is started again. {self.told or ''}".strip()
        log.warning("%s: %s", self.job.name, self.fault)
        self.start_at_s, self.publish_at_s = now_s + self._retry_s, now_s
        self._retry_s, self.told = min(2 * self._retry_s, _LAST_RETRY_S), None

    def ask_to_stop(self) -> None:
        self._due_s = time.monotonic() + _STOP_WITHIN_S
        if self.process:
            self.process.terminate()

    def has_stopped(self, *, waits: bool = False) -> bool:
        """Once its time is up, what it has not returned is left to its watchdog."""
        if self.process:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(max(self._due_s - time.monotonic(), 0) if waits else 0)
            if self.process.returncode is not None or time.monotonic() >= self._due_s:
                self.close()
        return not self.process

    def close(self) -> None:
        if self.process:
            self.process.close()
            self.process = None


class Links:
    """The loop calls it, and only `close` waits. Any thread may read `trouble`."""

    def __init__(self, topics: Topics, publish: Callable[[list[Outbound]], None]) -> None:
        self._topics, self._publish = topics, publish
        self._kept: dict[tuple[str, str], _LinkProcess] = {}
        self._leaving: list[_LinkProcess] = []
        self._broker: EmbeddedBroker | None = None
        self._has_sought_broker = False
        self.trouble: str | None = None

    def adopt(self, path: Path, file: ConfigFile) -> None:
        old, self._kept = self._kept, {}
        for name, machine in file.machines.items():
            for key, section in machine.links.items():
                place = name, key
                job = LinkJob(section, site_of(path, file, name, key), file.mqtt)
                is_same = place in old and old[place].job == job
                self._kept[place] = old.pop(place) if is_same else _LinkProcess(job)
        self._send_away(old.values())
        is_wanted = any(machine.connect for machine in file.machines.values())
        if is_wanted and not (self._has_sought_broker or file.mqtt.names_a_broker):
            self._has_sought_broker = True  # only once, or we might take a restarting one's port
            self._embed_broker(file.mqtt.port)

    def check(self) -> None:
        now_s, links = time.monotonic(), self._kept.values()
        if self._broker:
            self._broker.revive()
        self._leaving = [each for each in self._leaving if not each.has_stopped()]
        for each in links:
            each.check(now_s)
        # One at a time, as the loop waits. And a controller may take only one client.
        if not self._leaving and (due := [each for each in links if now_s >= each.start_at_s]):
            min(due, key=lambda each: each.start_at_s).start(now_s)
        troubles = [(each.job.name, each.fault or each.told) for each in links]
        self.trouble = " ".join(f"{name}: {text}" for name, text in troubles if text) or None
        for each in links:
            if each.fault and now_s >= each.publish_at_s:
                each.publish_at_s = now_s + REPEAT_TROUBLE_S
                topic = self._topics.of(
                    each.job.site.machine, trouble_topic(each.job.section.topic)
                )
                self._publish([Outbound(topic, json.dumps({"trouble": each.fault}), qos=0)])

    def ask_to_stop(self) -> None:
        self._send_away(self._kept.values())
        self._kept = {}

    def close(self) -> None:
        self.ask_to_stop()
        for each in self._leaving:
            each.has_stopped(waits=True)
            each.close()
        if self._broker:
            self._broker.close()
        self._leaving, self._broker = [], None

    def _send_away(self, links: Iterable[_LinkProcess]) -> None:
        for each in links:
            each.ask_to_stop()
            self._leaving.append(each)

    def _embed_broker(self, port: int) -> None:
        try:
            self._broker = EmbeddedBroker(port)
            log.info("[mqtt] names no broker, so an embedded one runs on %s:%d", LOOPBACK, port)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                log.info("Using the broker that already listens on %s:%d", LOOPBACK, port)
            else:
                log.error("No embedded broker can listen on port %d: %s", port, error.strerror)
