"""A tool's part in a recipe: its net's inputs, and the limits that nobody had to write."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from edgeopt.cutting import chatter, laws
from edgeopt.cutting.flutes import Engagement
from edgeopt.cutting.laws import ToolCut, tool_cut
from edgeopt.cutting.load_fit import AXES, LoadFit, axes_of, mechanics_mark, switch_names
from edgeopt.cutting.materials import Materials
from edgeopt.cutting.mechanics import peak_share, strength_mpa
from edgeopt.cutting.objective import TOOL_LIFE
from edgeopt.cutting.problem import Hold, Motion, Problem, Rules
from edgeopt.cutting.quantities import CHIP, MATERIAL
from edgeopt.cutting.shop import Range
from edgeopt.cutting.tools import Tool
from edgeopt.errors import InputError

STRESS = "stress_mpa"
THINNEST_SHARE = 0.5  # of the usual feed, for a tool with modes
_OPEN = -math.inf, math.inf
_FEEDS = ("chip_mm", "fz_mm", "f_mm_rev")
_FORCES = ("force_n", "torque_nm", "peak_force_n", "deflection_mm", STRESS)
_LONG_TOOL_DEFLECTION = 0.02, 0.05  # of the diameter: the second only where less would rub
_TAPER_WIDTHS, _LEAST_TAPER = 5, 0.25  # a parting feed falls from this many blade widths
_A_HAIR = 1.001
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
        """All that `rules` may limit."""
        if not self.is_model:
            return ("f_mm_rev",)
        bends = ("deflection_mm",) if laws.may_chatter_unseen(self.tool) else ()
        tapers = (CHIP,) if self.tool.type == "parting" else ()
        return STRESS, TOOL_LIFE, "vc_m_min", self._feed_name, *bends, *tapers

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

    def rules(self, problem: Problem) -> Rules:
        """What the user wrote stands in place of ours, but the strength can only be lowered."""
        tool, cut, written = self.tool, self.cut(problem.given), problem.recipe.limits
        most = {name: written.get(name, _OPEN)[1] for name in _FORCES}
        most[STRESS] = min(most[STRESS], strength_mpa(tool))
        wear_mm = problem.given.get("wear_mm", 0.0)
        least, highest = self._feeds(problem, cut)
        if "deflection_mm" in self.limited and most["deflection_mm"] == math.inf:
            size_mm = tool.shank_mm or tool.diameter_mm
            aim_mm, last_mm = (share * size_mm for share in _LONG_TOOL_DEFLECTION)
            cutting_mm = cut.upper("deflection_mm", 1.5 * least, wear_mm)
            most["deflection_mm"] = min(max(aim_mm, cutting_mm), last_mm)
        if problem.motion and self._is_proven(problem):
            self._believe(problem, cut, most)
        bearable = {name: cut.feed_for(name, most[name], wear_mm) for name in _FORCES}
        if cut.loads.runout_mm_rev:  # the tooth that stands out still cuts where the others rub
            least = min(least, max(min(bearable.values()) / 2, least / cut.loads.sharing_teeth))
        unstable: Sequence[Range] = ()
        if tool.modes:  # a thinner chip chatters sooner, so the lobes hold only above some feed
            usual = problem.motion.programmed_f_mm_rev if problem.motion else math.inf
            usual *= min(problem.ahead.most_feed_percent / 50, 1) if problem.ahead else 1
            least = max(
                least, THINNEST_SHARE * min(highest, cut.f_mm_rev, usual, *bearable.values())
            )
            unstable = chatter.unstable_speeds(tool, cut, least, problem.machine.n_rpm)
        if self.is_model:
            limits = self._limits(problem, cut, (least, highest), unstable, most)
        else:
            low, high = written.get("f_mm_rev", _OPEN)
            low = max(low, least) if tool.modes else low
            limits = {**written, "f_mm_rev": (low, min(high, bearable[STRESS]))}
        if tool.modes and problem.motion:
            now = problem.motion.n_rpm, max(problem.motion.f_mm_min / problem.motion.n_rpm, least)
            unstable = chatter.within_reach(unstable, tool, cut, *now, problem.machine.n_rpm)
        return Rules(limits, unstable)

    def stress_doubt(self, problem: Problem) -> float:
        """By how much the programmed stress's upper bound may pass what the stated facts give."""
        assert problem.motion
        cut, f_mm_rev = self.cut(problem.given), problem.motion.programmed_f_mm_rev
        guessed = cut.loads.runout_mm_rev * ("runout_mm" in self.tool.assumed)
        mc, teeth = cut.material.mc, cut.loads.sharing_teeth
        shares = [peak_share(f_mm_rev, runout, mc, teeth) for runout in (guessed, 0)]
        return float(laws.FORCE_DOUBT * shares[0] / shares[1])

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
    def _feed_name(self) -> str:
        return "fz_mm" if self.tool.is_mill else "f_mm_rev"

    def _feeds(self, problem: Problem, cut: ToolCut) -> Range:
        """Per revolution. Rubbing never refuses a cut that is light, slow or programmed so."""
        machine, motion, written = problem.machine, problem.motion, problem.recipe.limits
        per_unit = dict(zip(_FEEDS, (1 / cut.loads.chip_mm, self.tool.teeth, 1), strict=True))
        highest = min(written.get(name, _OPEN)[1] * per_unit[name] for name in _FEEDS)
        if highest == math.inf:
            highest = cut.f_mm_rev * (1.0 if motion else self._taper(cut))
            if motion and self._is_proven(problem):
                highest = max(highest, motion.programmed_f_mm_rev * _A_HAIR)
        reachable = [highest / 2, machine.f_mm_min[1] / max(machine.n_rpm[0], 1) / 2]
        if motion:
            left = min(problem.ceiling.feed_percent / 200, 1) if problem.ceiling else 1
            left = min(left, problem.ahead.most_feed_percent / 105) if problem.ahead else left
            reachable.append(motion.programmed_f_mm_rev * 0.999 * left * self._taper(cut) ** 2)
        return min(cut.least_f_mm_rev, *reachable), highest

    def _is_proven(self, problem: Problem) -> bool:
        """A program that we follow is believed over the handbook, but not over a maker."""
        return bool(problem.ahead and problem.ahead.least_spindle_percent and not self.tool.maker)

    def _believe(self, problem: Problem, cut: ToolCut, most: dict[str, float]) -> None:
        """A load limit that rests on a guess slows no program that we follow."""
        assert problem.motion
        f_mm_rev, wear_mm = problem.motion.programmed_f_mm_rev, problem.given.get("wear_mm", 0.0)
        for name in {STRESS, "deflection_mm"}.difference(problem.recipe.limits):
            borne = cut.upper(name, f_mm_rev, wear_mm) * _A_HAIR
            if name == STRESS and self.tool.has_known_strength:
                borne = min(borne, most[name] * self.stress_doubt(problem))
            most[name] = max(most[name], borne)

    def _taper(self, cut: ToolCut) -> float:
        """Near the centre the speed is gone, and the part breaks off under a full feed."""
        if self.tool.type != "parting":
            return 1.0
        share = cut.loads.diameter_mm / (_TAPER_WIDTHS * self.tool.width_mm)
        return min(max(share, _LEAST_TAPER), 1.0)

    def _limits(
        self,
        problem: Problem,
        cut: ToolCut,
        feeds: Range,
        unstable: Sequence[Range],
        most: Mapping[str, float],
    ) -> dict[str, Range]:
        machine, motion, written = problem.machine, problem.motion, problem.recipe.limits
        life_min, most_rpm = cut.life_min / laws.LIFE_DOUBT, cut.most_rpm
        if lobe_rpm := chatter.lobe_above(unstable, cut, machine.n_rpm[1]):
            life_min *= (cut.n_rpm / lobe_rpm) ** cut.terms.life_exponent
            most_rpm = max(most_rpm, lobe_rpm)
        if motion and self._is_proven(problem):
            n_rpm, f_mm_rev = (
                motion.programmed_n_rpm * _A_HAIR,
                motion.programmed_f_mm_rev * _A_HAIR,
            )
            most_rpm = max(most_rpm, n_rpm)
            life_min = min(life_min, cut.life_at(n_rpm, f_mm_rev) / laws.LIFE_DOUBT)
        if motion and laws.may_chatter_unseen(self.tool):
            most_rpm = min(most_rpm, motion.programmed_n_rpm)
        teeth = self.tool.teeth if self.tool.is_mill else 1
        ours = {
            TOOL_LIFE: (life_min * 0.999, math.inf),
            "vc_m_min": (-math.inf, math.pi * cut.loads.diameter_mm * most_rpm / 1000),
            self._feed_name: (feeds[0] / teeth, feeds[1] / teeth),
            **{name: (-math.inf, most[name]) for name in _FORCES if name in self.limited},
        }
        if CHIP in self.limited:
            lowest = machine.feed_override_percent[0] + machine.override_step_percent
            ours[CHIP] = -math.inf, min(max(100 * self._taper(cut), lowest), 100)
        limits = dict(written)
        for name, (low, high) in ours.items():
            said_low, said_high = written.get(name, _OPEN)
            low = low if said_low == -math.inf else said_low
            limits[name] = low, high if said_high == math.inf or name in most else said_high
        return limits


_terms = lru_cache(maxsize=4096)(Cutter._terms)
