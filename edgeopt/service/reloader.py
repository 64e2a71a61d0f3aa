"""Readies new models or a new configuration in the background, while the old ones serve on."""

import logging
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edgeopt.errors import DeviceError, InputError
from edgeopt.history.store.database import reading
from edgeopt.models.learned_nets import net_path
from edgeopt.search.planner import Planner
from edgeopt.service.config.loader import Config
from edgeopt.service.config.reading import read_config_file
from edgeopt.service.config.schema import ConfigFile
from edgeopt.service.fleet import Stored, read_stored
from edgeopt.service.preflight import preflight

log = logging.getLogger(__name__)


class Reloaded(NamedTuple):
    config: Config
    planner: Planner
    stored: Stored


class Reloader:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._seen = _stamps(config)
        self._thread: threading.Thread | None = None
        self._ready: Reloaded | None = None
        self._is_requested = False

    def request(self) -> None:
        """Reads the file again. Safe in a signal handler."""
        self._is_requested = True

    def poll(self) -> Reloaded | None:
        if self._thread and self._thread.is_alive():
            return None
        ready, self._ready = self._ready, None
        stamps = _stamps(self._config)
        if self._is_requested or stamps != self._seen:
            rereads, self._is_requested, self._seen = self._is_requested, False, stamps
            self._thread = threading.Thread(target=self._load, args=[rereads], daemon=True)
            self._thread.start()
        return ready

    def _load(self, rereads: bool) -> None:
        old = self._config
        try:
            file = _what_can_change(old.file, read_config_file(old.path)) if rereads else old.file
            stamps = _stamps(old, file)
            cleared = preflight(old.path, file)
            config = cleared.config
            with reading(config.store) as connection:
                stored = read_stored(connection)
            planner = Planner(config.machines.values(), config.models, config.device_choice)
            planner.open()
        except (InputError, DeviceError) as error:
            if rereads:
                log.error("Reload failed, so the old configuration stays in use: %s", error)
            else:
                log.error("A model file changed, but the old models stay in use: %s", error)
            return
        cleared.log_cautions()
        self._config, self._seen, self._ready = config, stamps, Reloaded(config, planner, stored)


def _what_can_change(old: ConfigFile, new: ConfigFile) -> ConfigFile:
    store = new.store.model_copy(update={"path": old.store.path, "url": old.store.url})
    fixed = {"mqtt": old.mqtt, "sparkplug": old.sparkplug, "web": old.web, "store": store}
    for name, section in fixed.items():
        if getattr(new, name).model_dump() != section.model_dump():
            log.warning("The change to [%s] takes effect at the next start", name)
    return new.model_copy(update=fixed)


def _stamps(config: Config, file: ConfigFile | None = None) -> dict[Path, tuple[int, ...]]:
    file, stamps = file or config.file, dict[Path, tuple[int, ...]]()
    paths = {config.resolve(recipe.model) for recipe in file.recipes.values()}
    for path in paths | {net_path(config.path, tool) for tool in file.tools}:
        with suppress(OSError):
            found = path.stat()
            stamps[path] = found.st_ino, found.st_mtime_ns, found.st_size
    return stamps
