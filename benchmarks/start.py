"""Times the commands with warm caches, beside a release: python benchmarks/start.py --help.

A command's time is CPU time, with that of its child processes. All inputs are simulated.
"""

import argparse
import json
import random
import shlex
import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path

from rig import ROOT, command_cpu_s, memory_mb
from support.running import Mosquitto, RunningService, Watcher, wait_for

from edgeopt.cli.demo.setup import train_models

CONFIG = """
[mqtt]
port = {port}
[recipes.rough]
process = "turning"
model = "{model}"
diameter_mm = 60
ap_mm = 1.5
tool_change_min = 2
limits = {{ power_kw.max = 6.0, force_n.max = 1600, ra_um.max = 2.6 }}
[machines.lathe1]
n_rpm = [500, 2000]
f_mm_min = [50, 500]
tools = {{ "1" = "rough" }}
"""
CUT = "--machine lathe1 --tool 1 --set n_rpm=1000 --set f_mm_min=170 --set wear_mm=0.1"
# Each has next to nothing to do, so its time is that of its start.
QUICK_COMMANDS = (
    "--help",
    "check",
    "materials 4140",
    "tools list",
    "users list",
    "schema config",
    "init -c new/edgeopt.toml",
    "design -o new/sheet.csv",
    "predict {model} --set n_rpm=1000 --set f_mm_rev=0.2 --set ap_mm=1.5 --set wear_mm=0.1",
    "program --read-only part.nc",
    "sql 'SELECT count(*) FROM recommendations'",
    "report -o new/report.html",
    "backup new/copy.db",
)
# Each is timed on a small input and on a large one.
SIZES = {"small": (72, 5, 100), "large": (100_000, 1000, 6000)}  # rows of a table, tools, of a log
SIZED_COMMANDS = (
    "train cuts.csv --input n_rpm --input f_mm_rev --input ap_mm --output force_n -o new.onnx",
    "replay log.csv --period 0.1 --set tool=1 --set state=cutting",
    "tools import tools.csv -c mill.toml",
    "check -c mill.toml",
    "optimize -c mill.toml --machine vmc --tool 1 --set ap_mm=1 --set ae_mm=2 --plot window.png",
    "lobes -c mill.toml --machine vmc --tool long --set ae_mm=2",
)
MILL = """
[tools.long]
type = "flat"
diameter_mm = 12
modes = [{ axis = "x", frequency_hz = 922, damping = 0.03, stiffness_n_m = 2e7 }]
[machines.vmc]
n_rpm = [500, 12000]
f_mm_min = [50, 5000]
material = "steel"
tools = { long = "long" }
"""


def write_inputs(folder: Path, table_rows: int, tools: int, log_rows: int) -> None:
    draw, cuts = random.Random(0).uniform, ["n_rpm,f_mm_rev,ap_mm,force_n"]
    for _ in range(table_rows):
        feed, ap_mm = draw(0.1, 0.3), draw(0.5, 2.5)
        force_n = 1900 * ap_mm * feed**0.75 * draw(0.97, 1.03)
        cuts.append(f"{draw(700, 1300):.0f},{feed:.4f},{ap_mm:.3f},{force_n:.1f}")
    log = [f"1000,170,{1 + row // 300 % 3 / 2},0.1" for row in range(log_rows)]
    library = [
        f"{number},flat end mill {number},{3 + number / 100},4" for number in range(1, tools + 1)
    ]
    (folder / "cuts.csv").write_text("\n".join(cuts))
    (folder / "log.csv").write_text("\n".join(["n_rpm,f_mm_min,ap_mm,wear_mm", *log]))
    (folder / "tools.csv").write_text("\n".join(["number,name,diameter (mm),flutes", *library]))
    (folder / "mill.toml").write_text(MILL)


class Box:
    """One version of edgeopt, with a folder and caches of its own."""

    def __init__(self, code: Path, folder: Path, port: int, shop: Path) -> None:
        folder.mkdir()
        self.folder, self.port, self.config = folder, port, folder / "edgeopt.toml"
        self.env = {
            "PYTHONPATH": str(code),
            "PYTHONSAFEPATH": "1",
            "XDG_CACHE_HOME": str(folder / "cache"),
            # As after `pip install`, each module's bytecode is on disk.
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode"),
        }
        self.model = shop / "demo-lathe1.onnx"
        self.config.write_text(CONFIG.format(port=port, model=self.model))
        (folder / "part.nc").write_text("G21 G90\nS1000 M3\nG0 X0 Y0 Z0\nG1 X10. F100.\nM30\n")

    def command(self, *arguments: str) -> tuple[float, str]:
        return command_cpu_s(arguments, self.folder, self.env)

    def measure_sized(self) -> dict[str, float]:
        times_s = {}
        for size, counts in SIZES.items():
            write_inputs(self.folder, *counts)
            for words in map(shlex.split, SIZED_COMMANDS):
                times_s[f"{words[0]}, {size}, s"] = self.command(*words)[0]
        return times_s

    def measure(self) -> dict[str, float]:
        optimize_s, printed = self.command("optimize", "--json", *CUT.split())
        answer = json.loads(printed)
        assert (answer["status"], answer["engine"]) == ("recommend", "fused"), answer
        with closing(Watcher(self.port, topic="edgeopt/status")) as watcher:
            started_s, service = time.monotonic(), RunningService(self.config, self.env)
            try:
                wait_for(lambda: any(m.payload == b"online" for m in watcher.messages), 120)
                run_s = time.monotonic() - started_s
                assert "Optimising on" in service.log(), service.log()
                resident_mb = memory_mb(service)
            finally:
                service.stop()
        shutil.rmtree(self.folder / "new", ignore_errors=True)
        lines = (shlex.split(each.format(model=self.model)) for each in QUICK_COMMANDS)
        return {f"{words[0]}, s": self.command(*words)[0] for words in lines} | {
            "optimize, s": optimize_s,
            "run to online, s": run_s,
            "service and child, MB": resident_mb,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description="Times the commands.")
    parser.add_argument("--released", type=Path, metavar="DIR", help="a checkout to compare with")
    parser.add_argument("--repeats", type=int, default=3, help="the best of these is taken")
    parser.add_argument(
        "--sized", action="store_true", help="time those that have an input instead"
    )
    options = parser.parse_args()
    versions = {"now": ROOT} | ({"released": options.released} if options.released else {})
    measure = Box.measure_sized if options.sized else Box.measure
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train_models(folder, lambda _: None)
        broker = Mosquitto(folder)
        try:
            boxes = {
                version: Box(code.absolute(), folder / version, broker.port, folder)
                for version, code in versions.items()
            }
            # Versions take turns, so that both meet the same load. The first turn warms the caches.
            _, *turns = (
                {version: measure(box) for version, box in boxes.items()}
                for _ in range(1 + options.repeats)
            )
        finally:
            broker.stop()
    print(f"{'':24}" + "".join(f"{version:>10}" for version in versions))
    for what in turns[0]["now"]:
        best = [min(turn[version][what] for turn in turns) for version in versions]
        share = f"{best[0] / best[1]:10.0%}" if options.released else ""
        print(f"{what:24}" + "".join(f"{value:10.2f}" for value in best) + share)


if __name__ == "__main__":
    main()
