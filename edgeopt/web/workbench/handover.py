"""Puts a program, its job file and its stock into a machine's folder: all of them, or none."""

import errno
import filecmp
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path

import tomlkit
from werkzeug.exceptions import Conflict

from edgeopt.cutting.overrides import is_same_tool
from edgeopt.errors import InputError
from edgeopt.files import hidden_beside, replacing
from edgeopt.service.config.outputs import check_output
from edgeopt.service.jobs import Job, job_file_of, read_job
from edgeopt.service.programs.folder import MAX_FILE_MB, Listing, is_program_name
from edgeopt.service.stated_tools import StatedTool
from edgeopt.web.workbench.saving import backup_of

_LONGEST_NAME_BYTES = 200
_NO_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)


def check_name(name: str) -> None:
    if not name.isprintable() or not 0 < len(name.encode()) <= _LONGEST_NAME_BYTES:
        raise InputError(f"A file's name has 1 to {_LONGEST_NAME_BYTES} printable characters.")
    if set(name) & set("/\\") or name.startswith(".") or name != name.strip():
        raise InputError(
            f'"{name}" is no plain name. It may have no / or \\, no dot at its start, and no '
            "space at an end."
        )
    if not is_program_name(name):
        raise InputError(f'"{name}" would not be taken for a program. End it in .nc, for example.')


def job_text(job: Job, name: str) -> str:
    keys = job.model_dump(exclude_defaults=True)
    if isinstance(job.stock, Path):
        keys["stock"] = f"{name}.stl"
    return tomlkit.dumps(keys)


def hand_over(
    program: Path, job: Job, folder: Path, name: str, config: Path, *, replace: bool
) -> tuple[list[str], bool]:
    """Returns the files' names, and whether they are new: a second asking finds them there.

    Raises Conflict for a name that other content has taken, unless `replace`.
    """
    check_name(name)
    if program.stat().st_size > MAX_FILE_MB * 2**20:
        raise InputError(f"The result is over the folder's limit of {MAX_FILE_MB} MB.")
    (job_draft := program.with_name("job")).write_text(job_text(job, name), "utf-8")
    # The program comes last, so that the service never finds it without its job.
    sources = {folder / f"{name}.stl": job.stock} if isinstance(job.stock, Path) else {}
    sources |= {job_file_of(folder / name): job_draft, folder / name: program}
    names = [path.name for path in reversed(sources)]
    try:
        taken = _taken(folder, list(sources))
        _require_replaceable(folder / name, taken, config)
        if taken == [*sources] and all(map(_is_same, sources, sources.values())):
            return names, False
        if taken and not replace:
            there = " and ".join(path.name for path in reversed(taken))
            raise Conflict(f"The folder already has {there}.")
        _place(sources, taken)
    except FileExistsError as error:
        raise Conflict(f"The folder was given a {name} just now. Try again.") from error
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from error
    return names, True


def other_tools(job: Job, listed: Mapping[str, str]) -> Iterator[str]:
    """Says where the program was optimised for another tool than the machine has."""
    for (number, stated), (its_number, its_name) in product(job.tools.items(), listed.items()):
        name = _name_in(stated)
        if is_same_tool(number, its_number) and name and its_name not in (name, stated):
            yield (
                f"It is made for {name} as T{number}, but the machine has {its_name} there. "
                "Change the tool before it runs, and its number on the page of tools."
            )


def missing_tools(numbers: Iterable[str], job: Job, listed: Mapping[str, str]) -> Iterator[str]:
    """Says where the program cuts with a number under which the machine has no tool."""
    for called in numbers:
        if not called and listed and not job.tools:
            continue  # with no T word, it takes whichever tool the machine has in the spindle
        number = called or next(iter(job.tools), "")
        if not any(is_same_tool(number, its_number) for its_number in listed):
            name = _name_in(job.tool_named(number))
            yield (
                f"The machine has no {f'T{number}' if number else 'tool'}, so it gets no advice "
                f"while that cuts. Give {name or 'the tool'} its number on the page of tools."
            )


def rivals(folder: Path, name: str) -> Iterator[str]:
    """Says where another file answers to the same name or O number, so that neither is followed."""
    listing = Listing(folder)
    number = ours.number if (ours := listing.entries.get((name,))) else None
    for reported in [Path(name).stem, *[f"O{number}"] * bool(number)]:
        try:
            listing.find(reported)
        except InputError as error:
            yield f"The service may not know which file the machine runs. {error}"


def _is_same(one: Path, other: Path) -> bool:
    filecmp.clear_cache()  # it trusts a size and a time
    return filecmp.cmp(one, other, shallow=False)


def _name_in(stated: StatedTool | None) -> StatedTool | None:
    """Without the substrate, which may be said of any tool."""
    return re.sub(r"(?i)(^| )(carbide|hss)$", "", stated) if isinstance(stated, str) else stated


def _taken(folder: Path, targets: list[Path]) -> list[Path]:
    """Controllers and shared folders ignore the letter case, so no twin may stand beside it."""
    there = os.listdir(folder)
    for target in targets:
        for other in there:
            if other != target.name and other.casefold() == target.name.casefold():
                raise InputError(f"The folder has {other}. Use those capitals, or another name.")
    return [target for target in targets if target.name in there]


def _require_replaceable(program: Path, taken: list[Path], config: Path) -> None:
    """The folder may also hold the configuration, or what that names."""
    check_output(program, config)
    for path in taken:
        if path.is_symlink() or not path.is_file():
            raise InputError(f"{path.name} is no plain file there. Choose another name.")
    try:
        read_job(program)
    except InputError as error:
        raise InputError(
            f"The folder's {job_file_of(program).name} is no job file. Choose another name."
        ) from error


def _place(sources: dict[Path, Path], taken: list[Path]) -> None:
    """All is copied under hidden names first, so that only renaming is left to fail."""
    with ExitStack() as drafts:

        def draft_of(source: Path, beside: Path) -> Path:
            drafts.callback((draft := hidden_beside(beside)).unlink, missing_ok=True)
            with replacing(draft) as copy:
                shutil.copyfile(source, copy)
            with suppress(OSError):  # whoever could read the old file can read the new
                shutil.copymode(beside, draft)
            return draft

        new = {target: draft_of(source, target) for target, source in sources.items()}
        old = {target: draft_of(target, target) for target in taken}
        with ExitStack() as undo:
            for target, draft in new.items():
                if target in old:
                    draft.replace(target)
                    undo.callback(old[target].replace, target)
                else:
                    _create(draft, target)
                    undo.callback(target.unlink)
            for target, copy in old.items():
                draft_of(copy, target).replace(backup_of(target))
            undo.pop_all()


def _create(draft: Path, target: Path) -> None:
    """A link fails if the name is taken, where a rename would not. Some shares have no links."""
    try:
        os.link(draft, target)
    except OSError as error:
        if error.errno not in _NO_LINKS or os.path.lexists(target):
            raise
        draft.rename(target)
