"""The service's own cycle against the simulator, on a clock that the test sets."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import savings
from support.running import RunningService, Watcher, wait_for
from support.shop import edgeopt, edgeopt_json

from edgeopt.cli.demo.setup import train_models, write_config
from edgeopt.connect.messages import Telemetry
from edgeopt.connect.mqtt.connection import Delivery
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.control.clocks import Moment
from edgeopt.history.store.database import open_database, reading
from edgeopt.history.store.writer import Writer
from edgeopt.search.planner import Planner
from edgeopt.service.config.loader import load_config
from edgeopt.service.cycle import Cycle
from edgeopt.service.fleet import Fleet, read_stored
from edgeopt.service.ingest.decoder import Decoder
from edgeopt.sim.controller import Controller
from edgeopt.sim.passes import PassMachine
from edgeopt.sim.physics import PLANTS, WORN_OUT_MM, Pass


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    train_models(folder, print)
    path = write_config(folder, 1883)
    path.write_text(path.read_text().replace("power_kw.max = 6.0", "power_kw.max = 5.0"))
    return load_config(path)


@pytest.fixture(scope="module")
def planner(trained, choice):
    with Planner(trained.machines.values(), trained.models, choice) as opened:
        yield opened


class Loop:
    """Each cycle is two seconds of cutting, in four messages."""

    def __init__(self, config, planner, database, name, machine):
        self.config, self.planner, self.database = config, planner, database
        self.machine, self.controller = machine, Controller(machine)
        self.name, self.clock = name, time.time()
        self.writer = Writer(open_database(database))
        self.restart()

    def restart(self):
        self.writer.flush(10)
        fleet = Fleet([self.config.machines[self.name]], self.config.models)
        with reading(self.database) as connection:
            fleet.restore(read_stored(connection))
        self.decoder, self.decide = (
            Decoder(self.config, fleet, Topics("e")),
            Cycle(fleet, 1, True),
        )

    def now(self):
        return Moment(self.clock, self.clock)

    def send(self, kind, fields):
        delivery = Delivery(f"e/{self.name}/{kind}", json.dumps(fields).encode())
        self.writer.write(self.decoder.take(delivery, self.now()))

    def cycle(self):
        for _ in range(4):
            self.clock += 0.5
            self.controller.advance(0.5 / 60, 0)
            self.send("telemetry", self.controller.telemetry(self.clock))
        [said], _, changes = self.decide.run(self.planner.answer, self.now, everyone=True)
        self.writer.write(changes)
        answer = json.loads(said.text)
        self.controller.receive(answer)
        return answer


@pytest.fixture
def loop(trained, planner, tmp_path):
    loops = []

    def start(name, senses_wear=True, seed=0, **changes):
        machine = PassMachine(replace(PLANTS[name], **changes), seed, senses_wear=senses_wear)
        loops.append(Loop(trained, planner, tmp_path / "demo.db", name, machine))
        return loops[-1]

    yield start
    for each in loops:
        each.writer.close()


@pytest.mark.parametrize("senses_wear", [True, False])
def test_a_harder_batch_is_back_under_the_power_limit_within_five_cycles(loop, senses_wear):
    run = loop("lathe1", senses_wear, passes=[Pass(2, 0, 1e9)], limits={"power_kw": 5.0})
    lathe, limit = run.machine, run.machine.plant.limits["power_kw"]
    for _ in range(20):
        answer = run.cycle()
    assert answer["drift_percent"] == {} and lathe.tally.limit_violations == 0
    lathe.hardness = 1.25
    assert lathe.true_results()["power_kw"] > limit
    over = []
    for _ in range(40):
        answer = run.cycle()
        over.append(lathe.true_results()["power_kw"] > limit)
    print("cycles over the limit:", sum(over))
    assert not any(over[4:]) and answer["drift_percent"]["power_kw"] == pytest.approx(25, abs=5)
    assert lathe.true_results()["power_kw"] > 0.85 * limit

    lathe.hardness, cautious = 1.0, lathe.cut.f_mm_min
    run.restart()
    run.cycle(), run.cycle()
    # Away from caution slowly, across a restart too: the hard batch would still be cut safely.
    assert 1.25 * lathe.true_results()["power_kw"] < 1.02 * limit
    for _ in range(100):
        run.cycle()
    assert lathe.cut.f_mm_min > 1.08 * cautious


@pytest.mark.parametrize("name", PLANTS)
@pytest.mark.parametrize("life_factor", [1.0, 0.7, 1.3])
def test_a_whole_life_with_no_wear_sensor(loop, name, life_factor):
    """The true life differs from the model's by `life_factor`: only the load can tell."""
    true = PLANTS[name].results

    def results(cut):
        return true(cut) | {"tool_life_min": true(cut)["tool_life_min"] * life_factor}

    run = loop(name, senses_wear=False, results=results)
    answers = []
    while run.machine.wear_mm < 0.98 * WORN_OUT_MM:
        answers.append(run.cycle())
        if len(answers) == 100:
            run.restart()
    print(f"estimated {answers[-1]['wear_mm']} for {run.machine.wear_mm:.4f}")
    assert answers[-1]["wear_mm"] == pytest.approx(run.machine.wear_mm, rel=0.15)
    assert run.machine.tally.limit_violations == 0
    assert answers[-1]["remaining_life_min"] < 0.3 * answers[5]["remaining_life_min"]
    assert answers[5]["change_tool_at"] > answers[5]["valid_until"]
    run.machine.wear_mm = 0.0
    run.send("context", {"new_edge": True})
    assert run.cycle()["wear_mm"] < 0.01


def test_a_reported_wear_and_a_measured_roughness_correct_the_model(loop):
    run = loop("lathe1", senses_wear=False, passes=[Pass(1, 0, 1e9)])
    for _ in range(10):
        before = run.cycle()
    assert "limits.ra_um.max" in before["binding"]
    for _ in range(2):
        run.send("measurement", {"tool": "1", "ra_um": 1.4 * before["predicted"]["ra_um"]["mean"]})
    assert run.cycle()["target"]["f_mm_min"] < 0.9 * before["target"]["f_mm_min"]
    run.send("context", {"wear_mm": 0.15})
    assert run.cycle()["wear_mm"] == pytest.approx(0.15, abs=0.01)


def test_history_gives_a_better_model_that_a_running_service_takes_and_gives_back(
    loop, trained, tmp_path, port, pinned
):
    for path in trained.path.parent.glob("demo-*"):
        shutil.copy(path, tmp_path)
    config, model = write_config(tmp_path, port), tmp_path / "demo-lathe1.onnx"
    config.write_text(config.read_text().replace("[optimizer]", f"[optimizer]\n{pinned}"))
    columns = [f"--input={name}" for name in PLANTS["lathe1"].experiment_ranges]
    columns += [f"--output={name}" for name in ("power_kw", "force_n", "ra_um", "tool_life_min")]
    command = (
        "train",
        tmp_path / "demo-lathe1.csv",
        *columns,
        "-o",
        model,
        "--from-history",
        "-c",
        config,
    )

    run = loop("lathe1")
    assert "too few measured results" in edgeopt(*command).stderr
    run.machine.hardness = 1.15
    for _ in range(200):
        old = run.cycle()["model"]
    run.writer.flush(10)

    telemetry = {"tool": 1, "n_rpm": 1000, "f_mm_rev": 0.17, "ap_mm": 1.5, "wear_mm": 0.1}
    watcher, service = Watcher(port), RunningService(config)
    try:
        watcher.ask(telemetry, status="recommend", model=old)
        report = edgeopt_json(*command)
        errors = report["newest_history_mape_percent"]["power_kw"]
        assert report["written"] and errors["new"] < errors["old"] / 2
        watcher.ask(telemetry, status="recommend", where=lambda answer: answer["model"] != old)
        assert not edgeopt_json(*command)["written"]
        assert edgeopt("rollback", model).returncode == 0
        watcher.ask(telemetry, status="recommend", model=old)
        model.write_bytes(model.read_bytes()[:500])
        wait_for(lambda: "the old models stay in use" in service.log())
        watcher.ask(telemetry, status="recommend", model=old)
    finally:
        assert service.stop() == 0
        watcher.close()


def test_most_of_the_oracles_saving_and_no_broken_limit(device):
    studies = [savings.study(seed, device.label) for seed in range(3)]
    assert sum(s["edgeopt"][0] for s in studies) > 0.8 * sum(s["oracle"][0] for s in studies)
    assert not any(study["edgeopt"][1] for study in studies)


@pytest.mark.parametrize("name", PLANTS)
def test_absurd_but_valid_messages_never_stop_the_cycle(loop, name):
    run, random = loop(name), np.random.default_rng(0)
    values = [0, 1e-320, 1e-300, 0.002, 0.3, 7, 1e4, 1e7, None]
    fields = [field for field in Telemetry.model_fields if field not in ("ts", "tool", "state")]
    fields = [*fields, "power_kw", "force_n", "tool_life_min", "ra_um"]
    cutter = {"tool": 1, "diameter_mm": 12 if name == "mill1" else 60, "teeth": 4}
    for _ in range(2500):
        run.clock += 0.5
        absurd = {str(field): values[random.integers(9)] for field in random.choice(fields, 2)}
        kind = random.choice(["telemetry", "telemetry", "context", "measurement"])
        usual = run.controller.telemetry(run.clock) if kind == "telemetry" else {}
        run.send(kind, cutter | usual | absurd)
        run.writer.write(run.decide.run(run.planner.answer, run.now, everyone=True).changes)
    run.send("context", cutter)
    run.restart()
    assert run.cycle()["reason"] in (None, "infeasible")
    with closing(sqlite3.connect(run.database)) as connection:
        internal = "SELECT reason FROM rejected WHERE reason LIKE 'internal%'"
        assert connection.execute(internal).fetchall() == []
