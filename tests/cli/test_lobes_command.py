"""`edgeopt lobes`, and the lobes in the process window."""

from xml.etree import ElementTree

import numpy as np
import pytest
from support.shop import edgeopt, edgeopt_json

from edgeopt.cutting.motion import Motion
from edgeopt.cutting.problem import Problem
from edgeopt.cutting.recommendation import recommendation
from edgeopt.search.planner import Planner
from edgeopt.service.config.loader import load_config
from edgeopt.web.drawing.render import render
from edgeopt.web.views.units import INCH
from edgeopt.web.views.window import map_window

SHOP = """
[materials.benchmark]
like = "6061"
kc11_n_mm2 = 600
mc = 0
radial_ratio = 0.3333

[tools]
tapped = { type = "flat", diameter_mm = 10, teeth = 2, tap_test.x = "x.csv" }
plain = { type = "flat", diameter_mm = 10 }
drill = { type = "drill", diameter_mm = 8 }

[machines.vmc]
n_rpm = [5000, 30000]
f_mm_min = [10, 10000]
material = "benchmark"
spindle_curve = [[0, 0], [30000, 1.5]]
tools = { "1" = "tapped", "2" = "plain", "3" = "drill" }
"""
LOBES = "lobes", "--machine", "vmc", "--tool"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, hz = tmp_path_factory.mktemp("lobes"), np.arange(0, 2000, 4.0)
    response = 1 / (1.34e6 * (1 - (hz / 922) ** 2 + 0.022j * hz / 922))
    columns = np.column_stack([hz, response.real, response.imag])
    np.savetxt(folder / "x.csv", columns, delimiter=",", header="Hz,real,imag", comments="")
    (folder / "edgeopt.toml").write_text(SHOP)
    (folder / "inch.toml").write_text(f'units = "inch"\n{SHOP}')
    return folder


def texts(svg):
    return " | ".join(ElementTree.fromstring(svg).itertext())


def test_a_tap_test_gives_the_reference_depths_over_the_machines_range(folder):
    found = edgeopt_json(*LOBES, "1", "--set", "ae_mm=0.5", cwd=folder)
    assert (found["n_rpm"][0], found["n_rpm"][-1]) == (5000, 30_000)
    depths_mm = np.interp([10_000, 15_000, 20_000, 25_000], found["n_rpm"], found["ap_mm"])
    assert depths_mm == pytest.approx([4.1, 8.19, 2.3, 2.91], rel=0.03)


def test_people_get_the_best_speeds_and_a_plot_in_their_units(folder):
    cut = "--set", "ae_mm=10", "--set", "ap_in=0.04"
    done = edgeopt(*LOBES, "1", "-c", "inch.toml", *cut, "--plot", "l.svg", cwd=folder)
    table = done.stdout.partition("with margins, in\n")[2].splitlines()
    # A slot is most stable where the teeth pass at the mode's frequency, or a whole part of it.
    speeds = [float(row.split()[0]) for row in table[:-2]]
    assert all(pytest.approx(30 * 922 / part, rel=0.03) in speeds for part in (1, 2, 3))
    assert "A depth of 0.04 in chatters at 5000 to " in done.stdout
    assert "depth of cut ap, in" in texts((folder / "l.svg").read_bytes())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("1", "Add --set ae_mm"),
        ("1 --set ae_mm=20", "diameter_mm of [tools.tapped] is 10"),
        ("1 --set ae_mm=nan", "a number above 0"),
        ("1 --set ae=2", 'Did you mean "ae_mm"'),
        ("1 --set ae_mm=2 --set material=cheese", "cheese"),
        ("1 --set ae_mm=2 --plot x.csv", "should end in"),
        ("2 --set ae_mm=2", "[tools.plain] has no modes"),
        ("3", "is a drill"),
        ("4", 'no tool "4"'),
    ],
)
def test_what_is_missing_or_wrong_is_named(folder, arguments, cause):
    done = edgeopt(*LOBES, *arguments.split(), cwd=folder)
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_window_of_a_tool_shades_the_speeds_that_chatter(folder, choice):
    config = load_config(folder / "edgeopt.toml")
    machine = config.machines["vmc"]

    def window(tool, motion=None, **given):
        recipe = machine.tools[tool]
        problem = Problem(machine, recipe, {**recipe.given, **given}, motion)
        [answer] = planner.answer([problem])
        message = recommendation(machine, tool, answer, "", "", problem.given)
        return map_window(problem, config.models[recipe.model], message, INCH), message

    def is_in(bands, n_rpm):
        return any(low <= n_rpm <= high for low, high in bands)

    with Planner([machine], config.models, choice) as planner:
        slot, message = window("1", ap_mm=1.0, ae_mm=10)
        held, _ = window("1", ap_mm=15.0, ae_mm=10)
        moving, _ = window("1", Motion(13_500, 1500, 13_500, 1500, False), ap_mm=1.0, ae_mm=10)
        drilling, _ = window("3")
    for each in (slot, moving):
        assert [is_in(each.chatter_rpm, n) for n in (10_000, 15_000, 25_000)] == [True, True, False]
        assert not is_in(each.chatter_margin_rpm, each.points["recommended"][0])
    assert slot.points["recommended"][1] == pytest.approx(message["f_mm_min"] / 25.4)
    assert not drilling.chatter_rpm and not held.points
    drawn = texts(render(slot, "svg"))
    assert all(words in drawn for words in ("can chatter at this depth", "power curve", "f, IPM"))
    assert "can chatter at this depth" in texts(render(held, "svg"))
