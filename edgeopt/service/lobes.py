"""Has the tools' lobes worked out off the loop, as they take seconds."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from edgeopt.cutting.hold import Hold
from edgeopt.cutting.lobes import safe_lobes
from edgeopt.cutting.quantities import MATERIAL, Range
from edgeopt.cutting.shop import Machine, Recipe
from edgeopt.cutting.tools import Tool
from edgeopt.errors import InputError
from edgeopt.service.background import Background

_IMMERSIONS = np.geomspace(1, 0.01, 24).tolist()
_SOFTEST_N_MM2 = 300.0  # the softest material needs every table that a harder one does


class Diagrams:
    """Only a token: it says that `safe_lobes` has cached one tool's lobes in one material."""


def awaiting_lobes(
    lobes: Background[Diagrams], machine: Machine, recipe: Recipe, given: Mapping[str, Any]
) -> Hold | None:
    """A hold, until the lobes of this tool in this material are there."""
    material = given.get(MATERIAL) or recipe.given.get(MATERIAL)
    if (cutter := recipe.cutter) and cutter.tool.modes and isinstance(material, str):
        with suppress(InputError):  # an unknown material has a hold of its own
            key = cutter.tool, cutter.materials.find(material).radial_ratio, machine.n_rpm
            if not lobes.fetch(key, partial(_work_out, *key), machine.name):
                detail = f"The stability lobes of [tools.{cutter.tool.name}] are being worked out."
                return Hold("missing_input", f"{detail} That takes a few seconds.")
    return None


def _work_out(tool: Tool, radial_ratio: float, n_rpm: Range) -> Diagrams:
    for share in _IMMERSIONS:
        safe_lobes(tool, _SOFTEST_N_MM2, radial_ratio, share * tool.diameter_mm, n_rpm)
    return Diagrams()
