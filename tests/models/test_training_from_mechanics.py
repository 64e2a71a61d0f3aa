"""`train --tool`, on cuts whose physics is not ours: an edge force, and a speed effect."""

import json
import math
import tomllib

import accuracy
import mechanics
import numpy as np
import pytest
from support.shop import edgeopt, edgeopt_json

from edgeopt.history.store import tables
from edgeopt.history.store.database import open_database
from edgeopt.models.loading import Description, describe_model, load_model
from edgeopt.models.lowering import lower
from edgeopt.models.training.corrected import train_from_mechanics
from edgeopt.models.training.table import Table
from edgeopt.service.config.loader import load_config

SHOP = """
[tools]
insert = { type = "turning", diameter_mm = 50 }
em6 = { type = "flat", diameter_mm = 6, teeth = 3, stickout_mm = 24, runout_mm = 0 }
tap = { type = "tap", diameter_mm = 8 }

[machines.lathe]
n_rpm = [50, 4000]
f_mm_min = [1, 3000]
material = "1045"
tools = { "1" = "insert" }

[machines.vmc]
n_rpm = [100, 12000]
f_mm_min = [1, 10000]
material = "4140"
tools = { "1" = "em6" }
"""
TURNING = "vc_m_min", "f_mm_rev", "ap_mm"
USUAL = (150, 0.1, 0.8), (250, 0.25, 2.0)
INSERT = mechanics.prior_of("1045", type="turning", diameter_mm=50)


def turning_force_n(vc_m_min, f_mm_rev, ap_mm):
    return (2100 * f_mm_rev + 70) * (ap_mm + 0.05) * (vc_m_min / 200) ** -0.1


def milling_torque_nm(fz_mm, ap_mm, ae_mm):
    """Of em6, in a batch that is far harder than its grade."""
    arc_rad = np.arccos(1 - ae_mm / 3)
    return 3 * ap_mm / math.tau * (6000 * fz_mm * ae_mm / 3 + 45 * arc_rad) * 0.003


def turned(count, box=USUAL, seed=0, noise=0.04):
    random = np.random.default_rng(seed)
    cuts = np.exp(random.uniform(*np.log(box), (count, 3)))
    return cuts, turning_force_n(*cuts.T) * random.lognormal(0, noise, count)


def table_of(cuts, force_n):
    return INSERT.complete(Table(TURNING, ("force_n",), cuts, force_n[:, None]), {})


def model_of(table):
    return describe_model(train_from_mechanics(INSERT, table).proto, Description())


def predicted(model, cuts, name="force_n"):
    results = model.predict(np.c_[cuts, np.full(len(cuts), 50)])
    return results[:, model.facts.columns[name]].T


@pytest.fixture
def shop(tmp_path, pinned):
    (tmp_path / "edgeopt.toml").write_text(f"[optimizer]\n{pinned}\n{SHOP}")
    cuts, force_n = turned(10)
    write(tmp_path, **dict(zip(TURNING, cuts.T, strict=True)), force_n=force_n)
    return tmp_path


def write(folder, **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    (folder / "cuts.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def command(inputs=TURNING, more="--output force_n --tool insert"):
    return "train", "cuts.csv", *(f"--input={name}" for name in inputs), "-om.onnx", *more.split()


def use(shop, recipe, tool):
    [name] = tomllib.loads(recipe)["recipes"]
    path = shop / "edgeopt.toml"
    text = path.read_text().replace(f'"1" = "{tool}"', f'"1" = "{tool}", "2" = "{name}"')
    path.write_text(f"{text}\n{recipe}\n")
    return name


def test_ten_cuts_and_the_mechanics_beat_ten_cuts_alone():
    task = mechanics.Task(INSERT, table_of(*turned(150)), np.arange(150))
    both, alone, power_law, *bounds = np.mean([mechanics.draw(task, s) for s in range(3)], axis=0)
    assert both < min(alone, power_law) and both < mechanics.untrained(task)[0] / 3
    assert min(bounds) > 0.9


def test_on_real_cuts_too(data):
    task = mechanics.ita(accuracy.load_baselines(data), "ita_both")
    both, alone, power_law, *bounds = np.mean([mechanics.draw(task, s) for s in range(3)], axis=0)
    assert both < min(alone, power_law, 10) and min(bounds) > 0.85
    assert mechanics.untrained(task)[2] == 1  # with no cut at all, the upper bound holds


@pytest.mark.parametrize("rows", [1, 3, 10])
def test_bounds_hold_and_grow_away_from_the_cuts(rows):
    boxes = USUAL, ((250, 0.25, 2), (300, 0.35, 6)), ((20, 0.02, 0.1), (150, 0.1, 0.8))
    holds, widths = [], []
    for seed in range(5):
        model = model_of(table_of(*turned(rows, seed=seed)))
        for box in boxes:
            cuts, force_n = turned(200, box, seed=100 + seed)
            _, low_n, high_n = predicted(model, cuts)
            holds.append([(force_n >= low_n).mean(), (force_n <= high_n).mean()])
            widths.append(np.log(high_n / low_n).mean())
    assert np.reshape(holds, (5, 3, 2)).mean(axis=0).min() > 0.9
    near, heavier, lighter = np.reshape(widths, (5, 3)).mean(axis=0)
    assert near < min(heavier, lighter) and near < {1: 0.8, 3: 0.5, 10: 0.25}[rows]


def test_repeats_of_one_cut_teach_a_factor_and_no_exponent():
    cuts = np.tile([200, 0.2, 1.0], (8, 1))
    model = model_of(table_of(cuts, 500 * np.linspace(0.97, 1.03, 8)))
    (here, deeper), _, upper = predicted(model, [[200, 0.2, 1], [200, 0.2, 3]])
    assert here == pytest.approx(500, rel=0.04) and deeper == pytest.approx(3 * here, rel=0.01)
    assert upper[1] / deeper > 1.2 * upper[0] / here


def test_a_measured_force_corrects_the_other_loads_and_nothing_else():
    model, (cuts, force_n) = model_of(table_of(*turned(10))), turned(50, seed=1, noise=0)
    power_kw, _, upper_kw = predicted(model, cuts, "power_kw")
    assert power_kw == pytest.approx(force_n * cuts[:, 0] / 60_000, rel=0.1)
    assert predicted(model, cuts, "torque_nm")[0] == pytest.approx(force_n * 0.025, rel=0.1)
    assert (upper_kw > 1.25 * power_kw).all()
    book = INSERT.predict(INSERT.cuts((*TURNING, "diameter_mm"), np.c_[cuts, np.full(50, 50)]))[0]
    life_min, least_min, _ = predicted(model, cuts, "tool_life_min")
    assert life_min == pytest.approx(np.exp(book[:, -1]), rel=0.06)
    assert least_min == pytest.approx(life_min / 3, rel=0.01)


def test_a_hard_batch_gets_advice_within_the_tools_strength(shop):
    random = np.random.default_rng(0)
    n_rpm, fz_mm, ap_mm, ae_mm = random.uniform((4000, 0.01, 1, 1), (7000, 0.03, 4, 6), (10, 4)).T
    torque_nm = milling_torque_nm(fz_mm, ap_mm, ae_mm) * random.lognormal(0, 0.03, 10)
    inputs = {"n_rpm": n_rpm, "f_mm_min": 3 * fz_mm * n_rpm, "ap_mm": ap_mm, "ae_mm": ae_mm}
    write(shop, **inputs, torque_nm=torque_nm)
    report = edgeopt_json(*command(inputs, "--output torque_nm --tool em6"), cwd=shop)
    assert report["outputs"]["torque_nm"]["factor"] > 1.4
    use(shop, report["recipe"], "em6")

    def advice(tool, ap_mm, ae_mm):
        cut = f"--set ap_mm={ap_mm} --set ae_mm={ae_mm} --machine vmc --tool {tool}"
        return edgeopt_json("optimize", *cut.split(), cwd=shop)

    plain, slot = advice(1, 6, 6), advice(2, 6, 6)
    assert slot["engine"] == "fused" and slot["predicted"].keys() == plain["predicted"].keys()
    assert "limits.stress_mpa.max" in slot["binding"] and slot["fz_mm"] < plain["fz_mm"]
    # In one cut, stress is proportional to torque.
    mpa_nm = plain["predicted"]["stress_mpa"]["mean"] / plain["predicted"]["torque_nm"]["mean"]
    assert 750 < mpa_nm * milling_torque_nm(slot["fz_mm"], 6, 6) < 1500
    plain, light = advice(1, 0.3, 2), advice(2, 0.3, 2)
    assert light["f_mm_min"] == pytest.approx(plain["f_mm_min"], rel=0.15)
    # Each input is in its range, but together they are a chip of a millimetre.
    point = "--set n_rpm=400 --set f_mm_min=1200 --set ap_mm=2 --set ae_mm=2"
    warned = edgeopt("predict", "m.onnx", *point.split(), cwd=shop).stderr
    assert "no experiment is near" in warned and "outside" not in warned


def test_a_load_in_percent_wear_a_label_and_a_depth_that_is_not_in_the_table(shop):
    cuts, _ = turned(12)
    (vc_m_min, f_mm_rev, _), wear_mm = cuts.T, np.tile([0, 0.1, 0.3], 4)
    is_dry = np.arange(12) % 2

    def load(vc_m_min, f_mm_rev, ap_mm, wear_mm, is_dry):
        force_n = turning_force_n(vc_m_min, f_mm_rev, ap_mm) * (1 + 2 * wear_mm)
        return force_n * vc_m_min / 6000 * (1 + 0.2 * is_dry)

    inputs = {"n_rpm": vc_m_min / math.pi / 0.08, "f_mm_rev": f_mm_rev, "wear_mm": wear_mm}
    inputs["coolant"] = np.where(is_dry, "dry", 'mist "B"')
    write(shop, **inputs, load=[0, *load(vc_m_min, f_mm_rev, 2, wear_mm, is_dry)[1:]])
    more = "--output load --tool insert --tie load=power_kw --set ap_mm=2 --set diameter_mm=80"
    result = edgeopt(*command(inputs, more), cwd=shop)
    assert "Skipped 1 rows: load not above 0" in result.stderr
    assert "mechanics alone  data alone" in result.stdout
    point = [
        "n_rpm=1500",
        "f_mm_rev=0.2",
        "wear_mm=0.2",
        "coolant=dry",
        "ap_mm=3",
        "diameter_mm=40",
    ]
    guess = edgeopt_json("predict", "m.onnx", *(f"--set={each}" for each in point), cwd=shop)
    assert guess["load"]["mean"] == pytest.approx(load(60 * math.pi, 0.2, 3, 0.2, 1), rel=0.07)
    use(shop, result.stdout[result.stdout.index("[recipes.") :], "insert")
    given = load_config(shop / "edgeopt.toml").machines["lathe"].tools["2"].given
    assert given.items() > {"material": "1045", "ap_mm": 2, "diameter_mm": 80, "wear_mm": 0}.items()
    assert lower(load_model(shop / "m.onnx")).shape.inputs == len(point)


def test_an_output_with_no_mechanics_is_trained_as_ever_and_confines_the_model(shop):
    cuts, force_n = turned(6)
    write(shop, **dict(zip(TURNING, cuts.T, strict=True)), force_n=force_n, burr=cuts[:, 1] - 0.15)
    alone = edgeopt_json(*command(more="--output burr"), cwd=shop)
    before = load_model(shop / "m.onnx").predict(cuts)
    both = edgeopt_json(*command(more="--output burr --output force_n --tool insert"), cwd=shop)
    model = load_model(shop / "m.onnx")
    assert predicted(model, cuts, "burr") == pytest.approx(before[:, :3].T, abs=1e-5)
    assert predicted(model, cuts)[0] == pytest.approx(force_n, rel=0.1)
    assert alone["ranges"].items() < both["ranges"].items() and "--tie burr" in both["warnings"][0]
    assert lower(model).shape.outputs == model.facts.width
    assert edgeopt("rollback", "m.onnx", cwd=shop).returncode == 0
    assert load_model(shop / "m.onnx").facts.outputs == ("burr",)


def test_cuts_that_are_past_the_tools_own_limits_are_remarked_on(shop):
    write(shop, vc_m_min=[700], f_mm_rev=[0.1], ap_mm=[2], force_n=[turning_force_n(700, 0.1, 2)])
    report = edgeopt_json(*command(), cwd=shop)
    [warning] = report["warnings"]
    assert "limits.vc_m_min.max" in warning and "chip_mm" not in warning
    assert report["data_alone_mape_percent"] == {"force_n": None}


def test_history_far_from_the_first_cuts_corrects_an_output_that_they_lacked(shop):
    recipe = use(shop, edgeopt_json(*command(), cwd=shop)["recipe"], "insert")
    cuts, force_n = turned(40, ((100, 0.2, 3), (140, 0.3, 5)), noise=0.01)
    rows = [
        {"machine": "lathe", "ts": "", "tool": "2", "recipe": recipe, "name": "power_kw"}
        | {"inputs": json.dumps(dict(zip(TURNING, cut, strict=True)) | {"diameter_mm": 50})}
        | {"measured": 1.3 * newtons * cut[0] / 60_000, "predicted": 1.0}
        for cut, newtons in zip(cuts.tolist(), force_n, strict=True)
    ]
    engine = open_database(load_config(shop / "edgeopt.toml").store)
    with engine.begin() as connection:
        connection.execute(tables.observations.insert(), rows)
    engine.dispose()
    refused = edgeopt(*command(more="--output force_n --from-history"), cwd=shop)
    assert "trained with --tool insert --material 1045" in refused.stderr
    report = edgeopt_json(*command(), "--from-history", cwd=shop)
    errors = report["newest_history_mape_percent"]["power_kw"]
    assert report["written"] and errors["new"] < 3 < 15 < errors["old"]


@pytest.mark.parametrize(
    ("inputs", "more", "words"),
    [
        (TURNING, "--output force_n --set ap_mm=2", "Add --tool"),
        (TURNING, "--output force_n --tool insret", '"insert"'),
        (TURNING, "--output force_n --tool tap", "--material NAME: 1045 or 4140"),
        (TURNING, "--output force_n --tool tap --material 1045", "is a tap"),
        (TURNING, "--output force_n --tool insert --material cheese", 'no material "cheese"'),
        (TURNING, "--output force_n --tool em6", "--set ae_mm="),
        (TURNING, "--output force_n --tool em6 --set ae_mm=9", "diameter_mm of [tools.em6] is 6"),
        (TURNING, "--output force_n --tool insert --set ap_mm=2", "both a column and in --set"),
        (TURNING, "--output force_n --tool insert --set n_rpm=900", "both give the speed"),
        (TURNING, "--output force_n --tool insert --set depth=2", "read vc_m_min"),
        (TURNING[:2], "--output force_n --tool insert --set ap_mm=deep", "no number"),
        (TURNING[:2], "--output force_n --tool insert --set ap_mm=0", "No row has ap_mm above 0"),
        (TURNING[:2], "--output force_n --tool insert --set ap_mm=9", "flute_length_mm"),
        (TURNING, "--output load=force_n --tool insert", "--tie load=power_kw"),
        (TURNING, "--output load=force_n --tool insert --tie load=power", '"power_kw"'),
        (TURNING, "--output force_n --tool insert --tie force_n=power_kw", "mechanics lack"),
        (TURNING, "--output force_n=force_n:kN --tool insert", "each column's unit"),
    ],
)
def test_mistakes_are_named(shop, inputs, more, words):
    result = edgeopt(*command(inputs, more), cwd=shop)
    assert result.returncode and words in result.stderr and not (shop / "m.onnx").exists()
