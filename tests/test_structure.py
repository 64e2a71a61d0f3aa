"""Imports run one way, and the example configuration stays whole."""

import ast
import re
import subprocess
import sys
from pathlib import Path

from edgeopt.config import schema
from edgeopt.config.reading import read_config_file

ROOT = Path(__file__).parents[1]
LAYERS = "errors resources units domain model engine devices decision tables training config"
LAYERS += " mqtt sources store learning drawing history ingest service replay web"
LAYERS += " simulator bridge starter demo bench cli __main__"
ORDER = LAYERS.split()


def imports():
    for path in (ROOT / "edgeopt").rglob("*.py"):
        part = path.relative_to(ROOT / "edgeopt").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("edgeopt."):
                yield part, node.module.split(".")[1]


def test_imports_run_one_way():
    assert [(a, b) for a, b in imports() if ORDER.index(b) > ORDER.index(a)] == []


def test_the_simulator_shares_nothing_with_the_optimiser():
    assert {b for a, b in imports() if a == "simulator"} <= {"simulator", "errors"}


def test_the_engine_needs_none_of_the_services_libraries():
    code = "import sys, edgeopt.decision.planner; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "paho", "sqlalchemy", "scipy"} & set(loaded)


def test_the_example_configuration_loads_and_names_every_key():
    path = ROOT / "deploy" / "edgeopt.toml"
    assert read_config_file(path).optimizer == schema.OptimizerSection()
    sections = (
        schema.MqttSection,
        schema.SparkplugSection,
        schema.StoreSection,
        schema.AdaptiveSection,
        schema.OptimizerSection,
        schema.RecipeSection,
        schema.MachineSection,
    )
    words = set(re.findall(r"\w+", path.read_text()))
    assert {key for section in sections for key in section.model_fields} <= words
