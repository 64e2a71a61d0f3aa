"""Opens a device in the background, and again when it fails. Meanwhile, machines get holds."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from edgeopt.cutting.hold import Hold
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.recommendation import Answer
from edgeopt.errors import DeviceError
from edgeopt.search.planner import Planner

log = logging.getLogger(__name__)

_FIRST_RETRY_S, _LAST_RETRY_S = 0.5, 30.0
_REPEAT_ERROR_AFTER_S = 600.0


class DeviceWatchdog:
    def __init__(self, planner: Planner, on_opened: Callable[[], None]) -> None:
        self.planner, self._on_opened = planner, on_opened
        self.has_tried = bool(planner.pool.members)
        self._is_opening = False
        self._turn = threading.Lock()  # searches and plans share the device
        self._retry_at_s, self._retry_s = 0.0, _FIRST_RETRY_S
        self._quiet_until_s: dict[str, float] = {}

    @property
    def is_working(self) -> bool:
        return not self._is_opening and bool(self.planner.pool.members)

    @property
    def solver(self) -> Callable[[Sequence[Problem]], Sequence[Answer]]:
        """It keeps to today's planner, which knows the models of today's problems."""
        return partial(self._answer, self.planner)

    def _answer(self, planner: Planner, problems: Sequence[Problem]) -> Sequence[Answer]:
        if self._is_opening:
            return [Hold("device_error", planner.pool.last_failure)] * len(problems)
        with self._turn:
            answers = planner.answer(problems)
        for problem, answer in zip(problems, answers, strict=True):
            if isinstance(answer, Hold) and answer.reason == "model_error":
                self._log_model_error(problem.recipe.name, answer.detail)
        return answers

    def revive(self) -> None:
        if not (self._is_opening or self.is_working) and time.monotonic() >= self._retry_at_s:
            self._is_opening = True
            threading.Thread(target=self._open, name="device", daemon=True).start()

    def replace(self, planner: Planner) -> None:
        old, self.planner = self.planner, planner
        self._quiet_until_s.clear()
        if not self._is_opening:
            threading.Thread(target=self.close, args=[old], name="device").start()

    def close(self, planner: Planner | None = None) -> None:
        """It waits for a search that is under way."""
        with self._turn:
            (planner or self.planner).pool.close()

    def _log_model_error(self, recipe: str, detail: str) -> None:
        """It recurs in every cycle and for every machine, so it is said once in a while."""
        if time.monotonic() >= self._quiet_until_s.get(recipe, 0.0):
            self._quiet_until_s[recipe] = time.monotonic() + _REPEAT_ERROR_AFTER_S
            log.error("The model of [recipes.%s] failed, so its machine holds: %s", recipe, detail)

    def _open(self) -> None:
        planner = self.planner
        try:
            planner.open()
            self._retry_s = _FIRST_RETRY_S
        except DeviceError as error:
            log.error("No working device, so machines are on hold: %s", error)
            self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)
        finally:
            if planner is not self.planner:
                planner.pool.close()
            self._retry_at_s = time.monotonic() + self._retry_s
            self._is_opening, self.has_tried = False, True
            self._on_opened()
