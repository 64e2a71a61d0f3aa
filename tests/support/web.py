"""The page with users, a service to stand behind it, and a browser. PYTEST_DONT_REWRITE"""

import json
import shutil
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright
from support.history import HEALTHY, SCRIPT, write
from support.slot_mill import SlotMill
from support.slots import write_mill, write_part

from edgeopt.connect.commands import Command
from edgeopt.connect.messages import validate
from edgeopt.control.clocks import Moment
from edgeopt.errors import InputError
from edgeopt.history import answers
from edgeopt.history.store import tables
from edgeopt.history.store.rows import Row
from edgeopt.search.planner import Planner
from edgeopt.service.cases import setups_of
from edgeopt.service.commands import REFUSED, carry_out
from edgeopt.service.config.loader import load_config
from edgeopt.service.cycle import Cycle
from edgeopt.service.fleet import Fleet
from edgeopt.service.programs.tracks import read_track
from edgeopt.web import users
from edgeopt.web.app import make_app
from edgeopt.web.server import serving
from edgeopt.web.views.units import units_named

PASSWORD = "swarf and coolant"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PHONE, TABLET = {"width": 375, "height": 740}, {"width": 820, "height": 1180}
DESKTOP = {"width": 1440, "height": 900}
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

expect.set_options(timeout=60_000)


class StandIn:
    """Carries out commands with the service's own code, but has no broker and decides nothing."""

    def __init__(self, config, fleet=None):
        self.config, self.told, self.reloads = config, [], 0
        self.fleet = fleet or Fleet(config.machines.values(), config.models)

    def tell(self, machine, body, who, via):
        command = validate(Command, {**body, "who": who, "via": via})
        state, now = self.fleet.states[machine], Moment(time.monotonic(), time.time())
        row, changes = carry_out(self.fleet, state, command, json.dumps(body), now)
        write(self.config.store, changes)
        self.told.append(row)
        if row["outcome"].startswith(REFUSED):
            raise InputError(row["outcome"])
        return row

    def reload(self):
        self.reloads += 1


def stand_in(config, folder=None, **keys):
    """With a `folder`, it has its own users and copy of the history. `keys` are of the file."""
    if folder:
        for path in (config.path, config.store):
            shutil.copy(path, folder)
        config = replace(config, path=folder / config.path.name)
    file = type(config.file).model_validate(config.file.model_dump(exclude_unset=True) | keys)
    return StandIn(replace(config, file=file) if keys else config)


@cache
def _password_hash():
    return users.new_account("viewer", PASSWORD).password_hash


def add_user(config, name, role):
    """Returns a token. The password is PASSWORD."""
    with users.changing(config.resolve(config.file.web.users), config.path) as accounts:
        accounts[name] = account = users.new_account(role, None)
        account.password_hash = _password_hash()
        return users.new_token(account)


def _arguments(service):
    return service.config.store, lambda: HEALTHY, lambda: units_named(service.config.file.units)


@contextmanager
def client_of(service):
    app = make_app(*_arguments(service), service)
    with closing(app.extensions["page"]):
        yield app.test_client()


def served(service):
    return serving("127.0.0.1:0", *_arguments(service), service)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)


@contextmanager
def visiting(browser, address, size=TABLET, *, may_fail=False, **options):
    """Fails on a console error, a dialog, or a request to anywhere else.

    With `may_fail`, a request that is refused or unanswered is no fault.
    """
    page, faults, requests = browser.new_page(viewport=size, **options), [], []
    page.on("console", lambda line: line.type in ("error", "warning") and faults.append(line.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))
    try:
        page.goto(address)
        yield page
    finally:
        page.close()
    faults = [each for each in faults if not (may_fail and "Failed to load resource" in each)]
    assert faults == [], faults
    assert [url for url in requests if not url.startswith((address, "data:", "blob:"))] == []


def log_in(page, name, password=PASSWORD):
    """With the keyboard alone."""
    page.get_by_label("Name").fill(name)
    page.keyboard.press("Tab")
    page.keyboard.type(password)
    with page.expect_navigation():
        page.keyboard.press("Enter")


class _InTheCut(Exception):
    pass


@pytest.fixture(scope="session")
def _stopped_mill(tmp_path_factory, pinned):
    """A mill that follows its program, stopped in the air just before a slot."""
    folder = tmp_path_factory.mktemp("page-mill")
    path = write_mill(folder, pinned, extra='mode = "auto"\n')
    mode = '{ axis = "x", frequency_hz = 922, damping = 0.03, stiffness_n_m = 2e8 }'
    path.write_text(path.read_text().replace("teeth = 4,", f"teeth = 4, modes = [{mode}],"))
    config = load_config(path)
    track = read_track(config, "vmc", write_part(folder))
    setups, changes = setups_of(config)
    with Planner(config.machines.values(), config.models, config.device_choice) as planner:
        mill = SlotMill(config, planner, track)
        mill.shop.gate.cycle = Cycle(mill.fleet, 1, True, setups)

        def stop(_):
            if sum(line == 8 for line, *_ in mill.log) > 12:
                raise _InTheCut

        with suppress(_InTheCut):
            mill.cut_part(each_tick=stop)
    changes.append(Row(tables.machines, {"machine": "vmc", "box": None}))
    write(config.store, [*changes, Row(tables.recommendations, mill.rows["recommendations"])])
    return config, mill


@pytest.fixture
def in_a_cut(_stopped_mill, tmp_path, monkeypatch):
    config, mill = _stopped_mill
    at_s = answers.epoch_s(mill.rows["recommendations"]["ts"])
    monkeypatch.setattr(answers, "time", SimpleNamespace(time=lambda: at_s))
    mill.state.lookahead.wanted = SCRIPT  # the program's name
    (folder := tmp_path / "mill").mkdir()
    return StandIn(stand_in(config, folder).config, mill.fleet)
