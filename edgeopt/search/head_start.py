"""Starts the devices' children first, so that they load their drivers while the parent imports."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from edgeopt.compute.process import Listing
from edgeopt.errors import DeviceError

_SEARCH = "edgeopt.search.tasks:Worker"
_begun: list[Listing[Any]] = []


@contextmanager
def head_start(worker: str = _SEARCH, any_will_do: bool = False) -> Iterator[Listing[Any] | None]:
    """The first pool that opens inside takes them. If none does, they are ended."""
    listing: Listing[Any] | None = None
    with suppress(DeviceError):  # the pool meets it again, and reports it
        _begun.append(listing := Listing(worker, any_will_do))
    try:
        yield listing
    finally:
        with suppress(IndexError):
            _begun.pop().close()


def new_listing() -> Listing[Any]:
    try:
        return _begun.pop()
    except IndexError:
        return Listing(_SEARCH)
