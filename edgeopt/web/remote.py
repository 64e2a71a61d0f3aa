"""The service, as a page in another process reaches it."""

import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from itertools import count
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from edgeopt.errors import InputError
from edgeopt.service.config.loader import build_config
from edgeopt.service.config.schema import ConfigFile
from edgeopt.service.vitals import Vitals

log = logging.getLogger(__name__)

Thing = TypeVar("Thing")


class Remote:
    """The service sends its configuration first, and again after each reload."""

    fleet = None

    def __init__(self, connection: Connection) -> None:
        self._connection, self._sending = connection, threading.Lock()
        self._numbers, self._waiting = count(), dict[int, Future[Any]]()
        self.config = build_config(*connection.recv())
        threading.Thread(target=self._listen, name="service", daemon=True).start()

    def call(self, function: Callable[..., Thing], *arguments: object) -> Thing:
        """Runs `function(site, *arguments)` in the service, whose own site has the machines."""
        with self._sending:
            reply = self._waiting[number := next(self._numbers)] = Future[Thing]()
            self._connection.send((number, function, arguments))
        return reply.result()

    def announce(self, address: str) -> None:
        with self._sending:
            self._connection.send(address)

    def vitals(self) -> Vitals:
        return self.call(_vitals)

    def tell(self, machine: str, body: Mapping[str, Any], who: str, via: str) -> dict[str, Any]:
        row: dict[str, Any] = self.call(_of_service, "tell", machine, body, who, via)
        return row

    def reload(self) -> None:
        self.call(_of_service, "reload")

    def _listen(self) -> None:
        while True:
            match self._connection.recv():
                case path, ConfigFile() as file:
                    try:
                        self.config = build_config(path, file)
                    except InputError as error:  # a file that it names has gone since
                        log.warning("The page keeps the old configuration: %s", error)
                case number, None, result:
                    self._waiting.pop(number).set_result(result)
                case number, failure, _:
                    self._waiting.pop(number).set_exception(failure)


def _vitals(site: Any) -> Vitals:
    vitals: Vitals = site.vitals()
    return vitals


def _of_service(site: Any, method: str, *arguments: object) -> Any:
    return getattr(site.service, method)(*arguments)
