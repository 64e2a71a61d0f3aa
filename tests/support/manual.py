"""The manual's pages, and the examples that stand in them."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
README, CONTRIBUTING = ROOT / "README.md", ROOT / "CONTRIBUTING.md"
PAGES = [README, CONTRIBUTING, *sorted((ROOT / "docs").glob("*.md"))]
# The commands of the measurements are benchmarks, which have a test of their own.
GUIDES = [page for page in PAGES if page.name != "measurements.md"]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def page(name):
    return ROOT / "docs" / f"{name}.md"


def blocks(path, language):
    found = FENCE.findall(path.read_text())
    return [textwrap.dedent(text) for named, text in found if named == language]


def commands(path):
    """Each command line of the page, without its comment."""
    lines = re.sub(r" *\\\n *", " ", "".join(blocks(path, "sh"))).splitlines()
    return [re.sub(r" +# .*", "", line) for line in lines if line]


def commands_for_root():
    return [line for path in GUIDES for line in commands(path) if line.startswith("sudo ")]
