"""The supervised child runs any kernel, and its parent outlives whatever the kernel does."""

import sys

import numpy as np
import pyopencl as cl
import pytest

from edgeopt.compute.process import DeviceProcess
from edgeopt.compute.worker import DeviceWorker
from edgeopt.errors import DeviceError

KERNELS = """
__kernel void square(__global int *x) { x[get_global_id(0)] *= x[get_global_id(0)]; }
__kernel void spin(volatile __global int *x) { while (x[0]) {} }
__kernel void stray(volatile __global int *x) { *(volatile __global int *)(size_t)x[0] = 1; }
"""


class Calculator(DeviceWorker):
    def build(self, text):
        self.program = self.device.build(text)

    def run(self, name, numbers):
        queue, flags = self.device.queues[0], cl.mem_flags.COPY_HOST_PTR
        buffer = cl.Buffer(self.device.context, flags, hostbuf=numbers)
        cl.Kernel(self.program, name)(queue, numbers.shape, (1,), buffer)
        cl.enqueue_copy(queue, numbers, buffer)
        return numbers


@pytest.fixture
def calculator(device):
    with DeviceProcess(Calculator, device.library) as process:
        process.call(Calculator.open_device, device)
        process.call(Calculator.build, KERNELS)
        yield process


@pytest.fixture
def on_cpu(device):
    if device.kind != "cpu":
        pytest.skip("a faulty kernel could upset a shared accelerator")


def test_a_kernel_runs_and_a_failed_build_leaves_the_child_at_work(calculator):
    with pytest.raises(DeviceError, match="BUILD_PROGRAM_FAILURE"):
        calculator.call(Calculator.build, "__kernel void broken() { nonsense; }")
    numbers = np.arange(-500, 500, dtype=np.int32)
    assert (calculator.call(Calculator.run, "square", numbers) == numbers**2).all()


def test_a_task_gets_its_keywords(calculator):
    assert calculator.call(Calculator.run, "square", numbers=np.int32([3])).tolist() == [9]


def test_a_kernel_that_crashes_is_an_error_that_names_the_signal(on_cpu, calculator):
    with pytest.raises(DeviceError, match="Segmentation fault"):
        calculator.call(Calculator.run, "stray", np.int32([8]))


def test_a_kernel_that_hangs_is_ended(on_cpu, calculator):
    with pytest.raises(DeviceError, match="no answer within 1 s"):
        calculator.begin(Calculator.run, "spin", np.int32([1]))(1)
    with pytest.raises(DeviceError, match="Killed"):
        calculator.call(Calculator.run, "square", np.int32([1]))


def test_listing_devices_loads_nothing_but_opencl(device):
    with DeviceProcess(DeviceWorker, device.library) as process:
        assert device in process.call(DeviceWorker.list_devices, device.library)
        loaded = process.call(modules)
    assert not {"onnx", "onnxruntime", "edgeopt.search", "edgeopt.cutting"} & loaded


def modules(_):
    return set(sys.modules)
