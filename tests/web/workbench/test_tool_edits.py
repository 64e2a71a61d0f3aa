"""Listing, editing, numbering and importing tools through the page's routes."""

import io
import json
import logging
import os

import pytest
from support.workbench import SHOP, bench_in

from edgeopt.errors import InputError
from edgeopt.service.config.cautions import cautions
from edgeopt.web.views.labels import LABELS
from edgeopt.web.workbench import saving
from edgeopt.web.workbench.saving import ConfigText
from edgeopt.web.workbench.tool_edits import with_numbers

pytest_plugins = ["support.workbench"]


def test_an_edit_changes_its_lines_alone_keeps_the_old_file_and_reloads(bench, caplog):
    caplog.set_level(logging.INFO)
    bench.path.chmod(0o640)
    before = bench.path.read_text()
    [em10, spare] = bench.ask("GET", "tools")["tools"]
    assert "teeth" not in em10["values"] and em10["assumed"]["teeth"] == "2"
    assert em10["other_keys"] == ["limits"] and spare["values"]["diameter_mm"] == "6.35"
    keys = {"diameter_mm": "9,95", "teeth": "3", "stickout_mm": "", "helix_deg": 38}
    saved = bench.change("PATCH", "tools", name="em10", keys=keys)
    assert bench.path.read_text() == (
        before.replace("10   # measured", "9.95   # measured")
        .replace("2  # assumed: a low guess", "3")
        .replace("stickout_mm = 30\n", "")
        .replace("max = 0.2\n", "max = 0.2\nhelix_deg = 38\n")
    )
    backup = bench.path.with_name(saved["backup"])
    assert backup.read_text() == before
    assert {path.stat().st_mode & 0o777 for path in (backup, bench.path)} == {0o640}
    assert bench.service.config.tools["em10"].teeth == 3
    assert "eve edited the tool 'em10'" in caplog.text


def test_an_inch_shop_reads_and_types_inches(tmp_path, pinned):
    with bench_in(tmp_path, pinned, f'units = "inch"\n{SHOP}') as bench:
        assert bench.ask("GET", "tools")["tools"][0]["values"]["diameter_in"] == "0.3937"
        keys = {"diameter_in": "3/8", "stickout_in": "38.1 mm"}
        bench.change("PATCH", "tools", name="em10", keys=keys)
        assert "diameter_in = 0.375   # measured\n" in bench.path.read_text()
        tool = bench.service.config.tools["em10"]
        assert (tool.diameter_mm, tool.stickout_mm, tool.flute_length_mm) == (9.525, 38.1, 22)
        keys = {"stickout_in": "0.5"}
        assert "flute length is 0.8661 in, which is more than stickout, 0.5 in." in bench.change(
            "PATCH", "tools", 400, name="em10", keys=keys
        )


def test_a_bad_edit_names_its_field_and_changes_nothing(bench):
    bench.ask("GET", "tools")  # the first request makes the folder of logins
    before, there = bench.path.read_bytes(), set(os.listdir(bench.path.parent))
    for key, value in [
        *[("teeth", each) for each in ("2.5", "0", "many", "3 mm", "1e400", True, [1])],
        *[("diameter_mm", each) for each in ("", "-4", "nan", "5 kW", "#N/A")],
        ("stickout_mm", "5"),
        ("ap_mm", "40"),
        ("type", "spoon"),
        ("description", "x" * 1001),
        ("description", "a\0b"),
        ("tap_test", "tap.csv"),
        ("tap_test.x", "tap.csv"),
        ("model", "a.onnx"),
    ]:
        refusal = bench.change("PATCH", "tools", 400, name="em10", keys={key: value})
        assert LABELS.get(key, key).lower() in refusal.lower()
    flat = {"type": "flat", "diameter_mm": 6}
    assert "already" in bench.change("POST", "tools", 400, name="EM10", keys=flat)
    assert "printable" in bench.change("POST", "tools", 400, name="a\n[web]", keys=flat)
    assert "type is required" in bench.change("POST", "tools", 400, name="new", keys={})
    assert "tool 1 of vmc" in bench.change("DELETE", "tools", 400, name="em10")
    for numbers, words in [([["1", "em11"]], "em10"), ([["1", "em10"], ["01", "spare"]], "twice")]:
        assert words in bench.change("PUT", "numbers", 400, machine="vmc", numbers=numbers)
    assert bench.path.read_bytes() == before and set(os.listdir(bench.path.parent)) == there
    assert bench.service.reloads == 0


def test_a_tool_is_added_numbered_and_removed_and_its_words_stay_text(bench):
    before, document = bench.path.read_text(), bench.document
    name, words = 'a"] #.b', '"\n[web]\nusers = "other.json" \\ \u00f8'
    keys = {"type": "drill", "diameter_mm": 5, "description": words}
    bench.change("POST", "tools", name=name, keys=keys)
    bench.change("PUT", "numbers", machine="vmc", numbers=[["1", "spare"], ["T7", name]])
    bench.change("PUT", "numbers", machine="bare", numbers=[["2", "em10"]])
    document["tools"][name] = keys
    document["machines"]["vmc"]["tools"] = {"1": "spare", "7": name}
    document["machines"]["bare"]["tools"] = {"2": "em10"}
    assert bench.document == document
    bench.change("PUT", "numbers", machine="vmc", numbers=[["1", "em10"]])
    bench.change("DELETE", "tools", name=name)
    bench.change("DELETE", "tools", name="spare")
    spare = '\n[tools.spare]\ntype = "ball"\n# reground twice\ndiameter_in = 0.25\n'
    numbered = before.replace(spare, "").replace("3000]\n", '3000]\ntools."2" = "em10"\n')
    assert bench.path.read_text() == numbered


@pytest.mark.parametrize(
    "edit",
    [
        ('"programs"', '"elsewhere"'),
        ('type = "ball"', 'type = "ball"\ntap_test.x = "tap.csv"'),
        ("# Our shop.", '[web]\nusers = "other.json"'),
        ("[100, 12000]", "[100, 24000]"),
    ],
)
def test_the_last_guard_passes_only_tools_whatever_made_the_text(bench, edit):
    before = ConfigText.read(bench.path)
    with pytest.raises(InputError, match="only tools"):
        saving.save(before, ConfigText(bench.path, before.text.replace(*edit)))


def test_a_request_that_is_repeated_is_saved_once_unless_it_was_undone(bench):
    version = bench.ask("GET", "tools")["version"]
    new = {"name": "new", "keys": {"type": "drill", "diameter_mm": "5"}}
    first = bench.ask("POST", "tools", json={"version": version} | new)
    assert bench.ask("POST", "tools", json={"version": version} | new) == first
    assert bench.change("POST", "tools", **new)["backup"] is None
    assert bench.service.reloads == len(list(bench.path.parent.glob("*.bak"))) == 1
    bench.path.write_text(bench.path.with_name(first["backup"]).read_text())
    assert bench.ask("POST", "tools", json={"version": version} | new) != first
    assert "new" in bench.document["tools"]


@pytest.mark.parametrize(
    "typed, cause",
    [
        *[(each, "negative") for each in ("-1", "T-1", "\u22121")],
        *[(each, "more than one") for each in ("7,8", "7, 8", "7 8", "T7/T8", "7-9", "7 and 8")],
        *[(each, "blank") for each in ("", "  ")],
        *[(each, "not a whole number") for each in ("1.5", "T1.5")],
        *[(each, "given twice") for each in ("1", "01", "T01", "t 1")],
        *[(each, "nor a name") for each in ("?", "+3", "7.", "\uff17")],
    ],
)
def test_what_is_no_tool_number_is_refused_with_its_cause(typed, cause, tmp_path):
    config = ConfigText(tmp_path, SHOP)
    with pytest.raises(InputError, match=cause):
        with_numbers(config, "vmc", [(typed, "spare"), ("1", "em10")])


def test_numbers_that_a_control_may_report_stay_in_the_file_with_a_caution(tmp_path, pinned):
    odd = {"T07": 'Write "7"', "5.1": "whole number", "01": "given twice"}
    listed = "".join(f', "{number}" = "spare"' for number in (*odd, "SCHAFT_D12"))
    with bench_in(tmp_path, pinned, SHOP.replace('"em10" }', f'"em10"{listed} }}')) as bench:
        said = cautions(bench.service.config)
        assert [each for each in said if "SCHAFT" in each] == []
        for number, why in odd.items():
            assert any(f'[machines.vmc] tools."{number}"' in each and why in each for each in said)
        pairs = [[number, "spare"] for number in ("T07", "5.1", "SCHAFT_D12", "T09", "10mm")]
        bench.change("PUT", "numbers", machine="vmc", numbers=pairs)
        saved = bench.document["machines"]["vmc"]["tools"]
        assert list(saved) == ["T07", "5.1", "SCHAFT_D12", "9", "10mm"]


def test_a_size_past_belief_is_asked_about_once_and_check_goes_on_saying_so(tmp_path, pinned):
    with bench_in(tmp_path, pinned, f'units = "inch"\n{SHOP}') as bench:
        big = {"name": "big", "keys": {"type": "flat", "diameter_in": "50"}}
        question = bench.change("POST", "tools", 428, **big)
        assert question.startswith("Diameter is 50 in, but that of an end mill is seldom over 2")
        assert "big" not in bench.document["tools"]
        said = bench.change("POST", "tools", anyway=True, **big)["cautions"]
        assert any(each.startswith("[tools.big] diameter_in is 50 in, but") for each in said)
        bench.change("PATCH", "tools", name="big", keys={"description": "for show"})


def test_a_file_that_changed_meanwhile_is_not_saved_over(bench):
    asked = {"version": bench.ask("GET", "tools")["version"], "name": "spare"}
    bench.path.write_text(theirs := f"# by hand\n{bench.path.read_text()}")
    assert "has changed" in bench.ask("DELETE", "tools", 409, json=asked)
    assert bench.path.read_text() == theirs


def test_a_tool_that_a_job_file_names_is_removed_only_with_leave(bench):
    (bench.folder / "old").mkdir()
    for name, job in {
        "old/a.nc": "tools.T2 = 'spare'",
        "b.nc": "tools.2 = 'em10'",
        "c": "[",
    }.items():
        (bench.folder / name).write_text("M30")
        (bench.folder / f"{name}.toml").write_text(job)
    assert "job file of old/a.nc. " in bench.change("DELETE", "tools", 428, name="spare")
    bench.folder.rename(bench.folder.with_name("unmounted"))
    assert "cannot be read" in bench.change("DELETE", "tools", 428, name="spare")
    assert "spare" in bench.document["tools"]
    bench.change("DELETE", "tools", name="spare", anyway=True)
    assert "spare" not in bench.document["tools"]


def test_a_linked_file_stays_linked_and_only_our_own_old_backups_go(bench, monkeypatch):
    monkeypatch.setattr(saving, "BACKUPS_KEPT", 2)
    bench.path.symlink_to(real := bench.path.rename(bench.path.with_name("real.toml")))
    real.with_name("real.toml.2020.bak").touch()
    saves = [bench.change("PATCH", "tools", name="em10", keys={"teeth": n}) for n in (3, 4, 5)]
    kept = {path.name for path in real.parent.glob("*.bak")}
    assert kept == {"real.toml.2020.bak", saves[1]["backup"], saves[2]["backup"]}
    assert bench.path.is_symlink() and "teeth = 5" in real.read_text()


def test_a_read_only_configuration_is_said_to_be_so(bench, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: path != bench.path.parent)  # even as root
    assert "configuration is read-only" in bench.raw("GET", "/tools").text
    assert "docs/workbench.md" in bench.change("DELETE", "tools", 403, name="spare")
    assert "spare" in bench.document["tools"]


def library(bench, files, **hints):
    chosen = [(io.BytesIO(text.encode()), name) for name, text in files.items()]
    return bench.ask("POST", "libraries", data={"files": chosen} | hints)


def test_freecads_files_are_shown_first_and_saved_only_over_the_same_configuration(bench):
    bit = {"name": "Six", "shape": "endmill.fcstd", "parameter": {"Diameter": "6.00 mm"}}
    listed = [{"nr": 5, "path": r"C:\Bit\6 mm.fctb"}, {"nr": 6, "path": "../gone.fctb"}]
    files = {"../../shop.fctl": json.dumps({"tools": listed}), "6 MM.fctb": json.dumps(bit)}
    before = bench.path.read_text()
    status = library(bench, files, machine="vmc")
    shown, route = bench.result(status), f"libraries/{status['id']}/save"
    [six] = shown["tools"]
    assert (six["name"], six["number"]) == ("six", "5") and "flute length 13.2 mm" in six["assumed"]
    assert (shown["missing"], shown["skipped"]) == (["gone.fctb"], [])
    assert bench.path.read_text() == before and not list(bench.path.parent.rglob("shop.fctl"))
    bench.path.write_text(f"{before}# by hand\n")
    bench.ask("POST", route, 409)
    bench.path.write_text(before)
    assert bench.ask("POST", route) == bench.ask("POST", route)  # as if the first answer was lost
    assert bench.service.config.machines["vmc"].tools["5"].cutter.tool.diameter_mm == 6
    assert not list(bench.uploads.iterdir())


def test_a_library_in_doubt_is_refused_in_the_pages_words(bench):
    status = bench.wait(library(bench, {"my tools.tbl": "T1 P1 D0.25\nT2 P2 D0.5\n"}))
    assert status["words"].startswith("my tools.tbl: ") and "Pick the units" in status["words"]
    bench.ask("POST", f"libraries/{status['id']}/save", 400)
