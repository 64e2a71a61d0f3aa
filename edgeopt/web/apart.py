"""Serves the page from a process of its own, so that a large fleet's answers never wait for it.

Threads take turns in Python, and a busy loop has none to spare. The page's process reads the
history itself, and asks the service only for what is in its memory.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from edgeopt.compute.supervised import Supervised
from edgeopt.errors import InputError
from edgeopt.service.systemd import log_for_service
from edgeopt.service.vitals import Vitals
from edgeopt.web.remote import Remote
from edgeopt.web.site import Running, Site, shop_units

log = logging.getLogger(__name__)

_NICENESS = 10  # behind the service, and level with simulations
_AT_ONCE = 8  # calls, as a command waits until it is stored
_LOOK_EVERY_S, _RESTART_AFTER_S, _STOP_WITHIN_S = 0.25, 2.0, 10.0


@contextmanager
def serving_apart(listen: str, vitals: Callable[[], Vitals], service: Running) -> Iterator[None]:
    site = Site(service.config.store, vitals, partial(shop_units, service), service)
    page, stopping = _PageProcess(listen, site, service), threading.Event()

    def keep_up() -> None:
        nonlocal page
        while True:
            page.answer(stopping)
            if stopping.is_set():
                return
            log.warning("The page's process has ended (%s).", page.process.cause_of_end())
            page.close()
            if stopping.wait(_RESTART_AFTER_S):
                return
            page = _PageProcess(listen, site, service)

    try:
        page.answer(stopping, until_it_serves=True)
        (keeper := threading.Thread(target=keep_up, name="page", daemon=True)).start()
        try:
            yield
        finally:
            stopping.set()
            keeper.join()
    finally:
        page.close()


class _PageProcess:
    def __init__(self, listen: str, site: Site, service: Running) -> None:
        self.process = Supervised(_serve, listen, niceness=_NICENESS, output=sys.stderr.buffer)
        self._site, self._service, self._config = site, service, object()
        self._calls, self._sending = ThreadPoolExecutor(_AT_ONCE, "page"), threading.Lock()

    def answer(self, stopping: threading.Event, *, until_it_serves: bool = False) -> None:
        """Until it ends. Raises InputError if that is before it serves."""
        connection, trouble = self.process.connection, "The page's process ended as it started."
        with suppress(EOFError, OSError):
            while not stopping.is_set():
                if (config := self._service.config) is not self._config:
                    self._config = config
                    self._send(config.path, config.file)
                match connection.poll(_LOOK_EVERY_S) and connection.recv():
                    case number, function, arguments:
                        self._calls.submit(self._reply, number, function, arguments)
                    case InputError() as error:
                        trouble = str(error)
                        log.log(logging.DEBUG if until_it_serves else logging.ERROR, "%s", error)
                    case str() if until_it_serves:
                        return
        if until_it_serves:
            raise InputError(trouble)

    def close(self) -> None:
        """It first gets the time to remove its uploads."""
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_STOP_WITHIN_S)
        self._calls.shutdown(cancel_futures=True)
        self.process.close()

    def _reply(self, number: int, function: Callable[..., object], arguments: Any) -> None:
        try:
            self._send(number, None, function(self._site, *arguments))
        except Exception as error:
            self._send(number, error, None)

    def _send(self, *message: object) -> None:
        with self._sending:
            self.process.connection.send(message)


def _serve(connection: Connection, listen: str) -> None:
    from edgeopt.web.server import serving

    with suppress(OSError):  # so that a request that comes in takes no core from the service
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    logging.basicConfig()
    log_for_service()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        service = Remote(connection)
        store, vitals = service.config.store, service.vitals
        with serving(listen, store, vitals, partial(shop_units, service), service) as address:
            service.announce(address)
            signal.pause()
    except InputError as error:
        connection.send(error)
