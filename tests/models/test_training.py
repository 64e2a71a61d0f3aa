"""Training on made-up processes, whose truth is known."""

import itertools
import json

import numpy as np
import onnx
import onnxruntime
import pytest
from support import shop

from edgeopt.cutting.problem import pose
from edgeopt.errors import InputError
from edgeopt.models.loading import Description, describe_model
from edgeopt.models.training.table import Table
from edgeopt.models.training.train import conditions_of, train
from edgeopt.search.planner import Planner
from edgeopt.service.config.loader import load_config

NAMES = ("n_rpm", "f_mm_min", "ap_mm")


def process(rows):
    """A power law with a resonance that no power law has."""
    n_rpm, f_mm_min, ap_mm = rows.T[:3]
    return f_mm_min**0.8 * ap_mm * (1 + 0.4 * np.exp(-(((n_rpm - 1500) / 200) ** 2)))


def noisy_table(rows, noise=0.05, seed=0):
    measured = process(rows) * np.random.default_rng(seed).lognormal(0, noise, len(rows))
    return Table(NAMES, ("force_n",), rows, measured[:, None])


def scattered(count, seed):
    return np.random.default_rng(seed).uniform([1000, 100, 0.5], [2000, 300, 2], (count, 3))


def model_of(table):
    return describe_model(train(table).proto, Description())


def configure(folder, table, recipe=""):
    onnx.save(train(table).proto, folder / "m.onnx")
    (folder / "c.toml").write_text(
        f'[recipes.r]\nprocess = "turning"\nmodel = "m.onnx"\n{recipe}\n'
        '[machines.m]\nn_rpm = [500, 3000]\nf_mm_min = [10, 900]\ntools = { "1" = "r" }\n'
    )
    return load_config(folder / "c.toml")


def answers(config, choice, *reported):
    machine = config.machines["m"]
    with Planner([machine], config.models, choice) as planner:
        return planner.answer([pose(machine, "cutting", "1", given, None) for given in reported])


@pytest.fixture(scope="module")
def trained():
    return train(noisy_table(scattered(80, 0)))


def test_the_file_stands_alone_and_its_score_and_bounds_are_honest(trained):
    onnx.checker.check_model(trained.proto, full_check=True)
    session = onnxruntime.InferenceSession(trained.proto.SerializeToString())
    assert [output.name for output in session.get_outputs()] == ["mean", "lower", "upper"]
    fresh = noisy_table(scattered(4000, 1), seed=1)
    mean, lower, upper = session.run(None, {"x": fresh.inputs.astype("f4")})
    assert np.abs(mean[:, 0] / process(fresh.inputs) - 1).mean() < 0.03
    true_error = 100 * np.abs(mean / fresh.outputs - 1).mean()
    assert trained.scores["force_n"].mape_percent == pytest.approx(true_error, rel=0.25)
    assert (
        0.9 < (fresh.outputs <= upper).mean() < 0.99
        and 0.9 < (fresh.outputs >= lower).mean() < 0.99
    )
    stored = json.loads(session.get_modelmeta().custom_metadata_map["edgeopt"])
    assert stored["inputs"] == list(NAMES) and stored["ranges"]["ap_mm"] == pytest.approx(
        [0.5, 2], abs=0.05
    )


def test_bounds_widen_away_from_the_data(trained):
    rows = np.array([[1400, 180, 1], [2000, 300, 2], [3000, 500, 4]])
    _, lower, upper, _ = describe_model(trained.proto, Description()).predict(rows).T
    near, corner, far = np.log(upper / lower)
    assert near < corner < far / 2


def test_repeats_of_noise_do_not_pass_for_skill(tmp_path):
    """A random split would score this table near 1: each condition's rows are the same."""
    values = np.random.default_rng(0).lognormal(0, 0.3, (25, 1))
    table = Table(NAMES, ("force_n",), scattered(25, 2).repeat(6, axis=0), values.repeat(6, axis=0))
    assert train(table).scores["force_n"].weak
    with pytest.raises(InputError, match="no better than its mean"):
        configure(tmp_path, table, 'objective = "min:force_n"')
    assert configure(tmp_path, table, 'objective = "min:force_n"\nallow_weak_objective = true')


def test_the_empty_corner_of_a_composite_design_is_not_covered(tmp_path, choice):
    cube = list(itertools.product([-1, 1], repeat=3))
    design = np.vstack([cube, 1.68 * np.eye(3), -1.68 * np.eye(3), np.zeros((1, 3))])
    rows = [1500, 200, 1.25] + design * [250, 50, 0.4]
    config = configure(tmp_path, noisy_table(rows))
    [model] = config.models.values()
    assert (model.predict(rows)[:, -1] < 1).all()
    middle, deep = answers(config, choice, {"ap_mm": 1.25}, {"ap_mm": 1.85})
    assert middle.engine == "fused" and middle.now.setting.f_mm_min > 275
    assert "coverage" in deep.binding and deep.now.setting.f_mm_min < 265  # of 284


def test_a_full_factorial_covers_its_whole_box():
    rows = np.array(list(itertools.product([1000, 1500, 2000], [100, 300], [0.5, 1, 2])))
    assert (model_of(noisy_table(rows)).predict(scattered(2000, 3))[:, -1] < 1).all()


def test_text_constant_and_signed_columns_reach_the_fused_kernel(tmp_path, choice):
    rows = np.c_[scattered(60, 4), np.arange(60) % 3]
    rows[:, 2] = 1.0
    results = np.c_[process(rows) * np.array([1, 2, 0.5])[np.arange(60) % 3], rows[:, 0] - 1500]
    labels = {"material": ["Steel", "Inconel", "Brass"]}
    table = Table((*NAMES, "material"), ("force_n", "offset"), rows, results, labels)
    recipe = (
        'ap_mm = 1\ngiven.material = "inconel"\nlimits.force_n.max = 150\nlimits.offset.max = -200'
    )
    inconel, brass = answers(configure(tmp_path, table, recipe), choice, {}, {"material": "brass"})
    n_rpm, f_mm_min = inconel.now.setting[:2]
    assert inconel.engine == "fused" and n_rpm < 1300
    assert 135 < 2 * process(np.array([n_rpm, f_mm_min, 1])) <= 150
    assert brass.now.setting.f_mm_min > 280


def test_a_large_table_is_thinned_not_refused():
    model = model_of(noisy_table(scattered(5000, 5)))
    rows = scattered(500, 6)
    assert np.abs(model.predict(rows)[:, 0] / process(rows) - 1).mean() < 0.02


def nine_conditions(law):
    rows = np.array(list(itertools.product([1000, 1400, 2000], [100, 170, 300], [1.0])))
    for seed in range(6):
        measured = law(*rows.T[:2]) * np.random.default_rng(seed).lognormal(0, 0.1, 9)
        yield train(Table(NAMES, ("life_min",), rows, measured[:, None])).scores["life_min"]


def test_on_a_small_table_the_power_law_stands_alone_unless_it_is_clearly_wrong():
    plain = nine_conditions(lambda n, f: 1e12 / n**3 / f)
    assert sum(score.structure == {"power law": 1} for score in plain) >= 5
    curved = nine_conditions(lambda n, f: np.exp(-9 * np.log(n / 1400) ** 2) * 1e3 / f)
    assert all(score.structure.get("power law", 0) < 0.5 for score in curved)


def test_too_few_conditions():
    with pytest.raises(InputError, match="3 different cutting conditions"):
        train(noisy_table(scattered(3, 0).repeat(9, axis=0)))


def test_train_and_predict_commands(tmp_path):
    table = noisy_table(scattered(30, 7), noise=0.01)
    path, model = tmp_path / "cuts.csv", tmp_path / "m.onnx"
    np.savetxt(
        path,
        np.c_[table.inputs, table.outputs],
        "%.4f",
        ",",
        header="n_rpm,Feed,ap_mm,F",
        footer="1,1,1,na",
        comments="",
    )
    columns = "--input n_rpm --input f_mm_min=feed --input ap_mm --output force_n=F"
    report = shop.edgeopt_json("train", path, *columns.split(), "-o", model)
    assert (report["rows"], report["skipped"]) == (30, 1) and report["outputs"]["force_n"][
        "r2"
    ] > 0.95
    assert (tmp_path / "m.fit.png").read_bytes().startswith(b"\x89PNG")
    point = ["--set", "n_rpm=1200", "--set", "f_mm_min=200", "--set", "ap_mm=1"]
    force = shop.edgeopt_json("predict", model, *point)["force_n"]
    assert force["lower"] < force["mean"] < force["upper"]
    assert force["mean"] == pytest.approx(process(np.array([1200, 200, 1])), rel=0.05)
    failed = shop.edgeopt("predict", model, *point[:4])
    assert failed.returncode == 2 and "--set ap_mm=" in failed.stderr


def test_equal_rows_are_one_condition_in_sorted_order():
    rows = np.random.default_rng(0).integers(-3, 4, (500, 3)) / 4
    expected = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
    assert conditions_of(("n_rpm", "f_mm_rev", "ap_mm"), rows).tolist() == expected.tolist()
