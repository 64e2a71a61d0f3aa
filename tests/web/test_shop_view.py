"""The shop's view against plain SQL over the raw readings, on both databases."""

import math
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

import pytest
from sqlalchemy import delete, text
from support.history import ODD_MACHINE, SCRIPT, write
from support.shop_days import HEAVY_PART, PROGRAM, SHIFTS, SLOW_PART, ZONE, Floor, local_s
from support.stores import transaction
from support.web import StandIn, client_of, stand_in

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.store import tables
from edgeopt.history.store.database import open_database, reading

pytest_plugins = ["support.history"]

STATES = {"cutting_s": "'cutting', 'tapping'", "rapid_s": "'rapid'"}
STATES |= {"idle_s": "'idle'", "alarm_s": "'alarm'"}
MACHINES = "mill1", ODD_MACHINE
# Around the ends of shifts, both midnights, and the hours that the clocks skip and repeat.
WORKED_UTC = [
    *("2026-03-28T13:20", "2026-03-28T21:00", "2026-03-28T22:50", "2026-03-28T23:50"),
    *("2026-03-29T00:50", "2026-03-29T03:50", "2026-10-24T23:50", "2026-10-25T00:50"),
]
# By hand: each period, and its shifts in UTC.
PERIODS = {
    ("2026-03-28 night", "2026-03-28 night"): {"night": [("2026-03-28T21:10", "2026-03-29T04:00")]},
    ("2026-10-24 night", "2026-10-24 night"): {"night": [("2026-10-24T20:10", "2026-10-25T05:00")]},
    ("2026-03-28T14:23", "2026-03-29"): {
        "early": [("2026-03-28T13:23", "2026-03-28T13:30")],
        "night": [
            ("2026-03-28T21:10", "2026-03-29T04:00"),
            ("2026-03-29T20:10", "2026-03-29T22:00"),
        ],
        None: [("2026-03-28T13:30", "2026-03-28T21:10"), ("2026-03-29T04:00", "2026-03-29T20:10")],
    },
    ("2026-03-29", "2026-03-29T03:04"): {"night": [("2026-03-28T23:00", "2026-03-29T01:04")]},
}
_SECONDS = {
    "sqlite": "unixepoch(substr(ts, 1, 19)) + substr(ts, 21, 3) / 1000.0",
    "postgresql": "extract(epoch FROM CAST(ts AS timestamptz))",
}


def utc_s(minute):
    return datetime.fromisoformat(f"{minute}Z").timestamp()


def by_sql(store, machine, spans_s):
    """A state lasts until the next reading, if that comes within five seconds."""
    sums = dict.fromkeys(STATES, 0.0)
    with reading(store) as connection:
        seconds = _SECONDS[connection.dialect.name]
        for name, states in STATES.items():
            query = text(f"""
                SELECT coalesce(sum(CASE WHEN next_s < :end THEN next_s ELSE :end END
                    - CASE WHEN at_s > :start THEN at_s ELSE :start END), 0)
                FROM (
                    SELECT state, {seconds} AS at_s, lead({seconds}) OVER (ORDER BY ts) AS next_s
                    FROM telemetry WHERE machine = :machine) AS readings
                WHERE state IN ({states}) AND next_s - at_s <= 5
                    AND next_s > :start AND at_s < :end""")
            for start, end in spans_s:
                known = {"machine": machine, "start": start, "end": end}
                sums[name] += float(connection.scalar(query, known))
    return sums | {"no_data_s": sum(end - start for start, end in spans_s) - sum(sums.values())}


@contextmanager
def asking(config, store, **keys):
    keys = {"time_zone": ZONE, "shifts": SHIFTS} | keys
    file = stand_in(config, **keys).config.file
    place = {"url": store} if isinstance(store, str) else {"path": store}
    file = file.model_copy(update={"store": type(file.store)(**place)})
    with client_of(StandIn(replace(config, file=file))) as client:
        yield client


def ask(client, path, since, until=None, **more):
    response = client.get(path, query_string={"since": since, "until": until} | more)
    assert response.status_code == 200, response.text
    return response.json


def times_of(document):
    return {name: document[name] for name in (*STATES, "no_data_s")}


@pytest.fixture(scope="module")
def worked(shift):
    floor = Floor(shift.config)
    for start_s in map(utc_s, WORKED_UTC):
        floor.work(MACHINES, start_s, start_s + 1200)
    return floor.stop()


def assert_equals_sql(config, store, expected=None):
    found = {}
    with asking(config, store) as client:
        for (since, until), shifts in PERIODS.items():
            view = ask(client, "/api/shop", since, until)
            for machine in (each for each in view["machines"] if each["machine"] in MACHINES):
                assert [each["shift"] for each in machine["shifts"]] == list(shifts)
                for each in machine["shifts"]:
                    key = since, machine["machine"], each["shift"]
                    spans_s = [tuple(map(utc_s, span)) for span in shifts[each["shift"]]]
                    found[key] = expected[key] if expected else by_sql(store, key[1], spans_s)
                    assert times_of(each) == pytest.approx(found[key], abs=0.011)
            for name, total in times_of(view["total"]).items():
                parts = [s[name] for machine in view["machines"] for s in machine["shifts"]]
                assert total == pytest.approx(sum(parts), abs=0.1)
    assert len(found) == 12 and all(sum(s[name] for s in found.values()) > 600 for name in STATES)
    return found


def test_the_sums_equal_sql_and_outlive_the_readings(shift, worked, store):
    write(store, worked)
    found = assert_equals_sql(shift.config, store)
    nights_h = [
        sum(found[f"{d} night", "mill1", "night"].values()) / 3600
        for d in ("2026-03-28", "2026-10-24")
    ]
    assert nights_h == pytest.approx([6 + 5 / 6, 8 + 5 / 6])
    with transaction(store) as connection:
        connection.execute(delete(tables.stored(tables.telemetry)))
    assert_equals_sql(shift.config, store, found)


def test_the_upgrade_counts_the_readings_of_an_older_history(
    shift, worked, store, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # where the backup of PostgreSQL goes
    write(store, worked)
    with transaction(store) as connection:
        for table in (tables.state_times, tables.run_loads):
            table.drop(connection)
        connection.execute(text("UPDATE alembic_version SET version_num = '0010'"))
    open_database(store).dispose()
    assert_equals_sql(shift.config, store)


def test_with_no_shifts_there_is_one_bar_and_silence_is_not_idle(shift, worked, tmp_path):
    write(store := tmp_path / "a.db", worked)
    with asking(shift.config, store, shifts={}, time_zone="Asia/Kathmandu") as client:
        machines = {
            m["machine"]: m
            for m in ask(client, "/api/shop", "2026-03-29", "2026-03-29")["machines"]
        }
    [only] = machines["mill1"]["shifts"]
    day_s = utc_s("2026-03-28T18:15"), utc_s("2026-03-29T18:15")
    assert only["shift"] is None
    assert times_of(only) == pytest.approx(by_sql(store, "mill1", [day_s]), abs=0.011)
    assert times_of(machines["silent"]) == dict.fromkeys(STATES, 0) | {"no_data_s": 86400}


@pytest.mark.parametrize("way", ["backlog", "overtaken", "fast clock"])
def test_a_reading_counts_once_and_when_it_was_taken(shift, tmp_path, way):
    floor, start_s = Floor(shift.config), local_s("2026-03-02T10:00")
    for at_s in (start_s + second for second in range(121)):
        if way == "backlog":
            floor.send("mill1", at_s, "rapid", arrives_s=start_s + 7200, waited_s=math.inf)
        elif way == "fast clock":
            floor.send("mill1", at_s + 7200, "rapid", arrives_s=at_s)
        else:
            floor.send("mill1", at_s, "rapid")
            floor.send("mill1", at_s - 2.5, "idle", arrives_s=at_s)
    write(store := tmp_path / "a.db", floor.stop())
    with asking(shift.config, store) as client:
        view = ask(client, "/api/shop/mill1", "2026-03-02T09:59", "2026-03-02T10:03")
    assert list(times_of(view).values()) == [0, 120, 0, 0, 120]


def test_time_that_is_yet_to_come_or_to_be_stored_is_not_missing(shift, tmp_path, monkeypatch):
    floor, start_s = Floor(shift.config), local_s("2026-03-02T06:00")
    for second in range(124):
        floor.send("mill1", start_s + second, "idle")
    write(store := tmp_path / "a.db", floor.changes)
    monkeypatch.setattr(time, "time", lambda: start_s + 124)
    with asking(shift.config, store) as client:
        view = ask(client, "/api/shop/mill1", "early", "early")
    assert view["until"] == timestamp(start_s + 124)
    assert list(times_of(view).values()) == [0, 0, 120, 0, 0]


def test_the_odd_parts_stand_out_and_their_loads_equal_sql(shift, store):
    (floor := Floor(shift.config)).make_parts("mill1", local_s("2026-03-02T23:55"))
    write(store, floor.stop())
    with asking(shift.config, store) as client:
        view = ask(client, "/api/shop/mill1", "2026-03-02 night", "2026-03-02 night")
        few = ask(client, "/api/shop/mill1", "2026-03-02T23:58", "2026-03-02")
        other = ask(client, "/api/shop/mill1", "2026-03-02", program="no\0such")
        page = client.get("/shop/mill1?since=2026-03-02").text
    assert view["programs"] == [{"program": PROGRAM, "runs": 12}] and view["load"] == "power_kw"
    odd = {place: part["odd"] for place, part in enumerate(view["parts"]) if part["odd"]}
    assert odd == {SLOW_PART: ["cycle_s"], HEAVY_PART: ["peak_load"]}
    assert few["parts"] and not few["is_judged"] and other["parts"] == []
    assert "&lt;script&gt;" in page and SCRIPT not in page
    with reading(store) as connection:
        field = {"sqlite": "json_extract(payload, '$.power_kw')"}.get(
            connection.dialect.name, "CAST(CAST(payload AS json) ->> 'power_kw' AS float8)"
        )
        query = f"""SELECT avg({field}), max({field}) FROM telemetry
            WHERE state = 'cutting' AND ts >= :started AND ts <= :ended"""
        for part in view["parts"]:
            loads = connection.execute(text(query), part).one()
            assert (part["mean_load"], part["peak_load"]) == pytest.approx(tuple(loads))


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("since=soon", "should be a day or a time"),
        ("since=2026-03-02&until=2026-03-01", "is not before until"),
        ("since=2999-01-01", "has not begun"),
        ("since=2020-01-01", "366 days at most"),
        ("since=1900-01-01&until=1900-01-02", "from 1970 on"),
        ("since=0001-01-01", "should be a day"),
        ("page=0", "whole number"),
    ],
)
def test_a_bad_question_is_explained(shift, query, said):
    with asking(shift.config, shift.config.store) as client:
        for path in ("/shop", "/api/shop"):
            assert (response := client.get(f"{path}?{query}")).status_code == 400
            assert said in response.text and "--since" not in response.text
        assert client.get("/shop/mill9").status_code == 404


def test_many_machines_come_in_pages_and_a_removed_one_only_with_its_time(shift, tmp_path):
    write(store := tmp_path / "a.db", [])
    with transaction(store) as connection:
        for number in range(60):
            connection.execute(tables.machines.insert().values(machine=f"old{number}"))
            row = f"old{number}", 60, "2026-03-02T10:00", 3600, 0, 0, 0
            connection.execute(tables.state_times.insert().values(row))
    with asking(shift.config, store) as client:
        pages = [ask(client, "/api/shop", "2026-03-02", find="OLD", page=n) for n in (1, 2)]
        second = client.get("/shop?since=2026-03-02&find=OLD&page=2").text
        later = ask(client, "/api/shop", "2026-03-03")
    assert [m["machine"] for page in pages for m in page["machines"]] == [
        f"old{n}" for n in range(60)
    ]
    assert "These 12 machines" in second and "?page=1&amp;find=OLD&amp;since=2026-03-02" in second
    assert {each["machine"] for each in later["machines"]} == set(shift.config.machines)
