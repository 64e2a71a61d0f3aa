"""Decoding, and what a machine's state makes of a run of messages."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.shop import CUTTING, LATHE

from edgeopt.connect.messages import Ack, Context, Measurement, Telemetry, parse_object, validate
from edgeopt.control.machine_state import MachineState
from edgeopt.cutting.motion import Motion
from edgeopt.errors import InputError


def decode(kind, payload):
    return validate(kind, parse_object(payload)[0])


def telemetry(**fields):
    return decode(Telemetry, json.dumps(CUTTING | fields).encode())


def state_after(*messages, age_s=0):
    state = MachineState(LATHE)
    for fields in messages:
        state.on_telemetry(telemetry(**fields).reading(), 100, age_s)
    return state


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, (1100, 90, 1100, 90, False)),
        (
            {"spindle_override_percent": 110, "feed_override_percent": 120},
            (1100, 90, 1000, 75, False),
        ),
        ({"programmed_n_rpm": 900, "programmed_f_mm_min": 80}, (1100, 90, 900, 80, False)),
        (
            {
                "f_mm_min": None,
                "f_mm_rev": 0.12,
                "spindle_override_percent": 110,
                "feed_override_percent": 120,
            },
            (1100, 132, 1000, 0.1, True),
        ),
    ],
)
def test_programmed_values(fields, expected):
    assert telemetry(**fields).reading().motion == pytest.approx(Motion(*expected))


@pytest.mark.parametrize(
    "ts", ["2026-01-05T08:00:00.250Z", "2026-01-05 09:00:00.25+01:00", 1767600000.25, 1767600000250]
)
def test_spellings_of_a_time(ts):
    assert telemetry(ts=ts).ts.timestamp() == 1767600000.25


@pytest.mark.parametrize("tool", [1, 1.0, "1", " 1 "])
def test_spellings_of_a_tool(tool):
    assert telemetry(tool=tool).tool == "1"


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe", "not JSON in UTF-8"),
        (b"[1]", "not a JSON object"),
        (b'{"n_rpm": NaN}', "not JSON"),
        (b'{"n_rpm": 1e999}', "n_rpm"),
        (b'{"f_mm_min": -5}', "f_mm_min is -5 mm/min, but must be at least 0 mm/min"),
        (b'{"n_rpm": true}', "n_rpm should not be true or false"),
        (b'{"f_mm_min": "fast"}', "f_mm_min"),
        (b'{"state": "dancing"}', 'state is "dancing", but must be "cutting"'),
        (b'{"ts": "noon"}', "ts"),
        (b'{"tool": "\\ud800"}', "not JSON"),
        (b'{"a":' + b"[" * 5000, "recursion limit"),
        (b" " * 70_000, "over the limit of 65536"),
    ],
    ids=range(13),
)
def test_a_bad_message_names_its_cause(payload, words):
    with pytest.raises(InputError, match=words):
        decode(Telemetry, payload)


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    st.lists,
    max_leaves=3,
)


@given(
    st.dictionaries(
        st.sampled_from([*Telemetry.model_fields, "id", "applied", "x"]), anything, max_size=3
    )
)
def test_any_json_is_taken_or_refused_cleanly(fields):
    payload = json.dumps(CUTTING | fields).encode()
    for kind in (Context, Measurement, Ack, Telemetry):
        try:
            message = decode(kind, payload)
        except InputError as error:
            assert str(error)
            continue
        if kind is Telemetry and isinstance(motion := message.reading().motion, Motion):
            assert all(0 < value < math.inf for value in motion[:4])


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"state": "rapid"}, "not_cutting"),
        ({"state": "ALARM"}, "not_cutting"),
        ({"n_rpm": 0}, "not_cutting"),
        ({"state": "cutting", "feed_override_percent": 0}, "not_cutting"),
        ({"state": "tapping"}, "synchronized"),
        ({"state": "threading", "tool": 9}, "synchronized"),
        ({"tool": 9}, "unknown_tool"),
        ({"tool": None}, "unknown_tool"),
        ({"state": "cutting", "f_mm_min": None}, "missing_input"),
        ({"ap_mm": 1.6}, "out_of_range"),
    ],
)
def test_holds(fields, reason):
    assert state_after(fields).problem(100).reason == reason


def test_staleness():
    assert MachineState(LATHE).problem(0).reason == "stale"
    assert state_after({}).problem(105).motion
    assert state_after({}).problem(105.01).reason == "stale"
    assert state_after({}, age_s=3).problem(103).reason == "stale"
    assert "clocks" in state_after({}, age_s=3600).problem(100).detail
    assert state_after({}, age_s=-3600).problem(106).reason == "stale"


def test_a_late_message_does_not_replace_a_newer_one():
    state = state_after({"state": "tapping"})
    state.on_telemetry(telemetry().reading(), 101, age_s=3)
    assert state.problem(101).reason == "synchronized"


def test_given_values_last_for_their_own_tool():
    state = state_after({"ap_mm": 0.8}, {"tool": 2, "ap_mm": 1.2}, {})
    assert state.problem(100).given["ap_mm"] == 0.8
    state.on_context("2", {"ap_mm": 0.3})
    assert (state.tool, state.problem(100).given["ap_mm"]) == ("1", 0.8)
    state.on_context(None, {"ap_mm": 0.3})
    assert state.problem(100).given["ap_mm"] == 0.3


def test_context_names_the_tool_for_a_controller_that_cannot():
    state = state_after({"tool": None})
    state.on_context("1", {})
    assert state.problem(100).recipe.name == "finish"


def test_only_a_changed_tool_or_cut_is_urgent():
    state = state_after({"ap_mm": 0.5})

    def urgent(**fields):
        return state.on_telemetry(telemetry(**fields).reading(), 100, 0).urgent

    assert not urgent(ap_mm=0.501, f_mm_min=99, feed_override_percent=110)
    assert urgent(ap_mm=0.7) and urgent(f_mm_min=120) and urgent(tool=2)


@pytest.mark.parametrize("line", [120, 120.0, "120", "N120", " n0120 "])
def test_spellings_of_a_line(line):
    read = telemetry(line=line).line
    assert (read, type(read)) == (120, int)


@pytest.mark.parametrize("odd", [True, -1e9, 1e300, [1], {"a": 1}, "nan", "UNAVAILABLE", None])
def test_a_line_or_a_position_that_is_no_number_costs_no_message(odd):
    message = telemetry(line=odd, x_mm=odd, y_mm="2.5", z_mm=-3)
    assert not isinstance(message.line, (int, float))
    assert (message.x_mm, message.y_mm, message.z_mm) == (None, 2.5, -3)
    assert message.reading().motion == telemetry().reading().motion


def test_a_model_whose_input_is_called_line_still_gets_its_label():
    assert telemetry(line="east").values()["line"] == "east"
