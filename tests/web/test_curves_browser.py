"""Chromium on the curves and the toolpath: by mouse, touch and keyboard, and on a slow network."""

import re
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect
from support.overloaded import LENGTH_S, OVERLOAD_S, PEAK_PERCENT, SILENCE_S, THRESHOLD_PERCENT
from support.running import wait_for
from support.web import served, stand_in, visiting

from edgeopt.cutting.recommendation import timestamp
from edgeopt.history.answers import epoch_s

pytest_plugins = ["support.history", "support.overloaded", "support.web"]

SMALL_PHONE = {"width": 360, "height": 740}
TRENDS = "**/trends?*"
BLUE, RED, GREEN, INK = [31, 102, 193], [185, 47, 23], [15, 117, 83], [28, 37, 48]
PALE_RED, PALE_GREEN = [242, 188, 176], [196, 233, 212]

# Where a canvas has a colour, as shares of an element's width and height.
_PAINTED = """(within, colour) => {
    const canvas = within.closest(".u-wrap")?.querySelector("canvas") ?? within;
    const { width, height } = canvas;
    const pen = new OffscreenCanvas(width, height).getContext("2d");
    pen.drawImage(canvas, 0, 0);
    const { data } = pen.getImageData(0, 0, width, height);
    const [all, part] = [canvas, within].map((each) => each.getBoundingClientRect());
    const found = [];
    for (let at = 0; at < width * height; at++) {
        const [red, green, blue, alpha] = data.subarray(4 * at, 4 * at + 4);
        const off = Math.hypot(red - colour[0], green - colour[1], blue - colour[2]);
        if (alpha < 200 || off > 9) continue;
        found.push([
            (all.x + (at % width) * all.width / width - part.x) / part.width,
            (all.y + Math.floor(at / width) * all.height / height - part.y) / part.height]);
    }
    return found;
}"""


@contextmanager
def on_the_mill(browser, overloaded, folder, query="span=1h", **options):
    with (
        served(stand_in(overloaded.config, folder)) as address,
        visiting(browser, address, may_fail=True, **options) as page,
    ):
        page.clock.install()
        page.goto(f"{address}machines/mill1?{query}")
        yield page


def whole(overloaded):
    return f"since={timestamp(overloaded.start_s)}&until={timestamp(overloaded.start_s + LENGTH_S)}"


def settled(page):
    """Returns the note under the curves."""
    expect(note := page.locator("#trends p.muted")).to_contain_text("Drag to zoom")
    return note.inner_text()


def curve(page, name="feed"):
    return page.get_by_role("img", name=re.compile(f"^{name}.*over time")).locator(".u-over")


def spot(page, share):
    curve(page).scroll_into_view_if_needed()
    box = curve(page).bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def release(page, held):
    wait_for(lambda: page.wait_for_timeout(20) or held, 60)
    held[0].continue_()


def zoom_of(page):
    asked = dict(parse_qsl(urlsplit(page.url).query))
    return [epoch_s(asked[end]) for end in ("since", "until")]


def moment_of(page):
    page.wait_for_url(re.compile("/recommendations/"), timeout=60_000)
    settled(page)
    return epoch_s(page.locator("#trends").get_attribute("data-moment"))


def test_curves_zoom_and_show_the_shops_time_in_any_browser(browser, shift, tmp_path):
    shifts = {"early": {"start": "05:30", "end": "14:00"}}
    service = stand_in(shift.config, tmp_path, time_zone="Asia/Kolkata", shifts=shifts)
    with served(service) as address, visiting(browser, address, timezone_id="America/Lima") as page:
        page.add_init_script("""window.written = new Set();
            const { fillText } = CanvasRenderingContext2D.prototype;
            CanvasRenderingContext2D.prototype.fillText = function (...all) {
                written.add(all[0]);
                fillText.apply(this, all);
            }""")
        page.goto(f"{address}machines/mill1/at?time=2026-01-06T00:03Z")
        assert re.match("2026-01-06 05:25:0. to 05:35:00", settled(page))
        page.wait_for_function("() => written.has('05:30')")
        page.locator(".curves").press("+")
        assert re.search("05:27:3. to 05:32:3", settled(page))
        page.get_by_role("button", name="1h").click()
        assert "to 05:45:00" in settled(page)
        page.get_by_role("button", name="Shift").click()
        assert re.search("05:30:0. to 05:35:00", settled(page))


def test_a_drag_outlives_a_refresh_and_back_brings_its_zoom_back(browser, overloaded, tmp_path):
    with on_the_mill(browser, overloaded, tmp_path) as page:
        note = settled(page)
        page.mouse.move(*spot(page, 0.1))
        page.mouse.down()
        page.mouse.move(*spot(page, 0.5))
        page.route(
            TRENDS, lambda route: route.fulfill(json=route.fetch().json() | {"panels": []}), times=1
        )
        with page.expect_request_finished(lambda request: "/trends?" in request.url):
            page.clock.fast_forward(5000)
        page.mouse.move(*spot(page, 0.6))
        assert settled(page) == note
        shade, area = (
            each.bounding_box() for each in (curve(page).locator(".u-select"), curve(page))
        )
        assert shade["width"] == pytest.approx(area["width"] / 2, abs=2)
        page.mouse.up()
        expect(page.locator("#trends")).to_contain_text("Zoomed: not live")
        (since_s, until_s), note = zoom_of(page), settled(page)
        assert (since_s - overloaded.start_s) / (until_s - since_s) == pytest.approx(0.2, abs=0.03)

        page.clock.fast_forward(20_000)
        page.mouse.click(*spot(page, 0.02))
        assert moment_of(page) == pytest.approx(since_s + 0.02 * (until_s - since_s), abs=5)
        page.go_back()
        assert settled(page) == note and zoom_of(page) == [since_s, until_s]


def test_a_finger_zooms_and_a_double_tap_opens_the_alarm_once(browser, overloaded, tmp_path):
    phone = {"size": SMALL_PHONE, "has_touch": True, "is_mobile": True}
    with on_the_mill(browser, overloaded, tmp_path, whole(overloaded), **phone) as page:
        settled(page)
        screen = page.context.new_cdp_session(page)

        def touch(*spots):
            for kind, (x, y) in zip(["touchStart", *["touchMove"] * 9], spots, strict=False):
                screen.send(
                    "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]}
                )
            screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

        touch(*(spot(page, share) for share in (0.5, 0.6, 0.8, 1)))
        page.wait_for_url(lambda url: timestamp(overloaded.start_s) not in url)
        zoom = zoom_of(page)
        assert zoom == pytest.approx([overloaded.start_s + s for s in (90, 180)], abs=2)
        settled(page)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

        held, steps = [], page.evaluate("history.length")
        x, y = spot(page, (OVERLOAD_S - 90) / 90)
        page.route("**/at?*", lambda route: held.append(route), times=1)
        for _ in range(2):
            touch((x - 9, y))
        release(page, held)
        assert moment_of(page) == overloaded.start_s + OVERLOAD_S
        assert page.evaluate("history.length") == steps + 1
        expect(page.locator(".shapes .moment").first).to_be_attached()
        page.go_back()
        assert settled(page) and zoom_of(page) == zoom


def test_keys_zoom_move_and_open_a_moment(browser, overloaded, tmp_path):
    with on_the_mill(browser, overloaded, tmp_path, whole(overloaded)) as page:
        settled(page)
        for key in ("+", "ArrowRight", "ArrowRight"):
            page.locator(".curves").press(key)
        assert zoom_of(page) == [overloaded.start_s + 90, overloaded.start_s + 180]
        page.keyboard.press("Enter")
        assert moment_of(page) == pytest.approx(overloaded.start_s + 135, abs=2)


def test_on_a_slow_network_the_last_choice_wins_and_no_button_moves(browser, overloaded, tmp_path):
    with on_the_mill(browser, overloaded, tmp_path, whole(overloaded), size=SMALL_PHONE) as page:
        settled(page)
        held, closer = [], page.get_by_role("button", name="Zoom in", exact=True)
        page.route(TRENDS, lambda route: held.append(route), times=1)
        closer.dblclick()
        place = closer.evaluate("(it) => it.offsetTop - it.closest('#trends').offsetTop")
        assert zoom_of(page) == [overloaded.start_s + 67.5, overloaded.start_s + 112.5]
        for _ in range(2):
            page.locator(".curves").press("+")
        for _ in range(7):  # into the silence
            page.keyboard.press("ArrowLeft")
        expect(page.locator("#trends")).to_contain_text("being fetched")
        release(page, held)
        settled(page)
        expect(curve(page)).to_have_count(0)
        assert closer.evaluate("(it) => it.offsetTop - it.closest('#trends').offsetTop") == place

        page.route(TRENDS, lambda route: route.abort(), times=1)
        page.get_by_role("button", name="1h").dblclick()
        page.clock.fast_forward(5000)
        settled(page)
        assert urlsplit(page.url).query == "span=1h"
        expect(page.get_by_role("button", name="1h")).to_have_attribute("aria-pressed", "true")


def test_a_wrong_address_is_explained_and_a_span_mends_it(browser, overloaded, tmp_path):
    with on_the_mill(browser, overloaded, tmp_path, "since=soon&until=later") as page:
        expect(page.locator("#trends p.muted")).to_contain_text("soon")
        page.get_by_role("button", name="8h").click()
        expect(curve(page)).to_be_visible()


def test_an_overload_shows_its_peak_over_the_threshold_and_a_silence_shows_nothing(
    browser, overloaded, tmp_path
):
    with on_the_mill(browser, overloaded, tmp_path, size=SMALL_PHONE) as page:
        at = timestamp(overloaded.start_s + OVERLOAD_S)
        page.goto(page.url.replace("?span=1h", f"/at?time={at}&{whole(overloaded)}"))
        settled(page)
        expect(page.locator(".curves")).to_contain_text("overload threshold")
        expect(page.locator(".curves > .key")).to_contain_text("Overload")
        load = curve(page, "load")
        measured, threshold = (load.evaluate(_PAINTED, colour) for colour in (BLUE, RED))
        mark, area = load.locator(".mark-alarm").bounding_box(), load.bounding_box()
    (peak_x, peak_y), usual_y = min(measured, key=lambda at: at[1]), max(y for _, y in measured)
    threshold_y = sum(y for _, y in threshold) / len(threshold)
    share = (THRESHOLD_PERCENT - 60) / (PEAK_PERCENT - 60)
    assert (usual_y - threshold_y) / (usual_y - peak_y) == pytest.approx(share, abs=0.05)
    for x in (peak_x, (mark["x"] + mark["width"] / 2 - area["x"]) / area["width"]):
        assert x * LENGTH_S == pytest.approx(OVERLOAD_S, abs=2)
    assert not [x for x, _ in measured if SILENCE_S[0] + 3 < x * LENGTH_S < SILENCE_S[1] - 3]


def test_the_zoomed_toolpath_follows_the_tool_until_it_is_moved_by_hand(browser, in_a_cut):
    place = {}

    def moved(route):
        machine = route.fetch().json()
        machine["ahead"]["place"] |= place
        route.fulfill(json=machine)

    def go_to(x_mm, y_mm):
        place.update(x_mm=x_mm, y_mm=y_mm, line=place.get("line", 100) + 1, is_certain=True)
        expect(page.locator("#place")).to_contain_text(f"line {place['line']}")

    def tool():
        ring = canvas.evaluate(_PAINTED, INK)
        return ring and [sum(side) / len(ring) for side in zip(*ring, strict=True)]

    with served(in_a_cut) as address, visiting(browser, address) as page:
        page.route("**/api/machines/vmc", moved)
        page.goto(f"{address}machines/vmc")
        canvas, follow = page.locator("canvas.toolpath"), page.get_by_role("button", name="Follow")
        expect(page.locator("#toolpath .ramp")).to_be_visible()
        page.get_by_role("button", name="Zoom into the toolpath").click(click_count=3)
        for corner in ((70, 25), (-10, 83.6)):
            go_to(*corner)
            assert tool() == pytest.approx([0.5, 0.5], abs=0.02)
        expect(follow).to_be_hidden()
        canvas.drag_to(canvas, target_position={"x": 60, "y": 60})
        assert max(tool()) < 0.25
        go_to(70, 25)
        assert not tool()
        follow.dblclick()
        assert tool() == pytest.approx([0.5, 0.5], abs=0.02)
        page.keyboard.press("ArrowLeft")
        expect(follow).to_be_visible()
        assert tool()[0] > 0.55
        page.unroute_all(behavior="ignoreErrors")


def test_lobes_and_the_feed_to_come_lie_where_their_figures_say_in_inches(browser, in_a_cut):
    def flat(route):
        lobes = {"n_rpm": [1000, 5000], "ap_mm": 2, "flute_length_mm": 30}
        lobes |= {"chatter_ap_mm": [10, 10], "advised_ap_mm": [5, 5]}
        route.fulfill(json=route.fetch().json() | {"lobes": lobes})

    def heights(name, colour):
        area = page.get_by_role("img", name=name).locator(".u-over")
        expect(area).to_be_visible()
        shares = [1 - y for _, y in area.evaluate(_PAINTED, colour)]
        return [min(shares), max(shares)]

    service = stand_in(in_a_cut.config, units="inch")
    service.fleet = in_a_cut.fleet
    with served(service) as address, visiting(browser, address, SMALL_PHONE) as page:
        page.route("**/vmc/window", flat)
        page.goto(f"{address}machines/vmc")
        top_mm = 11.5
        assert heights("lobes", PALE_RED) == pytest.approx([10 / top_mm, 1], abs=0.02)
        assert heights("lobes", PALE_GREEN) == pytest.approx([0, 5 / top_mm], abs=0.02)
        steps = page.request.get(f"{address}api/machines/vmc").json()["ahead"]["steps"]
        feeds = [step["f_mm_min"] for step in steps if step["from_s"] < 10]
        low, high = heights("feed, IPM, to come", GREEN)
        assert low / high == pytest.approx(min(feeds) / max(feeds), abs=0.04)
        page.unroute_all(behavior="ignoreErrors")
