"""A file is replaced whole, and stays what it was to its readers."""

import os
import stat
from pathlib import Path

import pytest

from edgeopt.files import replacing, write_whole


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "part.nc").write_text("old")
    return path


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_draft_is_hidden_and_the_old_file_stays_until_the_end(old):
    with replacing(old) as draft:
        draft.write_text("new")
        assert (draft.parent, draft.name[0], draft.suffix) == (old.parent, ".", "")
        assert old.read_text() == "old"
    assert old.read_text() == "new" and os.listdir(old.parent) == [old.name]


def test_an_interruption_leaves_only_the_old_file(old):
    with pytest.raises(KeyboardInterrupt), replacing(old) as draft:
        draft.write_text("ne")
        raise KeyboardInterrupt
    assert old.read_text() == "old" and os.listdir(old.parent) == [old.name]


def test_an_old_file_keeps_its_rights_and_a_new_one_gets_the_usual(old):
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(old, *owner)
    old.chmod(0o604)
    before = os.umask(0o027)
    try:
        write_whole(old, "µm")
        write_whole(new := old.with_name("new.nc"), b"")
        with replacing(old.with_name("secret"), is_private=True) as draft:
            assert mode_of(draft) == 0o600
    finally:
        os.umask(before)
    assert (mode_of(old), mode_of(new)) == (0o604, 0o640)
    assert (old.stat().st_uid, old.stat().st_gid) == owner and old.read_bytes() == "µm".encode()


def test_a_read_only_file_is_refused(old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write to any file
    with pytest.raises(PermissionError, match=r"part\.nc"):
        write_whole(old, "new")
    assert old.read_text() == "old"


def test_a_link_is_followed(old):
    (link := old.with_name("link")).symlink_to(old.name)
    write_whole(link, "new")
    assert link.is_symlink() and old.read_text() == "new"


@pytest.mark.parametrize("name", ["missing/part.nc", "part.nc/under", "."])
def test_an_error_names_the_file_and_not_its_draft(old, name):
    with pytest.raises(OSError) as raised:
        write_whole(old.parent / name, "new")
    assert raised.value.filename == str(old.parent / name)


def test_a_pipe_and_an_open_file_are_written_directly(old):
    os.mkfifo(pipe := old.with_name("pipe"))
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_whole(pipe, "new")
        assert reader.read() == "new"
    with old.open() as held:  # as a shell holds the file behind /dev/stdout
        write_whole(Path(f"/dev/fd/{held.fileno()}"), "new")
        assert held.read() == "new"
