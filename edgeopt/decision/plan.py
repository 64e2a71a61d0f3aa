"""One machine's way to an answer.

A plan is a generator. It yields each search or prediction that it needs and is sent the
result, so that the planner can serve all machines' requests with one launch.
"""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeVar

from edgeopt.decision.jobs import distance_cost, objective_cost
from edgeopt.domain import explain
from edgeopt.domain.guard import Approved, Refused, judge
from edgeopt.domain.problem import Hold, Motion, Problem, Setting
from edgeopt.domain.recommendation import Advice, Answer
from edgeopt.domain.shop import Forecast, Range
from edgeopt.domain.space import Bound, Space, bounds_of, space_of, step_bounds, tidy
from edgeopt.engine.job import Cost

T = TypeVar("T")

# If the guard refuses a point that the device allowed, the margins grow once.
_CAUTIONS = (1.0, 30.0)
# A new point whose n is this near the last advice, and is this little better, is no reason to move.
_NEAR, _NO_BETTER = 0.02, 0.001


class Search(NamedTuple):
    """Answered with a Proposal. `starts` are known good (n, f) points."""

    space: Space
    cost: Cost
    starts: Sequence[Range]
    caution: float


class Proposal(NamedTuple):
    speed_ticks: float
    feed_ticks: float
    allowed: bool
    device: str
    engine: str


class Predict(NamedTuple):
    """Answered with onnxruntime's Forecast."""

    n_rpm: float
    f_mm_min: float


class _Choice(NamedTuple):
    approved: Approved
    proposal: Proposal


Plan = Generator[Search | Predict, Any, T]


def plan(problem: Problem) -> Plan[Answer]:
    bounds = bounds_of(problem)
    space = space_of(problem, bounds)
    if space is None:
        return explain.why_empty(problem, bounds)
    motion = problem.motion
    starts = [point[:2] for point in (motion, problem.last_target) if point]
    goal = distance_cost(problem.aim) if problem.aim else objective_cost(problem)
    target = yield from _search(problem, space, goal, starts, step_applies=False)
    if isinstance(target, Hold):
        return target
    now, gain = target, None
    if motion and problem.aim:
        gain = yield from _gain(problem, motion, _cost(problem, now.approved))
    elif motion:
        step = step_bounds(problem)
        stepped = yield from _step(problem, motion, space, bounds + step, target)
        if isinstance(stepped, Hold):
            return stepped
        now, bounds = (yield from _stay(problem, motion, stepped)), step + bounds
        cost = _cost(problem, now.approved)
        if now is not target and cost < _cost(problem, target.approved):
            target = now
        gain = yield from _gain(problem, motion, cost)
    binding = explain.binding(problem, now.approved, bounds)
    *_, device, engine = now.proposal
    return Advice(now.approved, target.approved, binding, gain, device, engine, problem.phase)


def _step(
    problem: Problem, motion: Motion, space: Space, stepped: Sequence[Bound], target: _Choice
) -> Plan[_Choice | Hold]:
    """The best point within one step, or else the nearest allowed point."""
    if isinstance(judge(problem, *target.approved, step_applies=True), Approved):
        return target
    starts = [motion[:2], target.approved.setting[:2]]
    if within := space_of(problem, stepped):
        best = yield from _search(
            problem, within, objective_cost(problem), starts, step_applies=True
        )
        if not isinstance(best, Hold) or best.reason == "device_error":
            return best
    # A jump is not taken on the device's word alone: staying must be disallowed too.
    forecast = yield Predict(motion.n_rpm, motion.f_mm_min)
    staying = judge(problem, motion.setting(), forecast, step_applies=True)
    if isinstance(staying, Approved):
        return _Choice(staying, target.proposal)
    nearness = distance_cost(motion[:2])
    return (yield from _search(problem, space, nearness, starts, step_applies=False))


def _stay(problem: Problem, motion: Motion, new: _Choice) -> Plan[_Choice]:
    """Keeps the last advice while it is allowed and as good, so that noise moves no override."""
    last, setting = problem.last_advice, new.approved.setting
    if last is None or last[2:] == setting[2:]:
        return new
    spindle, feed = last.spindle_override_percent or 0.0, last.feed_override_percent or 0.0
    point = motion.overridden(spindle, feed)
    if setting.n_rpm < point[0] * (1 - _NEAR):
        return new  # of equally good points, the slower spindle still wins
    n_rpm, f_mm_min = map(tidy, point)
    forecast = yield Predict(n_rpm, f_mm_min)
    old = judge(problem, Setting(n_rpm, f_mm_min, spindle, feed), forecast, step_applies=True)
    best = _cost(problem, new.approved)
    if isinstance(old, Approved) and _cost(problem, old) <= best + abs(best) * _NO_BETTER:
        return _Choice(old, new.proposal)
    return new


def _search(
    problem: Problem, space: Space, cost: Cost, starts: Sequence[Range], *, step_applies: bool
) -> Plan[_Choice | Hold]:
    for caution in _CAUTIONS:
        proposal: Proposal = yield Search(space, cost, starts, caution)
        if not (proposal.speed_ticks >= 1 and proposal.feed_ticks >= 1):
            return Hold("device_error", f"{proposal.device} gave no positive n and f.")
        setting = space.lattice.setting(proposal.speed_ticks, proposal.feed_ticks)
        forecast: Forecast = yield Predict(setting.n_rpm, setting.f_mm_min)
        verdict = judge(problem, setting, forecast, step_applies=step_applies)
        broken = verdict.broken if isinstance(verdict, Refused) else []
        if not proposal.allowed:
            return explain.why_infeasible(problem, broken, forecast)
        if isinstance(verdict, Approved):
            return _Choice(verdict, proposal)
    detail = f"The guard refused the point from {proposal.device}: {', '.join(broken)}."
    return Hold("device_error", detail)


def _cost(problem: Problem, approved: Approved) -> float:
    return explain.cost_at(problem, *approved.setting[:2], approved.forecast)


def _gain(problem: Problem, motion: Motion, cost: float) -> Plan[float | None]:
    """None where it would rest on a prediction outside the model's ranges."""
    programmed, model = motion.overridden(100, 100), problem.recipe.model
    forecast = Forecast({})
    if any(name in model.columns for name in problem.recipe.objective.names):
        values = problem.quantities(*programmed)
        if not all(low <= values[name] <= high for name, (low, high) in model.ranges.items()):
            return None
        forecast = yield Predict(*programmed)
    return explain.gain_percent(explain.cost_at(problem, *programmed, forecast), cost)
