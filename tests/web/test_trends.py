"""What the curves are drawn from, and the library that draws them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import delete
from support.history import write
from support.overloaded import OVERLOAD_S, PEAK_PERCENT, SILENCE_S, THRESHOLD_PERCENT
from support.web import client_of, stand_in

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store import tables
from edgeopt.history.store.database import open_database, reading
from edgeopt.history.store.rows import Peaks, minute_of
from edgeopt.history.telemetry import raised_alarms
from edgeopt.service.records import of_alarm
from edgeopt.web.library import uplot_file

pytest_plugins = ["support.history", "support.overloaded"]

ROOT = Path(__file__).parents[2]
HOUR_S = 3600


@pytest.fixture
def service(overloaded, tmp_path):
    return stand_in(overloaded.config, tmp_path)


def trends_of(service, **times_s):
    asked = {key: timestamp(at_s) for key, at_s in times_s.items()}
    with client_of(service) as client:
        return client.get("/api/machines/mill1/trends", query_string=asked).json


def series_of(trends, name):
    [panel] = [each for each in trends["panels"] if each["name"] == name]
    return {each["kind"]: each for each in panel["series"]}


def drawn_at(series, at_s):
    return np.interp(at_s, series["epoch_s"], np.array(series["values"], float), np.nan, np.nan)


@pytest.mark.parametrize("name", ["uPlot.iife.js", "uPlot.min.css"])
def test_the_installed_uplot_is_the_makers_release(name):
    theirs = ROOT / "node_modules" / "uplot"
    if not theirs.is_dir():
        pytest.skip("the makers' release is installed by `make lint-browser`")
    pinned = json.loads((ROOT / "package.json").read_text())["devDependencies"]["uplot"]
    assert json.loads((theirs / "package.json").read_text())["version"] == pinned
    assert uplot_file(name) == (theirs / "dist" / name).read_bytes()


def test_uplot_is_served_once_and_its_package_is_never_imported(service):
    with client_of(service) as client:
        first = client.get("/static/uplot.js")
        again = client.get("/static/uplot.js", headers={"If-None-Match": first.headers["ETag"]})
    assert "MIT Licensed" in first.text and again.status_code == 304
    code = (
        "import sys, edgeopt.web.library as it; it.uplot_file('uPlot.min.css'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"uplot", "IPython"} & set(loaded)


@pytest.mark.parametrize(("from_s", "to_s"), [(-30, 50), (-2, 3), (20.4, 21.6)])
def test_the_threshold_stands_on_the_load_that_tripped(service, overloaded, from_s, to_s):
    """Also in a span so short that no answer was made in it."""
    at_s = overloaded.start_s + OVERLOAD_S
    trends = trends_of(service, since=at_s + from_s, until=at_s + to_s)
    load = series_of(trends, "load_percent")
    times_s = at_s + np.linspace(from_s + 0.01, to_s - 0.01, 99)
    assert (drawn_at(load["threshold"], times_s) == THRESHOLD_PERCENT).all()


def test_a_past_moment_shows_its_peak_its_alarm_and_what_followed(service, overloaded):
    at_s = overloaded.start_s + OVERLOAD_S
    trends = trends_of(service, around=at_s)
    assert (
        max(filter(None, series_of(trends, "load_percent")["measured"]["values"])) == PEAK_PERCENT
    )
    assert [(each["alarm"], each["ts"]) for each in trends["alarms"]] == [
        ("overload", timestamp(at_s))
    ]
    assert drawn_at(series_of(trends, "f_mm_min")["measured"], at_s + 30) > 0
    assert drawn_at(series_of(trends, "power_kw")["threshold"], at_s) == 1.45


def test_no_line_crosses_a_silence(service, overloaded):
    start_s = overloaded.start_s
    feed = series_of(trends_of(service, since=start_s, until=start_s + 170), "f_mm_min")
    for series in feed.values():
        assert np.isnan(drawn_at(series, start_s + np.mean(SILENCE_S)))
        assert np.isfinite(drawn_at(series, start_s + np.arange(10, SILENCE_S[0] - 1))).all()
        assert (np.diff(series["epoch_s"]) > 0).all()
    within = trends_of(service, since=start_s + SILENCE_S[1] - 12, until=start_s + SILENCE_S[1] - 2)
    assert "measured" not in series_of(within, "f_mm_min")


@pytest.mark.parametrize("keeps_rows", [True, False])
def test_a_week_has_the_peaks_whose_rows_are_gone_and_a_gap_for_each_idle_hour(
    service, overloaded, keeps_rows
):
    old_s = (overloaded.start_s // HOUR_S - 100) * HOUR_S
    count = len(tables.CURVES)
    write(
        service.config.store,
        [
            Peaks(
                ("mill1", minutes, minute_of(timestamp(old_s + hour * HOUR_S))), (7.0,) * 2 * count
            )
            for hour in (0, 1, 2, 4, 5)
            for minutes in (1, 60)
        ],
    )
    if not keeps_rows:
        engine = open_database(service.config.store)
        with engine.begin() as connection:
            connection.execute(delete(tables.telemetry))
        engine.dispose()
    trends = trends_of(service, since=old_s - 60 * HOUR_S, until=overloaded.start_s + 170)
    speed = series_of(trends, "n_rpm")["measured"]
    assert speed["values"].count(7) == 5
    assert np.isnan(drawn_at(speed, old_s + 3.5 * HOUR_S))
    load = series_of(trends, "load_percent")["measured"]
    assert max(filter(None, load["values"])) == PEAK_PERCENT


def test_a_flood_of_alarms_is_thinned_and_loses_no_kind(history):
    def alarm(at_s, kind, active=True):
        said = {"machine": "flooded", "tool": "1", "alarm": kind, "active": active}
        return of_alarm(said | {"ts": timestamp(at_s)})

    flood = [alarm(1e9 + second, "overload", second % 2 == 0) for second in range(2000)]
    write(history.store, [*flood, alarm(1e9 + 777, "load_drop"), alarm(1e9 + 5, "no_load", False)])
    with reading(history.store) as connection:
        raised = raised_alarms(connection, "flooded", 1e9, 1e9 + 2000)
    assert 100 < len(raised) <= 242 and raised[0] == (timestamp(1e9), "overload")
    assert [each for each in raised if each[1] != "overload"] == [
        (timestamp(1e9 + 777), "load_drop")
    ]
