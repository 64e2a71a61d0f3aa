"""Each command in measurements.md runs, at a small size. No time is judged here."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "measurements.md").read_text()
COMMANDS = sorted(set(re.findall(r"`((?:python benchmarks/|edgeopt bench)[^`]*)`", PAGE)))

# What makes each one small, and what it then prints. A later option overrides an earlier one.
SMALL = {
    "bench": ("--device cpu --jobs 1", r"edgeopt.*\d"),
    "by_position": ("--parts 1", r"\.nc \| \d+ \| \d+ \|"),
    "catalogue": ("", r"\d+ of 30 are within"),
    "cycle": ("--machines 3", r"3 machines: host \d"),
    "history": ("--rows 20000", r"\d+ +edgeopt backup"),
    "hostile": ("--runs 2", r"0 of 2 runs harmed"),
    "hostile_ahead": ("--runs 2", r"0 of 2 runs harmed"),
    "hostile_shop": ("--runs 2", r"0 of 2"),
    "load": ("--short", r'this \{"'),
    "lobes": ("", r"0\.05 +\d"),
    "lookahead": ("--only outline --sources program", r"program"),
    "lookahead_load": ("--machines 5 --seconds 6 --warm-up 3", r'"program": \d'),
    "pages": (
        "--machines 10 --turns 2 --seconds 2 --pass-mm 20",
        r'(?s)"failed": 0.*"program": \d',
    ),
    "plan_search": ("", r"the whole job, .* times as long"),
    "programs": ("--repeats 1", r"\d s"),
    "public_programs": ("", r"housing\.nc.* %"),
    "reading": ("", r"rewrite .* of rs274's"),
    "start": ("--repeats 1", r"check.*\d"),
    "stock": ("--device cpu --moves 2000", r"ball on hills.*volumes differ"),
    "storage": ("--machines 2 --seconds 3", r'"mb_an_hour": \d'),
}
# These take minutes at any size, or need a board. Their work is done by the test that is named.
ELSEWHERE = {
    "accuracy": "models/test_real_tables.py",
    "cncjs_pocket": "service/test_cncjs_service.py",
    "grbl_pocket": "connect/test_grbl_service.py",
    "learning": "service/test_part_training.py",
    "live_speed": "control/test_plan.py",
    "mechanics": "models/test_training_from_mechanics.py",
    "savings": "control/test_learning.py",
}
NEEDS = {"plan_search": "jax", "reading": "rs274"} | dict.fromkeys(
    ("load", "lookahead_load", "pages", "start", "storage"), "mosquitto"
)


def name_of(command):
    return Path(shlex.split(command)[1]).stem


def test_each_benchmark_has_its_figures_on_the_page():
    scripts = {path.stem for path in ROOT.glob("benchmarks/*.py") if "__main__" in path.read_text()}
    assert set(map(name_of, COMMANDS)) == scripts | {"bench"} == SMALL.keys() | ELSEWHERE.keys()
    for name, test in ELSEWHERE.items():
        assert re.search(rf"^(import|from) {name}\b", (ROOT / "tests" / test).read_text(), re.M)


@pytest.mark.parametrize("command", [each for each in COMMANDS if name_of(each) in SMALL])
def test_it_runs(command, tmp_path, request):
    name = name_of(command)
    if (need := NEEDS.get(name)) and not (shutil.which(need) or find_spec(need)):
        pytest.skip(f"{need} is not installed")
    listed = tmp_path / "list.csv"
    listed.write_text(
        'repo,path,written_by,material,stock\nprograms,housing.nc,us,6061,"0,0,-30,120,80,0"\n'
    )
    stand_ins = {"LIST": listed, "FOLDER": ROOT / "examples", "python": sys.executable}
    stand_ins["edgeopt"] = Path(sys.executable).with_name("edgeopt")
    if "PROGRAMS" in command:
        stand_ins["PROGRAMS"] = request.getfixturevalue("data") / "programs"
    options, printed = SMALL[name]
    command = re.sub(r" --jobs \d+", "", command)  # these add up
    words = [str(stand_ins.get(word, word)) for word in shlex.split(f"{command} {options}")]
    env = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(words, cwd=ROOT, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-3000:]
    assert re.search(printed, done.stdout), done.stdout
