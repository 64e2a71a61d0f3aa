"""Examines this box: what it is, which devices work, and the fix for what does not."""

import ctypes.util
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy
import pyopencl

from edgeopt import __version__
from edgeopt.compute.catalog import NVIDIA_LIBRARY, DeviceInfo, pips_pocl
from edgeopt.compute.process import find_devices
from edgeopt.errors import DeviceError
from edgeopt.models.cache import cache_home, forget
from edgeopt.models.runtime import onnxruntime_version
from edgeopt.search import sampler
from edgeopt.search.member import Member
from edgeopt.search.options import GaOptions
from edgeopt.search.pool import TIMINGS
from edgeopt.search.tasks import Worker, yardstick_to_load

SYSTEM_VENDORS = Path("/etc/OpenCL/vendors")


def examine() -> dict[str, Any]:
    forget(TIMINGS)  # so that the next start times the devices again
    problems = []
    try:
        devices = find_devices()
    except DeviceError as error:
        devices = []
        problems.append(f"A driver failed while listing devices: {error} Remove its ICD file.")
    reports = [asdict(device) | {"label": device.label} | _test(device) for device in devices]
    timed = [
        r for r, d in zip(reports, devices, strict=True) if "job_ms" in r and d.matches("auto")
    ]
    best = min(timed, key=lambda report: (not report["ok"], report["job_ms"]), default=None)
    problems += [*_icd_problems(devices), *_setup_problems(devices), *_permission_problems()]
    return {
        "system": describe_system(),
        "devices": reports,
        "auto": best["label"] if best else None,
        "fixes": problems,
    }


def describe_system() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "cpu": models[0] if models else platform.machine(),
        "cores": os.cpu_count(),
        "memory_gib": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30, 1),
        "os": platform.platform(),
        "versions": {
            "edgeopt": __version__,
            "python": platform.python_version(),
            "pyopencl": pyopencl.VERSION_TEXT,
            "onnxruntime": onnxruntime_version(),
            "numpy": numpy.__version__,
        },
    }


def _test(device: DeviceInfo) -> dict[str, Any]:
    if device.kind == "simulator":
        return {"ok": False, "error": "not tested: it simulates a device, for debugging"}
    with closing(Member(device, GaOptions())) as member:
        try:
            fault = _build_every_kernel(member)
            timing = member.process.call(Worker.self_test, 1)
        except DeviceError as error:
            return {"ok": False, "error": str(error)}
    return {"ok": fault is None, "error": fault, **timing._asdict()}


def _build_every_kernel(member: Member) -> str | None:
    """Both engines, and each function that a net may call. Says why if only one engine works."""
    every_function = {sampler.KEY: (sampler.model(), list(sampler.RANGES.values()))}
    member.load(every_function, fuses=False)
    for key, loaded in member.load({**every_function, **yardstick_to_load()}).items():
        if loaded.engine != "fused":
            said = member.unbuilt.get(key, "")
            return f"a test net gets only the slower engine, because {loaded.why}. {said}".strip()
    return None


def _icd_problems(devices: list[DeviceInfo]) -> Iterator[str]:
    for library in {device.library for device in devices if device.library} - {pips_pocl()}:
        name = "nvidia" if library == NVIDIA_LIBRARY else "intel-fpga-emulator"
        yield (
            f"{library} is installed but has no ICD file, so edgeopt loads it by name. To register "
            f"it: sudo mkdir -p {SYSTEM_VENDORS} && "
            f"echo {library} | sudo tee {SYSTEM_VENDORS}/{name}.icd"
        )
    vendors = Path(os.environ.get("OCL_ICD_VENDORS", SYSTEM_VENDORS))
    for icd in sorted(vendors.glob("*.icd")):
        if not os.access(icd, os.R_OK):
            yield f"{icd} cannot be read. Run: sudo chmod a+r {icd}"
        elif not _is_installed(library := icd.read_text(errors="replace").strip()):
            yield f"{icd} names {library}, which is not installed. Install it, or: sudo rm {icd}"


def _is_installed(library: str) -> bool:
    if os.sep in library:
        return Path(library).exists()
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    stem = library.removeprefix("lib").partition(".so")[0]
    return any(Path(f, library).exists() for f in folders) or bool(ctypes.util.find_library(stem))


def _setup_problems(devices: list[DeviceInfo]) -> Iterator[str]:
    if not any(device.matches("auto") for device in devices):
        from_pip = f', or: {sys.executable} -m pip install "pyopencl[pocl]"'
        yield (
            "There is no OpenCL runtime for a CPU or GPU. Run: sudo apt install pocl-opencl-icd"
            + (from_pip if platform.machine() == "x86_64" else "")
        )
    if any(device.is_pocl for device in devices) and not shutil.which("ld"):
        yield "PoCL needs a linker, and there is no ld on PATH. Run: sudo apt install binutils"


def _permission_problems() -> Iterator[str]:
    for node in (*Path("/dev/dri").glob("renderD*"), *Path("/dev").glob("nvidia[0-9]*")):
        if not os.access(node, os.R_OK | os.W_OK):
            yield f"{node} is closed to this user. Run: sudo usermod -aG {node.group()} $USER"
    cache = cache_home()
    existing = next(folder for folder in (cache, *cache.parents) if os.path.exists(folder))
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        yield f"The kernel cache, {cache}, cannot be written. Point XDG_CACHE_HOME elsewhere."
