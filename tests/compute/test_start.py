"""A warm start loads little, and no cache can change an answer."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing

import numpy as np
import onnx
import pytest
from alembic.script import ScriptDirectory
from support import shop

from edgeopt.compute.process import Listing
from edgeopt.compute.supervised import Supervised
from edgeopt.history.store.schema import REVISION
from edgeopt.models import lowering
from edgeopt.models.cache import Entry
from edgeopt.models.loading import Description, load_model, model_to_bytes
from edgeopt.models.lowered import lowered
from edgeopt.models.starter.handbook import Setup, starter_model
from edgeopt.resources import resource_folder
from edgeopt.search import pool
from edgeopt.search.doctor import examine
from edgeopt.search.head_start import head_start, new_listing
from edgeopt.search.pool import DeviceChoice, DevicePool

DESCRIPTION = Description(shop.INPUTS, shop.OUTPUTS, shop.RANGES)
MODELS = {"finish": (shop.MODEL, list(shop.RANGES.values()))}
POINT = np.array([[300, 0.1, 0.5]])
# Prints what the service's process and its child have imported, once they are ready to advise.
START = """
import json, sys
from pathlib import Path
import edgeopt.cli.app, edgeopt.cli.serve, edgeopt.service.service
from edgeopt.history.store.database import open_database
from edgeopt.search.planner import Planner
from edgeopt.service.cases import setups_of
from edgeopt.service.config.loader import load_config

config = load_config(Path(sys.argv[1]))
setups_of(config)
open_database(config.store).dispose()
with Planner(config.machines.values(), config.models, config.device_choice) as planner:
    maps = Path(f"/proc/{planner.pool.members[0].process._process.pid}/maps").read_text()
print(json.dumps([list(sys.modules), maps]))
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Empty, but for the built kernels."""
    kernels = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    monkeypatch.setenv("POCL_CACHE_DIR", os.environ.get("POCL_CACHE_DIR", kernels))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "edgeopt"


def test_a_warm_start_imports_only_what_it_needs(tmp_path, cache):
    command = [sys.executable, "-c", START, shop.write_shop(tmp_path)]
    (cold, cold_child), (warm, warm_child) = (
        json.loads(subprocess.check_output(command)) for _ in range(2)
    )
    assert {"onnx", "alembic"} <= set(cold)
    assert not {"onnx", "alembic", "pyopencl", "scipy", "matplotlib"} & set(warm)
    for libraries in (cold_child, warm_child):
        assert "/pyopencl/" in libraries
        assert len(set(re.findall(r"\S+/libpocl[-.][\da-f]*\.?so\S*", libraries))) <= 1
        assert "/onnx/" not in libraries and "/onnxruntime/" not in libraries


def test_help_imports_no_slow_library():
    code = "import sys, edgeopt.cli.app; edgeopt.cli.app.app_with(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "sqlalchemy", "paho"} & set(loaded)


def test_the_revision_that_spares_alembic_is_the_last_migration():
    assert ScriptDirectory(resource_folder("migrations")).get_current_head() == REVISION


def test_a_damaged_or_misplaced_entry_is_no_entry(cache):
    entry, other = Entry("sums", 1), Entry("sums", 2)
    entry.write([1.5, "text"])
    [path] = (cache / "sums").iterdir()
    whole = path.read_bytes()
    assert (entry.read(), other.read()) == ([1.5, "text"], None)
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            assert entry.read() is None
    other.write(2)
    [other_path] = set((cache / "sums").iterdir()) - {path}
    other_path.replace(path)
    assert entry.read() is None
    entry.write(3)
    assert entry.read() == 3


def test_a_model_loads_where_no_cache_can_be_written(tmp_path, cache):
    cache.parent.write_text("a file, where the folder should be")
    onnx.save(shop.lathe_net(), tmp_path / "a.onnx")
    model = load_model(tmp_path / "a.onnx", DESCRIPTION)
    assert model.facts.digest == shop.MODEL.facts.digest
    assert lowered(model).shape == lowering.lower(model).shape


def test_a_trained_model_is_the_same_from_the_cache(tmp_path, cache):
    path = tmp_path / "a.onnx"
    onnx.save(starter_model(Setup("turning", "steel", 50, 1, 0.8)), path)
    cold, warm = load_model(path), load_model(path)
    assert vars(warm.facts) == vars(cold.facts) and model_to_bytes(warm) == path.read_bytes()
    outputs = [output.name for output in onnx.load_model_from_string(warm.graph).graph.output]
    assert outputs == ["mean", "lower", "upper", "extrapolation"]


def test_the_page_opens_a_stored_model_in_use_without_importing_onnx(tmp_path, cache):
    onnx.save(starter_model(Setup("turning", "steel", 50, 1, 0.8)), path := tmp_path / "a.onnx")
    code = (
        "import sys; from edgeopt.models.loading import Description, model_from_bytes;"
        "model = model_from_bytes(sys.stdin.buffer.read(), Description());"
        "print(model.facts.digest, 'onnx' in sys.modules)"
    )
    model = load_model(path)
    printed = subprocess.check_output([sys.executable, "-c", code], input=model_to_bytes(model))
    assert printed.decode().split() == [model.facts.digest, "False"]


@pytest.mark.parametrize("external", [False, True])
def test_new_weights_of_the_same_size_and_time_are_noticed(tmp_path, cache, external):
    path, seen = tmp_path / "a.onnx", []
    for factor in (1, 2):
        net = shop.lathe_net()
        net.graph.initializer[1].raw_data = np.log(factor * shop.FACTORS).astype("f4").tobytes()
        (tmp_path / "weights").unlink(missing_ok=True)
        onnx.save(net, path, save_as_external_data=external, location="weights", size_threshold=0)
        os.utime(path, (0, 0))
        model = load_model(path, DESCRIPTION)
        assert (lowered(model).weights == lowering.lower(model).weights).all()
        seen.append(model.predict(POINT))
    assert seen[1] == pytest.approx(2 * seen[0], rel=1e-4)


def test_a_wrong_net_in_the_cache_never_runs(cache, choice, monkeypatch):
    right = lowering.lower(shop.MODEL)
    with monkeypatch.context() as wrong:
        wrong.setattr(lowering, "lower", lambda _: right._replace(weights=right.weights * 1.01))
        lowered(shop.MODEL)
    with closing(DevicePool(choice, MODELS, 1)) as devices:
        devices.open()
        assert devices.loaded["finish"].engine == "onnxruntime"
        assert "differs from onnxruntime" in devices.loaded["finish"].why


def test_devices_are_timed_once_until_the_doctor_is_called(cache, device, emulator, monkeypatch):
    timed, yardstick = [], pool.yardstick_to_load
    monkeypatch.setattr(pool, "yardstick_to_load", lambda: timed.append(1) or yardstick())
    choice = DeviceChoice([device.label, emulator.label])

    def speeds():
        with closing(DevicePool(choice, {}, 1)) as devices:
            devices.open()
            return [member.job_ms for member in devices.members]

    assert speeds() == speeds() and len(timed) == 2
    monkeypatch.setattr(Listing, "devices", lambda _: [])
    examine()
    assert not list(cache.glob("timings/*"))


def test_a_child_that_was_started_early_is_used_once_or_ended(monkeypatch):
    children = []
    monkeypatch.setattr(
        "edgeopt.compute.process.Supervised",
        lambda *a, **k: children.append(Supervised(*a, **k)) or children[-1],
    )
    with head_start():
        early = len(children)
        assert {child.poll() for child in children} == {None}
    assert None not in {child.poll() for child in children}
    with head_start(), closing(new_listing()):
        assert len(children) == 2 * early
        with closing(new_listing()):
            assert len(children) == 3 * early
