"""A tool's part in a recipe: its net's inputs, and the cuts that it can judge."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from edgeopt.cutting import chatter, laws
from edgeopt.cutting.flutes import Engagement
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.laws import ToolCut, tool_cut
from edgeopt.cutting.load_fit import AXES, LoadFit, axes_of, mechanics_mark, switch_names
from edgeopt.cutting.materials import Materials
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.objective import TOOL_LIFE
from edgeopt.cutting.quantities import CHIP, MATERIAL, Range
from edgeopt.cutting.tools import Tool
from edgeopt.errors import InputError

STRESS = "stress_mpa"
_MOST_WEAR_MM, _GRAZING_SHARE = 2.0, 0.005

Given = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Cutter:
    """With `is_model` false, a shop's own model predicts, and the tool only sets limits."""

    tool: Tool
    materials: Materials
    is_model: bool = True
    only_material: str | None = None  # that a shop's model was trained in
    fits: Sequence[LoadFit] = ()  # that its net has learned from the shop's parts

    def fit_for(self, given: Given) -> LoadFit | None:
        """None too if the tool or the material has been edited since."""
        if not self.fits:
            return None
        material = self.materials.find(given[MATERIAL])
        mark = material.name, mechanics_mark(self.tool, material)
        return next((fit for fit in self.fits if (fit.material, fit.mechanics) == mark), None)

    def learned_pace(self, given: Given, motion: Motion) -> float:
        """How many times more the overrides raise the net's loads than the mechanics'.

        Whoever scales a programmed load by the mechanics' exponents must allow for this, or else
        takes the net's own law for a change of hardness.
        """
        if AXES[0] not in (inputs := self.inputs(given)) or not (fit := self.fit_for(given)):
            return 1.0
        settings = motion.overridden(100, 100), motion[:2]
        logs = np.log([(f_mm_min / n_rpm, n_rpm, 1, 1) for n_rpm, f_mm_min in settings])
        programmed, now = fit.shape(logs + [inputs[name] for name in AXES])
        return math.exp(now - programmed)

    @cached_property
    def required(self) -> tuple[str, ...]:
        if self.tool.is_mill:
            return MATERIAL, "ap_mm", "ae_mm"
        return {"turning": (MATERIAL, "ap_mm"), "tap": ()}.get(self.tool.type, (MATERIAL,))

    @cached_property
    def accepted(self) -> frozenset[str]:
        size = "diameter_mm" if self.tool.is_on_lathe else "ae_offset_mm"
        return frozenset((MATERIAL, "ap_mm", "ae_mm", "wear_mm", size))

    @cached_property
    def limited(self) -> tuple[str, ...]:
        """All that `rules.py` may limit."""
        if not self.is_model:
            return ("f_mm_rev",)
        bends = ("deflection_mm",) if laws.may_chatter_unseen(self.tool) else ()
        tapers = (CHIP,) if self.tool.type == "parting" else ()
        return STRESS, TOOL_LIFE, "vc_m_min", self.feed_name, *bends, *tapers

    def objection(self, given: Given) -> Hold | None:
        """Why this cut cannot be judged."""
        tool, place = self.tool, f"[tools.{self.tool.name}]"
        if tool.type == "tap":
            return Hold("synchronized", f"{place} is a tap: its feed is tied to the spindle.")
        try:
            material = self.materials.find(given[MATERIAL])
        except InputError as error:
            return Hold("out_of_range", f"{MATERIAL} is not known. {error}")
        if self.only_material and material != self.materials.find(self.only_material):
            detail = f"{MATERIAL} is {material.name}, but the model is for {self.only_material}."
            return Hold("out_of_range", detail)
        if tool.substrate == "hss" and material.group == "H":
            detail = f'The substrate of {place} is "hss", and {material.name} is too hard for it.'
            return Hold("out_of_range", detail)
        ap_mm, ae_mm = given.get("ap_mm", 0), given.get("ae_mm", 0)
        if tool.type != "parting" and ap_mm > tool.flute_length_mm * 1.001:
            said = "is assumed to be" if "flute_length_mm" in tool.assumed else "is"
            detail = f"flute_length_mm of {place} {said} {tool.flute_length_mm:g}"
            return Hold("out_of_range", f"ap_mm is {ap_mm:g}, but {detail}.")
        if tool.is_mill and ae_mm > 1.1 * tool.diameter_mm + 2 * ap_mm * (tool.type == "face"):
            detail = f"diameter_mm of {place} is {tool.diameter_mm:g}"
            return Hold("out_of_range", f"ae_mm is {ae_mm:g}, but {detail}.")
        if given.get("wear_mm", 0) > _MOST_WEAR_MM:
            return Hold("out_of_range", f"wear_mm is {given['wear_mm']:g}. Send new_edge.")
        return None

    def cut(self, given: Given) -> ToolCut:
        tool = self.tool
        engagement, diameter_mm = Engagement(0.0, 0.0), tool.diameter_mm
        if tool.is_mill:
            engagement = Engagement(given["ap_mm"], given["ae_mm"], given.get("ae_offset_mm", 0.0))
        elif tool.is_on_lathe:
            engagement = Engagement(tool.width_mm if tool.type == "parting" else given["ap_mm"], 0)
            diameter_mm = max(given.get("diameter_mm", diameter_mm), 0.01)
        return tool_cut(tool, self.materials.find(given[MATERIAL]), engagement, diameter_mm)

    def inputs(self, given: Given) -> Given:
        """With the net's terms, if they can be known. The diameter is that which cuts."""
        if not self.is_model or (shape := dict(given)).pop("wear_mm", 0) > _MOST_WEAR_MM:
            return given
        terms = _terms(self, tuple(shape.items()))
        return {"wear_mm": 0.0, **given, **terms} if terms else given

    def _terms(self, shape: tuple[tuple[str, Any], ...]) -> Given:
        """`shape` has the given values but for the wear, which is never twice the same."""
        if not (given := dict(shape)).keys() >= {*self.required} or self.objection(given):
            return {}
        cut = self.cut(given)
        sizes = {"diameter_mm": cut.loads.diameter_mm, "teeth": self.tool.teeth}
        if self.tool.type == "parting":
            sizes["ap_mm"] = self.tool.width_mm
        elif self.tool.type == "drill":  # so that their product is the hole's area
            sizes |= {"ap_mm": self.tool.diameter_mm, "ae_mm": math.pi / 4 * self.tool.diameter_mm}
        if self.fits:
            switches = [float(fit is self.fit_for(given)) for fit in self.fits]
            names = *AXES, *switch_names(len(switches))
            sizes |= zip(names, (*axes_of(self.tool, cut), *switches), strict=True)
        return cut.terms._asdict() | sizes

    def stable_ap_mm(self, given: Given, n_rpm: float, f_mm_rev: float, speeds: Range) -> float:
        lobes = chatter.lobes_at(self.tool, self.cut(given), f_mm_rev, speeds)
        return chatter.depth_at(lobes, n_rpm)

    def remarks(self, given: Given, f_mm_rev: float = math.inf) -> list[str]:
        tool, remarks = self.tool, []
        if self.is_model and laws.may_chatter_unseen(tool):
            remarks.append(
                f"[tools.{tool.name}] is long, at {laws.overhang(tool):.1f} diameters, and has no "
                "modes, so it may chatter and the advice is cautious. Give modes or a tap_test."
            )
        cut = self.cut(given)
        is_air = tool.is_mill and cut.engagement.ap_mm < _GRAZING_SHARE * tool.diameter_mm
        if f_mm_rev < cut.least_f_mm_rev * 0.999 and not is_air:
            remarks.append("The chip is so thin that the edge may rub.")
        return remarks

    @property
    def feed_name(self) -> str:
        return "fz_mm" if self.tool.is_mill else "f_mm_rev"


_terms = lru_cache(maxsize=4096)(Cutter._terms)
