"""The folder of programs under a running service, with its real child process."""

import logging
import os
import signal
from types import SimpleNamespace

import numpy as np
import pytest
from support.running import RunningService, wait_for
from support.slots import JOB, PART, SIDE_MM, write_mill, write_part

from edgeopt.control.ahead.loaded import LoadedTexts
from edgeopt.control.ahead.locator import Locator
from edgeopt.plan.track import Track
from edgeopt.service.config.loader import load_config
from edgeopt.service.config.reading import read_config_file
from edgeopt.service.fleet import Fleet
from edgeopt.service.preflight import preflight
from edgeopt.service.programs import library, shelf, simulation
from edgeopt.service.programs.library import Library


class Follower:
    """Stands in for a machine's lookahead, and keeps what it was last offered."""

    def __init__(self):
        self.wanted, self.answers, self.loaded = None, {}, LoadedTexts()
        self.locator = Locator()

    def has_file(self, answer):
        return isinstance(answer, Track) and answer is self.answers.get(self.wanted)

    def offer(self, name, answer, _newest=None):
        self.answers[name] = answer


class Shop:
    def __init__(self, folder, pinned):
        self.folder, self.pinned = folder, pinned
        self.fleet = Fleet((config := self.configure()).machines.values(), config.models)
        for state in self.fleet.states.values():
            state.lookahead = Follower()
        self.library = Library(config, self.fleet, lambda task: task())

    def configure(self, extra=""):
        return load_config(write_mill(self.folder, self.pinned, extra=extra, machines="ab"))

    def run(self, program, line=9, machine="a"):
        state = self.fleet.states[machine]
        state.lookahead.wanted, state.reading = program, SimpleNamespace(values={"line": line})

    def answer(self, machine="a"):
        follower = self.fleet.states[machine].lookahead
        return follower.answers.get(follower.wanted, "")

    def track(self, machine="a"):
        return wait_for(lambda: isinstance(answer := self.answer(machine), Track) and answer)

    def wait_told(self, words, machine="a"):
        wait_for(lambda: words in str(self.answer(machine)))

    def child(self):
        return wait_for(lambda: self.library._simulation).process


@pytest.fixture
def shop(tmp_path, pinned, monkeypatch, caplog):
    caplog.set_level(logging.INFO, shelf.__name__)
    monkeypatch.setattr(simulation, "NICENESS", 1)  # or other tests would starve it
    monkeypatch.setattr(library, "_LIST_EVERY_S", 0.2)
    monkeypatch.setattr(library, "_LOOK_EVERY_S", 0.02)
    opened = Shop(tmp_path, pinned)
    opened.library.open()
    yield opened
    opened.library.check()
    opened.library.close()


def depth_mm(track):
    return round(max(dict(block.cut).get("ap_mm", 0) for block in track.blocks))


def test_a_programs_life(shop, tmp_path, caplog, monkeypatch):
    shop.run("PART")
    shop.wait_told('no file for "PART"')
    assert shop.library._simulation is None
    for number in range(3):
        write_part(tmp_path, name=f"other{number}.nc")
    part = write_part(tmp_path)
    os.utime(part, (1, 1))  # the oldest, so that only its running puts it first
    assert os.getpriority(os.PRIO_PROCESS, shop.child().pid) > os.nice(0)
    first = shop.track()
    assert depth_mm(first) == 3 and "a" in shop.fleet.urgent
    wait_for(lambda: caplog.text.count("Simulated") == 4)
    assert "part.nc" in " ".join(caplog.messages[:2])
    shop.run(r"C:\nc\part.nc", machine="b")
    assert shop.track("b") is first

    write_part(tmp_path, job=JOB.replace("80, 0", "80, 1"))
    wait_for(lambda: shop.answer() is not first)
    assert depth_mm(shop.track()) == 4

    # The controller goes on with the text that it has loaded.
    write_part(tmp_path, PART.replace("Z-3", "Z-1"))
    shop.wait_told("changed while it ran")
    shop.run("PART", line=5)
    assert depth_mm(shallow := shop.track()) == 1 and "changed while" in shop.answer("b")

    shop.run("other1", machine="b")
    shop.library.adopt(shop.configure("max_step_percent = 5"))
    of_steel = shop.track("b")
    shop.library.adopt(shop.configure('line_numbers = "n"'))
    assert shop.answer("b") is not of_steel
    shop.wait_told("other1.nc cannot be followed: it has no N words", "b")
    assert shop.answer() is shallow

    monkeypatch.setattr(library, "MAX_BYTES", 1)
    kept = shop.library._shop.by_machine["a"]
    wait_for(lambda: sum(each.size_bytes > 0 for each in list(kept.kept.values())) == 1)
    assert shop.answer() is shallow
    shop.run("other2")
    assert depth_mm(shop.track()) == 3

    (tmp_path / "programs" / "other2.nc").write_bytes(b"G21\0G1")
    shop.wait_told("binary file")
    (tmp_path / "programs" / "other2.nc").unlink()
    shop.wait_told("no file")
    child = shop.child()
    monkeypatch.setattr(library, "_REST_AFTER_S", 0)
    wait_for(lambda: child.returncode is not None)


def test_a_crash_and_a_hang_are_told_and_survived(shop, tmp_path, monkeypatch, caplog):
    shop.run("part")
    write_part(tmp_path)
    shop.child().send_signal(signal.SIGKILL)
    shop.wait_told("The simulation of part.nc failed (Killed)")
    with monkeypatch.context() as patch:
        write_part(tmp_path, PART + "\n")
        shop.child().send_signal(signal.SIGSTOP)
        patch.setattr(library, "HUNG_AFTER_S", 0.3)
        shop.wait_told("it took over 0.3 s")
    monkeypatch.setattr(shelf, "_RETRY_AFTER_S", 0)
    assert depth_mm(shop.track()) == 3 and caplog.text.count("failed") == 2

    with monkeypatch.context() as patch:  # as when a network folder blocks
        patch.setattr(library, "_SILENT_AFTER_S", -1)
        patch.setattr(Library, "_serve_machines", lambda *_: ([], set()))
        wait_for(lambda: shop.library.check() or "does not answer" in str(shop.answer()))
    assert depth_mm(shop.track()) == 3


@pytest.mark.parametrize(
    ("lines", "is_followed"),
    [([7, 8, 0, 60], False), ([50, 40], False), ([50, 8], True), ([5], True)],
    ids=["it goes on", "a loop", "the next part", "before the first cut"],
)
def test_a_changed_text_waits_for_the_next_start(lines, is_followed):
    points = np.zeros((2, 3))
    track = Track([], np.zeros(2), np.array([6, 7]), np.array([0, 1.0]), points, points, 100)
    loaded = LoadedTexts()
    assert loaded.believed("part", track, "old", 7) is track
    for line in lines:
        loaded.believed("part", "It is being written.", "", line)
    assert (loaded.believed("part", track, "new", 70) is track) == is_followed


def test_the_quick_way_notes_the_line_and_leaves_a_new_part_or_text_to_the_slow_one():
    points = np.zeros((2, 3))
    track = Track([], np.zeros(2), np.array([6, 7]), np.array([0, 1.0]), points, points, 100)
    loaded = LoadedTexts()
    loaded.believed("part", track, "old", 7, 1000.0)
    assert loaded.goes_on("part", "old", 90, 1000.0)
    assert not loaded.goes_on("part", "old", 90, 1090.0)
    assert not loaded.goes_on("part", "new", 90, 1000.0)
    assert loaded.believed("part", track, "new", 8, 1090.0) is track  # it went back from line 90


def test_a_changed_subprogram_waits_for_the_next_part():
    points = np.zeros((2, 3))
    track = Track([], np.zeros(2), np.array([6, 7]), np.array([0, 1.0]), points, points, 100)
    loaded = LoadedTexts()
    assert loaded.believed("sub", track, "old", 7, 1000.0, is_called=True) is track
    assert "changed" in loaded.believed("sub", track, "new", 1, 1000.0, is_called=True)
    assert loaded.believed("sub", track, "new", 1, 1090.0, is_called=True) is track


def test_check_says_that_the_folder_is_missing(tmp_path):
    path = write_mill(tmp_path)
    assert not [said for said in preflight(path, read_config_file(path)).cautions if "fold" in said]
    (tmp_path / "programs").rmdir()
    said = preflight(path, read_config_file(path)).cautions[-1]
    assert said.startswith('[machines.vmc] programs is "programs"') and "No such file" in said


def test_the_real_service_follows_a_program(tmp_path, pinned, port, watcher):
    service = RunningService(write_mill(tmp_path, pinned, port))
    at = {"tool": 1, "n_rpm": 3000, "f_mm_min": 900, "program": "O1234", "x_mm": 30, "z_mm": -3}

    def ask(line, y_mm, words=None):
        def fits(answer):
            source = (answer["engagement"] or {}).get("source")
            return words in (answer["detail"] or "") if words else source == "program"

        return watcher.ask(at | {"line": line, "y_mm": y_mm}, "vmc", fits)

    try:
        watcher.wait_status("online")
        assert ask(7, -3.6, 'no file for "O1234"')["status"] == "hold"
        part = write_part(tmp_path)
        side = ask(7, -3.6)
        slot = watcher.ask(
            at | {"line": 9, "y_mm": 25},
            "vmc",
            lambda a: (a["engagement"] or {}).get("ae_mm") == 12,
        )
        assert 0.9 * SIDE_MM < side["engagement"]["ae_mm"] <= 3  # the way out is rounded up
        assert slot["operation"] == side["operation"] and side["operation"]["first_line"] == 5
        assert slot["feed_override_percent"] == side["operation"]["feed_override_percent"] < 100
        part.unlink()
        assert ask(9, 25, "folder of programs")["status"] == "hold"
    finally:
        assert service.stop() == 0 and "Traceback" not in service.log()


@pytest.mark.parametrize(
    "key", ['harmless_codes = ["M0"]', "max_chip_percent = 120", "idle_power_kw = 2"]
)
def test_a_key_that_changes_what_a_program_proves_has_it_simulated_again(tmp_path, pinned, key):
    def shelves(extra):
        return shelf.shelves_of(load_config(write_mill(tmp_path, pinned, extra=extra)))

    assert shelves("lines_ahead = 3") == shelves("") != shelves(key)
