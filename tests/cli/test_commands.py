"""`check`, `optimize`, `simulate`, `demo` and `bench`, as a user runs them."""

import sqlite3
from contextlib import closing

import onnx
import pytest
from support import problems
from support.running import RunningService, Watcher
from support.shop import edgeopt, edgeopt_json, write_shop

from edgeopt.models.loading import Description, load_model

OWN_NET = """
[recipes.own-net]
process = "milling"
model = "fitness.onnx"
inputs = ["n_rpm", "f_mm_min", "ap_mm", "ae_mm", "wear_mm"]
outputs = ["fitness"]
normalize = true
diameter_mm = 12
teeth = 4
ap_mm = 2
ae_mm = 6
objective = "max:fitness"
[recipes.own-net.ranges]
n_rpm = [1000, 8000]
f_mm_min = [100, 2000]
ap_mm = [0.5, 4]
ae_mm = [1, 10]
wear_mm = [0, 0.3]

[machines.mill]
n_rpm = [500, 10000]
f_mm_min = [50, 3000]
tools = { "7" = "own-net" }
"""


def test_a_users_own_net_with_the_default_device(tmp_path):
    onnx.save(problems.random_net(3, (16, 1), roughness=2), tmp_path / "fitness.onnx")
    (config := tmp_path / "edgeopt.toml").write_text(OWN_NET)
    report = edgeopt_json("check", cwd=tmp_path)["recipes"]["own-net"]
    assert (report["engine"], report["needs"]) == ("fused", ["wear_mm"])
    command = "optimize", "-c", config, "--machine", "mill", "--tool", "7"
    assert edgeopt_json(*command)["reason"] == "missing_input"
    answer = edgeopt_json(*command, "--set", "wear_mm=0.1")
    description = Description(tuple(problems.RANGES), ("fitness",), problems.RANGES, True)
    model = load_model(tmp_path / "fitness.onnx", description)
    best = problems.grid_results(model, {"ap_mm": 2, "ae_mm": 6, "wear_mm": 0.1})[2].max()
    assert answer["predicted"]["fitness"]["mean"] == pytest.approx(best, rel=2e-3)


def test_optimize_for_people(tmp_path, pinned):
    command = (
        "optimize",
        "-c",
        write_shop(tmp_path, optimizer=pinned),
        "--machine",
        "lathe1",
        "--tool",
        "1",
    )
    result = edgeopt(
        *command, "--set", "n_rpm=1100", "--set", "f_mm_min=90", "--set", "ap=1", "--sweep"
    )
    assert (
        "Set n = 1179.97 rpm and f = 99 mm/min" in result.stdout
        and "limits.ra_um.max" in result.stdout
    )
    assert '--set ap has no effect on this recipe. Did you mean "ap_mm"?' in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("check -c absent.toml", "absent.toml: No such file"),
        ("check -c shop.toml", 'No OpenCL device matches [optimizer] device "abacus"'),
        ("optimize -c shop.toml --machine lathe --tool 1", "Did you mean"),
        ("optimize -c shop.toml --machine lathe1 --tool 1 --set n_rpm=fast", "must be a number"),
        (
            "optimize -c shop.toml --machine lathe1 --tool 1 --set n_rpm=900",
            "needs n_rpm, and f_mm_min",
        ),
        ("predict lathe.onnx", "edgeopt did not train it"),
        ("train absent.csv --input a --output b -o m.onnx", "absent.csv: No such file"),
    ],
)
def test_bad_input_exits_2_with_one_message(tmp_path, arguments, words):
    write_shop(tmp_path, optimizer='device = "abacus"')
    result = edgeopt(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr and "Traceback" not in result.stderr


def test_demo_saves_time_and_breaks_no_limit_and_its_files_serve_again(tmp_path, port):
    summary = edgeopt_json("demo", "--seconds", 6, "--dir", tmp_path)
    assert summary["time_saved_percent"] > 5 and summary["limit_violations"] == 0
    assert summary["chatter_minutes"] == summary["tools_broken"] == 0
    with closing(sqlite3.connect(summary["database"])) as connection:
        assert connection.execute("SELECT count(*) FROM telemetry").fetchone() == (
            summary["telemetry_rows"],
        )
        engines = "SELECT DISTINCT machine, json_extract(payload, '$.engine')"
        engines += " FROM recommendations WHERE applied"
        assert {("lathe1", "fused"), ("mill1", "fused")} <= {*connection.execute(engines)}
        sources = "SELECT DISTINCT json_extract(payload, '$.engagement.source')"
        sources += " FROM recommendations WHERE applied AND machine = 'mill2'"
        # On a busy computer, the pocket may not be simulated before so short a demo ends.
        if summary["time_saved_percent_by_machine"]["mill2"]:
            assert ("program",) in connection.execute(sources)
            assert ("mill2", "fused") in connection.execute(engines)

    config = tmp_path / "demo.toml"
    lines = [
        f"port = {port}" if line.startswith("port") else line
        for line in config.read_text().split("\n")
    ]
    config.write_text("\n".join(lines))
    watcher, service = Watcher(port), RunningService(config)
    try:
        watcher.wait_status("online")
        tally = edgeopt_json("simulate", "-c", config, "--machine", "lathe1", "--seconds", 2)[
            "lathe1"
        ]
    finally:
        service.stop()
        watcher.close()
    assert tally["applied"] > 0 and tally["limit_violations"] == 0


def test_bench_compares_equal_answers(tmp_path, device):
    arguments = "--jobs", 2, "--machines", 5, "--device", device.label, "--plot", tmp_path / "b.png"
    report = edgeopt_json("bench", *arguments)
    rows = {row["name"]: row for row in report["results"]}
    assert rows["edgeopt"]["generations"] == 50 and rows["edgeopt"]["gap_percent"] < 0.01
    assert rows["round-trip"]["gap_percent"] < 5
    assert all(row["generations"] < 50 and row["gap_percent"] < 0.01 for row in report["less_work"])
    assert [row["advised"] for row in report["cycles"]] == [5, 5] and (tmp_path / "b.png").exists()
