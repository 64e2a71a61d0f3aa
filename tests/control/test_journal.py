"""A withdrawn measurement leaves what a twin has that was never given it."""

import json
import random

import pytest
from support.shop import CUTTING

from edgeopt.connect.messages import to_text
from edgeopt.control.estimate import Estimate
from edgeopt.models.runtime import Model
from edgeopt.service.fleet import Stored


def tell(run, command, **fields):
    run.send({"command": command, "tool": 1, **fields}, "edgeopt/lathe2/command")
    return run.rows("commands")[-1]


def cut(run, seconds):
    for _ in range(seconds // 4):
        answer = run.step(CUTTING, 4)
    return answer


@pytest.mark.parametrize("seed", range(8))
def test_as_if_it_had_never_been_given(offline, seed):
    dice, slipped, twin, slips = random.Random(seed), offline(), offline(), []
    for _ in range(10):
        kind = dice.choice(["ra_um", "ra_um", "wear_mm", "wear_mm", "new_edge"])
        value = dice.uniform(0.3, 0.6) if kind == "ra_um" else dice.uniform(0.01, 0.04)
        for run in (slipped, twin):
            cut(run, 20)
        if kind != "new_edge" and dice.random() < 0.5:
            slips.append(tell(slipped, "measure", **{kind: 10 * value}, confirmed=True)["id"])
            continue
        for run in (slipped, twin):
            fields = {} if kind == "new_edge" else {kind: value, "confirmed": True}
            tell(run, "measure" if fields else kind, **fields)
    dice.shuffle(slips)
    for entry in slips:
        assert "is withdrawn." in tell(slipped, "withdraw", entry=entry)["outcome"]
        assert "Refused" in tell(slipped, "withdraw", entry=entry)["outcome"]
    ours, theirs = ((cut(run, 8), run.rows("tool_memories")[-1]) for run in (slipped, twin))
    for name in ("wear_mm", "remaining_life_min"):
        assert ours[0][name] == pytest.approx(theirs[0][name], rel=0.02)
    assert ours[0]["target"] == pytest.approx(theirs[0]["target"], rel=0.002)
    biases = [json.loads(row["memory"])["biases"].get("ra_um") for _, row in (ours, theirs)]
    assert Estimate(**biases[0] or {}) == Estimate(**biases[1] or {})


def test_a_mistyped_wear_is_doubted_and_can_be_withdrawn_after_a_new_edge(offline):
    run = offline()
    tell(run, "new_edge")
    life_min = cut(run, 4)["remaining_life_min"]
    usual_mm = cut(run, 60)["wear_mm"]
    assert "far from" in tell(run, "measure", wear_mm=10 * usual_mm)["outcome"]
    tell(run, "measure", wear_mm=10 * usual_mm, confirmed=True)
    tell(run, "new_edge")
    assert cut(run, 4)["remaining_life_min"] < 0.3 * life_min
    tell(run, "withdraw")
    assert cut(run, 4)["remaining_life_min"] == pytest.approx(life_min, rel=0.02)
    assert "is taken" in tell(run, "measure", wear_mm=0.004)["outcome"]


def test_a_flood_of_measurements_takes_one_run_of_the_model(offline, monkeypatch):
    run, runs, predict = offline(), [], Model.predict
    cut(run, 4)
    for _ in range(900):
        run.send({"tool": 1, "ra_um": 0.4}, "edgeopt/lathe2/measurement")
    monkeypatch.setattr(Model, "predict", lambda *given: runs.append(1) or predict(*given))
    run.answer()
    assert len(run.rows("observations")) == 900 and len(runs) < 30
    memory = run.rows("tool_memories")[-1]["memory"]
    assert len(memory) < 8000
    (again := offline()).fleet.restore(Stored([], [("lathe2", "1", memory)]))
    assert to_text(again.fleet.learner.memories["lathe2", "1"].stored()) == memory
