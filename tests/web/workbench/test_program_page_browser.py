"""A program's result, its pictures and its drafts in Chromium, and its way on to LinuxCNC."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from support import linuxcnc_simulator
from support.optimising import END, SLOT_AND_SIDES
from support.running import wait_for
from support.shop import edgeopt
from support.slot_mill import SlotMill
from support.slots import JOB, PART, write_mill, write_part
from support.web import PHONE, add_user, log_in, served, visiting
from support.workbench import SHOP, Reloading, block_as_stl, choose, shop_in

from edgeopt.history.store import tables
from edgeopt.history.store.database import open_database
from edgeopt.search.planner import Planner
from edgeopt.service.config.loader import load_config
from edgeopt.service.programs.tracks import read_track
from edgeopt.web.workbench import worker

pytest_plugins = ["support.web"]

INCH_SHOP = 'units = "inch"\n' + SHOP.replace("f_mm_min = [10, 8000]", "f_ipm = [1, 389]")
INCH_JOB = "stock = [0, 0, -1, 4, 2.4, 0]\nstock_alone = true\nmachine_rate_per_h = 90"
# Slots in lines 7 and 11 with a link between them, and holes at an S that the machine lacks.
IN_INCHES = """(T2 D=0.25 - DRILL)
G20 G17 G90 G54
T1 M6
S3000 M3
G0 X-1.2 Y0.8 Z0.4
G1 Z-0.1 F30.
X5.2
Z0.4
X-1.2 Y1.6
Z-0.1
X5.2
G0 Z1.
T2 M6
S13000 M3
G0 X1. Y1.2 Z1.
G81 Z-0.3 R1. F10.
X2.
X3.
G80
M30
"""
DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  const drop = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
  return document.querySelector("h1").dispatchEvent(drop);
}"""
# Left, top, right and bottom of the pixels that are of the stock, or of the path and the axes.
EXTENT = """(canvas, part) => {
  const { width, height } = canvas;
  const copy = new OffscreenCanvas(width, height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, width, height);
  const box = [width, height, 0, 0];
  for (let at = 0; at < width * height; at++) {
    const [red, green, blue, alpha] = data.slice(4 * at, 4 * at + 4);
    const isOf = {
      stock: alpha === 153 && blue > red + 15,
      ink: alpha === 255 && red + green + blue < 120,
    };
    const [x, y] = [at % width, Math.floor(at / width)];
    if (isOf[part]) box.splice(0, 4, ...[Math.min, Math.min, Math.max, Math.max].map(
      (pick, side) => pick(box[side], side % 2 ? y : x)));
  }
  return box;
}"""
SHEET = "#verdict, .comparison, #suggestions, #totals, .operations:has(.of-a-line)"


@contextmanager
def on_the_page(browser, service):
    add_user(service.config, "eve", "engineer")
    with served(service) as address, visiting(browser, address, may_fail=True) as page:
        page.goto(f"{address}programs")
        log_in(page, "eve")
        yield page


@pytest.fixture
def page(browser, tmp_path, pinned, request):
    text = getattr(request, "param", SHOP)
    with shop_in(tmp_path, pinned, text) as service, on_the_page(browser, service) as opened:
        yield opened


def drop(page, name, content):
    assert not page.evaluate(DROP, [name, list(content)]), "the browser would open the file"


def optimise(page):
    page.get_by_role("button", name="Optimise").click()
    expect(page.locator("#verdict")).to_be_focused()


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_text("Download the program").click()
    return download.value.path().read_text()


def tap_often_on_a_slow_network(page, field, button, route):
    """Returns the requests that were made, while the first is held."""
    held = []
    page.route(f"**/{route}", lambda each: held.append(each))
    page.get_by_label(field).press("Enter")
    button.dblclick()
    button.click()
    wait_for(lambda: page.evaluate("true") and held)
    expect(button).to_have_attribute("aria-busy", "true")
    return held


@pytest.mark.parametrize("page", [INCH_SHOP], indirect=True, ids=["inch"])
def test_a_result_is_the_reports_and_leads_to_lines_and_to_fields(page, browser, tmp_path):
    choose(page, IN_INCHES, INCH_JOB)
    page.get_by_label("May be off by, in").fill("7")
    page.get_by_role("button", name="Optimise").click()
    expect(page.locator("#said")).to_contain_text("is 7 in, but must be at most 3.937 in")
    page.get_by_label("May be off by, in").fill("")
    optimise(page)
    new = downloaded(page)
    feeds = [float(each) for each in re.findall(r"F([\d.]+)", new)]
    legend = page.locator("#after p").evaluate("key => [...key.childNodes].map((it) => it.data)")
    assert legend == [f"Feed, IPM: {min(feeds):.3g}", None, f"{max(feeds):.3g}"]
    assert max(feeds) > 10 * 30
    expect(page.locator("#grave")).to_contain_text("range of speeds of machine vmc")
    expect(page.locator("#notes")).to_contain_text("tool 2 is a 0.25 in drill")
    assert "range of speeds" not in page.inner_text("#notes")
    assert not re.findall(
        r"\bmm\b|_mm|--\w|\[tools", page.inner_text("#setup") + page.inner_text("#result")
    )

    (tmp_path / "a.nc").write_text(IN_INCHES)
    (tmp_path / "a.nc.toml").write_text(INCH_JOB)
    options = "-c", "shop.toml", "--machine", "vmc", "--report", "r.html"
    assert edgeopt("program", "a.nc", *options, cwd=tmp_path).returncode == 0
    with browser.new_page() as report:
        report.goto((tmp_path / "r.html").as_uri())
        ours, its = (
            [text.split() for text in each.locator(SHEET).all_inner_texts()]
            for each in (page, report)
        )
        gains = [it.locator("#questions td:first-child").all_inner_texts() for it in (page, report)]
    assert ours == its and len(ours) == 6 and gains[0][:3] == gains[1] != []

    def assert_shows(line):
        picked = page.locator("#line-rows [aria-current]")
        expect(picked.locator(".before")).to_have_text(f"{line}{IN_INCHES.splitlines()[line - 1]}")
        for each in picked.locator(".after p").all():
            number, text = (each.locator(tag).inner_text() for tag in ("i", "code"))
            assert new.splitlines()[int(number) - 1] == text
        page.keyboard.press("Escape")
        expect(page.locator("#lines")).to_be_hidden()

    page.locator("#suggestions .text").first.click(position={"x": 30, "y": 20})
    assert_shows(16)
    page.locator("#notes .line").first.press("Enter")
    assert_shows(1)
    page.locator(".operations .of-a-line td").nth(1).click()
    assert_shows(6)
    left, top, right, bottom = (canvas := page.locator("#after canvas")).evaluate(EXTENT, "stock")
    canvas.click(position={"x": left + 0.75 * (right - left), "y": bottom - (bottom - top) / 3})
    assert_shows(7)  # X3 Y0.8

    page.route("**/lines?*", lambda route: route.abort(), times=1)
    page.locator("#grave .line").first.click()
    expect(page.locator("#lines-said")).to_have_text("The box does not answer.")
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.emulate_media(media="print")
    expect(page.locator("#job:visible, #taking:visible, #lines:visible")).to_have_count(0)
    expect(page.locator("#printed-title")).to_be_visible()
    page.emulate_media(media="screen")
    page.keyboard.press("Escape")

    answers = {"obey the S word": "controlled", "tool 1 of carbide": "carbide"}
    for question in answers:
        page.locator("#questions tr", has_text=question).get_by_text("Answer").click()
        expect(page.locator(":focus")).to_be_in_viewport()
        expect(page.locator(".asked:has(+ .fields :focus)")).to_contain_text(question)
        expect(page.locator(f":focus option[value={answers[question]}]")).to_have_count(1)
    page.get_by_label("Its speed follows").select_option("controlled")
    page.get_by_role("group", name="T1").get_by_label("Made of").select_option("carbide")
    optimise(page)
    assert "S3000" not in downloaded(page)
    assert not any(question in page.inner_text("main") for question in answers)


def test_each_set_up_is_drawn_with_its_stock_and_a_wrong_sign_shows(page):
    second = SLOT_AND_SIDES.replace("G54", "G55")
    choose(page, f"{SLOT_AND_SIDES}G0 Z5\n{second}{END}", "stock = [0, 0, -30, 100, 60, 0]")
    above, front, _, second_front = (page.locator("#sketches canvas").nth(at) for at in range(4))

    def path_ends_within_stock(canvas):
        stock, ink = (canvas.evaluate(EXTENT, part) for part in ("stock", "ink"))
        return stock[1] < ink[3] < stock[3]

    left, top, right, bottom = above.evaluate(EXTENT, "stock")
    assert (right - left) / (bottom - top) == pytest.approx(100 / 60, rel=0.03)
    assert path_ends_within_stock(front) and not path_ends_within_stock(second_front)
    expect(page.locator("#sketches h3").last).to_have_text("Set-up G55with no stated stock")
    page.get_by_label("Set-ups that each begin").fill("G54, g55")
    assert path_ends_within_stock(second_front)
    page.get_by_role("spinbutton", name="Z from").fill("30")
    assert not path_ends_within_stock(front) and not path_ends_within_stock(second_front)


def test_nothing_that_was_typed_is_lost(page, tmp_path):
    typed = {"X to": "77", "Material": "4140", "Or in words": "8mm flat", "May be off by": "1"}

    def assert_is_kept(shape="Box"):
        expect(page.locator("#optimise")).to_be_visible()
        assert {label: page.get_by_label(label).input_value() for label in typed} == typed
        expect(page.get_by_role("radio", name=shape)).to_be_checked()
        assert page.locator("[name=machine]").input_value() == "bare"

    choose(page, SLOT_AND_SIDES + END)
    for label, text in typed.items():
        page.get_by_label(label).fill(text)
    typed["X from"] = "-35"  # of the proposal, which the next machine has no tool for
    page.locator("[name=machine]").select_option("bare")
    drop(page, "drawing.pdf", b"%PDF")
    page.get_by_role("button", name="Cancel").click()
    assert_is_kept()
    drop(page, "a.toml", b'material = "6061"\nstock_alone = true')
    expect(page.get_by_label("No clamp")).to_be_checked()
    assert_is_kept()

    page.route("**/optimise", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Optimise").click()
    expect(page.locator("#said")).to_contain_text("did not answer")
    assert_is_kept()
    drop(page, "blank.stl", block_as_stl())
    expect(page.locator("#stock-source")).to_contain_text("the box round blank.stl")

    page.get_by_role("link", name="added or imported").click()
    page.route("**/read", lambda route: route.abort(), times=1)
    page.go_back()
    page.get_by_role("button", name="Try again").click()
    assert_is_kept("STL file")
    page.reload()
    assert_is_kept("STL file")
    expect(page.get_by_label("No clamp")).to_be_checked()
    expect(page.locator("#stock-source")).to_contain_text("the box round blank.stl")

    with (tmp_path / "shop.toml").open("a") as file:
        file.write('[tools.fresh]\ntype = "flat"\ndiameter_mm = 8\n')
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#mounted option[value=fresh]")).to_have_count(1)
    page.get_by_role("button", name="Start again").click()
    expect(page.get_by_label("Material")).to_have_value("")
    expect(page.get_by_label("No clamp")).not_to_be_checked()


def test_measured_parts_lead_to_a_faster_program(browser, tmp_path, pinned, monkeypatch):
    config = load_config(write_mill(tmp_path, pinned, extra='mode = "auto"'))
    with Planner(config.machines.values(), config.models, config.device_choice) as planner:
        track = read_track(config, "vmc", write_part(tmp_path))
        (mill := SlotMill(config, planner, track, hardness=0.7)).cut_part()
    database = open_database(config.store)
    with database.begin() as connection:
        connection.execute(tables.tool_memories.insert(), mill.rows["tool_memories"])
    database.dispose()
    monkeypatch.setattr(worker, "NICENESS", 0)
    with on_the_page(browser, Reloading(config)) as page:
        choose(page, PART, JOB)
        optimise(page)
        offered = re.search(r"faster.* save ([\d.]+) s more", page.inner_text("#offer"))
        plain_s = float(page.inner_text("#totals .total").split()[-2])
        page.get_by_role("button", name="Make that program").dblclick()
        expect(page.locator("#notes")).to_contain_text("as measured on vmc")
        learned_s = float(page.inner_text("#totals .total").split()[-2])
        assert plain_s - learned_s == pytest.approx(float(offered[1]), abs=0.16) != 0
        expect(page.locator("#offer")).to_be_hidden()


def test_double_taps_optimise_and_hand_over_once(page, tmp_path):
    choose(page, SLOT_AND_SIDES + END)
    held = tap_often_on_a_slow_network(page, "X to", page.locator("#optimise"), "optimise")
    held[0].continue_()
    expect(page.locator("#verdict")).to_be_focused()
    assert len(held) == 1 and page.inner_text("#said") == ""

    page.get_by_label("File name").fill("b.nc")
    held = tap_often_on_a_slow_network(page, "File name", page.locator("#hand-over"), "hand-over")
    expect(page.locator("#taken")).to_have_text("Handing it to vmc …")
    assert held[0].fetch().ok
    held[0].abort()  # it was done, but the answer is lost
    expect(page.locator("#taken")).to_contain_text("may not have been done")
    assert len(held) == 1
    page.unroute("**/hand-over")
    page.locator("#hand-over").dblclick()
    expect(page.locator("#taken")).to_have_text("The folder of vmc now has b.nc, b.nc.toml.")
    assert sorted(each.name for each in (tmp_path / "programs").iterdir()) == ["b.nc", "b.nc.toml"]
    expect(page.locator("#question")).to_be_hidden()


def test_linuxcnc_runs_the_file_that_was_handed_over(page, tmp_path):
    linuxcnc_simulator.require_modules()
    blocks = "G0 X-20 Y5 Z5\nZ-2\nG1 X40 F1500\nZ5\nX-20 Y30\nZ-2\nX40\nG0 Z7\nM2\n"
    job = "stock = [0, 0, -9, 20, 40, 0]\nstock_alone = true"
    choose(page, f"G21 G17 G90 G94 G61\nT1 M6\nS8000 M3\n{blocks}", job)
    optimise(page)
    page.get_by_label("File name").fill("a.ngc")
    page.get_by_text("Hand it to vmc").click()
    expect(page.locator("#taken .good")).to_contain_text("now has a.ngc")
    handed = (tmp_path / "programs" / "a.ngc").read_text()

    with linuxcnc_simulator.simulator("mill") as mill:
        mill.begin(handed)
        assert (mill.folder / "part.ngc").read_bytes() == handed.encode()
        trace = mill.finish()
    assert trace[-1]["position"] == pytest.approx([40, 30, 7])
    feed, reached = 0.0, set()
    for line, text in enumerate(handed.splitlines(), 1):
        feed = float(found[1]) if (found := re.search(r" F(\d+)", text)) else feed
        seen = [each["f_mm_min"] for each in trace if each["line"] == line]
        if not text.startswith("G0") and pytest.approx(feed, rel=0.005) in seen:
            reached.add(feed)
    assert max(reached) == max(map(float, re.findall(r" F(\d+)", handed))) > 2 * 1500
