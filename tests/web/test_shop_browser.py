"""The shop's view and the savings report in Chromium: on a phone, slowly, and on paper."""

import re
import shutil
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect
from support.history import write
from support.shop_days import (
    LONG_NAME,
    PROGRAM,
    SHIFTS,
    ZONE,
    Floor,
    local_s,
    long_savings,
)
from support.web import DESKTOP, served, stand_in, visiting

from edgeopt.history.shop_time import ShopTime
from edgeopt.web.report import render_report

pytest_plugins = ["support.history", "support.web"]

SMALL_PHONE = {"width": 360, "height": 740}
_FITS = """() => [document.documentElement, ...document.querySelectorAll(".card, .use dl div")]
    .every((each) => each.scrollWidth <= each.clientWidth)"""
_TOO_SMALL = """() => [...document.querySelectorAll("main :is(button, input, select, summary, a)")]
    .filter((each) => each.offsetHeight && each.offsetHeight < 44).map((each) => each.outerHTML)"""
_LINES = """(cells) => cells.map((cell) => {
    const range = new Range();
    range.selectNodeContents(cell);
    return new Set([...range.getClientRects()].map((line) => Math.round(line.top))).size;
})"""


@pytest.fixture
def service(shift, tmp_path):
    return stand_in(shift.config, tmp_path, time_zone=ZONE, shifts=SHIFTS)


@pytest.fixture
def report(service, tmp_path):
    shop = ShopTime.of(ZONE, service.config.file.shifts)
    (path := tmp_path / "r.html").write_text(
        render_report(long_savings(tmp_path / "long.db", shop)), "utf-8"
    )
    return path.as_uri()


def test_from_the_shop_to_the_moment_of_an_odd_part(browser, service):
    (floor := Floor(service.config)).make_parts("mill1", local_s("2026-03-02T23:55"))
    write(service.config.store, floor.stop())
    with (
        served(service) as address,
        visiting(browser, address, SMALL_PHONE, may_fail=True) as page,
    ):
        page.get_by_role("link", name="Shop").click()
        page.get_by_text("Another period").click()
        page.get_by_label("From").fill("2026-03-02T23:50")
        page.get_by_label("Until").fill("2026-03-02T23:40")
        page.get_by_role("button", name="Show").click()
        expect(page.get_by_role("status")).to_contain_text("is not before")
        expect(page.get_by_label("From")).to_have_value("2026-03-02T23:50")

        page.get_by_label("Until").fill("2026-03-03T00:20")
        page.route("**/shop?*", lambda _: None)  # held, until the route is dropped
        with page.expect_request("**/shop?*"):  # a double tap, while the network is slow
            page.evaluate("""() => { const show = document.querySelector(".period button");
                setTimeout(() => { show.click(); show.click(); }); }""")
        page.unroute("**/shop?*")
        expect(page.locator("#period")).to_contain_text("23:50 until 2026-03-03 00:20")

        mill = page.get_by_role("region", name="mill1")
        expect(page.get_by_role("region", name="silent")).to_contain_text(
            re.compile(r"Idle\D+No data\s+30\smin\s*100\.0")
        )
        shares = [float(n) for n in re.findall(r"([\d.]+)\s%", mill.inner_text())]
        whole = mill.locator("svg").bounding_box()["width"]
        drawn = [100 * bar.bounding_box()["width"] / whole for bar in mill.locator("rect").all()]
        assert drawn == pytest.approx(shares, abs=0.1) and sum(shares) == pytest.approx(
            100, abs=0.2
        )
        assert page.evaluate(_FITS) and page.evaluate(_TOO_SMALL) == []

        mill.get_by_role("link", name="Compare its parts").click()
        expect(page.get_by_label("Program")).to_have_value(PROGRAM)
        expect(page.locator("#odd")).to_contain_text("2 parts stand out")
        expect(page.locator("rect.odd")).to_have_count(2)
        page.get_by_text("Each part").click()
        assert page.evaluate(_FITS) and page.evaluate(_TOO_SMALL) == []
        with page.expect_response(re.compile("/api/machines/mill1/trends")) as curves:
            page.locator("#odd a").first.press("Enter")
        asked = parse_qs(urlsplit(curves.value.url).query)
        assert asked["since"][0].startswith("2026-03-02T23:05")
        [power] = [each for each in curves.value.json()["panels"] if "power" in str(each).lower()]
        assert re.search(r"\b3\.[5-7]\d", str(power))  # its heavy second


def test_a_short_shift_in_a_long_report_reads_in_minutes(browser, report):
    with visiting(browser, report, DESKTOP) as page:
        expect(page.locator(".total").first).to_contain_text(re.compile(r"1126\sh"))
        night = page.locator("#shifts .group", has_text="night").locator("td")
        expect(night).to_have_text(
            [
                re.compile(rf"^\s*{each}")
                for each in ("night", r"1\.5\sh", r"72\smin", r"18\smin", r"86\.4\ss")
            ]
        )


@pytest.mark.parametrize("width", [360, 768])
def test_the_reports_parts_are_readable_on_a_narrow_screen(browser, report, width):
    with visiting(browser, report, {"width": width, "height": 740}) as page:
        assert page.evaluate(_FITS)
        assert max(page.locator("#parts .name, #cycles .name").evaluate_all(_LINES)) <= 3
        assert set(page.locator("#parts [data-label]").evaluate_all(_LINES)) == {1}


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_the_reports_parts_are_readable_on_paper(browser, report):
    with visiting(browser, report) as page:
        pdf = page.pdf(format="A4")
    text = subprocess.run(
        ["pdftotext", "-layout", "-", "-"], input=pdf, capture_output=True, check=True
    ).stdout.decode()
    sheets = [sheet for sheet in text[text.index("Each part") :].split("\f") if "1:04:07" in sheet]
    assert sheets and all("Programmed" in sheet for sheet in sheets)  # the heads are on each sheet
    assert "".join(sheets).count(f"{LONG_NAME} on vmc") == 1
    assert (
        len(re.findall(r"09:\d\d:00 CET.* 1:1\d:\d\d +1:04:07 +12:\d\d +1:0\d +18\.\d\d", text))
        == 30
    )
