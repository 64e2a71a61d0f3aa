"""`edgeopt report`, against the simulator's own clock."""

import pytest
from support.history import FORMULA, ODD_MACHINE, SCRIPT
from support.shop import edgeopt, edgeopt_json

from edgeopt.errors import InputError
from edgeopt.history.periods import Period, period_of
from edgeopt.history.savings import read_savings
from edgeopt.history.store.database import reading
from edgeopt.web.report import render_report

pytest_plugins = ["support.history"]


def savings_of(store, since=None, until=None):
    with reading(store) as connection:
        return read_savings(connection, period_of(since, until))


def saved_s(controller):
    tally = controller.machine.tally
    return 60 * (tally.programmed_minutes - tally.minutes)


def test_the_saving_agrees_with_the_simulators_clock(history, tmp_path):
    report = edgeopt_json("report", "-c", history.config_path, "-o", tmp_path / "r.html")
    machines = {entry["machine"]: entry for entry in report["machines"]}
    for name in ("mill1", "lathe1"):
        saved, truth_s = machines[name]["saved"], saved_s(history.shift.cutters[name])
        assert truth_s > 100 and saved["cutting_s"] == pytest.approx(truth_s, rel=0.02)
        assert saved["total_s"] == pytest.approx(saved_s(history.shift.controllers[name]), rel=0.02)
        assert saved["cost"] > 0 and saved["energy_kwh"] > 0
    page = (tmp_path / "r.html").read_text("utf-8")
    assert f"{report['total']['saved_percent']['cutting_s']:.1f}\N{NO-BREAK SPACE}%" in page


def test_advice_that_was_not_taken_is_no_saving(history):
    savings = savings_of(history.store)
    advised, applied = savings.machines[ODD_MACHINE], savings.machines["mill1"]
    assert not any(advised.saved) and advised.programmed == advised.spent
    # The same part program, so the same share, once the steps on the way are counted.
    reachable = applied.percent("saved", "cutting_s") + applied.percent("could_save", "cutting_s")
    assert advised.percent("could_save", "cutting_s") == pytest.approx(reachable, abs=3)


def test_periods_add_up_to_the_whole(history):
    whole = savings_of(history.store)
    first, second = savings_of(history.store, until="2026-01-05"), whole.days["2026-01-06"]
    assert list(first.days) == ["2026-01-05"]
    later = savings_of(history.store, "2026-01-06T02:00+02:00")
    assert later.total.saved == pytest.approx(second.saved)
    assert first.total.spent.cutting_s + second.spent.cutting_s == pytest.approx(
        whole.total.spent.cutting_s
    )
    assert "No cutting" in render_report(savings_of(history.store, "2030-01-01"))


def test_parts_and_programs_add_up_to_the_whole(history, tmp_path):
    report = edgeopt_json("report", "-c", history.config_path, "-o", tmp_path / "r.html")
    tools = [tool for program in report["programs"] for tool in program["tools"]]
    for each in (report["parts"], report["programs"], tools):
        for kind in ("spent", "saved", "could_save"):
            whole_s = report["total"][kind]["cutting_s"]
            assert sum(one[kind]["cutting_s"] for one in each) == pytest.approx(whole_s)
    [shaft] = (p for p in report["programs"] if (p["machine"], p["program"]) == ("lathe1", "shaft"))
    # The first run was met half way, and the last is under way. Names change each 150 s.
    assert (shaft["runs"], shaft["parts"]) == (3, 1)
    assert shaft["mean_cycle_s"] == pytest.approx(150, abs=1)
    assert '"Cycle time">2:30' in (tmp_path / "r.html").read_text("utf-8")


def test_a_period_is_checked():
    assert period_of("2026-01-05", "2026-01-05") == Period("2026-01-05T00:00", "2026-01-06T00:00")
    for since, until in (("monday", None), (None, "9999-12-31"), ("2026-02-01", "2026-01-01")):
        with pytest.raises(InputError, match=r"--since|--until"):
            period_of(since, until)


def test_names_stay_text(shift):
    page = render_report(savings_of(shift.config.store))
    assert "&lt;script&gt;" in page and FORMULA in page
    assert SCRIPT not in page and ODD_MACHINE not in page


def test_the_history_is_not_overwritten(shift):
    result = edgeopt("report", "-c", shift.config.path, "-o", shift.config.store)
    assert result.returncode == 2 and savings_of(shift.config.store).days
