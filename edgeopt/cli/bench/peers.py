"""The yardstick job as people would otherwise run it: JAX, pymoo, or a dense grid."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edgeopt.cli.bench.timing import GENERATIONS, POPULATION, Timing, fastest, fitness_at
from edgeopt.models.runtime import Floats
from edgeopt.search import yardstick


def lean_search(key: Any, score: Callable[[Any], Any]) -> Any:
    """A lean GA for JAX to compile whole: the two genes, in 0..1, with the highest score."""
    import jax
    import jax.numpy as jnp

    def generation(state: Any, draws_key: Any) -> Any:
        genes, scores, champion, record = state
        draws = jax.random.uniform(draws_key, (11, POPULATION))
        entrants = (draws[:6] * POPULATION).astype(int).reshape(2, 3, POPULATION)
        places = scores[entrants].argmax(axis=1, keepdims=True)
        mother, father = genes[jnp.take_along_axis(entrants, places, axis=1)[:, 0]]
        children = mother + (1.5 * draws[6, :, None] - 0.25) * (father - mother)
        children += jnp.where(draws[7:9] < 0.1, 0.3 * (draws[9:] - 0.5), 0).T
        genes = children.clip(0, 1)
        scores = score(genes)
        champion = jnp.where(scores.max() > record, genes[scores.argmax()], champion)
        return (genes, scores, champion, jnp.maximum(record, scores.max())), None

    keys = jax.random.split(key, GENERATIONS)
    genes = jax.random.uniform(keys[0], (POPULATION, 2))
    scores = score(genes)
    first = genes, scores, genes[scores.argmax()], scores.max()
    return jax.lax.scan(generation, first, keys[1:])[0][2]


def time_jax(jobs: int) -> tuple[str, Timing]:
    """Under jit, scan and vmap, on JAX's default device."""
    import jax
    import jax.numpy as jnp

    def search(key: Any, cut: Any) -> Any:
        def score(genes: Any) -> Any:
            return yardstick.fitness(jnp.hstack([genes, jnp.tile(cut, (POPULATION, 1))]), jnp)

        return lean_search(key, score)

    compiled, cuts = jax.jit(jax.vmap(search)), yardstick.cuts(jobs)
    keys = jax.random.split(jax.random.key(1), jobs)
    with jax.default_matmul_precision("highest"):
        seconds, genes = fastest(lambda: np.asarray(compiled(keys, cuts)))
    return jax.devices()[0].device_kind, Timing(seconds, fitness_at(genes, cuts))


def time_pymoo(jobs: int) -> tuple[str, Timing]:
    """pymoo's GA with its defaults, scoring a whole generation in one NumPy call."""
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.config import Config
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    Config.warnings["not_compiled"] = False

    def search(cut: Floats) -> Any:
        def evaluate(genes: Floats, out: dict[str, Floats], *_: Any, **__: Any) -> None:
            points = np.hstack([genes, np.tile(cut, (len(genes), 1))], dtype=np.float32)
            out["F"] = -yardstick.fitness(points)

        problem = Problem(n_var=2, xl=0.0, xu=1.0)
        problem._evaluate = evaluate
        return minimize(problem, GA(pop_size=POPULATION), ("n_gen", GENERATIONS), seed=1).X

    cuts = yardstick.cuts(jobs)
    seconds, genes = fastest(lambda: np.array([search(cut) for cut in cuts]))
    return "cpu", Timing(seconds, fitness_at(genes, cuts))


def time_grid(jobs: int) -> tuple[str, Timing]:
    """Every point of a 501 by 501 grid, in onnxruntime."""
    session, cuts = yardstick.model().session, yardstick.cuts(jobs)
    grids = [yardstick.grid(cut, 501) for cut in cuts]

    def search(points: Floats) -> Floats:
        scores = [session.run(None, {"x": part})[0] for part in np.array_split(points, 64)]
        return np.asarray(points[np.concatenate(scores).argmax(), :2])

    seconds, genes = fastest(lambda: np.array([search(points) for points in grids]))
    return "cpu", Timing(seconds, fitness_at(genes, cuts))
