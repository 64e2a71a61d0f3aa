"""The published form of the method: a trip to the device and back for each operator."""

import numpy as np
import pyopencl as cl

from edgeopt.cli.bench.timing import GENERATIONS, POPULATION, Timing, fastest, fitness_at
from edgeopt.models.runtime import Floats
from edgeopt.resources import kernel_text
from edgeopt.search import yardstick
from edgeopt.search.tasks import Worker


def time_round_trips(worker: Worker, jobs: int) -> Timing:
    device, session = worker.engine.device, yardstick.model().session
    program = device.build(kernel_text({"POPULATION": POPULATION}, ["round_trip"]))
    operators = [cl.Kernel(program, name) for name in ("selection", "crossover", "mutation")]
    cuts, size, queue = yardstick.cuts(jobs), jobs * POPULATION, device.queues[0]
    fixed = np.repeat(cuts, POPULATION, axis=0)
    before, after = (
        cl.Buffer(device.context, cl.mem_flags.READ_WRITE, 16 * size) for _ in range(2)
    )

    def search() -> Floats:
        population = np.random.default_rng(1).random((size, 4), dtype=np.float32)
        for generation in range(GENERATIONS):
            for step, operator in enumerate(operators if generation else ()):
                cl.enqueue_copy(queue, before, population)
                operator(queue, (size,), None, before, after, np.uint32(3 * generation + step))
                cl.enqueue_copy(queue, population, after)
            points = np.hstack([population[:, :2], fixed])
            population[:, 2:3] = session.run(None, {"x": points})[0]
        by_job = population.reshape(jobs, POPULATION, 4)
        return np.asarray(by_job[np.arange(jobs), by_job[..., 2].argmax(axis=1), :2])

    seconds, genes = fastest(search)
    return Timing(seconds, fitness_at(genes, cuts))
