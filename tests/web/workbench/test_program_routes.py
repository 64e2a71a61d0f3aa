"""A program's way through the page's routes, and into a machine's folder."""

import errno
import logging
import os
import re
import time
import tomllib
from pathlib import Path

import pytest
from support.optimising import END, EXACT, SLOT_AND_SIDES
from support.shop import edgeopt
from support.web import add_user
from support.workbench import bench_in, block_as_stl
from werkzeug.exceptions import Conflict

from edgeopt.errors import InputError
from edgeopt.service.jobs import Job, read_job
from edgeopt.web.workbench import uploads, worker
from edgeopt.web.workbench.handover import hand_over, missing_tools, other_tools, rivals
from edgeopt.web.workbench.prefill import ProgramOnMachine, prefill

pytest_plugins = ["support.workbench"]

PROGRAM = SLOT_AND_SIDES + END


def test_what_is_handed_over_is_what_the_command_makes_of_the_same_job(bench, caplog):
    caplog.set_level(logging.INFO)
    route = f"programs/{bench.upload(PROGRAM, 'C:/nc/../größe 1.nc')}"
    bench.ask("GET", f"{route}/program", 404)
    bench.ask("POST", f"{route}/stock", data=block_as_stl())
    requested = {"machine": "vmc", "stl": True, "material": "4140", "keep_speed": True} | EXACT
    found = bench.result(status := bench.ask("POST", f"{route}/optimise", json=requested))
    assert found["time_after_s"] < found["time_before_s"]
    assert {*found["toolpath"]["before_f_mm_min"]} == {None, 1000}
    download = bench.raw("GET", f"{route}/program")
    assert "''gr%C3%B6%C3%9Fe%201.nc" in download.headers["Content-Disposition"]

    asked = {"run": status["run"], "name": "part.nc"}
    bench.ask("POST", f"{route}/hand-over", 404, json=asked | {"run": 0})
    written = bench.ask("POST", f"{route}/hand-over", json=asked)["written"]
    assert written == ["part.nc", "part.nc.toml", "part.nc.stl"]
    assert set(os.listdir(bench.folder)) == set(written)
    job_text = (bench.folder / "part.nc.toml").read_text()
    assert read_job(bench.folder / "part.nc") == Job(
        stock=bench.folder / written[2], material="4140", **EXACT
    )
    assert (bench.folder / "part.nc").read_bytes() == download.data
    assert bench.raw("GET", f"{route}/job?name=part.nc").text == job_text
    assert "eve handed 'part.nc' to the folder of vmc" in caplog.text
    assert bench.ask("POST", f"{route}/hand-over", json=asked)["written"] == written
    assert set(os.listdir(bench.folder)) == set(written) and caplog.text.count("eve handed") == 1

    (bench.folder / "part.nc").write_text(PROGRAM)
    bench.ask("POST", f"{route}/hand-over", 409, json=asked)
    options = "-c", bench.path, "--machine", "vmc", "--keep-speed", "-o", "by-command.nc"
    assert edgeopt("program", "part.nc", *options, cwd=bench.folder).returncode == 0
    assert (bench.folder / "by-command.nc").read_bytes() == download.data != PROGRAM.encode()

    bench.change("PATCH", "tools", name="em10", keys={"stickout_mm": 80})
    assert "changed since" in bench.ask("POST", f"{route}/hand-over", 400, json=asked)


def test_set_ups_count_and_are_handed_over_but_name_no_file(bench):
    text = f"{SLOT_AND_SIDES}G0 Z5\n{SLOT_AND_SIDES.replace('G54', 'G55')}{END}"
    route = f"programs/{bench.upload(text)}"
    one = {"machine": "vmc", "stock": [0, 0, -30, 100, 60, 0], "keep_speed": True} | EXACT
    alone = bench.result(bench.ask("POST", f"{route}/optimise", json=one))
    keys = {
        "same_part": ["G54", "G55"],
        "turn_over": "x",
        "set_ups": {"G55": {"stock": one["stock"]}},
    }
    both = bench.result(status := bench.ask("POST", f"{route}/optimise", json=one | keys))
    assert both["time_after_s"] < 0.95 * alone["time_after_s"]
    bench.ask("POST", f"{route}/hand-over", json={"run": status["run"], "name": "two.nc"})
    assert keys.items() <= tomllib.loads((bench.folder / "two.nc.toml").read_text()).items()
    named = one | {"set_ups": {"G55": {"stock": "other.stl"}}}
    assert "first set-up" in bench.ask("POST", f"{route}/optimise", 400, json=named)


def test_a_hand_over_names_each_tool_that_has_no_number_on_the_machine(bench):
    more = "".join(f"T{n} M6\nS900 M3\nG0 X0 Y20 Z-5\nG1 X9\nG0 Z5\n" for n in (2, 3))
    text = f"(T3 D=6. CR=0. - FLAT END MILL)\n{SLOT_AND_SIDES}G0 Z5\n{more}T4 M6\n{END}"
    route = f"programs/{bench.upload(text)}"
    requested = {"machine": "vmc", "tools": {"2": "spare"}, "keep_speed": True}
    bench.result(status := bench.ask("POST", f"{route}/optimise", json=requested))
    handed = bench.ask("POST", f"{route}/hand-over", json={"run": status["run"], "name": "a.nc"})
    picked, from_comment = handed["cautions"]  # T1 is there, and T4 never cuts
    assert "no T2" in picked and "Give spare its number" in picked and "no T3" in from_comment


@pytest.mark.parametrize(
    ("picked", "listed", "count"),
    [({}, {"7": "em10"}, 0), ({}, {}, 1), ({"1": "spare"}, {"7": "em10"}, 1)],
)
def test_a_program_with_no_t_word_still_needs_a_tool_on_the_machine(picked, listed, count):
    assert len(list(missing_tools([""], Job(tools=picked), listed))) == count


def test_a_task_is_stopped_and_its_upload_removed(bench):
    id = bench.upload(PROGRAM)
    bench.ask("POST", f"programs/{id}/optimise", json={"machine": "vmc"})
    assert bench.ask("POST", f"uploads/{id}/stop")["words"] == "It was stopped."
    bench.ask("GET", f"uploads/{id}/result", 404)
    bench.ask("DELETE", f"uploads/{id}")
    assert not os.listdir(bench.uploads)


def test_a_request_can_name_no_file(bench):
    route = f"programs/{bench.upload(PROGRAM)}"
    for requested in ({"stock": "shop.toml"}, {"stl": True}, {"stock": [1, 2]}, {"machine": "no"}):
        bench.ask("POST", f"{route}/optimise", 400, json={"machine": "vmc"} | requested)
    job = bench.ask("POST", f"{route}/job", data='stock = "none.stl"\ntools = { 1 = "spare" }')
    assert {key: job[key] for key in job if job[key]} == {
        "stock": "none.stl",
        "tools": {"1": "spare"},
    }
    said = bench.ask("POST", f"{route}/job?name=my.toml", 400, data="stock = [1]")
    assert said.startswith("my.toml: stock must be six numbers")


def prefilled(bench, text, machine="vmc"):
    (path := bench.folder / "program").write_text(text)
    given = ProgramOnMachine(path, bench.path, bench.service.config.file, machine)
    return prefill(given, lambda words, share: None)


def test_the_form_is_prefilled_and_says_from_where(bench):
    head = "(MATERIAL: 4140)\n(T2 D=6. CR=0. - FLAT END MILL)\n"
    text = (
        head + SLOT_AND_SIDES + "".join(f"T{n} M6\nS900 M3\nG0 X0 Y20 Z-5\nG1 X9\n" for n in (2, 3))
    )
    found = prefilled(bench, text)
    assert [tool["source"] for tool in found["tools"]] == ["machine", "comment", "unknown"]
    assert found["material"] == {"name": "4140", "source": "comment", "comment": "(MATERIAL: 4140)"}
    assert found["stock"]["source"] == "proposal"
    assert found["stock"]["box"][:5] == [-35, 15, -6, 135, 28.5]  # the path and the tool's radius
    assert prefilled(bench, PROGRAM)["material"]["source"] == "machine"

    head = "(STOCKMIN:0, 0, -1)\n(STOCKMAX:4, 2.5, 0)\n(T1 D=0.25 CR=0. - FLAT END MILL)\n"
    found = prefilled(bench, head + PROGRAM.replace("G21", "G20"))
    assert (found["unit"], found["stock"]["box"]) == ("in", [0, 0, -1, 4, 2.5, 0])
    assert found["tools"][0]["words"].startswith("Does not fit the machine's em10")

    found = prefilled(bench, head.replace("-1)", "-9000)") + PROGRAM.replace("G21", ""))
    [units, stock] = found["cautions"]
    assert "no units are stated" in units and "9000 mm along Z" in stock


def test_only_an_engineer_gets_in_and_only_to_their_own_uploads(bench):
    id, config = bench.upload(PROGRAM), bench.service.config
    tokens = {role: add_user(config, role, role) for role in ("viewer", "operator", "engineer")}
    rules = bench.client.application.url_map.iter_rules()
    ours = [each for each in rules if re.match(r"workbench\.(?!static)", each.endpoint)]
    assert len(ours) > 15
    for rule in ours:
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            route = rule.rule.replace("<id>", id)
            assert bench.raw(method, route, "nobody").status_code in (302, 401)
            for role in ("viewer", "operator"):
                assert bench.raw(method, route, tokens[role]).status_code == 403
            if "<id>" in rule.rule:
                assert bench.raw(method, route, tokens["engineer"]).status_code == 404


def test_uploads_are_limited_in_size_number_and_age(tmp_path, pinned, monkeypatch):
    with bench_in(tmp_path, pinned) as bench:
        bench.ask("POST", "programs", 413, environ_overrides={"CONTENT_LENGTH": "64000001"})
        ids = [bench.upload(PROGRAM) for _ in range(uploads.MOST_OF_ONE_USER + 1)]
        assert len(os.listdir(bench.uploads)) == uploads.MOST_OF_ONE_USER
        bench.ask("GET", f"uploads/{ids[0]}", 404)
        monkeypatch.setattr(uploads, "MOST_UPLOADS", uploads.MOST_OF_ONE_USER)
        bench.ask("POST", "programs", 429, token=add_user(bench.service.config, "bo", "engineer"))
        monkeypatch.setattr(uploads, "KEPT_FOR_S", 0.1)
        bench.upload(PROGRAM)
        until(lambda: not os.listdir(bench.uploads))
        monkeypatch.setattr(uploads, "KEPT_FOR_S", 100)
        bench.upload(PROGRAM)
    assert not os.listdir(tmp_path / "tmp")


def test_an_upload_whose_page_was_left_gives_way_to_anyone(bench, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_UPLOADS", 1)
    id, other = bench.upload(PROGRAM), add_user(bench.service.config, "bo", "engineer")
    bench.ask("POST", f"uploads/{id}/leave?run=7")  # from before the page's latest task
    bench.ask("POST", "programs", 429, token=other)
    bench.ask("POST", f"uploads/{id}/leave?run=0")
    bench.ask("GET", f"uploads/{id}")  # the page is back
    bench.ask("POST", "programs", 429, token=other)
    bench.ask("POST", f"uploads/{id}/leave?run=0")
    bench.ask("POST", "programs", token=other)
    bench.ask("GET", f"uploads/{id}", 404)


def test_an_upload_to_a_full_disk_says_so(bench, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(uploads.shutil, "copyfileobj", fail)
    assert "No space left" in bench.ask("POST", "programs", 503, data=PROGRAM)


def until(is_so):
    deadline_s = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


class Slow:
    """Unpickles as a task that tells its process and waits, with no module of the tests."""

    def __reduce__(self):
        steps = "tell(str(__import__('os').getpid()), 0.5), __import__('time').sleep(99)"
        return eval, (f"lambda tell: ({steps})",)


def test_tasks_run_one_at_a_time_at_low_priority_and_end_when_late_or_dead(monkeypatch):
    monkeypatch.setattr(worker, "NICENESS", 1)
    working = worker.Worker()
    first, skipped = working.submit(Slow()), working.submit(Slow())
    crashing = working.submit(os._exit)
    until(lambda: first.share == 0.5)
    pid = int(first.words)
    assert os.getpriority(os.PRIO_PROCESS, pid) == min(os.nice(0) + 1, 19)
    assert (first.state, crashing.state) == ("working", "waiting")
    working.stop(skipped)
    working.stop(first)
    assert not Path(f"/proc/{pid}").exists()
    until(lambda: crashing.is_over)
    monkeypatch.setattr(worker, "TIME_LIMIT_S", 0.2)
    late = working.submit(Slow())
    until(lambda: late.is_over)
    working.close()
    assert "ended early" in crashing.words and "over 0.2 s" in late.words and skipped.share == 0


@pytest.fixture
def hand(tmp_path):
    (folder := tmp_path / "programs").mkdir()
    (folder / "shop.toml").write_text("[machines.vmc]")
    (program := tmp_path / "optimised").write_text("O12\nG1 X1 F900\n")

    def run(name, replace=False):
        job = Job(material="6061")
        return hand_over(program, job, folder, name, folder / "shop.toml", replace=replace)

    run.folder, run.files = folder, lambda: {p.name: p.read_text() for p in folder.iterdir()}
    return run


def test_a_name_is_never_a_path_and_never_a_file_that_the_shop_needs(hand):
    (hand.folder / "PART.NC").write_text("theirs")
    (hand.folder / "link.nc").symlink_to("PART.NC")
    before = hand.files()
    names = "../a.nc", "a/b.nc", r"a\b.nc", "..", ".a.nc", "", "a\0", "a\n", "\ud800", "a" * 201
    for name in (*names, "shop.toml", "shop", "users.json", "edgeopt.db", "part.nc", "link.nc"):
        with pytest.raises(InputError):
            hand(name, replace=True)
    assert hand.files() == before and len(os.listdir(hand.folder.parent)) == 3


def test_replacing_needs_leave_keeps_the_old_files_and_is_all_or_nothing(hand, monkeypatch):
    (hand.folder / "a.nc").write_text("old")
    before = hand.files()
    with pytest.raises(Conflict, match=r"has a\.nc\."):
        hand("a.nc")

    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="Input/output"):
        patch.setattr(Path, "replace", fail)  # by then the new job file is in place
        hand("a.nc", replace=True)
    assert hand.files() == before
    hand("a.nc", replace=True)
    [backup] = hand.folder.glob("a.nc.*.bak")
    assert backup.read_text() == "old" and "F900" in hand.files()["a.nc"]


def test_a_share_without_links_works_and_doubts_are_told(hand, monkeypatch):
    def fail(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", fail)
    hand("a.nc")
    assert list(rivals(hand.folder, "a.nc")) == []
    hand("b.nc")
    [caution] = rivals(hand.folder, "b.nc")
    assert '"O12" may be a.nc or b.nc' in caution
    job = Job(tools={"01": "spare hss", "2": "b", "3": "carbide", "4": "b carbide"})
    [caution] = other_tools(job, {"1": "em10", "2": "b", "3": "b", "4": "b"})
    assert "spare as T01, but the machine has em10" in caution
