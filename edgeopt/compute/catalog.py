"""What is known of an OpenCL device, and the runtimes that are installed but not registered."""

import ctypes.util
import importlib.util
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

NVIDIA_LIBRARY = "libnvidia-opencl.so.1"


@dataclass(frozen=True)
class DeviceInfo:
    """`library` is set for a runtime that has no ICD file and must be loaded by name."""

    library: str | None
    index: tuple[int, int]
    name: str
    kind: str
    platform: str
    platform_version: str
    driver_version: str
    compute_units: int
    global_memory_mib: int
    local_memory_kib: int
    max_work_group_size: int

    @property
    def label(self) -> str:
        return f"{self.name} ({self.platform} {self.driver_version})"

    @property
    def is_pocl(self) -> bool:
        return "Portable Computing" in self.platform

    def matches(self, selector: str) -> bool:
        """`auto` leaves out FPGAs and simulators, which are slow to build for."""
        selector = selector.casefold()
        if selector == "auto":
            return self.kind in ("cpu", "gpu")
        if selector in ("cpu", "gpu", "fpga"):
            return self.kind == selector
        return selector in f"{self.label} {self.platform_version}".casefold()


def pips_pocl() -> str | None:
    """The PoCL that pip puts inside pyopencl.

    It gets a child of its own, as a driver takes 20 to 70 MB even if its device is not used.
    """
    spec = importlib.util.find_spec("pyopencl")
    if "OCL_ICD_VENDORS" in os.environ or not (spec and spec.origin):
        return None
    return next(map(str, Path(spec.origin).parent.glob(".libs/libpocl*.so")), None)


def has_icd_files() -> bool:
    return any(Path("/etc/OpenCL/vendors").glob("*.icd"))


def unregistered_libraries(selectors: Sequence[str] | None = None) -> list[str]:
    """NVIDIA's driver in a container, and Intel's FPGA emulator from pip, come with no ICD file.

    With `selectors`, only those whose devices may match one.
    """
    if "OCL_ICD_VENDORS" in os.environ:
        return []  # the user has chosen

    def is_wanted(*not_by: str) -> bool:
        return selectors is None or any(each.casefold() not in not_by for each in selectors)

    found = [NVIDIA_LIBRARY] if is_wanted("cpu", "fpga") and _has_nvidia_library() else []
    emulator = Path(sys.prefix, "lib", "libintelocl_emu.so")
    if is_wanted("auto", "cpu", "gpu") and emulator.exists():
        found.append(str(emulator))
    return found


def _has_nvidia_library() -> bool:
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    on_path = any(Path(folder, NVIDIA_LIBRARY).exists() for folder in folders if folder)
    return on_path or ctypes.util.find_library("nvidia-opencl") is not None
