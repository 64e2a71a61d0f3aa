"""Curves keep their peaks at any zoom, and a time with no valid answer says so."""

import json

import numpy as np
import pytest
from sqlalchemy import delete
from support.history import START_S, write
from support.shop import LATHE, MODEL

from edgeopt.connect.messages import Telemetry, validate
from edgeopt.control.clocks import Moment
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.answers import answer_at
from edgeopt.history.store import tables
from edgeopt.history.store.database import open_database, reading
from edgeopt.history.store.rows import Peaks, Row
from edgeopt.history.telemetry import read_curves
from edgeopt.service.fleet import Fleet
from edgeopt.service.ingest.recorder import Recorder

_random = np.random.default_rng(2)
TIMES_S = START_S + np.cumsum(_random.choice([0.25, 1, 30], 1500))  # over four hours
POWERS = _random.lognormal(0, 0.5, len(TIMES_S)).round(4)
IS_CUTTING = _random.random(len(TIMES_S)) < 0.9
SPANS_S = (90, 3000, 6 * 3600, 7 * 86400, 400 * 86400)


def recorded(times_s, messages):
    fleet = Fleet([LATHE], {MODEL.facts: MODEL})
    recorder, changes = Recorder(fleet), []
    for at_s, more in zip(times_s, messages, strict=True):
        fields = {"tool": 1, "n_rpm": 1000, "f_mm_min": 100} | more
        values, now = validate(Telemetry, fields).values(), Moment(at_s, at_s)
        changes += recorder.telemetry(fleet.states["lathe1"], values, json.dumps(fields), now)
    return changes


@pytest.fixture(scope="module")
def changes():
    states = np.where(IS_CUTTING, "cutting", "rapid").tolist()
    messages = [{"state": s, "power_kw": p} for s, p in zip(states, POWERS.tolist(), strict=True)]
    return recorded(TIMES_S.tolist(), messages)


def curves_of(store, span_s, names=("power_kw", "n_rpm"), end_s=TIMES_S[-1]):
    with reading(store) as connection:
        return read_curves(connection, "lathe1", float(end_s - span_s), float(end_s), names)


def test_each_bucket_has_the_least_and_the_most_of_its_readings(store, changes):
    for first in range(0, len(changes), 1500):  # so that stored rows are widened too
        write(store, changes[first : first + 1500])
    for span_s in SPANS_S:
        curves = curves_of(store, span_s)
        is_in = IS_CUTTING & (TIMES_S[-1] - span_s <= TIMES_S)
        starts_s, powers = TIMES_S[is_in] // curves.bucket_s * curves.bucket_s, POWERS[is_in]
        assert curves.starts_s == np.unique(starts_s).tolist()
        assert 100 < span_s / curves.bucket_s < 300
        each = [powers[starts_s == start_s] for start_s in curves.starts_s]
        assert curves.highs["power_kw"] == [max(values) for values in each]
        assert curves.lows["power_kw"] == [min(values) for values in each]
        assert set(curves.highs["n_rpm"]) == {1000}


def test_peaks_outlive_their_rows_and_rows_from_before_the_roll_up_still_show(tmp_path, changes):
    write(tmp_path / "old.db", [change for change in changes if not isinstance(change, Peaks)])
    assert len(curves_of(tmp_path / "old.db", 6 * 3600).starts_s) > 100
    write(path := tmp_path / "a.db", changes)
    engine = open_database(path)
    with engine.begin() as connection:
        connection.execute(delete(tables.telemetry))
    engine.dispose()
    most = POWERS[IS_CUTTING & (TIMES_S[-1] - 3000 <= TIMES_S)].max()
    assert max(curves_of(path, 3000).highs["power_kw"]) == most


def test_a_field_may_hold_anything(store):
    odd = ["nine", True, None, [8], 1e200, 10**40, "\0", 2, 1.5e-7]
    taken = [{"load_percent": value} if value in odd[-2:] else {} for value in odd]
    changes = recorded(START_S + np.arange(9.0), taken)
    rows = [change for change in changes if getattr(change, "table", None) is tables.telemetry]
    for row, value in zip(rows, odd, strict=True):  # as the releases have stored them
        row.values["payload"] = json.dumps({"load_percent": value})
    write(store, changes)
    for span_s in (3000, 86400):
        curves = curves_of(store, span_s, ["load_percent", "it's \"(odd", "n_rpm"], START_S + 9)
        ends = [v for v in curves.lows["load_percent"] + curves.highs["load_percent"] if v]
        assert (min(ends), max(ends)) == (1.5e-7, 2) and not any(curves.highs["it's \"(odd"])


def test_a_number_that_came_as_text_is_drawn(store):
    write(store, recorded([START_S, START_S + 1], [{"power_kw": "9.5"}, {"power_kw": 2}]))
    assert max(curves_of(store, 3000, end_s=START_S + 2).highs["power_kw"]) == 9.5


@pytest.mark.parametrize("clock_s", [0, -7200, 25])
@pytest.mark.parametrize("down_s", [40, 900])
def test_a_wait_at_the_broker_does_not_move_the_curves(store, clock_s, down_s):
    """The machine stops while the service is down, so its last message is one that waited."""
    rows, back_s = [], START_S + 60 + down_s + 40
    for second in range(60 + down_s):
        made_s, payload = START_S + second, json.dumps({"power_kw": second})
        came_s = made_s + 0.02 if second < 60 else back_s + second / 1000
        row = {"machine": "lathe1", "state": "cutting", "payload": payload}
        rows.append(row | {"ts": timestamp(made_s + clock_s), "received_at": timestamp(came_s)})
    write(store, [Row(tables.telemetry, row) for row in rows])
    curves = curves_of(store, 1100, end_s=START_S + 1050)
    assert (curves.lows["power_kw"][0], curves.highs["power_kw"][-1]) == (0, 59 + down_s)
    for start_s, second in zip(curves.starts_s, curves.lows["power_kw"], strict=True):
        assert -0.1 < START_S + second - start_s < curves.bucket_s


@pytest.mark.parametrize(
    ("after_s", "stood", "why"),
    [
        (-5, None, "begins later"),
        (0, "0", None),
        (3, "2", None),
        (50, None, "the next came later"),
        (101, "100", None),
        (200, None, "last answer had expired"),
    ],
)
def test_the_answer_that_stood_at_a_time(tmp_path, after_s, stood, why):
    rows = []
    for made_s in (0, 2, 100):
        ts, until = (timestamp(START_S + made_s + more_s) for more_s in (0.4, 5))
        row = {"id": str(made_s), "machine": "m", "ts": ts, "status": "recommend"}
        rows.append(row | {"payload": json.dumps(row | {"valid_until": until})})
    write(tmp_path / "a.db", [Row(tables.recommendations, row) for row in rows])
    with reading(tmp_path / "a.db") as connection:
        found = answer_at(connection, "m", START_S + after_s)
    assert (found.answer and found.answer.message["id"]) == stood
    assert why in found.why_none if why else found.why_none is None
