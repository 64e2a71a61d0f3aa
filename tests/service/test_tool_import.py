"""An import adds to the configuration, and never changes what is there."""

import json
import tomllib

import pytest
from support.command import app
from typer.testing import CliRunner

from edgeopt.errors import InputError
from edgeopt.service.config.importing import Request, import_tools
from edgeopt.service.config.loader import load_config

LIST = 'T,Description,Diameter,Flutes\n1,rougher,12 mm,4\n2,"1/4"" end mill",,\n3,probe,6 mm,\n'
RANGES = "n_rpm = [ 100,12000 ]   # the plate\nf_mm_min = [10, 1e4]\n"
MACHINE = f"# Our shop\n[machines.vmc]\n{RANGES}"
DRILL = "\n[tools.d5]  # blunt\ntype='drill'\ndiameter_mm = 5.0\n"
LAYOUTS = {
    "no tools": MACHINE,
    "no last newline": MACHINE.rstrip(),
    "empty inline": MACHINE + "tools = {}  # none yet\n",
    "inline": MACHINE + "tools = {'9'='d5' }  # by hand\n" + DRILL,
    "heading": MACHINE + '[machines.vmc.tools]\n"9" = "d5"  # by hand\n\n# Drills' + DRILL,
    "heading far off": MACHINE + DRILL + '[machines.vmc.tools]\n9 = "d5"',
    "dotted": MACHINE + 'tools.9 = "d5"\nmode = "advise"\n' + DRILL,
    "windows": "\ufeff" + (MACHINE + 'tools = { "9" = "d5" }\n' + DRILL).replace("\n", "\r\n"),
}


@pytest.fixture
def shop(tmp_path):
    def prepare(config=None, library=LIST, **options):
        (tmp_path / "tools.csv").write_text(library)
        if config is not None:
            (tmp_path / "shop.toml").write_bytes(config.encode())
        return Request(tmp_path / "tools.csv", tmp_path / "shop.toml", **options)

    return prepare


def sizes_on(request, machine="vmc"):
    tools = load_config(request.config).machines[machine].tools
    return {number: recipe.given["diameter_mm"] for number, recipe in tools.items()}


@pytest.mark.parametrize("before", LAYOUTS.values(), ids=LAYOUTS)
def test_every_byte_stays_and_a_second_import_changes_nothing(shop, before):
    result = import_tools(request := shop(before))
    assert [title for title, _ in result.skipped] == ['T3 "probe"']
    assert sizes_on(request) == {"1": 12, "2": 6.35} | ({"9": 5} if "d5" in before else {})
    after = request.config.read_bytes().decode()
    lines = iter(after.splitlines())
    assert all(line in lines for line in before.splitlines() if not line.startswith("tools = {"))
    assert after.count("\r\n") in (0, after.count("\n"))
    assert not import_tools(request).is_written and request.config.read_bytes().decode() == after


def test_a_start_where_there_is_no_configuration(shop):
    import_tools(request := shop(material="42CrMo4"))
    assert sizes_on(request, "mill1") == {"1": 12, "2": 6.35}
    assert load_config(request.config).file.machines["mill1"].material == "4140"


def test_a_number_and_a_name_that_are_taken_stay(shop):
    request = shop(MACHINE + 'tools = { "01" = "rougher" }\n' + DRILL.replace("d5", "rougher"))
    first, _ = import_tools(request).tools
    assert (first.name, first.number) == ("rougher-2", None)
    assert 'T1 is "rougher" already' in first.draft.entry.notes[0]
    assert sizes_on(request) == {"01": 5, "2": 6.35} and not import_tools(request).is_written


def test_a_number_that_two_tools_share_goes_to_neither(shop):
    import_tools(request := shop(MACHINE, LIST + "1,finisher,12 mm,6\n"))
    assert sizes_on(request) == {"2": 6.35} and len(load_config(request.config).tools) == 3
    assert not import_tools(request).is_written


def test_a_correction_outlives_the_next_import(shop):
    import_tools(request := shop(MACHINE))
    corrected = request.config.read_text().replace("teeth = 4", "teeth = 3")
    request.config.write_text(corrected)
    first, _ = import_tools(request).tools
    assert "differs in teeth" in first.draft.entry.notes[0]
    assert request.config.read_text() == corrected


def test_of_several_machines_one_must_be_named(shop):
    both = "".join(f'[machines.{name}]\n{RANGES}tools.9 = "d5"\n' for name in ("a", "b"))
    request = shop(both + DRILL)
    assert "--machine" in import_tools(request).notes[-1]
    with pytest.raises(InputError, match='no machine "c"'):
        import_tools(request._replace(machine="c"))
    import_tools(request._replace(machine="b"))
    assert (len(sizes_on(request, "a")), len(sizes_on(request, "b"))) == (1, 3)
    assert len(load_config(request.config).tools) == 3


def test_an_inch_shop_gets_inch_keys_and_text_stays_text(shop):
    odd = "flat \"] # \\ ' [mqtt]"
    library = f"T\tDescription\tDiameter\tSFM\n1\t{odd}\t3/8\t400\n"
    import_tools(request := shop('units = "inch"\n' + MACHINE, library))
    [keys] = tomllib.loads(request.config.read_text())["tools"].values()
    assert (keys["description"], keys["diameter_in"]) == (odd, 0.375)
    assert keys["maker"] == {"any": {"vc_sfm": 400}}


@pytest.mark.parametrize(
    "before, library, words",
    [
        (MACHINE + "nrpm = 1\n", LIST, "nrpm"),
        (MACHINE + 'tools.9 = "gone"\n', LIST, "gone"),
        ("tools = { d5 = { type = 'drill', diameter_mm = 5 } }\n" + MACHINE, LIST, "heading"),
        (MACHINE, "T,Description\n1,probe\n", "no tool that can be imported"),
    ],
)
def test_nothing_is_written_unless_it_loads(shop, before, library, words):
    with pytest.raises(InputError, match=words):
        import_tools(request := shop(before, library))
    assert request.config.read_text() == before and len([*request.config.parent.iterdir()]) == 2


def test_a_link_and_the_permissions_stay(shop):
    (request := shop(MACHINE)).config.chmod(0o640)
    (link := request.config.with_name("link.toml")).symlink_to(request.config)
    import_tools(request._replace(config=link))
    assert link.is_symlink() and link.stat().st_mode & 0o777 == 0o640 and sizes_on(request)


def test_the_commands_say_what_is_assumed(shop):
    request = shop(MACHINE)

    def run(*words):
        done = CliRunner().invoke(app, ["tools", *map(str, words), "-c", str(request.config)])
        assert done.exit_code == 0, done.exception
        return done.stdout

    said = run("import", request.library)
    assert "teeth = 1" in said and 'Skipped T3 "probe"' in said
    again = json.loads(run("import", request.library, "--json"))
    assert [tool["status"] for tool in again["tools"]] == ["present", "present"]
    rougher, small = json.loads(run("list", "--json"))["tools"]
    assert "teeth" in small["assumed"] and "teeth" not in rougher["assumed"]
    assert small["machines"] == [{"machine": "vmc", "number": "2"}] and " 1* " in run("list")
