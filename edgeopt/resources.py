"""Finds the folders that the wheel ships inside the package and a checkout keeps beside it."""

from pathlib import Path


def resource_folder(name: str) -> Path:
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
