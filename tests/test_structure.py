"""Imports run one way, and the example configuration stays whole."""

import ast
import re
import subprocess
import sys
from pathlib import Path

from edgeopt.connect.mqtt.section import MqttSection, SparkplugSection
from edgeopt.cutting.section import AdaptiveSection, MaterialSection, RecipeSection
from edgeopt.cutting.tool_section import ToolSection
from edgeopt.history.store.section import StoreSection
from edgeopt.search.section import OptimizerSection
from edgeopt.service.config.reading import read_config_file
from edgeopt.service.config.schema import MachineSection

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "edgeopt"
PACKAGES = [
    *("cutting", "importers", "models", "compute", "search", "gcode", "stock", "plan", "control"),
    *("history", "connect", "service", "sim", "web", "cli"),
]
ORDER = [
    "__init__",
    "__version__",
    "errors",
    "files",
    "units",
    "inches",
    "refusals",
    "resources",
    "settings",
    *PACKAGES,
    "bridge",
    "__main__",
]


def imported_by(text):
    """Every part of edgeopt that is named, in whichever way."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import hides its package"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name.split(".")[1:] for name in names if name.startswith("edgeopt."))


def imports():
    for path in SOURCE.rglob("*.py"):
        place = path.relative_to(SOURCE).with_suffix("").parts
        yield from ((place, name) for name in imported_by(path.read_text()))


def test_imports_run_one_way():
    assert [(a, b) for a, b in imports() if ORDER.index(b[0]) > ORDER.index(a[0])] == []
    folders = {path.parent.name for path in SOURCE.glob("*/__init__.py")}
    assert folders == set(PACKAGES)


def modules_imported_by(path):
    """The files that it names, wherever in it. A name from a package is that package's own file."""
    for parts in imported_by(path.read_text()):
        places = (SOURCE.joinpath(*parts[:length]) for length in range(len(parts), -1, -1))
        files = (file for at in places for file in (at.with_suffix(".py"), at / "__init__.py"))
        yield next(file for file in files if file.is_file())


def circles(graph):
    """Each largest group whose members all reach each other."""
    reach = {}
    for start in graph:
        reach[start], waiting = set(), [start]
        while waiting:
            waiting += (new := graph[waiting.pop()] - reach[start])
            reach[start] |= new
    groups = {frozenset(b for b in reach[a] if a in reach[b]) for a in graph}
    return sorted(sorted(group) for group in groups if len(group) > 1)


def test_no_files_import_each_other_in_a_circle():
    def name(path):
        return path.relative_to(SOURCE).as_posix()

    graph = {name(path): set(map(name, modules_imported_by(path))) for path in SOURCE.rglob("*.py")}
    assert circles(graph) == []
    assert circles({1: {2}, 2: {3}, 3: {1, 4}, 4: set()}) == [[1, 2, 3]]


def test_the_check_sees_each_way_to_import():
    text = "import edgeopt.web as w\nfrom edgeopt import service\nfrom edgeopt.search import plan"
    assert [name[0] for name in imported_by(text)] == ["web", "service", "search"]


def test_the_simulator_shares_nothing_with_the_optimiser():
    used = [b for a, b in imports() if a[0] == "sim"]
    assert used and all(b[0] in ("errors", "sim") for b in used)


def test_the_engine_needs_none_of_the_services_libraries():
    code = "import sys, edgeopt.search.planner; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "paho", "sqlalchemy", "scipy"} & set(loaded)


def test_the_example_configuration_loads_and_names_every_key():
    path = ROOT / "deploy" / "edgeopt.toml"
    assert read_config_file(path).optimizer == OptimizerSection()
    sections = (
        MqttSection,
        SparkplugSection,
        StoreSection,
        AdaptiveSection,
        OptimizerSection,
        RecipeSection,
        MachineSection,
        MaterialSection,
        ToolSection,
    )
    words = set(re.findall(r"\w+", path.read_text()))
    assert {key for section in sections for key in section.model_fields} <= words
