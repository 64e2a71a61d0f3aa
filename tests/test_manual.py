"""The manual's commands run, its examples load, its links lead somewhere, its schemas hold."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from contextlib import ExitStack, closing
from pathlib import Path
from typing import get_args

import jsonschema
import pytest
import typer
from service.test_part_training import Shop as ShopWithParts
from support import agents
from support.command import app
from support.grbl_board import Board
from support.linuxcnc_simulator import RunningBridge, simulator
from support.manual import CONTRIBUTING, FENCE, GUIDES, PAGES, README, ROOT, blocks, commands, page
from support.running import MOSQUITTO, Mosquitto, Watcher, free_port, wait_for
from support.shop import CUTTING

from edgeopt.cutting.hold import HoldReason
from edgeopt.inches import inch_form
from edgeopt.service.config.schema import ConfigFile
from edgeopt.service.jobs import read_job
from edgeopt.service.schemas import SCHEMAS, json_schema

SIMULATED_CUTS = ROOT / "examples" / "simulated-cuts.csv"
REFERENCE = ROOT / "deploy" / "edgeopt.toml"
COMMAND_LINE = typer.main.get_command(app)
BIN = Path(sys.executable).parent
NOT_RUN = {
    "make test": "it runs this test",
    "make quick": "it runs a part of these tests",
    "make lint": ".ci/run runs it",
    "make lint-browser": ".ci/run runs it",
    "edgeopt build-fpga --recipe steel -o steel.aocx -- -board=NAME": "it needs Intel's compiler",
}
# Each command goes to the first group that it fits, and each group has a test that runs it whole.
GROUPS = {
    "root": "sudo ",  # in tests/deploy
    "install": "python3 -m venv |pip ",
    "probe": "edgeopt probe ",
    "linuxcnc": ".*bridge linuxcnc ",
    "fpga": "edgeopt build-fpga ",
    "learning": "edgeopt (train --from-history|rollback learned|program .* --learned)",
    "shop": "",
}
FILES = {
    "log.csv": "Time,Speed,Feed,Mode\n0,1000,2.5,Cut\n3,1000,0,Dwell\n",
    "cuts.csv": "n_rpm,f_mm_min,ae_mm,power_kw\n3000,600,3,0.6\n3500,800,6,1.4\n4000,700,4,0.9\n",
    "tool.tbl": "T7 P7 D6 ;6mm 3FL carbide end mill\n",
}


def group(name, pages=GUIDES):
    lines = (line for path in pages for line in commands(path) if line not in NOT_RUN)
    return [line for line in lines if next(n for n in GROUPS if re.match(GROUPS[n], line)) == name]


def environment(**more):
    return os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "BROWSER": "true"} | more


def run_in(folder, *lines, **variables):
    """Runs the lines in one shell."""
    script = "\n".join(lines)
    how = {"cwd": folder, "env": environment(**variables), "capture_output": True, "text": True}
    done = subprocess.run(["bash", "-ec", script], timeout=600, **how)
    assert done.returncode == 0, (script, done.stdout, done.stderr)
    return done.stdout


def first_cells(path):
    """The names in the first column of the page's tables, by heading."""
    sections = re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", path.read_text(), re.MULTILINE)
    return {
        title: re.findall(r"`([^`]+)`", "".join(re.findall(r"^\|.*?\|", text, re.MULTILINE)))
        for title, text in sections
    }


def settings_of(sheet):
    with sheet.open(encoding="utf-8-sig") as file:
        return [(row["vc_m_min"], row["f_mm_rev"], row["ap_mm"]) for row in csv.DictReader(file)]


def parse(line):
    """Raises where the real command line lacks a command or an option."""
    command, words = COMMAND_LINE, shlex.split(line)[1:]
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    command.make_parser(typer.Context(command)).parse_args(words)


def test_no_command_stands_where_no_test_looks():
    assert NOT_RUN.keys() <= {line for path in GUIDES for line in commands(path)}
    for path in GUIDES:
        for language, text in FENCE.findall(path.read_text()):
            assert language == "sh" or not re.search(r"(?m)^[ $]*(edgeopt|sudo|make) ", text), path
            assert language != "sql" or path == page("sql"), "only that page's queries are run"


@pytest.mark.parametrize("path", GUIDES, ids=lambda path: path.name)
def test_commands_and_options_in_the_text_exist(path):
    def options(command):
        own = {name for each in command.params for name in each.opts + each.secondary_opts}
        return own.union(*map(options, getattr(command, "commands", {}).values()))

    spans = re.findall(r"`([^`]+)`", FENCE.sub("", path.read_text()))
    for line in (*spans, *NOT_RUN):
        if line.startswith("edgeopt "):
            parse(line)
        elif line.startswith("--"):
            assert set(re.findall(r"--[\w-]+", line)) <= options(COMMAND_LINE) | {"--help"}


def test_the_install(tmp_path):
    """With no network, pip finds every dependency among the libraries that these tests run on."""
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "build", "tests")
    shutil.copytree(ROOT, source := tmp_path / "source", ignore=unwanted)
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "HOME": str(tmp_path)}
    offline["PYTHONPATH"] = sysconfig.get_path("purelib")
    printed = run_in(source, *group("install"), "cd; which edgeopt; edgeopt materials", **offline)
    assert f"{tmp_path}/.venvs/edgeopt/bin/edgeopt" in printed and "Inconel-718" in printed


def test_the_readme(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    lines = [re.sub("edgeopt demo", r"\g<0> --seconds 2", line) for line in group("shop", [README])]
    printed = run_in(tmp_path, *lines, TMPDIR=str(tmp_path))
    assert re.search(r"(?s)The cycle goes from [^\n]* less.*lathe1.*\nSet n = ", printed)
    assert (tmp_path / "faster.nc").exists() and (tmp_path / "faster.html").exists()


def test_the_guide_for_contributors(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    (schemas := tmp_path / "docs" / "schemas").mkdir(parents=True)
    (schemas / "ack.json").touch()
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv" / "bin").symlink_to(BIN)
    for installed in ("pyproject.toml", ".venv/.base"):
        (tmp_path / installed).touch()
    run_in(tmp_path, *group("shop", [CONTRIBUTING]))
    assert json.loads((schemas / "ack.json").read_text()) == json_schema("ack")


class Shop:
    """The folder that the page on models makes, with the mill of the page on tools."""

    def __init__(self, folder, port, pinned):
        self.folder, self.port, self.web_port = folder, port, free_port()
        self.names = {"127.0.0.1:8080": f"127.0.0.1:{self.web_port}"}
        self.names["edgeopt users"] = "echo 'a password' | edgeopt users"
        for client in ("mosquitto_pub", "mosquitto_sub"):
            self.names[client] = f"{client} -h 127.0.0.1 -p {port}"
        mill, with_modes = blocks(page("tools"), "toml")
        modes = re.search("modes = .*", with_modes)[0]
        config = (
            f"[mqtt]\nport = {port}\n[optimizer]\n{pinned}\n{blocks(page('models'), 'toml')[0]}"
        )
        config += mill.replace("stickout_mm = 40", f"stickout_mm = 40, {modes}")
        for name, text in (FILES | {"edgeopt.toml": self.ours(config)}).items():
            (folder / name).write_text(text)
        shutil.copytree(ROOT / "examples", folder / "examples")

    def ours(self, text):
        for theirs, ours in self.names.items():
            text = text.replace(theirs, ours)
        return text

    def run(self, *lines):
        return run_in(self.folder, *map(self.ours, lines))


@pytest.fixture(scope="module")
def shop(tmp_path_factory, pinned):
    if not (MOSQUITTO and all(map(shutil.which, ("mosquitto_pub", "curl", "sqlite3")))):
        pytest.skip("needs the packages mosquitto, mosquitto-clients, curl and sqlite3")
    folder = tmp_path_factory.mktemp("shop")
    with ExitStack() as stack:
        stack.callback((broker := Mosquitto(folder)).stop)
        shop = Shop(folder, broker.port, pinned)
        design, *steps = lines = group("shop", [page("models")])
        shop.run(design)
        shop.planned = settings_of(folder / "experiment.csv")
        shutil.copy(SIMULATED_CUTS, folder / "experiment.csv")
        steps.remove(serve := lines[lines.index("edgeopt run")])
        shop.printed = shop.run(*steps)
        log = stack.enter_context((folder / "log").open("w"))
        service = subprocess.Popen(serve.split(), cwd=folder, env=environment(), stderr=log)
        try:
            wait_for(lambda: "Optimising on" in (folder / "log").read_text())
            yield shop
        finally:
            service.terminate()
            assert service.wait(60) == 0


@pytest.fixture(scope="module")
def answer(shop):
    def ask():
        found = json.loads(shop.run(*group("shop", [page("mqtt")])))
        return found["status"] == "recommend" and found

    advice = wait_for(ask)
    shop.names[json.loads(*blocks(page("answer"), "json"))["id"]] = advice["id"]
    return advice


def test_from_test_cuts_to_the_answer_that_is_shown(shop, answer):
    counts = f"its {len(shop.planned)} cuts, which are {len(set(shop.planned))} "
    assert counts in " ".join(page("models").read_text().split())
    assert shop.planned == settings_of(SIMULATED_CUTS)
    assert "limits.ra_um.max" in shop.printed
    shown = json.loads(*blocks(page("answer"), "json"))
    for name, bounds in shown.pop("predicted").items():
        assert answer["predicted"][name] == pytest.approx(bounds, rel=0.03)
    for name in shown.keys() - {"id", "ts", "valid_until", "model", "device"}:
        assert answer[name] == shown[name], name


RUN_ABOVE = (README, CONTRIBUTING, page("models"), page("mqtt"))
OTHER_PAGES = [path for path in GUIDES if path not in RUN_ABOVE and group("shop", [path])]


@pytest.mark.parametrize("path", OTHER_PAGES, ids=lambda path: path.name)
def test_the_commands_of_every_other_page(shop, answer, path):
    shop.run(*group("shop", [path]))


def test_the_build_for_an_fpga(shop, emulator):
    shop.run(*group("fpga"))
    assert (shop.folder / "steel.aocx").stat().st_size


def test_learning_from_parts(tmp_path, pinned):
    ShopWithParts(tmp_path, pinned).cut(4)
    shutil.copy(ROOT / "examples" / "programs" / "housing.nc", tmp_path / "part.nc")
    assert "The net is taken up" in run_in(tmp_path, *group("learning"))
    assert (tmp_path / "this-batch.nc").exists()


def test_the_probes(tmp_path):
    slide = agents.Slide()

    def agent(items):
        return closing(agents.HttpAgent(agents.devices("vmc"), agents.renewed(0.05, slide, items)))

    with (
        Board() as board,
        agent(agents.standard_items) as mazak,
        agent(agents.haas_items) as haas_agent,
        closing(agents.Haas(slide)) as haas,
    ):
        ours = {"/dev/ttyUSB0": board.url, "http://192.168.1.20:5000": mazak.url}
        ours |= {"socket://192.168.1.60:5051": f"{haas.url} --type haas"}
        ours |= {"http://192.168.1.60:8082": haas_agent.url}
        for line in group("probe"):
            line = re.sub(r"/dev/\S+|\w+://\S+", lambda address: ours[address[0]], line)
            assert "feed" in run_in(tmp_path, f"{line} --seconds 2")


def test_the_bridge(tmp_path, mosquitto):
    config = blocks(page("models"), "toml")[0]
    (tmp_path / "edgeopt.toml").write_text(f"[mqtt]\nport = {mosquitto.port}\n{config}")
    ours = {"edgeopt": str(BIN / "edgeopt"), "edgeopt.toml": str(tmp_path / "edgeopt.toml")}
    ours |= {"192.168.1.10": "127.0.0.1"}
    how = {"user": 0, "env": {"PYTHONPATH": str(ROOT)}}
    with simulator() as lathe:
        for line in group("linuxcnc"):
            words = [ours.get(word, word) for word in [*line.split(), "--port", mosquitto.port]]
            at = words.index("linuxcnc")
            with closing(Watcher(mosquitto.port)) as watcher:
                bridge = RunningBridge(lathe, *words[at + 1 :], command=words[:at], **how)
                try:
                    wait_for(lambda: watcher.on("lathe1/telemetry"))
                finally:
                    assert bridge.stop() == 0


def test_the_shown_answer_has_the_schemas_fields_and_explains_each():
    schema, shown = json_schema("recommendation"), json.loads(*blocks(page("answer"), "json"))
    jsonschema.validate(shown, schema)
    explained = first_cells(page("answer"))["Fields"]
    assert sorted(explained) == sorted(shown) == sorted(schema["properties"])


def test_each_hold_reason_says_what_to_do():
    rows = re.findall(r"^\| `(\w+)` \| .+ \| .+ \|$", page("answer").read_text(), re.MULTILINE)
    assert sorted(rows) == sorted(get_args(HoldReason))


def test_each_command_is_listed():
    listed = first_cells(page("configuration"))["Commands"]
    assert sorted(listed) == sorted(COMMAND_LINE.commands)


def test_each_key_of_the_configuration_is_in_the_reference_or_on_a_page():
    schema = json_schema("config")
    keys = {
        key for each in (schema, *schema["$defs"].values()) for key in each.get("properties", ())
    }
    text = "".join(path.read_text() for path in (REFERENCE, *GUIDES))
    in_inches = {name for form in map(inch_form, keys) if form for name in form.names}
    assert keys - in_inches - set(re.findall(r"\w+", text)) == set()


def test_the_readme_leads_to_each_page():
    linked = re.findall(r"\]\(([\w/-]+\.md)", README.read_text())
    assert {ROOT / path for path in linked} == set(PAGES) - {README}


def merged(base, more):
    both = {k: merged(base[k], more[k]) for k in base.keys() & more.keys() if type(more[k]) is dict}
    return base | more | both


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_examples_load(path, tmp_path):
    config = base = tomllib.loads(blocks(page("models"), "toml")[0])
    for example in blocks(path, "toml"):
        if job := re.match(r"# (\S+)\.toml\n", example):
            (tmp_path / f"{job[1]}.toml").write_text(example)
            assert read_job(tmp_path / job[1]).stock
        else:
            is_addition = ".connect.write]" in example
            config = merged(config if is_addition else base, tomllib.loads(example))
            assert ConfigFile.model_validate(config).machines


@pytest.mark.parametrize("path", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for name, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / name if name else path
        assert target.exists(), name
        if heading:
            titles = re.findall(r"^#+ (.*)", FENCE.sub("", target.read_text()), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_files_that_contributors_are_sent_to_exist():
    files = [
        path.as_posix()
        for folder in ("edgeopt", "kernels", "tests")
        for path in (ROOT / folder).rglob("*.*")
    ]
    text = CONTRIBUTING.read_text() + page("architecture").read_text()
    for name in re.findall(r"`([\w/]+\.(?:py|cl))`", text):
        assert any(file.endswith(f"/{name}") for file in files), name


def published(name):
    return json.loads((ROOT / "docs" / "schemas" / f"{name}.json").read_text())


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_published_schemas_are_the_codes(name):
    assert published(name) == json_schema(name), "run `make schemas`"


def test_real_messages_and_configurations_fit_the_schemas(offline):
    run = offline("[recipes.finish.adaptive]\noverload_above = 1")
    answers = [run.answer(), run.step(CUTTING), run.step(CUTTING | {"power_kw": 2})]
    for name, messages in (("recommendation", answers), ("alarm", run.alarms)):
        for message in messages:
            jsonschema.validate(message, published(name))
            assert message.keys() == published(name)["properties"].keys()
    examples = re.findall(r"^\| `(\w+)` \| `(\{.*?\})`", page("mqtt").read_text(), re.M)
    assert len(examples) == 7 and run.alarms
    for name, text in examples:
        jsonschema.validate(json.loads(text), published(name))
    base = tomllib.loads(REFERENCE.read_text())
    for path in (ROOT / "examples" / "sources").glob("*.toml"):
        jsonschema.validate(merged(base, tomllib.loads(path.read_text())), published("config"))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(merged(base, {"mqtt": {"prot": 1}}), published("config"))
