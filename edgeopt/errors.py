"""The failures that edgeopt explains to its user."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(Exception):
    """A configuration, table, model, argument or message is wrong. The text names the cause."""


class DeviceError(Exception):
    """An OpenCL device is missing, failed, crashed or hung."""


class NoSuchDevice(DeviceError, InputError):
    """There are devices, but none is the one that the configuration names."""


class ModelError(Exception):
    """A model that loaded well failed when it was run."""


@contextmanager
def about(place: object, *also: type[Exception]) -> Iterator[None]:
    """Names the file or the key in an InputError. `also` are other errors that are the input's."""
    faults: tuple[type[Exception], ...] = InputError, *also
    try:
        yield
    except faults as error:
        cause = f"{error.strerror or error}." if isinstance(error, OSError) else error
        raise InputError(f"{place}: {cause}") from error


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the right ones."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = [folded for folded in by_folded if folded.startswith(f"{name.casefold()}_")]
    nearest += difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return f'Did you mean "{by_folded[nearest[0]]}"?'
    return f"Known: {', '.join(by_folded.values()) or 'none'}."
