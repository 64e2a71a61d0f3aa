"""Whole answers, against the lathe's formula on a dense grid."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import problems, shop
from support.lathe_rules import allowed, changes
from support.shop import motion, problem, truth

from edgeopt.cutting.hold import Hold
from edgeopt.cutting.motion import Motion
from edgeopt.cutting.objective import Extreme, PerMillimetre
from edgeopt.cutting.recommendation import Advice
from edgeopt.search.planner import Planner
from edgeopt.search.pool import Found
from edgeopt.search.sweep import sweep

INF = np.inf


GRID_N, GRID_F = np.meshgrid(np.linspace(800, 1500, 301), np.linspace(50, 250, 301))


@st.composite
def cases(draw):
    def number(low, high):
        return draw(st.floats(low, high))

    n_rpm, f_mm_min, per_rev = number(750, 1600), number(45, 260), draw(st.booleans())
    feed = (f_mm_min / n_rpm if per_rev else f_mm_min) / number(0.6, 1.4)
    bands = [
        (low, low + number(0, 150)) for low in draw(st.lists(st.floats(700, 1500), max_size=4))
    ]
    return problem(
        Motion(n_rpm, f_mm_min, n_rpm / number(0.7, 1.2), feed, per_rev),
        given={"ap_mm": number(0.2, 1.5)},
        machine={"avoid_rpm": bands, "max_step_percent": number(2, 30)},
        limits={"ra_um": (-INF, number(0.2, 2)), "power_kw": (-INF, number(0.4, 3))},
    )


@given(cases())
def test_every_guarantee_holds_and_nothing_better_is_missed(planner, case):
    [answer] = planner.answer([case])
    good, moving = allowed(case, GRID_N, GRID_F, slack=-3e-4), case.motion
    if isinstance(answer, Hold):
        assert answer.reason in ("infeasible", "out_of_range") and not good.any()
        return
    n_rpm, f_mm_min, spindle, feed = answer.now.setting
    assert allowed(case, n_rpm, f_mm_min) and allowed(case, *answer.target.setting[:2])
    assert n_rpm == pytest.approx(moving.programmed_n_rpm * spindle / 100)
    assert f_mm_min == pytest.approx(
        moving.programmed_feed * feed / 100 * (n_rpm if moving.per_rev else 1)
    )
    assert answer.target.setting.f_mm_min >= GRID_F[good].max(initial=0) * 0.998

    if "passage" in answer.binding:
        return  # tests/search/test_transition.py has those
    step = case.machine.max_step_percent / 100
    away = np.abs(changes(moving, GRID_N, GRID_F))
    moved = np.abs(changes(moving, n_rpm, f_mm_min))
    near = good & (away.max(axis=0) <= step - 3e-4)
    slow, fast = sorted((moving.n_rpm, answer.target.setting.n_rpm))
    towards = near & (slow <= GRID_N) & (fast >= GRID_N)
    if near.any():
        assert moved.max() <= step + 3e-6
    if towards.any():
        assert slow - 0.2 <= n_rpm <= fast + 0.2 and f_mm_min >= GRID_F[towards].max() * 0.998
    if moved.max() > step + 3e-6:
        assert np.hypot(*moved[:2]) <= np.hypot(*away[:2])[good].min(initial=INF) + 1e-3


def test_a_step_says_what_binds_it_and_what_it_gains(planner):
    [answer] = planner.answer([problem(motion())])
    # As near to the target's spindle as the chatter band allows.
    assert answer.now.setting == (1179.97, 99, 107.27, 110)
    assert answer.target.setting == (1320, 135, 120, 150)
    assert (answer.binding, answer.gain_percent, answer.engine) == (
        ["max_step_percent", "avoid_rpm"],
        9.09,
        "fused",
    )


def test_without_a_current_point_no_window_applies(planner):
    [answer] = planner.answer([problem()])
    assert answer.now.setting[:2] == pytest.approx((1500, 1500 / 60**0.5), rel=1e-4)
    assert answer.now.setting[2:] == (None, None)
    assert answer.binding == ["limits.ra_um.max", "n_rpm.max"] and answer.gain_percent is None


def test_overrides_come_in_the_controllers_own_steps(planner):
    machine = {"override_step_percent": 10, "max_step_percent": 50}
    [answer] = planner.answer([problem(motion(1000, 120), machine=machine)])
    assert answer.target.setting == (1100, 132, 110, 110)  # 1200 rpm chatters, and 144 is too rough
    assert answer.now.setting == (1100, 120, 110, 100)  # 132 is too rough until the spindle is up


def test_a_locked_spindle_stays_at_100(planner):
    [answer] = planner.answer(
        [problem(motion(1033.3), machine={"spindle_override_percent": (100, 100)})]
    )
    assert answer.now.setting == (1033.3, 99, 100, 110)


@pytest.mark.parametrize(
    ("objective", "cost"),
    [
        (PerMillimetre(1, 5), lambda v: (1 + 5 / v["tool_life_min"]) / GRID_F),
        (
            PerMillimetre(0.3, 2, 1),
            lambda v: (0.3 + 2 / v["tool_life_min"] + v["power_kw"]) / GRID_F,
        ),
        (Extreme("tool_life_min", -1), lambda v: -v["tool_life_min"]),
        (Extreme("force_n", 1), lambda v: v["force_n"]),
        (Extreme("mrr_cm3_min", -1), lambda v: -GRID_F),
        (Extreme("f_mm_rev", 1), lambda v: GRID_F / GRID_N),
    ],
)
def test_objectives(planner, objective, cost):
    case = problem(objective=objective)
    [answer] = planner.answer([case])
    n_rpm, f_mm_min = answer.now.setting[:2]
    costs = cost(truth(GRID_N, GRID_F))
    nearest = np.hypot(GRID_N / n_rpm - 1, GRID_F / f_mm_min - 1).argmin()
    assert costs.flat[nearest] == pytest.approx(
        costs[allowed(case, GRID_N, GRID_F)].min(), rel=0.015
    )


@pytest.mark.parametrize(
    ("case", "reason", "words"),
    [
        (
            problem(limits={"ra_um": (-INF, 0.01)}),
            "infeasible",
            "limits.ra_um.max = 0.01 (at best 0.15)",
        ),
        (problem(limits={"ap_mm": (-INF, 0.4)}), "infeasible", "limits.ap_mm"),
        (problem(motion(300)), "infeasible", "spindle_override_percent needs n_rpm 150 to 360"),
        (problem(machine={"avoid_rpm": [(700, 1000), (990, 1600)]}), "infeasible", "avoid_rpm"),
        (problem(given={"diameter_mm": 20}), "out_of_range", "ranges.vc_m_min needs n_rpm 3978.9"),
    ],
)
def test_a_hold_names_its_cause(planner, case, reason, words):
    [answer] = planner.answer([case])
    assert answer.reason == reason and words in answer.detail


def test_a_sweep_prices_each_limit(planner):
    case = problem()
    rows = {
        (r["limit"], r["change_percent"]): r for r in sweep(planner, case, *planner.answer([case]))
    }
    assert rows["limits.ra_um.max", 10]["gain_percent"] == pytest.approx(
        100 - 100 / 1.1**0.5, abs=0.02
    )
    assert rows["limits.ra_um.max", -20]["gain_percent"] == pytest.approx(
        100 - 100 / 0.8**0.5, abs=0.02
    )
    assert rows["limits.force_n.max", 20]["gain_percent"] == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("lie", [(12000, 40000), (10800, 10000), (np.nan, 1), (0, 0), (INF, INF)])
def test_a_lying_device_gets_nothing_published(planner, monkeypatch, lie):
    answers = {"finish": Found(np.array([[*lie, 1, 50]]), ["liar"])}
    monkeypatch.setattr(planner.pool, "solve", lambda jobs: answers)
    [answer] = planner.answer([problem(motion())])
    assert answer.reason == "device_error"


def test_a_device_cannot_force_a_jump(planner, monkeypatch):
    """It offers a good target, and then denies that anything within a step is allowed."""
    replies = iter([[12000, 15000, 1, 50], *[[10000, 10000, 0, 50]] * 2])
    monkeypatch.setattr(
        planner.pool, "solve", lambda _: {"finish": Found(np.array([next(replies)]), ["x"])}
    )
    [answer] = planner.answer([problem(motion())])
    assert answer.now.setting == (1100, 90, 100, 100)


def test_both_engines_give_the_same_answers(planner, choice):
    batch = [
        problem(motion(n, f, per_rev)) for n in (900, 1300) for f in (70, 200) for per_rev in (0, 1)
    ]
    with Planner([shop.LATHE], {shop.MODEL.facts: problems.opaque(shop.MODEL)}, choice) as other:
        for fused, scored in zip(planner.answer(batch), other.answer(batch), strict=True):
            assert isinstance(fused, Advice) and scored.engine == "onnxruntime"
            assert scored.now.setting == pytest.approx(fused.now.setting, rel=2e-3)
