"""A second process, which returns the overrides when the bridge dies or hangs.

It holds the far end of a pipe, which the kernel closes however the bridge ends.
"""

import logging
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edgeopt.connect.linuxcnc.controller import Controller, ControllerGone
from edgeopt.connect.linuxcnc.ledger import Ledger
from edgeopt.connect.linuxcnc.watch import Watch
from edgeopt.errors import InputError

log = logging.getLogger(__name__)

_POLL_S = 0.02
_LAST_WRITE_S = 0.1  # for a write that the bridge made as it died
_REPEAT_WRITE_S = 2.0
_BEAT_S, _SILENCE_S = 1.0, 5.0


class Watchdog:
    """The bridge's end."""

    def __init__(self, ledger_file: int, nml_file: Path | None) -> None:
        self._ledger_file, self._nml_file = ledger_file, nml_file
        self._beat_at = 0.0
        self._start()

    def beat(self) -> None:
        if time.monotonic() < self._beat_at + _BEAT_S:
            return
        self._beat_at = time.monotonic()
        if self._process.poll() is not None:
            log.warning("The watchdog has died. Starting another.")
            os.close(self._pipe)
            self._start()
        with suppress(BlockingIOError, BrokenPipeError):
            os.write(self._pipe, b".")

    def close(self) -> None:
        """A watchdog that has overrides to return stays behind."""
        os.close(self._pipe)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)

    def _start(self) -> None:
        far_end, self._pipe = os.pipe()
        os.set_blocking(self._pipe, False)
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(self._ledger_file), self._nml_file or ""],
            stdin=far_end,
            pass_fds=[self._ledger_file],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # out of reach of a signal to the bridge's whole group
        )
        os.close(far_end)


def restore(controller: Controller, ledger: Ledger, gives_up: Callable[[], object]) -> None:
    """Returns what the ledger says is ours, as soon as no tap or thread is near."""
    watch = Watch(controller, ledger.state, trusts_text=ledger.trusts_text)
    written_at = None
    while not gives_up():
        sample, _, risk = watch.look()
        ledger.see(sample.knobs)
        if not any(owed := ledger.owed(sample.knobs)):
            if written_at:
                log.warning("Returned the overrides that the bridge had left.")
            ledger.clear()
            return
        if risk.allows_writes and time.monotonic() > (written_at or 0) + _REPEAT_WRITE_S:
            controller.write(*owed)
            written_at = time.monotonic()
        time.sleep(_POLL_S)


def _keep(ledger_file: int, nml_file: Path | None) -> None:
    def has_news(within_s: float = 0) -> bool:
        return bool(select.select([sys.stdin], [], [], within_s)[0])

    while True:
        is_hung = not has_news(_SILENCE_S)
        if not is_hung and os.read(sys.stdin.fileno(), 4096):
            continue
        if not (ledger := Ledger(ledger_file)).is_empty:
            time.sleep(_LAST_WRITE_S)
            restore(Controller(nml_file), ledger, has_news if is_hung else lambda: False)
        if not is_hung:
            return


if __name__ == "__main__":
    # systemd sends SIGTERM to what is left of a unit, just when there is work to do.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    logging.basicConfig(format="%(levelname)s %(message)s", level=logging.WARNING)
    with suppress(ControllerGone, InputError):  # LinuxCNC has gone, and its overrides with it
        _keep(int(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2] else None)
