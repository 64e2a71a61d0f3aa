"""Where things are: the configuration, and the folders that the wheel ships inside the package."""

from collections.abc import Mapping, Sequence
from pathlib import Path

DEFAULT_CONFIG = Path("edgeopt.toml")


def resource_folder(name: str) -> Path:
    """A checkout keeps them beside the package."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def kernel_text(definitions: Mapping[str, object], files: Sequence[str]) -> str:
    """A `#define` for each of the definitions, and then these files of kernels/."""
    folder = resource_folder("kernels")
    head = "".join(f"#define {name} {value}\n" for name, value in definitions.items())
    return head + "".join((folder / f"{name}.cl").read_text("utf-8") for name in files)
