"""Runs every contender, one after the other, and gathers the rows."""

import importlib.util
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from edgeopt.cli.bench import peers
from edgeopt.cli.bench.ours import time_engine
from edgeopt.cli.bench.round_trip import time_round_trips
from edgeopt.cli.bench.timing import POPULATION, Timing, gap_percent
from edgeopt.compute.catalog import DeviceInfo
from edgeopt.compute.process import DeviceProcess, find_devices
from edgeopt.errors import DeviceError
from edgeopt.search.doctor import describe_system
from edgeopt.search.options import GaOptions
from edgeopt.search.tasks import Worker
from edgeopt.search.yardstick import FLOPS_PER_EVALUATION
from edgeopt.service.tuning import tune_process

Row = dict[str, Any]

# The package that each peer needs, and the most jobs worth waiting for.
_PEERS = {
    "jax": (peers.time_jax, "jax", 65536),
    "pymoo": (peers.time_pymoo, "pymoo", 1),
    "grid": (peers.time_grid, "onnxruntime", 1),
}
_MAX_ROUND_TRIP_JOBS = 64


def run_bench(
    job_counts: Sequence[int], selector: str, say: Callable[[str], None]
) -> dict[str, Any]:
    # Else JAX takes most of the GPU's memory for itself.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    tune_process()
    rows: list[Row] = []
    for device in find_devices():
        if device.matches(selector):
            say(f"Timing {device.label}")
            try:
                rows += _time_device(device, job_counts)
            except DeviceError as error:
                say(f"It failed: {error}")
    if not rows:
        raise DeviceError(f'No device that matches "{selector}" works. See `edgeopt devices`.')
    for name, (time_peer, package, most_jobs) in _PEERS.items():
        if importlib.util.find_spec(package) is None:
            say(f"Leaving out {name}: it is not installed")
            continue
        say(f"Timing {name}")
        rows += [_row(name, jobs, *time_peer(jobs)) for jobs in job_counts if jobs <= most_jobs]
    rows.sort(key=lambda row: row["jobs"])
    for row in rows:
        ours = min(r["ms"] for r in rows if (r["name"], r["jobs"]) == ("edgeopt", row["jobs"]))
        row["times_edgeopt"] = round(row["ms"] / ours, 2)
    less_work = [row for row in rows if row["name"].startswith("edgeopt-")]
    results = [row for row in rows if row not in less_work]
    return {"system": describe_system(), "results": results, "less_work": less_work}


def _time_device(device: DeviceInfo, job_counts: Sequence[int]) -> Iterator[Row]:
    with DeviceProcess(Worker, device.library) as process:
        process.call(Worker.open, device, GaOptions())
        process.call(Worker.load_yardstick)
        for jobs in job_counts:
            for name, stop_early, warm in (
                ("edgeopt", False, False),
                ("edgeopt-stop-early", True, False),
                ("edgeopt-warm-start", True, True),
            ):
                yield _row(
                    name, jobs, device.label, process.call(time_engine, jobs, stop_early, warm)
                )
            if jobs <= _MAX_ROUND_TRIP_JOBS:
                yield _row("round-trip", jobs, device.label, process.call(time_round_trips, jobs))


def _row(name: str, jobs: int, device: str, timing: Timing) -> Row:
    flops = jobs * POPULATION * timing.generations * FLOPS_PER_EVALUATION
    return {
        "name": name,
        "device": device,
        "jobs": jobs,
        "ms": round(timing.seconds * 1e3, 4),
        "gap_percent": gap_percent(timing.fitness),
        "kernel_ms": timing.kernel_s and round(timing.kernel_s * 1e3, 4),
        "generations": None if name == "grid" else round(timing.generations, 1),
        "tflops": timing.kernel_s and round(flops / timing.seconds / 1e12, 3),
    }
