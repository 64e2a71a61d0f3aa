"""No command's output replaces an input, the history, a model in use or the configuration."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_type_hints

import pytest
from support.command import app
from support.shop import write_shop
from typer.testing import CliRunner

from edgeopt.errors import InputError
from edgeopt.service.config.outputs import check_output

TRAIN = "train cuts.csv --input n_rpm --output force_n"
# Each option that names a file to write, with the rest of its command.
WRITERS = {
    ("train", "model"): f"{TRAIN} -o",
    ("train", "plot"): f"{TRAIN} -o new.onnx --plot",
    ("rollback", "path"): "rollback",
    ("init", "config"): "init -c",
    ("design", "sheet"): "design -o",
    ("optimize", "plot"): "optimize --machine lathe1 --tool 1 --plot",
    ("lobes", "plot"): "lobes --machine lathe1 --tool 1 --plot",
    ("program", "output"): "program cuts.csv -o",
    ("program", "blocks"): "program cuts.csv --blocks",
    ("program", "report"): "program cuts.csv --report",
    ("program", "save_stock"): "program cuts.csv --save-stock",
    ("report", "output"): "report -o",
    ("replay", "output"): "replay cuts.csv --machine lathe1 -o",
    ("backup", "target"): "backup",
    ("backup", "output"): "backup -o",
    ("bench", "plot"): "bench --plot",
    ("build-fpga", "target"): "build-fpga --recipe finish -o",
}
READ_ONLY = {"config", "tables", "logs", "file"}
CUTS = "n_rpm,force_n\n1000,100\n1200,121\n1400,139\n1600,161\n1800,180\n"


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_shop(tmp_path).rename("edgeopt.toml")
    Path("cuts.csv").write_text(CUTS)
    for name in ("edgeopt.db", "last-year"):
        with closing(sqlite3.connect(name)) as connection:
            connection.execute("CREATE TABLE telemetry (n_rpm)")
    return tmp_path


def test_every_option_that_names_a_file_is_known_to_write_or_only_to_read():
    options = {
        (command.callback.__name__.replace("_", "-"), name)
        for command in app.registered_commands
        for name, kind in get_type_hints(command.callback).items()
        if "Path" in str(kind) and command.callback.__name__ != "bridge"  # it only reads
    }
    others = {pair for pair in options - WRITERS.keys() if pair[1] not in READ_ONLY}
    assert options >= WRITERS.keys() and others == {("demo", "folder"), ("predict", "path")}


@pytest.mark.parametrize("writer", WRITERS, ids="-".join)
def test_no_command_overwrites_what_is_needed(folder, writer):
    needed = ["edgeopt.toml", "edgeopt.db", "edgeopt.db-wal", "edgeopt.db.lock", "last-year"]
    if writer not in [("train", "model"), ("rollback", "path")]:
        needed.append("lathe.onnx")
    if "cuts.csv" in WRITERS[writer]:
        needed.append("cuts.csv")
    for name in needed:
        link = folder / f"link-to-{name}.png"  # an ending that suits the plots too
        link.symlink_to(name)
        before = contents(folder)
        with pytest.raises(InputError, match=r"would overwrite|exists"):
            run(f"{WRITERS[writer]} {link}")
        assert contents(folder) == before


def test_a_file_is_known_under_any_of_its_names(folder):
    (folder / "sub").mkdir()
    (folder / "here").symlink_to(folder)
    os.link("cuts.csv", "hard")
    for name in ("cuts.csv", "sub/../cuts.csv", "here/cuts.csv", "hard", folder / "cuts.csv"):
        with pytest.raises(InputError, match="an input of this command"):
            check_output(Path(name), inputs=[Path("cuts.csv")])


@pytest.mark.parametrize("name", ["new/h", "new/h-shm", "net", "net.previous", "secret"])
def test_a_faulty_configuration_elsewhere_protects_files_that_are_yet_to_come(tmp_path, name):
    (config := tmp_path / "shop").write_text(
        'typo = 1\nstore.path = "new/h"\nrecipes.r.model = "net"\nmqtt.password_file = "secret"'
    )
    with pytest.raises(InputError, match="would overwrite"):
        check_output(tmp_path / name, config)


def test_files_of_a_configuration_that_was_not_named(folder):
    Path("other.toml").touch()
    Path("other.onnx").touch()
    for name in ("last-year-wal", "other.toml", "other.onnx"):
        with pytest.raises(InputError, match="would overwrite"):
            check_output(Path(name))


def test_an_earlier_result_or_a_device_may_be_written(folder):
    run("design -o sheet.csv")
    assert check_output(Path("sheet.csv")) is check_output(Path("/dev/stdout")) is None


def test_the_plot_does_not_replace_the_new_model(folder):
    with pytest.raises(InputError, match="would overwrite"):
        run(f"{TRAIN} -o same.png --plot same.png")


def test_a_plot_that_cannot_be_drawn_is_refused_before_the_benchmark_runs(folder):
    with pytest.raises(InputError, match="should end as a picture does"):
        run("bench --device none --plot times.txt")


def test_the_demo_keeps_a_configuration_that_is_not_its_own(folder):
    Path("edgeopt.toml").rename("demo.toml")
    with pytest.raises(InputError, match="would overwrite a configuration"):
        run("demo --dir .")


def test_a_model_in_use_is_retrained_and_rolled_back(folder):
    first = Path("lathe.onnx").read_bytes()
    assert run(f"{TRAIN} -o lathe.onnx").exit_code == 0
    assert Path("lathe.onnx").read_bytes() != first == Path("lathe.onnx.previous").read_bytes()
    assert run("rollback lathe.onnx").exit_code == 0
    assert Path("lathe.onnx").read_bytes() == first
