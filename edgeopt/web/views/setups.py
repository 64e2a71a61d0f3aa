"""Keeps the last few setups loaded, since loading a model takes longer than a whole page."""

import threading
from collections import OrderedDict
from typing import NamedTuple

from sqlalchemy import Connection

from edgeopt.cutting.problem import Problem
from edgeopt.cutting.shop import Recipe
from edgeopt.errors import InputError, ModelError
from edgeopt.history.answers import Stored
from edgeopt.models.runtime import Model
from edgeopt.service.cases import load_case, problem_of
from edgeopt.service.config.loader import Config
from edgeopt.web.views.reasons import why
from edgeopt.web.views.units import Units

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
        if "given" not in answer.inputs or not (config := self._config(connection, answer)):
            return None
        problem = problem_of(config, answer.inputs)
        return Posed(problem, config.models[problem.recipe.model], config)

    def recipe(self, connection: Connection, answer: Stored) -> Recipe | None:
        """Of a hold and of a protective override too."""
        if not (config := self._config(connection, answer)):
            return None
        [machine] = config.machines.values()
        [recipe] = machine.tools.values()
        return recipe

    def why(self, connection: Connection, answer: Stored, units: Units) -> str:
        """A stored model that no longer loads takes only the figures with it."""
        try:
            posed = None if answer.message["reason"] else self.posed(connection, answer)
        except (InputError, ModelError):
            posed = None
        return why(answer.message, posed.problem if posed else None, units)

    def _config(self, connection: Connection, answer: Stored) -> Config | None:
        if answer.setup is None:
            return None
        with self._lock:
            config = self._configs.pop(answer.setup, None)
            if config := config or load_case(connection, answer.message["id"]).config:
                self._configs[answer.setup] = config
            if len(self._configs) > _KEPT:
                self._configs.popitem(last=False)
        return config
