"""Chromium on an operator's screens: the operation, conditions, alarms, and taps that repeat."""

import re
from contextlib import contextmanager
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from sqlalchemy import text
from support.floor import floor_in
from support.history import write
from support.running import wait_for
from support.web import DESKTOP, add_user, log_in, served, visiting

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.answers import epoch_s
from edgeopt.history.store.database import reading
from edgeopt.service import records

pytest_plugins = ["support.web"]

NARROW = {"width": 360, "height": 740}
_NOTE_BADGES = """() => {
    window.badges = new Set();
    const note = () => badges.add(document.querySelector("#badge").textContent);
    new MutationObserver(note).observe(document.body, { childList: true, subtree: true });
}"""


@pytest.fixture(scope="module")
def running(tmp_path_factory, pinned):
    with floor_in(tmp_path_factory.mktemp("floor"), pinned, "auto") as floor:
        add_user(floor.service.config, "otto", "operator")
        with served(floor.service) as address:
            yield floor, address


@pytest.fixture
def floor(running):
    floor, config = running[0], running[0].service.config
    floor.command(command="resume")
    floor.run_to(7, 1)
    yield floor
    floor.late_s, floor.service.config = 0.0, config


@pytest.fixture
def opened(browser, running, floor):
    @contextmanager
    def at(path, size=DESKTOP, **options):
        with visiting(browser, running[1], size, may_fail=True, **options) as page:
            log_in(page, "otto")
            page.goto(running[1] + path)
            yield page

    return at


def renewed(page, holds):
    """Until the page has drawn a document for which this holds."""
    is_it = lambda r: r.url.endswith("/api/machines/vmc") and r.ok and holds(r.json())  # noqa: E731
    for _ in range(2):  # it asks again only once it has drawn
        page.wait_for_event("response", is_it, timeout=60_000)


def middle(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def commands(floor):
    with reading(floor.service.config.store) as connection:
        return len(connection.execute(text("SELECT id FROM commands")).all())


def test_the_view_starts_with_the_operation(floor, opened):
    floor.command(command="measure", tool="2", wear_mm=0.28, confirmed=True)
    operation = floor.state.last_answer[0]["operation"]
    with opened("", NARROW) as page:
        expect(page.locator("a.card")).to_contain_text(re.compile(r"Tool 2: \d"))
        page.locator("a.card").click()
        feed = page.locator("#setting .large").last
        expect(feed).to_have_text(f"{operation['feed_override_percent']:.0f}%")
        assert feed.bounding_box()["height"] > 60 and feed.bounding_box()["y"] < 300
        expect(page.locator("#next")).to_contain_text(
            re.compile(r"tool 2, in about \d+\ss, at line")
        )
        expect(page.locator("#lives li")).to_have_text(
            [
                re.compile(r"Tool 2.*\d parts?"),
                *(re.compile(rf"Tool {n}\D*\d*age unk") for n in "13"),
            ]
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]
        place = (chatter := page.get_by_role("button", name="It chatters")).bounding_box()
        floor.say(30)
        expect(page.locator("#badge")).to_have_text("Offline")
        expect(feed).to_have_text("\N{EN DASH}")
        assert chatter.bounding_box() == place


def test_a_controllers_alarm_stands_out_and_the_filter_finds_it(floor, opened):
    with opened("") as page:
        card, filters = page.locator("a.card"), page.locator("#conditions")
        for state, label in (("idle", "Not cutting"), ("alarm", "Alarm")):
            floor.say(state=state)
            filters.get_by_role("button", name=f"{label} 1").click()
            expect(card.locator(".badge")).to_have_text(label)
        expect(card.locator(".badge")).to_have_css("background-color", "rgb(185, 47, 23)")
        expect(card).to_contain_text("The controller is in alarm.")
        filters.get_by_role("button", name="Hold 0").click()
        expect(card).to_have_count(0)


def test_a_short_lapse_does_not_show_and_a_true_one_does(floor, opened):
    expiry_s = epoch_s(floor.state.last_answer[0]["valid_until"]) - floor.time()
    with opened("machines/vmc") as page:
        expect(page.locator("#badge")).to_have_text("Automatic")
        page.evaluate(_NOTE_BADGES)
        floor.late_s, asked_at = expiry_s + 0.1, page.evaluate("new Date().toISOString()")
        renewed(page, lambda machine: machine["ts"] > asked_at)
        assert page.evaluate("[...badges]") == ["Automatic"]
        floor.late_s = expiry_s + 2.1
        expect(page.locator("#badge")).to_have_text("Offline")
        expect(page.locator("#why")).to_contain_text("has expired")


def test_a_removed_machines_card_goes_and_its_history_stays(floor, opened):
    with opened("") as page:
        expect(page.locator("a.card")).to_have_count(1)
        floor.service.config = replace(floor.service.config, machines={})
        expect(page.locator("a.card")).to_have_count(0)
        expect(page.locator("#conditions")).to_contain_text("All 0")
        page.get_by_role("button", name="Removed 1").click()
        page.locator("a.card").click()
        expect(page.locator("#why")).to_contain_text("no longer in the configuration")
        expect(page.get_by_role("button", name="It chatters")).to_be_hidden()
        page.locator("#answers a").first.click()
        expect(page.locator("#model")).to_contain_text("em12")


def test_an_alarm_opens_its_moment_and_links_stay_under_the_finger(floor, opened):
    then = floor.state.last_answer[0]
    alarm = {**then, "alarm": "overload", "active": True, "detail": "power_kw is 9."}
    write(floor.service.config.store, [records.of_alarm(alarm)])
    with opened("machines/vmc") as page:
        links = page.locator("#answers a")
        renewed(page, lambda machine: machine["answers"][0]["id"] == then["id"])
        page.mouse.move(*middle(links.first))
        page.mouse.down()
        floor.run_to(13)
        renewed(page, lambda machine: then["id"] not in str(machine["answers"]))
        page.mouse.move(*middle(links.first))
        with page.expect_navigation():
            page.mouse.up()
        assert then["id"] in page.url

        page.go_back()
        page.mouse.move(0, 0)
        page.keyboard.press("Tab")
        links.first.focus()
        focused = links.first.get_attribute("href")
        selected = page.evaluate("""() => {
            getSelection().selectAllChildren(document.querySelectorAll("#answers span")[1]);
            return String(getSelection());
        }""")
        floor.run_to(18, 1)
        expect(links.first).not_to_have_attribute("href", focused)
        assert page.evaluate("document.activeElement.getAttribute('href')") == focused
        assert page.evaluate("String(getSelection())") == selected != ""

        with page.expect_navigation():
            page.locator("#alarms a").first.click()
        assert then["id"] in page.url and timestamp(floor.time()) > then["ts"]


def test_taps_that_repeat_on_a_slow_network_give_one_command(floor, opened):
    with opened("machines/vmc", NARROW, has_touch=True) as page:
        held, outcome = [], page.locator("#outcome")
        page.route("**/command", lambda route: held.append(route))
        page.get_by_text("Measurements and more").click()
        for name, field, typed, said in (
            ("It chatters", None, None, "has not cut|remembered"),
            ("Undo chatter", None, None, "hatter"),
            ("Pause advice", None, None, "is paused"),
            ("Resume advice", None, None, "goes on"),
            ("Enter roughness", "Roughness Ra", "1.4", "is taken"),
            ("Enter wear", "Flank wear", "0", "is taken"),
            ("Report chatter", "Chatter frequency", "900", "has not cut|remembered"),
            ("New edge", None, None, "has a new edge"),
            ("Teach", None, None, "needs no teaching"),
            ("Clear", None, None, "have ended"),
            ("Withdraw", None, None, "is withdrawn"),
        ):
            before = commands(floor)
            if field:
                page.get_by_label(field).fill(typed)
            expect(
                button := page.get_by_role("button", name=name, exact=True).first
            ).to_be_enabled()
            place = middle(button)
            page.mouse.dblclick(*place)
            if page.locator("#question").is_visible():
                page.get_by_role("button", name="Yes").dblclick()
            expect(outcome).to_have_text("Sending…")
            page.touchscreen.tap(*place)
            wait_for(lambda: page.evaluate("true") and held, 60)
            held.pop().continue_()
            expect(outcome).to_contain_text(re.compile(said))
            assert (name, held, commands(floor)) == (name, [], before + 1)


def test_a_command_whose_answer_was_lost_is_not_carried_out_twice(floor, opened):
    with opened("machines/vmc") as page:
        before = commands(floor)
        page.route("**/command", lambda route: (route.fetch(), route.abort()), times=1)
        for said in ("may not have been done", "Tool 1 has a new edge"):
            page.get_by_role("button", name="New edge").click()
            page.get_by_role("button", name="Yes").click()
            expect(page.locator("#outcome")).to_contain_text(said)
        assert commands(floor) == before + 1
