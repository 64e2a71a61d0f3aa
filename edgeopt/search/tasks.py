"""What a parent can ask of a device's child process.

OpenCL and the yardstick are imported where they are used: the parent never needs the one, and a
start with warm caches never needs the other.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from edgeopt.compute.catalog import DeviceInfo
from edgeopt.compute.worker import DeviceWorker
from edgeopt.cutting.quantities import Range
from edgeopt.errors import DeviceError, ModelError
from edgeopt.models.net import PackedNet
from edgeopt.models.runtime import Floats, Model
from edgeopt.search.engine import Loaded, Solved, choose_engine
from edgeopt.search.options import GaOptions

if TYPE_CHECKING:
    from edgeopt.search.runners import Runners

ModelsToLoad = Mapping[str, tuple[Model, Sequence[Range]]]


def yardstick_to_load() -> ModelsToLoad:
    from edgeopt.search import yardstick

    return {yardstick.KEY: (yardstick.model(), list(yardstick.RANGES.values()))}


class SelfTest(NamedTuple):
    layout: str
    job_ms: float
    kernel_job_ms: float


class Worker(DeviceWorker):
    engine: "Runners"

    def open(
        self,
        info: DeviceInfo,
        options: GaOptions,
        binaries: Sequence[Path] = (),
        layout: str | None = None,
    ) -> None:
        from edgeopt.compute.layouts import layout_for
        from edgeopt.search.runners import Runners

        self.open_device(info, binaries)
        self.engine = Runners(self.device, options, layout_for(self.device.cl, layout))

    def add_net(self, key: str, net: PackedNet, probes: Floats) -> Floats | str:
        return self.engine.add_net(key, net, probes)

    def add_model(self, key: str, model: Model, probes: Floats) -> None:
        self.engine.add_model(key, model, probes)

    def load(self, models: ModelsToLoad, unfused_why: str | None = None) -> dict[str, Loaded]:
        """Lowers and checks in the child. A `Member` does so in the parent, to keep it small."""
        return {
            key: choose_engine(
                *entry, partial(self.add_net, key), partial(self.add_model, key), unfused_why
            )
            for key, entry in models.items()
        }

    def solve(self, jobs: Mapping[str, Floats], options: GaOptions | None = None) -> Solved:
        return self.engine.solve(jobs, options)

    def binary(self, text: str) -> bytes:
        return bytes(self.engine.device.build(text).binaries[0])

    def load_yardstick(self) -> None:
        [loaded] = self.load(yardstick_to_load()).values()
        if loaded.engine != "fused":
            raise DeviceError(f"the test net cannot run here: {loaded.why}")

    def self_test(self, jobs: int) -> SelfTest:
        """With the yardstick loaded: times some jobs, and checks one against a grid in NumPy."""
        from edgeopt.search import yardstick

        options = replace(GaOptions(), population=self.engine.options.population, stop_early=False)
        rows = yardstick.job_rows(yardstick.cuts(jobs))
        timings = []
        for _ in range(3):
            started = time.perf_counter()
            solved = self.engine.solve({yardstick.KEY: rows}, options)
            timings.append((time.perf_counter() - started, solved.kernel_s))
        answers = solved.answers[yardstick.KEY]
        if isinstance(answers, ModelError):
            raise answers
        found = yardstick.fitness_of(rows, answers)[0]
        coarse = yardstick.fitness(yardstick.grid(yardstick.cuts(1)[0], 6)).max()
        if not found >= coarse - 1e-3:
            raise DeviceError(f"it found a fitness of {found:.4f} where a grid finds {coarse:.4f}")
        host_s, kernel_s = min(timings)
        return SelfTest(self.engine.layout.name, host_s / jobs * 1e3, kernel_s / jobs * 1e3)
