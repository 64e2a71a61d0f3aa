"""A tool's given values are a plan of one segment: searched once, and from then on looked up.

Wear and corrections are taken in cautious steps, so a steady cut soon repeats itself, and so does
the next part. Machines that are alike share these plans. A shop's own net is searched each time.
"""

from collections.abc import Hashable
from dataclasses import replace

from edgeopt.control.ahead.level import in_steps, worn
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.recommendation import Advice, Answer, Planned

_MOST_KEPT = 5000  # of some 4 kB each


class GivenPlans:
    def __init__(self) -> None:
        self._advice: dict[Hashable, Advice] = {}

    def look_up(self, problem: Problem) -> Planned | Problem:
        """If there is no plan yet, the problem to search, whose answer it will `keep`."""
        if not _is_planned(problem):
            return problem
        corrections = {name: in_steps(factors) for name, factors in problem.corrections.items()}
        problem = replace(problem, given=worn(problem), corrections=corrections, is_unchanged=False)
        advice = self._advice.get(_terms(problem))
        return Planned(problem, advice) if advice else problem

    def keep(self, problem: Problem, answer: Answer) -> None:
        if isinstance(answer, Advice) and _is_planned(problem):
            self._advice[_terms(problem)] = answer
            if len(self._advice) > _MOST_KEPT:
                del self._advice[next(iter(self._advice))]


def _is_planned(problem: Problem) -> bool:
    """Advice from a program, a taught part or a load has a plan of its own."""
    return problem.recipe.is_tool and (not problem.basis or problem.basis.source == "given")


def _terms(problem: Problem) -> Hashable:
    """All that the search reads, but for the last target, where it only begins."""
    cut = problem.recipe, *problem.given.items(), *problem.corrections.items(), *problem.heard
    motion = problem.motion, problem.last_advice, problem.is_half_way, problem.clamp_rpm
    bounds = problem.phase, problem.aim, problem.ceiling, problem.ahead
    return problem.machine.likeness, cut, motion, bounds
