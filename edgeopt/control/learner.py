"""Compares what each tool has been through with its model, and keeps what that teaches."""

import hashlib
import json
import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from edgeopt.control.cut_log import LastCut, Segment
from edgeopt.control.estimate import Estimate
from edgeopt.control.hardness import (
    corrections_of,
    law_key,
    material_key,
    net_hardness,
    softer_by,
    take_up_net,
)
from edgeopt.control.hindcasts import (
    WEAR_STEP_MM,
    WEARING_LOADS,
    Hindcast,
    comparable,
    hindcasts_of,
)
from edgeopt.control.journal import Comparison, Journal, WearReport
from edgeopt.control.machine_state import MachineState
from edgeopt.control.tool_memory import ToolMemory
from edgeopt.control.wear import WearFilter
from edgeopt.cutting.load_fit import FILL
from edgeopt.cutting.measured import FORCE_BOUND
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.objective import TOOL_LIFE
from edgeopt.cutting.predictions import MadeCut
from edgeopt.cutting.problem import Problem, with_reported
from edgeopt.cutting.recommendation import timestamp
from edgeopt.cutting.shop import ModelFacts, Prediction, Recipe
from edgeopt.models.runtime import Model
from edgeopt.models.tool_nets import tool_model

log = logging.getLogger(__name__)


Key = tuple[str, str]


class Observation(NamedTuple):
    """One measured result beside the model's own prediction. Text inputs are labels."""

    machine: str
    tool: str
    recipe: str
    name: str
    measured: float
    predicted: float
    inputs: Mapping[str, float | str]
    entry: str | None = None


class Learned(NamedTuple):
    """`changed` has the tools whose memory did, and `failures` is by machine."""

    changed: set[Key]
    observations: list[Observation]
    failures: dict[str, Exception]
    withdrawn: list[tuple[Key, str, list[Comparison]]]


class Learner:
    def __init__(self, models: Mapping[ModelFacts, Model]) -> None:
        self.models = models
        self.memories: dict[Key, ToolMemory] = {}
        self.unsaved: set[Key] = set()
        self._materials: dict[Key, Estimate] = {}  # by machine and material

    def restore(self, state: MachineState, tool: str, stored: Mapping[str, Any]) -> None:
        biases = {name: Estimate(**fields) for name, fields in stored["biases"].items()}
        memory = ToolMemory(stored["model"], stored["wiring"], None, stored["life_min"], biases)
        if stored["wear"] and "wear_mm" in (given := state.given.by_tool[tool]):
            memory.wear = WearFilter.restored(stored["wear"], float(given["wear_mm"]))
        for key, fields in stored["materials"].items():
            shared = self._material(state.machine.name, memory, key)
            if fields["comparisons"] > shared.comparisons:  # each tool stores what it last knew
                vars(shared).update(vars(Estimate(**fields)))
        if journal := stored["journal"]:
            memory.journal = Journal.restored(journal)
        if cut := stored["last_cut"]:
            memory.last_cut = state.cut_log.last_cuts[tool] = Motion(*cut[0]), cut[1]
        self.memories[state.machine.name, tool] = memory

    def memory(self, state: MachineState, tool: str) -> ToolMemory:
        return self._memory(state.machine.name, tool, state.machine.tools[tool])

    def expected(self, state: MachineState, tool: str) -> dict[str, float]:
        """The results that a measurement of the tool's last cut can be compared with."""
        if not (cut := state.cut_log.last_cuts.get(tool)):
            return {}
        [hindcast] = hindcasts_of(self.models, [_as_made(state, tool, cut)])
        if not (hindcast and hindcast.is_covered):
            return {}
        biases = self.memory(state, tool).biases
        return {
            name: hindcast.now[mean] * biases.get(name, Estimate()).factors.mean
            for name, (mean, _, _) in state.machine.tools[tool].model.columns.items()
            if 0 < hindcast.now[mean] < math.inf
        }

    def learn(
        self, lived: Sequence[tuple[MachineState, list[Segment]]], epoch_s: float = 0.0
    ) -> Learned:
        """Estimated wear becomes each tool's given wear."""
        queues = [(state, useful) for state, all_ in lived if (useful := _instructive(state, all_))]
        learned, self.unsaved = Learned(self.unsaved, [], {}, []), set()
        # A segment starts from the wear that the one before left: a round takes one a machine.
        while queues:
            turns, cuts = [], []
            for state, segments in queues:
                segment = segments.pop(0)
                try:
                    cuts.append(self._made_cut(state, segment))
                    turns.append((state, segment))
                except Exception as error:
                    learned.failures[state.machine.name] = error
            try:
                hindcasts = hindcasts_of(self.models, cuts)
            except Exception:  # each is then tried alone, to find whose fault it is
                hindcasts = []
            for place, (state, segment) in enumerate(turns):
                try:
                    hindcast = (
                        hindcasts[place]
                        if hindcasts
                        else hindcasts_of(self.models, [cuts[place]])[0]
                    )
                    self._take(state, segment, hindcast, learned.observations, epoch_s)
                    learned.changed.add((state.machine.name, segment.tool))
                except Exception as error:
                    learned.failures[state.machine.name] = error
            queues = [queue for queue in queues if queue[1]]
        for state, segments in lived:
            try:
                self._keep_last_cuts(state, segments, learned)
                if state.cut_log.inspections:
                    self._inspect(state, learned, epoch_s)
                while state.cut_log.withdrawals:
                    self._withdraw(state, *state.cut_log.withdrawals.pop(0), learned, epoch_s)
            except Exception as error:
                learned.failures[state.machine.name] = error
        return learned

    def adjust(self, problem: Problem, tool: str, *, is_cut_known: bool = False) -> None:
        """Gives the problem this tool's bias, and the most wear that it is likely to have."""
        recipe, machine = problem.recipe, problem.machine.name
        memory = self._memory(machine, tool, recipe) if (machine, tool) in self.memories else None
        if memory and recipe.corrects_bias:
            problem.corrections = {name: bias.factors for name, bias in memory.biases.items()}
        if recipe.mechanics and recipe.corrects_bias:
            bias = self._materials.get((machine, material_key(recipe.mechanics, problem.given)))
            if bias and (bias.comparisons or bias.upper):
                take_up_net(bias, machine, recipe, problem.given)
                hardness = net_hardness(recipe.mechanics, problem.given)
                shared = corrections_of(bias, hardness, is_cut_known=is_cut_known)
                problem.corrections = {**problem.corrections, **shared}
        if memory and memory.wear:
            covered_mm = recipe.model.ranges.get("wear_mm", (0, math.inf))[1]
            problem.given = {**problem.given, "wear_mm": min(memory.wear.upper_mm, covered_mm)}

    def material(self, problem: Problem, tool: str) -> tuple[Estimate, float | None]:
        """The estimate that this tool is to update with its loads, and the hardness of its net."""
        recipe, machine, given = problem.recipe, problem.machine.name, problem.given
        if not recipe.mechanics:  # another model's errors are its own
            return self._materials.setdefault((machine, law_key(recipe)), Estimate()), None
        memory = self._memory(machine, tool, recipe)
        estimate = self._material(machine, memory, material_key(recipe.mechanics, given))
        take_up_net(estimate, machine, recipe, given)
        estimate.weighed_by = law_key(recipe)
        return estimate, net_hardness(recipe.mechanics, given)

    def report(self, state: MachineState, tool: str | None, epoch_s: float) -> dict[str, Any]:
        """The fields of a recommendation that tell of wear and drift."""
        memory = self.memories.get((state.machine.name, tool or ""))
        if tool is None or memory is None or tool not in state.machine.tools:
            return {}
        biases = memory.biases
        if memory.materials:
            biases = biases | {"force_n": next(reversed(memory.materials.values()))}
        drift = {n: round(100 * math.expm1(b.mean), 1) for n, b in biases.items() if b.has_drifted}
        fields: dict[str, Any] = {"drift_percent": drift}
        if memory.wear:
            fields["wear_mm"] = round(memory.wear.wear_mm, 4)
        if memory.wear and memory.life_min:
            left = max(0.0, 1 - memory.wear.wear_mm / state.machine.tools[tool].wear_limit_mm)
            minutes = min(left * memory.life_min / memory.wear.pace, 1e6)
            fields["remaining_life_min"] = round(minutes, 2)
            fields["change_tool_at"] = timestamp(epoch_s + 60 * minutes)
        return fields

    def _memory(self, machine: str, tool: str, recipe: Recipe) -> ToolMemory:
        model = self.models[recipe.model]
        if recipe.mechanics and recipe.fits:  # its other outputs are the mechanics' still
            model = tool_model(recipe.mechanics.tool.type)
        facts, wiring = model.facts, _wiring_of(model)
        memory = self.memories.setdefault((machine, tool), ToolMemory(facts.digest, wiring))
        if (memory.model, memory.wiring) != (facts.digest, wiring):
            is_same = (memory.model, memory.wiring) == (facts.digest, None)
            if not (is_same and memory.biases.keys() <= facts.columns.keys()):
                memory.biases = {}  # another model has other errors
                memory.journal.comparisons = [c for c in memory.journal.comparisons if c.material]
            memory.model, memory.wiring = facts.digest, wiring
        return memory

    def _material(self, machine: str, memory: ToolMemory, key: str) -> Estimate:
        memory.materials.pop(key, None)
        memory.materials[key] = self._materials.setdefault((machine, key), Estimate())
        return memory.materials[key]

    def _made_cut(self, state: MachineState, segment: Segment) -> MadeCut:
        recipe, motion = state.machine.tools[segment.tool], segment.motion
        memory = self._memory(state.machine.name, segment.tool, recipe)
        given = with_reported(recipe, segment.given)
        if memory.wear is None and "wear_mm" in given and TOOL_LIFE in recipe.model.columns:
            before_mm = segment.wear_before_mm
            memory.wear = WearFilter(given["wear_mm"] if before_mm is None else before_mm)
        if memory.wear and segment.wear_mm is None:
            given["wear_mm"] = memory.wear.wear_mm
        return MadeCut(recipe, given, *(motion[:2] if motion else (math.nan, math.nan)))

    def _take(
        self,
        state: MachineState,
        segment: Segment,
        hindcast: Hindcast | None,
        observations: list[Observation],
        epoch_s: float,
    ) -> None:
        recipe = state.machine.tools[segment.tool]
        memory = self.memories[state.machine.name, segment.tool]
        measured = comparable(state.machine, segment, hindcast) if hindcast else {}
        if memory.wear and hindcast:
            _wear_on(memory, memory.wear, recipe, segment, measured, hindcast)
        if segment.wear_mm is not None and (segment.entry or memory.journal.reports):
            memory.journal.report(_report_of(segment, memory.wear))
        if memory.wear:
            if segment.wear_mm is not None:
                memory.wear.see_wear(segment.wear_mm, new_edge=segment.new_edge)
            state.given.estimate_wear(segment.tool, memory.wear.wear_mm, epoch_s)
        if measured and hindcast:
            observations += self._compare(state, segment, measured, hindcast, epoch_s)

    def _compare(
        self,
        state: MachineState,
        segment: Segment,
        measured: Mapping[str, tuple[float, Prediction]],
        hindcast: Hindcast,
        epoch_s: float,
    ) -> Iterator[Observation]:
        machine, recipe = state.machine.name, state.machine.tools[segment.tool]
        memory, model = self.memories[machine, segment.tool], recipe.model
        inputs: dict[str, Any] = dict(zip(model.inputs, hindcast.inputs, strict=True))
        for name, labels in model.categories.items():
            inputs[name] = labels[int(inputs[name])]
        given = with_reported(recipe, segment.given)
        if recipe.is_tool and state.lookahead.source == "program":  # for `train --from-history`
            inputs = {n: given[n] for n in sorted({*recipe.accepted, FILL} & given.keys())} | inputs
        for name, (value, own) in measured.items():
            material, predicted = None, own
            if recipe.mechanics and name in FORCE_BOUND:
                material = material_key(recipe.mechanics, given)
                predicted = softer_by(net_hardness(recipe.mechanics, given), own)
            bias = self._bias(machine, memory, name, material)
            had_drifted = bias.has_drifted
            if entry := segment.entry:
                seen = Comparison(entry, name, material, value, predicted, epoch_s)
                memory.journal.compare(seen, bias)
            else:
                bias.compare(value, predicted, is_stated=not (material and FILL in given))
            place = machine, segment.tool, recipe.name, name
            if bias.has_drifted and not had_drifted:
                log.warning("%s tool %r has drifted from the model of %s in %s", *place)
            yield Observation(*place, value, own.mean, inputs, entry)

    def _bias(self, machine: str, memory: ToolMemory, name: str, material: str | None) -> Estimate:
        if material:
            return self._material(machine, memory, material)
        return memory.biases.get(name) or memory.biases.setdefault(name, Estimate())

    def _keep_last_cuts(
        self, state: MachineState, segments: Iterable[Segment], learned: Learned
    ) -> None:
        """A part may be measured after a restart."""
        for tool in {segment.tool for segment in segments if segment.motion}:
            memory, cut = self.memory(state, tool), state.cut_log.last_cuts.get(tool)
            if memory.last_cut is not cut:
                memory.last_cut = cut
                learned.changed.add((state.machine.name, tool))

    def _inspect(self, state: MachineState, learned: Learned, epoch_s: float) -> None:
        """However many there are, the model runs once."""
        waiting, state.cut_log.inspections = state.cut_log.inspections, []
        waiting = [each for each in waiting if each.tool in state.machine.tools]
        distinct = {id(each.cut): each for each in waiting}
        cuts = [_as_made(state, each.tool, each.cut) for each in distinct.values()]
        hindcasts = dict(zip(distinct, hindcasts_of(self.models, cuts), strict=True))
        for tool in {each.tool for each in waiting}:
            self.memory(state, tool)
            learned.changed.add((state.machine.name, tool))
        for tool, entry, cut, results in waiting:
            if hindcast := hindcasts[id(cut)]:
                readings = {name: [value] for name, value in results.items()}
                segment = Segment(tool, *cut, measured=readings, entry=entry)
                measured = comparable(state.machine, segment, hindcast)
                learned.observations.extend(
                    self._compare(state, segment, measured, hindcast, epoch_s)
                )

    def _withdraw(
        self, state: MachineState, tool: str, entry: str, learned: Learned, epoch_s: float
    ) -> None:
        machine = state.machine.name
        journal = (memory := self.memories[machine, tool]).journal
        comparisons = journal.undo_comparisons(entry, partial(self._bias, machine, memory))
        if journal.has_wear(entry):
            wear = journal.undo_wear(entry)
            memory.wear = memory.wear and wear
            state.given.end([(tool, "wear_mm")])
            if wear:
                state.given.estimate_wear(tool, wear.wear_mm, epoch_s)
        journal.entries = [each for each in journal.entries if each != entry]
        learned.withdrawn.append(((machine, tool), entry, comparisons))
        # Each tool stores its own copy of a material's bias.
        learned.changed.update(key for key in self.memories if key[0] == machine)


@lru_cache(maxsize=256)
def _wiring_of(model: Model) -> str:
    facts = model.facts
    scaling = np.asarray(model.input_offset).tolist(), np.asarray(model.input_scale).tolist()
    ranges = sorted((name, float(low), float(high)) for name, (low, high) in facts.ranges.items())
    wiring = facts.inputs, facts.outputs, ranges, scaling
    return hashlib.sha256(json.dumps(wiring).encode()).hexdigest()[:16]


def _instructive(state: MachineState, segments: list[Segment]) -> list[Segment]:
    """With nothing measured and no tool life to use up, a segment teaches nothing."""
    tools = state.machine.tools
    return [
        segment
        for segment in segments
        if segment.measured
        or segment.wear_mm is not None
        or TOOL_LIFE in tools[segment.tool].model.columns
    ]


def _as_made(state: MachineState, tool: str, cut: LastCut) -> MadeCut:
    recipe, (motion, given) = state.machine.tools[tool], cut
    return MadeCut(recipe, with_reported(recipe, given), *motion[:2])


def _report_of(segment: Segment, wear: WearFilter | None) -> WearReport:
    """Call it before the filter has seen the segment's wear."""
    assert segment.wear_mm is not None
    before = None
    if segment.wear_before_mm is not None or not segment.entry:
        before = (wear or WearFilter(segment.wear_before_mm or 0.0)).stored()
    return WearReport(segment.entry, segment.wear_mm, segment.new_edge, before)


def _wear_on(
    memory: ToolMemory,
    wear: WearFilter,
    recipe: Recipe,
    segment: Segment,
    measured: Mapping[str, tuple[float, Prediction]],
    hindcast: Hindcast,
) -> None:
    columns = recipe.model.columns
    life_min = hindcast.now[columns[TOOL_LIFE][0]] if TOOL_LIFE in columns else math.nan
    if not 1e-3 < life_min < math.inf:
        return
    memory.life_min = life_min
    nominal_mm = recipe.wear_limit_mm * segment.minutes / life_min
    load = next(filter(measured.__contains__, WEARING_LOADS), None)
    if (
        load
        and segment.wear_mm is None
        and 0 < (worn := hindcast.worn[columns[load][0]]) < math.inf
    ):
        value, predicted = measured[load]
        per_mm = math.log(worn / predicted.mean) / WEAR_STEP_MM
        miss = math.log(value / predicted.mean)
        wear.see_load(miss, per_mm, nominal_mm, len(segment.measured[load]))
    wear.cut(nominal_mm)
    memory.journal.cut(nominal_mm)
