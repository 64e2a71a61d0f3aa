"""One way to time, and one way to judge an answer, for every contender."""

import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from edgeopt.models.runtime import Floats
from edgeopt.search import yardstick

T = TypeVar("T")

POPULATION, GENERATIONS = 256, 50
_JUDGED_JOBS = 8
_BUDGET_S, _MIN_REPEATS = 1.5, 3


class Timing(NamedTuple):
    """`fitness` is each job's best, computed afresh by NumPy from the point that was found."""

    seconds: float
    fitness: Floats
    kernel_s: float | None = None
    generations: float = GENERATIONS


def fastest(run: Callable[[], T]) -> tuple[float, T]:
    """The best time, after one run to warm up, and that run's result."""
    run()
    best, repeats, deadline = None, 0, time.perf_counter() + _BUDGET_S
    while best is None or repeats < _MIN_REPEATS or time.perf_counter() < deadline:
        started = time.perf_counter()
        result = run()
        seconds, repeats = time.perf_counter() - started, repeats + 1
        if best is None or seconds < best[0]:
            best = seconds, result
    return best


def fitness_at(genes: Floats, cuts: Floats) -> Floats:
    return np.asarray(yardstick.fitness(np.hstack([genes, cuts]).astype(np.float64)))


def gap_percent(fitness: Floats) -> float:
    """The largest shortfall from the optimum among the first few jobs."""
    gaps = [
        (_optimum(job) - found) / abs(_optimum(job))
        for job, found in enumerate(fitness[:_JUDGED_JOBS])
    ]
    return round(100 * max(0.0, *map(float, gaps)), 4)


@cache
def _optimum(job: int) -> float:
    """A 501 by 501 grid, then ever finer grids around its best point."""
    points = yardstick.grid(yardstick.cuts(job + 1)[job], 501).astype(np.float64)
    offsets = (yardstick.grid(np.full(3, 0.5), 101) - 0.5) * 0.02
    for zoom in (1, 0.1, 0.01):
        points = (points[yardstick.fitness(points).argmax()] + offsets * zoom).clip(0, 1)
    return float(yardstick.fitness(points).max())
