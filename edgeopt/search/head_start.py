"""Starts the devices' children first, so that they load their drivers while the parent imports."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from edgeopt.compute.process import Listing
from edgeopt.errors import DeviceError
from edgeopt.search.tasks import Worker

_begun: list[Listing[Worker]] = []


@contextmanager
def head_start(worker: type[Worker] = Worker) -> Iterator[Listing[Any] | None]:
    """The first pool that opens inside takes them. If none does, they are ended."""
    listing = None
    with suppress(DeviceError):  # the pool meets it again, and reports it
        _begun.append(listing := Listing(worker))
    try:
        yield listing
    finally:
        with suppress(IndexError):
            _begun.pop().close()


def new_listing() -> Listing[Worker]:
    try:
        return _begun.pop()
    except IndexError:
        return Listing(Worker)
