"""The page for programs in Chromium, with markup wherever a user's text can go."""

import tomllib

import pytest
from playwright.sync_api import expect
from support.optimising import END, EXACT, SLOT_AND_SIDES
from support.web import PHONE, add_user, log_in, served, visiting
from support.workbench import SHOP, choose, shop_in

pytest_plugins = ["support.web"]

MARKUP = "<img id=odd src=x onerror=alert`1`>"
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  dataTransfer.items.add(new File(['stock = [0, 0, -30, 100, 60, 0]'], `${name}.toml`));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
SMALL = """() => [...document.querySelectorAll("main :is(button, select, .fields input)")]
  .filter((each) => each.offsetHeight && each.offsetHeight < 44).map((each) => each.outerHTML)"""


@pytest.fixture
def shop(browser, tmp_path, pinned):  # the browser first, as its files are not in this folder
    with shop_in(
        tmp_path, pinned, SHOP.replace("em10]", f'"{MARKUP}"]').replace("em10", MARKUP)
    ) as service:
        add_user(service.config, "eve", "engineer")
        add_user(service.config, "otto", "operator")
        with served(service) as address:
            yield address, tmp_path


def assert_is_sound(page):
    assert page.locator("#odd").count() == 0 and page.evaluate(SMALL) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_dropped_program_is_optimised_downloaded_and_handed_over(browser, shop):
    address, folder = shop
    name, comment = f"{MARKUP}.nc", f"(T1 D=10. CR=0. - FLAT END MILL {MARKUP})"
    text = f"(STOCK {MARKUP})\n{comment}\n{SLOT_AND_SIDES}M88 ({MARKUP})\nG1 X140\n{END}"
    (folder / "programs" / name).write_text("old")
    with visiting(browser, address, may_fail=True) as page:
        page.goto(f"{address}programs")
        log_in(page, "eve")
        page.evaluate(DROP, [name, text])
        expect(page.locator("#filled")).to_contain_text(f"What {name}.toml gives")
        expect(page.get_by_label("X to")).to_have_value("100")
        expect(page.locator("#mounted")).to_contain_text(f"{comment}From the machine: {MARKUP}")
        page.get_by_label("Proposal").check()
        expect(page.locator("#stock-source")).to_contain_text("cautious proposal")
        expect(page.locator("#stock-source")).to_contain_text(f"says: (STOCK {MARKUP})")
        sizes = {"X from": 0, "X to": 100, "Y from": 0, "Y to": 60, "Z from": -30, "Z to": 0}
        page.get_by_label("X from").focus()
        for size in sizes.values():
            page.keyboard.press("Control+A")
            page.keyboard.type(str(size))
            page.keyboard.press("Tab")
        expect(page.get_by_label("Box")).to_be_checked()
        page.get_by_label("May be off by, mm").fill("0")
        page.get_by_label("No clamp or other part").check()
        page.get_by_text("What may change").click()
        page.get_by_label("Keep every S word").check()
        page.get_by_label("Y to").press("Enter")

        expect(page.locator("#verdict")).to_be_focused()
        expect(page.locator("#totals")).to_contain_text(f"T1 {MARKUP}")
        expect(page.locator("#notes tr", has_text="Line 13")).to_contain_text(f"M88 ({MARKUP})")
        pictures = page.locator("#result canvas").evaluate_all(
            "all => all.map((c) => c.toDataURL())"
        )
        assert len(set(pictures)) == 2
        with page.expect_download() as download:
            page.get_by_text("Download the program").click()
        page.get_by_text("Hand it to vmc").click()
        expect(page.locator("#question")).to_contain_text(f"already has {name}")
        page.keyboard.press("Enter")  # on Cancel
        expect(page.locator("#question")).to_be_hidden()
        assert (folder / "programs" / name).read_text() == "old"
        page.get_by_text("Hand it to vmc").click()
        page.get_by_role("button", name="Replace").click()
        expect(page.locator("#taken")).to_contain_text(f"now has {name}")
        assert (folder / "programs" / name).read_bytes() == download.value.path().read_bytes()
        job = tomllib.loads((folder / "programs" / f"{name}.toml").read_text())
        assert job == {"stock": [0, 0, -30, 100, 60, 0], "material": "6061"} | EXACT
        assert_is_sound(page)
        page.set_viewport_size(PHONE)
        assert_is_sound(page)

        page.get_by_label("Material").fill("4140")
        expect(page.locator("#result")).to_be_hidden()


@pytest.mark.parametrize("slow", ["programs/*/job?*", "uploads/*"], ids=["sending", "reading"])
def test_a_job_file_outlasts_a_change_of_machine(browser, shop, slow):
    with visiting(browser, shop[0], may_fail=True) as page:
        page.goto(f"{shop[0]}programs")
        log_in(page, "eve")
        page.locator("[name=machine]").select_option("bare")
        held = []
        page.route(pattern := f"**/api/workbench/{slow}", lambda route: held.append(route), times=1)
        with page.expect_request(pattern):
            choose(page, SLOT_AND_SIDES + END, 'material = "4140"\nstock = [0, 0, -30, 100, 60, 0]')
        page.locator("[name=machine]").select_option("vmc")  # whose material is 6061
        held[0].continue_()
        expect(page.locator("#setup")).to_be_visible()
        assert page.get_by_label("Material").input_value() == "4140"
        assert page.get_by_label("X to").input_value() == "100"


def test_a_job_files_own_tools_and_its_turned_stock_are_taken(browser, shop):
    program = SLOT_AND_SIDES + "G0 Z5\nT2 M6\nS8000 M3\nG0 X-30 Y40 Z5\nG0 Z-5\nG1 X130\n" + END
    job = """machine = "router"\nstock = [0, 0, -30, 77, 60, 0]\nturn_over = "x"
    tools = { 1 = "8mm flat carbide", 2 = { type = "ball", diameter_mm = 4 } }"""
    with visiting(browser, shop[0], may_fail=True) as page:
        page.goto(f"{shop[0]}programs")
        log_in(page, "eve")
        choose(page, program, job)
        expect(page.locator("#stock-source")).to_contain_text("turn_over will apply")
        assert page.get_by_label("X to").input_value() == "77"
        with page.expect_response("**/optimise") as sent:
            page.get_by_role("button", name="Optimise").click()
        assert sent.value.ok and sent.value.request.post_data_json["turn_over"] == "x"
        assert sent.value.request.post_data_json["tools"] == tomllib.loads(job)["tools"]


def test_a_tool_with_no_number_is_told_of(browser, shop):
    address, _ = shop
    with visiting(browser, address, may_fail=True) as page:
        page.goto(f"{address}programs")
        log_in(page, "eve")
        choose(page, SLOT_AND_SIDES.replace("T1", "T2") + END, 'tools.2 = "spare"')
        page.get_by_role("button", name="Optimise").click()
        page.get_by_text("Hand it to vmc").click()
        expect(page.locator("#taken")).to_contain_text("now has a.nc")
        assert "no T2" in page.locator("#taken").inner_text()
        assert page.locator("#taken .good").count() == 0
