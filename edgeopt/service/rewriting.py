"""A program's whole way from its text to its plan, for the command and for the workbench."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from typing import NamedTuple

import numpy as np

from edgeopt.cutting.hold import Hold
from edgeopt.errors import InputError
from edgeopt.gcode.moves import Notice
from edgeopt.gcode.reading import Program
from edgeopt.plan.engagements import Engagements
from edgeopt.plan.optimise import Outcome, optimise
from edgeopt.plan.set_ups import engagements_of
from edgeopt.plan.setup import Freedom, Setup
from edgeopt.plan.speeds import genetic_search
from edgeopt.service.jobs import Job
from edgeopt.service.missing import Missing, missing_facts
from edgeopt.service.preparing import prepared
from edgeopt.service.presets import Shop
from edgeopt.service.questions import Planned, Question, priced
from edgeopt.stock import StockDevice

Read = Callable[[Job, Shop], Program]
Tell = Callable[[str, float], None]  # what is being done, and the share of all that is done

# Up to this many segments, a second plan takes less time than the rest of the command. Facts that
# only refine a result are worth less of it.
_MOST_SEGMENTS, _MOST_TO_REFINE = 45_000, 15_000
_SEGMENTS_A_TOOL, _SEGMENTS_A_SPEED = 1000, 400  # that take as long to plan
_FROM_NOTHING = 2.5
_REFINE = {"spindle", "substrate", "stock_tolerance_mm"}
_FOR_SPEED = {"spindle", "substrate"}
_READ_AGAIN = {"units", "harmless"}
_SAME_CUTS = {"machine", "spindle", "substrate", "material"}


class Rewritten(NamedTuple):
    outcome: Outcome
    setup: Setup
    notices: list[Notice]
    questions: list[Question]
    timing_s: dict[str, float]


def rewritten(
    read: Read,
    job: Job,
    shop: Shop,
    freedom: Freedom,
    device: StockDevice,
    tell: Tell,
    *,
    learned: bool = False,
) -> Rewritten:
    """The `device` is given back before the search begins, which may then use its child."""
    timing_s: dict[str, float] = {}
    with timed(timing_s, "read"):
        tell("Reading the program", 0.05)
        ready = prepared(read(job, shop), job, shop)
        program, setup, notices = ready.program, ready.setup, ready.notices
        if learned:
            from edgeopt.service.programs.learned import with_learned

            setup, told = with_learned(setup, program, shop.config)
            notices += told
    with device:
        with timed(timing_s, "simulate"):
            tell(cutting := f"Cutting the stock with {len(program.moves):,} moves", 0.2)
            found = engagements_of(
                program, setup, device, lambda done, total: tell(cutting, 0.2 + 0.5 * done / total)
            )
        missing = missing_facts(ready, found, job, shop)
        if freedom.keep_speed or shop.machine.spindle == "manual":
            missing = [each for each in missing if each.fact not in _FOR_SPEED]
        missing = _within_budget(missing, found)
        answered = _answered(missing, read, job, shop, found, device)
    with (
        timed(timing_s, "search"),
        genetic_search(setup, shop.config.device_choice, device.label) as search,
    ):
        tell("Choosing speeds and feeds", 0.7)
        outcome = optimise(found, setup, freedom, search)
    likely = answered and Planned(optimise(*answered, freedom, _no_search), answered[1])
    questions = priced(missing, Planned(outcome, setup), likely)
    notices = sorted([*program.notices, *notices, *outcome.notices, *_unproven(outcome, setup)])
    return Rewritten(outcome, setup, notices, questions, timing_s)


def time_if_learned_s(
    result: Rewritten, shop: Shop, freedom: Freedom, device: StockDevice, tell: Tell
) -> float | None:
    """The time with the loads that the machine has measured. None if its history has none."""
    from edgeopt.service.programs.learned import with_learned

    found = result.outcome.found
    try:
        setup, _ = with_learned(result.setup, found.program, shop.config)
    except InputError:
        return None
    if not setup.learned:
        return None
    tell("Trying the loads that were measured", 0.8)
    with genetic_search(setup, shop.config.device_choice, device.label) as search:
        return float(optimise(found, setup, freedom, search).after.time_s.sum())


def _unproven(outcome: Outcome, setup: Setup) -> Iterator[Notice]:
    was_rpm, new_rpm = (np.nan_to_num(state.n_rpm) for state in (outcome.before, outcome.after))
    if "n_rpm" in setup.guessed and new_rpm.max() > was_rpm.max():
        detail = (
            f"the spindle must reach {new_rpm.max():.0f} rpm, which only the preset "
            f"{setup.machine.name} says. If it cannot, give --top-rpm"
        )
        yield Notice(int(outcome.found.column("line")[new_rpm.argmax()]), "preset_speed", detail)


def _within_budget(missing: list[Missing], found: Engagements) -> list[Missing]:
    """In a long program, only the answers that need no second simulation are planned."""
    facts = {each.fact for each in missing if each.can_plan and each.needs} - _REFINE
    size = len(found.kind) + _SEGMENTS_A_TOOL * len(found.program.tools)
    size += _SEGMENTS_A_SPEED * len(np.unique(found.program.words["speed_line"]))
    if not found.lefts:  # with no tool known, the first plan has cost next to nothing
        size = round(size * _FROM_NOTHING)
    if size <= (_MOST_SEGMENTS if facts else _MOST_TO_REFINE):
        return missing
    planned = _SAME_CUTS if facts and facts <= _SAME_CUTS else set()
    return [each._replace(can_plan=each.fact in planned) for each in missing]


def _answered(
    missing: Sequence[Missing],
    read: Read,
    job: Job,
    shop: Shop,
    found: Engagements,
    device: StockDevice,
) -> tuple[Engagements, Setup] | None:
    """The cuts under the likely answers, if they are worth planning and the program bears them."""
    missing = [each for each in missing if each.can_plan and each.needs]
    facts = {each.fact for each in missing}
    if not facts - {"spindle"} or found.crash:
        return None
    job = reduce(Job.under, (Job(**each.keys) for each in missing), job)
    with suppress(InputError):
        shop = shop.under(job)
        program = read(job, shop) if facts & _READ_AGAIN else found.program
        ready = prepared(program, job, shop)
        if facts - _SAME_CUTS:
            found = engagements_of(ready.program, ready.setup, device)
        return None if found.crash else (found, ready.setup)
    return None


def _no_search(problems: Sequence[object]) -> list[Hold]:
    """Each S word then tries only its highest speed, and no device is needed."""
    return [Hold("infeasible", "")] * len(problems)


@contextmanager
def timed(timing_s: dict[str, float], name: str) -> Iterator[None]:
    started_s = time.perf_counter()
    yield
    timing_s[name] = round(time.perf_counter() - started_s, 4)
