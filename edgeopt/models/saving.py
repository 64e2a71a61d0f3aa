"""Writes a model so that no reader ever sees half of it, and keeps the one before."""

from pathlib import Path
from typing import TYPE_CHECKING

from edgeopt.errors import InputError
from edgeopt.files import replacing, write_whole

if TYPE_CHECKING:
    from onnx import ModelProto


def previous_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.previous")


def save_model(proto: "ModelProto", path: Path) -> None:
    _supersede(path, proto.SerializeToString())


def roll_back(path: Path) -> None:
    """Swaps a model with its predecessor, so a second call undoes the first."""
    if not previous_of(path).exists():
        raise InputError(f"There is no {previous_of(path)} to go back to.")
    _supersede(path, previous_of(path).read_bytes())


def _supersede(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)  # first, so that a full disk costs neither model
        if path.is_file() and (old := path.read_bytes()) != content:
            write_whole(previous_of(path), old)
