"""Chromium on the running demo, in each role, cut off from the box, and on odd names."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from support.history import ODD_MACHINE, ODD_TOOLS, SCRIPT
from support.running import wait_for
from support.shop import edgeopt
from support.web import (
    DESKTOP,
    PASSWORD,
    PHONE,
    TABLET,
    add_user,
    log_in,
    served,
    stand_in,
    visiting,
)

from edgeopt.service.config.loader import load_config

pytest_plugins = ["support.history", "support.web"]

_TOO_SMALL = """[...document.querySelectorAll("button, input, summary, header a, .events a")]
    .filter((each) => each.checkVisibility() && each.offsetHeight < 44)
    .map((each) => each.outerHTML)"""
_HAS_A_SLOT_IN_RED = """() => {
    const copy = new OffscreenCanvas(800, 400).getContext("2d", { willReadFrequently: true });
    copy.drawImage(document.querySelector("canvas.toolpath"), 0, 0);
    return new Uint32Array(copy.getImageData(0, 0, 800, 400).data.buffer).includes(0xff172fb9);
}"""


def assert_fits(page):
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate(_TOO_SMALL) == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.fixture
def service(shift, tmp_path):
    return stand_in(shift.config, tmp_path)


@pytest.fixture
def demo(browser, tmp_path):
    """Yields the process, and the address that it asked the desktop to open."""
    opened, opener = tmp_path / "opened", tmp_path / "opener"
    opener.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    opener.chmod(0o755)
    process = subprocess.Popen(
        [sys.executable, "-m", "edgeopt", "demo", "--seconds", "600", "--dir", tmp_path],
        env=os.environ | {"DISPLAY": ":99", "BROWSER": str(opener)},
        stdout=subprocess.PIPE,
        text=True,
        # A shell's background job ignores Ctrl-C, and so would its children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        yield process, wait_for(lambda: opened.exists() and opened.read_text().strip(), 300)
    finally:
        process.kill()
        process.wait()


def test_the_running_demo(browser, demo, tmp_path):
    process, address = demo
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", address)
    with visiting(browser, address, may_fail=True) as page:
        card = page.get_by_role("link", name="lathe1")
        expect(card).to_contain_text("Automatic")
        card.click()
        expect(page.locator("#why")).to_contain_text("going faster")
        expect(page.locator("#read-only")).to_contain_text("edgeopt users add")
        expect(page.get_by_role("button", name="It chatters")).to_have_count(0)

        page.get_by_label("past time").fill("2100-01-01T00:00")
        newest = page.locator("#answers a").first
        expect(newest).not_to_have_attribute("href", newest.get_attribute("href"))
        press(page, "Show")  # what was typed has outlived that update
        expect(page.locator("main")).to_contain_text("Nothing stood then")
        page.get_by_role("link", name="Earlier").click()
        expect(page.locator("#model")).to_contain_text("sha256:")

        page.goto(f"{address}machines/lathe1")
        add_user(load_config(tmp_path / "demo.toml"), "ana", "operator")
        log_in(page, "ana")  # the open page has led there by itself
        press(page, "Pause advice")
        expect(page.locator("#badge")).to_have_text("Hold: paused")
        expect(page.locator("#told")).to_contain_text("pause from ana")
        press(page, "Resume advice")
        expect(page.locator("#badge")).to_have_text("Automatic")

        process.send_signal(signal.SIGINT)
        summary, _ = process.communicate(timeout=60)
        assert process.returncode == 0 and "edgeopt report -c" in summary and address in summary
        expect(page.get_by_role("alert")).to_contain_text("out of date")


def test_the_demo_refuses_a_wrong_address_at_once(tmp_path):
    result = edgeopt("demo", "--listen", "my-box", "--dir", tmp_path)
    assert result.returncode == 2 and "HOST:PORT" in result.stderr and not any(tmp_path.iterdir())


def test_a_viewer_sees_all_and_has_no_buttons(browser, service):
    add_user(service.config, "vera", "viewer")
    with served(service) as address, visiting(browser, address, PHONE, may_fail=True) as page:
        log_in(page, "vera", PASSWORD.upper())
        expect(page.get_by_role("alert")).to_contain_text("is wrong")
        log_in(page, "vera")
        page.get_by_label("Find a machine").fill("MILL")
        expect(page.locator("a.card")).to_have_count(1)
        assert_fits(page)
        page.locator("a.card").click()
        expect(page.locator("#window .allowed").first).to_be_visible()
        expect(page.locator("#read-only")).to_contain_text("operator's login")
        expect(page.locator("[data-command]")).to_have_count(0)
        assert_fits(page)
        press(page, "Log out")
        page.goto(f"{address}machines/mill1")
        expect(page.get_by_label("Password")).to_be_visible()


def test_an_operator_gives_commands_with_the_keyboard(browser, in_a_cut):
    add_user(in_a_cut.config, "otto", "operator")
    with served(in_a_cut) as address, visiting(browser, address, may_fail=True) as page:
        log_in(page, "otto")
        page.get_by_role("link", name="vmc").press("Enter")
        expect(page.locator("#place")).to_contain_text("line 8")
        page.get_by_role("button", name="Undo chatter").press("Enter")
        expect(page.locator("#outcome .alarm")).to_contain_text("no chatter has been reported")
        for keys in (["Tab", "Enter", "Escape"], ["Enter", "Tab", "Enter"]):  # New edge asks first
            assert len(in_a_cut.told) == 1
            for key in keys:
                page.keyboard.press(key)
        expect(page.locator("#told")).to_contain_text("new_edge from otto")
        assert [row["command"] for row in in_a_cut.told] == ["undo_chatter", "new_edge"]
        expect(page.get_by_role("img", name="feed, mm/min, to come")).to_be_visible()
        expect(page.get_by_role("img", name="stability lobes")).to_be_visible()
        page.wait_for_function(_HAS_A_SLOT_IN_RED)
        for size in (PHONE, DESKTOP, TABLET):
            page.set_viewport_size(size)
            assert_fits(page)


def test_an_engineer_enters_a_measurement_in_inches(browser, in_a_cut):
    service = stand_in(in_a_cut.config, units="inch")
    service.fleet = in_a_cut.fleet
    add_user(service.config, "enid", "engineer")
    with served(service) as address, visiting(browser, address, DESKTOP) as page:
        log_in(page, "enid")
        page.goto(f"{address}machines/vmc")
        page.get_by_text("Measurements and more").click()
        for typed, said in (("1,250", "not a plain number"), ("63,0", "is taken")):
            page.get_by_label("Roughness Ra, µin").fill(typed)
            press(page, "Enter roughness")
            expect(page.locator("#outcome")).to_contain_text(said)
        expect(page.locator("#window")).to_contain_text("IPM")
        expect(page.locator("#predicted")).to_contain_text(re.compile("peak force, lbf.*?≤ 202.3"))
        assert not re.search(r"\b(mm|kW|µm|m/min)\b", page.locator("main").inner_text())
    [row] = service.told
    assert json.loads(row["payload"])["ra_um"] == pytest.approx(63 * 0.0254)


@contextmanager
def hanging(service):
    """A box that never refuses, and never answers."""
    fleet, goes_on = service.fleet, threading.Event()
    states = SimpleNamespace(get=lambda name: goes_on.wait() and fleet.states.get(name))
    service.fleet = SimpleNamespace(states=states)
    try:
        yield
    finally:
        service.fleet = fleet
        goes_on.set()


def test_a_lost_connection_shows_and_passes(browser, in_a_cut):
    with served(in_a_cut) as address, visiting(browser, address, may_fail=True) as page:
        page.goto(f"{address}machines/vmc")
        banner, figure = page.locator("#offline"), page.locator("#tiles dd").first
        expect(page.locator("#badge")).to_have_text("Automatic")
        page.context.set_offline(True)
        expect(banner).to_contain_text("The box does not answer. What you see is out of date")
        expect(figure).to_have_css("text-decoration-line", "line-through")
        page.context.set_offline(False)
        expect(banner).to_be_hidden()
        with hanging(in_a_cut):
            expect(banner).to_be_visible()
        expect(banner).to_be_hidden()
        expect(figure).to_have_css("text-decoration-line", "none")


def test_odd_names_stay_text_on_the_page(browser, service, in_a_cut):
    with served(service) as address, visiting(browser, address) as page:
        page.get_by_role("link", name=ODD_MACHINE).click()
        expect(page.locator("h1")).to_contain_text(ODD_MACHINE)
        expect(page.locator("#answers")).to_contain_text(SCRIPT)
        expect(page.locator("#window svg").first).to_be_visible()
        assert page.locator("#odd, main script").count() == 0
        page.locator("#answers a").first.click()
        expect(page.locator("#trends svg").first).to_be_visible()
        expect(page.locator("h1")).to_contain_text(SCRIPT)
        assert page.locator("#odd, main script").count() == 0
        page.goto(page.url + "/window.svg")
        expect(page.locator("svg")).to_contain_text(f"{ODD_MACHINE}, tool {SCRIPT}")
    add_user(in_a_cut.config, ODD_MACHINE, "operator")
    with served(in_a_cut) as address, visiting(browser, address) as page:
        log_in(page, ODD_MACHINE)
        page.goto(f"{address}machines/vmc")
        page.get_by_text("Measurements and more").click()
        press(page, "Teach")
        press(page, "Yes")
        for place in ("#place", "#outcome", "#told"):
            expect(page.locator(place)).to_contain_text(SCRIPT)
        for place in ("header", "#told"):
            expect(page.locator(place)).to_contain_text(ODD_MACHINE)
        assert page.locator("#odd, main script").count() == 0


def test_the_report_stands_alone(browser, shift, tmp_path):
    assert edgeopt("report", "-c", shift.config.path, "-o", tmp_path / "r.html").returncode == 0
    with visiting(browser, (tmp_path / "r.html").as_uri(), TABLET) as page:
        for name in (*ODD_TOOLS, ODD_MACHINE):
            expect(page.locator("table").first).to_contain_text(name)
        assert page.locator("#odd, script").count() == 0
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 1
        assert_fits(page)


@contextmanager
def operating(browser, service):
    service.fleet.states["vmc"].tool = "1"  # the fleet outlives each test
    add_user(service.config, "otto", "operator")
    with served(service) as address, visiting(browser, address, PHONE, may_fail=True) as page:
        log_in(page, "otto")
        page.goto(f"{address}machines/vmc")
        expect(page.locator("#tool")).to_have_value("1")
        yield page


def test_a_double_tap_counts_once_and_no_command_waits_for_another(browser, in_a_cut):
    with operating(browser, in_a_cut) as page:
        (pause := page.get_by_role("button", name="Pause advice")).scroll_into_view_if_needed()
        box = pause.bounding_box()
        page.mouse.click(box["x"] + 9, box["y"] + 9)
        expect(page.get_by_role("button", name="Resume advice")).to_be_enabled()
        page.mouse.click(box["x"] + 9, box["y"] + 9)
        held = []
        page.route("**/command", lambda route: held.append(route), times=1)
        press(page, "Resume advice")
        page.get_by_role("button", name="It chatters").dblclick()
        expect(page.locator("#told")).to_contain_text("chatter from otto")
        held[0].continue_()
        expect(page.locator("#told")).to_contain_text("resume from otto")
        assert_fits(page)
    assert [row["command"] for row in in_a_cut.told] == ["pause", "chatter", "resume"]


def test_a_command_is_for_the_tool_that_the_page_names(browser, in_a_cut):
    with operating(browser, in_a_cut) as page:
        press(page, "New edge")
        expect(page.locator("#question")).to_contain_text("Has tool 1 a new edge?")
        in_a_cut.fleet.states["vmc"].tool = "2"
        expect(page.locator("#tool")).to_have_value("2")
        press(page, "Yes")
        expect(page.locator("#outcome")).to_contain_text("Tool 1 has a new edge")
        page.locator("#tool").select_option("3")
        press(page, "New edge")
        press(page, "Yes")
        expect(page.locator("#outcome")).to_contain_text("Tool 3 has a new edge")


def test_a_far_measurement_is_asked_about_listed_and_withdrawn(browser, in_a_cut):
    with operating(browser, in_a_cut) as page:
        page.get_by_text("Measurements and more").click()
        page.get_by_label("Flank wear").fill("1.2")
        press(page, "Enter wear")
        expect(page.locator("#question")).to_contain_text("far from the expected")
        expect(page.locator("#measured")).to_contain_text("None on record")
        press(page, "Yes")
        expect(page.locator("#measured")).to_contain_text("1.2 mm")
        assert_fits(page)
        press(page, "Withdraw")
        press(page, "Yes")
        expect(page.locator("#measured")).to_contain_text("1.2 mm, withdrawn")
