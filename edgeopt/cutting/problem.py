"""From what a machine reports to the problem that must be solved, or the reason to hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from edgeopt.cutting.heard_chatter import Heard
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.measured import Measured
from edgeopt.cutting.motion import Motion, Setting
from edgeopt.cutting.overrides import Overrides
from edgeopt.cutting.quantities import CHIP, DERIVED, MATERIAL, quantities
from edgeopt.cutting.shop import Machine, Prediction, Recipe

State = Literal["cutting", "rapid", "idle", "tapping", "threading", "alarm"]
Phase = Literal["cut", "air", "entry", "overload"]
EngagementSource = Literal["program", "taught", "load", "given"]
AlarmKind = Literal["overload", "load_drop", "not_following", "no_load"]


class Overloaded(NamedTuple):
    """The last reading that was too high. `recover_s` is how long the load must stay lower."""

    signal: str
    load: float
    threshold: float
    recover_s: float


class ProtectiveOverride(NamedTuple):
    """A retreat that rests on what the machine reports, and on no model. `key` is its cause."""

    setting: Setting
    key: str
    detail: str
    fall_back: Overrides
    phase: Phase
    overload: Overloaded | None = None


class OverrideBounds(NamedTuple):
    """The overrides that suit every block in the look-ahead window."""

    least_spindle_percent: float
    most_spindle_percent: float
    most_feed_percent: float


class AdviceBasis(NamedTuple):
    """Where the engagement comes from, and the cut in the window that allows the least feed."""

    source: EngagementSource
    ap_mm: float | None = None
    ae_mm: float | None = None
    fall_back: Overrides | None = None
    lasts_s: float = float("inf")  # until the tool could reach a block that this does not suit
    detail: str | None = None
    binding: Sequence[str] = ()  # what sets the most feed of its problem's `ahead`


@dataclass(slots=True)
class Problem:
    machine: Machine
    recipe: Recipe
    given: Mapping[str, Any]
    motion: Motion | None
    last_target: Setting | None = None
    corrections: Mapping[str, Prediction] = field(default_factory=dict)  # factors, by output
    last_advice: Setting | None = None
    phase: Phase = "cut"
    aim: tuple[float, float] | None = None  # an n and f to get close to, in place of the optimum
    measured: Sequence[Measured] = ()
    ceiling: Overrides | None = None  # what an overload has left
    clamp_rpm: float | None = None
    is_half_way: bool = False  # one override of the last advice has yet to land
    is_unchanged: bool = False  # since a recent search, whose points need only be judged again
    ahead: OverrideBounds | None = None
    basis: AdviceBasis | None = None
    heard: Sequence[Heard] = ()

    def quantities(self, n_rpm: float, f_mm_min: float) -> dict[str, float]:
        values = quantities(self.recipe.process, self.recipe.inputs(self.given), n_rpm, f_mm_min)
        if self.motion:
            values[CHIP] = 100 * values["f_mm_rev"] / self.motion.programmed_f_mm_rev
        return values


def with_reported(recipe: Recipe, reported: Mapping[str, float | str]) -> dict[str, Any]:
    """The recipe's given values, under those that messages have set."""
    given, model = dict(recipe.given), recipe.model
    for name, value in reported.items():
        if name in model.categories:
            given[name] = model.given_number(name, value)
        elif not isinstance(value, str) or name in recipe.labels:
            given[name] = value
    return given


def pose(
    machine: Machine,
    state: State,
    tool: str | None,
    reported: Mapping[str, float | str],
    motion: Motion | None,
) -> Problem | Hold:
    """The problem for a fresh reading. `reported` holds the given values sent for this tool."""
    if state in ("tapping", "threading"):
        return Hold("synchronized", f"The machine is {state}: feed is tied to the spindle.")
    if state != "cutting":
        return Hold("not_cutting", f"The machine's state is {state}.")
    if tool is None:
        return Hold("unknown_tool", "No tool is known. Name it in telemetry or context.")
    if tool not in machine.tools:
        return Hold("unknown_tool", f'Tool "{tool}" is not in [machines.{machine.name}] tools.')
    recipe = machine.tools[tool]
    given = with_reported(recipe, reported)
    if missing := [name for name in recipe.required if name not in given]:
        is_machines = recipe.takes_material and MATERIAL in missing
        return Hold(
            "missing_input",
            f"No value for {', '.join(missing)}. Send it in telemetry or context, or set it in "
            f"{f'[machines.{machine.name}]' if is_machines else recipe.place}.",
        )
    if hold := recipe.objection(given):
        return hold
    for name, (low, high) in recipe.model.ranges.items():
        if name not in DERIVED and not low <= given[name] <= high:
            model = f"the model of [recipes.{recipe.name}]"
            if labels := recipe.model.categories.get(name):
                return Hold(
                    "out_of_range", f"{name} is none that {model} knows: {', '.join(labels)}."
                )
            detail = f"{name} is {given[name]:g}, but {model} covers only {low:g} to {high:g}."
            return Hold("out_of_range", detail)
    return Problem(machine, recipe, given, motion)
