"""The device that simulates the stock."""

from typing import Self

from edgeopt.compute import kernel_cache
from edgeopt.compute.catalog import DeviceInfo
from edgeopt.compute.process import DeviceProcess, Listing
from edgeopt.errors import DeviceError, NoSuchDevice
from edgeopt.stock.worker import StockWorker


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
        self._listing = shared or (Listing(StockWorker) if isinstance(choice, str) else None)
        self._process: DeviceProcess[StockWorker] | None = None
        self._borrowed: DeviceInfo | None = None
        self.label = "no device"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._shared and self._borrowed and self._process and not error:
            self._shared.put_back(self._borrowed, self._process)
            self._process = None
        self.close()

    @property
    def process(self) -> DeviceProcess[StockWorker]:
        if self._process is None:
            self._process = self._open_best()
            self._close_idle()
        return self._process

    def close(self) -> None:
        """The next use starts a new child."""
        if self._process:
            self._process.close()
        self._process = None
        self._close_idle()

    def _close_idle(self) -> None:
        if self._listing and not self._shared:
            self._listing.close()

    def _open_best(self) -> DeviceProcess[StockWorker]:
        causes = []
        for info in self._candidates():
            uses = kernel_cache.last_uses()
            idle = self._listing and self._listing.take(info)
            self._process = process = idle or DeviceProcess(StockWorker, info.library)
            try:
                process.call(StockWorker.build, info, self._lanes)
            except DeviceError as error:
                process.close()
                self._process = None
                kernel_cache.forget_used_since(uses)
                causes.append(f"{info.label}: {error}")
            else:
                self.label, self._borrowed = info.label, info if idle else None
                return process
        raise DeviceError(f"{'; '.join(causes)}\n`edgeopt devices` says how to fix a device.")

    def _candidates(self) -> list[DeviceInfo]:
        if isinstance(self._choice, DeviceInfo):
            return [self._choice]
        assert self._listing
        devices = self._listing.devices([self._choice])
        if matching := [info for info in devices if info.matches(self._choice)]:
            return sorted(matching, key=lambda info: info.kind != "gpu")
        present = "; ".join(info.label for info in devices) or "none"
        raise (NoSuchDevice if devices and self._choice != "auto" else DeviceError)(
            f'No OpenCL device matches "{self._choice}". Present: {present}. '
            "`edgeopt devices` says how to get one."
        )
