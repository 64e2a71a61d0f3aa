"""Runs the plans of several batches together, so that one launch serves a whole round."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from edgeopt.cutting.batch import Cuts, Predictor, grouped
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.recommendation import Answer
from edgeopt.cutting.shop import Machine, ModelFacts, Recipe
from edgeopt.errors import DeviceError, ModelError
from edgeopt.models.runtime import Model
from edgeopt.search.costs import job_rows, probe_ranges
from edgeopt.search.engine import Loaded
from edgeopt.search.plan import Answers, plan
from edgeopt.search.pool import DeviceChoice, DevicePool
from edgeopt.search.requests import Plan, Search


class _Batch:
    """It puts its answers into their `places` when its plan ends."""

    def __init__(
        self, steps: Plan[Answers], model: ModelFacts, places: list[int], answers: list[Any]
    ) -> None:
        self._plan, self.model, self._places, self._answers = steps, model, places, answers
        self.request: Search | None = None

    def resume(self, result: Any) -> None:
        try:
            self.request = self._plan.send(result)
        except StopIteration as finished:
            self.request = None
            for row, answer in finished.value.items():
                self._answers[self._places[row]] = answer
        except ModelError as error:
            self.end(Hold("model_error", str(error)))

    def end(self, hold: Hold) -> None:
        self.request = None
        for place in self._places:
            self._answers[place] = hold


class Planner:
    def __init__(
        self, machines: Iterable[Machine], models: Mapping[ModelFacts, Model], choice: DeviceChoice
    ) -> None:
        self._models = models
        self._keys: dict[ModelFacts, str] = {}
        machines, to_load = list(machines), {}
        for machine in machines:
            for recipe in machine.tools.values():
                if recipe.model not in self._keys:
                    self._keys[recipe.model] = recipe.name
                    to_load[recipe.name] = models[recipe.model], probe_ranges(machine, recipe)
        self.pool = DevicePool(choice, to_load, len(machines))

    def __enter__(self) -> Self:
        self.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()

    def open(self) -> None:
        self.pool.open()

    def loaded(self, recipe: Recipe) -> Loaded:
        return self.pool.loaded[self._keys[recipe.model]]

    def predictor(self, recipe: Recipe) -> Predictor:
        return self._models[recipe.model].predict

    @np.errstate(all="ignore")  # NaN and infinity are answers, which the guard refuses
    def answer(self, problems: Sequence[Problem]) -> list[Answer]:
        answers: list[Any] = [None] * len(problems)
        batches, device = [], self.pool.members[0].info.label if self.pool.members else ""
        for places in grouped(problems):
            facts = problems[places[0]].recipe.model
            cuts = Cuts.of([problems[place] for place in places], self._models[facts].predict)
            loaded = self.pool.loaded.get(self._keys[facts])
            steps = plan(cuts, device, loaded.engine if loaded else "")
            batches.append(_Batch(steps, facts, places, answers))
            batches[-1].resume(None)
        while batches := [batch for batch in batches if batch.request]:
            self._search(batches)
        return answers

    def _search(self, batches: Sequence[_Batch]) -> None:
        sharing = defaultdict(list)
        for batch in batches:
            if batch.request:
                sharing[self._keys[batch.model]].append((batch, batch.request))
        try:
            self.pool.require_open()
            results = self.pool.solve(
                {
                    key: np.concatenate([job_rows(r, self.pool.loaded[key]) for _, r in group])
                    for key, group in sharing.items()
                }
            )
        except DeviceError as error:
            for batch in batches:
                batch.end(Hold("device_error", str(error)))
            return
        for key, group in sharing.items():
            found, start = results[key], 0
            for batch, request in group:
                if isinstance(found, ModelError):
                    batch.end(Hold("model_error", str(found)))
                    continue
                rows = slice(start, start := start + len(request.cuts))
                batch.resume((found.answers[rows], found.devices[rows]))
