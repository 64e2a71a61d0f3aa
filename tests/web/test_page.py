"""The page's routes, on a simulated history in both databases."""

import html
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import get_args
from urllib.parse import quote

import numpy as np
import pytest
from sqlalchemy import Engine, event
from support.history import END_S, HEALTHY, ODD_MACHINE, SCRIPT, START_S, write
from support.plans import unindexed_reads

from edgeopt.control.load_watch import AlarmKind
from edgeopt.cutting.hold import HoldReason
from edgeopt.cutting.problem import Phase
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history import answers
from edgeopt.history.store import tables
from edgeopt.history.store.database import reading, reading_as_stored
from edgeopt.history.store.rows import Row
from edgeopt.history.telemetry import sample_telemetry
from edgeopt.service import records
from edgeopt.web.app import make_app
from edgeopt.web.views import wording
from edgeopt.web.views.setups import Setups
from edgeopt.web.views.trends import in_units, read_trends
from edgeopt.web.views.units import INCH, METRIC

pytest_plugins = ["support.history"]


@contextmanager
def visiting(store, vitals=HEALTHY):
    app = make_app(store, lambda: vitals)
    with closing(app.extensions["page"]):
        yield app.test_client()


@pytest.fixture(scope="module")
def client(history):
    with visiting(history.store) as opened:
        yield opened


@pytest.fixture
def at_the_end(monkeypatch):
    monkeypatch.setattr(answers, "time", SimpleNamespace(time=lambda: END_S))


def words(client, address):
    response = client.get(address, follow_redirects=True)
    assert response.status_code == 200
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def last_answer(store, machine):
    with reading(store) as connection:
        return answers.read_fleet(connection, machine)[0].answer


def test_every_code_has_plain_words():
    assert set(wording.HOLDS) == set(get_args(HoldReason))
    assert set(wording.ALARMS) == set(get_args(AlarmKind))
    assert set(wording.PHASES) == set(get_args(Phase)) - {"cut"}


def test_the_fleet_shows_advice_and_holds(history, client, at_the_end):
    advice, fleet = last_answer(history.store, "lathe1").message, client.get("/api/machines").json
    cards = {each["machine"]: each["words"] for each in fleet["machines"]}
    assert cards["lathe1"]["tiles"][0]["advice"] == f"→ {advice['n_rpm']:.0f}"
    assert {name: (card["badge"]["text"], card["activity"]) for name, card in cards.items()} == {
        "lathe1": ("Automatic", "Cutting, tool 1"),
        "mill1": ("Automatic", "Cutting, tool 1"),
        ODD_MACHINE: ("Advising", f"Cutting, tool {SCRIPT}"),
        "silent": ("Offline", "No telemetry yet"),
    }
    assert cards["silent"]["reason"]["text"].startswith("No fresh data from the machine.")


def test_expired_advice_is_not_shown_as_current(client):
    machine = client.get("/api/machines/lathe1").json
    assert "The last answer has expired" in str(machine["words"]) and "→" not in str(machine)
    assert machine["recommendation"] is machine["running"] is None
    assert "of the last cut" in machine["cut"]["words"]


@pytest.mark.parametrize(("time", "way"), [("2020-01-01", "Later"), ("2100-01-01", "Earlier")])
def test_nothing_stood_before_or_after_the_history(client, time, way):
    page = client.get(f"/machines/mill1/at?time={time}").text
    assert "Nothing stood then" in page and "Automatic" not in page
    assert re.findall("Earlier|Later", page) == [way]
    assert client.get(re.search(r'href="(/recommendations/\w+)"', page)[1]).status_code == 200


def test_a_trailing_slash_makes_no_difference(history, client):
    answer = f"/recommendations/{last_answer(history.store, 'mill1').message['id']}"
    for address in ("/machines/mill1", "/machines", "/api/machines", "/healthz", answer):
        assert client.get(f"{address}/", follow_redirects=True).status_code == 200


def test_a_past_answer_comes_with_its_inputs_and_model(history, client):
    page = words(client, "/machines/mill1/at?time=2026-01-05T23:55:30")
    assert "2026-01-05 23:55:30" in page and "What stops us going faster is" in page
    assert "depth of cut 2.5 mm" in page and "programmed feed 800 mm/min" in page
    assert history.shift.config.recipes["end-mill"].model.digest in page and "applied yes" in page


def test_each_page_and_picture_reads_an_index_or_a_roll_up(history):
    queries = {}

    def note(_connection, _cursor, statement, parameters, *_):
        if "FROM" in statement and "pg_catalog" not in statement:
            queries[statement] = parameters

    answer = f"/recommendations/{last_answer(history.store, 'mill1').message['id']}"
    addresses = ["/", "/machines/silent", f"/machines/{quote(ODD_MACHINE)}", answer]
    addresses += [
        "/machines/mill1/at?time=2020-01-01",
        "/api/machines/mill1/trends?since=2026-01-07T00:00Z&until=2026-01-07T00:01Z",
        f"/api{answer}/window",
        f"{answer}/window.svg",
    ]
    event.listen(Engine, "before_cursor_execute", note)
    try:
        with visiting(history.store) as client:
            for address in (*addresses, f"{answer}/trends.svg?span=7d"):
                response = client.get(address, follow_redirects=True)
                assert response.status_code == 200
                assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        with reading_as_stored(history.store) as connection:
            assert answers.last_advice(connection, "mill1", timestamp(END_S + 86400))
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert len(queries) >= 14
    assert [q for q, values in queries.items() if unindexed_reads(history.store, q, values)] == []


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/machines/%3Cscript%3E", 404),
        ("/machines/%00", 404),
        ("/recommendations/%3Cscript%3E/window.svg", 404),
        ("/recommendations/?id=", 400),
        ("/machines/mill1?span=1y", 400),
        ("/machines/mill1/at?time=noon", 400),
        ("/machines/mill1/at?time=9999-12-31T23:59:59", 400),
    ],
)
def test_a_wrong_address_is_explained(client, address, status):
    response = client.get(address)
    assert response.status_code == status and "<script>" not in response.text
    assert '<a href="/">Go to the fleet</a>' in response.text


def test_load_is_predicted_where_the_machine_ran_not_where_it_was_advised_to(history):
    with reading(history.store) as connection:
        trends = read_trends(connection, Setups(), ODD_MACHINE, START_S, END_S)
    panels = in_units(trends, METRIC).panels
    assert list(panels) == ["spindle speed, rpm", "feed, mm/min", "power, kW", "wear, mm"]
    measured, predicted, limit, _ = panels["power, kW"]
    assert np.nanmean(predicted.values) == pytest.approx(np.nanmean(measured.band), rel=0.03)
    assert np.nanmax(limit.values) == 1.45 and 100 < len(measured.values) <= 250
    actual, recommended, _ = panels["feed, mm/min"]
    assert np.nanmax(actual.values) == 800 < np.nanmedian(recommended.values)


@pytest.mark.parametrize("ahead_s", [-7200, 7200])
def test_telemetry_from_a_wrong_clock_is_placed_by_ours(tmp_path, ahead_s):
    times_s, known = [START_S + i for i in range(30)], {"machine": "m", "state": "idle"}
    stamps = [{"ts": timestamp(t + ahead_s), "received_at": timestamp(t)} for t in times_s]
    write(tmp_path / "a.db", [Row(tables.telemetry, known | s | {"payload": "{}"}) for s in stamps])
    with reading(tmp_path / "a.db") as connection:
        assert [s.epoch_s for s in sample_telemetry(connection, "m", END_S, 600)] == times_s


def test_alarms_phases_and_the_services_troubles_are_in_words(shift, tmp_path, at_the_end):
    last, ts = last_answer(shift.config.store, "mill1"), timestamp(END_S + 1)
    message = last.message | {"id": "x", "ts": ts, "alarm": "overload", "phase": "overload"}
    alarm = message | {"active": True, "detail": "power_kw is 9."}
    text = records.to_text(message)
    news = [*records.of_answer(message, text, last.setup, last.inputs), records.of_alarm(alarm)]
    write(tmp_path / "a.db", [*shift.changes, *news])
    troubled = HEALTHY._replace(troubles={"broker": "The broker is not connected."})
    with visiting(tmp_path / "a.db", troubled) as client:
        page = client.get("/api/machines/mill1").text
    assert f"{wording.ALARMS['overload']}. power_kw is 9." in page
    assert wording.PHASES["overload"] in page and "The broker is not connected." in page


def test_a_history_that_is_missing_or_from_the_earlier_release(tmp_path):
    path = tmp_path / "a.db"
    with visiting(path) as client:
        assert client.get("/").status_code == 503 and client.get("/healthz").status_code == 200
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript((Path(__file__).parents[1] / "released/0001.sql").read_text())
            advice = "SELECT id FROM recommendations WHERE status = 'recommend'"
            address = f"/recommendations/{connection.execute(advice).fetchall()[-1][0]}"
        assert client.get("/").status_code == 503
        write(path, [])
        assert "lathe1" in client.get("/").text and "Over time" in words(client, "/machines/mill1")
        assert "without its inputs or model" in words(client, address)
        assert "recommended" in client.get(f"{address}/trends.svg").text


def test_the_service_does_not_load_matplotlib():
    code = "import sys, edgeopt.web.server; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_page_in_inches(history):
    with reading(history.store) as connection:
        answer = answers.last_advice(connection, "lathe1", timestamp(END_S))
    site = make_app(history.store, lambda: HEALTHY, lambda: INCH)
    with closing(site.extensions["page"]):
        client, past = site.test_client(), f"/recommendations/{answer.message['id']}"
        assert "feed, IPM" in client.get(f"{past}/trends.svg").text
        shown = [str(client.get("/api/machines/lathe1").json["words"])]
        shown += [client.get(past).text.partition("<details>")[0]]
    for page in shown:
        assert "IPM" in page and not re.search(r"\b(mm|kW|µm|m/min)\b", page)
    assert f"→ {answer.message['f_mm_min'] / 25.4:.3g}" in page
