"""From nothing to advice, and from a design to a model."""

import csv

import numpy as np
import pytest
from support.shop import edgeopt, edgeopt_json

from edgeopt.cutting.problem import pose
from edgeopt.errors import InputError
from edgeopt.models.loading import Description, describe_model
from edgeopt.models.metadata import parse_metadata, write_metadata
from edgeopt.models.saving import save_model
from edgeopt.models.starter.configuration import starter_configuration
from edgeopt.models.starter.design import plan_runs
from edgeopt.models.starter.handbook import Setup, starter_model
from edgeopt.models.training.coverage import Coverage
from edgeopt.search.planner import Planner
from edgeopt.service.config.loader import load_config, require_coverage

MATERIALS = ["steel", "stainless", "cast-iron", "aluminium", "titanium", "superalloy"]
MATERIALS += ["hardened-steel", "4140"]


@pytest.mark.parametrize("process", ["turning", "milling"])
def test_every_material_gets_advice(tmp_path, choice, process):
    machines, models = [], {}
    for material in MATERIALS:
        setup = Setup(process, material, 50 if process == "turning" else 12, 4, 0.8)
        save_model(starter_model(setup), tmp_path / "m.onnx")
        text = starter_configuration(setup, "m.onnx", 5)
        (tmp_path / "c.toml").write_text(text.replace('{ "1"', f'{{ "2" = "{material}", "1"'))
        config = load_config(tmp_path / "c.toml")
        require_coverage(config)
        machines += config.machines.values()
        models |= config.models
    with Planner(machines, models, choice) as planner:
        answers = planner.answer([pose(m, "cutting", t, {}, None) for m in machines for t in "12"])
    assert [answer.engine for answer in answers] == ["fused"] * 2 * len(MATERIALS)


def test_the_starter_model_is_kienzle_and_taylor_with_wide_bounds():
    model = describe_model(starter_model(Setup("turning", "steel", 50, 1, 0.8)), Description())
    predicted = model.facts.forecast(model.predict(np.array([[190, 0.2, 2]]))[0]).outputs
    assert predicted["force_n"].mean == pytest.approx(1700 * 2 * 0.2**0.75, rel=0.01)
    at_the_catalogues_feed = model.facts.forecast(model.predict(np.array([[190, 0.3, 2]]))[0])
    assert at_the_catalogues_feed.outputs["tool_life_min"].mean == pytest.approx(15, rel=0.1)
    assert predicted["ra_um"].mean == pytest.approx(1.86, rel=0.05)
    assert all(result.upper >= 1.5 * result.mean for result in predicted.values())


def test_a_model_whose_range_is_no_number_is_refused():
    proto = starter_model(Setup("turning", "steel", 50, 1, 0.8))
    stored = parse_metadata(proto.metadata_props[0].value)
    write_metadata(proto, stored._replace(ranges={**stored.ranges, "ap_mm": (0.2, np.nan)}))
    with pytest.raises(InputError, match=r"covers ap_mm from 0\.2 to nan"):
        describe_model(proto, Description())


@pytest.mark.parametrize("count", range(1, 7))
def test_a_design_covers_its_box(count):
    runs = np.array(plan_runs({f"x{i}": (-1, 1) for i in range(count)}, seed=1))
    coverage = Coverage.of(np.unique(runs, axis=0))
    points = np.random.default_rng(0).uniform(-1, 1, (2000, count))
    assert (coverage.leverage(points) <= coverage.limit).mean() > 0.97


def test_init_then_design_then_train(tmp_path):
    assert edgeopt("init", "--material", "Stainless", cwd=tmp_path).returncode == 0
    assert "exists already" in edgeopt("init", cwd=tmp_path).stderr
    train = edgeopt("design", cwd=tmp_path).stdout.splitlines()[-1].split()[1:]
    with (tmp_path / "experiment.csv").open() as file:
        header, *runs = csv.reader(file)
    with (tmp_path / "experiment.csv").open("w") as file:
        filled = [[*run[:4], *[float(run[1]) * float(run[2])] * 4] for run in runs]
        csv.writer(file).writerows([header, *filled])
    report = edgeopt_json(*train, cwd=tmp_path)
    assert (report["rows"], report["conditions"]) == (30, 27)
    assert report["outputs"]["force_n"]["r2"] > 0.99
    refused = edgeopt(
        "design", "--input", "ap_mm=1:2", "--output", "=1+1", "-o", tmp_path / "x.csv"
    )
    assert refused.returncode == 2
