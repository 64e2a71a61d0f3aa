"""Writes a model so that no reader ever sees half of it."""

import os
from pathlib import Path

import onnx


def save_model(proto: onnx.ModelProto, path: Path) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(proto.SerializeToString())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
