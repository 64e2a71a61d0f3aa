"""The setting, the next operation, the edges' lives and each machine's condition, in the API."""

from collections import Counter
from dataclasses import replace
from itertools import product
from types import SimpleNamespace
from typing import get_args

import pytest
from support.floor import floor_in
from support.history import END_S, write
from support.web import client_of, stand_in

from edgeopt.control.route import Stop
from edgeopt.control.runs import Run, RunWatch
from edgeopt.cutting.hold import HoldReason
from edgeopt.cutting.problem import AlarmKind, State
from edgeopt.cutting.recommendation import timestamp
from edgeopt.history import answers
from edgeopt.history.store import tables
from edgeopt.history.store.database import reading
from edgeopt.history.store.rows import Row
from edgeopt.service import records
from edgeopt.web.documents.status import status_of

pytest_plugins = ["support.history"]

BADGES = {
    "alarm": {"Alarm"},
    "hold": {"Hold", "Hold: paused"},
    "advised": {"Advising", "Automatic"},
    "idle": {"Not cutting"},
    "offline": {"Offline"},
}


@pytest.fixture(params=["advise", "auto"])
def floor(request, tmp_path, pinned):
    with floor_in(tmp_path, pinned, request.param) as made:
        yield made


def asked(service, address="/api/machines/vmc"):
    with client_of(service) as client:
        return client.get(address).json


def lives(floor):
    return {each["tool"]: each for each in asked(floor.service)["tool_lives"]}


def test_what_is_foretold_comes_true(floor):
    floor.command(command="new_edge", tool="1")
    floor.command(command="measure", tool="2", wear_mm=0.24, confirmed=True)
    floor.run_to(7, 1)
    first = asked(floor.service)
    setting, coming = first["setting"], first["next_operation"]
    assert first["recommendation"]["operation"].items() <= setting.items()
    # The plunge at F300 comes first, and the slot at F1200 is the work.
    assert setting["f_mm_min"] == 12 * setting["feed_override_percent"] < 1200
    assert setting["n_rpm"] == 45 * setting["spindle_override_percent"]
    assert floor.run_to(8) == pytest.approx(coming["in_s"], abs=0.5)
    floor.run_to(13)
    came = asked(floor.service)["setting"]
    assert (came["tool"], came["first_line"]) == (coming["tool"], coming["first_line"]) == ("2", 11)
    assert (came["n_rpm"], came["f_mm_min"]) == (coming["n_rpm"], coming["f_mm_min"])
    floor.run_to(18)
    assert "the end of the program" in asked(floor.service)["next_operation"]["words"]["title"]

    planned, new, unknown = first["tool_lives"]
    assert [each["tool"] for each in first["tool_lives"]] == ["2", "1", "3"]
    assert planned["parts_from"] == new["parts_from"] == "plan"
    assert not (planned["is_upper_bound"] or new["is_upper_bound"])
    assert unknown["words"]["left"] == "age unknown"
    assert not any(isinstance(value, float) for value in unknown.values())
    floor.run_to(7, 1)
    counted = lives(floor)
    assert counted["1"]["parts_from"] == "parts" and counted["3"]["parts_left"] is None
    assert counted["1"]["parts_left"] == pytest.approx(new["parts_left"], rel=0.1)
    assert asked(floor.service, "/api/machines")["machines"][0]["worn_edge"] is None
    parts = 0
    while floor.state.given.by_tool["2"]["wear_mm"] < 0.3:
        floor.run_to(7, 1)
        parts += 1
    assert parts == counted["2"]["parts_left"] + 1 and abs(parts - planned["parts_left"]) <= 1
    worn = asked(floor.service, "/api/machines")["machines"][0]["worn_edge"]
    assert (worn["tool"], worn["words"]["left"]) == ("2", "used up")
    floor.command(command="new_edge", tool="2")
    assert lives(floor)["2"]["parts_left"] == pytest.approx(5 * planned["parts_left"], abs=5)


def test_with_no_stock_a_mills_life_is_only_an_upper_bound(tmp_path, pinned):
    with floor_in(tmp_path, pinned, job=None) as floor:
        for tool in "13":
            floor.command(command="new_edge", tool=tool)
        floor.run_to(7, 1)
        mill, drill = map(lives(floor).get, "13")
    assert mill["is_upper_bound"] and mill["words"]["left"].startswith("at most")
    assert drill["parts_left"] and not drill["is_upper_bound"]


@pytest.mark.parametrize("floor", ["advise"], indirect=True)
def test_a_person_is_told_which_knob_to_turn_first(floor):
    floor.run_to(7, 1)
    floor.say(4, program="other", line=None, ap_mm=2, ae_mm=6)
    setting = asked(floor.service)["setting"]
    assert setting["source"] == "answer" and setting["spindle_override_percent"] < 100
    assert setting["words"]["note"] == "Set the feed override first."


def test_a_part_that_a_restart_has_cut_in_two_is_not_counted():
    watch = RunWatch()
    watch.restore(run := Run("a", 0, 10, is_whole=True, life_used={"1": 0.01}), Stop(10))
    assert watch.current is run and watch.life_by_part() == {}


def test_with_no_program_the_setting_is_the_answers(shift, tmp_path, monkeypatch):
    monkeypatch.setattr(answers, "time", SimpleNamespace(time=lambda: END_S))
    service = stand_in(shift.config, tmp_path)
    lathe, silent = (asked(service, f"/api/machines/{name}") for name in ("lathe1", "silent"))
    for key in ("spindle_override_percent", "feed_override_percent", "n_rpm", "f_mm_min"):
        assert lathe["setting"][key] == lathe["recommendation"][key]
        assert silent["setting"][key] is None
    assert lathe["setting"]["source"] == "answer" and lathe["next_operation"] is None


def test_badges_counts_and_filters_agree_on_every_kind_of_answer(shift, tmp_path, monkeypatch):
    monkeypatch.setattr(answers, "time", SimpleNamespace(time=lambda: END_S))
    service, changes, wanted = stand_in(shift.config, tmp_path), [], {}
    with reading(service.config.store) as connection:
        last = answers.read_fleet(connection, "mill1")[0].answer
    reasons, alarms = (None, *get_args(HoldReason)), (None, *get_args(AlarmKind))
    kinds = [*product(reasons, get_args(State), [None], [0])]
    kinds += product([None, "stale", "not_cutting"], ["idle"], alarms, [0, 60])
    for number, (reason, state, alarm, age_s) in enumerate(kinds):
        name, ts = f"k{number}", timestamp(END_S - age_s)
        message = last.message | {"id": name, "machine": name, "reason": reason, "alarm": alarm}
        message |= {"ts": ts, "valid_until": timestamp(END_S - age_s + 5)}
        heard = {"machine": name, "ts": ts, "received_at": ts, "state": state, "payload": "{}"}
        changes += (
            Row(tables.machines, {"machine": name, "box": None}),
            Row(tables.telemetry, heard),
        )
        changes += records.of_answer(message, records.to_text(message), None, {"state": state})
        by_reason = {None: "advised", "not_cutting": "idle"}.get(reason, "hold")
        wanted[name] = "alarm" if state == "alarm" else by_reason
        wanted[name] = "offline" if reason == "stale" else wanted[name]
        wanted[name] = "offline" if age_s else "alarm" if alarm else wanted[name]
    write(service.config.store, changes)
    machines = dict.fromkeys(wanted, service.config.machines["silent"])
    service.config, found = replace(service.config, machines=machines), {}
    with client_of(service) as client:
        for condition, badges in BADGES.items():
            address = f"/api/machines?find=k&condition={condition}"
            fleet = client.get(address).json
            for page in range(1, fleet["pages"] + 1):
                for card in client.get(f"{address}&page={page}").json["machines"]:
                    assert card["words"]["badge"]["text"] in badges
                    assert (card["words"]["badge"]["look"] == "alarm") == (condition == "alarm")
                    found[card["machine"]] = condition
    assert found == wanted and Counter(fleet["counts"]) == Counter(wanted.values())
    assert status_of(None).condition == "offline"


@pytest.mark.parametrize("floor", ["advise"], indirect=True)
def test_a_paused_machine_that_falls_silent_is_offline(floor):
    floor.run_to(7, 1)
    floor.command(command="pause")
    floor.say(state="idle")
    assert asked(floor.service)["condition"] == "hold"
    floor.say(30)
    machine = asked(floor.service)
    assert (machine["condition"], machine["running"], machine["ahead"]) == ("offline", None, None)
    assert machine["is_paused"] and machine["next_operation"] is None
