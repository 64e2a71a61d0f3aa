"""Commands in the decision loop, on a cut that chatters, and by each way in."""

import json
import math
import random

import pytest
from support.offline import overrides
from support.running import wait_for
from support.shop import CUTTING, edgeopt, edgeopt_json

from edgeopt.cutting.heard_chatter import Heard, heard_bands, stable_percent
from edgeopt.service.fleet import Stored
from edgeopt.sim.failures import Resonance


def tell(run, command, **fields):
    run.send({"command": command, **fields}, "edgeopt/lathe2/command")
    return run.rows("commands")[-1]


def follow(run, seconds, knobs=(100, 100)):
    """A lathe that takes each override at once. Returns where it ends, and the last answer."""
    for _ in range(round(seconds * 10)):
        fields = {"n_rpm": 11 * knobs[0], "f_mm_min": 0.9 * knobs[1], "tool": 1}
        fields |= {"programmed_n_rpm": 1100, "programmed_f_mm_min": 90}
        fields |= {"spindle_override_percent": knobs[0], "feed_override_percent": knobs[1]}
        answer = run.step(fields)
        knobs = overrides(answer) if answer["apply"] else knobs
    return knobs, answer


def restarted(offline, run):
    again = offline()
    rows = {row["name"]: row for row in run.rows("machine_memories")}.values()
    orders = [(row["machine"], row["name"], row["value"]) for row in rows if row["value"]]
    again.fleet.restore(Stored([], [], orders=orders))
    return again


@pytest.mark.parametrize("frequency_hz", [70, 95, 130])
def test_a_cut_that_chatters_is_stable_within_three_presses_and_after_a_restart(
    offline, frequency_hz
):
    run = offline()
    knobs, _ = follow(run, 1.5)
    # The bar's mode is tuned until the advised speed lies at the very bottom of a lobe.
    bars = [Resonance(frequency_hz + step / 4, 0.02, 9000, 1500) for step in range(100)]
    bar = min(bars, key=lambda each: each.stable_depth_mm(11 * knobs[0] / 60, 1))
    depth_mm = 1.4 * bar.stable_depth_mm(11 * knobs[0] / 60, 1)

    def chatters(knobs):
        return depth_mm > bar.stable_depth_mm(11 * knobs[0] / 60, 1)

    for _ in range(3):
        if chatters(knobs):
            tell(run, "chatter")
            backed_off, answer = follow(run, 0.1, knobs)
            assert backed_off[1] < 0.8 * knobs[1] and answer["binding"] == ["chatter"]
            knobs, answer = follow(run, 1.5, backed_off)
    assert not chatters(knobs) and "chatter" in answer["binding"]
    assert follow(restarted(offline, run), 1.5)[0][0] == pytest.approx(knobs[0], abs=0.1)


def presses_needed(dice, with_frequency):
    teeth, n_rpm = dice.randint(2, 4), dice.uniform(3000, 12000)
    mode_hz = n_rpm * teeth / 60 * dice.uniform(1.5, 9)
    tool = Resonance(mode_hz, dice.uniform(0.015, 0.04), 5000, 700)
    depths = [tool.stable_depth_mm(n_rpm * (1 + i / 100) * teeth / 60, 1) for i in range(-40, 21)]
    depth_mm, percent, reports = min(depths) * dice.uniform(1.05, 1.5), 100, []
    while (
        depth_mm > tool.stable_depth_mm(n_rpm * percent / 100 * teeth / 60, 1) and len(reports) < 6
    ):
        passes_hz = n_rpm * percent / 100 * teeth / 60
        lobes = range(math.floor(mode_hz / passes_hz), math.floor(mode_hz / passes_hz) + 2)
        ratio = min((tool._chatter_ratio(k, passes_hz) for k in lobes), key=tool._stiffness_n_mm)
        heard_hz = ratio * mode_hz if with_frequency else None
        reports.append(Heard(n_rpm * percent / 100, 1, (n_rpm / 2, n_rpm * 1.2), teeth, heard_hz))
        percent = stable_percent(reports, n_rpm, percent)
    return len(reports)


@pytest.mark.parametrize("with_frequency", [False, True])
def test_how_many_presses_random_tools_need(with_frequency):
    dice = random.Random(1)
    needed = [n for n in (presses_needed(dice, with_frequency) for _ in range(400)) if n]
    shares = [round(sum(n <= most for n in needed) / len(needed), 2) for most in (1, 2, 3)]
    print(len(needed), shares)
    assert shares[2] > 0.9 and (shares[0] > 0.75 or not with_frequency)


def test_a_report_holds_for_like_depths_and_goes_up_where_there_is_no_room_below():
    report = Heard(1000, 2.0, (500, 1200))
    assert heard_bands([report], 1.0) == [] and heard_bands([report], 1.5)
    assert 104 < stable_percent([report._replace(reach_rpm=(990, 1200))], 1000, 100) < 108


def test_a_report_can_be_undone(offline):
    run = offline()
    assert "has not cut" in tell(run, "chatter", tool=1)["outcome"]
    knobs, _ = follow(run, 1.5)
    tell(run, "chatter")
    lower, _ = follow(run, 1.5, knobs)
    tell(run, "undo_chatter")
    assert lower[0] < 0.96 * knobs[0] and run.rows("machine_memories")[-1]["value"] is None
    assert "chatter" not in follow(run, 1.5, lower)[1]["binding"]
    assert tell(run, "undo_chatter")["outcome"].startswith("Refused")


def test_a_pause_outlives_a_restart_until_it_is_resumed(offline):
    run = offline()
    row = tell(run, "Pause", who="<b>Ana</b>", via="page")
    assert (row["who"], row["via"], row["command"]) == ("<b>Ana</b>", "mqtt", "pause")
    again = restarted(offline, run)
    assert again.step(CUTTING)["reason"] == run.step(CUTTING)["reason"] == "paused"
    tell(again, "resume")
    assert again.step(CUTTING)["status"] == "recommend"


def test_wear_roughness_and_clear(offline):
    run = offline()
    run.send({"tool": 1, "ap_mm": 0.9}, "edgeopt/lathe2/context")
    run.step(CUTTING)
    tell(run, "measure", wear_mm=0.2, ra_um=0.9)
    assert run.step(CUTTING)["wear_mm"] == pytest.approx(0.2, abs=0.001)
    assert [row["measured"] for row in run.rows("observations")] == [0.9]
    tell(run, "new_edge")
    tell(run, "clear")
    answer = run.step(CUTTING)
    assert answer["wear_mm"] < 0.001 and answer["given"]["ap_mm"]["source"] == "recipe"


@pytest.mark.parametrize(
    "body",
    [{"command": "faster"}, {"command": "measure"}, {"command": "chatter", "frequency": 900}, {}],
)
def test_a_bad_command_changes_nothing(offline, body):
    run = offline()
    run.send(body, "edgeopt/lathe2/command")
    assert not run.rows("commands") and run.decoder.refusals.count == 1


def test_by_command_line_and_by_mqtt(tmp_path, mosquitto, watcher, start):
    service = start(mosquitto.port)
    watcher.wait_status("online")
    options = "-c", service.command[-1]
    assert edgeopt_json("tell", "lathe2", "pause", *options)["outcome"] == "Advice is paused."
    refused = edgeopt("tell", "lathe2", "chatter", *options)
    assert refused.returncode == 2 and "no tool" in refused.stderr
    watcher.client.publish("edgeopt/lathe2/command", json.dumps({"command": "resume"}), qos=1)
    wait_for(lambda: len(service.sql("SELECT 1 FROM commands")) == 3)
    rows = service.sql("SELECT command, via, who FROM commands ORDER BY ts")
    assert [row[:2] for row in rows] == [("pause", "cli"), ("chatter", "cli"), ("resume", "mqtt")]
    assert "@" in rows[0][2]
