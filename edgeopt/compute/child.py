"""A child process that cannot outlive us, however we end."""

import fcntl
import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Any


class Child(subprocess.Popen[bytes]):
    """The child holds a pipe, and the kernel kills it when our end of that closes.

    So it needs no help from a child that is stuck in a driver, or is another's program. Linux's
    parent-death signal would not do: it comes when the *thread* that started the child ends.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        pass_fds: Sequence[int] = (),
        with_its_children: bool = False,
        **options: Any,
    ) -> None:
        theirs, ours = os.pipe()
        self._lifeline, self._is_group = os.fdopen(ours, "wb", 0), with_its_children
        try:
            super().__init__(
                command,
                pass_fds=[theirs, *pass_fds],
                stdin=subprocess.DEVNULL,
                process_group=0 if with_its_children else None,
                **options,
            )
            fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
            with suppress(ProcessLookupError):
                fcntl.fcntl(theirs, fcntl.F_SETOWN, -self.pid if with_its_children else self.pid)
            fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
        except BaseException:
            self._lifeline.close()
            raise
        finally:
            os.close(theirs)

    def __exit__(self, *_: object) -> None:
        self.end()

    def end(self) -> int:
        """Kills it if it still runs, and returns its status."""
        if self._is_group and self.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.kill()
        for pipe in filter(None, (self._lifeline, self.stdout, self.stderr)):
            pipe.close()
        return self.wait()
