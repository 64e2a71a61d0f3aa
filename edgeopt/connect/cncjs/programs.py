"""Keeps the programs that CNCjs hands over as files, for the service to simulate."""

import re
from pathlib import Path

from edgeopt.files import write_whole
from edgeopt.importers.text import unmarked

KEPT_FILES, LONGEST_NAME_BYTES = 5, 200

_ADDED = "\n%wait ; Wait for the planner to empty"
# CNCjs's own commands, which the board never gets. Its [expressions] stay: to our reader, one with
# a name in it is a value that is not known.
_COMMAND = re.compile(rb"^[ \t]*%.*", re.MULTILINE)
_WAIT = re.compile(rb"[ \t]*%wait\b[ \t]*(\d*\.?\d+)?", re.IGNORECASE)


def file_name(name: object) -> str:
    last = re.split(r"[/\\]", str(name or ""))[-1]
    plain = "".join(c if c.isprintable() else "_" for c in last).encode()[-LONGEST_NAME_BYTES:]
    safe = plain.decode(errors="ignore").strip(" .") or "program"
    return f"{safe}.nc" if safe.casefold().endswith(".toml") else safe  # else it is a job file


def as_sent(text: str) -> bytes:
    """Each line keeps its number."""
    return _COMMAND.sub(_dwell, unmarked(text.removesuffix(_ADDED).encode(errors="replace")))


def _dwell(command: re.Match[bytes]) -> bytes:
    wait = _WAIT.match(command[0])
    return b"G4 P%.3f" % (float(wait[1] or 0) or 0.5) if wait else b""


def keep(folder: Path, name: object, text: str) -> str:
    """Returns the file's name. A file that is the same is not touched, so its plan stands."""
    path, content = folder / file_name(name), as_sent(text)
    folder.mkdir(parents=True, exist_ok=True)
    if not (path.is_file() and path.read_bytes() == content):
        write_whole(path, content)
        others = (each for each in folder.glob("[!.]*") if each != path)
        for old in sorted(others, key=lambda each: -each.stat().st_mtime_ns)[KEPT_FILES - 1 :]:
            old.unlink(missing_ok=True)
    return path.name
