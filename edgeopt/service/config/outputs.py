"""The one check that a command's output replaces nothing that the user needs."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from edgeopt.errors import InputError
from edgeopt.models.saving import previous_of
from edgeopt.resources import DEFAULT_CONFIG

_PLOT_ENDINGS = (".png", ".svg", ".pdf")
_SIDE_FILES = ("-wal", "-shm", "-journal", ".lock")
_DATABASE_MARKS = (b"SQLite format 3\0", b"PGDMP")
_MODEL = "a model in use"


def check_output(
    output: Path | None,
    config: Path = DEFAULT_CONFIG,
    inputs: Iterable[Path] = (),
    *,
    is_model: bool = False,
) -> None:
    """Call it before any work. Only a model may replace a model, as that keeps the old one."""
    if output is None:
        return
    needed = [(path, "an input of this command") for path in inputs]
    for each in {config, DEFAULT_CONFIG}:
        needed += _files_of(each)
    for path, what in needed:
        if is_same_file(output, path) and not (is_model and what == _MODEL):
            alias = "" if path == output else f", {path}"
            raise InputError(f"{output} would overwrite {what}{alias}. Choose another file.")
    if what_else := _kind_of(Path(os.path.realpath(output)), is_model):
        raise InputError(f"{output} would overwrite {what_else}. Choose another file.")


def is_same_file(one: Path, other: Path) -> bool:
    """Through symbolic and hard links, and before either exists."""
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _files_of(config: Path) -> Iterator[tuple[Path, str]]:
    """The keys are not validated, so a configuration with a mistake still protects its files."""
    from edgeopt.service.config.reading import read_toml

    if not os.path.isfile(config):
        return
    yield config, "the configuration"
    try:
        document = read_toml(config)
    except InputError:
        document = {}

    def named(section: Any, key: str) -> list[Path]:
        name = section.get(key) if isinstance(section, dict) else None
        return [config.parent / name] if isinstance(name, str) else []

    [history] = named(document.get("store"), "path") or [config.parent / "edgeopt.db"]
    yield history, "the history"
    for ending in _SIDE_FILES:
        yield Path(os.path.realpath(history) + ending), "a part of the history"
    [users] = named(document.get("web"), "users") or [config.parent / "users.json"]
    yield users, "the page's users"
    recipes = document.get("recipes")
    for recipe in recipes.values() if isinstance(recipes, dict) else ():
        for model in named(recipe, "model"):
            yield model, _MODEL
            yield previous_of(model), "the model that `rollback` puts back"
    tools = document.get("tools")
    for tool in tools.values() if isinstance(tools, dict) else ():
        tests = tool.get("tap_test") if isinstance(tool, dict) else None
        yield from ((path, "a tap test") for axis in "xy" for path in named(tests, axis))
    for key in ("password_file", "ca_file", "cert_file", "key_file"):
        yield from ((path, f"the {key} of [mqtt]") for path in named(document.get("mqtt"), key))


def check_plot(plot: Path | None, config: Path) -> None:
    if plot and plot.suffix.lower() not in _PLOT_ENDINGS:
        raise InputError(f"--plot {plot} should end in one of {', '.join(_PLOT_ENDINGS)}.")
    check_output(plot, config)


def check_picture_ending(plot: Path) -> None:
    """For a plot that matplotlib draws. One with no ending is a PNG."""
    from matplotlib.backend_bases import FigureCanvasBase

    if (plot.suffix.lower()[1:] or "png") not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"--plot {plot} should end as a picture does, in .png, .svg or .pdf.")


def _kind_of(path: Path, is_model: bool) -> str | None:
    """Another configuration may use it, and we are not told of that one."""
    if _is_database(path):
        return "a database"
    for ending in _SIDE_FILES:
        if path.name.endswith(ending) and _is_database(Path(str(path).removesuffix(ending))):
            return "a part of a database"
    if os.path.isfile(path) and path.suffix.lower() == ".toml":
        return "a configuration"
    if os.path.isfile(path) and re.search(r"(?i)\.onnx(\.previous)?$", path.name) and not is_model:
        return "a model"
    return None


def _is_database(path: Path) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(16).startswith(_DATABASE_MARKS)
