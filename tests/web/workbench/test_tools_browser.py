"""The Tools page in Chromium: double taps, a slow network, and all that could lose typed work."""

import json
import tomllib
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from support.web import PHONE, add_user, log_in, served, visiting
from support.workbench import SHOP, shop_in

pytest_plugins = ["support.web"]

MARKUP = "<img id=odd src=x onerror=alert`1`>"
SHEET = f"Number;Description;Type;Diameter (mm)\n3;{json.dumps(MARKUP)};drill;8,5\n"
SMALL = """() => [...document.querySelectorAll("main :is(button, select, .fields input)")]
  .filter((each) => each.offsetHeight && Math.min(each.offsetHeight, each.offsetWidth) < 44)
  .map((each) => each.outerHTML)"""


class ToolsPage:
    def __init__(self, page, address, service):
        self.page, self.address, self.service = page, address, service
        self.path = service.config.path

    @property
    def saved(self):
        return tomllib.loads(self.path.read_text())

    def press(self, name, **options):
        self.page.get_by_role("button", name=name, exact=True).click(**options)

    def hold(self, route):
        """The next request to `route` waits in the list."""
        held = []
        self.page.route(f"**/api/workbench/{route}", lambda it: held.append(it), times=1)
        return held

    def add_number(self, number, tool):
        self.press("Add a number")
        self.page.keyboard.type(number)
        self.page.locator("#numbers select").last.select_option(tool)

    def expect_numbers(self, *pairs):
        expect(self.page.locator("#numbers input")).to_have_count(len(pairs))
        fields = self.page.locator("#numbers :is(input, select)")
        assert fields.evaluate_all("all => all.map((it) => it.value)") == [*sum(pairs, ())]

    def choose_sheet(self):
        self.page.get_by_label("Its numbers go to").select_option("vmc")
        library = {"name": f"{MARKUP}.csv", "mimeType": "text/csv", "buffer": SHEET.encode()}
        self.page.locator("#library").set_input_files(library)
        expect(self.page.locator("#preview tbody")).to_contain_text(f"{MARKUP}T3: drill, 8.5 mm")

    def drop(self, *paths):
        """As the desktop does it, in a corner of the window where no field is."""
        session = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": kind, "x": 5, "y": 300, "data": data})

    def assert_is_sound(self):
        assert self.page.locator("#odd").count() == 0 and self.page.evaluate(SMALL) == []
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture
def opening(browser, tmp_path, pinned):  # the browser first, as its files are not in this folder
    @contextmanager
    def opened(text=SHOP, **options):
        with shop_in(tmp_path, pinned, text) as service:
            add_user(service.config, "eve", "engineer")
            with (
                served(service) as address,
                visiting(browser, address, may_fail=True, **options) as page,
            ):
                page.goto(f"{address}tools")
                log_in(page, "eve")
                expect(page.locator("#tools")).to_contain_text("spare")
                yield page, ToolsPage(page, address, service)

    return opened


def test_tools_are_edited_numbered_imported_and_removed_and_markup_stays_text(opening):
    with opening(SHOP.replace("em10]", f'"{MARKUP}"]').replace("em10", MARKUP)) as (page, tools):
        page.get_by_label(f"Edit {MARKUP}").press("Enter")
        expect(page.locator("#editor-title")).to_have_text(MARKUP)
        page.get_by_label("Description").fill(f"<b>{MARKUP}")
        page.get_by_label("Teeth").fill("0")
        page.get_by_label("Description").press("Enter")
        expect(page.locator("#refused")).to_contain_text(f'Tool "{MARKUP}": teeth is 0')
        expect(page.get_by_label("Teeth")).to_be_focused()
        tools.assert_is_sound()
        assert page.get_by_label("Teeth").bounding_box()["width"] > 150
        page.get_by_label("Teeth").fill("4")
        page.keyboard.press("Enter")
        expect(page.locator("#tools")).to_contain_text(f"<b>{MARKUP}")
        assert tools.saved["tools"][MARKUP]["teeth"] == 4

        tools.choose_sheet()
        expect(page.locator("#preview tbody")).to_contain_text("substrate hss")
        assert list(tools.saved["machines"]["vmc"]["tools"]) == ["1"]
        page.set_viewport_size(PHONE)
        tools.assert_is_sound()
        tools.press("Save these tools")
        expect(page.locator("#tools")).to_contain_text("vmc T3")

        (tools.path.parent / "programs" / "a.nc").write_text("M30")
        (tools.path.parent / "programs" / "a.nc.toml").write_text('tools.2 = "spare"')
        tools.press("Edit spare")
        tools.press("Remove this tool", click_count=2)
        tools.press("Remove")
        expect(page.locator("#question")).to_contain_text("named in the job file of a.nc")
        assert "spare" in tools.saved["tools"]
        tools.press("Remove anyway")
        expect(page.locator("#said")).to_contain_text("Removed spare")

        add_user(tools.service.config, "otto", "operator")
        page.goto(f"{tools.address}login?next=/tools")
        log_in(page, "otto")
        expect(page.locator("main")).to_contain_text("needs the role engineer")
        expect(page.get_by_role("link", name="Tools")).to_have_count(0)


def test_a_tab_never_acts_under_another_name_than_it_shows(opening, browser):
    with opening() as (_, shop), browser.new_context() as tablet:
        add_user(shop.service.config, other := "Jörg 100%", "engineer")
        before = shop.saved
        tools, fleet, latest = (tablet.new_page() for _ in range(3))
        tools.goto(f"{shop.address}tools")
        log_in(tools, "eve")
        tools.get_by_label("Edit spare").click()
        tools.get_by_label("Teeth").fill("3")
        fleet.goto(shop.address)
        latest.goto(f"{shop.address}login?next=/tools")
        log_in(latest, other)
        with tools.expect_response(lambda it: it.request.method == "PATCH") as answer:
            tools.keyboard.press("Enter")
        assert answer.value.status == 412 and shop.saved == before
        expect(tools.locator("#refused")).to_contain_text(f"{other} has logged in since")
        expect(fleet.locator(".account")).to_contain_text(other)


@pytest.mark.parametrize("network", ["fast", "slow", "loses the answer"])
def test_each_save_that_is_tapped_twice_says_saved_and_saves_once(opening, network):
    with opening(has_touch=True) as (page, tools):

        def save(button, route, box, refused=None):
            saves = tools.service.reloads
            held = tools.hold(route) if network != "fast" else []
            target = page.get_by_role("button", name=button, exact=True)
            if network == "fast":
                target.click()  # it waits, as a dialog takes no tap just after it has opened
                expect(page.locator(box)).to_contain_text("Saved")
                page.mouse.down(click_count=2)
                page.mouse.up(click_count=2)
            else:
                target.dblclick()
                target.tap()
                expect(target).to_have_attribute("aria-busy", "true")
                if network == "slow":
                    held[0].continue_()
                else:
                    assert held[0].fetch().ok
                    held[0].abort()
                    expect(page.locator(refused or box)).to_contain_text("did not answer")
                    target.click()
            expect(page.locator(f"{box} .good")).to_contain_text("The old file is kept")
            expect(page.locator("dialog[open]")).to_have_count(0)
            assert tools.service.reloads == saves + 1 and not page.locator(f"{box} .alarm").count()

        tools.press("Add a tool")
        page.get_by_label("Name").fill("em6")
        page.get_by_label("Diameter, mm", exact=True).fill("6")
        save("Save", "tools", "#said", "#refused")
        tools.add_number("T02", "em6")
        save("Save the numbers", "numbers", "#numbered")
        tools.expect_numbers(("1", "em10"), ("2", "em6"))
        tools.choose_sheet()
        save("Save these tools", "libraries/*/save", "#imported")
        assert list(tools.saved["machines"]["vmc"]["tools"]) == ["1", "2", "3"]


def test_nothing_that_was_typed_is_lost(opening, tmp_path):
    with opening() as (page, tools):
        teeth, rows = page.get_by_label("Teeth"), [("1", "em10"), ("9", "spare")]

        def expect_all():
            expect(teeth).to_have_value("3")
            tools.expect_numbers(*rows)
            expect(page.get_by_label("Encoding")).to_have_value("utf-8")

        tools.add_number("9", "spare")
        page.get_by_label("of the machine").select_option("bare")
        tools.add_number("4", "em10")
        page.get_by_label("of the machine").select_option("vmc")
        page.get_by_text("What the library may not say").click()
        page.get_by_label("Encoding").fill("utf-8")
        tools.press("Edit em10")
        page.get_by_label("Description").fill("the workhorse")
        tools.press("Save")
        expect(page.locator("#said")).to_contain_text("Saved em10")
        tools.press("Edit spare")
        teeth.fill("3")
        expect_all()

        page.keyboard.press("Escape")
        tools.press("Edit spare")
        expect_all()
        page.reload()
        expect_all()
        page.goto(tools.address)
        page.go_back()
        expect_all()
        page.context.clear_cookies()
        with page.expect_navigation():
            tools.press("Save")
        log_in(page, "eve")
        expect_all()

        (tmp_path / "more.csv").write_text(SHEET)
        tools.drop(tmp_path / "more.csv")
        expect(page.locator("#preview")).to_contain_text("1 new tool")
        expect_all()
        tools.path.write_text(tools.path.read_text().replace('"ball"', '"ball"\nhelix_deg = 41'))
        tools.press("Save")
        expect(page.locator("#refused")).to_contain_text("has changed since")
        expect(page.get_by_label("Helix")).to_have_value("41")
        expect_all()
        tools.press("Save")
        expect(page.locator("#said")).to_contain_text("Saved spare")
        assert tools.saved["tools"]["spare"].items() > {("teeth", 3), ("helix_deg", 41)}

        tools.choose_sheet()
        tools.press("Save these tools")
        expect(page.locator("#imported")).to_contain_text("Saved 1 new tool")
        drill = tools.saved["machines"]["vmc"]["tools"]["3"]
        tools.expect_numbers(*rows, ("3", drill))
        page.get_by_label("Tool of T9").select_option(drill)
        page.get_by_label("of the machine").select_option("bare")
        tools.expect_numbers(("4", "em10"))
        tools.press("Undo the changes")
        tools.expect_numbers()

        tools.path.write_text(f'{tools.path.read_text()}[tools.new]\ntype="tap"\ndiameter_mm=6\n')
        page.evaluate("dispatchEvent(new Event('focus'))")  # on coming back from another tab
        expect(page.get_by_label("Edit new")).to_be_visible()


def test_a_large_library_is_offered_only_in_the_row_that_is_opened(opening):
    more = "".join(f'[tools.t{n}]\ntype = "tap"\ndiameter_mm = 6\n' for n in range(60))
    with opening(SHOP + more) as (page, tools):
        expect(page.locator("#numbers option")).to_have_text(["em10"])
        page.get_by_label("Tool of T1").focus()
        page.keyboard.type("t59")
        tools.press("Save the numbers")
        expect(page.locator("#numbered")).to_contain_text("Saved")
        assert tools.saved["machines"]["vmc"]["tools"] == {"1": "t59"}


@pytest.fixture
def freecad(tmp_path):
    """Its folder of tools, with two libraries and three bits."""
    for name in ("Library", "Bit", "Shape"):
        (tmp_path / "Tools" / name).mkdir(parents=True)
    (tmp_path / "Tools/Shape/endmill.fcstd").write_bytes(b"PK")
    for size in (4, 5, 6):
        bit = {"name": f"EM{size}", "shape": "endmill.fcstd", "parameter": {"Diameter": size}}
        (tmp_path / f"Tools/Bit/em{size}.fctb").write_text(json.dumps(bit))
    listed = [{"nr": size, "path": f"em{size}.fctb"} for size in (4, 5, 6)]
    (tmp_path / "Tools/Library/Mill.fctl").write_text(json.dumps({"tools": listed}))
    (tmp_path / "Tools/Router.fctl").write_text(json.dumps({"tools": listed[:1]}))
    return tmp_path / "Tools"


def test_freecads_folders_add_up_whether_chosen_or_dropped(opening, freecad):
    with opening() as (page, tools):
        notes, heading = page.locator("#preview-notes"), page.locator("#preview h3")
        with page.expect_file_chooser() as chooser:
            tools.press("Choose a folder")
        chooser.value.set_files(freecad / "Library")
        expect(notes).to_contain_text("3 files are still missing")
        expect(page.get_by_text("Save these tools")).to_be_disabled()
        page.locator("#library").set_input_files(freecad / "Bit/em5.fctb")
        expect(notes).to_contain_text("2 files are still missing")
        expect(notes).to_contain_text("em4.fctb em6.fctb")
        tools.drop(freecad / "Bit")
        expect(heading).to_contain_text("3 new tools, 0 there already, 0 skipped")

        tools.press("Start again")
        held = tools.hold("libraries")
        with page.expect_request("**/libraries"):
            tools.drop(freecad)
        page.get_by_label("Library to read").select_option("Router.fctl")
        expect(heading).to_contain_text("1 new tool,")
        with page.expect_response("**/libraries"):
            held[0].continue_()  # the answer for the other library comes late
        tools.press("Save these tools")
        expect(page.locator("#imported")).to_contain_text("Saved 1 new tool.")
        assert list(tools.saved["tools"]) == ["em10", "spare", "em4"]


def test_an_inch_shop_is_refused_and_asked_in_inches(opening):
    with opening(f'units = "inch"\n{SHOP}') as (page, tools):
        before = tools.saved
        tools.add_number("", "spare")
        for number, cause in ("-1", "is negative"), ("7,8", "is more than one number"):
            page.get_by_label("T number").last.fill(number)
            tools.press("Save the numbers")
            expect(page.locator("#numbered")).to_contain_text(f'"{number}" of "spare" {cause}')

        tools.press("Add a tool")
        page.get_by_label("Name").fill("big")
        (diameter := page.get_by_label("Diameter, in", exact=True)).fill("50")
        page.get_by_label("Runout").fill("0.5")
        tools.press("Save")
        refusal = "runout is 0.5 in, but must be at most 0.03937 in."
        expect(page.locator("#refused")).to_contain_text(refusal)
        expect(page.get_by_label("Runout")).to_be_focused()
        page.get_by_label("Runout").fill("")
        tools.press("Save", click_count=2)
        expect(page.locator("#question")).to_contain_text("Diameter is 50 in, but that of an end")
        page.keyboard.press("Enter")  # on Cancel
        expect(diameter).to_be_focused()
        assert tools.saved == before
        diameter.fill("3")
        tools.press("Save")
        tools.press("Save anyway")
        expect(page.locator("#said")).to_contain_text("Saved big")
        assert tools.saved["tools"]["big"] == {"type": "flat", "diameter_in": 3}
