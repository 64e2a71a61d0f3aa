"""One machine's fault stays its own, and a bias belongs to one reading of one model."""

import pkgutil
from dataclasses import replace

import pytest
from support import shop
from support.offline import Offline, shop_with
from support.shop import CUTTING

from edgeopt.control.learner import Learner
from edgeopt.control.machine_state import MachineState
from edgeopt.service.config.loader import load_config
from edgeopt.service.fleet import Fleet


@pytest.mark.parametrize(
    "place",
    [
        "edgeopt.control.machine_state.pose",
        "edgeopt.cutting.batch._fixed_part",
        "edgeopt.control.learner.Learner._made_cut",
        "edgeopt.control.learner.Learner.adjust",
        "edgeopt.control.learner.Learner.report",
        "edgeopt.control.learner.Learner._keep_last_cuts",
        "edgeopt.control.loads._correct",
        "edgeopt.service.cycle.inputs_of",
    ],
)
def test_an_exception_holds_one_machine_and_leaves_the_others(offline, monkeypatch, caplog, place):
    run = offline()
    run.fleet.states["lathe1"] = MachineState(run.config.machines["lathe1"])
    real = pkgutil.resolve_name(place)

    def faulty(*arguments):
        if any(getattr(getattr(a, "machine", a), "name", None) == "lathe1" for a in arguments):
            raise KeyError(place)
        return real(*arguments)

    monkeypatch.setattr(place, faulty)
    monkeypatch.setattr("edgeopt.service.isolation._quiet_until_s", {})
    for name in ("lathe1", "lathe2"):
        run.send(CUTTING | {"power_kw": 0.75}, f"edgeopt/{name}/telemetry")
    outcome = run.cycle.run(run.planner.answer, run.now, everyone=True)
    reasons = {said.message["machine"]: said.message["reason"] for said in outcome.outgoing}
    assert reasons == {"lathe1": "internal_error", "lathe2": None}
    assert "lathe1: the decision failed" in caplog.text and "KeyError" in caplog.text


def test_a_tick_that_is_out_of_time_leaves_machines_for_the_next(offline, monkeypatch):
    run, order = offline(), []
    for number in range(20):
        machine = replace(run.config.machines["lathe1"], name=f"mill{number}")
        run.fleet.states[machine.name] = state = MachineState(machine)
        state.lookahead.source = "program"

    def slowly(state, posed, *_, **__):
        order.append(state.machine.name)
        return posed

    monkeypatch.setattr("edgeopt.service.cycle.look_ahead", slowly)
    names = [f"mill{number}" for number in range(20)]
    run.cycle.begin(run.now(), names, names, lambda: len(order) < 3)
    assert order == names[:3] and run.fleet.urgent == set(names[3:])


def corrections(config, stored):
    fleet = Fleet(config.machines.values(), config.models)
    state, learner = fleet.states["lathe2"], Learner(config.models)
    learner.restore(state, "1", stored)
    problem = shop.problem(machine={"name": "lathe2"})
    problem.recipe = config.recipes["finish"]
    learner.adjust(problem, "1")
    return list(problem.corrections)


@pytest.mark.parametrize(
    ("edit", "kept"),
    [
        (("ap_mm = 0.5", "ap_mm = 0.6"), ["power_kw"]),
        (('"power_kw"]', '"spindle_kw"]'), []),
        (('["vc_m_min", "f_mm_rev", "ap_mm"]', '["vc_m_min", "ap_mm", "f_mm_rev"]'), []),
        (("[0.2, 1.5]", "[0.2, 2]"), []),
        (("diameter_mm", "normalize = true\ndiameter_mm"), []),
    ],
)
def test_a_bias_ends_when_the_recipe_reads_its_model_differently(tmp_path, planner, edit, kept):
    run = Offline(shop_with(tmp_path), planner)
    for _ in range(3):
        run.step(CUTTING | {"power_kw": 0.85})
    stored = run.fleet.learner.memories["lathe2", "1"].stored()
    edited = load_config(shop_with(tmp_path, edit=edit))
    stored["model"] = edited.recipes["finish"].model.digest
    assert corrections(edited, stored) == kept
    stored["wiring"] = None  # as the migration leaves an earlier release's
    assert corrections(edited, stored) == ([] if "spindle_kw" in edit[1] else ["power_kw"])
