"""A folder's programs, and which of them a controller means.

A name from telemetry is only ever compared with this listing. It never becomes part of a path.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from edgeopt.errors import InputError
from edgeopt.service.jobs import job_file_of

MAX_ENTRIES, MAX_DEPTH, MAX_FILE_MB = 10_000, 4, 64

_HEAD_BYTES = 4096
_NO_PROGRAMS = re.compile(
    r".*(~|\.(toml|stl|ste?p|pdf|png|jpe?g|xlsx?|ods|csv|html|json|md|log|bak|tmp|zip))",
    re.I | re.S,
)
# Only before the first block: a later O line begins a subprogram.
_O_LINE = re.compile(rb"(?>(?:[^\w(;:]|[(;][^\r\n]*)*)[Oo:] *(\d{1,9})(?!\d| *(?i:sub|call))")
_NUMBER = re.compile(r"[o:]? *([0-9]{1,9}) *(?:\(.*\))?")
_SINUMERIK = re.compile(r"%?_N_(\w+)_(MPF|SPF|WPD|DIR)")

Stamp = tuple[int, int, int] | None


def stamp_of(path: Path) -> Stamp:
    """It changes whenever the file does. A copy can keep the size and the date, but not ctime."""
    try:
        return stamp_from(path.stat())
    except (OSError, ValueError):
        return None


def stamp_from(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Entry(NamedTuple):
    """It `is_settled` once two listings in a row have found it and its job file the same.

    Its job file lies beside `filed`, which is its own path unless a controller has handed it over.
    """

    path: Path
    filed: Path
    parts: tuple[str, ...]  # its place in the folder
    stamps: tuple[Stamp, Stamp]
    number: int | None  # of its O line
    refusal: str | None
    is_settled: bool = False

    @property
    def name(self) -> str:
        """Safe to print and to store, whatever bytes the file's name is made of."""
        return ascii_if_odd("/".join(self.parts))

    @property
    def live_stamps(self) -> tuple[Stamp, Stamp]:
        return stamp_of(self.path), stamp_of(job_file_of(self.filed))


class Listing:
    def __init__(
        self, folder: Path, before: "Listing | None" = None, jobs: Path | None = None
    ) -> None:
        """`jobs` is the folder of the job files, if that is another."""
        self.entries: dict[tuple[str, ...], Entry] = {}
        self.trouble: str | None = None
        root = Path(os.path.realpath(folder))
        try:
            found = list(islice(_walk(root, ()), MAX_ENTRIES + 1))
        except OSError as error:
            found, self.trouble = [], f"The folder {folder} cannot be read: {error.strerror}."
        if len(found) > MAX_ENTRIES:  # one that we left out might make a name ambiguous
            found, self.trouble = [], f"The folder {folder} has over {MAX_ENTRIES:,} entries."
        files = {parts: each for parts, each in found if each}
        for parts in files:
            if is_program_name(parts[-1]):
                old = before.entries.get(parts) if before else None
                self.entries[parts] = _entry(root, parts, files, old, jobs)
        self._called: defaultdict[str | int, list[Entry]] = defaultdict(list)
        for entry in self.entries.values():
            name = entry.parts[-1].casefold()
            stem = PurePosixPath(name).stem
            for alias in {name, stem, _number_in(stem) or name, entry.number or name}:
                self._called[alias].append(entry)
        self.newest_first = sorted(
            self.entries.values(), key=lambda entry: -(entry.stamps[0] or (0, 0))[1]
        )

    def find(self, reported: str, *, is_ours: bool = False) -> Entry:
        """Raises InputError, with a sentence for the operator, unless just one file fits."""
        if self.trouble:
            raise InputError(self.trouble)
        if is_ours and (own := self.entries.get(tuple(reported.split("/")))) and not own.refusal:
            return own
        *folders, name = (
            _SINUMERIK.sub(r"\1.\2", part.strip())
            for part in re.split(r"[/\\]", re.sub(r"^\s*[A-Za-z]:|\s*\([^(]*\)\s*$", "", reported))
        )
        fitting = self._named(name) or self._named(re.split(r"[/\\]", reported)[-1])
        depths = {entry: _common_depth(entry.parts[:-1], folders) for entry in fitting}
        best = [entry for entry in fitting if depths[entry] == max(0, *depths.values())]
        if len(best) > 1 and len({entry.name.casefold() for entry in best}) == 1:
            best = [entry for entry in best if entry.parts[-1] == name] or best
        shown = ascii_if_odd(reported[-80:])
        if not best:
            raise InputError(f'The folder of programs has no file for "{shown}".')
        if len(best) > 1:
            first, second = sorted(entry.name for entry in best)[:2]
            raise InputError(f'"{shown}" may be {first} or {second}. Rename or remove one.')
        if best[0].refusal:
            raise InputError(best[0].refusal)
        return best[0]

    def _named(self, name: str) -> list[Entry]:
        folded = name.casefold()
        stem = PurePosixPath(folded).stem
        bare = [each for each in self._called.get(stem, ()) if not each.path.suffix]
        numbered = self._called.get(_number_in(folded) or "", ())
        return list(dict.fromkeys([*self._called.get(folded, bare), *numbered]))


def is_program_name(name: str) -> bool:
    return not _NO_PROGRAMS.fullmatch(name)


def ascii_if_odd(text: str) -> str:
    return text if text.isprintable() else ascii(text)[1:-1]


def _walk(
    folder: Path | str, above: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], os.DirEntry[str] | None]]:
    """Folders and hidden files come as None, so that they count towards the limit."""
    with os.scandir(folder) as entries:
        for each in entries:
            parts, is_hidden = (*above, each.name), each.name.startswith(".")
            is_folder = each.is_dir(follow_symlinks=False)
            yield parts, None if is_folder or is_hidden else each
            if is_folder and not is_hidden and len(above) < MAX_DEPTH:
                with suppress(PermissionError, FileNotFoundError):
                    yield from _walk(each.path, parts)


def _entry(
    root: Path,
    parts: tuple[str, ...],
    files: dict[tuple[str, ...], os.DirEntry[str]],
    old: Entry | None,
    jobs: Path | None,
) -> Entry:
    file, job = files[parts], files.get((*parts[:-1], f"{parts[-1]}.toml"))
    path = old.path if old and str(old.path) == file.path else Path(file.path)
    filed = jobs.joinpath(*parts) if jobs else path
    stamps = stamp_of(path), stamp_of(job_file_of(filed)) if job or jobs else None
    refusal = _refusal(root, file) or (job and _refusal(root, job))
    if not refusal and stamps[0] and stamps[0][0] > MAX_FILE_MB * 2**20:
        refusal = f"{ascii_if_odd(file.name)} is over the limit of {MAX_FILE_MB} MB."
    if old and (old.path, old.stamps, old.refusal) == (path, stamps, refusal):
        return old if old.is_settled else old._replace(is_settled=True)
    return Entry(path, filed, parts, stamps, None if refusal else _o_number(path), refusal)


def _refusal(root: Path, file: os.DirEntry[str]) -> str | None:
    if file.is_symlink() and not Path(os.path.realpath(file.path)).is_relative_to(root):
        return f"{ascii_if_odd(file.name)} is a link that leaves the folder of programs."
    with suppress(OSError):
        if file.is_file():
            return None
    return f"{ascii_if_odd(file.name)} is not a plain file."


def _o_number(path: Path) -> int | None:
    with suppress(OSError), path.open("rb") as opened:
        if found := _O_LINE.match(opened.read(_HEAD_BYTES)):
            return int(found[1])
    return None


def _number_in(name: str) -> int | None:
    return int(found[1]) if (found := _NUMBER.fullmatch(name)) else None


def _common_depth(ours: tuple[str, ...], theirs: list[str]) -> int:
    """How many of the innermost folders are named by both, or -1 if they disagree."""
    pairs = list(zip(reversed(ours), reversed([each for each in theirs if each]), strict=False))
    return len(pairs) if all(a.casefold() == b.casefold() for a, b in pairs) else -1
