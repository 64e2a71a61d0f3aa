"""Works out the tools' lobes in the background, as they take seconds."""

import queue
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from edgeopt.cutting.lobes import safe_lobes
from edgeopt.cutting.problem import Hold
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.shop import Machine, Range, Recipe
from edgeopt.cutting.tools import Tool
from edgeopt.errors import InputError
from edgeopt.service.isolation import contained

_IMMERSIONS = np.geomspace(1, 0.01, 24).tolist()
_SOFTEST_N_MM2 = 300.0  # the softest material needs every table that a harder one does

_Diagram = tuple[Tool, float, Range]


class LobeMaker:
    def __init__(self, on_ready: Callable[[str], None]) -> None:
        """`on_ready` is given each machine that was held, from another thread."""
        self._on_ready, self._ready = on_ready, set[_Diagram]()
        self._asked = set[tuple[str, _Diagram]]()
        self._wanted = queue.SimpleQueue[tuple[str, _Diagram]]()
        threading.Thread(target=self._work, name="lobes", daemon=True).start()

    def prepare(self, machines: Iterable[Machine]) -> None:
        for machine in machines:
            for recipe in machine.tools.values():
                self.hold(machine, recipe, {})

    def hold(self, machine: Machine, recipe: Recipe, given: Mapping[str, Any]) -> Hold | None:
        """A hold, until the lobes of this tool in this material are there."""
        if not (diagram := _diagram(machine, recipe, given)) or diagram in self._ready:
            return None
        if (wish := (machine.name, diagram)) not in self._asked:
            self._asked.add(wish)
            self._wanted.put(wish)
        detail = f"The stability lobes of [tools.{diagram[0].name}] are being worked out."
        return Hold("missing_input", f"{detail} That takes a few seconds.")

    def _work(self) -> None:
        while True:
            machine, (tool, radial_ratio, n_rpm) = self._wanted.get()
            with contained(machine):
                for share in _IMMERSIONS:
                    safe_lobes(tool, _SOFTEST_N_MM2, radial_ratio, share * tool.diameter_mm, n_rpm)
            self._ready.add((tool, radial_ratio, n_rpm))
            self._on_ready(machine)


def _diagram(machine: Machine, recipe: Recipe, given: Mapping[str, Any]) -> _Diagram | None:
    material = given.get(MATERIAL) or recipe.given.get(MATERIAL)
    if (cutter := recipe.cutter) and cutter.tool.modes and isinstance(material, str):
        with suppress(InputError):  # an unknown material has a hold of its own
            return cutter.tool, cutter.materials.find(material).radial_ratio, machine.n_rpm
    return None
