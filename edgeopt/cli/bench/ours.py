"""Times the engine in a device's process: job rows on the host in, answers on the host out."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edgeopt.cli.bench.timing import Timing, fastest
from edgeopt.models.runtime import Floats
from edgeopt.search import yardstick
from edgeopt.search.engine import Solved
from edgeopt.search.job import GENERATIONS
from edgeopt.search.tasks import Worker

_DRIFT = 0.01  # how far the cut has moved since a warm start's last optimum


def time_jobs(worker: Worker, jobs: Mapping[str, Floats], stop_early: bool) -> tuple[float, Solved]:
    options = replace(worker.engine.options, stop_early=stop_early)
    return fastest(lambda: worker.solve(jobs, options))


def time_engine(worker: Worker, jobs: int, stop_early: bool, warm: bool) -> Timing:
    options, cuts = replace(worker.engine.options, stop_early=stop_early), yardstick.cuts(jobs)
    starts = None
    if warm:
        starts = _answers(worker.solve({yardstick.KEY: yardstick.job_rows(cuts + _DRIFT)}, options))
    rows = yardstick.job_rows(cuts, starts)
    seconds, solved = time_jobs(worker, {yardstick.KEY: rows}, stop_early)
    answers = _answers(solved)
    generations = float(answers[:, GENERATIONS].mean())
    return Timing(seconds, yardstick.fitness_of(rows, answers), solved.kernel_s, generations)


def _answers(solved: Solved) -> Floats:
    return np.asarray(solved.answers[yardstick.KEY])
