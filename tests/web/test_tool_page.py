"""The page, `explain` and the report, for a machine that has tools and no recipes."""

import html
import json
import re
from contextlib import closing

import pytest
from support.command import app
from support.history import HEALTHY, START_S, write
from typer.testing import CliRunner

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
from edgeopt.web.app import make_app
from edgeopt.web.views.units import INCH, METRIC

SHOP = """
[tools.em]
type = "flat"
diameter_in = 0.5
teeth = 4
stickout_in = 1.5
[tools.drill]
type = "drill"
diameter_in = 0.25
[machines.vmc]
n_rpm = [100, 8000]
f_ipm = [1, 400]
material = "4140"
tools = { "1" = "em", "2" = "drill" }
"""
MILLING = {"tool": "1", "n_rpm": 2500, "f_mm_min": 500, "ap_mm": 6.35, "ae_mm": 2.54}
CUTS = {
    "too deep": MILLING | {"ap_mm": 50.8},
    "drill": {"tool": "2", "n_rpm": 800, "f_mm_min": 70},
    "mill": MILLING,
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory, pinned):
    """Its configuration, and the last answer in each cut."""
    path = tmp_path_factory.mktemp("tools") / "shop.toml"
    path.write_text(f'units = "inch"\n[optimizer]\n{pinned}\n{SHOP}')
    config, last = load_config(path), {}
    setups, changes = setups_of(config)
    changes.append(rows.Row(tables.machines, {"machine": "vmc", "box": None}))
    fleet = Fleet(config.machines.values(), config.models)
    decoder, cycle = Decoder(config, fleet, Topics("e")), Cycle(fleet, 1, True, setups)
    with Planner(config.machines.values(), config.models, config.device_choice) as planner:
        for tick, name in enumerate(name for name in CUTS for _ in range(5)):
            now = Moment(START_S + tick, START_S + tick)
            changes += decoder.take(
                Delivery("e/vmc/telemetry", json.dumps(CUTS[name]).encode()), now
            )
            outcome = cycle.run(planner.answer, lambda now=now: now, everyone=True)
            changes += outcome.changes
            for said in outcome.outgoing:
                last[name] = json.loads(said.text)
    write(config.store, changes)
    return config, last


def read(shop, cut, units):
    config, last = shop
    site = make_app(config.store, lambda: HEALTHY, lambda: units)
    with closing(site.extensions["page"]):
        assert site.test_client().get("/machines/vmc").status_code == 200
        page = site.test_client().get(f"/recommendations/{last[cut]['id']}").text
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.partition("<details>")[0])).split())


def test_a_tools_answer_is_in_plain_words(shop):
    page, message = read(shop, "mill", METRIC), shop[1]["mill"]
    assert f"{message['vc_m_min']:.3g} m/min" in page and f"{message['fz_mm']:.3g} mm/tooth" in page
    for words in ("mean force", "peak force", "bending stress", "material 4140", "What stops us"):
        assert words in page
    assert "from the recipe" not in page and "from the configuration" in page
    assert not [name for name in message["predicted"] if name in page] and "limits." not in page


def test_and_in_inches(shop):
    pages = {cut: read(shop, cut, INCH) for cut in CUTS}
    assert not re.findall(r"\b(?:mm|kW|µm|MPa|Nm|m/min)\b|_mm", " ".join(pages.values()))
    assert f"{shop[1]['mill']['fz_mm'] / 25.4:.3g} IPT" in pages["mill"]
    assert " IPR" in pages["drill"] and " IPT" not in pages["drill"]
    assert "ap_in is 2, but flute_length_in" in pages["too deep"]


def test_explain_and_the_report(shop, tmp_path):
    def run(*words):
        done = CliRunner().invoke(app, [*words, "-c", str(shop[0].path)])
        assert done.exit_code == 0, done.exception
        return done.stdout

    said = run("explain", shop[1]["mill"]["id"])
    assert " SFM" in said and "The rerun gives the same answer" in said
    run("report", "-o", str(report := tmp_path / "report.html"))
    assert "tool 2" in report.read_text()
