"""The bridge's units, modes, limits and look-ahead, on a fake LinuxCNC."""

import json
import math

import pytest
from support.linuxcnc_fake import fake_machines

from edgeopt.connect.linuxcnc.ini import read_ini
from edgeopt.connect.linuxcnc.program import read_program
from edgeopt.connect.messages import Telemetry, validate
from edgeopt.errors import InputError

THREAD = "T1 M6\nG1 Z-100\nG0 X9\nG33 Z-9 K1\nG1 X10\nG33 Z-9 K1\nG0 X10\nG1 Z-50\nM2\n"


@pytest.fixture
def make(tmp_path, monkeypatch):
    with fake_machines(tmp_path, monkeypatch) as make:
        yield make


@pytest.fixture
def machine(make):
    return make()


@pytest.mark.parametrize("machine_mm", [1, 25.4])
@pytest.mark.parametrize(("units", "f_word"), [(210, 127), (200, 5)])
def test_inch_and_metric_machines_and_programs(machine, machine_mm, units, f_word):
    machine.stat.linear_units = 1 / machine_mm
    machine.move(2, velocity=127 * 1.2 / 60 / machine_mm, f=f_word, units=units)
    machine.spindle["speed"] = -1000.0
    assert machine.advise(110, 120) == "applied"
    assert machine.telemetry() == {
        "state": "cutting",
        "tool": "1",
        "n_rpm": 1100,
        "programmed_n_rpm": 1000,
        "f_mm_min": 152.4,
        "programmed_f_mm_min": 127,
        "spindle_override_percent": 110,
        "feed_override_percent": 120,
        "program": "part.ngc",
        "line": 2,
        "x_mm": pytest.approx(47 * machine_mm),
        "y_mm": 0,
        "z_mm": 0,
        "operator_has_control": False,
    }


def test_the_position_is_the_programs_own(machine):
    stat = machine.stat
    stat.g5x_offset, stat.g92_offset, stat.tool_offset = (100, 50, -30), (1, 2, 3), (0, 0, 7)
    stat.rotation_xy, stat.position[:3] = 90.0, (100 - 22, 50 + 11, -25)
    assert [machine.telemetry()[f"{axis}_mm"] for axis in "xyz"] == [10, 20, -5]
    machine.move(2, diameter=70)
    assert machine.telemetry(1)["x_mm"] == 20


def test_feed_per_revolution_at_constant_surface_speed(machine):
    machine.spindle["speed"] = 1e30
    n_rpm = 300_000 / (math.pi * 94)
    machine.move(2, velocity=0.1 * n_rpm / 60, f=0.1, s=300, feed=950, speed=960)
    telemetry = machine.telemetry()
    assert "f_mm_min" not in telemetry
    assert (telemetry["f_mm_rev"], telemetry["programmed_f_mm_rev"]) == (0.1, 0.1)
    assert (telemetry["diameter_mm"], telemetry["programmed_vc_m_min"]) == (94, 300)
    assert telemetry["programmed_n_rpm"] == pytest.approx(n_rpm, rel=1e-5)

    machine.stat.position[0] = 3.0  # on the axis, with no D word
    assert validate(Telemetry, json.loads(json.dumps(machine.telemetry()))).n_rpm > 1e5
    machine.spindle["enabled"] = 0
    assert "programmed_vc_m_min" not in machine.telemetry()  # 0 is no valid speed
    machine.spindle["enabled"] = 1

    machine.stat.position[0], machine.spindle["speed"] = 23.0, 800.0
    machine.move(2)
    assert machine.telemetry()["diameter_mm"] == 40  # the service must not keep the last one
    machine.stat.tool_in_spindle = 2
    assert "diameter_mm" not in machine.telemetry()


def test_a_feed_that_is_not_the_tools_is_not_reported(machine):
    machine.move(2, feed=930)
    assert "G93" in machine.advise(100, 110)
    assert "f_mm_min" not in machine.telemetry()
    machine.move(2)
    machine.stat.poll = lambda: machine.stat.position.insert(3, machine.now_s)
    assert "f_mm_min" not in machine.telemetry()


@pytest.mark.parametrize(
    ("change", "state"),
    [
        ({"motion_type": 3}, "cutting"),
        ({"motion_type": 1}, "rapid"),
        ({"gcodes": (330, 10, 210, 940, 970)}, "cutting"),  # a line number, not G33
        ({"gcodes": (2, 760, 210, 940, 970)}, "threading"),
        ({"motion_type": 0, "current_vel": 0, "exec_state": 8, "delay_left": 1}, "idle"),
        ({"motion_type": 5}, "idle"),
        ({"paused": True}, "idle"),
        ({"interp_state": 1}, "idle"),
        ({"interp_state": 1, "task_state": 1}, "alarm"),
    ],
)
def test_states(machine, change, state):
    vars(machine.stat).update(change)
    assert machine.telemetry()["state"] == state


def test_a_corner_is_a_cut_but_a_feed_hold_is_not(machine):
    machine.telemetry()
    machine.stat.current_vel = 0
    assert machine.telemetry()["state"] == "cutting"
    assert machine.telemetry(after_s=0.2)["state"] == "idle"


def lock_feed(machine):
    machine.stat.feed_override_enabled = False


def lock_spindle(machine):
    machine.spindle["override_enabled"] = False


@pytest.mark.parametrize(
    ("change", "named", "acting"),
    [
        (lock_feed, "M50", (100, 100)),
        (lock_spindle, "M51", (100, 100)),
        (lambda m: setattr(m.stat, "adaptive_feed_enabled", True), "M52", (90, 80)),
        (lambda m: vars(m.stat).update(spindles=2, spindle=[m.spindle] * 2), "spindle", (90, 80)),
    ],
)
def test_half_a_pair_is_never_applied(machine, change, named, acting):
    assert machine.advise(90, 80) == "applied"
    change(machine)
    assert named in machine.advise(110, 120)
    telemetry = machine.telemetry()
    assert (telemetry["spindle_override_percent"], telemetry["feed_override_percent"]) == acting
    assert (machine.overrides, telemetry["operator_has_control"]) == (acting, False)


@pytest.mark.parametrize("lock", [lock_feed, lock_spindle])
def test_a_lock_that_splits_a_standing_pair_undoes_it_with_no_message(machine, lock):
    machine.advise(74, 70)
    lock(machine)
    machine.telemetry()
    assert machine.overrides == (100, 100)


@pytest.mark.parametrize(
    ("pair", "lock", "left"),
    [((90, 80), None, (90, 80)), ((40, 80), None, (100, 100)), ((90, 80), lock_feed, (100, 100))],
)
def test_a_fall_back_is_checked_like_advice(machine, pair, lock, left):
    machine.advise(110, 100)
    if lock:
        lock(machine)
    fall_back = {"spindle_override_percent": pair[0], "feed_override_percent": pair[1]}
    assert machine.advise(110, 200, fall_back=fall_back) != "applied"
    machine.telemetry()
    assert machine.overrides == left
    assert not lock or "feed" not in machine.writes


def test_a_locked_spindle_does_not_stop_a_cut_of_the_feed(machine):
    lock_spindle(machine)
    assert "M51" in machine.advise(100, 110)
    assert machine.advise(100, 50) == "applied"
    assert machine.telemetry()["feed_override_percent"] == 50


def test_an_empty_spindle_is_tool_0_and_leaves_the_operator_in_control(machine):
    machine.stat.tool_in_spindle = 0
    assert machine.telemetry()["tool"] == "0"
    machine.stat.feedrate = 0.6
    assert machine.telemetry()["operator_has_control"]


def test_the_program_keeps_its_name_in_a_subroutine(machine, tmp_path):
    machine.telemetry()
    machine.stat.call_level, machine.stat.file = 1, str(tmp_path / "other.ngc")
    assert machine.telemetry()["program"] == "part.ngc"


@pytest.mark.parametrize("diameter_mm", [94, 50, 46, 40, 10])
@pytest.mark.parametrize("percent", [80, 100, 120])
def test_a_clamped_spindle_reports_the_override_that_acts(machine, diameter_mm, percent):
    machine.spindle.update(speed=2000.0, override=percent / 100)
    machine.stat.position[0] = 3 + diameter_mm / 2
    machine.move(2, s=300, speed=960)
    sent = machine.telemetry()
    n_rpm = min(300_000 / (math.pi * diameter_mm) * percent / 100, 2000)
    assert (sent["diameter_mm"], sent["spindle_clamp_rpm"]) == (diameter_mm, 2000)
    acting = sent["programmed_n_rpm"] * sent["spindle_override_percent"] / 100
    assert [sent["n_rpm"], acting] == pytest.approx([n_rpm, n_rpm], rel=1e-5)


@pytest.mark.parametrize(
    ("ini", "pair", "outcome"),
    [
        ({}, (120, 150), "applied"),
        ({}, (50, 1), "applied"),
        ({}, (120, 150.01), "[DISPLAY] MAX_FEED_OVERRIDE = 1.5"),
        ({}, (120.01, 150), "[DISPLAY] MAX_SPINDLE_OVERRIDE = 1.2"),
        ({}, (49.99, 90), "[DISPLAY] MIN_SPINDLE_OVERRIDE = 0.5"),
        ({"DISPLAY MAX_FEED_OVERRIDE": None}, (100, 101), "MAX_FEED_OVERRIDE = 1 "),
        ({"DISPLAY MAX_SPINDLE_OVERRIDE": None}, (150, 150), "applied"),
        ({"DISPLAY MAX_SPINDLE_OVERRIDE": None}, (151, 150), "MAX_FEED_OVERRIDE = 1.5"),
        ({"SPINDLE_0 MAX_FORWARD_VELOCITY": "1100"}, (110, 110), "applied"),
        ({"SPINDLE_0 MAX_FORWARD_VELOCITY": "1100"}, (111, 110), "MAX_FORWARD_VELOCITY = 1100"),
        ({"SPINDLE_0 MAX_VELOCITY": "900"}, (95, 110), "MAX_VELOCITY = 900"),
    ],
)
def test_the_machines_own_limits(make, caplog, ini, pair, outcome):
    machine = make(ini=ini)
    assert outcome in machine.advise(*pair)
    assert machine.overrides == (pair if outcome == "applied" else (100, 100))
    assert outcome == "applied" or outcome in caplog.text


@pytest.mark.parametrize(
    ("diameter_mm", "percent", "n_rpm", "outcome"),
    [(50, 110, 2000, "applied"), (50, 110, 2100, "G96 D2000"), (40, 90, 1800, "G96 D2000")],
)
def test_advice_at_the_clamp_survives_a_smaller_diameter(
    machine, diameter_mm, percent, n_rpm, outcome
):
    machine.spindle["speed"], machine.stat.position[0] = 2000.0, 3 + diameter_mm / 2
    machine.move(2, s=300, speed=960)
    assert outcome in machine.advise(percent, 120, n_rpm=n_rpm)


def test_a_limit_that_is_no_number_is_named(make):
    with pytest.raises(InputError, match='MAX_FEED_OVERRIDE "fast" is no number'):
        make(ini={"DISPLAY MAX_FEED_OVERRIDE": "fast"})


def test_a_target_beyond_a_limit_does_not_make_the_feed_hunt(machine):
    def step(feed, target):
        point = {"n_rpm": 1000, "f_mm_min": feed}
        return machine.advise(100, feed, **point, target=point | {"f_mm_min": target}) == "applied"

    assert [step(feed, 170) for feed in (140, 154, 110, 110)] == [True, False, False, False]
    assert machine.overrides == (100, 100)
    assert step(110, 150)


def test_the_chip_stays_thin_between_the_two_writes(machine):
    machine.advise(110, 120)
    machine.advise(90, 90)
    assert machine.writes == ["spindle", "feed", "feed", "spindle"]


def test_a_roughing_cycle_after_a_thread_is_no_thread(make):
    machine = make("T1 M6\nG33 Z-9 K1\nG71 Q1 X47 Z0 F120\nM2\n")
    machine.move(2, id=-1, modes_line=3)
    assert machine.advise(110, 120) == "applied"
    assert machine.telemetry()["line"] == 3


def test_a_bridge_that_starts_between_two_passes_waits_for_the_last(make):
    machine = make(THREAD)
    machine.move(5)
    machine.start_bridge()
    assert machine.advise(90, 90) != "applied"


def test_advice_that_waited_is_refused(machine):
    assert "waited" in machine.advise(110, 120, age_s=2)
    assert machine.writes == []


def test_advice_ends_before_the_first_pass_and_resumes_after_the_last(make):
    machine = make(THREAD)
    assert machine.advise(110, 120) == "applied"
    machine.move(2, to_go=1.4)
    assert "threading" in machine.advise(110, 120)
    assert (machine.overrides, machine.telemetry()["state"]) == ((100, 100), "cutting")
    for line in (4, 5, 6):
        machine.move(line)
        assert machine.advise(90, 90) != "applied"
        assert machine.telemetry()["state"] == "threading"
    machine.move(8)
    assert machine.advise(90, 90) == "applied"


@pytest.mark.parametrize("too_late", [{"to_go": 0.5}, {"velocity": 0}, {"modes_line": 1}])
def test_a_fall_back_that_is_too_late_for_the_first_pass_waits_for_the_last(make, too_late):
    machine = make(THREAD)
    machine.advise(110, 120)
    machine.move(2, **too_late)
    for line in (4, 5, 6, 7):
        machine.telemetry(after_s=10)
        assert machine.overrides == (110, 120)
        machine.move(line)
    machine.telemetry()
    assert machine.overrides == (100, 100)


def test_a_stop_waits_for_the_thread_unless_it_is_repeated(make):
    machine = make(THREAD)
    machine.advise(110, 120)
    machine.move(4)
    machine.bridge.run(iter([0, 1, 1, 1, 2]).__next__)
    assert machine.overrides == (110, 120)
    machine.move(7)
    machine.bridge.run(lambda: 1)
    assert machine.overrides == (100, 100)


@pytest.mark.parametrize(
    ("signs", "state"),
    [
        ({"modes_line": 1}, "threading"),
        ({"kind": 0}, "tapping"),
        ({"motion": 840}, "tapping"),
        ({"modes_line": 3, "compensation": 410}, "cutting"),
    ],
)
def test_with_no_readable_text_the_status_gives_a_thread_away(make, signs, state):
    machine = make("o<unknown> call\n")
    machine.move(2, **signs)
    machine.telemetry()
    machine.move(3)
    assert machine.telemetry()["state"] == state
    machine.stat.tool_in_spindle = 2
    assert machine.advise(110, 110) == "applied"


def test_a_program_that_is_edited_while_it_runs_is_not_trusted(machine, tmp_path):
    machine.move(2, to_go=0.1)
    assert machine.advise(90, 90) == "applied"
    (tmp_path / "part.ngc").unlink()
    assert "threading" in machine.advise(95, 95)


def program_of(folder, text, **remaps):
    (folder / "part.ngc").write_bytes(text.encode("latin-1"))
    (folder / "plain.ngc").write_text("o<plain> sub\nG1 X1\no<plain> call\no<plain> endsub\n")
    (folder / "tap.ngc").write_text("o<tap> sub\nG33.1 Z1 K1\no<tap> endsub\n")
    keys = {"SUBROUTINE_PATH": ["."], "REMAP": [f"{code} {how}" for code, how in remaps.items()]}
    return read_program(
        folder / "part.ngc", read_ini(folder / "m.ini", lambda _, key: keys.get(key, []))
    )


def test_synchronised_lines_are_found_however_they_are_written(tmp_path):
    lines = {
        "G1 X1 (G33 für später) ; G76": None,
        "#<g33> = 1": None,
        "n10 g 033 z1 k1\r": "threading",
        "Z#1 K1": "threading",
        "G4 P1": None,
        "G0X1": None,
        "G98G84Z-1R1": "tapping",
        "/G80": None,
        "X2": "tapping",
        "G33.1 Z1 K1": "tapping",
        "G81 X1": None,
    }
    program = program_of(tmp_path, "\n".join(lines))
    assert [program.state_at(number + 1) for number in range(len(lines))] == list(lines.values())


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("G1 X1\nG1 X2\n", math.inf),
        ("G1 X1\nG0 X2\nG76 P1\n", 2),
        ("G1 X1\nT2 M06\nG76 P1\n", math.inf),
        ("G1 X1\n/T2 M6\nM64 P1\nG76 P1\n", 3),
        ("G1 X1\no1 endwhile\nM6\nG76 P1\n", 1),
        ("G1 X1\no1 endwhile\n", math.inf),
        ("G1 X1\nM98 P0100\nM2\nO100\nG1 X1\nM99\n", math.inf),
        ("G1 X1\no<Plain> call\n", math.inf),
        ("G1 X1\nM6\no<tap> call\n", 0),
        ("G1 X1\no[#1] call\n", 0),
        ("G1 X1\nG[30 + 3] Z1\n", 0),
        ("G1 X1\nG88.1 Z1\n", 0),
        ("G1 X1\nM400\n", 0),
    ],
)
def test_how_far_the_next_synchronised_move_may_be(tmp_path, text, lines):
    remaps = {"G88.1": "modalgroup=1 ngc=tap", "M400": "python=unknown", "M6": "python=change"}
    assert program_of(tmp_path, text, **remaps).lines_to_synchronized(1) == lines
