"""One pass of the decision loop: states to problems, problems to answers, answers to messages."""

import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, compress, takewhile
from typing import Any, NamedTuple

import numpy as np

from edgeopt.control.ahead.adviser import Posed, look_ahead
from edgeopt.control.ahead.plans import Planning
from edgeopt.control.clocks import Moment
from edgeopt.control.given_plans import GivenPlans
from edgeopt.control.loads import correct_by_loads
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.batch import Cuts, grouped
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.problem import AdviceBasis, Problem, ProtectiveOverride
from edgeopt.cutting.recommendation import Advice, Answer, Planned, timestamp
from edgeopt.cutting.shop import Machine
from edgeopt.history.store.rows import Change
from edgeopt.plan.job_plan import Plan
from edgeopt.search.transition import still_safe
from edgeopt.service import records
from edgeopt.service.announcer import Announcer, Case, Outgoing, drain_alarms
from edgeopt.service.background import AtOnce, Background
from edgeopt.service.books import Books
from edgeopt.service.cases import inputs_of
from edgeopt.service.fleet import Fleet
from edgeopt.service.isolation import contained, failed, isolated
from edgeopt.service.lobes import Diagrams, awaiting_lobes

_DEEPENING = ("ap_mm", "ae_mm", "wear_mm")
_KEPT_ANSWERS = 9

Solver = Callable[[Sequence[Problem]], Sequence[Answer]]


class Outcome(NamedTuple):
    outgoing: list[Outgoing]
    alarms: list[dict[str, Any]]
    changes: list[Change]

    def joined(self, other: "Outcome") -> "Outcome":
        return Outcome(self[0] + other[0], self[1] + other[1], self[2] + other[2])


class Asked(NamedTuple):
    """A problem on its way through the search."""

    case: Case
    problem: Problem
    at: Moment
    machine: Machine  # as it was configured then


class Cycle:
    def __init__(
        self,
        fleet: Fleet,
        interval_s: float,
        warm_start: bool,
        setups: Mapping[tuple[str, str], str] | None = None,
        lobes: Background[Diagrams] | None = None,
        plans: AtOnce[Plan] | None = None,
        solve: Solver = lambda _: (),
    ) -> None:
        """`setups` are given where there is a history.

        Without `lobes` and `plans`, an answer waits while they are made. `run` replaces `solve`.
        """
        self._lobes, self._plans = lobes, plans or AtOnce[Plan]()
        self._given_plans = GivenPlans()
        self.fleet, self.interval_s, self.solve = fleet, interval_s, solve
        self.books = Books(fleet, interval_s, has_history=setups is not None)
        self.announcer = Announcer(fleet, interval_s, warm_start, setups or {})
        self._searched: dict[str, tuple[object, int]] = {}
        self._leads: dict[str, dict[str, float]] = {}

    def run(
        self,
        solve: Solver,
        clock: Callable[[], Moment],
        *,
        everyone: bool = False,
        due: Iterable[str] = (),
    ) -> Outcome:
        """Answers all machines, or those that are `due` and those whose cut has just changed.

        It waits for the search, which the service's loop does not.
        """
        fleet, self.solve = self.fleet, solve
        due = set(fleet.states if everyone else due)
        names = due if everyone else (fleet.urgent | due) - fleet.endangered
        if everyone:
            self.books.make_all_due()
        outcome, asked = self.begin(clock(), sorted(names), due)
        return outcome.joined(self.finish(searched(solve, asked), clock()))

    def begin(
        self,
        now: Moment,
        names: Sequence[str],
        due: Container[str],
        has_time: Callable[[], bool] = lambda: True,
    ) -> tuple[Outcome, list[Asked]]:
        """The answers that need no search, and the problems that do.

        Machines for which it no longer `has_time` stay urgent.
        """
        fleet, ts = self.fleet, timestamp(now.epoch_s)
        fleet.urgent.difference_update(names)
        states = [fleet.states[name] for name in names if name in fleet.states]
        changes = self.books.keep(states, due, now)
        alarms = [alarm for state in states for alarm in drain_alarms(state, ts)]
        outcome, asked = Outcome([], alarms, [*changes, *map(records.of_alarm, alarms)]), []
        in_time = chain(states[:1], takewhile(lambda _: has_time(), states[1:]))
        found = self._pose(in_time, now.steady_s, for_search=True)
        fleet.urgent.update(state.machine.name for state in states[len(found) :])
        for state, posed in zip(states, found, strict=False):
            posed = self._given_plans.look_up(posed) if isinstance(posed, Problem) else posed
            case = self.case(state, posed, now)
            if isinstance(posed, Problem):
                asked.append(Asked(case, posed, now, state.machine))
            else:
                answer = posed.advice if isinstance(posed, Planned) else posed
                self.announce(outcome, case, answer, now)
        return outcome, asked

    def finish(self, solved: Sequence[tuple[Asked, Answer]], now: Moment) -> Outcome:
        """Announces the searches' answers that are still safe."""
        outcome, results = Outcome([], [], []), [(each.case, answer) for each, answer in solved]
        for asked, answer in solved:
            self._given_plans.keep(asked.problem, answer)
        for (case, _, asked_at, machine), answer in compress(solved, self.current(results, now)):
            if machine is not case.state.machine:  # the configuration was reloaded
                self.fleet.urgent.add(machine.name)
                continue
            # Advice ages from the moment of its data. A hold after a hung search must be valid.
            at = now if type(answer) is Hold else asked_at
            self.announce(outcome, case._replace(judged_revision=case.state.revision), answer, at)
        return outcome

    def case(self, state: MachineState, posed: Posed, now: Moment) -> Case:
        fleet, name, tool = self.fleet, state.machine.name, state.tool
        was_heard, recipe = name in fleet.heard, state.machine.tools.get(tool or "")
        fleet.heard.discard(name)
        posed = posed.problem if isinstance(posed, Planned) else posed
        is_on_course = getattr(posed, "reason", "not_cutting") == "not_cutting"
        operation = state.lookahead.operation if is_on_course and state.lookahead.source else None
        given, inputs, alarm, fault = {}, {}, state.alarms.gravest, None
        try:
            given = state.given.report(tool, recipe, now.epoch_s) if tool and recipe else {}
            inputs = inputs_of(state, posed)
        except Exception as error:
            fault = failed(name, error)
        basis = posed.basis if isinstance(posed, Problem) else None
        if isinstance(posed, ProtectiveOverride) and state.lookahead.source:
            basis = AdviceBasis(state.lookahead.source)
        facts = inputs, given, alarm, was_heard, basis, operation
        return Case(state, state.revision, tool, state.tool_as_sent, *facts, fault=fault)

    def announce(
        self, outcome: Outcome, case: Case, answer: Answer | ProtectiveOverride, now: Moment
    ) -> Outgoing | None:
        """Adds the message and its rows to the outcome, if there is anything to say."""
        name, said = case.state.machine.name, None
        try:
            said = self.announcer.announce(case, case.fault or answer, now)
        except Exception as error:
            hold = failed(name, error)
            with contained(name):
                said = self.announcer.announce(case._replace(inputs={}, given={}), hold, now)
        if said:
            outcome.outgoing.append(said[0])
            outcome.changes.extend(said[1])
        return said and said[0]

    def current(
        self, results: Sequence[tuple[Case, Answer | ProtectiveOverride]], now: Moment
    ) -> list[bool]:
        """Whether each answer is safe by the newest facts. If not, its machine is due again."""
        stays = [self.fleet.states.get(c.state.machine.name) is c.state for c, _ in results]
        flags = [
            is_there and c.state.revision in (c.revision, c.judged_revision)
            for is_there, (c, _) in zip(stays, results, strict=True)
        ]
        if not (places := [at for at, is_same in enumerate(flags) if stays[at] and not is_same]):
            return flags
        states = [results[place][0].state for place in places]
        doubts: list[tuple[int, Problem, Advice]] = []
        posed = self._pose(states, now.steady_s, for_search=False)
        for place, newest in zip(places, posed, strict=True):
            case, answer = results[place]
            if isinstance(answer, Hold):
                flags[place] = not isinstance(newest, ProtectiveOverride)
            elif isinstance(newest, Planned):
                flags[place] = case.state.tool == case.tool and _is_within(answer, newest)
            elif case.state.tool != case.tool or getattr(newest, "phase", None) != answer.phase:
                continue
            elif isinstance(answer, ProtectiveOverride):
                flags[place] = (
                    isinstance(newest, ProtectiveOverride) and newest[0][2:] == answer[0][2:]
                )
            elif isinstance(newest, Problem):
                doubts.append((place, newest, answer))
        verdicts = isolated(self._still_safe, doubts, lambda doubt: _machine_of(doubt[1]))
        for (place, newest, _), verdict in zip(doubts, verdicts, strict=True):
            flags[place], case = verdict is True, results[place][0]
            if not flags[place] and not newest.ahead:
                with contained(name := newest.machine.name):
                    self._leads[name] = _leads(case, newest)
        for place, state in zip(places, states, strict=True):
            if not flags[place]:
                self.fleet.urgent.add(state.machine.name)
        return flags

    @np.errstate(all="ignore")
    def _still_safe(self, doubts: Sequence[tuple[int, Problem, Advice]]) -> list[bool]:
        flags, problems = np.zeros(len(doubts), bool), [problem for _, problem, _ in doubts]
        for places in grouped(problems):
            model = self.fleet.learner.models[problems[places[0]].recipe.model]
            cuts = Cuts.of([problems[place] for place in places], model.predict)
            percents = np.array([doubts[place][2].now.setting[2:] for place in places], float)
            flags[places] = still_safe(cuts, percents)
        return flags.tolist()

    def _pose(
        self,
        states: Iterable[MachineState],
        now_s: float,
        *,
        for_search: bool,
    ) -> list[Posed]:
        learner, posed = self.fleet.learner, list[Posed]()
        planning = Planning(self._plans.fetch, self.solve, learner)
        for state in states:
            name = state.machine.name
            try:
                problem: Posed = state.problem(now_s)
                failure = self.books.failures.pop(name, None) if for_search else None
                if failure and not isinstance(problem, ProtectiveOverride):
                    raise failure
                if hold := self._awaits_lobes(state, problem):
                    problem = hold if isinstance(problem, Problem) else problem
                elif state.lookahead.source or state.lookahead.remark:
                    problem = look_ahead(state, problem, planning, now_s)
                elif isinstance(problem, Problem):
                    learner.adjust(problem, state.tool or "")
                if for_search and isinstance(problem, Problem):
                    if name in self._leads:
                        self._lead(problem, name)
                    else:
                        problem.is_unchanged = self._is_unchanged(state, problem)
            except Exception as error:
                problem = failed(name, error)
            posed.append(problem)
        problems = [problem for problem in posed if isinstance(problem, Problem)]
        correct = partial(correct_by_loads, models=learner.models)
        corrected = iter(isolated(correct, problems, _machine_of))
        return [next(corrected) if isinstance(each, Problem) else each for each in posed]

    def _awaits_lobes(self, state: MachineState, posed: Posed) -> Hold | None:
        recipe = state.machine.tools.get(state.tool or "")
        if not (self._lobes and recipe) or isinstance(posed, ProtectiveOverride):
            return None
        return awaiting_lobes(self._lobes, state.machine, recipe, state.written_values())

    def _is_unchanged(self, state: MachineState, problem: Problem) -> bool:
        """Wear and bias creep, so even a steady cut is searched again after a few answers."""
        name, facts = state.machine.name, (state.revision, problem.ceiling, problem.ahead)
        searched_for, answers = self._searched.get(name, (None, 0))
        has_advice = problem.last_target is not None and state.advice_log.target is not None
        is_same = (
            has_advice and facts == searched_for and answers < _KEPT_ANSWERS and not problem.aim
        )
        self._searched[name] = facts, answers + 1 if is_same else 0
        return is_same

    def _lead(self, problem: Problem, name: str) -> None:
        """A cut that deepens faster than it can be answered is answered for where it will be."""
        leads, given = self._leads.pop(name), dict(problem.given)
        for key in leads.keys() & given.keys():
            covered = problem.recipe.model.ranges.get(key, (0, math.inf))[1]
            if (cutter := problem.recipe.cutter) and key == "ap_mm":
                covered = min(covered, cutter.tool.flute_length_mm)
            given[key] = min(given[key] + leads[key], covered)
        problem.given = given


def searched(solve: Solver, asked: Sequence[Asked]) -> list[tuple[Asked, Answer]]:
    """It touches no machine's state, so any thread may run it."""
    answers = isolated(solve, [each.problem for each in asked], _machine_of)
    return list(zip(asked, answers, strict=True))


def _is_within(answer: Advice | ProtectiveOverride, newest: Planned) -> bool:
    """Whether it has the speed that the plan has by now, and no higher a feed."""
    if not isinstance(answer, Advice):
        return False
    (*_, spindle, feed), (now, target, *_) = answer.now.setting, newest.advice
    most = target if newest.problem.aim is None else now  # but for the step limit
    return spindle == now.setting[2] and (feed or 0) <= (most.setting[3] or 0)


def _leads(case: Case, newest: Problem) -> dict[str, float]:
    """A value that was not given before has not grown, though a load stood in for it."""
    return {
        key: 2 * (newest.given[key] - case.given[key]["value"])
        for key in case.given.keys() & _DEEPENING
        if newest.given.get(key, -math.inf) > case.inputs["given"].get(key, math.inf)
    }


def _machine_of(problem: Problem) -> str:
    return problem.machine.name
