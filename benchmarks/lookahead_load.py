"""The answer time of the real service, through Mosquitto: `python benchmarks/lookahead_load.py`.

Simulated mills report and follow the advice. They run one program, which the service follows, or
for which it is given the cut. The time is from sending the first reading of a block with a new
feed to hearing the first answer that rests on it.
"""

import argparse
import json
import re
import statistics
import tempfile
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from load import UNANSWERED_S, answer_waits_ms
from lookahead_parts import Part, toolpath
from lookahead_shop import UNSENT, section
from pydantic_core import from_json, to_json
from rig import ROOT, Publisher, RunningService, broker_in, cpu_s, environment, memory_mb, wait_for

from edgeopt.connect.mqtt.client import new_client
from edgeopt.sim.mill import Mill
from edgeopt.sim.workpiece import EndMill

_FEEDS_MM_MIN = 900, 1000, 1100, 1200, 950, 1050, 1150


def passes(length_mm: float) -> Part:
    """To and fro over a block, at some 17 mm/s. Each pass has its own feed and width."""
    lines, y = ["G21 G17 G90 G94", "T1 M6", "S3500 M3", "G0 X-10 Y-6 Z5", "G0 Z-3"], -6
    for count in range(42):
        y += (3, 9, 4, 6)[count % 4]
        lines += [f"G1 Y{y} F{_FEEDS_MM_MIN[count % 7]}", f"X{(length_mm + 10, -10)[count % 2]}"]
    text = "\n".join([*lines, "G0 Z5", "M30", ""])
    stock = 0, 0, -20, length_mm, 260, 0
    return Part("passes.nc", text, stock, "steel", EndMill(12, 4), is_exact=False)


PART = passes(50)


def sections(source: str, machines: int) -> str:
    keys = "ap_mm = 3\nae_mm = 9" if source == "given" else ""
    more = "spindle_override_percent = [100, 100]\n" + 'programs = "programs"' * (source != "given")
    text = section("m0", PART, f"limits.peak_force_n.max = 1100\n{keys}", more)
    text = re.sub(r"(?m)^(runout_mm|spindle) = .*\n", "", text)  # the defaults will do here
    machine = text[text.index("[machines.m0]") :]
    return text + "".join(machine.replace("s.m0]", f"s.m{n}]") for n in range(1, machines))


def mills(machines: int, part: Part) -> dict[str, Mill]:
    """Each at its own place in the program."""
    found = {f"m{n}": Mill(toolpath(part), part.name, n) for n in range(machines)}
    for place, mill in enumerate(found.values()):
        mill.advance(1)
        mill.advance(0.5 + 40 * place / machines)
    return found


class Floor:
    """`changes` has each new feed with its machine and time, and `heard` each answer."""

    def __init__(self, port: int, source: str, machines: int, hz: float, part: Part) -> None:
        self.changes, self.heard, self._inbox = [], [], deque()
        self._period_s, self._sent = 1 / hz, 0
        self._mills, self._unsent, self._feeds = mills(machines, part), UNSENT.get(source, ()), {}
        self.client, self.publisher = new_client(), Publisher(port, machines)
        self.client.on_message = lambda *args: self._inbox.append((time.monotonic(), args[2]))
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("edgeopt/+/recommendation")
        self.client.loop_start()

    def run(self, seconds: float) -> None:
        names, started_s, first = [*self._mills], time.monotonic(), self._sent
        while (elapsed_s := time.monotonic() - started_s) < seconds:
            self._listen()
            due = first + int(len(names) * elapsed_s / self._period_s)
            turns = [turn % len(names) for turn in range(self._sent, due)]
            self.publisher.publish([(turn, self._report(names[turn])) for turn in turns])
            self._sent = due
            time.sleep(0.005)

    def close(self) -> None:
        self.publisher.close()
        self.client.disconnect()
        self.client.loop_stop()

    def _listen(self) -> None:
        while self._inbox:
            at_s, message = self._inbox.popleft()
            self.heard.append((at_s, answer := from_json(message.payload)))
            if pair := answer if answer["apply"] else answer["fall_back"]:
                self._mills[answer["machine"]].feed_percent = pair["feed_override_percent"]

    def _report(self, name: str) -> bytes:
        self._mills[name].advance(self._period_s)
        message = {k: v for k, v in self._mills[name].telemetry().items() if k not in self._unsent}
        feed = message["programmed_f_mm_min"]
        if feed and feed != self._feeds.get(name):
            self.changes.append((name, feed, time.monotonic()))
        self._feeds[name], message["ts"] = feed, round(time.time(), 3)
        return to_json(message)


@contextmanager
def running(
    folder: Path, source: str, machines: int, hz: float, more: str = "", part: Part = PART
) -> Iterator[tuple]:
    """The service and its floor, once it is ready for them. `more` are whole sections."""
    (folder / "programs").mkdir(parents=True)
    part.write(folder / "programs")
    with broker_in(folder) as broker:
        config = folder / "load.toml"
        config.write_text(f"[mqtt]\nport = {broker.port}\n{more}{sections(source, machines)}")
        service = RunningService(config, environment(ROOT))
        try:
            ready = "Simulated" if source == "program" else "Optimising"
            wait_for(lambda: ready in service.log(), 300)
            with closing(Floor(broker.port, source, machines, hz, part)) as floor:
                yield service, floor
        finally:
            service.stop()


def feeds_answered(service: RunningService) -> dict[str, float]:
    return dict(
        service.sql("SELECT id, inputs ->> '$.motion.programmed_feed' FROM recommendations")
    )


def answer_time(
    folder: Path, source: str, machines: int, hz: float, seconds: float, warm_up_s: float
) -> dict:
    with running(folder, source, machines, hz) as (service, floor):
        floor.run(warm_up_s)
        floor.changes, floor.heard, used_s = [], [], cpu_s(service)
        floor.run(seconds)
        changes, answers, used_s = [*floor.changes], len(floor.heard), cpu_s(service) - used_s
        floor.run(1)
        memory, feeds = memory_mb(service, "Pss"), feeds_answered(service)
    said = Counter(each["reason"] or each["engagement"]["source"] for _, each in floor.heard)
    waits_ms = answer_waits_ms(changes, floor.heard, feeds)
    return {
        "changes": len(waits_ms),
        "unanswered": waits_ms.count(1e3 * UNANSWERED_S),
        "median_ms": round(statistics.median(waits_ms), 1),
        "p99_ms": round(waits_ms[len(waits_ms) * 99 // 100], 1),
        "answers_per_s": round(answers / seconds),
        "cores": round(used_s / seconds, 3),
        "memory_mb": memory,
        "said": dict(said),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, nargs="+", default=[10, 100, 200])
    parser.add_argument("--hz", type=float, default=10, help="of each machine's telemetry")
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--warm-up", type=float, default=10, help="seconds that are not timed")
    parser.add_argument("--source", choices=("program", "given"), default="program")
    options = parser.parse_args()
    for machines in options.machines:
        with tempfile.TemporaryDirectory() as folder:
            terms = options.source, machines, options.hz, options.seconds, options.warm_up
            print(machines, json.dumps(answer_time(Path(folder), *terms)), flush=True)


if __name__ == "__main__":
    main()
