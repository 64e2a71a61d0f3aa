"""One device in use: its child process, and the way round a kernel that will not build."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from edgeopt.compute import kernel_cache
from edgeopt.compute.catalog import DeviceInfo
from edgeopt.compute.process import DeviceProcess, Listing
from edgeopt.errors import DeviceError, ModelError
from edgeopt.search.engine import Loaded, choose_engine
from edgeopt.search.options import GaOptions
from edgeopt.search.tasks import ModelsToLoad, Worker

log = logging.getLogger(__name__)

_WILL_NOT_BUILD = "its fused kernel does not build on this device"


class Member:
    def __init__(
        self,
        info: DeviceInfo,
        options: GaOptions,
        binaries: Sequence[Path] = (),
        listing: Listing[Worker] | None = None,
    ) -> None:
        """Its child is taken over from `listing`, or started, when it is first needed."""
        self.info, self._options, self._binaries = info, options, binaries
        self._listing = listing
        self._process: DeviceProcess[Worker] | None = None
        self.job_ms = 1.0
        self.unbuilt: dict[str, str] = {}  # by model, what its fused kernel's build said

    @property
    def is_board(self) -> bool:
        """A board runs only the kernels that it was built for."""
        return self.info.kind == "fpga" and bool(self._binaries)

    @property
    def process(self) -> DeviceProcess[Worker]:
        """The child, with its device open."""
        if self._process is None:
            idle = self._listing and self._listing.take(self.info)
            self._process = idle or DeviceProcess(Worker, self.info.library)
            self._process.call(Worker.open, self.info, self._options, self._binaries)
        return self._process

    def close(self) -> None:
        if self._process:
            self._process.close()

    def restart(self) -> None:
        """The next child has nothing loaded."""
        self.close()
        self._process = None

    def load_afresh(self, models: ModelsToLoad) -> dict[str, Loaded]:
        """Compiling leaves 150 MB in a child. So if PoCL had to, a new child reads the result."""
        cached = kernel_cache.last_uses().keys()
        loaded = self.load(models)
        if self.info.is_pocl and kernel_cache.last_uses().keys() - cached:
            self.restart()
            return self.load(models)
        return loaded

    def load(self, models: ModelsToLoad, *, fuses: bool = True) -> dict[str, Loaded]:
        """A model whose fused kernel fails to build gets the other engine, and joins `unbuilt`."""
        loaded: dict[str, Loaded] = {}
        rebuilt: set[tuple[str, str | None]] = set()
        while waiting := [key for key in models if key not in loaded]:
            key, uses = waiting[0], kernel_cache.last_uses()
            unfused_why = _WILL_NOT_BUILD if key in self.unbuilt or not fuses else None
            call: Callable[..., Any] = self.process.call
            add_net = partial(call, Worker.add_net, key)
            add_model = partial(call, Worker.add_model, key)
            try:
                loaded[key] = choose_engine(*models[key], add_net, add_model, unfused_why)
            except ModelError as error:
                raise DeviceError(f"[recipes.{key}] could not be checked: {error}") from error
            except DeviceError as error:
                # A driver that has failed once is not trusted with what it had loaded.
                self.restart()
                loaded = {}
                if kernel_cache.forget_used_since(uses) and (key, unfused_why) not in rebuilt:
                    rebuilt.add((key, unfused_why))  # the cached copy may have been the fault
                    log.info("Building a cached kernel again on %s: %s", self.info.label, error)
                elif unfused_why or self.is_board:
                    raise
                else:
                    self.unbuilt[key] = str(error)
        return loaded
