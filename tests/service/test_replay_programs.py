"""Replays that follow a program: NIST's log of a Hurco, and an adapter's log of our own."""

import json
import re
from contextlib import ExitStack
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.shop import LATHE, edgeopt_json
from support.slots import write_mill, write_part

from edgeopt.errors import InputError
from edgeopt.importers.tables.columns import Column
from edgeopt.search.planner import Planner
from edgeopt.service.config.loader import load_config
from edgeopt.service.replay.change_log import grids_of_changes
from edgeopt.service.replay.from_table import ColumnMap, read_log
from edgeopt.service.replay.run import Replay

HURCO = """
[optimizer]
{pinned}
[tools]
face = {{ type = "face", diameter_in = 3 }}
half = {{ type = "flat", diameter_in = 0.5 }}
quarter = {{ type = "flat", diameter_in = 0.25 }}
eighth = {{ type = "flat", diameter_in = 0.125 }}
small = {{ type = "flat", diameter_in = 0.093 }}
spot = {{ type = "drill", diameter_in = 0.5 }}
pin = {{ type = "drill", diameter_in = 0.125 }}
[machines.hurco]
n_rpm = [100, 12000]
f_mm_min = [10, 10000]
material = "6061"
programs = "programs"
tools = {{15="face", 3="half", 4="quarter", 5="eighth", 1="small", 7="spot", 23="pin"}}
"""
KEYS = {
    "n_rpm": "Spindle_Speed",
    "f_mm_min": "Feed_Rate:mm/s",
    "feed_override_percent": "Feed_Override",
    "tool": "Current_Tool",
    "state": "Program_Status",
    "program": "Program_Name_Running",
    "line": "Block_Number",
}
STATES = {"ACTIVE": "cutting", "*": "idle"}


@pytest.fixture(scope="module")
def replay_plate(data, tmp_path_factory, pinned):
    """The stock's size is our own estimate from the program's moves."""
    folder = tmp_path_factory.mktemp("hurco")
    (folder / "programs").mkdir()
    (folder / "edgeopt.toml").write_text(HURCO.format(pinned=pinned))
    config = load_config(folder / "edgeopt.toml")
    how = ColumnMap([Column(name, (key,)) for name, key in KEYS.items()], STATES, {})
    events = read_log(data / "programs" / "nist_plate.log", config.machines["hurco"], how)
    text = (data / "programs" / "nist_plate.nc").read_text()
    with ExitStack() as stack:
        planner = Planner(config.machines.values(), config.models, config.device_choice)
        solve = stack.enter_context(planner).answer

        def run(edit=str, rows=10**6):
            job = "stock = [0, -3, -0.5, 5, 0, 0.01]"
            write_part(folder, edit(text), job, "nist_mtc_crada_plate.nc")
            replay = Replay(config, solve)
            answers = list(replay.run("hurco", (each for each in events if each.row < rows)))
            return answers, replay.summary()

        yield run, text


def test_nists_log_fits_its_program_at_every_tool(replay_plate):
    run, text = replay_plate
    answers, summary = run()
    assert (summary["rows"], summary["not_followed"], summary["refused"]) == (7126, [], {})
    followed = [a["tool"] for a in answers if (a["engagement"] or {}).get("source") == "program"]
    assert [tool for tool, _ in groupby(followed)] == re.findall(r"T(\d+)M6", text)
    assert list(summary["sources"]) == ["program"]


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        (lambda text: re.sub(r"(?s)\nN1000\D.*?(?=\nN2000\D)", "", text, count=1), "should be"),
        (lambda text: text.replace("T4M6", "T5M6"), 'tool "4" cuts where it should be "5"'),
        (lambda text: text.replace("F120.", "F80."), "where it should be 2032"),
    ],
    ids=["a pass left out", "another tool", "a lower feed"],
)
def test_nists_log_does_not_fit_an_edited_program(replay_plate, edit, why):
    answers, summary = replay_plate[0](edit, rows=1300)
    [said] = summary["not_followed"]
    assert "does not fit its file" in said and why in said
    noticed = next(place for place, answer in enumerate(answers) if answer["detail"] == said)
    assert not [answer for answer in answers[noticed:] if answer["status"] == "recommend"]


def adapter_log():
    """The part's first side cut and its first slot, at the programmed 15 mm/s."""
    lines = ["* shdrVersion: 2", "{}|tool|1|S|3000|F|15|name|O1234|warm|NORMAL||||"]
    for line, start, step, count in ((7, -10 - 3.6j, 3, 27), (8, 70 - 3.6j, 3j, 10)):
        points = (start + step * index for index in range(count))
        lines += [f"{{}}|block|N{line}|at|{at.real:g} {at.imag:g} -3" for at in points]
    lines += [f"{{}}|block|N9|at|{70 - 3 * index} 25 -3" for index in range(20)]
    stamps = (f"2026-01-05T08:00:{0.2 * index:09.6f}Z" for index in range(len(lines)))
    return "".join(f"{line.format(stamp)}\n" for line, stamp in zip(lines, stamps, strict=True))


def test_the_command_follows_line_and_position(tmp_path, pinned):
    config, log, output = write_mill(tmp_path, pinned), tmp_path / "a.log", tmp_path / "out.jsonl"
    write_part(tmp_path)
    log.write_text(adapter_log())
    keys = "n_rpm=S f_mm_min=F:mm/s program=name line=block x_mm=at_x y_mm=at_y z_mm=at_z"
    options = [f"--column={key}" for key in keys.split()]
    summary = edgeopt_json("replay", log, "-c", config, "-o", output, *options)
    assert list(summary["sources"]) == ["program"] and not summary["not_followed"]
    lines, widths_mm = log.read_text().splitlines(), {}
    for answer in map(json.loads, output.read_text().splitlines()):
        if answer["status"] == "recommend":
            widths_mm[lines[answer["row"] - 1].split("|")[2]] = answer["engagement"]["ae_mm"]
    assert widths_mm["N9"] == 12 and (widths_mm["N7"] or 0) < 2.7


def fields_of(tmp_path, content):
    (path := tmp_path / "adapter.log").write_bytes(content)
    events = read_log(path, LATHE, ColumnMap([], {}, {}))
    return [(each.row, each.sample.fields) for each in events if each.kind == "telemetry"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_value_holds_until_its_key_comes_again(tmp_path, encoding):
    text = "\r\n2026-01-05T08:00:00Z|tool|1|n_rpm|900|f_mm_min|80\r\n"
    text += "2026-01-05T08:00:02Z|line|7\r\n2026-01-05T08:00:03Z|n_rpm|UNAVAILABLE\r\n"
    cut = {"tool": "1", "f_mm_min": 80}
    expected = [(2, cut | {"n_rpm": 900}), (3, cut | {"n_rpm": 900, "line": 7})]
    assert fields_of(tmp_path, text.encode(encoding)) == [*expected, (4, cut | {"line": 7})]


def test_a_log_of_too_many_keys(tmp_path):
    with pytest.raises(InputError, match="more than 1000 keys"):
        fields_of(tmp_path, b"".join(b"2026-01-05T08:00:00Z|k%d|1\n" % n for n in range(1001)))


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers().map(str), min_size=1)))
def test_the_last_row_has_each_keys_last_value(changes):
    lines = ["|".join(["now", *(f"{k}|{v}" for k, v in each.items())]) for each in changes]
    header, *rows = grids_of_changes("\n".join(lines).encode(), None)[0].rows
    latest = {key: value for each in changes for key, value in each.items()}
    assert len(rows) == len(changes)
    assert not rows or dict(zip(header, rows[-1], strict=True)) == {"ts": "now"} | latest
