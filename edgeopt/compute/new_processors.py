"""Lets the PoCL from pip build for a processor that is newer than it, such as AMD's Zen 5.

Its compiler calls such a processor "generic", and then refuses that name. It has no setting for
another, so the name is changed in its own record of the device.
"""

import ctypes
from pathlib import Path

import pyopencl as cl

_PIPS_VERSION = "3.0-rc2"
_NAME_OFFSET = 640  # of `llvm_cpu` in that one build's `_cl_device_id`
_UNKNOWN = b"generic"
# As PoCL picks its library of built-in functions. No name may be longer than the one it replaces.
_NAME_BY_FLAG = {"avx512vl": b"skx", "avx2": b"haswell"}


def name_processor(device: cl.Device) -> None:
    is_pips = device.driver_version == _PIPS_VERSION and "x86_64-unknown" in device.version
    if not (is_pips and device.version.endswith(_UNKNOWN.decode())):
        return
    address = ctypes.c_void_p.from_address(device.int_ptr + _NAME_OFFSET).value
    flags = Path("/proc/cpuinfo").read_text().split()
    name = next((name for flag, name in _NAME_BY_FLAG.items() if flag in flags), None)
    if name and address and ctypes.string_at(address) == _UNKNOWN:
        ctypes.memmove(address, name + b"\0", len(name) + 1)
