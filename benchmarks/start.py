"""Times the start with warm caches, beside the released code: python benchmarks/start.py --help."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from rig import ROOT, memory_mb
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
        started_s = time.monotonic()
        printed = subprocess.check_output(
            [sys.executable, "-m", "edgeopt", *arguments],
            cwd=self.folder,
            env=os.environ | self.env,
        )
        return time.monotonic() - started_s, printed.decode()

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
    parser = argparse.ArgumentParser(description="Times the commands that should be quick.")
    parser.add_argument("--released", type=Path, metavar="DIR", help="a checkout to compare with")
    parser.add_argument("--repeats", type=int, default=3, help="the best of these is taken")
    options = parser.parse_args()
    versions = {"now": ROOT} | ({"released": options.released} if options.released else {})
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
                {version: box.measure() for version, box in boxes.items()}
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
