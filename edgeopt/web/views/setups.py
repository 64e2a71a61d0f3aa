"""Keeps the last few setups loaded, since loading a model takes longer than a whole page."""

import threading
from collections import OrderedDict
from typing import NamedTuple

from sqlalchemy import Connection

from edgeopt.cutting.problem import Problem
from edgeopt.history.answers import Stored
from edgeopt.models.runtime import Model
from edgeopt.service.cases import load_case, problem_of
from edgeopt.service.config.loader import Config

_KEPT = 32  # ten open pages, each with a few tools in its curves


class Posed(NamedTuple):
    problem: Problem
    model: Model
    config: Config


class Setups:
    def __init__(self) -> None:
        self._configs: OrderedDict[str, Config] = OrderedDict()
        self._lock = threading.Lock()

    def posed(self, connection: Connection, answer: Stored) -> Posed | None:
        """None for a hold that came before any search, and for an answer with no setup."""
        if answer.setup is None or "given" not in answer.inputs:
            return None
        with self._lock:
            config = self._configs.pop(answer.setup, None)
            if not (config := config or load_case(connection, answer.message["id"]).config):
                return None
            self._configs[answer.setup] = config
            if len(self._configs) > _KEPT:
                self._configs.popitem(last=False)
        problem = problem_of(config, answer.inputs)
        return Posed(problem, config.models[problem.recipe.model], config)
