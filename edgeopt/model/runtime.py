"""Runs a model with onnxruntime, in physical units."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edgeopt.domain.shop import ModelFacts
from edgeopt.errors import ModelError
from edgeopt.model.metadata import EXTRAPOLATION_TENSOR

Floats = NDArray[np.floating[Any]]

BOUNDED_OUTPUTS = ("mean", "lower", "upper", EXTRAPOLATION_TENSOR)
INPUT_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}
_BATCH_ROWS = 2048  # onnxruntime keeps the memory of its largest batch


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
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
    def session(self) -> onnxruntime.InferenceSession:
        return open_session(self.graph)

    @cached_property
    def output_names(self) -> list[str]:
        if self.facts.has_bounds:
            return list(BOUNDED_OUTPUTS)
        return [self.session.get_outputs()[0].name]

    def predict(self, rows: Floats) -> Floats:
        """One result row, laid out as `ModelFacts.columns` says, for each row of inputs."""
        declared = self.session.get_inputs()[0]
        fed = ((rows - self.input_offset) * self.input_scale).astype(INPUT_TYPES[declared.type])
        size = 1 if declared.shape[:1] == [1] else _BATCH_ROWS
        batches = [fed[first : first + size] for first in range(0, len(fed), size)]
        try:
            results = [self.session.run(self.output_names, {declared.name: b}) for b in batches]
            outputs = [
                np.concatenate(parts, axis=None, dtype=np.float64).reshape(len(rows), -1)
                for parts in zip(*(map(np.asarray, result) for result in results), strict=True)
            ]
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ModelError(f"onnxruntime could not run the model: {error}") from error
        return np.hstack(outputs)
