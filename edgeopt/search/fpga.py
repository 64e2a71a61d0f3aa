"""Builds the pipeline layout of a net ahead of time, as an FPGA needs it."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from edgeopt.compute.child import Child
from edgeopt.compute.layouts import PIPELINE
from edgeopt.compute.process import DeviceProcess, find_devices
from edgeopt.errors import DeviceError, InputError
from edgeopt.files import write_whole
from edgeopt.models.lowering import NotLowerable, lower
from edgeopt.models.runtime import Model
from edgeopt.search.options import GaOptions
from edgeopt.search.source import fused_source
from edgeopt.search.tasks import Worker


def build_aocx(
    model: Model, options: GaOptions, target: Path, *, emulate: bool, aoc_flags: Sequence[str] = ()
) -> None:
    """Writes the kernel's text beside `target`, then compiles it."""
    try:
        text = fused_source(lower(model).shape, PIPELINE, options.population).text
    except NotLowerable as cause:
        raise InputError(f"An FPGA cannot run this model: {cause}.") from cause
    source = target.with_suffix(".cl")
    write_whole(source, text)
    if emulate:
        write_whole(target, _emulated_binary(text, options))
        return
    command = ["aoc", str(source), "-o", str(target), *aoc_flags]
    if not shutil.which("aoc"):
        raise DeviceError(
            f"Wrote {source}. Where Intel's aoc is installed, run: {' '.join(command)}"
        )
    with Child(command, with_its_children=True) as compiler:
        if compiler.wait():
            raise DeviceError(f"aoc could not compile {source}.")


def _emulated_binary(text: str, options: GaOptions) -> bytes:
    emulators = [d for d in find_devices() if d.kind == "fpga" and d.matches("emulation")]
    if not emulators:
        raise DeviceError('There is no FPGA emulator. Install edgeopt\'s "fpga-emulator" extra.')
    with DeviceProcess(Worker, emulators[0].library) as process:
        process.call(Worker.open, emulators[0], options)
        return process.call(Worker.binary, text)
