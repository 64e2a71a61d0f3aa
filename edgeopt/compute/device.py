"""An open OpenCL device: its context, its queues, and the kernels built for it."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import pyopencl as cl

from edgeopt.compute.catalog import DeviceInfo, pips_pocl
from edgeopt.compute.layouts import device_kind
from edgeopt.compute.new_processors import name_processor
from edgeopt.errors import DeviceError

MAX_BATCH_JOBS = 4096


class Source(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def kernel_name(self) -> str: ...


class NoBinary(DeviceError):
    """A board runs only kernels that were built ahead of time, and this one was not."""


class Device:
    def __init__(self, device: cl.Device, binaries: Sequence[Path] = ()) -> None:
        name_processor(device)
        self.cl = device
        self.binaries = binaries
        self.context = cl.Context([device])
        profiled = cl.command_queue_properties.PROFILING_ENABLE
        self.queues = [cl.CommandQueue(self.context, properties=profiled) for _ in range(2)]

    @property
    def shares_memory(self) -> bool:
        """Shared virtual memory pays on a CPU, where it saves two commands a launch."""
        if device_kind(self.cl) != "cpu" or self.cl.version.startswith("OpenCL 1."):
            return False
        return bool(self.cl.svm_capabilities & cl.device_svm_capabilities.FINE_GRAIN_BUFFER)

    def jobs_that_fit(self, bytes_per_job: int) -> int:
        budget = min(self.cl.max_mem_alloc_size, self.cl.global_mem_size // 8, 64 * 2**20)
        return int(max(1, min(MAX_BATCH_JOBS, budget // bytes_per_job)))

    def build(self, text: str) -> cl.Program:
        """pyopencl or the driver keeps the result on disk, keyed on text, device and driver."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", cl.CompilerWarning)
            program: cl.Program = cl.Program(self.context, text).build(["-w"])
        return program

    def kernel(self, source: Source) -> cl.Kernel:
        if not self.binaries or device_kind(self.cl) != "fpga":
            return cl.Kernel(self.build(source.text), source.kernel_name)
        for path in self.binaries:
            program = cl.Program(self.context, [self.cl], [path.read_bytes()]).build()
            if source.kernel_name in program.kernel_names.split(";"):
                return cl.Kernel(program, source.kernel_name)
        raise NoBinary(f"No binary holds the kernel {source.kernel_name}.")


def visible_devices(library: str | None) -> list[DeviceInfo]:
    """Loads the drivers, so call it only in a child process."""
    try:
        platforms = _platforms()
    except cl.Error:
        return []
    return [
        DeviceInfo(
            library,
            (platform_index, device_index),
            device.name.strip(),
            device_kind(device),
            platform.name,
            platform.version,
            device.driver_version,
            device.max_compute_units,
            device.global_mem_size >> 20,
            device.local_mem_size >> 10,
            device.max_work_group_size,
        )
        for platform_index, platform in enumerate(platforms)
        if platform not in platforms[:platform_index]  # two ICD files may name one driver
        for device_index, device in enumerate(platform.get_devices())
    ]


def open_device(info: DeviceInfo, binaries: Sequence[Path] = ()) -> Device:
    platform, device = info.index
    return Device(_platforms()[platform].get_devices()[device], binaries)


def _platforms() -> list[cl.Platform]:
    if pips_pocl():
        os.environ["PYOPENCL_HOME"] = os.devnull  # where pyopencl's loader would find it
    return list(cl.get_platforms())


def busy_s(events: Sequence[cl.Event]) -> float:
    """How long any of these commands ran, by the device's own clock. They may overlap."""
    total_ns = busy_until = 0
    for start, end in sorted((event.profile.start, event.profile.end) for event in events):
        total_ns += max(0, end - max(start, busy_until))
        busy_until = max(busy_until, end)
    return total_ns * 1e-9
