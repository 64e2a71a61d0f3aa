"""Ordinary use that could stop or mislead the service, seen from outside: by MQTT and SQL."""

import json
import os
import signal
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import replace
from http.client import HTTPConnection

import pytest
from support.running import RunningService, free_port, wait_for
from support.shop import CUTTING
from support.slots import MILL, PART, write_mill, write_part
from support.web import add_user

from edgeopt.connect.messages import Telemetry, validate
from edgeopt.service.config.loader import load_config
from edgeopt.service.fleet import Stored

FOLLOWING = {"tool": 1, "n_rpm": 3000, "f_mm_min": 900, "program": "part.nc", "x_mm": 30}
IN_A_SIDE_CUT = FOLLOWING | {"line": 11, "y_mm": 83.6, "z_mm": -3}
LOADED = {"tool": 1, "n_rpm": 3000, "f_mm_min": 600, "power_kw": 0.6}


@pytest.fixture
def mill(tmp_path, pinned, port, watcher):
    started = []

    def run(extra=""):
        started.append(RunningService(write_mill(tmp_path, pinned, port, extra)))
        watcher.wait_status("online")
        return started[-1]

    yield run
    for service in started:
        assert service.stop() == 0 and "Traceback" not in service.log()


def source_of(answer):
    return (answer["engagement"] or {}).get("source")


def tell(service, watcher, machine, command, **fields):
    """Returns the command's outcome."""
    [(count,)] = service.sql("SELECT count(*) FROM commands")
    watcher.send(f"{machine}/command", {"command": command, **fields})
    query = "SELECT outcome FROM commands ORDER BY rowid LIMIT 1 OFFSET ?"
    return wait_for(lambda: service.sql(query, count))[0][0]


def reload(service, edit):
    count, path = service.log().count("Reloaded"), service.command[-1]
    path.write_text(edit(path.read_text()))
    service.process.send_signal(signal.SIGHUP)
    wait_for(lambda: service.log().count("Reloaded") > count)


def restart(service, watcher, how=signal.SIGTERM):
    service.stop(how)
    watcher.wait_status("offline")
    service.start()
    watcher.wait_status("online")


def cut_a_part(watcher, program, **fields):
    """A whole part, with a load but no file. It takes no time, as only its stamps are spread."""
    at = LOADED | {"program": program} | fields
    watcher.send("vmc/telemetry", at | {"state": "idle", "line": 1})
    watcher.send("vmc/telemetry", at | {"state": "rapid", "line": 2})
    for line in range(3, 40):
        watcher.send("vmc/telemetry", at | {"line": line})
    watcher.send("vmc/telemetry", at | {"state": "idle", "line": 1})


def test_a_depth_that_comes_in_mid_search_of_a_load_stops_nothing(mill, watcher):
    mill()
    watcher.ask(LOADED, "vmc", lambda answer: source_of(answer) == "load")
    for turn in range(60):
        watcher.send("vmc/context", {"clear": True})
        watcher.send("vmc/telemetry", LOADED | {"f_mm_min": 300 + 300 * (turn % 2)})
        time.sleep(0.0005 * (turn % 12))
        watcher.send("vmc/context", {"ap_mm": 9, "ae_mm": 12})
        time.sleep(0.02)
    unloaded = {name: value for name, value in LOADED.items() if name != "power_kw"}
    watcher.ask(unloaded | {"ap_mm": 3, "ae_mm": 6}, "vmc", status="recommend")
    assert "internal_error" not in {answer["reason"] for answer in watcher.answers("vmc")}


def test_a_plan_is_looked_up_while_another_machine_waits_for_the_device(mill, watcher, tmp_path):
    lathe = "[machines.other]\nn_rpm = [100, 12000]\nf_mm_min = [10, 10000]\n"
    service = mill(f'{lathe}material = "steel"\ntools = {{ 1 = "em12" }}\n')
    write_part(tmp_path)
    given = LOADED | {"ap_mm": 1, "ae_mm": 2, "power_kw": None}
    watcher.ask(given, "other", status="recommend")
    wait_for(lambda: source_of(watcher.ask(IN_A_SIDE_CUT, "vmc")) == "program")
    for child in (children := service.children()):
        os.kill(child, signal.SIGSTOP)
    try:
        watcher.send("other/telemetry", given | {"ap_mm": 2.5})
        wait_for(lambda: service.sql("SELECT 1 FROM given_values WHERE value = 2.5"))
        assert all(source_of(watcher.ask(IN_A_SIDE_CUT, "vmc")) == "program" for _ in range(2))
        assert not [each for each in watcher.answers("other") if each["reason"] == "device_error"]
    finally:
        for child in children:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGCONT)


def test_lobes_that_are_not_ready_hold_only_their_own_machine(mill, watcher):
    mode = 'axis = "x", frequency_hz = 900, damping = 0.03, stiffness_n_m = 8e6'
    mill(
        MILL.format(name="other").replace('"em12"', '"long"')
        + f'[tools.long]\ntype = "ball"\ndiameter_mm = 10\nmodes = [{{ {mode} }}]\n'
    )
    cut = {"tool": 1, "n_rpm": 3000, "f_mm_min": 600, "ap_mm": 1, "ae_mm": 3}
    watcher.ask(cut, "vmc", status="recommend")
    held = watcher.ask(cut | {"material": "6061"}, "other", reason="missing_input")
    assert "lobes of [tools.long]" in held["detail"]
    watcher.ask(cut, "vmc", status="recommend")
    watcher.ask(cut | {"material": "6061"}, "other", status="recommend")


def test_chatter_at_the_lowest_speed_of_a_recipe_with_no_limits(port, watcher, start):
    limits = "limits.ra_um.max = 1.0\nlimits.force_n.max = 250\n"
    service = start(port, "spindle_override_percent = [100, 100]", (limits, ""))
    watcher.wait_status("online")

    def answer_to_chatter(machine):
        watcher.ask(slowest := CUTTING | {"n_rpm": 850}, machine, status="recommend")
        assert "remembered" in tell(service, watcher, machine, "chatter")
        return watcher.ask(slowest, machine, lambda said: "goes down" not in (said["detail"] or ""))

    assert answer_to_chatter("lathe1")["n_rpm"] > 880  # the model knows no lower speed
    locked = answer_to_chatter("lathe2")
    assert locked["reason"] == "infeasible" and "chatter" in locked["detail"]


def test_chatter_with_a_locked_spindle_and_only_a_load(mill, watcher):
    service = mill("spindle_override_percent = [100, 100]")
    light = LOADED | {"tool": 2, "power_kw": 0.3}
    for _ in range(3):
        watcher.ask(light, "vmc", lambda answer: source_of(answer) == "load")
    assert "No other speed" in tell(service, watcher, "vmc", "chatter")
    assert "chatter" in watcher.ask(light, "vmc", reason="infeasible")["detail"]
    for power_kw in (0.1, 0.3) * 5:
        assert watcher.ask(light | {"power_kw": power_kw}, "vmc")["reason"] == "infeasible"


def test_taught_parts_are_read_when_they_run_and_outlive_a_reload(mill, watcher):
    service = mill()
    for program in ("a", "a", "b", "c", "d", "e", "f"):
        cut_a_part(watcher, program)
    wait_for(lambda: len(service.sql("SELECT 1 FROM profiles")) >= 5)
    in_part_a = LOADED | {"program": "a", "line": 9}
    watcher.ask(in_part_a, "vmc", lambda answer: source_of(answer) == "taught")

    service.stop()
    with closing(sqlite3.connect(service.folder / "edgeopt.db")) as connection, connection:
        connection.execute("UPDATE profiles SET samples = 'never read' WHERE program != 'a'")
    restart(service, watcher)
    watcher.ask(in_part_a, "vmc", lambda answer: source_of(answer) == "taught")

    reload(service, lambda text: text.replace('"1" = "em12"', '"1" = "drill"'))
    time.sleep(1.5)  # an answer is due before the next reading
    watcher.ask(in_part_a, "vmc", lambda answer: source_of(answer) != "taught")
    assert "internal_error" not in {answer["reason"] for answer in watcher.answers("vmc")}


def test_a_machine_that_is_removed_and_put_back_is_answered(service, watcher):
    whole = service.command[-1].read_text()
    for _ in range(40):
        watcher.send("lathe2/context", {"tool": 1, "ap_mm": 0.5})
    tell(service, watcher, "lathe2", "pause")
    watcher.ask(CUTTING, "lathe2", reason="paused")
    reload(service, lambda text: text.partition("[machines.lathe2]")[0])
    reload(service, lambda _: whole)
    watcher.ask(CUTTING, "lathe2", reason="paused")
    tell(service, watcher, "lathe2", "resume")
    watcher.ask(CUTTING, "lathe2", status="recommend")


def test_every_number_is_read_in_one_way(port, watcher, start):
    adaptive = '[recipes.finish.adaptive]\nsignal = "load_percent"\noverload_above = 100\n'
    service = start(port, adaptive + "air_below = 5")
    watcher.wait_status("online")
    for load in ({"force_n": "900.0"}, {"force_n": -900}, {"load_percent": -140}):
        watcher.ask(CUTTING | {"tool": 2}, "lathe2", reason="unknown_tool")
        answer = watcher.ask(CUTTING | load, "lathe2", phase="overload")
        assert answer["feed_override_percent"] < 100
    odd = {"power_kw": "9,0", "force_n": True, "load_percent": "high", "x_mm": "?", "z_mm": [1]}
    for name, value in odd.items():
        watcher.send("lathe1/telemetry", CUTTING | {name: value})
    wait_for(lambda: len(service.sql("SELECT 1 FROM rejected")) == len(odd))
    assert [reason.split()[0] for (reason,) in service.sql("SELECT reason FROM rejected")] == [*odd]
    assert len(service.sql("SELECT 1 FROM telemetry WHERE machine = 'lathe1'")) == 2
    watcher.send("lathe1/measurement", {"tool": 1, "ra_um": "0.8", "part": "17"})
    assert wait_for(lambda: service.sql("SELECT name, value FROM measurements")) == [("ra_um", 0.8)]


def test_a_file_that_changed_in_mid_run_is_not_trusted_until_it_begins_again(
    mill, watcher, tmp_path
):
    service = mill()
    write_part(tmp_path)

    def wait_distrusted():
        def is_settled(answer):
            return source_of(answer) == "program" or "changed while" in (answer["detail"] or "")

        assert source_of(watcher.ask(IN_A_SIDE_CUT, "vmc", is_settled)) != "program"

    watcher.ask(IN_A_SIDE_CUT, "vmc", lambda answer: source_of(answer) == "program")
    write_part(tmp_path, PART.replace("Z-3", "Z-1"))
    watcher.ask(IN_A_SIDE_CUT, "vmc", lambda answer: source_of(answer) != "program")
    wait_distrusted()
    called = FOLLOWING | {"program": "O9001", "line": 2}
    watcher.ask(called, "vmc", lambda answer: "O9001" in (answer["detail"] or ""))
    wait_distrusted()
    restart(service, watcher, signal.SIGKILL)
    wait_distrusted()
    for _ in range(5):
        watcher.ask(FOLLOWING | {"state": "rapid", "line": 5}, "vmc")
    watcher.ask(IN_A_SIDE_CUT | {"z_mm": -1}, "vmc", lambda said: source_of(said) == "program")


def test_a_mistyped_roughness_is_asked_about_and_can_be_withdrawn(service, watcher):
    def target():
        watcher.ask(CUTTING, status="recommend")
        return watcher.ask(CUTTING, status="recommend")["target"]

    assert "teaches nothing" in tell(service, watcher, "lathe1", "measure", tool=1, ra_um=0.4)
    before = target()
    watcher.ask(CUTTING | {"state": "idle"}, reason="not_cutting")
    restart(service, watcher)
    assert "far from" in tell(service, watcher, "lathe1", "measure", tool=1, ra_um=4)
    assert "is taken" in tell(
        service, watcher, "lathe1", "measure", tool=1, ra_um=4, confirmed=True
    )
    assert wait_for(lambda: service.sql("SELECT measured FROM observations")) == [(4,)]
    assert target()["f_mm_min"] < 0.8 * before["f_mm_min"]

    restart(service, watcher)
    assert "withdrawn" in tell(service, watcher, "lathe1", "withdraw", tool=1)
    assert target() == pytest.approx(before, rel=0.005)
    assert service.sql("SELECT value FROM measurements WHERE withdrawn IS NOT NULL") == [(4,)]
    assert not service.sql("SELECT 1 FROM observations UNION SELECT 1 FROM prediction_error")


def test_a_second_tap_and_a_repeated_command_count_once(service, watcher):
    watcher.ask(CUTTING, "lathe2", status="recommend")
    assert "speed goes to" in tell(service, watcher, "lathe2", "chatter")
    assert "already" in tell(service, watcher, "lathe2", "chatter")
    assert "forgotten" in tell(service, watcher, "lathe2", "undo_chatter")
    assert "Refused" in tell(service, watcher, "lathe2", "undo_chatter")
    for _ in range(2):
        watcher.send("lathe2/command", {"command": "measure", "ra_um": 0.4, "id": "gauge-7"})
    tell(service, watcher, "lathe2", "pause")
    wait_for(lambda: service.sql("SELECT 1 FROM commands WHERE command = 'pause'"))
    assert len(service.sql("SELECT 1 FROM measurements")) == 1
    watcher.ask(CUTTING, "lathe2", reason="paused")
    said = tell(service, watcher, "lathe2", "chatter")
    assert "paused" in said and "goes to" not in said
    [(reports,)] = service.sql("SELECT value FROM machine_memories WHERE name = 'chatter'")
    assert [len(each) for each in json.loads(reports).values()] == [1]


def test_a_command_is_confirmed_only_once_it_is_stored(port, watcher, start):
    service = start(port, f'[web]\nlisten = "127.0.0.1:{(web := free_port())}"')
    token = add_user(load_config(service.command[-1]), "otto", "operator")
    watcher.wait_status("online")

    def give(command):
        with closing(HTTPConnection("127.0.0.1", web)) as page:
            body, login = json.dumps({"command": command}), {"Authorization": f"Bearer {token}"}
            page.request("POST", "/api/machines/lathe1/command", body, login)
            return (reply := page.getresponse()).status, reply.read().decode()

    with closing(sqlite3.connect(service.folder / "edgeopt.db")) as analyst:
        analyst.execute("BEGIN IMMEDIATE")
        status, said = give("pause")
    assert status == 503 and "not stored yet" in said
    assert give("resume")[0] == 200
    assert service.sql("SELECT command FROM commands ORDER BY ts") == [("pause",), ("resume",)]


def test_a_reload_to_a_model_without_the_measured_load_fails_no_decision(offline, tmp_path, pinned):
    mill = load_config(write_mill(tmp_path, pinned))
    (run := offline()).fleet.adopt(mill.machines, mill.models, Stored([], []))
    state, loaded = run.fleet.states["vmc"], LOADED | {"ap_mm": 3, "ae_mm": 6, "torque_nm": 2}
    for now_s in (0.0, 0.1, 0.2):
        state.on_telemetry(validate(Telemetry, loaded).reading(), now_s, 0.0)
    assert "torque_nm" in {load.name for load in state.problem(0.2).measured}
    lathe = run.config.machines["lathe1"]
    state.adopt(replace(lathe, name="vmc"))
    assert not state.reactions.peak.peaks()
