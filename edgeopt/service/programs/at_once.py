"""Tracks for a replay, whose clock can wait for a simulation."""

from functools import lru_cache
from pathlib import Path

from edgeopt.errors import InputError
from edgeopt.plan.track import Track
from edgeopt.service.config.loader import Config
from edgeopt.service.programs.folder import Listing
from edgeopt.service.programs.tracks import simulated

_MOST_KEPT = 16


class TracksAtOnce:
    def __init__(self, config: Config, machine: str, folder: Path) -> None:
        self._listing = Listing(config.resolve(folder))
        self._simulated = lru_cache(_MOST_KEPT)(lambda path: simulated(config, machine, path, None))

    def answer(self, program: str) -> Track | str:
        try:
            return self._simulated(self._listing.find(program).path).answer
        except InputError as error:
            return str(error)
