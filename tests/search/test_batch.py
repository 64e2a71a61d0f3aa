"""A batch of random problems, judged by the lathe's formula and by trying every setting."""

import random
from collections import Counter
from dataclasses import replace
from math import inf

import numpy as np
import pytest
from support import lathe_rules as rules
from support import shop

from edgeopt.cutting.batch import Cuts
from edgeopt.cutting.guard import judge
from edgeopt.cutting.hold import Hold
from edgeopt.cutting.motion import Motion, Setting
from edgeopt.cutting.objective import Extreme, PerMillimetre
from edgeopt.cutting.overrides import Overrides
from edgeopt.cutting.shop import Prediction

SLACK = 2e-5  # the net works in 32 bits
OBJECTIVES = [PerMillimetre(1.0), PerMillimetre(1, 5), PerMillimetre(0.3, 2, 1)] * 2
OBJECTIVES += [Extreme("force_n", 1), Extreme("mrr_cm3_min", -1)]
LIMITS = {
    "ra_um": (0.2, 2),
    "force_n": (100, 500),
    "power_kw": (0.5, 3),
    "chip_percent": (90, 140),
    "f_mm_rev": (0.06, 0.2),
    "ap_mm": (1, 3),
}


def random_problem(seed):
    dice = random.Random(seed)
    number = dice.uniform

    def sometimes(value, share=0.25):
        return value if dice.random() < share else None

    n_rpm, f_mm_min, per_rev = number(800, 1500), number(50, 220), dice.random() < 0.4
    programmed = n_rpm, f_mm_min / n_rpm if per_rev else f_mm_min
    knobs = dice.choice([(100, 100), (dice.randint(75, 120), dice.randint(60, 150))])
    motion = Motion(0, 0, *programmed, per_rev)
    motion = Motion(*motion.overridden(*knobs), *programmed, per_rev)
    lows = [number(800, 1500) for _ in range(dice.choice((0, 0, 1, 4)))]
    limits = {name: (-inf, number(*span)) for name, span in LIMITS.items() if dice.random() < 0.4}
    problem = shop.problem(
        sometimes(motion, 0.9),
        given={"ap_mm": number(0.2, 1.5), "diameter_mm": dice.choice([94] * 20 + [20])},
        machine={
            "avoid_rpm": [(low, low + number(0, 120)) for low in lows],
            "max_step_percent": number(3, 30),
            "override_step_percent": dice.choice((0.01, 1, 5)),
            "applies": dice.random() < 0.6,
        },
        limits=limits | (sometimes({"tool_life_min": (number(3, 40), inf)}) or {}),
        objective=dice.choice(OBJECTIVES),
    )
    factors = Prediction(*(number(1, 1.2) * k for k in (1, 0.8, 1.25)))
    problem.corrections = sometimes(dict.fromkeys(("power_kw", "tool_life_min"), factors)) or {}
    problem.last_target = sometimes(Setting(number(800, 1500), number(50, 250)))
    if problem.motion is None:
        return problem
    last = [knob + dice.choice((-5, 0, 5)) for knob in knobs]
    return replace(
        problem,
        last_advice=sometimes(Setting(*motion.overridden(*last), *last), 0.5),
        is_half_way=dice.random() < 0.2,
        ceiling=sometimes(Overrides(number(90, 120), number(60, 130)), 0.1),
        clamp_rpm=sometimes(number(1000, 1400), 0.1),
        aim=sometimes(motion.overridden(knobs[0], number(60, 150)), 0.1),
    )


@pytest.fixture(scope="module")
def answers(planner):
    problems = [random_problem(seed) for seed in range(600)]
    return list(zip(range(600), problems, planner.answer(problems), strict=True))


@pytest.fixture(scope="module")
def advice(answers):
    return [entry for entry in answers if not isinstance(entry[2], Hold)]


@np.errstate(all="ignore")
def test_the_guard_allows_what_the_formula_allows_and_nothing_else():
    dice, verdicts = np.random.default_rng(0), Counter()
    for seed in range(200):
        problem = random_problem(seed)
        if moving := problem.motion:
            knobs = dice.uniform((40, 40), (130, 160), (150, 2))
            knobs[:50] = moving.override_percents() * dice.uniform(0.8, 1.2, (50, 2))
            points = rules.running(moving, *knobs.T)
        else:
            knobs, points = (
                np.full((150, 2), np.nan),
                dice.uniform((700, 40), (1600, 260), (150, 2)).T,
            )
        settings = np.column_stack([*points, knobs])
        cuts = Cuts.of([problem], shop.MODEL.predict).take(np.zeros(150, int))
        for step_applies in (False, True):
            past = np.max(list(rules.excesses(problem, *points).values()), axis=0)
            if moving and step_applies:
                moved = abs(rules.changes(moving, *points)).max(axis=0)
                past = np.maximum(past, moved - problem.machine.max_step_percent / 100)
            verdict = judge(cuts, settings, cuts.forecast(settings), step_applies=step_applies)
            assert (verdict.approved == (past < 0))[abs(past) > SLACK].all(), seed
            verdicts.update(verdict.approved.tolist())
    assert min(verdicts[True], verdicts[False]) > 2000


def test_advice_keeps_every_bound_and_is_what_its_overrides_give(advice):
    for seed, problem, answer in advice:
        for point in (answer.now, answer.target):
            n_rpm, f_mm_min, *knobs = point.setting
            assert rules.allowed(problem, n_rpm, f_mm_min, SLACK), seed
            for name, bounds in point.forecast.outputs.items():
                sides = [rules.values_at(problem, n_rpm, f_mm_min, side)[name] for side in range(3)]
                assert bounds == pytest.approx(sides, rel=SLACK), seed
            if problem.motion:
                assert rules.running(problem.motion, *knobs) == pytest.approx((n_rpm, f_mm_min))
                ticks = np.divide(knobs, problem.machine.override_step_percent)
                stays = tuple(knobs) == (problem.last_advice or ())[2:] or knobs == pytest.approx(
                    problem.motion.override_percents()
                )
                assert stays or ticks == pytest.approx(ticks.round()), seed


def test_no_setting_is_better_than_the_target(advice):
    for seed, problem, answer in advice:
        n_rpm, f_mm_min = rules.grid(problem)
        good = rules.allowed(problem, n_rpm, f_mm_min, -SLACK)
        ours, others = answer.target.setting[:2], (n_rpm[good], f_mm_min[good])
        if problem.aim:
            away = [
                np.hypot(n / problem.aim[0] - 1, f / problem.aim[1] - 1) for n, f in (ours, others)
            ]
            assert away[0] <= away[1].min(initial=inf) + 0.002, seed
        else:
            cost = rules.cost(problem, *ours)
            assert cost - 0.002 * abs(cost) <= rules.cost(problem, *others).min(initial=inf), seed


def test_a_hold_means_that_no_setting_or_no_way_to_one_is_allowed(answers):
    seen = Counter()
    for seed, problem, hold in answers:
        if not isinstance(hold, Hold):
            continue
        if hold.detail.startswith("Both overrides must move"):
            assert problem.machine.applies, seed
            assert not rules.allowed(problem, *problem.motion[:2], -SLACK), seed
            seen["no way"] += 1
        else:
            assert not rules.allowed(problem, *rules.grid(problem), -SLACK).any(), seed
            seen[hold.reason] += 1
    assert set(seen) == {"infeasible", "out_of_range", "no way"}


def test_a_step_is_passed_only_where_nothing_within_it_is_allowed(advice):
    jumps = 0
    for seed, problem, answer in advice:
        if not (moving := problem.motion) or problem.aim or problem.is_half_way:
            continue
        step, points = problem.machine.max_step_percent / 100, rules.grid(problem)
        if abs(rules.changes(moving, *answer.now.setting[:2])).max() > step + SLACK:
            is_near = abs(rules.changes(moving, *points)).max(axis=0) < step - SLACK
            is_needless = (is_near & rules.allowed(problem, *points, -SLACK)).any()
            assert not is_needless or "passage" in answer.binding, seed
            jumps += 1
    assert jumps > 20


def test_no_limit_is_broken_on_the_way_there_or_back_more_than_it_is_already(advice):
    for seed, problem, answer in advice:
        if not problem.motion or not problem.machine.applies:
            continue
        here, there = problem.motion.override_percents(), answer.now.setting[2:]
        program, present, *corners, rest = (
            rules.excesses(problem, *rules.running(problem.motion, *knobs))
            for knobs in (
                (100, 100),
                here,
                (here[0], there[1]),
                (there[0], here[1]),
                answer.fall_back,
            )
        )
        is_on_a_tick = not (np.round(here) % max(problem.machine.override_step_percent, 1)).any()
        for key in (key for key in program if key.startswith("limits.")):
            assert rest[key] <= max(0, program[key]) + SLACK, (seed, key)
            if is_on_a_tick:  # no controller stands between two of its steps
                worst = max(corner[key] for corner in corners)
                assert worst <= max(0, program[key], present[key]) + SLACK, (seed, key)


def test_the_gain_is_against_the_program_and_what_binds_is_at_hand(advice):
    seen = Counter()
    for seed, problem, answer in advice:
        n_rpm, f_mm_min, *knobs = answer.now.setting
        if answer.gain_percent is not None:
            before = rules.cost(problem, *rules.running(problem.motion, 100, 100))
            gain = 100 * (before - rules.cost(problem, n_rpm, f_mm_min)) / abs(before)
            assert answer.gain_percent == pytest.approx(gain, abs=0.011), seed
        past = rules.excesses(problem, n_rpm, f_mm_min)
        tick = problem.machine.override_step_percent / min(knobs) if problem.motion else 0
        for key in set(answer.binding) - {"max_step_percent", "passage"}:
            assert past[key] > -1.2 * max(tick, 0.003), (seed, key)
        assert {key for key in past if past[key] > -1e-4} <= {*answer.binding}, seed
        seen.update([*answer.binding, *["order"] * bool(answer.detail)])
    rare = "passage order avoid_rpm measured_load limits.chip_percent.max"
    assert all(seen[key] for key in rare.split()), seen


def test_an_answer_does_not_depend_on_its_batch(planner):
    problems = [random_problem(seed) for seed in range(600, 660)]
    for problem, answer in zip(problems, planner.answer(problems), strict=True):
        [alone] = planner.answer([problem])
        if isinstance(answer, Hold):
            assert alone == answer
        else:
            assert (alone.now.setting, alone[2:]) == (answer.now.setting, answer[2:])


def test_a_steady_cut_keeps_its_answer_without_a_search_while_the_guard_allows_it(
    offline, monkeypatch
):
    run, launches = offline(), []
    solve = run.planner.pool.solve
    monkeypatch.setattr(run.planner.pool, "solve", lambda jobs: launches.append(1) or solve(jobs))
    answers = [run.step(shop.CUTTING) for _ in range(5)]
    launches.clear()
    answers += [run.step(shop.CUTTING) for _ in range(20)]
    assert len(launches) == 4  # a target and a step, for each tenth answer
    keys = "n_rpm", "f_mm_min", "target", "binding", "predicted", "device", "fall_back"
    assert all(answer[key] == answers[0][key] for answer in answers for key in keys)

    problem = run.fleet.states["lathe2"].problem(run.now().steady_s)
    problem.is_unchanged, problem.corrections = True, {"force_n": Prediction(1, 1, 2)}
    [answer] = run.planner.answer([problem])
    assert 2 * shop.truth(*answer.now.setting[:2])["force_n"] <= 250.001
