"""Launches the fused kernel for all jobs whose nets have one shape."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from edgeopt.compute.device import Device, busy_s
from edgeopt.compute.layouts import Layout
from edgeopt.models.net import NetShape
from edgeopt.models.runtime import Floats
from edgeopt.search.job import row_width
from edgeopt.search.options import GaOptions
from edgeopt.search.source import fused_source


class Part(NamedTuple):
    """Jobs that use the weights starting at `weights_at`."""

    weights_at: int
    rows: Floats


def local_bytes(shape: NetShape, layout: Layout, population: int) -> int:
    slots = -(-population // layout.lanes) * layout.lanes
    return 4 * (shape.weights + row_width(shape.inputs, shape.outputs)) + 2 * 16 * slots + 512


class _Stage:
    """One batch's buffers and queue. Two stages take turns: one fills while the other runs."""

    def __init__(self, device: Device, queue: cl.CommandQueue, capacity: int, width: int) -> None:
        self.queue, self.shared = queue, device.shares_memory
        self.arguments: list[Any]
        self.rows: Floats
        self.answers: Floats
        if self.shared:
            self.rows = cl.fsvm_empty(device.context, (capacity, width), np.dtype("f4"))
            self.answers = cl.fsvm_empty(device.context, (capacity, 4), np.dtype("f4"))
            self.arguments = [cl.SVM(self.rows), cl.SVM(self.answers)]
        else:
            self.rows = self._pinned((capacity, width))
            self.answers = self._pinned((capacity, 4))
            self.arguments = [
                cl.Buffer(device.context, cl.mem_flags.READ_ONLY, self.rows.nbytes),
                cl.Buffer(device.context, cl.mem_flags.WRITE_ONLY, self.answers.nbytes),
            ]

    def _pinned(self, shape: tuple[int, int]) -> Floats:
        """Host memory that the device copies from directly, with no stop in the driver."""
        buffer = cl.Buffer(self.queue.context, cl.mem_flags.ALLOC_HOST_PTR, 4 * shape[0] * shape[1])
        both_ways: Any = cl.map_flags.READ | cl.map_flags.WRITE
        return np.asarray(
            cl.enqueue_map_buffer(self.queue, buffer, both_ways, 0, shape, np.dtype("f4"))[0]
        )


class _Launch(NamedTuple):
    answers: Floats
    kernel: cl.Event
    events: list[cl.Event]


class FusedRunner:
    def __init__(self, device: Device, layout: Layout, shape: NetShape, population: int) -> None:
        self._device, self._layout, self._shape = device, layout, shape
        self._for_many = self._for_few = self._build(layout, population)
        if layout.scalar_up_to_jobs:
            self._for_few = self._build(replace(layout, lanes=1), population)
        self._width = row_width(shape.inputs, shape.outputs)
        self.batch_jobs = device.jobs_that_fit(4 * self._width)
        self._stages = [_Stage(device, q, self.batch_jobs, self._width) for q in device.queues]
        self._for_few_stage: _Stage | None = None
        if few := layout.scalar_up_to_jobs:
            # A queue that times its commands would make so short a search a tenth longer.
            self._for_few_stage = _Stage(device, cl.CommandQueue(device.context), few, self._width)
        self._weights = np.empty(0, np.float32)
        self._no_trace = cl.Buffer(device.context, cl.mem_flags.WRITE_ONLY, 4)
        self._last_launch: tuple[object, ...] = ()

    def add_weights(self, weights: Floats) -> int:
        """Appends one model's weights, and returns where they start."""
        at = len(self._weights)
        self._weights = np.concatenate([self._weights, weights], dtype=np.float32)
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        self._weight_buffer = cl.Buffer(self._device.context, flags, hostbuf=self._weights)
        return at

    def solve(self, parts: Sequence[Part], options: GaOptions) -> tuple[Floats, float]:
        """The answers of all parts, in order, and the seconds that the kernel ran.

        For a few jobs on a GPU, those include the launch and the copies.
        """
        count = sum(len(part.rows) for part in parts)
        if self._for_few_stage and 0 < count <= self._layout.scalar_up_to_jobs:
            began_s = time.perf_counter()
            only = self._launch(self._for_few_stage, parts, options, None)
            only.events[-1].wait()
            return only.answers.astype(float), time.perf_counter() - began_s
        answers = np.empty((count, 4))
        running: deque[_Launch] = deque()
        done, kernels = 0, []

        def collect() -> None:
            nonlocal done
            launch = running.popleft()
            launch.events[-1].wait()
            answers[done : done + len(launch.answers)] = launch.answers
            done += len(launch.answers)
            kernels.append(launch.kernel)

        for turn, batch in enumerate(_batches(parts, self.batch_jobs)):
            if len(running) == len(self._stages):
                collect()
            running.append(self._launch(self._stages[turn % 2], batch, options, None))
        while running:
            collect()
        return answers, busy_s(kernels)

    def trace(self, part: Part, options: GaOptions) -> Floats:
        """The first generation as [job, individual, (speed ticks, feed ticks, outputs...)]."""
        trace = np.empty((len(part.rows), options.population, 2 + self._shape.outputs), np.float32)
        buffer = cl.Buffer(self._device.context, cl.mem_flags.WRITE_ONLY, trace.nbytes)
        self._launch(self._stages[0], [part], options, buffer).events[-1].wait()
        cl.enqueue_copy(self._stages[0].queue, trace, buffer)
        return trace

    def _build(self, layout: Layout, population: int) -> tuple[cl.Kernel, int]:
        kernel = self._device.kernel(fused_source(self._shape, layout, population))
        kernel.set_scalar_arg_dtypes([None] * 5 + [np.int32] * 2)
        return kernel, layout.workers_for(population)

    def _launch(
        self, stage: _Stage, batch: Sequence[Part], options: GaOptions, trace: cl.Buffer | None
    ) -> _Launch:
        count = 0
        for weights_at, rows in batch:
            stage.rows[count : count + len(rows)] = rows
            stage.rows[count : count + len(rows), 0] = weights_at
            count += len(rows)
        queue, (jobs, answers) = stage.queue, stage.arguments
        is_few = count <= self._layout.scalar_up_to_jobs
        evolve, workers = self._for_few if is_few else self._for_many
        events = []
        if not stage.shared:
            events.append(cl.enqueue_copy(queue, jobs, stage.rows[:count], is_blocking=False))
        # A kernel keeps its arguments, and setting them is a large part of one job's overhead.
        traced, packed = trace or self._no_trace, options.packed()
        arguments = jobs, self._weight_buffer, answers, traced, packed, count, trace is not None
        key = stage, self._weight_buffer, traced, packed, count
        if key != self._last_launch:
            evolve.set_args(*arguments)
            self._last_launch = key
        items = 1 if self._layout.name == "pipeline" else count * workers
        kernel = cl.enqueue_nd_range_kernel(queue, evolve, (items,), (workers,))
        events.append(kernel)
        if not stage.shared:
            events.append(cl.enqueue_copy(queue, stage.answers[:count], answers, is_blocking=False))
        queue.flush()
        return _Launch(stage.answers[:count], kernel, events)


def _batches(parts: Sequence[Part], capacity: int) -> Iterator[list[Part]]:
    batch: list[Part] = []
    room = capacity
    for weights_at, rows in parts:
        while len(rows):
            taken, rows = rows[:room], rows[room:]
            batch.append(Part(weights_at, taken))
            room -= len(taken)
            if not room:
                yield batch
                batch, room = [], capacity
    if batch:
        yield batch
