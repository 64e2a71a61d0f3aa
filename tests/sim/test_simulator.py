"""The simulator is the demo's judge, so it must notice what it is there to notice."""

import pytest
from support.vibrating_cut import CHATTER, Trial, regeneration

from edgeopt.sim.controller import Controller
from edgeopt.sim.failures import Resonance
from edgeopt.sim.passes import PassMachine
from edgeopt.sim.physics import PLANTS


def advice(spindle, feed, apply=True):
    overrides = {"spindle_override_percent": spindle, "feed_override_percent": feed}
    until = "1970-01-01T00:00:10Z"
    return {"status": "recommend", "apply": apply, "binding": [], "valid_until": until, **overrides}


@pytest.mark.parametrize("name", PLANTS)
def test_the_program_alone_saves_nothing_and_breaks_nothing(name):
    controller = Controller(PassMachine(PLANTS[name], seed=0))
    controller.receive(advice(120, 150, apply=False))
    for _ in range(3000):
        controller.advance(0.03, 0)
    assert controller.machine.tally.time_saved_percent == pytest.approx(0, abs=1e-6)
    assert controller.machine.tally.limit_violations == 0


@pytest.mark.parametrize("name", PLANTS)
def test_a_reckless_feed_is_applied_and_counted(name):
    controller = Controller(PassMachine(PLANTS[name], seed=0))
    controller.receive(advice(100, 200))
    controller.advance(0.03, 0)
    assert (
        controller.machine.tally.limit_violations == 1
        and controller.machine.tally.time_saved_percent > 40
    )


def test_expiry_returns_only_overrides_above_100():
    controller = Controller(PassMachine(PLANTS["lathe1"], seed=0))
    controller.receive(advice(90, 120))
    assert controller.machine.cut.f_mm_min == pytest.approx(170 * 0.9 * 1.2)
    controller.advance(0.01, 11)
    assert controller.machine.overrides == (90, 100)


def run(name, spindle, feed, hardness=1.0):
    controller = Controller(PassMachine(PLANTS[name], 0, hardness))
    controller.receive(advice(spindle, feed))
    before = controller.telemetry(0)
    controller.advance(0.03, 0)
    return controller, before


@pytest.mark.parametrize(("name", "spindle", "hardness"), [("mill1", 115, 1), ("lathe1", 100, 2)])
def test_chatter_shows_in_the_telemetry_the_surface_and_the_tally(name, spindle, hardness):
    (quiet, calm), (loud, shaken) = run(name, 100, 100), run(name, spindle, 100, hardness)
    assert (quiet.machine.tally.chatter_minutes, loud.machine.tally.chatter_minutes) == (0, 0.03)
    assert shaken["vibration_mm_s"] > 5 * calm["vibration_mm_s"]
    assert loud.machine.true_results()["ra_um"] > 1.5 * quiet.machine.true_results()["ra_um"]


@pytest.mark.parametrize("name", PLANTS)
def test_a_broken_tool_stops_the_machine_and_costs_time(name):
    controller, _ = run(name, 100, 500, hardness=2)
    assert (
        controller.machine.tally.tools_broken == 1
        and controller.machine.tally.time_saved_percent < -100
    )
    states = []
    for _ in range(6):
        states.append(controller.telemetry(0))
        controller.advance(0.001, 0)
    assert [each["state"] for each in states] == ["alarm"] * 5 + ["cutting"]
    assert states[0]["new_edge"] and states[-1]["feed_override_percent"] == 100


def test_its_lobes_agree_with_a_simulation_in_time():
    bar, trials = Resonance(310, 0.04, 30_000, 800), []
    for n_rpm in (1000, 3000, 4500, 9000):
        depth_mm = bar.stable_depth_mm(n_rpm / 60, 1)
        cut = Trial((("x", 310, 0.04, 3e7),), 1, 60, n_rpm, 0.1, 0, None, 2000, 0, 0.4)
        trials += [cut._replace(ap_mm=share * depth_mm) for share in (0.9, 1.1)]
    below, above = regeneration(trials).reshape(-1, 2).T
    assert below.max() < CHATTER < above.min()
