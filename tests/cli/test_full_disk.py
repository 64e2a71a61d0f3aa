"""A command that runs out of room leaves the old file, no draft, and a clear message."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.shop import write_shop

EXAMPLES = Path(__file__).parents[2] / "examples"
PROGRAM = f"program {EXAMPLES}/programs/pocket.nc -c {EXAMPLES}/programs/shop.toml"
TRAIN = "train cuts.csv --input n_rpm --output force_n"
# The limit begins with the first file in this folder, as compilers and caches need room before.
LIMITED = """
import os, resource, sys
from edgeopt.cli.app import main

def limit(event, arguments):
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        if os.path.dirname(os.path.abspath(str(arguments[0]))) == os.path.abspath("out"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

sys.addaudithook(limit)
main()
"""
COMMANDS = {
    "model.onnx": f"{TRAIN} -o",
    "fit.png": f"{TRAIN} -o model.onnx --plot",
    "window.svg": "optimize --machine lathe1 --tool 1 --plot",
    "answers.jsonl": "replay log.csv --machine lathe1 --period 1 --column n_rpm=n "
    "--column f_mm_min=f --set tool=1 -o",
    "faster.nc": f"{PROGRAM} -o",
    "blocks.csv": f"{PROGRAM} --blocks",
    "stock.stl": f"{PROGRAM} --save-stock",
}


@pytest.fixture
def out(tmp_path):
    write_shop(tmp_path).rename(tmp_path / "edgeopt.toml")
    (tmp_path / "cuts.csv").write_text("n_rpm,force_n\n10,10\n12,13\n14,14\n16,17\n18,18\n")
    (tmp_path / "log.csv").write_text("n,f\n" + "1000,150\n" * 5)
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def last_words(out, command):
    line = [sys.executable, "-c", LIMITED, *command.split()]
    done = subprocess.run(line, cwd=out.parent, capture_output=True, text=True, timeout=300)
    assert done.returncode and "Traceback" not in done.stderr, done.stderr
    return done.stderr.splitlines()[-1]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_old_file_survives(out, name):
    (old := out / name).write_text("old")
    said = last_words(out, f"{COMMANDS[name]} out/{name}")
    assert said.startswith(f"out/{name}") and said.endswith(": File too large.")
    assert list(out.iterdir()) == [old] and old.read_text() == "old"


@pytest.mark.parametrize("command", ["init -c", "design -o"])
def test_no_half_of_a_new_file_is_left(out, command):
    assert last_words(out, f"{command} out/new") == "out/new: File too large."
    assert not list(out.iterdir())


def test_a_rollback_loses_neither_model(out):
    models = {out / "m.onnx": b"new", out / "m.onnx.previous": b"old" * 100}
    for path, content in models.items():
        path.write_bytes(content)
    assert last_words(out, "rollback out/m.onnx") == "out/m.onnx: File too large."
    assert {path: path.read_bytes() for path in out.iterdir()} == models
