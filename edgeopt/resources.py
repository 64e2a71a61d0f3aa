"""Where things are: the configuration, and the folders that the wheel ships inside the package."""

from pathlib import Path

DEFAULT_CONFIG = Path("edgeopt.toml")


def resource_folder(name: str) -> Path:
    """A checkout keeps them beside the package."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
