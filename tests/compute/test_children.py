"""No child process outlives its command."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from select import select

import pytest
from support.optimising import SHOP
from support.shop import write_shop


def descendants(pid):
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):
            for child in map(int, listing.read_text().split()):
                yield from (child, *descendants(child))


@contextmanager
def command(*words, **options):
    with subprocess.Popen([sys.executable, "-m", "edgeopt", *map(str, words)], **options) as parent:
        try:
            yield parent
        finally:
            parent.kill()


def survivors(parent, number):
    """The children are stopped first, so that they notice as little as one that is in a kernel."""
    children = [os.pidfd_open(pid) for pid in descendants(parent.pid)]
    assert children
    try:
        for child in children:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(child, signal.SIGSTOP)
        parent.send_signal(number)
        parent.wait(60)
        return sum(not select([child], [], [], 20)[0] for child in children)
    finally:
        for child in children:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(child, signal.SIGKILL)
            os.close(child)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_program_leaves_no_worker(tmp_path, pinned, number):
    (tmp_path / "edgeopt.toml").write_text(f"[optimizer]\n{pinned}\n{SHOP.format(limits='')}")
    os.mkfifo(pipe := tmp_path / "part.nc")  # it waits at this, with its workers started
    with command("program", pipe, "--machine", "vmc", cwd=tmp_path) as parent, pipe.open("wb"):
        assert survivors(parent, number) == 0


def test_build_fpga_leaves_no_compiler(tmp_path):
    (aoc := tmp_path / "aoc").write_text("#!/bin/sh\nsleep 600 &\necho compiling\nwait\n")
    aoc.chmod(0o755)
    words = "build-fpga", "--recipe", "finish", "-c", write_shop(tmp_path), "-o", tmp_path / "a"
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with command(*words, env=os.environ | path, stdout=subprocess.PIPE) as parent:
        assert b"compiling\n" in iter(parent.stdout.readline, b"")
        assert survivors(parent, signal.SIGKILL) == 0
