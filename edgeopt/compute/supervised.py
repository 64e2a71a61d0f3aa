"""A function of ours in a Python of its own, so that its crash or its hang harms nothing else."""

import os
import pkgutil
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any

from edgeopt.compute.child import Child


class Supervised(Child):
    """Runs `serve(connection, *arguments)`. We talk to it over our own `connection`.

    With a `niceness` it is background work, which gives way to us for time and for memory.
    """

    def __init__(
        self,
        serve: Callable[..., object],
        *arguments: str,
        niceness: int | None = None,
        environment: Mapping[str, str] | None = None,
        output: IO[bytes] | None = None,
        transfer_timeout_s: int = 0,
    ) -> None:
        ours, theirs = socket.socketpair()
        for option in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):
            ours.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", transfer_timeout_s, 0))
        # Idle threads of BLAS spin on the cores that kernels need.
        always = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        words = str(theirs.fileno()), name_of(serve), *arguments
        with ours, theirs:
            super().__init__(
                [sys.executable, "-P", "-m", __name__, *words],
                pass_fds=[theirs.fileno()],
                env={**os.environ, **always, **(environment or {})},
                stdout=output or subprocess.DEVNULL,
                stderr=output,
                with_its_children=niceness is not None,
            )
            self.connection = Connection(ours.detach())
        if niceness is not None:
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self.pid, min(os.nice(0) + niceness, 19))
                Path(f"/proc/{self.pid}/oom_score_adj").write_text("1000")

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """To stop it while another thread uses the connection, call `end`."""
        self.end()
        self.connection.close()

    def cause_of_end(self) -> str:
        """Ends it if it still runs."""
        code = self.end()
        return str(signal.strsignal(-code)) if code < 0 else f"exit status {code}"


def name_of(importable: Any) -> str:
    return f"{importable.__module__}:{importable.__qualname__}"


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # the parent has gone
        pkgutil.resolve_name(sys.argv[2])(Connection(int(sys.argv[1])), *sys.argv[3:])
