"""The child process: it runs the tasks that its parent sends, until the parent goes away."""

import pkgutil
import signal
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from edgeopt.compute.catalog import DeviceInfo
from edgeopt.compute.wire import receive, send

if TYPE_CHECKING:
    from edgeopt.compute.device import Device


class DeviceWorker:
    """What a child keeps between tasks. A subclass adds its own kernels and buffers.

    The parent imports it only to name its tasks, so OpenCL is imported where it is used.
    """

    device: "Device"

    def list_devices(self, library: str | None) -> list[DeviceInfo]:
        from edgeopt.compute.device import visible_devices

        return visible_devices(library)

    def open_device(self, info: DeviceInfo, binaries: Sequence[Path] = ()) -> None:
        from edgeopt.compute.device import open_device

        self.device = open_device(info, binaries)


def serve(connection: Connection, worker_class: str) -> None:
    # Ctrl-C and systemd signal the whole group. The parent decides when we stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    worker = pkgutil.resolve_name(worker_class)()
    while True:
        task, arguments, keywords = receive(connection)
        try:
            reply = True, task(worker, *arguments, **keywords)
        except Exception as error:  # whatever a driver raises is the parent's to report
            reply = False, f"{type(error).__name__}: {error}"
        send(connection, reply)
