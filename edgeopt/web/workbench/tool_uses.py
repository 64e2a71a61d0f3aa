"""Which job files in the machines' folders name a tool."""

from collections.abc import Iterator
from contextlib import suppress

from edgeopt.errors import InputError
from edgeopt.service.config.loader import Config
from edgeopt.service.jobs import read_job
from edgeopt.service.programs.folder import Listing

_MOST_NAMED = 5


def loss_without(config: Config, tool: str) -> str | None:
    """Says which programs could no longer be followed, or that this cannot be told."""
    sections = config.file.machines.values()
    folders = {config.resolve(each.programs).resolve() for each in sections if each.programs}
    listings = [Listing(folder) for folder in sorted(folders)]
    if programs := sorted(name for each in listings for name in _programs_with(each, tool)):
        more = len(programs) - _MOST_NAMED
        names = ", ".join(programs[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
        return (
            f'"{tool}" is named in the job file of {names}. The service cannot look ahead in a '
            "program whose job file names a missing tool."
        )
    trouble = next((each.trouble for each in listings if each.trouble), None)
    return trouble and f'A job file may still name "{tool}". {trouble}'


def _programs_with(listing: Listing, tool: str) -> Iterator[str]:
    for entry in listing.entries.values():
        with suppress(InputError):  # a job file that cannot be read is of no use already
            if not entry.refusal and tool in read_job(entry.path).tools.values():
                yield entry.name
