"""What the load tool is made of: a plant of made-up lathes, a cheap publisher, and gauges."""

import os
import random
import select
import socket
import struct
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.running import Mosquitto, RunningService, wait_for  # noqa: E402

from edgeopt.cli.demo.setup import train_models  # noqa: E402
from edgeopt.sim.physics import Cut, turning  # noqa: E402

_CONFIG = """
[mqtt]
port = {port}
[optimizer]
device = "{device}"
[recipes.rough]
process = "turning"
model = "{model}"
diameter_mm = 60
tool_change_min = 2
limits = {{ power_kw.max = 6.0, force_n.max = 1600, ra_um.max = 2.6 }}
"""
_MACHINE = (
    '[machines.m{}]\nn_rpm = [500, 2000]\nf_mm_min = [50, 500]\ntools = {{ "1" = "rough" }}\n'
)


class Plant:
    """The demo's trained model, with wear, bias and savings all at work.

    `checkout` is the folder whose edgeopt the services run.
    """

    def __init__(self, folder: Path, device: str = "auto") -> None:
        self.folder, self._device, self._runs = folder, device, 0
        self.checkout = ROOT
        train_models(folder, lambda _: None)

    def broker(self):
        self._runs += 1
        (folder := self.folder / f"run{self._runs}").mkdir()
        return broker_in(folder)

    @contextmanager
    def service(
        self,
        broker: Mosquitto,
        machines: int,
        keys: str = "",
        database: Path | None = None,
        more: str = "",
    ):
        """`keys` go into each machine, and `more` are whole sections."""
        config, model = broker.config.with_name("load.toml"), self.folder / "demo-lathe1.onnx"
        text = _CONFIG.format(port=broker.port, device=self._device, model=model) + more
        config.write_text(text + "".join(f"{_MACHINE.format(i)}{keys}\n" for i in range(machines)))
        if database:
            config.with_name("edgeopt.db").symlink_to(database)
        started_s, service = time.monotonic(), RunningService(config, environment(self.checkout))
        try:
            wait_for(lambda: "Optimising on" in service.log(), 300)
            service.start_s = time.monotonic() - started_s
            yield service
        finally:
            service.stop()


@contextmanager
def broker_in(folder: Path):
    settings = (ROOT / "deploy" / "mosquitto.conf").read_text()
    broker = Mosquitto(folder, f"{settings}allow_anonymous true\npersistence_location {folder}/")
    try:
        yield broker
    finally:
        broker.stop()


def environment(checkout: Path) -> dict[str, str]:
    """Without the safe path, Python would import the edgeopt of the current folder."""
    paths = filter(None, (str(checkout), os.environ.get("PYTHONPATH")))
    return {"PYTHONPATH": os.pathsep.join(paths), "PYTHONSAFEPATH": "1"}


@lru_cache(maxsize=4096)
def _power_kw(ap_mm: float) -> float:
    return turning(Cut(1000, 170, ap_mm, 0, 0.1))["power_kw"]


def telemetry(number: int, ap_mm: float = 1.5, *, stamped: bool = True) -> bytes:
    power_kw = _power_kw(ap_mm) * (0.98 + 0.04 * random.random())
    stamp = b'"ts":%.3f,' % time.time() if stamped else b""
    return (
        b'{%b"number":%d,"state":"cutting","tool":"1","n_rpm":1000,"f_mm_rev":0.17,'
        b'"spindle_override_percent":100,"feed_override_percent":100,"ap_mm":%r,'
        b'"wear_mm":0.1,"power_kw":%.3f}'
    ) % (stamp, number, ap_mm, power_kw)


class Publisher:
    """MQTT 3.1.1 at QoS 1 on a bare socket, as paho would take a core from the service.

    It never sends a message twice. `kept` has the numbers that the broker acknowledged.
    """

    def __init__(self, port: int, machines: int, *, stamped: bool = True) -> None:
        self._port, self._machines, self._stamped = port, machines, stamped
        self._socket, self._unread, self._waiting = None, b"", {}
        self.sent, self.kept = 0, []

    def run(self, per_s: float, seconds: float, each_tick=lambda elapsed_s: None) -> None:
        started_s, first = time.monotonic(), self.sent
        while (elapsed_s := time.monotonic() - started_s) < seconds:
            due = min(first + int(per_s * elapsed_s) - self.sent, 2000)
            self.send(
                (number % self._machines, 1.5) for number in range(self.sent, self.sent + due)
            )
            each_tick(elapsed_s)
            time.sleep(0.01 if due < 2000 else 0)
        self.drain()

    def send(self, cuts) -> None:
        """Each cut is a machine's number and a depth."""
        numbered = enumerate(cuts, self.sent)
        self.publish((m, telemetry(n, ap_mm, stamped=self._stamped)) for n, (m, ap_mm) in numbered)

    def publish(self, messages) -> None:
        """Each is a machine's number and its telemetry."""
        packets = []
        try:
            self._connect()
            for machine, payload in messages:
                packet_id, topic = self.sent % 65535 + 1, b"edgeopt/m%d/telemetry" % machine
                packets.append(_packet(0x32, _text(topic) + struct.pack(">H", packet_id) + payload))
                self._waiting[packet_id], self.sent = self.sent, self.sent + 1
            self._socket.sendall(b"".join(packets))
            self._read(0)
        except OSError:
            self.close()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._unread, self._waiting = None, b"", {}

    def drain(self) -> None:
        with suppress(OSError):
            while self._waiting and self._read(5):
                pass

    def _connect(self) -> None:
        if self._socket is None:
            self._socket = socket.create_connection(("127.0.0.1", self._port))
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self._socket.sendall(_packet(0x10, _text(b"MQTT") + b"\4\2\0\0" + _text(b"load")))

    def _read(self, timeout_s: float) -> bool:
        if not select.select([self._socket], [], [], timeout_s)[0]:
            return False
        if not (received := self._socket.recv(1 << 20)):
            raise ConnectionError
        unread = self._unread + received
        whole = len(unread) // 4 * 4  # CONNACK and PUBACK both have four bytes
        for kind, _, packet_id in struct.iter_unpack(">BBH", unread[:whole]):
            if kind == 0x40:
                self.kept.append(self._waiting.pop(packet_id))
        self._unread = unread[whole:]
        return True


def _text(text: bytes) -> bytes:
    return struct.pack(">H", len(text)) + text


def _packet(kind: int, body: bytes) -> bytes:
    size = len(body)
    return bytes([kind, size] if size < 128 else [kind, size % 128 | 128, size // 128]) + body


def stored_count(service: RunningService) -> int:
    return service.sql("SELECT coalesce(max(id), 0) FROM telemetry")[0][0]


def audit(service: RunningService, kept: list[int]) -> dict:
    """Waits until the rows stop coming, and then counts."""
    count = None
    while count != (count := stored_count(service)):
        time.sleep(2)
    numbers = [number for (number,) in service.sql("SELECT payload ->> 'number' FROM telemetry")]
    stored = set(numbers)
    return {
        "kept": len(kept),
        "lost": len(set(kept) - stored),
        "doubled": len(numbers) - len(stored),
    }


def command_cpu_s(arguments, folder: Path, env: dict[str, str]) -> tuple[float, str]:
    """Of one `edgeopt` command with its child processes, and what it printed."""
    before, command = os.times(), [sys.executable, "-m", "edgeopt", *arguments]
    done = subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return sum(os.times()[2:4]) - sum(before[2:4]), done.stdout


def cpu_s(service: RunningService) -> float:
    """Of the service's own process, without the search in its child."""
    fields = Path(f"/proc/{service.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(service: RunningService, measure: str = "Rss") -> float:
    """Of the service and its children together."""
    total_kb = 0
    for pid in (service.process.pid, *service.children()):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        total_kb += next(int(line.split()[1]) for line in lines if line.startswith(f"{measure}:"))
    return round(total_kb * 1024 / 1e6, 1)
