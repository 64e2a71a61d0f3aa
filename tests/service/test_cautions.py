"""What `check`, a start and a reload say of a model or a recipe that runs, but unwisely."""

import logging

import numpy as np
import onnx
import pytest
from support import shop
from support.running import wait_for

from edgeopt.errors import ModelError
from edgeopt.models.builder import GraphBuilder
from edgeopt.search.planner import Planner
from edgeopt.service.config.cautions import cautions
from edgeopt.service.config.loader import load_config
from edgeopt.service.device_watchdog import DeviceWatchdog

FORCE, LIFE = (shop.OUTPUTS.index(name) for name in ("force_n", "tool_life_min"))
ALWAYS_ZERO = "[recipes.finish] has a model whose force_n is always 0, so limits.force_n cannot"


def faulty_net(column=FORCE, gain=0.0, exponents=None, of_whole_batch=False):
    """The test lathe's model, with one output spoilt."""
    powers, gains = shop.EXPONENTS.copy(), np.ones(4)
    powers[:, column], gains[column] = exponents or powers[:, column], gain
    graph = GraphBuilder(3)
    logs = graph.apply("Gemm", graph.apply("Log", graph.input), powers, np.log(shop.FACTORS))
    if of_whole_batch:
        logs = graph.apply("Sub", logs, graph.apply("ReduceMin", logs, axes=[0]))
    return graph.finish({"y": graph.apply("Mul", graph.apply("Exp", logs), gains)}, 4)


def cautions_of(folder, net=None, edit=("", "")):
    path = shop.write_shop(folder, edit=edit)
    if net:
        onnx.save(net, folder / "lathe.onnx")
    return cautions(load_config(path))


@pytest.mark.parametrize(
    ("net", "words"),
    [
        (faulty_net(), ALWAYS_ZERO),
        (faulty_net(gain=1, exponents=(0, 0, 0)), "force_n is always 2000"),
        (faulty_net(gain=1, exponents=(0, 0, 1)), "force_n does not change with speed or feed"),
        (faulty_net(gain=np.nan), "force_n is never a finite number"),
        (faulty_net(gain=1, of_whole_batch=True), "force_n changes with the other rows"),
    ],
    ids=["zero", "constant", "only the depth", "NaN", "training mode"],
)
def test_a_limited_output_that_cannot_guide_the_advice(tmp_path, net, words):
    assert words in cautions_of(tmp_path, net)[-1]


def test_an_output_matters_only_once_something_rests_on_it(tmp_path):
    assert cautions_of(tmp_path) == cautions_of(tmp_path, faulty_net(LIFE)) == []
    for line in ('objective = "max:tool_life_min"', "tool_change_min = 2"):
        [said] = cautions_of(tmp_path, faulty_net(LIFE), ("ap_mm = 0.5", f"ap_mm = 0.5\n{line}"))
        assert "tool_life_min is always 0, so the objective cannot" in said


def test_a_model_with_no_ranges_and_a_cut_that_only_telemetry_gives(tmp_path):
    lines = shop.CONFIG[shop.CONFIG.index("ranges =") : shop.CONFIG.index("limits.")].format()
    assert cautions_of(tmp_path, edit=(lines, "")) == []
    assert ALWAYS_ZERO in cautions_of(tmp_path, faulty_net(), (lines, ""))[0]


MILLING = 'process = "milling"\nteeth = 2\nae_mm = 5\n'


@pytest.mark.parametrize(
    ("lines", "edit", "is_cautioned"),
    [
        ("", ("", ""), True),
        ("limits.fz_mm.min = 0.01", ("", ""), True),
        ("adaptive.air_below = 0.1", ("", ""), True),
        ("limits.chip_percent.max = 120", ("", ""), False),
        ("limits.fz_mm.max = 0.1", ("", ""), False),
        ("limits.f_mm_rev.max = 0.2", ("", ""), False),
        ("adaptive.overload_above = 3", ("", ""), False),
        ("", ("ap_mm = 0.5", ""), False),
        ("", ('mode = "auto"', ""), False),
    ],
)
def test_milling_in_auto_with_nothing_to_bound_the_chip(tmp_path, lines, edit, is_cautioned):
    path = shop.write_shop(tmp_path, edit=('process = "turning"', MILLING + lines))
    path.write_text(path.read_text().replace(*edit))
    said = cautions(load_config(path))
    assert len(said) == is_cautioned
    assert all("on lathe2" in one and "limits.chip_percent.max = 120" in one for one in said)


def test_check_prints_them(tmp_path, pinned):
    path = shop.write_shop(tmp_path, optimizer=pinned)
    onnx.save(faulty_net(), tmp_path / "lathe.onnx")
    [said] = shop.edgeopt_json("check", "-c", path)["cautions"]
    printed = shop.edgeopt("check", "-c", path).stdout
    assert said.startswith(ALWAYS_ZERO) and f"Caution: {said}" in printed
    assert "is good" not in printed


def test_a_reload_and_a_start_log_them(service):
    assert "has a model whose" not in service.log()
    onnx.save(faulty_net(), service.folder / "new.onnx")
    (service.folder / "new.onnx").replace(service.folder / "lathe.onnx")
    wait_for(lambda: "Reloaded" in service.log())
    assert service.log().count(ALWAYS_ZERO) == 1
    service.stop()
    service.start()
    wait_for(lambda: service.log().count(ALWAYS_ZERO) == 2)


def test_a_model_that_fails_in_service_is_logged_once(choice, caplog, monkeypatch):
    def fail(rows):
        raise ModelError("an index is out of bounds")

    with Planner([shop.LATHE], {shop.MODEL.facts: shop.MODEL}, choice) as planner:
        monkeypatch.setattr(shop.MODEL, "predict", fail)
        watchdog = DeviceWatchdog(planner, lambda: None)
        answers = [answer for _ in range(3) for answer in watchdog.solver([shop.problem()] * 2)]
    assert {answer.reason for answer in answers} == {"model_error"}
    [logged] = [r.getMessage() for r in caplog.records if r.levelno == logging.ERROR]
    assert "[recipes.finish]" in logged and "an index is out of bounds" in logged
