"""What a trained model says about itself, as JSON in the ONNX metadata."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from edgeopt.cutting.quantities import Range
from edgeopt.errors import InputError

if TYPE_CHECKING:
    from onnx import ModelProto

FORMAT = 1
KEY = "edgeopt"
# Above 1 where no experiment was made. An inner tensor, so that the file keeps three outputs.
EXTRAPOLATION_TENSOR = "extrapolation"


class Metadata(NamedTuple):
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    ranges: Mapping[str, Range]
    scores: Mapping[str, Any]
    categories: Mapping[str, Sequence[str]]


def write_metadata(proto: "ModelProto", metadata: Metadata) -> None:
    from onnx.helper import set_model_props

    set_model_props(proto, {KEY: json.dumps({"format": FORMAT, **metadata._asdict()})})


def parse_metadata(text: str) -> Metadata:
    try:
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise InputError(f"it has format {stored['format']}, from a newer edgeopt")
        ranges = {name: (float(low), float(high)) for name, (low, high) in stored["ranges"].items()}
        names = tuple(stored["inputs"]), tuple(stored["outputs"])
        return Metadata(*names, ranges, stored["scores"], stored["categories"])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f'its "{KEY}" metadata is damaged ({error!r})') from error
