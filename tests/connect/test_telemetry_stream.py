"""A stream that skips what is repeated gives just what the full check gives."""

from hypothesis import given, settings
from hypothesis import strategies as st
from support.shop import CUTTING

from edgeopt.connect.messages import Telemetry, signals_of, validate
from edgeopt.connect.telemetry_stream import TelemetryStream
from edgeopt.cutting.shop import Machine
from edgeopt.errors import InputError

MACHINE = Machine("m", (1, 9000), (1, 9000), {})
USUAL = CUTTING | {"tool": 1, "ts": 1767600000.25, "line": 7, "x_mm": -1.5, "power_kw": 2.5}
USUAL |= {"feed_override_percent": 100, "wear_mm": 0, "new_edge": False, "note": "a"}
ODD = [None, True, False, 0, 1, -1, 7, 1e7, 1.1e7, 1e9, 3e10, 1e31, "", "9.0", "N12", " Rapid", []]
ODD += ["2026-01-05T08:00:00.5+01:00", "2026-01-05 08:00", "1066-01-01T00:00Z", 1767600000123]
VALUES = st.sampled_from(ODD) | st.integers(-9, 10**10) | st.floats(-1e8, 1e8).map(round)
VALUES |= st.integers(-(10**7), 10**12).map(lambda thousandths: thousandths / 1000)


def outcome(read, fields):
    unread = []
    try:
        values = read(fields, unread)
    except InputError as error:
        return str(error)
    return {name: (value, type(value)) for name, value in values.items()}, unread


def checked_whole(fields, unread):
    return validate(Telemetry, fields, signals_of(MACHINE), unread).values()


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.sets(st.sampled_from(sorted(USUAL)), max_size=3),
    st.lists(st.dictionaries(st.sampled_from(sorted(USUAL)), VALUES, max_size=2), max_size=6),
)
def test_it_reads_any_run_of_messages_as_the_full_check_does(left_out, edits):
    stream = TelemetryStream(MACHINE)
    usual = {name: value for name, value in USUAL.items() if name not in left_out}
    for fields in (message for edit in edits for message in (usual, *[usual | edit] * 2)):
        assert outcome(stream.values, fields) == outcome(checked_whole, fields)
