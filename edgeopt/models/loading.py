"""Reads a model file, and checks it against what its recipe says."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from edgeopt.cutting.quantities import Range
from edgeopt.cutting.shop import ModelFacts
from edgeopt.errors import InputError, ModelError, suggest
from edgeopt.models.cache import Entry
from edgeopt.models.metadata import EXTRAPOLATION_TENSOR, KEY, Metadata, parse_metadata
from edgeopt.models.runtime import Model, onnxruntime_version, open_session
from edgeopt.models.signature import require_order

if TYPE_CHECKING:
    from onnx import ModelProto

MAX_MODEL_BYTES = 256 * 2**20
# The message `graph { output { name: "extrapolation" } }`. Protobuf merges what is appended.
_EXTRAPOLATION_OUTPUT = b"\x3a\x11\x62\x0f\x0a\x0d" + EXTRAPOLATION_TENSOR.encode()


@dataclass(frozen=True)
class Description:
    """A recipe's account of its model. A model from `train` needs none."""

    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    ranges: Mapping[str, Range] = field(default_factory=dict)
    normalize: bool = False


class _Contents(NamedTuple):
    """All that loading needs from onnx's parser."""

    metadata: str | None  # None for a model that `train` did not write
    has_coverage: bool


def load_model(path: Path, description: Description | None = None) -> Model:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"it is larger than {MAX_MODEL_BYTES >> 20} MiB")
        graph, contents = _read(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from error
    except Exception as error:  # protobuf, onnx and onnxruntime each raise their own
        raise InputError(f"{path} is not a usable ONNX model: {error}") from error
    try:
        return _describe(graph, contents, description or Description())
    except (InputError, ModelError) as error:
        raise InputError(f"{path}: {error}.") from error


def with_extrapolation(graph: bytes) -> bytes:
    return graph + _EXTRAPOLATION_OUTPUT


def model_to_bytes(model: Model) -> bytes:
    """The ONNX file that it came from, with any external weights inside."""
    return model.graph[: -len(_EXTRAPOLATION_OUTPUT)] if model.facts.has_bounds else model.graph


def model_from_bytes(graph: bytes, description: Description) -> Model:
    """The page calls it inside the service, which an import of onnx would stall."""
    if contents := _entry_of(graph).read():
        return _describe(graph, contents, description)
    import onnx

    return describe_model(onnx.load_model_from_string(graph), description)


def describe_model(proto: "ModelProto", description: Description) -> Model:
    return _describe(proto.SerializeToString(), _contents_of(proto), description)


def _read(path: Path) -> tuple[bytes, _Contents]:
    """The graph always comes from the file. Only a file that is new to us needs onnx imported."""
    stored = path.read_bytes()
    if contents := (entry := _entry_of(stored)).read():
        return stored, contents
    import onnx

    proto = onnx.load(path, format="protobuf")
    graph, contents = proto.SerializeToString(), _contents_of(proto)
    open_session(graph)
    if graph == stored:  # else it has weights in other files, which may change
        entry.write(contents)
    return graph, contents


def _entry_of(graph: bytes) -> Entry:
    return Entry("models", hashlib.sha256(graph).hexdigest(), onnxruntime_version())


def _contents_of(proto: "ModelProto") -> _Contents:
    return _Contents(
        next((entry.value for entry in proto.metadata_props if entry.key == KEY), None),
        any(EXTRAPOLATION_TENSOR in node.output for node in proto.graph.node),
    )


def _describe(graph: bytes, contents: _Contents, description: Description) -> Model:
    digest = "sha256:" + hashlib.sha256(graph).hexdigest()
    metadata = None if contents.metadata is None else parse_metadata(contents.metadata)
    if metadata:
        if not contents.has_coverage:
            raise InputError("it was changed after training, and has lost its coverage")
        graph = with_extrapolation(graph)
        inputs, outputs, ranges = _agree(metadata, description)
    elif description.inputs and description.outputs:
        inputs, outputs, ranges = description.inputs, description.outputs, description.ranges
    else:
        raise InputError("edgeopt did not train it, so a recipe must list its inputs and outputs")
    for name in description.ranges:
        if name not in inputs:
            raise InputError(
                f'ranges has "{name}", which is no input. {suggest(name, inputs)[:-1]}'
            )

    offset, scale = np.zeros(len(inputs)), np.ones(len(inputs))
    if description.normalize:
        for i, name in enumerate(inputs):
            low, high = ranges.get(name, (0, 0))
            if not low < high:
                raise InputError(f"normalize needs ranges.{name}, with two different ends")
            offset[i], scale[i] = low, 1 / (high - low)
    facts = ModelFacts(digest, inputs, outputs, ranges)
    if metadata:
        weak = frozenset(name for name, score in metadata.scores.items() if score.get("weak"))
        facts = replace(facts, has_bounds=True, categories=metadata.categories, weak_outputs=weak)
    model = Model(facts, graph, offset, scale)
    _check_signature(model, description)
    return model


def _agree(
    metadata: Metadata, description: Description
) -> tuple[tuple[str, ...], tuple[str, ...], Mapping[str, Range]]:
    """A recipe may repeat a trained model's names, and narrow its ranges but not widen them."""
    if description.normalize:
        raise InputError("a model from `edgeopt train` takes physical units: remove normalize")
    for key, said, stored in (
        ("inputs", description.inputs, metadata.inputs),
        ("outputs", description.outputs, metadata.outputs),
    ):
        if said and said != stored:
            raise InputError(f"its {key} are {', '.join(stored)}, not {', '.join(said)}")
    ranges = {}
    for name, (low, high) in metadata.ranges.items():
        said_low, said_high = description.ranges.get(name, (low, high))
        ranges[name] = max(low, said_low), min(high, said_high)
        if not ranges[name][0] <= ranges[name][1]:
            raise InputError(f"it covers {name} from {low:g} to {high:g}, outside ranges.{name}")
    return metadata.inputs, metadata.outputs, ranges


def _check_signature(model: Model, description: Description) -> None:
    whole = [feed.name for feed in model.feeds if feed.is_whole]
    if whole and description.normalize:
        raise InputError(f'its input "{whole[0]}" takes whole numbers: remove normalize')
    facts, width = model.facts, sum(model.heads.values())
    if width != facts.width:
        parts = ", ".join(f'{count} in "{name}"' for name, count in model.heads.items())
        raise InputError(
            f"it gives {width} values a row, but outputs lists {len(facts.outputs)}. It has {parts}"
        )
    if not facts.has_bounds:
        require_order("output", model.heads, facts.outputs)
