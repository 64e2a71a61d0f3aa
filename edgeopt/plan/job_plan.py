"""The plan for one tool on a track: each operation's speed, and each piece's top feed.

    an S word's cuts ─ genetic algorithm ─ a faster speed ─┐
    a limit that the programmed speed breaks ─ a slower one ┼─ guard ─ a table for each speed
    reports of chatter ─ a speed beside them ──────────────┘

It is made off the loop, and read by every machine that runs this job in the same conditions.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from edgeopt.cutting.batch import Predictor
from edgeopt.cutting.heard_chatter import Heard, stable_percent
from edgeopt.cutting.measured import FORCE_BOUND
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.quantities import MATERIAL
from edgeopt.cutting.recommendation import HOST, HOST_ENGINE, Advice, Answer
from edgeopt.cutting.shop import Machine, Prediction
from edgeopt.plan.feed_table import FeedTable, Hardness
from edgeopt.plan.inference import Inference, heavier_by
from edgeopt.plan.load_limits import cap_by_load
from edgeopt.plan.speeds import Search, choose_speeds
from edgeopt.plan.track import Block, Kind, Operation, Track

_STEP_PERCENT, _WORTH_MOVING, _UNMENDED_COST = 5, 0.97, 3
_HARDNESS_STEP, _WEAR_STEP_MM = 1.15, 0.06  # by which they move before speeds are chosen again
_SHORTEST_GAP_S = 1.0  # between two operations, if the spindle is to slow down in it


class Conditions(NamedTuple):
    """All that a plan rests on besides its track and its machine. Equal ones share a plan."""

    tool: str
    written: tuple[tuple[str, Any], ...]  # the given values that someone has really given
    given: tuple[tuple[str, Any], ...]
    corrections: tuple[tuple[str, Prediction], ...]  # of the outputs that are no loads
    hardness: float
    heard: tuple[Heard, ...]
    clamp_rpm: float = math.inf  # the controller's own top speed

    @classmethod
    def of(cls, tool: str, base: Problem, written: Mapping[str, Any]) -> "Conditions":
        power = base.corrections.get("power_kw")
        steps = round(math.log(power.mean, _HARDNESS_STEP)) if power else 0
        return cls(
            tool,
            tuple(pair for pair in written.items() if pair[0] not in ("wear_mm", "diameter_mm")),
            tuple(base.given.items()),
            tuple(pair for pair in base.corrections.items() if pair[0] not in FORCE_BOUND),
            _HARDNESS_STEP**steps if base.machine.spindle == "controlled" else 1.0,
            tuple(base.heard),
        )

    @property
    def for_speeds(self) -> object:
        wear_steps = math.ceil(dict(self.given).get("wear_mm", 0) / _WEAR_STEP_MM)
        return self._replace(given=()), wear_steps


@dataclass(frozen=True, eq=False)
class Plan:
    """`spindle_percents` is by operation, and `tables` by such a percentage."""

    track: Track | None
    conditions: Conditions
    inference: Inference
    spindle_percents: Sequence[float]
    tables: Mapping[float, FeedTable]
    device: str = HOST
    engine: str = HOST_ENGINE


def make_plan(
    track: Track | None,
    conditions: Conditions,
    base: Problem,
    predict: Predictor,
    search: Search,
    before: Plan | None = None,
) -> Plan:
    """With no track, it only knows how to judge a load. The speeds of `before` keep their tables,
    as a machine may be running at them."""
    inference, tool = Inference(base, predict, dict(conditions.written)), conditions.tool
    if track is None:
        return Plan(None, conditions, inference, (), {})
    inference.estimate_hardness(track, tool)

    @cache
    def table(percent: float) -> FeedTable:
        made = FeedTable(inference, tool, track.blocks, percent, track.proven)
        return cap_by_load(made, track.blocks)

    if before and before.conditions.for_speeds == conditions.for_speeds:
        speeds, by = before.spindle_percents, (before.device, before.engine)
    else:
        planner = _Speeds(track, conditions, inference, table, search)
        speeds, by = planner.percents(), planner.planned_by
    needed = {100.0, *speeds, *(before.spindle_percents if before else ())}
    return Plan(track, conditions, inference, speeds, {each: table(each) for each in needed}, *by)


class _Speeds:
    def __init__(
        self,
        track: Track,
        conditions: Conditions,
        inference: Inference,
        table: Callable[[float], FeedTable],
        search: Search,
    ) -> None:
        self._track, self._conditions, self._table = track, conditions, table
        self._search, self._predict = search, inference.predict
        loads = dict.fromkeys(FORCE_BOUND, conditions.hardness)
        corrections = heavier_by(dict(conditions.corrections), loads)
        self._base = replace(inference.base, corrections=corrections)
        self.planned_by = HOST, HOST_ENGINE

    def percents(self) -> list[float]:
        """Another tool's operations stay at 100."""
        operations, machine = self._track.operations, self._base.machine
        by_word: dict[int, list[Operation]] = defaultdict(list)
        for operation in operations:
            if operation.block.is_of(self._conditions.tool) and operation.block.n_rpm:
                by_word[operation.word].append(operation)
        faster = self._searched([group[0] for group in by_word.values()])
        best = {word: self._best(group, faster.get(word)) for word, group in by_word.items()}
        percents = [best.get(each.word, 100.0) for each in operations]
        for at in reversed(range(len(operations) - 1)):
            following = operations[at + 1]
            gap_s = self._track.clear_from(following.pieces.start)
            if following.word in by_word and gap_s < _SHORTEST_GAP_S:
                percents[at] = min(percents[at], max(percents[at + 1], 100.0))
        blocks, heard = self._track.blocks, self._conditions.heard
        for at, each in enumerate(operations) if heard else ():
            kinds = {blocks[number].kind for number in each.worst.block.tolist()}
            if each.word in by_word and Kind.SYNCHRONIZED not in kinds:
                percents[at] = clear_of_chatter(machine, heard, each.block.n_rpm, percents[at])
        return percents

    def _searched(self, operations: Sequence[Operation]) -> dict[int, float]:
        """By S word, the speed that a rewrite would give it within the overrides' ranges."""
        base, words = self._base, {}
        machine = base.machine
        top = min(machine.spindle_override_percent[1], machine.feed_override_percent[1]) / 100
        for each in operations if machine.spindle == "controlled" else ():
            if each.cuts and each.cuts.material == base.given.get(MATERIAL):
                work = each.cuts.under(base, self._predict)
                clamp_rpm = max(self._conditions.clamp_rpm, each.block.n_rpm)
                words[each.word] = work, min(each.cuts.top_rpm, top * each.block.n_rpm, clamp_rpm)
        choices = choose_speeds([*words.values()], self._noted)
        return {
            word: on_ticks(machine, 100 * choice.speed / work.programmed_rpm[0], up=False)
            for (word, (work, _)), choice in zip(words.items(), choices, strict=True)
        }

    def _noted(self, problems: Sequence[Problem]) -> Sequence[Answer]:
        answers = self._search(problems)
        if advice := next((each for each in answers if isinstance(each, Advice)), None):
            self.planned_by = advice.device, advice.engine
        return answers

    def _best(self, group: Sequence[Operation], faster: float | None) -> float:
        """The program's, unless the spindle obeys, and another speed mends a cut or saves time."""
        machine, blocks = self._base.machine, self._track.blocks
        kinds = [blocks[number] for each in group for number in each.worst.block.tolist()]
        low, high = machine.spindle_override_percent
        if any(b.kind > Kind.KEEP or b.is_surface_speed or b.load_kw for b in kinds):
            return 100.0
        if machine.spindle != "controlled":
            return min(100.0, high)
        least_s, is_sound, lowest = self._score(group, kinds, best := min(100.0, high))
        if faster and faster > best:
            took_s, stays_sound, _ = self._score(group, kinds, faster)
            if took_s < least_s * _WORTH_MOVING and (stays_sound >= is_sound).all():
                return faster
        if is_sound.all() and lowest >= best:
            return best
        for step in np.arange(best - _STEP_PERCENT, low - 1e-9, -_STEP_PERCENT).tolist():
            took_s, is_sound, _ = self._score(group, kinds, percent := on_ticks(machine, step))
            if took_s < least_s * _WORTH_MOVING:
                best, least_s = percent, took_s
            elif is_sound.all():
                break
        return best

    def _score(
        self, group: Sequence[Operation], blocks: Sequence[Block], percent: float
    ) -> tuple[float, Any, float]:
        """The time, whether each block keeps its limits, and the lowest feed."""
        table, hardness = self._table(percent), Hardness(self._base.corrections)
        feeds = [table.top_feeds(each.worst, hardness) for each in group]
        percents = np.concatenate([each.percent for each in feeds])
        is_sound = np.concatenate([each.is_sound for each in feeds])
        paces = percents * np.where([block.per_rev for block in blocks], percent / 100, 1)
        costs = np.where(is_sound, 1, _UNMENDED_COST) / paces
        return np.concatenate([each.took_s for each in group]) @ costs, is_sound, percents.min()


def clear_of_chatter(
    machine: Machine, heard: Sequence[Heard], programmed_rpm: float, percent: float
) -> float:
    """The nearest override that the reports leave open, or this one if none is in range."""
    if not heard or machine.spindle == "manual":
        return percent
    low, high = machine.spindle_override_percent
    stable = stable_percent(heard, programmed_rpm, percent)
    stable = on_ticks(machine, stable, up=stable > percent)
    return stable if low <= stable <= high else percent


def on_ticks(machine: Machine, percent: float, finest: float = 1.0, *, up: bool = True) -> float:
    """In whole percents, which a person can set, or in the controller's steps if coarser."""
    tick = max(machine.override_step_percent, finest)
    ticks = math.ceil(percent / tick - 1e-6) if up else math.floor(percent / tick + 1e-6)
    return round(ticks * tick, 6)


def feed_on_ticks(machine: Machine, percent: float, finest: float = 0.0) -> float:
    """Rounded down, within the feed override's range, and above 0."""
    low, high = machine.feed_override_percent
    least = on_ticks(machine, max(low, machine.override_step_percent, finest), finest)
    return max(on_ticks(machine, min(percent, high), finest, up=False), least)
