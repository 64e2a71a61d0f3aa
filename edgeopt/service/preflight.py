"""The checks that every configuration and model passes: in `check`, at a start, and in a reload."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from edgeopt.service.config.cautions import cautions
from edgeopt.service.config.loader import Config, build_config, require_coverage, require_numbers
from edgeopt.service.config.schema import ConfigFile

log = logging.getLogger(__name__)


class Cleared(NamedTuple):
    config: Config
    cautions: list[str]

    def log_cautions(self) -> None:
        for caution in self.cautions:
            log.warning("%s", caution)


def preflight(path: Path, file: ConfigFile) -> Cleared:
    """Raises InputError for what must not run."""
    config = build_config(path, file)
    require_numbers(config)
    require_coverage(config)
    return Cleared(config, [*cautions(config), *_missing_folders(config)])


def _missing_folders(config: Config) -> Iterator[str]:
    """No error, as a network folder may come later."""
    for name, machine in config.file.machines.items():
        try:
            if machine.programs:
                os.scandir(config.resolve(machine.programs)).close()
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", error)
            yield (
                f'[machines.{name}] programs is "{machine.programs}", which cannot be read as a '
                f"folder ({why}). No program's file is followed until it can."
            )
