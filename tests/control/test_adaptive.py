"""Reactions to the measured load: air, entry, overload and a broken tool."""

import pytest
from support import lathe
from support.offline import overrides
from support.shop import truth

RULES = "[recipes.finish.adaptive]\nsignal = 'load_percent'\n"


class Lathe(lathe.Lathe):
    """Its load meter shows what the test says."""

    def __init__(self, run):
        super().__init__(run, n_rpm=900)

    def cut(self, load, steps=1, **more):
        return super().cut(steps, **{"load_percent": load} | more)


@pytest.fixture
def lathe(offline):
    finer = "ra_um.max = 1.0", "ra_um.max = 0.6"
    return lambda rules: Lathe(offline(rules and RULES + rules, finer))


def test_each_is_off_unless_set(lathe):
    for rules in ("", "recover_s = 1"):
        machine = lathe(rules)
        steady = overrides(machine.cut(40, 20))
        assert {overrides(machine.cut(load, 10)) for load in (0, 500, 40)} == {steady}
        assert machine.run.alarms == []


def test_air_is_crossed_faster_and_the_material_is_met_within_the_load_limits(lathe):
    machine = lathe("air_below = 5\nair_feed_percent = 145\nentry_feed_percent = 80")
    cutting = machine.cut(40, 20)
    assert overrides(machine.cut(1, 4)) == overrides(cutting)  # a short gap is not air
    air = machine.cut(1, 4)
    assert (air["phase"], overrides(air)) == ("air", (overrides(cutting)[0], 145))
    entry = machine.cut(12)
    assert (entry["phase"], overrides(entry)[1]) == ("entry", 80)
    assert overrides(machine.cut(40, 30)) == overrides(cutting)

    machine.cut(40, 20, ap_mm=0.7)
    deep = machine.cut(1, 8)
    assert deep["phase"] == "air" and "limits.force_n.max" in deep["binding"]
    assert 249 < truth(deep["n_rpm"], deep["f_mm_min"], 0.7)["force_n"] <= 250.001
    assert machine.cut(None)["phase"] == "entry"  # a dead sensor is not air


def test_an_overload_slows_the_feed_at_once_and_raises_an_alarm(lathe):
    machine = lathe("overload_above = 90\noverload_feed_percent = 60")
    steady = machine.cut(70, 20)
    machine.run.send({"tool": 1, "n_rpm": 1080, "f_mm_min": 108, "load_percent": 95})
    assert machine.run.fleet.urgent == {"lathe2"}
    slowed = machine.cut(95, 5)
    assert (slowed["phase"], slowed["alarm"], overrides(slowed)[1]) == ("overload", "overload", 60)
    assert overrides(machine.cut(60, 15))[1] == 60
    assert overrides(machine.cut(60, 30)) == overrides(steady)
    assert [(a["alarm"], a["active"]) for a in machine.run.alarms] == [
        ("overload", True),
        ("overload", False),
    ]
    assert [row["active"] for row in machine.run.rows("alarms")] == [True, False]


def test_a_sudden_drop_is_an_alarm_and_never_taken_for_air(lathe):
    machine = lathe("drop_percent = 60\nair_below = 5")
    machine.cut(40, 25)
    machine.cut(12, 25, ap_mm=0.2)  # a lighter cut, announced
    machine.cut(0, state="rapid")
    machine.cut(40, 25, ap_mm=0.5)
    assert machine.run.alarms == []
    broken = machine.cut(2, 20)
    assert (broken["status"], broken["alarm"]) == ("hold", "load_drop")
    assert "may be broken" in broken["detail"]
    machine.run.send({"new_edge": True}, "edgeopt/lathe2/context")
    assert machine.cut(40)["alarm"] is None
    assert [alarm["active"] for alarm in machine.run.alarms] == [True, False]
