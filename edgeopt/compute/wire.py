"""Values between a parent and its child. A large array goes as it lies in memory, with no copy."""

import os
import pickle
from multiprocessing.connection import Connection
from typing import Any

_LARGE_BYTES = 2**16


def send(connection: Connection, value: object) -> None:
    large: list[memoryview] = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes >= _LARGE_BYTES:
            large.append(raw)
        return raw.nbytes < _LARGE_BYTES

    rest = pickle.dumps(value, protocol=5, buffer_callback=is_small)
    connection.send((rest, [each.nbytes for each in large]))
    for unsent in large:
        while unsent:
            unsent = unsent[os.write(connection.fileno(), unsent) :]


def receive(connection: Connection) -> Any:
    rest, sizes = connection.recv()
    return pickle.loads(rest, buffers=[_read(connection, size) for size in sizes])


def _read(connection: Connection, size: int) -> memoryview:
    import numpy as np  # it asks for large pages, and does not clear them

    unread = whole = np.empty(size, np.uint8).data
    while unread:
        if not (count := os.readv(connection.fileno(), [unread])):
            raise EOFError
        unread = unread[count:]
    return whole
