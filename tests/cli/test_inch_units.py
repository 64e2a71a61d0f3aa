"""Inch values go in and come out, and all between is metric."""

import json
import re
import tomllib

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.command import app
from typer.testing import CliRunner

from edgeopt.cli.common import parse_values
from edgeopt.cutting.section import LimitSection
from edgeopt.errors import InputError
from edgeopt.service.config.loader import load_config
from edgeopt.service.config.recipes import _limits
from edgeopt.service.schemas import json_schema
from edgeopt.web.views.units import INCH, METRIC

SHOP = """
units = "inch"
[machines.vmc]
n_rpm = [100, 8000]
f_ipm = [1, 400]
acceleration_in_s2 = 100
spindle_curve_hp = [[2000, 20], [8000, 10]]
material = "4140"
tools = { "1" = "em", "2" = "drill" }
[tools.drill]
type = "drill"
diameter_mm = 6
[tools.em]
type = "flat"
diameter_in = 0.375
teeth = 4
flute_length_in = 0.75
maker.P = { vc_sfm = 400, fz_ipt = 0.002 }
limits.deflection_in.max = 0.001
"""


@pytest.fixture
def load(tmp_path):
    def loaded(old="", new=""):
        (tmp_path / "shop.toml").write_text(SHOP.replace(old, new))
        return load_config(tmp_path / "shop.toml")

    return loaded


@pytest.mark.parametrize(
    "name, value, text",
    [
        ("vc_m_min", 100, "328.1 SFM"),
        ("f_mm_min", 1000, "39.37 IPM"),
        ("fz_mm", 0.1, "0.003937 IPT"),
        ("f_mm_rev", 0.254, "0.01 IPR"),
        ("power_kw", 10, "13.41 hp"),
        ("peak_force_n", 1000, "224.8 lbf"),
        ("torque_nm", 100, "73.76 ft·lbf"),
        ("ra_um", 1.6, "62.99 µin"),
        ("stress_mpa", 1000, "145 ksi"),
        ("mrr_cm3_min", 100, "6.102 in³/min"),
        ("tool_life_min", 30, "30 min"),
        ("taylor_n", 0.25, "0.25"),
    ],
)
def test_against_conversion_tables(name, value, text):
    assert INCH.text(name, value) == text and METRIC.value(name, value) == value


def test_a_configuration_in_inches_is_metric_once_read(load):
    config = load()
    machine, tool = config.file.machines["vmc"], config.tools["em"]
    assert (machine.f_mm_min, machine.acceleration_mm_s2) == ((25.4, 10160), 2540)
    assert machine.spindle_curve[-1] == pytest.approx((8000, 7.457), rel=1e-4)
    assert (tool.diameter_mm, *tool.maker) == (9.525, ("P", 121.92, 0.0508))
    assert config.machines["vmc"].tools["1"].limits["deflection_mm"][1] == 0.0254


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("teeth = 4", "diameter_mm = 9", "has both diameter_in and diameter_mm"),
        ("teeth = 4", "limits.deflection_mm.max = 1", "both deflection_mm and deflection_in"),
        ("= 0.375", "= -0.375", "[tools.em] diameter_in is -0.375 in, but must be at least"),
        ("= 0.375", '= "3/8"', 'diameter_in is "3/8"'),
        ("[1, 400]", "[400, 1]", "f_ipm must be [low, high], but 400 is above 1."),
        ("fz_ipt = 0.002", "fz_ipt = 0", "maker.P.fz_ipt is 0 IPT, but"),
        (
            "teeth = 4",
            "stickout_in = 0.5",
            "flute_length_in is 0.75, which is more than stickout_in, 0.5",
        ),
        (
            "teeth = 4",
            "stickout_mm = 9",
            "flute_length_in is 0.75, which is more than stickout_mm, 9",
        ),
        ("diameter_in", "diameter_inch", 'Did you mean "diameter_in"?'),
        ("deflection_in", "bend_in", "limits.bend_in names no"),
    ],
)
def test_errors_name_the_key_as_it_was_written(load, old, new, words):
    with pytest.raises(InputError, match=re.escape(words)):
        load(old, new)


def test_a_models_own_inch_name_is_not_converted():
    limits = _limits("limits", {"force_lbf": LimitSection(max=50)}, ["force_lbf", "force_n"])
    assert limits["force_lbf"][1] == 50
    assert parse_values(["ap_in=0.1"], ["ap_in"]) == {"ap_in": "0.1"}


def test_the_schema_takes_one_form_of_each_key():
    fits = jsonschema.Draft202012Validator(json_schema("config")).is_valid
    assert fits(tomllib.loads(SHOP))
    assert not fits(tomllib.loads(SHOP + "diameter_mm = 9"))
    assert not fits(tomllib.loads(SHOP.replace("f_ipm = [1, 400]", "")))


@pytest.mark.parametrize(
    "pair", ["ap_in=0.25", "ap_in=1/4", "ap_mm=0.25in", 'ap_mm=1/4"', "ap_in=6.35mm"]
)
def test_each_way_to_set_a_quarter_inch(pair):
    assert parse_values([pair, "material=4140", "tool=1a"]) == {
        "ap_mm": "6.35",
        "material": "4140",
        "tool": "1a",
    }


@pytest.mark.parametrize(
    "pairs", [["ap_in=1", "ap_mm=2"], ["ap_in=deep"], ["ap_mm=3kW"], ["ap_mm=1/4"]]
)
def test_a_doubtful_value_is_refused(pairs):
    with pytest.raises(InputError, match="ap_"):
        parse_values(pairs)


@pytest.mark.parametrize(
    "metric, inch",
    [
        (
            "ap_mm is 50.8, but the model of [recipes.h13] covers only 2.54 to 25.4.",
            "ap_in is 2, but the model of [recipes.h13] covers only 0.1 to 1.",
        ),
        (
            "ap_mm is 50.8, but flute_length_mm of [tools.em-2] is assumed to be 25.4.",
            "ap_in is 2, but flute_length_in of [tools.em-2] is assumed to be 1.",
        ),
        (
            "n_rpm is 100 to 900; limits.fz_mm needs f_mm_rev 0 to 0.254; f_mm_min is 254 to 508.",
            "n_rpm is 100 to 900; limits.fz_ipt needs f_ipr 0 to 0.01; f_ipm is 10 to 20.",
        ),
        (
            "It breaks limits.ra_um.max = 0.8128 (at best 1.6002), limits.power_kw.max.",
            "It breaks limits.ra_uin.max = 32 (at best 63), limits.power_hp.max.",
        ),
        (
            "power_kw is 7.457, over adaptive.overload_above = 3.7285.",
            "power_hp is 10, over adaptive.overload_above = 5 hp.",
        ),
        ("power_kw fell from 7.457 to 0 in a cut", "power_hp fell from 10 to 0 in a cut"),
        ("f_mm_min is 254 where it should be 508", "f_ipm is 10 where it should be 20"),
        (
            "f_mm_min is 254, but programmed_f_mm_min = 508 with an override of 110 % gives 558.8.",
            "f_ipm is 10, but programmed_f_ipm = 20 with an override of 110 % gives 22.",
        ),
        ("flute_length_mm of 2 fl em-10 is 25.4", "flute_length_in of 2 fl em-10 is 1"),
        (
            "T1 has diameter_mm = 12.7 by this comment, and diameter_mm = 6.35 as flat-2",
            "T1 has diameter_in = 0.5 by this comment, and diameter_in = 0.25 as flat-2",
        ),
        (
            "[machines.m] has no acceleration_mm_s2, so 508 is assumed",
            "[machines.m] has no acceleration_in_s2, so 20 is assumed",
        ),
        ('In 6061, "6 mm flat" goes 25.4 mm deep', 'In 6061, "6 mm flat" goes 1 in deep'),
        ("It runs at 500 rpm and 30.48 m/min.", "It runs at 500 rpm and 100 SFM."),
        ("No value for ap_mm. Send it in telemetry.", "No value for ap_mm. Send it in telemetry."),
    ],
)
def test_a_detail_in_inches(metric, inch):
    assert INCH.detail(metric) == inch and METRIC.detail(metric) == metric


@given(st.floats(0.001, 1e5), st.floats(0.001, 1e5))
def test_a_detail_with_a_figure_of_unknown_unit_stays_metric_and_says_so(feed, other):
    text = f"f_mm_min is {feed:.4g}, but its override gives {other:.5g}."
    assert INCH.detail(text).startswith(text) and "metric" in INCH.detail(text)


def test_optimize_speaks_inches_and_its_json_does_not(load, pinned):
    path = load("[tools.drill]", f"[optimizer]\n{pinned}\n[tools.drill]").path

    def run(tool, *options):
        words = ["optimize", "-c", str(path), "--machine", "vmc", "--tool", tool, *options]
        done = CliRunner().invoke(app, words)
        assert done.exit_code == 0, done.exception
        return done.stdout

    cut = "--set", "ap_in=0.25", "--set", "ae_in=0.1"
    message, said = json.loads(run("1", *cut, "--json")), run("1", *cut, "--sweep")
    feed, speed, chip = (float(re.search(rf"([\d.]+) {u}", said)[1]) for u in ("IPM", "SFM", "IPT"))
    assert message["given"]["ap_mm"]["value"] == 6.35 and not re.search("_mm|_kw|mm/", said)
    assert feed == pytest.approx(message["f_mm_min"] / 25.4, rel=0.01)
    assert speed == pytest.approx(message["n_rpm"] * 0.375 * 0.2618, rel=0.01)
    assert chip == pytest.approx(feed / message["n_rpm"] / 4, rel=0.01)
    assert "ap_in is 1, but flute_length_in" in run("1", "--set", "ap_in=1", *cut[2:])
    assert " IPR" in run("2")
