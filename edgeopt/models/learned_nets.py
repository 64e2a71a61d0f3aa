"""The file of a tool's learned net: an ONNX model, with its fits in the metadata."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from edgeopt.cutting.load_fit import LoadFit
from edgeopt.cutting.tools import ToolType
from edgeopt.errors import InputError
from edgeopt.models.runtime import Model, open_session
from edgeopt.models.saving import save_model
from edgeopt.models.tool_nets import as_model, inputs_for, tool_graph, tool_model

_KEY = "edgeopt_fits"


class LearnedNet(NamedTuple):
    model: Model
    fits: tuple[LoadFit, ...]


def net_path(config: Path, tool: str) -> Path:
    return config.parent / "learned" / f"{quote(tool, safe=' ')}.onnx"


def save_net(path: Path, kind: ToolType, fits: Sequence[LoadFit]) -> None:
    """The first net of a tool replaces one with no fits, so that `rollback` can put that back."""
    from onnx.helper import set_model_props

    path.parent.mkdir(exist_ok=True)
    outputs = tool_model(kind).facts.outputs
    for each in [fits] if path.exists() else [(), fits]:
        stored = {"inputs": inputs_for(each), "outputs": outputs}
        stored_fits = {"fits": [fit._asdict() for fit in each]}
        set_model_props(
            proto := tool_graph(outputs, each), {_KEY: json.dumps(stored | stored_fits)}
        )
        save_model(proto, path)


def read_net(path: Path) -> LearnedNet | None:
    try:
        if not path.exists():
            return None
        if net := net_in(path.read_bytes()):
            return net
        why = "`edgeopt train --from-history` did not write it"
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from error
    except Exception as error:  # onnxruntime's errors share no narrower base
        why = str(error).strip().rstrip(".")
    raise InputError(f"{path} is not a learned net: {why}. Delete it to go back to the mechanics.")


def net_in(graph: bytes) -> LearnedNet | None:
    """None for any other model."""
    if (text := open_session(graph).get_modelmeta().custom_metadata_map.get(_KEY)) is None:
        return None
    stored = json.loads(text)
    fits = tuple(LoadFit(**each) for each in stored["fits"])
    if tuple(stored["inputs"]) != inputs_for(fits):
        raise InputError("another release of edgeopt wrote it")
    return LearnedNet(as_model(graph, inputs_for(fits), tuple(stored["outputs"])), fits)
