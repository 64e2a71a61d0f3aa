"""Corners, run-up, noise, G96 and wrong clocks must not mislead the advice."""

import math
import random

import pytest
from support.offline import EPOCH_S, overrides
from support.shop import CUTTING, truth

KNOBS = {"spindle_override_percent": 100, "feed_override_percent": 100}


def programmed(answer):
    spindle, feed = overrides(answer)
    return round(answer["n_rpm"] / spindle * 100, 3), round(answer["f_mm_min"] / feed * 100, 3)


def advised(answers):
    return [answer for answer in answers if answer["status"] == "recommend"]


@pytest.mark.parametrize(
    "extra", [{}, KNOBS | {"programmed_n_rpm": 1100, "programmed_f_mm_min": 90}]
)
@pytest.mark.parametrize("gap_s", [0.1, 1])
def test_a_corner_changes_nothing(offline, extra, gap_s):
    run = offline()
    feeds = [90, 90, 90, 70, 35, 8, 40, 75, 90, 90, 55, 90]
    answers = [run.step(CUTTING | extra | {"f_mm_min": feed}, gap_s) for feed in feeds]
    assert {(a["n_rpm"], a["f_mm_min"], *overrides(a)) for a in answers} == {(1210, 99, 110, 110)}


def test_run_up_and_a_ramp_get_no_advice_of_their_own(offline):
    run = offline()
    run.step({"tool": 1, "n_rpm": 0, "f_mm_min": 0})
    ramp = [(500, 90), (900, 90), (1000, 90), (1060, 90), *[(1100, 90)] * 6, (1100, 0)]
    ramp += [(1100, 50), (1100, 65), (1100, 80), (1100, 90)]
    answers = [run.step({"n_rpm": n_rpm, "f_mm_min": feed}) for n_rpm, feed in ramp]
    assert {programmed(answer) for answer in advised(answers)} == {(1100, 90)}
    assert "not settled" in answers[1]["detail"] and answers[-1]["status"] == "recommend"


def test_a_new_program_is_followed(offline):
    run = offline()
    for _ in range(5):
        run.step(CUTTING)
    assert programmed(run.step(CUTTING | {"f_mm_min": 110})) == (1100, 110)  # a rise at once
    run.step(CUTTING | {"f_mm_min": 110})
    slower = [programmed(run.step(CUTTING | {"f_mm_min": 70}))[1] for _ in range(13)]
    assert slower[:9] == [110] * 9 and slower[-1] == 70
    run.step(CUTTING | {"f_mm_min": 60})
    run.wait(1.2)  # no word to the contrary
    assert programmed(run.answer()) == (1100, 60)
    assert programmed([run.step(CUTTING | {"f_mm_min": 60.5}) for _ in range(25)][-1])[1] == 60.5


@pytest.mark.parametrize("seed", range(3))
def test_in_a_closed_loop_with_noise_and_slow_drives_the_advice_settles_and_stays(offline, seed):
    run, noise = offline(), random.Random(seed)
    knobs, actual, seen = (100, 100), [1100.0, 90.0], []
    for step in range(150):
        for axis, base in enumerate((11, 0.9)):
            actual[axis] += (base * knobs[axis] - actual[axis]) * 0.5
        n_rpm, f_mm_min = (value * noise.uniform(0.994, 1.006) for value in actual)
        fields = {"tool": 1, "n_rpm": n_rpm, "f_mm_min": f_mm_min}
        answer = run.step(fields | dict(zip(KNOBS, knobs, strict=True)))
        seen.append(overrides(answer))
        knobs = seen[-1] if step % 10 == 0 else knobs
    assert (None, None) not in seen and len(set(seen[70:])) == 1 and knobs[1] == 150


@pytest.mark.parametrize("says", ["diameter_mm", "programmed_vc_m_min"])
def test_under_g96_the_speed_follows_the_diameter_and_the_overrides_stay(offline, says):
    run, seen = offline(), set()
    for diameter_mm in range(110, 80, -3):
        n_rpm = 1000 * 300 / (math.pi * diameter_mm)
        word = {says: diameter_mm if says == "diameter_mm" else 300}
        answer = run.step({"tool": 1, "n_rpm": n_rpm, "f_mm_rev": 0.08} | word)
        assert answer["n_rpm"] == pytest.approx(overrides(answer)[0] / 100 * n_rpm)
        as_94_mm = [value * diameter_mm / 94 for value in (answer["n_rpm"], answer["f_mm_min"])]
        power_kw = answer["predicted"]["power_kw"]["mean"]
        assert power_kw == pytest.approx(truth(*as_94_mm)["power_kw"], rel=1e-4)
        seen.add(overrides(answer))
    assert len(seen) == 1


def statuses(run, stamp, seconds):
    steps = range(round(seconds * 2))
    return [run.step(CUTTING | {"ts": stamp()}, 0.5)["reason"] or "ok" for _ in steps]


@pytest.mark.parametrize("wrong_s", [-3600, -EPOCH_S + 5, 3600])
def test_a_wrong_clock_neither_stops_fresh_data_nor_hides_a_frozen_source(offline, wrong_s):
    run = offline()
    running = statuses(run, lambda: EPOCH_S + run.elapsed_s + wrong_s, 6)
    assert running[0] == ("stale" if wrong_s < 0 else "ok") and set(running[8:]) == {"ok"}
    frozen = EPOCH_S + run.elapsed_s + wrong_s
    assert set(statuses(run, lambda: frozen, 70)[11:]) == {"stale"}


@pytest.mark.parametrize("step_s", [-7200, 7200])
def test_a_step_of_either_clock_stops_nothing(offline, step_s):
    run = offline()
    seen = statuses(run, lambda: EPOCH_S + run.elapsed_s, 2)
    run.clock_step_s = step_s
    seen += statuses(run, lambda: EPOCH_S + run.elapsed_s, 8)
    seen += statuses(run, lambda: EPOCH_S + run.elapsed_s - step_s, 8)
    assert set(seen) == {"ok"}
    run.wait(5.1)
    assert run.answer()["reason"] == "stale"


def test_a_backlog_is_stored_and_is_never_the_present(offline):
    run = offline()
    for second in range(600):  # a gateway catches up, ten times as fast as real time
        assert run.step(CUTTING | {"ts": EPOCH_S - 3600 + second})["reason"] == "stale"
    for waited_s in (math.inf, 6):
        run.send(CUTTING, waited_s=waited_s)
        assert run.answer()["reason"] == "stale"
    assert len(run.rows("telemetry")) == 602
    assert run.step(CUTTING)["status"] == "recommend"
