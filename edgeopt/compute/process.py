"""The parent's handle on a device's child process, which also lists the devices.

A crash or a hang becomes a DeviceError.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from edgeopt.compute.catalog import DeviceInfo, has_icd_files, pips_pocl, unregistered_libraries
from edgeopt.compute.kernel_cache import cache_folder
from edgeopt.compute.supervised import Supervised, name_of
from edgeopt.compute.wire import receive, send
from edgeopt.compute.worker import DeviceWorker, serve
from edgeopt.errors import DeviceError

P = ParamSpec("P")
T = TypeVar("T")
W = TypeVar("W", bound=DeviceWorker)

BUILD_TIMEOUT_S = 300.0
_TRANSFER_TIMEOUT_S = 10  # or a hung child that reads nothing would block a large request for ever


class DeviceProcess(Generic[W]):
    """The child makes one `worker`. A task is any importable function that takes it first.

    A worker that is given by its name need not have been imported.
    """

    def __init__(self, worker: type[W] | str, library: str | None = None) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the process
        drivers = {"OCL_ICD_VENDORS": library} if library else {}
        self._process = Supervised(
            serve,
            worker if isinstance(worker, str) else name_of(worker),
            environment={"POCL_CACHE_DIR": str(cache_folder()), **drivers},
            output=self._output,
            transfer_timeout_s=_TRANSFER_TIMEOUT_S,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def begin(
        self, task: Callable[Concatenate[W, P], T], *arguments: P.args, **keywords: P.kwargs
    ) -> Callable[[float], T]:
        """Starts a task. Call the result, with a timeout in seconds, to wait for its value."""
        try:
            send(self._process.connection, (task, arguments, keywords))
        except OSError:
            raise self._death() from None
        return self._receive

    def call(
        self, task: Callable[Concatenate[W, P], T], *arguments: P.args, **keywords: P.kwargs
    ) -> T:
        return self.begin(task, *arguments, **keywords)(BUILD_TIMEOUT_S)

    def output(self) -> str:
        """The end of what the driver has printed."""
        descriptor = self._output.fileno()
        start = max(0, os.fstat(descriptor).st_size - 1000)
        return os.pread(descriptor, 1000, start).decode(errors="replace").strip()

    def close(self) -> None:
        self._process.close()
        self._output.close()

    def _receive(self, timeout_s: float) -> Any:
        try:
            if not self._process.connection.poll(timeout_s):
                self._process.kill()
                raise DeviceError(f"the device gave no answer within {timeout_s:.0f} s")
            succeeded, value = receive(self._process.connection)
        except (EOFError, OSError):
            raise self._death() from None
        if not succeeded:
            raise DeviceError(f"{value} {self.output()}".strip())
        return value

    def _death(self) -> DeviceError:
        how = self._process.cause_of_end()
        return DeviceError(f"the device's process ended ({how}). {self.output()}".strip())


class Listing(Generic[W]):
    """Finds devices. Loading a driver is slow, so the children that did it can be taken over."""

    def __init__(self, worker: type[W] | str, any_will_do: bool = False) -> None:
        """If `any_will_do`, pip's PoCL is loaded only once it is needed."""
        self._worker = worker
        self._idle: dict[str | None, DeviceProcess[W]] = {}
        self._waits: dict[str | None, Callable[[float], list[DeviceInfo]]] = {}
        self._listed: dict[str | None, list[DeviceInfo]] = {}
        self._usual = dict.fromkeys([None, pips_pocl()])
        for library in [None] if any_will_do and has_icd_files() else self._usual:
            self._begin(library)

    def devices(self, selectors: Sequence[str] | None = None) -> list[DeviceInfo]:
        """Registered devices, then those of runtimes that have no ICD file.

        A runtime that can add no match for `selectors` is not loaded.
        """
        for libraries in ([None], self._usual):
            found = self._gather(libraries)
            labels = {info.label for info in found}
            open_ended = selectors and [each for each in selectors if each not in labels]
            if selectors and not open_ended:
                return found
        return self._gather([*self._usual, *unregistered_libraries(open_ended)])

    def gpus_first(self, selector: str) -> Iterator[DeviceInfo]:
        """The devices that match. Other runtimes are loaded only if more are asked for."""
        with_gpus = unregistered_libraries([selector]) if selector in ("auto", "gpu") else []
        first = [info for info in self._gather([None, *with_gpus]) if info.matches(selector)]
        yield from sorted(first, key=lambda info: info.kind != "gpu")
        later = (info for info in self.devices([selector]) if info not in first)
        yield from (info for info in later if info.matches(selector))

    def take(self, info: DeviceInfo) -> DeviceProcess[W] | None:
        """The child that found this device, unless it is taken. The caller must close it."""
        return self._idle.pop(info.library, None)

    def put_back(self, info: DeviceInfo, process: DeviceProcess[W]) -> None:
        self._idle[info.library] = process

    def close(self) -> None:
        while self._idle:
            self._idle.popitem()[1].close()

    def _begin(self, library: str | None) -> None:
        self._idle[library] = process = DeviceProcess(self._worker, library)
        try:
            self._waits[library] = process.begin(DeviceWorker.list_devices, library)
        except DeviceError:
            self.close()
            raise

    def _gather(self, libraries: Iterable[str | None]) -> list[DeviceInfo]:
        found: list[DeviceInfo] = []
        for library in libraries:
            known = {info.label for info in found}
            found += [info for info in self._list(library) if info.label not in known]
        return found

    def _list(self, library: str | None) -> list[DeviceInfo]:
        if library not in self._listed:
            try:
                if library not in self._waits:
                    self._begin(library)
                self._listed[library] = self._waits[library](BUILD_TIMEOUT_S)
            except DeviceError:
                if library is None:
                    raise
                self._listed[library] = []
        return self._listed[library]


def find_devices() -> list[DeviceInfo]:
    with closing(Listing(DeviceWorker)) as listing:
        return listing.devices()
