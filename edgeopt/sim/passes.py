"""A machine that repeats a plant's passes, and the judge of time saved and harm done."""

import random
from collections.abc import Mapping
from typing import Any

from edgeopt.sim.failures import shaking
from edgeopt.sim.machine import Machine, Tally
from edgeopt.sim.physics import NOISE, WORN_OUT_MM, Cut, Plant

_RAPID_TICKS = 5
_QUIET_MM_S, _CHATTER_MM_S = 1.0, 25.0


class PassMachine(Machine):
    """`hardness` scales the loads, against the batch that the experiment used."""

    is_real_time = False

    def __init__(
        self, plant: Plant, seed: int, hardness: float = 1.0, senses_wear: bool = True
    ) -> None:
        super().__init__()
        self.plant, self.tally, self.hardness, self.wear_mm = plant, Tally(), hardness, 0.0
        self._senses_wear, self._edge_is_unannounced = senses_wear, True
        self._random = random.Random(seed)
        self._pass_index, self._done_mm, self._rapid_ticks = 0, 0.0, 0
        self._is_broken = False

    @property
    def state(self) -> str:
        return "alarm" if self._is_broken else "rapid" if self._rapid_ticks else "cutting"

    @property
    def cut(self) -> Cut:
        plant, (ap_mm, ae_mm, _) = self.plant, self.plant.passes[self._pass_index]
        speed = self.spindle_percent / 100
        feed = self.feed_percent / 100 * (speed if plant.per_rev else 1)
        n_rpm, f_mm_min = plant.programmed_n_rpm * speed, plant.programmed_f_mm_min * feed
        return Cut(n_rpm, f_mm_min, ap_mm, ae_mm, self.wear_mm)

    @property
    def status(self) -> str:
        return f"n {self.cut.n_rpm:4.0f}  f {self.cut.f_mm_min:4.0f}  wear {self.wear_mm:.2f}"

    @property
    def chatter(self) -> float:
        """From 0 in a stable cut to 1, where the edge leaves the cut."""
        cut = self.cut
        return shaking(cut.ap_mm * self.hardness, self.plant.stable_depth_mm(cut))

    def true_results(self) -> dict[str, float]:
        results, chatter = self.plant.results(self.cut), self.chatter
        factors = {
            "power_kw": self.hardness,
            "force_n": self.hardness,
            "ra_um": 1 + 4 * chatter,
            "tool_life_min": 1 / (1 + 3 * chatter),
        }
        return {name: value * factors[name] for name, value in results.items()}

    def is_ready_for(self, advice: Mapping[str, Any]) -> bool:
        return True

    def run(self, minutes: float) -> bool:
        """Returns whether it has a new edge now."""
        if self._rapid_ticks:
            self._rapid_ticks -= 1
            self._is_broken &= self._rapid_ticks > 0
            self.tally.minutes += minutes
            self.tally.programmed_minutes += minutes
            return False
        self._machine_for(minutes)
        if self._done_mm >= self.plant.passes[self._pass_index].length_mm:
            self._pass_index = (self._pass_index + 1) % len(self.plant.passes)
            self._done_mm, self._rapid_ticks = 0.0, _RAPID_TICKS
        if is_spent := self.wear_mm >= WORN_OUT_MM or self._is_broken:
            self.wear_mm, self._rapid_ticks, self._edge_is_unannounced = 0.0, _RAPID_TICKS, True
        return is_spent

    def telemetry(self) -> dict[str, Any]:
        cut = self.cut
        feed = (
            {"f_mm_rev": cut.f_mm_min / cut.n_rpm}
            if self.plant.per_rev
            else {"f_mm_min": cut.f_mm_min}
        )
        message = super().telemetry() | {"n_rpm": cut.n_rpm, **feed, "ap_mm": cut.ap_mm}
        if self._senses_wear:
            message["wear_mm"] = round(cut.wear_mm, 4)
        if self._edge_is_unannounced:
            message["new_edge"], self._edge_is_unannounced = True, False
        if cut.ae_mm:
            message["ae_mm"] = cut.ae_mm
        if not self._rapid_ticks:
            noise = self._random.lognormvariate(0, NOISE["power_kw"])
            message["power_kw"] = round(self.true_results()["power_kw"] * noise, 3)
            message["vibration_mm_s"] = round(_QUIET_MM_S + _CHATTER_MM_S * self.chatter, 1)
        return message

    def _machine_for(self, minutes: float) -> None:
        plant, cut = self.plant, self.cut
        true = self.true_results()
        self.tally.limit_violations += any(true[name] > most for name, most in plant.limits.items())
        self.wear_mm += WORN_OUT_MM * minutes / true["tool_life_min"]
        self._done_mm += cut.f_mm_min * minutes
        if chatter := self.chatter:
            self.tally.chatter_minutes += minutes
        if plant.strain(cut) * self.hardness * (1 + chatter) >= 1:
            self._is_broken = True
            self.tally.break_tool()

        programmed = cut._replace(n_rpm=plant.programmed_n_rpm, f_mm_min=plant.programmed_f_mm_min)
        programmed_changes = plant.tool_change_min / plant.results(programmed)["tool_life_min"]
        programmed_minutes = minutes * cut.f_mm_min / programmed.f_mm_min
        self.tally.minutes += minutes * (1 + plant.tool_change_min / true["tool_life_min"])
        self.tally.programmed_minutes += programmed_minutes * (1 + programmed_changes)
