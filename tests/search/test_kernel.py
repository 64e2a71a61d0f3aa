"""Every device and layout, against onnxruntime, a dense grid and published optima."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support import problems, solving

from edgeopt.compute.process import DeviceProcess
from edgeopt.cutting.objective import Extreme, PerMillimetre
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.shop import Machine, Recipe
from edgeopt.models.builder import GraphBuilder
from edgeopt.models.loading import Description, describe_model
from edgeopt.search.job import GENERATIONS, model_inputs
from edgeopt.search.options import GaOptions
from edgeopt.search.tasks import Worker

random_problem = cache(problems.random_problem)
GENES = ("n_rpm", "f_mm_min")


def gap(problem, setting, forecast, best):
    is_time = isinstance(problem.recipe.objective, PerMillimetre)
    cost = 1 / setting.f_mm_min if is_time else -forecast.outputs["y0"].mean
    return (cost - best) / abs(best)


def on_box(graph, result, outputs, objective, limits, box=((1000, 2000), (100, 200)), inputs=GENES):
    model = describe_model(graph.finish({"y": result}, len(outputs)), Description(inputs, outputs))
    given = {"diameter_mm": 1000 / np.pi}  # so that the cutting speed is n
    recipe = Recipe("box", "turning", model.facts, given, objective, limits)
    return Problem(Machine("m", *box, {"1": recipe}), recipe, given, None), model


def test_net_agrees_with_onnxruntime(process):
    for seed in range(5):
        problem, model, _ = random_problem(seed)
        loaded, _, rows = solving.load(process, problem, model)
        assert loaded.engine == "fused"
        trace = process.call(solving.trace, problem.recipe.name, rows)
        expected = model.predict(model_inputs(model.facts, rows, trace))
        scale = np.maximum(np.abs(expected), np.abs(expected).mean(axis=0))
        assert (np.abs(trace[0, :, 2:] - expected) / scale).max() < 1e-4


def test_random_problems_match_a_dense_grid_and_break_no_limit(process):
    gaps = []
    for seed in range(100):
        problem, model, best = random_problem(seed)
        _, setting, allowed, forecast = solving.solve(process, problem, model)
        assert allowed
        for name, (low, high) in problem.recipe.limits.items():
            assert low <= forecast.outputs[name].mean <= high
        [(band_low, band_high)] = problem.machine.avoid_rpm
        assert not band_low <= setting.n_rpm <= band_high
        assert 1000 <= setting.n_rpm <= 8000 and 100 <= setting.f_mm_min <= 2000
        gaps.append(gap(problem, setting, forecast, best))
    print(f"within 0.2 %: {sum(g <= 0.002 for g in gaps)} of 100; worst {max(gaps):.4%}")
    assert sum(g <= 0.002 for g in gaps) >= 99


def test_an_answer_does_not_depend_on_its_batch(process):
    jobs = {}
    for seed in range(6):
        problem, model, _ = random_problem(seed)
        jobs[problem.recipe.name] = solving.load(process, problem, model)[2].repeat(
            12 * seed + 1, axis=0
        )
    alone = {k: process.call(Worker.solve, {k: rows[:1]}).answers[k][0] for k, rows in jobs.items()}
    for batch_jobs in (4, 4096):
        process.call(solving.set_batch_jobs, batch_jobs)
        for key, answers in process.call(Worker.solve, jobs).answers.items():
            assert answers.tolist() == [alone[key].tolist()] * len(jobs[key])


def test_a_population_that_does_not_fill_its_last_vector(target):
    device, layout = target
    with DeviceProcess(Worker, device.library) as process:
        process.call(Worker.open, device, GaOptions(population=601), (), layout)
        problem, model, best = random_problem(2)
        _, setting, allowed, forecast = solving.solve(process, problem, model)
    assert allowed and gap(problem, setting, forecast, best) < 0.002


def test_stopping_early_and_a_warm_start_save_generations(process):
    generations = np.zeros(3)
    for seed in range(10):
        problem, model, _ = random_problem(seed)
        rows, key = solving.load(process, problem, model)[2], problem.recipe.name
        full = process.call(Worker.solve, {key: rows}, GaOptions(stop_early=False)).answers[key][0]
        rows = rows.repeat(2, axis=0)
        solving.start_at(rows[1:], model, full[:2])
        early, warm = process.call(Worker.solve, {key: rows}).answers[key]
        assert warm[:2] == pytest.approx(full[:2], rel=5e-3)
        generations += warm[GENERATIONS], early[GENERATIONS], full[GENERATIONS]
    assert generations[0] < generations[1] < generations[2] == 500


def test_a_start_in_an_old_basin_does_not_trap_the_search(process):
    graph = GraphBuilder(2)
    hills = []
    for centre, width, height in (([1200, 120], [300, 30], 1.0), ([1850, 170], [50, 5], 1.02)):
        away = graph.apply("Div", graph.apply("Sub", graph.input, centre), width)
        distance = graph.apply("MatMul", graph.apply("Mul", away, away), [[-1.0], [-1.0]])
        hills.append(graph.apply("Mul", graph.apply("Exp", distance), [height]))
    problem, model = on_box(graph, graph.apply("Add", *hills), ("y",), Extreme("y", -1), {})
    _, space, rows = solving.load(process, problem, model)
    solving.start_at(rows, model, space.ticks(np.array([[1200, 120]])))
    for seed in range(10):
        answer = process.call(Worker.solve, {"box": rows}, GaOptions(seed=seed)).answers["box"][0]
        assert solving.setting_at(space, answer)[:2] == pytest.approx((1850, 170), rel=2e-3)


def monomials(graph, *terms):
    """The sum of c * V^a * f^b, written with Pow and Mul as a person would."""
    speed, feed = graph.columns(graph.input, [0]), graph.columns(graph.input, [1])
    products = [
        graph.apply(
            "Mul", graph.apply("Mul", graph.apply("Pow", speed, a), graph.apply("Pow", feed, b)), c
        )
        for c, a, b in terms
    ]
    return graph.apply("Sum", *products)


PUBLISHED = {
    "Ermer 1971": (
        [(1.25, -1, -1), (1.8e-8, 3, 0.16), (0.2, 0, 0)],
        [((1.36e8, -1.52, 1.004), 100), ((3.58, 0.91, 0.78), 2)],
        ((30, 1000), (0.01, 10)),
        6.255,
    ),
    "Petropoulos 1973": (
        [(452, -1, -1), (1e-5, 2.33, 0.4)],
        [((2.2e4, -1.52, 1), 2), ((0.106, 1, 0.83), 5.5)],
        ((20, 600), (1, 600)),
        12.10,
    ),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_optimum(process, name):
    cost, limits, box, optimum = PUBLISHED[name]
    graph = GraphBuilder(2)
    columns = [monomials(graph, *cost), *(monomials(graph, term) for term, _ in limits)]
    most = {key: (-np.inf, limit) for key, (_, limit) in zip("ab", limits, strict=True)}
    result, inputs = graph.apply("Concat", *columns, axis=1), ("vc_m_min", "f_mm_rev")
    problem, model = on_box(
        graph, result, ("cost", "a", "b"), Extreme("cost", 1), most, box, inputs
    )
    for seed in range(5):
        loaded, _, allowed, forecast = solving.solve(process, problem, model, GaOptions(seed=seed))
        assert loaded.engine == "onnxruntime" and allowed
        assert forecast.outputs["cost"].mean == pytest.approx(optimum, rel=1e-3)
        assert all(forecast.outputs[key].mean <= limit for key, (_, limit) in most.items())


@pytest.mark.parametrize("flat", [False, True], ids=["sloped", "flat outside"])
def test_a_thousandth_of_the_box_is_found(process, flat):
    radius = np.sqrt(0.001 / np.pi)
    graph = GraphBuilder(2)
    away = graph.apply(
        "Div", graph.apply("Sub", graph.input, [1337, 171]), [1000 * radius, 100 * radius]
    )
    distance = graph.apply("MatMul", graph.apply("Mul", away, away), [[1.0], [1.0]])
    result = graph.apply("Min", graph.apply("Floor", distance), 1.0) if flat else distance
    problem, model = on_box(graph, result, ("y",), PerMillimetre(1), {"y": (-np.inf, 1 - flat / 2)})
    for seed in range(10):
        _, setting, allowed, _ = solving.solve(process, problem, model, GaOptions(seed=seed))
        assert allowed and setting.f_mm_min == pytest.approx(171 + 100 * radius, rel=2e-3)


@pytest.mark.parametrize("engine", ["fused", "onnxruntime"])
def test_nan_and_infinity_are_never_chosen(process, engine):
    """NaN above 150 mm/min and infinity below 1300 rpm, in an output that no limit names."""
    graph = GraphBuilder(2)
    nan = graph.apply("Sqrt", graph.apply("Gemm", graph.input, [[0.0], [-1.0]], [150.0]))
    gate = graph.apply("Sigmoid", graph.apply("Gemm", graph.input, [[-1.0], [0.0]], [1300.0]))
    infinite = graph.apply("Exp", graph.apply("MatMul", gate, [[200.0]]))
    result = graph.apply("Add" if engine == "fused" else "Mul", nan, infinite)
    problem, model = on_box(graph, result, ("y",), PerMillimetre(1), {})
    loaded, setting, allowed, forecast = solving.solve(process, problem, model)
    assert loaded.engine == engine
    assert allowed and np.isfinite(forecast.outputs["y"].mean)
    assert setting.f_mm_min == pytest.approx(150, rel=1e-3)


def test_a_net_too_big_for_the_device_is_scored_by_onnxruntime(process):
    problem, _, _ = random_problem(1)
    model = problems.random_model(1, widths=(400, 400, 3))
    problem = replace(
        problem, recipe=replace(problem.recipe, name="big", model=model.facts, limits={})
    )
    loaded, setting, allowed, _ = solving.solve(process, problem, model)
    assert loaded.engine == "onnxruntime" and "too big" in loaded.why
    assert allowed and setting[:2] == (1000, 2000)  # the fastest feed, at the slowest spindle
