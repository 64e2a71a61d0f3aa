"""The device that simulates the stock."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from typing import Self

from edgeopt.compute import kernel_cache
from edgeopt.compute.catalog import DeviceInfo
from edgeopt.compute.process import BUILD_TIMEOUT_S, DeviceProcess, Listing
from edgeopt.errors import DeviceError, NoSuchDevice
from edgeopt.stock.worker import StockWorker

_Opening = Generator[DeviceProcess[StockWorker] | None, None, None]


class StockDevice:
    """Its child starts at once, in the background, and builds the kernels when first needed.

    Of the devices that match, it takes a GPU before a CPU, and the next if a build fails. With
    a `shared` listing it starts no child, but borrows one, and returns it unless it has failed.
    """

    def __init__(
        self,
        choice: str | DeviceInfo = "auto",
        lanes: int | None = None,
        shared: Listing[StockWorker] | None = None,
    ) -> None:
        self._choice, self._lanes, self._shared = choice, lanes, shared
        self._listing = shared or (Listing(StockWorker, True) if isinstance(choice, str) else None)
        self._process: DeviceProcess[StockWorker] | None = None
        self._borrowed: DeviceInfo | None = None
        self._opening: _Opening | None = None
        self.label: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._shared and self._borrowed and self._process and not error:
            self._shared.put_back(self._borrowed, self._process)
            self._process = None
        self.close()

    def prepare(self) -> None:
        """The child builds the kernels while we do other work. Its first use tells a fault."""
        with suppress(DeviceError):
            next(opening := self._open_best())
            self._opening = opening

    @property
    def process(self) -> DeviceProcess[StockWorker]:
        if self._process is None:
            opening, self._opening = self._opening or self._open_best(), None
            with closing(opening):
                self._process = next(filter(None, opening))
            self._close_idle()
        return self._process

    def close(self) -> None:
        """The next use starts a new child."""
        if self._process:
            self._process.close()
        if self._opening:
            self._opening.close()
        self._process = self._opening = None
        self._close_idle()

    def _close_idle(self) -> None:
        if self._listing and not self._shared:
            self._listing.close()

    def _open_best(self) -> _Opening:
        """It gives None once a build has begun, and at last the child."""
        causes = []
        for info in self._candidates():
            uses = kernel_cache.last_uses()
            idle = self._listing and self._listing.take(info)
            process = idle or DeviceProcess(StockWorker, info.library)
            with ExitStack() as unless_built:
                unless_built.callback(process.close)
                try:
                    built = process.begin(StockWorker.build, info, self._lanes)
                    yield None
                    built(BUILD_TIMEOUT_S)
                except DeviceError as error:
                    kernel_cache.forget_used_since(uses)
                    causes.append(f"{info.label}: {error}")
                    continue
                unless_built.pop_all()
            self.label, self._borrowed = info.label, info if idle else None
            yield process
            return
        raise DeviceError(f"{'; '.join(causes)}\n`edgeopt devices` says how to fix a device.")

    def _candidates(self) -> Iterator[DeviceInfo]:
        if isinstance(self._choice, DeviceInfo):
            yield self._choice
            return
        assert self._listing
        yield from self._listing.gpus_first(self._choice)
        devices = self._listing.devices([self._choice])
        if not any(info.matches(self._choice) for info in devices):
            present = "; ".join(info.label for info in devices) or "none"
            raise (NoSuchDevice if devices and self._choice != "auto" else DeviceError)(
                f'No OpenCL device matches "{self._choice}". Present: {present}. '
                "`edgeopt devices` says how to get one."
            )
