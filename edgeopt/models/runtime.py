"""Runs a model with onnxruntime, in physical units."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgeopt.cutting.shop import ModelFacts
from edgeopt.errors import ModelError
from edgeopt.models.metadata import EXTRAPOLATION_TENSOR
from edgeopt.models.signature import Feed, feeds_of, heads_named

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

Floats = NDArray[np.floating[Any]]

BOUNDED_OUTPUTS = ("mean", "lower", "upper", EXTRAPOLATION_TENSOR)
_BATCH_ROWS = 2048  # onnxruntime keeps the memory of its largest batch

# Else onnxruntime reports its use to Microsoft. It must be set before the import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def onnxruntime_version() -> str:
    import onnxruntime

    return str(onnxruntime.__version__)


def open_session(graph: bytes) -> "InferenceSession":
    import onnxruntime  # 20 MB, which a child that runs only fused nets does without

    options = onnxruntime.SessionOptions()
    # Spinning worker threads would take the cores that the kernel needs.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@dataclass(eq=False)
class Model:
    """A self-contained ONNX graph, which is fed `(x - input_offset) * input_scale`."""

    facts: ModelFacts
    graph: bytes = field(repr=False)
    input_offset: Floats
    input_scale: Floats

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.facts, self.graph, self.input_offset, self.input_scale)

    @cached_property
    def session(self) -> "InferenceSession":
        return open_session(self.graph)

    @cached_property
    def feeds(self) -> list[Feed]:
        return feeds_of(self.session.get_inputs(), self.facts.inputs)

    @cached_property
    def heads(self) -> dict[str, int]:
        """The graph's outputs that make up a result row, in its order, and the width of each."""
        declared = [entry.name for entry in self.session.get_outputs()]
        if self.facts.has_bounds:
            declared = list(BOUNDED_OUTPUTS)
        else:
            declared = heads_named(declared, self.facts.outputs) or declared
        middle = [sum(self.facts.ranges.get(name, (1, 1))) / 2 for name in self.facts.inputs]
        widths: dict[str, int] = {}
        for name in declared:  # those left over, such as a standard deviation, are never run
            if sum(widths.values()) < self.facts.width:
                widths[name] = self._run([name], np.array([middle] * 3)).shape[1]
        return widths

    @cached_property
    def _fixed_rows(self) -> int:
        return max(feed.batch_rows or 0 for feed in self.feeds)

    def predict(self, rows: Floats) -> Floats:
        """One result row, laid out as `ModelFacts.columns` says, for each row of inputs."""
        return self._run(list(self.heads), rows)

    def _run(self, heads: Sequence[str], rows: Floats) -> Floats:
        fed = (rows - self.input_offset) * self.input_scale
        fixed_rows = self._fixed_rows
        if fixed_rows and (missing := -len(fed) % fixed_rows):
            fed = np.vstack([fed, fed[-1:].repeat(missing, axis=0)])
        size = fixed_rows or _BATCH_ROWS
        try:
            parts = [self._run_batch(heads, fed[at : at + size]) for at in range(0, len(fed), size)]
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ModelError(f"onnxruntime could not run the model: {error}") from error
        return (parts[0] if len(parts) == 1 else np.concatenate(parts))[: len(rows)]

    def _run_batch(self, heads: Sequence[str], fed: Floats) -> Floats:
        results = self.session.run(heads, {feed.name: feed.tensor(fed) for feed in self.feeds})
        columns = [np.asarray(result).reshape(len(fed), -1) for result in results]
        return np.concatenate(columns, axis=1, dtype=np.float64)
