"""Times the service's decision cycle for a fleet: states in, guarded messages out."""

import resource
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np

from edgeopt.control.reading import Reading
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.objective import Extreme
from edgeopt.cutting.shop import Machine, Recipe
from edgeopt.search import yardstick
from edgeopt.search.options import GaOptions
from edgeopt.search.planner import Planner
from edgeopt.search.pool import DeviceChoice
from edgeopt.service.cycle import Cycle
from edgeopt.service.fleet import Fleet
from edgeopt.service.ingest.receiver import now
from edgeopt.service.tuning import tune_process

_CYCLES, _WARM_UP = 20, 4


def time_cycles(count: int, selector: str) -> list[dict[str, Any]]:
    return [_time_fleet(count, selector, less_work) for less_work in (False, True)]


def _time_fleet(count: int, selector: str, less_work: bool) -> dict[str, Any]:
    model, ranges = yardstick.model(), yardstick.RANGES
    recipe = Recipe("yardstick", "milling", model.facts, {}, Extreme("fitness", -1), {})
    machines = [
        Machine(f"m{i}", ranges["n_rpm"], ranges["f_mm_min"], {"1": recipe}, stale_after_s=3600)
        for i in range(count)
    ]
    fleet, random = Fleet(machines, {model.facts: model}), np.random.default_rng(0)
    for state, cut in zip(fleet.states.values(), yardstick.cuts(count).tolist(), strict=True):
        n_rpm, f_mm_min = random.uniform(2000, 6000), random.uniform(400, 1200)
        given = dict(zip(("ap_mm", "ae_mm", "wear_mm"), cut, strict=True))
        motion = Motion(n_rpm, f_mm_min, n_rpm, f_mm_min, per_rev=False)
        state.on_telemetry(Reading("cutting", "1", motion, given), time.monotonic(), 0)
    choice = DeviceChoice([selector], GaOptions(stop_early=less_work))
    samples = []
    with Planner(machines, {model.facts: model}, choice) as planner:
        tune_process()
        cycle = Cycle(fleet, interval_s=1, warm_start=less_work)
        for _ in range(_CYCLES):
            started, kernel_before_s = time.perf_counter(), planner.pool.kernel_s
            advised = sum(
                m.message["status"] == "recommend"
                for m in cycle.run(planner.answer, now, everyone=True).outgoing
            )
            total_s, kernel_s = (
                time.perf_counter() - started,
                planner.pool.kernel_s - kernel_before_s,
            )
            samples.append((total_s - kernel_s, kernel_s, _resident_mib()))
    host_s, kernels_s, memory_mib = zip(*samples[_WARM_UP:], strict=True)
    return {
        "search": "stop early, warm start" if less_work else "all 50 generations",
        "machines": count,
        "advised": advised,
        "host_ms": round(statistics.median(host_s) * 1e3, 1),
        "kernel_ms": round(statistics.median(kernels_s) * 1e3, 1),
        "memory_growth_mib": round(memory_mib[-1] - memory_mib[0], 1),
    }


def _resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20
