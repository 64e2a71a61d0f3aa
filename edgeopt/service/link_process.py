"""One link's own process."""

import logging
import os
import signal
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple

from edgeopt.connect.links.driver import Driver, LinkError
from edgeopt.connect.links.loop import Loop, count_stops, is_sole_writer
from edgeopt.connect.links.messenger import Messenger
from edgeopt.connect.links.section import LinkSection, Site
from edgeopt.connect.links.watchdog import Watchdog
from edgeopt.connect.mqtt.broker import broker_in
from edgeopt.connect.mqtt.section import MqttSection
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.errors import InputError
from edgeopt.service.systemd import formatter_for_service

_BEAT_S = 1.0
_WAITING = "Waiting for the watchdog of the last link, which is still returning the overrides."


class LinkJob(NamedTuple):
    """A link goes on through a reload that leaves this as it is."""

    section: LinkSection
    site: Site
    mqtt: MqttSection

    @property
    def name(self) -> str:
        topic = self.section.topic
        return self.site.machine if topic == "telemetry" else f"{self.site.machine}'s {topic}"


class _Beats:
    """Tells the service that we live, and our trouble. A service that hangs must not stop us."""

    def __init__(self, service: Connection) -> None:
        self._service, self._at_s = service, 0.0
        self._trouble: str | None = None
        os.set_blocking(service.fileno(), False)

    def __call__(self, trouble: str | None) -> None:
        if trouble != self._trouble or time.monotonic() > self._at_s + _BEAT_S:
            self._trouble, self._at_s = trouble, time.monotonic()
            with suppress(BlockingIOError, ConnectionError):
                self._service.send(trouble)


def serve(service: Connection) -> None:
    stops = count_stops()
    for number in (signal.SIGINT, signal.SIGHUP):  # a terminal sends them to the whole group
        signal.signal(number, signal.SIG_IGN)
    job: LinkJob = service.recv()
    section, site, mqtt = job
    _log_as(job.name)
    beat, ledger_file, watchdog = _Beats(service), None, None
    connect = partial(_connect, section, site)
    with ExitStack() as stack:
        try:
            site.own_folder.mkdir(0o700, parents=True, exist_ok=True)
            if site.applies:
                ledger_file = os.open(site.own_folder / "ledger", os.O_RDWR | os.O_CREAT, 0o600)
            broker = broker_in(site.folder, mqtt)
        except (InputError, OSError) as error:
            beat(f"The link cannot start: {error}")
            return
        if ledger_file is not None:
            while not is_sole_writer(ledger_file):
                if stops():
                    return
                beat(_WAITING)
                time.sleep(0.1)
            watchdog = stack.enter_context(closing(Watchdog(ledger_file, connect)))
        messenger = Messenger(broker, Topics(mqtt.prefix, mqtt.box), site.machine)
        stack.enter_context(closing(messenger)).start(listens=site.applies)
        loop = Loop(connect, messenger, ledger_file, watchdog, topic=section.topic, beat=beat)
        stack.enter_context(closing(loop)).run(stops)


def _connect(section: LinkSection, site: Site) -> Driver:
    try:
        return section.connect(site)
    except InputError as error:  # such as a password file, which may yet come
        raise LinkError(str(error)) from None


def _log_as(name: str) -> None:
    """Only our own records: a library's may hold an address with its token."""
    handler = logging.StreamHandler()
    handler.setFormatter(formatter_for_service(f"{name}: "))
    handler.addFilter(logging.Filter("edgeopt"))
    logging.getLogger().addHandler(handler)
    logging.getLogger("edgeopt").setLevel(logging.INFO)
