"""Debian's LinuxCNC with no hardware and no screen, and the bridge beside it."""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from support.running import RunningService, wait_for

import edgeopt

SYSTEM_PYTHON = "/usr/bin/python3"
# LinuxCNC's launcher ends its programs by name, so it gets a user that owns nothing else.
USER_ID = 54321
_LAUNCHER_LOCK = Path("/tmp/linuxcnc.lock")
_HERE = Path(__file__).parent


def require_modules():
    command = [SYSTEM_PYTHON, "-c", "import linuxcnc, paho.mqtt"]
    if not shutil.which("linuxcnc") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the packages linuxcnc-uspace and python3-paho-mqtt")


@contextmanager
def sole_use():
    """A computer has room for one LinuxCNC. Waits for other test runs, and shuns a real one."""
    require_modules()
    if os.geteuid() != 0:
        pytest.skip("needs root, to run LinuxCNC as a user of its own")
    with open(shutil.which("linuxcnc")) as launcher:
        fcntl.flock(launcher, fcntl.LOCK_EX)
        if _LAUNCHER_LOCK.exists() and _LAUNCHER_LOCK.stat().st_uid != USER_ID:
            pytest.skip("somebody's LinuxCNC is running on this computer")
        yield


@contextmanager
def simulator(kind="lathe"):
    with ExitStack() as stack:
        stack.enter_context(sole_use())
        # Not pytest's folder, and no file of the checkout: the other user may reach neither.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="edgeopt-", dir="/tmp"))
        started = Simulator(Path(folder), kind)
        stack.callback(started.stop)
        started.order("reset")
        yield started


class Simulator:
    def __init__(self, folder, kind):
        self.folder = folder
        shutil.copytree(_HERE / f"linuxcnc_{kind}", folder, dirs_exist_ok=True)
        Path(shutil.copy(_HERE / "linuxcnc_panel.py", folder)).chmod(0o755)
        package = Path(edgeopt.__file__).parent
        shutil.copytree(package, folder / "edgeopt", ignore=shutil.ignore_patterns("__pycache__"))
        buffers = Path("/usr/share/linuxcnc/linuxcnc.nml").read_text()
        (folder / "local.nml").write_text(re.sub(r"TCP=\d+", "", buffers))  # opens no port
        for path in (folder, *folder.rglob("*")):
            os.chown(path, USER_ID, USER_ID)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = self.start(["linuxcnc", "-r", f"{kind}.ini"], "linuxcnc.log", **pipes)

    def start(self, command, log, user=USER_ID, env=(), **options):
        env = {"HOME": str(self.folder), "PATH": "/usr/bin:/bin"} | dict(env)
        who = {"user": user, "group": user, "extra_groups": []}
        with (self.folder / log).open("w") as errors:
            return subprocess.Popen(
                command, cwd=self.folder, env=env, stderr=errors, **who, **options
            )

    def stop(self):
        if self.process.returncode is None:
            self.process.communicate(timeout=60)

    def order(self, *order):
        print(json.dumps(order), file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if line.startswith("panel "):
                return json.loads(line.removeprefix("panel "))
        raise AssertionError((self.folder / "linuxcnc.log").read_text())

    def overrides(self):
        now = self.order("look")
        return now["spindle"], now["feed"]

    def write(self, name, text):
        (path := self.folder / name).write_text(text)
        os.chown(path, USER_ID, USER_ID)
        return str(path)

    def begin(self, program):
        self.order("run", self.write("part.ngc", program))
        wait_for(lambda: any(entry["running"] for entry in self.order("trace")))

    def finish(self):
        """Each change of line, feed or override, from the program's start to its end."""
        wait_for(lambda: not self.order("look")["running"])
        trace = self.order("trace")
        running = [index for index, entry in enumerate(trace) if entry["running"]]
        return trace[running[0] : running[-1] + 2]


class RunningBridge:
    """By default as a machine's own user runs it: with the system's Python and its paho."""

    def __init__(self, lathe, *options, command=(SYSTEM_PYTHON, "-m", "edgeopt.bridge"), **how):
        self._log = lathe.folder / "bridge.log"
        self.process = lathe.start([*command, "linuxcnc", *map(str, options)], self._log, **how)
        wait_for(lambda: "Connected" in self.log() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()

    def log(self):
        return self._log.read_text()

    def kill(self, with_watchdog=False):
        if with_watchdog:
            self.process.send_signal(signal.SIGSTOP)  # or it would start another
            (watchdog,) = RunningService.children(self)
            os.kill(watchdog, signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(20)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"The bridge did not stop.\n{self.log()}") from None
        finally:
            self.kill()
