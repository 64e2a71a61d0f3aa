"""Notices new model files, and readies them in the background while the old ones serve on."""

import logging
import threading

from edgeopt.config.loader import Config, build_config
from edgeopt.decision.planner import Planner
from edgeopt.errors import DeviceError, InputError

log = logging.getLogger(__name__)


class Reloader:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._paths = sorted({config.resolve(r.model) for r in config.file.recipes.values()})
        self._seen = self._stamps()
        self._thread: threading.Thread | None = None
        self._ready: tuple[Config, Planner] | None = None

    def poll(self) -> tuple[Config, Planner] | None:
        """The same configuration with its new models, and an open planner for them."""
        if self._thread and self._thread.is_alive():
            return None
        ready, self._ready = self._ready, None
        if (stamps := self._stamps()) != self._seen:
            self._seen = stamps
            self._thread = threading.Thread(target=self._load, name="reload", daemon=True)
            self._thread.start()
        return ready

    def _stamps(self) -> list[tuple[int, ...]]:
        try:
            return [(s.st_ino, s.st_mtime_ns, s.st_size) for s in (p.stat() for p in self._paths)]
        except OSError:
            return []

    def _load(self) -> None:
        try:
            config = build_config(self._config.path, self._config.file)
            planner = Planner(config.machines.values(), config.models, config.device_choice)
            planner.open()
            self._ready = config, planner
        except (InputError, DeviceError) as error:
            log.error("A model file changed, but the old models stay in use: %s", error)
