"""Writes a file so that it appears whole or the old one stays, and reads one of bounded size."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edgeopt.errors import InputError


@contextmanager
def replacing(path: Path, *, is_private: bool = False) -> Iterator[Path]:
    """Yields an empty draft, which takes the place of `path` if the block ends well.

    A new file that `is_private` is for its owner alone. A device or a pipe is yielded itself.
    """
    real = Path(os.path.realpath(path))
    draft = hidden_beside(real)
    try:
        if _is_stream(path):
            yield path
            return
        try:
            _begin(draft, real, is_private)
            yield draft
            sync(draft)
            draft.replace(real)
        finally:
            with suppress(OSError):
                draft.unlink()
        with suppress(OSError):  # some shares cannot sync a folder
            sync(real.parent)
    except OSError as error:
        if error.errno and (error.filename is None or str(error.filename) == str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_whole(path: Path, data: bytes | str) -> None:
    """Text is written as UTF-8."""
    with replacing(path) as draft:
        draft.write_bytes(data.encode() if isinstance(data, str) else data)


def read_at_most(path: Path, most_bytes: int) -> bytes:
    with path.open("rb") as file:
        content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise InputError(f"it is larger than {most_bytes >> 20} MiB.")
    return content


def hidden_beside(path: Path) -> Path:
    """With no ending either, so that no watcher of the folder takes it for a program."""
    return path.parent / f".edgeopt-{secrets.token_hex(8)}"


def copy_owner(like: os.stat_result, path: Path) -> None:
    """As far as we may: anyone can give a file to their own group, but only root to a user."""
    with suppress(OSError):
        os.chown(path, -1, like.st_gid)
        os.chown(path, like.st_uid, -1)


def _is_stream(path: Path) -> bool:
    """/dev/stdout leads through /proc, and the file at its end is the shell's to keep open."""
    with suppress(FileNotFoundError):
        if not stat.S_ISREG(path.stat().st_mode):
            return True
    while path.is_symlink():
        if Path(os.path.realpath(path.parent)).is_relative_to("/proc"):
            return True
        path = path.parent / path.readlink()
    return False


def _begin(draft: Path, real: Path, is_private: bool) -> None:
    """The rights come before the content, which may be a secret."""
    if not real.exists():
        draft.touch(0o600 if is_private else 0o666, exist_ok=False)
        return
    if not os.access(real, os.W_OK):  # a rename would not ask
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    old = real.stat()
    draft.touch(0o600, exist_ok=False)
    copy_owner(old, draft)
    with suppress(OSError):  # some shares have no modes
        draft.chmod(stat.S_IMODE(old.st_mode))


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
