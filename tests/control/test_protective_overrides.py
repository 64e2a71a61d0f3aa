"""The machine's own behaviour has the last word: measured loads, and knobs that do not follow."""

import pytest
from support.lathe import Lathe
from support.offline import overrides
from support.shop import truth

from edgeopt.cutting.hold import Hold
from edgeopt.service.gate import Gate

POWER_LIMIT = "limits.force_n.max = 250", "limits.power_kw.max = 1.5"
WATCHED = "[recipes.finish.adaptive]\noverload_above = 1.5"
NO_FORCE_LIMIT = "limits.force_n.max = 250", ""


def alarms(run):
    return [(alarm["alarm"], alarm["active"]) for alarm in run.alarms]


def test_a_measured_value_past_its_limit_cuts_the_feed_at_once(offline):
    lathe, gate = Lathe(run := offline(edit=POWER_LIMIT)), Gate(run.cycle)
    assert overrides(lathe.cut(10)) == (120, 150)
    lathe.depth_mm = 0.8
    assert lathe.true["power_kw"] > 1.7
    run.send(lathe.fields())
    [said], [alarm], changes = gate.react(run.now())
    lathe.knobs = overrides(said.message)
    assert lathe.true["power_kw"] < 1.5 and lathe.knobs[1] <= 100 and said.message["apply"]
    assert said.message["binding"] == ["limits.power_kw.max"] and alarm["alarm"] == "overload"
    assert {change.table.name for change in changes} >= {"recommendations", "alarms"}


def test_a_reading_just_past_the_limit_trims_the_feed_with_no_alarm(offline):
    lathe = Lathe(run := offline(edit=POWER_LIMIT))
    lathe.cut(10)
    assert 115 < overrides(lathe.cut(power_kw=1.51))[1] < 140 and run.alarms == []


@pytest.mark.parametrize("trouble", ["out_of_range", "infeasible", "device_error"])
def test_the_protective_override_needs_no_model_and_no_device(offline, monkeypatch, trouble):
    edit = ("ra_um.max = 1.0", "ra_um.max = 0.01") if trouble == "infeasible" else ("", "")
    lathe = Lathe(offline(WATCHED, edit))
    if trouble == "device_error":
        failing = lambda problems: [Hold("device_error", "")] * len(problems)  # noqa: E731
        monkeypatch.setattr(lathe.run.planner, "answer", failing)
    cut = {"ap_mm": 9} if trouble == "out_of_range" else {}
    assert lathe.cut(**cut)["reason"] == trouble
    answer = lathe.cut(power_kw=9, **cut)
    assert (overrides(answer), answer["alarm"], answer["f_mm_min"]) == ((100, 50), "overload", 50)


def test_no_protective_override_moves_a_tap(offline):
    answer = Lathe(offline(WATCHED)).cut(power_kw=9, state="tapping")
    assert answer["reason"] == "synchronized"


@pytest.mark.parametrize("setup", [("", POWER_LIMIT), (WATCHED, NO_FORCE_LIMIT)])
def test_a_long_heavy_cut_settles_under_the_threshold_with_one_alarm(offline, setup):
    lathe = Lathe(run := offline(*setup))
    lathe.depth_mm = 0.5
    lathe.cut(10)
    lathe.depth_mm = 0.72
    lathe.cut(300)
    assert len({overrides(answer) for answer in lathe.trail[-200:]}) == 1
    assert 1.3 < lathe.true["power_kw"] < 1.5
    assert alarms(run) == [("overload", True), ("overload", False)]
    lathe.depth_mm = 0.4
    assert overrides(lathe.cut(300)) == (120, 150)


def test_a_load_far_above_the_prediction_gives_back_every_raise(offline):
    lathe = Lathe(offline(edit=NO_FORCE_LIMIT))
    lathe.depth_mm = 0.5
    assert overrides(lathe.cut(10)) == (120, 150)
    lathe.depth_mm = 1.0
    lathe.cut(100)
    assert {answer["reason"] for answer in lathe.trail[10:]} == {"inconsistent"}
    assert "power_kw is far above" in lathe.trail[-1]["detail"] and lathe.knobs == (100, 100)
    assert lathe.cut(3, ap_mm=1.0)["status"] == "recommend"


def test_measured_power_protects_a_force_limit(offline):
    lathe = Lathe(offline())
    lathe.depth_mm = 0.5
    lathe.cut(10)
    lathe.depth_mm = 0.72
    assert lathe.true["force_n"] > 270
    lathe.cut(1)
    assert 240 < lathe.true["force_n"] < 250 * 1.021


@pytest.mark.parametrize("from_start", [True, False])
@pytest.mark.parametrize("locked", [0, 1])
def test_if_one_knob_does_not_follow_the_other_is_undone(offline, locked, from_start):
    lathe = Lathe(run := offline())
    if not from_start:
        lathe.cut(10)
    lathe.locked = {locked}
    answer = lathe.cut(25)
    assert (answer["reason"], answer["alarm"]) == ("not_following", "not_following")
    assert f"the {('spindle', 'feed')[locked]} override does not" in answer["detail"]
    assert lathe.knobs == (100, 100)
    lathe.locked = set()
    assert overrides(lathe.cut(320)) == (120, 150)
    assert alarms(run) == [("not_following", True), ("not_following", False)]


def test_a_locked_feed_cannot_walk_the_spindle_down(offline):
    """Tool changes are dear here, so the optimum has a slow spindle."""
    edit = "ap_mm = 0.5", "ap_mm = 0.5\ntool_change_min = 30"
    lathe = Lathe(offline(edit=edit), 1300, 100)
    lathe.locked = {1}
    answer = lathe.cut(40)
    asked = [overrides(answer) for answer in lathe.trail if answer["apply"]]
    unfollowed = {pair for pair in asked if abs(pair[1] - 100) > 1}
    assert len(unfollowed) == 1 and min(asked)[0] == min(unfollowed)[0] < 100
    assert asked[-1] == (100, 100)
    assert answer["reason"] == "not_following" and lathe.knobs == (100, 100)


def test_a_controller_that_takes_no_advice_is_no_half_pair(offline):
    lathe = Lathe(offline())
    lathe.locked = {0, 1}
    assert lathe.cut(40)["status"] == "recommend" and lathe.run.alarms == []


def test_a_deeper_cut_is_not_answered_with_a_knob_that_may_be_switched_off(offline):
    lathe = Lathe(offline(edit=("mode =", "max_step_percent = 60\nmode =")))
    lathe.knobs, lathe.locked = (100, 120), {0}
    lathe.cut(ap_mm=0.72)
    assert truth(1000, lathe.point[1], 0.72)["force_n"] <= 250.001
