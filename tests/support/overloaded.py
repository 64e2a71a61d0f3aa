"""Three minutes of a mill that end now, with a silence and an overload. PYTEST_DONT_REWRITE"""

import json
import shutil
import time
from typing import NamedTuple

import pytest
from support.history import write

from edgeopt.connect.mqtt.connection import Delivery
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.control.clocks import Moment
from edgeopt.history.store import rows, tables
from edgeopt.search.planner import Planner
from edgeopt.service.cases import setups_of
from edgeopt.service.config.loader import load_config
from edgeopt.service.cycle import Cycle
from edgeopt.service.fleet import Fleet
from edgeopt.service.ingest.decoder import Decoder
from edgeopt.sim.controller import Controller
from edgeopt.sim.passes import PassMachine
from edgeopt.sim.physics import PLANTS

LENGTH_S, SILENCE_S, OVERLOAD_S = 180, (40, 80), 120
THRESHOLD_PERCENT, PEAK_PERCENT = 110, 150


class Overloaded(NamedTuple):
    config: object
    start_s: int


@pytest.fixture(scope="session")
def overloaded(shift, tmp_path_factory):
    """The load is 60 %, but for one reading."""
    folder = tmp_path_factory.mktemp("overloaded")
    for model in shift.config.path.parent.glob("*.onnx*"):
        shutil.copy(model, folder)
    watch = f'adaptive = {{ signal = "load_percent", overload_above = {THRESHOLD_PERCENT} }}'
    text = shift.config.path.read_text()
    (path := folder / "demo.toml").write_text(
        text.replace("[recipes.end-mill]", f"[recipes.end-mill]\n{watch}")
    )
    config, start_s = load_config(path), int(time.time()) - LENGTH_S
    setups, changes = setups_of(config)
    changes.append(rows.Row(tables.machines, {"machine": "mill1", "box": None}))
    fleet = Fleet([config.machines["mill1"]], config.models)
    decoder, cycle = Decoder(config, fleet, Topics("e")), Cycle(fleet, 2, True, setups)
    mill = Controller(PassMachine(PLANTS["mill1"], 1))
    with Planner(config.machines.values(), config.models, config.device_choice) as planner:
        for tick in range(2 * LENGTH_S):
            now = Moment(start_s + tick / 2, start_s + tick / 2)
            mill.advance(0.5 / 60, 0)
            load = PEAK_PERCENT if tick == 2 * OVERLOAD_S else 60
            fields = mill.telemetry(now.epoch_s) | {"tool": "1", "load_percent": load}
            if not SILENCE_S[0] < tick / 2 < SILENCE_S[1]:
                changes += decoder.take(
                    Delivery("e/mill1/telemetry", json.dumps(fields).encode()), now
                )
            outcome = cycle.run(planner.answer, lambda now=now: now, everyone=tick % 4 == 0)
            changes += outcome.changes
            for said in outcome.outgoing:
                if "status" in (answer := json.loads(said.text)):
                    mill.receive(answer)
    write(config.store, changes)
    return Overloaded(config, start_s)
