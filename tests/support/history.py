"""A history that the service's own code wrote about the simulator, on a clock that is set.

A test module gets these fixtures through `pytest_plugins`. PYTEST_DONT_REWRITE
"""

import json
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import pytest

from edgeopt.cli.demo.setup import train_models, write_config
from edgeopt.connect.mqtt.connection import Delivery
from edgeopt.connect.mqtt.topics import Topics
from edgeopt.control.clocks import Moment
from edgeopt.history.store import rows, tables
from edgeopt.history.store.database import open_database
from edgeopt.history.store.packing import Packer
from edgeopt.search.planner import Planner
from edgeopt.service.cases import setups_of
from edgeopt.service.config.loader import load_config
from edgeopt.service.cycle import Cycle
from edgeopt.service.fleet import Fleet
from edgeopt.service.ingest.decoder import Decoder
from edgeopt.service.vitals import Vitals
from edgeopt.sim.controller import Controller
from edgeopt.sim.passes import PassMachine
from edgeopt.sim.physics import PLANTS

START_S = datetime(2026, 1, 5, 23, 55, tzinfo=UTC).timestamp()
END_S = START_S + 600
SCRIPT, FORMULA, MATH = "<script>alert(1)</script>", "=1+1", r"$\nosuch$"
ODD_TOOLS, ODD_MACHINE = (FORMULA, MATH, SCRIPT), '<i id="odd">&?'
PROGRAMS = "shaft", f"{SCRIPT}.nc"
HEALTHY = Vitals({}, {}, {}, 0, 0, 0, 0.0, 0.0, 0)

_MORE_MACHINES = f"""
[machines.{json.dumps(ODD_MACHINE)}]
n_rpm = [2000, 8000]
f_mm_min = [200, 2000]
tools = {{ {", ".join(f'{json.dumps(tool)} = "end-mill"' for tool in ODD_TOOLS)} }}

[machines.silent]
n_rpm = [2000, 8000]
f_mm_min = [200, 2000]
tools = {{ "1" = "end-mill" }}
"""


class Shift(NamedTuple):
    """`cutters` are twins of the `controllers` whose tool changes take no time."""

    config: object
    changes: list
    controllers: dict
    cutters: dict


class History(NamedTuple):
    config_path: object
    store: object
    shift: Shift


def write(store, changes):
    engine = open_database(store)
    with engine.begin() as connection:
        rows.apply(connection, changes, Packer())
    engine.dispose()


@pytest.fixture(scope="session")
def shift(tmp_path_factory, pinned):
    """Ten minutes over midnight, in SQLite. Only mill1 and lathe1 apply the advice."""
    folder = tmp_path_factory.mktemp("history")
    train_models(folder, print)
    path = write_config(folder, 1883)
    text = path.read_text().replace("[optimizer]", f"[optimizer]\n{pinned}")
    path.write_text(text + _MORE_MACHINES)
    config, plants = load_config(path), PLANTS | {ODD_MACHINE: PLANTS["mill1"]}
    controllers = {name: Controller(PassMachine(plant, 1)) for name, plant in plants.items()}
    cutters = {
        name: Controller(PassMachine(replace(p, tool_change_min=0), 1))
        for name, p in plants.items()
    }
    setups, changes = setups_of(config)
    changes += [rows.Row(tables.machines, {"machine": m, "box": None}) for m in config.machines]
    fleet = Fleet(config.machines.values(), config.models)
    decoder, cycle = Decoder(config, fleet, Topics("e")), Cycle(fleet, 2, True, setups)
    now = Moment(START_S, START_S)

    def send(machine, kind, fields):
        delivery = Delivery(f"e/{machine}/{kind}", json.dumps(fields).encode())
        changes.extend(decoder.take(delivery, now))

    with Planner(config.machines.values(), config.models, config.device_choice) as planner:
        for tick in range(1, 1201):
            now = Moment(START_S + tick / 2, START_S + tick / 2)
            for name, controller in controllers.items():
                for each in (controller, cutters[name]):
                    each.advance(0.5 / 60, 0)
                tool = ODD_TOOLS[(tick - 1) // 400] if name == ODD_MACHINE else "1"
                more = {"tool": tool, "program": PROGRAMS[tick // 300 % 2]}
                send(name, "telemetry", controller.telemetry(now.epoch_s) | more)
            if tick == 900:
                send("lathe1", "measurement", {"tool": "1", "ra_um": 2.7})
            if tick % 4 == 0:
                outcome = cycle.run(planner.answer, lambda now=now: now, everyone=True)
                changes += outcome.changes
                for answer in (json.loads(said.text) for said in outcome.outgoing):
                    if (name := answer["machine"]) == "silent":
                        continue
                    cutters[name].receive(answer)
                    if controllers[name].receive(answer):
                        send(name, "ack", {"id": answer["id"], "applied": True})
    write(config.store, changes)
    return Shift(config, changes, controllers, cutters)


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def history(request, shift):
    if request.param == "sqlite":
        return History(shift.config.path, shift.config.store, shift)
    url = request.getfixturevalue("postgres_server").new_database()
    write(url, shift.changes)
    path = shift.config.path.with_name("postgresql.toml")
    path.write_text(shift.config.path.read_text().replace('path = "demo.db"', f'url = "{url}"'))
    return History(path, url, shift)
