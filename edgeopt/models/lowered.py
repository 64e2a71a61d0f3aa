"""A model's lowered net, from the cache where it can be: importing onnx takes a second."""

import hashlib

from edgeopt.cutting.quantities import basis_of
from edgeopt.models.cache import Entry
from edgeopt.models.net import PackedNet
from edgeopt.models.runtime import Model


def lowered(model: Model) -> PackedNet | str:
    """The net, or why there is none. Check a net against onnxruntime before you trust it."""
    entry = Entry(
        "nets",
        hashlib.sha256(model.graph).hexdigest(),
        model.input_offset.tolist(),
        model.input_scale.tolist(),
        [basis_of(name) for name in model.facts.inputs],
        model.feeds,
        model.heads,
        model.facts.width,
    )
    net: PackedNet | str | None = entry.read()
    if net is None:
        from edgeopt.models.lowering import NotLowerable, lower

        try:
            net = lower(model)
        except NotLowerable as cause:
            net = str(cause)
        entry.write(net)
    return net
