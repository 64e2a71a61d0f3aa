"""Advice rests only on facts that are current and agree."""

import math

import pytest
from support.lathe import Lathe
from support.offline import overrides
from support.shop import CUTTING, truth

from edgeopt.history.store import tables
from edgeopt.service.gate import Gate

CONTEXT = "edgeopt/lathe2/context"
WATCHED = "[recipes.finish.adaptive]\noverload_above = 3"
KNOBS = {"spindle_override_percent": 100, "feed_override_percent": 100}


def search_with(run, interruption):
    def solve(problems):
        interruption()
        return run.planner.answer(problems)

    return run.cycle.run(solve, run.now, everyone=True)


NEWS = {
    "overload": (CUTTING | {"power_kw": 9}, "edgeopt/lathe2/telemetry"),
    "heavy load": (CUTTING | {"power_kw": 2.5}, "edgeopt/lathe2/telemetry"),
    "deeper": ({"ap_mm": 1.4}, CONTEXT),
    "tapping": (CUTTING | {"state": "tapping"}, "edgeopt/lathe2/telemetry"),
    "new feed": (CUTTING | {"f_mm_min": 140}, "edgeopt/lathe2/telemetry"),
    "no tool": (CUTTING | {"tool": ""}, "edgeopt/lathe2/telemetry"),
}


@pytest.mark.parametrize("news", NEWS)
@pytest.mark.parametrize("moment", ["search", "commit"])
def test_a_raise_never_leaves_after_newer_facts(offline, news, moment):
    run = offline(WATCHED)
    run.send(CUTTING)
    outcome = search_with(run, lambda: moment == "search" and run.send(*NEWS[news]))
    if moment == "commit":
        [said] = outcome.outgoing
        assert said.message["feed_override_percent"] == 110
        run.send(*NEWS[news])
    released = Gate(run.cycle).release(outcome, run.now())
    assert released.outgoing == [] and run.fleet.urgent == {"lathe2"}
    assert [mark.applied for mark in released.changes] == [False] * (moment == "commit")


def test_news_that_leaves_the_advice_safe_does_not_stop_it(offline):
    run = offline()
    run.send(CUTTING)
    [said] = search_with(run, lambda: run.send({"ap_mm": 0.4}, CONTEXT)).outgoing
    assert said.message["feed_override_percent"] == 110


def test_advice_that_has_passed_one_piece_of_news_is_still_stopped_by_the_next(offline):
    run = offline()
    run.send(CUTTING)
    outcome, gate = search_with(run, lambda: run.send({"ap_mm": 0.4}, CONTEXT)), Gate(run.cycle)
    assert gate.release(outcome, run.now()).outgoing
    run.send({"ap_mm": 1.4}, CONTEXT)
    assert not gate.release(outcome, run.now()).outgoing


@pytest.mark.parametrize("news", [{}, {"wear_mm": 0.2}, {"new_edge": True}, {"power_kw": 1.5}])
def test_an_urgent_answer_leaves_plain_cutting_for_later_and_loses_none(offline, news):
    def booked_s(**turn):
        changes = run.cycle.run(run.planner.answer, run.now, **turn).changes
        return sum(c.amounts[0] for c in changes if c.table is tables.cut_minutes)

    run = offline()
    run.step(CUTTING)
    run.wait(0.3)
    run.send(CUTTING | news)
    run.fleet.urgent.add("lathe2")
    assert (booked_s(), booked_s(due=["lathe2"])) == pytest.approx((0.3, 0) if news else (0, 0.3))


def test_a_cut_that_deepens_during_every_search_still_gets_safe_answers(offline):
    lathe = Lathe(run := offline())
    lathe.cut(12, ap_mm=0.7)
    depths, answers = iter(0.7 + step / 100 for step in range(1, 99)), 0
    for _ in range(30):
        run.wait(0.1)
        depth_mm = next(depths)
        for said in search_with(run, lambda d=depth_mm: run.send(lathe.fields(ap_mm=d))).outgoing:
            lathe.knobs, answers = overrides(said.message), answers + 1
            assert truth(*lathe.point, depth_mm)["force_n"] <= 250.001
    assert answers >= 14


def test_news_that_goes_unanswered_ends_the_advice(offline):
    lathe, gate = Lathe(run := offline()), Gate(run.cycle)
    run.send(lathe.fields())
    gate.release(run.cycle.run(run.planner.answer, run.now, everyone=True), run.now())
    run.send({"ap_mm": 1.4}, CONTEXT)
    assert gate.react(run.now()).outgoing == []
    run.wait(0.6)  # and no cycle runs
    [said] = gate.react(run.now()).outgoing
    assert said.message["reason"] == "internal_error" and "stalled" in said.message["detail"]


def test_a_lower_feed_that_was_lost_before_a_stall_ends_the_advice(offline):
    lathe, gate = Lathe(run := offline()), Gate(run.cycle)
    lathe.cut(12)
    run.send(deeper := lathe.fields(ap_mm=0.8))
    [lost] = gate.release(run.cycle.run(run.planner.answer, run.now), run.now()).outgoing
    assert lost.message["feed_override_percent"] < deeper["feed_override_percent"] - 1
    holds = []
    for _ in range(12):  # and no cycle runs
        run.wait(0.1)
        run.send(deeper)
        holds += [said.message["reason"] for said in gate.react(run.now()).outgoing]
    assert holds == ["internal_error"]


@pytest.mark.parametrize(
    ("told", "words"),
    [
        ({"programmed_f_mm_min": 67.5}, "f_mm_min is 90, but programmed_f_mm_min = 67.5"),
        ({"programmed_n_rpm": 300}, "n_rpm is 1100, but programmed_n_rpm = 300"),
        ({"programmed_n_rpm": 1500}, "n_rpm is 1100, but programmed_n_rpm = 1500"),
        ({"programmed_f_mm_min": 90, "feed_override_percent": 80}, "override of 80 %"),
        ({"f_mm_min": None, "f_mm_rev": 0.1, "programmed_f_mm_rev": 0.08}, "f_mm_rev is 0.1"),
    ],
)
def test_an_actual_value_that_the_programmed_one_cannot_give_is_a_hold(offline, told, words):
    run = offline()
    answers = [run.step(CUTTING | KNOBS | told) for _ in range(15)]
    assert {answer["reason"] for answer in answers} == {"inconsistent"}
    assert words in answers[-1]["detail"]


def test_with_no_overrides_reported_only_our_own_raise_explains_a_faster_feed(offline):
    run, told = offline(), {"programmed_n_rpm": 1100, "programmed_f_mm_min": 90}
    assert run.step(CUTTING | told | {"f_mm_min": 120})["reason"] == "inconsistent"
    run.wait(6)
    first = [run.step(CUTTING | told) for _ in range(5)][-1]
    raised = {"n_rpm": first["n_rpm"], "f_mm_min": first["f_mm_min"]}
    assert run.step(CUTTING | told | raised)["feed_override_percent"] == 121


def test_a_spindle_that_slips_is_advised_from_its_true_speed(offline):
    answer = offline().step(CUTTING | KNOBS | {"programmed_n_rpm": 1150})
    assert answer["n_rpm"] == pytest.approx(11 * answer["spindle_override_percent"])


def depth(answer):
    return answer["given"]["ap_mm"]["value"], answer["given"]["ap_mm"]["source"]


@pytest.mark.parametrize(
    ("message", "topic"),
    [
        ({"clear": True}, CONTEXT),
        ({"tool": 1, "ap_mm": None}, CONTEXT),
        (CUTTING | {"program": "b.nc"}, "edgeopt/lathe2/telemetry"),
    ],
)
def test_a_given_value_says_its_origin_and_ends(offline, message, topic):
    run = offline()
    run.send({"tool": 1, "ap_mm": 0.2, "wear_mm": 0.1}, CONTEXT)
    run.step(CUTTING | {"program": "a.nc", "ap_mm": None}, 3)
    answer = run.step(CUTTING | {"program": "a.nc"}, 1)
    assert answer["given"]["ap_mm"] == {"value": 0.2, "source": "context", "age_s": 4}
    run.send(message, topic)
    assert run.fleet.urgent and depth(answer := run.answer()) == (0.5, "recipe")
    assert answer["given"]["wear_mm"]["value"] >= 0.1  # it belongs to the tool
    assert [row["value"] for row in run.rows("given_values") if row["name"] == "ap_mm"][-1] is None


def test_a_context_can_be_sent_ahead_of_its_program(offline):
    run = offline()
    run.step(CUTTING | {"program": 1001})
    run.send({"program": 1002, "ap_mm": 0.7}, CONTEXT)
    assert depth(run.step(CUTTING | {"program": "1002"})) == (0.7, "context")
    assert depth(run.step(CUTTING | {"program": 1003, "ap_mm": 0.6})) == (0.6, "telemetry")


def test_an_empty_tool_is_no_tool(offline):
    run = offline()
    run.step(CUTTING)
    assert run.step(CUTTING | {"tool": " "})["reason"] == "unknown_tool"
    assert run.step(CUTTING | {"tool": None})["reason"] == "unknown_tool"
    run.send({"tool": 1}, CONTEXT)  # for a controller that never knows its tool
    assert run.step(CUTTING | {"tool": ""})["status"] == "recommend"


@pytest.mark.parametrize(("key", "sent"), [("2", "02"), ("0101", 101), ("0101", "0101")])
def test_padding_does_not_make_another_tool(offline, key, sent):
    run = offline(edit=('"1" = "finish"', f'"{key}" = "finish"'))
    answer = run.step(CUTTING | {"tool": sent})
    assert (answer["status"], answer["tool"]) == ("recommend", str(sent)) and answer["model"]


def test_a_spindle_in_reverse_is_read_as_its_speed(offline):
    answer = offline().step(CUTTING | {"n_rpm": -1100, "programmed_n_rpm": -1100})
    assert answer["n_rpm"] == 1210


@pytest.mark.parametrize(
    ("clamp_rpm", "told"),
    [(1200, {}), (1213, {}), (1213, {"spindle_clamp_rpm": 1213}), (1213, {"diameter_mm": 0})],
)
def test_facing_into_the_clamp_is_never_advised_outside_the_model(offline, clamp_rpm, told):
    run, advised = offline(), []
    for diameter_mm in range(100, 20, -1):
        n_rpm = min(1000 * 300 / (math.pi * diameter_mm), clamp_rpm)
        fields = {"tool": 1, "n_rpm": n_rpm, "f_mm_rev": 0.08, "programmed_vc_m_min": 300}
        answer = run.step(fields | {name: value or diameter_mm for name, value in told.items()})
        if answer["status"] == "recommend":
            advised.append(diameter_mm)
            assert math.pi * diameter_mm * answer["n_rpm"] / 1000 >= 250 * 0.97
            assert answer["n_rpm"] <= told.get("spindle_clamp_rpm", math.inf)
    assert len(advised) >= 18 and answer["status"] == "hold"


def test_a_value_that_the_new_program_repeats_stands(offline):
    run = offline()
    for program in "ab":
        answer = run.step(CUTTING | {"program": program, "ap_mm": 1.2})
        assert answer["given"]["ap_mm"]["value"] == 1.2
