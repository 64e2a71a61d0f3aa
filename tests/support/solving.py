"""Solves problems' targets straight on one device's process."""

import numpy as np

from edgeopt.cutting.batch import Cuts
from edgeopt.cutting.motion import Setting
from edgeopt.cutting.space import bounds_of, space_of
from edgeopt.search.costs import job_rows, objective_costs, probe_ranges
from edgeopt.search.job import ALLOWED, job_dtype
from edgeopt.search.requests import Search
from edgeopt.search.tasks import Worker


@np.errstate(all="ignore")
def load(process, problem, model):
    """Returns the load report, the problem's search space, and its job as one row."""
    recipe = problem.recipe
    ranges = probe_ranges(problem.machine, recipe)
    loaded = process.call(Worker.load, {recipe.name: (model, ranges)})[recipe.name]
    cuts = Cuts.of([problem], model.predict)
    space, no_start = space_of(cuts, bounds_of(cuts).box()), np.full((1, 2), np.nan)
    request = Search(cuts, space, objective_costs(cuts), [no_start], np.zeros(1))
    return loaded, space, job_rows(request, loaded)


def solve(process, problem, model, options=None):
    """Returns the load report, the setting, whether it is allowed, and onnxruntime's forecast."""
    loaded, space, rows = load(process, problem, model)
    key = problem.recipe.name
    answer = process.call(Worker.solve, {key: rows}, options).answers[key][0]
    setting = setting_at(space, answer)
    return loaded, setting, bool(answer[ALLOWED]), forecast_at(problem, model, setting)


def setting_at(space, answer):
    return Setting(*space.settings(*answer[:2, None].astype(float))[0, :2].tolist())


def start_at(rows, model, ticks):
    jobs = rows.view(job_dtype(len(model.facts.inputs), model.facts.width))
    jobs["start_count"], jobs["starts"][..., 0, :] = 1, ticks


def forecast_at(problem, model, setting):
    values = problem.quantities(*setting[:2])
    row = model.predict(np.array([[values[name] for name in model.facts.inputs]]))[0]
    return model.facts.forecast(row)


def trace(worker, key, rows):
    return worker.engine.trace(key, rows)


def set_batch_jobs(worker, count):
    for runner in worker.engine._fused_runners.values():
        runner.batch_jobs = count
