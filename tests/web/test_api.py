"""The JSON API: the fleet, the charts, the tool on its path, and what the pages share."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from support.history import END_S, ODD_MACHINE, START_S, write
from support.slot_mill import power_kw
from support.web import client_of, stand_in
from werkzeug.exceptions import ServiceUnavailable

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history import answers
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Row
from edgeopt.web import shared
from edgeopt.web.views import toolpath

pytest_plugins = ["support.history", "support.web"]

TEN_MINUTES = {"since": timestamp(START_S), "until": timestamp(END_S)}


@pytest.fixture
def service(shift, tmp_path):
    return stand_in(shift.config, tmp_path)


@pytest.fixture
def client(service):
    with client_of(service) as opened:
        yield opened


def panels(client, machine, **asked):
    trends = client.get(f"/api/machines/{machine}/trends", query_string=asked).json
    return {panel["name"]: panel for panel in trends["panels"]}


def test_a_large_fleet_comes_in_pages_and_in_counting_order(client, service, monkeypatch):
    monkeypatch.setattr(answers, "time", SimpleNamespace(time=lambda: END_S))
    more = {f"M{n}": service.config.machines["silent"] for n in range(99)}
    service.config = replace(service.config, machines={**service.config.machines, **more})
    write(service.config.store, [Row(tables.machines, {"machine": m, "box": None}) for m in more])

    def names(**asked):
        return [
            each["machine"]
            for each in client.get("/api/machines", query_string=asked).json["machines"]
        ]

    fleet = client.get("/api/machines").json
    assert {key: n for key, n in fleet["counts"].items() if n} == {"advised": 3, "offline": 100}
    every = [name for page in range(1, fleet["pages"] + 1) for name in names(page=page)]
    assert every == [ODD_MACHINE, "lathe1", *(f"M{n}" for n in range(99)), "mill1", "silent"]
    assert names(find="m9 ") == ["M9", *(f"M{n}" for n in range(90, 99))]
    assert names(condition="offline", find="s") == ["silent"] and names(page=99) == names(page=3)


def test_the_advice_lies_in_the_area_that_is_drawn_as_allowed(client):
    window = client.get("/api/machines/lathe1/window").json
    advice = client.get(f"/api/recommendations/{window['id']}").json["recommendation"]
    point = window["points"]["recommended"]
    assert point == pytest.approx([advice["n_rpm"], advice["f_mm_min"]], rel=1e-4)
    sizes = np.ptp(window["n_rpm"]), np.ptp(window["f_mm_min"])
    [allowed] = [shapely.Polygon(np.divide(ring, sizes)) for ring in window["allowed"]]
    assert allowed.distance(shapely.Point(np.divide(point, sizes))) < 0.01 < allowed.area < 0.8
    assert "by a tenth would gain about" in window["easing"][0]["words"]


def test_one_reading_in_a_thousand_shows_at_every_span(client, service):
    ts = timestamp(START_S + 301.7)
    spike = {"machine": "mill1", "ts": ts, "received_at": ts, "state": "cutting", "tool": "1"}
    spike |= {"n_rpm": 5000.0, "f_mm_min": 1.0, "payload": '{"power_kw": 77}'}
    write(service.config.store, [Row(tables.telemetry, spike)])
    for span in ("10min", "1h", "7d"):
        found = panels(client, "mill1", span=span, until=timestamp(END_S))
        assert max(filter(None, found["power_kw"]["series"][0]["values"])) == 77
        assert min(filter(None, found["f_mm_min"]["series"][0]["band"][0])) == 1
    zoomed = panels(client, "mill1", since=timestamp(START_S + 300), until=timestamp(START_S + 305))
    load = zoomed["power_kw"]["series"][0]
    assert load["epoch_s"][load["values"].index(77)] == pytest.approx(START_S + 301.7, abs=0.05)


def test_the_time_axis_knows_the_shifts_and_the_change_of_the_clocks(shift, tmp_path):
    shifts = {"night": {"start": "22:00", "end": "06:00"}}
    with client_of(
        stand_in(shift.config, tmp_path, time_zone="Europe/Berlin", shifts=shifts)
    ) as client:
        asked = "since=2026-03-28T12:00&until=2026-03-29T12:00"
        trends = client.get(f"/api/machines/mill1/trends?{asked}").json
        past = client.get("/machines/mill1/at?time=2026-01-06T00:55:30", follow_redirects=True)
    assert "2026-01-06 00:55:30" in past.text and "2026-01-05T23:55:30" in past.text
    assert trends["since"] == "2026-03-28T11:00:00.000Z"
    change_s = datetime(2026, 3, 29, 1, tzinfo=UTC).timestamp()
    assert trends["utc_offsets_s"][0][1] == 3600 and trends["utc_offsets_s"][1] == [change_s, 7200]
    assert trends["shifts"] == [
        {"name": "night", "since": "2026-03-28T21:00:00.000Z", "until": "2026-03-29T04:00:00.000Z"}
    ]


def test_values_stay_metric_in_an_inch_shop(client, shift, tmp_path_factory):
    with client_of(stand_in(shift.config, tmp_path_factory.mktemp("inch"), units="inch")) as inch:
        feeds = [panels(each, "lathe1", **TEN_MINUTES)["f_mm_min"] for each in (client, inch)]
        windows = [each.get("/api/machines/lathe1/window").json for each in (client, inch)]
    assert feeds[0]["series"] == feeds[1]["series"]
    assert feeds[1]["shown"] == {"label": "feed", "unit": "IPM", "factor": pytest.approx(1 / 25.4)}
    assert windows[0]["points"] == windows[1]["points"] and " µin" in str(windows[1]["edges"])


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/api/machines?page=x", 400),
        ("/api/machines?condition=hot", 400),
        ("/api/machines/nosuch/trends", 404),
        ("/api/machines/mill1/trends?since=2020-01-01", 400),
        ("/api/machines/mill1/trends?since=2026-01-02&until=2026-01-01", 400),
        ("/api/machines/mill1/trends?until=0001-01-02", 400),
        ("/api/machines/silent/window", 404),
        ("/api/machines/mill1/toolpath", 404),
        ("/api/nosuch", 404),
    ],
)
def test_a_wrong_question_is_explained_in_json(client, address, status):
    response = client.get(address)
    assert response.status_code == status and response.json["error"].endswith((".", "?"))


def test_the_tool_is_on_its_path_and_the_slot_is_seen_coming(in_a_cut):
    with client_of(in_a_cut) as client:
        ahead = client.get("/api/machines/vmc").json["ahead"]
        path = client.get("/api/machines/vmc/toolpath").json
        window = client.get("/api/machines/vmc/window").json
    place, steps = ahead["place"], ahead["steps"]
    assert (place["line"], place["x_mm"]) == (8, pytest.approx(70)) and 0 < place["y_mm"] < 25
    assert path["version"] == ahead["toolpath"] and max(filter(None, path["ae_mm"])) >= 12
    assert {(70, 25), (-10, 25), (70, 55)} <= set(zip(path["x_mm"], path["y_mm"], strict=True))
    slot = max(steps, key=lambda step: step["power_kw"] or 0)
    assert steps[0]["power_kw"] == 0 and steps[0]["f_mm_min"] == 1350
    assert slot["f_mm_min"] < 1000 and slot["power_kw"] == pytest.approx(
        power_kw(12, 0.075, 3000), rel=0.15
    )
    assert 0.2 < slot["from_s"] < 3 and window["lobes"]["chatter_ap_mm"]


points = st.lists(st.tuples(*[st.sampled_from([0.0, 1.0, 2.0, np.nan])] * 3), max_size=30)


@given(points, st.integers(1, 40), st.randoms())
def test_a_thinned_toolpath_keeps_its_peak_and_bridges_no_gap(corners, most, draw):
    corners = np.reshape(corners, (-1, 3))
    start, end = corners[:-1], corners[1:]
    loads = np.array([draw.randint(1, 99) for _ in start], float)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(toolpath, "MOST_POINTS", most)
        path = toolpath.toolpath_of(start, end, loads > 20, {"load": loads})
    is_known = np.isfinite(start + end).all(axis=1)
    drawn = []
    for at in np.flatnonzero(path["kind"]):
        pieces = range(path["piece"][at - 1] + 1, path["piece"][at] + 1)
        drawn += (known := [piece for piece in pieces if is_known[piece]])
        ends = [[path[f"{axis}_mm"][each] for axis in "xyz"] for each in (at - 1, at)]
        assert ends == [start[known[0]].tolist(), end[known[-1]].tolist()]
        assert path["load"][at] == loads[known].max()
        assert (start[known[1:]] == end[known[:-1]]).all()
    assert drawn == np.flatnonzero(is_known).tolist()


def test_many_pages_share_one_piece_of_work_and_cannot_take_every_thread():
    cache, made, may_end = shared.Shared(), [], threading.Event()

    def ask():
        try:
            return cache.get("key", lambda: made.append(may_end.wait(60)) or "thing", 600)
        except ServiceUnavailable:
            may_end.set()
            return "busy"

    with ThreadPoolExecutor(count := shared.MOST_WAITING + 1) as pool:
        got = sorted(each.result() for each in [pool.submit(ask) for _ in range(count)])
    assert got == ["busy", *["thing"] * shared.MOST_WAITING] and made == [True]


def test_a_busy_loop_makes_charts_last_until_it_has_time_again(monkeypatch):
    now = SimpleNamespace(wall=100.0, deciding=0.0)
    clocks = SimpleNamespace(monotonic=lambda: now.wall, thread_time=lambda: 0.0)
    monkeypatch.setattr(shared, "time", clocks)
    cache = shared.Shared(shared.Gauge(lambda: now.deciding).is_busy)

    def made_in_a_minute(share):
        made = set()
        for _ in range(60):
            now.wall, now.deciding = now.wall + 1, now.deciding + share
            made.add(cache.get("chart", lambda: now.wall, 2, 30))
        return len(made)

    assert made_in_a_minute(0.05) == 30
    assert 2 <= made_in_a_minute(0.5) <= 5
    assert made_in_a_minute(0.05) >= 28


def test_costly_charts_are_renewed_later_but_never_past_their_oldest(monkeypatch):
    now = SimpleNamespace(wall=100.0, cpu=0.0)
    clocks = SimpleNamespace(monotonic=lambda: now.wall, thread_time=lambda: now.cpu)
    monkeypatch.setattr(shared, "time", clocks)

    def pace_s(cost_s, charts):
        cache, made = shared.Shared(), {chart: [] for chart in range(charts)}

        def make(times):
            now.cpu += cost_s
            times.append(now.wall)

        for _ in range(300):
            now.wall += 1
            for chart, times in made.items():
                cache.get(chart, partial(make, times), 2, 15)
        return np.diff(made[charts - 1])[-10:].mean()

    assert (pace_s(0.001, 1), pace_s(0.08, 10)) == (2, 15)
    assert 0.08 / pace_s(0.08, 1) == pytest.approx(0.02, rel=0.05)
