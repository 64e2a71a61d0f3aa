"""Bad values in every field of every form and command, in both units."""

import re
from typing import get_args

import pytest
from support.command import app
from support.workbench import SHOP, bench_in
from typer.testing import CliRunner

from edgeopt.connect.commands import Command, Word
from edgeopt.errors import InputError
from edgeopt.service.config.reading import config_file_of, read_toml
from edgeopt.web.quota import Quota
from edgeopt.web.views.labels import LABELS, OF_A_TOOL
from edgeopt.web.views.units import units_named

BAD = (-1, 0, 1e-7, 2.5, 99_999, 1e40, "many", "5 kW", "", "x" * 2000, True, [1], {"a": 1})
RAW = re.compile(r"should be|Input|valid|Value error|constrained|function-|Field req|\.\.$|\?\.")
METRIC = re.compile(r"\b(mm|µm|m/min|metric)\b")
MEASURES = {"ra_um": "measure", "rz_um": "measure", "wear_mm": "measure", "frequency_hz": "chatter"}


@pytest.fixture(params=["mm", "inch"])
def shop(request, tmp_path, pinned, monkeypatch):
    monkeypatch.setattr(Quota, "take", lambda *_: None)  # no person writes this often
    with bench_in(tmp_path, pinned, f'units = "{request.param}"\n{SHOP}') as bench:
        yield bench, units_named(request.param)


def assert_is_plain(text, units):
    """What the user typed is quoted, and may be anything."""
    ours = re.sub(r'"[^"]*"', "", text)
    assert not RAW.search(ours) and len(text) < 700, text
    assert not re.search(r"_(mm|in|um|uin|hz|deg)\b", ours), text
    assert not (units.is_inch and METRIC.search(ours)), text


def refusals_of(bench, method, route, bodies):
    for body in bodies:
        response = bench.raw(method, route, json=body)
        assert response.status_code < 500, body
        if response.status_code >= 400:
            yield response.json["error"]


def test_each_field_of_a_tool(shop):
    bench, units = shop
    before, version = bench.path.read_text(), bench.ask("GET", "tools")["version"]
    for key in OF_A_TOOL:
        found = []
        for value in BAD[:-3]:  # the form sends only text
            asked = {"version": version, "name": "em10", "keys": {units.name(key): str(value)}}
            found += refusals_of(bench, "PATCH", "tools", [asked])
            bench.path.write_text(before)
        assert found and all(LABELS[key].lower() in text.lower() for text in found), found
        for text in found:
            assert_is_plain(text, units)


def test_each_field_of_the_other_forms(shop):
    bench, units = shop
    version, program = bench.ask("GET", "tools")["version"], bench.upload("M30")
    job = ("machine", "units", "stock", "bar", "material", "tools", "stock_tolerance_mm")
    job += ("stock_alone", "harmless_codes", "turn_over", "shift", "keep_speed")
    forms = [
        ("PUT", "numbers", {"version": version, "machine": "vmc"}, ("numbers", "machine")),
        ("POST", "tools", {"version": version, "name": "new", "keys": {}}, ("name", "keys")),
        ("POST", f"programs/{program}/hand-over", {"run": 1, "name": "a"}, ("run", "name")),
        ("POST", f"programs/{program}/optimise", {"machine": "vmc", "stl": True}, job),
    ]
    for method, route, good, keys in forms:
        for text in refusals_of(bench, method, route, [good | {k: v} for k in keys for v in BAD]):
            assert_is_plain(text, units)
    for key in ("machine", "material", "units", "work_diameter", "encoding"):
        for value in BAD:
            form = {"data": {key: str(value)}, "content_type": "multipart/form-data"}
            assert_is_plain(bench.ask("POST", "libraries", 400, **form), units)
    asked = {"machine": "vmc", "stock_tolerance_mm": 127}
    refusal = bench.ask("POST", f"programs/{program}/optimise", 400, json=asked)
    amounts = ("5 in", "3.937 in") if units.is_inch else ("127 mm", "100 mm")
    assert refusal == "Tolerance of the stock is {}, but must be at most {}.".format(*amounts)


def test_each_field_of_each_command_on_the_page(shop):
    bench, units = shop
    route, keys = "/api/machines/vmc/command", Command.model_fields.keys() - {"who", "via"}
    bodies = [{"command": word, key: 1} for word in get_args(Word) for key in MEASURES]
    bodies += [
        {"command": MEASURES.get(key, "withdraw"), "tool": "1", key: value}
        for key in keys
        for value in BAD
    ]
    for text in refusals_of(bench, "POST", route, bodies):
        assert_is_plain(text, units)
    worn = {"command": "measure", "tool": "1", "wear_mm": 2.54}
    amounts = ("0.1 in", "0.07874 in") if units.is_inch else ("2.54 mm", "2 mm")
    expected = "Flank wear is {}, but must be at most {}.".format(*amounts)
    assert bench.ask("POST", route, 400, json=worn) == expected
    doubt = bench.ask("POST", route, 409, json=worn | {"wear_mm": 1.27})
    assert doubt.startswith(f"Flank wear is {'0.05 in' if units.is_inch else '1.27 mm'}, which")


def test_each_value_of_tell(shop):
    bench, units = shop
    for key, command in MEASURES.items():
        for value in (-1, 9_999_999, "many", "5 kW", "nan"):
            pair = f"{units.name(key)}={value}"
            line = ["tell", "vmc", command, "--set", pair, "-c", str(bench.path)]
            error = CliRunner().invoke(app, line).exception
            assert isinstance(error, InputError)
            text = str(error)
            if units.name(key) in text:  # as it was typed
                text = text.replace(units.name(key), LABELS[key])
            assert_is_plain(text, units)
            assert LABELS[key] in text


def test_a_file_is_refused_by_each_key_as_it_is_written(shop):
    bench, units = shop
    for key in map(units.name, OF_A_TOOL.keys() - {"description"}):
        for value in (-1, 1e40, "many", True, [1]):
            document = read_toml(bench.path)
            document["tools"]["new"] = {"type": "flat", units.name("diameter_mm"): 1, key: value}
            with pytest.raises(InputError, match=rf"\[tools.new\] {key} is .*, but must") as caught:
                config_file_of(bench.path, document)
            assert_is_plain(str(caught.value).partition(f"] {key}")[2], units)
