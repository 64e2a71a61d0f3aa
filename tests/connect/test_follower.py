"""The controller's rules, on a clock that is set by hand."""

import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeopt.connect.follower import Follower
from edgeopt.cutting.overrides import Overrides

HOLD = {"id": "hold", "tool": "1", "status": "hold", "reason": "stale", "apply": False}
NOTHING = (None, None)
_ids = itertools.count()


def advice(spindle, feed, **fields):
    """Valid for 5 s, on a clock that is decades behind."""
    return {
        "id": str(next(_ids)),
        "tool": "1",
        "status": "recommend",
        "apply": True,
        "ts": "1999-01-01T00:00:00.000Z",
        "valid_until": "1999-01-01T00:00:05.000Z",
        "spindle_override_percent": spindle,
        "feed_override_percent": feed,
    } | fields


def see(follower, spindle, feed, now_s, state="cutting", tool="1"):
    return follower.observe(tool, state, Overrides(spindle, feed), now_s)


def applied(actions):
    return [ack.applied for ack in actions.acks]


def following(spindle=100, feed=100):
    follower = Follower(confirm_s=3)
    see(follower, 100, 100, 0)
    follower.receive(advice(spindle, feed), 0)
    see(follower, spindle, feed, 0)
    return follower


def test_a_recommendation_is_acknowledged_once_the_machine_shows_both_overrides():
    follower, message = following(), advice(106.4, 110)
    assert follower.receive(message, 1) == (106.4, 110, [])
    assert see(follower, 100, 100, 2) == (None, None, [])
    assert see(follower, 100, 110, 2.5) == (None, None, [])
    assert see(follower, 106.40000153, 110, 3).acks == [(message["id"], True, None)]
    again = follower.receive(advice(106.4, 110), 4)
    assert (again[:2], applied(again)) == (NOTHING, [True])


@pytest.mark.parametrize(
    "fields",
    [
        {"tool": "2"},
        {"tool": None},
        {"feed_override_percent": None},
        {"feed_override_percent": True},
        {"feed_override_percent": "110"},
        {"feed_override_percent": math.nan},
        {"feed_override_percent": 10**400},
        {"spindle_override_percent": 0},
        {"ts": "yesterday"},
        {"ts": "1999-01-01T00:00:00"},
        {"valid_until": None},
        {"valid_until": "1998-01-01T00:00:00Z"},
    ],
)
def test_a_foreign_or_broken_recommendation_is_refused(fields):
    actions = following().receive(advice(110, 110, **fields), 1)
    assert (actions[:2], applied(actions)) == (NOTHING, [False])


@pytest.mark.parametrize("state", ["rapid", "idle", "alarm", "tapping", "threading"])
def test_advice_is_applied_only_in_a_cut(state):
    follower = following()
    see(follower, 100, 100, 1, state)
    actions = follower.receive(advice(110, 110), 1)
    assert (actions[:2], applied(actions)) == (NOTHING, [False])


@pytest.mark.parametrize(
    "end",
    [
        lambda follower: follower.receive(HOLD, 1),
        lambda follower: follower.receive(advice(85, 130, apply=False), 1),
        lambda follower: follower.receive(advice(85, 130), 1, refusal="Too fast."),
        lambda follower: follower.fall_back(1),
        lambda follower: follower.tick(5),
    ],
)
def test_above_100_falls_back_and_below_stays_until_the_next_tool(end):
    follower = following(85, 120)
    assert follower.tick(0.9)[:2] == NOTHING
    assert end(follower)[:2] == (None, 100)
    assert not follower.is_at_rest(5)
    assert see(follower, 85, 100, 6)[:2] == NOTHING
    assert follower.is_at_rest(6)
    assert see(follower, 85, 100, 7, "idle", tool=None)[:2] == NOTHING
    assert see(follower, 85, 100, 8, "idle", tool="2")[:2] == (100, None)


@pytest.mark.parametrize("state", ["tapping", "threading"])
def test_a_fall_back_waits_for_the_end_of_a_synchronised_move(state):
    follower = following(110, 120)
    see(follower, 110, 120, 1, state)
    assert follower.receive(HOLD, 1)[:2] == follower.tick(60)[:2] == NOTHING
    assert see(follower, 110, 120, 61, state, tool="2")[:2] == NOTHING
    assert see(follower, 110, 120, 62, "rapid", tool="2")[:2] == (100, 100)


@pytest.mark.parametrize("tool", ["1", "2"])
def test_the_operator_wins_until_a_resume_or_the_next_tool(tool):
    follower = following(110, 120)
    assert see(follower, 110, 130, 1)[:2] == (100, None)  # only our own value falls back
    see(follower, 100, 130, 2)
    refused = follower.receive(advice(110, 120), 3)
    assert (refused[:2], applied(refused)) == (NOTHING, [False])
    assert follower.operator_has_control
    if tool == "1":
        follower.resume()
    assert see(follower, 100, 130, 20, tool=tool)[:2] == NOTHING
    assert follower.receive(advice(110, 120, tool=tool), 21)[:2] == (110, 120)


def test_a_reset_at_the_tool_change_is_not_a_hand():
    follower = following(110, 120)
    see(follower, 100, 100, 1, tool="2")
    assert not follower.operator_has_control


@pytest.mark.parametrize(("feed", "is_held"), [(60, True), (100, False), (120, False)])
def test_an_override_found_turned_down_is_the_operators(feed, is_held):
    follower = Follower()
    assert see(follower, 100, feed, 0)[:2] == follower.fall_back(1)[:2] == NOTHING
    assert follower.operator_has_control == is_held


def test_writes_that_show_late_and_in_turn_are_not_a_hand():
    follower = following()
    for now_s, feed in ((1, 110), (1.5, 115), (2, 120)):
        follower.receive(advice(100, feed), now_s)
    assert applied(see(follower, 100, 110, 2.5)) == [True]
    assert applied(see(follower, 100, 120, 3)) == [False, True]
    assert not follower.operator_has_control


def test_half_a_pair_is_taken_back_and_so_is_a_write_that_lands_after_its_time():
    follower = following()
    follower.receive(advice(110, 120), 1)
    see(follower, 100, 120, 2)
    given_up = follower.tick(4)
    assert (given_up[:2], applied(given_up)) == ((None, 100), [False])
    assert see(follower, 110, 100, 6)[:2] == (100, None)


def test_a_lost_fall_back_is_repeated():
    follower = following(100, 120)
    assert [follower.fall_back(now_s)[1] for now_s in (1, 2, 4)] == [100, None, 100]


def test_a_stop_takes_back_a_write_that_is_still_on_its_way():
    follower = following()
    follower.receive(advice(90, 120), 1)
    assert follower.fall_back(1.1)[:2] == (None, 100)


def test_a_write_that_overtakes_the_operator_is_undone():
    follower = following()
    follower.receive(advice(100, 120), 1)
    assert see(follower, 100, 70, 1.5)[:2] == NOTHING
    assert see(follower, 100, 120, 2)[:2] == (None, 70)
    assert see(follower, 100, 70, 3, tool="2")[:2] == NOTHING


def test_a_value_that_the_controller_rounded_still_falls_back():
    follower = following()
    follower.receive(advice(100, 106.4), 1)
    assert see(follower, 100, 106, 2) == (None, None, [])
    given_up = follower.tick(4)
    assert (given_up[:2], applied(given_up)) == ((None, 100), [False])


PERCENTS = st.sampled_from([80, 100, 110, 125.5])
EVENTS = st.one_of(
    st.tuples(PERCENTS, PERCENTS),
    st.sampled_from(["cutting", "rapid", "threading", "hold", "land", "lose", "wait"]),
)


@given(st.lists(EVENTS, max_size=40))
def test_late_and_lost_writes_never_touch_a_thread_or_leave_an_override_raised(events):
    follower, shown, on_the_wire = following(), [100, 100], []
    state, now_s, asked, acked = "cutting", 0.0, [], []

    def carry_out(actions):
        assert state != "threading" or actions[:2] == NOTHING
        on_the_wire.extend((knob, to) for knob, to in enumerate(actions[:2]) if to is not None)
        acked.extend(ack.id for ack in actions.acks)

    for event in [*events, "rapid", *["land", "wait"] * 2, *["land"] * 200]:
        now_s += 1 if event == "wait" else 0.1
        if isinstance(event, tuple):
            message = advice(*event)
            asked.append(message["id"])
            carry_out(follower.receive(message, now_s))
        elif event == "hold":
            carry_out(follower.receive(HOLD, now_s))
        elif event in ("cutting", "rapid", "threading"):
            state = event
        elif event != "wait" and on_the_wire:
            knob, percent = on_the_wire.pop(0)
            shown[knob] = percent if event == "land" else shown[knob]
        carry_out(see(follower, *shown, now_s, state))
    assert max(shown) <= 100
    assert not follower.operator_has_control
    assert sorted(acked) == sorted(asked)


PLANNED = {
    "operation": {"first_line": 5, "spindle_override_percent": 120, "feed_override_percent": 120},
    "fall_back": {"spindle_override_percent": 100, "feed_override_percent": 100},
}


def test_only_planned_advice_is_taken_in_a_rapid():
    follower = following()
    see(follower, 100, 100, 1, "rapid")
    assert applied(follower.receive(advice(120, 100), 1)) == [False]
    assert follower.receive(advice(120, 100, **PLANNED), 1)[:2] == (120, None)
    see(follower, 100, 100, 1, "idle")
    assert applied(follower.receive(advice(120, 100, **PLANNED), 1)) == [False]


def test_a_planned_feed_waits_for_its_faster_spindle():
    follower = following()
    assert follower.receive(advice(120, 150, **PLANNED), 1)[:2] == (120, None)
    see(follower, 120, 100, 1.1)
    assert follower.receive(advice(120, 150, **PLANNED), 1.2)[:2] == (None, 150)


def test_a_planned_speed_outlasts_a_late_message_but_not_a_hold():
    late, held = following(120, 150), following(120, 150)
    for follower in (late, held):
        follower.receive(advice(120, 150, **PLANNED), 0)
    assert late.tick(5.1)[:2] == held.receive(HOLD, 5.1)[:2] == (None, 100)
    assert see(held, 120, 100, 5.2)[:2] == (100, None)
    assert see(late, 120, 100, 5.2)[:2] == NOTHING and late.tick(6.6)[:2] == (100, None)
